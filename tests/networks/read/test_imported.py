import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import haversine_distances

from abm_bandits.core.errors import InputError
from abm_bandits.networks.read.imported import ImportedNetwork, read_network

EDGES = pd.DataFrame({"source": [10, 20], "target": [20, 30]})


def test_a_node_table_adds_units_clusters_coordinates_and_traits(tmp_path):
    path = tmp_path / "nodes.csv"
    path.write_bytes(
        b"target;ID;Ward;x;y;income;zip\r0;30;w10;1;2;1,5;01\r0;10;w2;3;4;2;02\r"
        b"0;40;w2;5;6;NA;03\r0;20;w1;7;8;4;04\r"
    )
    network = read_network(EDGES, path, "ward")
    assert network.ids.tolist() == [30, 10, 40, 20]
    assert {frozenset(link) for link in network.graph().edges} == {
        frozenset((10, 20)),
        frozenset((20, 30)),
    }
    assert network.cluster_names.tolist() == ["w1", "w2", "w10"]
    assert network.cluster.tolist() == [2, 1, 1, 0]
    assert network.coordinates.tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]
    np.testing.assert_equal(network.columns["income"], [1.5, 2, np.nan, 4])
    assert network.columns["zip"].tolist() == ["01", "02", "03", "04"]
    assert "The count includes 1 unit without links from the node table." in network.notes


@pytest.mark.parametrize(
    "nodes",
    [
        pd.DataFrame({"age": [3, 1, 2]}, index=[30, 10, 20]),
        pd.DataFrame({"age": [3, 1, 2], "household": [30, 10, 20]}),
        pd.DataFrame({"id": [1, 2, 3], "name": [30, 10, 20], "age": [3, 1, 2]}),
    ],
)
def test_the_ids_are_found_wherever_they_are(nodes):
    network = read_network(EDGES, nodes)
    assert (network.columns["age"] * 10 == network.ids).all()


def test_a_matrix_without_labels_joins_by_number_or_else_by_order():
    matrix = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    by_number = read_network(matrix, pd.DataFrame({"id": [3, 1, 2], "age": [30, 10, 20]}))
    assert by_number.columns["age"].tolist() == [10, 20, 30]
    by_order = read_network(matrix, pd.DataFrame({"id": list("cab")}))
    assert list(by_order.graph().edges) == [("c", "a")]
    with pytest.raises(InputError, match="has 2 rows"):
        read_network(matrix, pd.DataFrame({"id": list("ab")}))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"nodes": pd.DataFrame({"id": [10]})}, "lacks 2 ids .*: 20, 30"),
        ({"nodes": pd.DataFrame({"id": [10, 20, 30, 20]})}, "row 3: id '20' already has"),
        ({"nodes": pd.DataFrame({"a": [10, 20, 30], "b": [20, 30, 10]})}, "network.id_column"),
        ({"nodes": pd.DataFrame({"id": [10, 20, 30], "cluster": [1, None, 2]})}, "is empty"),
        ({"nodes": pd.DataFrame({"id": [10, 20, 30], "cluster": list("aAb")})}, "nearly the same"),
        ({"nodes": pd.DataFrame({"id": [10, 20, 30], "ward": 1}), "clusters": "wards"}, "'ward'"),
        ({"nodes": "absent.csv"}, "cannot read absent.csv"),
        ({"clusters": "ward"}, "set network.nodes"),
        ({"clusters": 4}, "from 1 to the 3 units"),
        ({"clusters": 0}, "network.clusters"),
        ({"weights": True}, "no weight column"),
        ({"radius": 1}, "network.radius"),
        ({"radios": 1}, "did you mean 'network.radius'"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        read_network(EDGES, **options)


def test_repeats_add_and_the_two_directions_average():
    edges = pd.DataFrame({"from": list("aabc"), "to": list("bbac"), "trips": [1, 2, 5, 9]})
    assert read_network(edges).weight is None
    network = read_network(edges, weights="trips")
    assert list(network.graph().edges(data="weight")) == [("a", "b", 4)]
    assert network.notes[1:4] == (
        "Dropped 1 self-loop.",
        "Merged 1 repeated link, adding their weights.",
        "Merged 1 link given both ways, averaging the two weights.",
    )
    directed = read_network(edges, weights="trips", directed=True)
    assert directed.matrix().toarray()[:2, :2].tolist() == [[0, 5], [3, 0]]


def test_an_undirected_graph_runs_both_ways_when_directed():
    assert read_network(nx.path_graph(3), directed=True).links == 4


def test_a_networks_own_graph_reads_back():
    first = read_network(nx.les_miserables_graph(), clusters=5, weights=True)
    again = read_network(first.graph(), weights=True)
    for name in "ids", "neighbor", "weight", "cluster":
        np.testing.assert_equal(getattr(again, name), getattr(first, name))


def test_radius_and_nearest_use_great_circles_across_the_date_line():
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(60, 62, 80), (rng.uniform(178, 182, 80) + 180) % 360 - 180
    km = 6371.0088 * haversine_distances(np.radians(np.column_stack((lat, lon))))
    places = pd.DataFrame({"Latitude": lat, "Longitude": lon, "x": 0, "y": 0})
    network = read_network(places, radius=30)
    np.testing.assert_equal(network.matrix().toarray() > 0, (km > 0) & (km <= 30))
    np.testing.assert_allclose(pdist(network.coordinates), squareform(km, checks=False), rtol=0.04)
    nearest = read_network(places, nearest=3, directed=True)
    np.testing.assert_equal(nearest.neighbor.reshape(-1, 3), np.sort(km.argsort()[:, 1:4]))


def test_a_distance_equal_to_the_radius_links():
    assert read_network(pd.DataFrame({"x": np.arange(10) * 0.1, "y": 0}), radius=0.1).links == 9


def test_units_at_one_spot_each_get_their_nearest():
    network = read_network(pd.DataFrame({"x": [0] * 6, "y": 0}), nearest=2, directed=True)
    assert network.degree.tolist() == [2] * 6


def test_impossible_points_are_refused():
    with pytest.raises(InputError, match="lat is 120, which is not on Earth"):
        read_network(pd.DataFrame({"lat": [120, 0], "lon": [30, 0]}), radius=1)
    with pytest.raises(InputError, match=r"lower network\.radius"):
        read_network(pd.DataFrame({"x": np.arange(10_000), "y": 0}), radius=1e6)


def test_scenario_settings_build_the_network():
    network = ImportedNetwork.parse({"source": np.eye(4, k=1), "clusters": "2", "seed": 3}).build()
    assert (network.links, network.clusters, network.seed) == (3, 2, 3)
