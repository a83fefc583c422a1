"""How often each learner plays each arm, over the days."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from abm_bandits.viz import style
from abm_bandits.viz.curves import thinned


def plot_shares(shares: pd.DataFrame, arm_word: str = "arm") -> Figure:
    """One panel for each learner, from a study's `shares`."""
    labels, days = list(shares["learner"].unique()), shares["day"].unique()
    counts = shares["units"].to_numpy().reshape(len(labels), len(days), -1)
    counts, names = style.merge_arms(counts, shares["arm_name"].iloc[: counts.shape[2]].tolist())
    # Days are pooled, not skipped: a learner that cycles through its arms would alias.
    kept = thinned(len(days), 70)
    counts = np.add.reduceat(counts, np.append(0, kept[:-1] + 1), axis=1)
    tops = 100 * counts.cumsum(axis=2) / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    edges = np.repeat(np.append(0, days[kept]), 2)[1:-1]
    rows = math.ceil(len(labels) / 4)
    figure, panels = style.panels(len(labels), columns=4, height=1.9 if rows > 1 else 2.6)
    columns, colors = math.ceil(len(labels) / rows), style.arm_colors(len(names))
    for place, (axes, label) in enumerate(zip(panels, labels, strict=True)):
        # Each area reaches the floor, behind the ones below it, so no seams show.
        areas = [
            axes.fill_between(edges, np.repeat(top, 2), color=color, linewidth=0)
            for top, color in zip(tops[place].T[::-1], colors[::-1], strict=True)
        ]
        style.title(axes, label, 24)
        lowest = place + columns >= len(labels)
        style.day_axis(axes, days[-1], "Day" if lowest else "")
        if not lowest:
            axes.set_xticks([])
        axes.set_ylim(0, 100)
        axes.set_yticks(*(([], []) if place % columns else ([0, 50, 100], ["0", "50%", "100%"])))
    style.legend(figure, areas, names[::-1], arm_word.capitalize())
    return figure
