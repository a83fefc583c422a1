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
"""Up to this many in a run, trying every other unit beats sorting them by place."""
STEPS = 8
"""The map is cut into columns as wide as a link's reach, and rows so many times as narrow."""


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
        (low, _, _, reach), (runs, size) = self.rule, exists.shape
        places, movers = position.reshape(-1, 2), run * size + unit
        nodes: Ints = np.flatnonzero(exists)
        if low == 0 and len(run) > FEW_MOVERS * runs:
            nodes, first, last = _nearby(places, nodes, movers, size, reach)
        else:
            start = np.searchsorted(nodes, size * np.arange(runs + 1))[:, None]
            first, last = start[run], start[run + 1]
        pairs = _links(places, size, movers, nodes, first, last, *self.rule, self._key)
        return np.column_stack((pairs[:, 0] // size, pairs % size))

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


def _nearby(
    places: Floats, nodes: Ints, movers: Ints, size: int, reach: float
) -> tuple[Ints, Ints, Ints]:
    """The nodes in a new order, and for each mover three slices of it with all within reach."""
    corner = places.min()
    extent = places.max() - corner
    width = max(1.001 * reach, extent / size) or 1.0
    side = int(extent / width) + 3  # An empty margin saves checking for the edge.

    def cell(own: Ints) -> Ints:
        x, y = (places[own].T - corner) / width + 1
        return (own // size * side + x.astype(int)) * side * STEPS + (y * STEPS).astype(int)

    cells = cell(nodes)
    order = np.argsort(cells)
    cells, middle = cells[order], cell(movers)[:, None] + side * STEPS * np.arange(-1, 2)
    first, last = cells.searchsorted(middle - STEPS), cells.searchsorted(middle + STEPS, "right")
    return nodes[order], first, last


@compiled
def _links(
    places: Floats, size: int, movers: Ints, nodes: Ints, first: Ints, last: Ints,
    low: float, high: float, scale: float, reach: float, key: np.uint64,
) -> Ints:  # fmt: skip
    """Pairs of a mover and a node in its slices. Unit u of run r is node `r * size + u`."""
    found: Any = [0][:0]
    near, squares = np.empty(size, np.int64), np.empty(size)
    within = np.inf if low > 0 else reach * reach
    for i, me in enumerate(movers):
        x, y, count, base = places[me, 0], places[me, 1], np.uint64(0), me - me % size
        for part in range(first.shape[1]):
            for other in nodes[first[i, part] : last[i, part]]:
                across, up = places[np.uint64(other), 0] - x, places[np.uint64(other), 1] - y
                near[count], squares[count] = other, across * across + up * up
                count += np.uint64((squares[count] <= within) & (other != me))
        for k in range(count):
            other, z = near[k], squares[k] / scale**2
            draw = pair_draw(key, min(me, other) - base, max(me, other) - base)
            # exp(z) is above 1 + z^2 / 2, which rules out most pairs more cheaply.
            if (draw - low) * (1 + z * z / 2) <= high and (
                draw < low
                or (squares[k] <= reach * reach and draw < low + (high - low) * np.exp(-z))
            ):
                found.extend((me, other))
    return np.array(found).reshape(-1, 2)


@compiled
def pair_draw(key: np.uint64, lower: int, higher: int) -> float:
    """A uniform number for a pair of units, by SplitMix64 (Steele et al., 2014)."""
    bits = key + ((np.uint64(lower) << np.uint64(32)) | np.uint64(higher)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
