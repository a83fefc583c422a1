"""Adjacency matrices. The entry in row i and column j is a link from i to j."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from abm_bandits.core.arrays import Array, Floats
from abm_bandits.core.errors import InputError
from abm_bandits.networks.read.draft import Draft, as_ids, listed, numbered
from abm_bandits.tables.numerals import MISSING
from abm_bandits.tables.table import TEXT, TOTALS, Table, key

WIDEST_EDGE_LIST = 6
"""A wider table of nothing but numbers is taken for a matrix."""
MAX_UNITS = 10_000_000


def from_array(matrix: Any, what: str = "the matrix", first: int = 0) -> Draft:
    """From a SciPy or NumPy matrix, whose units are numbered from `first`."""
    if getattr(matrix, "dtype", np.dtype(float)).kind == "c":
        raise InputError(f"{what} holds complex numbers, which cannot be the weights of links")
    if not sparse.issparse(matrix):
        try:
            matrix = np.ma.asarray(matrix, dtype=float).filled(np.nan)
        except (TypeError, ValueError):
            raise InputError(f"{what} must hold only numbers, in rows of one length") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{what} must be square, but its shape is {matrix.shape}")
    if matrix.shape[0] > MAX_UNITS:
        raise InputError(f"{what} has more than {MAX_UNITS:,} units")
    entries = sparse.coo_array(matrix)
    weight = entries.data.astype(float)
    known = ~np.isnan(weight)
    ids = numbered(matrix.shape[0], first)
    links = entries.row[known], entries.col[known], weight[known]
    draft = Draft(what, ids, *links, oriented=True, named=False)
    draft.note("Took {} as no link.", (~known).sum(), "empty or NA cell")
    return draft


def from_frame(frame: pd.DataFrame) -> Draft | None:
    """From a DataFrame of numbers whose index and columns hold the same labels, if this is one."""
    if len(frame) != frame.shape[1] or not all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        return None
    beside, above = (as_ids([str(label) for label in side]) for side in frame.axes)
    unlabelled = isinstance(frame.columns, pd.RangeIndex)
    if not beside.is_unique or set(beside) != set(above) or (unlabelled and len(frame) < 4):
        return None
    values = frame.to_numpy(float, na_value=np.nan)[:, above.get_indexer(beside)]
    draft = from_array(values, "the DataFrame as an adjacency matrix")
    return replace(draft, ids=beside, named=not unlabelled)


def read_matrix_market(path: Path) -> Draft:
    from scipy.io import mmread

    # SciPy warns that the sparse type returned will change. Either will do.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        matrix = mmread(path)
    return from_array(matrix, f"{path.name} as a Matrix Market file", 1)


def is_matrix(rows: Table) -> bool:
    """Whether a table without an edge list's header is a matrix, or was meant as one."""
    height, width = rows.cells.shape
    if is_labelled(rows):
        return True
    top = rows.cells.iloc[1:50, 1:]
    if width < 3 or top.empty or _numeric(top).mean() < 0.9:
        return False
    binary = rows.cells.iloc[1:, 1:].isin(["0", "1", *MISSING, "NA"]).all(axis=None)
    if width > WIDEST_EDGE_LIST or (binary and width > 3):
        return True
    if abs(height - width) > 1 or (height != width and rows.cells.iloc[0, 0] == ""):
        return False
    size = min(height, width)
    block = rows.cells.iloc[-size:, -size:]
    if not _numeric(block).all():
        return False
    values = np.nan_to_num(_numbers(replace(rows, cells=block)))
    if binary or not values.diagonal().any() or (values == values.T).all():
        return True
    if height != width:
        return False
    raise InputError(
        f"{rows.name} may be an edge list or a matrix; set network.format to 'edges' or 'matrix'"
    )


def read_matrix(rows: Table) -> Draft:
    """Read a matrix with labels above it, beside it, both or neither."""
    cells = rows.cells
    height, width = cells.shape
    above = beside = None
    if is_labelled(rows):
        above, beside, cells = _top_labels(rows), cells.iloc[1:, 0], cells.iloc[1:, 1:]
    elif _has_unlike_labels(cells):
        odd = as_ids(cells.iloc[1:, 0]).symmetric_difference(as_ids(_top_labels(rows)))
        names = listed([name or "(empty)" for name in odd])
        raise InputError(f"the rows and columns of {rows.name} differ in labels: {names}")
    elif height == width + 1 and _may_label(cells.iloc[0]):
        above, cells = cells.iloc[0], cells.iloc[1:]
    elif width == height + 1 and _may_label(cells.iloc[:, 0]):
        beside, cells = cells.iloc[:, 0], cells.iloc[:, 1:]
    elif height != width:
        raise InputError(
            f"{rows.name} has {height} rows and {width} columns, but a matrix is square; "
            "if it is an edge list, set network.format to 'edges'"
        )
    elif width > 2 and not _numeric(cells.iloc[1:, -1:]).any():
        raise InputError(f"{rows.name} has text in its last column; put row labels in the first")
    elif (blank := (cells == "").to_numpy(bool) & ~np.eye(width, dtype=bool)).any():
        # Empty rows and columns are already gone, and each may have been a unit.
        raise rows.error(
            int(blank.any(axis=1).argmax()),
            "a matrix without labels cannot have empty cells; write 0 or NA",
        )

    values = _numbers(replace(rows, cells=cells))
    labels = [as_ids(side) for side in (beside, above) if side is not None]
    for side in labels:
        if not side.is_unique:
            raise InputError(f"{rows.name} repeats the labels {listed(side[side.duplicated()])}")
    if len(labels) == 2 and labels[0].isin(labels[1]).all():
        values = values[:, labels[1].get_indexer(labels[0])]
    notes = list(rows.notes)
    if labels and key(labels[0][-1]) in TOTALS:
        values, labels = values[:-1, :-1], [labels[0][:-1]]
        notes.append("Skipped the last row and column, which hold totals.")
    draft = from_array(values, f"{rows.name} as an adjacency matrix", 1)
    draft.notes[:0] = notes
    return replace(draft, ids=labels[0], named=True) if labels else draft


def _top_labels(rows: Table) -> pd.Series:
    """R's write.table leaves out the corner cell, which shifts the labels to the left."""
    top = rows.cells.iloc[0]
    return top.iloc[:-1] if top.iloc[-1] == "" else top.iloc[1:]


def is_labelled(rows: Table) -> bool:
    height, width = rows.cells.shape
    if height != width or width < 3:
        return False
    above, beside = as_ids(_top_labels(rows)), as_ids(rows.cells.iloc[1:, 0])
    corner = rows.cells.iloc[0, 0]
    if _numeric(rows.cells.iloc[:1, :1]).all() and "" not in (corner, rows.cells.iloc[0, -1]):
        # A symmetric matrix of distinct weights also starts with equal row and column.
        return width > 3 and _counts_up(above) and above.equals(beside)
    if set(above) == set(beside):
        return bool(above.is_unique or _numeric(rows.cells.iloc[:1]).mean() < 0.5)
    # R rewrites column names: 12 becomes X12, "a b" becomes a.b, and none becomes V1.
    plain = [side.str.replace(r"\W", ".", regex=True) for side in (above, beside)]
    return all(a in (b, f"X{b}", f"V{b}") for a, b in zip(*plain, strict=True))


def _has_unlike_labels(cells: pd.DataFrame) -> bool:
    if min(cells.shape) < 2:
        return False
    sides = cells.iloc[:1, 1:], cells.iloc[1:, :1]
    if all(_numeric(side).mean() < 0.5 for side in sides):
        return True
    # Numbers are labels too if they stand by an empty corner that is not part of a blank diagonal.
    distinct = cells.iloc[0].is_unique and cells.iloc[:, 0].is_unique
    return bool(distinct and cells.iloc[0, 0] == "" and cells.iloc[1, 1])


def _may_label(cells: pd.Series) -> bool:
    return cells.is_unique and not cells.str.fullmatch(r"|\d*[.,]\d*[1-9]\d*").any()


def _counts_up(labels: Any) -> bool:
    return any(as_ids(labels).equals(numbered(len(labels), first)) for first in (0, 1))


def _flat(cells: pd.DataFrame) -> pd.Series:
    """The cells, column after column, with TRUE and FALSE as numbers."""
    flat = pd.concat([column for _, column in cells.items()]).astype(TEXT).str.lower()
    return flat.mask(flat == "true", "1").mask(flat == "false", "0")


def _numeric(cells: pd.DataFrame) -> Array:
    flat = _flat(cells)
    return (flat.str.fullmatch(r"[-+]?[0-9.,]+(?:e[-+]?[0-9]+)?") | flat.isin(MISSING)).to_numpy(
        bool
    )


def _numbers(table: Table) -> Floats:
    entries = replace(table, cells=_flat(table.cells).to_frame("an entry"))
    return entries.numbers("an entry", required=False).reshape(-1, len(table)).T
