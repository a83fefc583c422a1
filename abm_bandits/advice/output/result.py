"""What `advise` returns."""

import tomllib
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from abm_bandits.advice.log.plans import read_plans
from abm_bandits.advice.output.files import write_advice, write_new
from abm_bandits.advice.output.page import page
from abm_bandits.advice.output.rehearsal import scenario_text
from abm_bandits.advice.output.sentences import Wording
from abm_bandits.advice.output.summary import Summary
from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.progress import stage
from abm_bandits.viz.wording import aligned, printable


class Advice(Summary):
    """The next prices and the evidence for them, as tables, words, a page and a rehearsal."""

    @cached_property
    def _words(self) -> Wording:
        return Wording(self)

    def predict(self, rows: str | PathLike[str] | pd.DataFrame) -> pd.DataFrame:
        """Forecast rows that are shaped like the log but have no sales, in their order.

        `units` is as likely to be beaten as missed, and `units_low` to `units_high` is its 90%
        interval. They are NaN for a product or location that has no sales in the log.
        """
        plans = read_plans(rows, self.log)
        names = ["units", "units_low", "units_high"]
        found = pd.DataFrame(self.analysis.predict(plans).T, columns=names)
        aligns = isinstance(rows, pd.DataFrame) and len(rows) == len(found)
        return found.set_axis(rows.index) if aligns else found  # type: ignore[union-attr]

    def findings(self) -> list[str]:
        """What the log does and does not show, in words."""
        return [*self._words.findings(), self._words.backtest()]

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON can hold it. A figure that is not known is None."""
        demand, test = iter(_records(self.demand)), self.backtest
        locations = {
            name: row | {"demand": [next(demand) for _ in outlook.prices]}
            for name, row, outlook in zip(
                self.log.names, _records(self.table), self.outlooks, strict=True
            )
        }
        return {
            "prices": self.prices,
            "day": None if self.period == "test" else self.log.spell(self.log.next_day),
            "period": self.period,
            "learner": self.learner.label,
            "locations": locations,
            "overall": None if self.overall is None else _records(self.overall),
            "elasticity": _records(self.elasticity),
            "comparison": _records(self.comparison),
            "backtest": test
            and {"error": test.error, "mean_error": test.mean_error, "lost": sorted(test.lost)},
            "findings": self.findings(),
            "notes": self.notes,
        }

    @stage("Writing the page")
    def html(self) -> str:
        """The page with the backtest and the demand curves. It needs no other file."""
        return page(self._words)

    def write(self, folder: str | PathLike[str]) -> list[Path]:
        """Write advice.csv, demand.csv and advice.html. Only unedited advice is replaced."""
        return write_advice(self, self.html(), Path(folder).expanduser())

    def scenario(self, product: str | None = None) -> Scenario:
        """A simulated world in which to rehearse the advice, by default for the best seller."""
        return load_scenario(tomllib.loads(scenario_text(self, product)))

    def write_scenario(self, path: str | PathLike[str], product: str | None = None) -> Path:
        """Write that world to a new TOML file."""
        return write_new(Path(path).expanduser(), scenario_text(self, product))

    def __repr__(self) -> str:
        words, table = self._words, aligned(self._words.rows())
        if (~self.table["measured"] & self.table["revenue"].notna()).any():
            table += "\n* Read off the demand curve: not measured here."
        lead = [f"{words.order()} {words.promise()}".strip()]
        texts = ("\n".join(map(printable, each)) for each in (lead, self.findings(), self.notes))
        return "\n\n".join(filter(None, (words.heading(), table, *texts)))

    def _repr_html_(self) -> str:
        frame = 'sandbox style="width: 100%; height: 720px; border: 0"'
        return f'<div><iframe {frame} srcdoc="{escape(self.html())}"></iframe></div>'


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
