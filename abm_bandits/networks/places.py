"""What a place on a network's map means: its cluster, and whom a unit there is linked to."""

from functools import cached_property
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled
from abm_bandits.core.streams import stream
from abm_bandits.networks.network import Network

FEW_ANCHORS = 100
"""Up to this many, trying each beats a tree."""


class Places:
    """A place belongs to the city block that it is in or nearest to. On any other map, it belongs
    to the cluster of the nearest place where a unit started."""

    def __init__(self, network: Network) -> None:
        self.rule, positions = network.link_rule, network.positions
        self.low, self.high = positions.min(axis=0), positions.max(axis=0)
        self.anchors, self.clusters = positions, network.cluster
        if (squares := network.squares) is not None:
            self.anchors, self.clusters = (
                squares[:, :2] + squares[:, 2:] / 2,
                np.arange(len(squares)),
            )
            self.low, self.high = np.floor(self.low), np.ceil(self.high)
        self._key = np.uint64(stream(network.seed, 0, "links by distance").integers(2**63))

    def off_map(self, points: Floats) -> Array:
        return ~((points >= self.low) & (points <= self.high)).all(axis=1)

    def cluster_at(self, points: Floats) -> Ints:
        if len(self.anchors) <= FEW_ANCHORS:
            return self.clusters[_nearest(self.anchors, points)]
        return self.clusters[self._tree.query(points)[1]]

    def links(self, position: Floats, exists: Array, run: Ints, unit: Ints) -> Ints:
        """Rows of run, unit and other unit, for each link that the rule gives these units.

        `position` is runs by units by 2. Each pair has one draw for good, so a link that distance
        has broken comes back when the two meet again.
        """
        if self.rule is None:
            return np.empty((0, 3), np.int64)
        return _links(position, exists, run, unit, *self.rule, self._key)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.anchors)


@compiled
def _nearest(anchors: Floats, points: Floats) -> Ints:
    nearest = np.zeros(len(points), np.int64)
    for p in range(len(points)):
        least = np.inf
        for a in range(len(anchors)):
            square = (anchors[a, 0] - points[p, 0]) ** 2 + (anchors[a, 1] - points[p, 1]) ** 2
            nearest[p], least = a if square < least else nearest[p], min(least, square)
    return nearest


@compiled
def _links(
    position: Floats,
    exists: Array,
    run: Ints,
    unit: Ints,
    low: float,
    high: float,
    scale: float,
    reach: float,
    key: np.uint64,
) -> Ints:
    found = [0][:0]
    for i in range(len(run)):
        places, there, me = position[run[i]], exists[run[i]], unit[i]
        x, y = places[me, 0], places[me, 1]
        for other in range(len(there)):
            square = (places[other, 0] - x) ** 2 + (places[other, 1] - y) ** 2
            near = square <= reach * reach
            if (near | (low > 0)) & there[other] & (other != me):
                draw = pair_draw(key, min(me, other), max(me, other))
                if draw < low or (
                    near and draw < high and draw < low + (high - low) * np.exp(-square / scale**2)
                ):
                    found.extend((run[i], me, other))
    return np.array(found).reshape(-1, 3)


@compiled
def pair_draw(key: np.uint64, lower: int, higher: int) -> float:
    """A uniform number for a pair of units, by SplitMix64 (Steele et al., 2014)."""
    bits = key + ((np.uint64(lower) << np.uint64(32)) | np.uint64(higher)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
