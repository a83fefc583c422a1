"""A finished study: its tables, its verdict and its figures."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd

from abm_bandits.config.scenario import Scenario
from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.studies.results import rivals, verdict
from abm_bandits.studies.results.export import export, write_all
from abm_bandits.studies.results.offers import replay_offers
from abm_bandits.studies.results.rivals import displays
from abm_bandits.studies.results.tables import (
    Tables,
    read_tables,
    table_writers,
    write_text,
)
from abm_bandits.studies.results.tabulation import make_tables
from abm_bandits.viz.latex import to_latex
from abm_bandits.viz.wording import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from abm_bandits.effects.result import Effects
    from abm_bandits.studies.designs.designs import Designs
    from abm_bandits.viz.chart import Look

_WHOLE_WORDS: Any = {"break_long_words": False, "break_on_hyphens": False}


@dataclass(eq=False, repr=False)
class Results(Tables):
    """Made by `run_study` and `load_results`. Reward and regret are totals over a run."""

    source: Scenario | Callable[[], Scenario]

    def __repr__(self) -> str:
        text = "\n".join(
            textwrap.fill(line, 100, **_WHOLE_WORDS) for line in self.verdict().split("\n")
        )
        if self.about.sellers > 1:
            table = rivals.compact_table(self)
        else:
            table = verdict.compact_table(self.about, self.summary)
        notes = "\n".join(map(printable, self.about.notes))
        return "\n\n".join(filter(None, (text, table, notes)))

    def verdict(self) -> str:
        return "\n".join(rivals.paragraphs(self)) if self.about.sellers > 1 else super().verdict()

    @cached_property
    def scenario(self) -> Scenario:
        return self.source() if callable(self.source) else self.source

    @stage("Replaying the run")
    def history(
        self,
        learner: str,
        run: int = 0,
        *,
        days: int | None = None,
        probabilities: bool = True,
        traits: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Replay a run, or its first `days`, into a row for each unit present on each day.

        Among rivals, there is a row for each offer.
        """
        from abm_bandits.studies.results.history import replay

        if self.about.sellers > 1:
            return replay_offers(self.scenario, self.runs, learner, run, days, traits)
        return replay(
            self.scenario, self.about, self.runs, learner, run, days, probabilities, traits
        )

    def effects(self, learner: str, run: int = 0, *, level: float = 0.95) -> Effects:
        """What one run's log shows of each arm, used everywhere. See `estimate_effects`."""
        from abm_bandits.effects.estimate import estimate_effects

        if self.about.sellers > 1:
            raise InputError("effects are those of one seller, since rivals answer its experiment")
        log = self.history(learner, run)
        return estimate_effects(log, self.scenario.world(run).network, level=level)

    def designs(self, *, level: float = 0.95) -> Designs:
        """Play the runs again, and judge each learner as an experiment. See `compare_designs`."""
        from abm_bandits.studies.designs.comparing import compare_designs

        return compare_designs(self.scenario, level=level, runs=self.about.runs)

    def plot_regret(
        self, benchmark: str | None = None, *, band: str | None = "50%", **look: Unpack[Look]
    ) -> Figure:
        """Cumulative regret, by default against the world's most demanding benchmark."""
        from abm_bandits.viz.regret import plot_regret

        if not self.about.benchmarks:
            raise InputError(f"this study has no regret: {self.about.no_regret_reason}")
        benchmark = benchmark or self.about.benchmarks[-1]
        changes = self.about.change_days
        return plot_regret(self.curves, benchmark, self.references, changes, band, **look)

    def plot_reward(self, **look: Unpack[Look]) -> Figure:
        """Mean reward a day."""
        from abm_bandits.viz.curves import plot_reward

        reason = self.about.no_regret_reason
        note = f"No regret: {reason}." * bool(reason)
        return plot_reward(
            self.curves, self.about.reward_name, note, self.about.change_days, **look
        )

    def plot_shortfall(self, *, band: str | None = "50%", **look: Unpack[Look]) -> Figure:
        """Where regret is off, how far each learner falls behind the one that earned most."""
        from abm_bandits.viz.curves import plot_shortfall

        if self.about.sellers > 1:
            raise InputError("rivals have no shortfall; see plot_prices and the summary")
        if self.about.benchmarks:
            raise InputError("this study has regret, which plot_regret shows")
        leader, about = self.comparison["learner"][0], self.about
        return plot_shortfall(
            self.curves, leader, about.reward_name, about.change_days, band, **look
        )

    def plot_boxes(self, benchmark: str | None = None, **look: Unpack[Look]) -> Figure:
        """The spread of total regret over the runs or, where regret is off, of total reward."""
        from abm_bandits.viz.regret import plot_boxes

        runs = self.runs
        if self.about.sellers > 1:
            runs = runs.assign(learner=np.repeat(self.about.learners, self.about.runs))
        return plot_boxes(runs, self.about.reward_name, benchmark, **look)

    def plot_prices(self, *, band: str | None = "50%", **look: Unpack[Look]) -> Figure:
        """Rivals' prices over the days, between the Nash and the joint-monopoly price."""
        from abm_bandits.viz.rivals import plot_prices

        return plot_prices(self.curves, self._levels, self.about.change_days, band, **look)

    def plot_cut(self, *, band: str | None = "50%", **look: Unpack[Look]) -> Figure:
        """What rivals do after seller 0 is made to cut its prices for a day."""
        from abm_bandits.viz.rivals import plot_cut

        return plot_cut(self.curves, self._levels, band, **look)

    @property
    def _levels(self) -> dict[str, Any]:
        if self.about.sellers == 1:
            raise InputError("this study has no rivals: world.sellers is not set")
        return self.about.levels

    def plot_shares(self, **look: Unpack[Look]) -> Figure:
        """The share of units on each arm, over the days."""
        from abm_bandits.viz.shares import plot_shares

        return plot_shares(self.shares, self.about.words.arm, self.about.change_days, **look)

    def plot_regret_by_arm(self, **look: Unpack[Look]) -> Figure:
        from abm_bandits.viz.regret import plot_regret_by_arm

        if "regret_mean" not in self.arms:
            raise InputError("regret splits by arm only in a classic world with regret on")
        return plot_regret_by_arm(self.arms, **look)

    def plot_measures(
        self, measure: str | None = None, *, band: str | None = "50%", **look: Unpack[Look]
    ) -> Figure:
        from abm_bandits.viz.curves import plot_measures

        return plot_measures(self.measures, measure, self.about.change_days, band, **look)

    def plot_changes(self, **look: Unpack[Look]) -> Figure:
        """How many changes each learner that watches for them has detected, over the days."""
        from abm_bandits.viz.changes import plot_changes

        return plot_changes(self.changes, self.about.change_days, **look)

    def plot_map(self, learner: str | None = None, **look: Unpack[Look]) -> Figure:
        """What a learner settled on, on the network. By default, the one that earned most."""
        from abm_bandits.studies.results.settled_map import plot_settled

        look["learners"] = look.get("learners") or [learner or self.comparison["learner"][0]]
        return plot_settled(self, self.scenario, look)

    def figures(self) -> dict[str, Callable[[], Figure]]:
        """What draws each figure that applies to this study, by name."""
        about = self.about
        found: dict[str, Callable[[], Figure]] = {
            f"regret-{name}": partial(self.plot_regret, name, split=True)
            for name in about.benchmarks
        }
        alone = about.sellers == 1
        by_reward = alone and not about.benchmarks
        for name, plot, applies in (
            ("prices", self.plot_prices, not alone),
            ("cut", self.plot_cut, not alone),
            ("reward", self.plot_reward, by_reward),
            ("shortfall", self.plot_shortfall, by_reward and len(about.learners) > 1),
            ("boxes", self.plot_boxes, alone and about.runs > 1),
            ("regret-by-arm", self.plot_regret_by_arm, "regret_mean" in self.arms),
            ("shares", self.plot_shares, True),
            ("changes", self.plot_changes, (self.changes["detections"] >= 0.5).any()),
            ("measures", self.plot_measures, not self.measures.empty),
            ("map", self.plot_map, about.units > 1 and self._has_scenario()),
        ):
            if applies:
                found[name] = partial(plot, split=True)
        return found

    def _has_scenario(self) -> bool:
        try:
            self.scenario.world()
        except (InputError, OSError):
            return False
        return True

    def to_latex(
        self, table: str = "summary", *, caption: str | None = None, label: str | None = None
    ) -> str:
        """The report's "summary", "comparison", "tails", "settled" or "arms" table."""
        found = displays(self)
        if table not in found:
            raise unknown("table", table, found)
        return to_latex(found[table], caption, label)

    def export(self, folder: str | PathLike[str], *, replace: bool = False) -> list[Path]:
        """Write every figure as PDF with its data as CSV, and every table as LaTeX."""
        return export(self.figures(), displays(self), Path(folder), replace)

    @stage("Writing the report")
    def write(self, folder: str | PathLike[str], *, replace: bool = False) -> list[Path]:
        """Write the tables and report.html. Files that exist are kept unless `replace` is set."""
        from abm_bandits.studies.results.report import report

        page = {"report.html": lambda path: write_text(report(self, self.figures()), path)}
        return write_all(Path(folder), table_writers(self) | page, replace)

    @classmethod
    def read(cls, folder: str | PathLike[str], scenario_loader: Callable[[], Scenario]) -> Self:
        """What `write` wrote. The loader is called only for `history` and the map."""
        return cls(**read_tables(Path(folder)), source=scenario_loader)


@stage("Making the tables")
def tabulate(scenario: Scenario, blocks: Sequence[Mapping[str, Array]]) -> Results:
    """The tables of a study, from its blocks in run order."""
    about, tables = make_tables(scenario, blocks)
    return Results(about, **tables, source=scenario)
