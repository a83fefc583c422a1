"""All that a block of learners and runs carries from one day to the next."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.controllers import Controllers
from abm_bandits.agents.runtime.roster import Roster
from abm_bandits.agents.runtime.store import Store
from abm_bandits.core.arrays import Array, Floats, Ints, in_place
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import Streams
from abm_bandits.engine.attendance import Attendance
from abm_bandits.engine.choices import Choices
from abm_bandits.engine.regret.benchmarks import Benchmarks
from abm_bandits.engine.regret.payoffs import Payoffs
from abm_bandits.engine.responses import Responses
from abm_bandits.engine.rivals import Rivals, alone
from abm_bandits.engine.schedule import Change, due
from abm_bandits.engine.totals import run_totals
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.base import BlockLearner
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.rivals.market import Competition, InTurn, Market
from abm_bandits.learners.wrappers import Held

ROUNDING = 1e-12
"""A benchmark and a learner that play the same arms sum their rewards in different orders."""


class DayRecord(NamedTuple):
    """What happened on one day."""

    batch: Batch
    arms: Ints
    """Learners by units present, like `means` and `outcomes`. A rival's may be `NO_OFFER`."""
    means: Floats
    outcomes: Array
    reward: Floats
    """Learners by runs, like `expected`."""
    expected: Floats
    best: Floats
    """Benchmarks by runs: the expected reward of each."""
    pulls: Floats
    """Learners by runs by arms: how many units had each. None among rivals."""
    measures: dict[str, Floats]
    """Learners by runs: the mean of each quantity that agents record."""
    unserved: Array | None
    """Like `outcomes`: whether the stock had run out. None where nothing is rationed."""


class Objects(NamedTuple):
    """A Mesa model's agents, and the columns that hold the units' traits."""

    units: Sequence[Any]
    controllers: Sequence[Any]
    store: Store
    one_by_one: bool


def build_learner(
    world: BuiltWorld, spec: LearnerSpec, seed: int, runs: Sequence[int], seat: str = ""
) -> BlockLearner:
    problem = replace(world.problem, network=world.links_only)
    learner = spec.build(problem, Streams.for_runs(seed, runs, "learner", spec.label + seat))
    return Held(learner, world.hold_days, world.network) if world.hold_days > 1 else learner


class State:
    """Some learners in some runs of a world. Only vectorized classes can do without `objects`.

    A world with rivals takes one line-up, and has a row for each of its sellers.
    """

    def __init__(
        self,
        world: BuiltWorld,
        learners: Sequence[LearnerSpec],
        seed: int,
        runs: Sequence[int],
        objects: Objects | None = None,
    ) -> None:
        self.world, self.seed, self.runs = world, seed, runs
        for spec in learners:
            spec.require_sellers(len(world.roles))
        units, controllers, store, one_by_one = objects or Objects(
            (),
            [None] * len(world.roles),
            Store(world.population.columns, len(learners), len(runs)),
            False,
        )
        self.roster: Roster = store.roster or Roster(
            world.population, store, len(runs), world.relinking
        )
        self._version, self.specs = 0, learners
        setting = world.setting(seed, runs)
        self.agents = Agents(world.population, setting, store, seed, runs, units, one_by_one)
        answering: Any = Choices if world.sellers else Responses
        self.responses = answering(world, self.agents)

        def controlling(own: BuiltWorld, rows: list[BlockLearner], agent: Any, seat: str) -> Any:
            given = own.role, rows, own.run_rewards, store, seed, runs, agent, one_by_one
            return Controllers(*given, own.stock, seat)

        if world.sellers:
            market = Market(len(world.sellers), len(runs), world.network.clusters)
            seats = [self._seat(number, market) for number in range(len(world.sellers))]
            self.learners = [learner for _, learner, _ in seats]
            each = [
                controlling(own, [learner], agent, seat)
                for (own, learner, seat), agent in zip(seats, controllers, strict=True)
            ]
            self.controllers: Any = Rivals(world, each, market, self.responses, seed, runs)
        else:
            self.learners = [build_learner(world, spec, seed, runs) for spec in learners]
            self.controllers = controlling(world, self.learners, controllers[0], "")
        self.attendance = Attendance(world, seed, runs, self.roster)
        self.benchmarks = Benchmarks(world, self.responses)
        self.noise = Streams.for_runs(seed, runs, "outcomes")
        self.watchers: list[Callable[[Batch, Ints], None]] = []
        """Each is shown the day's arms before they take effect, and may ask the units about any."""
        self.day = self._scheduled = 0
        self.today: DayRecord | None = None
        self.reward = np.zeros((len(self.learners), len(runs)))
        """The total so far, as learners by runs."""
        self.regret = np.zeros((len(world.benchmarks), len(self.learners), len(runs)))

    def _seat(self, number: int, market: Market) -> tuple[BuiltWorld, BlockLearner, str]:
        """A rival's world, its learner, and the name of its random streams."""
        world, (line_up,) = self.world, self.specs
        own, spec, payoffs = alone(world, number), line_up.each[number], None
        if getattr(spec.cls, "needs_payoffs", False):
            known = {} if world.needs_agents else world.known_payoffs  # Agents may differ by run.
            if number not in known:
                known[number] = Payoffs(self.responses).against_uniform(number)
            payoffs = known[number]
        if getattr(spec.cls, "needs_rivals", False):
            own.problem = Competition(
                **vars(own.problem), market=market, seller=number, against_uniform=payoffs
            )
        seat = f" as seller {number}"
        learner = build_learner(own, spec, self.seed, self.runs, seat)
        if world.turns:
            learner = InTurn(learner, len(world.sellers), world.network, number)
        return own, learner, seat

    def begin(self, day: int) -> None:
        """Bring the world to a day: its scheduled changes, its stock and its declared draws."""
        changes = self.world.changes
        fields, traits = due(changes, self._scheduled, day) if changes else ({}, {})
        self._scheduled = day
        if fields:
            self._enter(replace(self.world, **fields))
        if fields or traits:
            self.agents.set_traits(traits)
        world = self.world
        restocked = world.restock_days and (day - 1) % world.restock_days == 0
        if self.controllers.stocked and (restocked if day > 1 else "stock" in fields):
            self.controllers.restock(world.stock)
        self.agents.draw_noise()
        self.controllers.draw_noise()

    def reschedule(self, changes: tuple[Change, ...]) -> None:
        """Go on under other changes, which must be the same up to today."""
        self._enter(replace(self.world, changes=changes, changing=True))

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
        specs = (own for spec in self.specs for own in spec.each)
        for spec, learner in zip(specs, self.learners, strict=True):
            by_unit = isinstance(learner, Held) or spec.options.get("asynchronous")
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
        self.responses = type(self.responses)(world, agents)
        if world.sellers:
            self.controllers.choices = self.responses
        self.benchmarks.enter(world, self.responses)

    def totals(
        self, run_start: Ints, arms: Ints, means: Floats, outcomes: Array
    ) -> tuple[Floats, Floats, Floats]:
        """The expected reward, the reward and the pulls, of each learner in each run."""
        if self.world.sellers:
            return self.controllers.totals(run_start, arms, means, outcomes)
        return run_totals(run_start, arms, means, outcomes, self.world.gain, self.world.offset)

    def reflect(self, batch: Batch, arms: Ints, outcomes: Array) -> dict[str, Floats]:
        """Let the units reflect on their day, and return what they measured."""
        if not self.agents.hooks:
            return {}
        if self.world.sellers:
            arms, outcomes, fields = self.controllers.as_met(arms, outcomes)
            self.agents.keep_fields(fields)
        everyone = partial(self.attendance.everyone, batch.day)
        return self.agents.reflect(batch, everyone, arms, outcomes)

    def record(self, today: DayRecord) -> None:
        self.day, self.today = self.day + 1, today
        self.reward += today.reward
        if len(self.regret):
            _add_regret(self.regret, today.best, today.expected)
        for shown in (today.arms, today.means, today.outcomes, today.reward):
            shown.setflags(write=False)  # An edit would come too late to count.


@in_place
def _add_regret(regret: Floats, best: Floats, expected: Floats) -> None:
    for benchmark in range(len(best)):
        for learner in range(len(expected)):
            for run in range(best.shape[1]):
                gap = best[benchmark, run] - expected[learner, run]
                if abs(gap) > ROUNDING * abs(best[benchmark, run]):
                    regret[benchmark, learner, run] += gap
