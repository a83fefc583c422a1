"""Who is present each day."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.agents.runtime.population import apportion
from abm_bandits.core.arrays import Ints, compiled, offsets
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import Streams, below
from abm_bandits.learners.batch import Batch, Layout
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


class Attendance:
    """Draws each day's batch for a block of runs."""

    def __init__(
        self, cls: type[Arrivals], network: Network, count: int, seed: int, numbers: Sequence[int]
    ) -> None:
        self.network, runs = network, len(numbers)
        self.processes = [] if cls is Arrivals else [cls(network, count) for _ in range(runs)]
        self.layout = Layout(np.tile(Arrivals(network, count).stratified, (runs, 1)))
        self.constant = not self.processes and count == network.units
        """Whether everyone comes every day."""
        self.everyone = Batch.everyone(network, runs)
        if not self.constant:
            self.streams = Streams.for_runs(seed, numbers, "arrivals")
            self.deck = self.everyone.unit.reshape(runs, -1).astype(np.int32)
            self.cluster_start = offsets(network.cluster_sizes)

    def draw(self, day: int) -> Batch:
        self.everyone.day = day
        if self.constant:
            return self.everyone
        if not self.processes:
            return Batch(day, self._sample(self.layout.sizes), self.layout, self.network)
        pairs = list(zip(self.processes, self.streams.generators, strict=True))
        picked = [self._checked_units(p.present(day, rng)) for p, rng in pairs]
        quotas = [
            self._checked_quotas(p.quotas(day, rng)) if own is None else 0 * p.stratified
            for (p, rng), own in zip(pairs, picked, strict=True)
        ]
        sizes = np.array(quotas, dtype=np.int64)
        units = np.split(self._sample(sizes), np.cumsum(sizes.sum(axis=1))[:-1])
        for run, own in enumerate(picked):
            if own is not None:
                cluster = self.network.cluster[own]
                units[run] = own[np.argsort(cluster, kind="stable")]
                sizes[run] = np.bincount(cluster, minlength=self.network.clusters)
        return Batch(day, np.concatenate(units), Layout(sizes), self.network)

    def _sample(self, sizes: Ints) -> Ints:
        return _deal(self.deck, self.cluster_start, sizes, self.streams.typed)

    def _checked_quotas(self, answer: Any) -> Ints:
        quotas, sizes = np.asarray(answer), self.network.cluster_sizes
        if quotas.shape != sizes.shape or quotas.dtype.kind not in "iu":
            raise BehaviorError(f"quotas must give an integer for each of {len(sizes)} clusters")
        for cluster in np.flatnonzero((quotas < 0) | (quotas > sizes)):
            raise BehaviorError(
                f"quotas asks for {quotas[cluster]} arrivals from a cluster of {sizes[cluster]}"
            )
        return quotas

    def _checked_units(self, answer: Any) -> Ints | None:
        if answer is None:
            return None
        given, limit = np.asarray(answer), self.network.units
        units = np.unique(given)
        legal = not given.size or (given.dtype.kind in "iu" and units[0] >= 0 and units[-1] < limit)
        if not legal or units.shape != given.shape:
            raise BehaviorError(f"present must give distinct unit numbers from 0 to {limit - 1}")
        return units.astype(np.int64)


@compiled
def _deal(deck: Ints, cluster_start: Ints, sizes: Ints, generators: Any) -> Ints:
    """A partial shuffle of each cluster's units, which costs only as much as the sample."""
    unit = np.empty(sizes.sum(), np.int64)
    dealt = np.uint64(0)
    for run in range(len(sizes)):
        rng, cards = generators[run], deck[run]
        for cluster in range(sizes.shape[1]):
            first, last = cluster_start[cluster], cluster_start[cluster + 1]
            for top in range(first, first + sizes[run, cluster]):
                pick = np.uint64(top + below(rng, last - top))
                card = cards[pick]
                cards[pick] = cards[np.uint64(top)]
                cards[np.uint64(top)] = unit[dealt] = card
                dealt += np.uint64(1)
    return unit
