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

    _gone = False

    def __init__(self, model: Any, like: Unit | None = None) -> None:
        """In a running model this makes a newcomer. It stands where `like` does, and starts with
        the traits that `like` started with. By default that is a unit of its class, at random."""
        index, cell = model.enrol(self, like)
        super().__init__(model)
        self.cell = cell
        self._take_traits(model.store, index)

    def _take_traits(self, store: Any, index: int) -> None:
        own = self.__dict__
        own["_index"], own["_store"] = index, store
        own["_keeps_traits"] = not declares(type(self), "vectorized")

    def link(self, other: Any, weight: Any = 1.0, where: Any = True) -> None:
        """Link to an agent, or to the unit with this number. A directed link affects `other`."""
        self._acts.link(self._number_of(other), 0 if weight is None else weight, where)

    def unlink(self, other: Any, where: Any = True) -> None:
        """Cut the link to an agent, or to the unit with this number, if there is one."""
        self._acts.link(self._number_of(other), None, where)

    def _number_of(self, other: Any) -> Any:
        if not isinstance(other, Unit):
            return other
        if other._store is not self._store:
            raise BehaviorError("a link cannot reach an agent of another model")
        return other.unit

    def remove(self, where: Any = True) -> None:
        """Leave for good, with all its links. Its number is never used again."""
        if vars(self).get("model") is not None and self.model.closing:
            return super().remove()
        self._acts.remove(where)

    def spawn(self, count: Any = 1) -> None:
        """Bring in newcomers of its class, where it stands, with its own starting traits."""
        self._acts.spawn(count)

    @property
    def _acts(self) -> Any:
        return self._store.acts(self._index)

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
            leaving = self._gone and value is None
            if name in ("cell", "pos") and not (leaving or self.model.closing):
                return self.model.move_to_cell(self, name, value)
            if name not in self.__dict__:
                self._check_new_attribute(name)
            if not store.busy:
                store.edits += 1  # Its answers may change, and with them the benchmarks.
        object.__setattr__(self, name, value)

    def _check_new_attribute(self, name: str) -> None:
        cls = type(self)
        inherited = getattr(cls, name, None)
        if isinstance(inherited, property) and inherited.fset is None:
            raise BehaviorError(
                f"the {name} of a {cls.__name__} cannot be set: link() and unlink() change its "
                "neighbours, the controller's decide() its arm, and serve() its outcome"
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
        return self.model.name_of(self._index)

    @property
    def position(self) -> Any:
        """Its x and y on the map. Setting them moves it, and it joins the cluster that is there."""
        place = self._acts.position()
        return place if self._index is ... else place[:, 0, 0]

    @position.setter
    def position(self, place: Any) -> None:
        self._acts.move(place)

    @property
    def neighbors(self) -> list[Unit]:
        """The agents that affect it, present or not."""
        numbered, linked = self.model.numbered, self._store.roster.linked_to(self._index)
        if len(numbered) < self._store.roster.count[0]:
            raise BehaviorError(
                "neighbors cannot be read in __init__, while units are still being built; read "
                "degree there, or neighbors in a hook"
            )
        return FixedList([numbered[index] for index in linked.tolist()])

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
