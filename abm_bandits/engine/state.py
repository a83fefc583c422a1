"""All that a block of learners and runs carries from one day to the next."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.controllers import Controllers
from abm_bandits.agents.runtime.store import Store
from abm_bandits.core.arrays import Array, Floats, Ints, compiled
from abm_bandits.core.streams import Streams
from abm_bandits.engine.arrivals import Attendance
from abm_bandits.engine.regret.benchmarks import Benchmarks
from abm_bandits.engine.responses import Responses
from abm_bandits.engine.world import World
from abm_bandits.learners.base import BlockLearner
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.wrappers import Held

ROUNDING = 1e-12
"""A benchmark and a learner that play the same arms sum their rewards in different orders."""


class DayRecord(NamedTuple):
    """What happened on one day."""

    batch: Batch
    arms: Ints
    """Learners by units present, like `means` and `outcomes`."""
    means: Floats
    outcomes: Array
    reward: Floats
    """Learners by runs, like `expected`."""
    expected: Floats
    best: Floats
    """Benchmarks by runs: the expected reward of each."""
    pulls: Floats
    """Learners by runs by arms: how many units had each."""
    measures: dict[str, Floats]
    """Learners by runs: the mean of each quantity that agents record."""


class Objects(NamedTuple):
    """A Mesa model's agents, and the columns that hold the units' traits."""

    units: Sequence[Any]
    controller: Any
    store: Store
    one_by_one: bool


def build_learner(world: World, spec: LearnerSpec, seed: int, runs: Sequence[int]) -> BlockLearner:
    problem = replace(world.problem, network=world.links_only)
    learner = spec.build(problem, Streams.for_runs(seed, runs, "learner", spec.label))
    return Held(learner, world.hold_days, world.network) if world.hold_days > 1 else learner


class State:
    """Some learners in some runs of a world. Only vectorized classes can do without `objects`."""

    def __init__(
        self,
        world: World,
        learners: Sequence[LearnerSpec],
        seed: int,
        runs: Sequence[int],
        objects: Objects | None = None,
    ) -> None:
        self.world, self.seed, self.runs = world, seed, runs
        units, controller, store, one_by_one = objects or Objects(
            (), None, Store(world.population.columns, len(learners), len(runs)), False
        )
        setting = world.setting(seed, runs)
        self.agents = Agents(world.population, setting, store, seed, runs, units, one_by_one)
        self.learners = [build_learner(world, spec, seed, runs) for spec in learners]
        self.controllers = Controllers(
            world.role, self.learners, world.run_rewards, store, seed, runs, controller, one_by_one
        )
        self.attendance = Attendance(
            world.arrival_process, world.network, world.arrivals, seed, runs
        )
        self.responses = Responses(world, self.agents)
        self.benchmarks = Benchmarks(world, self.responses)
        self.noise = Streams.for_runs(seed, runs, "outcomes")
        self.watchers: list[Callable[[Batch, Ints], None]] = []
        """Each is shown the day's arms before they take effect, and may ask the units about any."""
        self.day = 0
        self.today: DayRecord | None = None
        self.reward = np.zeros((len(learners), len(runs)))
        """The total so far, as learners by runs."""
        self.regret = np.zeros((len(world.benchmarks), len(learners), len(runs)))

    def record(self, today: DayRecord) -> None:
        self.day, self.today = self.day + 1, today
        self.reward += today.reward
        _add_regret(self.regret, today.best, today.expected)
        for shown in (today.arms, today.means, today.outcomes, today.reward):
            shown.flags.writeable = False  # An edit would come too late to count.


@compiled
def _add_regret(regret: Floats, best: Floats, expected: Floats) -> None:
    for benchmark, learner, run in np.ndindex(regret.shape):
        gap = best[benchmark, run] - expected[learner, run]
        if abs(gap) > ROUNDING * abs(best[benchmark, run]):
            regret[benchmark, learner, run] += gap
