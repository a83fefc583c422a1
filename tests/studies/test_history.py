import random

import networkx as nx
import numpy as np
import pytest

from abm_bandits import Buyer, InputError, Learner, Seller, run_study
from abm_bandits.learners.registry import LearnerSpec


class PlainBuyer(Buyer):
    bonus = 0.0

    def utility(self, offer):
        return super().utility(offer) + type(self).bonus + self.random.random()


class StubbornSeller(Seller):
    def decide(self, day):
        return 2


@pytest.fixture(scope="module")
def club():
    graph = nx.relabel_nodes(nx.karate_club_graph(), "member {}".format)
    keys = {"clusters": "club", "arrivals": 20, "runs": 3, "days": 15, "workers": 1}
    return graph, run_study("hawker", network=graph, learners="ts-iid,sd-cm", **keys)


@pytest.mark.parametrize("learner", ["ts-iid", "sd-cm"])
def test_history_is_the_mesa_model_day_by_day(club, learner):
    graph, results = club
    history, model = results.history(learner, 2), results.scenario.model(learner, 2)
    for _, rows in history.groupby("day"):
        model.step()
        offered = {b.id: (b.unit, b.price, b.bought) for b in model.buyers if b.present}
        assert {r.unit_name: (r.unit, r.price, r.outcome) for r in rows.itertuples()} == offered
        for row in rows.itertuples():
            around = [offered[other][1] for other in graph[row.unit_name] if other in offered]
            assert row.neighbors == len(around)
            assert row.share_12 == pytest.approx(around.count(12) / max(len(around), 1))
            assert row.cluster_name == graph.nodes[row.unit_name]["club"]
            assert row.cluster == model.buyers[row.unit].cluster
    assert history.reward.sum() == model.total_reward
    assert dict(results.settled[["cluster", "cluster_name"]].values) == {0: "Mr. Hi", 1: "Officer"}


def test_probabilities_are_those_of_the_choices():
    history = run_study("hawker", runs=1, days=8, learners="ts-iid").history("ts-iid")
    chances = history[["probability_10", "probability_12", "probability_15"]].to_numpy()
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-6)
    assert (history.probability == chances[history.index, history.arm]).all()
    surplus = np.eye(3)[history.arm].sum(axis=0) - chances.sum(axis=0)
    assert (np.abs(surplus) < 4 * np.sqrt((chances * (1 - chances)).sum(axis=0))).all()


def test_the_first_days_alone(club):
    whole, start = club[1].history("sd-cm"), club[1].history("sd-cm", days=2, probabilities=False)
    assert start.equals(whole.query("day <= 2")[list(start)]) and "probability" not in start


def test_a_seller_who_decides_has_no_known_probabilities():
    results = run_study("hawker", seller=StubbornSeller, runs=1, days=2, learners="ts-cm")
    history = results.history("ts-cm")
    assert history.price.eq(15).all() and history.probability.isna().all()


def test_a_replay_that_differs_from_the_study_is_refused(monkeypatch):
    keys = {"runs": 1, "days": 4, "learners": "ts-cm", "workers": 1, "regret": False}
    results = run_study("hawker", {"network.size": 45}, agent=PlainBuyer, **keys)
    assert results.history("ts-cm").reward.sum() == results.runs.reward[0]
    monkeypatch.setattr(PlainBuyer, "bonus", -50.0)
    with pytest.raises(InputError, match="its code has changed"):
        results.history("ts-cm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learner": "sd-cn"}, "did you mean 'sd-cm'"),
        ({"learner": "sd-cm", "run": 3}, "run must be a whole number from 0 to 2"),
        ({"learner": "sd-cm", "run": 0.5}, "run must be a whole number"),
        ({"learner": "sd-cm", "days": 16}, "days must be a whole number from 1 to 15"),
    ],
)
def test_bad_arguments(club, arguments, message):
    with pytest.raises(InputError, match=message):
        club[1].history(**arguments)


def test_a_held_decision_keeps_its_day_its_sharers_and_its_chance():
    keys = {"hold_days": 7, "days": 21, "runs": 1, "learners": "uniform-c1,ts-cm"}
    results = run_study("hawker", **keys)
    history = results.history("uniform-c1")
    assert history.probability.eq(1 / 3).all()
    assert history.decision_day.equals((history.day - 1) // 7 * 7 + 1)
    assert history.decision.equals((history.day - 1) // 7 * 9 + history.cluster)
    learned = results.history("ts-cm").groupby("decision")[["arm", "probability"]].nunique()
    assert learned.eq(1).all().all()


class Coin(Learner):
    scope = "g1"

    def start(self, way):
        seed, self.way = int(self.rng.integers(2**32)), way
        self.numpy, self.legacy = np.random.default_rng(seed), np.random.RandomState(seed)
        self.seed, self.python, self.next = seed, random.Random(seed), 0

    def choose(self, day):
        return {
            "numpy": lambda: self.numpy.integers(3),
            "legacy": lambda: self.legacy.randint(3),
            "python": lambda: self.python.randrange(3),
            "reseeded": lambda: np.random.default_rng([self.seed, day.number]).integers(3),
            "yesterday": lambda: self.next,
        }[self.way]()

    def update(self, day, arms, outcomes):
        self.next = self.rng.integers(3)


@pytest.mark.parametrize("way", ["numpy", "legacy", "python", "reseeded", "yesterday"])
def test_a_chance_is_right_or_empty_however_a_learner_draws(way):
    coin = LearnerSpec.parse(Coin).with_options(way=way)
    chances = run_study("hawker", learners=[coin], days=3, runs=1).history("Coin").probability
    if way in ("reseeded", "yesterday"):
        assert chances.isna().all()
    else:
        assert chances.between(0.2, 0.47).all()  # 1/3, from 200 trials.


def test_a_learner_that_never_draws_is_sure():
    class Stubborn(Learner):
        def choose(self, day):
            return 1

        def update(self, day, arms, outcomes):
            pass

    results = run_study("hawker", learners=[Stubborn], days=2, runs=1)
    assert results.history("Stubborn").probability.eq(1).all()


def test_a_learner_that_breaks_its_scope_is_refused():
    class Uneven(Coin):
        def choose(self, day):
            return day.units % 2

    results = run_study(
        "hawker", learners=[LearnerSpec.parse(Uneven).with_options(way="")], days=1, runs=1
    )
    with pytest.raises(InputError, match="share a decision in its scope, 'g1'"):
        results.history("Uneven")
