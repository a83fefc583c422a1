"""From a file or DataFrame to the rows of an experiment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.core.arrays import Array, Floats, Ints, offsets
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.effects.columns import HEADERS, LogColumns
from abm_bandits.effects.objections import objection
from abm_bandits.effects.rows import Rows
from abm_bandits.learners.batch import SCOPES
from abm_bandits.networks.links import links_among
from abm_bandits.networks.network import Network
from abm_bandits.networks.read.imported import read_network
from abm_bandits.tables.days import ORDERS
from abm_bandits.tables.table import read_table


@dataclass(frozen=True, eq=False)
class Experiment:
    """A log as it was understood."""

    rows: Rows
    arms: Array
    """Each arm as the log's column `arm` has it."""
    arm_names: list[str]
    clusters: Array
    cluster_names: Array
    prices: Floats | None
    scope: str
    days: int
    last_days: Array
    """The last day of each round."""
    has_network: bool
    objection: str
    """Why the log cannot be analysed as it stands, if it cannot."""
    notes: list[str]


@stage("Reading the log")
def read_experiment(
    source: str | PathLike[str] | pd.DataFrame,
    network: Any,
    scope: str | None,
    hold_days: int,
    chances: Mapping[Any, float] | None,
    columns: Mapping[str, str],
    date_order: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Experiment:
    if scope not in (None, *SCOPES):
        raise unknown("scope", scope, SCOPES)
    if date_order not in (None, *ORDERS):
        raise unknown("date order", date_order, ORDERS)
    if not isinstance(hold_days, int) or hold_days < 1:
        raise InputError(f"hold_days must be a whole number from 1, not {hold_days!r}")
    for role in columns.keys() - HEADERS.keys():
        raise unknown("kind of column", role, HEADERS)
    wanted = [*(name for names in HEADERS.values() for name in names), *columns.values()]
    table = read_table(source, wanted, encoding=encoding or "UTF-8", **options).without_totals()
    log = LogColumns(table, columns)
    if network is not None and not isinstance(network, Network):
        network = read_network(network, clusters=1 if "cluster" in log.found else None)

    day, dated = log.days("day", date_order)
    decided = day - (day - day.min()) % hold_days
    if "decision_day" in log.found:
        decided = log.days("decision_day", date_order)[0]
    days, first, day = np.unique(day, return_index=True, return_inverse=True)
    for row in np.flatnonzero(decided != decided[first][day])[:1]:
        raise table.error(row, "the decisions that hold on one day must be made on one day")
    turn = np.cumsum(np.diff(decided[first], prepend=decided[first[0]]) != 0)

    arm, arms, arm_names, given = log.arms(chances)
    unit, network = log.units(network, day)
    cluster, clusters, cluster_names = log.clusters(unit, network, scope)
    deciders = {"g1": 0 * unit, "c1": cluster, "cm": cluster, "iid": unit}
    if "unit" not in log.found:
        deciders["iid"] = np.arange(len(unit))
    if scope is None and "decision" in log.found:
        decider = log.codes("decision")
        scope = next((own for own in SCOPES[1:] if _same(decider, deciders[own], day)), "iid")
    elif scope is None:
        scope = next((own for own in SCOPES[1:] if _same(arm, deciders[own], day)), "iid")
        log.notes.append("The scope was not given, so it was told from the arms.")
        decider = deciders[scope]
    else:
        decider = deciders[scope]

    order, day_start = np.argsort(day, kind="stable"), offsets(np.bincount(day))
    me: Ints = np.zeros(0, np.uint32)
    other = me
    if network is not None:
        me, other, *_ = links_among(replace(network, weight=None), unit[order], day_start)
    start = day_start[offsets(np.bincount(turn))]
    decision = np.unique_inverse(turn[day] * (decider.max() + 1) + decider)[1]
    own = (each[order] for each in (unit, cluster, decision, arm, log.outcomes(), given))
    rows = Rows._make([start, np.zeros(len(start) - 1, np.int64), *own, me, other])
    last_days: Array = days[np.cumsum(np.bincount(turn)) - 1]
    if dated:
        last_days = np.datetime64("0001-01-01") + (last_days - 1)
    in_order = LogColumns(table.rows(order), columns)
    return Experiment(
        rows,
        *(arms, arm_names, clusters, cluster_names, log.prices(arm, arm_names)),
        *(scope, len(days), last_days, network is not None),
        objection(rows, in_order, scope, decider[order], arm_names, network is not None),
        log.notes,
    )


def _same(values: Ints, decider: Ints, day: Ints) -> bool:
    """Whether all the rows of each decider and day have one value."""
    group = pd.factorize(day * (decider.max() + 1) + decider)[0]
    some = np.empty(group.max() + 1, values.dtype)
    some[group] = values
    return np.array_equal(some[group], values)
