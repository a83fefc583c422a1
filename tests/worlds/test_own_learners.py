"""Users' policies and whole learners, in models, studies and scenario files."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from abm_bandits import BehaviorError, InputError, Learner, Policy, load_scenario, run_study

CITY = {"kind": "city", "size": 90, "p_max": 1.0}
SCOPES = ["iid", "g1", "c1", "cm"]


class Greedy(Policy):
    def start(self, epsilon=0.3):
        self.epsilon = epsilon
        self.total, self.count = np.zeros(self.arms), np.zeros(self.arms)

    def choose(self, decisions):
        means = np.where(self.count, self.total / np.maximum(self.count, 1), np.inf)
        explore = self.rng.random(decisions) < self.epsilon
        return np.where(explore, self.rng.integers(self.arms, size=decisions), means.argmax())

    def update(self, arms, rewards):
        np.add.at(self.total, arms, rewards)
        np.add.at(self.count, arms, 1)


class DearerForTheLonely(Learner):
    needs_links = True

    def choose(self, day):
        return np.where(day.links.strength == 0, 2, self.rng.integers(2))

    def update(self, day, arms, outcomes):
        pass


def stepped(model, days=8):
    for _ in range(days):
        model.step()
    return model


@pytest.mark.parametrize("name", ["hawker", "policing-switching"])
def test_they_replay_from_a_study(name):
    learners = [*((Greedy, scope) for scope in SCOPES), DearerForTheLonely]
    scenario = load_scenario(name, network=CITY, learners=learners, runs=3, days=8)
    runs = run_study(scenario, workers=1).runs.query("run == 2 and benchmark == 'c1'")
    assert runs["learner"].tolist() == [*(f"Greedy-{s}" for s in SCOPES), "DearerForTheLonely"]
    models = [stepped(scenario.model(learner, run=2)) for learner in learners]
    assert runs["regret"].tolist() == [model.regret["c1"] for model in models]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_scope_shares_decisions_and_memories(scope):
    market = load_scenario("hawker", network=CITY).model((Greedy, scope))
    most_in_a_day = most_in_a_cluster = 0
    for _ in range(30):
        market.step()
        offers = {(b.cluster, b.arm) for b in market.buyers if b.present}
        most_in_a_day = max(most_in_a_day, len({arm for _, arm in offers}))
        most_in_a_cluster = max(most_in_a_cluster, *np.bincount([c for c, _ in offers]))
    assert (most_in_a_day > 1, most_in_a_cluster > 1) == (scope != "g1", scope == "iid")
    memories = market.learner.engine.policies
    assert len(memories) == (9 if scope == "cm" else 1)
    assert sum(memory.total.sum() for memory in memories) == market.total_reward


def test_a_policy_gets_rewards_where_less_is_better():
    city = stepped(load_scenario("policing-toy").model((Greedy, "g1")))
    assert city.learner.engine.policies[0].total.sum() == pytest.approx(city.total_reward)


def test_a_whole_learner_sees_the_links_among_those_present():
    market = stepped(load_scenario("hawker", network=CITY).model(DearerForTheLonely))
    present = [buyer for buyer in market.buyers if buyer.present]
    lonely = [not any(other.present for other in buyer.neighbors) for buyer in present]
    assert [buyer.price == 15 for buyer in present] == lonely and 0 < sum(lonely) < 30


MODULE = """
import numpy as np
from abm_bandits import Buyer, Learner, Policy

class Thrifty(Buyer, vectorized=True):
    alpha = -50.0  # The scenario sets another value, which workers must see too.

class Always(Policy):
    def start(self, arm=0):
        self.arm = arm
    def choose(self, decisions):
        return self.arm
    def update(self, arms, rewards):
        pass

class Dearest(Learner):
    def choose(self, day):
        return self.arms - 1
    def update(self, day, arms, outcomes):
        pass
"""
SCENARIO = """
[world]
agent = "own_classes:Thrifty"
traits.alpha = 50
[network]
size = 90
[study]
runs = 4
days = 2
learners = ["own_classes:Always-cm", "middle", "own_classes:Dearest"]
[learners.middle]
use = "own_classes:Always-iid"
arm = 1
"""


def test_classes_beside_a_scenario_file_here_and_in_a_process_that_imports_them_afresh(tmp_path):
    (tmp_path / "own_classes.py").write_text(MODULE, encoding="utf-8")
    (tmp_path / "own.toml").write_text(SCENARIO, encoding="utf-8")
    results = run_study(tmp_path / "own.toml", workers=1)
    assert results.summary.query("benchmark == 'g1'")["reward_mean"].tolist() == [600, 720, 900]
    code = (
        "import pickle, sys; from abm_bandits.studies.execution.blocks import run_block;"
        "print(*run_block(pickle.load(sys.stdin.buffer), [0])['reward'].ravel())"
    )
    sent = pickle.dumps(results.scenario)
    answer = subprocess.check_output([sys.executable, "-c", code], input=sent, cwd=tmp_path)
    assert answer.split() == [b"600.0", b"720.0", b"900.0"]


def test_a_learner_whose_runs_would_share_something_is_caught():
    class Shared(Greedy):
        plays = []

        def choose(self, decisions):
            return len(self.plays) % 3

        def update(self, arms, rewards):
            self.plays.append(arms)

    class Global(DearerForTheLonely):
        def choose(self, day):
            return np.random.randint(3, size=len(day))  # noqa: NPY002

    for faulty, label in (((Shared, "g1"), "Shared-g1"), (Global, "Global")):
        learners = ["ts-cm", (Greedy, "cm"), DearerForTheLonely, faulty]
        scenario = load_scenario("hawker", network=CITY, learners=learners)
        with pytest.raises(BehaviorError, match=f"^{label}: on day ., the choice of arms differs"):
            run_study(scenario, runs=2, days=3, workers=1)


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda self, n: 3, "gave arm 3, but the arms are 0 to 2"),
        (lambda self, n: 1.0, "integers"),
        (lambda self, n: None, "integers"),
        (lambda self, n: [0] * (n + 1), "one arm or"),
        (lambda self, n: 1 / 0, r"ZeroDivisionError.*run 0, day 1; .*test_own_learners\.py, line"),
    ],
)
def test_a_faulty_policy_is_named(choose, message):
    faulty = type("Faulty", (Greedy,), {"choose": choose})
    with pytest.raises(BehaviorError, match=message):
        run_study("hawker", network=CITY, learners=[(faulty, "cm")], runs=2, days=2, workers=1)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Greedy, "needs a scope"),
        ((DearerForTheLonely, "cm"), "takes no scope"),
        ((type("Half", (Policy,), {"choose": lambda self, n: 0}), "cm"), "must implement update"),
    ],
)
def test_a_misused_class_is_named(learner, message):
    with pytest.raises(InputError, match=message):
        load_scenario("hawker", learners=[learner])
