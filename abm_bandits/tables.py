"""Tables as people save them: delimited text, xlsx workbooks and DataFrames.

Cells stay text until the caller asks for numbers, so ids such as 007 and NA survive.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from abm_bandits.errors import InputError, unknown
from abm_bandits.numerals import MISSING, either_way, read_numbers

TEXT = "string[pyarrow]"
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE = 100
"""How many rows are searched for the header and the separator."""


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
        codes, spellings = self.text(column, required).factorize()
        values = self._parse(pd.Series(spellings), codes, column)
        bad = np.isnan(values)
        if not required:
            bad &= ~spellings.str.lower().isin(MISSING)
        if bad.any():
            row = int(bad[codes].argmax())
            raise self.error(row, f"{column} is {spellings[codes[row]]!r}, not a number")
        return values[codes]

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
        """Drop a last row that starts with "Total"."""
        last = [key(cell) for cell in self.cells.tail(1).to_numpy().ravel() if cell][:1]
        if last not in (["total"], ["totals"], ["grandtotal"], ["sum"]):
            return self
        if (self.cells.iloc[:-1] == self.cells.iloc[-1, 0]).any(axis=None) and self.cells.iloc[
            -1, 0
        ]:
            return self  # It is a name like any other.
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
        alike = body[body.iloc[:, 0] == header.iloc[0]]
        repeats = alike.index[(alike == header).all(axis=1)]
        notes = (f"Skipped {len(repeats)} repeats of the header.",) if len(repeats) else ()
        names = [" ".join(name.split()) or f"column {place}" for place, name in header.items()]
        cells = body.drop(repeats).set_axis(names, axis=1)
        return replace(self, cells=cells, notes=self.notes + notes, first_width=None)


def key(name: object) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold() or str(name)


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
    option: str = "set {}",
) -> Table:
    """Read a table from its first row below any title. Columns are named "1", "2", ..."""
    keys = {key(name) for name in wanted}
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, 'tab' or 'space', not {separator!r}")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
    width, skipped = None, 0
    if isinstance(source, pd.DataFrame):
        name, separator, cells = "the DataFrame", None, _from_frame(source, decimal)
    elif Path(source).suffix.lower() in (".xlsx", ".xlsm"):
        name, separator = Path(source).name, None
        cells, skipped = _from_workbook(Path(source), keys, sheet, decimal, option)
    else:
        name = Path(source).name
        cells, separator, width, skipped = _from_text(Path(source), keys, separator)
    cells = cells.set_axis([str(place + 1) for place in range(cells.shape[1])], axis=1)
    cells = cells.apply(lambda column: column.fillna("").str.strip())
    filled = (cells != "").to_numpy(bool)
    if not filled.any():
        raise InputError(f"{name} is empty")
    notes = (f"Skipped {skipped} title line(s) at the top of {name}.",) if skipped else ()
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    return Table(cells, name, separator, decimal, option, notes, width)


def read_text(path: Path) -> str:
    """A UTF-8 file's text, with any line ends as newlines."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as failure:
        raise InputError(f"cannot read {path}: {failure.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8 or xlsx") from None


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


def _from_text(
    path: Path, keys: set[str], separator: str | None
) -> tuple[pd.DataFrame, str, int, int]:
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8 or xlsx")
    if stated := re.match(r'"?sep=(.)"?\n', text):
        separator, text = separator or stated[1], text[stated.end() - 1 :]
    # A mark with text straight after it may start a value, such as #12 or a hashtag.
    comment = r'\n"?[#%](?:[ \t#%][^\n]*|[^\n\t;|, ]*(?=\n|$))'
    text = f"\n{text}"
    if "#" in text or "%" in text:
        text = re.sub(comment, lambda found: _unless_header(found[0], keys), text)
    lines = re.finditer(r"\n([^\n]*\w[^\n]*)", text)
    sample = [line for _, line in zip(range(SAMPLE), lines, strict=False)]
    if not sample:
        raise InputError(f"{path.name} is empty")
    splits = {mark: [_split(line[1], mark) for line in sample] for mark in separator or SEPARATORS}
    separator = separator or _separator(splits, keys)
    rows = splits[separator]
    first = _first_row(rows, keys)
    start = sample[first].start(1)
    above, body = text.count("\n", 0, start), text[start:]
    try:
        cells = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=r"\s+" if separator == " " else separator,
            names=range(max(map(len, rows[first:])) + 1),
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as failure:
        if long := re.search(r"in line (\d+)", str(failure)):
            cause = f", line {int(long[1]) + above - 1}: more cells than the rows above have"
        elif unclosed := re.search(r"starting at row (\d+)", str(failure)):
            cause = f", line {int(unclosed[1]) + above}: a quotation mark is never closed"
        else:
            cause = f" is not a table: {str(failure).strip()}"
        raise InputError(path.name + cause) from None
    cells.index = np.arange(len(cells)) + above
    if body.count("\n") + (not body.endswith("\n")) > len(cells):
        inside = sum(cells[column].str.count("\n").fillna(0).to_numpy(int) for column in cells)
        cells.index += np.cumsum(inside) - inside
    return cells, separator, len(rows[first]), first


def _unless_header(line: str, keys: set[str]) -> str:
    """Empty a comment, unless it is a header that starts with a column such as "# sold"."""
    return line if _hits(re.split("[\t;|,]", line), keys) >= 2 else "\n"


def _split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A cell past the csv module's limit, as a wrong separator makes of a line.
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _hits(row: Sequence[str], keys: set[str]) -> int:
    return len(keys.intersection(map(key, set(row))))


def _separator(splits: dict[str, list[list[str]]], keys: set[str]) -> str:
    """The mark that reveals the header, or else the first to split most rows alike."""

    def merit(mark: str) -> tuple[int, bool, int]:
        widths = Counter(len(row) for row in splits[mark] if len(row) > 1)
        alike = max(widths.values(), default=0)
        regular = alike > len(splits[mark]) / 2
        # Spaces would find names in any title.
        hits = 0 if mark == " " else max(_hits(row, keys) for row in splits[mark])
        return hits if hits > 1 else 0, regular, 0 if regular else alike

    best = max(splits, key=merit)
    headed_column = len(splits[best][0]) == 1 and _hits(splits[best][0], keys)
    return best if any(merit(best)) and not headed_column else "\t"


def _first_row(rows: Sequence[Sequence[str]], keys: set[str]) -> int:
    """Where the table starts: at the header, or else at the first row as full as most."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    hits = [
        _hits(row, keys) if count <= 2 * usual else 0
        for row, count in zip(rows, filled, strict=True)
    ]
    if max(hits) > 1:
        return max(range(len(rows)), key=lambda row: (hits[row], -abs(filled[row] - usual)))
    for place, row in enumerate(rows):
        numeric = all(re.fullmatch(r"[\d.,+-]*", cell) for cell in row)
        if filled[place] > usual / 2 or numeric:
            return place
    return 0


def _spell(cell: Any, decimal: str | None) -> str:
    """A typed cell as text that reads back as the same value."""
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        if np.isnan(cell):
            return ""
        text = str(cell).removesuffix(".0")
        return (text + "0" * either_way(text)).replace(".", decimal or ".")
    if isinstance(cell, datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell)


def _from_frame(frame: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """The header is row -1, so that rows are numbered by position."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = {}
    for place, (name, column) in enumerate(frame.items()):
        try:
            codes, values = column.factorize()
        except TypeError:
            codes, values = column.map(str).factorize()
        # Missing cells have code -1, and so take the last spelling.
        spellings = [str(name), *(_spell(value, decimal) for value in values), ""]
        places = np.concatenate(([0], np.where(codes < 0, -1, codes + 1)))
        columns[place] = pd.array(spellings, dtype=TEXT).take(places)
    return pd.DataFrame(columns, index=np.arange(-1, len(frame)))


def _from_workbook(
    path: Path, keys: set[str], sheet: str | None, decimal: str | None, option: str
) -> tuple[pd.DataFrame, int]:
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (OSError, BadZipFile, KeyError) as failure:
        raise InputError(f"cannot read {path} as an xlsx workbook: {failure}") from None

    def rows(title: str, limit: int | None = None) -> dict[int, list[str]]:
        book[title].reset_dimensions()  # Some writers state a wrong size.
        numbered = enumerate(book[title].iter_rows(max_row=limit, values_only=True), 1)
        spelled = {line: [_spell(cell, decimal).strip() for cell in row] for line, row in numbered}
        return {line: row for line, row in spelled.items() if any(row)}

    titles = [page.title for page in book.worksheets]
    if sheet is None:
        shown = [title for title in titles if book[title].sheet_state == "visible"]
        tops = {title: top.values() for title in shown if (top := rows(title, SAMPLE))}
        if not tops:
            raise InputError(f"{path.name} is empty")
        merit = {
            title: (max(_hits(row, keys) for row in top), max(map(len, top)) > 1)
            for title, top in tops.items()
        }
        sheet, *rivals = (title for title in merit if merit[title] == max(merit.values()))
        if rivals:
            choices = ", ".join(map(repr, (sheet, *rivals)))
            fix = f"{option.format('sheet')} as one of {choices}"
            raise InputError(f"{path.name} has several sheets that may hold the table; {fix}")
    elif sheet not in titles:
        raise unknown("sheet", sheet, titles)
    if not (found := rows(sheet)):
        raise InputError(f"sheet {sheet!r} of {path.name} is empty")
    cells = list(found.values())
    first = _first_row(cells[:SAMPLE], keys)
    return pd.DataFrame(cells[first:], index=list(found)[first:], dtype=TEXT), first
