"""The buyer of a world fitted to a sales log."""

from typing import Any

from abm_bandits.agents.buyer import Buyer
from abm_bandits.agents.exposure import Exposure
from abm_bandits.agents.traits import Trait

SLOTS = 64
_Lifted: Any = type(
    "_Lifted", (Buyer,), {f"lift_{arm + 1}": Trait(0.0) for arm in range(SLOTS)}, vectorized=True
)


class FittedBuyer(_Lifted, vectorized=True, steady=True, differences_only=True):  # type: ignore[call-arg]
    """The trait `lift_K` adds to the log-odds of buying at the world's Kth price.

    Two numbers fix a `Buyer`'s demand curve, so it cannot pass through three measured prices.
    """

    def utility(self, offer: Exposure) -> Any:
        utility = super().utility(offer)
        for arm in range(min(len(offer.prices), SLOTS)):
            utility = utility + getattr(self, f"lift_{arm + 1}") * (offer.arm == arm)
        return utility
