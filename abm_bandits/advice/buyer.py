"""The buyer of a world fitted to a sales log."""

from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.agents.buyer import Buyer
from abm_bandits.agents.exposure import Exposure
from abm_bandits.agents.traits import Trait
from abm_bandits.core.arrays import Floats
from abm_bandits.networks.network import Network

SLOTS = 64
_Lifted: Any = type(
    "_Lifted", (Buyer,), {f"lift_{arm + 1}": Trait(0.0) for arm in range(SLOTS)}, vectorized=True
)


def for_each_cluster(network: Network, rng: Generator) -> Floats:
    return rng.standard_normal(network.clusters)[network.cluster]


def for_all(network: Network, rng: Generator) -> Floats:
    return np.full(network.units, rng.standard_normal())


class FittedBuyer(_Lifted, vectorized=True, steady=True, differences_only=True):  # type: ignore[call-arg]
    """The trait `lift_K` adds to the log-odds of buying at the world's Kth price.

    Two numbers fix a `Buyer`'s demand curve, so it cannot pass through three measured prices.
    Each run draws its own luck, which moves the curve by the fit's standard errors.
    """

    usual_price = Trait(1.0)
    price_spread = Trait(0.0)
    level_error = Trait(0.0)
    slope_error = Trait(0.0)
    shared_error = Trait(0.0)
    bend_error = Trait(0.0)
    level_luck = Trait(for_each_cluster)
    slope_luck = Trait(for_each_cluster)
    shared_luck = Trait(for_all)
    bend_luck = Trait(for_each_cluster)

    def utility(self, offer: Exposure) -> Any:
        ratio = np.log(offer.price / self.usual_price)
        slope = self.slope_error * self.slope_luck + self.shared_error * self.shared_luck
        bend = self.bend_error * self.bend_luck * (ratio**2 - self.price_spread**2)
        utility = super().utility(offer) + self.level_error * self.level_luck + slope * ratio + bend
        for arm in range(min(len(offer.prices), SLOTS)):
            utility = utility + getattr(self, f"lift_{arm + 1}") * (offer.arm == arm)
        return utility
