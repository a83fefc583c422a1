"""Thompson sampling for each cluster, under a prior that is learned from all of them."""

from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.arrays import ARM, Array, Floats, Ints, compiled, inlined
from abm_bandits.learners.base import Beliefs
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.drawing import INTERVAL, DrawingLearner, sweeps_for
from abm_bandits.learners.hierarchy import (
    COUNT,
    DAYS,
    EXPECTED,
    MEAN,
    OWN_SD,
    SCATTER,
    SHARED_SD,
    Priors,
    fit,
    summarise,
)
from abm_bandits.limits import require_memory
from abm_bandits.streams import Streams, below

FEWEST_SPARE = 3
"""Real outcomes beyond one for each arm that are needed before the noise can be judged."""


class Pooled(DrawingLearner):
    """Acts like scope `c1` where clusters agree, and like `cm` where they differ.

    Cluster 2 has no outcomes of its own here, and follows the others:

    >>> from abm_bandits import make_learner
    >>> learner = make_learner("pooled", arms=2, clusters=3, rng=1)
    >>> learner.update([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 1] * 2, [1, 2, 8, 9, 2, 1, 9, 8])
    >>> learner.choose([0, 1, 2]).tolist()
    [1, 1, 1]
    """

    scope = "cm"
    priors = Priors()

    def start(self) -> None:
        runs, clusters, arms = self.runs, self.problem.clusters, self.problem.arms
        require_memory(80.0 * runs * clusters * arms, f"{clusters:,} clusters with {arms:,} arms")
        self.cells = np.zeros((runs, clusters, arms, 4))
        self.within = np.zeros((runs, 2))
        """The scatter within a cell's day, and its degrees of freedom."""
        self.arms = np.zeros((runs, arms, 6))
        self.positions = np.zeros((runs, clusters, 2))
        self.log_spread = np.full((runs, 1), np.nan)
        """NaN until there is enough to fit."""
        self.posterior = np.full((runs, clusters, arms, 3), np.nan)

    def draw(self, batch: Batch, streams: Streams) -> Ints:
        return self.draw_for(batch.layout.sizes, batch.day, streams)

    def draw_for(self, sizes: Ints, day: int, streams: Streams) -> Ints:
        """An arm for each run and cluster whose entry in `sizes` is above 0."""
        values, width = self.problem.values, self.width(day)
        return _draw(self.cells, self.posterior, values, sizes, width, streams.typed)

    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        added = _record(self.cells, self.within, batch.layout.cluster_start, arms, outcomes)
        model = self.arms, self.positions, self.log_spread
        binary = self.problem.outcome == "bernoulli"
        _refit(self.cells, self.within, *model, self.posterior, added, binary, self.priors)

    def beliefs(self) -> Beliefs:
        posterior = self.posterior.reshape(-1, self.problem.arms, 3)
        mean = posterior[..., EXPECTED]
        reach = INTERVAL * np.hypot(posterior[..., SHARED_SD], posterior[..., OWN_SD])
        bands = np.array([mean - reach, mean, mean + reach])
        if self.problem.outcome != "gaussian":
            bands = bands.clip(0, 1 if self.problem.outcome == "bernoulli" else None)
        low, mean, high = np.sort(bands * self.problem.values, axis=0)
        return Beliefs(mean, low, high, self.cells[..., COUNT].reshape(mean.shape).copy())


@compiled
def _draw(
    cells: Floats, posterior: Floats, values: Floats, sizes: Ints, width: float, generators: Any
) -> Ints:
    choices = np.empty(np.count_nonzero(sizes), ARM)
    done = 0
    for run in range(len(sizes)):
        rng, belief = generators[run], posterior[run]
        present = np.flatnonzero(sizes[run])
        own = choices[done : done + len(present)]
        done += len(present)
        if np.isnan(belief[0, 0, EXPECTED]):
            _deal(cells[run, :, :, COUNT].sum(axis=0), sizes[run][present], rng, own)
            continue
        for i, c in enumerate(present):
            shared, best = rng.standard_normal(), -np.inf
            for k in range(len(values)):
                luck = belief[c, k, SHARED_SD] * shared
                luck += belief[c, k, OWN_SD] * rng.standard_normal()
                reward = values[k] * (belief[c, k, EXPECTED] + width * luck)
                if reward > best:
                    own[i], best = k, reward
    return choices


@compiled
def _deal(load: Floats, sizes: Ints, rng: Generator, choices: Ints) -> None:
    """Give each cluster, in random order, the arm that has had the fewest units."""
    order = np.arange(len(sizes))
    for i in range(len(order)):
        other = i + below(rng, len(order) - i)
        order[i], order[other] = order[other], order[i]
    for k in range(len(load)):
        load[k] += rng.random()
    for i in order:
        choices[i] = load.argmin()
        load[choices[i]] += sizes[i]


@compiled
def _record(
    cells: Floats, within: Floats, cluster_start: Ints, arms: Ints, outcomes: Array
) -> Floats:
    """Add a day to the cells, skipping NaN. Returns how many outcomes each run gained."""
    runs, clusters, arm_count = cells.shape[:3]
    added, today = np.zeros(runs), np.zeros((arm_count, 4))
    for run in range(runs):
        for c in range(clusters):
            first, last = cluster_start[run * clusters + c], cluster_start[run * clusters + c + 1]
            for p in range(first, last):
                k, outcome = arms[p], 1.0 * outcomes[p]
                if not np.isnan(outcome):
                    if today[k, 0] == 0:
                        today[k, 1] = outcome
                    today[k, 0] += 1
                    today[k, 2] += outcome - today[k, 1]
                    today[k, 3] += (outcome - today[k, 1]) ** 2
            for k in range(arm_count):
                count, origin, total, squares = today[k, 0], today[k, 1], today[k, 2], today[k, 3]
                if count > 0:
                    within[run, 0] += squares - total**2 / count
                    within[run, 1] += count - 1
                    added[run] += count
                    _merge(cells, run, c, k, count, origin + total / count)
                    today[k, 0] = today[k, 2] = today[k, 3] = 0.0
    return added


@inlined
def _merge(cells: Floats, run: int, c: int, k: int, count: float, mean: float) -> None:
    before, gap = cells[run, c, k, COUNT], mean - cells[run, c, k, MEAN]
    share = count / (before + count)
    cells[run, c, k, COUNT] += count
    cells[run, c, k, MEAN] += share * gap
    cells[run, c, k, DAYS] += 1
    cells[run, c, k, SCATTER] += before * share * gap**2


@compiled
def _refit(
    cells: Floats,
    within: Floats,
    arms: Floats,
    positions: Floats,
    log_spread: Floats,
    posterior: Floats,
    added: Floats,
    binary: bool,
    priors: Priors,
) -> None:
    error = np.empty(cells.shape[1:3])
    for run in np.flatnonzero(added):
        totals = _arm_totals(cells[run])
        if totals[:, COUNT].min() == 0:
            continue
        if binary:
            _binary_errors(cells[run], totals, error)
        elif not _real_errors(cells[run], totals, within[run], error):
            continue
        seen = added[run] if np.isnan(log_spread[run, 0]) else totals[:, COUNT].sum()
        sweeps = sweeps_for(added[run], seen, 30)
        fit(cells[run], error, arms[run], positions[run], log_spread[run], priors, sweeps)
        summarise(cells[run], error, arms[run], positions[run], posterior[run])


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
def _binary_errors(cells: Floats, totals: Floats, error: Floats) -> None:
    for k in range(len(totals)):
        usual = (totals[k, COUNT] * totals[k, MEAN] + 1) / (totals[k, COUNT] + 2)
        for c in range(len(cells)):
            count = cells[c, k, COUNT]
            chance = (count * cells[c, k, MEAN] + 8 * usual) / (count + 8)
            error[c, k] = chance * (1 - chance) / count


@compiled
def _real_errors(cells: Floats, totals: Floats, within: Floats, error: Floats) -> bool:
    """The sampling variance of each cell's mean, or False if the noise cannot yet be judged.

    Noise is measured between a cell's days. That leaves out lasting differences between its units,
    and takes in shocks that they share. A cell with few days leans on its arm, an arm on all arms,
    and those on the scatter within days and overall.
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
    noise = between_days + lean * within[0] / max(within[1], 1.0) + overall / (count - 1)
    noise /= repeats + lean + 1
    for k in range(len(totals)):
        usual = (totals[k, SCATTER] + 10 * noise) / (totals[k, DAYS] + 10)
        for c in range(len(cells)):
            freedom = max(cells[c, k, DAYS] - 1, 0) + 20
            error[c, k] = (cells[c, k, SCATTER] + 20 * usual) / (freedom * cells[c, k, COUNT])
    return True
