"""The command `sweep`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from abm_bandits.cli import options
from abm_bandits.core.progress import LOADING, stage


def sweep(
    scenario: options.ScenarioName,
    vary: Annotated[
        list[str],
        Option(
            metavar="KEY=A,B", help="A key and its values, as in world.gamma=0,0.1. Repeatable."
        ),
    ],
    learners: options.Learners = None,
    runs: Annotated[int | None, Option(metavar="N", help="How many runs in each cell.")] = None,
    days: options.Days = None,
    seed: Annotated[int | None, Option(metavar="S", help="The seed of every cell.")] = None,
    workers: options.Workers = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where results go. By default, results/SCENARIO-sweep."),
    ] = None,
    scheduler: options.Scheduler = None,
    export: options.Export = False,
    assignments: options.Set = None,
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
) -> None:
    """Compare learners over a grid of settings, and show which wins where."""
    with options.head_start(workers, scheduler):
        with stage(LOADING):
            from abm_bandits.config.document import parse_assignments
            from abm_bandits.studies.storage.store import default_folders
            from abm_bandits.studies.sweeps.grid import parse_vary
            from abm_bandits.studies.sweeps.runner import run_sweep

        found = run_sweep(
            scenario,
            parse_vary(vary),
            parse_assignments(assignments or []),
            out=out or default_folders,
            workers=workers,
            scheduler=scheduler,
            export=export,
            learners=learners,
            runs=runs,
            days=days,
            seed=seed,
            network=network,
            nodes=nodes,
            clusters=int(clusters) if clusters and clusters.isdecimal() else clusters,
        )
    assert found.folder is not None
    print(found, end="\n\n")
    if export:
        print(f"PDF figures and LaTeX tables: {(found.folder / 'export').resolve()}")
    print(f"Table: {(found.folder / 'sweep.csv').resolve()}")
    print(f"Report: {(found.folder / 'report.html').resolve()}")
