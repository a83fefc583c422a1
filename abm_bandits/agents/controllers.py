"""The Mesa agents that wrap a learner."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import mesa
import numpy as np

from abm_bandits.agents.runtime.schema import check_names
from abm_bandits.core.arrays import ARM, Array, Ints
from abm_bandits.core.errors import BehaviorError, InputError, unknown
from abm_bandits.learners.by_hand.bandit import Bandit
from abm_bandits.learners.custom import Day

DAILY_HOOKS = ("__init__", "decide", "learn", "end_of_day")
_OF_UNITS = {"arm", "outcome", "present", "price", "bought", "id", "position", "cell"}


class Controller(mesa.Agent):
    """Gives each unit present an arm, and learns from the outcomes. It is ordinary Python.

    It is among `model.agents`, so it answers None for the units' traits and fields: then `select`,
    `groupby` and agent reporters need not single it out.
    """

    learner: Bandit

    def __init__(self, model: Any) -> None:
        if hasattr(model, "controller"):
            raise InputError(f"the model has its {type(model.controller).__name__} already")
        super().__init__(model)
        configure(self, model.world.controller_options)

    def __getattr__(self, name: str) -> Any:
        model = vars(self).get("model")
        if name[0] != "_" and model and (name in _OF_UNITS or name in model.store.columns):
            return None
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "learner" or (name in (*DAILY_HOOKS, "margin", "cost") and callable(value)):
            raise BehaviorError(
                f"{name} cannot be replaced on one agent; give the model another learner, or "
                "override hooks in a subclass"
            )
        object.__setattr__(self, name, value)

    def decide(self, day: Day) -> Any:
        """Hook: an arm for each unit present, or one for all. By default the learner's choice."""
        return self.learner.engine.choose(day.batch).astype(np.int64)

    def learn(self, day: Day, arms: Ints, outcomes: Array) -> None:
        """Hook: by default, pass the day's arms and outcomes to the learner."""
        self.learner.engine.update(day.batch, np.asarray(arms, ARM), np.asarray(outcomes))

    def end_of_day(self, day: Day) -> None:
        """Hook: anything else, such as changing agents. Overriding it turns regret off."""


class Seller(Controller):
    """The hawker."""

    def margin(self, price: float) -> float:
        """Hook: what one sale at this price earns. It is asked once, before the first day."""
        return price


class Police(Controller):
    """The central police."""

    def cost(self, strategy: int) -> float:
        """Hook: what a day of this strategy in one unit takes off the reward. It is asked once."""
        return 0.0


def configure(controller: Controller, options: Mapping[str, Any]) -> None:
    """Set the values that a scenario gives for a controller's class attributes."""
    cls = type(controller)
    known = [n for n in dir(cls) if n not in dir(Controller) and not callable(getattr(cls, n))]
    for name, value in options.items():
        if name not in known:
            raise unknown(f"option of {cls.__name__}", name, known)
        if isinstance(getattr(cls, name), Real) and not isinstance(value, Real):
            raise InputError(f"the option {name} of {cls.__name__} must be a number, not {value!r}")
        setattr(controller, name, value)


def stand_in(cls: Any, options: Mapping[str, Any]) -> Any:
    """A controller with no model, enough to ask for its margins or costs."""
    check_names(cls, Seller if issubclass(cls, Seller) else Police)
    controller = object.__new__(cls)
    configure(controller, options)
    return controller


def arm_values(controller: Any, prices: Any, arms: int) -> list[float]:
    """A seller's margin at each price, or the police's cost of each strategy."""
    if isinstance(controller, Seller):
        return [controller.margin(price) for price in prices.tolist()]
    return [controller.cost(arm) for arm in range(arms)]
