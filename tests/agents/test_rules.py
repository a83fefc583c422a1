"""Each way to get silently wrong results is closed."""

import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

from abm_bandits import (
    BehaviorError,
    Buyer,
    HawkerMarket,
    InputError,
    Noise,
    Seller,
    Trait,
    load_scenario,
    run_study,
)
from abm_bandits.agents.declaring import declares

CITY = {"kind": "city", "size": 90, "p_max": 1.0, "link_scale": 0.4}


def play(agent=None, days=2, learner="uniform", **keys):
    market = HawkerMarket(learner, rng=1, network=CITY, agent=agent, **keys)
    for _ in range(days):
        market.step()
    return market


def with_hook(hook, function, vectorized):
    members = {hook: function, "loyalty": Trait(0.0), "visits": Trait(0, dtype=int)}
    return type("Custom", (Buyer,), members, vectorized=vectorized)


class Loyal(Buyer, vectorized=True):
    loyalty = Trait(0.0)

    def utility(self, offer):
        return super().utility(offer) + self.loyalty

    def remember(self, offer, bought):
        self.loyalty = 0.9 * self.loyalty + 0.1 * bought


either_way = pytest.mark.parametrize("vectorized", [True, False], ids=["crowd", "plain"])


def test_the_flag_is_not_inherited():
    seen = set()

    class Child(Loyal):
        def utility(self, offer):
            seen.add((type(self.loyalty), type(offer.price)))
            return super().utility(offer)

    play(Child)
    assert seen == {(float, float)}


def test_a_flagged_class_refuses_an_unflagged_parent_or_mixin():
    class Plain(Buyer):
        pass

    class Mixin:
        pass

    for parents in [(Plain,), (Mixin, Buyer)]:
        with pytest.raises(BehaviorError, match=f"inherits from {parents[0].__name__}"):
            play(type("Flagged", parents, {}, vectorized=True))


def test_flags_and_traits_survive_cloudpickle_into_a_new_process():
    class Local(Buyer, vectorized=True):
        gamma = 0.7
        bonus = Trait(1.0)

        def utility(self, offer):
            return super().utility(offer) + self.bonus

    code = (
        "import pickle, sys, abm_bandits as ab; cls, city = pickle.load(sys.stdin.buffer);"
        "m = ab.HawkerMarket('uniform', rng=1, network=city, agent=cls); m.step(); m.step();"
        "print(m.world.needs_agents, m.buyers[0].gamma, m.total_reward)"
    )
    sent = cloudpickle.dumps((Local, CITY))
    done = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True, check=True)
    assert done.stdout.split() == [b"False", b"0.7", str(play(Local).total_reward).encode()]
    assert declares(Local, "vectorized")


@pytest.mark.parametrize("way", ["crowd", "one by one", "plain"])
def test_neighbours_are_read_from_a_snapshot(way):
    class Copycat(Buyer, vectorized=way != "plain"):
        mood = Trait(lambda network, rng: np.arange(network.units))

        def remember(self, offer, bought):
            self.mood = -1
            self.mood = offer.neighbor_mean(lambda me, other: other.mood + me.mood)

    for buyer in play(Copycat, 1, arrivals=60, one_by_one=way == "one by one").buyers:
        sums = [other.unit + buyer.unit for other in buyer.neighbors if other.present]
        expected = (np.mean(sums) if sums else 0) if buyer.present else buyer.unit
        assert buyer.mood == pytest.approx(expected)


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize("source", ["random", "rng"])
def test_a_crowd_has_no_generator(source, one_by_one):
    cls = with_hook("utility", lambda self, offer: getattr(self, source).random(), True)
    with pytest.raises(BehaviorError, match=f"self.{source} would give .* Noise"):
        play(cls, one_by_one=one_by_one)


@pytest.mark.parametrize("name", ["model", "unique_id", "neighbors", "id"])
def test_a_crowd_is_not_one_agent(name):
    with pytest.raises(BehaviorError, match="a crowd has no"):
        play(with_hook("utility", lambda self, offer: getattr(self, name), True))


def test_a_vectorized_class_refuses_init():
    with pytest.raises(BehaviorError, match="cannot define __init__"):
        play(with_hook("__init__", lambda self, model: None, True))


def test_a_vectorized_class_refuses_undeclared_attributes():
    with pytest.raises(BehaviorError, match=r"'mood' .* declare it as a Trait"):
        play(with_hook("remember", lambda self, offer, bought: setattr(self, "mood", 1), True))
    with pytest.raises(BehaviorError, match=r"'mood' .* declare it as a Trait"):
        play().buyers[0].mood = 1


@either_way
@pytest.mark.parametrize("hook", ["utility", "remember"])
def test_no_hook_is_overridden_on_an_instance(hook, vectorized):
    buyer = play(type("Custom", (Buyer,), {}, vectorized=vectorized)).buyers[0]
    with pytest.raises(BehaviorError, match="override it in a subclass"):
        setattr(buyer, hook, lambda *arguments: 0)


def test_a_trait_read_from_a_crowd_is_read_only():
    def masked(self, offer, bought):
        self.loyalty[bought] = 9

    def added(self, offer, bought):
        self.loyalty += 1
        self.loyalty += 1

    with pytest.raises(BehaviorError, match="read-only"):
        play(with_hook("remember", masked, True))
    buyers = play(with_hook("remember", added, True), days=1).buyers
    assert [b.loyalty for b in buyers] == [2.0 * b.present for b in buyers]


def test_traits_are_floats_unless_given_a_dtype():
    class Typed(Buyer, vectorized=True):
        plain, count, flag = Trait(1), Trait(1, dtype=int), Trait(True, dtype=bool)

        def remember(self, offer, bought):
            self.plain = 0.5

    buyer = play(Typed, arrivals=1.0).buyers[0]
    assert repr((buyer.plain, buyer.count, buyer.flag)) == "(0.5, 1, True)"


@either_way
def test_an_integer_trait_is_never_rounded(vectorized):
    cls = with_hook("remember", lambda self, *day: setattr(self, "visits", 0.5), vectorized)
    with pytest.raises(BehaviorError, match="visits holds int64"):
        play(cls)


@either_way
def test_a_plain_value_sets_the_default(vectorized):
    cls = type("Touchy", (Buyer,), {"gamma": 2}, vectorized=vectorized)
    market = play(cls)
    assert market.regret == pytest.approx(play(gamma=2).regret)
    market.buyers[0].gamma = 5
    assert [buyer.gamma for buyer in market.buyers[:2]] == [5, 2]
    assert play().buyers[0].gamma == 0.1


def test_each_learner_and_run_has_its_own_traits():
    scenario = load_scenario(
        "hawker", network=CITY, agent=Loyal, learners="ts-iid,sd-cm", runs=3, days=10
    )
    for row in run_study(scenario, workers=1).runs.itertuples():
        market = scenario.model(row.learner, row.run)
        assert not any(buyer.loyalty for buyer in market.buyers)
        for _ in range(10):
            market.step()
        assert market.total_reward == row.reward


@either_way
@pytest.mark.parametrize("hook", ["utility", "unfairness", "purchase_probability", "measure"])
def test_a_pure_hook_cannot_write_a_trait(hook, vectorized):
    with pytest.raises(BehaviorError, match="must not change anything, but it set loyalty"):
        play(with_hook(hook, lambda self, *day: setattr(self, "loyalty", 1), vectorized))


@pytest.mark.parametrize(
    "change",
    [
        lambda self: setattr(self, "mood", 1),
        lambda self: self.seen.append(1),
        lambda self: self.counts.update(calls=self.counts["calls"] + 1),
        lambda self: np.add(self.array, 1, out=self.array),
        lambda self: setattr(self.model.buyers[0], "alpha", 1),
        lambda self: setattr(self.model, "calls", 1),
    ],
    ids=["attribute", "list", "dict", "array", "another agent", "the model"],
)
def test_utility_cannot_keep_state_anywhere_else(change):
    class Sly(Buyer):
        def __init__(self, model):
            super().__init__(model)
            self.seen, self.counts, self.array = [], {"calls": 0}, np.zeros(2)

        def utility(self, offer):
            change(self)
            return 0

    with pytest.raises(BehaviorError, match="must not change anything"):
        play(Sly)


@either_way
@pytest.mark.parametrize("hook", ["remember", "end_of_day"])
def test_state_turns_regret_off_and_the_output_says_so(hook, vectorized):
    cls = with_hook(hook, lambda self, *day: None, vectorized)
    assert play(cls).regret == {}
    results = run_study("hawker", network=CITY, agent=cls, runs=2, days=2, learners="ts-cm")
    assert results.summary["regret_mean"].isna().all()
    assert "Custom carries state" in results.verdict()


@either_way
def test_the_offer_is_read_only(vectorized):
    with pytest.raises(BehaviorError, match="read-only, so its price cannot be set"):
        play(with_hook("utility", lambda self, offer: setattr(offer, "price", 1), vectorized))


@either_way
def test_a_hook_cannot_mistake_yesterday_for_today(vectorized):
    with pytest.raises(BehaviorError, match="from the hook's arguments"):
        play(with_hook("remember", lambda self, offer, bought: self.bought, vectorized))


def test_a_list_on_the_class_is_refused_unless_it_is_a_table():
    with pytest.raises(BehaviorError, match=r"would share Hoarder\.history; create it in __init__"):
        play(type("Hoarder", (Buyer,), {"history": []}))

    class Tabled(Buyer):
        chances = [1.0, 0.0, 0.0]

        def purchase_probability(self, offer):
            return self.chances[offer.arm]

    assert all(b.bought == (b.price == 10) for b in play(Tabled).buyers)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("step", lambda self: None, r"step\(\), which the day never calls"),
        ("advance", lambda self: None, r"advance\(\), which the day never calls"),
        ("utilty", lambda self, offer: 0, "did you mean 'utility'"),
        ("end_day", lambda self, day: 0, "did you mean 'end_of_day'"),
        ("Remember", lambda self, offer, bought: 0, "did you mean 'remember'"),
        ("gama", 0.5, "did you mean 'gamma'"),
        ("cluster", 3, "cannot set cluster"),
        ("price", Trait(), "cannot have a trait named 'price'"),
        ("alpha", property(lambda self: 0), "into a property"),
    ],
)
def test_a_member_that_would_have_no_effect_is_refused(name, value, message):
    with pytest.raises(BehaviorError, match=message):
        play(type("Custom", (Buyer,), {name: value}))


def test_a_name_near_a_trait_is_fine_once_it_is_used():
    class Twofold(Buyer):
        gamma2 = 0.1

        def unfairness(self, offer):
            return offer.neighbor_mean(lambda me, other: self.gamma2)

    assert play(Twofold).day == 2


def test_two_names_for_one_trait_are_two_traits():
    class Twins(Buyer):
        first = second = Trait(1.0)

    buyer = play(Twins).buyers[0]
    buyer.first = 2
    assert (buyer.first, buyer.second) == (2, 1)


def test_a_draw_cannot_be_written():
    buyer = play(type("Shocked", (Buyer,), {"shock": Noise("normal")})).buyers[0]
    with pytest.raises(BehaviorError, match="set by the world"):
        buyer.shock = 0


def test_a_write_to_a_vectorized_neighbour_is_not_lost():
    class Counter(Buyer, vectorized=True):
        heard = Trait(0.0)

        def end_of_day(self, day):
            self.heard += 100

    class Teller(Counter):
        def end_of_day(self, day):
            for other in self.neighbors:
                other.heard += 1

    for buyer in play({Counter: 1, Teller: 1}, days=1).buyers:
        told = sum(isinstance(other, Teller) for other in buyer.neighbors)
        assert buyer.heard == told + 100 * (type(buyer) is Counter)


def test_the_shared_network_cannot_be_moved():
    with pytest.raises(ValueError, match="read-only"):
        play().buyers[0].position[0] += 1


def test_a_margin_that_would_be_ignored_is_refused():
    class Costly(Seller):
        unit_cost = 1

        def margin(self, price):
            return price - self.unit_cost

    class Late(Costly):
        def __init__(self, model):
            super().__init__(model)
            self.unit_cost = 5

    with pytest.raises(BehaviorError, match="asked once"):
        play(seller=Late)
    market = play(seller=Costly)
    market.seller.unit_cost = 2
    with pytest.raises(BehaviorError, match="asked once"):
        market.step()


@pytest.mark.parametrize("hook", ["decide", "learn"])
def test_a_seller_changes_buyers_only_at_the_end_of_the_day(hook):
    def meddle(self, *day):
        self.model.buyers[0].alpha = 9

    with pytest.raises(BehaviorError, match=f"{hook} must not change anything"):
        play(seller=type("Meddler", (Seller,), {hook: meddle}))


@pytest.mark.parametrize(
    ("members", "message"),
    [({"step": lambda self: None}, "never calls"), ({"margins": lambda s, p: p}, "'margin'")],
)
def test_a_seller_method_that_would_have_no_effect_is_refused(members, message):
    with pytest.raises(BehaviorError, match=message):
        play(seller=type("Custom", (Seller,), members))


@pytest.mark.parametrize("name", ["learner", "decide"])
def test_a_seller_is_not_patched(name):
    with pytest.raises(InputError, match="cannot be replaced"):
        setattr(play().seller, name, lambda day: 0)
