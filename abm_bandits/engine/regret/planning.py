"""Whether the best arm for each cluster can be found exactly, and in what order to look."""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import Ints
from abm_bandits.networks.network import Network

MAX_BORDER = 5_000
MAX_TABLE = 2_000_000
MAX_WIDTH = 32
"""The most clusters in one table."""
ENTRIES_PER_ANSWER = 50
"""About how many entries of a table can be added up in the time that one answer takes."""


class Plan(NamedTuple):
    """The order in which to eliminate the clusters. It serves whoever is present."""

    order: Ints
    rank: Ints
    """Each cluster's place in the order."""
    room: int
    """How many entries all the tables of a search can have."""


def make_plan(network: Network, arms: int, present: float, answers: float) -> Plan | None:
    """None if an exact search would need more `answers` than this, with that share present."""
    border = np.flatnonzero(network.on_border)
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
    widths = _elimination_order(adjacent, arms, work) if needed <= answers else None
    if widths is None:
        return None
    first = np.array(list(widths), int)
    order = np.concatenate((first, np.setdiff1d(np.arange(network.clusters), first)))
    return Plan(order, np.argsort(order), sum(arms**width for width in widths.values()))


def _elimination_order(
    adjacent: dict[int, set[int]], arms: int, work: float
) -> dict[int, int] | None:
    """Each cluster with its table's width, fewest neighbours first. None if one is too large."""
    queue, order = sorted((len(others), c) for c, others in adjacent.items()), {}
    while queue:
        size, cluster = heapq.heappop(queue)
        if cluster not in adjacent or size != len(adjacent[cluster]):
            continue
        if size >= MAX_WIDTH or arms ** (size + 1) > min(MAX_TABLE, work):
            return None
        work -= arms ** (size + 1)
        order[cluster] = size + 1
        others = adjacent.pop(cluster)
        for other in others:
            adjacent[other] = (adjacent[other] | others) - {other, cluster}
            heapq.heappush(queue, (len(adjacent[other]), other))
    return order
