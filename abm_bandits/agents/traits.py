"""State that is declared on an agent's class and stored in columns."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from abm_bandits.agents.sources import Draw
from abm_bandits.core.errors import BehaviorError, InputError


class Trait:
    """A number that each agent has. `agent.name` reads and writes its cell in the column.

    `default` is a number, a list or mapping by cluster, a `Draw`, a `Column` of the node table,
    or a function `(network, rng)` that gives one value for each unit.
    """

    def __init__(self, default: Any = 0.0, dtype: DTypeLike = np.float64) -> None:
        self.default = default
        self.dtype = np.dtype(dtype)
        if self.dtype.kind not in "biuf":
            raise InputError(f"a trait holds numbers or booleans, not {self.dtype}")

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: Any, owner: type | None = None) -> Any:
        if agent is None:
            return self
        value = agent._store.cells[self.name][agent._index]
        if agent._keeps_traits:
            # Later reads find this and skip the descriptor. `write` drops it.
            agent.__dict__[self.name] = value
        return value

    def write(self, agent: Any, value: Any) -> None:
        """What `Unit.__setattr__` calls."""
        agent._store.write(self.name, agent._index, value)
        agent.__dict__.pop(self.name, None)

    def with_default(self, default: Any) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), default=default)
        return twin


class Fact(Trait):
    """A trait that the world sets and agents only read."""

    def __get__(self, agent: Any, owner: type | None = None) -> Any:
        return self if agent is None else agent._store.cells[self.name][agent._index]

    def write(self, agent: Any, value: Any) -> None:
        hint = "; set position or cell to move" * (self.name == "cluster")
        raise BehaviorError(f"{self.name} is set by the world and cannot be written{hint}")


class Noise(Fact):
    """A fresh draw for each agent each day, as in `shock = Noise("normal", sd=2)`.

    All the learners of a run face the same draws. It takes the distributions of `Draw`.
    """

    def __init__(self, distribution: str = "normal", **parameters: Any) -> None:
        super().__init__(Draw(distribution, **parameters))
