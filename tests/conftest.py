"""The settings of the whole suite, its order, and the subset that `make quick` runs."""

import gc
import os
from pathlib import Path

os.environ.setdefault("MPLBACKEND", "Agg")
# Each core has a worker, from which the idle threads of another's BLAS would take half the time.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

SLOW = [
    # While one worker installs, the other fills Numba's cache for both.
    "test_install.py",
    "app/test_race.py",
    "learners/checks/test_checks.py",
    "app/test_browser.py",
    "advice/test_truth.py",
    "test_notebooks.py",
    "studies/execution/test_runner.py",
    "studies/test_reproduction.py",
    "test_docs.py",
    "advice/test_advisor.py",
    "cli/test_run.py",
    "studies/storage/test_store.py",
    "studies/test_rival_studies.py",
    "studies/execution/test_dask.py",
    "studies/test_report.py",
    "app/test_page.py",
]
"""These files run first, so that the workers finish together."""


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(SLOW)}
    assert [file for file in places if not file.exists()] == []
    items.sort(key=lambda item: places.get(item.path, len(SLOW)))
    first_cases = {item.nodeid.partition("[")[0]: item for item in reversed(items)}
    for item in first_cases.values():
        if item.path not in places:
            item.add_marker("quick")
    gc.freeze()  # The libraries' objects would slow every collection.
