import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from abm_bandits.core.errors import InputError
from abm_bandits.networks.clustering.methods import find_clusters, spectral_clusters
from abm_bandits.networks.network import Network
from abm_bandits.networks.read.imported import read_network


def network_of(graph, **details):
    return Network.from_links(list(graph.edges), np.zeros(len(graph)), **details)


@pytest.mark.parametrize("sizes", [[60] * 4, [120, 50, 30]])
@pytest.mark.parametrize("stated", [False, True])
def test_planted_blocks_are_recovered(sizes, stated):
    network = network_of(nx.random_partition_graph(sizes, 0.4, 0.005, seed=0))
    found = find_clusters(network, len(sizes) if stated else None)
    assert found.tolist() == np.repeat(range(len(sizes)), sizes).tolist()


@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(1),
        nx.empty_graph(20),
        nx.star_graph(19),
        nx.complete_graph(12),
        nx.path_graph(25),
        nx.gnm_random_graph(40, 18, seed=0),
    ],
)
def test_every_count_is_met_with_no_empty_cluster(graph):
    network = network_of(graph)
    for count in range(1, len(graph) + 1):
        assert np.unique(find_clusters(network, count)).tolist() == list(range(count))
    assert np.bincount(find_clusters(network)).all()


def test_small_components_are_packed_evenly_and_never_cut():
    graph = nx.disjoint_union_all([nx.path_graph(size) for size in [1, 2, 3, 4] * 50])
    network = read_network(graph, clusters=5)
    assert network.crossing_share == 0
    assert network.cluster_sizes.max() <= 2 * network.cluster_sizes.min()


def test_a_grid_is_cut_nearly_as_well_as_by_squares():
    network = read_network(nx.grid_2d_graph(30, 30), clusters=9)
    assert network.crossing_share * network.links <= 1.3 * 120


def test_an_isolated_unit_joins_those_near_it():
    graph = nx.disjoint_union_all([nx.complete_graph(6), nx.complete_graph(4), nx.empty_graph(1)])
    x = np.array([0, 1, 2, 3, 4, 5, 50, 51, 52, 53, 6.0])
    found = find_clusters(network_of(graph, coordinates=np.column_stack((x, 0 * x))), 2)
    assert found.tolist() == [0] * 6 + [1] * 4 + [0]


def test_weights_decide_where_to_cut():
    network = network_of(nx.cycle_graph(4), weight=np.array([1.0, 9, 9, 1]))
    assert find_clusters(network, 2).tolist() == [0, 1, 1, 0]


def test_the_seed_fixes_the_clusters():
    network = network_of(nx.gnm_random_graph(300, 900, seed=0))
    assert find_clusters(network, 6, 1).tolist() == find_clusters(network, 6, 1).tolist()
    assert find_clusters(network, 6, 1).tolist() != find_clusters(network, 6, 2).tolist()


@pytest.mark.parametrize("units", [120, 30_000])
def test_spectral_clusters_separate_rings(units):
    rng = np.random.default_rng(0)
    ring, angle = np.arange(units) % 2, np.linspace(0, 2 * np.pi, units)
    radius = 1 + 3 * ring + rng.normal(0, 0.02, units)
    points = np.column_stack((radius * np.cos(angle), radius * np.sin(angle)))
    assert adjusted_rand_score(ring, spectral_clusters(points, 2)) == 1


@pytest.mark.parametrize(("units", "count"), [(3, 2), (5, 5), (12, 11), (250, 40), (3000, 500)])
def test_spectral_clusters_meet_the_count(units, count):
    points = np.random.default_rng(0).random((units, 2))
    assert np.unique(spectral_clusters(points, count)).tolist() == list(range(count))
    with pytest.raises(InputError, match=r"network\.clusters"):
        spectral_clusters(points, units + 1)
