"""UCB and explore-then-commit against Algorithms 4 and 5 of Hossain (2026), and the wrappers."""

import math
from collections import defaultdict

import numpy as np
import pytest

from abm_bandits import load_scenario, make_learner
from abm_bandits.learners.batch import SCOPES

PRICES = [10, 12, 15]
HOME = np.array([0, 0, 1, 1, 1, 2])
PROBLEMS = {
    "purchases": ({"prices": PRICES}, lambda rng, arms: rng.random(len(arms)) < 0.7 - arms / 10),
    "tied": ({"arms": 3, "noise_sd": 1}, lambda rng, arms: np.full(len(arms), 0.1)),
    "skewed": ({"arms": 3, "noise_sd": [1, 3, 2]}, lambda rng, arms: rng.lognormal(arms / 10, 1.5)),
}


def best(scores):
    return np.isclose(scores, max(scores), rtol=1e-12, atol=0)


def ucb(history, day, sigma, delta):
    def index(y, sd):
        return np.mean(y) + sd * math.sqrt(2 * math.log(1 / (delta or 1 / day)) / len(y))

    return best([index(y, sd) if y else math.inf for y, sd in zip(history, sigma, strict=True)])


def follow(name, scope, problem, allowed, **options):
    """Play 60 days, holding each day's chances and choices to the arms that are `allowed`."""
    (keys, draw), rng = PROBLEMS[problem], np.random.default_rng(0)
    learner = make_learner(f"{name}-{scope}", clusters=3, rng=1, **keys, **options)
    histories, days = defaultdict(lambda: [[], [], []]), defaultdict(list)
    for _ in range(60):
        clusters = HOME[rng.random(6) < 0.6]
        chances, arms = learner.probabilities(clusters), learner.choose(clusters)
        memories = clusters * (scope == "cm")
        for m in set(memories):
            winners = allowed(histories[m], days[m])
            assert (chances[memories == m] == winners / winners.sum()).all()
            assert winners[arms[memories == m]].all()
            days[m].append(arms[memories == m][0])
        outcomes = draw(rng, arms)
        learner.update(clusters, arms, outcomes)
        for m, arm, outcome in zip(memories, arms, outcomes, strict=True):
            histories[m][arm].append(keys.get("prices", [1, 1, 1])[arm] * outcome)


@pytest.mark.parametrize("delta", [None, 0.05])
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("scope", SCOPES)
def test_ucb_plays_the_highest_index(scope, problem, delta):
    sigma = np.broadcast_to(PROBLEMS[problem][0].get("noise_sd", np.divide(PRICES, 2)), 3)
    follow("ucb", scope, problem, lambda y, past: ucb(y, len(past) + 1, sigma, delta), delta=delta)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("scope", SCOPES)
def test_etc_explores_in_turn_then_never_changes_its_mind(scope, problem):
    def allowed(history, past):
        if len(past) == 4 * 3:
            return best([np.mean(y) for y in history])
        return np.arange(3) == ((len(past) + 1) % 3 if len(past) < 4 * 3 else past[4 * 3])

    follow("etc", scope, problem, allowed, explore_days=4)


def test_etc_waits_for_late_outcomes_before_it_commits():
    learner = make_learner("etc-g1", arms=2, explore_days=1, rng=1)
    for _ in range(5):
        learner.choose_one()
    learner.update([0, 0], [0, 1], [0.0, 1.0])
    assert {learner.choose_one() for _ in range(20)} == {1}


@pytest.mark.parametrize("name", ["ucb-iid", "uniform"])
def test_each_decision_breaks_its_own_tie(name):
    arms = make_learner(name, prices=PRICES, rng=1).choose([0] * 9000)
    assert np.bincount(arms) / 9000 == pytest.approx(1 / 3, abs=0.02)


@pytest.mark.parametrize("scope", SCOPES)
def test_a_floor_gives_each_arm_its_chance_and_keeps_the_scope(scope):
    learner = make_learner(f"ts-{scope}", prices=PRICES, clusters=2, floor=0.1, rng=1)
    arms = np.tile([0, 1, 2], 400)
    learner.update(np.arange(1200) // 600, arms, arms == 1)
    assert learner.probabilities([0, 1]) == pytest.approx(np.array([[0.1, 0.8, 0.1]] * 2))
    chosen = np.array([learner.choose([0, 0, 1]) for _ in range(3000)])
    assert np.bincount(chosen[:, 2]) / 3000 == pytest.approx([0.1, 0.8, 0.1], abs=0.03)
    assert (chosen[:, 0] == chosen[:, 1]).all() == (scope != "iid")
    assert (chosen[:, 0] == chosen[:, 2]).all() == (scope == "g1")


@pytest.mark.parametrize("name", ["uniform-iid", "ts-cm", "sd-g1"])
def test_a_held_decision_stands_for_its_days_whoever_comes(name):
    model = load_scenario("hawker", {"network.size": 90}, hold_days=4).model(name)
    periods = []
    for _ in range(6):
        held = np.full(90, -1)
        for _ in range(4):
            model.step()
            units, arms = model.today.batch.unit, model.today.arms[0]
            assert ((held[units] == arms) | (held[units] < 0)).all()
            held[units] = arms
        periods.append(held)
    assert ((periods[0] != periods[1]) & (periods[0] >= 0) & (periods[1] >= 0)).any()
