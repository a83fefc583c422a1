"""The hierarchical model of `pooled`, fitted to one run by variational Bayes.

A cluster's mean outcome at an arm is

    the arm's mean + the arm's loading * the cluster's position + a quirk of that pair.

Loadings are near 1 unless the data say otherwise, so a position starts as a cluster's level, and
becomes whatever best tells clusters apart. The variances of positions and of each arm's quirks are
learned too. A round of fitting costs clusters * arms.
"""

import math
from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import Floats, compiled, inlined
from abm_bandits.learners.drawing import log_step

CENTRE, LOADING, CENTRE_VARIANCE, COVARIANCE, LOADING_VARIANCE, LOG_QUIRK = range(6)
"""The fields of an arm."""
EXPECTED, SHARED_SD, OWN_SD, ARM_SD, NOISE = range(5)
"""The posterior of a cell. SHARED_SD multiplies one draw for all of a cluster's arms. ARM_SD is the
part of OWN_SD that any cluster could resolve, and NOISE is the variance of one outcome."""


class Priors(NamedTuple):
    """All are free of the outcomes' scale. Each variance has a log-normal prior."""

    loading_sd: float = 2.0
    position_share: float = 0.7
    """The positions' expected variance, as a share of that between arms."""
    sampled_share: float = 0.8
    """The part of it that falls with a cluster's size, as that of a mean over its units would."""
    position_log_sd: float = 1.5
    quirk_share: float = 0.003
    """The quirks' expected variance, as a share of that between arms and positions."""
    quirk_share_alone: float = 0.35
    """Divided by the number of clusters and added, since few clusters fit any pattern."""
    quirk_log_sd: float = 1.8
    arm_log_sd: float = 0.35
    """How far one arm's log quirk variance strays from the others'."""


@compiled
def fit(
    means: Floats,
    error: Floats,
    scatters: Floats,
    arms: Floats,
    positions: Floats,
    log_spread: Floats,
    priors: Priors,
    sweeps: int,
) -> None:
    """Improve `arms`, `positions` (mean and variance) and `log_spread`, the positions' variance.

    `error` is the sampling variance of each cell's mean, and `scatters` multiplies the variance of
    each cluster's position. Every arm must have an outcome.
    """
    weight = 1 / error
    quirk_share = priors.quirk_share + priors.quirk_share_alone / len(means)
    if np.isnan(log_spread[0]):
        _fit_arms(means, weight, arms, positions, priors)
        log_spread[0] = math.log(priors.position_share * _between_arms(arms))
        arms[:, LOG_QUIRK] = math.log(quirk_share * _between_arms(arms))
    for _ in range(sweeps):
        for k in range(len(arms)):
            quirk = math.exp(arms[k, LOG_QUIRK])
            for c in range(len(means)):
                weight[c, k] = 1 / (quirk + error[c, k])
        _fit_arms(means, weight, arms, positions, priors)
        between = _between_arms(arms)
        spread = math.exp(log_spread[0])
        score, information = _fit_positions(means, weight, arms, positions, spread, scatters)
        centre = math.log(priors.position_share * between)
        log_spread[0] = log_step(log_spread[0], score, information, centre, priors.position_log_sd)
        centre = math.log(quirk_share * (between + math.exp(log_spread[0])))
        _fit_quirks(means, weight, arms, positions, centre, priors)


@compiled
def summarise(means: Floats, error: Floats, arms: Floats, positions: Floats, out: Floats) -> None:
    """Write each cell's posterior, but for NOISE."""
    for k in range(len(arms)):
        quirk = math.exp(arms[k, LOG_QUIRK])
        for c in range(len(means)):
            own = quirk / (quirk + error[c, k])
            fitted = arms[k, CENTRE] + arms[k, LOADING] * positions[c, 0]
            doubt = _line_variance(arms, k, positions[c, 0], positions[c, 1])
            out[c, k, EXPECTED] = fitted + own * (means[c, k] - fitted)
            out[c, k, SHARED_SD] = (1 - own) * arms[k, LOADING] * math.sqrt(positions[c, 1])
            out[c, k, OWN_SD] = math.sqrt((1 - own) * ((1 - own) * doubt + quirk))
            out[c, k, ARM_SD] = (1 - own) * math.sqrt(doubt)


@inlined
def _line_variance(arms: Floats, k: int, position: float, variance: float) -> float:
    """What doubt about an arm's mean and loading adds to a cell's variance."""
    line = arms[k, CENTRE_VARIANCE] + 2 * arms[k, COVARIANCE] * position
    return max(line + arms[k, LOADING_VARIANCE] * (position**2 + variance), 0.0)


@compiled
def _between_arms(arms: Floats) -> float:
    middle = arms[:, CENTRE].mean()
    total = 0.0
    for k in range(len(arms)):
        total += (arms[k, CENTRE] - middle) ** 2 + arms[k, CENTRE_VARIANCE]
    return total / len(arms)


@compiled
def _fit_arms(
    means: Floats, weight: Floats, arms: Floats, positions: Floats, priors: Priors
) -> None:
    """For each arm, a weighted regression of its cells on the positions."""
    for k in range(len(arms)):
        mass = x = y = 0.0
        for c in range(len(means)):
            mass += weight[c, k]
            x += weight[c, k] * positions[c, 0]
            y += weight[c, k] * means[c, k]
        x, y = x / mass, y / mass
        xx = xy = 1 / priors.loading_sd**2
        for c in range(len(means)):
            xx += weight[c, k] * ((positions[c, 0] - x) ** 2 + positions[c, 1])
            xy += weight[c, k] * (positions[c, 0] - x) * (means[c, k] - y)
        arms[k, LOADING], arms[k, CENTRE] = xy / xx, y - x * xy / xx
        arms[k, CENTRE_VARIANCE] = 1 / mass + x * x / xx
        arms[k, COVARIANCE], arms[k, LOADING_VARIANCE] = -x / xx, 1 / xx


@compiled
def _fit_positions(
    means: Floats, weight: Floats, arms: Floats, positions: Floats, spread: float, scatters: Floats
) -> tuple[float, float]:
    """Returns the score and information of the logarithm of `spread`."""
    score = information = shift = seen = 0.0
    for c in range(len(means)):
        precision = pull = 0.0
        for k in range(len(arms)):
            loading, gap = arms[k, LOADING], means[c, k] - arms[k, CENTRE]
            precision += weight[c, k] * (loading**2 + arms[k, LOADING_VARIANCE])
            pull += weight[c, k] * (loading * gap - arms[k, COVARIANCE])
        prior = spread * scatters[c]
        variance = prior / (1 + prior * precision)
        positions[c, 0], positions[c, 1] = pull * variance, variance
        known = precision * variance
        score += (positions[c, 0] ** 2 / prior - known) / 2
        information += known**2 / 2
        shift += positions[c, 0] / scatters[c]
        seen += (precision > 0) / scatters[c]
    # Moving all positions against the arms' means changes no fit, so the sweeps alone would crawl.
    shift /= seen
    for c in range(len(means)):
        if positions[c, 1] < spread * scatters[c]:
            positions[c, 0] -= shift
    for k in range(len(arms)):
        arms[k, CENTRE] += shift * arms[k, LOADING]
    return score, information


@compiled
def _fit_quirks(
    means: Floats, weight: Floats, arms: Floats, positions: Floats, centre: float, priors: Priors
) -> None:
    trust = (priors.arm_log_sd / priors.quirk_log_sd) ** 2
    common = (arms[:, LOG_QUIRK].sum() + trust * centre) / (len(arms) + trust)
    for k in range(len(arms)):
        quirk, loading = math.exp(arms[k, LOG_QUIRK]), arms[k, LOADING]
        score = information = 0.0
        for c in range(len(means)):
            position, variance, w = positions[c, 0], positions[c, 1], weight[c, k]
            residual = means[c, k] - arms[k, CENTRE] - loading * position
            doubt = _line_variance(arms, k, position, variance) + loading**2 * variance
            # The part of a cell that the fit has used up says nothing of its quirk.
            known = quirk * w * max(1 - w * doubt, 0.0)
            score += (quirk * (w * residual) ** 2 - known) / 2
            information += known**2 / 2
        arms[k, LOG_QUIRK] = log_step(
            arms[k, LOG_QUIRK], score, information, common, priors.arm_log_sd
        )
