"""Who is present each day."""

from typing import Any

from numpy.random import Generator

from abm_bandits.agents.runtime.population import apportion
from abm_bandits.networks.network import Network


class Arrivals:
    """Stratified arrivals: each cluster sends a fixed quota, in proportion to its size.

    To change how many come from each cluster, override `quotas`. To pick the units yourself,
    override `present`. Each run has its own instance, and must draw only from `rng`.
    """

    def __init__(self, network: Network, count: int) -> None:
        self.network = network
        self.count = count
        """The world's `arrivals`, as a number of units."""
        self.stratified = apportion(count, network.cluster_sizes)
        """Each cluster's share of `count`."""

    def quotas(self, day: int, rng: Generator) -> Any:
        """How many units of each cluster come today. Which ones is then left to chance."""
        return self.stratified

    def present(self, day: int, rng: Generator) -> Any:
        """The numbers of the units that come today, or None to go by `quotas`."""
        return None
