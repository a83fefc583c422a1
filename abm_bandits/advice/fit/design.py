"""The columns of one product's regression, and how large each group of effects is likely to be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from abm_bandits.advice.fit.calendar import FEW, Pattern
from abm_bandits.advice.fit.prices import PriceBook
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats, Ints

YEAR, QUARTER = 365.25, 91.0
KNOTS, LOCAL_KNOTS = 24, 6
ELASTICITY, ELASTICITY_SD = -1.0, 2.0
"""The belief before any sales: on revenue it takes no side, and it allows for -5."""


class Size(NamedTuple):
    """The likely size of a term's effects on the log of demand, before the log is seen."""

    shared: float
    local: float = 0.0
    """Of a location's departure from the shared effect. At 0 it has none."""
    learned: bool = True
    """Whether the log may change the shared size. A confounder must not be shrunk away."""


SIZES = {
    "slope": Size(ELASTICITY_SD, 0.5, learned=False),
    "bend": Size(0.3, 0.15),
    "own price": Size(0.2, 0.1),
    "level": Size(5.0, 1.0, learned=False),
    "weekday": Size(0.1, 0.02),
    "trend": Size(0.02, 0.01),
    "drift": Size(0.02, 0.01),
    "season": Size(0.03, 0.01),
    "controls": Size(1.0, 0.1, learned=False),
    "era": Size(0.01, 0.01, learned=False),
    "quick drift": Size(0.01),
    "spell": Size(0.01),
    "quick season": Size(0.008),
    "holidays": Size(0.004),
    "last price": Size(0.1),
    "price elsewhere": Size(0.25),
    "other prices": Size(0.25),
}
"""The terms with local departures come first, and the demand curve's first of all."""
JUMP_SD, TREND_SD, SUSPECT_SD = 1.0, 1.0, 0.25


class Design:
    """What the columns are is settled by the log. Any rows can then be put in them."""

    def __init__(self, log: SalesLog, pattern: Pattern, book: PriceBook) -> None:
        self.log, self.pattern = log, pattern
        ratio = np.log(log.price / log.usual_price[log.series])
        self.range, self.spread = (ratio.min(), ratio.max()), max(ratio.std(), 0.01)
        prices, uses = np.unique(log.price, return_counts=True)
        common = np.argsort(-uses, kind="stable")[:FEW]
        self.prices = np.sort(prices[common[(uses[common] > len(log) / 50) | (len(prices) <= FEW)]])
        # A test of a few prices asks about each. Of many prices, few have an effect of their own.
        self.departure = self.spread * (0.25 if pattern.many.any() else 1)
        self.days = np.unique(log.day)
        # A long closure, or a mistyped year, must not use up the knots.
        steps = np.minimum(np.diff(self.days, append=self.days[-1]), max(30, 4 * log.length))
        self.ago = np.cumsum(steps[::-1])[::-1]

        controls = pd.DataFrame(log.controls)
        off = [name in log.layout.promotions for name, _ in log.layout.controls]
        self.ordinary = np.where(off, 0, controls.mean().fillna(0))
        self.scale = np.maximum(
            2 * controls.std(ddof=0).fillna(0), (controls.max() - controls.min()).fillna(0) / 4
        ).to_numpy()
        # A chain's prices move together, and its curves are for prices that go on doing so.
        elsewhere = book.context(log.products[0], log, ratio)[1]
        self.in_step = np.nansum(elsewhere * ratio) / (np.isfinite(elsewhere) @ ratio**2 + 1e-9)
        widths = {name: part.shape[1] for name, part in self._terms(log.entries([0]), book)}
        self.term = np.repeat(list(widths), list(widths.values()))
        self.curved = widths["slope"] + widths["bend"] + widths["own price"]
        several = np.count_nonzero(log.periods_open) > 1
        self.local = sum(width for name, width in widths.items() if SIZES[name].local) * several

    def matrix(self, rows: SalesLog, book: PriceBook, era: Ints | None = None) -> Array:
        """Rows by columns. Single precision halves the memory that a long log needs."""
        matrix = np.empty((len(rows), len(self.term)), np.float32)
        for name, part in self._terms(rows, book, era):
            matrix[:, self.term == name] = part
        return matrix

    def curve(self, series: Ints | int, price: Floats) -> Floats:
        """The first columns: a line in log price, its bend, and each common price's departure."""
        ratio = np.log(price / self.log.usual_price[series])
        bend = (ratio.clip(*self.range) ** 2 / self.spread - self.spread) / 2
        return np.column_stack((ratio, bend, self.departure * (price[:, None] == self.prices)))

    def floors(self) -> Floats:
        """Locations by columns: the least prior variance.

        A seller who prices by the calendar is evidence that it matters, whatever the sales show.
        """
        pattern = self.pattern
        floors = np.zeros((len(self.log.locations), len(self.term)))
        weekday = np.select([pattern.weekly, pattern.suspect], [JUMP_SD, SUSPECT_SD])
        quarters = np.maximum(self.log.periods_open * self.log.length / QUARTER, 0.1)
        trend = (pattern.trending * TREND_SD) ** 2 / (quarters + quarters**2)
        floors[:, self.term == "weekday"] = weekday[:, None] ** 2
        floors[:, np.isin(self.term, ("trend", "drift"))] = trend[:, None]
        floors[:, self.term == "era"] = JUMP_SD**2
        return floors

    def _terms(
        self, rows: SalesLog, book: PriceBook, era: Ints | None = None
    ) -> Iterator[tuple[str, Array]]:
        log, span, curve = self.log, self.ago[0], self.curve(rows.series, rows.price)
        days, when = np.unique(rows.day, return_inverse=True)
        # Beyond the log, the level stays where it was last seen.
        ago = np.interp(days, self.days, self.ago)[:, None]
        ahead = np.maximum(days - self.days[-1], 0)[:, None]

        def knots(most: int) -> tuple[Floats, float]:
            count = int(np.clip(span / max(7, 2 * log.length), 1, most))
            step = max(span / count, 1)
            return ago / step - np.arange(count), step

        def walk(most: int) -> Array:
            since, step = knots(most)
            return (since.clip(0, 1) * np.sqrt(step / QUARTER)).astype(np.float32)[when]

        def waves(first: int, last: int, years: float) -> Array:
            last = min(last, int(YEAR / log.length / 2.1)) if span >= years * YEAR else 0
            angle = 2 * np.pi * days[:, None] / YEAR * np.arange(first, last + 1)
            return np.hstack((np.sin(angle), np.cos(angle)), dtype=np.float32)[when]

        yield from zip(SIZES, np.split(curve, [1, 2], axis=1), strict=False)
        yield "level", np.ones((len(rows), 1))
        yield "weekday", self.weekdays[(rows.day - log.day[0] + log.weekday[0]) % 7]
        yield "trend", (ago / QUARTER / np.sqrt(max(span / QUARTER, 1)))[when]
        yield "drift", walk(LOCAL_KNOTS)
        yield "season", waves(1, 2, 1)
        controls = np.nan_to_num(rows.controls - self.ordinary)
        yield "controls", controls / np.where(self.scale > 0, self.scale, np.inf)
        eras = np.arange(1, self.pattern.era.max() + 1)
        yield "era", (0 * rows.day if era is None else era)[:, None] == eras
        yield "quick drift", walk(KNOTS)
        # A good or bad spell passes, so it fades from a forecast.
        since, step = knots(KNOTS)
        spell = np.maximum(1 - np.abs(since), 0) * np.exp(-ahead / step)
        yield "spell", spell.astype(np.float32)[when]
        yield "quick season", waves(3, 8, 1.5)
        yield "holidays", waves(9, 20, 1.9)
        fall, elsewhere, others = book.context(log.products[0], rows, curve[:, 0])
        yield "last price", fall[:, None]
        yield "price elsewhere", np.nan_to_num(elsewhere - self.in_step * curve[:, 0])[:, None]
        yield "other prices", others

    @property
    def weekdays(self) -> Array:
        """The columns for Monday to Sunday: each day's own, and one that the weekend shares."""
        columns = np.column_stack((np.eye(7), 1.5 * (np.arange(7) >= 5))).astype(np.float32)
        return columns[:, : 8 * (self.log.period == "day")]
