"""Everything that agents can see in one phase of a day."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from abm_bandits.agents.runtime.contrast import Contrast, find_contrast
from abm_bandits.agents.runtime.store import Store
from abm_bandits.core.arrays import Array, Floats, Ints, in_place
from abm_bandits.core.errors import BehaviorError, unknown
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links


class Gathering(Protocol):
    """Units and the links among them. A day's batch is one."""

    @property
    def day(self) -> int: ...
    @property
    def unit(self) -> Ints: ...
    @property
    def run(self) -> Ints: ...
    @property
    def links(self) -> Links: ...


class Sample(NamedTuple):
    """A gathering made up to ask how its units would respond."""

    day: int
    unit: Ints
    run: Ints
    links: Links


def apart(day: int, unit: Ints, run: Ints) -> Sample:
    """These units, each with no neighbour."""
    nobody = np.empty(0, POSITION)
    return Sample(day, unit, run, Links(nobody, nobody, UNWEIGHTED, np.zeros(len(unit))))


class Setting(NamedTuple):
    """What a world shows its agents."""

    by_arm: Mapping[str, Floats]
    """Such as `price`. Each has one row of arms, or a row for each run."""
    constants: Mapping[str, Any]
    outcome_name: str = "outcome"
    """Another name for the outcome, such as `bought`."""


@dataclass(eq=False)
class Exposures:
    """A gathering under one or more assignments, each a row of `arms`.

    A field is read once and kept, so it is a snapshot from before any hook of the phase wrote.
    """

    store: Store
    setting: Setting
    gathering: Gathering
    rows: int
    arms: Ints | None
    fields: dict[str, Array] = field(default_factory=dict)
    """Arrays of one row, or of a row for each assignment, by units."""
    asked: int | None = None
    """If set, only this many of the first units respond. The others are just their neighbours."""
    timeless: str = ""
    """The name of a class that responds now, and has declared that the day does not matter."""
    _contrast: Contrast | None = None
    _contrasted: bool = False

    def get(self, name: str) -> Array:
        name = "outcome" if name == self.setting.outcome_name else name
        if name not in self.fields:
            self.fields[name] = self._fetch(name)
        return self.fields[name]

    @property
    def contrast(self) -> Contrast | None:
        """The links between different arms, where finding just those saves time."""
        if not self._contrasted and isinstance(self.gathering, Batch) and self.arms is not None:
            self._contrast, self._contrasted = find_contrast(self.gathering, self.arms), True
        return self._contrast

    def total_by_arms(self, table: Floats, arms: Ints, mean: bool) -> Floats:
        """Each unit's sum or mean of `table[run, my arm, other's arm]` over its neighbours."""
        felt_alike = np.count_nonzero(table.diagonal(0, 1, 2))
        run, contrast = self.gathering.run, None if felt_alike else self.contrast
        if contrast is None:
            return self.gathering.links.total_by_arms(table, arms, run, mean)
        totals, run = np.zeros(arms.shape), run[contrast.position]
        totals.put(contrast.place, contrast.links.total_by_arms(table, contrast.arms, run, mean))
        return totals

    def cut(self, me: Ints, other: Ints) -> None:
        """Cut the links to these positions from those."""
        unit, run = self.gathering.unit, self.gathering.run
        self.store.roster.agenda.link(run[me], unit[other], unit[me], np.zeros(len(me)))

    def constant(self, name: str) -> Any:
        """A value that is the same for every unit, or None if there is none of that name."""
        if name == "day":
            if self.timeless:
                raise BehaviorError(f"{self.timeless} reads the day, so drop its steady=True")
            return self.gathering.day
        return self.setting.constants.get(name)

    def _fetch(self, name: str) -> Array:
        gathering, by_arm = self.gathering, self.setting.by_arm
        if name in self.store.columns:
            return self.store.gather(name, gathering.unit, gathering.run)
        if self.arms is not None and name == "arm":
            return self.arms.astype(np.int64)
        if self.arms is not None and name in by_arm:
            return look_up(by_arm[name], self.arms, gathering.run)
        if name == "bought_from" and self.setting.constants.get("seller") == 0:
            return self.get("outcome").astype(np.int64) - 1  # There is just the one seller.
        known = [*self.store.columns, *self.fields, *(by_arm if self.arms is not None else ())]
        raise unknown("trait or field in this hook", name, dict.fromkeys(known))


def look_up(table: Floats, arms: Ints, index: Ints) -> Floats:
    """`table[index, arms]` for each row of arms. A table of one row serves every index."""
    values = np.empty(arms.shape)
    _look_up(table, arms, index, values)
    return values


@in_place
def _look_up(table: Floats, arms: Ints, index: Ints, values: Floats) -> None:
    for row in range(len(arms)):
        own, arm = values[row], arms[row]
        for p in range(len(arm)):
            own[p] = table[np.uint64(index[p] if len(table) > 1 else 0), np.uint16(arm[p])]
