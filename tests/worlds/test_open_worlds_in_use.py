"""What modellers write first in a world that changes either works or is refused by name."""

import networkx as nx
import numpy as np
import pytest

from abm_bandits import (
    BehaviorError,
    Buyer,
    HawkerMarket,
    InputError,
    Neighborhood,
    Noise,
    Trait,
    describe,
    load_scenario,
    read_network,
    run_study,
)

CITY = {"kind": "city", "size": 90, "p_max": 0.9, "link_scale": 0.4}


def played(agent, days=1, network=CITY, **keys):
    market = HawkerMarket(agent=agent, network=network, rng=1, **keys)
    for _ in range(days):
        market.step()
    return market


class Sorter(Buyer, vectorized=True):
    new_x, new_y, luck = Noise("uniform", high=3), Noise("uniform", high=3), Noise("uniform")

    def remember(self, offer, bought):
        self.remove(where=self.luck < 0.05)
        dear = offer.neighbor_mean(lambda me, other: other.price) > 11
        self.position = np.where(dear, (self.new_x, self.new_y), self.position)
        self.position *= 0.99


class CardHolder(Buyer):
    def __init__(self, model, like=None):
        super().__init__(model, like)
        self.stamps = []

    def utility(self, offer):
        return super().utility(offer) + 0.3 * len(self.stamps)

    def remember(self, offer, bought):
        self.stamps += [offer.day] * bought
        if len(self.stamps) == 2:
            self.stamps.clear()
            CardHolder(self.model, like=self).link(self)


class Contagious(Neighborhood, vectorized=True):
    heat = Trait(0.0)

    def expected_outcome(self, exposure):
        return super().expected_outcome(exposure) + exposure.neighbor_mean(lambda me, o: o.heat)

    def end_of_day(self, day):
        day.unlink(lambda me, other: other.heat > me.heat)
        self.link((self.unit + 7) % 60, weight=1 + self.degree, where=day.outcome > 0)
        self.link((self.unit - 7) % 60, weight=0.5)
        self.heat = 0.1 * day.outcome + 0.01 * self.degree


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hawker", {"agent": Sorter, "network": CITY, "links": "distance"}),
        ("hawker", {"agent": CardHolder, "network": CITY}),
        ("policing-aligned", {"agent": Contagious, "network": {"kind": "geometric", "size": 60}}),
    ],
)
def test_a_study_of_a_new_model_is_replayed_by_mesa(name, keys):
    scenario = load_scenario(name, learners="ts-iid,ts-cm", runs=2, days=5, **keys)
    results, model = run_study(scenario, workers=1), scenario.model("ts-cm", run=1)
    for _ in range(5):
        model.step()
    assert model.total_reward == results.runs["reward"].iloc[-1]


def test_a_crowd_cuts_before_it_links_and_leaves_last():
    class Fickle(Buyer, vectorized=True):
        seen = Trait(0)

        def end_of_day(self, day):
            self.remove(where=self.unit == 3)
            self.link((self.unit + 1) % 4, weight=2)
            self.link(0, weight=5, where=self.unit == 1)
            day.unlink(lambda me, other: True)
            self.seen = self.degree

    market = played(Fickle, network=read_network(nx.complete_graph(4), clusters=1))
    assert sorted(market.graph.edges(data="weight")) == [(0, 1, 5), (1, 2, 2)]
    assert [buyer.seen for buyer in market.buyers] == [3, 3, 3]


def test_a_unit_that_another_removes_loses_the_move_and_link_that_it_asked_for():
    class Restless(Buyer, vectorized=True):
        def end_of_day(self, day):
            self.position = 0.5, 0.5
            self.link((self.unit + 1) % 90)

    class Evictor(Buyer):
        def end_of_day(self, day):
            self.model.agents.select(agent_type=Restless).do("remove")

    market = played({Restless: 0.5, Evictor: 0.5})
    gone = [unit for unit in market.numbered if isinstance(unit, Restless)]
    assert len(market.buyers) == len(gone) == 45
    assert not any(unit.degree or unit.cell for unit in gone)


def test_a_mask_that_is_edited_after_the_call_changes_nothing():
    class Reuser(Buyer, vectorized=True):
        def end_of_day(self, day):
            mask = np.array(self.unit < 5)
            self.remove(where=mask)
            mask |= True

    assert len(played(Reuser).buyers) == 85


def test_newcomers_have_draws_of_their_own_on_their_first_evening():
    class Host(Buyer, vectorized=True):
        luck, kept = Noise("uniform"), Trait(0.0)

        def remember(self, offer, bought):
            self.spawn(np.where(self.unit == 0, 50, 0))

        def end_of_day(self, day):
            self.kept = self.luck

    assert len({buyer.kept for buyer in played(Host, arrivals=1.0).buyers}) == 140


def test_many_who_move_at_once_get_the_links_that_each_would_alone():
    class Mirrored(Buyer, vectorized=True):
        def end_of_day(self, day):
            self.position = self.position[::-1]

    network = {"kind": "city", "size": 300}
    together = played(Mirrored, network=network, links="distance")
    alone = played(Buyer, network=network, links="distance")
    for buyer in alone.buyers:
        buyer.position = buyer.position[::-1]
    assert alone.graph.number_of_edges() > 100
    assert nx.utils.edges_equal(together.graph.edges, alone.graph.edges)


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda m: m.buyers[0].link("p3"), "a unit's number, not as str"),
        (lambda m: m.buyers[0].link(m.seller), "not as Seller"),
        (lambda m: m.buyers[0].link(3, weight="much"), "a weight must be a number"),
        (lambda m: m.buyers[0].link(played(Buyer, 0).buyers[3]), "another model"),
        (lambda m: m.buyers[0].spawn(np.inf), "whole number"),
        (lambda m: m.numbered[9].move_to(m.buyers[0].cell), "unit 9 was removed"),
        (lambda m: m.optima, "step the model"),
    ],
)
def test_a_wrong_act_gets_one_line(act, cause):
    market = played(Buyer, 0)
    market.buyers[9].remove()
    with pytest.raises(BehaviorError, match=cause) as caught:
        act(market)
    assert "\n" not in str(caught.value)


def test_neighbors_are_refused_while_units_are_built():
    class Early(Buyer):
        def __init__(self, model):
            super().__init__(model)
            self.friends = self.neighbors

    with pytest.raises(BehaviorError, match="neighbors cannot be read in __init__"):
        played(Early, 0)


def test_describe_does_not_report_a_network_that_the_units_have_left():
    class Absent(Buyer):
        def __init__(self, model):
            super().__init__(model)
            self.remove(where=self.unit % 2)

    with pytest.raises(InputError, match="describe needs the network as it is given"):
        describe("hawker", agent=Absent, network=CITY)


@pytest.mark.parametrize(
    ("keys", "change", "cause"),
    [
        ({"stock": 9, "restock_days": 0}, {"stock": 50}, "would never count"),
        ({}, {"over": 3, "arrivals": 10}, "between a count and a share only at once"),
    ],
)
def test_a_change_that_cannot_happen_is_refused(keys, change, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario("hawker", changes=[{"day": 3, **change}], **keys).world()
