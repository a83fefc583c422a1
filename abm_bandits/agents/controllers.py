"""The Mesa agents that wrap a learner."""

from collections.abc import Mapping
from typing import Any

import mesa
import numpy as np

from abm_bandits.arrays import ARM, Array, Ints
from abm_bandits.errors import unknown
from abm_bandits.learners.bandit import Bandit
from abm_bandits.learners.custom import Day

DAILY_HOOKS = ("__init__", "decide", "learn", "end_of_day")


class Controller(mesa.Agent):
    """Gives each unit present an arm, and learns from the outcomes. It is ordinary Python."""

    learner: Bandit

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        configure(self, model.world.controller_options)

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
        setattr(controller, name, value)


def stand_in(cls: Any, options: Mapping[str, Any]) -> Any:
    """A controller with no model, enough to ask for its margins or costs."""
    controller = object.__new__(cls)
    configure(controller, options)
    return controller
