import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from abm_bandits import InputError
from abm_bandits.networks.generate.generators import Blocks, City, Geometric, Listed
from abm_bandits.networks.generate.random_links import random_links, soft_links
from abm_bandits.networks.links import links_among
from abm_bandits.networks.network import Network


def test_the_city_keeps_its_buyers_off_the_roads():
    city = City().build()
    left, bottom, width, _ = city.squares[city.cluster].T
    assert (city.units, city.clusters) == (900, 9)
    assert np.allclose(width, 0.7)
    for axis, edge in enumerate((left, bottom)):
        assert (
            (city.coordinates[:, axis] >= edge) & (city.coordinates[:, axis] <= edge + 0.7)
        ).all()


@pytest.mark.parametrize("p_min", [0.0, 0.01])
def test_city_links_follow_equation_4_5_at_every_distance(p_min):
    city = City(size=2500, p_min=p_min, seed=5).build()
    distance = pdist(city.coordinates)
    linked = squareform(city.matrix().toarray())
    chance = p_min + (0.3 - p_min) * np.exp(-((distance / 0.2) ** 2))
    band = np.digitize(distance, [0.1, 0.2, 0.3, 0.45, 0.8])
    expected, found = np.bincount(band, chance), np.bincount(band, linked)
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected) + 1).all()


def test_a_large_city_keeps_the_density():
    city = City(size=40_000).build()
    assert city.clusters == 400
    assert city.degree.mean() == pytest.approx(5.4, abs=0.15)


def test_geometric_links_are_the_pairs_within_the_radius():
    network = Geometric().build()
    assert np.array_equal(squareform(network.matrix().toarray()), pdist(network.coordinates) <= 1.3)
    assert (network.units - network.isolated, network.clusters) == (188, 40)


def test_blocks_have_exactly_the_counts_asked_for():
    counts = {"sizes": [5, 13, 3, 4], "links": [1, 54, 0, 2], "linked": [2, 13, 0, 3]}
    network = Blocks.parse(counts | {"names": list("abcd")}).build()
    assert (np.bincount(network.cluster, network.degree) // 2).tolist() == counts["links"]
    assert np.bincount(network.cluster, network.degree > 0).tolist() == counts["linked"]
    assert network.cluster_names.tolist() == list("abcd")
    with pytest.raises(InputError, match="1 links cannot join exactly 3"):
        Blocks.parse({"sizes": [5], "links": [1], "linked": [3]})


def test_the_block_model_links_at_its_chances():
    matrix = Blocks(sizes=[200, 200], within=[0.1, 0.5], between=0.02).build().matrix().toarray()
    shares = matrix.reshape(2, 200, 2, 200).mean(axis=(1, 3))
    assert shares == pytest.approx(np.array([[0.1, 0.02], [0.02, 0.5]]), rel=0.1)


def test_certain_random_links_are_all_the_pairs():
    links = random_links(30, 1.0, np.random.default_rng(0))
    assert sorted(map(tuple, links.tolist())) == [
        (i, j) for i in range(30) for j in range(i + 1, 30)
    ]


def test_listed_links_are_merged_and_checked():
    assert Listed(clusters=[1, 1, 7], links=[[1, 2], [2, 1]]).build().links == 1
    with pytest.raises(InputError, match="units 1 to 1"):
        Listed(links=[[1, 2]]).build()


@pytest.mark.parametrize("directed", [False, True])
def test_sums_over_links_equal_matrix_products(directed):
    rng = np.random.default_rng(3)
    pairs = random_links(40, 0.2, rng)
    network = Network.from_links(pairs, [0] * 40, weight=rng.random(len(pairs)), directed=directed)
    runs = [rng.permutation(40)[:size] for size in (25, 0, 12)]
    links = links_among(network, np.concatenate(runs), np.array([0, 25, 25, 37]))
    values, dense = rng.random(37), network.matrix().toarray()
    for own, unit in ((slice(0, 25), runs[0]), (slice(25, 37), runs[2])):
        among = dense[np.ix_(unit, unit)]
        assert links.total(values[links.other])[own] == pytest.approx(among @ values[own])
        mean = among @ values[own] / np.maximum(among.sum(axis=1), 1e-300)
        assert links.total(values[links.other], mean=True)[own] == pytest.approx(mean)


@pytest.mark.parametrize(("reach", "scale", "peak"), [(0.2, 0.05, 0.3), (2.0, 9.0, 1.0), (1, 1, 0)])
def test_soft_links_are_one_draw_for_each_pair_within_reach_in_order(reach, scale, peak):
    points = np.random.default_rng(0).random((300, 2))
    pairs = np.column_stack(np.triu_indices(300, 1))
    distance = np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T)
    pairs, distance = pairs[distance <= reach], distance[distance <= reach]
    luck = np.random.default_rng(1).random(len(pairs))
    links = soft_links(points, reach, scale, peak, np.random.default_rng(1))
    assert np.array_equal(links, pairs[luck < peak * np.exp(-((distance / scale) ** 2))])
