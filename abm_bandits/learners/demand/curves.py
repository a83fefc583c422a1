"""The demand model of `demand`, fitted to one run by Laplace's method.

A cluster's log-odds of a purchase are

    level - slope * centred log price + a quirk of that price.

The quirks' variance is learned, so a curve that does not fit gives way to each price's own sales.
Evidence about a level and slope is a Gaussian in natural form: its precision's three entries, then
the precision times the mean.
"""

import math
from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import Floats, compiled, inlined
from abm_bandits.learners.drawing import log_step

OFFERED, SOLD, LOG_ODDS, WEIGHT, RESPONSE = range(5)
"""The fields of a cluster's price. Its sales act as a Gaussian RESPONSE of precision WEIGHT."""
PEERS = 8
"""A cluster is compared with this many on each side of it in the list, so the cost is linear."""

Evidence = tuple[float, float, float, float, float]


class Priors(NamedTuple):
    """The level is the log-odds at the prices' geometric mean. None depends on the currency."""

    level_sd: float = 2.0
    slope: float = 3.0
    slope_sd: float = 3.0
    quirk_sd: float = 0.025
    quirk_log_sd: float = 3.0
    """How far the log of the clusters' usual quirk variance may lie from that."""
    cluster_log_sd: float = 1.0
    """How far one cluster's strays from the usual."""
    alike: float = 0.3
    """The chance that two clusters are of one kind."""
    kind_level_sd: float = 0.1
    kind_slope_sd: float = 0.3
    """How far a cluster strays from its kind."""


@inlined
def sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@inlined
def row(table: Floats, c: int | np.integer) -> Evidence:
    return table[c, 0], table[c, 1], table[c, 2], table[c, 3], table[c, 4]


@inlined
def prior_evidence(priors: Priors) -> Evidence:
    return priors.level_sd**-2, 0.0, priors.slope_sd**-2, 0.0, priors.slope / priors.slope_sd**2


@inlined
def plus(a: Evidence, b: Evidence, times: float) -> Evidence:
    return (
        a[0] + times * b[0],
        a[1] + times * b[1],
        a[2] + times * b[2],
        a[3] + times * b[3],
        a[4] + times * b[4],
    )


@inlined
def moments(e: Evidence) -> Evidence:
    """The mean level and slope, then the level's variance, their covariance and the slope's."""
    scale = 1 / (e[0] * e[2] - e[1] ** 2)
    aa, ab, bb = e[2] * scale, -e[1] * scale, e[0] * scale
    return aa * e[3] + ab * e[4], ab * e[3] + bb * e[4], aa, ab, bb


@inlined
def log_odds_at(
    cells: Floats, k: int, x: float, quirk: float, curve: Evidence
) -> tuple[float, float, float]:
    """The mean and variance of a price's log-odds, and how far they follow `curve`'s moments."""
    level, slope, aa, ab, bb = curve
    trust = 1 / (1 + quirk * cells[k, WEIGHT])
    mean = trust * (level - slope * x) + (1 - trust) * cells[k, RESPONSE]
    return mean, trust**2 * (aa - 2 * ab * x + bb * x**2) + trust * quirk, trust


@compiled
def fit_curve(
    cells: Floats,
    x: Floats,
    log_quirk: float,
    usual: float,
    priors: Priors,
    sweeps: int,
    out: Floats,
) -> float:
    """Write one cluster's own evidence to `out`, and return its quirks' new log variance.

    `usual` is the centre of that log variance's prior.
    """
    for sweep in range(sweeps + 30):
        quirk = math.exp(log_quirk)
        own = _linearise(cells, x, quirk)
        level, slope, aa, ab, bb = moments(plus(prior_evidence(priors), own, 1.0))
        score = information = moved = 0.0
        for k in range(len(x)):
            if cells[k, OFFERED] > 0:
                w = cells[k, WEIGHT] / (1 + quirk * cells[k, WEIGHT])
                line = level - slope * x[k]
                residual = cells[k, RESPONSE] - line
                step = min(max(line + quirk * w * residual, -25.0), 25.0) - cells[k, LOG_ODDS]
                # Newton's full step can overshoot where nearly everyone or no one buys.
                cells[k, LOG_ODDS] += step / max(1.0, abs(step))
                moved = max(moved, abs(step))
                known = quirk * w * max(1 - w * (aa - 2 * ab * x[k] + bb * x[k] ** 2), 0.0)
                score += (quirk * (w * residual) ** 2 - known) / 2
                information += known**2 / 2
        if sweep >= sweeps - 1 and moved < 0.1:
            break
        log_quirk = min(log_step(log_quirk, score, information, usual, priors.cluster_log_sd), 4.0)
    for i in range(5):
        out[i] = own[i]
    return log_quirk


@inlined
def _linearise(cells: Floats, x: Floats, quirk: float) -> Evidence:
    own = (0.0, 0.0, 0.0, 0.0, 0.0)
    for k in range(len(x)):
        if cells[k, OFFERED] > 0:
            chance = sigmoid(cells[k, LOG_ODDS])
            weight = cells[k, OFFERED] * chance * (1 - chance)
            y = cells[k, LOG_ODDS] + (cells[k, SOLD] - cells[k, OFFERED] * chance) / weight
            cells[k, WEIGHT], cells[k, RESPONSE] = weight, y
            own = plus(own, (1.0, -x[k], x[k] ** 2, y, -x[k] * y), weight / (1 + quirk * weight))
    return own


@compiled
def share(evidence: Floats, priors: Priors, borrowed: Floats) -> None:
    """Write what each cluster's peers say of its curve, each by its chance of being alike."""
    clusters, prior = len(evidence), prior_evidence(priors)
    of_kind, fits = np.empty((clusters, 5)), np.empty(clusters)
    for c in range(clusters):
        blurred = _blur(row(evidence, c), priors)
        for i in range(5):
            of_kind[c, i] = blurred[i]
        fits[c] = _log_mass(plus(prior, blurred, 1.0))
    odds = _log_mass(prior) + math.log(priors.alike / (1 - priors.alike))
    borrowed[:] = 0.0
    for c in range(clusters):
        mine = plus(prior, row(of_kind, c), 1.0)
        for peer in range(c + 1, min(c + 1 + PEERS, clusters)):
            together = _log_mass(plus(mine, row(of_kind, peer), 1.0))
            alike = sigmoid(odds + together - fits[c] - fits[peer])
            for i in range(5):
                borrowed[c, i] += alike * of_kind[peer, i]
                borrowed[peer, i] += alike * of_kind[c, i]
    for c in range(clusters):
        blurred = _blur(row(borrowed, c), priors)
        for i in range(5):
            borrowed[c, i] = blurred[i]


@inlined
def _blur(e: Evidence, priors: Priors) -> Evidence:
    """Evidence about a cluster as evidence about its kind, or the other way round."""
    u, v = priors.kind_level_sd**2, priors.kind_slope_sd**2
    a, b, c, d = 1 + e[2] * v, -e[1] * v, -e[1] * u, 1 + e[0] * u
    scale = 1 / (a * d - b * c)
    return (
        scale * (a * e[0] + b * e[1]),
        scale * (a * e[1] + b * e[2]),
        scale * (c * e[1] + d * e[2]),
        scale * (a * e[3] + b * e[4]),
        scale * (c * e[3] + d * e[4]),
    )


@inlined
def _log_mass(e: Evidence) -> float:
    level, slope, _, _, _ = moments(e)
    return (level * e[3] + slope * e[4] - math.log(e[0] * e[2] - e[1] ** 2)) / 2
