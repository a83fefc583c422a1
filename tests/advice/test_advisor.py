import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from abm_bandits import InputError, Policy, advise, run_study
from abm_bandits.advice.examples import made_up_log

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def log_of(prices, demand, kind="offers", location="A", offers=200, seed=0):
    rng, chance = np.random.default_rng(seed), [demand[price] for price in prices]
    log = pd.DataFrame({"day": np.arange(len(prices)) + 1, "location": location, "price": prices})
    if kind == "units":
        return log.assign(units=rng.poisson(np.multiply(chance, offers)))
    return log.assign(offers=offers, sales=rng.binomial(offers, chance))


PEAKED = {10: 0.5, 12: 0.49, 15: 0.2}
MIXED = np.random.default_rng(0).choice([10, 12, 15], 60).tolist()


def test_the_totals_of_a_large_experiment_give_the_textbook_interval():
    totals = pd.DataFrame({"price": [10, 12, 15], "offers": 2000, "sales": [1200, 980, 400]})
    found = advise(totals).demand
    jeffreys = stats.beta(totals.sales + 0.5, totals.offers - totals.sales + 0.5)
    np.testing.assert_allclose(found.conversion, jeffreys.mean(), atol=0.005)
    np.testing.assert_allclose(found.conversion_low, jeffreys.ppf(0.05), atol=0.005)
    np.testing.assert_allclose(found.conversion_high, jeffreys.ppf(0.95), atol=0.005)


class Greedy(Policy):
    def start(self):
        self.count, self.total = np.ones(self.arms), np.zeros(self.arms)

    def choose(self, decisions):
        return (self.total / self.count).argmax()

    def update(self, arms, rewards):
        np.add.at(self.count, arms, 1)
        np.add.at(self.total, arms, rewards)


@pytest.mark.parametrize("kind", ["offers", "units"])
@pytest.mark.parametrize(
    "learner",
    ["ts-cm", "ts-g1", "ts-c1", "npts-cm", "etc-g1", "pooled", "demand", (Greedy, "cm")],
    ids=str,
)
def test_each_learner_finds_a_clear_best_price(learner, kind):
    log = log_of(MIXED, PEAKED, kind, offers=1000)
    row = advise(log, learner=learner).table.iloc[0]
    assert (row.price, row.trial, row.evidence, row.best_price) == (12, False, "clear", 12)
    assert row.revenue == pytest.approx(12 * 490, rel=0.03)


@pytest.mark.parametrize("kind", ["offers", "units"])
@pytest.mark.parametrize("learner", ["sd-cm", "ucb-cm"])
def test_learners_that_try_the_less_known_prices_keep_a_well_known_best(learner, kind):
    log = log_of(np.random.default_rng(0).choice([10, 12, 12, 12, 12, 15], 90), PEAKED, kind)
    assert advise(log, learner=learner).prices == {"A": 12}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"learner": "ts-iid"}, "use ts-cm"),
        ({"learner": "network"}, "needs the links"),
        ({"learner": "pooled", "one_price": True}, "like ts-g1"),
        ({"prices": [10, 10]}, "duplicate"),
        ({"unit_cost": 20}, "above the unit cost"),
        ({"max_change": "a lot"}, "like 2 or 10%"),
        ({"hold_days": 0}, "hold_days"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        advise(log_of(MIXED, PEAKED), **options)


def test_no_sales_a_new_location_and_an_untried_price():
    empty = advise(log_of([], {}), [10, 12], new_locations=["A"])
    assert empty.table.trial.all() and empty.demand.chance_best.tolist() == [0.5, 0.5]
    advice = advise(log_of(MIXED, PEAKED, "units"), [10, 12, 13], new_locations=["B"])
    assert advice.prices["A"] in (12, 13) and advice.table.trial[1]
    assert advice.table.evidence.tolist() == ["not yet clear", "no sales yet"]
    own = advice.demand.query("location == 'A'").set_index("price")
    assert not own.measured[13] and own.chance_best[15] == 0
    assert own.units[15] < own.units[13] < own.units[12]
    for each in (empty, advice):
        json.dumps(each.to_dict(), allow_nan=False)
        assert "no sales yet" in each.html()


@pytest.mark.parametrize("kind", ["offers", "units"])
@pytest.mark.parametrize(
    ("prices", "evidence"),
    [
        ([12] * 30, "price never varied"),
        ([10] * 30 + [12] * 30, "price follows the date"),
        ([10] * 30 + [12] * 20 + [10] * 30, "price follows the date"),
        (([10] * 5 + [12] * 2) * 8, "price follows the weekday"),
        ([10] * 5 + [12] * 2, "price follows the weekday"),
    ],
)
def test_a_log_that_cannot_tell_says_so_and_proposes_a_trial(prices, evidence, kind):
    advice = advise(log_of(prices, {10: 0.2, 12: 0.6}, kind), [10, 12, 15])
    row = advice.table.iloc[0]
    assert (row.evidence, row.trial) == (evidence, True) and np.isnan(row.best_price)
    assert "weekday" in evidence or row.price != prices[-1]
    assert advice.demand.chance_best.max() < 0.5
    assert "trial" in advice.findings()[0]


@pytest.mark.parametrize("habit", [lambda day: day % 7 in (6, 0), lambda day: day > 28])
def test_the_trials_then_find_the_truth(habit):
    rng, rows = np.random.default_rng(0), []
    for day in range(1, 91):
        log = pd.DataFrame(rows, columns=["day", "location", "price", "units"])
        price = advise(log).prices["A"] if day > 56 else 15 if habit(day) else 10
        rows.append((day, "A", price, rng.poisson({10: 60, 15: 25}[price] * (1 + 2 * habit(day)))))
    assert advise(log).table.best_price[0] == 10


def test_the_same_log_repeats_and_successive_days_draw_afresh():
    log = log_of([10, 12] * 30, {10: 0.6, 12: 0.5}).assign(sales=[120, 100] * 30)
    assert advise(log).to_dict() == advise(log.sample(frac=1, random_state=0)).to_dict()
    assert 2 <= [advise(log.head(n)).prices["A"] for n in range(30, 60, 2)].count(10) <= 13


def test_unit_cost_aims_at_profit():
    row = advise(log_of(MIXED, {10: 0.6, 12: 0.4, 15: 0.25}), unit_cost=9).table.iloc[0]
    assert row.price == 15 and row.profit == pytest.approx(row.revenue * 6 / 15)


@pytest.mark.parametrize("one_price", [False, True])
def test_the_largest_change_and_holding(one_price):
    log = log_of([*MIXED, 12, 10, 10], {10: 0.5, 12: 0.5, 15: 0.5})
    for options, price in (
        ({}, 15),
        ({"max_change": 3}, 12),
        ({"max_change": "25%"}, 12),
        ({"max_change": 1}, 10),
        ({"hold_days": 3}, 10),
        ({"hold_days": 2}, 15),
    ):
        assert advise(log, one_price=one_price, **options).prices == {"A": price}
    assert advise(log, learner="fixed").prices == {"A": 10}


def test_one_price_is_not_fooled_by_where_a_price_was_charged():
    rng = np.random.default_rng(0)
    busy = log_of(rng.choice([10, 15], 60, p=[0.2, 0.8]), {10: 0.9, 15: 0.5}, "units", "busy", 900)
    quiet = log_of(rng.choice([10, 15], 60, p=[0.8, 0.2]), {10: 0.9, 15: 0.5}, "units", "quiet", 90)
    advice = advise(pd.concat([busy, quiet]), one_price=True)
    assert advice.prices == {"busy": 10, "quiet": 10}
    np.testing.assert_allclose(advice.overall.revenue, [8910, 7425], rtol=0.04)


def test_default_candidates_suit_each_location():
    cheap, dear = log_of([*MIXED, 1200], PEAKED | {1200: 0.5}), log_of([250] * 9, {250: 0.5})
    demand = advise(pd.concat([cheap, dear.assign(location="B")])).demand.query("candidate")
    assert demand.groupby("location").price.agg(list).tolist() == [[10, 12, 15], [230, 250, 270]]


@pytest.mark.parametrize("learner", ["ts-cm", "ts-g1", "ucb-cm", "pooled"])
@pytest.mark.parametrize(
    "outcome",
    [
        {"units": 0},
        {"units": 10**9},
        {"units": 0.25},
        {"offers": 5, "sales": 5},
        {"offers": 5, "sales": 0},
        {"offers": 10**9, "sales": 1},
    ],
    ids=str,
)
def test_extreme_logs_give_finite_ordered_figures(outcome, learner, monkeypatch):
    monkeypatch.setattr("abm_bandits.advice.fit.choosing.MOST_OFFERS", 10_000)
    for prices in (MIXED[:1], MIXED[:20]):
        log = log_of(prices, PEAKED)[["day", "location", "price"]].assign(**outcome)
        advice = advise(log, [10, 12, 15], learner)
        demand = advice.demand
        assert (demand.revenue_low <= demand.revenue).all()
        assert (demand.revenue <= demand.revenue_high).all() and demand.revenue_high.max() < 1e12
        assert demand.chance_best.sum() == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"one_price": True, "unit_cost": 4, "hold_days": 2}])
def test_the_rehearsal_compares_the_learners_with_today_s_prices(options):
    advice = advise(made_up_log(), **options)
    results = run_study(advice.scenario(), runs=30, days=10, learners="today,advice", workers=1)
    earned = results.runs.query("benchmark == 'c1'").groupby("learner").reward
    today, fitted = earned.get_group("today") / 10, advice.demand.query("price == 15")
    assert today.mean() == pytest.approx(fitted[advice.goal].sum(), abs=3 * today.sem())
    # Runs differ by as much as the fit is unsure, which is mostly about Pier.
    unsure = np.linalg.norm(fitted[f"{advice.goal}_high"] - fitted[f"{advice.goal}_low"]) / 3.29
    assert today.std() == pytest.approx(unsure, rel=0.4)
    assert "simulation" in advice.scenario().description
    assert options or earned.mean()["advice"] > earned.mean()["today"]


def test_a_price_that_the_evidence_rules_out_is_never_advised():
    log = log_of([10, 12] * 30, {10: 0.5, 12: 0.25}, "units")
    for learner in ("ts-cm", "ucb-cm", "uniform-cm"):
        for seed in range(3):
            assert advise(log, [10, 12, 15], learner, seed=seed).prices == {"A": 10}


def test_a_limit_does_not_make_a_price_the_best():
    advice = advise(log_of([*MIXED, 10], {10: 0.5, 12: 0.5, 15: 0.5}), max_change=2)
    row = advice.table.iloc[0]
    assert (row.price, row.reason, row.trial, row.best_price) == (12, "limited", False, 15)


def test_one_price_does_not_become_each_location_s_best():
    busy = log_of(MIXED, PEAKED, "units", "busy", 2000)
    quiet = log_of(MIXED, {10: 0.5, 12: 0.5, 15: 0.5}, "units", "quiet", seed=1)
    table = advise(pd.concat([busy, quiet]), one_price=True).table
    assert table.price.tolist() == [12, 12] and table.best_price.tolist() == [12, 15]
    assert table.reason.tolist() == ["chosen", "one price"]


def test_a_trial_could_be_the_best_and_has_its_cost():
    log = log_of([10, 12] * 10, {10: 0.6, 12: 0.5}).assign(sales=[120, 101] * 10)
    advices = (advise(log, seed=seed) for seed in range(20))
    advice = next(advice for advice in advices if advice.table.trial[0])
    row, revenue = advice.table.iloc[0], advice.demand.revenue
    assert row.chance_best > 0.2 and row.trial_cost == pytest.approx(revenue.max() - revenue.min())
    assert "at an expected cost of" in str(advice)


def test_it_stays_near_the_logged_prices_and_keeps_their_endings():
    prices = np.random.default_rng(0).integers(20, 40, 150) + 0.99
    log = log_of(prices, {price: 0.5 * (price / 30) ** -0.3 for price in prices}, "units")
    advice = advise(log)
    candidates = advice.demand.query("candidate").price
    assert (candidates % 1).round(2).eq(0.99).all() and candidates.between(19.99, 41.99).all()
    assert advice.prices["A"] >= 38.99
    assert advise(log, [29.99, 39.99, 400]).prices == {"A": 39.99}


def test_the_totals_of_a_price_test():
    totals = pd.DataFrame({"price": [10, 12], "visitors": 2000, "orders": [400, 350]})
    advice = advise(totals)
    row = advice.comparison.iloc[0]
    # At each price, all 4,000 visitors would bring 8,000 or 8,400, with an error of 543.
    assert (row.price, row.against, row.period) == (12, 10, "test")
    assert row.difference == pytest.approx(400, abs=30)
    assert row.high - row.low == pytest.approx(2 * 1.645 * 543, rel=0.1)
    assert row.more == pytest.approx(4000 * ((2.485 * 543 / 400) ** 2 - 1), rel=0.25)
    assert "more visitors" in advice.html() and advice.table.evidence[0] == "not yet clear"
    longer = advise(totals * [1, 20, 20])
    assert longer.comparison.more[0] == 0 and longer.table.best_price[0] == 12


def test_a_weekly_log_says_so_in_every_output():
    log = log_of(MIXED, PEAKED, "units").rename(columns={"day": "week"})
    advice = advise(log.assign(price=log.price.map("${}".format)))
    assert {*advice.table.period, *advice.demand.period, advice.to_dict()["period"]} == {"week"}
    for text in (str(advice), advice.html()):
        assert "week 61" in text and "a week" in text and " a day" not in text
        assert "Charge $12.00." in text and "a plain average" in text


def test_small_steps_among_freely_ranging_prices():
    prices = [*np.random.default_rng(0).uniform(10, 40, 150).round(2), 20]
    log = log_of(prices, {price: 0.5 * (price / 30) ** -0.3 for price in prices}, "units")
    assert advise(log, max_change="1%").prices == {"A": 20.2}


def test_each_product_takes_its_own_part_of_the_candidates():
    tea = log_of(MIXED, PEAKED, "units").assign(product="tea")
    log = pd.concat([tea, tea.assign(product="pot", price=10 * tea.price)])
    demand = advise(log, [11, 12]).demand.query("candidate")
    assert demand.price.tolist() == [100, 120, 150, 11, 12]
