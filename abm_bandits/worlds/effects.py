"""The arms' effects: fixed, or drawn for each run from a prior (thesis Definitions 1.11, 2.28)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

from abm_bandits.agents.sources import Draw
from abm_bandits.core.arrays import MAX_ARMS, Floats
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import Positive, Settings
from abm_bandits.core.streams import stream
from abm_bandits.learners.by_hand.factory import Features

Values = Annotated[list[float], Field(min_length=1, max_length=MAX_ARMS)]
Effect = Values | dict[str, Any]
"""A value for each arm, or a prior: `{distribution, size, ...}` or `{choices, weights}`."""


class _Discrete(Settings):
    choices: Features
    weights: list[Positive] | None = None


class _Size(Settings):
    size: Annotated[int, Field(ge=1, le=MAX_ARMS)]


class Prior:
    """A distribution over vectors. A plain list is one that always gives that list."""

    def __init__(self, key: str, effect: Any) -> None:
        self.fixed = not isinstance(effect, Mapping)
        self.draw: Draw | None = None
        if not self.fixed and "distribution" in effect:
            parameters = dict(effect)
            given = {"size": parameters.pop("size")} if "size" in parameters else {}
            self.size, self.draw = _Size.parse(given, f"{key}.").size, Draw(**parameters)
            return
        discrete = _Discrete.parse({"choices": [effect]} if self.fixed else effect, f"{key}.")
        self.choices = np.array(discrete.choices)
        self.size = self.choices.shape[1]
        self.weights = np.array(discrete.weights or [1.0] * len(self.choices))
        if len(self.weights) != len(self.choices):
            raise InputError(f"{key}.weights needs one weight for each of the choices")

    def sample(self, rng: Generator) -> Floats:
        if self.draw is not None:
            return self.draw.sample(rng, self.size)
        return rng.choice(self.choices, p=self.weights / self.weights.sum())

    def examples(self) -> Floats:
        """Vectors that span the prior's range, as rows."""
        if self.draw is None:
            return self.choices
        return self.draw.sample(stream(0, 0, "prior"), (1000, self.size))

    @property
    def bounded(self) -> bool:
        return self.draw is None or self.draw.distribution in ("uniform", "beta", "bernoulli")


@dataclass(frozen=True, eq=False)
class Effects:
    """Gives each run's arm tables. With `features`, `direct` is the prior of their weights."""

    direct: Prior
    spillover: Prior
    features: Floats | None = None
    intercept: float = 0.0

    def __call__(self, seed: int, run: int) -> dict[str, Floats]:
        rng = stream(seed, run, "instance")
        return {
            "direct": self.means(self.direct.sample(rng)),
            "spillover": self.spillover.sample(rng),
        }

    def means(self, direct: Floats) -> Floats:
        return direct if self.features is None else self.intercept + direct @ self.features.T

    @property
    def fixed(self) -> bool:
        return self.direct.fixed and self.spillover.fixed
