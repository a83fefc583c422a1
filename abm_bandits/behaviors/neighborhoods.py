"""Neighborhoods that go past the linear-in-means model."""

from typing import Any

from abm_bandits.agents.exposure import Exposure
from abm_bandits.agents.neighborhood import Neighborhood
from abm_bandits.agents.traits import Trait


class ThresholdNeighborhood(Neighborhood, vectorized=True, steady=True):
    """Feels no spillover until enough of its neighbours use a strategy that spills over."""

    threshold = Trait(0.5)
    """The share of its neighbours that is enough. At 0 this is the linear model."""

    def spillover_received(self, exposure: Exposure) -> Any:
        spilling = exposure.neighbor_mean(lambda me, other: other.spillover != 0)
        return (spilling >= self.threshold) * super().spillover_received(exposure)
