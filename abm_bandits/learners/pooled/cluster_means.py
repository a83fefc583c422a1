"""Each cluster's mean outcome at each arm, and the noise in it, for `pooled`."""

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled

COUNT, MEAN, DAYS, SCATTER = range(4)
"""The fields of a cell, which holds a cluster's outcomes at an arm. SCATTER is between days."""
GIVEN = 2
"""One day's cell has COUNT, MEAN, and the units given the arm, with an outcome or without."""
FEWEST_SPARE = 3
"""Real outcomes beyond one for each arm that are needed before the noise can be judged."""


@compiled
def sum_day(
    within: Floats, cluster_start: Ints, arms: Ints, outcomes: Array, today: Floats
) -> Floats:
    """Fill `today`, which starts as zeros, skipping NaN. Returns each run's count of outcomes."""
    runs, clusters, arm_count = today.shape[:3]
    # For each arm: the first outcome, and the sum and squares of distances from it.
    added, sums = np.zeros(runs), np.zeros((arm_count, 3))
    for run in range(runs):
        for c in range(clusters):
            first, last = cluster_start[run * clusters + c], cluster_start[run * clusters + c + 1]
            for p in range(np.uint64(first), np.uint64(last)):
                k, outcome = np.uint16(arms[p]), 1.0 * outcomes[p]
                today[run, c, k, GIVEN] += 1
                if not np.isnan(outcome):
                    if today[run, c, k, COUNT] == 0:
                        sums[k, 0], sums[k, 1], sums[k, 2] = outcome, 0.0, 0.0
                    today[run, c, k, COUNT] += 1
                    sums[k, 1] += outcome - sums[k, 0]
                    sums[k, 2] += (outcome - sums[k, 0]) ** 2
            for a in range(arm_count):
                count = today[run, c, a, COUNT]
                if count > 0:
                    within[run, 0] += sums[a, 2] - sums[a, 1] ** 2 / count
                    within[run, 1] += count - 1
                    added[run] += count
                    today[run, c, a, MEAN] = sums[a, 0] + sums[a, 1] / count
    return added


@compiled
def merge(cells: Floats, today: Floats) -> None:
    """Add a day to the cells. Both have a row for each run, cluster and arm."""
    for i in range(len(cells)):
        count = today[i, COUNT]
        if count > 0:
            before, gap = cells[i, COUNT], today[i, MEAN] - cells[i, MEAN]
            share = count / (before + count)
            cells[i, COUNT] += count
            cells[i, MEAN] += share * gap
            cells[i, DAYS] += 1
            cells[i, SCATTER] += before * share * gap**2


@compiled
def write_sizes(cells: Floats, sizes: Floats) -> None:
    """Each of a run's clusters' outcomes a day, over the mean of those seen, or 1 if unseen."""
    total = seen = 0.0
    for c in range(len(cells)):
        count = days = 0.0
        for k in range(cells.shape[1]):
            count += cells[c, k, COUNT]
            days += cells[c, k, DAYS]
        sizes[c] = count / max(days, 1.0)
        total += sizes[c]
        seen += days > 0
    for c in range(len(cells)):
        sizes[c] = sizes[c] * seen / total if sizes[c] > 0 else 1.0


@compiled
def estimate_noise(cells: Floats, within: Floats, binary: bool, noise: Floats) -> bool:
    """Write the variance of one outcome in each of a run's cells, or return False if too early."""
    totals = _arm_totals(cells)
    if totals[:, COUNT].min() == 0:
        return False
    if not binary:
        return _real_noise(cells, totals, within, noise)
    for k in range(len(totals)):
        usual = (totals[k, COUNT] * totals[k, MEAN] + 1) / (totals[k, COUNT] + 2)
        for c in range(len(cells)):
            count = cells[c, k, COUNT]
            chance = (count * cells[c, k, MEAN] + 8 * usual) / (count + 8)
            noise[c, k] = chance * (1 - chance)
    return True


@compiled
def _arm_totals(cells: Floats) -> Floats:
    """One cell for each arm, in which DAYS counts the degrees of freedom of SCATTER."""
    totals = np.zeros(cells.shape[1:])
    for c in range(len(cells)):
        for k in range(len(totals)):
            totals[k, COUNT] += cells[c, k, COUNT]
            totals[k, MEAN] += cells[c, k, COUNT] * cells[c, k, MEAN]
            totals[k, DAYS] += max(cells[c, k, DAYS] - 1, 0)
            totals[k, SCATTER] += cells[c, k, SCATTER]
    for k in range(len(totals)):
        totals[k, MEAN] /= totals[k, COUNT]
    return totals


@compiled
def _real_noise(cells: Floats, totals: Floats, within: Floats, noise: Floats) -> bool:
    """Noise is measured between a cell's days.

    That leaves out lasting differences between its units, and takes in shocks that they share. A
    cell with few days leans on its arm, an arm on all arms, and those on the scatter within days
    and overall.
    """
    count = totals[:, COUNT].sum()
    middle = (totals[:, COUNT] * totals[:, MEAN]).sum() / count
    repeats, between_days = totals[:, DAYS].sum(), totals[:, SCATTER].sum()
    overall = within[0] + between_days
    for c in range(len(cells)):
        for k in range(len(totals)):
            overall += cells[c, k, COUNT] * (cells[c, k, MEAN] - middle) ** 2
    if count < len(totals) + FEWEST_SPARE or overall <= count * (1e-14 * middle) ** 2:
        return False
    lean = min(within[1], 10.0)
    common = between_days + lean * within[0] / max(within[1], 1.0) + overall / (count - 1)
    common /= repeats + lean + 1
    for k in range(len(totals)):
        usual = (totals[k, SCATTER] + 10 * common) / (totals[k, DAYS] + 10)
        for c in range(len(cells)):
            freedom = max(cells[c, k, DAYS] - 1, 0) + 20
            noise[c, k] = (cells[c, k, SCATTER] + 20 * usual) / freedom
    return True
