"""What worlds draw, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from abm_bandits import load_scenario, run_study
from abm_bandits.engine.simulation import Simulation

PAIRS = {"kind": "listed", "clusters": [1, 1, 2, 2], "links": [[1, 2], [2, 3]]}


def outcomes(scenario, arm=0, days=40, runs=500, **keys):
    """Days and runs by units: the outcomes with everyone on one arm."""
    study = load_scenario(scenario, {"learners.fixed.arm": arm}, learners="fixed", **keys)
    simulation = Simulation(study.world(), study.learners, 0, range(runs))
    return np.reshape([simulation.step().outcomes for _ in range(days)], (days * runs, -1))


@pytest.mark.parametrize(
    ("keys", "law"),
    [
        ({"outcome": "gaussian"}, stats.norm(0.5, 3)),
        ({"outcome": "uniform"}, stats.uniform(0.5 - 27**0.5, 2 * 27**0.5)),
        ({"outcome": "heavy-tailed"}, stats.t(3, 0.5, 3**0.5)),
        ({"outcome": "heavy-tailed", "degrees_of_freedom": 8}, stats.t(8, 0.5, 6.75**0.5)),
    ],
)
def test_noise_has_its_shape_and_its_arms_variance(keys, law):
    assert law.var() == pytest.approx(9)
    drawn = outcomes("gaussian", 1, means=[1, 0.5], noise_variance=[1, 9], **keys)
    assert stats.kstest(drawn.ravel(), law.cdf).pvalue > 0.001


@pytest.mark.parametrize("correlation", [0, 0.6, 1])
def test_noise_is_correlated_within_clusters_only(correlation):
    drawn = outcomes("policing-toy", network=PAIRS, correlation=correlation, noise_variance=4)
    expected = 4 * np.kron(np.eye(2), [[1, correlation], [correlation, 1]])
    assert np.cov(drawn.T) == pytest.approx(expected, abs=0.16)


@pytest.mark.parametrize(("by", "linked"), [("share", [1, 1, 1, 0]), ("count", [1, 2, 1, 0])])
def test_bernoulli_outcomes_have_the_linear_means(by, linked):
    keys = {"direct": [0.1, 0.3], "spillover": [0, 0.25], "arm_names": ["off", "on"]}
    drawn = outcomes(
        "policing-toy", 1, network=PAIRS, outcome="bernoulli", spillover_by=by, baseline=0.1, **keys
    )
    assert drawn.mean(axis=0) == pytest.approx(0.4 + 0.25 * np.array(linked), abs=0.014)


def test_regret_with_clipping_uses_the_clipped_means():
    keys = {"means": [0, 0.2], "noise_variance": 0.09, "clip": [0, 1]}
    exact = [stats.norm(m, 0.3).expect(lambda y: min(y, 1), lb=0) for m in keys["means"]]
    assert outcomes("gaussian", 1, **keys).mean() == pytest.approx(exact[1], abs=0.007)
    summary = run_study("gaussian", learners="fixed", runs=2, days=10, **keys).summary
    assert summary["regret_mean"][0] == pytest.approx(10 * (exact[1] - exact[0]), rel=1e-5)


@pytest.mark.parametrize(("gap", "each"), [(0.5, 10), (0.2, 25), (1.0, 1)])
def test_explore_then_commit_has_its_exact_regret(gap, each):
    days, settings = 150, {"learners.etc.explore_days": each}
    keys = {"learners": "etc-g1", "means": [0, gap], "runs": 2000, "days": days, "workers": 1}
    found = run_study("gaussian", settings, **keys).summary.iloc[0]
    exact = each * gap + (days - 2 * each) * gap * stats.norm.cdf(-gap * np.sqrt(each / 2))
    assert abs(found["regret_mean"] - exact) < 3 * found["regret_se"]


def test_regret_is_the_sum_of_gaps_times_pulls():
    """Lemma 1."""
    means = np.array([0.1, 0.5, 0.2])
    model, pulls = load_scenario("gaussian", means=means).model("ucb-g1"), np.zeros(3)
    for _ in range(100):
        model.step()
        pulls[model.units[0].arm] += 1
        assert model.regret["g1"] == pytest.approx((0.5 - means) @ pulls)
    assert pulls.all()


EXAMPLE_1_8 = {"choices": [[0.7, 0.3], [0.5, 0.8], [0.9, 0.2]], "weights": [0.4, 0.4, 0.2]}
UNIFORM = {"distribution": "uniform", "size": 3}


@pytest.mark.parametrize(
    ("scenario", "keys", "daily"),
    [
        ("bernoulli", {"means": EXAMPLE_1_8}, 0.4 * 0.3),
        ("bernoulli", {"means": {"distribution": "beta", "size": 2}}, 2 / 3 - 1 / 2),
        ("bayesian", {}, 1 / 2),
        (
            "bayesian-policing",
            {"network": PAIRS, "direct": [0, 0, 0], "spillover": UNIFORM},
            3 * (3 / 4 - 1 / 2),
        ),
    ],
)
def test_a_fixed_arm_has_the_bayesian_regret_of_its_prior(scenario, keys, daily):
    study = run_study(scenario, learners="fixed", runs=1500, days=2, workers=1, **keys)
    found = study.summary.iloc[0]
    assert found["benchmark"] == "g1"
    assert abs(found["regret_mean"] - 2 * daily) < 3 * found["regret_se"]
    assert found["regret_se"] < 0.1 * daily


def test_the_naive_bootstrap_can_starve_the_best_arm_and_npts_does_not():
    """Example 3.1."""
    keys = {"learners": "bootstrap-g1,npts-g1", "runs": 300, "days": 300, "workers": 1}
    runs = run_study("bernoulli", **keys).runs
    stuck = (runs["regret"] > 0.4 * 250).groupby(runs["learner"]).mean()
    assert stuck["bootstrap-g1"] > 0.03
    assert stuck["npts-g1"] == 0
