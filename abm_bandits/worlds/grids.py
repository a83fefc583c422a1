"""The Mesa grid on which a model's agents stand."""

import math
import random
from typing import Any

import numpy as np
from mesa.discrete_space import OrthogonalMooreGrid

from abm_bandits.core.arrays import Floats

MAX_SIDE = 100


class Chart:
    """A square grid over the units' first places, with about one cell for each unit."""

    def __init__(self, positions: Floats, rng: random.Random) -> None:
        self.side = min(math.isqrt(len(positions) - 1) + 1, MAX_SIDE)
        self.grid = OrthogonalMooreGrid((self.side, self.side), random=rng)
        self.corner, self.far = positions.min(axis=0), positions.max(axis=0)
        self.width = float((self.far - self.corner).max()) or 1.0

    def cells(self, positions: Floats) -> list[Any]:
        places = ((positions - self.corner) * self.side / self.width).clip(0, self.side - 1)
        x, y = places.astype(int).T
        used, which = np.unique(x * self.side + y, return_inverse=True)
        cells = [self.grid[divmod(own, self.side)] for own in used.tolist()]
        return [cells[own] for own in which.tolist()]

    def position(self, cell: Any) -> Floats:
        """The middle of a cell, or the nearest place to that on the map."""
        middle = self.corner + (np.array(cell.coordinate) + 0.5) * self.width / self.side
        return np.minimum(middle, self.far)
