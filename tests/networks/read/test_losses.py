"""Whatever a source holds is read, refused by name, or noted as dropped."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from abm_bandits import InputError, read_network

GRAPHML = (
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" '
    'xmlns:y="http://www.yworks.com/xml/graphml">{}</graphml>'
)
GEXF = '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">{}</gexf>'


def nodes(names):
    return "".join(f'<node id="{name}"/>' for name in names)


def edge(ends, more="", inside=""):
    return f'<edge source="{ends[0]}" target="{ends[1]}" {more}>{inside}</edge>'


def graphml(body, keys=""):
    return "a.graphml", GRAPHML.format(f'{keys}<graph edgedefault="undirected">{body}</graph>')


def gexf(units, edges, more=""):
    body = f"<nodes>{units}</nodes><edges>{edges}</edges>"
    return "a.gexf", GEXF.format(f"<graph {more}>{body}</graph>")


@pytest.fixture
def read(tmp_path):
    def read(file, **options):
        (tmp_path / file[0]).write_text(file[1], encoding="utf-8")
        return read_network(tmp_path / file[0], **options)

    return read


def links(network):
    pairs = network.ids[network.pairs()].astype(str).tolist()
    return {"".join(pair if network.directed else sorted(pair)) for pair in pairs}


INNER = f"<graph>{nodes('bc')}{edge('bc')}</graph>"


@pytest.mark.parametrize(
    "file",
    [
        graphml(f'{nodes("a")}<node id="G">{INNER}</node>{edge("ab")}'),
        graphml(f'{nodes("a")}<node id="G" yfiles.foldertype="folder">{INNER}</node>{edge("ab")}'),
        graphml(f'{nodes("a")}<node id="G" yfiles.foldertype="group">{INNER}</node>{edge("ab")}'),
        graphml(f'{nodes("a")}<node id="F"><graph><node id="G">{INNER}</node></graph></node>'
                + edge("ab")),
        gexf(f'{nodes("a")}<node id="G"><nodes>{nodes("bc")}</nodes><edges>{edge("bc")}</edges>'
             "</node>", edge("ab")),
        gexf(nodes("aG") + '<node id="b" pid="G"/><node id="c" pid="G"/>', edge("ab") + edge("bc")),
        ("a.gml", 'graph [ node [ id 0 label "a" ] node [ id 1 label "G" isGroup 1 ] '
         'node [ id 2 label "b" gid 1 ] node [ id 3 label "c" gid 1 ] '
         "edge [ source 0 target 2 ] edge [ source 2 target 3 ] ]"),
    ],
    ids=["nested", "yEd folder", "yEd group", "twice nested", "gexf", "gexf pid", "gml"],
)  # fmt: skip
def test_nodes_and_links_inside_a_group_are_read(read, file):
    network = read(file)
    assert (network.ids.tolist(), links(network)) == (["a", "b", "c"], {"ab", "bc"})
    assert network.columns["group"].tolist() == ["", "G", "G"]
    assert "without links." in " ".join(network.notes)


def test_a_group_with_a_link_is_a_unit(read):
    network = read(graphml(f'{nodes("a")}<node id="G">{INNER}</node>{edge("aG")}'))
    assert (network.units, links(network)) == (4, {"Ga", "bc"})


def test_yed_groups_can_be_the_clusters(read):
    def node(number, shape, label, inside=""):
        drawing = f"<y:{shape}><y:NodeLabel>{label}</y:NodeLabel></y:{shape}>"
        return f'<node id="{number}"><data key="d">{drawing}</data>{inside}</node>'

    body = "".join(
        node(n, "GroupNode", ward, f"<graph>{node(f'{n}::n0', 'ShapeNode', name)}</graph>")
        for n, ward, name in [("n0", "north", "Ana"), ("n1", "south", "Bo")]
    )
    keys = '<key id="d" for="node" yfiles.type="nodegraphics"/>'
    network = read(graphml(body + edge(["n0::n0", "n1::n0"]), keys), clusters="group")
    assert (links(network), network.cluster_names.tolist()) == ({"AnaBo"}, ["north", "south"])


@pytest.mark.parametrize(
    "file",
    [
        graphml(nodes("abc") + edge("ab", 'directed="true"') + edge("bc")),
        gexf(nodes("abc"), edge("ab") + edge("bc", 'type="mutual"'), 'defaultedgetype="directed"'),
    ],
    ids=["graphml", "gexf"],
)
def test_one_way_and_mutual_links_can_be_mixed(read, file):
    assert links(read(file, directed=True)) == {"ab", "bc", "cb"}


WEIGHT = '<key id="w" attr.name="Weight" attr.type="double"><default>4</default></key>'


@pytest.mark.parametrize(
    "file",
    [
        graphml(nodes("ab") + edge("ab"), WEIGHT),
        graphml(nodes("ab") + edge("ab", 'id="e"', '<data key="w">2</data>') * 2, WEIGHT),
        gexf(nodes("ab"), edge("ab", 'id="e" weight="2"') * 2),
    ],
    ids=["default for all", "one id twice", "gexf"],
)
def test_no_weight_is_lost(read, file):
    assert read(file, weights=True).weight.tolist() == [4, 4]


def test_weights_under_another_name_are_not_taken_for_ones():
    graph = nx.Graph([(1, 2, {"value": 3})])
    with pytest.raises(InputError, match=r"network\.weights to one of: value"):
        read_network(graph, weights=True)
    assert read_network(graph, weights="value").weight.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*Vertices 5 2\n*Matrix\n1 0 0\n0 1 1\n", {"13", "24", "25"}),
        ("*Vertices 3\n*Matrix\n0 1\n0 0 0\n1 0 0 0\n", {"12", "23"}),
    ],
    ids=["two modes", "wrapped"],
)
def test_a_pajek_matrix_keeps_its_shape(read, text, expected):
    assert links(read(("a.net", text))) == expected


def test_a_node_without_attributes_does_not_shift_the_others():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {1: 5, 2: 6}, "income")
    np.testing.assert_equal(read_network(graph).columns["income"], [np.nan, 5, 6])


def test_a_masked_entry_is_no_link():
    assert read_network(np.ma.masked_equal([[0, 9], [9, 0]], 9)).links == 0


@pytest.mark.parametrize(
    ("file", "note"),
    [
        (graphml('<node id="a"><port name="p"/></node>' + nodes("b") + edge("ab")), "1 port"),
        (gexf(nodes("ab"), edge("ab", 'start="1"'), 'timeformat="integer"'), "Ignored the times"),
        (("a.net", "*Vertices 2\n*Edges\n1 2 1 [3-*]\n"), "Ignored the times"),
        (("a.net", "*Vertices 2\n*Edges :1\n1 2\n*Edges :2\n1 2\n"), "Merged 2 relations"),
        (("a.net", "*Vertices 2\n*Arcs\n1 2\n"), "Made 1 one-way link mutual"),
        (("a.csv", ",a,b\na,0,1\nb,0,0\n"), "Made 1 one-way link mutual"),
        (("a.csv", "source,target,kind\na,b,foe\n"), "other columns: kind"),
        (("a.txt", "1 2 -1\n"), "other columns: column 3"),
    ],
    ids=range(8),
)
def test_what_has_no_place_is_noted(read, file, note):
    network = read(file)
    assert network.links == 1 and note in " ".join(network.notes)


def test_a_column_that_the_node_table_replaces_is_noted():
    graph = nx.Graph([(1, 2)])
    nx.set_node_attributes(graph, 5, "Alpha")
    network = read_network(graph, nodes=pd.DataFrame({"id": [1, 2], "alpha": [7, 8]}))
    assert "Took alpha from the DataFrame, not from the network's own." in network.notes


def test_the_other_sheets_of_a_workbook_are_noted(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"id": [1, 2, 3]}).to_excel(book, sheet_name="units", index=False)
        pd.DataFrame({"from": [1], "to": [2]}).to_excel(book, sheet_name="ties", index=False)
    assert "Read only the sheet 'ties' of a.xlsx." in read_network(tmp_path / "a.xlsx").notes


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (("a.graphml", GRAPHML.format(INNER * 2)), "holds 2 graphs"),
        (("a.gexf", GEXF.format("<graph/>" * 2)), "holds 2 graphs"),
        (graphml('<node id="G"><graph><hyperedge/></graph></node>'), "hyperedges"),
        (graphml('<node id="G"><locator/></node>'), "another file"),
        (graphml(nodes("aba")), "several nodes have the id a"),
        (graphml(nodes("a") + '<edge source="a"/>'), "lacks its source or target"),
        (("a.gml", "graph [ node [ id 0 graph [ node [ id 1 ] ] ] ]"), "graph inside it"),
        (("a.net", "*Vertices 2\n*Edges\n1\n"), "'1' is not two vertices"),
        (("a.net", "*Vertices 2\n*Edges\n1 2 0,5\n"), "'1 2 0,5' is not two vertices"),
        (("a.net", "*Vertices 2\n*Matrix\n0 1\n"), "2 entries, not 2 rows of 2"),
        (
            ("a.mtx", "%%MatrixMarket matrix coordinate complex general\n2 2 1\n1 2 0 1\n"),
            "complex",
        ),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_refused_by_name(read, file, cause):
    with pytest.raises(InputError, match=cause):
        read(file)


def test_a_map_with_several_layers_needs_a_choice(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    for layer, count in ("shops", 2), ("homes", 3):
        points = geopandas.points_from_xy(range(count), [0] * count, crs=4326)
        geopandas.GeoDataFrame(geometry=points).to_file(tmp_path / "a.gpkg", layer=layer)
    with pytest.raises(InputError, match=r"network\.layer to one of: shops, homes"):
        read_network(tmp_path / "a.gpkg", nearest=1)
    assert read_network(tmp_path / "a.gpkg", nearest=1, layer="homes").units == 3
