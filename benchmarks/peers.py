"""Beta-Bernoulli Thompson sampling on three arms, against two libraries at their own jobs."""

from collections.abc import Iterator

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from measure import Row, in_turns
from river import bandit, proba

from abm_bandits import make_learner

ARMS, MEANS = [0, 1, 2], np.array([0.3, 0.5, 0.45])
BATCHES = np.random.default_rng(0).random((500, 300))
SINGLES = BATCHES.ravel()[:50_000].tolist()


def our_batches() -> None:
    learner = make_learner("ts-iid", arms=3, outcome="bernoulli", rng=1)
    clusters = np.zeros(300, int)
    for luck in BATCHES:
        arms = learner.choose(clusters)
        learner.update(clusters, arms, luck < MEANS[arms])


def mabwiser_batches() -> None:
    learner = MAB(ARMS, LearningPolicy.ThompsonSampling(), seed=1)
    learner.fit(np.array(ARMS), np.zeros(3, int))
    contexts = np.zeros((300, 1))
    for luck in BATCHES:
        arms = np.array(learner.predict(contexts))
        learner.partial_fit(arms, (luck < MEANS[arms]).astype(int))


def our_singles() -> None:
    learner, means = make_learner("ts-g1", arms=3, outcome="bernoulli", rng=1), MEANS.tolist()
    for luck in SINGLES:
        arm = learner.choose_one()
        learner.update_one(arm, luck < means[arm])


def river_singles() -> None:
    learner, means = bandit.ThompsonSampling(reward_obj=proba.Beta(), seed=1), MEANS.tolist()
    for luck in SINGLES:
        arm = learner.pull(ARMS)
        learner.update(arm, luck < means[arm])


def rows() -> Iterator[Row]:
    for what, sides, decisions, target in (
        ("Batches of 300, against MABWiser", (our_batches, mabwiser_batches), BATCHES.size, 10),
        ("Single decisions, against river", (our_singles, river_singles), len(SINGLES), 2),
    ):
        ours, theirs = in_turns(*sides, rounds=10)
        measured = (
            f"{decisions / ours / 1e6:.2f} million a second against {decisions / theirs / 1e6:.2f}"
        )
        yield Row(what, measured, theirs / ours, "x", target)
