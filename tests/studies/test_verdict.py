import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from abm_bandits import run_study
from abm_bandits.studies.results import verdict


@pytest.fixture(scope="module")
def study():
    return run_study("bernoulli", runs=2, days=10, learners="fixed", workers=1)


def with_rewards(study, **rewards):
    """The study as if these learners had earned these totals."""
    about = dataclasses.replace(study.about, learners=list(rewards), runs=len(rewards["a"]))
    runs = pd.DataFrame({"reward": np.concatenate(list(rewards.values()), dtype=float)})
    settled = pd.concat([study.settled] * len(rewards), ignore_index=True)
    return dataclasses.replace(study, about=about, runs=runs, settled=settled)


def test_the_interval_is_the_paired_t_interval(study):
    rng = np.random.default_rng(1)
    luck = rng.normal(0, 100, 15)
    a, b = luck + rng.normal(size=15), luck + 3 + rng.normal(size=15)
    results = with_rewards(study, a=a, b=b)
    second = results.comparison.iloc[1]
    assert (second.gap_low, second.gap_high) == pytest.approx(
        tuple(stats.ttest_rel(b, a).confidence_interval())
    )
    assert results.verdict().startswith("b earned the most")
    assert "The lead is clear" in results.verdict()


@pytest.mark.parametrize(
    ("rewards", "said", "unsaid"),
    [
        ({"a": [5], "b": [3]}, "One run cannot tell skill from luck", "interval"),
        ({"a": [5, 7]}, "nothing to compare", "the most"),
        ({"a": [5, 7], "b": [5, 7]}, "a and b tied in every run", "the most"),
        ({"a": [5, 7], "b": [5, 7], "c": [1, 3]}, "a and b earned the most", "chance"),
        ({"a": [5, 9, 1], "b": [6, 2, 3]}, "The lead over b could be chance", "clear"),
        ({"a": [5, 7], "b": [7, 5]}, "a and b earned the most", "clear"),
        ({"a": [9, 9, 9], "b": [8, 8, 8], "c": [20, 0, 0]}, "over c could be chance", "clear"),
    ],
)
def test_the_verdict_claims_no_more_than_the_runs_show(study, rewards, said, unsaid):
    text = with_rewards(study, **rewards).verdict()
    assert said in text and unsaid not in text
    assert "nan" not in text and "n/a" not in text


def test_few_locations_are_named_and_many_are_counted():
    keys = {"runs": 1, "days": 2, "learners": "fixed"}
    few = run_study("hawker", {"learners.fixed.price": [15] * 8 + [10]}, **keys).verdict()
    assert "price 10 in location 9; price 15 in locations 1, 2, 3, 4, 5, 6, 7 and 8." in few
    assert "in 4 of the 9 locations" in few
    arms = {"learners.fixed.arm": [0] * 30 + [4] * 10}
    many = run_study("blocks-switching", arms, **keys).verdict()
    assert "arm 0 in 30 clusters; arm 4 in 10 clusters." in many


def test_no_arm_is_called_best_where_each_run_has_its_own_world():
    results = run_study("bayesian", runs=3, days=5, learners="ts-g1")
    assert "settled" not in results.verdict() and "best" not in results.settled


def test_a_cluster_that_nobody_visited_settles_on_nothing():
    results = run_study("hawker", arrivals=2, runs=1, days=3, learners="fixed")
    assert (verdict.commonest(results.about, results.settled, "fixed").arm == -1).sum() == 7
    assert "It chose no price for anyone in 7 locations" in results.verdict()
