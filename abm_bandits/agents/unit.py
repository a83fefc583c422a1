"""What buyers and neighborhoods share."""

from __future__ import annotations

from collections.abc import Mapping
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from mesa.discrete_space import CellAgent

from abm_bandits.agents.traits import Fact, Trait
from abm_bandits.core.errors import BehaviorError

if TYPE_CHECKING:
    from abm_bandits.agents.exposure import Exposure

_SET_BY_MESA = {"model", "unique_id", "pos", "cell", "_mesa_cell"}
_REMOVED = "_removed"  # Mesa 3.5 sets it when a model is closed.


class _OnlySingle:
    """Stands behind an attribute that Mesa gives each agent, so that only a crowd reaches it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: Any, owner: type | None = None) -> Any:
        if agent is None:
            return self
        if agent._store is None:
            raise AttributeError(f"{self.name} is set by super().__init__(model)")
        raise BehaviorError(f"a crowd has no {self.name}; use traits and the hook's argument")


class Unit(CellAgent):
    """An agent that is given an arm and responds.

    Declare a subclass with `vectorized=True` and each hook is called once a day, with `self`
    standing for all its agents present. Otherwise it is called agent by agent.
    """

    response: ClassVar[str]
    """The name of the hook that gives the mean outcome."""

    unit = Fact(lambda network, rng: np.arange(network.units), dtype=np.int64)
    """The agent's number in the network, from 0."""
    cluster = Fact(lambda network, rng: network.cluster, dtype=np.int64)
    """The number of its cluster, from 0."""
    degree = Fact(lambda network, rng: network.degree, dtype=np.int64)
    """How many neighbours it has, present or not."""

    model: Any = _OnlySingle()
    unique_id: Any = _OnlySingle()
    pos: Any = _OnlySingle()
    _store: Any = None
    _index: Any
    _keeps_traits = False
    """Whether it may keep a copy of a trait. A crowd's writes would pass such a copy by."""

    def __init_subclass__(cls, vectorized: bool = False, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if vectorized:
            # Not True: cloudpickle leaves out an attribute that is the same object as a parent's.
            cls._vectorized = object()  # type: ignore[attr-defined]

    def __init__(self, model: Any) -> None:
        index, cell = model.enrol(self)
        super().__init__(model)
        self.cell = cell
        plain = "_vectorized" not in vars(type(self))
        self.__dict__.update(_index=index, _store=model.store, _keeps_traits=plain)

    def remember(self, exposure: Exposure, outcome: Any) -> None:
        """Hook: update state after the day's outcome. Overriding it turns regret off."""

    def end_of_day(self, day: Exposure) -> None:
        """Hook for every agent, present or not. Overriding it turns regret off.

        `day` has `present` and `outcome`, and its neighbours are all the linked agents.
        """

    def measure(self, exposure: Exposure, outcome: Any) -> Mapping[str, Any]:
        """Hook: named quantities to record, as daily means over the agents present."""
        return {}

    def __setattr__(self, name: str, value: Any) -> None:
        store = self._store
        if store is None:
            if name not in _SET_BY_MESA and isinstance(getattr(type(self), name, None), Trait):
                raise BehaviorError(f"call super().__init__(model) before setting {name}")
        elif name in store.cells:
            trait = getattr(type(self), name, None)
            if not isinstance(trait, Trait):
                raise BehaviorError(
                    f"{name} is a trait of another class; declare it on {type(self).__name__}"
                )
            return trait.write(self, value)
        else:
            if store.frozen:
                store.require_writable(name)
            if name not in self.__dict__:
                self._check_new_attribute(name)
            if not store.busy:
                store.edits += 1  # Its answers may change, and with them the benchmarks.
        object.__setattr__(self, name, value)

    def _check_new_attribute(self, name: str) -> None:
        cls = type(self)
        inherited = getattr(cls, name, None)
        if isinstance(inherited, FunctionType):
            raise BehaviorError(f"{name!r} cannot be set on one agent; override it in a subclass")
        if vars(cls).get("_vectorized") and not hasattr(inherited, "__set__") and name != _REMOVED:
            raise BehaviorError(
                f"{cls.__name__} is vectorized, so {name!r} cannot be set on an agent; "
                "declare it as a Trait"
            )

    @property
    def random(self) -> Any:
        """The model's `random.Random`. A crowd has none."""
        return self._alone("random").model.random

    @property
    def rng(self) -> Any:
        """The model's NumPy generator. A crowd has none."""
        return self._alone("rng").model.rng

    @property
    def id(self) -> Any:
        """Its name in the network."""
        return self.model.network.ids.item(self._index)

    @property
    def position(self) -> Any:
        """Its place on the map."""
        place = self.model.network.positions[self._index]
        place.flags.writeable = False  # Every run shares the network.
        return place

    @property
    def neighbors(self) -> list[Unit]:
        """The agents that affect it, present or not."""
        network = self.model.network
        linked = network.neighbor[network.start[self._index] : network.start[self._index + 1]]
        return [self.model.units[index] for index in linked.tolist()]

    @property
    def present(self) -> bool:
        """Whether it came on the latest day."""
        return self.arm is not None

    @property
    def arm(self) -> int | None:
        """Its arm on the latest day, or None if it was absent."""
        return self._latest("arm")

    @property
    def outcome(self) -> Any:
        """Its outcome on the latest day, or None if it was absent."""
        return self._latest("outcome")

    def _latest(self, what: str) -> Any:
        if self._store.busy:
            raise BehaviorError(
                f"inside a hook, read the day's {what} from the hook's arguments (a neighbour's "
                "through neighbor_mean or neighbor_sum), and keep what you need later in a Trait"
            )
        return self.model.latest_of(self._index, what)

    def _alone(self, what: str) -> Self:
        if "model" not in vars(self) or (self._store.busy and vars(type(self)).get("_vectorized")):
            raise BehaviorError(
                f"self.{what} would give a whole crowd one number; declare a draw on the class "
                "instead, as in shock = Noise('normal')"
            )
        return self
