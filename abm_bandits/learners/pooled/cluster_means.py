"""Each cluster's mean outcome at each arm, and the noise in it, for `pooled`."""

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, Record, Records, compiled, record_type
from abm_bandits.learners.tally import TALLY

CELL = record_type("count", "mean", "days", "scatter")
"""A cluster's outcomes at an arm. `scatter` is between days."""
DAY_CELL = record_type("count", "mean", "given")
"""The same for one day. `given` counts the units given the arm, with an outcome or without."""
WITHIN = record_type("scatter", "freedom")
"""A run's scatter within its cells' days, and the degrees of freedom in it."""
FEWEST_SPARE = 3
"""Real outcomes beyond one for each arm that are needed before the noise can be judged."""
ARM_OUTCOMES = 8
"""A cell's chance of a success leans on its arm's, as on this many more outcomes."""
ARM_DAYS, COMMON_DAYS, WITHIN_DAYS = 20, 10, 10.0
"""As on so many more days, a cell's noise leans on its arm's, an arm's on that of all arms, and
that on the scatter within days."""


@compiled
def sum_day(
    within: Records, cluster_start: Ints, arms: Ints, outcomes: Array, today: Records
) -> Floats:
    """Fill `today`, which starts as zeros, skipping NaN. Returns each run's count of outcomes."""
    runs, clusters, arm_count = today.shape
    added, sums = np.zeros(runs), np.zeros(arm_count, TALLY)
    for run in range(runs):
        for c in range(clusters):
            first, last = cluster_start[run * clusters + c], cluster_start[run * clusters + c + 1]
            for p in range(np.uint64(first), np.uint64(last)):
                k, outcome = np.uint16(arms[p]), 1.0 * outcomes[p]
                cell, tally = today[run, c, k], sums[k]
                cell.given += 1
                if not np.isnan(outcome):
                    # Here the total too is of distances from the first outcome.
                    if cell.count == 0:
                        tally.origin, tally.total, tally.squares = outcome, 0.0, 0.0
                    cell.count += 1
                    tally.total += outcome - tally.origin
                    tally.squares += (outcome - tally.origin) ** 2
            for a in range(arm_count):
                cell, tally = today[run, c, a], sums[a]
                if cell.count > 0:
                    within[run].scatter += tally.squares - tally.total**2 / cell.count
                    within[run].freedom += cell.count - 1
                    added[run] += cell.count
                    cell.mean = tally.origin + tally.total / cell.count
    return added


@compiled
def merge(cells: Records, today: Records) -> None:
    """Add a day to the cells. Both are flat, with an entry for each run, cluster and arm."""
    for i in range(len(cells)):
        count = today[i].count
        if count > 0:
            before, gap = cells[i].count, today[i].mean - cells[i].mean
            share = count / (before + count)
            cells[i].count += count
            cells[i].mean += share * gap
            cells[i].days += 1
            cells[i].scatter += before * share * gap**2


@compiled
def write_sizes(cells: Records, sizes: Floats) -> None:
    """Each of a run's clusters' outcomes a day, over the mean of those seen, or 1 if unseen."""
    total = seen = 0.0
    for c in range(len(cells)):
        count = days = 0.0
        for k in range(cells.shape[1]):
            count += cells[c, k].count
            days += cells[c, k].days
        sizes[c] = count / max(days, 1.0)
        total += sizes[c]
        seen += days > 0
    for c in range(len(cells)):
        sizes[c] = sizes[c] * seen / total if sizes[c] > 0 else 1.0


@compiled
def estimate_noise(cells: Records, within: Record, binary: bool, noise: Floats) -> bool:
    """Write the variance of one outcome in each of a run's cells, or return False if too early."""
    totals = _arm_totals(cells)
    if totals["count"].min() == 0:
        return False
    if not binary:
        return _real_noise(cells, totals, within, noise)
    for k in range(len(totals)):
        usual = (totals[k].count * totals[k].mean + 1) / (totals[k].count + 2)
        for c in range(len(cells)):
            count = cells[c, k].count
            chance = (count * cells[c, k].mean + ARM_OUTCOMES * usual) / (count + ARM_OUTCOMES)
            noise[c, k] = chance * (1 - chance)
    return True


@compiled
def _arm_totals(cells: Records) -> Records:
    """One cell for each arm, in which `days` counts the degrees of freedom of `scatter`."""
    totals = np.zeros(cells.shape[1], CELL)
    for c in range(len(cells)):
        for k in range(len(totals)):
            totals[k].count += cells[c, k].count
            totals[k].mean += cells[c, k].count * cells[c, k].mean
            totals[k].days += max(cells[c, k].days - 1, 0)
            totals[k].scatter += cells[c, k].scatter
    for k in range(len(totals)):
        totals[k].mean /= totals[k].count
    return totals


@compiled
def _real_noise(cells: Records, totals: Records, within: Record, noise: Floats) -> bool:
    """Noise is measured between a cell's days.

    That leaves out lasting differences between its units, and takes in shocks that they share. A
    cell with few days leans on its arm, an arm on all arms, and those on the scatter within days
    and overall.
    """
    count = totals["count"].sum()
    middle = (totals["count"] * totals["mean"]).sum() / count
    repeats, between_days = totals["days"].sum(), totals["scatter"].sum()
    overall = within.scatter + between_days
    for c in range(len(cells)):
        for k in range(len(totals)):
            overall += cells[c, k].count * (cells[c, k].mean - middle) ** 2
    if count < len(totals) + FEWEST_SPARE or overall <= count * (1e-14 * middle) ** 2:
        return False
    lean = min(within.freedom, WITHIN_DAYS)
    common = between_days + lean * within.scatter / max(within.freedom, 1.0) + overall / (count - 1)
    common /= repeats + lean + 1
    for k in range(len(totals)):
        usual = (totals[k].scatter + COMMON_DAYS * common) / (totals[k].days + COMMON_DAYS)
        for c in range(len(cells)):
            freedom = max(cells[c, k].days - 1, 0) + ARM_DAYS
            noise[c, k] = (cells[c, k].scatter + ARM_DAYS * usual) / freedom
    return True
