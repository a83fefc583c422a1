"""What a scenario really used, where its keys do not say: the `[inputs]` table of its outputs."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from abm_bandits.agents.runtime.population import Population
from abm_bandits.config.document import Table
from abm_bandits.worlds.settings import World

FILE_KEYS = ("source", "nodes")
"""The keys of `[network]` that may hold paths."""


def trait_inputs(settings: World, population: Population) -> Table:
    """Each trait's source, the keys that those overrule, and notes on what may surprise."""
    found: Table = {"notes": [], "unused": [], "traits": {}}
    for name, users in population.sources.items():
        words = ", and ".join(
            source + f" for {' and '.join(classes)}" * (len(users) > 1)
            for source, classes in users.items()
        )
        found["traits"][name] = words
        key, has_key = f"world.{name}", name in population.keys
        if has_key and key not in users:
            found["unused"].append(key)
        overruled = has_key and words != key
        if name not in settings.traits and (overruled or "of the node table" in words):
            found["notes"].append(f"The trait {name} comes from {words}.")
    return found


def shared_inputs(studies: Iterable[Table]) -> Table:
    """One `[inputs]` table for a sweep: every note, and what holds in all its cells."""
    first, *others = tables = list(studies)
    return {
        "notes": list(dict.fromkeys(note for table in tables for note in table["notes"])),
        "unused": [key for key in first["unused"] if all(key in t["unused"] for t in others)],
        "traits": {
            name: source
            for name, source in first["traits"].items()
            if all(table["traits"].get(name) == source for table in others)
        },
    }


def published(table: Mapping[str, Any], folder: Path | None = None) -> Table:
    """A scenario's tables as others may read them: without unused keys or absolute paths.

    Paths start from `folder`, by default the current one. A far file keeps only its name.
    """
    inputs = {key: value for key, value in table.get("inputs", {}).items() if value}
    shown = _used(table, inputs, lambda file: _route(file, folder or Path()) or file.name)
    return shown | {"inputs": inputs} if inputs else shown


def to_edit(table: Table, inputs: Table, folder: Path) -> str:
    """A file to work on in `folder`. It must find even a far file, and notes would go stale."""
    return tomli_w.dumps(_used(table, inputs, lambda file: _route(file, folder) or str(file)))


def _used(table: Mapping[str, Any], inputs: Table, spell: Callable[[Path], str]) -> Table:
    unused = inputs.get("unused", [])
    world = {key: value for key, value in table["world"].items() if f"world.{key}" not in unused}
    network = dict(table["network"])
    for key in network.keys() & FILE_KEYS:
        if isinstance(network[key], str) and Path(network[key]).is_absolute():
            network[key] = spell(Path(network[key]))
    return {**table, "world": world, "network": network}


def _route(file: Path, folder: Path) -> str | None:
    """The relative path to a file, unless that would spell out its absolute path or its owner."""
    folder, home = folder.resolve(), Path.home()
    fork = next((place for place in (folder, *folder.parents) if file.is_relative_to(place)), None)
    if fork is None or fork == fork.parent or (fork in home.parents and file.is_relative_to(home)):
        return None
    return Path(os.path.relpath(file, folder)).as_posix()
