"""From a file or DataFrame to a `SalesLog`, with a note on every row that is left out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.advice.log.days import ORDERS, read_days
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.advice.log.tidying import added_up, tidied
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.tables.numerals import MISSING
from abm_bandits.tables.table import Table, read_table
from abm_bandits.viz.wording import counted, listed

# "sales" alone is no name for units: in many tills it is money.
COLUMNS = {
    "day": ("day", "date", "timestamp", "datetime"),
    "location": ("location", "stall", "store", "shop", "site", "outlet", "branch"),
    "price": ("price", "unit price"),
    "bought": ("bought", "purchased"),
    "offers": ("offers",),
    "sales": ("sales",),
    "units": ("units", "units sold", "quantity", "qty"),
}
_KINDS = (("offers", "sales"), ("bought",), ("units",))
MAX_LOCATIONS = 10_000
_TOTAL = r"(?:.*\W)?(?:sub-? ?|grand ?)?totals?(?:\W.*)?|sum:?"
_ANSWERS = dict.fromkeys(("yes", "y", "true", "t"), "1") | dict.fromkeys(
    ("no", "n", "false", "f"), "0"
)


def read_log(
    source: str | PathLike[str] | pd.DataFrame,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    new_locations: Sequence[str] = (),
    **reading: Any,
) -> SalesLog:
    """Read `day, location, price` and `bought`, `offers, sales` or `units`.

    `columns` maps those names to the log's own. The other options are those of `read_table`.
    """
    if date_order not in (None, *ORDERS):
        raise unknown("date order", date_order, ORDERS)
    columns = dict(columns or {})
    for role in columns.keys() - COLUMNS.keys():
        raise unknown("kind of column", role, COLUMNS)
    table = read_table(source, [*chain(*COLUMNS.values()), *columns.values()], **reading)
    found = _find_columns(table, columns)
    table = _without_totals(table, found)
    location, names, merged = _locations(table, found["location"], new_locations)
    if not names:
        fix = table.option.format("new-location" if "--" in table.option else "new_locations")
        names, merged = ["all locations"], [f"The log names no location yet; to name one, {fix}."]
    price = table.numbers(found["price"], required=False)
    offers, sales = _outcomes(table, found)

    refund = (sales < 0) | ((price < 0) & (sales > 0))
    empty = ~refund & (np.isnan(sales + offers) | (np.isnan(price) & (sales == 0)))
    free = ~refund & ~empty & (price == 0)
    idle = ~refund & ~empty & ~free & (offers == 0) & (sales == 0)
    kept = ~(refund | empty | free | idle)
    _refuse(table, kept & ~((price >= 1e-6) & (price < 1e12)), "{} is no price", found["price"])
    if "offers" in found:
        _refuse(table, kept & (offers < 0), "{} is below 0", found["offers"])
        _refuse(table, kept & (sales > offers), "{} is more than the offers", found["sales"])
    notes = [*table.notes, *merged]
    for rows, what in (
        (refund, "of refunds, which say nothing of demand on their day"),
        (empty, "with no sales figure or price"),
        (free, "with a price of 0"),
        (idle, "with no offers"),
    ):
        notes += _left_out(table, rows, what)

    if not kept.all():
        table = table.rows(kept)
    day, dated = read_days(table, found["day"], date_order)
    entries = (location[kept], day, price[kept], offers[kept], sales[kept])
    log = added_up(SalesLog(names, *entries, "units" not in found, dated, table.name, (*notes,)))
    if "bought" not in found and len(log) < len(table):
        shared = counted(len(table) - len(log), "row")
        log = log.noting(f"Added {shared} to another of the same location, day and price.")
    return tidied(_of_one_product(log, table))


def _find_columns(table: Table, given: dict[str, str]) -> dict[str, str]:
    found = {role: table.column(name) for role, name in given.items()}
    for role, names in COLUMNS.items():
        if role not in found and (name := table.find(*names)) and name not in found.values():
            found[role] = name
    # Beside a date, a column called "day" holds the day of the week or of the month.
    if "day" not in given and (name := table.find("date")) and name not in found.values():
        found["day"] = name
    for role in ("day", "location", "price"):
        if role not in found:
            raise _missing(table, role)
    if "offers" in found and "sales" not in found:
        if not (sold := found.get("bought") or found.get("units")):
            raise _missing(table, "sales")
        found["sales"] = sold
    kinds = [kind for kind in _KINDS if found.keys() >= set(kind)]
    if not kinds:
        raise _missing(table, "units", "'bought', 'offers' and 'sales', or 'units'")
    kind = next((kind for kind in kinds if given.keys() & set(kind)), kinds[0])
    return {role: found[role] for role in ("day", "location", "price", *kind)}


def _missing(table: Table, role: str, what: str = "") -> InputError:
    example = f"{role}=NAME" if "--" in table.option else f"{{{role!r}: NAME}}"
    return InputError(
        f"{table.name} has no column {what or repr(role)}; its columns are "
        f"{listed(table.columns)}; {table.option.format('columns')} as {example}"
    )


def _without_totals(table: Table, found: dict[str, str]) -> Table:
    """Drop totals and subtotals. A place called Total has a day and a price, and is no sum."""
    day, location, price, *_, sold = (table.text(name, required=False) for name in found.values())
    undated, unpriced = (day == "").to_numpy(bool), (price == "").to_numpy(bool)
    called = _says_total(location)
    totals = _says_total(day) | _says_total(price) | (called & (undated | unpriced))
    unnamed = undated & (location == "").to_numpy(bool)
    if unnamed.any():
        others = table.rows(unnamed).cells
        totals[unnamed] |= np.any([_says_total(cells) for _, cells in others.items()], axis=0)
        # Some people leave the sum at the foot of a column unlabelled, or end with a remark.
        foot = np.arange(len(table)) >= len(table) - np.argmin(unnamed[::-1])
        totals |= foot & (unpriced | (sold == "").to_numpy(bool))
    if (suspects := called & ~totals).any():
        rest = table.rows(~totals)
        amount = pd.Series(_amounts(rest, str(sold.name)))
        own = called[~totals]
        days = day.to_numpy()[~totals]
        sums = (amount * ~own).groupby(days).transform("sum")
        if np.allclose(amount[own], sums[own]):
            totals |= suspects
    if not totals.any():
        return table
    notes = (*table.notes, *_left_out(table, totals, "of totals"))
    return replace(table.rows(~totals), notes=notes)


def _says_total(cells: pd.Series) -> Array:
    # Searching the distinct cells first is quicker, unless nearly all differ, as time stamps do.
    repetitive = len(cells) > 10_000 and cells.head(10_000).nunique() < 5000
    if repetitive and not _says_total(pd.Series(cells.unique())).any():
        return np.zeros(len(cells), bool)
    return cells.str.fullmatch(_TOTAL, case=False).to_numpy(bool, copy=True)


def _locations(table: Table, column: str, new: Sequence[str]) -> tuple[Ints, list[str], list[str]]:
    """Each row's location, the names in natural order, and notes on spellings taken as one."""
    codes, spellings = table.text(column).factorize()
    if len(spellings) > MAX_LOCATIONS:
        raise InputError(
            f"{table.name} has {len(spellings):,} locations, and the limit is {MAX_LOCATIONS:,}"
        )
    written = [*spellings, *filter(None, map(str.strip, new))]
    keys = [" ".join(name.split()).casefold() for name in written]
    usual: dict[str, str] = {}
    for place in np.argsort(-np.bincount(codes, minlength=len(written)), kind="stable"):
        usual.setdefault(keys[place], written[place])
    ranks = {key: rank for rank, key in enumerate(sorted(usual, key=_naturally))}
    others = [f"{n!r} as {usual[k]!r}" for n, k in zip(written, keys, strict=True) if n != usual[k]]
    notes = [f"Read {listed(others, 5)}."] if others else []
    return np.array([ranks[key] for key in keys], np.int64)[codes], [usual[k] for k in ranks], notes


def _naturally(name: str) -> tuple[list[str], str]:
    """Sorts stall 2 before stall 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name


def _outcomes(table: Table, found: dict[str, str]) -> tuple[Floats, Floats]:
    """Each row's offers (1 where they are not counted) and sales."""
    role = list(found)[-1]
    sales = _amounts(table, found[role]) if role == "bought" else table.numbers(found[role], False)
    offers = table.numbers(found["offers"], False) if "offers" in found else np.ones(len(table))
    for name, values in ((role, sales), ("offers", offers)):
        if name in found:
            _refuse(table, np.abs(values) > 1e12, "{} is too large", found[name])
            if name == "bought":
                wrong = np.isfinite(values) & ~np.isin(values, (-1, 0, 1))
                _refuse(table, wrong, "{} is not 1 or 0, yes or no", found[name])
            elif name != "units":
                _refuse(table, values % 1 > 0, "{} is not a whole number", found[name])
    return offers, sales


def _amounts(table: Table, column: str) -> Floats:
    """A column of numbers, in which yes and no stand for 1 and 0."""
    codes, spellings = table.text(column, required=False).factorize()
    words = [_ANSWERS.get(s.lower(), "" if s.lower() in MISSING else s) for s in spellings]
    cells = table.cells.assign(**{column: pd.array(words, spellings.dtype).take(codes)})
    return replace(table, cells=cells).numbers(column, required=False)


def _refuse(table: Table, wrong: Array, message: str, column: str | None = None) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        if column:
            message = message.format(f"{column} is {table.text(column, False).iloc[row]!r}, which")
        raise table.error(row, message)


def _left_out(table: Table, rows: Array, what: str) -> list[str]:
    lines = table.lines[rows]
    word = ("line" if table.separator else "row") + "s" * (len(lines) > 1)
    note = f"Left out {counted(len(lines), 'row')} {what} ({word} {listed(lines, 5)})."
    return [note] if len(lines) else []


def _of_one_product(log: SalesLog, table: Table) -> SalesLog:
    """Prices of different goods on one day would pass for a test of one good's price."""
    column = table.find("product", "item", "sku")
    if column is None or len(products := table.text(column, required=False).unique()) < 2:
        return log
    if len(log.main) < len(log):
        raise InputError(
            f"{table.name} lists several products in {column!r} ({listed(products, 5)}); "
            "keep the rows of one, or remove that column if they are all one product"
        )
    return log.noting(f"Took every {column} ({listed(products, 5)}) as the same product.")
