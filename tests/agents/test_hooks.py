"""Every hook has its effect, in a model and in a study alike."""

import math

import networkx as nx
import numpy as np
import pytest

from abm_bandits import (
    Arrivals,
    BehaviorError,
    Buyer,
    HawkerMarket,
    Neighborhood,
    Police,
    PolicingCity,
    Seller,
    Trait,
    load_scenario,
    read_network,
    run_study,
)
from abm_bandits.studies.execution.blocks import run_block

CITY = {"kind": "city", "size": 90, "p_max": 1.0, "link_scale": 0.3}
DAYS = 6


def stepped(model, days=DAYS):
    for _ in range(days):
        model.step()
    return model


def set_trait(name, value):
    return lambda self, *day: setattr(self, name, value)


def build_with(name, value):
    def init(self, model):
        super(type(self), self).__init__(model)
        setattr(self, name, value * self.random.random())

    return init


def spoil_units(name):
    def end_of_day(self, day):
        for unit in self.model.units:
            setattr(unit, name, getattr(unit, name) - 1)

    return end_of_day


def learn_backwards(self, day, arms, outcomes):
    super(type(self), self).learn(day, 2 - arms, outcomes)


HOOKS = [
    (Buyer, "__init__", build_with("alpha", -5)),
    (Buyer, "utility", lambda self, offer: 1 if offer.price < 11 else -1),
    (Buyer, "utility", lambda self, offer: self.random.gauss(0, 1) + self.rng.normal()),
    (Buyer, "unfairness", lambda self, offer: 20 if offer.neighbor_count else 0),
    (Buyer, "purchase_probability", lambda self, offer: 1 / math.sqrt(offer.price)),
    (Buyer, "remember", set_trait("alpha", -9)),
    (Buyer, "end_of_day", set_trait("alpha", -9)),
    (Neighborhood, "__init__", build_with("baseline", 5)),
    (Neighborhood, "expected_outcome", lambda self, exposure: exposure.direct**2),
    (Neighborhood, "spillover_received", lambda self, exposure: exposure.neighbor_share(1)),
    (Neighborhood, "remember", set_trait("baseline", 3)),
    (Neighborhood, "end_of_day", set_trait("baseline", 3)),
    (Seller, "margin", lambda self, price: price - 9),
    (Seller, "decide", lambda self, day: day.clusters % 3),
    (Seller, "decide", lambda self, day: self.random.randrange(3)),
    (Seller, "learn", learn_backwards),
    (Seller, "end_of_day", spoil_units("alpha")),
    (Police, "cost", lambda self, strategy: 3.0 * (strategy == 0)),
    (Police, "decide", lambda self, day: day.number % 3),
    (Police, "learn", learn_backwards),
    (Police, "end_of_day", spoil_units("baseline")),
    (Arrivals, "quotas", lambda self, day, rng: rng.integers(self.network.cluster_sizes)),
    (Arrivals, "present", lambda self, day, rng: rng.choice(90, 10 + day, replace=False)),
]
KEYS = {Seller: "seller", Police: "police", Arrivals: "arrival_process"}


@pytest.mark.parametrize(
    ("base", "hook", "function"), HOOKS, ids=[f"{b.__name__}.{h}" for b, h, _ in HOOKS]
)
def test_one_plain_hook_changes_the_model_and_the_study_alike(base, hook, function):
    name = "policing-switching" if base in (Neighborhood, Police) else "hawker"
    usual = load_scenario(name, network=CITY, runs=2, days=DAYS, learners="ts-iid,ts-cm")
    custom = type("Custom", (base,), {hook: function})
    scenario = load_scenario(usual, **{KEYS.get(base, "agent"): custom})
    runs = run_study(scenario, workers=1).runs
    model = stepped(scenario.model("ts-cm", run=1))
    own = runs[(runs["learner"] == "ts-cm") & (runs["run"] == 1)]
    assert set(own["reward"]) == {model.total_reward}
    assert own["regret"].dropna().tolist() == list(model.regret.values())
    assert model.total_reward != stepped(usual.model("ts-cm", run=1)).total_reward


@pytest.mark.parametrize("vectorized", [True, False])
def test_measures_are_daily_means_over_those_present(vectorized):
    class Measured(Buyer, vectorized=vectorized):
        def measure(self, offer, bought):
            return {"spent": offer.price * bought, "liking": self.alpha}

    scenario = load_scenario("hawker", network=CITY, agent=Measured, days=3, learners="ts-iid")
    market = stepped(scenario.model(run=1), 3)
    liking = np.mean([buyer.alpha for buyer in market.buyers if buyer.present])
    assert market.measures == pytest.approx({"spent": market.revenue / 30, "liking": liking})
    assert market.datacollector.model_vars["measures"][-1] == market.measures
    assert set(market.regret) == {"g1", "c1"}
    assert run_block(scenario, [0, 1])["curve:measure:liking"][0, -1, 1] == pytest.approx(liking)


@pytest.mark.parametrize("vectorized", [True, False])
def test_the_evening_reaches_the_absent_and_shows_the_neighbours_outcomes(vectorized):
    class Watcher(Buyer, vectorized=vectorized):
        nights, came, sales_seen, last, past_sales = (Trait() for _ in range(5))

        def end_of_day(self, day):
            self.nights, self.came, self.last = day.day, day.present, day.bought
            self.sales_seen = day.neighbor_sum(lambda me, other: other.bought)
            self.past_sales = day.neighbor_sum(lambda me, other: other.last)

    market = stepped(HawkerMarket(rng=1, network=CITY, agent=Watcher), 1)
    yesterday = [buyer.sales_seen for buyer in market.buyers]
    market.step()
    assert any(yesterday) and [buyer.past_sales for buyer in market.buyers] == yesterday
    for buyer in market.buyers:
        assert (buyer.nights, buyer.came) == (2, buyer.present)
        assert buyer.sales_seen == sum(other.bought for other in buyer.neighbors)


@pytest.mark.parametrize("one_by_one", [True, False])
def test_sums_follow_weights_and_directions(one_by_one):
    graph = nx.DiGraph()
    graph.add_nodes_from("abc")
    graph.add_weighted_edges_from([("a", "c", 1), ("b", "c", 3), ("c", "a", 2)])

    class Adder(Neighborhood, vectorized=True):
        size = Trait(lambda network, rng: [10, 20, 40])

        def expected_outcome(self, exposure):
            mean = exposure.neighbor_mean(lambda me, other: other.size)
            total = exposure.neighbor_sum(lambda me, other: other.size - me.size)
            return mean + 100 * total + exposure.neighbor_count / 100

    network = read_network(graph, directed=True, weights=True, clusters=1)
    city = PolicingCity(network=network, agent=Adder, noise_variance=0, one_by_one=one_by_one)
    outcomes = {n.id: n.outcome for n in stepped(city, 1).neighborhoods}
    assert outcomes == pytest.approx({"a": 6040.02, "b": 0, "c": 17.5 - 9000 + 0.04})


def test_numpy_idioms_work_one_by_one_too():
    class Idiomatic(Buyer, vectorized=True):
        refusals = Trait(0, dtype=int)

        def utility(self, offer):
            calm = ~(offer.neighbor_count > 2) & ~(self.alpha > 0)
            return calm.astype(float) - offer.price.clip(11, 13) / 12 - self.refusals

        def remember(self, offer, bought):
            self.refusals += ~bought

    crowd, singly = (
        stepped(HawkerMarket(rng=1, network=CITY, agent=Idiomatic, one_by_one=way))
        for way in (False, True)
    )
    assert [b.refusals for b in crowd.buyers] == [b.refusals for b in singly.buyers]


def test_asking_about_benchmarks_does_not_use_up_an_agents_draws():
    class Fickle(Buyer):
        def utility(self, offer):
            return self.random.gauss(0, 3) + self.rng.normal()

    on, off = (
        stepped(HawkerMarket(rng=1, network=CITY, agent=Fickle, regret=r)) for r in (True, False)
    )
    assert on.total_reward == off.total_reward
    assert not on.optima["g1"].proven


def test_hooks_that_read_the_model_see_the_same_in_a_study():
    seen = []

    class Bookkeeper(Seller):
        def end_of_day(self, day):
            model = self.model
            paid = sum(buyer.price for buyer in model.buyers if buyer.bought)
            seen.append((day.number, model.day, model.steps, model.total_reward, paid))

    scenario = load_scenario("hawker", network=CITY, seller=Bookkeeper, days=2, learners="ts-cm")
    market = stepped(scenario.model(run=1), 2)
    run_block(scenario, [1])
    assert seen[:2] == seen[2:]
    assert seen[1] == (2, 2, 2, market.total_reward, market.revenue)


@pytest.mark.parametrize("vectorized", [True, False])
def test_an_error_shows_the_users_line_with_the_run_and_day(vectorized):
    class Faulty(Buyer, vectorized=vectorized):
        def remember(self, offer, bought):
            self.alpha = {1: 0, 2: 0, 3: 0, 4: 0}[offer.day]

    line = Faulty.remember.__code__.co_firstlineno + 1
    where = rf"day 5; .*test_hooks\.py, line {line}, in remember: self\.alpha = "
    with pytest.raises(BehaviorError, match=rf"KeyError: 5 \(run 7, {where}"):
        stepped(HawkerMarket(rng=1, run=7, network=CITY, agent=Faulty))
    with pytest.raises(BehaviorError, match=rf"KeyError: 5 \(run 0, {where}"):
        run_study("hawker", network=CITY, agent=Faulty, runs=4, days=DAYS, workers=1)


@pytest.mark.parametrize(
    ("base", "hook"),
    [(Seller, "decide"), (Seller, "learn"), (Seller, "end_of_day"), (Arrivals, "quotas")],
)
def test_other_classes_errors_show_their_line_too(base, hook):
    faulty = type("Faulty", (base,), {hook: lambda self, *day: 1 / 0})
    with pytest.raises(BehaviorError, match=r"ZeroDivisionError.*run 0, day 1; .*test_hooks\.py"):
        run_study("hawker", network=CITY, runs=2, days=2, workers=1, **{KEYS[base]: faulty})


@pytest.mark.parametrize("vectorized", [True, False])
@pytest.mark.parametrize("chance", [float("nan"), -0.001, 1.001, float("inf")])
def test_a_probability_out_of_range_is_an_error(chance, vectorized):
    class Wrong(Buyer, vectorized=vectorized):
        def purchase_probability(self, offer):
            return np.where((offer.day == 2) & (self.unit == 4), chance, 0.5)

    message = f"gave {chance} for unit 4 .named 5., but must give a probability .* .run 0, day 2"
    scenario = load_scenario("hawker", network=CITY, agent=Wrong, arrivals=1.0, runs=2, days=3)
    with pytest.raises(BehaviorError, match=message):
        stepped(scenario.model())
    with pytest.raises(BehaviorError, match=message):
        run_study(scenario, workers=1)


def test_an_outcome_that_is_not_finite_is_an_error():
    wrong = type("Wrong", (Neighborhood,), {"expected_outcome": lambda self, exposure: math.inf})
    with pytest.raises(BehaviorError, match="must give a finite number"):
        stepped(PolicingCity(network=CITY, agent=wrong))


@pytest.mark.parametrize("vectorized", [True, False])
@pytest.mark.parametrize("hook", ["utility", "unfairness", "purchase_probability"])
def test_a_missing_return_is_named(hook, vectorized):
    forgetful = type("Forgetful", (Buyer,), {hook: lambda self, offer: None}, vectorized=vectorized)
    with pytest.raises(BehaviorError, match=r"a number.*run 0"):
        stepped(HawkerMarket(network=CITY, agent=forgetful))


@pytest.mark.parametrize(
    ("hook", "answer", "message"),
    [
        ("quotas", [1, 2], "an integer for each of 9 clusters"),
        ("quotas", [99] * 9, "99 arrivals from a cluster of"),
        ("present", [0, 0], "distinct unit numbers"),
        ("present", [90], "distinct unit numbers"),
        ("present", [True, False], "distinct unit numbers"),
    ],
)
def test_impossible_arrivals_are_refused(hook, answer, message):
    process = type("Wrong", (Arrivals,), {hook: lambda self, day, rng: answer})
    with pytest.raises(BehaviorError, match=message):
        stepped(HawkerMarket(network=CITY, arrival_process=process))


@pytest.mark.parametrize(("answer", "message"), [(12, "gave arm 12"), ([0, 1], "one arm or 30")])
def test_a_seller_must_give_arms(answer, message):
    seller = type("Wrong", (Seller,), {"decide": lambda self, day: answer})
    with pytest.raises(BehaviorError, match=message):
        stepped(HawkerMarket(network=CITY, seller=seller))
