"""From a file or DataFrame to a `SalesLog`, with a note on every row that is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.advice.log import fields, tills
from abm_bandits.advice.log.columns import (
    find_columns,
    known_headers,
    promotions,
)
from abm_bandits.advice.log.gaps import MISSING_DAYS, with_gaps_filled
from abm_bandits.advice.log.sales import Layout, SalesLog
from abm_bandits.advice.log.tidying import (
    added_up,
    at_list_prices,
    find_period,
    to_the_cent,
    with_discounts,
    with_shared_days,
)
from abm_bandits.core.arrays import Array, Floats
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.core.words import counted, listed
from abm_bandits.tables.days import ORDERS, Days, read_days
from abm_bandits.tables.faults import Faults, left_out
from abm_bandits.tables.table import Table, key, read_table


@stage("Reading the sales")
def read_log(
    source: str | PathLike[str] | pd.DataFrame,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    new_locations: Sequence[str] = (),
    controls: Sequence[str] = (),
    missing_days: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> SalesLog:
    """Read a log. `columns` maps roles to its own names, and `options` are for `read_table`."""
    if date_order not in (None, *ORDERS):
        raise unknown("date order", date_order, ORDERS)
    if missing_days not in (None, *MISSING_DAYS):
        raise unknown("meaning of missing days", missing_days, MISSING_DAYS)
    given, options = dict(columns or {}), options | {"encoding": encoding or "UTF-8"}
    table, exported = tills.from_export(read_table(source, known_headers(given), **options))
    usual = {role: name for role, name in exported.items() if table.find(name)}
    found = find_columns(table, usual | given)
    table = tills.without_totals(table, found)
    promoted = promotions(table, found)
    named = [table.column(name) for name in controls]
    for name in set(named) & set(found.values()):
        raise InputError(f"{name!r} is already read as part of the log, so it cannot be a control")
    kinds = fields.find_controls(table, list(dict.fromkeys(promoted + named)))
    layout = Layout(found, kinds, tuple(promoted), date_order, options)
    new = [*filter(None, map(str.strip, new_locations))]
    rows, table = _read_rows(table, layout, new)
    if exported:
        rows = with_discounts(rows, tills.discounts(table))

    log = added_up(rows)
    if log.period == "test" and len(log) < len(rows):
        raise table.missing("day")
    single_sales = bool(exported) or len(rows) > 1.2 * len(log)
    if not exported:
        _refuse_mixtures(rows, log, table)
    if not log.has_offers and (exported or "takings" in found):
        log = added_up(at_list_prices(rows, tills.with_options(table)))
    elif "bought" not in found and len(log) < len(rows):
        shared = counted(len(rows) - len(log), "row")
        log = log.noting(f"Added {shared} to another of the same location, day and price.")
    if not len(log) or log.period == "test":
        return log
    return with_gaps_filled(with_shared_days(log), single_sales, missing_days, table.hint)


def _read_rows(table: Table, layout: Layout, new: list[str]) -> tuple[SalesLog, Table]:
    """An entry for each usable row, in the file's order, and those rows."""
    faults, found = Faults(table), layout.columns
    offers, sales = _outcomes(faults, found)
    money = found.get("price") or found["takings"]
    price = faults.numbers(money)
    sold = np.where(sales == 0, np.nan, sales)
    price = price / sold if "takings" in found else price
    price = to_the_cent(price) if "takings" in found else price

    refund = (sales < 0) | ((price < 0) & (sales > 0))
    unsold = np.isnan(price) & (sales == 0)
    reasons = {
        "of refunds, which say nothing of demand on their day": refund,
        "with no sales figure": np.isnan(sales + offers),
        "with a price of 0": price == 0,
        "with no offers": (offers == 0) & (sales == 0),
    }
    skipped, notes = np.zeros(len(table), bool), [*table.notes]
    for what, which in reasons.items():
        notes += left_out(table, which & ~skipped & ~faults.bad, what)
        skipped |= which & ~faults.bad
    faults.bad |= skipped  # So that nothing else is held against them.
    faults.add(~unsold & ~(price >= 1e-6), money, "which is no price")
    if "offers" in found:
        faults.add(offers < 0, found["offers"], "which is below 0")
        faults.add(sales > offers, found["sales"], "which is more than the offers")
    named = np.ones(len(table), bool)
    for column in filter(None, map(found.get, ("location", "product"))):
        named &= (table.text(column, required=False) != "").to_numpy(bool)
        faults.add(~named, column, "")
    days = Days(np.ones(len(table), np.int64), False, "test")
    if "day" in found:
        days = read_days(faults, found["day"], layout.date_order)
    controls = fields.read_controls(faults, layout.controls)
    sold_out = fields.read_sold_out(faults, found, sales)
    cost = _costs(table, found, price, sold)
    kept = ~faults.bad
    faults.bad &= ~skipped
    notes += faults.notes()

    # A row with a name but no sales announces a location.
    named &= ~faults.bad
    series, products, locations, merged = _series(table.rows(named), found, new)
    series, day = series[kept[named]], days.day[kept]
    entries = price[kept], offers[kept], sales[kept], cost[kept], sold_out[kept]
    rows = SalesLog(
        products,
        locations,
        series,
        day,
        *entries,
        guessed=np.zeros(len(day), bool),
        controls=controls[kept],
        has_offers="units" not in found,
        dated=days.dated,
        period=days.period or find_period(series, day),
        source=table.name,
        currency=fields.currency(table, money),
        layout=replace(layout, date_order=days.order),
        notes=(*notes, *merged),
    )
    return _priced(rows, table.rows(kept))


def _priced(rows: SalesLog, table: Table) -> tuple[SalesLog, Table]:
    """A period that sold nothing may have no price. It is known if those around it agree."""
    if not np.isnan(rows.price).any():
        return rows, table
    order = np.argsort(rows.day, kind="stable")
    own = pd.Series(rows.price[order], order).groupby(rows.series[order])
    before, after = own.ffill(), own.bfill()
    price = before.fillna(after).mask((before - after).abs() > 0).sort_index().to_numpy()
    known = np.isfinite(price)
    rows = replace(rows, price=price).noting(*left_out(table, ~known, "with no price"))
    return rows.entries(known), table.rows(known)


def _series(
    table: Table, found: dict[str, str], new: list[str]
) -> tuple[Array, list[str], list[str], list[str]]:
    """Each row's series, each series' product and location, and notes."""
    place, places, notes = fields.read_names(table, found.get("location"), "location", new)
    item, items, more = fields.read_names(table, found.get("product"), "product")
    if not places:
        fix = table.hint("new_location" if "--" in table.option else "new_locations")
        places, notes = ["all locations"], [f"The log names no location yet; to name one, {fix}."]
    items, pair = items or ["all products"], item * len(places) + place
    fresh = np.setdiff1d(np.arange(len(places)), place)
    pairs = np.union1d(pair, np.add.outer(np.arange(len(items)) * len(places), fresh))
    products, locations = np.divmod(pairs, len(places))
    names = [items[i] for i in products], [places[i] for i in locations]
    return pairs.searchsorted(pair), *names, notes + more


def _outcomes(faults: Faults, found: dict[str, str]) -> tuple[Floats, Floats]:
    """Each row's exposure (1 where it is not counted) and sales."""
    exposure = np.ones(len(faults.table))
    if "bought" in found:
        sales, garbled = faults.table.flags(found["bought"])
        wrong = garbled | (np.isfinite(sales) & ~np.isin(sales, (-1, 0, 1)))
        faults.add(wrong, found["bought"], "which is not 1 or 0, yes or no")
    elif "offers" in found:
        exposure, sales = faults.numbers(found["offers"]), faults.numbers(found["sales"])
        for role, values in (("sales", sales), ("offers", exposure)):
            faults.add(values % 1 > 0, found[role], "which is not a whole number")
    else:
        sales = faults.numbers(found["units"])
        if key(found["units"]) == "logmove":  # As scanner data sets are published.
            sales = np.exp(sales.clip(max=27)).round(2)
        if "days" in found:
            exposure = faults.numbers(found["days"])
            faults.add(exposure <= 0, found["days"], "which is not above 0")
    return exposure, sales


def _costs(table: Table, found: dict[str, str], price: Floats, sold: Floats) -> Floats:
    if "cost" not in found:
        return np.full(len(table), np.nan)
    cost = table.readable_numbers(found["cost"])[0]
    # A cost that is mostly above the price, but not when shared out, is that of the whole row.
    several = (sold > 1) & np.isfinite(cost)
    whole = several & (cost > price) & (cost / sold < price) & (cost / sold > price / 20)
    return np.where(cost >= 0, cost / sold if whole.sum() > several.sum() / 2 else cost, np.nan)


def _refuse_mixtures(rows: SalesLog, log: SalesLog, table: Table) -> None:
    """Prices of different goods on one day would pass for a test of one good's price."""
    if log.has_offers or len(log) < 1.5 * len(log.main) or len(log.main) < 5:
        return
    used = {*log.layout.columns.values(), *(name for name, _ in log.layout.controls)}
    price = np.log(rows.price / log.usual_price[rows.series])
    for column in (name for name in table.columns if name not in used):
        codes, kinds = table.text(column, required=False).factorize()
        if 1 < len(kinds) <= len(rows) / 5 and np.isnan(table.readable_numbers(column)[0]).all():
            explained = np.bincount(codes, price) ** 2 @ (1 / np.bincount(codes))
            if explained > (0.25 + len(kinds) / len(rows)) * (price @ price):
                raise InputError(
                    f"{table.name} has several prices on one day, which go with its column "
                    f"{column!r} ({listed(kinds, 3)}); {table.naming('product', column)} or as "
                    "the location, or remove that column if it is neither"
                )
