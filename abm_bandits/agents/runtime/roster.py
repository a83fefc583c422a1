"""Who exists in each run, where they stand and whom they are linked to, once any of it changes."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from abm_bandits.agents.runtime.acts import Acts
from abm_bandits.agents.runtime.agenda import Agenda
from abm_bandits.agents.runtime.population import Population
from abm_bandits.agents.runtime.store import Store
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.limits import require_memory
from abm_bandits.networks.editable import EditableLinks, widened
from abm_bandits.networks.network import Network
from abm_bandits.networks.places import Places


class Follower(Protocol):
    """A Mesa model, whose agent objects must follow the roster."""

    def moved(self, units: list[int]) -> None: ...
    def left(self, units: list[int]) -> None: ...
    def joined(self, units: list[int]) -> None: ...


class Roster:
    """It costs nothing until the first change, which opens it. The learners of a block share it.

    Its arrays are runs by units. Every method takes arrays of runs and of units, side by side.
    One that has left since it asked for a move or a link gets none.
    """

    def __init__(self, population: Population, store: Store, runs: int, relinking: bool) -> None:
        self.population, self.network, self.store = population, population.network, store
        store.roster = self
        self.runs, self.relinking = runs, relinking
        self.starting = dict(population.columns)
        """The traits of the first units, as they would start today."""
        self.follower: Follower | None = None
        self.opened = False
        self.version = 0
        self.count = np.full(self.runs, self.network.units)
        """How many units each run has ever had."""
        self.regrouped = np.zeros(self.runs, bool)
        """Whether a run's clusters have gained or lost a unit, since this was last cleared."""
        self.agenda = Agenda(self)

    @cached_property
    def places(self) -> Places:
        return Places(self.network)

    def acts(self, run: Ints, unit: Ints, rows: int = 1) -> Acts:
        return Acts(self, run, unit, rows)

    def positions(self, run: Ints, unit: Ints) -> Floats:
        if not self.opened:
            return self.network.positions.take(unit, axis=0)
        return self.position.reshape(-1, 2).take(run * self.store.units + unit, axis=0)

    def origins(self, run: Ints, unit: Ints) -> Ints:
        """The first unit whose class and starting traits each one has."""
        return self.origin[run, unit] if self.opened else unit

    def exist(self, run: Ints, unit: Ints) -> Array:
        return self.exists[run, unit] if self.opened else np.ones(len(unit), bool)

    def require_existing(self, run: Ints, unit: Ints) -> None:
        for gone in unit[~self.exist(run, unit)][:1]:
            raise BehaviorError(f"unit {gone} was removed, so it cannot move or be linked")

    def linked_to(self, unit: int) -> Ints:
        """The neighbours of a unit of the first run."""
        start = self.network.start
        return (
            self.links.of(0, unit)
            if self.opened
            else self.network.neighbor[start[unit] : start[unit + 1]]
        )

    def move(self, run: Ints, unit: Ints, points: Floats) -> None:
        differs = points != self.positions(run, unit)
        moving = np.flatnonzero((differs[:, 0] | differs[:, 1]) & self.exist(run, unit))
        run, unit, points = run[moving], unit[moving], points[moving]
        if not len(run):
            return
        self._open()
        cluster = self.places.cluster_at(points)
        self.regrouped[run[cluster != self.cluster[run, unit]]] = True
        self.position[run, unit], self.cluster[run, unit] = points, cluster
        if self.relinking:
            self.links.isolate(run, unit)
            self._link_by_distance(run, unit)
        self._changed(links=self.relinking)
        if self.follower:
            self.follower.moved(unit.tolist())

    def link(self, run: Ints, unit: Ints, other: Ints, weight: Floats) -> None:
        """Let each unit affect its other, with a weight. A weight of 0 cuts the link."""
        both = np.flatnonzero(self.exist(run, unit) & self.exist(run, other))
        if not len(both):
            return
        self._open()
        self.links.set(run[both], unit[both], other[both], weight[both])
        self._changed(links=True)

    def remove(self, run: Ints, unit: Ints) -> None:
        there = self.exist(run, unit)  # As in Mesa, removing an agent twice does no harm.
        run, unit = run[there], unit[there]
        if len(run):
            self._open()
            self.exists[run, unit], self.regrouped[run] = False, True
            self.links.isolate(run, unit)
            self._changed(links=True)
            if self.follower:
                self.follower.left(np.unique(unit).tolist())

    def admit(self, run: Ints, parent: Ints, count: Ints) -> None:
        """Bring in this many newcomers like each of these units. `run` is sorted."""
        self._require_room(int(count.sum()))
        run, parent = np.repeat(run, count), np.repeat(parent, count)
        if len(run):
            units = self.add(run, parent)
            if self.follower:
                self.follower.joined(units.tolist())

    def add(self, run: Ints, like: Ints) -> Ints:
        """Number a newcomer where each of these units stands. `run` is sorted.

        It starts with the traits that the first unit of its line would start with today.
        """
        self._open()
        unit = self.count[run] + np.arange(len(run)) - np.searchsorted(run, run)
        self.count = self.count + np.bincount(run, minlength=self.runs)
        if self.count.max() > self.store.units:
            self._grow(int(self.count.max() * 1.25) + 16)
        origin = self.origin[run, like]
        self.origin[run, unit], self.position[run, unit] = origin, self.position[run, like]
        self.exists[run, unit], self.regrouped[run] = True, True
        traits = {name: values[origin] for name, values in self.starting.items()}
        for name, values in (traits | {"unit": unit, "cluster": self.cluster[run, like]}).items():
            self.store.columns[name][:, run * self.store.units + unit] = values
        self._link_by_distance(run, unit)
        self._changed(links=True)
        return unit

    def as_network(self, run: int) -> Network:
        """A run's units as they are now. A removed one keeps its number, and has no links."""
        first, units = self.network, int(self.count[run])
        start, neighbor, weight = self.links.as_arrays(run, units)
        return replace(
            first,
            start=start,
            neighbor=neighbor,
            weight=weight,
            cluster=self.cluster[run, :units].astype(first.cluster.dtype),
            ids=names(first, units),
            coordinates=self.position[run, :units].copy(),
            columns={name: own[self.origin[run, :units]] for name, own in first.columns.items()},
        )

    @property
    def cluster(self) -> Ints:
        return self.store.columns["cluster"].reshape(self.runs, -1)

    def _open(self) -> None:
        if self.opened:
            return
        network, self.opened = self.network, True
        self.exists = np.ones((self.runs, network.units), bool)
        self.origin = np.tile(np.arange(network.units), (self.runs, 1))
        self.position = np.tile(np.asarray(network.positions, float), (self.runs, 1, 1))
        self.links = EditableLinks(network, self.runs)
        self.store.replace({"cluster": np.tile(self.store.columns["cluster"][0], self.runs)})

    def _grow(self, size: int) -> None:
        self.exists, self.origin = widened(self.exists, size), widened(self.origin, size)
        self.position = widened(self.position.swapaxes(1, 2), size).swapaxes(1, 2).copy()
        self.links.grow(size)
        self.store.grow(size)

    def _require_room(self, newcomers: int) -> None:
        each = 200 + 8 * len(self.store.columns) * self.store.shape[0] + 1500 * bool(self.follower)
        if self.count.max() + newcomers > self.store.units:
            units = int(self.count.sum()) + newcomers
            require_memory(2 * each * units, f"the {units:,} units that spawn has brought about")

    def _changed(self, links: bool) -> None:
        self.version += 1
        self.store.edits += 1
        if links:
            self.store.replace({"degree": self.links.degree})

    def _link_by_distance(self, run: Ints, unit: Ints) -> None:
        found = np.ascontiguousarray(self.places.links(self.position, self.exists, run, unit).T)
        self.links.set(found[0], found[1], found[2], np.ones(found.shape[1]))


def names(network: Network, units: int) -> Array:
    """The network's ids, and then those of the newcomers."""
    ids: Any = network.ids
    new = np.arange(1, max(units - len(ids), 0) + 1)
    if ids.dtype.kind in "iu":
        return np.append(ids, ids.max() + new)
    return np.append(ids.astype(object), [f"newcomer {number}" for number in new.tolist()])
