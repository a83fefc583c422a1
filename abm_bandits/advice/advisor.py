"""`advise`: what to charge next, from a sales log."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.advice.fit.analysis import analyse
from abm_bandits.advice.fit.candidates import Rules, find_candidates
from abm_bandits.advice.fit.choosing import choose_prices, suitable_learner
from abm_bandits.advice.fit.projection import together
from abm_bandits.advice.log.reading import read_log
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.advice.output.result import Advice
from abm_bandits.core.errors import InputError
from abm_bandits.core.interrupts import interruptible
from abm_bandits.core.progress import stage


@interruptible
@stage("Working out the advice")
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
    controls: Sequence[str] = (),
    market_price: bool | None = None,
    missing_days: str | None = None,
    columns: Mapping[str, str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Advice:
    """Advise on the next prices from a file of sales or a DataFrame.

    The log has `day`, `price` and one of `units`, `bought` or `offers, sales`, and may have
    `location`, `product`, `cost` and more; `columns` maps those names to its own. `controls` are
    other columns that move sales. `prices` are the candidates, by default those in the log.
    `max_change` is an amount, or a share such as "10%". Nothing is written until you ask.

    >>> log = pd.DataFrame({"day": range(1, 31), "location": "Pier", "price": [10, 12] * 15})
    >>> advice = advise(log.assign(offers=100, sales=[50, 20] * 15))
    >>> advice.prices
    {'Pier': 10.0}
    """
    asked = {"prices": prices, "unit_cost": unit_cost, "max_change": max_change, "seed": seed}
    rules = Rules.parse(
        asked | {"hold_days": hold_days, "one_price": one_price, "market_price": market_price}
    )
    rules.reach(1)
    spec, scope = suitable_learner(learner, one_price)
    if isinstance(sales, SalesLog):
        log = sales
    elif isinstance(sales, str | PathLike | pd.DataFrame):
        reading = {"separator": separator, "decimal": decimal, "sheet": sheet, "encoding": encoding}
        added, named = _names(new_locations), _names(controls)
        log = read_log(sales, columns, date_order, added, named, missing_days, **reading)
    else:
        raise InputError(f"give the sales as a path or a DataFrame, not {type(sales).__name__}")

    shared = scope in ("g1", "c1")
    costs = np.full(len(log.locations), rules.unit_cost) if rules.unit_cost else log.latest_cost
    menus, notes = find_candidates(log, rules, costs, shared)
    analysis = analyse(log.noting(*notes), menus, costs, market_price)
    overall, choices = {}, []
    for product, places in log.ranges.items():
        guides = analysis.outlooks[places.start : places.stop]
        if shared:
            overall[product] = together(guides)
            guides = [overall[product]] * len(guides)
        choices += choose_prices(log.of(product), guides, spec, scope, rules, log.next_day)
    return Advice(analysis, rules, spec, overall, choices)


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [*map(str, given)]
