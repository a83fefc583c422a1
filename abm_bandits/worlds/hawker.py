"""The hawker's pricing world: chapter 4 of Hossain (2026)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from abm_bandits.agents.buyer import Buyer
from abm_bandits.agents.controllers import Seller
from abm_bandits.agents.runtime.controllers import Role
from abm_bandits.core.arrays import MAX_ARMS
from abm_bandits.core.words import Words
from abm_bandits.engine.outcomes import Bernoulli
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.by_hand.factory import Prices
from abm_bandits.networks.network import Network
from abm_bandits.worlds.arms import Arms
from abm_bandits.worlds.model import BanditModel
from abm_bandits.worlds.rivals import MOST_SELLERS, price_grid, with_rivals
from abm_bandits.worlds.settings import ArrivalCount, Class, World, subclass


class Hawker(World):
    unit = Buyer
    words = Words(
        unit="buyer",
        arm="price",
        cluster="location",
        reward="revenue",
        success="bought",
        failure="did not buy",
        mean="Chance of buying",
        premise="Linked buyers see each other's prices.",
        money=True,
    )

    prices: Prices = Field(
        [10.0, 12.0, 15.0], title="Prices", description="The prices that a seller can choose from"
    )
    gamma: float = Field(0.1, title="Gamma", description="How much a price gap puts a buyer off")
    arrivals: ArrivalCount = "1/3"
    seller: Class | None = None
    seller_options: dict[str, Any] = {}
    sellers: (
        Annotated[int, Field(ge=1, le=MOST_SELLERS)]
        | Annotated[list[dict[str, Any]], Field(min_length=2, max_length=MOST_SELLERS)]
        | None
    ) = None
    """How many rivals there are, or a table for each."""
    turns: bool | None = None
    """Whether one rival may change its prices each day, and not all at once."""
    expected_sales: bool | None = None
    """Whether each rival sells its expected share of each buyer, with no noise."""
    price_grid: Annotated[int, Field(ge=2, le=MAX_ARMS)] | None = None
    """This many prices about the Nash and monopoly prices, which are sought within `prices`."""

    def arms(self) -> Arms:
        return Arms(self.prices, price=self.prices)

    def outcomes(self) -> Bernoulli:
        return Bernoulli()

    def role(self, network: Network) -> Role:
        return Role(subclass(self.seller, Seller), self.seller_options, network.seed)

    def build(self, network: Network) -> BuiltWorld:
        world, words = super().build(network), self.words
        if world.population.classes == [Buyer] and (world.population.columns["gamma"] > 0).any():
            talk = "Buyers talk: a buyer whose neighbour gets another price buys less."
            words = replace(words, premise=talk)
        alone = {"seller": 0, "seller_quality": 0.0}
        shown = {name: own for name, own in alone.items() if name not in world.population.columns}
        world = replace(
            world, words=words, outcome_name="bought", constants={**world.constants, **shown}
        )
        world = with_rivals(world, self)
        # The reward is the revenue only if no seller has a cost, for each sale or for the day.
        earners = [(own.role, own.gain) for own in world.sellers] or [(world.role, world.gain)]
        if any("reward" in role.hooks or (gain != self.prices).any() for role, gain in earners):
            world = replace(world, words=replace(words, reward="profit"))
        if self.price_grid is None:
            return world
        listed = {"prices": price_grid(world, self.price_grid), "price_grid": None}
        return replace(self.model_copy(update=listed).build(network), settings=self, any_price=True)


class HawkerMarket(BanditModel):
    """A seller learns prices among buyers who compare them with their neighbours'.

    >>> market = HawkerMarket(learner="ts-cm", rng=1)
    >>> market.step()
    >>> sum(buyer.present for buyer in market.buyers)
    300
    >>> market.revenue == sum(buyer.price for buyer in market.buyers if buyer.bought)
    True
    """

    Settings = Hawker

    @property
    def buyers(self) -> list[Buyer]:
        return self.units

    @property
    def seller(self) -> Any:
        return self.controller

    @property
    def sellers(self) -> Sequence[Any]:
        """All the rivals, or the one seller."""
        return self.controllers

    @property
    def revenue(self) -> float:
        """What buyers paid on the latest day."""
        if self.today is None:
            return 0.0
        prices, sold = np.asarray(self.world.problem.prices)[self.today.arms], self.today.outcomes
        return float((prices * sold)[sold > 0].sum())
