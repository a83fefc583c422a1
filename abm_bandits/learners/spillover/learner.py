"""Linear Thompson sampling on a unit's own arm and its neighbours'.

Gleich, Laber and Volfovsky (2025) is prior work on Thompson sampling under network interference.
"""

from typing import Any

import numpy as np

from abm_bandits.core.arrays import ARM, Array, Floats, Ints, Records, compiled, inlined
from abm_bandits.core.errors import BehaviorError, InputError
from abm_bandits.core.limits import require_memory
from abm_bandits.core.streams import Streams, below
from abm_bandits.learners.base import Beliefs, Expected
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.drawing import INTERVAL, DrawingLearner
from abm_bandits.learners.pooled.learner import Pooled
from abm_bandits.learners.spillover.fallback import RETRY, SCORE, judge, mask_mixed
from abm_bandits.learners.spillover.regression import BY_COUNT, Sums, fit, predict, record, solve
from abm_bandits.networks.links import Links

MOST_ARMS = 200
"""A fit costs the cube of the number of arms."""
DRAW_WIDTH = 0.7
"""The spread of a draw, as a share of the posterior's. Tuned."""
DRAWS = 8
"""Posterior draws a day. Units take them in turn, so a day's experiment is spread out."""
REFIT_GROWTH, IDLE_GROWTH = 1.1, 2.0
"""The regression is refitted when the outcomes have grown by this factor, in use or benched.
Tuned."""


class SpilloverLearner(DrawingLearner):
    """Gives each unit the arm that is best for it and for the units that it affects.

    The summed reward separates into `direct[arm] + spillover[arm] * influence` for each unit, so
    the best assignment needs no search. If that model earns less than `pooled` would, it hands
    over to `pooled`. Here arm 1 costs its unit 1 and gives its neighbours 2, so only the hub of a
    star should have it:

    >>> import numpy as np
    >>> from abm_bandits import Network, make_learner
    >>> star = Network.from_links([(0, leaf) for leaf in range(1, 6)], cluster=[0] * 6)
    >>> learner = make_learner("network", arms=2, network=star, rng=1)
    >>> for day in range(30):
    ...     arms = learner.choose(star.cluster)
    ...     learner.update(star.cluster, arms, 2 * (star.matrix() @ arms) / star.degree - arms)
    >>> learner.choose(star.cluster).tolist()
    [1, 0, 0, 0, 0, 0]
    """

    needs_links = True
    scope = "iid"

    def start(self) -> None:
        network, runs, arms = self.problem.network, self.runs, self.problem.arms
        assert network is not None
        if arms > MOST_ARMS:
            raise InputError(f"it fits at most {MOST_ARMS} arms, not {arms:,}; try pooled")
        if self.problem.clusters != network.clusters:
            raise InputError(
                f"clusters is {self.problem.clusters}, but the network has {network.clusters}"
            )
        needed = 8.0 * runs * (network.units * (3 * arms + 2) + 12 * arms**2)
        require_memory(needed, f"{network.units:,} units with {arms} arms")
        strength = np.bincount(network.owner, network.weight, network.units)
        self.typical = float(strength[strength > 0].mean()) if strength.any() else 1.0
        """The mean total weight of a linked unit's links."""
        self.sums = Sums.start(runs, network.units, arms)
        self.effects = np.full((runs, 2 * arms), np.nan)
        """The posterior mean of each direct effect, then of each spillover."""
        self.root = np.zeros((runs, 2 * arms, 2 * arms))
        self.fallback = Pooled(self.problem, self.streams, self.options)
        self.earnings = np.zeros(runs, SCORE)
        """The regression's mean reward."""
        self.overestimates = np.zeros(runs, SCORE)
        """How far the fallback's rewards fall short of what it expects."""
        self.seen = np.zeros((runs, network.clusters))
        self.falling_back = np.full(runs, network.clusters >= arms)
        """Whether each run now follows `pooled`. It does on the first day, which serves both."""

    def draw(self, batch: Batch, streams: Streams) -> Ints:
        layout, width = batch.layout, DRAW_WIDTH * self.options.exploration
        model = self.sums.regression, self.effects, self.root, self.typical, self.falling_back
        allowed = batch.allowed_in(self.scope, self.problem.arms)
        arms = _assign(*model, batch.links, layout.run_start, allowed, width, streams.typed)
        if self.falling_back.any():
            sizes = layout.sizes * self.falling_back[:, None]
            shared = batch.allowed_in("cm", self.problem.arms)[sizes[layout.sizes > 0] > 0]
            choices = self.fallback.draw_for(sizes, shared, batch.day, streams)
            handed_over = np.repeat(self.falling_back, layout.run_sizes)
            arms[handed_over] = np.repeat(choices, sizes[sizes > 0])
        return arms

    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        network, layout, values = self.problem.network, batch.layout, self.problem.values
        assert network is not None
        if batch.unit.max(initial=0) >= network.units:
            raise BehaviorError(
                "the learner network keeps an effect for each unit, so none can join"
            )
        outcomes = outcomes.astype(float)
        rewards = values.take(arms) * outcomes
        record(self.sums, batch.links, self.typical, batch.unit, layout.run_start, arms, rewards)
        mixed = np.zeros(self.runs, bool)
        mask_mixed(layout.cluster_start, arms, outcomes, mixed)
        self.fallback.update(batch, arms, outcomes)
        standing = self.earnings, self.overestimates, self.seen, self.falling_back
        models = self.sums.regression, self.fallback.posterior
        judge(*standing, *models, values, layout.cluster_start, arms, rewards, mixed)
        _refit(self.sums, network.cluster, self.effects, self.root, self.falling_back)

    def forget(self, stale: Array) -> None:
        runs = np.asarray(stale.any(axis=1))
        standing = "earnings", "overestimates", "seen", "falling_back"
        self.renew(runs, "sums", "effects", "root", *standing)
        self.fallback.forget(np.broadcast_to(runs[:, None], stale.shape))

    def expected(self, batch: Batch, arms: Ints) -> Expected:
        """A regression that is benched and does not fit predicts 0, as its rare refits would move
        its errors. The days on which it is tried again are left out.
        """
        regression, values = self.sums.regression, self.problem.values
        model = regression, self.effects, self.typical
        rewards = predict(*model, batch.links, batch.layout.run_start, arms)
        misfit = regression["misfit"] > 0
        on_trial = misfit & (regression["count"] > RETRY * self.earnings["latest"])
        if (benched := (misfit & self.falling_back) | on_trial).any():
            sizes = batch.layout.run_sizes
            rewards[np.repeat(benched, sizes)] = 0.0
            rewards[np.repeat(on_trial, sizes)] = np.nan
        return Expected(rewards / np.where(values, values, np.nan).take(arms), 1 * benched)

    def beliefs(self) -> Beliefs:
        """For each cluster and arm, the mean reward of a unit if everyone had that arm."""
        network, arms = self.problem.network, self.problem.arms
        assert network is not None
        strength = np.bincount(network.owner, network.weight, network.units)
        sizes = np.maximum(network.cluster_sizes, 1)
        mean, sd, count = np.full((3, self.runs, network.clusters, arms), np.nan)
        for run, regression in enumerate(self.sums.regression):
            count[run] = 0.0
            np.add.at(count[run], network.cluster, self.sums.own_arm[run])
            if regression["fitted_at"] > 0:
                by_count = regression["form"] == BY_COUNT
                exposure = strength / self.typical if by_count else strength > 0
                x = (np.bincount(network.cluster, exposure, network.clusters) / sizes)[:, None]
                direct, spillover = self.effects[run].reshape(2, arms)
                own, other = np.linalg.inv(self.root[run]).reshape(2, arms, -1)
                mean[run] = regression["origin"] + direct + x * spillover
                variance = (own**2).sum(1) + 2 * x * (own * other).sum(1) + x**2 * (other**2).sum(1)
                sd[run] = np.sqrt(variance.clip(0))
        own_view = np.reshape(
            [mean, mean - INTERVAL * sd, mean + INTERVAL * sd, count], (4, -1, arms)
        )
        handed_over = np.repeat(self.falling_back, network.clusters)[:, None]
        return Beliefs(*np.where(handed_over, np.array(self.fallback.beliefs()), own_view))


@compiled
def _refit(sums: Sums, cluster: Ints, effects: Floats, root: Floats, falling_back: Ints) -> None:
    for run in range(len(effects)):
        growth = IDLE_GROWTH if falling_back[run] else REFIT_GROWTH
        if sums.regression[run].count > growth * sums.regression[run].fitted_at:
            fit(sums, run, cluster, effects[run], root[run])


@compiled
def _assign(
    regression: Records,
    effects: Floats,
    root: Floats,
    typical: float,
    falling_back: Ints,
    links: Links,
    run_start: Ints,
    allowed: Array,
    width: float,
    generators: Any,
) -> Ints:
    """Arms for the runs that follow the regression."""
    count, arms = effects.shape[1] // 2, np.zeros(run_start[-1], ARM)
    influence, drawn = np.zeros(len(arms)), np.empty((DRAWS, 2 * count))
    link_start = np.searchsorted(links.me, run_start)
    for run in range(len(regression)):
        rng, first, last = generators[run], run_start[run], run_start[run + 1]
        if falling_back[run] or first == last:
            continue
        if regression[run].fitted_at == 0:
            for p in range(first, last):
                arms[p] = below(rng, count)
                while not allowed[p, arms[p]]:
                    arms[p] = below(rng, count)
            continue
        divisor = typical if regression[run].form == BY_COUNT else 0.0
        _add_influence(links, link_start[run], link_start[run + 1], divisor, influence)
        for d in range(DRAWS):
            for i in range(2 * count):
                drawn[d, i] = width * rng.standard_normal()
            solve(root[run], drawn[d])
            for i in range(2 * count):
                drawn[d, i] += effects[run, i]
        own = influence[first:last], allowed[first:last], arms[first:last]
        _best_arms(drawn[:, :count], drawn[:, count:], *own)
    return arms


@inlined
def _add_influence(links: Links, first: int, last: int, divisor: float, influence: Floats) -> None:
    """Column sums of the links' matrix over `divisor` or, where that is 0, over its row sums."""
    me, other, weight, strength = links
    for link in range(np.uint64(first), np.uint64(last)):
        w = weight[link] if len(weight) else 1.0
        if w > 0:
            influence[other[link]] += w / (divisor if divisor > 0 else strength[me[link]])


@inlined
def _best_arms(
    direct: Floats, spillover: Floats, influence: Floats, allowed: Array, arms: Ints
) -> None:
    for p in range(len(arms)):
        d, best, arm = np.uint64(p % DRAWS), -np.inf, 0
        for k in range(direct.shape[1]):
            worth = direct[d, k] + spillover[d, k] * influence[p] if allowed[p, k] else -np.inf
            arm = k if worth > best else arm
            best = max(best, worth)
        arms[p] = arm
