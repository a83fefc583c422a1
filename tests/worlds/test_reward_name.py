"""A hawker's reward is called revenue only where it is what the buyers paid."""

import pytest

from abm_bandits import Seller, load_scenario, run_study
from abm_bandits.behaviors import ProfitSeller


class Tenant(Seller, vectorized=True):
    def reward(self, day, arms, outcomes):
        return super().reward(day, arms, outcomes) - 200


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({}, "revenue"),
        ({"seller": ProfitSeller, "seller_options": {"unit_cost": 2}}, "profit"),
        ({"seller": Tenant}, "profit"),
        ({"sellers": 2}, "revenue"),
        ({"sellers": [{}, {"cost": 2}]}, "profit"),
        ({"sellers": [{}, {"seller": Tenant}]}, "profit"),
        ({"seller": Tenant, "sellers": [{"seller": Seller}] * 2}, "revenue"),
    ],
)
def test_any_sellers_cost_makes_it_a_profit(keys, name):
    learners = ["ts-cm+ts-cm" if "sellers" in keys else "ts-cm"]
    assert load_scenario("hawker", learners=learners, **keys).world().reward_name == name


def test_the_verdict_does_not_call_it_revenue():
    verdict = run_study("hawker", seller=Tenant, learners="ts-g1,ts-cm", runs=2, days=3).verdict()
    assert "profit" in verdict and "revenue" not in verdict
