"""The hawker's pricing world: chapter 4 of Hossain (2026)."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from abm_bandits.agents.buyer import Buyer
from abm_bandits.agents.controllers import Seller
from abm_bandits.agents.runtime.controllers import Role
from abm_bandits.engine.outcomes import Bernoulli
from abm_bandits.engine.world import World
from abm_bandits.learners.by_hand.factory import Prices
from abm_bandits.learners.problem import Problem
from abm_bandits.networks.network import Network
from abm_bandits.worlds.model import BanditModel
from abm_bandits.worlds.settings import ArrivalCount, Class, WorldSettings, arm_values, subclass


class HawkerSettings(WorldSettings):
    default_network: ClassVar[Mapping[str, Any]] = {"kind": "city"}

    kind: Literal["hawker"] = "hawker"
    prices: Prices = [10.0, 12.0, 15.0]
    gamma: float = 0.1
    """How much a gap from the neighbours' prices puts buyers off."""
    arrivals: ArrivalCount = "1/3"
    seller: Class | None = None
    seller_options: dict[str, Any] = {}

    def build(self, network: Network) -> World:
        role = Role(subclass(self.seller, Seller), self.seller_options, network.seed)
        prices, margins = np.array(self.prices), arm_values(role, self.prices, len(self.prices))
        return World(
            kind=self.kind,
            population=self.population(network, Buyer, gamma=self.gamma),
            problem=Problem(
                margins, "bernoulli", network.clusters, prices, network=network, units=network.units
            ),
            outcomes=Bernoulli(),
            arm_names=[f"{price:.12g}" for price in self.prices],
            gain=margins,
            offset=np.zeros(len(prices)),
            by_arm={"price": prices},
            constants={"prices": tuple(self.prices)},
            role=role,
            scopes=("g1", "c1"),
            reward_name="revenue" if np.array_equal(margins, prices) else "profit",
            outcome_name="bought",
            **self.shared_fields(network),
        )


class HawkerMarket(BanditModel):
    """A seller learns prices among buyers who compare them with their neighbours'.

    >>> market = HawkerMarket(learner="ts-cm", rng=1)
    >>> market.step()
    >>> sum(buyer.present for buyer in market.buyers)
    300
    >>> market.revenue == sum(buyer.price for buyer in market.buyers if buyer.bought)
    True
    """

    Settings = HawkerSettings

    @property
    def buyers(self) -> list[Buyer]:
        return self.units

    @property
    def seller(self) -> Any:
        return self.controller

    @property
    def revenue(self) -> float:
        """What buyers paid on the latest day."""
        if self.today is None:
            return 0.0
        return float(
            np.asarray(self.world.problem.prices)[self.today.arms][self.today.outcomes].sum()
        )
