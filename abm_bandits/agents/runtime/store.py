"""The columns in which traits live."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array, Ints, in_place
from abm_bandits.core.errors import BehaviorError, Diverged
from abm_bandits.networks.editable import widened


class Store:
    """Every trait, for some learners and runs.

    A column starts as one row of all the units, which every learner and run shares. When it is
    first written it grows to a row for each learner and a stretch of units for each run.
    """

    def __init__(self, columns: Mapping[str, Array], learners: int, runs: int) -> None:
        self.units = len(columns["unit"])
        self.shape = (learners, runs * self.units)
        alone = learners == runs == 1
        self.columns = {n: (c.copy() if alone else c)[None] for n, c in columns.items()}
        self.roster: Any = None
        """The `Roster` of these units."""
        self.edits = 0
        """How many times single agents have written a trait."""
        self.busy = False
        """Whether a hook is running."""
        self.frozen = ""
        """The name of the running hook, if it must not write."""
        self.open_cells()

    def open_cells(self) -> None:
        # A memoryview gives plain Python numbers, at half the cost of indexing an array.
        self.cells = {name: column[0].data for name, column in self.columns.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cells"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.open_cells()

    def write(self, name: str, index: int, value: Any) -> None:
        """Set one agent's trait."""
        self.require_writable(name)
        try:
            self.cells[name][index] = value
        except TypeError:
            raise misfit(name, self.columns[name].dtype, value) from None
        self.edits += 1

    def acts(self, index: int) -> Any:
        """One agent's way to the roster."""
        return self.roster.acts(np.zeros(1, np.int64), np.array([index]))

    def require_writable(self, name: str) -> None:
        if self.frozen:
            raise BehaviorError(
                f"{self.frozen} must not change anything, but it set {name}; "
                "change a unit in remember() or end_of_day(), and a seller's stock in serve()"
            )

    def replace(self, columns: Mapping[str, Array]) -> None:
        """Set whole traits, alike for every learner."""
        for name, values in columns.items():
            self.columns[name], self.cells[name] = values[None], values.data

    def grow(self, units: int) -> None:
        """Make room for this many units in each run."""
        runs = self.shape[1] // self.units
        for name, column in self.columns.items():
            by_run = column.reshape(len(column), -1, self.units)
            wider = widened(np.broadcast_to(by_run, (len(column), runs, self.units)), units)
            self.columns[name] = wider.reshape(len(column), -1)
        self.units, self.shape = units, (self.shape[0], runs * units)
        self.open_cells()

    def gather(self, name: str, unit: Ints, run: Ints) -> Array:
        """A trait of these units, with one row or a row for each learner."""
        column = self.columns[name]
        values = np.empty((len(column), len(unit)), column.dtype)
        _gather(column, unit, run, self.units * (column.shape[1] > self.units), values)
        return values

    def scatter(self, name: str, unit: Ints, run: Ints, values: Array) -> None:
        column = self.columns[name]
        if column.shape != self.shape:
            column = np.tile(column, np.floor_divide(self.shape, column.shape))
            self.columns[name], self.cells[name] = column, column[0].data
        _scatter(column, unit, run, self.units, values)


class Phase:
    """Marks the store while hooks run."""

    def __init__(self, store: Store, frozen: str = "", busy: bool = True) -> None:
        self.store, self.frozen, self.busy = store, frozen, busy
        # exp() of a very low utility overflows on the way to a chance of exactly 0.
        self.quiet = np.errstate(over="ignore")

    def __enter__(self) -> None:
        self.store.busy, self.store.frozen = self.busy, self.frozen
        self.quiet.__enter__()

    def __exit__(self, *failure: Any) -> None:
        self.quiet.__exit__(*failure)
        self.store.busy, self.store.frozen = False, ""


def alike(rows: Array) -> Array:
    """The one row that all the learners have."""
    if (rows[1:] != rows[0]).any():
        raise Diverged
    return rows[0]


def misfit(name: str, dtype: np.dtype, value: Any) -> BehaviorError:
    given = getattr(value, "dtype", type(value).__name__)
    return BehaviorError(f"the trait {name} holds {dtype} values, and cannot take {given}")


@in_place
def _gather(column: Array, unit: Ints, run: Ints, stride: int, values: Array) -> None:
    for row in range(len(column)):
        source, target = column[row], values[row]
        for p in range(len(unit)):
            target[p] = source[np.uint64(run[p] * stride + unit[p] if stride else unit[p])]


@in_place
def _scatter(column: Array, unit: Ints, run: Ints, stride: int, values: Array) -> None:
    for row in range(len(column)):
        source, target = values[row], column[row]
        for p in range(len(unit)):
            target[np.uint64(run[p] * stride + unit[p])] = source[p]
