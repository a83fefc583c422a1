"""The links whose two ends are on different arms, found without listing the others.

Most learners give most neighbours the same arm. A link function that is 0 between equal arms then
needs only a few of the links.
"""

from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import ARM, Array, Floats, Ints, helper, in_place, inlined
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.tally import arm_range
from abm_bandits.networks.links import POSITION, Links, weights_of

MOST = 0.25
"""Past this share of the units, going over all the links costs less."""


class Contrast(NamedTuple):
    """The units on such links, from all rows of arms, as one gathering of one row."""

    place: Ints
    """Where each stands in the flattened rows."""
    position: Ints
    """Where each stands in the batch."""
    arms: Ints
    links: Links
    """Its `strength` counts all the neighbours present, on any arm."""


def find_contrast(batch: Batch, arms: Ints) -> Contrast | None:
    """None if the network is directed, or if too many units are on such links."""
    network = batch.network
    if network is None or network.directed:
        return None
    room, size, layout = int(MOST * arms.size), len(batch), batch.layout
    place, position = np.empty(room + 1, np.int64), np.empty(room + 1, np.int64)
    own_arms, strength = np.empty(room + 1, ARM), np.empty(room + 1)
    me, other, pulls = (
        np.empty(4 * room, POSITION),
        np.empty(4 * room, POSITION),
        np.empty(4 * room),
    )
    present = arms, batch.unit, layout.cluster_start, layout.clusters
    links = network.on_border, network.start, network.neighbor, weights_of(network)
    work = (
        np.zeros(network.units, np.int32),
        np.zeros(size, np.int32),
        np.empty((2, size + 1), POSITION),
    )
    units, linked = _find(
        *present, *links, *work, place, position, own_arms, me, other, pulls, strength
    )
    if units < 0:
        return None
    found = Links(me[:linked], other[:linked], pulls[:linked], strength[:units])
    return Contrast(place[:units], position[:units], own_arms[None, :units], found)


@in_place
def _find(
    arms: Ints,
    unit: Ints,
    cluster_start: Ints,
    clusters: int,
    on_border: Array,
    start: Ints,
    neighbor: Ints,
    weight: Floats,
    after: Ints,
    slot: Ints,
    lists: Ints,
    place: Ints,
    queue: Ints,
    own_arms: Ints,
    me: Ints,
    other: Ints,
    pulls: Floats,
    strength: Floats,
) -> tuple[int, int]:
    """Fill the last seven arrays, and count the units and links in them. -1 means too many.

    `after` holds each unit's position plus 1, and `slot` each position's place in the queue plus 1.
    Earlier runs and rows leave lower numbers there, so neither needs clearing.
    """
    rows, size = arms.shape
    queued = linked = 0
    for cell in range(0, len(cluster_start) - 1, clusters):
        starts = cluster_start[cell : cell + clusters + 1]
        first, last, bordering = starts[0], starts[-1], -1
        for row in range(rows):
            arm, since = arms[row], queued
            lowest, highest = arm_range(arm[first:last])
            if lowest >= highest:
                continue
            if bordering < 0:
                bordering = index_run(unit, first, last, on_border, after, lists[0])
            suspects = lists[0, :bordering]
            if not _by_cluster(arm, starts):
                suspects = lists[1, : _suspects(arm, unit, starts, on_border, lists[1])]
            for suspect in suspects:
                if slot[suspect] > since:
                    continue
                done, before = queued, linked
                queue[queued], slot[suspect], queued = suspect, queued + 1, queued + 1
                while done < queued:
                    p, total = np.uint64(queue[done]), 0.0
                    begin, end = start[np.uint64(unit[p])], start[np.uint64(unit[p] + 1)]
                    if queued + end - begin >= len(queue) or linked + end - begin > len(me):
                        return -1, 0
                    for entry in range(np.uint64(begin), np.uint64(end)):
                        q = after[POSITION(neighbor[entry])] - 1
                        present, pull = q >= first, weight[entry] if len(weight) else 1.0
                        total += pull * present
                        if present & (arm[np.uint64(max(q, 0))] != arm[p]):
                            if slot[q] <= since:
                                queue[queued], slot[q] = q, queued + 1
                                queued += 1
                            me[linked], other[linked], pulls[linked] = done, slot[q] - 1, pull
                            linked += 1
                    place[done], own_arms[done] = row * size + queue[done], arm[p]
                    strength[done], done = total, done + 1
                if linked == before:  # All its neighbours are on its own arm.
                    slot[suspect], queued = 0, queued - 1
    return queued, linked


@helper
def index_run(
    unit: Ints, first: int, last: int, on_border: Array, after: Ints, border: Ints
) -> int:
    """Note each unit's position plus 1, list the positions on a border, and count those."""
    count = np.uint64(0)
    for p in range(np.uint64(first), np.uint64(last)):
        own = np.uint64(unit[p])
        after[own], border[count] = p + np.uint64(1), p
        count += np.uint64(on_border[own])
    return int(np.int64(count))


@inlined
def _by_cluster(arm: Ints, starts: Ints) -> bool:
    """Whether each cluster has one arm. The first loop has no branch, so that it vectorizes."""
    own, turns = arm[starts[0] : starts[-1]], 0
    for p in range(len(own) - 1):
        turns += own[p] != own[p + 1]
    for cluster in range(1, len(starts) - 1):
        p = starts[cluster]
        if starts[cluster - 1] < p < starts[-1]:
            turns -= arm[p] != arm[p - 1]
    return turns == 0


@inlined
def _suspects(arm: Ints, unit: Ints, starts: Ints, on_border: Array, queue: Ints) -> int:
    """List the units on a border or off their cluster's first arm, and count them.

    Every link between two arms has such a unit at one end at least.
    """
    end = np.uint64(0)
    for cluster in range(len(starts) - 1):
        first = np.uint64(starts[cluster])
        for p in range(first, np.uint64(starts[cluster + 1])):
            queue[end] = p
            end += np.uint64((arm[p] != arm[first]) | on_border[np.uint64(unit[p])])
    return int(np.int64(end))
