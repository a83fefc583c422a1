"""The models behave as a Mesa user expects."""

import copy
import gc
import pickle
import weakref

import cloudpickle
import mesa
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from abm_bandits import (
    BehaviorError,
    Buyer,
    ClassicBandit,
    HawkerMarket,
    InputError,
    Noise,
    PolicingCity,
    Policy,
    Seller,
    run_study,
)
from abm_bandits.behaviors import PoissonArrivals, WordOfMouthBuyer

CITY = {"kind": "city", "size": 90, "p_max": 1.0}


def stepped(model, days=3):
    for _ in range(days):
        model.step()
    return model


def market(days=3, **keys):
    return stepped(HawkerMarket(rng=1, network=CITY, **keys), days)


class Diarist(Buyer):
    shock = Noise("normal")

    def __init__(self, model):
        super().__init__(model)
        self.diary = []

    def utility(self, offer):
        return self.shock + self.random.gauss(0, 1) + self.rng.normal() - sum(self.diary)

    def remember(self, offer, bought):
        self.diary.append(bought)


class Haggler(Seller):
    def decide(self, day):
        return super().decide(day) if self.random.random() < 0.5 else 0


class Dice(Policy):
    def choose(self, decisions):
        return self.rng.integers(self.arms, size=decisions)

    def update(self, arms, rewards):
        pass


MODELS = {
    "hawker": lambda: HawkerMarket(rng=1, network=CITY, agent_reporters={"price": "price"}),
    "duels": lambda: HawkerMarket("sd-cm", rng=1, network=CITY, hold_days=2),
    "memory": lambda: HawkerMarket(
        "npts-iid", rng=1, network=CITY, agent=WordOfMouthBuyer, arrival_process=PoissonArrivals
    ),
    "plain": lambda: HawkerMarket((Dice, "cm"), rng=1, network=CITY, agent=Diarist, seller=Haggler),
    "policing": lambda: PolicingCity("ucb-c1", rng=1, network=CITY),
    "classic": lambda: ClassicBandit(rng=1, means=[0.2, 0.6]),
}
COPIERS = {
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "cloudpickle": lambda model: pickle.loads(cloudpickle.dumps(model)),
    "deepcopy": copy.deepcopy,
}


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("name", MODELS)
def test_a_copy_made_mid_run_continues_identically_and_apart(name, copier):
    model = stepped(MODELS[name]())
    twin = stepped(COPIERS[copier](model), 5)
    assert (model.day, twin.day, twin.steps) == (3, 8, 8)
    for other in (stepped(model, 5), stepped(MODELS[name](), 8)):
        pd.testing.assert_frame_equal(
            twin.datacollector.get_model_vars_dataframe(),
            other.datacollector.get_model_vars_dataframe(),
        )
        assert [u.outcome for u in twin.units] == [u.outcome for u in other.units]
    assert all(agent.model is twin for agent in twin.agents)


def test_a_copy_has_its_own_traits_and_the_whole_city_pickles():
    model = stepped(HawkerMarket(rng=1))
    twin = COPIERS["pickle"](model)
    twin.agents.select(agent_type=Buyer).set("alpha", -99)
    assert stepped(twin, 1).revenue == 0 < stepped(model, 1).revenue


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_garbage_collected(name):
    model = stepped(MODELS[name]())
    mesa.Agent(model)
    gone = weakref.ref(model)
    del model
    gc.collect()
    assert gone() is None


@pytest.mark.filterwarnings("error")
def test_agents_have_cells_positions_and_links():
    model = market()
    assert len(model.agents) == 91 and isinstance(model.seller, mesa.Agent)
    for buyer in model.buyers:
        assert buyer in buyer.cell.agents and model.grid[buyer.cell.coordinate] is buyer.cell
        assert {other.id for other in buyer.neighbors} == set(model.graph[buyer.id])
    cells = np.array([buyer.cell.coordinate for buyer in model.buyers])
    places = np.array([buyer.position for buyer in model.buyers])
    assert np.corrcoef(cells[:, 0], places[:, 0])[0, 1] > 0.98


def test_select_and_groupby_work_with_the_seller_among_the_agents():
    model = market()
    buyers = model.agents.select(lambda agent: agent.bought)
    assert buyers.agg("price", sum) == model.revenue > 0
    sizes = dict(enumerate(model.network.cluster_sizes.tolist()))
    assert model.agents.groupby("cluster").count() == sizes | {None: 1}
    assert model.agents_by_type[Buyer].groupby("cluster").count() == sizes
    assert not hasattr(model.seller, "anything_else")


def test_agent_reporters_cover_the_units():
    reporters = {"bought": "bought", "twice": lambda buyer: 2 * buyer.alpha, "buzz": "buzz"}
    model = market(
        agent={Buyer: 1, WordOfMouthBuyer: 1},
        agent_reporters=reporters,
        model_reporters={"sales": lambda m: sum(buyer.bought for buyer in m.buyers)},
    )
    table = model.datacollector.get_agent_vars_dataframe()
    days = model.datacollector.get_model_vars_dataframe()
    assert table["bought"].groupby("Step").sum().tolist() == days["sales"].tolist()
    assert table.loc[3]["twice"].tolist() == [2 * buyer.alpha for buyer in model.buyers]
    assert table.loc[3]["buzz"].count() == 45


def test_a_users_own_collector_works_too():
    model = market()
    collector = mesa.DataCollector(agent_reporters={"alpha": "alpha", "paid": lambda a: a.price})
    collector.collect(model)
    assert collector.get_agent_vars_dataframe().count().tolist() == [90, 30]


@pytest.mark.parametrize("processes", [1, 2])
def test_batch_run_gives_the_study(processes):
    class_keys = {"network": [CITY], "gamma": [0.0, 0.5], "learner": "ts-iid", "run": range(2)}
    # Mesa 3.5 takes the seeds as an argument of its own.
    has_seeds = "rng" in mesa.batch_run.__code__.co_varnames
    seeds = {"rng": [4]} if has_seeds else {}
    rows = mesa.batch_run(
        HawkerMarket,
        class_keys | ({} if has_seeds else {"rng": 4}),
        number_processes=processes,
        max_steps=5,
        display_progress=False,
        **seeds,
    )
    table = pd.DataFrame(rows).sort_values(["gamma", "run"])
    assert table["day"].tolist() == [5] * 4
    runs = run_study("hawker", network=CITY, gamma=0.5, learners="ts-iid", seed=4, runs=2, days=5)
    own = runs.runs[runs.runs["benchmark"] == "c1"]
    assert table["regret_c1"].tolist()[2:] == own["regret"].tolist()


def test_a_subclass_extends_the_step_and_adds_agents():
    class Inspected(HawkerMarket):
        def __init__(self, gamma, **keys):
            super().__init__(gamma=gamma, **keys)
            self.gamma, self.inspector, self.takings = gamma, mesa.Agent(self), []

        def step(self):
            super().step()
            self.takings.append(self.revenue)

    model = stepped(Inspected(0.2, rng=1, network=CITY))
    assert sum(model.takings) == model.total_reward == market(gamma=0.2).total_reward
    assert model.agents.get("unique_id") == list(range(1, 93))
    model.inspector.remove()
    assert len(stepped(model).agents) == 91


def test_a_plain_attribute_set_between_days_moves_the_benchmark():
    class Limited(Buyer):
        limit = 20

        def purchase_probability(self, offer):
            return offer.price <= self.limit

    model = market(1, agent=Limited)
    assert model.optima["g1"].mean == 15
    for buyer in model.buyers:
        buyer.limit = 12
    assert stepped(model, 1).optima["g1"].mean == 12
    assert market(1, agent=Limited).optima["g1"].mean == 15


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.seller.remove(), "a Seller cannot be removed"),
        (Seller, "has its Seller already"),
        (lambda model: setattr(model, "gamma", 1), "gamma is fixed when the model is built"),
        (lambda model: setattr(model, "prices", [1]), "prices is fixed when the model is built"),
        (lambda model: model.graph.add_edge(1, 2), "Frozen"),
    ],
)
def test_a_change_that_would_have_no_effect_is_refused_and_harms_nothing(change, message):
    model = market()
    with pytest.raises((InputError, nx.NetworkXError), match=message):
        change(model)
    assert len(model.agents) == 91
    assert stepped(model).total_reward == market(6).total_reward


def test_a_model_does_not_go_on_after_a_broken_day_or_without_agents():
    model = market(0, agent=type("Faulty", (Buyer,), {"remember": lambda self, *day: 1 / 0}))
    with pytest.raises(BehaviorError, match="ZeroDivisionError"):
        model.step()
    with pytest.raises(InputError, match="day 1 broke off"):
        model.step()
    model = market()
    model.remove_all_agents()
    with pytest.raises(InputError, match="its agents were removed"):
        model.step()


def test_seeds():
    with pytest.raises(InputError, match="rng="):
        HawkerMarket(seed=1)
    unseeded = stepped(HawkerMarket(network=CITY))
    assert stepped(HawkerMarket(network=CITY, rng=unseeded.seed)).regret == unseeded.regret


def test_init_must_call_super():
    with pytest.raises(BehaviorError, match=r"must call super\(\).__init__"):
        market(agent=type("Hasty", (Buyer,), {"__init__": lambda self, model: None}))
