"""Curves over the days, with one line for each learner."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.viz import style
from abm_bandits.viz.chart import Chart, Look

MOST_POINTS = 160
MOST_LINES = 7
"""In one panel."""
SCALE_RATIO = 8
"""Curves share a panel only while the largest is at most this many times the smallest."""

BANDS = {
    "50%": ("q25", "q75", "hold the middle half of the runs"),
    "90%": ("q05", "q95", "hold the middle 90% of the runs"),
    "se": ("mean - 2 * se", "mean + 2 * se", "reach two standard errors either way"),
}

Changes = Sequence[Sequence[int]]


def thinned(points: int, most: int = MOST_POINTS) -> Ints:
    """Enough of a curve's points to draw it, closest together in the first days."""
    if points <= most:
        return np.arange(points)
    return np.unique(np.rint(np.linspace(0, 1, most) ** 1.5 * (points - 1)).astype(int))


def tiers(sizes: Mapping[str, float]) -> list[list[str]]:
    """Learners in groups that can share a linear scale, from the lowest values to the highest.

    >>> tiers({"a": 2000, "b": -170000, "c": 3000, "d": 150000})
    [['b'], ['a', 'c'], ['d']]
    """
    labels = sorted(sizes, key=sizes.__getitem__)
    values = np.array([sizes[label] for label in labels])
    # A curve at zero, give or take rounding, reads well on any scale.
    values[np.abs(values) <= 1e-9 * np.abs(values).max()] = 0
    cuts = [0, *_cuts(values), len(labels)]
    return [labels[first:last] for first, last in pairwise(cuts)]


def _cuts(values: Floats) -> list[int]:
    """Where to cut rising values: at the widest gap, again and again until each part fits."""
    sized = values[values != 0]
    alike = not len(sized) or 1 / SCALE_RATIO <= sized[0] / sized[-1] <= SCALE_RATIO
    if alike and len(values) <= MOST_LINES:
        return []
    if alike:  # Favour the middle, so that no panel is spent on a stray learner.
        before = np.arange(1, len(values))
        gaps = (np.diff(values) + 1e-300) * np.minimum(before, before[::-1])
    else:
        scale = np.abs(values[1:]) + np.abs(values[:-1])
        gaps = np.diff(values) / np.where(scale > 0, scale, 1)
        gaps[(values[:-1] == 0) | ((values[1:] == 0) & (values[-1] == 0))] = 0
    cut = int(gaps.argmax()) + 1
    return [*_cuts(values[:cut]), cut, *(cut + later for later in _cuts(values[cut:]))]


def banded(curves: pd.DataFrame, band: str | None) -> tuple[pd.DataFrame, str]:
    """A table of each `learner`'s `mean`, `low` and `high` by `day`, and what to say of it."""
    if band not in (None, *BANDS):
        raise unknown("band", band, BANDS)
    low, high, words = BANDS[band] if band else ("mean", "mean", "")
    table = curves[["learner", "day", "mean"]].assign(low=curves.eval(low), high=curves.eval(high))
    if "se" in curves and curves["se"].isna().all():
        return table, "Each line is one run."
    return table, f"Lines are means over runs{f', and bands {words}' * bool(band)}."


def draw_bands(chart: Chart, axes: Axes, curves: pd.DataFrame, from_zero: bool = False) -> None:
    """A line in a band for each learner of a table that `banded` made."""
    for label, rows in curves.groupby("learner", sort=False, observed=True):
        table = rows[["day", "mean", "low", "high"]].to_numpy(float)
        table = table[~np.isnan(table[:, 1])]
        table = table[thinned(len(table))]
        origin = np.zeros((int(from_zero and not chart.log), 4))
        day, mean, low, high = np.vstack((origin, table)).T
        look = chart.styles[str(label)]
        axes.fill_between(day, low, high, color=look["color"], alpha=0.13, linewidth=0)
        marker = "o" if len(day) == 1 else None
        axes.plot(day, mean, linewidth=1.7, marker=marker, label=chart.name(label, 24), **look)
    style.day_axis(axes, curves["day"].max())


def name_lines(chart: Chart) -> None:
    """A legend of the learners that `draw_bands` drew in the first panel."""
    chart.legend(*chart.axes[0].get_legend_handles_labels(), inside=True)


def label_ends(axes: Axes) -> None:
    """Name each line at its right end, moving names apart where they would overlap."""
    low, high = axes.get_ylim()
    lines = [line for line in axes.lines if np.size(line.get_ydata())]
    lines.sort(key=lambda line: np.asarray(line.get_ydata())[-1])
    ends = np.array([np.asarray(line.get_ydata())[-1] for line in lines])
    heights = _apart(np.clip((ends - low) / (high - low), 0, 1), 0.075)
    for line, height in zip(lines, heights, strict=True):
        axes.annotate(
            str(line.get_label()),
            (1, height),
            (4, 0),
            "axes fraction",
            "offset points",
            color=line.get_color(),
            size=style.FONT,
            weight="bold",
            va="center",
        )


def _apart(heights: Floats, gap: float) -> Floats:
    """Rising heights from 0 to 1, at least `gap` apart and near to where they were."""
    steps = np.arange(len(heights)) * min(gap, 1 / max(len(heights), 1))
    slack = heights - steps
    pushed = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return np.clip(pushed, 0, 1 - steps.max(initial=0)) + steps


def plot_totals(
    chart: Chart,
    curves: pd.DataFrame,
    what: str,
    band: str | None = "50%",
    references: pd.DataFrame | None = None,
) -> Figure:
    """Cumulative curves. Split, they take as many panels as their sizes need."""
    curves, caption = banded(chart.rows(curves), band)
    ends = curves[curves["day"] == curves["day"].max()]
    sizes = dict(zip(ends["learner"], ends["mean"], strict=True))
    groups = tiers(sizes) if chart.split and not chart.log else [list(sizes)]
    panels = chart.panels(len(groups), columns=2 if len(groups) == 4 else 3)
    for axes, group in zip(panels, groups, strict=True):
        draw_bands(chart, axes, curves[curves["learner"].isin(group)], from_zero=True)
        axes.set_ylim(axes.get_ylim())  # Reference curves must not stretch the scale.
        if len(groups) > 1:
            label_ends(axes)
    bounds = [] if references is None else _draw_references(panels, references)
    if len(groups) == 1:
        name_lines(chart)
    elif bounds:
        chart.legend(bounds, [str(line.get_label()) for line in bounds])
    panels[0].set_ylabel(what)
    caption += " Each panel has its own scale." * (len(groups) > 1)
    if references is not None and bounds:
        named = references.set_axis(["learner", "day", "mean"], axis="columns")
        curves = pd.concat([curves, named])
    return chart.finish(curves, caption)


def _draw_references(panels: list[Axes], references: pd.DataFrame) -> list[Any]:
    """A bound may leave the top of a panel, so its label says where it ends."""
    lines = []
    for place, (label, rows) in enumerate(references.groupby("reference", sort=False)):
        day, value = rows[["day", "regret"]].to_numpy(float)[thinned(len(rows))].T
        name = textwrap.fill(f"{style.plain(label, 60)}, ending at {style.number(value[-1])}", 22)
        for axes in panels:
            (line,) = axes.plot(day, value, c=style.INK, lw=1, ls=style.DASHES[1 + place % 3])
        line.set_label(name)
        lines.append(line)
    return lines


def plot_reward(
    curves: pd.DataFrame,
    reward_name: str = "reward",
    reason: str = "",
    changes: Changes = (),
    **look: Unpack[Look],
) -> Figure:
    """Mean reward a day. Cumulative rewards would lie on top of each other."""
    chart, parts = Chart(curves["learner"], look, changes), []
    rewards = chart.rows(curves[curves["quantity"] == "reward"])
    for label, rows in rewards.groupby("learner", sort=False, observed=True):
        day, total = rows[["day", "mean"]].to_numpy(float)[thinned(len(rows), 60)].T
        daily = np.diff(total, prepend=0) / np.diff(day, prepend=0)
        parts.append(pd.DataFrame({"learner": label, "day": day.astype(int), "mean": daily}))
    table, (axes,) = pd.concat(parts), chart.panels()
    draw_bands(chart, axes, banded(table, None)[0])
    axes.set_ylabel(style.plain(f"{reward_name.capitalize()} a day"))
    name_lines(chart)
    pooled = " and neighbouring days" if len(table) < table["day"].max() * len(parts) else ""
    return chart.finish(table, f"Lines are means over runs{pooled}. {reason}")


def plot_shortfall(
    curves: pd.DataFrame,
    leader: str,
    reward_name: str = "reward",
    changes: Changes = (),
    band: str | None = "50%",
    **look: Unpack[Look],
) -> Figure:
    """The leader's cumulative reward minus each other learner's, in the same runs."""
    chart, rows = Chart(curves["learner"], look, changes), curves[curves["quantity"] == "shortfall"]
    others = rows[rows["learner"] != leader] if list(chart.names) != [leader] else rows
    name = chart.name(leader) if leader in chart.names else style.plain(leader)
    return plot_totals(chart, others, f"Total {style.plain(reward_name)} behind {name}", band)


def plot_measures(
    measures: pd.DataFrame,
    measure: str | None = None,
    changes: Changes = (),
    band: str | None = "50%",
    **look: Unpack[Look],
) -> Figure:
    """One quantity that the agents record, by default the first. Split, it shows them all."""
    if measures.empty:
        raise InputError("this study has no measures: its agents define no measure hook")
    chart, names = Chart(measures["learner"], look, changes), list(measures["measure"].unique())
    if measure is not None and measure not in names:
        raise unknown("measure", measure, names)
    names, parts = [measure] if measure else names if chart.split else names[:1], []
    for axes, name in zip(chart.panels(len(names), columns=2), names, strict=True):
        table, caption = banded(chart.rows(measures[measures["measure"] == name]), band)
        draw_bands(chart, axes, table)
        axes.set_ylabel(style.plain(name, 40))
        parts.append(table.assign(measure=name))
    name_lines(chart)
    return chart.finish(pd.concat(parts), caption)
