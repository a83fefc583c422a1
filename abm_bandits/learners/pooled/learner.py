"""An arm for each cluster, under a prior that is learned from all of them."""

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, Records, compiled
from abm_bandits.core.limits import require_memory
from abm_bandits.core.streams import Streams
from abm_bandits.learners.base import Beliefs
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.drawing import INTERVAL, DrawingLearner, days_left, sweeps_for
from abm_bandits.learners.pooled.cluster_means import (
    CELL,
    DAY_CELL,
    WITHIN,
    estimate_noise,
    merge,
    sum_day,
    write_sizes,
)
from abm_bandits.learners.pooled.hierarchy import (
    ARM_FIT,
    POSITION,
    POSTERIOR,
    Priors,
    fit,
    summarise,
)
from abm_bandits.learners.pooled.leakage import (
    Leakage,
    claim_refit,
    fit_leak,
    record_exposure,
    unexposed_means,
)
from abm_bandits.learners.pooled.scouting import choose_arms

SWEEPS = 30
"""The rounds of a fit from nothing."""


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
        require_memory(220.0 * runs * clusters * arms, f"{clusters:,} clusters with {arms:,} arms")
        self.cells = np.zeros((runs, clusters, arms), CELL)
        self.within = np.zeros(runs, WITHIN)
        self.leakage = Leakage.start(runs, clusters, arms)
        self.arms = np.zeros((runs, arms), ARM_FIT)
        self.positions = np.zeros((runs, clusters), POSITION)
        self.log_spread = np.full((runs, 1), np.nan)
        """NaN until there is enough to fit."""
        self.posterior = np.full((runs, clusters, arms), np.nan, POSTERIOR)

    def draw(self, batch: Batch, streams: Streams) -> Ints:
        allowed = batch.allowed_in(self.scope, self.problem.arms)
        return self.draw_for(batch.layout.sizes, allowed, batch.day, streams)

    def draw_for(self, sizes: Ints, allowed: Array, day: int, streams: Streams) -> Ints:
        """An arm for each run and cluster whose entry in `sizes` is above 0, in whose order
        `allowed` has its rows."""
        exploring = days_left(self.problem, day), self.options.exploration, streams.typed
        model = self.cells, self.posterior, self.leakage.doubt
        return choose_arms(*model, self.problem.values, sizes, allowed, *exploring)

    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        today = np.zeros(self.cells.shape, DAY_CELL)
        added = sum_day(self.within, batch.layout.cluster_start, arms, outcomes, today)
        record_exposure(self.leakage, self.cells, today)
        merge(self.cells.reshape(-1), today.reshape(-1))
        model = self.leakage, self.arms, self.positions, self.log_spread
        binary = self.problem.outcome == "bernoulli"
        _refit(self.cells, self.within, *model, self.posterior, added, binary, self.priors)

    def forget(self, stale: Array) -> None:
        self.renew(stale, "cells", "positions")
        self.leakage.exposure[stale] = 0.0
        # The fit needs an outcome of every arm. Without one it starts from nothing.
        unfit = stale.any(axis=1) & (self.cells["count"].sum(axis=1) == 0).any(axis=1)
        self.renew(unfit, "arms", "positions", "log_spread", "posterior")
        self.renew(np.asarray(stale.all(axis=1)), "within", "leakage")

    def beliefs(self) -> Beliefs:
        """For each cluster and arm, the mean reward of a unit if everyone had that arm."""
        cells = self.cells.reshape(-1, self.problem.arms)
        posterior = self.posterior.reshape(-1, self.problem.arms)
        so_far = np.where(cells["count"] > 0, cells["mean"], np.nan)
        mean = np.where(np.isnan(posterior["expected"]), so_far, posterior["expected"])
        leak = np.repeat((self.leakage.doubt**2).sum(axis=2), self.problem.clusters, axis=0)
        reach = INTERVAL * np.sqrt(posterior["shared_sd"] ** 2 + posterior["own_sd"] ** 2 + leak)
        bands = np.array([mean - reach, mean, mean + reach])
        if self.problem.outcome != "gaussian":
            bands = bands.clip(0, 1 if self.problem.outcome == "bernoulli" else None)
        one_end, mean, other_end = bands * self.problem.values
        low, high = np.minimum(one_end, other_end), np.maximum(one_end, other_end)
        return Beliefs(mean, low, high, cells["count"].copy())


@compiled
def _refit(
    cells: Records,
    within: Records,
    leakage: Leakage,
    arms: Records,
    positions: Records,
    log_spread: Floats,
    posterior: Records,
    added: Floats,
    binary: bool,
    priors: Priors,
) -> None:
    error, means = np.empty(cells.shape[1:]), np.empty(cells.shape[1:])
    scatters = np.empty(len(means))
    for run in range(len(cells)):
        own, belief = cells[run], posterior[run]
        if added[run] == 0 or not estimate_noise(own, within[run], binary, error):
            continue
        write_sizes(own, scatters)
        seen = 0.0
        for c in range(len(own)):
            scatters[c] = 1 - priors.sampled_share + priors.sampled_share / scatters[c]
            for k in range(own.shape[1]):
                belief[c, k].noise = error[c, k]
                error[c, k] /= own[c, k].count
                seen += own[c, k].count
        model = arms[run], positions[run], log_spread[run], priors
        if np.isnan(log_spread[run, 0]):
            unexposed_means(leakage, run, own, means)
            fit(means, error, scatters, *model, SWEEPS)
        if claim_refit(leakage, run):
            fit_leak(leakage, run, own, belief, arms[run], np.exp(log_spread[run, 0]) * scatters)
        unexposed_means(leakage, run, own, means)
        fit(means, error, scatters, *model, sweeps_for(added[run], seen, SWEEPS))
        summarise(means, error, arms[run], positions[run], belief)
