"""What a place on a network's map means: its cluster, and whom a unit there is linked to."""

from functools import cached_property
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import stream
from abm_bandits.networks.network import Network

FEW_ANCHORS = 100
"""Up to this many, trying each beats a tree."""
FEW_MOVERS = 30
"""Up to this many in a run, trying every other unit beats sorting them from west to east."""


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

    def require_on_map(self, unit: Ints, points: Floats) -> None:
        (x, y), low, high = points.T, self.low, self.high
        inside = (x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])
        for first in np.flatnonzero(~inside)[:1]:
            low, high = (tuple(end.round(6).tolist()) for end in (low, high))
            raise BehaviorError(
                f"unit {unit[first]} cannot move to {tuple(points[first].tolist())}, which is off "
                f"the map; that reaches from {low} to {high}"
            )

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
    found: Any = [0][:0]
    movers = np.bincount(run, minlength=len(exists))
    everyone: Ints = np.arange(exists.shape[1])
    by_x, xs, sorted_run = everyone, np.empty(0), -1
    for i in range(len(run)):
        places, there, me, others = position[run[i]], exists[run[i]], unit[i], everyone
        x, y = places[me, 0], places[me, 1]
        if low == 0 and movers[run[i]] > FEW_MOVERS:
            if sorted_run != run[i]:
                by_x, sorted_run = np.argsort(places[:, 0]), run[i]
                xs = places[:, 0][by_x]
            margin = 1.001 * reach  # The exact test follows.
            others = by_x[np.searchsorted(xs, x - margin) : np.searchsorted(xs, x + margin)]
        for other in others:
            square = (places[other, 0] - x) ** 2 + (places[other, 1] - y) ** 2
            near = square <= reach * reach
            if (near | (low > 0)) & there[other] & (other != me):
                draw = pair_draw(key, int(min(me, other)), int(max(me, other)))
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
