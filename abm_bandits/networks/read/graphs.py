"""networkx graphs, and the formats made for graphs: GraphML, GEXF, GML and Pajek."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import networkx as nx
import numpy as np
import pandas as pd

from abm_bandits.core.errors import InputError
from abm_bandits.networks.read.draft import Draft, as_ids, listed
from abm_bandits.networks.read.edge_lists import link_weights
from abm_bandits.networks.read.matrices import MAX_UNITS
from abm_bandits.tables.table import Table, read_table, read_text

if TYPE_CHECKING:
    from abm_bandits.networks.read.imported import ImportedNetwork


def from_graph(graph: nx.Graph, options: ImportedNetwork, name: str = "the graph") -> Draft:
    ids = as_ids([normalize("NFC", str(node)) for node in graph])
    if not ids.is_unique:
        raise InputError(f"{name} has several nodes named {listed(ids[ids.duplicated()])}")
    place = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(place[u], place[v]) for u, v, _ in edges], dtype=int).reshape(-1, 2)
    draft = Draft(name, ids, ends[:, 0], ends[:, 1], mutual=not graph.is_directed())
    # As in networkx, a link without a weight weighs 1.
    usual = {"weight": 1, **graph.graph.get("edge_default", {})}
    if any(data for *_, data in edges):
        links = _table([usual | data for *_, data in edges], f"the links of {name}")
        draft.weight = link_weights(links, options)
    usual = graph.graph.get("node_default", {})
    nodes = [_with_position(usual | data) for _, data in graph.nodes(data=True)]
    if any(nodes):
        draft.tables.append(_table(nodes, f"the nodes of {name}"))
    return draft


def read_graph(path: Path, form: str, options: ImportedNetwork) -> Draft:
    if form == "graphml":
        graph = nx.read_graphml(path)
        if all(re.fullmatch(r"n\d+", node) for node in graph):  # As igraph numbers them.
            graph = _named(graph)
    elif form == "gexf":
        graph = nx.read_gexf(path)
    else:
        graph = _named(_parse_gml(read_text(path)) if form == "gml" else _parse_pajek(path))
    return from_graph(graph, options, path.name)


def _table(records: list[dict[str, Any]], name: str) -> Table:
    return replace(read_table(pd.DataFrame(records)), name=name)


def _with_position(data: dict[str, Any]) -> dict[str, Any]:
    """Lift x and y out of networkx's `pos`, GML's `graphics` or GEXF's `viz`."""
    viz = data.pop("viz", None)
    position = viz.get("position") if isinstance(viz, dict) else data.get("graphics")
    position = data.get("pos", position)
    if isinstance(position, dict) and {"x", "y"} <= position.keys():
        position = position["x"], position["y"]
    if isinstance(position, tuple | list | np.ndarray) and len(position) >= 2:
        data = {"x": position[0], "y": position[1]} | data
    return {name: value for name, value in data.items() if name not in ("pos", "graphics")}


def _named(graph: nx.Graph) -> nx.Graph:
    """Name the nodes by their labels, if those tell them all apart."""
    for attribute in ("name", "label"):
        labels = nx.get_node_attributes(graph, attribute)
        if len(set(labels.values())) == len(graph):
            return nx.relabel_nodes(graph, labels)
    return graph


def _parse_gml(text: str) -> nx.Graph:
    # Many published files repeat a link, which networkx allows only in a multigraph.
    if not re.search(r"\bmultigraph\s+\d", text):
        text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    return nx.parse_gml(text, label=None)


def _parse_pajek(path: Path) -> nx.Graph:
    """networkx parses each section of links.

    Given the whole file it would merge vertices of one label, read lists as single links and
    take edges that follow arcs for arcs.
    """
    lines = (line.strip() for line in read_text(path).splitlines())
    text = "\n".join(line for line in lines if line and not line.startswith("%"))
    sections = [part.splitlines() for part in re.split(r"(?m)^\*", text)[1:]]
    kinds = [section[0].split()[0].lower() for section in sections]
    if kinds.count("vertices") != 1:
        raise ValueError("it must have one *Vertices line")
    one_way = {"arcs", "arcslist", "matrix"}.intersection(
        kind for kind, section in zip(kinds, sections, strict=True) if section[1:]
    )
    graph = nx.MultiDiGraph() if one_way else nx.MultiGraph()
    units = 0
    for kind, (title, *body) in zip(kinds, sections, strict=True):
        if kind == "vertices":
            if (units := int(title.split()[1])) > MAX_UNITS:
                raise ValueError(f"it has more than {MAX_UNITS:,} units")
            graph.add_nodes_from(str(vertex + 1) for vertex in range(units))
            graph.add_nodes_from(map(_pajek_vertex, body))
            continue
        if kind == "matrix":
            cells = (
                (i, j, w) for i, row in enumerate(body, 1) for j, w in enumerate(row.split(), 1)
            )
            body = [f"{i} {j} {weight}" for i, j, weight in cells if float(weight)]
        elif kind in ("arcslist", "edgeslist"):
            body = [f"{row[0]} {other}" for row in map(str.split, body) for other in row[1:]]
        elif kind not in ("arcs", "edges"):
            if body:
                raise ValueError(f"*{title} sections are not supported")
            continue
        links = list(nx.parse_pajek(["*Vertices 0", "*Arcs", *body]).edges(data=True))
        if one_way and kind.startswith("edges"):
            links += [(v, u, data) for u, v, data in links]
        graph.add_edges_from(links)
    if len(graph) != units:
        raise ValueError(f"vertex {list(graph)[units]} is not among its {units} vertices")
    return graph


def _pajek_vertex(line: str) -> tuple[str, dict[str, Any]]:
    number, *rest = (word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line))
    data: dict[str, Any] = {"label": rest[0]} if rest else {}
    if len(rest) >= 3 and all(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", word) for word in rest[1:3]):
        data["pos"] = float(rest[1]), float(rest[2])
    return number, data
