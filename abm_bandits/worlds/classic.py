"""The classic bandit: one unit and no links, as in chapter 1 of Hossain (2026)."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from abm_bandits.core.errors import InputError
from abm_bandits.engine.outcomes import Outcomes
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.by_hand.factory import Features
from abm_bandits.networks.network import Network
from abm_bandits.worlds.effects import Effect, Effects, Prior
from abm_bandits.worlds.linear_means import LinearMeans
from abm_bandits.worlds.model import BanditModel


class Classic(LinearMeans):
    default_network = {"kind": "listed"}

    means: Effect | None = Field(None, title="True means", description="Each arm's mean outcome")
    features: Features | None = None
    theta: Effect | None = None
    intercept: float = 0.0
    """A structured bandit's means are `intercept + features @ theta`."""
    clip: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = (self.means is not None, self.features is not None, self.theta is not None)
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("give either means, or features and theta")
        if self.clip and self.clip[0] >= self.clip[1]:
            raise ValueError(f"clip must be [low, high], not {self.clip}")
        return self

    def effects(self) -> Effects:
        features = None if self.features is None else np.array(self.features)
        direct = Prior("world.means" if self.means else "world.theta", self.means or self.theta)
        if features is not None and features.shape[1] != direct.size:
            raise InputError(f"world.theta needs {features.shape[1]} weights, one for each feature")
        arms = direct.size if features is None else len(features)
        effects = Effects(direct, Prior("", [0.0] * arms), features, self.intercept)
        means = effects.means(direct.examples())
        if self.outcome == "bernoulli" and (means.min() < 0 or means.max() > 1):
            wrong = means.min() if means.min() < 0 else means.max()
            raise InputError(f"the means of bernoulli arms must be from 0 to 1, not {wrong:g}")
        return effects

    def outcomes(self) -> Outcomes:
        return self._outcomes(clip=tuple(self.clip) if self.clip else None)

    def build(self, network: Network) -> BuiltWorld:
        return self._build(network, ("g1",), by_count=False)


class ClassicBandit(BanditModel):
    """One unit and a learner.

    >>> bandit = ClassicBandit("fixed", means=[0.2, 0.6], outcome="bernoulli", rng=1)
    >>> bandit.step()
    >>> round(bandit.regret["g1"], 6)
    0.4
    """

    Settings = Classic
    default_learner = "ts-g1"
