"""Drawing links at a cost that follows the links, and not the pairs of units."""

import math

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import Floats, Ints, compiled, offsets


def soft_links(points: Floats, reach: float, scale: float, peak: float, rng: Generator) -> Ints:
    """Link each pair within `reach` with chance peak * exp(-(distance / scale)^2)."""
    width = max(reach, np.ptp(points) / math.sqrt(len(points)))
    x, y = ((points - points.min(axis=0)) / width).astype(np.int64).T + 1
    # An empty margin of cells saves checking for the edge.
    columns = int(x.max()) + 2
    cell = y * columns + x
    cell_start = offsets(np.bincount(cell, minlength=columns * (y.max() + 2)))
    members = np.argsort(cell, kind="stable")
    return _draw_near(points, cell, columns, cell_start, members, reach, scale, peak, rng)


@compiled
def _draw_near(
    points: Floats,
    cell: Ints,
    columns: int,
    cell_start: Ints,
    members: Ints,
    reach: float,
    scale: float,
    peak: float,
    rng: Generator,
) -> Ints:
    ends, near = [0][:0], np.empty(len(points) + 1, np.int64)
    x, y = points[:, 0].copy(), points[:, 1].copy()
    for i in range(len(points) if peak else 0):
        found = 0
        for middle in (cell[i] - columns, cell[i], cell[i] + columns):
            for j in members[cell_start[middle - 1] : cell_start[middle + 2]]:
                near[found] = j
                found += (j > i) & ((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 <= reach * reach)
        # Pairs draw in the order of their units, so the network does not depend on the cells.
        near[:found].sort()
        for j in near[:found]:
            luck, squared = rng.random(), (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2
            if luck < peak and luck < peak * math.exp(-squared / scale**2):
                ends.append(i)
                ends.append(j)
    return np.array(ends).reshape(-1, 2)


def random_links(units: int, chance: float, rng: Generator) -> Ints:
    """Link each pair with one chance."""
    pairs = int(units) * (int(units) - 1) // 2
    index = rng.choice(pairs, rng.binomial(pairs, chance), replace=False)
    high = ((1 + np.sqrt(1 + 8 * index)) // 2).astype(np.int64)
    return np.column_stack((index - high * (high - 1) // 2, high))


def covering_links(units: int, links: int, rng: Generator) -> Ints:
    """Random links that leave none of the units out."""
    order = rng.permutation(units).tolist()
    chosen = {tuple(sorted((order[i], order[(i + 1) % units]))) for i in range(0, units, 2)}
    while len(chosen) < links:
        chosen.add(tuple(sorted(rng.choice(units, 2, replace=False).tolist())))
    return np.array(sorted(chosen), dtype=np.int64).reshape(-1, 2)
