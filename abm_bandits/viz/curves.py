"""Curves over the days, with one line for each learner."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.viz import style

MOST_POINTS = 160
MOST_LINES = 7
"""In one panel."""
SCALE_RATIO = 8
"""Curves share a panel only while the largest is at most this many times the smallest."""

Styles = Mapping[str, Mapping[str, Any]]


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


def draw_bands(axes: Axes, curves: pd.DataFrame, styles: Styles, from_zero: bool) -> None:
    """Each learner's mean, in a band that holds the middle half of its runs."""
    for label, rows in curves.groupby("learner", sort=False, observed=True):
        table = rows[["day", "mean", "q25", "q75"]].to_numpy(float)
        table = table[~np.isnan(table[:, 1])]
        table = table[thinned(len(table))]
        day, mean, low, high = (np.vstack((np.zeros(4), table)) if from_zero else table).T
        look = styles[str(label)]
        axes.fill_between(day, low, high, color=look["color"], alpha=0.13, linewidth=0)
        marker = "o" if len(day) == 1 else None
        axes.plot(day, mean, linewidth=1.7, marker=marker, label=style.plain(label, 24), **look)
    style.day_axis(axes, curves["day"].max())


def mark_changes(figure: Figure, changes: Sequence[Sequence[int]]) -> Figure:
    """A line at each sudden change of the world, and a band over each gradual one."""
    if not changes:
        return figure
    halo = [withStroke(linewidth=2.2, foreground="white", alpha=0.7)]  # For dark areas.
    for axes in figure.axes:
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        for first, last in changes:
            for day in {first, last}:
                axes.axvline(day, color=style.INK, linewidth=0.7, ls=(0, (3, 2)), path_effects=halo)
            if last > first:
                axes.axvspan(first, last, color=style.MUTED, alpha=0.15, linewidth=0)
    gradual = {last > first for first, last in changes}
    marks = ["at a dashed line"] * (False in gradual) + ["over a grey band"] * (True in gradual)
    note = f"The world changes {' and '.join(marks)}."
    figure.supxlabel(note, x=0.995, ha="right", size=style.FONT - 0.5, color=style.MUTED)
    return figure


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


def plot_tiers(
    curves: pd.DataFrame, styles: Styles, what: str, references: pd.DataFrame | None = None
) -> Figure:
    """Cumulative curves, in as many panels as their sizes need. Each has a linear scale."""
    ends = curves[curves["day"] == curves["day"].max()]
    groups = tiers(dict(zip(ends["learner"], ends["mean"], strict=True)))
    figure, panels = style.panels(len(groups), columns=2 if len(groups) == 4 else 3, height=3.3)
    for axes, group in zip(panels, groups, strict=True):
        draw_bands(axes, curves[curves["learner"].isin(group)], styles, from_zero=True)
        axes.set_ylim(axes.get_ylim())  # Reference curves must not stretch the scale.
        label_ends(axes)
    if references is not None and len(references):
        _draw_references(figure, panels, references)
    note = " (each panel has its own scale)" if len(groups) > 1 else ""
    style.heading(figure, what + note)
    return figure


def _draw_references(figure: Figure, panels: list[Axes], references: pd.DataFrame) -> None:
    """A bound may leave the top of a panel, so the legend says where it ends."""
    lines, labels = [], []
    for place, (label, rows) in enumerate(references.groupby("reference", sort=False)):
        day, value = rows[["day", "regret"]].to_numpy(float)[thinned(len(rows))].T
        dashes = style.DASHES[1 + place % 3]
        for axes in panels:
            (line,) = axes.plot(day, value, color=style.INK, linewidth=1, linestyle=dashes)
        lines.append(line)
        labels.append(f"{style.plain(label, 60)}: {style.number(value[-1])} on the last day")
    figure.legend(lines, labels, loc="outside lower left", frameon=False, fontsize=style.FONT)


def plot_reward(curves: pd.DataFrame, reward_name: str = "reward", note: str = "") -> Figure:
    """Mean reward a day. Cumulative rewards would lie on top of each other."""
    rewards = curves[curves["quantity"] == "reward"]
    styles = style.learner_styles(rewards["learner"].unique())
    figure, (axes,) = style.panels(height=3.4)
    for label, rows in rewards.groupby("learner", sort=False, observed=True):
        day, total = rows[["day", "mean"]].to_numpy(float)[thinned(len(rows), 60)].T
        daily = np.diff(total, prepend=0) / np.diff(day, prepend=0)
        axes.plot(day, daily, linewidth=1.4, marker="o" if len(day) == 1 else None, **styles[label])
    style.day_axis(axes, rewards["day"].max(), f"Day\n\n{style.plain(note, 140)}".strip())
    style.title(axes, f"Mean {reward_name} a day")
    style.legend(figure, axes.lines, styles)
    return figure


def plot_shortfall(curves: pd.DataFrame, leader: str, reward_name: str = "reward") -> Figure:
    """The leader's cumulative reward minus each other learner's, in the same runs."""
    styles = style.learner_styles(curves["learner"].unique())
    rows = curves[curves["quantity"] == "shortfall"]
    others = rows[rows["learner"] != leader] if len(styles) > 1 else rows
    return plot_tiers(
        others, styles, f"Cumulative {style.plain(reward_name)} behind {style.plain(leader)}"
    )


def plot_measures(measures: pd.DataFrame) -> Figure:
    """One panel for each quantity that the agents record."""
    styles = style.learner_styles(measures["learner"].unique())
    groups = measures.groupby("measure", sort=False, observed=True)
    figure, panels = style.panels(len(groups), columns=2)
    for axes, (name, rows) in zip(panels, groups, strict=True):
        draw_bands(axes, rows, styles, from_zero=False)
        style.title(axes, str(name))
    style.legend(figure, panels[0].lines, styles)
    return figure
