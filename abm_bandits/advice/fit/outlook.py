"""What each price is expected to sell and earn, and how sure that is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from numpy.random import Generator
from scipy.special import betaincinv, gammaincinv

from abm_bandits.advice.fit.calendar import find_pattern
from abm_bandits.advice.fit.regression import fit_demand
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.streams import stream

SURE = 0.95
ENDS = np.array([0.05, 0.95])


class Evidence(StrEnum):
    CLEAR = "clear"
    UNCLEAR = "not yet clear"
    NO_SALES = "no sales yet"
    NEVER_VARIED = "price never varied"
    WEEKDAY = "price follows the weekday"
    ONE_OFF = "price follows the date"


@dataclass(frozen=True, eq=False)
class Outlook:
    """One location, or all together. Each array has an entry for each of `prices`."""

    prices: Floats
    """The candidates and the logged prices, in rising order."""
    candidate: Array
    days: Ints
    """On how many days each was charged."""
    measured: Array
    """Whether the log tells its demand apart from the calendar. The rest is assumed."""
    demand: Floats
    """The chance that an offer sells or, without offers, the units in a day."""
    bounds: Floats
    """The two ends of each demand's 90% interval."""
    rivalry: Floats
    """The variance of a measured demand's log or log-odds that counts in comparisons."""
    chance_best: Floats
    volume: float
    """Offers in a day, or 1 without offers."""
    has_offers: bool
    unit_cost: float
    obstacle: Evidence | None
    """Why no price can be called best, whatever the figures."""
    volume_error: float = 0.0
    """The standard error of `volume`, as a share of it."""

    @property
    def units(self) -> Floats:
        """Rows of the units sold in a day at each price, and the two ends of their interval."""
        with np.errstate(divide="ignore"):
            reach = np.hypot(np.log(self.bounds / self.demand), 1.645 * self.volume_error)
        return self.volume * self.demand * np.exp([0 * self.demand, -reach[0], reach[1]])

    @property
    def evidence(self) -> Evidence:
        clear = self.measured.sum() > 1 and (self.chance_best * self.measured).max() >= SURE
        return self.obstacle or (Evidence.CLEAR if clear else Evidence.UNCLEAR)

    @property
    def leader(self) -> float:
        """The measured candidate that is expected to earn most, or NaN."""
        eligible = self.measured & self.candidate
        earned = np.where(eligible, self.demand * (self.prices - self.unit_cost), -np.inf)
        return self.prices[earned.argmax()] if eligible.any() else np.nan

    def counts(self, variance: Floats | None = None) -> tuple[Floats, Floats]:
        """The sales and exposure of a plain experiment that would tell as much as the log."""
        spread = np.maximum(1 - self.demand * self.has_offers, 1e-12)
        sales = 1 / ((self.rivalry if variance is None else variance) * spread)
        return sales, sales / self.demand

    def draws(self, variance: Floats, doubt: Floats, rng: Generator) -> Floats:
        """Draws of each price's demand, one for each column of `doubt`."""
        sales, exposure = (each[self.measured, None] for each in self.counts(variance))
        size = (len(sales), doubt.shape[1])
        if self.has_offers:
            known = rng.beta(sales, exposure - sales, size)
        else:
            known = rng.standard_gamma(sales, size) / exposure
        return self.extended(self.prices, np.maximum(known, 1e-300), doubt[: len(self.prices)])

    def extended(self, prices: Floats, known: Floats, doubt: Floats | float = 1.0) -> Floats:
        """Demand at any prices, from rows of demand at the measured ones.

        Between two of those it lies between their demands. Beyond them the assumption takes no
        side: at a `doubt` of 1, a price earns what the nearest one does. Doubt hastens or slows
        the fall in demand.
        """
        anchors = self.prices[self.measured]
        cost = self.unit_cost * (self.unit_cost < min(anchors[0], prices.min()))
        x, own = np.log(prices - cost), np.log(anchors - cost)
        below, part = np.divmod(np.interp(x, own, np.arange(len(own))), 1)
        below, part = below.astype(np.int64), part[:, None] ** doubt
        logs = np.log(known)
        between = (1 - part) * logs[below] + part * logs[np.minimum(below + 1, len(own) - 1)]
        beyond = (x - x.clip(own[0], own[-1]))[:, None]
        demand = np.exp(between - beyond + (1 - doubt) * beyond.clip(-1, 1))
        return np.minimum(demand, 1 if self.has_offers else np.inf)


def find_outlooks(
    log: SalesLog, menus: list[Floats], unit_cost: float, shared: bool
) -> tuple[list[Outlook], Outlook | None]:
    """Each location's outlook and, if `shared`, that of one price for them all."""
    blank = [_unknown(menu, log.has_offers, unit_cost) for menu in menus]
    if not len(log):
        return blank, blank[0] if shared else None
    pattern = find_pattern(log)
    fit = fit_demand(log, pattern)
    days = pattern.table(log, 0 * log.day)[..., 0].astype(np.int64)
    volume, volume_error = _footfall(log)
    compared, rng = pattern.compared, stream(0, 0, "estimate")
    # Every location shares the draws of doubt, so that a sum over them cannot average it away.
    doubt = rng.lognormal(0, 1, (3 * days.shape[1] + 40, 2000 if len(menus) <= 200 else 500))
    doubt = np.minimum(doubt, 10)
    outlooks, totals = [], np.zeros((2, len(menus[0]), doubt.shape[1]))
    for place, menu in enumerate(menus):
        tried = days[place] > 0
        if not tried.any():
            outlooks.append(blank[place])
            continue
        prices = np.union1d(menu, pattern.levels[place, tried])
        at, candidate = prices.searchsorted(pattern.levels[place, tried]), np.isin(prices, menu)
        sources = (days, compared, fit.demand, fit.variance, fit.rivalry)
        rows = np.zeros((len(sources), len(prices)))
        rows[2:] = np.nan
        rows[:, at] = [source[place, tried] for source in sources]
        obstacles = {
            Evidence.NEVER_VARIED: tried.sum() == 1,
            Evidence.ONE_OFF: (~pattern.in_era[place, tried] & candidate[at]).any(),
            Evidence.WEEKDAY: (~pattern.in_week[place, tried] & candidate[at]).any(),
        }
        outlook = replace(
            blank[place],
            prices=prices,
            candidate=candidate,
            days=rows[0].astype(np.int64),
            measured=rows[1] > 0,
            demand=rows[2],
            rivalry=rows[4],
            volume=volume[place],
            volume_error=volume_error[place],
            obstacle=next((name for name, holds in obstacles.items() if holds), None),
        )
        rivals = outlook.draws(outlook.rivalry, doubt, rng)
        levels = outlook.draws(rows[3], doubt, rng) if shared or not rows[1].all() else None
        outlooks.append(_completed(outlook, rows[3], rivals, levels))
        if shared:
            totals += outlook.volume * np.array([rivals, levels])[:, candidate]
    return outlooks, _together(outlooks, totals, fit.correlation) if shared else None


def _footfall(log: SalesLog) -> tuple[Floats, Floats]:
    """Each location's offers in a day over its last eight weeks, and their relative error."""
    places = len(log.names)
    if not log.has_offers:
        return np.ones(places), np.zeros(places)
    location, day = log.location[log.main], log.day[log.main]
    recent = day > day[location.searchsorted(location, "right") - 1] - 56
    offers, group = np.bincount(log.opening, log.exposure)[recent], (7 * location + day % 7)[recent]
    days, sums, squares = (
        np.bincount(group, power, 7 * places).reshape(-1, 7) for power in (None, offers, offers**2)
    )
    total, count = np.maximum(sums.sum(axis=1), 1), np.maximum(days.sum(axis=1), 1)
    scatter = np.maximum(squares - sums**2 / np.maximum(days, 1), 0).sum(axis=1)
    variance = scatter / np.maximum(count - (days > 0).sum(axis=1), 1)
    return total / count, np.sqrt(variance * count) / total


def _chances(outlook: Outlook, rivals: Floats) -> Floats:
    """Behind an obstacle, an unmeasured candidate keeps the share that it had before any sale."""
    even = outlook.candidate & ~outlook.measured & (outlook.obstacle is not None)
    chances, contends = even / outlook.candidate.sum(), outlook.candidate & ~even
    earned = rivals * (outlook.prices - outlook.unit_cost)[:, None]
    winners = np.where(contends[:, None], earned, -np.inf).argmax(axis=0)
    # With half a win each, since a finite number of draws cannot show that a price is certain.
    wins = (np.bincount(winners, minlength=len(even)) + 0.5) * contends
    return chances + wins / max(wins.sum(), 1) * (1 - chances.sum())


def _unknown(menu: Floats, has_offers: bool, unit_cost: float) -> Outlook:
    never, nan = np.zeros(len(menu), bool), np.full(len(menu), np.nan)
    figures = (nan, np.array([nan, nan]), nan, np.full(len(menu), 1 / len(menu)), np.nan)
    return Outlook(
        menu, ~never, 0 * never, never, *figures, has_offers, unit_cost, Evidence.NO_SALES
    )


def _completed(
    outlook: Outlook, variance: Floats, rivals: Floats, levels: Floats | None
) -> Outlook:
    """Add the intervals, the assumed demands and each candidate's chance of being the best."""
    sales, exposure = outlook.counts(variance)
    if outlook.has_offers:
        bounds = betaincinv(sales, exposure - sales, ENDS[:, None])
    else:
        bounds = gammaincinv(sales, ENDS[:, None]) / exposure
    measured = outlook.measured
    if levels is not None:
        bounds = np.where(measured, bounds, np.quantile(levels, ENDS, axis=1))
    return replace(
        outlook,
        demand=outlook.extended(outlook.prices, outlook.demand[measured, None])[:, 0],
        bounds=bounds,
        chance_best=_chances(outlook, rivals),
    )


def _together(outlooks: list[Outlook], totals: Floats, correlation: float) -> Outlook:
    """Summing each location's own demand keeps a busy place's price from passing for a good one."""
    active = [each for each in outlooks if each.obstacle != Evidence.NO_SALES]
    first = active[0]
    busy = np.array([o.volume if o.has_offers else o.demand.mean() for o in active])
    busy /= busy.sum()
    volume = sum(each.volume for each in active) if first.has_offers else 1.0
    demand = np.sum([o.volume * o.demand[o.candidate] for o in active], axis=0) / volume
    support = busy @ np.array([each.measured[each.candidate] for each in active])
    measured = (support >= min(0.5, support.max())) & (support > 0)
    # Shocks that the locations share, like rain, do not average out.
    overlap = correlation + (1 - correlation) * (busy @ busy)
    stretch = np.sqrt(overlap / (busy @ busy)) * measured + ~measured
    centre = demand[:, None]
    rivals, levels = centre + (totals / volume - centre) * stretch[:, None]
    scale = np.maximum(demand * (1 - demand * first.has_offers), 1e-12)
    votes = {kind: busy @ [each.obstacle == kind for each in active] for kind in Evidence}
    hindered = sum(votes.values()) > 0.5
    whole = replace(
        _unknown(first.prices[first.candidate], first.has_offers, first.unit_cost),
        days=np.stack([each.days[each.candidate] for each in active]).max(axis=0),
        measured=measured,
        demand=demand,
        rivalry=rivals.var(axis=1) / scale**2,
        volume=volume,
        volume_error=busy @ [each.volume_error for each in active] * np.sqrt(overlap),
        obstacle=max(votes, key=lambda kind: votes[kind]) if hindered else None,
    )
    return replace(
        whole,
        bounds=np.quantile(levels, ENDS, axis=1).clip(0, 1 if first.has_offers else None),
        chance_best=_chances(whole, rivals),
    )
