"""The trial that a study gives users' classes first."""

import random

import numpy as np
import pytest

from abm_bandits import (
    Arrivals,
    BehaviorError,
    Buyer,
    Neighborhood,
    Network,
    Noise,
    Seller,
    Trait,
    behaviors,
    check_agents,
    load_scenario,
    run_study,
)
from abm_bandits.worlds import checking

CITY = {"kind": "city", "size": 90, "p_max": 1.0}
LARGE = {"kind": "city", "size": 20_000}


def custom(hook, function, base=Buyer, vectorized=True):
    return type("Custom", (base,), {hook: function, "x": Trait(0.0)}, vectorized=vectorized)


POOLING = {
    "agents": custom("utility", lambda self, offer: self.alpha - np.mean(self.alpha)),
    "prices": custom("utility", lambda self, offer: offer.price - np.min(offer.price)),
    "links": custom("unfairness", lambda s, o: o.neighbor_sum(lambda me, other: np.max(other.arm))),
    "outcomes": custom("remember", lambda self, offer, bought: setattr(self, "x", np.mean(bought))),
    "evenings": custom("end_of_day", lambda self, day: setattr(self, "x", np.sum(day.present))),
    "measures": custom("measure", lambda self, offer, bought: {"sales": np.sum(bought)}),
}


@pytest.mark.parametrize("pooled", POOLING)
def test_pooling_is_caught(pooled):
    with pytest.raises(BehaviorError, match=r"Custom: on day 1, .* as a crowd but .* one by one"):
        check_agents(POOLING[pooled], network=CITY)


@pytest.mark.parametrize("network", [CITY, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("pooled", ["agents", "links"])
def test_a_study_checks_first(pooled, network):
    plain = custom("utility", lambda self, offer: 0, vectorized=False)
    for agent in (POOLING[pooled], {plain: 1, POOLING[pooled]: 1}):
        with pytest.raises(BehaviorError, match="as a crowd"):
            run_study("hawker", agent=agent, network=network, runs=1, days=1, learners="ts-cm")


def test_neighborhoods_are_checked_too():
    cls = custom("expected_outcome", lambda self, e: np.mean(e.direct), Neighborhood)
    with pytest.raises(BehaviorError, match="expected_outcome is"):
        check_agents(cls, network=CITY)


def test_code_that_needs_an_array_is_caught():
    cls = custom("utility", lambda self, offer: self.alpha - self.alpha[:, :1])
    with pytest.raises(BehaviorError, match=r"must also work one agent at a time.*test_checking"):
        run_study("hawker", agent=cls, network=CITY, runs=1, days=1)


class SharesAList(Buyer):
    paid = [12.0]

    def utility(self, offer):
        return np.mean(self.paid) - offer.price

    def remember(self, offer, bought):
        self.paid.append(offer.price * bought)


class CountsOnTheClass(Buyer):
    sales = 0

    def utility(self, offer):
        return np.sin(self.sales)

    def remember(self, offer, bought):
        CountsOnTheClass.sales += bought


class GlobalArrivals(Arrivals):
    def present(self, day, rng):
        return random.sample(range(90), 30)


class GlobalSeller(Seller):
    def decide(self, day):
        return random.choices(range(3), k=len(day))


@pytest.mark.parametrize(
    "keys",
    [
        {"agent": custom("utility", lambda self, offer: random.random(), vectorized=False)},
        {"agent": custom("utility", lambda self, offer: np.random.normal())},  # noqa: NPY002
        {"agent": SharesAList},
        {"agent": CountsOnTheClass},
        {"arrival_process": GlobalArrivals},
        {"seller": GlobalSeller},
    ],
    ids=["random", "numpy", "list", "counter", "arrivals", "seller"],
)
def test_what_runs_would_share_is_caught_every_time(keys):
    for _ in range(2):
        with pytest.raises(BehaviorError, match="differs between two runs with one seed"):
            run_study("hawker", network=CITY, runs=1, days=1, learners="ts-cm", **keys)


@pytest.mark.parametrize("name", [n for n in behaviors.__all__ if n.endswith(("Buyer", "hood"))])
def test_the_shipped_behaviours_pass(name):
    assert check_agents(f"abm_bandits.behaviors:{name}", network=CITY, days=6) is None


def test_the_public_check_reports_a_failure():
    with pytest.raises(BehaviorError, match="ZeroDivisionError"):
        check_agents(custom("remember", lambda self, *day: 1 / 0, vectorized=False), network=CITY)


def test_a_large_network_is_tried_on_a_small_part_with_every_class():
    sizes = []

    class Rare(Buyer, vectorized=True):
        shock = Noise("normal", sd=lambda network, rng: network.degree)

        def utility(self, offer):
            sizes.append(np.size(offer.price))
            return self.shock

    world = load_scenario(
        "hawker", network=LARGE, agent={Buyer: 9999, Rare: 1}, arrivals=1.0
    ).world()
    checking.check_world(world)
    assert sizes
    assert checking._trial_world(world).network.units < 1.1 * checking.MOST_UNITS


def test_a_class_that_needs_the_whole_network_still_runs():
    class FollowsTheLast(Buyer):
        def utility(self, offer):
            return self.model.buyers[1499].alpha

    keys = {"network": {"kind": "city", "size": 1500}, "regret": False, "runs": 1, "days": 1}
    results = run_study("hawker", agent=FollowsTheLast, learners="ts-cm", **keys)
    assert results.summary["reward_mean"].item() > 0


@pytest.mark.parametrize("directed", [False, True])
def test_a_part_keeps_the_links_among_its_units(directed):
    rng = np.random.default_rng(0)
    links = np.argwhere(np.triu(rng.random((30, 30)) < 0.2, 1))
    whole = Network.from_links(
        links, np.arange(30) % 3, weight=rng.random(len(links)), directed=directed
    )
    units = np.sort(rng.choice(30, 12, replace=False))
    part = checking._among(whole, units)
    assert np.array_equal(part.matrix().toarray(), whole.matrix().toarray()[np.ix_(units, units)])
