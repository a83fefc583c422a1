"""Sellers and police with traits, as crowds and as Mesa agents."""

import numpy as np
import pytest

from abm_bandits import (
    BehaviorError,
    Draw,
    HawkerMarket,
    InputError,
    Noise,
    Police,
    PolicingCity,
    Seller,
    Trait,
    load_scenario,
    run_study,
)
from abm_bandits.behaviors import PoissonArrivals

CITY = {"kind": "city", "size": 90, "p_max": 1.0}
either_way = pytest.mark.parametrize("vectorized", [True, False], ids=["crowd", "plain"])


def stall(vectorized):
    class Stall(Seller, vectorized=vectorized):
        stock = Trait(40, dtype=int)
        delivery = Noise("poisson", mean=8)
        takings = Trait(0.0)
        rent = 5.0

        def decide(self, day):
            return np.where(self.stock < 10, 2, super().decide(day))

        def serve(self, day, arms, wanted):
            sold = day.ration(wanted, self.stock)
            self.stock -= day.total(sold)
            return sold

        def reward(self, day, arms, outcomes):
            return super().reward(day, arms, outcomes) - self.rent - 0.1 * day.count

        def learn(self, day, arms, outcomes):
            super().learn(day, arms, outcomes)

        def end_of_day(self, day):
            self.stock += self.delivery.astype(int)
            self.takings += day.reward

    return Stall


def market(seller, days=1, **keys):
    model = HawkerMarket("ts-cm", rng=1, network=CITY, seller=seller, **keys)
    for _ in range(days):
        model.step()
    return model


@either_way
def test_a_stall_keeps_its_books(vectorized):
    model, scarce_days = market(stall(vectorized), 0, seller_options={"rent": 7, "stock": 25}), 0
    seller = model.seller
    assert seller.stock == 25
    for _ in range(20):
        before = seller.stock
        model.step()
        sold = sum(buyer.bought for buyer in model.buyers)
        assert sold <= before and seller.stock == before - sold + seller.delivery
        assert model.reward == pytest.approx(model.revenue - 7 - 3)
        if before < 10:
            scarce_days += 1
            assert {buyer.price for buyer in model.buyers if buyer.present} == {15}
    assert scarce_days and seller.takings == pytest.approx(model.total_reward)
    assert model.regret == {}


@pytest.mark.parametrize("keys", [{}, {"arrival_process": PoissonArrivals}], ids=["even", "uneven"])
def test_a_crowd_of_sellers_is_each_seller_alone(keys):
    keys = {"network": CITY, "learners": "ts-cm,sd-iid", "runs": 3, "days": 12, **keys}
    crowd, plain = (load_scenario("hawker", seller=stall(way), **keys) for way in (True, False))
    assert not crowd.world().needs_agents and plain.world().needs_agents
    results = run_study(crowd, workers=1)
    assert results.runs.equals(run_study(plain, workers=1).runs)
    model = crowd.model("sd-iid", 2)
    for _ in range(12):
        model.step()
    assert model.total_reward == results.runs["reward"].iloc[-1]
    history = results.history("sd-iid", 2)
    assert history.groupby("day")["day_reward"].first().sum() == pytest.approx(model.total_reward)
    assert history["expected_reward"].isna().all()


def test_hooks_that_pass_everything_on_change_nothing():
    class Passing(Seller, vectorized=True):
        def decide(self, day):
            return super().decide(day)

        def serve(self, day, arms, wanted):
            return day.ration(wanted, np.inf)

        def reward(self, day, arms, outcomes):
            return super().reward(day, arms, outcomes)

        def learn(self, day, arms, outcomes):
            super().learn(day, arms, outcomes)

    keys = {"network": CITY, "runs": 3, "days": 20, "regret": False, "workers": 1}
    own, usual = (run_study("hawker", seller=cls, **keys) for cls in (Passing, Seller))
    assert own.runs["reward"].equals(usual.runs["reward"])
    assert "Passing decides who is served" in own.verdict()


def test_rationing_gives_everyone_the_same_chance():
    class Ten(Seller, vectorized=True):
        def serve(self, day, arms, wanted):
            return day.ration(wanted, 10)

    model = market(Ten, 0, arrivals=1.0, traits={"alpha": 99})
    served = np.zeros(90)
    for _ in range(450):
        model.step()
        assert model.today.outcomes.sum() == 10
        served += model.today.outcomes[0]
    chi_square = ((served - 50) ** 2).sum() / (50 * 8 / 9)
    assert 50 < chi_square < 140  # 89 degrees of freedom.


@either_way
def test_police_cap_outcomes_and_pay_a_budget(vectorized):
    class Capped(Police, vectorized=vectorized):
        budget = Trait(Draw("uniform", low=5, high=6))

        def serve(self, day, arms, wanted):
            return np.minimum(wanted, 0)

        def reward(self, day, arms, outcomes):
            return super().reward(day, arms, outcomes) - self.budget * day.total(arms == 0)

    city = PolicingCity("uniform", rng=0, network=CITY, police=Capped)
    city.step()
    outcomes, patrols = zip(*((n.outcome, n.arm == 0) for n in city.neighborhoods), strict=True)
    assert max(outcomes) == 0 and 5 < city.police.budget < 6
    assert city.reward == pytest.approx(-sum(outcomes) - city.police.budget * sum(patrols))


def test_options_and_traits_set_between_days_reach_a_vectorized_seller():
    model = market(stall(True))
    model.seller.rent, model.seller.stock = 100, 0
    model.step()
    assert model.reward == -103


def edit(self, day, arms, outcomes):
    outcomes[:] = 0


@either_way
@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"learn": edit}, "read-only; change outcomes in serve"),
        ({"serve": edit}, "read-only"),
        ({"serve": lambda s, day, arms, wanted: None}, "serve must be a number for each unit"),
        ({"serve": lambda s, day, arms, wanted: 1}, "no sale that was not wanted"),
        ({"serve": lambda s, day, arms, wanted: [0, 0]}, r"not shape \(2,\)"),
        ({"reward": lambda s, day, arms, sold: sold}, "one number for the day"),
        ({"reward": lambda s, day, arms, sold: np.nan}, "must be finite"),
        ({"reward": 0}, "reward is a hook"),
        ({"decide": lambda s, day: day.reward}, "only in learn"),
        ({"decide": lambda s, day: day.ration(1, 1)}, "only in serve"),
        ({"x": Trait(), "learn": lambda s, d, a, sold: setattr(s, "x", sold)}, "holds one number"),
        ({"x": Trait([1, 2])}, "holds one finite number"),
        ({"x": Trait(), "margin": lambda s, price: price - s.x}, "cannot use a trait"),
        ({"serv": lambda s, *day: 0}, "did you mean 'serve'"),
        ({"sales": []}, "would share"),
    ],
)
def test_what_would_go_wrong_is_named(members, message, vectorized):
    with pytest.raises(InputError, match=message):
        market(type("Custom", (Seller,), members, vectorized=vectorized))


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda self, day: setattr(self, "mood", 1), "declare it as a Trait"),
        (lambda self, day: self.model, "a crowd has no model"),
        (lambda self, day: self.learner, "a crowd has no learner"),
        (lambda self, day: self.random, "one number"),
        (lambda self, day: len(day), "use day.count"),
        (lambda self, day: day.links, "has no links"),
    ],
)
def test_a_crowd_is_not_one_seller(hook, message):
    with pytest.raises(BehaviorError, match=message):
        market(type("Custom", (Seller,), {"end_of_day": hook}, vectorized=True))


def test_a_seller_who_pools_the_runs_is_caught():
    class Pooling(Seller, vectorized=True):
        def reward(self, day, arms, outcomes):
            return np.sum(outcomes)

    with pytest.raises(BehaviorError, match=r"Pooling: on day 1, the reward is .* as a crowd"):
        run_study("hawker", network=CITY, seller=Pooling, runs=1, days=1)
