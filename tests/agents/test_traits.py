"""Where traits come from, daily draws, and mixed populations."""

import dataclasses

import numpy as np
import pytest

from abm_bandits import (
    Buyer,
    Column,
    Draw,
    HawkerMarket,
    InputError,
    Network,
    Noise,
    PolicingCity,
    Trait,
    load_scenario,
)

NAMES = np.array(list("abcdef"))
TWELVE = Network.from_links(
    [(i, i + 1) for i in range(11)],
    np.arange(12) // 2,
    cluster_names=NAMES,
    coordinates=np.arange(24.0).reshape(12, 2),
    columns={"Household Income": np.arange(12.0) * 10, "street": np.array(["High"] * 12)},
)


def values(source, network=TWELVE, dtype=float, **keys):
    cls = type("Custom", (Buyer,), {"x": Trait(source, dtype)}, vectorized=True)
    return [b.x for b in HawkerMarket(network=network, agent=cls, regret=False, **keys).buyers]


def with_column(name, column=None):
    return dataclasses.replace(
        TWELVE, columns={name: np.arange(12.0) if column is None else column}
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (2, [2] * 12),
        ([1, 2, 3], np.repeat([1, 2, 3], 4)),
        (range(6), np.repeat(range(6), 2)),
        (np.arange(12) ** 2, np.arange(12) ** 2),
        (dict(zip("fedcba", range(6), strict=True)), np.repeat(range(5, -1, -1), 2)),
        (Column("Household Income"), np.arange(12) * 10),
        ({"column": "household_income"}, np.arange(12) * 10),
        (lambda network, rng: network.degree, [1, *[2] * 10, 1]),
        (Draw("normal", mean=[1, 2, 3], sd=0), np.repeat([1, 2, 3], 4)),
        (Draw("normal", mean=Column("household_income"), sd=0), np.arange(12) * 10),
        ({"distribution": "bernoulli", "p": 1}, [1] * 12),
    ],
)
def test_each_source_serves_a_class_and_a_scenario(source, expected):
    assert values(source) == list(expected)
    assert values(-1, traits={"x": source}) == list(expected)


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (Draw("normal", mean=1, sd=2), 1, 4),
        (Draw("uniform", low=2, high=8), 5, 3),
        (Draw("lognormal", sd=0.5), np.exp(0.125), (np.exp(0.25) - 1) * np.exp(0.25)),
        (Draw("exponential", mean=3), 3, 9),
        (Draw("gamma", shape=2, scale=3), 6, 18),
        (Draw("beta", a=2, b=6), 0.25, 12 / 576),
        (Draw("poisson", mean=4), 4, 4),
        (Draw("bernoulli", p=0.2), 0.2, 0.16),
    ],
    ids=repr,
)
def test_distributions_have_their_moments(draw, mean, variance):
    sample = draw.sample(np.random.default_rng(0), 200_000)
    assert (sample.mean(), sample.var()) == pytest.approx((mean, variance), rel=0.03)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([1, 2, 3, 4, 5], "got 5 values, but the network has 6 clusters and 12 units"),
        (list(range(13)), "got 13 values"),
        ([], "a number or a list"),
        ({"a": 1}, "cluster 'b' has no value"),
        ({"z": 1}, "unknown cluster 'z'"),
        (Column("income"), "unknown column"),
        (Column("street"), "expected numbers"),
        (float("nan"), "finite"),
        (Draw("normal", sd=float("nan")), "finite"),
        (Draw("normal", sd=-1), "cannot draw"),
        ({"distribution": "gaussian"}, "unknown distribution"),
        ({"distribution": "normal", "sigma": 1}, "unknown parameter"),
        (lambda network, rng: [1, 2], "one for each unit"),
    ],
)
def test_a_bad_source_is_named(source, message):
    with pytest.raises(InputError, match=f"trait 'x': .*{message}"):
        values(source)


def test_other_mistakes_are_named():
    with pytest.raises(InputError, match="did you mean 'alpha'"):
        values(0, traits={"alfa": 1})
    with pytest.raises(InputError, match=r"holds int64, not 0\.5"):
        values(0.5, dtype=int)
    with pytest.raises(InputError, match="for unit 4, not nan"):
        values(0, with_column("x", np.where(np.arange(12) == 3, np.nan, 1)))


def test_drawn_traits_belong_to_the_network_and_are_independent():
    drawn = values(Draw("normal"), rng=1)
    assert drawn == values(Draw("normal"), rng=2, run=5)
    assert drawn != values(Draw("normal"), dataclasses.replace(TWELVE, seed=1))
    market = HawkerMarket(network=TWELVE, traits={"alpha": Draw("normal")})
    assert drawn != [buyer.alpha for buyer in market.buyers]


def test_a_column_with_a_traits_name_fills_it_unless_told_otherwise():
    network = with_column("X")
    assert values(5, network) == list(range(12))
    assert values(5, network, traits={"x": 7}) == [7] * 12
    both = dataclasses.replace(network, columns={**network.columns, "y": np.ones(12)})
    assert values(Column("y"), both) == [1] * 12


def test_a_column_never_replaces_what_the_world_sets():
    market = HawkerMarket(network=with_column("degree"))
    assert [buyer.degree for buyer in market.buyers] == TWELVE.degree.tolist()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"network": with_column("Gamma")}, "the node table has a column 'Gamma'"),
        ({"traits": {"gamma": 1}}, "world.traits.gamma is set too"),
        ({"agent": type("Touchy", (Buyer,), {"gamma": 1})}, "Touchy sets its own gamma"),
    ],
)
def test_a_world_key_is_never_overruled_in_silence(keys, cause):
    with pytest.raises(InputError, match=f"world.gamma would have no effect, since {cause}"):
        HawkerMarket(**{"network": TWELVE, "gamma": 0.2, **keys})


def test_the_policing_baseline_takes_any_source():
    city = PolicingCity(network=TWELVE, baseline=[1, 2, 3])
    assert [n.baseline for n in city.neighborhoods] == np.repeat([1, 2, 3], 4).tolist()


class Moody(Buyer, vectorized=True):
    shock = Noise("normal", sd=2)
    other_shock = Noise("normal", sd=2)
    charm = Trait(1.0)

    def utility(self, offer):
        return super().utility(offer) + self.shock


def shocks(learner="ts-cm", run=0):
    market = load_scenario("hawker", agent=Moody, regret=False).model(learner, run)
    days = []
    for _ in range(2):
        market.step()
        days += [[b.shock for b in market.buyers], [b.other_shock for b in market.buyers]]
    return np.array(days)


def test_noise_is_fresh_for_each_agent_day_name_and_run_and_shared_by_learners():
    drawn = np.vstack([shocks(), shocks(run=1)])
    assert drawn.std(axis=1) == pytest.approx(2, rel=0.1)
    assert np.abs(np.corrcoef(drawn) - np.eye(8)).max() < 4 / np.sqrt(900)
    assert np.array_equal(shocks("sd-iid"), drawn[:4])


class Never(Buyer):
    def purchase_probability(self, offer):
        return 0


class Always(Buyer, vectorized=True):
    def purchase_probability(self, offer):
        return 1


def test_a_mixed_population_has_its_shares_and_each_class_its_behaviour():
    market = HawkerMarket(rng=1, agent={Never: 1, Always: 2}, regret=False)
    market.step()
    assert [len(market.agents_by_type[cls]) for cls in (Never, Always)] == [300, 600]
    assert {b.cluster for b in market.agents_by_type[Never]} == set(range(9))
    assert all(b.bought == (b.present and type(b) is Always) for b in market.buyers)


def test_a_neighbour_without_a_trait_shows_zero():
    class Listener(Buyer, vectorized=True):
        heard, jolted = Trait(), Trait()

        def end_of_day(self, day):
            self.heard = day.neighbor_sum(lambda me, other: other.charm)
            self.jolted = day.neighbor_sum(lambda me, other: other.shock)

    market = HawkerMarket(rng=1, network=TWELVE, agent={Moody: 1, Listener: 1})
    market.step()
    for buyer in market.agents_by_type[Listener]:
        moody = [other for other in buyer.neighbors if type(other) is Moody]
        assert buyer.heard == len(moody)
        assert buyer.jolted == pytest.approx(sum(other.shock for other in moody))
    with pytest.raises(InputError, match="charm is a trait of another class"):
        buyer.charm = 1
