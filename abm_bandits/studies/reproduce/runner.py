"""Running the experiments of Hossain (2026) from scratch, and comparing with its figures."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import pandas as pd
from pydantic import Field

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage
from abm_bandits.core.settings import Count, Settings
from abm_bandits.studies.execution.runner import run_study
from abm_bandits.studies.reproduce import cells
from abm_bandits.studies.reproduce.figures import figures
from abm_bandits.studies.results.report import render
from abm_bandits.studies.results.results import Results
from abm_bandits.tables.table import write_csv
from abm_bandits.viz.style import svg_uri

PAGE, TABLE = "reproduction.html", "reproduction.csv"
BAUDRY_FACTOR = 5
"""That paper has five runs for each of the thesis's."""


class _Effort(Settings):
    runs: Annotated[int, Field(ge=2)]
    workers: Count | None


def reproduce(
    out: str | PathLike[str] | None = None,
    *,
    runs: int = 1000,
    workers: int | None = None,
    baudry: bool = False,
    calvano: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """A row for each published cell, with our value and a verdict.

    With `out`, that folder also gets the table and a page with the thesis's figures. `baudry`
    adds the one-unit experiments of Baudry, Kaufmann and Maillard (2020), and `calvano` the
    rival sellers of Calvano, Calzolari, Denicolò and Pastorello (2020).
    """
    _Effort.parse({"runs": runs, "workers": workers})
    folder = None if out is None else _claim(Path(out).expanduser())
    with stage("Reproducing the published figures", progress):
        return _reproduce(folder, runs, workers, baudry, calvano)


def _reproduce(
    folder: Path | None, runs: int, workers: int | None, baudry: bool, calvano: bool
) -> pd.DataFrame:
    scenarios = thesis_scenarios(runs)
    if baudry:
        scenarios |= cells.baudry_scenarios(BAUDRY_FACTOR * runs)
    if calvano:
        scenarios |= cells.calvano_scenarios(runs)
    studies = {name: run_study(scenario, workers=workers) for name, scenario in scenarios.items()}
    thesis = [*cells.exact_cells(), *cells.regret_cells(studies)]
    thesis.sort(key=lambda cell: cell.source.split()[1])
    rows = [*thesis, *cells.order_cells(studies["hawker"]), *cells.baudry_cells(studies)]
    table = pd.DataFrame([*rows, *cells.calvano_cells(studies)])
    if folder is not None:
        page = _page(table, studies, runs)
        # The studies take minutes, in which the files may have appeared.
        (_claim(folder) / PAGE).write_text(page, encoding="utf-8", newline="\n")
        write_csv(table, folder / TABLE)
    return table


def thesis_scenarios(runs: int) -> dict[str, Scenario]:
    """The shipped scenarios that the thesis runs, with their own seeds."""
    names = [*cells.published("regret")["scenario"].unique(), "hawker"]
    scenarios = {name: load_scenario(name, runs=runs) for name in names}
    # Where one arm is best everywhere, the thesis leaves out the learners that need not find it.
    aligned = scenarios["blocks-aligned"]
    shared = [spec.label for spec in aligned.learners if spec.scope != "cm"]
    return scenarios | {"blocks-aligned": load_scenario(aligned, learners=shared)}


def free_folder() -> Path:
    """results/reproduction, or the first numbered one that does not exist."""
    numbered = (f"reproduction{f'-{n}' * (n > 1)}" for n in itertools.count(1))
    return next(path for name in numbered if not (path := Path("results", name)).exists())


def _claim(folder: Path) -> Path:
    for name in (PAGE, TABLE):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already; choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write in the folder {folder}: {error.strerror}") from None
    return folder


@stage("Writing the page")
def _page(table: pd.DataFrame, studies: Mapping[str, Results], runs: int) -> str:
    drawn = defaultdict(list)
    for source, caption, figure in figures(studies):
        drawn[source].append((caption, svg_uri(figure)))
    sections = {
        source: list(rows.itertuples()) for source, rows in table.groupby("source", sort=False)
    }
    others = list(table[table["verdict"] != cells.MATCH].itertuples())
    return render(
        "reproduction.html",
        sections=sections,
        figures=drawn,
        cells=len(table),
        others=others,
        runs=runs,
    )
