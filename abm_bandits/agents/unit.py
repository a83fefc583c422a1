"""What buyers and neighborhoods share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from mesa.discrete_space import CellAgent

from abm_bandits.agents.traits import Fact
from abm_bandits.errors import BehaviorError

if TYPE_CHECKING:
    from abm_bandits.agents.exposure import Exposure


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

    _store: Any = None
    _index: Any

    def __init_subclass__(cls, vectorized: bool = False, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if vectorized:
            cls._vectorized = True  # type: ignore[attr-defined]

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._index, self.cell = model.enrol(self)
        self._store = model.store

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
        store, cls = self._store, type(self)
        if store is not None and name not in store.cells:
            if store.frozen:
                raise BehaviorError(f"{store.frozen} must not change anything, but it set {name}")
            settable = name in vars(self) or hasattr(getattr(cls, name, None), "__set__")
            if not settable and vars(cls).get("_vectorized"):
                cure = (
                    "override it in a subclass" if hasattr(cls, name) else "declare it as a Trait"
                )
                raise BehaviorError(
                    f"{cls.__name__} is vectorized, so {name!r} cannot be set on an agent; {cure}"
                )
        elif store is not None and not hasattr(cls, name):
            raise BehaviorError(f"{name} is a trait of another class; declare it on {cls.__name__}")
        object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name in ("model", "unique_id", "pos") and self._store is not None:
            raise BehaviorError(f"a crowd has no {name}; use traits and the hook's argument")
        return object.__getattribute__(self, name)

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
        return self.model.network.positions[self._index]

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
                f"inside a hook, read the day's {what} from the hook's argument, and keep what "
                "you need later in a Trait"
            )
        return self.model.latest_of(self._index, what)

    def _alone(self, what: str) -> Self:
        if "model" not in vars(self) or (self._store.busy and vars(type(self)).get("_vectorized")):
            raise BehaviorError(
                f"self.{what} would give a whole crowd one number; declare a draw on the class "
                "instead, as in shock = Noise('normal')"
            )
        return self
