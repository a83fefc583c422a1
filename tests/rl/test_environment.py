import copy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from abm_bandits import Buyer, HawkerMarket, InputError, Seller, load_scenario
from abm_bandits.rl import make_env

SMALL = {"network.size": 90}


class Plain(Buyer):
    def utility(self, offer):
        return self.random.gauss(12 - offer.price, 1)


class Fading(HawkerMarket):
    def step(self):
        super().step()
        self.agents_by_type[Buyer].set("alpha", -self.day)


CASES = {
    "hawker": ("hawker", SMALL),
    "memory": ("hawker-reference", SMALL),
    "held": ("hawker", SMALL | {"world.hold_days": 2}),
    "plain": ("hawker", SMALL | {"world.agent": Plain}),
    "model": (Fading, SMALL),
    "policing": ("policing-toy", {}),
    "bayesian": ("bayesian", {}),
    "vaccination": ("vaccination", SMALL | {"world.changes": [{"day": 2, "peer_effect": 0}]}),
    "stock": ("hawker", SMALL | {"world.stock": 5, "world.observed": ["alpha", "degree"]}),
    "commuters": ("hawker-commuters", SMALL),
    "churn": ("hawker-churn", SMALL),
}


@pytest.mark.parametrize("scope", ["c1", "g1"])
@pytest.mark.parametrize("case", CASES)
def test_it_passes_gymnasiums_check_without_a_warning(case, scope):
    env = make_env(*CASES[case], scope=scope, days=5)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(env)


@pytest.mark.parametrize("case", CASES)
def test_episodes_replay_the_runs_of_their_seed(case):
    env, scenario = make_env(*CASES[case], days=4), load_scenario(*CASES[case], seed=5, days=4)
    env.action_space.seed(0)
    for run, start in ((0, {"seed": 5}), (1, {}), (7, {"options": {"run": 7}}), (8, {})):
        model, _ = scenario.model("fixed", run), env.reset(**start)
        seat = getattr(model.learner.engine, "inner", model.learner.engine)
        for day in range(1, 5):
            seat.assignment[:] = action = env.action_space.sample()
            model.step()
            seen, reward, ended, cut_short, info = env.step(action)
            assert (reward, ended, cut_short) == (model.reward, day == 4, False)
            assert info == {"run": run} | {f"regret_{n}": r for n, r in model.regret.items()}
            units, rewards = np.zeros((2, *seen["units"].shape))
            today = model.today
            late = np.zeros(len(today.batch), bool) if today.unserved is None else today.unserved[0]
            told = (today.batch.cluster, today.arms[0], today.outcomes[0])
            for cluster, arm, outcome in zip(*(part[~late] for part in told), strict=True):
                units[cluster, arm] += 1
                rewards[cluster, arm] += model.world.rewards(arm, outcome)
            assert seen["day"] == day and (seen["units"] == units).all()
            assert seen["rewards"] == pytest.approx(rewards, rel=1e-6)


def test_it_sees_the_unserved_and_the_observed_traits_alone():
    env, model = make_env(*CASES["stock"]), load_scenario(*CASES["stock"]).model("fixed")
    env.reset(), model.step()
    seen = env.step([0] * 9)[0]
    for cluster in range(9):
        came = [buyer for buyer in model.buyers if buyer.present and buyer.cluster == cluster]
        means = np.mean([[buyer.alpha, buyer.degree] for buyer in came], axis=0)
        assert seen["features"][cluster] == pytest.approx(means, rel=1e-6)
        assert seen["unserved"][cluster] + seen["units"][cluster].sum() == len(came)
    assert seen["unserved"].sum() == model.today.unserved.sum() > 0
    assert set(make_env("hawker", SMALL).reset()[0]) == {"day", "units", "rewards"}


def test_it_sees_only_what_the_seller_tells_her_learner():
    class Secretive(Seller, vectorized=True):
        def learn(self, day, arms, outcomes):
            if day.number == 1:
                super().learn(day, arms, outcomes)

    env = make_env("hawker", SMALL, seller=Secretive, scope="g1")
    env.reset()
    assert env.step(0)[0]["units"].sum() == 30
    seen, reward, *_ = env.step(0)
    assert reward > 0 and not seen["units"].any() and not seen["rewards"].any()


@pytest.mark.parametrize("action", [[0] * 8, [3] * 9, [-1] * 9, [0.5] * 9, 1, "a", None, [256] * 9])
def test_a_wrong_action_is_refused_and_costs_no_day(action):
    env = make_env("hawker", SMALL)
    env.reset()
    with pytest.raises(InputError, match="is not in MultiDiscrete"):
        env.step(action)
    assert env.step([0] * 9)[0]["day"] == 1


def test_a_step_needs_an_episode():
    env = make_env("hawker", SMALL, days=1, scope="g1")
    for _ in range(2):
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(0)
        env.reset()
        assert env.step(0)[2]
    with pytest.raises(InputError, match="scope"):
        make_env("hawker", scope="iid")
    with pytest.raises(InputError, match=r"options\.run"):
        env.reset(options={"run": -1})


def test_a_copy_goes_on_alike_and_gymnasiums_tools_fit():
    env = make_env("hawker-reference", SMALL, days=3, scope="g1")
    env.reset(seed=1), env.step(2)
    twin = copy.deepcopy(env)
    assert twin.step(0)[1] == env.step(0)[1]
    several = gymnasium.vector.SyncVectorEnv(
        [lambda: gymnasium.wrappers.FlattenObservation(gymnasium.make(env.spec))] * 2
    )
    several.reset(seed=1)
    for _ in range(5):
        seen, *_ = several.step([0, 1])
    assert seen.shape == (2, 1 + 2 * 9 * 3)
