"""The buyer of thesis eq. 4.6."""

from typing import Any

import numpy as np

from abm_bandits.agents.exposure import Exposure
from abm_bandits.agents.sources import Draw
from abm_bandits.agents.traits import Trait
from abm_bandits.agents.unit import Unit


class Buyer(Unit, vectorized=True, steady=True, differences_only=True):
    """Buys less at a higher price, and resents any gap from the prices its neighbours are offered.

    The three values of a trait go to the commercial, residential and office thirds of the clusters.
    """

    response = "purchase_probability"

    alpha = Trait(Draw("normal", sd=[2.0, 0.5, 0.1]))
    base_utility = Trait([25.0, 5.0, 12.0])
    price_sensitivity = Trait([8.0, 2.0, 5.0])
    gamma = Trait(0.1)

    def utility(self, offer: Exposure) -> Any:
        """Hook: the log-odds of buying. It must change nothing."""
        liking = self.alpha + self.base_utility - self.price_sensitivity * np.log(offer.price)
        return liking - self.gamma * self.unfairness(offer)

    def unfairness(self, offer: Exposure) -> Any:
        """Hook: V, the mean squared gap from the prices of the neighbours present."""
        return offer.neighbor_mean(lambda me, other: (me.price - other.price) ** 2)

    def purchase_probability(self, offer: Exposure) -> Any:
        """Hook: the chance of buying. It must change nothing."""
        return 1 / (1 + np.exp(-self.utility(offer)))

    @property
    def price(self) -> float | None:
        """The price it was offered on the latest day, or None if it was absent."""
        arm = self.arm
        return None if arm is None else self.model.world.problem.prices.item(arm)

    @property
    def bought(self) -> bool:
        """Whether it bought on the latest day."""
        return bool(self.outcome)
