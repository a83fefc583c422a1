"""A shortcut is taken only where a class declares it, and a false declaration is caught."""

import numpy as np
import pytest

from abm_bandits import (
    BehaviorError,
    Buyer,
    HawkerMarket,
    Neighborhood,
    Policy,
    Seller,
    Trait,
    run_study,
)

CITY = {"kind": "city", "size": 90, "p_max": 1.0}
TAX = {"now": 0.0}


def stepped(model, days=2):
    for _ in range(days):
        model.step()
    return model


def taxed(**declared):
    class Taxed(Buyer, vectorized=True, **declared):
        def utility(self, offer):
            return super().utility(offer) - TAX["now"] * (offer.price > 10)

    return Taxed


@pytest.mark.parametrize("arrivals", ["1/3", 1.0])
def test_a_global_reaches_the_answers_and_the_benchmarks(arrivals, monkeypatch):
    market = stepped(HawkerMarket("ts-g1", rng=1, agent=taxed(), arrivals=arrivals))
    monkeypatch.setitem(TAX, "now", 100.0)
    for _ in range(4):
        market.step()
        assert not any(buyer.bought and buyer.price > 10 for buyer in market.buyers)
        assert not market.optima["c1"].arms.any()


def test_a_model_catches_a_kept_answer_that_has_gone_stale(monkeypatch):
    agent = taxed(steady=True, differences_only=True)
    market = stepped(HawkerMarket("uniform-c1", rng=1, agent=agent))
    monkeypatch.setitem(TAX, "now", 100.0)
    with pytest.raises(BehaviorError, match="not steady and differences_only as declared"):
        market.step()


def test_declarations_are_not_inherited():
    class Child(Buyer, vectorized=True):
        pass

    assert HawkerMarket(network=CITY).world.steady
    assert not HawkerMarket(network=CITY, agent=Child).world.steady


def test_a_steady_class_cannot_read_the_day():
    class Seasonal(Neighborhood, vectorized=True, steady=True):
        def expected_outcome(self, exposure):
            return exposure.direct * exposure.day

    with pytest.raises(BehaviorError, match="Seasonal reads the day, so drop its steady=True"):
        run_study("policing-switching", agent=Seasonal, runs=1, days=2)


def test_a_class_that_feels_equal_neighbours_cannot_declare_otherwise():
    class Crowded(Buyer, vectorized=True, steady=True, differences_only=True):
        def utility(self, offer):
            return super().utility(offer) - offer.neighbor_count

    with pytest.raises(BehaviorError, match="not steady or differences_only as it declares"):
        run_study("hawker", agent=Crowded, learners="ts-g1", runs=2, days=2)


def test_a_trait_or_hook_is_not_replaced_on_a_class(monkeypatch):
    class Mine(Buyer):
        gamma = 0.2

    market = stepped(HawkerMarket(network=CITY, agent=Mine))
    Mine.gamma = 5
    with pytest.raises(BehaviorError, match=r"Mine\.gamma was replaced on the class"):
        market.step()
    market = stepped(HawkerMarket(network=CITY))
    monkeypatch.setattr(Buyer, "utility", lambda self, offer: 0)
    for use in (market.step, HawkerMarket):
        with pytest.raises(BehaviorError, match=r"Buyer\.utility was changed on the built-in"):
            use()


@pytest.mark.parametrize("block_size", [2, 8])
@pytest.mark.parametrize("who", ["buyer", "seller"])
def test_pooling_that_starts_after_the_trial_is_caught(who, block_size):
    class Buzzing(Buyer, vectorized=True):
        buzz = Trait(0.0)

        def utility(self, offer):
            return super().utility(offer) + self.buzz

        def end_of_day(self, day):
            if day.day == 20:
                self.buzz = 0 * self.buzz + np.mean(day.bought)

    class Taxing(Seller, vectorized=True):
        def reward(self, day, arms, outcomes):
            return day.total(outcomes) - (day.number == 21) * np.mean(outcomes)

    keys = {"agent": Buzzing} if who == "buyer" else {"seller": Taxing}
    with pytest.raises(BehaviorError, match=r"on day 21, .* differs between two runs"):
        run_study("hawker", learners="ts-cm", runs=8, days=25, block_size=block_size, **keys)


def test_state_that_runs_come_to_share_after_the_trial_is_caught():
    class Late(Buyer):
        rumours = 0

        def utility(self, offer):
            return np.sin(self.rumours)

        def remember(self, offer, bought):
            Late.rumours += offer.day > 8

    class Shared(Policy):
        plays = 0

        def choose(self, decisions):
            Shared.plays += 1
            return Shared.plays % 3 * (Shared.plays > 40)

        def update(self, arms, rewards):
            pass

    for keys in ({"agent": Late, "learners": "ts-cm"}, {"learners": [(Shared, "g1")]}):
        with pytest.raises(BehaviorError, match="differs between two runs"):
            run_study("hawker", network=CITY, runs=1, days=30, workers=1, **keys)


class Shelf:
    left = 100


@pytest.mark.parametrize(
    ("take", "message"),
    [
        (lambda seller: setattr(seller, "left", seller.left - 1), r"set Stall\.left"),
        (lambda seller: setattr(seller, "stock", seller.stock - 1), r"set Stall\.stock"),
        (lambda seller: seller.sold.append(1), r"changed Stall\.sold"),
        (lambda seller: setattr(seller.shelf, "left", seller.shelf.left - 1), "two answers"),
    ],
    ids=["attribute", "trait", "list", "object"],
)
def test_being_asked_cannot_use_up_a_sellers_state(take, message):
    class Stall(Seller):
        left, stock = 100, Trait(100)

        def __init__(self, model):
            super().__init__(model)
            self.sold, self.shelf = [], Shelf()

    class Taker(Buyer):
        def utility(self, offer):
            take(self.model.seller)
            return 50.0 if self.model.seller.shelf.left > 0 else -50.0

    with pytest.raises(BehaviorError, match=message):
        HawkerMarket(rng=1, network=CITY, agent=Taker, seller=Stall).step()
