"""The benchmarks, against every assignment of a small network under the thesis's equations."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from abm_bandits import HawkerMarket, Neighborhood, Network, PolicingCity
from abm_bandits.engine.regret import planning as optimum

PRICES = np.array([10.0, 12.0, 15.0])
KINDS = [{}, {"weighted": True}, {"directed": True}, {"weighted": True, "directed": True}]


def random_network(rng, units, clusters, weighted=False, directed=False):
    """A network whose links ignore its clusters, and its matrix: row i holds who affects i."""
    linked = (rng.random((units, units)) < 2 / units) & ~np.eye(units, dtype=bool)
    matrix = (linked if directed else np.triu(linked | linked.T)) * 1.0
    matrix *= rng.uniform(0.2, 3, matrix.shape) if weighted else 1
    target, source = matrix.nonzero()
    network = Network.from_links(
        np.column_stack((source, target)),
        rng.permutation(np.arange(units) % clusters),
        weight=matrix[target, source] if weighted else None,
        directed=directed,
    )
    return network, matrix if directed else matrix + matrix.T


def shares(matrix):
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)


def assignments(network, benchmark):
    groups = {"g1": 0 * network.cluster, "c1": network.cluster}
    group = groups.get(benchmark, np.arange(network.units))
    return np.array(list(product(range(3), repeat=group.max() + 1)))[:, group]


def assert_optimal(model, mean_reward, benchmarks):
    assert list(model.optima) == benchmarks
    for name, found in model.optima.items():
        assert found.proven
        assert found.mean == pytest.approx(mean_reward(assignments(model.network, name)).max())
        assert found.mean == pytest.approx(mean_reward(found.arms[None])[0])
        assert (assignments(model.network, name) == found.arms).all(axis=1).any()


class Restated(Neighborhood, vectorized=True):
    """The same model, which the engine cannot know to be linear and so must search."""

    def expected_outcome(self, exposure):
        return super().expected_outcome(exposure)


@pytest.mark.parametrize("agent", [Neighborhood, Restated])
@pytest.mark.parametrize("by", ["share", "count"])
@pytest.mark.parametrize("kind", KINDS, ids="+".join)
def test_policing(kind, by, agent):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        network, matrix = random_network(rng, 8, 4, **kind)
        direct, spillover, baseline = rng.normal(size=3), rng.normal(size=3), rng.normal(size=8)
        spread, sign = shares(matrix) if by == "share" else matrix, (-1) ** seed

        def mean_reward(arms, parts=(sign, baseline, direct, spillover, spread)):
            """Eq. 2.15."""
            sign, baseline, direct, spillover, spread = parts
            return sign * (baseline + direct[arms] + spillover[arms] @ spread.T).mean(axis=1)

        city = PolicingCity(
            "uniform",
            rng=seed,
            network=network,
            agent=agent,
            goal="maximize" if sign > 0 else "minimize",
            direct=direct,
            spillover=spillover,
            spillover_by=by,
            baseline=lambda network, rng, values=baseline: values,
        )
        assert_optimal(city, mean_reward, ["g1", "c1", "full"][: 2 + (agent is Neighborhood)])
        city.step()
        arms = np.empty(8, int)
        arms[city.today.batch.unit] = city.today.arms[0]
        played = mean_reward(arms[None])[0]
        for name, best in city.optima.items():
            assert city.regret[name] == pytest.approx(8 * (best.mean - played))


def market_and_equation(seed, kind, gamma):
    network, matrix = random_network(np.random.default_rng(seed), 18, 6, **kind)
    market = HawkerMarket("fixed", rng=0, network=network, gamma=gamma)
    liking, sensitivity = np.transpose(
        [(buyer.alpha + buyer.base_utility, buyer.price_sensitivity) for buyer in market.buyers]
    )

    def mean_reward(arms):
        """Eq. 4.6."""
        price = PRICES[arms]
        gap = (shares(matrix) * (price[:, :, None] - price[:, None, :]) ** 2).sum(axis=2)
        return (price * expit(liking - sensitivity * np.log(price) - gamma * gap)).mean(axis=1)

    return market, mean_reward


@pytest.mark.parametrize("gamma", [0.01, 0.1, -0.05])
@pytest.mark.parametrize("kind", KINDS, ids="+".join)
def test_hawker(kind, gamma):
    for seed in range(4):
        assert_optimal(*market_and_equation(seed, kind, gamma), ["g1", "c1"])


@pytest.mark.parametrize("kind", KINDS, ids="+".join)
def test_a_local_search_is_marked_and_no_one_cluster_can_improve_on_it(kind, monkeypatch):
    monkeypatch.setattr(optimum, "MAX_BORDER", 0)
    for seed in range(4):
        market, mean_reward = market_and_equation(seed, kind, 0.03)
        found, cluster = market.optima["c1"], market.network.cluster
        assert not found.proven
        assert found.mean == pytest.approx(mean_reward(found.arms[None])[0])
        assert found.mean >= market.optima["g1"].mean
        moves = [np.where(cluster == c, arm, found.arms) for c in range(6) for arm in range(3)]
        assert mean_reward(np.array(moves)).max() <= found.mean + 1e-9
