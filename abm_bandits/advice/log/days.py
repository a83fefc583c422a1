"""A column of days, as dates in any usual spelling or as day numbers."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm_bandits.core.arrays import Ints
from abm_bandits.tables.numerals import read_numbers
from abm_bandits.tables.table import TEXT, Table

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MONTHS = "january february march april may june july august september october november december"
# The day of a sale is the local one, so a time and its zone are dropped, not converted.
_TIME = r"(?:t|,?\s+(?:at\s+)?)\d{1,2}(?::\d\d|\s*[ap]\.?m).*$|t\d{4,6}z?$"
_STAMP = r"[\d/.-]{10}[ T]\d\d?:"
_FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b")
_SPREADSHEET_ZERO, _UNIX_ZERO = date(1899, 12, 30).toordinal(), date(1970, 1, 1).toordinal()


def read_days(table: Table, column: str, order: str | None = None) -> tuple[Ints, bool]:
    """Each row's day, and whether the days are dates. A date is given as its ordinal.

    >>> from abm_bandits.tables.table import read_table
    >>> table = read_table(pd.DataFrame({"day": ["Mon 3rd March 2025", "14/03/25 9:30"]}))
    >>> [date.fromordinal(day).isoformat() for day in read_days(table, "day")[0]]
    ['2025-03-03', '2025-03-14']
    """
    if not len(table):
        return np.zeros(0, np.int64), False
    cells = table.text(column)
    if cells.head(1).str.match(_STAMP).all() and cells.str.match(_STAMP).all():
        cells = cells.str.slice(0, 10)  # A till's million time stamps are too many to spell out.
    codes, spellings = cells.factorize()
    timeless = pc.replace_substring_regex(pc.utf8_lower(pa.array(spellings.array)), _TIME, "")
    bare, texts = pd.Series(timeless, dtype=TEXT).factorize()
    codes = bare[codes]

    def refuse(which: np.integer | int, why: str) -> Exception:
        row = int(np.argmax(codes == which))
        return table.error(row, f"{column} is {table.text(column).iloc[row]!r}, {why}")

    digits = pd.Series(texts).str.replace(r"^d(?:ay)?[ _]*", "", regex=True)
    numbers = read_numbers(digits, table.decimal or ".")
    numbers = np.where(np.isnan(numbers), read_numbers(digits, ","), numbers)
    if np.mean(np.isfinite(numbers)[codes]) > 0.5 and not _compact(numbers):
        for which in np.flatnonzero(np.isnan(numbers)):
            raise refuse(which, "but the other days are numbers")
        if numbers.min() >= 30_000 and numbers.max() < 80_000:
            return numbers.astype(np.int64)[codes] + _SPREADSHEET_ZERO, True
        for scale in (1, 1000):
            if numbers.min() >= 5e8 * scale and numbers.max() < 5e9 * scale:
                return (numbers // (86_400 * scale)).astype(np.int64)[codes] + _UNIX_ZERO, True
        # 1.001 is day 1001 where points separate thousands.
        numbers = np.where(numbers % 1 != 0, read_numbers(digits, ","), numbers)
        for which in np.flatnonzero((numbers % 1 != 0) | (np.abs(numbers) >= 100_000_000)):
            raise refuse(which, "which is neither a date nor a whole day number")
        if numbers.min() > 10_000 and order:
            texts = [f"{int(number):06d}" for number in numbers]
        elif np.mean([any(_readings(f"{int(n):06d}")) for n in numbers[:99] if n > 1e4] or 0) == 1:
            raise refuse(0, f"which may be a date; {_choose(table, ORDERS)}")
        else:
            return numbers.astype(np.int64)[codes], False

    readings = np.array([_readings(text) for text in texts], np.int64).reshape(-1, len(ORDERS))
    for which in np.flatnonzero(~readings.any(axis=1)):
        raise refuse(which, "which is not a date with a day, a month and a year")
    days = dict(zip(ORDERS, readings.T, strict=True))
    usual = order or max(days, key=lambda name: np.count_nonzero(days[name]))
    for which in np.flatnonzero(days[usual] == 0):
        raise refuse(which, f"which is no date with the {ORDERS[usual]}, unlike the rest")
    if order is None:
        possible = {name: found for name, found in days.items() if found.all()}
        # A day of the month that is taken for a year scatters the log over decades.
        shortest = min(np.ptp(found) for found in possible.values())
        possible = {n: found for n, found in possible.items() if np.ptp(found) < shortest + 1500}
        usual = next(iter(possible))
        for found in possible.values():
            for which in np.flatnonzero(found != days[usual]):
                one, other = (date.fromordinal(each[which]) for each in (days[usual], found))
                raise refuse(which, f"which may be {one} or {other}; {_choose(table, possible)}")
    if _half_converted(list(texts), days[usual]):
        why = "unlike the dates after the 12th of a month, so a spreadsheet may have swapped its "
        first = next(i for i, text in enumerate(texts) if re.match(r"\d{4}-", text))
        raise refuse(first, why + "day and month; export the log again with one kind of date")
    return days[usual][codes], True


def _choose(table: Table, orders: dict) -> str:
    option = table.option.format("date-order" if "--" in table.option else "date_order")
    return f"{option} as {' or '.join(orders)}"


def _compact(numbers: np.ndarray) -> bool:
    """Whether the numbers are dates without separators, such as 20250303."""
    return bool(1e6 < np.nanmedian(numbers) < 4e7)


def _half_converted(texts: list[str], days: Ints) -> bool:
    """A spreadsheet set to the other order converts what dates it can, and leaves the rest."""
    converted = np.array([bool(re.match(r"\d{4}-", text)) for text in texts])
    early = np.array([date.fromordinal(day).day <= 12 for day in days.tolist()])
    months = {date.fromordinal(day).month for day in days[converted].tolist()}
    return len(months) > 3 and not converted.all() and np.array_equal(converted, early)


def _readings(text: str) -> list[int]:
    """The date's ordinal in each of the orders, or 0 where it is no date."""
    parts = re.findall(r"\d+|[a-z]+", _FILLER.sub(" ", text))
    if len(parts) == 1 and parts[0].isdigit() and len(parts[0]) in (6, 7, 8):
        run = parts[0] if len(parts[0]) == 6 else parts[0].zfill(8)
        year_first = len(run) == 8 and _ordinal(run[:4], run[4:6], run[6:])
        parts = [run[:4], run[4:6], run[6:]] if year_first else [run[:2], run[2:4], run[4:]]
    if len(parts) != 3:
        return [0, 0, 0]
    a, b, c = parts
    if len(a) == 4 and a.isdigit():
        return [_ordinal(a, b, c)] * 3
    if a.isalpha():
        return [_ordinal(c, a, b)] * 3
    if b.isalpha():
        return [_ordinal(c, b, a)] * 2 + [_ordinal(a, b, c) or _ordinal(c, b, a)]
    return [_ordinal(c, b, a), _ordinal(c, a, b), _ordinal(a, b, c)]


def _ordinal(year: str, month: str, day: str) -> int:
    if month.isalpha() and len(month) >= 3:
        named = (n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(month))
        month = str(next(named, 0))
    with suppress(ValueError, OverflowError):
        full = int(year) + (0 if len(year) != 2 else 2000 if int(year) < 70 else 1900)
        if 1900 <= full < 2200:
            return date(full, int(month), int(day)).toordinal()
    return 0
