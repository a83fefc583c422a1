"""When the moves, links, exits and entries that units ask for take effect."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import BehaviorError


class Agenda:
    """What a vectorized class asks for waits until `settle`, so the order of calls cannot matter.

    Anything else happens at once, as in Mesa, but `spawn` waits whenever a hook is running.
    """

    def __init__(self, roster: Any) -> None:
        self.roster = roster
        self.waiting = False
        """Whether a vectorized class is being called."""
        self._heading: Floats | None = None
        """Runs by units by 2: where each has asked to move, or NaN."""
        self._links: list[tuple[Array, ...]] = []
        self._exits: list[tuple[Array, ...]] = []
        self._entries: list[tuple[Array, ...]] = []

    @contextmanager
    def held(self) -> Iterator[None]:
        self.waiting = True
        try:
            yield
        finally:
            self.waiting = False

    def positions(self, run: Ints, unit: Ints) -> Floats:
        """Where these units stand or, if they have asked to move, where they will."""
        now = self.roster.positions(run, unit)
        if self._heading is None or not self.waiting:
            return now
        heading = self._heading[run, unit]
        return np.where(np.isnan(heading), now, heading)

    def move(self, run: Ints, unit: Ints, points: Floats) -> None:
        self.roster.require_existing(run, unit)
        self.roster.places.require_on_map(unit, points)
        if not self.waiting:
            return self.roster.move(run, unit, points)
        if self._heading is None:
            self._heading = np.full((self.roster.runs, self.roster.store.units, 2), np.nan)
        self._heading[run, unit] = points

    def link(self, run: Ints, unit: Ints, other: Ints, weight: Floats) -> None:
        """Let each unit affect its other, with a weight. A weight of 0 cuts the link."""
        for wrong in other[(other < 0) | (other >= self.roster.count[run]) | (other == unit)][:1]:
            raise BehaviorError(f"a link needs two different units, and there is no other {wrong}")
        made = weight > 0  # A removed unit has no link left to cut.
        for end in (unit, other):
            self.roster.require_existing(run[made], end[made])
        if not self.waiting:
            return self.roster.link(run, unit, other, weight)
        self._links.append((run, unit, other, weight))

    def remove(self, run: Ints, unit: Ints) -> None:
        if not self.waiting:
            return self.roster.remove(run, unit)
        self._exits.append((run, unit))

    def spawn(self, run: Ints, parent: Ints, count: Ints) -> None:
        self._entries.append((run, parent, count))
        if not self.roster.store.busy:
            self.admit()

    def settle(self) -> None:
        """Make the moves, then the cuts, then the new links, and then the exits."""
        roster, heading, self._heading = self.roster, self._heading, None
        if heading is not None:
            asked = np.flatnonzero(~np.isnan(heading[..., 0]))
            roster.move(*np.divmod(asked, heading.shape[1]), heading.reshape(-1, 2).take(asked, 0))
        if self._links:
            links = _taken(self._links)
            order = np.argsort(links[3], kind="stable")  # Of two weights, the larger holds.
            roster.link(*(part[order] for part in links))
        if self._exits:
            roster.remove(*_taken(self._exits))

    def admit(self) -> None:
        """Bring in the newcomers, numbered in the order of the units that asked for them."""
        if self._entries:
            run, parent, count = _taken(self._entries)
            order = np.lexsort((parent, run))
            self.roster.admit(run[order], parent[order], count[order])


def _taken(calls: list[tuple[Array, ...]]) -> list[Array]:
    """Empty a list of calls, and join each of their arguments."""
    joined = [np.concatenate(part) for part in zip(*calls, strict=True)]
    calls.clear()
    return joined
