"""Each day's benchmarks, against every assignment of the units that came."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import expit

from abm_bandits import (
    Arrivals,
    Buyer,
    HawkerMarket,
    Neighborhood,
    Network,
    Noise,
    PolicingCity,
    describe,
    load_scenario,
    run_study,
)
from abm_bandits.engine.regret import borders, planning
from abm_bandits.studies.execution.blocks import join, run_block

PRICES = np.array([10.0, 12.0, 15.0])
KINDS = [{}, {"weighted": True}, {"directed": True}]


def small_network(seed, units, clusters, weighted=False, directed=False):
    rng = np.random.default_rng(seed)
    linked = (rng.random((units, units)) < 2.5 / units) & ~np.eye(units, dtype=bool)
    pairs = np.argwhere(linked if directed else np.triu(linked))
    weight = rng.uniform(0.2, 3, len(pairs)) if weighted else None
    return Network.from_links(pairs, np.arange(units) % clusters, weight=weight, directed=directed)


def shares_among(model, came):
    matrix = model.network.matrix().toarray()[np.ix_(came, came)]
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)


def assert_best_each_day(model, total, days=6):
    """`total(arms, came)` is the expected reward of each row of arms."""
    for _ in range(days):
        before = model.regret
        model.step()
        came, cluster = model.today.batch.unit, model.today.batch.cluster
        played = total(model.today.arms, came)[0]
        groups = {"g1": 0 * cluster, "c1": cluster, "full": np.arange(len(came))}
        for name, found in model.optima.items():
            group = groups[name]
            every = np.array(list(product(range(3), repeat=group.max(initial=0) + 1)))[:, group]
            best = total(every, came).max()
            assert found.proven
            assert model.regret[name] - before[name] == pytest.approx(best - played, abs=1e-9)
            assert total(found.arms[came][None], came)[0] == pytest.approx(best)


class Undeclared(Buyer, vectorized=True):
    pass


class Steady(Buyer, vectorized=True, steady=True):
    pass


class Plain(Buyer):
    pass


class Seasonal(Buyer, vectorized=True):
    shock = Noise("normal")

    def utility(self, offer):
        return super().utility(offer) + self.shock + np.sin(offer.day) * (offer.price - 12)


class Anyone(Arrivals):
    def present(self, day, rng):
        return np.flatnonzero(rng.random(self.network.units) < 0.2 * (day % 5))


@pytest.mark.parametrize("arrivals", [{"arrivals": 0.6}, {"arrival_process": Anyone}], ids=str)
@pytest.mark.parametrize(
    "agent", [Buyer, Undeclared, Steady, Plain, Seasonal, {Plain: 1, Buyer: 1}]
)
@pytest.mark.parametrize("kind", KINDS, ids="+".join)
def test_hawker(kind, agent, arrivals):
    for seed in range(2):
        network = small_network(seed, 15, 5, **kind)
        market = HawkerMarket("uniform", rng=seed, network=network, agent=agent, **arrivals)

        def total(arms, came, market=market):
            buyers, price = [market.buyers[unit] for unit in came], PRICES[arms]
            gaps = shares_among(market, came) * (price[:, :, None] - price[:, None, :]) ** 2
            utility = np.array([b.alpha + b.base_utility for b in buyers]) - 0.1 * gaps.sum(axis=2)
            utility -= np.array([b.price_sensitivity for b in buyers]) * np.log(price)
            if agent is Seasonal:
                utility += np.array([b.shock for b in buyers]) + np.sin(market.day) * (price - 12)
            return (price * expit(utility)).sum(axis=1)

        assert_best_each_day(market, total)


class Restated(Neighborhood, vectorized=True, steady=True):
    def expected_outcome(self, exposure):
        return super().expected_outcome(exposure)


@pytest.mark.parametrize("agent", [Neighborhood, Restated])
@pytest.mark.parametrize("kind", KINDS, ids="+".join)
def test_policing_with_some_absent(kind, agent):
    direct, spillover = np.array([-5.2, -3.0, -1.0]), np.array([6.2, 2.3, 0.0])
    for seed in range(3):
        network = small_network(seed, 10, 4, **kind)
        city = PolicingCity("uniform", rng=seed, network=network, agent=agent, arrivals=7)

        def total(arms, came, city=city):
            return -(direct[arms] + spillover[arms] @ shares_among(city, came).T).sum(axis=1)

        assert_best_each_day(city, total)


@pytest.mark.parametrize("kind", KINDS, ids="+".join)
@pytest.mark.parametrize("agent", [Buyer, Steady])
def test_kept_tables_are_found_again_in_a_crowded_hash_table(monkeypatch, agent, kind):
    monkeypatch.setattr(borders, "FIRST_SLOTS", 2)
    keys = {"network": small_network(1, 15, 5, **kind), "arrivals": 0.6, "days": 40}
    kept, asked = (
        run_block(load_scenario("hawker", learners="uniform", agent=own, **keys), range(3))
        for own in (agent, Undeclared)
    )
    assert kept["proven"].all()
    assert kept["regret"] == pytest.approx(asked["regret"], rel=1e-12)


def test_kept_tables_follow_a_change_of_traits_and_a_full_memory(monkeypatch):
    monkeypatch.setattr(borders, "MOST_KEPT", 100)
    network = small_network(0, 15, 5)
    kept, asked = (
        HawkerMarket("uniform", rng=0, network=network, agent=agent, arrivals=0.8)
        for agent in (Buyer, Undeclared)
    )
    for day in range(12):
        for market in (kept, asked):
            if day % 4 == 3:
                market.agents.set("gamma", -0.05 * day)
            market.step()
        assert kept.regret == pytest.approx(asked.regret)


class Squeezed(Buyer, vectorized=True):
    """From day 21, nobody buys above 10."""

    def utility(self, offer):
        return np.where((offer.day > 20) & (offer.price > 10), -50.0, 50.0)


def test_when_demand_shifts_every_output_follows():
    keys = {"agent": Squeezed, "days": 40}
    results = run_study("hawker", {"learners.fixed.price": 15}, learners="fixed", runs=2, **keys)
    assert results.summary["regret_mean"].tolist() == pytest.approx([20 * 300 * 10] * 2)
    assert set(results.settled.query("best")["arm_name"]) == {"10"}
    assert "matches the best assignment in 0 of the 9" in results.verdict()
    found = describe("hawker", **keys)
    assert found["best_arm_from_day"] == {"1": "15", "21": "10"} and found["best"]["g1"] == "10"
    assert found["means"] == pytest.approx({"10": 10, "12": 6, "15": 7.5})
    assert found["optimum"]["c1"] == pytest.approx(12.5)


def test_when_few_come_every_output_follows():
    world = {"world": {"kind": "policing", "arrivals": 0.2}}
    results = run_study(world, learners="fixed,network", days=30, runs=3)
    assert results.runs["regret"][results.runs["benchmark"] == "full"].min() >= 0
    assert results.summary.query("learner == 'fixed'")["regret_mean"].min() == 0
    assert results.settled.query("best")["arm"].mode().item() == 0
    assert (
        describe(world)["best"]["g1"]
        == "arm 0"
        != describe({"world": {"kind": "policing"}})["best"]["g1"]
    )


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hawker", {"agent": Seasonal}),
        ("hawker", {}),
        ("bayesian-policing", {"agent": Restated, "arrivals": 0.7}),
    ],
)
def test_a_search_that_is_not_exact_says_so_and_is_the_same_in_any_block(name, keys, monkeypatch):
    keys = {"network": small_network(1, 30, 6), "days": 5, "learners": "uniform", **keys}
    exact = run_block(load_scenario(name, **keys), range(3))
    monkeypatch.setattr(planning, "MAX_BORDER", 0)
    scenario = load_scenario(name, **keys)
    together = run_block(scenario, range(3))
    apart = join([run_block(scenario, runs) for runs in ([0], [1, 2])])
    assert np.array_equal(together["regret"], apart["regret"])
    assert together["proven"][0].tolist() == [[True] * 3, [False] * 3]
    single, by_cluster = together["regret"][0]
    assert (single <= by_cluster).all() and (by_cluster <= exact["regret"][0, 1] + 1e-9).all()


def test_clusters_that_never_send_anyone_do_not_choose_the_best_arm():
    network = Network.from_links([], [0, 0, 0, 1, 1, 2, 2])
    traits = {"alpha": 0, "base_utility": [99, 24, 24], "price_sensitivity": 10}
    keys = {"network": network, "traits": traits, "days": 5}
    assert describe("hawker", arrivals=7, **keys)["best"]["g1"] == "10"
    assert describe("hawker", arrivals=1, **keys)["best"]["g1"] == "15"


@pytest.mark.parametrize("arrivals", [4, 9])
def test_regret_is_the_same_to_the_last_bit_in_any_block(arrivals):
    keys = {"network": small_network(2, 18, 6), "days": 30, "learners": "uniform"}
    scenario = load_scenario("hawker", arrivals=arrivals, **keys)
    apart = join([run_block(scenario, [run]) for run in range(6)])
    assert np.array_equal(run_block(scenario, range(6))["regret"], apart["regret"])


def hawker_total(market):
    def total(arms, came):
        buyers, price = [market.numbered[unit] for unit in came], PRICES[arms]
        gaps = shares_among(market, came) * (price[:, :, None] - price[:, None, :]) ** 2
        liking, sensitivity, gamma = np.transpose(
            [(b.alpha + b.base_utility, b.price_sensitivity, b.gamma) for b in buyers]
        )
        return (price * expit(liking - sensitivity * np.log(price) - gamma * gaps.sum(2))).sum(1)

    return total


@pytest.mark.parametrize("arrivals", [0.7, 1.0])
def test_scheduled_changes(arrivals):
    changes = [
        {"day": 2, "over": 3, "gamma": -0.05},
        {"day": 3, "traits": {"base_utility": [20, 6, 14]}},
        {"day": 5, "arrivals": 9},
    ]
    keys = {"network": small_network(0, 15, 5), "arrivals": arrivals}
    market = HawkerMarket("uniform", rng=0, changes=changes, **keys)
    assert_best_each_day(market, hawker_total(market))

    direct, spillover = np.array([-5.2, -3.0, -1.0]), np.array([6.2, 2.3, 0.0])
    changes = [{"day": 2, "over": 4, "spillover": [0, 0, 0], "noise_variance": 1}]
    keys["network"] = small_network(0, 8, 4)
    city = PolicingCity("uniform", rng=0, changes=changes, **keys)

    def total(arms, came):
        now = spillover * (1 - min(city.day - 1, 4) / 4)
        return -(direct[arms] + now[arms] @ shares_among(city, came).T).sum(axis=1)

    assert_best_each_day(city, total)


def test_units_that_move_join_and_leave_between_days():
    market = HawkerMarket("uniform", rng=0, network=small_network(3, 15, 5), arrivals=0.8)
    for day in range(5):
        market.buyers[day].position = market.buyers[-1 - day].position
        market.buyers[7].remove()
        Buyer(market).link(market.buyers[day], weight=1 + day)
        assert_best_each_day(market, hawker_total(market), days=2)


@pytest.mark.parametrize("stock", [0, 4, 15, 100])
@pytest.mark.parametrize("period", [1, 3])
def test_the_bound_with_stock_is_the_linear_programme(period, stock):
    keys = {"arrivals": 0.6, "stock": stock, "restock_days": period}
    network = Network.from_links([], np.arange(12) % 3)
    market, sales, best = HawkerMarket("ts-cm", rng=1, network=network, **keys), [], 0
    for _ in range(period):
        market.step()
        came, total = market.today.batch, hawker_total(market)
        own = [came.unit[came.cluster == cluster] for cluster in range(3)]
        sales.append([total(np.arange(3).repeat(len(u)).reshape(3, -1), u) / PRICES for u in own])
        best = best + market.today.best[:, 0]
    for found, items in zip(best, (np.sum(sales, axis=1), np.concatenate(sales)), strict=True):
        limits = np.vstack((items.ravel(), np.kron(np.eye(len(items)), np.ones(3))))
        solved = linprog(-(items * PRICES).ravel(), limits, [stock] + [1] * len(items))
        assert found == pytest.approx(-solved.fun, abs=1e-9)


def test_ferreira_has_the_published_bound_and_share():
    results = run_study("ferreira", learners="ts-g1", runs=200, workers=1)
    row = results.summary.iloc[0]
    assert describe("ferreira")["optimum"]["g1"] == pytest.approx(10.1)
    assert row.reward_mean + row.regret_mean == pytest.approx(10_100, rel=0.01)
    assert row.reward_mean / 10_100 == pytest.approx(0.77, abs=0.02)


def test_describe_shows_a_day():
    before, after = (describe("hawker-shock", day=day) for day in (249, 250))
    assert before["best"] == describe("hawker")["best"] and before["exact_means"]
    assert (
        list(after["best"]["c1"].values())[-3:]
        == ["15"] * 3
        != list(before["best"]["c1"].values())[-3:]
    )
