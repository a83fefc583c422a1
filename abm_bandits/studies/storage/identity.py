"""What makes two studies the same study, and what to say when they are not."""

import json
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

import abm_bandits
from abm_bandits.config.document import writable
from abm_bandits.config.scenario import Scenario
from abm_bandits.studies.storage.digests import digest

Identity = dict[str, dict[str, Any]]
"""`settings` by dotted key, and `digests` of all that a key cannot hold, by a name for each."""

CODE = "the code of"
_NETWORK = ("start", "neighbor", "weight", "cluster", "ids", "cluster_names", "coordinates")


def identify(scenario: Scenario) -> Identity:
    """Everything that a run's numbers depend on, but its number."""
    world, resolved = scenario.world(), scenario.declared()
    tables = {name: resolved[name] for name in ("world", "network", "study")}
    if tables["network"]["kind"] == "file":  # It counts by its content, so its files may move.
        tables["network"] = {"kind": "file", "seed": world.network.seed}
    tables["learners"] = {s.label: {"use": s.name, **s.options} for s in scenario.learners}
    settings = {key: value for key, value in _flat(writable(tables)) if key != "study.runs"}
    settings["the version of abm-bandits"] = abm_bandits.__version__

    network = [getattr(world.network, name) for name in _NETWORK]
    digests = {"the network": digest([*network, world.network.directed, world.network.columns])}
    for key, item in given_objects(scenario):
        if not isinstance(item, type):
            digests[key] = digest([digests.get(key), digest(item)])
        elif not item.__module__.startswith("abm_bandits."):
            digests[f"{CODE} {item.__module__}:{item.__qualname__}"] = digest(item)
    columns = sorted(world.population.columns.items())
    digests["the agents' traits"] = digest([world.population.kind, columns])
    return json.loads(json.dumps({"settings": settings, "digests": digests}))


def given_objects(scenario: Scenario) -> Iterator[tuple[str, Any]]:
    """The classes, functions and arrays of the world and the learners, each with its key."""
    given = {
        "world": dict(scenario.world_settings),
        "learners": {spec.label: [spec.cls, spec.options] for spec in scenario.learners},
    }
    return ((key, item) for key, value in _flat(given, depth=2) for item in _objects(value))


def difference(stored: Identity, wanted: Identity) -> str | None:
    """What changed, in words, or None if nothing did."""
    before, now = stored["settings"], wanted["settings"]
    for key in now | before:
        if before.get(key) != now.get(key) and _show(before, key) != _show(now, key):
            return f"{key} was {_show(before, key)} and is now {_show(now, key)}"
    for name in wanted["digests"] | stored["digests"]:
        if stored["digests"].get(name) != wanted["digests"].get(name):
            return f"{name} changed"
    return None


def _show(settings: Mapping[str, Any], key: str) -> str:
    text = json.dumps(settings[key], ensure_ascii=False) if key in settings else "not set"
    return text if len(text) < 120 else f"{text[:100]}... ({digest(text)[:6]})"


def _flat(table: Mapping[str, Any], prefix: str = "", depth: int = 9) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and depth > 1:
            yield from _flat(value, f"{prefix}{key}.", depth - 1)
        else:
            yield f"{prefix}{key}", value


def _objects(value: Any) -> Iterator[Any]:
    """The classes, functions and other things in a setting that a file holds only by name."""
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _objects(item)
    elif not isinstance(value, type) and hasattr(value, "as_table"):
        yield from _objects(value.as_table())
    elif value is not None and not isinstance(value, str | int | float | PathLike):
        yield value
