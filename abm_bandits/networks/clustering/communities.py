"""Groups of densely linked units, by the Louvain method (Blondel et al., 2008) with a size cap."""

import numpy as np
from scipy.sparse import csr_array

from abm_bandits.core.arrays import Floats, Ints, Records, compiled, prefetch, record_type

SWEEPS = 12
AHEAD = 24
"""How many links ahead a sweep asks for memory. A large network's groups do not fit in a cache."""
_GROUP = record_type("pull", "strength", "units")


def louvain(links: csr_array, cap: int, rng: np.random.Generator) -> Ints:
    """Each unit's group, numbered from 0. `links` is symmetric; no group exceeds `cap` units."""
    units = links.shape[0]
    group, before = np.arange(units), units + 1
    while (groups := group.max() + 1) < before:
        coarse = between(links, group) if groups < units else links
        joined = improve(coarse, np.bincount(group), np.arange(groups), cap, 0, rng)
        # Letting single units move again undoes early mistakes, which sparse networks invite.
        group = improve(links, np.ones(units, dtype=np.int64), joined[group], cap, 0, rng)
        group, before = np.unique(group, return_inverse=True)[1], groups
    return group


def between(links: csr_array, group: Ints) -> csr_array:
    """The total weight of links between each pair of groups."""
    group, groups = group.astype(np.int32), group.max() + 1
    ends = np.repeat(group, np.diff(links.indptr)), group[links.indices]
    return csr_array((links.data, ends), (groups, groups))


def improve(
    links: csr_array, size: Ints, group: Ints, cap: int, floor: int, rng: np.random.Generator
) -> Ints:
    """Move nodes while modularity rises, but no group past `cap` units or under `floor`."""
    order, strength = rng.permutation(len(size)), links.sum(axis=1).astype(float)
    groups = np.zeros(len(size), _GROUP)
    groups["units"] = np.bincount(group, size, len(size))
    groups["strength"] = np.bincount(group, strength, len(size))
    # Every sweep then reads the links from first to last, and not all over the memory.
    rows, group = links[order], group.astype(np.int32)
    visits = (order, size[order], strength[order], strength[order] / (strength.sum() or 1))
    neighbor, weight = np.asarray(rows.indices, np.int32), np.asarray(rows.data, float)
    entries = (rows.indptr.astype(np.int64), neighbor, weight)
    for _ in range(SWEEPS):
        if _sweep(*visits, *entries, group, groups, cap, floor) <= len(size) // 1000:
            break
    return group


@compiled
def _sweep(
    order: Ints, size: Ints, strength: Floats, share: Floats, start: Ints, neighbor: Ints,
    weight: Floats, group: Ints, groups: Records, cap: int, floor: int,
) -> int:  # fmt: skip
    """Give each node in turn its best group, and count the moves."""
    moves, last = 0, len(neighbor) - 1
    for turn, node in enumerate(order):
        prefetch(group, order[min(turn + 8, len(order) - 1)])
        prefetch(groups, np.int64(group[order[min(turn + 4, len(order) - 1)]]))
        best = group[node]
        own = groups[best]
        if own.units - size[turn] < floor:
            continue
        for entry in range(start[turn], start[turn + 1]):
            prefetch(group, np.int64(neighbor[min(entry + 2 * AHEAD, last)]))
            prefetch(groups, np.int64(group[neighbor[min(entry + AHEAD, last)]]))
            if neighbor[entry] != node:
                groups[group[neighbor[entry]]].pull += weight[entry]
        own.units -= size[turn]
        own.strength -= strength[turn]
        # The margin stops rounding errors from moving a node back and forth.
        most = own.pull - share[turn] * own.strength + 1e-9 * strength[turn]
        for entry in range(start[turn], start[turn + 1]):
            other = groups[group[neighbor[entry]]]
            gain = other.pull - share[turn] * other.strength
            if gain > most and other.pull > 0 and other.units + size[turn] <= cap:
                best, most = group[neighbor[entry]], gain
            other.pull = 0.0
        moves += best != group[node]
        group[node] = best
        groups[best].units += size[turn]
        groups[best].strength += strength[turn]
    return moves
