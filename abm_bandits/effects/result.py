"""What an experiment showed: its tables, its figure and its sentences."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from abm_bandits.core.arrays import Records
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.limits import require_memory
from abm_bandits.core.progress import stage
from abm_bandits.effects import intervals, sentences
from abm_bandits.effects.intervals import FEWEST_ROUNDS, Cause, Targets
from abm_bandits.effects.log import Experiment
from abm_bandits.effects.rows import OWN, expose
from abm_bandits.effects.scores import SUMS, Scorer
from abm_bandits.effects.trial import within_rounds
from abm_bandits.viz.latex import Display, to_latex
from abm_bandits.viz.wording import aligned, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("means", "contrasts", "split", "cluster_means", "cluster_contrasts")
MOST_ROWS = 30


@dataclass(eq=False, repr=False)
class Effects:
    """Made by `estimate_effects`. Where a row has no interval, its `reason` says why."""

    experiment: Experiment
    level: float
    quantity: str = "outcome"
    _sums: dict[tuple[int, bool], Records] = field(default_factory=dict)

    def __repr__(self) -> str:
        both = [self, self.revenue] if self.experiment.prices is not None else [self]
        shown = (own.display(name) for own in dict.fromkeys(both) for name in TABLES[:2])
        tables = [
            f"{own.caption}\n{aligned([own.header, *own.rows[:MOST_ROWS]])}"
            + f"\nand {len(own.rows) - MOST_ROWS:,} more" * (len(own.rows) > MOST_ROWS)
            for own in shown
        ]
        lines = (textwrap.fill(printable(line), 100) for line in self.sentences())
        return "\n\n".join(["\n".join(lines), *tables])

    @cached_property
    def revenue(self) -> Effects:
        """The same for each arm's price times its outcome."""
        if self.experiment.prices is None:
            raise InputError("revenue needs a column price, with one price for each arm")
        return self if self.quantity == "revenue" else replace(self, quantity="revenue")

    @cached_property
    def means(self) -> pd.DataFrame:
        """The mean for a unit on a day, with everyone on each arm."""
        return self._table(contrasts=False)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """The mean with everyone on `arm`, less that with everyone on `versus`."""
        return self._table(contrasts=True)

    @cached_property
    def cluster_means(self) -> pd.DataFrame:
        return self._table(contrasts=False, by_cluster=True)

    @cached_property
    def cluster_contrasts(self) -> pd.DataFrame:
        return self._table(contrasts=True, by_cluster=True)

    @cached_property
    def daily(self) -> pd.DataFrame:
        """The contrasts as they stood after each round, with their always-valid intervals."""
        targets, days = self._targets(contrasts=True), self.experiment.last_days
        require_memory(200.0 * len(days) * len(targets.arms), "the contrasts of every day")
        looks = intervals.across_rounds(self._scored(OWN, False), targets, every_look=True)
        table = self._named(targets, looks[:, 0], True)
        table.insert(0, "day", np.repeat(days, len(targets.arms)))
        return table.drop(columns=["low", "high"])

    @cached_property
    def split(self) -> pd.DataFrame:
        """Each contrast in two parts: the `effect` of a unit's own arm, then of its neighbours'.

        "direct" gives one unit `arm` while its neighbours keep `versus`. "spillover" then gives
        them `arm` too.
        """
        pairs, parts, arms = self._targets(contrasts=True), [], len(self.experiment.arms)
        possible = self.experiment.scope == "iid" and len(self.experiment.rows.me) > 0
        for versus in range(arms - 1):
            own = pairs.only(pairs.arms[:, 1] == versus)
            steps = {
                "direct": Targets(own.arms + arms, own.weights),
                "spillover": Targets(
                    own.arms[:, [0, 0]] + np.array([0, arms]), own.weights[:, :1] * [1, -1]
                ),
            }
            for name, targets in steps.items():
                fit = np.zeros((1, len(own.arms)), intervals.FIT)
                fit = self._fit(targets, [OWN, versus], False) if possible else fit
                parts.append(self._named(own, fit, True).assign(effect=name))
        table = pd.concat(parts).sort_values(["arm", "versus"], kind="stable", ignore_index=True)
        table.insert(4, "effect", table.pop("effect"))
        if not possible:
            table.loc[:, "estimate":"anytime_high"], table["reason"] = np.nan, sentences.NO_SPLIT
        return table

    def sentences(self) -> list[str]:
        """The conclusion, what could not be concluded, what is assumed, and notes on the log."""
        main = self if self.experiment.prices is None else self.revenue
        return sentences.conclude(
            self.experiment, main.means, main.contrasts, main.quantity, self.level
        )

    def display(self, table: str) -> Display:
        if table not in TABLES:
            raise unknown("table", table, TABLES)
        return sentences.display(getattr(self, table), self.quantity, self.level)

    def to_latex(
        self, table: str = "contrasts", caption: str | None = None, label: str | None = None
    ) -> str:
        """Any table but `daily`."""
        return to_latex(self.display(table), caption, label)

    def plot(self, table: str = "contrasts", **look: Any) -> Figure:
        """A forest plot of any table but `daily`, with the naive estimates beside it."""
        from abm_bandits.viz.effects import plot_forest

        shown = self.display(table)
        return plot_forest(
            getattr(self, table), [row[0] for row in shown.rows], shown.caption, self.level, **look
        )

    def _targets(self, contrasts: bool) -> Targets:
        prices, arms = self.experiment.prices, len(self.experiment.arms)
        values = prices if prices is not None and self.quantity == "revenue" else np.ones(arms)
        return Targets.every(values).only(np.s_[arms:] if contrasts else np.s_[:arms])

    def _scored(self, around: int, by_cluster: bool) -> Records:
        if (around, by_cluster) not in self._sums:
            rows, clusters = self.experiment.rows, len(self.experiment.clusters)
            arms, groups = rows.chances.shape[1], clusters if by_cluster else 1
            require_memory(len(rows.run) * groups * arms * SUMS.itemsize, "the sums of each day")
            scorer = Scorer(1, int(rows.unit.max()) + 1, clusters, arms)
            self._sums[around, by_cluster] = scorer.score(rows, expose(rows, around), by_cluster)
        return self._sums[around, by_cluster]

    @stage("Estimating the effects")
    def _fit(self, targets: Targets, arounds: list[int], by_cluster: bool) -> Records:
        """Groups by targets. Their arms are counted on through each of the neighbours' arms."""
        rows, parts = self.experiment.rows, [self._scored(own, by_cluster) for own in arounds]
        sums = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
        if np.count_nonzero(sums["rows"].any(axis=(1, 2))) >= FEWEST_ROUNDS:
            return intervals.across_rounds(sums, targets)[0]
        exposures = [expose(rows, around) for around in arounds]
        return within_rounds(rows, rows.cluster * by_cluster, exposures, sums, targets)

    def _table(self, contrasts: bool, by_cluster: bool = False) -> pd.DataFrame:
        targets, experiment = self._targets(contrasts), self.experiment
        table = self._named(targets, self._fit(targets, [OWN], by_cluster), contrasts)
        naive, margin = map(
            np.ravel, intervals.naive(self._scored(OWN, by_cluster), targets, self.level)
        )
        table = table.assign(naive=naive, naive_low=naive - margin, naive_high=naive + margin)
        table["reason"] = table.pop("reason")
        if by_cluster:
            table.insert(0, "cluster", np.repeat(experiment.clusters, len(targets.arms)))
            table.insert(1, "cluster_name", np.repeat(experiment.cluster_names, len(targets.arms)))
        return table

    def _named(self, targets: Targets, fits: Records, contrasts: bool) -> pd.DataFrame:
        """A row for each of `fits`, which are anything by targets."""
        experiment, fit, columns = self.experiment, fits.ravel(), {}
        for name, arm in zip(("arm", "versus")[: 1 + contrasts], targets.arms.T, strict=False):
            columns[name] = np.tile(experiment.arms[arm], len(fits))
            columns[f"{name}_name"] = np.tile(
                np.array(experiment.arm_names, object)[arm], len(fits)
            )
        estimate = columns["estimate"] = fit["estimate"] * (np.nan if experiment.objection else 1)
        for kind, margin in (("", intervals.margin), ("anytime_", intervals.anytime_margin)):
            reach = margin(fit, self.level)
            columns |= {f"{kind}low": estimate - reach, f"{kind}high": estimate + reach}
        reasons = np.array([sentences.REASONS[cause] for cause in Cause], object)[fit["cause"]]
        return pd.DataFrame(columns).assign(reason=experiment.objection or reasons)
