"""Each shipped behaviour has the effect that it claims."""

import ast
from pathlib import Path

import numpy as np
import pytest

import abm_bandits
from abm_bandits import HawkerMarket, InputError, Seller, behaviors, load_scenario, run_study
from abm_bandits.core.resources import scenario_files

PAIR = {"kind": "listed", "clusters": [1, 2], "links": [[1, 2]]}
NEUTRAL = {"alpha": 0, "base_utility": 0, "price_sensitivity": 0}


def log_odds(market):
    chance = market.today.means[0]
    return np.log(chance / (1 - chance)).tolist()


def stepped(model, days=1):
    for _ in range(days):
        model.step()
    return model


def fixed(name, settings, **keys):
    """The model of a shipped scenario, under a learner that never learns."""
    options = {f"learners.fixed.{key}": value for key, value in settings.items()}
    return load_scenario(name, options, learners="fixed", **keys).model()


def test_they_use_the_public_interface_alone():
    for file in Path(behaviors.__file__).parent.glob("[a-z]*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("abm_bandits"):
                assert {alias.name for alias in node.names} <= set(abm_bandits.__all__)


@pytest.mark.parametrize("name", behaviors.__all__)
def test_each_has_a_scenario(name):
    texts = [file.read_text(encoding="utf-8") for file in scenario_files().values()]
    assert any(f'"abm_bandits.behaviors:{name}"' in text for text in texts)


def test_envy_hurts_only_the_one_who_pays_more():
    keys = {"network": PAIR, "arrivals": 2, "traits": NEUTRAL}
    envious, usual = (
        stepped(fixed(name, {"price": [10, 15]}, **keys)) for name in ("hawker-envy", "hawker")
    )
    assert log_odds(envious) == pytest.approx([0, -2.5])
    assert log_odds(usual) == pytest.approx([-2.5, -2.5])


def test_a_rise_hurts_more_than_a_cut_pleases_and_both_fade():
    class Switch(Seller):
        def decide(self, day):
            return [0, 2] if day.number == 1 else [2, 0]

    keys = {"network": PAIR, "arrivals": 2, "traits": NEUTRAL, "gamma": 0, "seller": Switch}
    market = stepped(load_scenario("hawker-reference", **keys).model())
    assert log_odds(market) == [0, 0]
    for day in range(4):
        gap = 5 * 0.8**day
        assert log_odds(stepped(market)) == pytest.approx([-0.5 * gap, 0.2 * gap])


def test_word_of_mouth_reaches_only_the_neighbours_of_a_buyer():
    network = {"kind": "listed", "clusters": [1, 2, 3], "links": [[1, 2]]}
    traits = NEUTRAL | {"alpha": [30, 0, 0]}
    market = stepped(fixed("hawker-word-of-mouth", {}, network=network, arrivals=3, traits=traits))
    for day in range(1, 5):
        assert log_odds(stepped(market))[1:] == pytest.approx([3 * (1 - 0.8**day), 0])


def test_word_of_mouth_raises_sales():
    with_it, without = (
        stepped(fixed(name, {"price": 12}), 20).total_reward
        for name in ("hawker-word-of-mouth", "hawker")
    )
    assert with_it > 1.05 * without


def test_demand_is_the_share_of_valuations_at_or_above_the_price():
    market = stepped(load_scenario("hawker-valuations").model("uniform-iid"))
    assert all(b.bought == (b.valuation >= b.price) for b in market.buyers if b.present)
    valuations = np.array([buyer.valuation for buyer in market.buyers])
    best = max(price * np.mean(valuations >= price) for price in (10, 12, 15))
    assert market.optima["g1"].mean == pytest.approx(best)


def test_a_valuation_equal_to_the_price_buys_unless_the_price_is_unfair():
    for gamma, bought in ((0, True), (0.1, False)):
        keys = {"network": PAIR, "arrivals": 2, "traits": {"valuation": 12}, "gamma": gamma}
        market = stepped(fixed("hawker-valuations", {"price": [12, 15]}, **keys))
        assert [buyer.bought for buyer in market.buyers] == [bought, False]


@pytest.mark.parametrize(("spilling", "felt"), [(0, 0), (2, 0), (3, 6.2 * 3 / 4), (4, 6.2)])
def test_spillover_starts_at_the_threshold(spilling, felt):
    star = {"kind": "listed", "clusters": [1, 2, 3, 4, 5], "links": [[1, j] for j in range(2, 6)]}
    arms = [2] + [0] * spilling + [2] * (4 - spilling)
    city = stepped(fixed("policing-threshold", {"arm": arms}, network=star))
    assert city.latest_of(0, "mean") == pytest.approx(-1 + felt)


def test_a_threshold_of_zero_is_the_linear_model():
    threshold = load_scenario("policing-threshold", traits={"threshold": 0}).model("ts-iid")
    linear = load_scenario("policing-threshold", agent=abm_bandits.Neighborhood, traits={})
    expected = stepped(linear.model("ts-iid"), 3).regret
    assert stepped(threshold, 3).regret == pytest.approx({n: expected[n] for n in ("g1", "c1")})


def test_a_unit_cost_turns_revenue_into_profit_and_raises_the_price():
    market = stepped(load_scenario("hawker-profit").model("ts-g1"), 60)
    assert market.reward == market.revenue - 6 * sum(buyer.bought for buyer in market.buyers)
    assert {buyer.price for buyer in market.buyers if buyer.present} == {15}
    assert set(market.optima["g1"].arms) == {2} and set(HawkerMarket().optima["g1"].arms) == {1}
    assert "profit" in market.datacollector.model_vars


@pytest.mark.parametrize("learner", ["ts-g1", "sd-g1", "npts-g1", "ucb-g1"])
def test_learners_avoid_a_price_below_cost(learner):
    keys = {"seller_options": {"unit_cost": 12}, "runs": 2, "days": 30, "learners": learner}
    runs = run_study("hawker-profit", workers=1, **keys).runs
    assert runs.query("benchmark == 'g1'")["on_best"].all()


def test_a_cost_must_be_a_number():
    with pytest.raises(InputError, match="unit_cost of ProfitSeller must be a number, not '6'"):
        load_scenario("hawker-profit", seller_options={"unit_cost": "6"}).world()


def counts(name, days):
    """Days by clusters: how many came. Also the clusters' sizes."""
    market, rows = fixed(name, {}, regret=False), []
    for _ in range(days):
        unit = stepped(market).today.batch.unit
        assert len(set(unit.tolist())) == len(unit)
        rows.append(np.bincount(market.network.cluster[unit], minlength=9))
    return np.array(rows), market.network.cluster_sizes


def test_random_arrivals_are_hypergeometric():
    came, sizes = counts("hawker-random", 1500)
    share = sizes / 900
    assert set(came.sum(axis=1)) == {300}
    assert came.mean(axis=0) == pytest.approx(300 * share, rel=0.02)
    assert came.var(axis=0) == pytest.approx(300 * share * (1 - share) * 600 / 899, rel=0.15)


def test_poisson_arrivals_have_a_variance_equal_to_their_mean():
    came, sizes = counts("hawker-poisson", 1500)
    assert came.mean(axis=0) == pytest.approx(sizes / 3, rel=0.02)
    assert came.var(axis=0) == pytest.approx(sizes / 3, rel=0.15)
    assert came.sum(axis=1).var() == pytest.approx(300, rel=0.15)


def test_rounds_visit_three_locations_a_day_in_turn():
    came, _ = counts("hawker-rounds", 4)
    assert [np.flatnonzero(day).tolist() for day in came] == [
        [0, 1, 2],
        [3, 4, 5],
        [6, 7, 8],
        [0, 1, 2],
    ]
    assert came[:3].sum(axis=0).tolist() == counts("hawker", 1)[0][0].tolist()


@pytest.mark.parametrize("learner", ["uniform-iid", "uniform-cm"])
def test_prices_are_held_for_a_week(learner):
    market, weeks = load_scenario("hawker-weekly").model(learner), []
    for _ in range(3):
        prices = {}
        for _ in range(7):
            for buyer in stepped(market).buyers:
                if buyer.present:
                    assert prices.setdefault(buyer.unit, buyer.price) == buyer.price
        weeks.append(prices)
    assert any(weeks[0].get(unit, price) != price for unit, price in weeks[1].items())
