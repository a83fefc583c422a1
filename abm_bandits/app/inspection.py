"""What the page shows of one agent."""

from typing import Any

import numpy as np

from abm_bandits.agents.runtime.schema import traits_of
from abm_bandits.agents.unit import Unit
from abm_bandits.viz.captions import amount, by_gaps
from abm_bandits.viz.lanes import ABSENT, Lane


def inspect(lane: Lane, unit: int) -> dict[str, Any]:
    world, agent = lane.world, lane.model.units[unit]
    network, words = world.network, world.words
    offers = lane.arms[network.neighbor[network.start[unit] : network.start[unit + 1]]]
    counts = np.bincount(offers[offers != ABSENT], minlength=world.arms)
    return {
        "name": f"{type(agent).__name__} {network.ids.item(unit)}",
        "place": f"{words.cluster} {network.cluster_names.item(network.cluster[unit])}",
        "facts": _facts(lane, unit),
        "company": f"Neighbours today ({counts.sum()} of {len(offers)} came)",
        "offers": [[arm, int(counts[arm])] for arm in np.flatnonzero(counts).tolist()],
        "traits": _traits(agent),
    }


def _facts(lane: Lane, unit: int) -> list[tuple[str, str]]:
    """Always the same rows, so that the card keeps still while the race plays."""
    world, arm = lane.world, int(lane.last_arm[unit])
    day, words = int(lane.last_day[unit]), world.words
    labels = ["Last came", words.arm.capitalize(), "Outcome", words.mean, "With no neighbours"]
    labels.append("Interference took" if by_gaps(world) else "Interference added")
    sign = -1 if by_gaps(world) else 1
    if not day:
        values = ["\N{EN DASH}"] * 5
    elif lane.binary:
        mean, alone = 100 * lane.mean[unit], 100 * lane.alone[unit]
        outcome = words.success if lane.outcome[unit] else words.failure
        shares = [
            f"{amount(mean, 1)}%",
            f"{amount(alone, 1)}%",
            f"{amount(sign * (mean - alone), 1)} points",
        ]
        values = [world.arm_names[arm], outcome, *shares]
    else:
        mean, alone = lane.mean[unit], lane.alone[unit]
        numbers = (lane.outcome[unit], mean, alone, sign * (mean - alone))
        values = [world.arm_names[arm], *(amount(number, 2) for number in numbers)]
    when = "not yet" if not day else "today" if day == lane.day else f"day {day:,}"
    return list(zip(labels, [when, *values], strict=True))


def _traits(agent: Unit) -> list[tuple[str, str]]:
    """Its declared traits, and the plain attributes that an ordinary Python class has added."""
    values = {
        name: getattr(agent, name) for name in traits_of(type(agent)) if name not in vars(Unit)
    }
    for name, value in vars(agent).items():
        plain = isinstance(value, int | float | str | np.number)
        if plain and name[0] != "_" and name != "unique_id":
            values[name] = value
    return [(name, f"{v:.4g}" if isinstance(v, float) else str(v)) for name, v in values.items()]
