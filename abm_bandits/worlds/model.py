"""The Mesa model that all the worlds share."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import mesa
import numpy as np

from abm_bandits.agents.controllers import Controller, arm_values, stand_in
from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.schema import overrides
from abm_bandits.agents.runtime.store import Store
from abm_bandits.agents.unit import Unit
from abm_bandits.core.arrays import Array, Ints
from abm_bandits.core.errors import BehaviorError, InputError
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.limits import require_memory
from abm_bandits.core.settings import Seed, Settings
from abm_bandits.core.streams import stream
from abm_bandits.core.usercode import blamed
from abm_bandits.engine.simulation import DayRecord, Simulation
from abm_bandits.engine.world import Optimum, World
from abm_bandits.learners.base import checked_arms
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.by_hand.bandit import Bandit
from abm_bandits.learners.custom import Day
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.networks.kinds import as_network
from abm_bandits.worlds.collecting import collector
from abm_bandits.worlds.grids import grid_for, mend_copy
from abm_bandits.worlds.settings import WorldSettings

if TYPE_CHECKING:
    import networkx as nx

BYTES_PER_AGENT = 1500


class _Replay(Settings):
    rng: Seed
    run: Seed


class BanditModel(mesa.Model):
    """One learner in one run of a world. `step()` is one day.

    It equals run `run` of a study whose seed is `rng`. Other keywords are the keys of a
    scenario's `[world]` table, and `network` is a `[network]` table, a graph or a file.
    `one_by_one` calls vectorized classes agent by agent too.
    """

    Settings: ClassVar[type[WorldSettings]]
    default_learner: ClassVar[str] = "ts-cm"

    def __init__(
        self,
        learner: Any = None,
        *,
        rng: Any = None,
        run: int = 0,
        network: Any = None,
        world: World | None = None,
        one_by_one: bool = False,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        **kwargs: Any,  # Mesa's SolaraViz accepts no other name here.
    ) -> None:
        settings = kwargs
        if "seed" in settings:
            raise InputError("give the seed as rng=, as in Mesa 3.5")
        self._agent_count = 0
        self._halted = ""
        """Why it cannot take another step."""
        self.origin: Any = {"settings": settings, "network": network} if world is None else None
        """What it was built from, so that a page can build it again with changes."""
        if rng is None or isinstance(rng, np.random.Generator):
            rng = secrets.randbits(32) if rng is None else rng.integers(2**32)
        replay = _Replay.parse({"rng": rng, "run": run})
        super().__init__(rng=replay.rng)
        self.seed, self.run = replay.rng, replay.run
        # Mesa's own seeding differs between its versions, and knows nothing of runs.
        self.rng = np.random.default_rng(stream(self.seed, self.run, "agents").integers(2**63))
        self.random.seed(int(self.rng.integers(2**63)))

        if world is None:
            checked = self.Settings.parse(settings)
            world = checked.build(
                as_network(checked.default_network if network is None else network)
            )
        elif settings or network is not None:
            raise InputError("give either a built world, or a network and settings")
        self.world, self.network = world, world.network
        spec = LearnerSpec.parse(learner or self.default_learner)

        self.today: DayRecord | None = None
        """The latest day, with the arrays of its one learner in row 0."""
        self.reward = self.total_reward = 0.0
        self.regret = dict.fromkeys(world.benchmarks, 0.0)
        """Cumulative pseudo-regret against each benchmark."""
        self._places: tuple[int, Ints] = (0, np.full(self.network.units, -1))
        self._arm_values = self._values_of(stand_in(world.controller, world.controller_options))
        with blamed(lambda: f"run {self.run}, before day 1"):
            self._populate()
        setting = world.setting(self.seed, [self.run])
        agents = Agents(
            world.population, setting, self.store, self.seed, [self.run], self.units, one_by_one
        )
        self.simulation = _Days(world, [spec], self.seed, [self.run], agents)
        self.simulation.model = self
        self.learner = Bandit(spec, self.simulation.learners[0])
        object.__setattr__(self.controller, "learner", self.learner)
        if overrides(world.controller, Controller, "decide", "learn"):
            self.simulation.players = [_Asked(self.controller, self.store)]
        self.datacollector = collector(self, model_reporters or {}, agent_reporters or {})
        self.datacollector.collect(self)

    def step(self) -> None:
        if self._halted:
            raise InputError(f"this model cannot go on, since {self._halted}; build a new one")
        day = self.day + 1
        try:
            with safe_interrupts():
                self._play(day)
        except BaseException:
            self._halted = f"day {day} broke off half done"
            raise
        self.datacollector.collect(self)

    def _play(self, day: int) -> None:
        controller, now = self.controller, blamed(lambda: f"run {self.run}, day {day}")
        with now:
            if self._values_of(controller) != self._arm_values:
                raise BehaviorError(
                    f"the margins or costs of {type(controller).__name__} are asked once, before "
                    "__init__, and must not change; use class attributes or the world's options"
                )
        today = self.today = Simulation.step(self.simulation)
        self.reward, expected = today.reward.item(), today.expected.item()
        self.total_reward += self.reward
        for row, name in enumerate(self.regret):
            self.regret[name] += today.best.item(row) - expected
        self.learner.day = day
        with now:
            controller.end_of_day(Day(today.batch))

    def _values_of(self, controller: Controller) -> list[float]:
        return arm_values(controller, self.world.problem.prices, self.world.arms)

    def __setattr__(self, name: str, value: Any) -> None:
        # A user's subclass may keep a setting under its own name, and knows what it does with it.
        is_setting = name in _setting_names(self.Settings) and name != "regret"
        if is_setting and type(self).__module__.startswith("abm_bandits."):
            raise InputError(
                f"{name} is fixed when the model is built; pass it to {type(self).__name__}(), or "
                "change the agents' traits"
            )
        store = vars(self).get("store")
        if store is not None and store.frozen == self.world.population.base.response:
            store.require_writable(f"model.{name}")
        object.__setattr__(self, name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore: Any = getattr(super(), "__setstate__", self.__dict__.update)
        restore(state)
        mend_copy(self.grid, self.units)

    @property
    def day(self) -> int:
        """How many days have passed."""
        return self.simulation.day

    @property
    def measures(self) -> dict[str, float]:
        """The latest day's mean of each quantity that the agents' `measure` hook records."""
        return {n: v.item() for n, v in self.today.measures.items()} if self.today else {}

    @property
    def optima(self) -> dict[str, Optimum]:
        """The assignment of each benchmark."""
        return self.simulation.benchmarks.optima[0]

    @cached_property
    def graph(self) -> nx.Graph:
        """The network as a networkx graph, whose nodes are the units' ids. Links are fixed."""
        import networkx as nx

        return nx.freeze(self.network.graph())

    def regret_against(self, benchmark: str) -> float:
        return self.regret[benchmark]

    def latest_of(self, unit: int, what: str) -> Any:
        """A unit's "arm", "mean" or "outcome" on the latest day, or None if it was absent."""
        if self.today is None:
            return None
        if self._places[0] != self.day:
            places = np.full(self.network.units, -1)
            places[self.today.batch.unit] = np.arange(len(self.today.batch))
            self._places = (self.day, places)
        place = self._places[1].item(unit)
        return None if place < 0 else getattr(self.today, f"{what}s").item(place)

    def enrol(self, agent: Unit) -> tuple[int, Any]:
        """The unit number and grid cell of the agent that is being built."""
        if len(self.units) == self.network.units:
            raise InputError("every unit of the network already has its agent")
        self.units.append(agent)
        return len(self.units) - 1, next(self._cells)

    def register_agent(self, agent: Any) -> None:
        super().register_agent(agent)
        # Mesa 3.3 counts in a global table, which keeps models alive and is lost in a copy.
        getattr(mesa.Agent, "_ids", {}).pop(self, None)
        agent.unique_id = self._agent_count = self._agent_count + 1

    def deregister_agent(self, agent: Any) -> None:
        if isinstance(agent, Unit | Controller) and not self._halted:
            raise BehaviorError(
                f"a {type(agent).__name__} cannot be removed, since the network is fixed; keep a "
                "unit away with an Arrivals class, or let a trait turn its response off"
            )
        super().deregister_agent(agent)

    def remove_all_agents(self) -> None:
        self._halted = "its agents were removed"
        super().remove_all_agents()

    def _populate(self) -> None:
        population, units = self.world.population, self.network.units
        require_memory(BYTES_PER_AGENT * units, f"a model of {units:,} agents")
        self.store = Store(population.columns, learners=1, runs=1)
        self.grid, self._cells = grid_for(self.network.positions, self.random)
        self.units: list[Any] = []
        """The buyers or neighborhoods, in the order of the network's units."""
        for number, kind in enumerate(population.kind.tolist(), start=1):
            population.classes[kind](self)
            if len(self.units) != number:
                name = population.classes[kind].__name__
                raise BehaviorError(f"{name}.__init__ must call super().__init__(model)")
        del self._cells
        self.controller = self.world.controller(self)


@cache
def _setting_names(settings: type[WorldSettings]) -> frozenset[str]:
    return frozenset(settings.model_fields)


class _Days(Simulation):
    """Steps the whole model, so that agents who read it see the same in a study."""

    model: BanditModel

    def step(self) -> Any:
        self.model.step()
        return self.model.today


class _Asked:
    """Routes the engine's calls through a seller's or the police's own hooks."""

    def __init__(self, controller: Controller, store: Store) -> None:
        self.controller, self.store = controller, store

    def choose(self, batch: Batch) -> Ints:
        self.store.frozen = "decide"  # Today's benchmarks are settled already.
        try:
            answer = self.controller.decide(Day(batch))
        finally:
            self.store.frozen = ""
        arms = self.controller.learner.problem.arms
        return checked_arms(answer, len(batch), arms, self.controller)

    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        self.store.busy, self.store.frozen = True, "learn"
        try:
            self.controller.learn(Day(batch), arms.astype(np.int64), outcomes.copy())
        finally:
            self.store.busy, self.store.frozen = False, ""
