"""Groups of densely linked units, by the Louvain method (Blondel et al., 2008) with a size cap."""

import numpy as np
from scipy.sparse import csr_array

from abm_bandits.core.arrays import Floats, Ints, compiled

SWEEPS = 12


def louvain(links: csr_array, cap: int, rng: np.random.Generator) -> Ints:
    """Each unit's group, numbered from 0. `links` is symmetric; no group exceeds `cap` units."""
    units = links.shape[0]
    group, before = np.arange(units), units + 1
    while (groups := group.max() + 1) < before:
        joined = improve(between(links, group), np.bincount(group), np.arange(groups), cap, 0, rng)
        # Letting single units move again undoes early mistakes, which sparse networks invite.
        group = improve(links, np.ones(units, dtype=np.int64), joined[group], cap, 0, rng)
        group, before = np.unique(group, return_inverse=True)[1], groups
    return group


def between(links: csr_array, group: Ints) -> csr_array:
    """The total weight of links between each pair of groups."""
    entries, groups = links.tocoo(), group.max() + 1
    return csr_array((entries.data, (group[entries.row], group[entries.col])), (groups, groups))


def improve(
    links: csr_array, size: Ints, group: Ints, cap: int, floor: int, rng: np.random.Generator
) -> Ints:
    """Move nodes while modularity rises, but no group past `cap` units or under `floor`."""
    start, neighbor, group = (a.astype(np.int64) for a in (links.indptr, links.indices, group))
    order = rng.permutation(len(size))
    strength = links.sum(axis=1).astype(float)
    group_size = np.bincount(group, size, len(size)).astype(np.int64)
    group_strength = np.bincount(group, strength, len(size)).astype(float)
    share = strength / (strength.sum() or 1)
    weight, pull = links.data.astype(float), np.zeros(len(size))
    for _ in range(SWEEPS):
        moves = _sweep(
            start, neighbor, weight, order, size, strength, share,
            group, group_size, group_strength, pull, cap, floor,
        )  # fmt: skip
        if moves <= len(size) // 1000:
            break
    return group


@compiled
def _sweep(
    start: Ints, neighbor: Ints, weight: Floats, order: Ints, size: Ints, strength: Floats,
    share: Floats, group: Ints, group_size: Ints, group_strength: Floats, pull: Floats,
    cap: int, floor: int,
) -> int:  # fmt: skip
    moves = 0
    for node in order:
        own = best = group[node]
        if group_size[own] - size[node] < floor:
            continue
        for entry in range(start[node], start[node + 1]):
            if neighbor[entry] != node:
                pull[group[neighbor[entry]]] += weight[entry]
        group_size[own] -= size[node]
        group_strength[own] -= strength[node]
        # The margin stops rounding errors from moving a node back and forth.
        most = pull[own] - share[node] * group_strength[own] + 1e-9 * strength[node]
        for entry in range(start[node], start[node + 1]):
            other = group[neighbor[entry]]
            gain = pull[other] - share[node] * group_strength[other]
            if pull[other] > 0 and gain > most and group_size[other] + size[node] <= cap:
                best, most = other, gain
            pull[other] = 0.0
        group[node] = best
        group_size[best] += size[node]
        group_strength[best] += strength[node]
        moves += best != own
    return moves
