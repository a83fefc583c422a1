"""A run as an animated GIF."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image
from pydantic import Field

from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.core.errors import InputError
from abm_bandits.core.limits import require_memory
from abm_bandits.core.progress import Bar, stage
from abm_bandits.core.settings import Count, Seed, Settings
from abm_bandits.core.words import plural
from abm_bandits.viz import style
from abm_bandits.viz.captions import amount, manner
from abm_bandits.viz.lanes import ABSENT, CLASH, LOST, REWARD, Lane, lanes_of
from abm_bandits.viz.lineup import Lineup
from abm_bandits.viz.maps import draw_network

INCHES = 3.0
"""The width of each learner's panel."""
MOST_KEYS, MOST_LEARNERS = 5, 4
FADED, ROAD = "#c3cad3", "#dde1e6"


class _Options(Settings):
    days: Count
    every: Count
    run: Seed | None
    fps: Annotated[float, Field(ge=0.1, le=50)]
    width: Annotated[int, Field(ge=200, le=4000)] | None


@stage("Making the GIF")
def save_gif(
    source: Any,
    path: str | PathLike[str],
    learners: Sequence[Any] | None = None,
    *,
    days: int = 30,
    every: int = 1,
    run: int | None = None,
    fps: float = 2.5,
    width: int | None = None,
) -> Path:
    """Write a run of a scenario or a model, with a map for each of up to four learners.

    By default these are a scenario's first two. One day in `every` is shown, up to `days`. A model
    is replayed from day 0 and is itself left alone.
    """
    _Options.parse({"days": days, "every": every, "run": run, "fps": fps, "width": width})
    file, lineup = Path(path), Lineup.of(source, run)
    if file.suffix.lower() != ".gif":
        raise InputError(f"the file's name must end in .gif, not {file.name!r}")
    learners = learners.split(",") if isinstance(learners, str) else learners
    learners = learners or lineup.listed()[: 1 if lineup.example or lineup.world().sellers else 2]
    if (count := sum(len(lineup.learner(entry).each) for entry in learners)) > MOST_LEARNERS:
        raise InputError(f"a GIF shows up to {MOST_LEARNERS} learners, not {count}")
    lanes = lanes_of(lineup.models(learners))
    film = _Film(lanes, width)
    count = (days - 1) // every + 2
    require_memory(2 * count * film.figure.bbox.width * film.figure.bbox.height, f"{count} frames")

    palette = _palette(film.colors)
    with stage(Bar("Drawing", total=days, unit="days", here=lambda: lanes[-1].model.day)):
        frames = [
            f.quantize(palette=palette, dither=Image.Dither.NONE) for f in film.frames(days, every)
        ]
    pauses = [1000 / fps] * len(frames)
    pauses[0], pauses[-1] = max(pauses[0], 2000), max(pauses[-1], 3000)  # Time to read.
    file.parent.mkdir(parents=True, exist_ok=True)
    frames[0].save(file, save_all=True, append_images=frames[1:], duration=pauses, loop=0)
    return file


def _palette(arm_colors: Floats) -> Image.Image:
    """One palette for all frames, so that a pixel that has not changed is not stored again.

    It has each colour and its tints, which soften the edges.
    """
    arms = arm_colors[:: len(arm_colors) // 64 + 1, :3]
    ramps = [(arms, 3), (to_rgba_array(CLASH)[:, :3], 3), (to_rgba_array(style.INK)[:, :3], 14)]
    tints = [1 - (1 - colors) * (i + 1) / steps for colors, steps in ramps for i in range(steps)]
    tints.append(to_rgba_array(["white", FADED, ROAD])[:, :3])
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.rint(255 * np.vstack(tints)).astype(np.uint8).tobytes())
    return palette


def _links(lane: Lane, axes: Axes, pairs: Ints, **look: Any) -> list[Any]:
    line = np.full((len(pairs), 3, 2), np.nan)
    line[:, :2] = lane.network.positions[pairs]
    return axes.plot(*line.reshape(-1, 2).T, **look)


class _Film:
    """The figure. What never changes is drawn once, and each day is drawn over a copy of it."""

    def __init__(self, lanes: list[Lane], width: int | None) -> None:
        self.lanes, self.world = lanes, lanes[0].world
        network, across = self.world.network, max(2, len(lanes))
        dpi = width / (INCHES * across) if width else 110
        self.figure = Figure(figsize=(INCHES * across, 1.45 * INCHES), dpi=dpi)
        self.canvas = FigureCanvasAgg(self.figure)
        self.moving = bool(self.world.no_regret_reason)
        """Whether units may move, join or leave, so that each day needs its own links."""
        self.colors = to_rgba_array(style.arm_colors(self.world.arms))
        self.size = float(np.clip(17_000 / network.units, 1, 150))
        first = (across - len(lanes)) / 2
        self.panels = [
            self._panel(side, (first + side) / across, 1 / across) for side in range(len(lanes))
        ]
        self.clock = self.figure.text(0.5, 0.965, "", ha="center", va="center", size=12)
        self._legend()
        self.canvas.draw()
        self.backdrop = self.canvas.copy_from_bbox(self.figure.bbox)

    def frames(self, days: int, every: int) -> Iterator[Image.Image]:
        for day in range(1, days + 1):
            for lane in self.lanes:
                lane.step()
            if (day - 1) % every == 0 or day == days:
                self.canvas.restore_region(self.backdrop)
                self.clock.set(text=f"Day {day:,}", color=style.INK, weight="bold")
                self.figure.draw_artist(self.clock)
                for lane, axes in zip(self.lanes, self.panels, strict=True):
                    self._draw_day(lane, axes)
                yield Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")

    def _panel(self, side: int, left: float, wide: float) -> Axes:
        lane, middle = self.lanes[side], left + wide / 2
        axes = self.figure.add_axes((left + 0.04 * wide, 0.18, 0.92 * wide, 0.65))
        network = self.world.network
        draw_network(axes, network, np.zeros(network.units, int), ["none"])
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        for line in list(axes.lines):
            line.remove()
        if not self.moving:
            self._draw_units(lane, axes)
        how = style.plain(manner(lane.learner.spec, self.world), 48)
        text = self.figure.text
        text(
            middle, 0.885, style.plain(lane.label), ha="center", size=11, weight="bold", c=style.INK
        )
        text(middle, 0.845, how, ha="center", size=8, color=style.INK)
        return axes

    def _draw_units(self, lane: Lane, axes: Axes) -> list[Any]:
        faint = float(np.clip(700 / max(lane.network.links, 1), 0.1, 0.6))
        links = _links(lane, axes, lane.network.pairs(), color=style.MUTED, alpha=faint, lw=0.45)
        x, y = lane.network.positions[lane.exists].T
        return [*links, axes.scatter(x, y, s=self.size / 5, c=FADED, linewidths=0, zorder=3)]

    def _draw_day(self, lane: Lane, axes: Axes) -> None:
        positions, arms, pairs = lane.network.positions, lane.arms, lane.network.pairs()
        present, ends = arms != ABSENT, arms[pairs]
        clashing = pairs[(ends != ABSENT).all(axis=1) & (ends[:, 0] != ends[:, 1])]
        thickness = min(1.3, 0.3 * self.size**0.5)
        artists = self._draw_units(lane, axes) if self.moving else []
        artists += _links(lane, axes, clashing, color=CLASH, linewidth=thickness)

        colors, marks = self.colors[arms[present]], lane.marks()[present]
        faces = np.where((marks == 0)[:, None], 1.0, colors) if lane.binary else colors
        sizes = self.size * (0.7 if lane.binary else 0.17 * (0.6 + 0.7 * marks) ** 2)
        dots = {"s": sizes, "c": faces, "edgecolors": colors, "linewidths": 0.8 * thickness}
        artists.append(axes.scatter(*positions[present].T, **dots))

        total, lost = lane.totals[-1, [REWARD, LOST]]
        lines = [(0.135, f"{style.plain(self.world.reward_name)} {amount(total)}", 11.0, style.INK)]
        if self.world.network.links and not lane.rivals:
            lines.append((0.095, f"lost to interference {amount(lost)}", 8.5, style.MUTED))
        middle = axes.get_position().intervalx.mean()
        for height, text, size, color in lines:
            artists.append(self.figure.text(middle, height, text, ha="center", size=size, c=color))
        for artist in artists:
            self.figure.draw_artist(artist)
            artist.remove()

    def _legend(self) -> None:
        world, words = self.world, self.world.words

        def dot(color: Any, face: Any = None) -> Line2D:
            return Line2D([], [], marker="o", ls="", ms=5.5, c=color, mfc=face or color, mew=1.2)

        arms = np.unique(np.linspace(0, world.arms - 1, MOST_KEYS).round().astype(int))
        keys = [(dot(tuple(self.colors[k])), words.named(world.arm_names[k])) for k in arms]
        if self.lanes[0].binary:
            keys.append((dot(style.MUTED, "white"), words.failure))
        if world.network.links:
            keys.append((Line2D([], [], c=CLASH), f"neighbours on different {plural(words.arm)}"))
        letters = sum(min(len(text), 36) + 6 for _, text in keys)
        fits = letters <= 18 * self.figure.get_figwidth()
        self.figure.legend(
            [handle for handle, _ in keys],
            [style.plain(text, 36) for _, text in keys],
            loc="center",
            bbox_to_anchor=(0.5, 0.042),
            ncols=len(keys) if fits else (len(keys) + 1) // 2,
            frameon=False,
            fontsize=8,
            handlelength=1.2,
            handletextpad=0.4,
            columnspacing=1.1,
            labelspacing=0.2,
        )
