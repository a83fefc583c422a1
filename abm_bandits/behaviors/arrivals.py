"""Other ways to draw the day's units. The base class, `Arrivals`, is stratified."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.engine.arrivals import Arrivals


class RandomArrivals(Arrivals):
    """A simple random sample of the whole population, so each cluster's number varies."""

    def quotas(self, day: int, rng: Generator) -> Any:
        return rng.multivariate_hypergeometric(self.network.cluster_sizes, self.count)


class PoissonArrivals(Arrivals):
    """A Poisson number from each cluster, capped at its size. The means add up to `count`."""

    def quotas(self, day: int, rng: Generator) -> Any:
        sizes = self.network.cluster_sizes
        return np.minimum(rng.poisson(self.count * sizes / max(sizes.sum(), 1)), sizes)


class RoundsArrivals(Arrivals):
    """The hawker tours the clusters in order, and meets the usual quota of those on the way."""

    visited_share = 1 / 3
    """The share of the clusters visited each day, rounded up to a whole cluster."""

    def quotas(self, day: int, rng: Generator) -> Any:
        clusters = self.network.clusters
        stops = math.ceil(self.visited_share * clusters)
        place_in_tour = (np.arange(clusters) - (day - 1) * stops) % clusters
        return self.stratified * (place_in_tour < stops)
