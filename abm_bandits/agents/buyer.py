"""The buyer of thesis eq. 4.6."""

from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.exposure import Exposure
from abm_bandits.agents.sources import Draw
from abm_bandits.agents.traits import Trait
from abm_bandits.agents.unit import Unit
from abm_bandits.core.arrays import Floats, in_place

LARGEST_EXPONENT = 600.0


class Offers(NamedTuple):
    """The argument of `choose`. Each array has the sellers along its first axis."""

    seller: Any
    offered: Any
    """Whether that seller made the buyer an offer."""
    price: Any
    """Infinite where there is no offer."""
    utility: Any
    """With the seller's quality, and minus infinity where there is no offer."""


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

    def choose(self, offers: Offers) -> Any:
        """Hook, among rivals: the chance of buying from each. By default a multinomial logit."""
        utilities = np.array(offers.utility, float, order="C")
        return logit(utilities.reshape(len(utilities), -1)).reshape(utilities.shape)

    def _log_odds(self, offer: Exposure) -> Any:
        """What one of several offers is worth: its utility or, for a class that gives only its
        own chance of buying, the log-odds of that."""
        cls = type(self)
        if cls.purchase_probability is Buyer.purchase_probability or cls.choose is not Buyer.choose:
            return self.utility(offer) + offer.seller_quality
        chance = self.purchase_probability(offer)
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = np.log(chance) - np.log1p(-np.asarray(chance, float))
        return np.minimum(odds, LARGEST_EXPONENT) + offer.seller_quality

    @property
    def bought_from(self) -> int | None:
        """The number of the seller that it bought from on the latest day, or None."""
        seller = self._latest("seller")
        return seller if self.bought else None

    @property
    def price(self) -> float | None:
        """The price it was offered on the latest day, or None if it was absent.

        Among rivals, that of the offer that it took, or else liked best.
        """
        arm = self.arm
        return None if arm is None else self.model.world.problem.prices.item(arm)

    @property
    def bought(self) -> bool:
        """Whether it bought on the latest day."""
        return bool(self.outcome)


def logit(utilities: Floats) -> Floats:
    """Sellers by buyers: each chance, where buying nothing has a utility of 0."""
    chances = np.minimum(utilities, LARGEST_EXPONENT, order="C")
    _share_out(utilities, np.exp(chances, out=chances))  # NumPy's exp is the faster.
    return chances


@in_place
def _share_out(utilities: Floats, weights: Floats) -> None:
    for p in range(weights.shape[1]):
        top, total = 0.0, 1.0
        for seller in range(len(weights)):
            top = max(top, utilities[seller, p])
        if top > LARGEST_EXPONENT:
            total = np.exp(-top)
            for seller in range(len(weights)):
                weights[seller, p] = np.exp(utilities[seller, p] - top)
        for seller in range(len(weights)):
            total += weights[seller, p]
        for seller in range(len(weights)):
            weights[seller, p] /= total
