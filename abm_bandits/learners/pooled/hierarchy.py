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

from abm_bandits.core.arrays import Floats, Record, Records, compiled, inlined, record_type
from abm_bandits.learners.drawing import log_step

ARM_FIT = record_type(
    "centre", "loading", "centre_variance", "covariance", "loading_variance", "log_quirk"
)
"""An arm's mean and loading, the doubt about the two, and the log variance of its quirks."""
POSITION = record_type("mean", "variance")
POSTERIOR = record_type("expected", "shared_sd", "own_sd", "arm_sd", "noise")
"""A cell's. `shared_sd` multiplies one draw for all of a cluster's arms. `arm_sd` is the part of
`own_sd` that any cluster could resolve, and `noise` is the variance of one outcome."""


class Priors(NamedTuple):
    """Tuned, and free of the outcomes' scale. Each variance has a log-normal prior."""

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
    arms: Records,
    positions: Records,
    log_spread: Floats,
    priors: Priors,
    sweeps: int,
) -> None:
    """Improve `arms`, `positions` and `log_spread`, the positions' variance.

    `error` is the sampling variance of each cell's mean, and `scatters` multiplies the variance of
    each cluster's position. Every arm must have an outcome.
    """
    weight = 1 / error
    quirk_share = priors.quirk_share + priors.quirk_share_alone / len(means)
    if np.isnan(log_spread[0]):
        _fit_arms(means, weight, arms, positions, priors)
        log_spread[0] = math.log(priors.position_share * _between_arms(arms))
        arms["log_quirk"][:] = math.log(quirk_share * _between_arms(arms))
    for _ in range(sweeps):
        for k in range(len(arms)):
            quirk = math.exp(arms[k].log_quirk)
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
def summarise(
    means: Floats, error: Floats, arms: Records, positions: Records, out: Records
) -> None:
    """Write each cell's posterior, but for its noise."""
    for k in range(len(arms)):
        quirk = math.exp(arms[k].log_quirk)
        for c in range(len(means)):
            own = quirk / (quirk + error[c, k])
            fitted = arms[k].centre + arms[k].loading * positions[c].mean
            doubt = _line_variance(arms[k], positions[c])
            out[c, k].expected = fitted + own * (means[c, k] - fitted)
            out[c, k].shared_sd = (1 - own) * arms[k].loading * math.sqrt(positions[c].variance)
            out[c, k].own_sd = math.sqrt((1 - own) * ((1 - own) * doubt + quirk))
            out[c, k].arm_sd = (1 - own) * math.sqrt(doubt)


@inlined
def _line_variance(arm: Record, position: Record) -> float:
    """What doubt about an arm's mean and loading adds to a cell's variance."""
    line = arm.centre_variance + 2 * arm.covariance * position.mean
    return max(line + arm.loading_variance * (position.mean**2 + position.variance), 0.0)


@compiled
def _between_arms(arms: Records) -> float:
    middle = arms["centre"].mean()
    total = 0.0
    for k in range(len(arms)):
        total += (arms[k].centre - middle) ** 2 + arms[k].centre_variance
    return total / len(arms)


@compiled
def _fit_arms(
    means: Floats, weight: Floats, arms: Records, positions: Records, priors: Priors
) -> None:
    """For each arm, a weighted regression of its cells on the positions."""
    for k in range(len(arms)):
        mass = x = y = 0.0
        for c in range(len(means)):
            mass += weight[c, k]
            x += weight[c, k] * positions[c].mean
            y += weight[c, k] * means[c, k]
        x, y = x / mass, y / mass
        xx = xy = 1 / priors.loading_sd**2
        for c in range(len(means)):
            xx += weight[c, k] * ((positions[c].mean - x) ** 2 + positions[c].variance)
            xy += weight[c, k] * (positions[c].mean - x) * (means[c, k] - y)
        arms[k].loading, arms[k].centre = xy / xx, y - x * xy / xx
        arms[k].centre_variance = 1 / mass + x * x / xx
        arms[k].covariance, arms[k].loading_variance = -x / xx, 1 / xx


@compiled
def _fit_positions(
    means: Floats,
    weight: Floats,
    arms: Records,
    positions: Records,
    spread: float,
    scatters: Floats,
) -> tuple[float, float]:
    """Returns the score and information of the logarithm of `spread`."""
    score = information = shift = seen = 0.0
    for c in range(len(means)):
        precision = pull = 0.0
        for k in range(len(arms)):
            loading, gap = arms[k].loading, means[c, k] - arms[k].centre
            precision += weight[c, k] * (loading**2 + arms[k].loading_variance)
            pull += weight[c, k] * (loading * gap - arms[k].covariance)
        prior = spread * scatters[c]
        variance = prior / (1 + prior * precision)
        positions[c].mean, positions[c].variance = pull * variance, variance
        known = precision * variance
        score += (positions[c].mean ** 2 / prior - known) / 2
        information += known**2 / 2
        shift += positions[c].mean / scatters[c]
        seen += (precision > 0) / scatters[c]
    # Moving all positions against the arms' means changes no fit, so the sweeps alone would crawl.
    shift /= seen
    for c in range(len(means)):
        if positions[c].variance < spread * scatters[c]:
            positions[c].mean -= shift
    for k in range(len(arms)):
        arms[k].centre += shift * arms[k].loading
    return score, information


@compiled
def _fit_quirks(
    means: Floats, weight: Floats, arms: Records, positions: Records, centre: float, priors: Priors
) -> None:
    trust = (priors.arm_log_sd / priors.quirk_log_sd) ** 2
    common = (arms["log_quirk"].sum() + trust * centre) / (len(arms) + trust)
    for k in range(len(arms)):
        quirk, loading = math.exp(arms[k].log_quirk), arms[k].loading
        score = information = 0.0
        for c in range(len(means)):
            position, variance, w = positions[c].mean, positions[c].variance, weight[c, k]
            residual = means[c, k] - arms[k].centre - loading * position
            doubt = _line_variance(arms[k], positions[c]) + loading**2 * variance
            # The part of a cell that the fit has used up says nothing of its quirk.
            known = quirk * w * max(1 - w * doubt, 0.0)
            score += (quirk * (w * residual) ** 2 - known) / 2
            information += known**2 / 2
        arms[k].log_quirk = log_step(
            arms[k].log_quirk, score, information, common, priors.arm_log_sd
        )
