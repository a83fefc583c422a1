"""What units and controllers share: a class declares how it may be called, and has traits."""

from typing import Any, Self

from abm_bandits.core.errors import BehaviorError


class _OnlySingle:
    """Stands behind an attribute that only one agent has, so that only a crowd reaches it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: Any, owner: type | None = None) -> Any:
        if agent is None:
            return self
        if agent._store is None:
            raise AttributeError(f"{self.name} is set by super().__init__(model)")
        raise BehaviorError(f"a crowd has no {self.name}; use traits and the hook's argument")


class Declaring:
    """A class's keywords are promises, and each allows a shortcut. None is inherited.

    `vectorized`: its hooks are NumPy code that treats each agent on its own, so one call can serve
    a crowd. `steady`: a unit's response follows from arms, links and traits alone, and so is the
    same on any day. `differences_only`: it responds as if alone while no neighbour is on another
    arm, and neighbours on its own arm only ever add to `neighbor_count`.
    """

    model: Any = _OnlySingle()
    unique_id: Any = _OnlySingle()
    pos: Any = _OnlySingle()
    _store: Any = None
    _index: Any
    _keeps_traits = False
    """Whether it may keep a copy of a trait. A crowd's writes would pass such a copy by."""
    _declared: set[str]

    def __init_subclass__(
        cls,
        vectorized: bool = False,
        steady: bool = False,
        differences_only: bool = False,
        **keywords: Any,
    ) -> None:
        super().__init_subclass__(**keywords)
        given = {"vectorized": vectorized, "steady": steady, "differences_only": differences_only}
        cls._declared = {name for name, promised in given.items() if promised}

    @property
    def random(self) -> Any:
        """The model's `random.Random`. A crowd has none."""
        return self._alone("random").model.random

    @property
    def rng(self) -> Any:
        """The model's NumPy generator. A crowd has none."""
        return self._alone("rng").model.rng

    def step(self) -> None:
        """Mesa's own `step` does nothing, so `agents.do("step")` would pass in silence."""
        raise BehaviorError(
            f"a {type(self).__name__} has no step of its own: model.step() plays the day and calls "
            "its hooks; in a model's own step(), call super().step()"
        )

    advance = step

    def _alone(self, what: str) -> Self:
        if "model" not in vars(self) or (self._store.busy and declares(type(self), "vectorized")):
            raise BehaviorError(
                f"self.{what} would give a whole crowd one number; declare a draw on the class "
                "instead, as in shock = Noise('normal')"
            )
        return self


def declares(cls: type, promise: str) -> bool:
    """Whether the class itself makes this promise."""
    return promise in vars(cls).get("_declared", ())
