"""Demand at each logged price, with the weekday, slow drift and daily shocks taken out.

Each location has a binomial (offers) or Poisson (units) regression:

    link(demand) = level of the price + weekday + drift(day) + era + the day's shock

The calendar terms have Gaussian priors, whose sizes are weighed by marginal likelihood, so that
a log without a calendar effect loses next to nothing by the adjustment.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax, stdtrit

from abm_bandits.advice.fit.calendar import Pattern
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats, Ints, compiled

WEEKDAY_SDS = np.array([0.002, 0.05, 0.15, 0.4, 1.0])
DRIFT_SDS = np.array([0.002, 0.05, 0.15, 0.5, 1.5])
"""Over a quarter of a year."""
SD_PRIOR = np.array([0.6, 0.15, 0.13, 0.09, 0.03])
OWN_WAY = 0.05
"""The prior chance that a location's calendar matters more, or less, than the others'."""
JUMP_SD, TREND_SD, SUSPECT_SD, SHOCK_SD = 1.5, 0.7, 0.25, 0.15
KNOTS = 16
STEADIEST = 0.1
"""The least variance of a day's units, as a share of a Poisson count's."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Arrays of locations by levels. Variances are on the scale of the link."""

    demand: Floats
    """The chance of a sale, or the units in a day, on an average weekday at the log's end."""
    variance: Floats
    rivalry: Floats
    """The part of the variance that does not cancel when two prices are compared."""
    correlation: float
    """Of two locations' shocks on one day."""


class _Design:
    """A location's coefficients are its levels, 7 weekdays, the drift's knots, then its eras."""

    def __init__(self, log: SalesLog, pattern: Pattern) -> None:
        self.log, self.levels = log, pattern.levels.shape[1]
        days = np.unique(log.day)
        # A long closure, or a mistyped year, must not use up the knots.
        ago = np.cumsum(np.minimum(np.diff(days, append=days[-1]), 30)[::-1])[::-1]
        self.day = days.searchsorted(log.day)
        step = max(7, ago[0] / KNOTS + 1e-6)
        knot, self.part = np.divmod(ago[self.day] / step, 1)
        self.knots = np.arange(int(ago[0] / step) + 2) * step / 91
        first_knot = self.levels + 7
        self.first_era = first_knot + len(self.knots)
        self.size = self.first_era + pattern.era.max() + 1
        knot = first_knot + knot.astype(np.int32)
        columns = (pattern.level, self.levels + log.weekday, self.first_era + pattern.era, knot)
        self.columns = np.stack((*columns, knot + 1), axis=1, dtype=np.int32)

    def prior(self, weekday_variance: Floats, drift_variance: Floats) -> Floats:
        """Each location's prior precision. The newest knot and era are held at 0."""
        precision = np.zeros((len(weekday_variance), self.size, self.size))
        week, drift = slice(self.levels, self.levels + 7), slice(self.levels + 8, self.first_era)
        weekend, time = np.arange(7) >= 5, self.knots[1:]
        alike = np.eye(7) + 2 * np.outer(weekend, weekend)
        walk = np.minimum.outer(time, time) + np.outer(time, time)
        precision[:, week, week] = np.linalg.inv(alike) / weekday_variance[:, None, None]
        precision[:, drift, drift] = np.linalg.inv(walk) / drift_variance[:, None, None]
        eras, pinned = np.arange(self.first_era, self.size), [self.levels + 7, self.first_era]
        precision[:, eras, eras] = JUMP_SD**-2
        precision[:, pinned, pinned] = 1e12
        return precision


def fit_demand(log: SalesLog, pattern: Pattern) -> Fit:
    design, places, binary = _Design(log, pattern), len(log.names), log.has_offers
    levels, own = design.levels, np.arange(design.levels)
    exposure = pattern.table(log, log.weekday, log.exposure)
    sold = pattern.table(log, log.weekday, log.sales).sum(axis=2)
    beta = np.zeros((places, design.size))
    start = (sold + 0.5) / (exposure.sum(axis=2) + 1)
    beta[:, :levels] = logit(start) if binary else np.log(start)
    shock = np.full(places, SHOCK_SD**2)
    # A seller who prices by the calendar is evidence that it matters, whatever the sales show.
    least = np.select([pattern.weekly, pattern.suspect], [JUMP_SD, SUSPECT_SD]) ** 2
    quarters = np.maximum(log.days_open, 1) / 91
    least_drift = pattern.trending * TREND_SD**2 / (quarters + quarters**2)
    weekday, drift = np.maximum(least, 0.3**2), np.maximum(least_drift, 0.3**2)

    def equations() -> tuple[Floats, Floats, Floats, Floats]:
        """The data's information and score, with half a sale (and half a refusal) at each price."""
        arguments = (log.location, design.columns, design.part, log.exposure, log.sales)
        information, score, residual, excess = _accumulate(*arguments, binary, beta, shock)
        mean = expit(beta[:, :levels])
        information[:, own, own] += mean * (1 - mean) + 1e-3 if binary else 1e-3
        score[:, :levels] += (0.5 - mean if binary else 0.5) * (exposure.sum(axis=2) > 0)
        return information, score, residual, excess

    for step in range(30):
        information, score, residual, excess = equations()
        if step == 4:
            evidence = information, score + np.einsum("lij,lj->li", information, beta)
            sized = _weigh([design.prior(0 * drift + s**2, drift) for s in WEEKDAY_SDS], evidence)
            weekday = np.maximum(least, sized @ WEEKDAY_SDS**2)
            sized = _weigh([design.prior(weekday, 0 * drift + s**2) for s in DRIFT_SDS], evidence)
            drift = np.maximum(least_drift, sized @ DRIFT_SDS**2)
        prior = design.prior(weekday, drift)
        covariance = np.linalg.inv(information + prior)
        move = np.einsum("lij,lj->li", covariance, score - np.einsum("lij,lj->li", prior, beta))
        beta += move / np.maximum(np.abs(move).max(axis=1, keepdims=True) / 1.5, 1)
        fitted = np.einsum("lij,lji->l", covariance, information) - np.isnan(pattern.levels).sum(1)
        freedom = np.maximum(log.total() - fitted, 0)
        if 1 <= step <= 6:
            shock = _shock_variance(log, residual, excess, freedom, shock)
        elif step > 6 and np.abs(move).max() < 0.01:
            break

    # The mix of weekdays is that on which the comparable prices were charged.
    mix = np.zeros((places, 7))
    mix[:, : exposure.shape[2]] = (exposure * pattern.compared[..., None]).sum(axis=1)
    mix /= np.maximum(mix.sum(axis=1, keepdims=True), 1e-9)
    linked = beta[:, :levels, None] + beta[:, None, levels : levels + 7]
    daily = expit(linked) if binary else np.exp(linked)
    demand = np.clip((daily * mix[:, None]).sum(axis=2), 1e-12, 1 - 1e-12 if binary else np.inf)
    slope = (
        daily * (1 - daily * binary) * mix[:, None] / (demand * (1 - demand * binary))[..., None]
    )
    gradient = np.concatenate((slope.sum(axis=2)[..., None] * np.eye(levels), slope), axis=2)
    joint = gradient @ covariance[:, : levels + 7, : levels + 7] @ gradient.mT

    variance, alone = joint[:, own, own], 1 / information[:, own, own]
    rows, surest = np.arange(places), np.where(pattern.compared, alone, np.inf).argmin(axis=1)
    gap = variance + variance[rows, surest, None] - 2 * joint[rows, surest]
    rivalry = np.maximum(gap - alone[rows, surest, None], np.minimum(alone, variance))
    # The size of the shocks is itself estimated, as for Student's t.
    doubt = (stdtrit(freedom + 4 + np.minimum(freedom.sum() - freedom, 20), 0.95) / 1.645) ** 2
    residual /= np.sqrt(np.maximum(1 + shock[log.location] * excess, STEADIEST))
    doubt = (doubt * _persistence(log, residual))[:, None]
    return Fit(demand, variance * doubt, rivalry * doubt, _correlation(design.day, residual))


def _weigh(priors: list[Floats], evidence: tuple[Floats, Floats]) -> Floats:
    """Each location's posterior over these priors. Most locations are taken to share one."""
    information, shift = evidence
    fits = []
    for prior in priors:
        calendar = np.flatnonzero(prior[0].diagonal())
        both = information + prior
        explained = (shift * np.linalg.solve(both, shift[..., None])[..., 0]).sum(axis=1)
        spent = np.linalg.slogdet(both)[1] - np.linalg.slogdet(prior[:, calendar][..., calendar])[1]
        fits.append((explained - spent) / 2)
    likelihood = softmax(np.stack(fits, axis=1), axis=1)
    support = np.log((1 - OWN_WAY) * likelihood + OWN_WAY * (likelihood @ SD_PRIOR)[:, None])
    shared = softmax(np.log(SD_PRIOR) + support.sum(axis=0) - support, axis=1)
    posterior = ((1 - OWN_WAY) * shared + OWN_WAY * SD_PRIOR) * likelihood
    return posterior / posterior.sum(axis=1, keepdims=True)


def _shock_variance(
    log: SalesLog, residual: Floats, excess: Floats, freedom: Floats, shock: Floats
) -> Floats:
    """By moments, since a squared Pearson residual has the mean 1 + shock * excess.

    A location with few days leans on the others, and a log with few days on `SHOCK_SD`. Units may
    also be steadier than a Poisson count, as where the same regulars pass each day. That makes
    the shock negative, which is believed only so far as it is beyond doubt.
    """
    spread = 1 + np.maximum(shock, 0)[log.location] * excess
    weight, share = excess / spread**2, freedom / np.maximum(log.total(), 1)
    over = log.total(weight * residual**2) - share * log.total(weight)
    scale = share * log.total(weight * excess)
    each = np.maximum(log.total(weight * excess) / np.maximum(log.total(), 1), 1e-9)
    pooled = (over.sum() + 2 * each.mean() * SHOCK_SD**2) / (scale.sum() + 2 * each.mean())
    larger = np.clip((over + 10 * each * max(pooled, 0)) / (scale + 10 * each), 0, 25)
    if log.has_offers:
        return larger
    ratio = (log.total(residual**2) + 2) / (freedom + 2) * np.exp(np.sqrt(2 / (freedom + 2)))
    usual = log.total(excess) / np.maximum(log.total(), 1) + 1e-9
    return np.where((ratio < 1) & (pooled < 0), (ratio - 1) / usual, larger)


def _persistence(log: SalesLog, residual: Floats) -> Floats:
    """By how much shocks that last for days, like the weather, inflate a variance."""
    location, value = log.location[log.main], residual[log.main]
    follows = (np.diff(location) == 0) & (np.diff(log.day[log.main]) == 1)
    found = (value[1:] * value[:-1]) @ follows / max(value @ value, 1e-9)
    lasting = np.clip(found - 1 / np.sqrt(follows.sum() + 1), 0, 0.9)
    return np.full(len(log.names), (1 + lasting) / (1 - lasting))


def _correlation(day: Ints, residual: Floats) -> float:
    count, sums, squares = (np.bincount(day, power) for power in (None, residual, residual**2))
    return float(np.clip((sums**2 - squares).sum() / max((count - 1) @ squares, 1e-9), 0, 1))


@compiled
def _accumulate(
    location: Ints,
    columns: Array,
    part: Floats,
    exposure: Floats,
    sales: Floats,
    binary: bool,
    beta: Floats,
    shock: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The information and score; each entry's Pearson residual, and how a shock would widen it."""
    information, score = np.zeros((*beta.shape, beta.shape[1])), np.zeros(beta.shape)
    residual, excess, x = np.empty(len(sales)), np.empty(len(sales)), np.ones(5)
    for i, place in enumerate(location):
        x[3], x[4], linked = 1 - part[i], part[i], 0.0
        for a in range(5):
            linked += x[a] * beta[place, columns[i, a]]
        rate = np.exp(min(max(linked, -30.0), 30.0))
        rate = rate / (1 + rate) if binary else rate
        variance = exposure[i] * rate * (1 - rate if binary else 1.0)
        # A single offer cannot vary more than its own chance allows.
        excess[i] = variance * (1 - 1 / exposure[i] if binary else 1.0)
        error = sales[i] - exposure[i] * rate
        weight = 1 / max(1 + shock[place] * excess[i], STEADIEST)
        residual[i] = error / np.sqrt(variance)
        for a in range(5):
            score[place, columns[i, a]] += x[a] * error * weight
            for b in range(5):
                information[place, columns[i, a], columns[i, b]] += x[a] * x[b] * variance * weight
    return information, score, residual, excess
