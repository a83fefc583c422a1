"""The hawker world against thesis eq. 4.6 and 4.3, worked literally, and at its edges."""

import itertools
import math

import numpy as np
import pytest

from abm_bandits import Arrivals, HawkerMarket, InputError, load_scenario, make_learner, run_study

PRICES = [10, 12, 15]
CITY = {"kind": "city", "size": 90, "p_max": 1.0, "link_scale": 0.3}
EIGHT = [f"{policy}-{scope}" for policy in ("ts", "sd") for scope in ("iid", "g1", "c1", "cm")]


def chances(market, offers, gamma):
    """Eq. 4.6 for each buyer present. `offers` maps their ids to prices."""
    found = {}
    for buyer in market.buyers:
        if buyer.id in offers:
            price = offers[buyer.id]
            gaps = [(price - offers[j]) ** 2 for j in market.graph[buyer.id] if j in offers]
            unfairness = sum(gaps) / len(gaps) if gaps else 0
            b0, b1 = [(25, 8), (5, 2), (12, 5)][buyer.cluster * 3 // market.network.clusters]
            utility = buyer.alpha + b0 - b1 * math.log(price) - gamma * unfairness
            found[buyer.id] = 1 / (1 + math.exp(-utility))
    return found


def revenue(market, offers, gamma):
    return sum(offers[i] * chance for i, chance in chances(market, offers, gamma).items())


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize("learner", ["uniform-iid", "ts-iid", "ts-cm", "sd-g1"])
def test_chances_and_regret_are_the_thesis_equations(learner, one_by_one):
    network = {**CITY, "size": 40, "grid": 2, "link_scale": 0.6}
    market = HawkerMarket(learner, rng=3, network=network, gamma=0.3, one_by_one=one_by_one)
    assert market.network.crossing_share > 0.1

    benchmarks = {"g1": [[p] * 4 for p in PRICES], "c1": list(itertools.product(PRICES, repeat=4))}
    regret = dict.fromkeys(benchmarks, 0.0)
    for _ in range(15):
        market.step()
        offers = {b.id: b.price for b in market.buyers if b.present}
        means = {b.id: market.latest_of(b.unit, "mean") for b in market.buyers if b.present}
        assert means == pytest.approx(chances(market, offers, 0.3), rel=1e-12)
        assert market.reward == sum(b.price for b in market.buyers if b.bought)
        came = [buyer for buyer in market.buyers if buyer.present]
        for name, choices in benchmarks.items():
            each = ({buyer.id: prices[buyer.cluster] for buyer in came} for prices in choices)
            regret[name] += max(revenue(market, other, 0.3) for other in each)
            regret[name] -= revenue(market, offers, 0.3)
    assert market.regret == pytest.approx(regret, abs=1e-9)


def test_the_shipped_city_follows_the_equation_once_prices_settle():
    market = load_scenario("hawker").model("ts-cm")
    for _ in range(60):
        market.step()
        offers = {b.id: b.price for b in market.buyers if b.present}
        assert market.today.expected.item() == pytest.approx(revenue(market, offers, 0.1))


def test_purchases_follow_their_chances_and_arrivals_their_quotas():
    market = HawkerMarket("uniform-iid", rng=1)
    sizes, days = market.network.cluster_sizes, []
    for _ in range(300):
        market.step()
        today = market.today
        days.append((today.batch.unit.copy(), today.means[0].copy(), today.outcomes[0].copy()))
        assert len(set(today.batch.unit)) == 300
        assert np.abs(np.bincount(market.network.cluster[today.batch.unit]) - sizes / 3).max() < 1
    unit, chance, bought = map(np.concatenate, zip(*days, strict=True))
    for band in (chance < 0.3, (chance >= 0.3) & (chance < 0.7), chance >= 0.7):
        spread = np.sqrt(np.sum(chance[band] * (1 - chance[band])))
        assert abs(bought[band].sum() - chance[band].sum()) < 4 * spread
    assert np.bincount(unit).var() == pytest.approx(300 * 2 / 9, rel=0.2)


def test_the_benchmark_follows_a_change_to_the_buyers():
    market = HawkerMarket("fixed", rng=1, network=CITY)
    market.step()
    before = market.regret["g1"]
    for buyer in market.buyers:
        buyer.price_sensitivity, buyer.base_utility, buyer.alpha = 0, 0, 0
    market.step()
    assert market.regret["g1"] - before == pytest.approx(30 * (15 - 10) / 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gama": 0.1}, "unknown key 'world.gama'; did you mean 'world.gamma'"),
        ({"learners": ["ts-cn"]}, "unknown learner 'ts-cn'; did you mean 'ts-c"),
        ({"learners": []}, "study.learners"),
        ({"prices": [0, 10]}, "world.prices: .*greater than 0"),
        ({"prices": [10, -1]}, "world.prices: .*greater than 0"),
        ({"prices": [10, 12, 10]}, "world.prices: .*10"),
        ({"prices": []}, "world.prices"),
        ({"prices": [10, math.nan]}, "world.prices: .*finite"),
        ({"gamma": math.nan}, "world.gamma: .*finite"),
        ({"arrivals": 901}, "world.arrivals is 901, more than the 900 units"),
        ({"arrivals": 0}, "world.arrivals: at least one"),
        ({"arrivals": 1.5}, "world.arrivals: .*up to 1"),
        ({"arrivals": math.nan}, "world.arrivals"),
        ({"runs": 0}, "study.runs: .*1, not 0"),
        ({"days": 0}, "study.days: .*1, not 0"),
        ({"seed": -1}, "study.seed"),
        ({"agent": dict}, "must be a subclass of Buyer"),
        ({"agent": "nowhere:Thing"}, "cannot find the module"),
        ({"seller_options": {"unit_cost": 1}}, "unknown option of Seller 'unit_cost'"),
    ],
    ids=str,
)
def test_bad_input_names_its_cause(keys, message):
    with pytest.raises(InputError, match=message) as failure:
        run_study("hawker", **{"runs": 1, "days": 1, **keys})
    assert "\n" not in str(failure.value)


def test_a_beta_learner_refuses_revenue():
    with pytest.raises(InputError, match="0 or 1, not 12; give the purchase"):
        make_learner("ts-cm", prices=PRICES).update([0], [1], [12])


class SkipsACluster(Arrivals):
    def quotas(self, day, rng):
        return self.stratified * (np.arange(self.network.clusters) != 4)


class ClosedOnSomeDays(Arrivals):
    def present(self, day, rng):
        return [] if day in (1, 10) or rng.random() < 0.3 else None


EDGES = {
    "one price": {"prices": [12]},
    "one cluster": {"network": {**CITY, "grid": 1}},
    "one arrival": {"arrivals": 1},
    "everyone arrives": {"arrivals": 1.0},
    "a cluster with no arrivals": {"arrival_process": SkipsACluster},
    "days with nobody": {"arrival_process": ClosedOnSomeDays},
    "no links": {"network": {**CITY, "p_max": 0.0}},
    "one buyer": {"network": {"kind": "listed"}},
}


@pytest.mark.parametrize("edge", EDGES)
def test_edge_cases_run_and_agree_with_the_model(edge):
    keys = {"network": CITY, "runs": 3, "days": 10, "learners": EIGHT} | EDGES[edge]
    scenario = load_scenario("hawker", **keys)
    results = run_study(scenario, workers=1)
    runs = results.runs.set_index(["learner", "benchmark", "run"])
    assert np.isfinite(runs[["regret", "reward"]]).all(axis=None) and results.verdict()
    for learner in EIGHT:
        market = scenario.model(learner, run=2, one_by_one=True)
        for _ in range(10):
            market.step()
        assert market.total_reward == runs["reward"][learner, "c1", 2]
        assert market.regret["c1"] == pytest.approx(runs["regret"][learner, "c1", 2], abs=1e-9)
    if edge == "one price":
        assert (runs["regret"] == 0).all()
    if edge == "one cluster":
        assert runs.xs("g1", level="benchmark").equals(runs.xs("c1", level="benchmark"))
    if edge == "days with nobody":
        assert market.reward == 0 and not any(buyer.present for buyer in market.buyers)
    if edge == "no links":
        assert run_study(scenario, gamma=9, workers=1).runs.equals(results.runs)
