import networkx as nx
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from abm_bandits.networks.layout import lay_out
from abm_bandits.networks.read.imported import read_network


def laid_out(network):
    return lay_out(network.matrix(), network.cluster, network.cluster_sizes, network.seed)


@pytest.mark.parametrize(
    ("graph", "clusters"),
    [
        (nx.empty_graph(2), 1),
        (nx.empty_graph(50), 3),
        (nx.path_graph(3), 3),
        (nx.star_graph(60), 1),
        (nx.complete_graph(30), 2),
        (nx.gnm_random_graph(300, 200, seed=0), 7),
        (nx.path_graph(1200), 400),
    ],
)
def test_no_unit_hides_another(graph, clusters):
    positions = laid_out(read_network(graph, clusters=clusters))
    even_spacing = np.ptp(positions, axis=0).max() / np.sqrt(len(graph))
    assert pdist(positions).min() > 0.1 * even_spacing


def test_one_unit_has_a_position():
    assert np.isfinite(laid_out(read_network(nx.empty_graph(1)))).all()


@pytest.mark.parametrize("clusters", [1, 6])
def test_links_are_short(clusters):
    network = read_network(nx.grid_2d_graph(20, 20), clusters=clusters)
    positions = laid_out(network)
    source, target = positions[network.pairs().T]
    assert np.linalg.norm(source - target, axis=1).mean() < 0.2 * pdist(positions).mean()


def test_clusters_stay_together_even_against_the_links():
    graph = nx.gnm_random_graph(200, 600, seed=0)
    nx.set_node_attributes(graph, {unit: unit % 5 for unit in graph}, "cluster")
    network = read_network(graph)
    positions = laid_out(network)
    nearest = KDTree(positions).query(positions, 2)[1][:, 1]
    assert (network.cluster[nearest] == network.cluster).mean() > 0.95
    np.testing.assert_equal(positions, laid_out(network))
