"""The settings that a visitor can type, and what they change."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from abm_bandits.config.document import parse_value
from abm_bandits.core.errors import InputError
from abm_bandits.viz.lineup import Lineup


class Field(NamedTuple):
    label: str
    read: Callable[[str], Any]
    """Raises ValueError with what it wants."""
    meaning: str


def _number(text: str) -> float:
    try:
        if math.isfinite(float(text)):
            return float(text)
    except ValueError:
        pass
    raise ValueError("a number, such as 0.25")


def _numbers(text: str) -> list[float]:
    text = text.strip("[], ")
    try:
        return [_number(part) for part in (text.split(",") if "," in text else text.split(" "))]
    except ValueError:
        raise ValueError("numbers with commas between them, such as 10, 12.5, 15") from None


def _whole(text: str) -> int:
    if not text.isdecimal() or len(text) > 30:
        raise ValueError("a whole number from 0")
    return int(text)


FIELDS = {
    "world.prices": Field("Prices", _numbers, "The prices that a seller can choose from"),
    "world.means": Field("True means", _numbers, "Each arm's mean outcome"),
    "world.direct": Field("Direct effects", _numbers, "Each strategy's effect where it is used"),
    "world.spillover": Field("Spillovers", _numbers, "Each strategy's effect next door"),
    "world.gamma": Field("Gamma", _number, "How much a price gap puts a buyer off"),
    "world.arrivals": Field("Arrivals", parse_value, "Who comes each day: 300, 0.5 or 1/3"),
    "network.p_max": Field("Link density", _number, "The chance of a link at no distance"),
    "network.radius": Field("Link radius", _number, "Units within this distance are linked"),
    "network.within": Field("Link density", _numbers, "The chances of a link in a cluster"),
    "seed": Field("Seed", _whole, "The study's seed"),
    "run": Field("Run", _whole, "The run of the study to replay, from 0"),
}


def texts(lineup: Lineup) -> dict[str, str]:
    """The fields that can change this world, each with its value as text."""
    values: dict[str, Any] = {"seed": lineup.seed, "run": lineup.run} if lineup.replays else {}
    if lineup.scenario is not None:
        table, world = lineup.scenario.declared(), lineup.world()
        for key in FIELDS.keys() - values.keys():
            values[key] = reduce(dict.get, key.split("."), table)  # type: ignore[arg-type]
        gamma = world.population.columns.get("gamma")
        if gamma is not None and (gamma != values["world.gamma"]).any():
            del values["world.gamma"]  # The buyers' own traits overrule it.
        if table["network"].get("links"):
            del values["network.within"]
        if world.network.units == 1:
            del values["world.arrivals"]
    shown = {key: _text(values.get(key)) for key in FIELDS}
    return {key: text for key, text in shown.items() if text}


def applied(lineup: Lineup, typed: Mapping[str, str]) -> Lineup:
    """The lineup with every field that differs from its own."""
    current, changes = texts(lineup), {}
    for key, text in typed.items():
        if key in current and text != current[key]:
            try:
                changes[key] = FIELDS[key].read(" ".join(text.split()))
            except InputError:
                raise
            except ValueError as wanted:
                raise InputError(f"{FIELDS[key].label} needs {wanted}, not {text!r}") from None
    replay = {key: changes.pop(key) for key in ("seed", "run") if key in changes}
    return replace(lineup.with_settings(changes), **replay)


def _text(value: Any) -> str:
    """Empty for a value that a line of text cannot hold, such as a prior."""
    if isinstance(value, list):
        flat = all(isinstance(item, int | float) for item in value)
        return ", ".join(f"{item:.12g}" for item in value) if flat else ""
    if isinstance(value, float):
        return repr(value)  # An arrival share of 1.0 is not a count of 1.
    return str(value) if isinstance(value, int | str) else ""
