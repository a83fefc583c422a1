"""The command `reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from abm_bandits.cli import options
from abm_bandits.core.progress import LOADING, stage


def reproduce(
    runs: Annotated[int, Option(metavar="N", help="How many runs of each study.")] = 1000,
    workers: options.Workers = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where the page goes. By default, results/reproduction."),
    ] = None,
    baudry: Annotated[
        bool, Option("--baudry", help="Add the one-unit tables of Baudry et al. (2020).")
    ] = False,
    calvano: Annotated[
        bool, Option("--calvano", help="Add the colluding sellers of Calvano et al. (2020).")
    ] = False,
) -> None:
    """Run the thesis's experiments, and compare each published figure with ours."""
    with options.head_start(workers):
        with stage(LOADING):
            from abm_bandits.studies.reproduce import runner as reproduction
            from abm_bandits.studies.reproduce.cells import MATCH

        folder = out.expanduser() if out else reproduction.free_folder()
        table = reproduction.reproduce(
            folder, runs=runs, workers=workers, baudry=baudry, calvano=calvano
        )
    for source, rows in table.groupby("source", sort=False):
        print(f"{source}: {sum(rows['verdict'] == MATCH)} of {len(rows)} cells match")
        for row in rows[rows["verdict"] != MATCH].itertuples():
            print(f"  {row.scenario}, {row.cell}: {row.verdict}; published {row.published}")
    print(f"\nPage: {(folder / reproduction.PAGE).resolve()}")
