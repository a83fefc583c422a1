"""Whether `network` should follow its regression, or fall back on `pooled`.

The regression is judged by what it earns, not by what it predicts. The fallback is judged by what
it expects of its best arms, less what it has overestimated on its own days.
"""

import math

import numpy as np

from abm_bandits.core.arrays import Floats, Ints, compiled
from abm_bandits.learners.network.spillovers import COUNT, MISFIT, NOISE
from abm_bandits.learners.pooled.hierarchy import EXPECTED, OWN_SD, SHARED_SD

EARNED, OVERESTIMATE = range(2)
"""The two running means of a run."""
MEAN, WEIGHT, SQUARED_WEIGHT, LATEST, DAYS = range(5)
GRACE_DAYS = 4
"""The regression's first days are spent exploring, so it is not judged until they are over."""
RETRY = 2.5
"""A benched regression plays again when the outcomes have grown by this factor."""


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
    scores: Floats,
    seen: Floats,
    falling_back: Ints,
    numbers: Floats,
    posterior: Floats,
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
                expected += (count - before) * values[arm] * posterior[run, c, arm, EXPECTED]
        if count == 0:
            continue
        now = numbers[run, COUNT]
        if mixed[run] or not falling_back[run]:
            _add(scores[run, EARNED], earned / count, count, now)
        elif not np.isnan(expected):
            _add(scores[run, OVERESTIMATE], (expected - earned) / count, count, now)
        falling_back[run] = _behind(scores[run], seen[run], numbers[run], posterior[run], values)


@compiled
def _add(score: Floats, mean: float, count: float, now: float) -> None:
    """Weigh a day by the cube of its time, since both contestants improve."""
    fade = (score[LATEST] / now) ** 3
    score[WEIGHT] = score[WEIGHT] * fade + count
    score[SQUARED_WEIGHT] = score[SQUARED_WEIGHT] * fade**2 + count
    score[MEAN] += (mean - score[MEAN]) * count / score[WEIGHT]
    score[LATEST] = now
    score[DAYS] += 1


@compiled
def _behind(
    scores: Floats, seen: Floats, numbers: Floats, posterior: Floats, values: Floats
) -> bool:
    earned = scores[EARNED]
    if earned[DAYS] < GRACE_DAYS or numbers[COUNT] > RETRY * earned[LATEST]:
        return False
    if np.isnan(posterior[0, 0, EXPECTED]):
        return numbers[MISFIT] > 0
    # The benefit of the doubt goes to the regression until its residuals speak against it.
    optimism, margin = (0.5, 1.0) if numbers[MISFIT] else (0.0, 2.0)
    hope = 0.0
    for c in range(len(seen)):
        best = -np.inf
        for k in range(len(values)):
            sd = math.sqrt(posterior[c, k, SHARED_SD] ** 2 + posterior[c, k, OWN_SD] ** 2)
            best = max(best, values[k] * posterior[c, k, EXPECTED] + optimism * abs(values[k]) * sd)
        hope += best * seen[c] / numbers[COUNT]
    error = math.sqrt(numbers[NOISE] * earned[SQUARED_WEIGHT]) / earned[WEIGHT]
    return hope - scores[OVERESTIMATE, MEAN] > earned[MEAN] + margin * error
