"""From a product's fit to draws of its demand at each price, in an ordinary next period."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from abm_bandits.advice.fit.model import Demand, autocorrelation, below_zero
from abm_bandits.advice.fit.noise import link, unlink
from abm_bandits.advice.fit.outlook import NEAR, Evidence, Outlook
from abm_bandits.advice.fit.prices import PriceBook
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats

UPWARD = 2.33
"""Sales that rise with the price by this many standard errors do so by chance once in 100 logs."""
BEYOND_SD = 0.7
"""How much the slope may differ beyond the prices that the log holds."""
_NODES, _WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6
"""Gauss-Hermite quadrature, for the mean over a period's shock."""


def follows_demand(demand: Demand, market_price: bool | None) -> Array:
    """For each location, whether the price seems to answer demand, and not demand the price."""
    log = demand.log
    if market_price is not None or log.period == "test":
        return np.full(len(log.locations), bool(market_price))
    ratio, surprise = np.log(log.price / log.usual_price[log.series]), demand.fit.surprise
    # A rise after a good day misleads if good days come in runs.
    chance = max(3.5 / np.sqrt(len(demand.design.days)), 0.2)
    reacts = autocorrelation(log, ratio, surprise) > chance and autocorrelation(log, surprise) > 0.1
    # A market's price wanders. A seller's stands, or jumps, or has a logged cause.
    wanders = (
        demand.design.pattern.many.any()
        and np.mean(np.abs(np.diff(ratio[log.main])) > 0.015) > 0.6
        and autocorrelation(log, ratio) > 0.6
        and not (log.layout.promotions or np.isfinite(log.cost).any())
    )
    local = [np.divide(*demand.local_slope(place)) for place in range(len(log.locations))]
    return (np.array(local) > UPWARD) | (demand.upward > UPWARD or reacts or wanders)


def ordinary_rows(log: SalesLog) -> SalesLog:
    """An entry for each series that has any: the next period at the latest price, unpromoted."""
    rows = log.entries([own.stop - 1 for own in log.slices if own.stop > own.start])
    price = np.where(np.isnan(log.standing[0]), log.usual_price, log.standing[0])[rows.series]
    day, controls = np.full(len(rows), log.next_day), np.nan * rows.controls
    return replace(rows, day=day, price=price, controls=controls)


def without_sales(menu: Floats, has_offers: bool, unit_cost: float, draws: int) -> Outlook:
    never, unknown = np.zeros(len(menu), bool), np.full((len(menu), draws), np.nan)
    figures = (never, ~never, unknown, np.nan, 0, has_offers, unit_cost, np.nan)
    return Outlook(menu, ~never, 0 * never, *figures, Evidence.NO_SALES, blind=True)


class Projection:
    """Its locations share the draws of what they have in common, so their sums are right too."""

    def __init__(
        self,
        demand: Demand,
        rows: SalesLog,
        book: PriceBook,
        follows: Array,
        rng: Generator,
        draws: int,
    ) -> None:
        self.demand, self.follows, self.rng, self.draws = demand, follows, rng, draws
        design, fit, log = demand.design, demand.fit, demand.log
        self.base = np.zeros((len(log.locations), len(design.term)))
        self.base[rows.series] = design.matrix(rows, book)
        self.base[:, np.isin(design.term, ("last price", "price elsewhere"))] = 0
        self.shared = self._normal(fit.posterior.covariance)
        self.beyond = BEYOND_SD * self._normal(np.eye(1))
        self.prior_slope = below_zero(
            demand.belief[0], np.sqrt(demand.belief[1]), rng.uniform(1e-9, 1, draws)
        )
        self.compared = design.pattern.compared
        # The mix of weekdays is that on which the comparable prices were charged.
        weekdays = design.pattern.table(log, log.weekday, log.exposure)
        self.mix = np.zeros((len(log.locations), 7))
        self.mix[:, : weekdays.shape[2]] = (weekdays * self.compared[..., None]).sum(axis=1)
        self.mix = (self.mix + 1e-9) / (self.mix + 1e-9).sum(axis=1, keepdims=True)
        self.volume, self.volume_error = _footfall(log)
        self.shock = np.sqrt(fit.noise.shock + fit.shared_shock)
        # The fit is of typical periods, and the mean also has the rare very good ones.
        typical = unlink(
            fit.linked[:, None] + self.shock[log.series, None] * _NODES, log.has_offers
        )
        believable = np.minimum(log.sales, 5 * typical[:, -1] * log.exposure + 10)  # Not a typo.
        ratio = (believable.sum() + 0.5) / (log.exposure @ typical @ _WEIGHTS + 0.5)
        self.excess = 1 if log.has_offers or log.sold_out.any() else np.clip(ratio, 0.8, 1.25)

    def outlook(self, place: int, menu: Floats, unit_cost: float) -> Outlook:
        log, pattern = self.demand.log, self.demand.design.pattern
        logged, last = np.sort(log.price[log.slices[place]]), log.standing[0][place]
        levels = pattern.levels[place][np.isfinite(pattern.levels[place])]
        prices = np.union1d(menu, [last] if pattern.many[place] else levels)
        candidate = np.isin(prices, menu)
        periods = logged.searchsorted(prices, "right") - logged.searchsorted(prices)
        inside = (prices >= logged[0]) & (prices <= logged[-1])
        tried = inside if pattern.many[place] else periods > 0
        level = (levels.searchsorted(prices, "right") - 1).clip(0)
        obstacles = {
            Evidence.NEVER_VARIED: len(levels) == 1 and not pattern.many[place],
            Evidence.ONE_OFF: (tried & candidate & ~pattern.in_era[place, level]).any(),
            Evidence.WEEKDAY: (tried & candidate & ~pattern.in_week[place, level]).any(),
            Evidence.DEMAND: self.follows[place],
        }
        obstacle = next((name for name, holds in obstacles.items() if holds), None)
        measured = tried & self.compared[place, level] & (obstacle != Evidence.DEMAND)
        # Other locations and products may have shown what this one never tried.
        lent = obstacle == Evidence.NEVER_VARIED and self.demand.local_slope(place)[1] < 1
        draws = self._draws(place, prices, periods * (1 + measured * len(log)))
        return Outlook(
            prices,
            candidate,
            periods,
            measured,
            supported=(prices * NEAR >= logged[0] - 1e-9) & (prices <= logged[-1] * NEAR + 1e-9),
            draws=draws.astype(np.float32),
            volume=self.volume[place],
            volume_error=self.volume_error[place],
            has_offers=log.has_offers,
            unit_cost=unit_cost,
            last_price=last,
            obstacle=obstacle,
            blind=obstacle is not None and (not lent or self.follows[place]),
            ranged=len(logged) * pattern.many[place],
        )

    def _draws(self, place: int, prices: Floats, known: Array) -> Floats:
        demand, design, binary = self.demand, self.demand.design, self.demand.log.has_offers
        posterior, weekday = demand.fit.posterior, design.term == "weekday"
        rows, effects = np.tile(self.base[place], (len(prices), 1)), posterior.effects(place)
        rows[:, : design.curved] = design.curve(place, prices)
        rows[:, weekday] = self.mix[place] @ design.weekdays
        ratio = rows[:, 0].copy()
        rows[:, : design.curved] *= not self.follows[place]

        by_day = (design.weekdays - rows[0, weekday]) @ effects[weekday]
        each = (rows @ effects)[:, None, None] + by_day[:, None] + self.shock[place] * _NODES
        centre = link(unlink(each, binary) @ _WEIGHTS @ self.mix[place] * self.excess, binary)
        shared, own = posterior.loadings(place, rows)
        error = shared @ self.shared
        if design.local:
            error += self._normal(own @ posterior.local_covariance[place] @ own.T)
        level = (known + 1e-9) @ error / (known + 1e-9).sum()
        linked = centre[:, None] + demand.doubt[0] * level + demand.doubt[1] * (error - level)
        if self.follows[place]:
            return unlink(linked + ratio[:, None] * self.prior_slope, binary)
        linked += (ratio - ratio.clip(*design.range))[:, None] * self.beyond
        if (fresh := ~np.isin(prices, design.prices)).any():
            departure = design.departure**2 * demand.fit.sizes.get("own price", [0])[0]
            linked[fresh] += self._normal(departure * np.eye(fresh.sum()))
        return unlink(_falling(linked, np.lexsort((np.abs(ratio), -known))), binary)

    def _normal(self, covariance: Floats) -> Floats:
        """Draws about 0, in mirrored pairs so that the estimates hardly depend on them."""
        values, vectors = np.linalg.eigh(covariance)
        half = (
            vectors
            * np.sqrt(values.clip(0))
            @ self.rng.standard_normal((len(values), self.draws // 2))
        )
        return np.hstack((half, -half))


def _falling(linked: Floats, surest_first: Array) -> Floats:
    """Hold each price's demand between that of its better known neighbours."""
    done: list[int] = []
    for row in surest_first.tolist():
        if cheaper := [other for other in done if other < row]:
            linked[row] = np.minimum(linked[row], linked[max(cheaper)])
        if dearer := [other for other in done if other > row]:
            linked[row] = np.maximum(linked[row], linked[min(dearer)])
        done.append(row)
    return linked


def _footfall(log: SalesLog) -> tuple[Floats, Floats]:
    """Each location's offers in a period over its last eight weeks, and their relative error."""
    places = len(log.locations)
    if log.period == "test":
        return log.total(log.exposure), np.zeros(places)
    if not log.has_offers:
        return np.ones(places), np.zeros(places)
    series, day = log.series[log.main], log.day[log.main]
    recent = day > day[series.searchsorted(series, "right") - 1] - max(56, 4 * log.length)
    offers = np.bincount(log.opening, log.exposure)[recent]
    group = (7 * series + log.weekday[log.main])[recent]
    days, sums, squares = (
        np.bincount(group, power, 7 * places).reshape(-1, 7) for power in (None, offers, offers**2)
    )
    total, count = np.maximum(sums.sum(axis=1), 1), np.maximum(days.sum(axis=1), 1)
    scatter = np.maximum(squares - sums**2 / np.maximum(days, 1), 0).sum(axis=1)
    variance = scatter / np.maximum(count - (days > 0).sum(axis=1), 1)
    return total / count, np.sqrt(variance * count) / total


def together(outlooks: list[Outlook]) -> Outlook:
    """Summing each location's own demand keeps a busy place's price from passing for a good one."""
    active = [each for each in outlooks if each.obstacle != Evidence.NO_SALES]
    if not active:
        return outlooks[0]
    first = active[0]
    busy = np.array([each.units[0].mean() for each in active])
    busy /= busy.sum()

    def stacked(name: str) -> Array:
        return np.array([getattr(each, name)[each.candidate] for each in active])

    volumes = np.array([each.volume for each in active])
    volume = volumes.sum() if first.has_offers else 1.0
    support = busy @ stacked("measured")
    votes = {kind: busy @ [each.obstacle == kind for each in active] for kind in Evidence}
    hindered = sum(votes.values()) > 0.5
    return Outlook(
        first.prices[first.candidate],
        first.candidate[first.candidate],
        stacked("periods").max(axis=0),
        measured=(support >= min(0.5, support.max())) & (support > 0),
        supported=stacked("supported").max(axis=0),
        draws=np.tensordot(volumes / volume, stacked("draws"), 1),
        volume=volume,
        volume_error=float(np.linalg.norm(busy * [each.volume_error for each in active])),
        has_offers=first.has_offers,
        unit_cost=busy @ [each.unit_cost for each in active],
        last_price=np.nan,
        obstacle=max(votes, key=lambda kind: votes[kind]) if hindered else None,
        blind=bool(busy @ [each.blind for each in active] > 0.5),
        ranged=max(each.ranged for each in active),
    )
