"""What the units of every world share."""

from __future__ import annotations

from collections.abc import Mapping
from types import FunctionType
from typing import Any, ClassVar

import numpy as np
from mesa.discrete_space import CellAgent

from abm_bandits.agents.declaring import Declaring, declares
from abm_bandits.agents.exposure import Exposure
from abm_bandits.agents.mesa_internals import SET_BY_MESA
from abm_bandits.agents.read_only import FixedList
from abm_bandits.agents.traits import Fact, Trait
from abm_bandits.core.errors import BehaviorError

_AS_SHIPPED: dict[type, dict[str, Any]] = {}
"""The members of each of this package's own classes, whose declarations are trusted."""


def require_as_shipped(cls: type) -> None:
    for base in cls.__mro__:
        if base in _AS_SHIPPED and (now := vars(base)) != (then := _AS_SHIPPED[base]):
            for name in sorted(now.keys() | then.keys()):
                if name[0] != "_" and now.get(name) is not then.get(name):
                    raise BehaviorError(
                        f"{base.__name__}.{name} was changed on the built-in class; write a "
                        "subclass, or set the agents' traits"
                    )
            _AS_SHIPPED[base] = dict(now)


class Unit(Declaring, CellAgent):
    """An agent that is given an arm and responds.

    Declare a subclass with `vectorized=True` and each hook is called once a day, with `self`
    standing for all its agents present. Otherwise it is called agent by agent.
    """

    response: ClassVar[str] = "expected_outcome"
    """The name of the hook that gives the mean outcome."""

    unit = Fact(lambda network, rng: np.arange(network.units), dtype=np.int64)
    """The agent's number in the network, from 0."""
    cluster = Fact(lambda network, rng: network.cluster, dtype=np.int64)
    """The number of its cluster, from 0."""
    degree = Fact(lambda network, rng: network.degree, dtype=np.int64)
    """How many neighbours it has, present or not."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("abm_bandits."):
            _AS_SHIPPED[cls] = dict(vars(cls))

    def __init__(self, model: Any) -> None:
        index, cell = model.enrol(self)
        super().__init__(model)
        self.cell = cell
        plain = not declares(type(self), "vectorized")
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
            if isinstance(getattr(type(self), name, None), Trait):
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
            if name in ("cell", "pos"):
                self.model.require_same_cluster(self, name, value)
            elif name not in self.__dict__:
                self._check_new_attribute(name)
            if not store.busy:
                store.edits += 1  # Its answers may change, and with them the benchmarks.
        object.__setattr__(self, name, value)

    def _check_new_attribute(self, name: str) -> None:
        cls = type(self)
        inherited = getattr(cls, name, None)
        if isinstance(inherited, property) and inherited.fset is None:
            raise BehaviorError(
                f"the {name} of a {cls.__name__} cannot be set: the network fixes its place and "
                "links, the controller's decide() its arm, and serve() its outcome"
            )
        if isinstance(inherited, FunctionType):
            raise BehaviorError(f"{name!r} cannot be set on one agent; override it in a subclass")
        if (
            declares(cls, "vectorized")
            and not hasattr(inherited, "__set__")
            and name not in SET_BY_MESA
        ):
            raise BehaviorError(
                f"{cls.__name__} is vectorized, so {name!r} cannot be set on an agent; "
                "declare it as a Trait"
            )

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
        return FixedList([self.model.units[index] for index in linked.tolist()])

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
