"""Pajek's .net files.

networkx would merge vertices of one label, read lists as single links, take edges that follow arcs
for arcs, and pass over a line or a weight that it cannot read.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx

from abm_bandits.networks.read.draft import TIMELESS
from abm_bandits.networks.read.matrices import MAX_UNITS
from abm_bandits.tables.table import read_text

_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"
_LINKS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
_TIMES = r"(?m)[ \t]+\[[\d*, -]+\]$"


def read_pajek(path: Path) -> tuple[nx.Graph, list[str]]:
    """The graph, and notes on what has no place in a network."""
    lines = (line.strip() for line in read_text(path).splitlines())
    text = "\n".join(line for line in lines if line and not line.startswith("%"))
    text, timed = re.subn(_TIMES, "", text)
    sections = [part.splitlines() for part in re.split(r"(?m)^\*", text)[1:]]
    kinds = [section[0].split()[0].lower() for section in sections]
    if kinds.count("vertices") != 1:
        raise ValueError("it must have one *Vertices line")
    filled = [(kind, part) for kind, part in zip(kinds, sections, strict=True) if part[1:]]
    one_way = any(kind in ("arcs", "arcslist", "matrix") for kind, _ in filled)
    graph = nx.MultiDiGraph() if one_way else nx.MultiGraph()
    # A two-mode network counts all its vertices, and then those of the first mode.
    counts = sections[kinds.index("vertices")][0].split()[1:]
    units, first_mode = int(counts[0]), int(counts[1]) if counts[1:] else 0
    if units > MAX_UNITS:
        raise ValueError(f"it has more than {MAX_UNITS:,} units")
    graph.add_nodes_from(str(vertex + 1) for vertex in range(units))
    for kind, (title, *body) in filled:
        if kind == "vertices":
            graph.add_nodes_from(map(_vertex, body))
        elif kind not in _LINKS:
            raise ValueError(f"*{title} sections are not supported")
        else:
            rows = _entries(body, units, first_mode) if kind == "matrix" else _rows(body, kind)
            links = list(map(_link, rows))
            graph.add_edges_from(links)
            if one_way and kind.startswith("edges"):
                graph.add_edges_from((v, u, data) for u, v, data in links)
    if len(graph) != units:
        raise ValueError(f"vertex {list(graph)[units]} is not among its {units} vertices")
    notes = [TIMELESS] if timed else []
    if len(relations := set(re.findall(r"(?m)^\*\w+ +:(\d+)", text))) > 1:
        notes.append(f"Merged {len(relations)} relations into one network.")
    return graph, notes


def _rows(body: list[str], kind: str) -> Iterator[list[str]]:
    for words in map(str.split, body):
        if kind.endswith("list"):
            yield from ([words[0], other] for other in words[1:])
        else:
            yield words


def _entries(body: list[str], units: int, first_mode: int) -> Iterator[list[str]]:
    """A matrix's links. Its rows may be wrapped, and a two-mode one has a side for each mode."""
    cells, height, width = " ".join(body).split(), first_mode or units, units - first_mode
    if len(cells) != height * width:
        raise ValueError(f"its matrix has {len(cells)} entries, not {height} rows of {width}")
    for place, weight in enumerate(cells):
        if float(weight):
            yield [str(place // width + 1), str(place % width + first_mode + 1), weight]


def _link(words: list[str]) -> tuple[str, str, dict[str, float]]:
    """Words that follow the ends and the weight only say how to draw the link."""
    weighed = len(words) > 2 and not words[2][0].isalpha()
    if len(words) < 2 or (weighed and not re.fullmatch(_NUMBER, words[2])):
        raise ValueError(f"{' '.join(words)!r} is not two vertices and a weight")
    return words[0], words[1], {"weight": float(words[2])} if weighed else {}


def _vertex(line: str) -> tuple[str, dict[str, Any]]:
    number, *rest = (word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line))
    data: dict[str, Any] = {"label": rest[0]} if rest else {}
    if len(rest) >= 3 and all(re.fullmatch(_NUMBER, word) for word in rest[1:3]):
        data["pos"] = float(rest[1]), float(rest[2])
    return number, data
