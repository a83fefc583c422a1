"""The advice as tables and sentences."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.advice.fit.candidates import Rules, label
from abm_bandits.advice.fit.choosing import Choice
from abm_bandits.advice.fit.outlook import Evidence, Outlook
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Array
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.viz.wording import aligned, counted, listed, number, percent, printable

_FINDINGS = {
    Evidence.CLEAR: "One candidate is clearly the best at {}.",
    Evidence.UNCLEAR: "No price is clearly the best yet at {}. Follow the advice and ask again.",
    Evidence.NO_SALES: "There are no sales yet at {}, so any price there is a trial.",
    Evidence.NEVER_VARIED: (
        "The price never varied at {}, so the log cannot show a best price. As a trial, charge "
        "any other candidate that could earn more."
    ),
    Evidence.WEEKDAY: (
        "The price follows the weekday at {}, so its effect cannot be told apart from the "
        "calendar's and no price can be called best. As a trial, charge a price drawn at random "
        "each day, on quiet and busy days alike."
    ),
    Evidence.ONE_OFF: (
        "The price changed only from one period to the next at {}, so its effect cannot be told "
        "apart from a trend or season and no price can be called best. As a trial, go back to an "
        "earlier price for some days."
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The next prices, and the evidence for them. Revenue and profit are for an average day."""

    log: SalesLog
    rules: Rules
    learner: LearnerSpec
    outlooks: list[Outlook]
    together: Outlook | None
    choices: list[Choice]

    @property
    def prices(self) -> dict[str, float]:
        """Each location's next price."""
        return {n: float(c.price) for n, c in zip(self.log.names, self.choices, strict=True)}

    @property
    def notes(self) -> list[str]:
        """What was left out, merged or assumed."""
        return list(self.log.notes)

    @property
    def goal(self) -> str:
        return "profit" if self.rules.unit_cost else "revenue"

    @cached_property
    def demand(self) -> pd.DataFrame:
        """A row for each location and price: expected sales and revenue, with 90% intervals."""
        names = np.repeat(np.array(self.log.names, object), [len(o.prices) for o in self.outlooks])
        parts = [_figures(outlook) for outlook in self.outlooks]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return pd.DataFrame({"location": names, **columns})

    @cached_property
    def overall(self) -> pd.DataFrame | None:
        """Like `demand` for all locations together, where the learner has one memory for all."""
        return pd.DataFrame(_figures(self.together)) if self.together else None

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each location: its next price, why, and what to expect of it."""
        guides = [self.together or outlook for outlook in self.outlooks]
        table = pd.DataFrame(self.choices).assign(
            location=np.array(self.log.names, object),
            last_price=self.log.standing()[0],
            evidence=[str(guide.evidence) for guide in guides],
            best_price=[g.leader if g.evidence == Evidence.CLEAR else np.nan for g in guides],
        )
        figures = [name for name in self.demand if name.startswith(("revenue", "profit"))]
        table = table.merge(self.demand, "left", on=["location", "price"])
        if self.together:
            chances = dict(zip(self.together.prices, self.together.chance_best, strict=True))
            table["chance_best"] = table["price"].map(chances)
        first = ["location", "price", "trial", "last_price", "reason", "evidence", "best_price"]
        return table[[*first, "chance_best", "measured", *figures]]

    def findings(self) -> list[str]:
        """What the log does and does not show, in words."""
        if self.together:
            return [_FINDINGS[self.together.evidence].format("the locations taken together")]
        names = self.table.groupby("evidence")["location"].agg(list)
        return [text.format(listed(names[k], 6)) for k, text in _FINDINGS.items() if k in names]

    def heading(self) -> str:
        when = self.log.spell(self.log.next_day) if len(self.log) else "the first day"
        places = counted(len(self.log.names), "location")
        return f"Prices for {when} at {places}, chosen by {self.learner.label}"

    def rows(self) -> list[list[str]]:
        """`table` as people read it, below a header."""
        goal = self.goal
        header = ["Location", "Charge", "Trial", "Last", "Chance best", f"{goal.title()} a day"]
        rows = [[*header, "90% interval", "Evidence"]]
        for row in self.table.to_dict("records"):
            why = f" ({row['reason']})" if row["reason"] in ("held", "limited") else ""
            best = "" if np.isnan(row["best_price"]) else f": {label(row['best_price'])} is best"
            rows.append(
                [
                    row["location"],
                    label(row["price"]) + why,
                    "yes" if row["trial"] else "no",
                    "" if np.isnan(row["last_price"]) else label(row["last_price"]),
                    percent(row["chance_best"]),
                    number(row[goal]) + "*" * (not row["measured"] and math.isfinite(row[goal])),
                    interval(row[f"{goal}_low"], row[f"{goal}_high"]),
                    row["evidence"] + best,
                ]
            )
        return rows

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON can hold it. A figure that is not known is None."""
        locations = {row.pop("location"): row for row in _records(self.table)}
        for row in _records(self.demand):
            locations[row.pop("location")].setdefault("demand", []).append(row)
        return {
            "prices": self.prices,
            "day": self.log.spell(self.log.next_day),
            "learner": self.learner.label,
            "locations": locations,
            "overall": None if self.overall is None else _records(self.overall),
            "findings": self.findings(),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        findings, notes = (
            "\n".join(map(printable, each)) for each in (self.findings(), self.notes)
        )
        table = aligned(self.rows())
        if (~self.table["measured"] & self.table["revenue"].notna()).any():
            table += "\n* Assumed from the nearest measured price."
        return "\n\n".join(filter(None, (self.heading(), table, findings, notes)))


def interval(low: float, high: float) -> str:
    return "n/a" if np.isnan(low) else f"{number(low)} to {number(high)}"


def _figures(outlook: Outlook) -> dict[str, Array]:
    columns = {
        "price": outlook.prices,
        "candidate": outlook.candidate,
        "days": outlook.days,
        "measured": outlook.measured,
        "chance_best": outlook.chance_best,
    }
    rows = {"conversion": np.vstack((outlook.demand, outlook.bounds))} if outlook.has_offers else {}
    rows |= {"units": outlook.units, "revenue": outlook.units * outlook.prices}
    if outlook.unit_cost:
        rows["profit"] = outlook.units * (outlook.prices - outlook.unit_cost)
    for name, (middle, *ends) in rows.items():
        low, high = np.sort(ends, axis=0)
        columns |= {name: middle, f"{name}_low": low, f"{name}_high": high}
    return columns


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
