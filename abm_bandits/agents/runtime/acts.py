"""What a unit asks of the roster, for one agent and for a crowd alike."""

from typing import Any

import numpy as np

from abm_bandits.agents.runtime.store import alike
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import BehaviorError


class Acts:
    """Some units of a roster. An argument is one value for all, or `rows` by these units."""

    def __init__(self, roster: Any, run: Ints, unit: Ints, rows: int = 1) -> None:
        self.roster, self.run, self.unit, self.rows = roster, run, unit, rows

    def position(self) -> Floats:
        """Their x, then their y."""
        return self.roster.positions(self.run, self.unit).T

    def move(self, position: Any) -> None:
        if not hasattr(position, "__len__") or len(position) != 2:
            raise BehaviorError(f"a position is an x and a y, not {position!r}")
        points = np.column_stack([self._each(own, "a position") for own in position])
        self._roster("position").move(self.run, self.unit, points.astype(float))

    def link(self, other: Any, weight: Any, where: Any) -> None:
        chosen = self._each(where, "where").astype(bool)
        other = self._each(np.where(where, other, 0), "the other end of a link")[chosen]
        weight = self._each(np.where(where, weight, 0), "a weight")[chosen].astype(float)
        self._roster("a link").link(self.run[chosen], self.unit[chosen], other, weight)

    def remove(self, where: Any) -> None:
        chosen = self._each(where, "where").astype(bool)
        self._roster("who exists").remove(self.run[chosen], self.unit[chosen])

    def spawn(self, count: Any) -> None:
        count = self._each(count, "the count of newcomers")
        some = count != 0
        self._roster("who exists").expect(self.run[some], self.unit[some], count[some])
        if not self.roster.store.busy:
            self.roster.admit()

    def _roster(self, what: str) -> Any:
        self.roster.store.require_writable(what)
        return self.roster

    def _each(self, values: Any, what: str) -> Array:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf" or array.shape not in ((), (self.rows, len(self.unit))):
            raise BehaviorError(f"{what} must be a number for each agent, not {values!r}")
        return alike(array) if array.ndim else np.full(len(self.unit), array)
