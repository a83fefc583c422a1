"""The last fifth of a log, forecast from the rest, against each series' plain mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm_bandits.advice.fit.model import Z, fit_demand, forecast
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.progress import stage

HELD_OUT, SHORTEST = 0.2, 10
"""The share of the periods that is forecast, and the fewest periods that a log needs for it."""
TIE = 0.05
"""Errors that differ by less than this share are as good as each other."""
TRUST = 10
"""With this many periods forecast, their misses count as much as the model's own intervals."""


@dataclass(frozen=True, eq=False)
class Backtest:
    periods: pd.DataFrame
    """By day, the units of all series: `sold`, the `forecast` and the plain `mean`."""
    error: float
    mean_error: float
    """By how much the forecasts of single series and periods missed, as a share of the sales."""
    lost: frozenset[str]
    """The products for which the mean did better, by more than luck."""
    lost_overall: bool
    widen: float
    """By how much the model's intervals must be widened to hold 90% of what was sold."""


@stage("Testing the forecasts on past days")
def run_backtest(log: SalesLog) -> Backtest | None:
    """None if the log is too short."""
    days = np.unique(log.day)
    if len(days) < SHORTEST:
        return None
    late = log.day >= days[round((1 - HELD_OUT) * len(days))]
    past = log.entries(~late)
    future = log.entries(late & (past.periods_open > 0)[log.series])
    # Sales that ran out of stock are not the demand that was forecast.
    scored = ~future.sold_out
    if not future.sales[scored].any():
        return None
    expected = forecast(fit_demand(past), past, future).sales(future.exposure, log.has_offers)
    middle, low, high = expected[:, scored]
    future = future.entries(scored)
    mean = past.total(past.sales)[future.series] / past.total(past.exposure)[future.series]
    rows = pd.DataFrame({"sold": future.sales, "forecast": middle, "mean": mean * future.exposure})
    misses = rows[["forecast", "mean"]].sub(rows.sold, axis=0).abs()
    product = np.array(log.products, object)[future.series]
    overall = _lost(misses.groupby(future.day).sum())
    lost = frozenset(
        str(name)
        for name, own in misses.groupby([product, future.day]).sum().groupby(level=0)
        if _lost(own) or (overall and own["forecast"].sum() > own["mean"].sum())
    )

    reach = np.where(future.sales > middle, high - middle, middle - low)
    needed = np.quantile(np.abs(future.sales - middle) / np.maximum(reach, 1e-9), 0.9)
    periods = rows.groupby(future.day).sum()
    widen = np.clip(needed, 0.5, 3) ** (len(periods) / (len(periods) + TRUST))
    error, mean_error = misses.sum() / future.sales.sum()
    return Backtest(periods, error, mean_error, lost, overall, widen)


def _lost(misses: pd.DataFrame) -> bool:
    """Where demand is steady the mean is the right forecast, and a good model only ties with it."""
    worse = misses["forecast"] - misses["mean"]
    if len(worse) < 2 or worse.sum() <= TIE * misses["mean"].sum():
        return False
    return bool(worse.mean() > (Z + 2 / len(worse)) * worse.sem())
