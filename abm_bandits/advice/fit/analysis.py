"""All that a log shows: the fitted demand, its backtest, and each series' outlook."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm_bandits.advice.fit.backtest import Backtest, run_backtest
from abm_bandits.advice.fit.model import Demand, below_zero, fit_demand, forecast
from abm_bandits.advice.fit.outlook import Evidence, Outlook
from abm_bandits.advice.fit.prices import PriceBook
from abm_bandits.advice.fit.projection import (
    Projection,
    follows_demand,
    ordinary_rows,
    without_sales,
)
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Floats
from abm_bandits.core.streams import stream


@dataclass(frozen=True, eq=False)
class Analysis:
    log: SalesLog
    demands: dict[str, Demand]
    backtest: Backtest | None
    outlooks: list[Outlook]

    def predict(self, plans: SalesLog) -> Floats:
        """Rows of the units to expect in each plan, and the two ends of their 90% interval."""
        volume = np.array([each.volume for each in self.outlooks])[plans.series]
        exposure = np.where(np.isnan(plans.exposure), volume, plans.exposure)
        if not self.demands:
            return np.full((3, len(plans)), np.nan)
        widen = self.backtest.widen if self.backtest else 1.0
        return forecast(self.demands, self.log, plans).sales(exposure, self.log.has_offers, widen)

    def elasticities(self) -> pd.DataFrame:
        """Over each series' own prices. Where those follow demand, it is only the prior belief."""
        log, rows = self.log, []
        for product, demand in self.demands.items():
            for place in np.flatnonzero(demand.log.periods_open).tolist():
                outlook = self.outlooks[log.ranges[product][place]]
                mean, sd = demand.local_slope(place)
                if outlook.obstacle == Evidence.DEMAND:
                    mean, sd = demand.belief[0], np.sqrt(demand.belief[1])
                slopes = below_zero(mean, sd, np.array([0.5, 0.05, 0.95]))
                own = demand.log.slices[place]
                sold = demand.log.sales[own].sum() / demand.log.exposure[own].sum()
                slopes *= 1 - sold * log.has_offers  # From the slope of the log-odds.
                rows.append((product, demand.log.locations[place], *slopes, str(outlook.evidence)))
        names = ["product", "location", "elasticity", "low", "high", "evidence"]
        return pd.DataFrame(rows, columns=names)


def analyse(
    log: SalesLog, menus: list[Floats], costs: Floats, market_price: bool | None
) -> Analysis:
    backtest = run_backtest(log)
    demands, outlooks = _project(log, menus, costs, market_price)
    if log.guessed.any():
        closed = _project(log.entries(~log.guessed), menus, costs, market_price)[1]
        for place in np.unique(log.series[log.guessed]):
            own, other = outlooks[place], closed[place]
            shaken = own.evidence == Evidence.CLEAR and other.evidence != Evidence.CLEAR
            if not own.obstacle and (shaken or own.leader != other.leader):
                outlooks[place] = replace(own, obstacle=Evidence.GAPS)
    for product in backtest.lost if backtest else ():
        for place in log.ranges[product]:
            own = outlooks[place]
            outlooks[place] = replace(own, obstacle=own.obstacle or Evidence.MISSED)
    return Analysis(log, demands, backtest, outlooks)


def _project(
    log: SalesLog, menus: list[Floats], costs: Floats, market_price: bool | None
) -> tuple[dict[str, Demand], list[Outlook]]:
    draws = 2000 if len(menus) <= 300 else 300
    demands, found = fit_demand(log) if len(log) else {}, {}
    rows = ordinary_rows(log)
    book = PriceBook(log, rows)
    for product, demand in demands.items():
        follows, rng = follows_demand(demand, market_price), stream(0, 0, "estimate", product)
        projection = Projection(demand, rows.of(product), book, follows, rng, draws)
        for place in np.flatnonzero(demand.log.periods_open).tolist():
            series = log.ranges[product][place]
            found[series] = projection.outlook(place, menus[series], costs[series])
    return demands, [
        found.get(series) or without_sales(menu, log.has_offers, costs[series], draws)
        for series, menu in enumerate(menus)
    ]
