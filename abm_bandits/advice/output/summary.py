"""The advice as tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.advice.fit.analysis import Analysis
from abm_bandits.advice.fit.backtest import Backtest
from abm_bandits.advice.fit.candidates import Rules
from abm_bandits.advice.fit.choosing import Choice
from abm_bandits.advice.fit.outlook import Comparison, Evidence, Outlook, summarized
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array, Floats
from abm_bandits.learners.registry import LearnerSpec


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The next prices, and the evidence for them. Figures are for an ordinary `period`."""

    analysis: Analysis
    rules: Rules
    learner: LearnerSpec
    together: dict[str, Outlook]
    """For each product, where the learner has one memory for all locations."""
    choices: list[Choice]

    @property
    def log(self) -> SalesLog:
        return self.analysis.log

    @property
    def outlooks(self) -> list[Outlook]:
        return self.analysis.outlooks

    @property
    def backtest(self) -> Backtest | None:
        """The last fifth of the log as forecast from the rest, unless the log is too short."""
        return self.analysis.backtest

    @property
    def period(self) -> str:
        """What a row of the log covers: a day, a week, a month, or a whole test."""
        return self.log.period

    @property
    def prices(self) -> dict[str, float]:
        """The next prices by location, or by "product at location" if there are several of both."""
        return {n: float(c.price) for n, c in zip(self.log.names, self.choices, strict=True)}

    @property
    def notes(self) -> list[str]:
        """What was left out, merged or assumed."""
        return list(self.log.notes)

    @cached_property
    def goal(self) -> str:
        return "profit" if any(each.unit_cost for each in self.outlooks) else "revenue"

    @cached_property
    def demand(self) -> pd.DataFrame:
        """A row for each location and price: expected sales and revenue, with 90% intervals."""
        places = np.repeat(np.arange(len(self.outlooks)), [len(o.prices) for o in self.outlooks])
        return self._labelled(self._figures(self.outlooks), places)

    @cached_property
    def overall(self) -> pd.DataFrame | None:
        """Like `demand` for all locations together, where the learner has one memory for all."""
        if not self.together:
            return None
        counts = [len(each.prices) for each in self.together.values()]
        firsts = np.repeat([places.start for places in self.log.ranges.values()], counts)
        return self._labelled(self._figures([*self.together.values()]), firsts).drop(
            columns="location"
        )

    @cached_property
    def elasticity(self) -> pd.DataFrame:
        """For each product and location, by what percentage sales move as the price rises 1%."""
        return self.analysis.elasticities()

    @cached_property
    def gains(self) -> Floats:
        """Series by draws of what the next price gains on the latest, or NaN if not known."""
        pairs = zip(self.outlooks, self.choices, strict=True)
        return np.array(
            [outlook.gain(choice.price, outlook.last_price) for outlook, choice in pairs]
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each product and location: its next price, why, and what to expect of it."""
        rows, at, start = [], [], 0
        for product, outlook, choice in zip(
            self.log.products, self.outlooks, self.choices, strict=True
        ):
            best = outlook.leader if outlook.evidence == Evidence.CLEAR else np.nan
            overruled = product in self.together and best != choice.price and np.isfinite(best)
            reason = "one price" if overruled and choice.reason == "chosen" else choice.reason
            rows.append(
                (
                    choice.price,
                    choice.trial,
                    outlook.last_price,
                    reason,
                    str(outlook.evidence),
                    best,
                )
            )
            at.append(start + outlook.at(choice.price))
            start += len(outlook.prices)
        table = pd.DataFrame(
            rows, columns=["price", "trial", "last_price", "reason", "evidence", "best_price"]
        )
        for name in self.demand:
            if name.startswith(("chance_best", "measured", "revenue", "profit")):
                table[name] = self.demand[name].to_numpy()[at]
        table[["gain", "gain_low", "gain_high"]] = summarized(self.gains).T
        table["trial_cost"] = [*map(_trial_cost, self.outlooks, self.choices)]
        return self._labelled(table, np.arange(len(table)))

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """For each test of a few prices: how much more the best earns than the next best.

        `more` is how many more periods it needs to be clear or, for totals, offers or days.
        """
        log = self.log
        found = {
            place: outlook.comparison
            for place, outlook in enumerate(self.outlooks)
            if outlook.comparison
        }
        table = pd.DataFrame([*found.values()], columns=Comparison._fields, dtype=float)
        places = np.array([*found], np.int64)
        length = log.total(log.exposure) if log.period == "test" else log.periods_open
        table["more"] = np.ceil(table.pop("longer") * length[places])
        return self._labelled(table, places)

    def _labelled(self, table: pd.DataFrame, series: Array) -> pd.DataFrame:
        names = {"location": self.log.locations}
        if "product" in self.log.layout.columns:
            names = {"product": self.log.products} | names
        labels = pd.DataFrame(
            {role: np.array(each, object)[series] for role, each in names.items()}
        )
        return pd.concat((labels, table), axis=1).assign(period=self.period)

    def _figures(self, outlooks: list[Outlook]) -> pd.DataFrame:
        def joined(name: str) -> Any:
            return np.concatenate([getattr(each, name) for each in outlooks], axis=-1)

        prices, units = joined("prices"), joined("units")
        columns = {"price": prices, "candidate": joined("candidate"), "days": joined("periods")}
        columns |= {"measured": joined("measured"), "chance_best": joined("chance_best")}
        rows = {"conversion": joined("demand")} if self.log.has_offers else {}
        rows |= {"units": units, "revenue": units * prices}
        if self.goal == "profit":
            rows["profit"] = units * np.concatenate([o.prices - o.unit_cost for o in outlooks])
        for name, (middle, *ends) in rows.items():
            low, high = np.sort(ends, axis=0)
            columns |= {name: middle, f"{name}_low": low, f"{name}_high": high}
        return pd.DataFrame(columns)


def _trial_cost(outlook: Outlook, choice: Choice) -> float:
    """By how much a trial is expected to fall short of the leading price, or of the latest."""
    if not choice.trial:
        return 0.0
    usual = outlook.last_price if np.isnan(outlook.leader) else outlook.leader
    if np.isnan(usual):
        return np.nan
    earned = outlook.earned()
    shortfall = earned[outlook.at(usual)] - earned[outlook.at(choice.price)]
    if outlook.blind:  # Nothing says which way it will go, so only the risk of a loss counts.
        return float(shortfall.clip(0).mean())
    return max(outlook.expected[outlook.at(usual)] - outlook.expected[outlook.at(choice.price)], 0)
