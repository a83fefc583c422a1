"""Figures of regret: over the days, over the runs, and by arm."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator

from abm_bandits.arrays import Floats
from abm_bandits.errors import unknown
from abm_bandits.viz import style
from abm_bandits.viz.curves import Styles, plot_tiers

LOG_RATIO = 15
"""Box plots leave the linear scale when one learner's totals are this many times another's."""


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
    """Each learner's total regret over the runs or, where regret is off, its total reward."""
    styles = style.learner_styles(runs["learner"].unique())
    groups = runs.groupby("benchmark", sort=False, observed=True)
    figure, panels = style.panels(len(groups), height=1.0 + 0.3 * len(styles))
    for axes, (benchmark, rows) in zip(panels, groups, strict=True):
        column = rows.groupby("learner", sort=False)["regret" if benchmark else "reward"]
        totals = np.array([values.to_numpy() for _, values in column])
        _draw_boxes(axes, totals, styles, may_bend=bool(benchmark))
        _name_rows(axes, list(styles), axes is panels[0])
        style.title(axes, f"Total {benchmark} regret" if benchmark else f"Total {reward_name}")
    return figure


def _draw_boxes(axes: Axes, totals: Floats, styles: Styles, may_bend: bool) -> None:
    low, first, median, third, high = np.percentile(totals, [5, 25, 50, 75, 95], axis=1)
    rows, colors = np.arange(len(totals)), [look["color"] for look in styles.values()]
    axes.hlines(rows, low, high, colors, linewidth=1.2)
    axes.hlines(rows, first, third, colors, linewidth=11)
    axes.vlines(median, rows - 0.32, rows + 0.32, style.INK, linewidth=1.1)
    mean = totals.mean(axis=1)
    axes.plot(mean, rows, "D", color="white", markeredgecolor=style.INK, markersize=4)
    reach = np.abs([first, third]).max(axis=0)
    reach = reach[reach > 1e-9 * reach.max()]
    if may_bend and len(reach) and np.abs([low, high]).max() > LOG_RATIO * reach.min():
        _bend(axes, min(low.min(), mean.min()), max(high.max(), mean.max()), reach.min())


def _bend(axes: Axes, low: float, high: float, smallest: float) -> None:
    """A logarithmic scale, with a linear stretch around zero if the values come near it."""
    linear = 10.0 ** np.floor(np.log10(smallest))
    axes.set_xscale("symlog", linthresh=linear, linscale=0.6)
    powers = linear * 10.0 ** np.arange(np.log10(max(-low, high) / linear) + 1)
    bent = axes.xaxis.get_transform()
    ends = bent.transform([low, high])
    left, right = bent.inverted().transform(ends + np.diff(ends) * [-0.05, 0.05])
    ticks = np.concatenate((-powers[::-1], [0], powers))
    ticks = ticks[(left <= ticks) & (ticks <= right)]
    axes.set(xlim=(left, right), xlabel="log scale" + ", linear near 0" * bool(left < linear))
    axes.xaxis.set_major_locator(FixedLocator(ticks.tolist(), nbins=7))
    axes.xaxis.set_minor_locator(NullLocator())


def _name_rows(axes: Axes, labels: list[str], shown: bool = True) -> None:
    named = labels if shown else []
    axes.set_yticks(range(len(named)), [style.plain(label) for label in named], color=style.INK)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    axes.grid(axis="x")
    axes.xaxis.set_major_formatter(lambda value, _: _short(value))


def _short(value: float) -> str:
    size, mark = next(pair for pair in _SIZES if abs(value) >= pair[0] or pair[0] == 1)
    return f"{value / size + 0.0:.7g}{mark}".replace("-", "\N{MINUS SIGN}")


_SIZES = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""))


def plot_regret_by_arm(arms: pd.DataFrame) -> Figure:
    """What share of each learner's regret each arm caused, from a study's `arms`."""
    labels = list(arms["learner"].unique())
    regret = arms["regret_mean"].to_numpy().reshape(len(labels), -1)
    names, totals = arms["arm_name"].iloc[: regret.shape[1]].tolist(), regret.sum(axis=1)
    regret, names = style.merge_arms(regret, names)
    shares = 100 * regret / np.where(totals > 0, totals, 1)[:, None]
    figure, (axes,) = style.panels(height=max(2.0, 1.0 + 0.3 * len(labels)))
    starts = shares.cumsum(axis=1) - shares
    bars = [
        axes.barh(range(len(labels)), shares[:, arm], 0.7, starts[:, arm], color=color)
        for arm, color in enumerate(style.arm_colors(len(names)))
    ]
    for row, total in enumerate(totals):
        axes.text(101, row, style.number(total), va="center", size=style.FONT, color=style.INK)
    _name_rows(axes, labels)
    axes.set(xlim=(0, 110), xticks=range(0, 101, 25), xlabel="% of the learner's regret")
    style.title(axes, "Regret by arm, with each learner's mean total")
    style.legend(figure, bars, names)
    return figure
