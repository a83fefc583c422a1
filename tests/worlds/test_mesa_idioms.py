"""The idioms of Mesa's tutorials and examples. Each takes effect, or is refused by name."""

import copy
import pickle

import mesa
import networkx as nx
import numpy as np
import pytest
from mesa.discrete_space import OrthogonalMooreGrid

from abm_bandits import Arrivals, Buyer, HawkerMarket, InputError, Seller, Trait, run_study
from abm_bandits.agents import mesa_internals

CITY = {"kind": "city", "size": 90, "p_max": 1.0}


def market(days=2, cls=HawkerMarket, **keys):
    model = cls(rng=1, network=CITY, **keys)
    for _ in range(days):
        model.step()
    return model


def first_link(model):
    return model.graph.edges[next(iter(model.graph.edges))]


REFUSED = {
    "shuffle_do": (lambda m: m.agents.shuffle_do("step"), "has no step of its own"),
    "advance": (lambda m: m.agents.do("advance"), "has no step of its own"),
    "no cell": (lambda m: setattr(m.buyers[0], "cell", None), "stands on model.grid"),
    "another grid": (
        lambda m: m.buyers[0].move_to(OrthogonalMooreGrid((40, 40), random=m.random)[39, 39]),
        "stands on model.grid",
    ),
    "pos": (lambda m: setattr(m.buyers[0], "pos", (1, 1)), "stands on model.grid"),
    "bought": (lambda m: setattr(m.buyers[0], "bought", True), r"serve\(\) its outcome"),
    "price": (lambda m: m.agents_by_type[Buyer].set("price", 9), r"decide\(\) its arm"),
    "cluster": (lambda m: setattr(m.buyers[0], "cluster", 1), "set by the world"),
    "neighbors": (lambda m: m.buyers[0].neighbors.append(m.buyers[1]), r"link\(\), unlink"),
    "shuffle": (lambda m: m.random.shuffle(m.buyers), "copy it with list"),
    "sort": (lambda m: m.buyers.sort(key=lambda b: b.alpha), "copy it with list"),
    "graph": (lambda m: setattr(m, "graph", nx.Graph()), r"model\.graph cannot be set"),
    "grid": (lambda m: setattr(m, "grid", None), r"model\.grid cannot be set"),
    "network": (lambda m: setattr(m, "network", None), r"model\.network cannot be set"),
    "weight": (lambda m: first_link(m).update(weight=0), "weight in model.graph"),
    "weights": (lambda m: nx.set_edge_attributes(m.graph, 2, "weight"), "weight in model.graph"),
    "clusters": (lambda m: nx.set_node_attributes(m.graph, 1, "cluster"), "cluster in model.graph"),
    "arrays": (lambda m: m.network.cluster.fill(0), "read-only"),
    "clear_edges": (lambda m: m.graph.clear_edges(), "Frozen"),
    "reward": (lambda m: setattr(m, "reward", 0), r"override reward\(\)"),
    "total_reward": (lambda m: setattr(m, "total_reward", 0), r"override reward\(\)"),
    "learner": (lambda m: setattr(m, "learner", "sd-cm"), "chosen when the model is built"),
    "seller": (lambda m: setattr(m, "seller", None), "chosen when the model is built"),
    "outcomes": (lambda m: m.today.outcomes.fill(0), "read-only"),
    "reset_rng": (lambda m: m.reset_rng(1), "rng and run"),
    "reset_randomizer": (lambda m: m.reset_randomizer(1), "rng and run"),
}


@pytest.mark.parametrize("idiom", REFUSED)
def test_what_would_have_no_effect_is_refused_and_harms_nothing(idiom):
    model, (change, message) = market(), REFUSED[idiom]
    with pytest.raises((ValueError, nx.NetworkXError), match=message):
        change(model)
    model.step()
    assert model.total_reward == market(3).total_reward
    assert [buyer.unit for buyer in model.buyers] == list(range(90))


def test_the_graph_takes_attributes_of_the_users_own_and_its_copy_any():
    model = market()
    nx.set_node_attributes(model.graph, "red", "colour")
    free = model.graph.copy()
    nx.set_edge_attributes(free, 2, "weight")
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.graph.nodes[1] == {"cluster": model.graph.nodes[1]["cluster"], "colour": "red"}


def test_a_setting_on_a_subclass_is_refused_unless_its_code_uses_it():
    class Idle(HawkerMarket):
        def step(self):
            self.gamma = 9
            super().step()

    class Using(Idle):
        def step(self):
            super().step()
            self.agents.set("gamma", self.gamma)

    with pytest.raises(InputError, match="gamma is fixed when the model is built"):
        market(cls=Idle)
    assert market(cls=Using).buyers[0].gamma == 9


def test_a_collector_of_the_users_own_has_one_row_a_day():
    class Collecting(HawkerMarket):
        def __init__(self, **keys):
            super().__init__(**keys)
            self.datacollector = mesa.DataCollector({"day": "day"})

        def step(self):
            super().step()
            self.datacollector.collect(self)

    assert market(3, Collecting).datacollector.model_vars["day"] == [1, 2, 3]


def test_running_stops_a_model_and_is_refused_in_a_study():
    class Quitter(Seller):
        def end_of_day(self, day):
            self.model.running = day.number < 5

    model = market(0, seller=Quitter)
    model.run_model()
    assert model.day == 5
    with pytest.raises(InputError, match=r"model\.running was set to False on day 5"):
        run_study("hawker", network=CITY, seller=Quitter, runs=1, days=9, learners="ts-cm")


def test_starting_values_are_not_arguments():
    class Wealthy(Buyer):
        def __init__(self, model, wealth):
            super().__init__(model)

    with pytest.raises(InputError, match=r"from the model alone .*'wealth'"):
        market(agent=Wealthy)


def test_agents_trade_with_each_other_as_in_the_wealth_model():
    class Giver(Buyer):
        wealth = Trait(1.0)

        def end_of_day(self, day):
            others = [a for a in self.cell.get_neighborhood(2).agents if isinstance(a, Giver)]
            if self.wealth and others:
                self.random.choice(others).wealth += 1
                self.wealth -= 1

    wealth = market(5, agent=Giver).agents_by_type[Giver].get("wealth")
    assert sum(wealth) == 90 and min(wealth) == 0 and max(wealth) > 2


def test_a_property_layer_reaches_the_buyers_and_the_benchmarks():
    class Sheltering(Buyer):
        def purchase_probability(self, offer):
            return float(offer.price <= self.cell.limit)

    model = market(0, agent=Sheltering)
    model.grid.create_property_layer("limit", default_value=15.0)
    model.step()
    assert model.optima["g1"].mean == 15
    model.grid.limit.data[:] = 10
    model.step()
    assert model.optima["g1"].mean == 10


def test_mesa_still_has_the_private_names_that_we_use():
    model = market(agent_reporters={"alpha": "alpha"})
    assert callable(mesa.DataCollector._record_agents)
    assert model.buyers[0]._mesa_cell is model.buyers[0].cell
    assert "_mesa_cell" in mesa_internals.SET_BY_MESA
    assert model not in getattr(mesa.Agent, "_ids", {})
    assert np.all(model.datacollector.get_agent_vars_dataframe().groupby("Step").size() == 90)


def test_buyers_who_read_the_price_off_the_seller_have_no_regret():
    class Posting(Seller):
        def decide(self, day):
            self.posted = int(super().decide(day)[0])
            return self.posted

    class Reading(Buyer):
        def utility(self, offer):
            return 2.0 - 2 * self.model.seller.posted

    model = market(agent=Reading, seller=Posting)
    assert model.regret == {} and "can read what Posting decided" in model.world.no_regret_reason
    assert market(seller=Posting).regret


@pytest.mark.parametrize("name", ["quota", "step"])
def test_a_method_of_arrivals_that_would_have_no_effect_is_refused(name):
    with pytest.raises(InputError, match=r"did you mean 'quotas'|never calls"):
        market(arrival_process=type("Custom", (Arrivals,), {name: lambda self, day, rng: 0}))
