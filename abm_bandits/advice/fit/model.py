"""The demand for every product of a log: fitted one by one, then pooled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import log_ndtr, ndtri_exp, softmax, stdtrit

from abm_bandits.advice.fit.calendar import find_pattern
from abm_bandits.advice.fit.design import ELASTICITY, ELASTICITY_SD, QUARTER, Design
from abm_bandits.advice.fit.noise import unlink
from abm_bandits.advice.fit.prices import PriceBook
from abm_bandits.advice.fit.regression import Fit, fit_regression
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats

Z = 1.645
"""A 90% interval reaches this many standard deviations each way."""
BETWEEN_SDS = np.array([0.2, 0.35, 0.6, 1.0, 1.6, 2.5])
"""How much the elasticities of one seller's products may differ, each as likely beforehand."""


class Forecast(NamedTuple):
    """Arrays with a value for each row. Rates are units in a period, or chances of a sale."""

    linked: Floats
    variance: Floats
    """Of `linked`, with the period's shock but without the luck of counting."""
    steadiness: Floats

    def sales(self, exposure: Floats, has_offers: bool, widen: float = 1.0) -> Floats:
        """Rows of the median, and the two ends of its 90% interval."""
        reach = Z * widen * np.sqrt(self.variance) * np.array([[0], [-1], [1]])
        middle, *ends = exposure * unlink(self.linked + reach, has_offers)
        missed = 1 - unlink(self.linked, True) * has_offers
        luck = Z * widen * np.sqrt(self.steadiness * middle * missed)
        skew = (Z**2 - 1) / 6 * self.steadiness * (2 * missed - 1)
        low, high = np.hypot(ends - middle, luck)
        low, high = middle - np.maximum(low - skew, 0), middle + np.maximum(high + skew, 0)
        return np.array([middle, low, high]).clip(0, exposure if has_offers else None)


@dataclass(frozen=True, eq=False)
class Demand:
    """One product's demand at each of its locations."""

    design: Design
    fit: Fit
    gradients: Floats
    """Locations by columns: the sum of effects that is the curve's slope over its own prices."""
    upward: float
    """By how many standard errors the log alone has sales rise with the price."""
    belief: tuple[float, float]
    """The mean and variance of the slope, were this product's own sales not known."""

    @property
    def log(self) -> SalesLog:
        return self.design.log

    @cached_property
    def direction(self) -> Floats:
        return self.gradients[self.log.periods_open > 0].mean(axis=0)

    @property
    def slope(self) -> tuple[float, float]:
        """The mean and variance of the slope that the locations share."""
        posterior = self.fit.posterior
        variance = self.direction @ posterior.covariance @ self.direction
        return float(self.direction @ posterior.shared), float(variance)

    @cached_property
    def doubt(self) -> tuple[float, float]:
        """By how much to widen the errors of a level, and of a difference between prices.

        The size of the shocks is itself estimated, as for Student's t. Shocks that last, like the
        weather, blur a level, and blur a comparison so far as the prices last too.
        """
        log = self.log
        ratio = np.log(log.price / log.usual_price[log.series])
        lasting = np.clip(autocorrelation(log, self.fit.surprise) - len(log) ** -0.5, 0, 0.9)
        both = lasting * np.array([1, np.clip(autocorrelation(log, ratio), 0, 1)])
        student = 1 if log.period == "test" else stdtrit(self.fit.freedom + 4, 0.95) / Z
        level, difference = student * np.sqrt((1 + both) / (1 - both))
        return level, difference

    def local_slope(self, place: int) -> tuple[float, float]:
        """The mean and standard deviation of a location's slope, before it is held below 0."""
        gradient, posterior = self.gradients[place], self.fit.posterior
        sd = np.sqrt(posterior.variance(place, gradient[None])[0]) * self.doubt[1]
        return gradient @ posterior.effects(place), sd

    def believing(self, mean: float, variance: float) -> Self:
        """With this prior for the slope in place of the present one."""
        (seen, error), (old, old_variance) = self.slope, self.belief
        precision = max(1 / error - 1 / old_variance, 0) + 1 / variance
        centre = (seen / error - old / old_variance + mean / variance) / precision
        posterior = self.fit.posterior.moved(self.direction, centre, 1 / precision)
        return replace(self, fit=self.fit._replace(posterior=posterior), belief=(mean, variance))

    def forecast(self, rows: SalesLog, book: PriceBook) -> Forecast:
        """For rows of this product in the order of their series."""
        design, fit, log = self.design, self.fit, self.log
        matrix, (linked, variance) = design.matrix(rows, book), np.full((2, len(rows)), np.nan)
        for place, own in enumerate(rows.slices):
            if own.stop > own.start and log.periods_open[place]:
                effects = fit.posterior.effects(place)
                rest = matrix[own, design.curved :] @ effects[design.curved :]
                linked[own] = rest + self._falling_curve(place, rows.price[own])
                variance[own] = fit.posterior.variance(place, matrix[own]) + fit.noise.shock[place]
        walk = fit.sizes["drift"][: 1 + (design.local > 0)].sum() + fit.sizes["quick drift"][0]
        ahead = np.maximum(rows.day - design.days[-1], 0) / QUARTER
        variance += fit.shared_shock + walk * ahead + fit.sizes["spell"][0] * (ahead > 0) / 2
        return Forecast(linked, variance, fit.noise.steadiness[rows.series])

    def _falling_curve(self, place: int, price: Floats) -> Floats:
        """The nearest curve to the fitted one that never rises."""
        design, usual = self.design, self.log.usual_price[place]
        grid = np.union1d(usual * np.exp(np.linspace(*design.range, 25)), design.prices)
        logged = self.log.price[self.log.slices[place]]
        weights = np.bincount(np.abs(grid - logged[-200:, None]).argmin(axis=1), None, len(grid))
        curve = design.curve(place, grid) @ self.fit.posterior.effects(place)[: design.curved]
        curve = isotonic_regression(curve, weights=weights + 0.01, increasing=False).x
        beyond = np.log(price / price.clip(grid[0], grid[-1]))
        slope = below_zero(*self.local_slope(place), np.array(0.5))
        return np.interp(np.log(price), np.log(grid), curve) + slope * beyond


def fit_demand(log: SalesLog) -> dict[str, Demand]:
    """Each product that has any entry."""
    book = PriceBook(log)
    parts = {product: log.of(product) for product in log.ranges}
    alone = {product: _fit_product(own, book) for product, own in parts.items() if len(own)}
    if len(alone) < 2:
        return alone
    beliefs = _pooled(list(alone.values()))
    return {name: alone[name].believing(*each) for name, each in zip(alone, beliefs, strict=True)}


def forecast(demands: dict[str, Demand], log: SalesLog, rows: SalesLog) -> Forecast:
    """For rows in any order, given the log that was fitted. An unknown series gets NaN.

    Where rows ask about several prices for one series and day, they are alternatives: each
    series' first price goes with the others' first, and so on.
    """
    found = np.full((3, len(rows)), np.nan)
    asked = pd.DataFrame({"series": rows.series, "day": rows.day, "price": rows.price})
    asked = asked[asked.series >= 0].sort_values("series", kind="stable")
    first = asked.groupby(list(asked), sort=False).ngroup()
    for _, part in asked.groupby(first.groupby([asked.series, asked.day]).rank("dense")):
        plan = rows.entries(part.index)
        book = PriceBook(log, plan)
        for product, demand in demands.items():
            if len(own := part.index[plan.within(product)]):
                found[:, own] = demand.forecast(plan.of(product), book)
    return Forecast(*found)


def below_zero(mean: float, sd: float, shares: Array) -> Floats:
    """Quantiles of a normal distribution that is cut off at 0."""
    return np.minimum(mean + sd * ndtri_exp(np.log(shares) + log_ndtr(-mean / sd)), 0)


def autocorrelation(log: SalesLog, values: Floats, earlier: Floats | None = None) -> float:
    """The correlation of values about 0 with those, or with `earlier`, of the period before."""
    now, then = values[log.main], (values if earlier is None else earlier)[log.main]
    follows = (np.diff(log.series[log.main]) == 0) & (np.diff(log.day[log.main]) < 3.5 * log.length)
    now, then = now[1:][follows], then[:-1][follows]
    return float(now @ then / np.sqrt((now @ now + 1e-9) * (then @ then + 1e-9)))


def _fit_product(log: SalesLog, book: PriceBook) -> Demand:
    pattern = find_pattern(log)
    design = Design(log, pattern, book)
    matrix = design.matrix(log, book, pattern.era)
    fit = fit_regression(design, matrix)
    gradients = np.zeros((len(log.locations), len(design.term)))
    for column in range(design.curved):
        gradients[:, column] = log.total(matrix[:, 0] * matrix[:, column])
    gradients /= np.where(gradients[:, :1] > 1e-9, gradients[:, :1], np.inf)
    gradients[:, 0] = 1
    demand = Demand(design, fit, gradients, 0, (ELASTICITY, fit.sizes["slope"][0]))
    mean, variance = demand.slope
    return replace(demand, upward=mean / np.sqrt(variance) / demand.doubt[1])


def _pooled(demands: list[Demand]) -> Floats:
    """For each product, the mean and variance of its slope as the other products' foretell it."""
    (mean, variance), (prior, prior_variance) = (
        np.transpose([getattr(each, name) for each in demands]) for name in ("slope", "belief")
    )
    precision = np.maximum(1 / variance - 1 / prior_variance, 1e-4)
    seen = ((mean / variance - prior / prior_variance) / precision).clip(-20, 0) - ELASTICITY
    # A product whose sales rise with its price tells nothing of the others.
    trusted = np.array([each.upward < 2 for each in demands])
    weight = trusted / (1 / precision + BETWEEN_SDS[:, None] ** 2)

    def others(values: Floats) -> Floats:
        return values.sum(axis=1, keepdims=True) - values

    total = others(weight) + ELASTICITY_SD**-2
    centre = others(weight * seen) / total
    fit = others(np.log(weight + ~trusted) - weight * seen**2) + centre**2 * total - np.log(total)
    chance = softmax(fit / 2, axis=0)
    middle = (chance * centre).sum(axis=0)
    spread = chance * (BETWEEN_SDS[:, None] ** 2 + 1 / total + (centre - middle) ** 2)
    return np.column_stack((middle + ELASTICITY, spread.sum(axis=0)))
