"""The policies that sample, against their algorithms as Hossain (2026) prints them."""

from functools import cache

import numpy as np
import pytest

from abm_bandits import make_learner
from abm_bandits.learners.batch import SCOPES

DRAWS = 20_000
PRICES = np.array([10.0, 12.0, 15.0])
FEATURES = np.array([[1.0, 0.0], [0.8, 0.5], [0.6, -0.9]])


# Each function draws one arm's mean reward from its history, DRAWS times.


def beta(rng, y, arm):
    """Algorithms 2 and 20-24, with a prior for each arm."""
    alpha, beta = [1, 2, 0.5][arm], 1.5
    return PRICES[arm] * rng.beta(alpha + y.sum(), beta + len(y) - y.sum(), DRAWS)


def normal(rng, y, arm):
    """Algorithm 3, with a noise variance for each arm."""
    noise, prior_mean, prior_variance = [1, 4, 0.5][arm], 0.5, 2
    variance = 1 / (len(y) / noise + 1 / prior_variance)
    mean = (y.sum() / noise + prior_mean / prior_variance) * variance
    return rng.normal(mean, variance**0.5, DRAWS)


def flat_normal(rng, y, arm):
    return rng.normal(y.mean(), 2 / len(y) ** 0.5, DRAWS)


def unknown_variance(rng, y, arm):
    """A prior that is flat in the mean and the standard deviation: draw one, then the other."""
    variance = np.sum((y - y.mean()) ** 2) / rng.chisquare(len(y) - 2, DRAWS)
    return rng.normal(y.mean(), np.sqrt(variance / len(y)))


def gamma(rng, y, arm):
    return PRICES[arm] * rng.gamma(2 + y.sum(), 1 / (1 + len(y)), DRAWS)


def dirichlet(rng, y, arm, fake=3.0):
    """Algorithms 10, 12, 14, 16 and 18."""
    return rng.dirichlet(np.ones(len(y) + 1), DRAWS) @ np.append(fake, y)


def dirichlet_revenue(rng, y, arm):
    return dirichlet(rng, PRICES[arm] * y, arm, fake=PRICES[arm])


def resample(rng, y, arm):
    """Example 3.1."""
    return rng.choice(y, (DRAWS, len(y))).mean(axis=1)


def linear(rng, history):
    x = np.vstack([np.tile(FEATURES[arm], (len(y), 1)) for arm, y in enumerate(history)])
    covariance = np.linalg.inv(x.T @ x / 4 + np.eye(2) / 3)
    mean = covariance @ x.T @ (np.concatenate(history) - 0.5) / 4
    return rng.multivariate_normal(mean, covariance, DRAWS) @ FEATURES.T


PRIOR = {"prior_mean": 0.5, "prior_variance": 2, "noise_variance": [1, 4, 0.5]}
LINEAR = {"features": FEATURES, "intercept": 0.5, "noise_sd": 2, "prior_variance": 3}
POLICIES = {
    beta: ("ts", {"prices": PRICES, "prior_alpha": [1, 2, 0.5], "prior_beta": 1.5}),
    normal: ("ts", {"arms": 3, **PRIOR}),
    flat_normal: ("ts", {"arms": 3, "noise_sd": 2}),
    unknown_variance: ("ts", {"arms": 3}),
    gamma: ("ts", {"prices": PRICES, "outcome": "count", "prior_alpha": 2, "prior_beta": 1}),
    dirichlet: ("npts", {"arms": 3, "bound": 3}),
    dirichlet_revenue: ("npts", {"prices": PRICES}),
    resample: ("bootstrap", {"arms": 3}),
    linear: ("lints", LINEAR),
}
LENGTHS = {
    "short": (4, 3, 6),
    "long": (250, 200, 150),
    "tied": (12, 12, 12),
    "skewed": (90, 40, 7),
}


@cache
def history(policy, kind, cluster):
    """Each arm's outcomes in one cluster. The arms are close, so that each has a real chance."""
    rng, keys = np.random.default_rng(cluster), POLICIES[policy][1]

    def outcomes(arm, n):
        if keys.get("outcome") == "count":
            return rng.poisson((2 if kind == "skewed" else 40) / PRICES[arm], n)
        if "prices" in keys:
            return rng.random(n) < (0.5 if kind == "skewed" else 6) / PRICES[arm]
        if kind == "tied":
            return rng.permutation(np.arange(n) % 3)
        return rng.lognormal(-1, 1.3, n) if kind == "skewed" else rng.normal(0.5, 1, n)

    return [outcomes(arm, n).astype(float) for arm, n in enumerate(LENGTHS[kind])]


@cache
def literal_chances(policy, kind, clusters):
    rng = np.random.default_rng(7)
    own = [np.concatenate([history(policy, kind, c)[arm] for c in clusters]) for arm in range(3)]
    if policy is linear:
        scores = linear(rng, own)
    else:
        scores = np.column_stack([policy(rng, y, arm) for arm, y in enumerate(own)])
    best = np.isclose(scores, scores.max(axis=1, keepdims=True), rtol=1e-12, atol=0)
    return (best / best.sum(axis=1, keepdims=True)).mean(axis=0)


def assert_same_chances(found, expected, draws):
    error = np.sqrt((expected * (1 - expected) + 0.002) * (1 / draws + 1 / DRAWS))
    assert (np.abs(found - expected) < 4.5 * error).all(), (found, expected)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("kind", LENGTHS)
@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.__name__)
def test_choices_and_probabilities_follow_the_algorithm(policy, kind, scope):
    name, keys = POLICIES[policy]
    learner = make_learner(f"{name}-{scope}", clusters=2, rng=1, **keys)
    for cluster in range(2):
        for arm, y in enumerate(history(policy, kind, cluster)):
            learner.update([cluster] * len(y), [arm] * len(y), y)
    units, days = (2500, 4) if scope == "iid" else (2, 1000)
    clusters = np.repeat([0, 1], units)
    chosen = np.array([learner.choose(clusters) for _ in range(days)])
    stated = learner.probabilities([0, 1])
    for cluster in range(2):
        expected = literal_chances(policy, kind, (cluster,) if scope == "cm" else (0, 1))
        own = chosen[:, clusters == cluster] if scope == "iid" else chosen[:, cluster * units]
        assert_same_chances(np.bincount(own.ravel(), minlength=3) / own.size, expected, own.size)
        assert_same_chances(stated[cluster], expected, learner.engine.trials)


@pytest.mark.parametrize("scope", SCOPES)
def test_decisions_are_shared_or_independent_as_the_scope_says(scope):
    learner = make_learner(f"ts-{scope}", prices=[10, 10.5], clusters=2, rng=2)
    chosen = np.array([learner.choose([0, 0, 1]) for _ in range(3000)])
    within, across = np.corrcoef(chosen.T)[0, 1:]
    assert within == pytest.approx(float(scope != "iid"), abs=0.08)
    assert across == pytest.approx(float(scope == "g1"), abs=0.08)


@pytest.mark.parametrize("successes", [5000, 4900, 4800])
def test_many_decisions_at_once_are_independent_also_when_exceptions_are_rare(successes):
    learner = make_learner("ts-iid", arms=2, outcome="bernoulli", rng=3)
    for arm, sold in enumerate([5000, successes]):
        learner.update([0] * 10_000, [arm] * 10_000, np.arange(10_000) < sold)
    chance = learner.probabilities([0])[0, 1]
    chosen = np.array([learner.choose([0] * 100) for _ in range(3000)])
    spread = chance * (1 - chance)
    assert np.abs(chosen.mean(axis=0) - chance).max() < 5 * (spread / 3000) ** 0.5
    assert chosen.sum(axis=1).var() == pytest.approx(100 * spread, rel=0.2)


@pytest.mark.parametrize(
    ("name", "keys"), [("npts", {"bound": 0.3}), ("bootstrap", {}), ("ts", {"noise_sd": 0})]
)
def test_equal_constant_histories_tie_whatever_their_length(name, keys):
    learner = make_learner(f"{name}-iid", arms=3, rng=4, **keys)
    for arm, n in enumerate([1, 7, 300]):
        learner.update([0] * n, [arm] * n, [0.3] * n)
    assert_same_chances(np.bincount(learner.choose([0] * 9000)) / 9000, np.full(3, 1 / 3), 9000)


@pytest.mark.parametrize(("name", "keys"), [("ts", {"noise_sd": 1}), ("ts", {}), ("bootstrap", {})])
def test_without_a_prior_untried_arms_come_first(name, keys):
    learner = make_learner(f"{name}-iid", arms=3, rng=5, **keys)
    learner.update([0] * 4, [1] * 4, [900.0, 901.0, 902.0, 903.0])
    assert set(learner.choose([0] * 200)) == {0, 2}


def test_priors_can_differ_by_cluster():
    alpha = [[900, 1], [1, 900]]
    learner = make_learner("ts-cm", arms=2, outcome="bernoulli", clusters=2, prior_alpha=alpha)
    assert learner.probabilities([0, 1]) == pytest.approx(
        np.array([[900, 1], [1, 900]]) / 901, abs=1e-3
    )
