"""The Mesa model that all the worlds share."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import mesa
import numpy as np

from abm_bandits.agents.controllers import Controller
from abm_bandits.agents.mesa_internals import forget_ids, mend_copy
from abm_bandits.agents.read_only import FixedList
from abm_bandits.agents.runtime.controllers import ControllerTraits
from abm_bandits.agents.runtime.roster import Roster
from abm_bandits.agents.runtime.schema import is_read
from abm_bandits.agents.runtime.store import Store
from abm_bandits.agents.unit import Unit
from abm_bandits.core.errors import BehaviorError, InputError
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.limits import require_memory
from abm_bandits.core.progress import stage
from abm_bandits.core.settings import Seed, Settings
from abm_bandits.core.streams import stream
from abm_bandits.core.usercode import blamed, is_users
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.state import DayRecord, Objects
from abm_bandits.engine.world import BuiltWorld, Optimum
from abm_bandits.learners.by_hand.bandit import Bandit
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.networks.kinds import as_network
from abm_bandits.networks.network import Network
from abm_bandits.worlds import guards
from abm_bandits.worlds.changes import build_world
from abm_bandits.worlds.collecting import collector
from abm_bandits.worlds.residents import Residents
from abm_bandits.worlds.settings import World, ask_each_arm

if TYPE_CHECKING:
    import networkx as nx

BYTES_PER_AGENT = 1500
ANYONE = LearnerSpec.parse("uniform")
"""For a model that is built only to see its world. It serves any number of sellers."""


class _Replay(Settings):
    rng: Seed
    run: Seed


class BanditModel(mesa.Model):
    """One learner in one run of a world. `step()` is one day.

    It equals run `run` of a study whose seed is `rng`. Other keywords are the keys of a
    scenario's `[world]` table, and `network` is a `[network]` table, a graph or a file.
    `one_by_one` calls vectorized classes agent by agent too.
    """

    Settings: ClassVar[type[World]] = World
    """The `World` class that it plays."""
    default_learner: ClassVar[str] = "ts-cm"
    controllers: Sequence[Any] = ()
    """The seller or the police, or each of the rivals."""
    _built = closing = False

    @stage("Building the model")
    def __init__(
        self,
        learner: Any = None,
        *,
        rng: Any = None,
        run: int = 0,
        network: Any = None,
        world: BuiltWorld | None = None,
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
            if self.Settings is World:
                raise InputError(f"{type(self).__name__} must set Settings to a subclass of World")
            checked = self.Settings.parse(settings)
            world = build_world(
                checked, as_network(checked.default_network if network is None else network)
            )
        elif settings or network is not None:
            raise InputError("give either a built world, or a network and settings")
        self.world = world
        spec = LearnerSpec.parse(learner or self.default_learner)
        if (not learner or learner is ANYONE) and not spec.members:
            spec = spec.for_each(len(world.roles))
        spec.require_sellers(len(world.roles))

        self._given = dict(settings)
        self._places: tuple[int, dict[int, int]] = (0, {})
        self._arm_values = [self._values_of(role.stand_in()) for role in world.roles]
        with blamed(lambda: f"run {self.run}, before day 1"):
            self._populate()
        objects = Objects(self.numbered, self.controllers, self.store, one_by_one)
        self.simulation = _Days(world, [spec], self.seed, [self.run], objects)
        self.simulation.model = self
        self.learners = FixedList(map(Bandit, spec.each, self.simulation.learners))
        """One for each controller."""
        self.learner = self.learners[0]
        self.datacollector = self._own_collector = collector(
            self, model_reporters or {}, agent_reporters or {}
        )
        self.datacollector.collect(self)
        self._built = True

    def step(self) -> None:
        if self._halted:
            raise InputError(f"this model cannot go on, since {self._halted}; build a new one")
        self.world.population.require_same_classes()
        self._require_same_values()
        self._halted = f"day {self.day + 1} broke off half done"  # Unless it ends.
        with safe_interrupts():
            Simulation.step(self.simulation)
        self._halted *= self.closing
        for learner in self.learners:
            learner.day = self.day
        self._own_collector.collect(self)  # As in Mesa, a collector of your own is yours to call.

    def _values_of(self, controller: Controller) -> list[float]:
        prices = self.world.problem.prices
        return ask_each_arm(
            controller, None if prices is None else prices.tolist(), self.world.arms
        )

    def _require_same_values(self) -> None:
        with blamed(lambda: f"run {self.run}, day {self.day + 1}"):
            for own, values in zip(self.controllers, self._arm_values, strict=True):
                if type(own) is not self.world.role.base and self._values_of(own) != values:
                    raise BehaviorError(
                        f"the margins or costs of {type(own).__name__} are asked once, before "
                        "__init__, and must not change; use class attributes or the world's "
                        "options, or override reward()"
                    )

    @property
    def asking(self) -> bool:
        """Whether the units are being asked how they would respond, so nothing may change."""
        store = vars(self).get("store")
        return store is not None and store.frozen in (self.world.population.base.response, "choose")

    def require_not_asking(self, name: str) -> None:
        if self.asking:
            self.store.require_writable(name)

    def move_to_cell(self, unit: Unit, name: str, cell: Any) -> None:
        self._residents.move_to_cell(unit, name, cell)

    def name_of(self, unit: int) -> Any:
        return self._residents.name_of(unit)

    def reset_rng(self, *given: Any, **named: Any) -> None:
        guards.refuse("seed")

    reset_randomizer = reset_rng

    def __setattr__(self, name: str, value: Any) -> None:
        self.require_not_asking(f"model.{name}")
        if name in guards.FIXED and (
            self._built or isinstance(getattr(type(self), name, 0), property)
        ):
            if name not in ("seed", "run") or value != getattr(self, name):
                guards.refuse(name)
        elif name in self._setting_names() and not self._may_keep(name, value):
            raise InputError(
                f"{name} is fixed when the model is built; pass it to {type(self).__name__}(), or "
                "change the agents' traits"
            )
        object.__setattr__(self, name, value)

    def _setting_names(self) -> frozenset[str]:
        kind: Any = type(self.world.settings) if self._built else self.Settings
        return _setting_names(kind)

    def _may_keep(self, name: str, value: Any) -> bool:
        """A user's subclass may note a setting that it passed on, or one that its code reads."""
        if not is_users(type(self)):
            return False
        if not self._built or (name in self._given and self._given[name] is value):
            return True
        classes = (
            type(self),
            *(role.cls for role in self.world.roles),
            *self.world.population.classes,
        )
        return is_read(name, classes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore: Any = getattr(super(), "__setstate__", self.__dict__.update)
        restore(state)
        mend_copy(self.grid, self.numbered)

    @property
    def day(self) -> int:
        """How many days have passed."""
        return self.simulation.day

    @property
    def today(self) -> DayRecord | None:
        """The latest day, with the arrays of its one learner in row 0, or a row for each rival."""
        return self.simulation.today

    @property
    def reward(self) -> float:
        """On the latest day, summed over rivals."""
        return self.today.reward.sum().item() if self.today else 0.0

    @property
    def total_reward(self) -> float:
        return self.simulation.reward.sum().item()

    @property
    def total_rewards(self) -> list[float]:
        """Each controller's."""
        return self.simulation.reward.ravel().tolist()

    @property
    def regret(self) -> Mapping[str, float]:
        """Cumulative pseudo-regret against each benchmark."""
        names = self.simulation.benchmarks.names
        return dict(zip(names, self.simulation.regret.ravel().tolist(), strict=True))

    @property
    def measures(self) -> dict[str, float]:
        """The latest day's mean of each quantity that the agents' `measure` hook records."""
        return {n: v.item() for n, v in self.today.measures.items()} if self.today else {}

    @property
    def optima(self) -> dict[str, Optimum]:
        """Each benchmark's assignment on the latest day or, before any, with everyone present."""
        if self.simulation.roster.opened and not self.day:
            raise BehaviorError("units or links have changed, so step the model before optima")
        return self.simulation.benchmarks.optima()

    @property
    def units(self) -> list[Any]:
        """The buyers or neighborhoods that exist, in the order of their numbers."""
        return self._residents.view("units")

    @property
    def network(self) -> Network:
        """As it is now. A unit that was removed keeps its number there, and has no links."""
        return self._residents.view("network")

    @property
    def graph(self) -> nx.Graph:
        """The network as a networkx graph, whose nodes are the units' ids."""
        return self._residents.view("graph")

    def regret_against(self, benchmark: str) -> float:
        return self.regret[benchmark]

    def latest_of(self, unit: int, what: str) -> Any:
        """A unit's "arm", "mean", "outcome" or "seller" on the latest day, or None if absent.

        Among rivals, the arm and the seller are those of the offer that it took, or liked best.
        """
        if self.today is None:
            return None
        if self._places[0] != self.day:
            today, came = self.today, self.today.batch.unit.tolist()
            self._places = (self.day, dict(zip(came, range(len(came)), strict=True)))
            arms, outcomes, fields = today.arms, today.outcomes, {"seller": 0 * today.arms}
            if self.world.sellers:
                arms, outcomes, fields = self.simulation.controllers.as_met(arms, outcomes)
            self._met = fields | {"arm": arms, "outcome": outcomes, "mean": today.means.sum(axis=0)}
        place = self._places[1].get(unit)
        return None if place is None else self._met[what].item(place)

    def enrol(self, agent: Unit, like: Unit | None) -> tuple[int, Any]:
        return self._residents.enrol(agent, like)

    def appoint(self, controller: Controller) -> None:
        """Give the seller or police that is being built its options and traits."""
        if len(self.controllers) == len(self.world.roles):
            raise InputError(f"the model has its {type(self.controllers[0]).__name__} already")
        role = self.world.roles[len(self.controllers)]
        traits = ControllerTraits(role, learners=1, runs=1)
        controller.__dict__.update(role.options, _store=traits, _index=(0, 0, 0), model=self)

    def register_agent(self, agent: Any) -> None:
        super().register_agent(agent)
        forget_ids(self)
        agent.unique_id = self._agent_count = self._agent_count + 1

    def deregister_agent(self, agent: Any) -> None:
        if isinstance(agent, Controller) and not self.closing:
            raise BehaviorError(f"a {type(agent).__name__} cannot be removed: the day needs one")
        if isinstance(agent, Unit) and not (self.closing or agent._gone):
            return agent.remove()
        super().deregister_agent(agent)

    def remove_all_agents(self) -> None:
        self._halted, self.closing = "its agents were removed", True
        super().remove_all_agents()

    def _populate(self) -> None:
        population, units = self.world.population, self.world.network.units
        require_memory(BYTES_PER_AGENT * units, f"a model of {units:,} agents")
        self.store = Store(population.columns, learners=1, runs=1)
        self._residents = Residents(self, Roster(population, self.store, 1, self.world.relinking))
        self.grid, self.numbered = self._residents.chart.grid, self._residents.numbered
        self._residents.joined(list(range(units)))
        for role in self.world.roles:
            self.controllers = FixedList([*self.controllers, role.cls(self)])
            if "model" not in vars(self.controllers[-1]):
                name = role.cls.__name__
                raise BehaviorError(f"{name}.__init__ must call super().__init__(model)")
        self.controller = self.controllers[0]


@cache
def _setting_names(settings: type[World]) -> frozenset[str]:
    return frozenset(settings.model_fields) - {"steps", "time", "running"}  # Mesa sets these.


class _Days(Simulation):
    """Steps the whole model, so that agents who read it see the same in a study."""

    model: BanditModel

    def step(self) -> Any:
        day = self.day + 1
        with blamed(lambda: f"run {self.runs[0]}, day {day}"):
            self.model.step()
        if self.day != day:
            raise BehaviorError(f"{type(self.model).__name__}.step must call super().step() once")
        if not self.model.running:
            raise BehaviorError(
                f"model.running was set to False on day {self.day}, but every run of a study lasts "
                "all its days; let serve() sell nothing from then on"
            )
        return self.today
