"""Checking that a vectorized class answers alike as a crowd and one by one."""

import copy
from typing import Any

import numpy as np

from abm_bandits.agents.buyer import Buyer
from abm_bandits.agents.schema import is_vectorized
from abm_bandits.arrays import Array
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.world import World
from abm_bandits.errors import BehaviorError
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.networks.kinds import as_network
from abm_bandits.worlds.kinds import MODELS

DAYS = 3


def check_agents(agent: Any, *, days: int = DAYS, network: Any = None, **settings: Any) -> None:
    """Raise `BehaviorError` unless a class gives the same results as a crowd and one by one.

    Every study does this first. It catches code such as `np.mean(self.alpha)`, which pools agents,
    learners and runs. `settings` are the keys of a scenario's `[world]` table.
    """
    model = MODELS["hawker" if issubclass(agent, Buyer) else "policing"]
    checked = model.Settings.parse({"agent": agent, **settings})
    check_world(
        checked.build(as_network(checked.default_network if network is None else network)), days
    )


def check_world(world: World, days: int = DAYS) -> None:
    """`check_agents`, for every vectorized class of a world that is not the built-in one."""
    census = world.census
    names = " or ".join(
        c.__name__ for c in census.classes if is_vectorized(c) and c is not census.base
    )
    if not names:
        return
    trial = copy.copy(world)
    trial.score_regret, trial.hold_days = False, 1
    vars(trial).pop("no_regret_reason", None)
    spec = LearnerSpec.parse("uniform-iid")
    singly = MODELS[world.kind](spec, rng=0, world=trial, one_by_one=True).simulation
    if world.needs_agents:
        together = MODELS[world.kind](spec, rng=0, world=trial).simulation
    else:
        # A second learner and a second run show up code that mixes them.
        together = Simulation(trial, [spec, spec.with_options("other")], 0, [0, 1])
    for day in range(1, days + 1):
        crowd, alone = together.step(), singly.step()
        compared = {census.base.response: (crowd.means[0, : len(alone.batch)], alone.means[0])}
        for name, column in singly.population.store.columns.items():
            own = together.population.store.columns[name][0, : world.network.units]
            compared[f"the trait {name}"] = (own, column[0])
        for name, values in alone.measures.items():
            compared[f"the measure {name}"] = (crowd.measures[name][0, :1], values[0])
        for what, pair in compared.items():
            _require_equal(*pair, f"{names}: on day {day}, {what}")


def _require_equal(crowd: Array, alone: Array, what: str) -> None:
    precision = 1e-5 if crowd.dtype == np.float32 else 1e-9
    same = np.isclose(crowd, alone, rtol=precision, atol=precision, equal_nan=True)
    if not same.all():
        first = same.argmin()
        raise BehaviorError(
            f"{what} is {crowd[first]:.6g} when called as a crowd but {alone[first]:.6g} when "
            "called one by one; a vectorized method must treat each agent on its own, with no "
            "np.mean(self.x), len() or global random numbers"
        )
