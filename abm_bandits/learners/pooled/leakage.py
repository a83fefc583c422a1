"""What an arm does to other clusters, which `pooled` learns without seeing a link.

A cluster's outcome also moves with the arms of the units outside it, by

    leak . (their shares of the arms - the shares if they all had the cluster's own arm).

The difference in brackets is the cluster's exposure. Take that term out, and a cell's mean is what
the cluster would get if everyone had the arm. Where influence is mutual, that is also what the arm
is worth to the whole population, harm to other clusters included.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Records, compiled, inlined, record_type

MOST_ARMS = 12
"""With more arms, or with one cluster, no leak is fitted."""
WIDTHS = np.array([1e-9, 0.4, 1.2, 3.6, 10.8])
CHANCES = np.array([0.5, 0.42, 0.066, 0.012, 0.002])
"""The leaks' prior is a mixture of Gaussians this wide, in standard errors of a day's mean outcome.
So a test for a small leak costs little more than noise does, and a large leak shows untested.
Tuned."""
REFIT_GROWTH = 1.1
"""The leaks are refitted when the outcomes, or the variety in exposure, grow by this factor."""
CALM_DAYS = 5
"""The estimate of shared shocks starts as if from this many days without one."""

PROGRESS = record_type("updates", "outcomes", "repeats", "outcomes_fitted", "variety_fitted")
"""A run's counts. `repeats` are the days in `Leakage.by_day`."""


class Leakage(NamedTuple):
    """Each array's first axis is the run. The axes of leaks are empty where none is fitted."""

    exposure: Floats
    """Each cell's mean exposure."""
    by_cell: Floats
    """Products of exposures and outcome around their cells' means."""
    by_day: Floats
    """The same products, of each day's sums over its cells."""
    counts: Records
    leak: Floats
    """The posterior mean."""
    doubt: Floats
    """Times a Gaussian vector, it gives a posterior draw of the error in the arms' means."""

    @classmethod
    def start(cls, runs: int, clusters: int, arms: int) -> Self:
        leaks = arms if clusters > 1 and arms <= MOST_ARMS else 0
        return cls(
            exposure=np.zeros((runs, clusters, arms, leaks)),
            by_cell=np.zeros((runs, leaks + 1, leaks + 1)),
            by_day=np.zeros((runs, leaks + 1, leaks + 1)),
            counts=np.zeros(runs, PROGRESS),
            leak=np.zeros((runs, leaks)),
            doubt=np.zeros((runs, arms, leaks)),
        )


@compiled
def record_exposure(leakage: Leakage, cells: Records, today: Records) -> None:
    """Add a day, which `cells` does not hold yet."""
    leaks = leakage.leak.shape[1]
    given, gap, total = np.empty(leaks), np.empty(leaks + 1), np.empty(leaks + 1)
    for run in range(len(cells) if leaks else 0):
        exposure, by_cell, day = leakage.exposure[run], leakage.by_cell[run], today[run]
        given[:], total[:], outcomes, weights = 0.0, 0.0, 0.0, 0.0
        for c in range(len(day)):
            for k in range(leaks):
                given[k] += day[c, k].given
        for c in range(len(day)):
            for k in range(leaks):
                count, before = day[c, k].count, cells[run, c, k].count
                if count == 0:
                    continue
                _expose(given, day, c, k, gap)
                share = count / (before + count)
                gap[leaks] = day[c, k].mean - cells[run, c, k].mean
                for j in range(leaks):
                    gap[j] -= exposure[c, k, j]
                    exposure[c, k, j] += share * gap[j]
                _add_square(by_cell, gap, before * share)
                for j in range(leaks + 1):
                    total[j] += before * share * gap[j]
                outcomes += count
                weights += before * share
        leakage.counts[run].updates += outcomes > 0
        leakage.counts[run].outcomes += outcomes
        if weights > 0:
            leakage.counts[run].repeats += 1
            _add_square(leakage.by_day[run], total, 1 / weights)


@inlined
def _expose(given: Floats, day: Records, c: int, arm: int, exposure: Floats) -> None:
    outside = 0.0
    for k in range(len(given)):
        exposure[k] = given[k] - day[c, k].given
        outside += exposure[k]
    for k in range(len(given)):
        exposure[k] = exposure[k] / outside - (k == arm) if outside > 0 else 0.0


@inlined
def _add_square(matrix: Floats, vector: Floats, weight: float) -> None:
    for i in range(len(vector)):
        for j in range(len(vector)):
            matrix[i, j] += weight * vector[i] * vector[j]


@compiled
def unexposed_means(leakage: Leakage, run: int, cells: Records, means: Floats) -> None:
    """Write each of a run's cells' means as if everyone had had its arm."""
    exposure, leak = leakage.exposure[run], leakage.leak[run]
    for c in range(len(cells)):
        for k in range(cells.shape[1]):
            means[c, k] = cells[c, k].mean
            for j in range(len(leak)):
                means[c, k] -= exposure[c, k, j] * leak[j]


@compiled
def claim_refit(leakage: Leakage, run: int) -> bool:
    """Whether the outcomes or the variety in exposure have grown enough. If so, note their size."""
    counts, variety = leakage.counts[run], 0.0
    for k in range(leakage.leak.shape[1]):
        variety += leakage.by_cell[run, k, k]
    due = counts.outcomes > REFIT_GROWTH * counts.outcomes_fitted
    due |= variety > REFIT_GROWTH * counts.variety_fitted
    if due:
        counts.outcomes_fitted, counts.variety_fitted = counts.outcomes, variety
    return due


@compiled
def fit_leak(
    leakage: Leakage, run: int, cells: Records, posterior: Records, arms: Records, spreads: Floats
) -> None:
    """Write a run's `leak` and `doubt`, with the arms' means, positions and quirks integrated out.

    `spreads` are the prior variances of the positions.
    """
    leaks, counts = len(arms), leakage.counts[run]
    noise = (cells["days"] * posterior["noise"]).sum() / cells["days"].sum()
    system = _between_cells(leakage.exposure[run], cells, posterior, arms, spreads)
    # How the arms' means move with the leaks, and what is then left to say about the leaks.
    moves = np.linalg.solve(system[:leaks, :leaks], system[:leaks, leaks:])
    left = system[leaks:, leaks:] - _product(system[leaks:, :leaks], moves)
    left += leakage.by_cell[run] / noise
    precision, axes = np.linalg.eigh(left[:leaks, :leaks])
    precision, pull = np.maximum(precision, 0.0), _product(axes.T, left[:leaks, leaks:])[:, 0]
    priors = WIDTHS**2 * noise * counts.updates / counts.outcomes

    # A shock that all clusters share makes a day worth less than its outcomes suggest.
    residual = np.append((axes * (pull / (precision + 1 / priors[-1]))).sum(axis=1), -1.0)
    shocks = (leakage.by_day[run] * np.outer(residual, residual)).sum() / noise
    discount = max((shocks + CALM_DAYS) / (counts.repeats + CALM_DAYS), 1.0)

    mean, sd = mix(precision / discount, pull / discount, priors)
    leakage.leak[run] = (axes * mean).sum(axis=1)
    leakage.doubt[run] = _product(moves[:, :leaks], _product(axes * sd, axes.T))


@compiled
def mix(precision: Floats, pull: Floats, priors: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and spread along axes on which the likelihood is independent."""
    variance = 1 / (precision + 1 / priors[:, None])
    mean = pull * variance
    evidence = (pull * mean + np.log(variance / priors[:, None])).sum(axis=1) / 2
    chance = CHANCES * np.exp(evidence - evidence.max())
    weight = (chance / chance.sum())[:, None]
    middle = (weight * mean).sum(axis=0)
    return middle, np.sqrt((weight * (variance + (mean - middle) ** 2)).sum(axis=0))


@compiled
def _between_cells(
    exposure: Floats, cells: Records, posterior: Records, arms: Records, spreads: Floats
) -> Floats:
    """[X y]' W [X y] over the cells' means, where X has each one's arm and then its exposure."""
    count, middle = len(arms), arms["centre"].mean()
    system = np.zeros((2 * count + 1, 2 * count + 1))
    row, along = np.zeros(len(system)), np.zeros(len(system))
    for c in range(len(cells)):
        along[:], precision = 0.0, 1 / spreads[c]
        for k in range(count):
            if cells[c, k].count > 0:
                error = posterior[c, k].noise / cells[c, k].count
                weight = 1 / (math.exp(arms[k].log_quirk) + error)
                for j in range(count):
                    row[j], row[count + j] = j == k, exposure[c, k, j]
                row[-1] = cells[c, k].mean - middle
                _add_square(system, row, weight)
                precision += weight * arms[k].loading ** 2
                for j in range(len(row)):
                    along[j] += weight * arms[k].loading * row[j]
        _add_square(system, along, -1 / precision)
    return system


@compiled
def _product(left: Array, right: Array) -> Array:
    return np.ascontiguousarray(left) @ np.ascontiguousarray(right)
