"""`advise`: what to charge next, from a sales log."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from abm_bandits.advice.fit.candidates import (
    Rules,
    find_candidates,
    within_reach,
    without_rare_prices,
)
from abm_bandits.advice.fit.choosing import choose_prices, suitable_learner
from abm_bandits.advice.fit.outlook import find_outlooks
from abm_bandits.advice.log.reading import read_log
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.advice.output.result import Advice
from abm_bandits.core.errors import InputError
from abm_bandits.core.interrupts import interruptible


@interruptible
def advise(
    sales: str | PathLike[str] | pd.DataFrame | SalesLog,
    prices: Sequence[float] | None = None,
    learner: Any = None,
    *,
    unit_cost: float = 0.0,
    max_change: float | str | None = None,
    hold_days: int = 1,
    one_price: bool = False,
    seed: int = 0,
    new_locations: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
) -> Advice:
    """Advise on the next day's prices from a CSV file, an xlsx file or a DataFrame.

    The log has `day, location, price` and one of `bought`, `offers, sales` or `units`; `columns`
    maps those names to its own. `prices` are the candidates, by default those in the log.
    `max_change` is an amount, or a share such as "10%". Nothing is written until you ask.

    >>> log = pd.DataFrame({"day": range(1, 31), "location": "Pier", "price": [10, 12] * 15})
    >>> advice = advise(log.assign(offers=100, sales=[50, 20] * 15))
    >>> advice.prices
    {'Pier': 10.0}
    """
    asked = {"prices": prices, "unit_cost": unit_cost, "max_change": max_change}
    rules = Rules.parse(asked | {"hold_days": hold_days, "one_price": one_price, "seed": seed})
    rules.reach(1)
    spec, scope = suitable_learner(learner, one_price)
    if isinstance(sales, SalesLog):
        log = sales
    elif isinstance(sales, str | PathLike | pd.DataFrame):
        added = [new_locations] if isinstance(new_locations, str) else [*map(str, new_locations)]
        reading = {"separator": separator, "decimal": decimal, "sheet": sheet}
        log = read_log(sales, columns, date_order, added, **reading)
    else:
        raise InputError(f"give the sales as a path or a DataFrame, not {type(sales).__name__}")

    log, shared = without_rare_prices(log, rules), scope in ("g1", "c1")
    menus, notes = find_candidates(log, rules, shared)
    if not shared:
        pairs = zip(menus, log.standing()[0], strict=True)
        reached = [within_reach(menu, today, rules) for menu, today in pairs]
        if any(set(new) != set(old) for new, old in zip(reached, menus, strict=True)):
            notes.append("Ruled out the candidates that no steps of the largest change lead to.")
        menus = reached
    log = log.noting(*notes)
    outlooks, overall = find_outlooks(log, menus, rules.unit_cost, shared)
    guides = [overall] * len(outlooks) if overall else outlooks
    choices = choose_prices(log, guides, spec, scope, rules)
    return Advice(log, rules, spec, outlooks, overall, choices)
