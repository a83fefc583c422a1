"""Thompson sampling on a falling demand curve for each cluster."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.arrays import ARM, Array, Floats, Ints, compiled, inlined
from abm_bandits.errors import InputError
from abm_bandits.learners.base import Beliefs
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.curves import (
    LOG_ODDS,
    OFFERED,
    RESPONSE,
    SOLD,
    WEIGHT,
    Evidence,
    Priors,
    fit_curve,
    moments,
    plus,
    prior_evidence,
    row,
    share,
    sigmoid,
)
from abm_bandits.learners.drawing import INTERVAL, DrawingLearner, sweeps_for
from abm_bandits.limits import require_memory
from abm_bandits.streams import Streams


class Demand(DrawingLearner):
    """Fits a logistic curve in log price to each cluster, and borrows from like clusters.

    It finds a price that it has never tried:

    >>> from abm_bandits import make_learner
    >>> learner = make_learner("demand", prices=[5, 10, 20], rng=1)
    >>> learner.update([0] * 2000, [0] * 1000 + [2] * 1000, [1] * 950 + [0] * 950 + [1] * 100)
    >>> learner.beliefs().mean.round().tolist()
    [[5.0, 6.0, 2.0]]
    """

    scope = "cm"
    priors = Priors()

    def start(self) -> None:
        problem = self.problem
        if problem.prices is None:
            raise InputError("a demand curve needs arms that are prices; try pooled")
        if problem.outcome != "bernoulli":
            raise InputError(
                f"a demand curve needs purchases of 0 or 1, not {problem.outcome} outcomes; "
                "try pooled"
            )
        runs, clusters, arms = self.runs, problem.clusters, problem.arms
        require_memory(80.0 * runs * clusters * arms, f"{clusters:,} clusters with {arms:,} prices")
        self.x = np.log(problem.prices) - np.log(problem.prices).mean()
        self.rising = np.argsort(problem.prices)
        self.cells = np.zeros((runs, clusters, arms, 5))
        self.log_quirk = np.full((runs, clusters), 2 * math.log(self.priors.quirk_sd))
        self.evidence = np.zeros((runs, clusters, 5))
        self.borrowed = np.zeros((runs, clusters, 5))

    def draw(self, batch: Batch, streams: Streams) -> Ints:
        model = self.cells, self.log_quirk, self.evidence, self.borrowed, self.x, self.priors
        arms = self.problem.values, self.rising
        return _draw(*model, *arms, batch.layout.sizes, self.width(batch.day), streams.typed)

    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        model = self.cells, self.log_quirk, self.evidence, self.borrowed, self.x, self.priors
        _learn(*model, batch.layout.cluster_start, arms, outcomes)

    def beliefs(self) -> Beliefs:
        cells = self.cells.reshape(-1, *self.cells.shape[2:])
        evidence = (self.evidence + self.borrowed).reshape(-1, 5)
        chances = _bands(cells, self.log_quirk.ravel(), evidence, self.x, self.priors)
        low, mean, high = np.sort(chances * self.problem.values, axis=0)
        return Beliefs(mean, low, high, cells[..., OFFERED].copy())


@compiled
def _learn(
    cells: Floats,
    log_quirk: Floats,
    evidence: Floats,
    borrowed: Floats,
    x: Floats,
    priors: Priors,
    cluster_start: Ints,
    arms: Ints,
    bought: Array,
) -> None:
    runs, clusters = log_quirk.shape
    for run in range(runs):
        for c in range(clusters):
            first, last = cluster_start[run * clusters + c], cluster_start[run * clusters + c + 1]
            if first == last:
                continue
            own = cells[run, c]
            for p in range(first, last):
                own[arms[p], OFFERED] += 1
                own[arms[p], SOLD] += bought[p]
            for k in range(len(x)):
                if own[k, OFFERED] > 0 and own[k, WEIGHT] == 0:
                    refused = own[k, OFFERED] - own[k, SOLD]
                    own[k, LOG_ODDS] = math.log((own[k, SOLD] + 0.5) / (refused + 0.5))
            sweeps = 1 + sweeps_for(last - first, own[:, OFFERED].sum(), 20)
            log_quirk[run, c] = fit_curve(
                own, x, log_quirk[run, c], priors, sweeps, evidence[run, c]
            )
        if cluster_start[run * clusters] < cluster_start[(run + 1) * clusters]:
            share(evidence[run], priors, borrowed[run])


@compiled
def _draw(
    cells: Floats,
    log_quirk: Floats,
    evidence: Floats,
    borrowed: Floats,
    x: Floats,
    priors: Priors,
    values: Floats,
    rising: Ints,
    sizes: Ints,
    width: float,
    generators: Any,
) -> Ints:
    choices = np.empty(np.count_nonzero(sizes), ARM)
    done = 0
    for run in range(len(sizes)):
        rng = generators[run]
        for c in np.flatnonzero(sizes[run]):
            own, quirk = cells[run, c], math.exp(log_quirk[run, c])
            belief = plus(prior_evidence(priors), row(evidence[run], c), 1.0)
            if rng.random() > priors.alone:
                belief = plus(belief, row(borrowed[run], c), 1.0)
            arm, reward = _best_price(own, quirk, belief, x, values, width, rng)
            days = own[:, OFFERED].sum() / sizes[run, c]
            if days >= 8 and rng.random() * days < priors.probe_rate:
                arm = _unchecked(own, values, rising, reward * (1 + priors.probe_margin), arm)
            choices[done] = arm
            done += 1
    return choices


@compiled
def _best_price(
    cells: Floats,
    quirk: float,
    belief: Evidence,
    x: Floats,
    values: Floats,
    width: float,
    rng: Generator,
) -> tuple[int, float]:
    """The best price for one draw of the curve, and its reward."""
    level, slope, _, ab, bb = moments(belief)
    drawn = max(slope + width * math.sqrt(bb) * rng.standard_normal(), 0.0)
    level += ab / bb * (drawn - slope) + width * rng.standard_normal() / math.sqrt(belief[0])
    arm, best = 0, -np.inf
    for k in range(len(x)):
        trust = 1 / (1 + quirk * cells[k, WEIGHT])
        log_odds = trust * (level - drawn * x[k]) + (1 - trust) * cells[k, RESPONSE]
        reward = values[k] * sigmoid(
            log_odds + width * math.sqrt(quirk * trust) * rng.standard_normal()
        )
        if reward > best:
            arm, best = k, reward
    return arm, best


@compiled
def _unchecked(cells: Floats, values: Floats, rising: Ints, target: float, otherwise: int) -> int:
    """The lowest price that could pay more than `target`, if all we knew was that demand falls."""
    ceiling = 1.0
    for k in rising:
        offered = cells[k, OFFERED]
        if offered > 0:
            chance = (cells[k, SOLD] + 1) / (offered + 2)
            ceiling = min(ceiling, chance + math.sqrt(chance * (1 - chance) / offered))
        if values[k] * ceiling > target > 0:
            return k
    return otherwise


@compiled
def _bands(cells: Floats, log_quirk: Floats, evidence: Floats, x: Floats, priors: Priors) -> Floats:
    """The 5%, 50% and 95% points of each chance of a purchase."""
    bands = np.empty((3, len(cells), len(x)))
    for c in range(len(cells)):
        level, slope, aa, ab, bb = moments(plus(prior_evidence(priors), row(evidence, c), 1.0))
        quirk = math.exp(log_quirk[c])
        for k in range(len(x)):
            trust = 1 / (1 + quirk * cells[c, k, WEIGHT])
            middle = trust * (level - slope * x[k]) + (1 - trust) * cells[c, k, RESPONSE]
            variance = trust**2 * (aa - 2 * ab * x[k] + bb * x[k] ** 2) + trust * quirk
            for i in range(3):
                bands[i, c, k] = sigmoid(middle + (i - 1) * INTERVAL * math.sqrt(variance))
    return bands
