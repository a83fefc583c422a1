"""Running a study: check it, find which runs its folder lacks, run those, and tabulate."""

import errno
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.settings import Count, Settings
from abm_bandits.studies.execution import dask as cluster
from abm_bandits.studies.execution import forking, planning
from abm_bandits.studies.execution.planning import Task
from abm_bandits.studies.execution.pool import run_locally
from abm_bandits.studies.execution.progress import progress_bar
from abm_bandits.studies.results.results import Results, tabulate
from abm_bandits.studies.storage.block_files import Shelf
from abm_bandits.studies.storage.manifest import Manifest
from abm_bandits.studies.storage.store import Store, open_store, require_usable
from abm_bandits.studies.sweeps.grid import in_cell


class Means(Settings):
    """How to run. None of it changes a result."""

    workers: Count | None = None
    block_size: Count | None = None
    progress: bool | None = None
    scheduler: Any = None


def run_study(
    scenario: Any = "hawker",
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    scheduler: Any = None,
    block_size: int | None = None,
    **keys: Any,
) -> Results:
    """Run every learner of a scenario. `settings` and other keywords go to `load_scenario`.

    With `out`, the tables and report go to that folder, and the same call resumes or extends the
    study there. `workers` is the most processes to use: by default, one for each core. `scheduler`
    is the address or `Client` of a Dask cluster to use in their place. `progress` turns the bar on
    or off; by default it shows in a terminal or notebook.

    >>> run_study("hawker", runs=2, days=5, learners="ts-cm").summary.benchmark.tolist()
    ['g1', 'c1']
    """
    means = Means.parse(
        {"workers": workers, "block_size": block_size, "progress": progress, "scheduler": scheduler}
    )
    study = load_scenario(scenario, settings, **keys)
    planning.require_room(study, means.block_size)
    with completed({"": study}, Manifest.of(study), out, means) as (store, [shelf]):
        results = tabulate(study, shelf.blocks())
        if out is not None:
            store.publish(partial(results.write, workers=means.workers or planning.cores()))
    return results


@contextmanager
def completed(
    cells: Mapping[str, Scenario], manifest: Manifest, out: str | PathLike[str] | None, means: Means
) -> Iterator[tuple[Store, list[Shelf]]]:
    """The locked folder, once it has every run of these studies, and each study's blocks."""
    if out is not None:
        require_usable(Path(out).expanduser(), manifest)
    with safe_interrupts(), _naming_a_full_disk(out), ExitStack() as stack:
        jobs, client = [], None
        for name, scenario in cells.items():
            with in_cell(name):
                jobs.append(planning.prepare(scenario, means.block_size))
        if means.scheduler is not None:
            client = stack.enter_context(cluster.connect(means.scheduler))
        store = stack.enter_context(open_store(out, manifest))
        shelves = [store.shelf(name) for name in cells]
        _fill(store, shelves, jobs, client, means, reported=out is not None)
        yield store, shelves


def _fill(
    store: Store,
    shelves: list[Shelf],
    jobs: list[planning.Job],
    client: Any,
    means: Means,
    reported: bool,
) -> None:
    scenarios, title = [job.scenario for job in jobs], store.manifest.name
    missing = [Task(job, runs) for job, shelf in enumerate(shelves) for runs in shelf.missing()]
    needed = sum(len(runs) * planning.stored_bytes(scenarios[job]) for job, runs in missing)
    if needed > (free := shutil.disk_usage(store.folder).free):
        raise InputError(
            f"these runs would need about {needed / 1e9:,.2f} GB in {store.folder}, which has "
            f"{free / 1e9:,.2f} GB free; make room, or keep fewer days with study.curve_points"
        )
    running: AbstractContextManager[Iterator[tuple[Task, Path]]]
    if client is None:
        fork = forking.can_fork() and all(map(forking.survives_fork, scenarios))
        workers = planning.count_workers(jobs, missing, means.workers, fork)
        tasks = planning.split(jobs, missing, workers)
        running = run_locally(scenarios, tasks, store.scratch, workers, fork)
    else:
        threads = cluster.count_threads(client)
        title += "" if threads else " (the cluster has no workers yet)"
        tasks = planning.split(jobs, missing, max(threads, 2))
        running = closing(cluster.run_on_cluster(scenarios, tasks, store.scratch, client))
    total = sum(shelf.runs for shelf in shelves)
    done = total - sum(len(task.runs) for task in tasks)
    # The bar has a thread, so it starts after the workers.
    with running as finished, progress_bar(title, done, total, means.progress) as advance:
        if reported:  # Matplotlib loads now, while the other workers have work.
            import_module("abm_bandits.studies.results.report")
        for task, file in finished:
            shelves[task.job].add(task.runs, file)
            advance(len(task.runs))


@contextmanager
def _naming_a_full_disk(out: str | PathLike[str] | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        advice = "; the finished runs are kept, so make room and run it again" if out else ""
        raise InputError(f"no space is left in {out or 'the temporary folder'}{advice}") from error
