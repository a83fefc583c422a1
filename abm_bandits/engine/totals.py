"""Sums within each run. Their order is fixed, so a block's shape cannot change them."""

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled
from abm_bandits.learners.tally import TALLY, add_by_arm


@compiled
def run_totals(
    run_start: Ints, arms: Ints, means: Floats, outcomes: Array, gain: Floats, offset: Floats
) -> tuple[Floats, Floats, Floats]:
    """Expected reward for each row of `means`; reward and pulls for each row of `outcomes`."""
    runs, played = len(run_start) - 1, len(outcomes)
    expected, reward = np.zeros((len(means), runs)), np.zeros((played, runs))
    pulls, sums = np.empty((played, runs, len(gain))), np.zeros(len(gain), TALLY)
    for row in range(len(means)):
        for run in range(runs):
            first, last = run_start[run], run_start[run + 1]
            add_by_arm(sums, arms[row, first:last], means[row, first:last])
            for arm in range(len(gain)):
                expected[row, run] += gain[arm] * sums[arm].total + offset[arm] * sums[arm].count
                sums[arm].count = sums[arm].total = 0.0
            if row < played:
                add_by_arm(sums, arms[row, first:last], outcomes[row, first:last])
                for arm in range(len(gain)):
                    pulls[row, run, arm] = sums[arm].count
                    reward[row, run] += gain[arm] * sums[arm].total + offset[arm] * sums[arm].count
                    sums[arm].count = sums[arm].total = 0.0
    return expected, reward, pulls


@compiled
def run_means(run_start: Ints, values: Floats) -> Floats:
    """The mean of each row within each run, leaving out NaN."""
    means = np.empty((len(values), len(run_start) - 1))
    for row, run in np.ndindex(means.shape):
        means[row, run] = np.nanmean(values[row, run_start[run] : run_start[run + 1]])
    return means
