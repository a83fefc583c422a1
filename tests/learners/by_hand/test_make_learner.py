"""A learner driven by hand."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from abm_bandits import InputError, make_learner

PRICES = [10, 12, 15]


def test_learners_need_no_mesa():
    code = (
        "import sys, abm_bandits; abm_bandits.make_learner('ts-g1', arms=2).choose_one();"
        "sys.exit('mesa' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["ts-cm", "sd-cm", "npts-c1", "ucb-cm"])
def test_the_order_of_the_units_does_not_matter(name):
    clusters = np.array([2, 0, 1, 0, 2, 1])
    order = np.argsort(clusters, kind="stable")
    mixed, tidy = (make_learner(name, prices=PRICES, clusters=3, rng=1) for _ in range(2))
    for bought in np.random.default_rng(0).random((30, 6)) < 0.5:
        arms = mixed.choose(clusters)
        assert (arms[order] == tidy.choose(clusters[order])).all()
        mixed.update(clusters, arms, bought)
        tidy.update(clusters[order], arms[order], bought[order])


@pytest.mark.parametrize("name", ["ts-g1", "ts-cm", "npts-cm", "sd-g1", "bootstrap-cm", "etc-g1"])
@pytest.mark.parametrize("outcome", ["bernoulli", "gaussian"])
def test_one_unit_at_a_time_equals_batches_of_one(name, outcome):
    keys = {"bound": 2} if name.startswith("npts") and outcome == "gaussian" else {}
    one, batch = (
        make_learner(name, arms=3, outcome=outcome, clusters=2, rng=1, **keys) for _ in range(2)
    )
    for day, result in enumerate(np.random.default_rng(0).random(80) < 0.5):
        arm = one.choose_one(day % 2)
        assert [arm] == batch.choose([day % 2]).tolist()
        one.update_one(arm, result, day % 2)
        batch.update([day % 2], [arm], [result])
    assert one.day == batch.day == 80


@pytest.mark.parametrize("policy", ["ts", "npts", "sd", "ucb", "etc"])
def test_with_one_cluster_the_cluster_scopes_are_g1(policy):
    def play(scope):
        learner, played = make_learner(f"{policy}-{scope}", prices=PRICES, rng=1), []
        for bought in np.random.default_rng(0).random((60, 4)) < 0.5:
            played.append(learner.choose([0] * 4).tolist())
            learner.update([0] * 4, played[-1], bought)
        return played

    assert play("cm") == play("g1")
    assert policy == "sd" or play("c1") == play("g1")


def test_price_learners_count_purchases_and_weigh_them_by_margin():
    learner = make_learner("ts-cm", prices=PRICES, unit_cost=6, clusters=2)
    table = pd.DataFrame({"cluster": [1, 1, 1, 0], "arm": [2, 2, 2, 0], "bought": [1, 1, 0, 0]})
    learner.update(table.cluster, table.arm, table.bought)
    beliefs = learner.beliefs()
    assert beliefs.count.tolist() == [[1, 0, 0], [0, 0, 3]]
    assert beliefs.mean == pytest.approx(np.array([[4 / 3, 3, 4.5], [2, 3, 9 * 3 / 5]]))
    assert [beliefs.low[1, 2], beliefs.high[1, 2]] == pytest.approx(
        9 * stats.beta(3, 2).ppf([0.05, 0.95])
    )


def test_outcomes_that_are_not_observed_teach_nothing():
    learner = make_learner("ts-g1", prices=PRICES)
    learner.update([0, 0, 0], [0, 1, 2], [1, np.nan, 0], observed=[True, False, True])
    assert learner.beliefs().count.tolist() == [[1, 0, 1]]


def test_a_price_under_cost_is_shunned():
    for name in ("ts-iid", "npts-iid"):
        learner = make_learner(name, prices=[4, 12], unit_cost=6, rng=1)
        assert learner.choose([0] * 100).all()


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("ts-mc", {"arms": 2}, "unknown learner 'ts-mc'; did you mean"),
        ("ts", {"arms": 2}, "unknown learner 'ts'"),
        (3, {"arms": 2}, "as a name or a class"),
        ("ts-g1", {}, "give prices"),
        ("ts-g1", {"arms": 2, "prices": PRICES}, "must agree"),
        ("ts-g1", {"prices": [10, 10]}, "duplicate price 10"),
        ("ts-g1", {"prices": [10, -1]}, "prices: .*greater than 0"),
        ("ts-g1", {"arms": 0}, "arms: "),
        ("ts-g1", {"arms": 2, "clusters": 0}, "clusters: "),
        ("ts-g1", {"arms": 2, "outcome": "binary"}, "outcome: .*'bernoulli'"),
        ("ts-g1", {"arms": 2, "unit_cost": 1}, "unit_cost needs prices"),
        ("ts-g1", {"arms": 2, "noise_sd": [1]}, "noise_sd must be"),
        ("ts-g1", {"arms": 2, "prior_meen": 1}, "did you mean 'prior_mean'"),
        ("ts-g1", {"arms": 2, "noise_sd": 1, "prior_mean": 1}, "needs prior_variance"),
        ("ts-g1", {"arms": 2, "likelihood": "bernoulli"}, "needs outcomes of 0 or 1"),
        ("ts-g1", {"prices": PRICES, "prior_mean": 1}, "does not apply to the bernoulli"),
        ("ts-g1", {"prices": PRICES, "prior_alpha": 0}, "must be above 0"),
        ("ts-g1", {"prices": PRICES, "prior_alpha": [1, 2]}, "a list of 3"),
        ("ts-g1", {"prices": PRICES, "floor": 0.5}, "floor must be from 0 to 1/3"),
        ("npts-g1", {"arms": 2}, "needs the option bound"),
        ("ucb-g1", {"arms": 2}, "needs the option sigma"),
        ("ucb-g1", {"prices": PRICES, "delta": 1}, "delta: "),
        ("lints-g1", {"prices": PRICES}, "needs arms with features"),
        ("sd-g1", {"arms": 2, "subsampler": "last"}, "'last-block'"),
        ("sd-iid", {"arms": 2, "asynchronous": True}, "number of units"),
        ("fixed", {"prices": PRICES, "price": 11}, "not among the prices"),
        ("fixed", {"arms": 2, "arm": 2}, "from 0 to 1"),
    ],
)
def test_a_bad_description_is_refused_in_one_line(name, keys, message):
    with pytest.raises(InputError, match=message) as refusal:
        make_learner(name, **keys)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("choose", ([0, 2],), "clusters are numbered from 0 to 1, so 2"),
        ("choose", ([-1],), "so -1 is not one"),
        ("choose", (["north"],), "an integer for each unit"),
        ("choose", ([0.5],), "an integer for each unit"),
        ("choose", (1,), "an integer for each unit"),
        ("choose", ([0, 1], [3, 3]), "2 different units"),
        ("choose_one", (2,), "so 2 is not one"),
        ("update", ([0, 1], [0], [1, 1]), "2 clusters but 1 arms"),
        ("update", ([0, 1], [0, 1], [1]), "2 clusters but 1 outcomes"),
        ("update", ([0, 1], [10, 12], [1, 1]), "arms are numbered from 0 to 2"),
        ("update", ([0, 1], [0, 1], [1, 12]), "give the purchase, not the revenue"),
        ("update", ([0, 1], [0, 1], [1, np.nan]), "must be 0 or 1, not nan"),
        ("update", ([0, 1], [0, 1], ["yes", "no"]), "outcomes must be numbers"),
        ("update", ([0, 5], [0, 1], [1, 1]), "so 5 is not one"),
        ("update_one", (3, True), "so 3 is not one"),
        ("update_one", (-1, True), "so -1 is not one"),
        ("update_one", (0, 0.5), "must be 0 or 1"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(method, arguments, message):
    learner = make_learner("ts-cm", prices=PRICES, clusters=2, rng=1)
    with pytest.raises(InputError, match=message):
        getattr(learner, method)(*arguments)
    assert learner.day == 0
    assert not learner.beliefs().count.any()
