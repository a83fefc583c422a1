"""The Mesa grid on which a model's agents stand."""

import copyreg
import math
import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from mesa.discrete_space import OrthogonalMooreGrid
from mesa.discrete_space.grid import pickle_gridcell

from abm_bandits.core.arrays import Floats

MAX_SIDE = 100


def grid_for(positions: Floats, rng: random.Random) -> tuple[Any, Iterator[Any]]:
    """A square grid with about one cell for each unit, and each unit's cell."""
    side = min(math.isqrt(len(positions) - 1) + 1, MAX_SIDE)
    grid = OrthogonalMooreGrid((side, side), random=rng)
    places = positions - positions.min(axis=0)
    x, y = np.minimum(places * side / (places.max() or 1), side - 1).astype(int).T
    cells = [grid[column, row] for column in range(side) for row in range(side)]
    return grid, map(cells.__getitem__, (x * side + y).tolist())


def mend_copy(grid: Any, agents: Iterable[Any]) -> None:
    """Repair what Mesa leaves broken in a copied or unpickled grid."""
    # Mesa 3.3 gives each cell a class of its own, which cannot be pickled again.
    copyreg.pickle(grid.cell_klass, pickle_gridcell)
    for cell in grid.all_cells:
        cell.__class__ = grid.cell_klass
    # Mesa 3.5 leaves some agents on half-built duplicates of their cells.
    for agent in agents:
        if agent._mesa_cell is not None:
            agent.__dict__["_mesa_cell"] = grid[agent._mesa_cell.coordinate]
