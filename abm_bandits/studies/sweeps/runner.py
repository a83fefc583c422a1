"""Running a study for each cell of a grid of settings."""

import json
from collections import defaultdict
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage
from abm_bandits.studies.execution.runner import Means, Out, completed
from abm_bandits.studies.results.results import Results, tabulate
from abm_bandits.studies.results.tables import read_parquet
from abm_bandits.studies.storage.loading import finished_manifest
from abm_bandits.studies.storage.manifest import Manifest
from abm_bandits.studies.sweeps.grid import Grid
from abm_bandits.studies.sweeps.results import Sweep
from abm_bandits.studies.sweeps.rivals import RivalSweep


def run_sweep(
    scenario: Any = "hawker",
    vary: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    out: Out = None,
    workers: int | None = None,
    progress: bool | None = None,
    scheduler: Any = None,
    block_size: int | None = None,
    export: bool = False,
    **keys: Any,
) -> Sweep:
    """Run a study for every combination of the values in `vary`, which has dotted keys.

    Give a key's values as a list, or as a mapping from names to values. The key "network" takes
    whole networks. `export` also writes `Sweep.export`'s files to `out`. The other arguments are
    those of `run_study`.

    >>> sweep = run_sweep("hawker", {"world.gamma": [0, 0.2]}, runs=2, days=5, learners="ts-cm")
    >>> sweep.winners[["world.gamma", "learner"]].values.tolist()
    [[0.0, 'ts-cm'], [0.2, 'ts-cm']]
    """
    means = Means.parse(
        {"workers": workers, "block_size": block_size, "progress": progress, "scheduler": scheduler}
    )
    with stage("Checking the sweep", means.progress):
        return _run(scenario, Grid(vary or {}), settings or {}, keys, out, means, export)


def _run(
    scenario: Any,
    grid: Grid,
    settings: Mapping[str, Any],
    keys: Mapping[str, Any],
    out: Out,
    means: Means,
    export: bool,
) -> Sweep:
    keys = {name: value for name, value in keys.items() if value is not None}
    homes = ("", "study.", "world.", "network.")
    fixed = {*settings, *(home + name for name in keys for home in homes)}
    for key in fixed & grid.axes.keys():
        raise InputError(f"{key} is both set and varied; drop one of the two")

    def load(changes: Mapping[str, Any]) -> Scenario:
        dotted = {**settings, **changes}
        whole = {"network": dotted.pop("network")} if "network" in changes else {}
        return load_scenario(scenario, dotted, **keys, **whole)

    # Keys such as network.clusters make sense only with one of the varied networks.
    networks = list(grid.axes.get("network", {}).values())
    base = load({"network": networks[0]} if networks else {})
    cells = grid.cells(load, means.block_size)
    manifest = Manifest.of(base, cells, {key: list(axis) for key, axis in grid.axes.items()})
    _require_effect(grid, manifest)
    with completed(cells, manifest, out, means) as store, stage("Making the tables"):
        tables = [
            _rows(grid.points[name], tabulate(cell, store.blocks[name].in_order()))
            for name, cell in cells.items()
        ]
        sweep = _sweep(pd.concat(tables, ignore_index=True), manifest)
        if out is not None:
            sweep.folder = store.folder
            store.publish(sweep.write)
            if export:
                store.publish(lambda drafts: sweep.export(drafts / "export"))
    return sweep


def load_sweep(folder: str | PathLike[str]) -> Sweep:
    """The sweep stored in `folder`."""
    place = Path(folder).expanduser()
    manifest = finished_manifest(place, "sweep")
    return _sweep(read_parquet(place / "sweep.parquet"), manifest.located(place), place)


def _sweep(table: pd.DataFrame, manifest: Manifest, folder: Path | None = None) -> Sweep:
    return (RivalSweep if "line_up" in table else Sweep)(table, manifest, folder)


def _rows(point: Mapping[str, Any], results: Results) -> pd.DataFrame:
    gaps = results.comparison[["learner", "gap_mean", "gap_se", "gap_low", "gap_high"]]
    summary = results.summary
    if results.about.sellers > 1:  # Each seller of each line-up is a learner of the sweep.
        summary = summary.assign(learner=results.about.learners, line_up=summary["learner"])
    table = summary.merge(gaps.assign(rank=range(1, len(gaps) + 1)), on="learner")
    for place, (key, label) in enumerate(point.items()):
        table.insert(place, key, label)
    return table


def _require_effect(grid: Grid, manifest: Manifest) -> None:
    """Refuse a key whose values all give the same studies, such as an absent learner's option."""
    for key, axis in grid.axes.items():
        try:
            json.dumps(list(axis.values()))
        except TypeError:
            continue  # Only running them would tell two classes or functions apart.
        studies = defaultdict(set)
        for name, point in grid.points.items():
            others = tuple(label for other, label in point.items() if other != key)
            studies[others].add(manifest.cells[name].model_dump_json())
        if len(axis) > 1 and all(len(found) == 1 for found in studies.values()):
            raise InputError(f"varying {key} changes nothing in this scenario")
