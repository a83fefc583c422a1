"""Links that can be added and cut, for each run of a block."""

from typing import Any, NamedTuple

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled, inlined, offsets, slices
from abm_bandits.networks.links import Links, among
from abm_bandits.networks.network import Network

SPARE = 4
"""Room for new links that each unit starts with."""


class _Rows(NamedTuple):
    """Node n is affected by `neighbor[first[n]:last[n]]`, in order, and has room up to `end[n]`."""

    first: Ints
    last: Ints
    end: Ints
    neighbor: Ints
    weight: Floats
    """Empty where all links weigh 1."""
    used: Ints
    """One number: how much of `neighbor` belongs to any node."""


class EditableLinks:
    """A copy of a network's links for each run. Unit u of run r is node `r * size + u`."""

    def __init__(self, network: Network, runs: int) -> None:
        self.runs, self.size, self.directed = runs, network.units, network.directed
        start = offsets(np.tile(network.degree + SPARE, runs))
        degree = np.tile(network.degree, runs)
        neighbor, weight = np.zeros(start[-1], np.int32), np.ones(start[-1])
        neighbor[slices(start[:-1], degree)] = np.tile(network.neighbor, runs)
        if network.weight is not None:
            weight[slices(start[:-1], degree)] = np.tile(network.weight, runs)
        ends = (start[:-1].copy(), start[:-1] + degree, start[1:].copy())
        weight = weight[: 0 if network.weight is None else None]
        self.rows = _Rows(*ends, neighbor, weight, start[-1:].copy())

    @property
    def degree(self) -> Ints:
        return self.rows.last - self.rows.first

    def grow(self, size: int) -> None:
        """Make room for this many units in each run."""
        ends = (widened(own.reshape(self.runs, -1), size).ravel() for own in self.rows[:3])
        self.rows, self.size = _Rows._make((*ends, *self.rows[3:])), size

    def among(self, unit: Ints, run_start: Ints) -> Links:
        first, last, _, neighbor, weight, _ = self.rows
        return Links(*among(first, last, self.size, self.size, neighbor, weight, unit, run_start))

    def of(self, run: int, unit: int) -> Ints:
        """The units that affect one."""
        node = run * self.size + unit
        return self.rows.neighbor[self.rows.first[node] : self.rows.last[node]]

    def as_arrays(self, run: int, units: int) -> tuple[Ints, Ints, Floats | None]:
        """One run's `start`, `neighbor` and `weight`, as a `Network` holds them."""
        own = slice(run * self.size, run * self.size + units)
        degree = self.rows.last[own] - self.rows.first[own]
        entries = slices(self.rows.first[own], degree)
        weight = self.rows.weight[entries] if len(self.rows.weight) else None
        return offsets(degree), self.rows.neighbor[entries], weight

    def set(self, run: Ints, source: Ints, target: Ints, weight: Floats) -> None:
        """Link each source to its target with a weight, or cut the link where that is 0."""
        if not len(self.rows.weight) and not np.isin(weight, (0, 1)).all():
            self.rows = self.rows._replace(weight=np.ones(len(self.rows.neighbor)))
        done = 0
        while done < len(run):
            done = _set(self.rows, self.size, run, source, target, weight, self.directed, done)
            if done < len(run):  # The next link needs more room than is left.
                more: Any = [np.concatenate((own, own)) for own in self.rows[3:5]]
                self.rows = self.rows._replace(neighbor=more[0], weight=more[1])

    def isolate(self, run: Ints, unit: Ints) -> None:
        """Cut all the links of these units."""
        if self.directed:  # A row does not say whom its unit affects.
            cut = np.zeros((self.runs, self.size), bool)
            cut[run, unit] = True
            _drop_sources(self.rows, np.unique(run), cut)
        _isolate(self.rows, self.size, run, unit, self.directed)


def widened(values: Array, size: int) -> Array:
    """With zeros added to the last axis, up to this size."""
    wider = np.zeros((*values.shape[:-1], size), values.dtype)
    wider[..., : values.shape[-1]] = values
    return wider


@compiled
def _set(
    rows: Any,
    size: int,
    run: Ints,
    source: Ints,
    target: Ints,
    weight: Floats,
    directed: bool,
    done: int,
) -> int:
    for i in range(done, len(run)):
        if not _put(rows, run[i] * size + target[i], source[i], weight[i]):
            return i
        if not directed and not _put(rows, run[i] * size + source[i], target[i], weight[i]):
            return i
    return len(run)


@inlined
def _put(rows: Any, node: int, other: int, pull: float) -> bool:
    """False if there is no room."""
    first, last, end, neighbor, weight, used = rows
    weighted, place = len(weight) > 0, first[node]
    while place < last[node] and neighbor[place] < other:
        place += 1
    linked = place < last[node] and neighbor[place] == other
    if linked and pull == 0:
        last[node] -= 1
        for entry in range(place, last[node]):
            neighbor[entry] = neighbor[entry + 1]
            if weighted:
                weight[entry] = weight[entry + 1]
    if pull == 0:
        return True
    if not linked:
        shift = 0
        if last[node] == end[node]:  # The row moves to the free end, with twice the room.
            room = 2 * (last[node] - first[node]) + SPARE
            if used[0] + room > len(neighbor):
                return False
            shift, end[node] = used[0] - first[node], used[0] + room
            used[0] += room
        for entry in range(last[node] - 1, first[node] - 1 if shift else place - 1, -1):
            moved = entry + shift + (entry >= place)
            neighbor[moved] = neighbor[entry]
            if weighted:
                weight[moved] = weight[entry]
        first[node], last[node], place = first[node] + shift, last[node] + shift + 1, place + shift
        neighbor[place] = other
    if weighted:
        weight[place] = pull
    return True


@compiled
def _drop_sources(rows: Any, runs: Ints, cut: Array) -> None:
    size = cut.shape[1]
    for run in runs:
        for node in range(run * size, (run + 1) * size):
            for entry in range(rows.last[node] - 1, rows.first[node] - 1, -1):
                if cut[run, rows.neighbor[entry]]:
                    _put(rows, node, rows.neighbor[entry], 0.0)


@compiled
def _isolate(rows: Any, size: int, run: Ints, unit: Ints, directed: bool) -> None:
    for i in range(len(run)):
        node = run[i] * size + unit[i]
        for entry in range(rows.first[node], rows.last[node] * (not directed)):
            _put(rows, run[i] * size + rows.neighbor[entry], unit[i], 0.0)
        rows.last[node] = rows.first[node]
