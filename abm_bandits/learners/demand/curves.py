"""The demand model of `demand`, fitted to one run by Laplace's method.

A cluster's log-odds of a purchase are

    level - slope * centred log price + a quirk of that price.

The quirks' variance is learned, so a curve that does not fit gives way to each price's own sales.
"""

import math
from typing import NamedTuple

from abm_bandits.core.arrays import Floats, Record, Records, compiled, inlined, record_type
from abm_bandits.learners.drawing import log_step

CELL = record_type("offered", "sold", "log_odds", "weight", "response")
"""A cluster's price. Its sales act as a Gaussian `response` of precision `weight`."""
PEERS = 8
"""A cluster is compared with this many on each side of it in the list, so the cost is linear.
Tuned."""
EXTRA_SWEEPS, SETTLED_STEP = 30, 0.1
"""A fit goes on for up to so many more rounds, while any log-odds moves by this much."""
MOST_LOG_ODDS, MOST_LOG_QUIRK = 25.0, 4.0
"""These keep a fit finite where everyone buys, or no one."""


class Evidence(NamedTuple):
    """A Gaussian over a level and a slope: its precision, and the precision times its mean."""

    level_precision: float
    cross: float
    slope_precision: float
    level_pull: float
    slope_pull: float


EVIDENCE = record_type(*Evidence._fields)


class Curve(NamedTuple):
    """The same Gaussian by its mean and covariance."""

    level: float
    slope: float
    level_variance: float
    covariance: float
    slope_variance: float


class Priors(NamedTuple):
    """The level is the log-odds at the prices' geometric mean. None depends on the currency.

    The priors of the quirks are tuned.
    """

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
def read(e: Record) -> Evidence:
    return Evidence(e.level_precision, e.cross, e.slope_precision, e.level_pull, e.slope_pull)


@inlined
def _write(e: Record, evidence: Evidence) -> None:
    e.level_precision, e.cross, e.slope_precision, e.level_pull, e.slope_pull = evidence


@inlined
def prior_evidence(priors: Priors) -> Evidence:
    return Evidence(
        priors.level_sd**-2, 0.0, priors.slope_sd**-2, 0.0, priors.slope / priors.slope_sd**2
    )


@inlined
def plus(a: Evidence, b: Evidence, times: float) -> Evidence:
    return Evidence(
        a.level_precision + times * b.level_precision,
        a.cross + times * b.cross,
        a.slope_precision + times * b.slope_precision,
        a.level_pull + times * b.level_pull,
        a.slope_pull + times * b.slope_pull,
    )


@inlined
def moments(e: Evidence) -> Curve:
    scale = 1 / _determinant(e)
    aa, ab, bb = e.slope_precision * scale, -e.cross * scale, e.level_precision * scale
    level, slope = aa * e.level_pull + ab * e.slope_pull, ab * e.level_pull + bb * e.slope_pull
    return Curve(level, slope, aa, ab, bb)


@inlined
def _determinant(e: Evidence) -> float:
    return e.level_precision * e.slope_precision - e.cross**2


@inlined
def log_odds_at(cell: Record, x: float, quirk: float, curve: Curve) -> tuple[float, float, float]:
    """The mean and variance of a price's log-odds, and how far they follow `curve`."""
    level, slope, aa, ab, bb = curve
    trust = 1 / (1 + quirk * cell.weight)
    mean = trust * (level - slope * x) + (1 - trust) * cell.response
    return mean, trust**2 * (aa - 2 * ab * x + bb * x**2) + trust * quirk, trust


@compiled
def fit_curve(
    cells: Records,
    x: Floats,
    log_quirk: float,
    usual: float,
    priors: Priors,
    sweeps: int,
    out: Record,
) -> float:
    """Write one cluster's own evidence to `out`, and return its quirks' new log variance.

    `usual` is the centre of that log variance's prior.
    """
    for sweep in range(sweeps + EXTRA_SWEEPS):
        quirk = math.exp(log_quirk)
        own = _linearise(cells, x, quirk)
        level, slope, aa, ab, bb = moments(plus(prior_evidence(priors), own, 1.0))
        score = information = moved = 0.0
        for k in range(len(x)):
            if cells[k].offered > 0:
                w = cells[k].weight / (1 + quirk * cells[k].weight)
                line = level - slope * x[k]
                residual = cells[k].response - line
                target = min(max(line + quirk * w * residual, -MOST_LOG_ODDS), MOST_LOG_ODDS)
                step = target - cells[k].log_odds
                # Newton's full step can overshoot where nearly everyone or no one buys.
                cells[k].log_odds += step / max(1.0, abs(step))
                moved = max(moved, abs(step))
                known = quirk * w * max(1 - w * (aa - 2 * ab * x[k] + bb * x[k] ** 2), 0.0)
                score += (quirk * (w * residual) ** 2 - known) / 2
                information += known**2 / 2
        if sweep >= sweeps - 1 and moved < SETTLED_STEP:
            break
        log_quirk = log_step(log_quirk, score, information, usual, priors.cluster_log_sd)
        log_quirk = min(log_quirk, MOST_LOG_QUIRK)
    _write(out, own)
    return log_quirk


@inlined
def _linearise(cells: Records, x: Floats, quirk: float) -> Evidence:
    own = Evidence(0.0, 0.0, 0.0, 0.0, 0.0)
    for k in range(len(x)):
        if cells[k].offered > 0:
            chance = sigmoid(cells[k].log_odds)
            weight = cells[k].offered * chance * (1 - chance)
            y = cells[k].log_odds + (cells[k].sold - cells[k].offered * chance) / weight
            cells[k].weight, cells[k].response = weight, y
            sales = Evidence(1.0, -x[k], x[k] ** 2, y, -x[k] * y)
            own = plus(own, sales, weight / (1 + quirk * weight))
    return own


@compiled
def share(evidence: Records, priors: Priors, borrowed: Records) -> None:
    """Write what each cluster's peers say of its curve, each by its chance of being alike."""
    clusters, prior = len(evidence), prior_evidence(priors)
    of_kind = [_blur(read(evidence[c]), priors) for c in range(clusters)]
    fits = [_log_mass(plus(prior, blurred, 1.0)) for blurred in of_kind]
    odds = _log_mass(prior) + math.log(priors.alike / (1 - priors.alike))
    told = [Evidence(0.0, 0.0, 0.0, 0.0, 0.0)] * clusters
    for c in range(clusters):
        mine = plus(prior, of_kind[c], 1.0)
        for peer in range(c + 1, min(c + 1 + PEERS, clusters)):
            together = _log_mass(plus(mine, of_kind[peer], 1.0))
            alike = sigmoid(odds + together - fits[c] - fits[peer])
            told[c] = plus(told[c], of_kind[peer], alike)
            told[peer] = plus(told[peer], of_kind[c], alike)
    for c in range(clusters):
        _write(borrowed[c], _blur(told[c], priors))


@inlined
def _blur(e: Evidence, priors: Priors) -> Evidence:
    """Evidence about a cluster as evidence about its kind, or the other way round."""
    u, v = priors.kind_level_sd**2, priors.kind_slope_sd**2
    a, b, c, d = 1 + e.slope_precision * v, -e.cross * v, -e.cross * u, 1 + e.level_precision * u
    scale = 1 / (a * d - b * c)
    return Evidence(
        scale * (a * e.level_precision + b * e.cross),
        scale * (a * e.cross + b * e.slope_precision),
        scale * (c * e.cross + d * e.slope_precision),
        scale * (a * e.level_pull + b * e.slope_pull),
        scale * (c * e.level_pull + d * e.slope_pull),
    )


@inlined
def _log_mass(e: Evidence) -> float:
    level, slope, _, _, _ = moments(e)
    return (level * e.level_pull + slope * e.slope_pull - math.log(_determinant(e))) / 2
