"""The look that all figures share. They are made without pyplot, so none needs closing."""

import base64
import io
import math
import warnings
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from abm_bandits.core.arrays import Array
from abm_bandits.viz.wording import number as number
from abm_bandits.viz.wording import printable

INK, MUTED, GRID = "#1f2933", "#66717e", "#e4e7eb"
COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#332288", "#6b6b6b")
"""Six of Okabe and Ito's colours for colour-blind readers, then an indigo and a grey."""
DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
WIDTH, PRINT_WIDTH = 10.0, 7.5
FONT = 9.0
MOST_ARMS = 24


class Plot(Figure):
    """A figure that a notebook shows although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        save(self, image, "png", dpi=110)
        return image.getvalue()


def panels(
    count: int = 1, columns: int = 3, width: float = WIDTH, height: float = 3.2
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels in even rows. `height` is that of one row, in inches."""
    rows = math.ceil(count / columns)
    figure = Plot(figsize=(width, height * rows), layout="constrained")
    grid = figure.add_gridspec(rows, math.ceil(count / rows))
    return figure, [tidy(figure.add_subplot(grid[place])) for place in range(count)]


def tidy(axes: Axes) -> Axes:
    """Give a panel light rules, few ticks and plain numbers."""
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.tick_params(length=0, labelsize=FONT - 0.5, labelcolor=MUTED, grid_color=GRID)
    axes.grid(axis="y")
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_tick))
        axis.label.set(size=FONT, color=MUTED)
    return axes


def title(axes: Axes, text: str, longest: int = 70) -> None:
    # A fixed height spares Matplotlib a search for a free one at each draw.
    axes.set_title(plain(text, longest), loc="left", size=FONT + 1, color=INK, y=1.0)


def heading(figure: Figure, text: str) -> None:
    """A title over all panels. Users' text in it must have been through `plain`."""
    figure.suptitle(text, x=0.005, ha="left", size=FONT + 1.5, color=INK)


def day_axis(axes: Axes, days: float, label: str = "Day") -> None:
    axes.set(xlim=(0, days), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))


def legend(figure: Figure, handles: Sequence[Any], labels: Iterable[Any], name: str = "") -> None:
    """A legend to the right of all panels."""
    figure.legend(
        handles,
        [plain(label) for label in labels],
        loc="outside right upper",
        ncols=math.ceil(len(handles) / (figure.get_figheight() * 4.5 - 2)),
        title=plain(name) or None,
        alignment="left",
        frameon=False,
        fontsize=FONT,
        title_fontsize=FONT,
    )


def learner_styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Keywords of `plot` for each learner. Past eight learners, the dashes change too."""
    return {
        label: {"color": COLORS[i % len(COLORS)], "linestyle": DASHES[i // len(COLORS) % 4]}
        for i, label in enumerate(dict.fromkeys(labels))
    }


def arm_colors(arms: int) -> list[str]:
    """From dark to light, so that prices read in order, also in grey."""
    ramp = LinearSegmentedColormap.from_list("arms", ["#2b3a78", "#3d9ca6", "#f2bb4b"])
    return [to_hex(color) for color in ramp(np.linspace(0, 1, arms))]


def merge_arms(values: Array, names: Sequence[str]) -> tuple[Array, list[str]]:
    """Sum runs of neighbouring arms, along the last axis, until a legend can name them all."""
    step = math.ceil(len(names) / MOST_ARMS)
    parts = [names[first : first + step] for first in range(0, len(names), step)]
    merged = [part[0] if len(part) == 1 else f"{part[0]} to {part[-1]}" for part in parts]
    return np.add.reduceat(values, np.arange(0, len(names), step), axis=-1), merged


def plain(text: Any, longest: int = 32) -> str:
    """A user's text, so that Matplotlib neither reads it as mathematics nor hides it."""
    line = printable(text)
    if len(line) > longest:
        line = f"{line[: longest // 2]}…{line[-(longest // 2) + 1 :]}"
    line = line.replace("$", r"\$")
    return (" " if line.startswith("_") else "") + line


def _tick(value: float, _: Any = None) -> str:
    return f"{value + 0.0:,.10g}".replace("-", "\N{MINUS SIGN}")


def save(
    figure: Figure, file: str | PathLike[str] | IO[bytes], kind: str | None = None, dpi: int = 160
) -> None:
    """Save with text that stays text, and without a date, so equal figures give equal files."""
    kind = kind or str(file).rpartition(".")[2].lower()
    dates: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "abm-bandits", "pdf.fonttype": 42}
    with mpl.rc_context(settings), warnings.catch_warnings():
        if kind == "svg":  # The browser draws the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure.savefig(file, format=kind, dpi=dpi, metadata=dates.get(kind))


def save_for_print(figure: Figure, file: str | PathLike[str]) -> None:
    """Save as PDF, narrow enough that its text stays legible at the width of a page."""
    shrink = min(1.0, PRINT_WIDTH / figure.get_figwidth())
    figure.set_size_inches(figure.get_figwidth() * shrink, figure.get_figheight() * shrink**0.5)
    save(figure, file, "pdf", dpi=300)


def svg_uri(figure: Figure) -> str:
    """The figure as the `src` of an image in a self-contained page."""
    image = io.BytesIO()
    save(figure, image, "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode("ascii")
