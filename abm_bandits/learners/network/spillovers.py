"""The regression of `network`, fitted to one run.

A unit's reward is

    direct[own arm] + spillover . exposure + the unit's lasting effect + noise,

where exposure is either the share or the count of its neighbours on each arm. Both forms are
fitted, and the likelier is used. Unit effects are random effects: without them, a baseline that
goes with a unit's place in the network would pass for spillover.
"""

import math
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Floats, Ints, compiled, inlined
from abm_bandits.networks.links import Links

BY_SHARE, BY_COUNT = range(2)
COUNT, ORIGIN, SQUARES, FITTED_AT, NOISE, UNIT_RATIO, FORM, MISFIT = range(8)
"""A run's numbers. Rewards are measured from ORIGIN, and UNIT_RATIO is the variance of unit
effects over that of the noise."""
PRIOR_SDS = 1.5
"""An effect's prior standard deviation, in standard deviations of the rewards."""


@compiled
def record(
    numbers: Floats,
    gram: Floats,
    unit_sums: Floats,
    links: Links,
    typical: float,
    unit: Ints,
    run_start: Ints,
    arms: Ints,
    rewards: Floats,
) -> None:
    """Add a day to every run's sums, skipping NaN rewards. Counts are in units of `typical`.

    For each form, `gram` has the upper triangle of X'X and then the column X'y. A row of
    `unit_sums` has a unit's total own arms, shares, counts, rewards and days.
    """
    exposure = np.zeros(gram.shape[2] // 2)
    listed = np.empty(len(exposure) + 1, np.uint16)
    link_start = np.searchsorted(links.me, run_start)
    for run in range(len(numbers)):
        first, last = run_start[run], run_start[run + 1]
        if numbers[run, COUNT] == 0 and last > first:
            numbers[run, ORIGIN] = np.nanmean(rewards[first:last])
        sums = numbers[run], gram[run], unit_sums[run]
        span = np.uint64(first), np.uint64(last), np.uint64(link_start[run])
        _record_run(sums, links, typical, unit, span, arms, rewards, exposure, listed)


@inlined
def _record_run(
    sums: tuple[Floats, Floats, Floats],
    links: Links,
    typical: float,
    unit: Ints,
    span: tuple[Any, Any, Any],
    arms: Ints,
    rewards: Floats,
    exposure: Floats,
    listed: Ints,
) -> None:
    """A unit costs the square of how many arms its neighbours have, whatever the number of arms."""
    (numbers, gram, unit_sums), (me, other, weight, strength) = sums, links
    first, last, link = span
    count, origin, observed, squares = np.uint16(len(exposure)), numbers[ORIGIN], 0, 0.0
    by_count, target = 1 / typical, count + count
    for p in range(first, last):
        found = 0
        while link < len(me) and me[link] == p:
            k, w = np.uint16(arms[other[link]]), weight[link] if len(weight) else 1.0
            listed[found] = k
            found += (exposure[k] == 0) & (w > 0)
            exposure[k] += w
            link += np.uint64(1)
        y, own, u = rewards[p] - origin, np.uint16(arms[p]), np.uint64(unit[p])
        if not np.isnan(y):
            observed += 1
            squares += y * y
            unit_sums[u, own] += 1
            unit_sums[u, -2] += y
            unit_sums[u, -1] += 1
            for form in range(2):
                gram[form, own, own] += 1
                gram[form, own, target] += y
            by_share = 1 / strength[p]
            for i in range(found):
                row = count + listed[i]
                share, tally = exposure[listed[i]] * by_share, exposure[listed[i]] * by_count
                unit_sums[u, row] += share
                unit_sums[u, count + row] += tally
                gram[BY_SHARE, own, row] += share
                gram[BY_COUNT, own, row] += tally
                gram[BY_SHARE, row, target] += share * y
                gram[BY_COUNT, row, target] += tally * y
                for j in range(found):
                    gram[BY_SHARE, row, count + listed[j]] += share * exposure[listed[j]] * by_share
                    gram[BY_COUNT, row, count + listed[j]] += tally * exposure[listed[j]] * by_count
        for i in range(found):
            exposure[listed[i]] = 0.0
    numbers[COUNT] += observed
    numbers[SQUARES] += squares


@compiled
def fit(
    numbers: Floats, gram: Floats, unit_sums: Floats, cluster: Ints, mean: Floats, root: Floats
) -> None:
    """Write the effects' posterior `mean`, and `root`, an upper Cholesky factor of its precision.

    They stay as they are while all rewards are equal, since those give no scale.
    """
    size, count = len(mean), numbers[COUNT]
    variance = numbers[SQUARES] / count - (unit_sums[:, -2].sum() / count) ** 2
    if not variance > 1e-12 * numbers[SQUARES] / count + (1e-14 * numbers[ORIGIN]) ** 2:
        return
    if numbers[NOISE] == 0:
        numbers[NOISE] = variance
    for _ in range(1 if count < 1.3 * numbers[FITTED_AT] else 3):
        ridge, best = numbers[NOISE] / (PRIOR_SDS**2 * variance), np.inf
        for form in range(2):
            system = _system(numbers, gram[form], unit_sums, form, ridge)
            _factorise(system)
            surprise = system[size, size] / numbers[NOISE]
            for i in range(size):
                surprise += 2 * math.log(system[i, i])
            # The margin keeps rounding from choosing between forms that are the same.
            if surprise < best - 1e-3:
                best, numbers[FORM] = surprise, form
                for i in range(size):
                    mean[i] = system[i, size]
                    for j in range(size):
                        root[i, j] = system[i, j]
        solve(root, mean)
        scale = math.sqrt(numbers[NOISE])
        _judge(numbers, gram[int(numbers[FORM])], unit_sums, cluster, mean, variance)
        for i in range(size):
            for j in range(size):
                root[i, j] /= scale
    numbers[FITTED_AT] = count


@compiled
def solve(root: Floats, vector: Floats) -> None:
    """Replace `vector` by `inverse(root) @ vector`, for an upper triangular `root`."""
    for i in range(len(vector) - 1, -1, -1):
        total = vector[i]
        for j in range(i + 1, len(vector)):
            total -= root[i, j] * vector[j]
        vector[i] = total / root[i, i]


@compiled
def _system(numbers: Floats, gram: Floats, unit_sums: Floats, form: int, ridge: float) -> Floats:
    """The upper triangle of [X y]' W [X y], where W takes out the unit effects."""
    size, ratio = len(gram), numbers[UNIT_RATIO]
    system, x = np.zeros((size + 1, size + 1)), np.empty(size + 1)
    for i in range(size):
        for j in range(i, size + 1):
            system[i, j] = gram[i, j] + ridge * (i == j)
    system[size, size] = numbers[SQUARES]
    for u in range(len(unit_sums) if ratio > 0 else 0):
        for k in range(size // 2):
            x[k], x[size // 2 + k] = unit_sums[u, k], unit_sums[u, (1 + form) * size // 2 + k]
        x[size] = unit_sums[u, -2]
        shrink = ratio / (1 + ratio * unit_sums[u, -1])
        for i in range(size + 1):
            if x[i] != 0:
                for j in range(i, size + 1):
                    system[i, j] -= shrink * x[i] * x[j]
    return system


@compiled
def _factorise(system: Floats) -> None:
    """Cholesky in place, but for the last entry, which is left as the residual sum of squares."""
    size = len(system)
    for i in range(size - 1):
        pivot = math.sqrt(max(system[i, i], 1e-12))
        for j in range(i + 1, size):
            system[i, j] /= pivot
        system[i, i] = pivot
        for row in range(i + 1, size):
            for j in range(row, size):
                system[row, j] -= system[i, row] * system[i, j]


@compiled
def _judge(
    numbers: Floats, gram: Floats, unit_sums: Floats, cluster: Ints, mean: Floats, variance: float
) -> None:
    """Estimate the noise and the unit effects, and test whether residuals last."""
    size, count, arms = len(mean), numbers[COUNT], len(mean) // 2
    squares = numbers[SQUARES]
    for i in range(size):
        squares += mean[i] * (mean[i] * gram[i, i] - 2 * gram[i, size])
        for j in range(i + 1, size):
            squares += 2 * mean[i] * mean[j] * gram[i, j]
    by_cluster, exposed = np.zeros((cluster.max() + 1, 2)), (1 + int(numbers[FORM])) * arms
    between = units = excess = weights = 0.0
    for u in range(len(unit_sums)):
        residual, days = unit_sums[u, -2], unit_sums[u, -1]
        if days > 0:
            for k in range(arms):
                residual -= unit_sums[u, k] * mean[k] + unit_sums[u, exposed + k] * mean[arms + k]
            between += residual**2 / days
            units += 1
            weight = (days / (1 + days * numbers[UNIT_RATIO])) ** 2
            excess += weight * ((residual / days) ** 2 - numbers[NOISE] / days)
            weights += weight
            by_cluster[cluster[u], 0] += residual
            by_cluster[cluster[u], 1] += days
    overall = (squares + 2 * variance) / (max(count - size, 0) + 2)
    noise = max((squares - between + 10 * overall) / (count - units + 10), 1e-6 * variance)
    numbers[NOISE], numbers[UNIT_RATIO] = noise, min(max(excess / weights / noise, 0.0), 1e3)
    between_clusters = clusters = 0.0
    for c in range(len(by_cluster)):
        if by_cluster[c, 1] > 0:
            between_clusters += by_cluster[c, 0] ** 2 / by_cluster[c, 1]
            clusters += 1
    numbers[MISFIT] = _too_large(between / noise, units) or _too_large(
        between_clusters / noise, clusters
    )


@compiled
def _too_large(chi_square: float, freedom: float) -> bool:
    """Whether it passes a bound that chance alone passes less than once in exp(8) times."""
    return chi_square > freedom + 2 * math.sqrt(8 * freedom) + 16
