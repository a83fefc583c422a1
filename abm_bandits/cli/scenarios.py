"""The commands `describe`, `list` and `new`."""

import json
import tomllib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from abm_bandits.cli import options
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import LOADING, stage
from abm_bandits.core.resources import scenario_files
from abm_bandits.learners.names import LEARNERS, POLICIES, RIVALS, SCOPE_SUMMARIES


def describe(
    scenario: options.ScenarioName,
    assignments: options.Set = None,
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
    day: Annotated[int | None, Option(help="Show the world on this day alone.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show a world's network, its true means and its best assignments."""
    with stage(LOADING):
        from abm_bandits.studies.describe import facts as description

    found = description.describe(
        options.open_scenario(scenario, assignments, network, nodes, clusters), day=day
    )
    print(json.dumps(found, indent=2) if as_json else description.in_words(found))


def list_names() -> None:
    """List the shipped scenarios and the learners."""
    sections = {
        "Scenarios": {
            name: tomllib.loads(file.read_text(encoding="utf-8"))["description"]
            for name, file in sorted(scenario_files().items())
        },
        "Policies (a learner is POLICY-SCOPE, such as ts-cm)": {
            name: entry.summary for name, entry in POLICIES.items()
        },
        "Scopes": SCOPE_SUMMARIES,
        "Whole learners": {name: entry.summary for name, entry in LEARNERS.items()},
        "Among rival sellers (a line-up has a learner for each, such as q+ts-cm)": {
            name: entry.summary for name, entry in RIVALS.items()
        },
    }
    for title, entries in sections.items():
        width = max(map(len, entries))
        print(title, *(f"  {name:{width}}  {text}" for name, text in entries.items()), "", sep="\n")


def new(
    scenario: options.ScenarioName,
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The file to create.")],
    assignments: options.Set = None,
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
) -> None:
    """Write a scenario to a new file, to edit as your own."""
    if file.exists():
        raise InputError(f"{file} exists already; choose another name")
    if scenario in scenario_files() and not (assignments or network or nodes or clusters):
        text = scenario_files()[scenario].read_text(encoding="utf-8")  # With its comments.
    else:
        from abm_bandits.config.inputs import to_edit

        opened = options.open_scenario(scenario, assignments, network, nodes, clusters)
        text = to_edit(opened.declared(), opened.inputs(), file.parent)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(text)
    print(f"Wrote {file}")
