"""Which prices each location may be given."""

from typing import Annotated

import numpy as np
from pydantic import Field

from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Floats
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import Count, NonNegative, Seed, Settings
from abm_bandits.learners.by_hand.factory import Prices
from abm_bandits.viz.wording import counted, listed

MAX_PRICES = 40
"""Of candidates, and of logged prices at one location."""
USUAL = 12
"""How many of a log's prices are candidates by default."""


class Rules(Settings):
    """What the seller asks of the advice."""

    prices: Annotated[Prices, Field(max_length=MAX_PRICES)] | None = None
    unit_cost: NonNegative = 0.0
    max_change: NonNegative | str | None = None
    hold_days: Count = 1
    one_price: bool = False
    seed: Seed = 0

    def reach(self, price: float) -> float:
        """The largest change allowed from this price."""
        if self.max_change is None:
            return np.inf
        text = str(self.max_change).strip()
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = np.nan
        if not amount >= 0:
            raise InputError(f"the largest change must be like 2 or 10%, not {text!r}")
        return (amount * price / 100 if text.endswith("%") else amount) + 1e-9


def label(price: float) -> str:
    return f"{price:.12g}"


def without_rare_prices(log: SalesLog, rules: Rules) -> SalesLog:
    """Keep at most `MAX_PRICES` at each location: the candidates, then the most used."""
    if len(np.unique(log.price)) <= MAX_PRICES:
        return log
    keep = np.ones(len(log), bool)
    for own in _slices(log):
        prices, which, days = np.unique(log.price[own], return_inverse=True, return_counts=True)
        wanted = np.isin(prices, [*(rules.prices or []), *log.price[own][-1:]])
        keep[own] = np.isin(which, np.lexsort((days, wanted))[-MAX_PRICES:])
    if keep.all():
        return log
    return log.entries(keep).noting(
        f"Left out {counted(int(np.count_nonzero(~keep)), 'day')} at rare prices, to keep "
        f"{MAX_PRICES} prices at each location. Round the prices to use those days."
    )


def find_candidates(log: SalesLog, rules: Rules, shared: bool) -> tuple[list[Floats], list[str]]:
    """Each location's candidates in rising order, and notes on how they were found."""
    notes: list[str] = []
    if rules.prices:
        menus = [np.sort(rules.prices)] * len(log.names)
    elif not len(log):
        raise InputError(f"{log.source} has no sales yet, so give the candidate prices")
    else:
        menus, notes = _logged_menus(log, shared)
    if losing := sorted({p for menu in menus for p in menu[menu <= rules.unit_cost]}):
        menus = [menu[menu > rules.unit_cost] for menu in menus]
        notes.append(f"Ruled out {listed(map(label, losing))}: not above the unit cost.")
    for name, menu in zip(log.names, menus, strict=True):
        if not len(menu):
            raise InputError(
                f"no candidate price for {name!r} is above the unit cost of {rules.unit_cost:g}"
            )
    return menus, notes


def _logged_menus(log: SalesLog, shared: bool) -> tuple[list[Floats], list[str]]:
    slices, stray = _slices(log), np.zeros(len(log), bool)
    for own in slices:
        if own.stop > own.start:
            _, which, days = np.unique(log.price[own], return_inverse=True, return_counts=True)
            ratio = log.price[own] / np.sort(log.price[own])[len(which) // 2]
            stray[own] = (days[which] == 1) & (np.maximum(ratio, 1 / ratio) > 3) & (days.max() > 4)
    notes = []
    if stray.any():
        odd = listed(map(label, np.unique(log.price[stray])), 5)
        notes.append(f"Not a candidate, being charged once and far from the usual price: {odd}.")
    common, few = _most_used(log.price[~stray]), len(np.unique(log.price[~stray])) <= USUAL
    menus = []
    for own in slices:
        tried = log.price[own][~stray[own]]
        if shared or not len(tried):
            menus.append(common)
        elif few:
            menus.append(common[(common >= tried.min() / 2) & (common <= tried.max() * 2)])
        else:
            menus.append(_most_used(tried))
    if any(len(menu) == 1 for menu in menus):
        notes.append("Where the log offers one price, added candidates about 10% below and above.")
    return [menu if len(menu) > 1 else _around(menu[0]) for menu in menus], notes


def _most_used(prices: Floats) -> Floats:
    distinct, days = np.unique(prices, return_counts=True)
    return np.sort(distinct[np.argsort(-days, kind="stable")[:USUAL]])


def _around(price: float) -> Floats:
    """
    >>> _around(12).tolist(), _around(2.49).tolist()
    ([11.0, 12.0, 13.0], [2.29, 2.49, 2.69])
    """
    step = float(f"{price / 10:.1g}")
    return np.round([price - step, price, price + step], 9)


def _slices(log: SalesLog) -> list[slice]:
    starts = log.location.searchsorted(np.arange(len(log.names) + 1)).tolist()
    return list(map(slice, starts, starts[1:]))


def within_reach(menu: Floats, today: float, rules: Rules) -> Floats:
    """The candidates that allowed steps lead to. If there is none, today's price stays."""
    if np.isnan(today):
        return menu
    reached, newest = np.zeros(len(menu), bool), [today]
    while len(newest):
        near = np.any([np.abs(menu - price) <= rules.reach(price) for price in newest], axis=0)
        newest, reached = menu[near & ~reached].tolist(), reached | near
    return menu[reached] if reached.any() else np.array([today])
