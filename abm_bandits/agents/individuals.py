"""Calling agents one by one, as ordinary Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abm_bandits.agents.exposure import Exposure, LinkFunction
from abm_bandits.agents.scene import Scene


class _Row:
    """One assignment of a scene, as Python lists."""

    def __init__(self, scene: Scene, row: int) -> None:
        self.scene, self.row = scene, row
        self.fields: dict[str, list[Any]] = {}
        size, links = len(scene.gathering.unit), scene.gathering.links
        if scene.arms is None:
            shown: list[dict[str, Any]] = [{}] * size
        else:
            by_arm = {name: table[0].tolist() for name, table in scene.setting.by_arm.items()}
            of_arm = [
                dict(zip(by_arm, values, strict=True), arm=arm)
                for arm, values in enumerate(zip(*by_arm.values(), strict=True))
            ]
            shown = [of_arm[arm] for arm in scene.arms[row].tolist()]
        self.exposures = exposures = [_Individual(self, p, own) for p, own in enumerate(shown)]
        self.others = [exposures[p] for p in links.other.tolist()]
        self.start = np.searchsorted(links.me, np.arange(size + 1, dtype=links.me.dtype)).tolist()
        self.weight = links.weight.tolist()
        self.strength = links.strength.tolist()

    def field(self, name: str) -> list[Any]:
        if name not in self.fields:
            values = self.scene.get(name)
            self.fields[name] = values[self.row % len(values)].tolist()
        return self.fields[name]


class _Individual(Exposure):
    """One agent's exposure. It also serves as `me` and `other` in a link function."""

    __slots__ = ("__dict__", "_place", "_row")

    def __init__(self, row: _Row, place: int, shown: dict[str, Any]) -> None:
        self._row, self._place = row, place
        self.__dict__ = shown.copy()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        row = self._row
        if name not in row.fields and (constant := row.scene.constant(name)) is not None:
            return constant
        return row.field(name)[self._place]

    @property
    def neighbor_count(self) -> float:
        return self._row.strength[self._place]

    def neighbor_sum(self, function: LinkFunction) -> float:
        row, total = self._row, 0.0
        others, weight = row.others, row.weight
        for link in range(row.start[self._place], row.start[self._place + 1]):
            value = function(self, others[link])
            total += value * weight[link] if weight else value
        return total

    def neighbor_mean(self, function: LinkFunction) -> float:
        strength = self._row.strength[self._place]
        return self.neighbor_sum(function) / strength if strength else 0.0


def call_each(
    agents: Sequence[Any], scene: Scene, row: int, members: list[int], hook: str, with_outcome: bool
) -> list[Any]:
    """Each member's answer under one assignment. `members` are positions in the scene."""
    lists, unit = _Row(scene, row), scene.gathering.unit.tolist()
    exposures = lists.exposures
    if with_outcome:
        outcome = lists.field("outcome")
        answers = [getattr(agents[unit[p]], hook)(exposures[p], outcome[p]) for p in members]
    else:
        answers = [getattr(agents[unit[p]], hook)(exposures[p]) for p in members]
    # Break the cycle, so that the exposures go now and not at the next garbage collection.
    lists.exposures = lists.others = []
    return answers
