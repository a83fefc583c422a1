"""Tables as people save them: delimited text, xlsx, Parquet, Stata and DataFrames.

Cells stay text until the caller asks for numbers, so ids such as 007 and NA survive.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.words import listed
from abm_bandits.tables.cells import (
    RESAVE,
    TEXT,
    from_frame,
    from_text,
    from_workbook,
    key,
    read_text,
    read_typed,
)
from abm_bandits.tables.numerals import MISSING, read_numbers

__all__ = ["TEXT", "TOTALS", "Table", "key", "read_rows", "read_table", "read_text", "write_csv"]

TOTALS = ("total", "totals", "grandtotal", "sum")
_YES, _NO = ("yes", "y", "true", "t"), ("no", "n", "false", "f")


@dataclass(frozen=True, eq=False)
class Table:
    """Trimmed text cells, without empty rows or columns. The index holds the line numbers."""

    cells: pd.DataFrame
    name: str
    separator: str | None = None
    decimal: str | None = None
    option: str = "set {}"
    """How a message tells the user to give an option, such as "give --{}"."""
    notes: tuple[str, ...] = ()
    """What was skipped."""
    first_width: int | None = None
    """How many cells, empty or not, the first row of a text file has."""

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    @property
    def lines(self) -> np.ndarray:
        return self.cells.index.to_numpy()

    def error(self, row: int, message: str) -> InputError:
        """The error for the row at this position, which names its line."""
        word = "line" if self.separator else "row"
        return InputError(f"{self.name}, {word} {self.lines[row]}: {message}")

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that occurs, in any case or spacing."""
        for name in names:
            found = [column for column in self.columns if key(column) == key(name)]
            if len(found) > 1 and self.columns.count(name) != 1:
                raise InputError(f"{self.name} has {len(found)} columns named {name!r}; keep one")
            if found:
                return name if name in found else found[0]
        return None

    def column(self, *names: str) -> str:
        """Like `find`, for a column that must be there."""
        if (found := self.find(*names)) is None:
            raise InputError(f"{self.name}: {unknown('column', names[0], self.columns)}")
        return found

    def missing(self, role: str, what: str = "") -> InputError:
        return InputError(
            f"{self.name} has no column {what or repr(role)}; its columns are "
            f"{listed(self.columns)}; {self.naming(role)}"
        )

    def naming(self, role: str, name: str = "NAME") -> str:
        """How to say which column has this role."""
        example = f"{role}={name}" if "--" in self.option else f"{{{role!r}: {name!r}}}"
        return f"{self.hint('columns')} as {example}"

    def rows(self, keep: Any) -> Self:
        """The rows chosen by a mask, positions or a slice."""
        return replace(self, cells=self.cells.iloc[keep])

    def text(self, column: str, required: bool = True) -> pd.Series:
        """A column's text. An empty cell is an error if `required`."""
        cells = self.cells[self.column(column)]
        if required and (empty := (cells == "").to_numpy(bool)).any():
            raise self.error(int(empty.argmax()), f"{column} is empty")
        return cells

    def numbers(self, column: str, required: bool = True) -> np.ndarray:
        """A column's floats. An empty or NA cell is an error if `required`, and otherwise NaN."""
        cells = self.text(column, required)
        values, garbled = self.readable_numbers(column)
        if (bad := np.isnan(values) if required else garbled).any():
            row = int(bad.argmax())
            raise self.error(row, f"{column} is {cells.iloc[row]!r}, not a number")
        return values

    def readable_numbers(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """A column's floats or NaN, and which cells are neither numbers nor empty or NA."""
        codes, spellings = self.text(column, required=False).factorize()
        values = self._parse(pd.Series(spellings), codes, column)
        garbled = np.isnan(values) & ~spellings.str.lower().isin(MISSING)
        return values[codes], garbled[codes]

    def flags(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Like `readable_numbers`, with yes and no as 1 and 0, and 10% as 10."""
        codes, spellings = self.text(column, required=False).factorize()
        words = spellings.str.lower()
        cells = spellings.str.removesuffix("%").where(~words.isin(_YES), "1")
        cells = cells.where(~words.isin(_NO), "0").array.take(codes)
        return replace(self, cells=self.cells.assign(**{column: cells})).readable_numbers(column)

    def hint(self, name: str) -> str:
        """How to give the option with this Python name, as in "give --date-order"."""
        return self.option.format(name.replace("_", "-") if "--" in self.option else name)

    def numbers_if_any(
        self, column: str, otherwise: np.ndarray, strict: bool = False
    ) -> np.ndarray:
        """A column's floats if it holds numbers, or else `otherwise`.

        Numbers that can be read in two ways are an error if `strict`.
        """
        spellings = pd.Series(self.text(column, required=False).unique())
        spellings = spellings[~spellings.str.lower().isin(MISSING)]
        readings = [read_numbers(spellings, mark) for mark in self.decimal or ".,"]
        if spellings.empty or all(np.isnan(reading).any() for reading in readings):
            return otherwise
        return (self if strict else replace(self, separator=",")).numbers(column, required=False)

    def without_totals(self) -> Self:
        """Drop a last row that starts with "Total", unless that is a name like any other."""
        label = next(filter(None, self.cells.tail(1).to_numpy().ravel()), "")
        if key(label) not in TOTALS or (self.cells.iloc[:-1] == label).any(axis=None):
            return self
        note = f"Skipped the row of totals at the end of {self.name}."
        return replace(self, cells=self.cells.iloc[:-1], notes=(*self.notes, note))

    def _parse(self, spellings: pd.Series, codes: np.ndarray, column: str) -> np.ndarray:
        if self.decimal:
            return read_numbers(spellings, self.decimal)
        point, comma = read_numbers(spellings, "."), read_numbers(spellings, ",")
        lead = np.isnan(comma).sum() - np.isnan(point).sum()
        unclear = np.abs(point - comma) > 0
        if not lead and unclear.any():
            sample = pd.Series(self.cells.head(1000).to_numpy().ravel(), dtype=TEXT)
            points, commas = (~np.isnan(read_numbers(sample, mark)) for mark in ".,")
            lead = int((points & ~commas).any()) - int((commas & ~points).any())
            row = int(unclear[codes].argmax())
            value = spellings[codes[row]]
            if not lead and (self.separator in (";", "\t") or "," in value):
                both = f"{point[codes[row]]:g} or {comma[codes[row]]:g}"
                fix = f"{self.option.format('decimal')} as '.' or ','"
                raise self.error(row, f"{column} is {value!r}, which may be {both}; {fix}")
        return comma if lead < 0 else point

    def with_header(self) -> Self:
        """Take the first row as the names of the columns."""
        header, body = self.cells.iloc[0], self.cells.iloc[1:]
        if self.first_width is not None:
            beyond = [int(column) > self.first_width for column in self.columns]
            if (long := (body.loc[:, beyond] != "").to_numpy(bool).any(axis=1)).any():
                fix = f"name every column, and quote any value that holds {self.separator!r}"
                raise self.error(int(long.argmax()) + 1, f"more cells than the header has; {fix}")
        # Columns named 0 and 1 are not repeated by a row that holds 0 and 1.
        alike = body[(body.iloc[:, 0] == header.iloc[0]) & (not header.str.isdecimal().all())]
        repeats = alike.index[(alike == header).all(axis=1)]
        notes = (f"Skipped {len(repeats)} repeats of the header.",) if len(repeats) else ()
        names = [" ".join(name.split()) or f"column {place}" for place, name in header.items()]
        cells = (body.drop(repeats) if len(repeats) else body).set_axis(names, axis=1)
        return replace(self, cells=cells, notes=self.notes + notes, first_width=None)


def read_table(
    source: str | PathLike[str] | pd.DataFrame, wanted: Iterable[str] = (), **options: Any
) -> Table:
    """Read a table with a header, which is the row that has the most `wanted` names.

    The options are those of `read_rows`.

    >>> table = read_table(pd.DataFrame({"Stall ID": ["007"], "Price": ["1.250,50"]}))
    >>> table.text("stall_id").tolist(), table.numbers("price").tolist()
    (['007'], [1250.5])
    """
    return read_rows(source, wanted, **options).with_header()


def read_rows(
    source: str | PathLike[str] | pd.DataFrame,
    wanted: Iterable[str] = (),
    *,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    option: str = "set {}",
) -> Table:
    """Read a table from its first row below any title. Columns are named "1", "2", ...

    A caller whose users can choose the `encoding` always passes one, so that errors offer it.
    """
    keys = {key(name) for name in wanted}
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, 'tab' or 'space', not {separator!r}")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
    width, skipped, chosen = None, 0, None
    if isinstance(source, pd.DataFrame):
        name, separator, cells = "the DataFrame", None, from_frame(source, decimal)
    elif Path(source).suffix.lower() in (".xlsx", ".xlsm"):
        name, separator = Path(source).name, None
        cells, skipped, chosen = from_workbook(Path(source), keys, sheet, decimal, option)
    elif (typed := read_typed(Path(source))) is not None:
        name, separator, cells = Path(source).name, None, from_frame(typed, decimal)
    else:
        fix = f"{option.format('encoding')} as cp1252, utf-16 or the like, or {RESAVE}"
        name, text = (
            Path(source).name,
            read_text(Path(source), encoding, fix if encoding else RESAVE),
        )
        cells, separator, width, skipped = from_text(text, name, keys, separator)
    cells = cells.set_axis([str(place + 1) for place in range(cells.shape[1])], axis=1)
    filled = (cells != "").to_numpy(bool)
    if not filled.any():
        raise InputError(f"{name} is empty")
    notes = [f"Read only the sheet {chosen!r} of {name}."] if chosen else []
    notes += [f"Skipped {skipped} title line(s) at the top of {name}."] if skipped else []
    rows, columns = filled.any(axis=1), filled.any(axis=0)
    cells = cells.loc[slice(None) if rows.all() else rows, columns]
    return Table(cells, name, separator, decimal, option, tuple(notes), width)


def write_csv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write UTF-8 without the index. Text that a spreadsheet would run gets a leading quote."""

    def guard(cell: Any) -> Any:
        risky = isinstance(cell, str) and re.match(r"\s*(?:[=+@]|-(?![\d.]*$))|[\t\r]", cell)
        return f"'{cell}" if risky else cell

    safe = frame.rename(columns=guard)
    for place, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(place, frame.iloc[:, place].map(guard))
    safe.to_csv(path, index=False, encoding="utf-8", lineterminator="\r\n")
