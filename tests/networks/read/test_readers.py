import json
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from abm_bandits.core.errors import InputError
from abm_bandits.networks.read.draft import factorized
from abm_bandits.networks.read.imported import read_network
from abm_bandits.tables.table import TEXT

PATH = {(1, 2), (2, 3), (3, 4)}


@pytest.fixture
def read(tmp_path):
    def read(text, name="net.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return read_network(tmp_path / name, **options)

    return read


def links(network):
    pairs = network.ids[network.pairs()].tolist()
    return {tuple(pair if network.directed else sorted(pair)) for pair in pairs}


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n2,3\n3,4\n",
        "1 2\n2  3\n3\t4\n",
        "# Nodes: 4\r\n# FromNodeId\tToNodeId\r\n1\t2\r\n2\t1\r\n2\t3\r\n3\t4\r\n4\t4\r\n",
        "# FromNodeId\tToNodeId\n1 2\n2 3\n3 4\n",
        '"km","Target","Source"\n9,2,1\n9,3,2\n9,4,3\n',
        "Exported:,today\n\nbuyer,friend\n1,2\n2,3\n3,4\n",
        "buyer;friend\n1;2\n2;3\n3;4\n",
        ",buyer,friend\n0,1,2\n1,2,3\n2,3,4\n",
        "Roads\n\nfrom,to\n1.0,2\n2.0,3\n3.0,4\nTotal,3\n",
        "1.000000000000000000e+00 2.0e+00\n2.0e+00 3.0e+00\n3.0e+00 4.0e+00\n",
        "1 2 {}\n2 3 {'weight': 2, 'a': 1}\n3 4 {}\n",
        "1 2 {'a': 1, 'b': 2}\n2 3 {'a': 1, 'b': 2}\n3 4 {'a': 1, 'b': 2}\n",
        "source,target,weight\n1,2,1\n2,3,1\n3,4,1\n1,4,0\n",
        "ego,alter\n1,2\n2,3\n3,4\n4,NA\n",
        "0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n",
        "0 1 0 0\n0 0 1 0\n0 0 0 1\n0 0 0 0\n",
        ",1,0,0\n1,,1,0\n0,1,,1\n0,0,1,\n",
        "0;0,5;0;0\n0,5;0;2;0\n0;2;0;1\n0;0;1;0\n",
        '"","1","2","3","4"\n"1",NA,1,NA,0\n"2",1,NA,1,NA\n"3",NA,1,NA,1\n"4",0,NA,1,NA\n',
        '"X1" "X2" "X3" "X4"\n"1" 0 1 0 0\n"2" 1 0 1 0\n"3" 0 1 0 1\n"4" 0 0 1 0\n',
        "id,4,3,2,1\n1,,,1,\n2,,1,,1\n3,1,,1,\n4,,1,,\n",
        "1,2,3,4\n0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n",
        "1,0,1,0,0\n2,1,0,1,0\n3,0,1,0,1\n4,0,0,1,0\n",
        ",1,2,3,4,Total\n1,0,1,0,0,1\n2,1,0,1,0,2\n3,0,1,0,1,2\n4,0,0,1,0,1\nTotal,1,2,2,1,6\n",
        "FALSE,TRUE,FALSE,FALSE\nTRUE,FALSE,TRUE,FALSE\nFALSE,TRUE,FALSE,TRUE\n"
        "FALSE,FALSE,TRUE,FALSE\n",
    ],
)
def test_every_table_of_a_path_gives_that_path(read, text):
    network = read(text)
    assert network.ids.tolist() == [1, 2, 3, 4]
    assert links(network) == PATH


def test_ids_stay_as_written_and_sort_naturally(read):
    network = read("source,target\nNA,007\nb10,b9\n7,NA\n")
    assert network.ids.tolist() == ["007", "7", "b9", "b10", "NA"]


def test_letters_are_not_taken_for_a_header(read):
    assert read("u,v\nv,w\nx,y\n").links == 3
    assert links(read(",i,j,x,y\ni,0,1,0,0\nj,1,0,0,0\nx,0,0,0,0\ny,0,0,0,0\n")) == {("i", "j")}


@pytest.mark.parametrize(
    ("text", "cause", "fix", "count"),
    [
        ("ana,bo\ncy,di\n", "network.header", {"header": False}, 2),
        ("ana,bo\ncy,di\n", "network.header", {"header": True}, 1),
        ("1,2,5\n2,3,1\n1,3,2\n", "network.format", {"format": "edges"}, 3),
        ("from,to\nAna,Bo\nANA,Cy\n", "line 2: 'Ana' is nearly", {"exact_names": True}, 2),
        ("from,to\n1.001,2\n1001,3\n", "may be the same", {"exact_names": True}, 2),
        ("1,2\n" * 9 + "l,2\n", "line 10: 'l' occurs once", {"exact_names": True}, 2),
        ("n,a,b\n1,1,2\n2,1,3\n", "source_column", {"source_column": "a", "target_column": "b"}, 2),
        ("name,lat,lon\na,0,0\nb,0,1\n", "set network.radius", {"radius": 112}, 1),
    ],
)
def test_an_ambiguous_table_names_the_key_that_settles_it(read, text, cause, fix, count):
    with pytest.raises(InputError, match=cause):
        read(text)
    assert read(text, **fix).links == count


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "source,target\n", "no links"),
        ("a.csv", "source,target\na,b\nc,\n", "line 3: target is empty"),
        ("a.txt", "1 2 3 4\n2 3\n3 4 5\n4 5\n5 6\n6 7\n", "one link a row"),
        ("a.csv", "41.5,-87.1\n41.6,-87.2\n", "seems to hold points"),
        ("a.csv", "0,1,0,0\n1,0,1,0\n", "2 rows and 4 columns"),
        ("a.csv", ",a,b,c\na,0,1,0\nb,1,0,1\nd,0,1,0\n", "differ in labels: c, d"),
        ("a.csv", ",a,b\na,0,-9\nb,1,0\n", "from a to b has weight -9"),
        ("a.csv", ",a,b\na,0,yes\nb,1,0\n", "line 2: an entry is 'yes'"),
        ("a.csv", "id,ward\n1,a\n2,b\n3,a\n", "cannot tell which columns"),
        ("a.txt", "1 2\n#2 3\n3 4\n", "line 2: '#2' may start a comment"),
        ("a.graphml", "<graphml", "cannot read a.graphml"),
        ("a.gml", "graph [ node", "cannot read a.gml"),
        ("a.mtx", "1 2\n", "cannot read a.mtx"),
        ("a.net", "*Vertices 2\n*Edges\n1 3\n", "vertex 3 is not among"),
        ("a.gwt", "0 2 a id\n1 2 1\n2 3 1\n", "counts 2 units"),
    ],
)
def test_a_broken_file_is_refused(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, name)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.graphml", nx.write_graphml),
        ("a.gexf", nx.write_gexf),
        ("a.GML", nx.write_gml),
        ("a.net", nx.write_pajek),
        ("a.txt", nx.write_edgelist),
        ("a.txt", nx.write_weighted_edgelist),
        ("a.mtx", lambda g, path: io.mmwrite(path, nx.to_scipy_sparse_array(g, sorted(g)))),
        ("a.xlsx", lambda g, path: nx.to_pandas_edgelist(g).to_excel(path)),
        ("a.csv", lambda g, path: nx.to_pandas_adjacency(g).to_csv(path)),
    ],
)
def test_directions_and_weights_survive_every_format(tmp_path, name, write):
    graph = nx.relabel_nodes(nx.gnm_random_graph(9, 30, seed=1, directed=True), lambda v: v + 1)
    for u, v in graph.edges:
        graph[u][v]["weight"] = u + v / 4
    write(graph, str(tmp_path / name))
    network = read_network(tmp_path / name, directed=True, weights=True)
    assert sorted(network.graph().edges(data="weight")) == sorted(graph.edges(data="weight"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda g: g,
        nx.to_numpy_array,
        nx.to_scipy_sparse_array,
        lambda g: sparse.csr_matrix(nx.to_numpy_array(g)),
        nx.to_pandas_adjacency,
        lambda g: nx.to_pandas_adjacency(g).iloc[:, ::-1],
        nx.to_pandas_edgelist,
        lambda g: pd.DataFrame(g.edges),
    ],
)
def test_python_objects(convert):
    graph = nx.karate_club_graph()
    assert links(read_network(convert(graph))) == set(graph.edges)


def test_nan_in_an_array_is_no_link():
    assert read_network(np.array([[0, np.nan], [np.nan, 0]])).links == 0


def test_pajek_lists_repeated_labels_and_edges_after_arcs(read):
    text = '% note\n*Vertices 4\n1 "a"\n2 "a"\n*Arcslist\n1 2 3\n*Edges :1 "kin"\n2 3\n'
    network = read(text, "a.net", directed=True)
    assert network.units == 4
    assert links(network) == {(1, 2), (1, 3), (2, 3), (3, 2)}


def test_gml_with_a_repeated_link_and_positions(read):
    nodes = "".join(f'node [ id {i} label "u{i}" graphics [ x {i} y 2 ] ]\n' for i in (0, 1))
    network = read(f"graph [\n{nodes}{'edge [ source 0 target 1 ] ' * 2}]", "a.gml")
    assert links(network) == {("u0", "u1")}
    assert network.coordinates.tolist() == [[0, 2], [1, 2]]


def test_gwt_keeps_units_without_links(read):
    network = read("0 4 towns ID\n1 2 0.5\n2 1 0.5\n2 4 1.250\n", "a.gwt", weights=True)
    assert network.ids.tolist() == [1, 2, 3, 4]
    assert list(network.graph().edges(data="weight")) == [(1, 2, 0.5), (2, 4, 1.25)]


def test_gal_lists_who_affects_each_unit(read):
    pytest.importorskip("libpysal")
    network = read("0 3 towns ID\n01 1\n02\n02 0\n\n03 0\n\n", "a.gal", directed=True)
    assert (links(network), network.isolated) == ({("02", "01")}, 1)
    with pytest.raises(InputError, match="number of units"):
        read("2\n1 1\n2\n2 1\n1\n3 0\n\n", "a.gal")


def test_polygons_link_where_they_touch(read, tmp_path):
    geopandas = pytest.importorskip("geopandas")

    def square(name, x, y):
        ring = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1], [x, y]]
        shape = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"beat": name}, "geometry": shape}

    squares = [square("a", 0, 0), square("b", 1, 0.5), square("c", 2, 1.5), square("d", 5, 5)]
    network = read(json.dumps({"type": "FeatureCollection", "features": squares}), "a.geojson")
    assert (links(network), network.isolated) == ({("a", "b"), ("b", "c")}, 1)
    shapes = geopandas.read_file(tmp_path / "a.geojson")
    shapes.to_crs(3857).to_file(tmp_path / "a.shp")
    for source in shapes, tmp_path / "a.shp":
        assert links(read_network(source)) == links(network)
        assert links(read_network(source, radius=130)) == {("a", "b")}


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "geopandas", None)
    with pytest.raises(InputError, match=r"abm-bandits\[geo\]"):
        read("{}", "a.geojson")


def test_gml_as_gephi_writes_it(read):
    nodes = "".join(
        f'node\n[\nid {n}\nlabel "{name} #1 [x]"\nIn-Degree "{n}"\n'
        f"Modularität {side}\nrank 1E-4\n]\n"
        for n, (name, side) in enumerate([("a", "left"), ("b", "left"), ("c", "right")])
    )
    edges = "".join(f"edge\n[\nid {n}\nsource {n}\ntarget {n + 1}\nvalue 2.0\n]\n" for n in (0, 1))
    text = f"# By hand\ngraph\n[\nCreator Gephi\ndirected 0\n{nodes}{edges}]\n"
    network = read(text, "gephi.gml", clusters="Modularität")
    assert list(network.ids) == ["a #1 [x]", "b #1 [x]", "c #1 [x]"] and network.links == 2
    assert network.cluster.tolist() == [0, 0, 1]
    assert network.columns["In-Degree"].tolist() == [0, 1, 2]
    assert network.columns["rank"].tolist() == [1e-4] * 3


@pytest.mark.parametrize(
    "text",
    [
        '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n',
        '"from","to"\n"4","a","b"\n"9","b","c"\n',
        "from\tto\n1\ta\tb\n2\tb\tc\n",
        '"a" "b" "c"\n"a" 0 1 0\n"b" 1 0 1\n"c" 0 1 0\n',
    ],
)
def test_tables_as_r_writes_them(read, text):
    network = read(text, "table.txt")
    assert list(network.ids) == ["a", "b", "c"] and network.pairs().tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("odd", ["-3", "007", "+7", "-0", "0x7", " 7", "", "1e3", "9" * 20, None])
def test_names_are_told_apart_as_text_even_where_all_are_numbers(odd):
    names = pd.Index(["7", "0", odd, "12", "7", odd], dtype=TEXT)
    (codes, distinct), expected = factorized(names), names.factorize()
    assert np.array_equal(codes, expected[0])
    pd.testing.assert_index_equal(distinct, expected[1])
