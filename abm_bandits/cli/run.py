"""The command `run`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from abm_bandits.cli import options
from abm_bandits.core.progress import LOADING, stage


def run(
    scenario: options.ScenarioName,
    learners: options.Learners = None,
    runs: Annotated[int | None, Option(metavar="N", help="How many runs.")] = None,
    days: options.Days = None,
    seed: Annotated[int | None, Option(metavar="S", help="The seed of the study.")] = None,
    workers: options.Workers = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where results go. By default, results/SCENARIO."),
    ] = None,
    scheduler: options.Scheduler = None,
    export: options.Export = False,
    assignments: options.Set = None,
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
) -> None:
    """Compare learners over many runs, and write tables and a report."""
    with options.head_start(workers, scheduler):
        with stage(LOADING):
            from abm_bandits.studies.execution.runner import Means, write_study
            from abm_bandits.studies.storage.store import default_folders

        means = Means.parse({"workers": workers, "scheduler": scheduler})
        keys = {"learners": learners, "runs": runs, "days": days, "seed": seed}
        study = options.open_scenario(scenario, assignments, network, nodes, clusters, **keys)
        results, folder = write_study(study, out or default_folders, means, export)
    print(results, end="\n\n")
    exported = (folder / "export").resolve()
    if export:
        print(f"PDF figures and LaTeX tables: {exported}")
    elif exported.is_dir():
        print(f"{exported} is from an earlier command. Add --export to replace it.")
    print(f"Report: {(folder / 'report.html').resolve()}")
