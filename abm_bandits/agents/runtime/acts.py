"""What a unit asks of the roster, for one agent and for a crowd alike."""

from typing import Any

import numpy as np

from abm_bandits.agents.read_only import ReadOnly, read_only
from abm_bandits.agents.runtime.store import alike
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import BehaviorError


class Acts:
    """Some units of a roster. An argument is one value for all, or `rows` by these units."""

    def __init__(self, roster: Any, run: Ints, unit: Ints, rows: int = 1) -> None:
        self.roster, self.run, self.unit, self.rows = roster, run, unit, rows

    def position(self) -> Floats:
        """Their x, then their y, each as rows by units."""
        places = self.roster.agenda.positions(self.run, self.unit).T[:, None]
        return read_only(places.repeat(self.rows, axis=1), ReadOnly)

    def move(self, position: Any) -> None:
        if not hasattr(position, "__len__") or len(position) != 2:
            raise BehaviorError(f"a position is an x and a y, not {position!r}")
        points = np.column_stack([self._each(own, "a position") for own in position])
        self._agenda("position").move(self.run, self.unit, points.astype(float))

    def link(self, other: Any, weight: Any, where: Any) -> None:
        """A weight of None cuts the link."""
        chosen = self._each(where, "where").astype(bool)
        if np.asarray(other).dtype.kind not in "iu":
            given = getattr(other, "dtype", type(other).__name__)
            raise BehaviorError(
                f"give the other end of a link as an agent or a unit's number, not as {given}"
            )
        other = self._each(other, "the other end of a link", chosen).astype(np.int64)
        pull = self._each(0 if weight is None else weight, "a weight", chosen).astype(float)
        if weight is not None and not ((pull > 0) & (pull < np.inf)).all():
            raise BehaviorError("a link's weight must be a finite number above 0")
        self._agenda("a link").link(self.run[chosen], self.unit[chosen], other, pull)

    def remove(self, where: Any) -> None:
        chosen = np.flatnonzero(self._each(where, "where"))
        self._agenda("who exists").remove(self.run[chosen], self.unit[chosen])

    def spawn(self, count: Any) -> None:
        count = self._each(count, "the count of newcomers")
        some = np.flatnonzero(count)
        count = count[some].astype(float)
        if not ((count > 0) & (count < 2**53) & (count == count.round())).all():
            raise BehaviorError("spawn needs a whole number of newcomers, from 0")
        self._agenda("who exists").spawn(self.run[some], self.unit[some], count.astype(np.int64))

    def _agenda(self, what: str) -> Any:
        self.roster.store.require_writable(what)
        return self.roster.agenda

    def _each(self, values: Any, what: str, chosen: Any = slice(None)) -> Array:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf" or array.shape not in ((), (self.rows, len(self.unit))):
            given = f"shape {array.shape}" if array.ndim else repr(values)
            raise BehaviorError(f"{what} must be a number for each agent, not {given}")
        return alike(array[:, chosen]) if array.ndim else np.full(len(self.unit), array)[chosen]
