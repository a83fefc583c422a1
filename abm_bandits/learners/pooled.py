"""An arm for each cluster, under a prior that is learned from all of them."""

from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.arrays import ARM, Array, Floats, Ints, compiled, inlined
from abm_bandits.learners.base import Beliefs
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.cluster_means import COUNT, MEAN, estimate_noise, record
from abm_bandits.learners.drawing import INTERVAL, DrawingLearner, optimism, sweeps_for
from abm_bandits.learners.hierarchy import (
    ARM_SD,
    EXPECTED,
    NOISE,
    OWN_SD,
    SHARED_SD,
    Priors,
    fit,
    summarise,
)
from abm_bandits.limits import require_memory
from abm_bandits.streams import Streams, below

WIDTH = 0.2
"""The spread of a draw, as a share of the posterior's. The bonus does most of the exploring."""
PATIENCE = 0.01
"""What an outcome to come is worth to `optimism`."""
OWN_BONUS, SCOUT_BONUS = 0.7, 0.9
SCOUTS = 2.0
"""How many clusters a day, on average, test an arm for the sake of all the others."""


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
        require_memory(100.0 * runs * clusters * arms, f"{clusters:,} clusters with {arms:,} arms")
        self.cells = np.zeros((runs, clusters, arms, 4))
        self.within = np.zeros((runs, 2))
        """The scatter within a cell's day, and its degrees of freedom."""
        self.arms = np.zeros((runs, arms, 6))
        self.positions = np.zeros((runs, clusters, 2))
        self.log_spread = np.full((runs, 1), np.nan)
        """NaN until there is enough to fit."""
        self.posterior = np.full((runs, clusters, arms, 5), np.nan)

    def draw(self, batch: Batch, streams: Streams) -> Ints:
        return self.draw_for(batch.layout.sizes, batch.day, streams)

    def draw_for(self, sizes: Ints, day: int, streams: Streams) -> Ints:
        """An arm for each run and cluster whose entry in `sizes` is above 0."""
        exploring = self.days_left(day), self.options.exploration, streams.typed
        return _draw(self.cells, self.posterior, self.problem.values, sizes, *exploring)

    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        added = record(self.cells, self.within, batch.layout.cluster_start, arms, outcomes)
        model = self.arms, self.positions, self.log_spread
        binary = self.problem.outcome == "bernoulli"
        _refit(self.cells, self.within, *model, self.posterior, added, binary, self.priors)

    def beliefs(self) -> Beliefs:
        cells = self.cells.reshape(-1, *self.cells.shape[2:])
        posterior = self.posterior.reshape(-1, *self.posterior.shape[2:])
        so_far = np.where(cells[..., COUNT] > 0, cells[..., MEAN], np.nan)
        mean = np.where(np.isnan(posterior[..., EXPECTED]), so_far, posterior[..., EXPECTED])
        reach = INTERVAL * np.hypot(posterior[..., SHARED_SD], posterior[..., OWN_SD])
        bands = np.array([mean - reach, mean, mean + reach])
        if self.problem.outcome != "gaussian":
            bands = bands.clip(0, 1 if self.problem.outcome == "bernoulli" else None)
        one_end, mean, other_end = bands * self.problem.values
        low, high = np.minimum(one_end, other_end), np.maximum(one_end, other_end)
        return Beliefs(mean, low, high, cells[..., COUNT].copy())


@compiled
def _draw(
    cells: Floats,
    posterior: Floats,
    values: Floats,
    sizes: Ints,
    days_left: float,
    exploration: float,
    generators: Any,
) -> Ints:
    choices = np.empty(np.count_nonzero(sizes), ARM)
    done = 0
    for run in range(len(sizes)):
        rng, belief = generators[run], posterior[run]
        present = np.flatnonzero(sizes[run])
        own = choices[done : done + len(present)]
        done += len(present)
        if np.isnan(belief[0, 0, EXPECTED]) and len(present):
            _deal(cells[run, :, :, COUNT].sum(axis=0), sizes[run][present], rng, own)
            continue
        everyone = sizes[run].sum() * days_left
        for i, c in enumerate(present):
            scouting = everyone if rng.random() * len(present) < SCOUTS else 0.0
            own[i] = _pick(belief[c], values, sizes[run, c] * days_left, scouting, exploration, rng)
    return choices


@inlined
def _pick(
    belief: Floats, values: Floats, own: float, scouting: float, exploration: float, rng: Generator
) -> int:
    """One cluster's arm. `own` counts its outcomes to come, and `scouting` everyone's or none."""
    shared, arm, best = rng.standard_normal(), 0, -np.inf
    for k in range(len(values)):
        worth = PATIENCE / belief[k, NOISE]
        variance = belief[k, SHARED_SD] ** 2 + belief[k, OWN_SD] ** 2
        bonus = OWN_BONUS * optimism(worth * own * variance) * np.sqrt(variance)
        if scouting > 0:
            sd = belief[k, ARM_SD]
            bonus = max(bonus, SCOUT_BONUS * optimism(worth * scouting * sd**2) * sd)
        luck = WIDTH * (belief[k, SHARED_SD] * shared + belief[k, OWN_SD] * rng.standard_normal())
        reward = values[k] * (belief[k, EXPECTED] + exploration * luck)
        reward += abs(values[k]) * exploration * bonus
        if reward > best:
            arm, best = k, reward
    return arm


@compiled
def _deal(load: Floats, sizes: Ints, rng: Generator, choices: Ints) -> None:
    """Give each cluster, in random order, the arm that has had the fewest units."""
    order = np.arange(len(sizes))
    for i in range(len(order)):
        other = i + below(rng, len(order) - i)
        order[i], order[other] = order[other], order[i]
    for k in range(len(load)):
        load[k] += rng.random()
    for c in order:
        choices[c] = load.argmin()
        load[choices[c]] += sizes[c]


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
        own, belief = cells[run], posterior[run]
        if not estimate_noise(own, within[run], binary, error):
            continue
        seen = 0.0
        for c in range(len(own)):
            for k in range(own.shape[1]):
                belief[c, k, NOISE] = error[c, k]
                error[c, k] /= own[c, k, COUNT]
                seen += own[c, k, COUNT]
        sweeps = sweeps_for(added[run], added[run] if np.isnan(log_spread[run, 0]) else seen, 30)
        fit(own, error, arms[run], positions[run], log_spread[run], priors, sweeps)
        summarise(own, error, arms[run], positions[run], belief)
