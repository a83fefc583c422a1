"""A user's model is replayed faithfully, or refused."""

from dataclasses import replace

import pytest

from abm_bandits import Buyer, HawkerMarket, InputError, load_scenario
from abm_bandits.viz.lineup import Lineup

TOWN = {"kind": "city", "size": 90}


class Taxed(HawkerMarket):
    def __init__(self, tax, learner="ts-g1"):
        super().__init__(learner, rng=5, network=TOWN, prices=[8, 9])
        self.tax, self.paid = tax, 0.0

    def step(self):
        super().step()
        self.paid += self.tax * self.revenue


class Plain(Buyer):
    pass


def after(model, days=6):
    for _ in range(days):
        model.step()
    return model


@pytest.mark.parametrize("agent", [Buyer, Plain])
@pytest.mark.parametrize("days_played", [0, 3])
def test_a_model_is_replayed_with_any_learner_and_left_alone(days_played, agent):
    def build(learner):
        return HawkerMarket(learner, rng=4, run=2, network=TOWN, gamma=0.3, agent=agent)

    own = after(build("ts-iid"), days_played)
    models = Lineup.of(own).models(["ts-iid", "sd-cm"])
    for model, learner in zip(models, ["ts-iid", "sd-cm"], strict=True):
        assert after(model).regret == after(build(learner)).regret
        assert model.datacollector.model_vars["regret_g1"][-1] == model.regret["g1"]
        for buyer in model.buyers:
            assert buyer.cell is model.grid[buyer.cell.coordinate] and buyer in buyer.cell.agents
    assert own.day == days_played


def test_a_change_keeps_the_models_other_settings():
    lineup = Lineup.of(HawkerMarket("ts-iid", rng=4, network=TOWN, gamma=0.3))
    (model,) = replace(lineup.with_settings({"world.prices": [9, 14]}), run=7).models(["ts-iid"])
    twin = HawkerMarket("ts-iid", rng=4, run=7, network=TOWN, gamma=0.3, prices=[9, 14])
    assert after(model).regret == after(twin).regret


def test_a_scenarios_model_keeps_its_learners_options():
    scenario = load_scenario("policing-switching")
    (model,) = Lineup.of(scenario.model("ts-iid", 3)).models(["ts-cm"])
    assert after(model).total_reward == after(scenario.model("ts-cm", 3)).total_reward


def test_traits_set_by_hand_are_kept():
    own = HawkerMarket("ts-g1", rng=1, network=TOWN)
    for buyer in own.buyers:
        buyer.alpha = -100
    lineup = Lineup.of(own)
    assert [after(model).total_reward for model in lineup.models(["ts-g1", "ts-cm"])] == [0, 0]
    assert lineup.scenario is None and not lineup.replays


def test_a_subclass_keeps_its_own_arguments_or_is_refused():
    (model,) = Lineup.of(Taxed(0.25)).models(["ts-cm"])
    assert after(model).paid == after(Taxed(0.25, "ts-cm")).paid > 0
    with pytest.raises(InputError, match="on day 0"):
        Lineup.of(after(Taxed(0.25)))
