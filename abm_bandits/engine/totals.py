"""Sums within each run. Their order is fixed, so a block's shape cannot change them."""

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, Records, compiled, in_place
from abm_bandits.learners.tally import TALLY, add_by_arm


def run_totals(
    run_start: Ints, arms: Ints, means: Floats, outcomes: Array, gain: Floats, offset: Floats
) -> tuple[Floats, Floats, Floats]:
    """The expected reward, the reward and each arm's pulls, for each row and run."""
    shape = len(arms), len(run_start) - 1
    totals = np.zeros(shape), np.zeros(shape), np.empty((*shape, len(gain)))
    _add_up(run_start, arms, means, outcomes, gain, offset, np.zeros(len(gain), TALLY), *totals)
    return totals


@in_place
def _add_up(
    run_start: Ints,
    arms: Ints,
    means: Floats,
    outcomes: Array,
    gain: Floats,
    offset: Floats,
    sums: Records,
    expected: Floats,
    reward: Floats,
    pulls: Floats,
) -> None:
    for row in range(len(arms)):
        for run in range(len(run_start) - 1):
            first, last = run_start[run], run_start[run + 1]
            add_by_arm(sums, arms[row, first:last], means[row, first:last])
            for arm in range(len(gain)):
                expected[row, run] += gain[arm] * sums[arm].total + offset[arm] * sums[arm].count
                sums[arm].count = sums[arm].total = 0.0
            add_by_arm(sums, arms[row, first:last], outcomes[row, first:last])
            for arm in range(len(gain)):
                pulls[row, run, arm] = sums[arm].count
                reward[row, run] += gain[arm] * sums[arm].total + offset[arm] * sums[arm].count
                sums[arm].count = sums[arm].total = 0.0


@compiled
def run_means(run_start: Ints, values: Floats) -> Floats:
    """The mean of each row within each run, leaving out NaN."""
    means = np.empty((len(values), len(run_start) - 1))
    for row, run in np.ndindex(means.shape):
        means[row, run] = np.nanmean(values[row, run_start[run] : run_start[run + 1]])
    return means
