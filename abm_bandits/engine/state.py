"""All that a block of learners and runs carries from one day to the next."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.controllers import Controllers
from abm_bandits.agents.runtime.roster import Roster
from abm_bandits.agents.runtime.schema import is_users
from abm_bandits.agents.runtime.store import Store
from abm_bandits.core.arrays import Array, Floats, Ints, compiled
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import Streams
from abm_bandits.engine.attendance import Attendance
from abm_bandits.engine.regret.benchmarks import Benchmarks
from abm_bandits.engine.responses import Responses
from abm_bandits.engine.schedule import due
from abm_bandits.engine.world import BuiltWorld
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
    unserved: Array | None
    """Like `outcomes`: whether the stock had run out. None where nothing is rationed."""


class Objects(NamedTuple):
    """A Mesa model's agents, and the columns that hold the units' traits."""

    units: Sequence[Any]
    controller: Any
    store: Store
    one_by_one: bool


def build_learner(
    world: BuiltWorld, spec: LearnerSpec, seed: int, runs: Sequence[int]
) -> BlockLearner:
    problem = replace(world.problem, network=world.links_only)
    learner = spec.build(problem, Streams.for_runs(seed, runs, "learner", spec.label))
    return Held(learner, world.hold_days, world.network) if world.hold_days > 1 else learner


class State:
    """Some learners in some runs of a world. Only vectorized classes can do without `objects`."""

    def __init__(
        self,
        world: BuiltWorld,
        learners: Sequence[LearnerSpec],
        seed: int,
        runs: Sequence[int],
        objects: Objects | None = None,
    ) -> None:
        self.world, self.seed, self.runs = world, seed, runs
        units, controller, store, one_by_one = objects or Objects(
            (), None, Store(world.population.columns, len(learners), len(runs)), False
        )
        self.roster: Roster = store.roster or Roster(
            world.population, store, len(runs), world.relinking
        )
        self._version, self.specs = 0, learners
        setting = world.setting(seed, runs)
        self.agents = Agents(world.population, setting, store, seed, runs, units, one_by_one)
        self.learners = [build_learner(world, spec, seed, runs) for spec in learners]
        self.controllers = Controllers(
            world.role,
            self.learners,
            world.run_rewards,
            store,
            seed,
            runs,
            controller,
            one_by_one,
            world.stock,
        )
        self.attendance = Attendance(world, seed, runs, self.roster)
        self.responses = Responses(world, self.agents)
        self.benchmarks = Benchmarks(world, self.responses)
        self.noise = Streams.for_runs(seed, runs, "outcomes")
        self.watchers: list[Callable[[Batch, Ints], None]] = []
        """Each is shown the day's arms before they take effect, and may ask the units about any."""
        self.day = self._scheduled = 0
        self.today: DayRecord | None = None
        self.reward = np.zeros((len(learners), len(runs)))
        """The total so far, as learners by runs."""
        self.regret = np.zeros((len(world.benchmarks), len(learners), len(runs)))

    def begin(self, day: int) -> None:
        """Bring the world to a day: its scheduled changes, its stock and its declared draws."""
        fields, traits = due(self.world.changes, self._scheduled, day)
        self._scheduled = day
        if fields:
            self._enter(replace(self.world, **fields))
        if fields or traits:
            self.agents.set_traits(traits)
        world = self.world
        restocked = world.restock_days and (day - 1) % world.restock_days == 0
        if world.stock is not None and (restocked if day > 1 else "stock" in fields):
            self.controllers.restock(world.stock)
        self.agents.draw_noise()
        self.controllers.draw_noise()

    def arrive(self) -> Batch:
        self.begin(self.day + 1)
        if self._version != self.roster.version:
            self._follow_roster()
        batch = self.attendance.draw(self.day + 1)
        if self.roster.opened and self.world.benchmarks:
            batch.network = self.world.network
        if self.world.observed:
            batch.features = self.agents.features(batch, self.world.observed)
        return batch

    def _follow_roster(self) -> None:
        """Units have moved, joined or left, or links have changed."""
        self._version, grown = (
            self.roster.version,
            self.roster.count.max() > self.roster.network.units,
        )
        for spec, learner in zip(self.specs, self.learners, strict=True):
            by_unit = self.world.hold_days > 1 or spec.options.get("asynchronous")
            if learner.problem.network is not None and not is_users(spec.cls):
                raise BehaviorError(f"{spec.label} needs units and links that stay as they are")
            if grown and by_unit and learner.scope == "iid":
                raise BehaviorError(
                    f"{spec.label} keeps a decision for each unit, so none can join"
                )
        if self.world.benchmarks:  # Then it is a Mesa model, which was changed between days.
            network = self.roster.as_network(0)
            self._enter(replace(self.world, network=network, changing=True, opened=True))
        elif not self.world.opened:
            self._enter(replace(self.world, changing=True, opened=True))

    def _enter(self, world: BuiltWorld) -> None:
        if world.benchmarks and (world.arrivals, world.network) == (
            self.world.arrivals,
            self.world.network,
        ):
            vars(world)["daily_plan"] = self.world.daily_plan
        self.world, agents = world, self.agents
        agents.population, agents.setting = world.population, world.setting(self.seed, self.runs)
        self.attendance.resize(world.arrivals, world.arrival_share)
        self.responses = Responses(world, agents)
        self.benchmarks.enter(world, self.responses)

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
