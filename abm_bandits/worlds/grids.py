"""The Mesa grid on which a model's agents stand."""

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from mesa.discrete_space import OrthogonalMooreGrid

from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.networks.network import Network

MAX_SIDE = 100


def grid_for(positions: Floats, rng: random.Random) -> tuple[Any, Iterator[Any]]:
    """A square grid with about one cell for each unit, and each unit's cell."""
    side, (x, y) = _side(positions), _coordinates(positions).T
    grid = OrthogonalMooreGrid((side, side), random=rng)
    cells = [grid[column, row] for column in range(side) for row in range(side)]
    return grid, map(cells.__getitem__, (x * side + y).tolist())


def clusters_at(network: Network, coordinate: tuple[int, int]) -> set[int]:
    """The clusters of the units that start in a cell or, if there are none, nearest to it."""
    distance = np.square(_coordinates(network.positions) - coordinate).sum(axis=1)
    return set(network.cluster[distance == distance.min()].tolist())


def _side(positions: Floats) -> int:
    return min(math.isqrt(len(positions) - 1) + 1, MAX_SIDE)


def _coordinates(positions: Floats) -> Ints:
    side, places = _side(positions), positions - positions.min(axis=0)
    return np.minimum(places * side / (places.max() or 1), side - 1).astype(int)
