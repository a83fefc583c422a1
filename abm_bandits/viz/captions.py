"""Plain words for a world and its learners, for people who have not read the thesis."""

import math
from typing import NamedTuple

from abm_bandits.engine.world import World
from abm_bandits.learners.names import LEARNERS
from abm_bandits.learners.registry import LearnerSpec


class Words(NamedTuple):
    unit: str
    arm: str
    cluster: str
    success: str
    failure: str
    mean: str
    """What a unit's mean outcome is called."""


def words_of(world: World) -> Words:
    if world.kind == "hawker":
        return Words("buyer", "price", "location", "bought", "did not buy", "Chance of buying")
    nouns = ("neighborhood", "strategy") if world.kind == "policing" else ("unit", "arm")
    return Words(*nouns, "cluster", "outcome 1", "outcome 0", "Expected outcome")


def plural(noun: str) -> str:
    return f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"


def manner(spec: LearnerSpec, world: World) -> str:
    """How a learner hands out arms."""
    unit, arm, cluster = words_of(world)[:3]
    if world.network.units == 1 and spec.scope:
        return f"picks one {arm} a day"
    if spec.scope is None:
        summary = LEARNERS[spec.family].summary if spec.family in LEARNERS else "your own learner"
        return summary.removeprefix("baseline: ")
    return {
        "iid": f"ignores neighbours: a {arm} for each {unit if world.kind == 'hawker' else 'unit'}",
        "g1": f"one {arm} a day for everyone",
        "c1": f"a {arm} for each {cluster}, one memory",
        "cm": f"learns each {cluster}'s own {arm}",
    }[spec.scope].replace("a arm", "an arm")


def benchmark_name(benchmark: str, world: World) -> str:
    unit, arm, cluster = words_of(world)[:3]
    names = {"g1": f"best single {arm}", "c1": f"best by {cluster}", "full": f"best by {unit}"}
    return names[benchmark]


def amount(value: float, digits: int | None = None) -> str:
    """A number for a sentence: whole from 100 up, and with two decimals below."""
    if not math.isfinite(value):
        return "unknown"
    if digits is None:
        digits = 0 if abs(value) >= 100 or abs(value - round(value)) < 1e-9 else 2
    return f"{value:z,.{digits}f}".replace("-", "\N{MINUS SIGN}")
