"""The command `serve`."""

from typing import Annotated, Any

from typer import Option

from abm_bandits.cli import options
from abm_bandits.errors import InputError


def serve(
    scenario: options.ScenarioName = "hawker",
    port: Annotated[int, Option(help="0 takes any free port.")] = 8765,
    host: Annotated[str, Option(help="The default keeps the page to this machine.")] = "127.0.0.1",
    learners: Annotated[
        str | None, Option(metavar="A,B", help="The two that race. 'you' plays by hand.")
    ] = None,
    seed: Annotated[int | None, Option(help="The study's seed.")] = None,
    run: Annotated[int, Option(min=0, help="The run of the study to replay, from 0.")] = 0,
    assignments: options.Set = None,
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
) -> None:
    """Watch two learners race in the browser."""
    from abm_bandits.app.server import serve_page

    pair = None if learners is None else [name.strip() for name in learners.split(",")]
    if pair is not None and len(pair) > 2:
        raise InputError(f"--learners takes one or two learners, not {len(pair)}")

    def build() -> Any:
        opened = options.open_scenario(scenario, assignments, network, nodes, clusters, seed=seed)
        print("Starting. The first start compiles the model, which takes a while.", flush=True)
        from abm_bandits.app.page import live_page

        return live_page(opened, pair and [*pair, "you"][:2], run=run)

    serve_page(build, host, port)
