"""A study of a user's subclass of a Mesa model."""

import random
import tomllib

import networkx as nx
import pytest

from abm_bandits import (
    BanditModel,
    Buyer,
    HawkerMarket,
    InputError,
    PolicingCity,
    describe,
    load_results,
    load_scenario,
    run_study,
    run_sweep,
)
from abm_bandits.app.frames import frame, scene
from abm_bandits.app.race import Race
from abm_bandits.studies.execution import planning
from abm_bandits.viz.lineup import Lineup
from abm_bandits.worlds.vaccination import Vaccination

CITY = {"kind": "city", "size": 45}


class Fickle(HawkerMarket):
    """It has its own prices, network, keyword, draws and memory."""

    def __init__(self, *args, drift=1.0, **kwargs):
        super().__init__(*args, prices=[9, 14], network=CITY, **kwargs)
        self.drift = drift

    def step(self):
        super().step()
        self.random.choice(self.buyers).alpha -= self.drift * self.reward / 20


class Calm(PolicingCity):
    def __init__(self, learner, **kwargs):
        super().__init__(learner, **kwargs)
        self.units[0].baseline = self.rng.normal()


class Shifting(HawkerMarket):
    def step(self):
        super().step()
        if self.reward > 40:
            self.random.choice(list(self.agents_by_type[Buyer])).remove()


class Stocked(HawkerMarket):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, stock=30, restock_days=0, **kwargs)


class Town(BanditModel):
    Settings = Vaccination


STUDY = {"runs": 3, "days": 6, "seed": 2, "learners": ["ts-iid", "ts-cm"]}


@pytest.mark.parametrize(
    ("cls", "keys", "workers"),
    [
        (Fickle, {"drift": 3, "gamma": 0.3}, 2),
        (Calm, {"network": nx.path_graph(6)}, 1),
        (Town, {"network": CITY, "changes": [{"day": 1, "over": 4, "peer_effect": 3}]}, 1),
        (Shifting, {"network": CITY}, 1),
        (Stocked, {"network": CITY}, 1),
    ],
)
def test_a_study_equals_stepping_by_hand(cls, keys, workers, monkeypatch):
    monkeypatch.setattr(planning, "START_SECONDS", 1e-9)
    results = run_study(cls, **keys, **STUDY, workers=workers)
    assert bool(results.about.benchmarks) == (cls in (Calm, Town))
    for row in results.runs.itertuples():
        model = cls(row.learner, rng=2, run=row.run, **keys)
        for _ in range(6):
            model.step()
        assert model.total_reward == row.reward
        assert not row.benchmark or model.regret[row.benchmark] == row.regret
    assert type(results.scenario.model()) is cls


def test_it_is_described_swept_and_raced():
    found = describe(Fickle, days=3)
    assert (found["units"], found["arms"]) == (45, ["9", "14"])
    assert "the step() of Fickle" in found["no_regret_reason"]
    sweep = run_sweep(Fickle, {"world.drift": [0, 9]}, runs=2, days=20, learners="fixed")
    still, drifting = sweep.table["reward_mean"]
    assert drifting < still
    race, model = Race(Lineup.of(Fickle)), Fickle("ts-g1", rng=0)
    for _ in range(3):
        race.step(), model.step()
    assert scene(race) and frame(race)[0]["sides"][0]["total"] == f"{model.total_reward:,.0f}"


def test_it_may_turn_regret_off_itself_and_have_its_network_redrawn():
    class Quiet(HawkerMarket):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, regret=False, **kwargs)

        def step(self):
            super().step()

    keys = {"network": CITY, "redraw_network": True, "workers": 1, **STUDY}
    assert run_study(Quiet, **keys).runs.equals(run_study("hawker", regret=False, **keys).runs)


def test_a_shipped_model_stands_for_its_world():
    assert load_scenario(HawkerMarket).declared()["world"] == load_scenario({}).declared()["world"]


def test_it_is_stored_reopened_and_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(Fickle, "__module__", "__main__")
    monkeypatch.setattr("__main__.Fickle", Fickle, raising=False)
    run_study(Fickle, drift=2, **STUDY, out=tmp_path)
    table = tomllib.loads((tmp_path / "scenario.toml").read_text(encoding="utf-8"))
    assert table["world"] == {"kind": "__main__:Fickle", "drift": 2}
    longer = run_study(table, runs=4, out=tmp_path)
    assert longer.runs.equals(run_study(Fickle, drift=2, **STUDY | {"runs": 4}).runs)
    history = load_results(tmp_path).history("ts-cm", 3)
    assert history["reward"].sum() == longer.runs["reward"].iloc[-1]
    with pytest.raises(InputError, match=r"world\.drift was 2 and is now 3"):
        run_study(table, drift=3, out=tmp_path)
    monkeypatch.setattr(Fickle, "step", lambda self: HawkerMarket.step(self))
    with pytest.raises(InputError, match="holds runs of another model"):
        run_study(table, runs=5, out=tmp_path)


def _init(self, *args, **kwargs):
    HawkerMarket.__init__(self, *args, **kwargs)


def _unseeded(self):
    HawkerMarket.step(self)
    self.agents_by_type[Buyer].set("alpha", random.random())


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"__init__": lambda self: _init(self)}, r"must take \*\*kwargs"),
        ({"__init__": lambda self, **kwargs: _init(self)}, "sets its learner, rng and run"),
        ({"__init__": lambda self, **kwargs: None}, r"pass them to super\(\).__init__"),
        ({"__init__": lambda self, size, **kwargs: None}, "pass the arguments of Mine.*'size'"),
        ({"__init__": lambda self, **k: _init(self, **k) or self.step()}, "must not step"),
        (
            {"__init__": lambda self, **k: _init(self, network=CITY | {"seed": k["run"]}, **k)},
            "another network in run 1",
        ),
        ({"step": lambda self: None}, r"must call super\(\).step\(\) once"),
        ({"step": lambda self: [HawkerMarket.step(self) for _ in "12"]}, r"step\(\) once"),
        ({"step": lambda self: 1 / 0}, "ZeroDivisionError.*run 0, day 1; .*line"),
        ({"step": _unseeded}, "Mine.*differs between two runs with one seed"),
    ],
)
def test_what_a_study_cannot_repeat_gets_one_line(members, cause):
    cls = type("Mine", (HawkerMarket,), {"__module__": __name__, **members})
    with pytest.raises(InputError, match=cause) as refusal:
        run_study(cls, runs=2, days=3, learners="ts-cm", workers=1)
    assert "\n" not in str(refusal.value)


def test_wrong_keywords_and_a_missing_world_are_named():
    with pytest.raises(InputError, match="'gama'; did you mean 'gamma'"):
        load_scenario(Fickle, gama=1)
    with pytest.raises(InputError, match="a study sets each model's rng"):
        load_scenario(Fickle, rng=1)
    with pytest.raises(InputError, match="day 9 is after the last day"):
        load_scenario(Fickle, days=5, changes=[{"day": 9, "gamma": 1}]).world()
    with pytest.raises(InputError, match="Bare must set Settings"):
        load_scenario(type("Bare", (BanditModel,), {}))
