"""The unit of the linear-in-means model, thesis eq. 2.15."""

from typing import Any

from abm_bandits.agents.exposure import Exposure
from abm_bandits.agents.traits import Trait
from abm_bandits.agents.unit import Unit


class Neighborhood(Unit, vectorized=True, steady=True):
    """Responds to its own strategy, and to what spills over from its neighbours' strategies."""

    response = "expected_outcome"

    baseline = Trait(0.0)

    def expected_outcome(self, exposure: Exposure) -> Any:
        """Hook: the outcome before noise. It must change nothing."""
        return self.baseline + exposure.direct + self.spillover_received(exposure)

    def spillover_received(self, exposure: Exposure) -> Any:
        """Hook: the effect of the neighbours' strategies, by their share or by their count."""
        pool = exposure.neighbor_sum if exposure.by_count else exposure.neighbor_mean
        return pool(lambda me, other: other.spillover)
