"""The command `serve`."""

import re
from contextlib import ExitStack
from typing import Annotated, Any

from typer import Option

import abm_bandits
from abm_bandits.cli import options
from abm_bandits.core.progress import stage


def serve(
    scenario: options.ScenarioName = "hawker",
    port: Annotated[int, Option(help="0 takes any free port.")] = 8765,
    host: Annotated[str, Option(help="The default keeps the page to this machine.")] = "127.0.0.1",
    learners: Annotated[
        str | None,
        Option(metavar="A,B", help="The two that race, or rivals as A+B. 'you' plays by hand."),
    ] = None,
    seed: Annotated[int | None, Option(help="The study's seed.")] = None,
    run: Annotated[int, Option(min=0, help="The run of the study to replay, from 0.")] = 0,
    assignments: options.Set = None,
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
) -> None:
    """Watch two learners race in the browser."""
    from abm_bandits.app.extra import require_extra
    from abm_bandits.app.server import listen, serve_page

    require_extra()
    with listen(host, port) as listener, ExitStack() as starting:
        starting.enter_context(stage("Starting the page"))
        # The scenario's own learners may be too few for a number of rivals that is set here.
        line_up = re.sub(r"\byou\b", "fixed", learners) if learners and "+" in learners else None
        keys = {"seed": seed, "learners": line_up}
        opened = options.open_scenario(scenario, assignments, network, nodes, clusters, **keys)

        def build() -> Any:
            with starting:  # The stage ends before the server begins.
                return abm_bandits.live_page(opened, learners, run=run)

        serve_page(listener, build)
