"""The cells of a text file, workbook or DataFrame, for `tables`. The index holds line numbers."""

import csv
import io
import os
import re
import struct
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm_bandits.core.errors import InputError, unknown
from abm_bandits.tables.numerals import EITHER_WAY, either_way

TEXT = "string[pyarrow]"
ROW = pa.large_list(pa.large_string())
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE = 100
"""How many rows are searched for the header and the separator."""
RESAVE = "save it as CSV UTF-8 or xlsx"
_TYPED: dict[str, Any] = {".parquet": pd.read_parquet, ".dta": pd.read_stata}


def key(name: object) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold() or str(name)


def read_text(path: Path, encoding: str | None = None, fix: str = RESAVE) -> str:
    """A file's text, unpacked if it is a .gz or .bz2, with newlines and accents in one form."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding or "utf-8-sig") as stream:
            text = stream.read().removeprefix("\ufeff")
    except OSError as failure:
        cause = os.strerror(failure.errno) if failure.errno else failure
        raise InputError(f"cannot read {path}: {cause}") from None
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path.name} is not {encoding or 'UTF-8'} text; {fix}")
    return normalize("NFC", text)


def from_text(
    text: str, name: str, keys: set[str], separator: str | None
) -> tuple[pd.DataFrame, str, int, int]:
    """The cells, the separator, the first row's width and how many title lines were skipped."""
    if stated := re.match(r'"?sep=(.)"?\n', text):
        separator, text = separator or stated[1], text[stated.end() - 1 :]
    # A mark with text straight after it may start a value, such as #12 or a hashtag.
    comment = r'\n"?[#%](?:[ \t#%][^\n]*|[^\n\t;|, ]*(?=\n|$))'
    text = f"\n{text}"
    if "#" in text or "%" in text:
        text = re.sub(comment, lambda found: _unless_header(found, keys), text)
    lines = re.finditer(r"\n([^\n]*\w[^\n]*)", text)
    sample = [line for _, line in zip(range(SAMPLE), lines, strict=False)]
    if not sample:
        raise InputError(f"{name} is empty")
    splits = {mark: [_split(line[1], mark) for line in sample] for mark in separator or SEPARATORS}
    separator = separator or _separator(splits, keys)
    rows = splits[separator]
    first = _first_row(rows, keys)
    start = sample[first].start(1)
    widest = max(map(len, rows[first:])) + 1  # A row may end in a separator.
    unnamed = _lacks_row_names([line[1] for line in sample[first:]], rows[first:], separator)
    body = f'""{separator}' * unnamed + text[start:]
    cells = _cells(body, separator, widest, text.count("\n", 0, start), name)
    return cells, separator, len(rows[first]) + unnamed, first


def _lacks_row_names(lines: Sequence[str], rows: Sequence[Sequence[str]], separator: str) -> bool:
    """Whether the header is one short because R's write.table gave each row a name.

    R quotes all names. Told not to, it still numbers the rows from 1.
    """
    header, *body = rows
    if not body or any(len(row) != len(header) + 1 or not row[-1] for row in body):
        return False
    if len({row[0] for row in body}) < len(body):
        return False
    if lines[0].strip() == separator.join(f'"{name}"' for name in header):
        return all(line.startswith('"') for line in lines)
    numbers = [int(row[0]) if row[0].isdecimal() else 0 for row in body]
    return (
        separator in " \t"
        and numbers == list(range(1, len(body) + 1))
        and not header[0].isdecimal()
    )


def _parse(text: str, separator: str) -> Any:
    """A reader of the rows of delimited text. Any run of spaces and tabs is one space."""
    csv.field_size_limit(2**31 - 1)  # A cell may hold a whole polygon.
    lines = io.StringIO(text.replace("\t", " ") if separator == " " else text)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(body: str, separator: str, widest: int, first_line: int, name: str) -> pd.DataFrame:
    """The rows of `body`, each under the number of the line on which it starts."""
    if '"' in body or separator == " ":
        # The added empty line is the last row, unless an open quotation swallows it.
        reader = _parse(f"{body}\n\n", separator)
        # Packing a few rows at a time keeps a million of them from being Python objects at once.
        batches = iter(lambda: list(islice(reader, 500)), [])
        rows = pa.concat_arrays([pa.array(batch, ROW) for batch in batches])
    else:
        texts = pc.split_pattern(pa.array([body], ROW.value_type), "\n").values
        rows = pa.concat_arrays([pc.split_pattern(texts, separator).cast(ROW), pa.array([[]], ROW)])
    starts, cells = rows.offsets.to_numpy(), pd.Series(rows.values, dtype=TEXT)
    widths, lines = np.diff(starts), np.arange(len(rows)) + first_line
    if body.count("\n") + 2 > len(rows):  # Some cells hold line breaks.
        lines += np.append(0, cells.str.count("\n").cumsum())[starts[:-1]]
    if widths[-1]:
        raise InputError(f"{name}, line {lines[-1]}: a quotation mark is never closed")
    for row in np.flatnonzero(widths > widest):
        if "".join(rows[row].as_py()[widest:]).strip():
            raise InputError(f"{name}, line {lines[row]}: more cells than the rows above have")
    columns = {
        place: cells.array.take(np.where(place < widths, starts[:-1] + place, -1), allow_fill=True)
        for place in range(min(widths.max(), widest))
    }
    return pd.DataFrame(columns, index=lines).apply(trimmed)


def _unless_header(comment: re.Match[str], keys: set[str]) -> str:
    """Empty a comment, unless it is a header that starts with a column such as "# sold"."""
    line, after = (
        comment[0],
        comment.string[comment.end() : comment.end() + 1000].lstrip("\n").partition("\n")[0],
    )
    heads = any(mark in after and _hits(line.split(mark), keys) > 1 for mark in "\t;|,")
    return line if heads else "\n"


def _split(line: str, separator: str) -> list[str]:
    cells = next(_parse(line.strip() if separator == " " else line, separator))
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
        detail = filled[place] <= 2 and next(filter(None, row), "").endswith(":")
        if (filled[place] > usual / 2 and not detail) or numeric:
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
    return normalize("NFC", str(cell))


def _spell_all(values: pd.Index, decimal: str | None) -> pa.Array:
    """Arrow spells integers and fractions as `_spell` does, and twenty times as fast."""
    quick = np.full(len(values), values.dtype.kind in "iu")
    if values.dtype == np.float64:
        sizes = np.abs(values.to_numpy())
        quick = (sizes != sizes.round()) & (sizes >= 1e-4) & (sizes < 1e9)
    others = pa.array([_spell(value, decimal) for value in values[~quick]], pa.string())
    if not quick.any():
        return others
    text = pc.replace_substring_regex(pa.array(values).cast(pa.string()), f"^{EITHER_WAY}$", r"\00")
    return pc.replace_with_mask(pc.replace_substring(text, ".", decimal or "."), ~quick, others)


def read_typed(path: Path) -> pd.DataFrame | None:
    """A Parquet or Stata file's table, or None for a file of another kind."""
    if (reader := _TYPED.get(path.suffix.lower())) is None:
        return None
    try:
        return reader(path)
    except (OSError, ValueError, struct.error) as failure:
        raise InputError(f"cannot read {path}: {str(failure).splitlines()[0]}") from None


def trimmed(cells: pd.Series) -> pd.Series:
    return cells.fillna("").str.strip()


def from_frame(frame: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Trimmed cells. The header is row -1, so that rows are numbered by position."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = {}
    for place, (name, column) in enumerate(frame.items()):
        try:
            codes, values = column.factorize()
        except TypeError:
            codes, values = column.map(str).factorize()
        # Missing cells have code -1, and so take the last spelling.
        parts = pa.array([str(name)]), _spell_all(values, decimal), pa.array([""])
        spellings = trimmed(pd.Series(pa.concat_arrays(parts), dtype=TEXT)).array
        places = np.concatenate(([0], np.where(codes < 0, -1, codes + 1)))
        columns[place] = spellings.take(places)
    return pd.DataFrame(columns, index=np.arange(-1, len(frame)))


def from_workbook(
    path: Path, keys: set[str], sheet: str | None, decimal: str | None, option: str
) -> tuple[pd.DataFrame, int, str | None]:
    """The cells, how many title rows were skipped, and the sheet if it was chosen over others."""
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
    chosen = None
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
        chosen = sheet if len(tops) > 1 else None
    elif sheet not in titles:
        raise unknown("sheet", sheet, titles)
    if not (found := rows(sheet)):
        raise InputError(f"sheet {sheet!r} of {path.name} is empty")
    cells = list(found.values())
    first = _first_row(cells[:SAMPLE], keys)
    frame = pd.DataFrame(cells[first:], index=list(found)[first:], dtype=TEXT)
    return frame.apply(trimmed), first, chosen
