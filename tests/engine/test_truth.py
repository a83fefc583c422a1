"""The true means that people are shown are those of the units that exist."""

import numpy as np
import pytest

from abm_bandits import Buyer, HawkerMarket
from abm_bandits.engine.regret.truth import true_means

PRICES = np.array([10, 12, 15])


class Crowd(Buyer, vectorized=True):
    def purchase_probability(self, offer):
        return 0.1 + 0.8 * (self.unit % 2)


class Plain(Buyer):
    purchase_probability = Crowd.purchase_probability


@pytest.mark.parametrize("agent", [Crowd, Plain])
@pytest.mark.parametrize("days", [0, 2])
@pytest.mark.parametrize("arrivals", [1.0, "1/3"])
def test_units_that_have_left_do_not_count(agent, days, arrivals):
    market = HawkerMarket(agent=agent, arrivals=arrivals, rng=0)
    for buyer in list(market.buyers):
        if buyer.unit % 2 or buyer.cluster == 0:
            buyer.remove()
    for _ in range(days):
        market.step()
    truth = true_means(market.simulation, max(days, 1), 1000)
    assert truth.attendance[0] == 0
    assert truth.means == pytest.approx(0.1 * PRICES)
    assert truth.with_everyone[1:] == pytest.approx(np.tile(0.1 * PRICES, (8, 1)))


def test_a_market_that_everyone_has_left_earns_nothing():
    market = HawkerMarket(rng=0)
    for buyer in list(market.buyers):
        buyer.remove()
    assert not true_means(market.simulation, 1, 1000).means.any()
