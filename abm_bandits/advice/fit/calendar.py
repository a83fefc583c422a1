"""How a log's prices line up with the calendar, and which of them can be compared at all."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats, Ints

FEW = 12
"""A location with more prices than this has a range of them, which is cut into `BANDS`."""
BANDS = 4
MAX_ERAS = 6
"""With more long-standing prices than this, a drift in demand is unlikely to mimic them all."""
REPEATS = 3
"""Once a seller has gone back to earlier prices this often, the changes are no longer one-offs."""
CHANCE, SUSPECT = 0.01, 0.2
"""A price follows the weekday, or may, if chance would line them up as well only this seldom."""


@dataclass(frozen=True, eq=False)
class Pattern:
    """A level is one of a location's own prices, or a band of them, counted from its lowest."""

    many: Array
    """Whether each location's levels are bands."""
    levels: Floats
    """Locations by levels: the lowest price of each, then NaN."""
    level: Ints
    """Each entry's level."""
    era: Ints
    """For each entry, how many one-off changes of price have come since."""
    weekly: Array
    """Whether each location's price follows the weekday more than chance would have it."""
    suspect: Array
    """Whether it leans towards the weekend, or away, enough to warrant care."""
    trending: Floats
    """How far its price rises or falls with the date: 1 if the date explains a third of it."""
    in_week: Array
    """Locations by levels: whether a price can be compared with the others, given the weekday."""
    in_era: Array
    """The same, given that demand may have jumped at each one-off change."""

    @property
    def compared(self) -> Array:
        return self.in_week & self.in_era

    def table(self, log: SalesLog, group: Ints, weights: Floats | None = None) -> Floats:
        return _table(log.series, self.level, group, self.levels.shape, weights)


def find_pattern(log: SalesLog) -> Pattern:
    level, many = np.zeros(len(log), np.int64), np.zeros(len(log.locations), bool)
    levels = np.full((len(log.locations), FEW), np.nan)
    for place, own in enumerate(log.slices):
        prices = np.unique(log.price[own])
        if len(prices) > FEW:
            many[place] = True
            prices = np.unique(
                np.quantile(log.price[own], np.arange(BANDS) / BANDS, method="lower")
            )
        levels[place, : len(prices)] = prices
        level[own] = prices.searchsorted(log.price[own], "right") - 1
    levels, era = levels[:, : level.max() + 1], _eras(log)

    by_weekday = _table(log.series, level, log.weekday, levels.shape, least=7)
    by_weekend = np.stack((by_weekday[..., :5].sum(axis=2), by_weekday[..., 5:].sum(axis=2)), 2)
    by_chance = _by_chance(by_weekend)
    weekly = np.minimum(_by_chance(by_weekday), by_chance) < CHANCE
    by_era = _table(log.series, level, era, levels.shape)
    in_era = _linked(by_era, by_era[..., 0].argmax(axis=1))
    in_week = _linked(by_weekday, (by_weekday.sum(axis=2) * in_era).argmax(axis=1))
    in_week = np.where(weekly[:, None], in_week, np.isfinite(levels))
    suspect = by_chance < SUSPECT
    return Pattern(many, levels, level, era, weekly, suspect, _trending(log), in_week, in_era)


def _table(
    location: Ints,
    level: Ints,
    group: Ints,
    shape: tuple[int, ...],
    weights: Floats | None = None,
    least: int = 1,
) -> Array:
    """Sums over the entries, as locations by levels by groups."""
    groups = max(least, group.max() + 1)
    cell = (location * shape[1] + level) * groups + group
    return np.bincount(cell, weights, shape[0] * shape[1] * groups).reshape(*shape, groups)


def _by_chance(days: Floats) -> Floats:
    """The least p-value in analyses of variance of "was this the price?" over groups of days."""
    sizes = days.sum(axis=1, keepdims=True)
    total, groups, used = sizes.sum(axis=2), (sizes > 0).sum(axis=2), days.sum(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        within = (days - days**2 / np.maximum(sizes, 1)).sum(axis=2)
        between = used - used**2 / total - within
        ratio = (between / (groups - 1)) / (np.maximum(within, 0) / (total - groups))
        chance = fdtrc(groups - 1, total - groups, ratio)
    # Until most groups have come round again, a perfect match is no surprise.
    return np.where((chance >= 0) & (used > 1) & (total - groups >= 5), chance, 1).min(axis=1)


def _trending(log: SalesLog) -> Floats:
    count = np.maximum(log.total(), 1)
    price, day = (x - (log.total(x) / count)[log.series] for x in (log.price, log.day))
    explained = log.total(price * day) ** 2 / (log.total(price**2) * log.total(day**2) + 1e-9)
    return np.minimum(3 * explained, 1) ** 2 * (log.periods_open >= 10)


def _linked(days: Floats, anchor: Ints) -> Array:
    """The levels that share a group of days with the anchor, or with a level that does."""
    reached, seen = np.arange(days.shape[1]) == anchor[:, None], days > 0
    while True:
        shared = (seen & reached[..., None]).any(axis=1, keepdims=True)
        wider = (seen & shared).any(axis=2)
        if np.array_equal(wider, reached):
            return reached
        reached = wider


def _eras(log: SalesLog) -> Ints:
    """An era starts where one long-standing price gives way to another.

    Sellers change a price when they expect demand to change, so a jump there may be the season's.
    """
    starts = log.main[log.spells]
    length = np.diff(log.spells, append=len(log.main))
    long = length >= np.clip(0.15 * log.periods_open, 5, 28)[log.series[starts]]
    starts = starts[long]
    owner, price = log.series[starts], log.price[starts]
    changed = (np.diff(owner, prepend=-1) != 0) | (np.diff(price, prepend=0) != 0)
    starts, era = starts[changed], np.zeros(len(log), np.int64)
    for own in np.split(starts, np.flatnonzero(np.diff(owner[changed])) + 1):
        if 1 < len(own) <= MAX_ERAS and len(own) - len(set(log.price[own].tolist())) < REPEATS:
            first = log.series.searchsorted(log.series[own[0]])
            for start in own[1:]:
                era[first : log.opening.searchsorted(log.opening[start])] += 1
    return era
