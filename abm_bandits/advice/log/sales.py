"""A sales log, added up by location, day and price."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Self

import numpy as np

from abm_bandits.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class SalesLog:
    """One entry for each location, day and price, in that order."""

    names: list[str]
    """The locations, those without sales too."""
    location: Ints
    day: Ints
    """A day number, or the ordinal of a date."""
    price: Floats
    exposure: Floats
    """The offers made or, where only units are known, the share of the day at this price."""
    sales: Floats
    has_offers: bool
    dated: bool
    source: str
    notes: tuple[str, ...] = ()
    """What was left out, merged or assumed."""

    def __len__(self) -> int:
        return len(self.day)

    def entries(self, keep: Any) -> Self:
        """The entries chosen by a mask or by positions."""
        fields = ("location", "day", "price", "exposure", "sales")
        return replace(self, **{name: getattr(self, name)[keep] for name in fields})

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=self.notes + notes)

    @cached_property
    def opening(self) -> Ints:
        """For each entry, which day of trade it belongs to, counted over all the locations."""
        fresh = (np.diff(self.location, prepend=-1) != 0) | (np.diff(self.day, prepend=0) != 0)
        return np.cumsum(fresh) - 1

    @cached_property
    def main(self) -> Ints:
        """For each day of trade, the entry of the price that served most buyers."""
        if not len(self) or self.opening[-1] == len(self) - 1:
            return np.arange(len(self))
        order = np.lexsort((self.exposure if self.has_offers else self.sales, self.opening))
        return order[np.cumsum(np.bincount(self.opening)) - 1]

    @cached_property
    def days_open(self) -> Ints:
        return np.bincount(self.location[self.main], minlength=len(self.names))

    @cached_property
    def next_day(self) -> int:
        return int(self.day.max()) + 1 if len(self) else 1

    @cached_property
    def weekday(self) -> Ints:
        """From 0 for Monday. Numbered days are taken to start on one, at 0 or 1."""
        return (self.day - (1 if self.day.all() else 0)) % 7

    def spell(self, day: int) -> str:
        return date.fromordinal(day).isoformat() if self.dated else f"day {day}"

    def total(self, values: Any = None) -> Floats:
        """Each location's sum of a value for each entry."""
        return np.bincount(self.location, values, minlength=len(self.names)).astype(float)

    @cached_property
    def spells(self) -> Ints:
        """Where in `main` each unbroken run of one price at one location starts."""
        location, price = self.location[self.main], self.price[self.main]
        return np.flatnonzero(
            (np.diff(location, prepend=-1) != 0) | (np.diff(price, prepend=0) != 0)
        )

    def standing(self) -> tuple[Floats, Ints]:
        """Each location's latest price (NaN without one), and for how many days it has stood."""
        price, age = np.full(len(self.names), np.nan), np.zeros(len(self.names), np.int64)
        starts = self.main[self.spells]
        last = starts[np.diff(self.location[starts], append=-1) != 0]
        price[self.location[last]] = self.price[last]
        age[self.location[last]] = self.next_day - self.day[last]
        return price, age
