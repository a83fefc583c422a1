"""The arguments that several commands take."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from abm_bandits.config.scenario import Scenario

ScenarioName = Annotated[
    str, Argument(metavar="SCENARIO", help="A shipped name (see 'list') or a TOML file.")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a scenario key, as in world.gamma=0.2."),
]
NetworkFile = Annotated[
    Path | None, Option("--network", metavar="FILE", help="Use your own network.")
]
NodesFile = Annotated[
    Path | None,
    Option(
        "--nodes", metavar="FILE", help="A table of the units' coordinates, clusters or traits."
    ),
]
Clusters = Annotated[
    str | None,
    Option(metavar="COLUMN_OR_COUNT", help="The column of clusters, or how many to find."),
]
Learners = Annotated[
    str | None, Option(metavar="A,B", help="The learners to compare (see 'list').")
]
Days = Annotated[int | None, Option(metavar="T", help="How many days in each run.")]
Workers = Annotated[
    int | None, Option(metavar="W", help="How many processes. By default, every core.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Export = Annotated[
    bool, Option("--export", help="Also write PDF figures and LaTeX tables to DIR/export.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def head_start(workers: int | None, scheduler: str | None = None) -> AbstractContextManager[None]:
    """Enter this before importing the engine, so that a worker imports it at the same time."""
    from abm_bandits.studies.execution.workers import started_early

    return nullcontext() if scheduler else started_early(workers)


def open_scenario(
    name: str,
    assignments: list[str] | None,
    network: Path | None,
    nodes: Path | None,
    clusters: str | None,
    **study: Any,
) -> Scenario:
    """The scenario that these arguments describe. A key of `study` that is None is not changed."""
    from abm_bandits.config.document import parse_assignments
    from abm_bandits.config.scenario import load_scenario

    grouping = int(clusters) if clusters and clusters.isdecimal() else clusters
    changes = parse_assignments(assignments or [])
    return load_scenario(name, changes, network=network, nodes=nodes, clusters=grouping, **study)
