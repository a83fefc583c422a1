"""Tables with a row for each link."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from abm_bandits.core.errors import InputError
from abm_bandits.networks.read.draft import (
    Draft,
    as_ids,
    doubt,
    factorized,
    listed,
    natural_codes,
    refuse_misspelt,
)
from abm_bandits.networks.read.options import ReadOptions
from abm_bandits.tables.numerals import MISSING
from abm_bandits.tables.table import Table, key

_STEMS = (
    ("source", "target"), ("from", "to"), ("src", "dst"), ("origin", "destination"),
    ("ego", "alter"), ("sender", "receiver"), ("focal", "neighbor"), ("node1", "node2"),
    ("nodea", "nodeb"), ("id1", "id2"), ("u", "v"), ("i", "j"),
)  # fmt: skip
END_NAMES = [
    (source + suffix, target + suffix)
    for suffix in ("", "id", "node", "nodeid")
    for source, target in _STEMS
]
"""The usual headers of a link's two ends."""
WEIGHT_NAMES = ("weight", "weights")
_NUMBER = r"[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?"


def named_ends(rows: Table, options: ReadOptions) -> tuple[str, str] | None:
    """The names of the two ends' columns, if the options or the first row give them."""
    if options.source_column and options.target_column:
        return options.source_column, options.target_column
    if options.source_column or options.target_column:
        raise InputError("set both network.source_column and network.target_column")
    if options.header is False:
        return None
    # A letter that recurs below is a unit's name.
    below = rows.cells.iloc[1:]
    names = (cell for cell in rows.cells.iloc[0] if len(cell) > 1 or not _holds(below, cell))
    header = set(map(key, names))
    return next((pair for pair in END_NAMES if header.issuperset(pair)), None)


def _holds(cells: pd.DataFrame, letter: str) -> bool:
    return letter.isalpha() and bool((cells.iloc[:, :2] == letter).any(axis=None))


def read_edge_list(rows: Table, options: ReadOptions) -> Draft:
    if len(rows.columns) < 2:
        raise InputError(
            f"{rows.name} has one column, but a link needs two; check network.separator"
        )
    names = named_ends(rows, options)
    header = options.header
    if header is None:
        header = names is not None or _has_header(rows)
    table = rows.with_header() if header else _even(rows)
    if not len(table):
        raise InputError(f"{rows.name} has a header but no links")
    source, target = map(table.column, names or _unnamed_ends(table, header))

    ends = pd.Index(pd.concat([table.text(source, False), table.text(target, False)]))
    which, distinct = factorized(ends)
    absent = np.asarray(distinct.str.lower().isin(MISSING))
    # Among numbered units NA is a missing answer. Among named ones it may be Namibia.
    if not (all_numbers := np.all(distinct[~absent].str.fullmatch(_NUMBER))):
        for column in (source, target):
            table.text(column)
        absent[:] = False
    codes = np.full(len(distinct), -1)
    codes[~absent], ids = natural_codes(as_ids(distinct[~absent]))
    pairs = codes[which].reshape(2, -1)
    whole = (pairs >= 0).all(axis=0)
    if not whole.any():
        raise InputError(f"no row of {table.name} has both ends of a link")
    # A node table lists the right ids, and so catches any slip.
    if not options.exact_names and options.nodes is None:
        refuse_misspelt(ids, table, source, target)
        if not all_numbers:
            _refuse_strays(ends, table, source, target)
    if not names and len(ids) == len(ends) and np.all(ids.str.fullmatch(r"-?\d*[.,]\d+")):
        raise InputError(
            f"{table.name} seems to hold points; give it the header x, y or longitude, latitude"
        )
    draft = Draft(
        f"{table.name} as an edge list (columns {source!r} and {target!r})",
        ids,
        pairs[0, whole],
        pairs[1, whole],
        complete=False,
        notes=list(table.notes),
    )
    take_weights(draft, table.rows(whole), options, (source, target), positional=not header)
    draft.note("Found no link in {} with an empty or NA end.", (~whole).sum(), "row")
    return draft


def take_weights(
    draft: Draft, table: Table, options: ReadOptions, ends: Sequence[str], positional: bool = False
) -> None:
    """The weights asked for, or else any that can be read, since weight 0 is never a link.

    `table` has a row for each link. If it is `positional`, the weights follow the `ends`.
    """
    others = [name for name in table.columns if name not in ends]
    if isinstance(options.weights, str):
        column: str | None = table.column(options.weights)
    elif positional and options.weights:
        column = next(iter(others), None)
    else:
        column = table.find(*WEIGHT_NAMES)
    if options.weights and column is None:
        raise InputError(
            f"{table.name} has no weight column; set network.weights to one of: "
            + listed(table.columns)
        )
    if column and options.weights:
        draft.weight = table.numbers(column)
    elif column:
        weight = table.numbers_if_any(column, np.ones(len(table)))
        draft.weight = np.abs(np.nan_to_num(weight, nan=1))
    if unread := [name for name in others if name != column]:
        draft.notes.append(f"Ignored the links' other columns: {listed(unread)}.")


def _refuse_strays(ends: pd.Index, table: Table, *columns: str) -> None:
    """Among numbered units, text is more likely a slip or a row commented out than a unit."""
    words = ends[~np.asarray(ends.str.fullmatch(_NUMBER))]
    if len(words) < len(ends) / 2 and len(marked := words[words.str.match("[#%][0-9]")]):
        raise doubt(marked[0], "may start a comment", table, *columns)
    if len(words) < len(ends) / 10 and len(lone := words.drop_duplicates(keep=False)):
        raise doubt(lone[0], "occurs once, among ids that are numbers", table, *columns)


def _has_header(rows: Table) -> bool:
    """Whether a first row with unfamiliar names is a header."""
    first, body = rows.cells.iloc[0], rows.cells.iloc[1:]
    if rows.separator is None and rows.lines[0] < 0:
        return True  # A DataFrame's column names.
    if first.iloc[0] == "" and len(first) > 2:
        return True  # An index column, as pandas and R write it.
    ends = first.iloc[:2]
    if ends.str.fullmatch(_NUMBER).any() or body.iloc[:, :2].isin(ends.tolist()).any(axis=None):
        return False
    for column, name in first.items():
        if re.match(r"[^\W\d]", name) and _mostly_numbers(body[column]):
            return True
    raise rows.error(
        0, f"{listed(ends.tolist())} may be a header or a link; set network.header to true or false"
    )


def _mostly_numbers(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(_NUMBER).sum() > 0.9 * len(cells))


def _even(rows: Table) -> Table:
    """Refuse an adjacency list, whose rows would lose all but their first link."""
    if len(rows.columns) > 2 and rows.cells.iloc[0, 2].startswith("{"):
        # networkx's write_edgelist puts a dict of attributes after each link.
        rest = rows.cells.iloc[:, 2].str.cat(rows.cells.iloc[:, 3:], sep=" ")
        weight = rest.str.extract(r"'weight': (?:np\.\w+\()?([-+.\de]+)", expand=False).fillna("1")
        return replace(rows, cells=rows.cells.iloc[:, :2].assign(weight=weight), decimal=".")
    filled = (rows.cells != "").sum(axis=1).to_numpy(int).clip(2)
    if (uneven := filled != filled[0]).any():
        at = int(uneven.argmax())
        raise rows.error(
            at,
            f"{filled[at]} cells, where the first row has {filled[0]}; "
            "give one link a row, or add the header source, target",
        )
    return replace(rows, cells=rows.cells.add_prefix("column "))


def _unnamed_ends(table: Table, header: bool) -> list[str]:
    """The first two columns, unless they look like something else than a link's ends."""
    if not header:
        return table.columns[:2]
    columns = [name for name in table.columns if not re.fullmatch(r"column \d+", name)]
    if len(columns) == 2 and "id" not in map(key, columns):
        return columns
    if len(columns) > 2:
        first, second = (table.text(name, False) for name in columns[:2])
        if not first.is_unique and first.isin(second.unique()).any():
            return columns[:2]
    raise InputError(
        f"cannot tell which columns of {table.name} hold the links; set network.source_column "
        f"and network.target_column to two of: {listed(table.columns)}"
    )
