"""What a tab holds and sends, without a browser."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from abm_bandits import Beliefs, BlockLearner, Buyer, InputError, Policy, load_scenario, run_study
from abm_bandits.app import frames
from abm_bandits.app.race import Race
from abm_bandits.core.resources import scenario_files
from abm_bandits.viz.lanes import REWARD
from abm_bandits.viz.lineup import Lineup


def race_of(scenario="hawker", learners=None, days=0, **keys):
    race = Race(Lineup.of(load_scenario(scenario, **keys)), learners)
    return play(race, days)


def play(race, days):
    for _ in range(days):
        race.step()
    return race


def view_of(race):
    """The frame as it would reach the browser, which refuses NaN."""
    json.dumps(frames.scene(race)[0], allow_nan=False)
    return json.loads(json.dumps(frames.frame(race)[0], allow_nan=False))


def totals(race):
    return [lane.totals[-1, REWARD] for lane in race.lanes]


@pytest.mark.parametrize("name", sorted(scenario_files()))
def test_every_shipped_scenario_shows(name):
    race = race_of(name)
    race.selected = 0
    assert view_of(race)["day"] == 0
    view = view_of(play(race, 3))
    assert (view["day"], view["message"]) == (3, "")


@pytest.mark.parametrize("learner", ["npts-c1", "sd-cm", "ucb-g1", "pooled", "demand", "network"])
def test_every_kind_of_learner_shows_its_mind(learner):
    race = race_of("policing-toy" if learner == "network" else "hawker", [learner])
    view_of(race)
    view = view_of(play(race, 12))
    mind = view["sides"][0]["mind"]
    assert view["message"] == ""
    assert np.shape(mind["mean"]) == np.shape(mind["truth"])
    assert ("leader" in mind) == (learner == "sd-cm")


def test_true_values_are_those_of_the_thesis():
    sides = view_of(race_of("hawker", ["ts-g1", "ts-cm"]))["sides"]
    assert sides[0]["mind"]["truth"][0] == pytest.approx([7.39, 7.58, 7.49], abs=0.05)
    best = np.argmax(sides[1]["mind"]["truth"], axis=1)
    assert best[:3].tolist() == [2] * 3 and best[6:].tolist() == [0] * 3


def test_a_typed_seed_and_run_replay_the_study_and_so_does_the_downloaded_file(tmp_path):
    race = race_of("hawker", ["sd-iid", "you"])
    for key, text in {
        "seed": "7",
        "run": "2",
        "world.gamma": "0.3",
        "network.p_max": "0.5",
    }.items():
        race.type(key, text)
    race.hand(1)[:3] = 2
    play(race, 8)
    file = tmp_path / "saved.toml"
    file.write_text(race.scenario_toml(), encoding="utf-8")
    saved = load_scenario(file, runs=3, days=8)
    assert (saved.world_settings.gamma, saved.network_settings.p_max) == (0.3, 0.5)
    runs = run_study(saved, workers=1).runs.query("run == 2").groupby("learner")["reward"].first()
    assert totals(race) == [runs["sd-iid"], runs["you"]]


def test_the_history_is_the_models_own():
    race = race_of(days=5)
    table = pd.read_csv(io.BytesIO(race.history_csv()))
    for lane in race.lanes:
        own = lane.model.datacollector.get_model_vars_dataframe()[1:]
        columns = ["day", "revenue", "total_revenue", "regret_g1", "regret_c1"]
        np.testing.assert_allclose(table[table["learner"] == lane.label][columns], own[columns])
    assert (table.filter(like="units_on_").sum(axis=1) == 300).all()


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("world.prices", "ten", "Prices needs numbers"),
        ("world.prices", "", "Prices needs numbers"),
        ("world.prices", "10, -1", "greater than 0"),
        ("world.prices", "10,5; 12,5", "Prices needs numbers"),
        ("world.prices", ", ".join(map(str, range(1, 200))), "up to 200,000 units and 100 arms"),
        ("world.gamma", "nan", "Gamma needs a number"),
        ("world.arrivals", "901", "more than the 900"),
        ("world.arrivals", "[", "not a TOML value"),
        ("network.p_max", "2", "less than or equal to 1"),
        ("seed", "-1", "Seed needs a whole number"),
        ("run", "1.5", "Run needs a whole number"),
    ],
)
def test_a_bad_value_gives_a_message_and_the_race_goes_on(key, text, cause):
    race = race_of(days=2)
    good = race.typed[key]
    race.type(key, text)
    assert cause in race.message
    assert play(race, 1).day == 3
    race.type(key, good)
    assert (race.message, race.day) == ("", 0)


def test_the_page_can_name_only_listed_learners():
    race = race_of(days=1)
    race.enter(["abm_bandits.learners.fixed:Fixed", "ts-g1"])
    assert "from the lists" in race.message and race.day == 1


def test_the_visitors_prices_outlast_a_reset_but_not_new_prices():
    race = race_of(learners=["you", "ts-cm"])
    race.hand(0)[4] = 2
    race.reset()
    assert race.hand(0).tolist() == [0, 0, 0, 0, 2, 0, 0, 0, 0] and race.hand(1) is None
    race.type("world.prices", "5, 6")
    assert not race.hand(0).any()


def test_gamma_is_not_offered_where_it_would_do_nothing():
    assert "world.gamma" in race_of().typed
    assert "world.gamma" not in race_of(traits={"gamma": 0.4}).typed


class First(Policy):
    def choose(self, decisions):
        return 0

    def update(self, arms, rewards):
        pass


class Sure(BlockLearner):
    def choose(self, batch):
        return np.ones(len(batch), np.int16)

    def update(self, batch, arms, outcomes):
        pass

    def beliefs(self):
        return Beliefs(*np.array([[[1.0, 2.0, np.nan]]] * 4))


def test_users_learners_need_no_beliefs():
    left, right = view_of(race_of(learners=[(First, "cm"), Sure], days=2))["sides"]
    assert "mean" not in left["mind"] and len(left["mind"]["truth"]) == 9
    assert right["mind"]["mean"] == [[1.0, 2.0, None]]


def test_a_failing_agent_stops_the_run_at_its_own_line():
    class Fragile(Buyer, vectorized=True):
        def remember(self, offer, bought):
            if offer.day == 3:
                raise KeyError("basket")

    race = race_of(agent=Fragile, days=5)
    view = view_of(race)
    assert view["day"] == 2
    assert "KeyError: 'basket'" in view["message"] and "test_race.py" in view["message"]
    race.reset()
    assert play(race, 1).day == 1 and race.message == ""


def test_a_frame_does_not_grow_with_the_days():
    race = race_of("policing-toy", days=frames.POINTS)
    early = sum(map(len, frames.frame(race)[1]))
    view, buffers = frames.frame(play(race, 1001 - frames.POINTS))
    assert sum(map(len, buffers)) <= early
    assert view["days"][-1] == 1001
    sent = np.frombuffer(buffers[2], "<f8").reshape(len(view["days"]), -1)
    assert sent[-1, REWARD] == race.lanes[0].model.total_reward


def test_three_learners_are_refused():
    with pytest.raises(InputError, match="one or two learners"):
        race_of(learners="ts-g1,ts-cm,sd-g1")
