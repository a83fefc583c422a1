"""Adding up a log's rows, and what to do about gaps and about days with several prices."""

from dataclasses import replace

import numpy as np

from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.viz.wording import counted, listed

MAIN_SHARE = 0.8
"""Where one price takes this share of a day's units, the other prices are odd discounts."""


def added_up(rows: SalesLog) -> SalesLog:
    """One entry for each location, day and price, from rows in any order."""
    if not len(rows):
        return rows
    # Rounding joins 12.1 with the 12.100000000000001 that a spreadsheet's formula gives.
    rows = replace(rows, price=rows.price.round(9))
    prices = np.unique(rows.price)
    day = rows.day - rows.day.min()
    key = (rows.location * (day.max() + 1) + day) * len(prices) + prices.searchsorted(rows.price)
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    return replace(
        rows.entries(order[starts]),
        exposure=np.add.reduceat(rows.exposure[order], starts),
        sales=np.add.reduceat(rows.sales[order], starts),
    )


def tidied(log: SalesLog) -> SalesLog:
    if not len(log):
        return log
    log = log.noting(*_gaps(log))
    return log if log.has_offers else _share_days(log)


def _gaps(log: SalesLog) -> list[str]:
    location, day = log.location[log.main], log.day[log.main]
    skipped = np.where(np.diff(location) == 0, np.diff(day) - 1, 0)
    notes = []
    if gaps := int(np.count_nonzero(skipped)):
        where = [
            f"{log.names[location[gap]]} from {log.spell(day[gap] + 1)}"
            for gap in np.argsort(-skipped, kind="stable")[: min(3, gaps)]
        ]
        notes.append(
            f"Took {counted(int(skipped.sum()), 'day')} in {counted(gaps, 'gap')} "
            f"as closed, not as days without a sale (the longest: {'; '.join(where)})."
        )
    last = np.diff(location, append=-1) != 0
    if len(quiet := location[last & (day < log.next_day - 14)]):
        names = listed((log.names[place] for place in quiet), 5)
        notes.append(f"The last two weeks of the log have no row for {names}.")
    return notes


def _share_days(log: SalesLog) -> SalesLog:
    """Units at a price mean little without the time for which it stood, which tills do not log."""
    prices_that_day = np.bincount(log.opening)[log.opening]
    mixed, is_main = prices_that_day > 1, np.zeros(len(log), bool)
    is_main[log.main] = True
    dominated = log.total(log.sales * mixed * is_main) >= MAIN_SHARE * log.total(log.sales * mixed)
    seldom = log.total(mixed & is_main) < log.days_open / 2
    odd = mixed & dominated[log.location]
    unclear = mixed & ~odd & seldom[log.location]
    shared = mixed & ~odd & ~unclear
    notes = []
    for entries, text in (
        (odd, "Left out the odd sales at another price than the day's main one on {}."),
        (unclear, "Left out {} with several prices, since the time at each is not known."),
        (shared, "Assumed that each price stood equally long on {} with several prices."),
    ):
        if days := int(np.count_nonzero(entries & is_main)):
            names = [log.names[place] for place in np.unique(log.location[entries])]
            notes.append(text.format(f"{counted(days, 'day')} at {listed(names, 5)}"))
    log = replace(log, exposure=np.where(shared, 1 / prices_that_day, 1.0))
    return log.entries(~unclear & (is_main | ~odd)).noting(*notes)
