"""Tell what kind of source the user gave, and call its reader."""

from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from abm_bandits.core.errors import InputError
from abm_bandits.networks.read import edge_lists, geography, graphs, matrices, node_tables, points
from abm_bandits.networks.read.draft import Draft
from abm_bandits.networks.read.options import ReadOptions
from abm_bandits.tables.table import Table, key, read_rows

SUFFIXES = {
    ".graphml": "graphml", ".xml": "graphml", ".gexf": "gexf", ".gml": "gml", ".net": "pajek",
    ".paj": "pajek", ".mtx": "mtx", ".gal": "gal", ".gwt": "gwt", ".geojson": "map",
    ".json": "map", ".shp": "map", ".gpkg": "map", ".zip": "map",
}  # fmt: skip


def read_source(options: ReadOptions) -> Draft:
    """The units and links of the source, joined to the node table."""
    draft = _read(options.source, options)
    if not len(draft.ids):
        raise InputError(f"there are no units in {draft.what}")
    if (nodes := options.nodes) is not None:
        if not isinstance(nodes, str | PathLike | pd.DataFrame):
            raise InputError(f"network.nodes must be a path or a DataFrame, not {_kind(nodes)}")
        if isinstance(nodes, pd.DataFrame):
            nodes = node_tables.with_ids(nodes, options)
        wanted = [*node_tables.ID_NAMES, *points.COORDINATE_NAMES, "cluster"]
        rows = _rows(nodes, wanted, options.nodes_sheet, "nodes_sheet", options)
        node_tables.attach(draft, rows.with_header().without_totals(), options)
    return draft


def _read(source: Any, options: ReadOptions) -> Draft:
    if isinstance(source, nx.Graph):
        return graphs.from_graph(source, options)
    if isinstance(source, np.ndarray | list) or sparse.issparse(source):
        if options.format == "edges":
            return _read_table(pd.DataFrame(source), options)
        return matrices.from_array(source)
    if isinstance(source, pd.DataFrame):
        if hasattr(source, "crs"):
            return geography.from_shapes(source, options)
        matrix = matrices.from_frame(source) if options.format in (None, "matrix") else None
        return matrix or _read_table(source, options)
    if not isinstance(source, str | PathLike):
        raise InputError(
            "network.source must be a path, a networkx graph, a matrix or a DataFrame, "
            f"not {_kind(source)}"
        )
    path = Path(source)
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    form = options.format or SUFFIXES.get(path.suffix.lower())
    if form in (None, "edges", "matrix", "points"):
        return _read_table(path, options)
    try:
        return _read_format(path, str(form), options)
    except InputError:
        raise
    except Exception as failure:  # Each library has errors of its own for a broken file.
        cause = " ".join(str(failure).split()) or type(failure).__name__
        raise InputError(f"cannot read {path.name} in the {form} format: {cause}") from failure


def _read_format(path: Path, form: str, options: ReadOptions) -> Draft:
    match form:
        case "mtx":
            return matrices.read_matrix_market(path)
        case "gal":
            return geography.read_gal(path)
        case "gwt":
            return geography.read_gwt(path)
        case "map":
            return geography.read_map(path, options)
    return graphs.read_graph(path, form, options)


def _read_table(source: Path | pd.DataFrame, options: ReadOptions) -> Draft:
    wanted = [name for pair in edge_lists.END_NAMES for name in pair if len(name) > 1]
    if options.radius is not None or options.nearest is not None:
        wanted = [*points.COORDINATE_NAMES]
    elif options.header is False:
        wanted = []
    rows = _rows(source, wanted, options.sheet, "sheet", options)
    if rows.separator == "," and " {'" in rows.cells.iloc[0, 0]:
        rows = read_rows(source, separator=" ")  # The commas are inside networkx's dicts.
    rows = rows.without_totals()
    form = options.format or _table_format(rows, options)
    if form == "edges":
        return edge_lists.read_edge_list(rows, options)
    if form == "matrix":
        return matrices.read_matrix(rows)
    if options.radius is None and options.nearest is None:
        raise InputError(
            f"{rows.name} holds points but no links; set network.radius (km for latitude and "
            "longitude) or network.nearest to link them"
        )
    return node_tables.from_node_table(rows.with_header(), options, "points")


def _table_format(rows: Table, options: ReadOptions) -> str:
    if matrices.is_labelled(rows):
        return "matrix"
    if edge_lists.named_ends(rows, options):
        return "edges"
    if options.radius is not None or options.nearest is not None:
        return "points"
    header = {key(cell) for cell in rows.cells.iloc[0]}
    for across, up in (points.LONGITUDE, points.LATITUDE), (points.X, points.Y):
        if header.intersection(across) and header.intersection(up):
            return "points"
    return "matrix" if matrices.is_matrix(rows) else "edges"


def _rows(
    source: Any, wanted: list[str], sheet: str | None, sheet_key: str, options: ReadOptions
) -> Table:
    stated = (
        options.source_column, options.target_column, options.id_column, options.x_column,
        options.y_column, options.clusters, options.weights,
    )  # fmt: skip
    try:
        return read_rows(
            source,
            wanted + [name for name in stated if isinstance(name, str)],
            separator=options.separator,
            decimal=options.decimal,
            sheet=sheet,
            option="set network.{}",
        )
    except InputError as failure:
        raise InputError(str(failure).replace("network.sheet", f"network.{sheet_key}")) from None


def _kind(value: Any) -> str:
    return f"a value of type {type(value).__name__}"
