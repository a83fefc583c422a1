"""Figures of regret: over the days, over the runs, and by arm."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from abm_bandits.core.arrays import Floats
from abm_bandits.core.errors import unknown
from abm_bandits.viz import style
from abm_bandits.viz.curves import SCALE_RATIO, Styles, plot_tiers, tiers


def plot_regret(
    curves: pd.DataFrame, benchmark: str = "g1", references: pd.DataFrame | None = None
) -> Figure:
    """Cumulative regret against one benchmark, from a study's `curves` and `references`."""
    regrets = curves[curves["quantity"] == "regret"]
    rows = regrets[regrets["benchmark"] == benchmark]
    if rows.empty:
        raise unknown("benchmark", benchmark, regrets["benchmark"].unique())
    styles = style.learner_styles(rows["learner"].unique())
    bounds = references if benchmark == "g1" else None
    return plot_tiers(rows, styles, f"Cumulative {benchmark} regret", bounds)


def plot_boxes(runs: pd.DataFrame, reward_name: str = "reward") -> Figure:
    """Each learner's total regret over the runs or, where regret is off, its total reward.

    A column is a benchmark. Learners of like size share a linear scale in it.
    """
    styles, columns = style.learner_styles(runs["learner"].unique()), {}
    for benchmark, rows in runs.groupby("benchmark", sort=False, observed=True):
        by_learner = rows.groupby("learner", sort=False)["regret" if benchmark else "reward"]
        totals = {str(label): values.to_numpy() for label, values in by_learner}
        means = {label: values.mean() for label, values in totals.items()}
        groups = tiers(means) if benchmark else [sorted(means, key=lambda label: -means[label])]
        heading = f"Total {benchmark} regret" if benchmark else f"Total {reward_name}"
        columns[heading] = [{label: totals[label] for label in group} for group in groups]
    height = 0.5 + 0.27 * len(styles) + 0.4 * max(map(len, columns.values()))
    figure = style.Plot(figsize=(style.WIDTH, height), layout="constrained")
    parts = figure.subfigures(1, len(columns), squeeze=False, wspace=0.03)[0]
    for part, (heading, panels) in zip(parts, columns.items(), strict=True):
        heights = [len(totals) + 0.2 for totals in panels]
        stack = part.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
        for axes, totals in zip(stack, panels, strict=True):
            _draw_boxes(style.tidy(axes), totals, styles)
            axes.xaxis.set_major_locator(MaxNLocator(3 if len(columns) > 1 else 6, min_n_ticks=2))
        style.title(stack[0], heading)
    return figure


def _draw_boxes(axes: Axes, totals: Mapping[str, Floats], styles: Styles) -> None:
    values, rows = np.array(list(totals.values())), np.arange(len(totals))
    colors = [styles[label]["color"] for label in totals]
    low, first, median, third, high = np.percentile(values, [5, 25, 50, 75, 95], axis=1)
    axes.hlines(rows, low, high, colors, linewidth=1.2)
    axes.hlines(rows, first, third, colors, linewidth=11)
    axes.vlines(median, rows - 0.35, rows + 0.35, style.INK, linewidth=1.1)
    mean = values.mean(axis=1)
    axes.plot(mean, rows, "D", color="white", markeredgecolor=style.INK, markersize=4)
    if np.ptp([low, mean, high]) <= 1e-9 * np.abs(mean).max():  # Do not magnify rounding errors.
        axes.set_xlim(mean[0] + np.array([-0.1, 0.1]) * (abs(mean[0]) or 1))
    _name_rows(axes, list(totals))


def _name_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), [style.plain(name, 24) for name in labels], color=style.INK)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    axes.grid(axis="x")


def plot_regret_by_arm(arms: pd.DataFrame) -> Figure:
    """The regret that each arm caused: as shares, if learners' totals are too far apart."""
    labels = list(arms["learner"].unique())
    regret = arms["regret_mean"].to_numpy().reshape(len(labels), -1)
    regret, names = style.merge_arms(regret, arms["arm_name"].iloc[: regret.shape[1]].tolist())
    totals = regret.sum(axis=1)
    as_shares = totals.max() > SCALE_RATIO * totals[totals > 0].min(initial=np.inf)
    lengths = 100 * regret / np.where(totals > 0, totals, 1)[:, None] if as_shares else regret
    figure, (axes,) = style.panels(height=max(2.0, 1.0 + 0.3 * len(labels)))
    ends = lengths.cumsum(axis=1)
    bars = [
        axes.barh(range(len(labels)), lengths[:, arm], 0.7, (ends - lengths)[:, arm], color=color)
        for arm, color in enumerate(style.arm_colors(len(names)))
    ]
    axes.bar_label(bars[-1], [style.number(t) for t in totals], padding=4, size=style.FONT)
    _name_rows(axes, labels)
    axes.set_xlim(0, 1.1 * ends.max() or 1)
    axes.set_xlabel("% of the learner's regret" if as_shares else "Mean regret")
    style.title(axes, "Regret by arm, and each learner's total")
    style.legend(figure, bars, names)
    return figure
