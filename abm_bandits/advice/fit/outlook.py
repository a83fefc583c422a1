"""What each price is expected to sell and earn in one series, and how sure that is."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abm_bandits.advice.fit.model import Z
from abm_bandits.advice.fit.noise import link
from abm_bandits.core.arrays import Array, Floats, Ints

SURE = 0.95
POWER = 0.84
"""A test is long enough once it has an 80% chance of a clear result."""
NEAR = 1.25
"""The log supports prices up to this factor beyond those that it holds."""


class Evidence(StrEnum):
    CLEAR = "clear"
    UNCLEAR = "not yet clear"
    NO_SALES = "no sales yet"
    NEVER_VARIED = "price never varied"
    WEEKDAY = "price follows the weekday"
    ONE_OFF = "price follows the date"
    DEMAND = "price follows demand"
    GAPS = "days are missing"
    MISSED = "forecasts missed"


class Comparison(NamedTuple):
    """The two best of the prices tried."""

    price: float
    against: float
    difference: float
    low: float
    high: float
    longer: float
    """How many times as long again the test must run. It is 0 once the difference is clear."""


def summarized(draws: Array) -> Floats:
    """Rows of the median over the last axis, and the two ends of its 90% interval."""
    ordered, count = np.sort(draws), draws.shape[-1]
    places = np.array([0.5, 0.05, 0.95]) * (count - 1)
    ends = ordered[..., places.astype(int)] + ordered[..., np.ceil(places).astype(int)]
    return ends.T.astype(float) / 2


@dataclass(frozen=True, eq=False)
class Outlook:
    """One series, or all of a product's together. Arrays have a row for each of `prices`."""

    prices: Floats
    """The candidates, the latest price and, if they are few, the logged prices, in rising order."""
    candidate: Array
    periods: Ints
    """In how many periods each was charged."""
    measured: Array
    """Whether the series' own sales tell its demand. The rest is read off the curve."""
    supported: Array
    """Whether it is near the logged prices."""
    draws: Array
    """Of the chance that an offer sells or, without offers, of the units in a period."""
    volume: float
    """Offers in a period, or 1 without offers."""
    volume_error: float
    """The standard error of `volume`, as a share of it."""
    has_offers: bool
    unit_cost: float
    last_price: float
    obstacle: Evidence | None
    """Why no price can be called best, whatever the figures."""
    blind: bool
    """Whether nothing in the log says how the unmeasured prices would do."""
    ranged: int = 0
    """Where the logged prices range freely, over how many periods. For a few set prices, 0."""

    @cached_property
    def demand(self) -> Floats:
        """Rows of the estimate and the two ends of its interval, as are `units` and `gain`."""
        return summarized(self.draws)

    @cached_property
    def units(self) -> Floats:
        middle, *ends = self.demand
        reach = np.hypot(np.log(ends / middle), Z * self.volume_error)
        return self.volume * middle * np.exp([0 * middle, -reach[0], reach[1]])

    @cached_property
    def expected(self) -> Floats:
        """The revenue, or the profit, in a period."""
        return self.units[0] * (self.prices - self.unit_cost)

    def earned(self) -> Array:
        """Draws of that."""
        return self.volume * self.draws * (self.prices - self.unit_cost)[:, None]

    def at(self, price: float) -> int:
        return int(self.prices.searchsorted(price))

    def gain(self, price: float, over: float) -> Floats:
        """Draws of how much more one price earns than another, or NaN if the log cannot tell."""
        if price == over:
            return np.zeros(self.draws.shape[1])
        if np.isnan(over) or (
            self.blind and not self.measured[[self.at(price), self.at(over)]].all()
        ):
            return np.full(self.draws.shape[1], np.nan)
        earned = self.earned()
        difference = earned[self.at(price)] - earned[self.at(over)]
        # Centred so that it agrees with the two prices' own figures.
        middle = self.expected[self.at(price)] - self.expected[self.at(over)]
        return difference + middle - np.median(difference)

    @cached_property
    def chance_best(self) -> Floats:
        """Where the log is blind, a candidate keeps the share that it had before any sale."""
        even = self.candidate & ~self.measured & self.blind
        chances, contends = even / self.candidate.sum(), self.candidate & ~even
        winners = np.where(contends[:, None], self.earned(), -np.inf).argmax(axis=0)
        # With half a win each, since a finite number of draws cannot show that a price is certain.
        wins = (np.bincount(winners, minlength=len(even)) + 0.5) * contends
        return chances + wins / max(wins.sum(), 1) * (1 - chances.sum())

    @cached_property
    def evidence(self) -> Evidence:
        best = (self.chance_best * self.measured).max()
        clear = self.measured.sum() > 1 and best >= SURE
        return self.obstacle or (Evidence.CLEAR if clear else Evidence.UNCLEAR)

    @cached_property
    def leader(self) -> float:
        """The candidate that is expected to earn most, of those that the log speaks for, or NaN."""
        eligible = self.candidate & (self.measured if self.blind else self.supported)
        earned = np.where(eligible, self.expected, -np.inf)
        return self.prices[earned.argmax()] if eligible.any() else np.nan

    @cached_property
    def comparison(self) -> Comparison | None:
        tried = np.flatnonzero(self.measured & (self.periods > 0))
        if len(tried) < 2 or self.obstacle or self.ranged:
            return None
        second, first = self.prices[tried[np.argsort(self.expected[tried])[-2:]]]
        middle, low, high = summarized(self.gain(first, second))
        longer = ((Z + POWER) * (middle - low) / Z / max(middle, 1e-9)) ** 2 - 1
        return Comparison(first, second, middle, low, high, 0 if low > 0 else longer)

    def counts(self) -> tuple[Floats, Floats]:
        """The sales and exposure of a plain experiment that would compare the prices as well."""
        linked = link(self.draws.astype(float) * (1 - 1e-9), self.has_offers)
        surest = np.where(self.measured, self.periods, -1).argmax()
        # The two sides of a comparison share its variance, each by how seldom it was charged.
        seldom = 1 / np.maximum(self.periods, 0.5)
        variance = (linked - linked[surest]).var(axis=1) * seldom / (seldom + seldom[surest])
        others = self.measured & (variance > 0)
        variance[surest] = (
            (variance / seldom)[others].min() * seldom[surest]
            if others.any()
            else linked[surest].var()
        )
        spread = np.maximum(1 - self.demand[0] * self.has_offers, 1e-9)
        sales = 1 / (np.maximum(variance, 1e-12) * spread)
        return sales, sales / self.demand[0]
