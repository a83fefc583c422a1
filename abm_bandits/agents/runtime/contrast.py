"""The links whose two ends are on different arms, found without listing the others.

Most learners give most neighbours the same arm. A link function that is 0 between equal arms then
needs only a few of the links.
"""

from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import ARM, Array, Floats, Ints, compiled, inlined
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.tally import arm_range
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links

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
    few, place, position, own_arms, links = _find(
        arms,
        batch.unit,
        batch.layout.cluster_start,
        batch.layout.run_start,
        network.on_border,
        network.start,
        network.neighbor,
        UNWEIGHTED if network.weight is None else network.weight,
    )
    return Contrast(place, position, own_arms, Links(*links)) if few else None


@compiled
def _find(
    arms: Ints,
    unit: Ints,
    cluster_start: Ints,
    run_start: Ints,
    on_border: Array,
    start: Ints,
    neighbor: Ints,
    weight: Floats,
) -> tuple[bool, Ints, Ints, Ints, tuple[Ints, Ints, Floats, Floats]]:
    rows, size = arms.shape
    room = int(MOST * rows * size)
    queue, place = np.empty(room + size + 1, np.int64), np.empty(room + 1, np.int64)
    own_arms, strength = np.empty((1, room + 1), ARM), np.empty(room + 1)
    me, other = np.empty(4 * room, POSITION), np.empty(4 * room, POSITION)
    pulls = np.empty(len(me))
    # `slot` holds a position's place in the queue, plus 1. Earlier rows leave lower numbers there.
    position, slot = np.full(len(on_border), -1, np.int32), np.zeros(size, np.int32)
    clusters, border = (
        (len(cluster_start) - 1) // (len(run_start) - 1),
        np.empty(size + 1, np.int64),
    )
    queued = linked = bordering = 0
    for run in range(len(run_start) - 1):
        first, last, indexed = run_start[run], run_start[run + 1], False
        for row in range(rows):
            arm, since = arms[row], queued
            lowest, highest = arm_range(arm[first:last])
            if lowest >= highest:
                continue
            bordering *= indexed
            for p in range(first, first if indexed else last):
                own = np.uint64(unit[np.uint64(p)])
                position[own], border[np.uint64(bordering)] = p, p
                bordering += on_border[own]
            indexed, done = True, since
            starts = cluster_start[run * clusters : (run + 1) * clusters + 1]
            if _by_cluster(arm, starts):
                for i in range(bordering):
                    queue[queued + i] = border[i]
                queued += bordering
            else:
                queued = _suspects(arm, unit, starts, on_border, queue, queued)
            for i in range(since, queued):
                slot[queue[i]] = i + 1
            while done < queued:
                p, total = queue[done], 0.0
                if queued > room or linked + start[unit[p] + 1] - start[unit[p]] > len(me):
                    return False, place, queue, own_arms, (me, other, pulls, strength)
                for entry in range(start[unit[p]], start[unit[p] + 1]):
                    q = position[POSITION(neighbor[entry])]
                    present, pull = q >= first, weight[entry] if len(weight) else 1.0
                    total += pull * present
                    if present & (arm[max(q, 0)] != arm[p]):
                        if slot[q] <= since:
                            queue[queued], slot[q] = q, queued + 1
                            queued += 1
                        me[linked], other[linked], pulls[linked] = done, slot[q] - 1, pull
                        linked += 1
                place[done], own_arms[0, done], strength[done] = row * size + p, arm[p], total
                done += 1
    queued *= linked > 0
    links = me[:linked], other[:linked], pulls[:linked], strength[:queued]
    return True, place[:queued], queue[:queued], own_arms[:, :queued].copy(), links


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
def _suspects(
    arm: Ints, unit: Ints, starts: Ints, on_border: Array, queue: Ints, length: int
) -> int:
    """Queue the units on a border or off their cluster's first arm, and return the new length.

    Every link between two arms has such a unit at one end at least.
    """
    end = np.uint64(length)
    for cluster in range(len(starts) - 1):
        first = np.uint64(starts[cluster])
        for p in range(first, np.uint64(starts[cluster + 1])):
            queue[end] = p
            end += np.uint64((arm[p] != arm[first]) | on_border[np.uint64(unit[p])])
    return int(np.int64(end))
