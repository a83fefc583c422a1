"""A network as its source states it, before links are merged and clusters found."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import InputError
from abm_bandits.core.words import counted
from abm_bandits.tables.numerals import either_way
from abm_bandits.tables.table import TEXT, Table

WHOLE = r"0|-?[1-9][0-9]{0,17}"
"""An integer that prints as it was written, unlike 007."""
TIMELESS = "Ignored the times: every unit and link is there on every day."


@dataclass
class Draft:
    """Units, and links between their positions in `ids`, with any repeats and self-loops."""

    what: str
    """The source in words, such as "roads.csv as an edge list"."""
    ids: pd.Index
    source: Ints
    target: Ints
    weight: Floats | None = None
    mutual: bool = False
    """Whether each link runs both ways, even in a directed network."""
    oriented: bool = False
    """Whether the source means its links to have directions, which an edge list leaves open."""
    named: bool = True
    """Whether the source names its units, or they were numbered for want of names."""
    complete: bool = True
    """Whether the source lists every unit, as an edge list cannot."""
    tables: list[Table] = field(default_factory=list)
    """Columns about the units, with a row for each in order. Earlier tables take precedence."""
    notes: list[str] = field(default_factory=list)

    def find(self, *names: str) -> tuple[Table, str] | None:
        """The table and column with one of these names."""
        for table in self.tables:
            if column := table.find(*names):
                return table, column
        return None

    def distinct_links(self, directed: bool, weighted: bool) -> tuple[Ints, Floats | None]:
        """Each link once, with its weight if `weighted`. Notes what is merged and dropped."""
        if weighted and self.weight is None:
            raise InputError(f"network.weights is set, but there are no weights in {self.what}")
        source, target = self.source.astype(np.int64), self.target.astype(np.int64)
        weight = np.ones(len(source)) if self.weight is None else self.weight
        if (bad := ~np.isfinite(weight) | (weight < 0)).any():
            at = bad.argmax()
            link = f"the link from {self.ids[source[at]]} to {self.ids[target[at]]}"
            raise InputError(f"{link} has weight {weight[at]:g}; a weight must be 0 or more")
        loops = source == target
        self.note("Dropped {} of weight 0.", (weight == 0).sum(), "link")
        self.note("Dropped {}.", (loops & (weight > 0)).sum(), "self-loop")
        keep = ~loops & (weight > 0)
        source, target, weight = source[keep], target[keep], weight[keep]
        if not weighted and (weight != 1).any():
            self.notes.append("Ignored the links' weights; set network.weights to use them.")

        units = len(self.ids)
        if self.mutual:
            source, target = np.minimum(source, target), np.maximum(source, target)
        code, _, weight = _merged(source * units + target, weight, weighted)
        adding = ", adding their weights" * weighted
        self.note(f"Merged {{}}{adding}.", len(source) - len(code), "repeated link")
        source, target = np.divmod(code, units)
        links = np.column_stack((source, target))
        if directed and self.mutual:
            links, weight = np.vstack((links, links[:, ::-1])), np.tile(weight, 2)
        elif not directed:
            code = np.minimum(code, target * units + source)
            code, ways, weight = _merged(code, weight, weighted)
            averaging = ", averaging the two weights" * weighted
            self.note(f"Merged {{}} given both ways{averaging}.", len(links) - len(code), "link")
            lone = self.oriented * (ways == 1).sum()
            self.note("Made {} mutual, as network.directed is not set.", lone, "one-way link")
            links, weight = np.column_stack(np.divmod(code, units)), weight / ways
        return links, weight if weighted else None

    def note(self, template: str, count: Any, noun: str) -> None:
        """Add a note about a count, unless that is 0."""
        if count:
            self.notes.append(template.format(counted(count, noun)))


def _merged(code: Ints, weight: Floats, weighted: bool) -> tuple[Ints, Ints, Floats]:
    """The distinct codes, how often each occurs and, if `weighted`, its total weight."""
    if not weighted:  # Sorting alone is several times as fast as finding where each code went.
        code, counts = np.unique(code, return_counts=True)
        return code, counts, counts.astype(float)
    code, which, counts = np.unique(code, return_inverse=True, return_counts=True)
    return code, counts, np.bincount(which, weight, len(code)).astype(float)


def listed(names: Sequence[str] | pd.Index, limit: int = 10) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(" ".join(name.split()) for name in names[:limit]) + more


def as_ids(names: Any) -> pd.Index:
    """Names as text. Whole numbers saved as 12.0 or 1,200 become plain, to match other files'."""
    ids = pd.Index(names, dtype=TEXT)
    grouped = ids.str.fullmatch("[1-9][0-9]{0,2}(?:[, \u00a0\u202f][0-9]{3})+")
    if np.any(grouped) and np.all(grouped | ids.str.fullmatch(WHOLE)):
        return ids.str.replace("[^0-9-]", "", regex=True)
    # Three zeros after the mark may be a thousand, and 1e5 may be a code.
    floating = r"-?[0-9]+[.,](?:00?|0{4,})|-?[0-9](?:[.,][0-9]+)?[eE]\+0?[0-9]"
    saved = np.asarray(ids.str.fullmatch(floating))
    if saved.any() and np.all(ids[~saved].str.fullmatch(WHOLE)):
        values = ids[saved].str.replace(",", ".").astype(float).to_numpy()
        if np.all((values % 1 == 0) & (np.abs(values) < 2**53)):
            text = ids.to_numpy(object, copy=True)
            text[saved] = values.astype(np.int64).astype(str)
            return pd.Index(text, dtype=TEXT)
    return ids


def refuse_misspelt(names: pd.Index, table: Table, *columns: str) -> None:
    """Refuse a name that would make a unit or cluster out of a slip of the hand."""
    seen: dict[str, str] = {}
    for name in names[~np.asarray(names.str.fullmatch(WHOLE))].tolist():
        loose = " ".join(normalize("NFKC", name).casefold().replace("\u2019", "'").split())
        if (other := seen.setdefault(loose.rstrip("."), name)) != name:
            raise doubt(name, f"is nearly the same as {other!r}", table, *columns)
        if either_way(name) and (other := name.replace(".", "")) != name and other in names:
            raise doubt(name, f"may be the same as {other!r}", table, *columns)
        if re.fullmatch(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)", name):
            raise doubt(name, "is a spreadsheet's error", table, *columns)


def doubt(name: str, why: str, table: Table, *columns: str) -> InputError:
    row = int((table.cells[list(columns)] == name).any(axis=1).to_numpy(bool).argmax())
    return table.error(row, f"{name!r} {why}; correct it, or set network.exact_names to keep it")


def numbered(units: int, first: int = 1) -> pd.Index:
    return pd.Index(np.arange(first, first + units).astype(str), dtype=TEXT)


def typed(names: pd.Index) -> Array:
    """The names as integers where that loses nothing, and otherwise as text."""
    if np.all(names.str.fullmatch(WHOLE)):
        return names.astype("int64").to_numpy()
    return np.array(names.tolist(), dtype=str)


def factorized(names: pd.Index) -> tuple[Ints, pd.Index]:
    """`names.factorize()`. Whole numbers go as integers, whose table is far smaller."""
    text = pa.array(names)
    with suppress(pa.ArrowInvalid):
        numbers = text.cast(pa.int64())
        if not text.null_count and numbers.cast(text.type).equals(text):
            codes, distinct = pd.factorize(numbers.to_numpy())
            return codes, pd.Index(pd.array(pa.array(distinct).cast(text.type), dtype=TEXT))
    return names.factorize()


def natural_codes(names: pd.Index) -> tuple[Ints, pd.Index]:
    """Each name's place among the distinct names, which are ordered with 2 before 10."""
    codes, distinct = factorized(names)
    numbers = pd.to_numeric(distinct.to_numpy(object), errors="coerce")
    if np.isnan(numbers).any():
        keys = [(_natural(name), name) for name in distinct.tolist()]
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=int)
    else:
        order = np.argsort(numbers, kind="stable")
    return np.argsort(order)[codes], distinct[order]


def _natural(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name.casefold())
