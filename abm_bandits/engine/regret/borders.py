"""What the units on the borders between clusters make of each mixture of arms.

A unit's mean depends only on its own arm and its neighbours'. So a run's total is a sum of small
tables: one for each cluster, and one for each unit that has a neighbour present in another.
"""

import heapq
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.runtime.exposures import Sample
from abm_bandits.core.arrays import ARM, Array, Floats, Ints, compiled
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links
from abm_bandits.networks.network import Network

MAX_BORDER = 5_000
MAX_TABLE = 2_000_000
ENTRIES_PER_ANSWER = 50
"""About how many entries of a table can be added up in the time that one answer takes."""


class Plan(NamedTuple):
    """The order in which to eliminate the clusters. It serves whoever is present."""

    order: Ints
    rank: Ints
    """Each cluster's place in the order."""


class Tables(NamedTuple):
    """Table t covers the clusters whose ranks are `scope[scope_start[t]:scope_start[t + 1]]`."""

    run: Ints
    cluster: Ints
    """The one that the table's unit is in."""
    scope_start: Ints
    scope: Ints
    start: Ints
    rewards: Floats
    """The tables end to end. In each, the cluster of the lowest rank changes slowest."""


def make_plan(network: Network, arms: int, present: float, answers: float) -> Plan | None:
    """None if an exact search would need more `answers` than this, with that share present."""
    border = np.flatnonzero(network.on_border) if arms > 1 else np.empty(0, int)
    if len(border) > MAX_BORDER:
        return None
    adjacent: dict[int, set[int]] = defaultdict(set)
    needed = 0.0
    for unit in border.tolist():
        own = int(network.cluster[unit])
        linked = network.cluster[network.neighbor[network.start[unit] : network.start[unit + 1]]]
        others, counts = np.unique(linked[linked != own], return_counts=True)
        absent = (1 - present) ** counts
        with np.errstate(over="ignore"):
            needed += present * arms * (np.prod(absent + arms * (1 - absent)) - absent.prod())
        for cluster in (clusters := {own, *others.tolist()}):
            adjacent[cluster] |= clusters - {cluster}
    # With fewer present, the tables that join three clusters or more mostly fall apart.
    work = min(ENTRIES_PER_ANSWER * answers / present**3, 20 * MAX_TABLE)
    first = _elimination_order(adjacent, arms, work) if needed <= answers else None
    if first is None:
        return None
    order = np.concatenate((first, np.setdiff1d(np.arange(network.clusters), first))).astype(int)
    return Plan(order, np.argsort(order))


def _elimination_order(adjacent: dict[int, set[int]], arms: int, work: float) -> list[int] | None:
    """Fewest neighbours first, or None if that would need too large a table."""
    queue, order = sorted((len(others), c) for c, others in adjacent.items()), []
    while queue:
        size, cluster = heapq.heappop(queue)
        if cluster not in adjacent or size != len(adjacent[cluster]):
            continue
        if size > 30 or arms ** (size + 1) > min(MAX_TABLE, work):
            return None
        work -= arms ** (size + 1)
        order.append(cluster)
        others = adjacent.pop(cluster)
        for other in others:
            adjacent[other] = (adjacent[other] | others) - {other, cluster}
            heapq.heappush(queue, (len(adjacent[other]), other))
    return order


def border_tables(batch: Batch, responses: Any, plan: Plan) -> Tables:
    """Ask each border unit, with a private copy of its neighbours for every mixture of arms."""
    network, world = batch.network, responses.world
    assert network is not None
    index, unit, run, arms, links = _mixtures(
        batch.unit,
        batch.layout.run_start,
        network.on_border,
        network.cluster,
        network.start,
        network.neighbor,
        UNWEIGHTED if network.weight is None else network.weight,
        plan.rank,
        world.arms,
        responses.keeping,
    )
    asked = int(index[-1][-1])
    sample = Sample(batch.day, unit, run, Links(*links))
    return Tables._make((*index, responses.ask(sample, arms, asked)[0] if asked else np.empty(0)))


@compiled
def _mixtures(
    unit: Ints,
    run_start: Ints,
    on_border: Array,
    cluster: Ints,
    start: Ints,
    neighbor: Ints,
    weight: Floats,
    rank: Ints,
    arms: int,
    differences_only: bool,
) -> Any:
    stars, leaves, strength = _stars(
        unit, run_start, on_border, cluster, start, neighbor, weight, differences_only
    )
    count = len(stars) - 1 if arms > 1 else 0
    scope, axis = np.empty(count + len(leaves), np.int64), np.empty(count + len(leaves), np.int64)
    scope_start, table_start = np.zeros((2, count + 1), np.int64)
    linked = 0
    for s in range(count):
        # The clusters that the star touches, by rank. Its centre comes before its leaves.
        first, last, at = stars[s, 2], stars[s + 1, 2], scope_start[s]
        members, size = axis[s + first : s + 1 + last], 0
        members[0] = rank[cluster[stars[s, 0]]]
        for leaf in range(first, last):
            members[1 + leaf - first] = rank[cluster[neighbor[leaves[leaf]]]]
        for member in members:
            place = np.searchsorted(scope[at : at + size], member)
            if place == size or scope[at + place] != member:
                for later in range(size, place, -1):
                    scope[at + later] = scope[at + later - 1]
                scope[at + place], size = member, size + 1
        for m in range(len(members)):  # From here on, a member's stride in the table.
            members[m] = arms ** (size - 1 - np.searchsorted(scope[at : at + size], members[m]))
        scope_start[s + 1], table_start[s + 1] = at + size, table_start[s] + arms**size
        linked += arms**size * (last - first)

    asked = table_start[-1]
    units, runs = np.empty(asked + linked, np.int64), np.empty(asked + linked, np.int64)
    given, total = np.empty((1, asked + linked), ARM), np.zeros(asked + linked)
    me, other = np.empty(linked, POSITION), np.empty(linked, POSITION)
    pulls, link = np.empty(linked if len(weight) else 0), 0
    for s in range(count):
        first, last, size = stars[s, 2], stars[s + 1, 2], table_start[s + 1] - table_start[s]
        for member in range(1 + last - first):
            # Centres fill the first `asked` places. Each one's leaves lie together after those.
            step = 1 if member == 0 else last - first
            p = table_start[s] if member == 0 else asked + link + member - 1
            entry = leaves[first + max(member - 1, 0)]
            who, stride = stars[s, 0] if member == 0 else neighbor[entry], axis[s + first + member]
            arm, left = 0, stride
            for mixture in range(size):
                units[p], runs[p], given[0, p] = who, stars[s, 1], arm
                if member == 0:
                    total[p] = strength[s]
                else:
                    me[p - asked], other[p - asked] = table_start[s] + mixture, p
                    if len(weight):
                        pulls[p - asked] = weight[entry]
                p, left = p + step, left - 1
                if left == 0:
                    arm, left = (arm + 1) * (arm + 1 < arms), stride
        link += size * (last - first)
    home = np.empty(count, np.int64)
    for s in range(count):
        home[s] = cluster[stars[s, 0]]
    index = stars[:count, 1].copy(), home, scope_start, scope, table_start
    return index, units, runs, given, (me, other, pulls, total)


@compiled
def _stars(
    unit: Ints,
    run_start: Ints,
    on_border: Array,
    cluster: Ints,
    start: Ints,
    neighbor: Ints,
    weight: Floats,
    differences_only: bool,
) -> tuple[Ints, Ints, Floats]:
    """The units with a neighbour present in another cluster, as rows of unit, run and first leaf.

    A leaf is an entry of `neighbor`. A last row says where the leaves end.
    """
    suspects, found, room = np.empty(len(unit) + 1, np.int64), np.uint64(0), 0
    for p in range(len(unit)):
        suspects[found] = p
        found += np.uint64(on_border[np.uint64(unit[p])])
    for p in suspects[:found]:
        room += start[unit[p] + 1] - start[unit[p]]
    stars, strength = np.empty((np.int64(found) + 1, 3), np.int64), np.empty(found)
    leaves, seen_in = np.empty(room, np.int64), np.full(len(on_border), -1, np.int32)
    count, end, run, marked = 0, 0, 0, -1
    for p in suspects[:found]:
        while p >= run_start[run + 1]:
            run += 1
        if marked != run:
            marked = run
            for q in range(np.uint64(run_start[run]), np.uint64(run_start[run + 1])):
                seen_in[np.uint64(unit[q])] = run
        centre, first, total, crossing = unit[p], end, 0.0, False
        for entry in range(start[centre], start[centre + 1]):
            if seen_in[neighbor[entry]] == run:
                total += weight[entry] if len(weight) else 1.0
                foreign = cluster[neighbor[entry]] != cluster[centre]
                crossing |= foreign
                leaves[end] = entry
                end += foreign or not differences_only
        if crossing:
            stars[count, 0], stars[count, 1], stars[count, 2] = centre, run, first
            strength[count] = total
            count += 1
        else:
            end = first
    stars[count, 2] = end
    return stars[: count + 1], leaves[:end], strength
