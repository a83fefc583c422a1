"""The prices around a sale: the period before, other products, and other locations.

A series and a day are looked up by one number: the series times 2**32, plus the day.
"""

import numpy as np
import pandas as pd

from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats, Ints

RIVALS = 6
"""This many best sellers' prices count one by one. The other products count by their mean."""


class PriceBook:
    """Every series' price at any time, as the log of its ratio to the usual one."""

    def __init__(self, log: SalesLog, plans: SalesLog | None = None) -> None:
        both = log if plans is None else log.joined(plans)
        self.length, self.ranges = log.length, log.ranges
        self.place = pd.factorize(pd.Series(log.locations))[0]
        key = both.series * 2**32 + both.day
        order = np.argsort(key, kind="stable")
        ratio = np.log(both.price / log.usual_price[both.series])
        self.key, self.ratio = key[order], ratio[order]
        self.item = pd.factorize(pd.Series(log.products))[0]
        self.series, self.day = both.series[order], both.day[order]
        self.by_place, self.by_item = self._sums(self.place), self._sums(self.item)
        takings = log.total(log.sales * log.price)
        self.best = sorted(log.ranges, key=lambda name: -takings[log.ranges[name]].sum())

    def at(self, series: Ints, day: Ints) -> tuple[Floats, Ints]:
        """The latest price on or before each day, or 0, and how many days old it is."""
        found = self.key.searchsorted(series * 2**32 + day, "right") - 1
        age = series * 2**32 + day - self.key[found]
        known = (found >= 0) & (age < 2**31) & (series >= 0)
        return np.where(known, self.ratio[found], 0), np.where(known, age, 2**31)

    def context(self, product: str, rows: SalesLog, ratio: Floats) -> tuple[Floats, Floats, Floats]:
        """For a product's rows: its fall in price since the period before, its mean price at the
        other locations, and columns of other products' prices."""
        series = rows.series + self.ranges[product].start
        last, age = self.at(series, rows.day - 1)
        others = []
        for rival in [name for name in self.best if name != product][:RIVALS]:
            beside = np.full(self.place.max() + 1, -1)
            beside[self.place[self.ranges[rival]]] = self.ranges[rival]
            others.append(self.at(beside[self.place[series]], rows.day)[0])
        if len(self.best) > RIVALS + 1:
            others.append(np.nan_to_num(self._rest(self.place, self.by_place, series, rows.day)))
        fall = np.where(age < 2 * self.length, last - ratio, 0)
        elsewhere = self._rest(self.item, self.by_item, series, rows.day)
        return fall, elsewhere, np.reshape(others, (len(others), len(rows))).T

    def _sums(self, group: Ints) -> tuple[Array, ...]:
        """For each group and day, the sum of its series' prices, and how many there are."""
        last = np.diff(self.key, append=-1) != 0
        times, which = np.unique((group[self.series] * 2**32 + self.day)[last], return_inverse=True)
        return times, np.bincount(which, self.ratio[last]), np.bincount(which)

    def _rest(self, group: Ints, sums: tuple[Array, ...], series: Ints, day: Ints) -> Floats:
        """The mean price of the other series in each one's group that day, or NaN."""
        times, total, count = sums
        time = times.searchsorted(group[series] * 2**32 + day)
        others = np.where(count[time] > 1, count[time] - 1, np.nan)
        return (total[time] - self.at(series, day)[0]) / others
