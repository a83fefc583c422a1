"""Whether `SpilloverLearner` should follow its regression, or fall back on `pooled`.

The regression is judged by what it earns, not by what it predicts. The fallback is judged by what
it expects of its best arms, less what it has overestimated on its own days.
"""

import math

import numpy as np

from abm_bandits.core.arrays import Floats, Ints, Record, Records, compiled, record_type

SCORE = record_type("mean", "weight", "squared_weight", "latest", "days")
"""A running mean that favours recent days. `latest` is the count of outcomes when it last moved."""
GRACE_DAYS = 4
"""The regression's first days are spent exploring, so it is not judged until they are over.
Tuned."""
RETRY = 2.5
"""A benched regression plays again when the outcomes have grown by this factor."""
RECENCY = 3
"""A day's weight is its time to this power, since both the regression and the fallback improve."""
TRUSTED, DOUBTED = (0.0, 2.0), (0.5, 1.0)
"""The fallback's bonus in standard deviations, and the lead that it needs in standard errors. The
benefit of the doubt goes to the regression until its residuals speak against it."""


@compiled
def mask_mixed(cluster_start: Ints, arms: Ints, outcomes: Floats, mixed: Ints) -> None:
    """Set to NaN the outcomes of clusters with several arms, and mark their runs in `mixed`."""
    clusters = (len(cluster_start) - 1) // len(mixed)
    for cell in range(len(cluster_start) - 1):
        first, last = cluster_start[cell], cluster_start[cell + 1]
        differ = False
        for p in range(first + 1, last):
            differ |= arms[p] != arms[first]
        if differ:
            mixed[cell // clusters] = True
            for p in range(first, last):
                outcomes[p] = np.nan


@compiled
def judge(
    earnings: Records,
    overestimates: Records,
    seen: Floats,
    falling_back: Ints,
    regression: Records,
    posterior: Records,
    values: Floats,
    cluster_start: Ints,
    arms: Ints,
    rewards: Floats,
    mixed: Ints,
) -> None:
    """Score a day, and set `falling_back` for the next. `seen` counts each cluster's outcomes."""
    runs, clusters = seen.shape
    for run in range(runs):
        count = earned = expected = 0.0
        for c in range(clusters):
            first, last = cluster_start[run * clusters + c], cluster_start[run * clusters + c + 1]
            before = count
            for p in range(np.uint64(first), np.uint64(last)):
                if not np.isnan(rewards[p]):
                    count += 1
                    earned += rewards[p]
            seen[run, c] += count - before
            if count > before:
                # This is used only where every cluster had one arm.
                arm = arms[first]
                expected += (count - before) * values[arm] * posterior[run, c, arm].expected
        if count == 0:
            continue
        now = regression[run].count
        if mixed[run] or not falling_back[run]:
            _add(earnings[run], earned / count, count, now)
        elif not np.isnan(expected):
            _add(overestimates[run], (expected - earned) / count, count, now)
        falling_back[run] = _behind(
            earnings[run], overestimates[run], seen[run], regression[run], posterior[run], values
        )


@compiled
def _add(score: Record, mean: float, count: float, now: float) -> None:
    fade = (score.latest / now) ** RECENCY
    score.weight = score.weight * fade + count
    score.squared_weight = score.squared_weight * fade**2 + count
    score.mean += (mean - score.mean) * count / score.weight
    score.latest = now
    score.days += 1


@compiled
def _behind(
    earned: Record,
    overestimate: Record,
    seen: Floats,
    regression: Record,
    posterior: Records,
    values: Floats,
) -> bool:
    if earned.days < GRACE_DAYS or regression.count > RETRY * earned.latest:
        return False
    if np.isnan(posterior[0, 0].expected):
        return regression.misfit > 0
    optimism, margin = DOUBTED if regression.misfit else TRUSTED
    hope = 0.0
    for c in range(len(seen)):
        best = -np.inf
        for k in range(len(values)):
            sd = math.sqrt(posterior[c, k].shared_sd ** 2 + posterior[c, k].own_sd ** 2)
            best = max(best, values[k] * posterior[c, k].expected + optimism * abs(values[k]) * sd)
        hope += best * seen[c] / regression.count
    error = math.sqrt(regression.noise * earned.squared_weight) / earned.weight
    return hope - overestimate.mean > earned.mean + margin * error
