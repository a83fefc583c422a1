"""A finished sweep: its table, who won where, and its figures."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import tomli_w

from abm_bandits.config.inputs import published
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.studies.results.tables import write_parquet, write_text
from abm_bandits.studies.results.verdict import with_error
from abm_bandits.studies.storage.manifest import Manifest
from abm_bandits.tables.table import write_csv
from abm_bandits.viz.wording import aligned, counted, listed, number, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TERMINAL_ROWS, PAGE_ROWS = 30, 500


@dataclass(eq=False, repr=False)
class Sweep:
    """Made by `run_sweep` and `load_sweep`."""

    table: pd.DataFrame
    """A row for each cell, learner and benchmark, with a column for each varied key."""
    manifest: Manifest
    folder: Path | None = None

    def __repr__(self) -> str:
        rest = len(self.winners) - TERMINAL_ROWS
        more = f"\n... and {counted(rest, 'more cell')}" if rest > 0 else ""
        table = aligned(self._shown(TERMINAL_ROWS)) + more
        notes = map(printable, self.manifest.scenario.get("inputs", {}).get("notes", []))
        return "\n\n".join(filter(None, (self.verdict(), table, "\n".join(notes))))

    @property
    def keys(self) -> list[str]:
        return list(self.manifest.vary)

    @cached_property
    def winners(self) -> pd.DataFrame:
        """For each cell, the learner with the most reward, and its lead over the next.

        The lead is `clear` if the paired 95% interval of its gap to every other learner is above 0.
        """
        rows, keys = self._by_learner(), self.keys
        first = rows.loc[rows["rank"] == 1, [*keys, "learner", "reward_mean"]]
        names = {"learner": "runner_up", "gap_mean": "lead_mean", "gap_se": "lead_se"}
        second = rows.loc[rows["rank"] == 2, [*keys, *names]].rename(columns=names)
        beaten = rows.assign(clear=(rows["gap_low"] > 0) | (rows["rank"] == 1))
        clear = beaten.groupby(keys, as_index=False)["clear"].all()
        return first.merge(second, "left", on=keys).merge(clear, on=keys)

    def verdict(self) -> str:
        """In how many cells each learner earned most, and how surely."""
        winners = self.winners
        if winners["runner_up"].isna().all():
            return "Each cell has one learner, so there is nothing to compare it with."
        tied = winners["lead_mean"] == 0
        wins = list(winners.loc[~tied, "learner"].value_counts().items())
        (first, most), *others = wins or [("", 0)]
        cells = counted(len(winners), "cell")
        found = [f"{first} earned the most in {most:,} of {cells}."] if most else []
        if others:
            found.append(f"So did {listed(f'{name} in {n:,}' for name, n in others)}.")
        if tied.any():
            found.append(f"The best learners tied in {counted(int(tied.sum()), 'cell')}.")
        if unsure := int((~winners["clear"] & ~tied).sum()):
            found.append(f"In {counted(unsure, 'cell')} the lead could be chance; run more.")
        elif most:
            found.append("Every lead is clear at the 95% level, paired over runs.")
        return "\n".join(map(printable, found))

    def plot_winners(self) -> Figure:
        """Which learner earned most in each cell. Keys past the second have a panel for each."""
        from abm_bandits.viz.sweeps import plot_winners

        return plot_winners(self.winners, self.keys, self.table["learner"].unique())

    def plot_lines(self, quantity: str = "gap", benchmark: str | None = None) -> Figure:
        """Each learner's "gap" to the best, "reward" or "regret", against the first key."""
        from abm_bandits.viz.sweeps import plot_lines

        names = {"gap": "Reward behind the best", "reward": "Reward", "regret": "Regret"}
        if quantity not in names:
            raise unknown("quantity", quantity, names)
        rows, name = self._by_learner(), names[quantity]
        if quantity == "regret":
            if not self._benchmarks():
                raise InputError("this sweep has no regret")
            benchmark = benchmark or self._benchmarks()[-1]
            if benchmark not in self._benchmarks():
                raise unknown("benchmark", benchmark, self._benchmarks())
            rows, name = self.table[self.table["benchmark"] == benchmark], f"{benchmark} regret"
        return plot_lines(rows, self.keys, quantity, name, self.table["learner"].unique())

    def write(self, folder: Path) -> None:
        """Write sweep.csv, sweep.parquet and report.html, where none of them exists."""
        files = [Path(folder, name) for name in ("sweep.csv", "sweep.parquet", "report.html")]
        for file in filter(Path.exists, files):
            raise InputError(f"{file} exists already; choose another folder")
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_csv(self.table, files[0])
        write_parquet(self.table, files[1])
        write_text(self._page(), files[2])

    def _page(self) -> str:
        from abm_bandits.studies.results.report import render
        from abm_bandits.viz.style import svg_uri
        from abm_bandits.viz.sweeps import MOST_PANELS

        compared = self.winners["runner_up"].notna().any()
        sizes = [len(values) for values in self.manifest.vary.values()]
        return render(
            "sweep.html",
            manifest=self.manifest,
            scenario=tomli_w.dumps(published(self.manifest.scenario, self.folder)),
            cells=len(self.winners),
            verdict=self.verdict().split("\n"),
            rows=self._shown(PAGE_ROWS),
            winners=compared and svg_uri(self.plot_winners()),
            gap=svg_uri(self.plot_lines("gap" if compared else "reward")),
            regrets={name: svg_uri(self.plot_lines("regret", name)) for name in self._benchmarks()},
            unproven=self.table["proven"].eq(False).any(),
            most_panels=MOST_PANELS if math.prod(sizes[1:]) > MOST_PANELS else None,
            counted=counted,
        )

    def _by_learner(self) -> pd.DataFrame:
        return self.table.drop_duplicates([*self.keys, "learner"])

    def _benchmarks(self) -> list[str]:
        return [name for name in self.table["benchmark"].unique() if name]

    def _shown(self, most: int) -> list[list[str]]:
        rows = [[*self.keys, "best", "reward", "next", "lead", "clear"]]
        for row in self.winners[:most].to_dict("records"):
            lead = [""] * 3
            if pd.notna(row["runner_up"]):
                margin = with_error(row["lead_mean"], row["lead_se"])
                lead = [row["runner_up"], margin, "yes" if row["clear"] else "no"]
            cell = [v if isinstance(v, str) else f"{v:.10g}" for v in map(row.get, self.keys)]
            rows.append([*cell, row["learner"], number(row["reward_mean"]), *lead])
        return rows
