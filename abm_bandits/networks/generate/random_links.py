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
    steps = (columns * np.arange(-1, 2)[:, None] + np.arange(-1, 2)).ravel()
    sizes = np.bincount(cell, minlength=columns * (y.max() + 2))
    end = offsets(np.sum([np.roll(sizes, step) for step in steps], axis=0))
    around, later = np.empty(end[-1], np.uint32), np.empty_like(cell)
    _list_around(cell, steps, around, end, later)
    # Numba takes long to compile a loop that allocates, so this one fills buffers.
    near, squares = np.empty(len(points), np.uint32), np.empty(len(points))
    neighbours = (around, later, end[cell], near, squares)
    unit, parts = 0, [np.empty((0, 2), np.int64)]
    while peak and unit < len(points):
        links = np.empty((4 * len(points), 2), np.int64)
        unit, count = _draw_near(unit, points, *neighbours, reach, scale, peak, rng, links)
        parts.append(links[:count])
    return np.concatenate(parts)


@compiled
def _list_around(cell: Ints, steps: Ints, around: Ints, end: Ints, later: Ints) -> None:
    """List for each cell, in order, the units of the nine cells around it.

    `end` goes from each list's start to its end. `later` is where the units after each one begin.
    """
    for i in range(len(cell)):
        for step in steps:
            around[end[cell[i] + step]] = i
            end[cell[i] + step] += 1
        later[i] = end[cell[i]]


@compiled
def _draw_near(
    i: int, points: Floats, around: Ints, later: Ints, end: Ints, near: Ints, squares: Floats,
    reach: float, scale: float, peak: float, rng: Generator, links: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Fill `links` from unit `i` on, and return the next unit and the count of links.

    Pairs draw in the order of their units, so the network does not depend on the cells.
    """
    count = 0
    while i < len(points) and count + len(points) <= len(links):
        found, x, y = np.uint64(0), points[i, 0], points[i, 1]
        for j in around[later[i] : end[i]]:
            across, up = x - points[j, 0], y - points[j, 1]
            near[found], squares[found] = j, across * across + up * up
            found += np.uint64(squares[found] <= reach * reach)
        for k in range(found):
            luck, z = rng.random(), squares[k] / (scale * scale)
            # exp(z) is above 1 + z^2 / 2, which rules out most pairs more cheaply.
            if luck * (1 + z * z / 2) <= peak and luck < peak * math.exp(-z):
                links[count, 0], links[count, 1] = i, near[k]
                count += 1
        i += 1
    return i, count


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
