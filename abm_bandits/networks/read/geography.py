"""Maps, and the spatial weights made from them: GeoJSON, shapefiles, GAL and GWT."""

import warnings
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.core.errors import InputError, unknown
from abm_bandits.networks.read.draft import Draft, as_ids, listed, natural_codes, numbered
from abm_bandits.networks.read.node_tables import from_node_table
from abm_bandits.networks.read.options import ReadOptions
from abm_bandits.tables.table import key, read_rows, read_table, read_text


def read_map(path: Path, options: ReadOptions) -> Draft:
    geopandas = _geo("geopandas", path)
    layers = geopandas.list_layers(path).dropna()["name"].tolist()  # Plain tables have no type.
    if options.layer is not None and options.layer not in layers:
        raise unknown("network.layer", options.layer, layers)
    if options.layer is None and len(layers) > 1:
        raise InputError(
            f"{path.name} has several layers; set network.layer to one of: {listed(layers)}"
        )
    if not layers:
        raise ValueError("it holds no shapes")
    shapes = geopandas.read_file(path, layer=options.layer or layers[0])
    return from_shapes(shapes, options, path.name)


def from_shapes(shapes: Any, options: ReadOptions, name: str = "the GeoDataFrame") -> Draft:
    """Link polygons that touch, unless the options link their centres by distance."""
    geometry = shapes.geometry
    if (blank := (geometry.isna() | geometry.is_empty).to_numpy()).any():
        raise InputError(f"{name}: feature {blank.argmax() + 1} has no geometry")
    with warnings.catch_warnings(action="ignore"):  # A centre in degrees is near enough.
        centres = geometry.centroid
    axes = ("x", "y")
    if shapes.crs is not None and (shapes.crs.is_geographic or shapes.crs.is_projected):
        centres, axes = centres.to_crs(4326), ("longitude", "latitude")
    frame = pd.DataFrame(shapes.drop(columns=geometry.name))
    frame = frame.drop(columns=[column for column in frame if key(column) in axes])
    frame[axes[0]], frame[axes[1]] = centres.x, centres.y
    draft = from_node_table(replace(read_table(frame), name=name), options, "a map")
    # A shape's own place outranks any coordinates among its attributes.
    table = draft.tables[0]
    draft.tables.insert(0, replace(table, cells=table.cells[list(axes)]))
    if options.radius is None and options.nearest is None:
        if not geometry.geom_type.str.endswith("Polygon").all():
            raise InputError(
                f"{name} has shapes that are not polygons; "
                "set network.radius (km) or network.nearest to link them"
            )
        source, target = geometry.sindex.query(geometry.make_valid(), predicate="intersects")
        draft.source, draft.target = source[source < target], target[source < target]
        draft.mutual = True
        draft.notes.append("Linked the polygons that touch, along a side or at a corner.")
    return draft


def read_gal(path: Path) -> Draft:
    """Each unit is affected by the neighbours listed under it."""
    pysal = _geo("libpysal", path)
    # It warns of units without neighbours.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(pysal.io.open(str(path), "r", "gal")) as file,
    ):
        neighbors = file.read().neighbors
    words = read_text(path).partition("\n")[2].split()
    if len(words) != sum(2 + len(others) for others in neighbors.values()):
        raise ValueError("its first line does not give the number of units that follow")
    ids = pd.Index(list(neighbors))
    others = [other for unit in ids for other in neighbors[unit]]
    source = ids.get_indexer(others)
    if (source < 0).any():
        raise ValueError(f"neighbour {others[source.argmin()]} has no entry of its own")
    target = np.repeat(np.arange(len(ids)), [len(neighbors[unit]) for unit in ids])
    return Draft(f"{path.name} as GAL spatial weights", as_ids(ids), source, target, oriented=True)


def read_gwt(path: Path) -> Draft:
    """An edge list under a line that counts the units. libpysal would lose the unlinked ones."""
    header = read_text(path).partition("\n")[0].split()
    units = int(header[len(header) > 1])
    rows = read_rows(path, separator=" ", decimal=".")
    rows = rows.rows(rows.lines > 1)
    codes, ids = natural_codes(as_ids(pd.concat([rows.text("1"), rows.text("2")])))
    target, source = codes.reshape(2, -1)
    what = f"{path.name} as GWT spatial weights"
    draft = Draft(what, ids, source, target, rows.numbers("3"), oriented=True)
    if len(ids) > units:
        raise ValueError(f"its first line counts {units} units, but its links name {len(ids)}")
    if len(ids) < units:
        everyone = numbered(units, 0 if "0" in ids else 1)
        place = everyone.get_indexer(ids)
        if (place >= 0).all():
            return replace(draft, ids=everyone, source=place[source], target=place[target])
        draft.complete = False
        draft.note(
            "It counts {} that it does not name; network.nodes can.", units - len(ids), "unit"
        )
    return draft


def _geo(library: str, path: Path) -> Any:
    try:
        return import_module(library)
    except ImportError:
        raise InputError(
            f'reading {path.name} needs {library}: pip install "abm-bandits[geo]"'
        ) from None
