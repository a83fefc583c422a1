"""A finished sweep: its table, who won where, and its figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd
import tomli_w

from abm_bandits.config.inputs import published
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.core.words import Words, counted, listed
from abm_bandits.studies.results.export import export
from abm_bandits.studies.results.tables import write_parquet, write_text
from abm_bandits.studies.results.verdict import benchmark_plays, minimised, with_error
from abm_bandits.studies.storage.manifest import Manifest
from abm_bandits.tables.table import write_csv
from abm_bandits.viz.latex import Display, to_latex
from abm_bandits.viz.wording import aligned, number, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from abm_bandits.viz.chart import Look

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
        lowered = "world.goal" not in self.keys and minimised(self.manifest.scenario)
        did = f"lowered {lowered}" if lowered else "earned"
        found = [f"{first} {did} the most in {most:,} of {cells}."] if most else []
        if others:
            found.append(f"So did {listed(f'{name} in {n:,}' for name, n in others)}.")
        if tied.any():
            found.append(f"The best learners tied in {counted(int(tied.sum()), 'cell')}.")
        if unsure := int((~winners["clear"] & ~tied).sum()):
            found.append(f"In {counted(unsure, 'cell')} the lead could be chance; run more.")
        elif most:
            found.append("Every lead is clear at the 95% level, paired over runs.")
        return "\n".join(map(printable, found))

    def plot_winners(self, at: Mapping[str, Any] | None = None, **look: Unpack[Look]) -> Figure:
        """Which learner earned most in each cell. `at` holds the keys past the second."""
        from abm_bandits.viz.chart import Chart
        from abm_bandits.viz.sweeps import plot_winners

        chart = Chart(self.table["learner"], look, scales="")
        for label in sorted(set(self.winners["learner"]) - chart.names.keys()):
            raise InputError(f"{label} wins a cell, so learners must include it")
        return plot_winners(chart, self.winners, self.keys, at)

    def plot_lines(
        self,
        quantity: str = "gap",
        benchmark: str | None = None,
        at: Mapping[str, Any] | None = None,
        **look: Unpack[Look],
    ) -> Figure:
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
        return plot_lines(rows, self.keys, quantity, name, at, **look)

    def figures(self) -> dict[str, Callable[[], Figure]]:
        """What draws each figure of the report, by name."""
        lines = partial(self.plot_lines, split=True)
        found: dict[str, Callable[[], Figure]] = {"reward": partial(lines, "reward")}
        if self.winners["runner_up"].notna().any():
            found = {"winners": partial(self.plot_winners, split=True), "gap": lines}
        return found | {f"regret-{n}": partial(lines, "regret", n) for n in self._benchmarks()}

    def to_latex(
        self, table: str = "winners", *, caption: str | None = None, label: str | None = None
    ) -> str:
        """The "winners", or each learner's "reward" or "regret-BENCHMARK" in each cell."""
        found = self._displays()
        if table not in found:
            raise unknown("table", table, found)
        return to_latex(found[table], caption, label)

    def export(self, folder: str | PathLike[str], *, replace: bool = False) -> list[Path]:
        """Write every figure as PDF with its data as CSV, and every table as LaTeX."""
        return export(self.figures(), self._displays(), Path(folder), replace)

    def _displays(self) -> dict[str, Display]:
        header, *rows = self._shown(len(self.winners))
        caption = "The best learner's mean total reward, and its lead over the next"
        found = {"winners": Display(f"{caption} ± one standard error.", header, rows)}
        found["reward"] = self._by_cell(self._by_learner(), "reward", "reward")
        for name in self._benchmarks():
            own = self.table[self.table["benchmark"] == name]
            found[f"regret-{name}"] = self._by_cell(own, "regret", f"{name} regret")
        return found

    def _by_cell(self, table: pd.DataFrame, quantity: str, name: str) -> Display:
        labels, rows, marked = list(self.table["learner"].unique()), [], set()
        for place, (cell, own) in enumerate(table.groupby(self.keys, sort=False)):
            means = map(with_error, own[f"{quantity}_mean"], own[f"{quantity}_se"])
            texts = dict(zip(own["learner"], means, strict=True))
            rows.append([*map(_text, cell), *(texts.get(label, "") for label in labels)])
            best = own["learner"][own["gap_mean"] == 0]
            marked |= {(place, len(self.keys) + labels.index(label)) for label in best}
        caption = f"Mean total {name} ± one standard error. Bold marks the highest reward."
        return Display(caption, [*self.keys, *labels], rows, frozenset(marked))

    @stage("Writing the report")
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

        sizes = [len(values) for values in self.manifest.vary.values()]
        return render(
            "sweep.html",
            manifest=self.manifest,
            scenario=tomli_w.dumps(published(self.manifest.scenario, self.folder)),
            cells=len(self.winners),
            verdict=self.verdict().split("\n"),
            rows=self._shown(PAGE_ROWS),
            figures={name: svg_uri(draw()) for name, draw in self.figures().items()},
            benchmarks={name: benchmark_plays(name, Words()) for name in self._benchmarks()},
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
            cell = [_text(row[key]) for key in self.keys]
            rows.append([*cell, row["learner"], number(row["reward_mean"]), *lead])
        return rows


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"
