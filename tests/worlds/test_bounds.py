from math import log, sqrt

import numpy as np
import pytest
from scipy.special import expit

from abm_bandits import load_scenario, run_study
from abm_bandits.worlds.bounds import LAI_ROBBINS, MANY_UNITS, ONE_UNIT, reference_curves

PAIRS = {"kind": "listed", "clusters": [1, 1, 1, 2], "links": [[1, 2], [2, 3]]}


def at_day_100(scenario, **keys):
    curves = reference_curves(load_scenario(scenario, **keys).world(), np.array([100]))
    return {label: curve[0] for label, curve in curves.items()}


def divergence(p, q):
    return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))


@pytest.mark.parametrize(
    ("scenario", "keys", "rate"),
    [
        ("bernoulli", {}, 0.4 / divergence(0.2, 0.6)),
        ("bernoulli", {"goal": "minimize"}, 0.4 / divergence(0.6, 0.2)),
        ("bernoulli", {"means": [0.6, 0.2, 0.6]}, 0.4 / divergence(0.2, 0.6)),
        ("gaussian", {"means": [1, 0.5, 0], "noise_variance": [7, 1, 4]}, 2 / 0.5 + 8 / 1),
    ],
)
def test_lai_robbins(scenario, keys, rate):
    assert at_day_100(scenario, **keys) == {LAI_ROBBINS: pytest.approx(rate * log(100))}


def test_a_price_that_could_never_win_costs_nothing():
    low, best, high = expit(12 - 5 * np.log([2, 8, 15]))
    assert 2 * low < 2 < 8 * best
    rate = (8 * best - 15 * high) / divergence(high, 8 * best / 15)
    found = at_day_100("hawker-single", prices=[2, 8, 15])
    assert found == {LAI_ROBBINS: pytest.approx(rate * log(100))}


@pytest.mark.parametrize(
    ("keys", "reach"),
    [
        ({"means": {"distribution": "uniform", "low": -3, "high": 1, "size": 3}}, 3),
        ({"means": {"choices": [[0, 1, 2], [5, 0, -1]]}}, 5),
    ],
)
def test_theorem_1_12(keys, reach):
    bound = 8 * 2 * sqrt(3 * 100 * log(100)) + 8 * 3 * reach
    assert at_day_100("bayesian", noise_variance=4, **keys) == {ONE_UNIT: pytest.approx(bound)}


def test_theorem_2_29():
    keys = {"network": PAIRS, "correlation": 0.5, "noise_variance": [1, 4, 1], "baseline": 2}
    sd, reach = 2 * sqrt(4 + 0.5 * 6), 4 * (2 + 1) + 3 * 1
    bound = 8 * sd * sqrt(3 * 100 * log(100)) + 8 * 3 * reach
    assert at_day_100("bayesian-policing", **keys) == {MANY_UNITS: pytest.approx(bound)}


@pytest.mark.parametrize(
    ("scenario", "keys"),
    [
        ("hawker", {}),
        ("policing-toy", {}),
        ("linear", {}),
        ("complementary", {}),
        ("gaussian", {"clip": [0, 1]}),
        ("gaussian", {"outcome": "heavy-tailed"}),
        ("gaussian", {"noise_variance": 0}),
        ("gaussian", {"regret": False}),
        ("bayesian", {"means": {"distribution": "normal", "size": 3}}),
        ("bayesian", {"outcome": "uniform"}),
        ("bayesian", {"hold_days": 5}),
        ("bayesian-policing", {"arrivals": 0.5}),
    ],
)
def test_no_curve_where_its_assumptions_fail(scenario, keys):
    assert at_day_100(scenario, **keys) == {}


@pytest.mark.parametrize("scenario", ["bayesian", "bayesian-policing"])
def test_thompson_sampling_stays_under_its_bound(scenario):
    regret = run_study(scenario, learners="ts-g1", runs=50, days=100, workers=1).summary
    (bound,) = at_day_100(scenario).values()
    assert 0 < regret["regret_mean"][0] < bound
