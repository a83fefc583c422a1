"""Drawing each day's batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from abm_bandits.agents.runtime.exposures import Gathering
from abm_bandits.agents.runtime.population import apportion
from abm_bandits.agents.runtime.roster import Roster
from abm_bandits.core.arrays import Array, Floats, Ints, Records, compiled, fill, in_place
from abm_bandits.core.draws import fill_uniform
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import Streams
from abm_bandits.engine.arrivals import Arrivals
from abm_bandits.learners.batch import Batch, Layout
from abm_bandits.networks.editable import widened
from abm_bandits.networks.links import Links
from abm_bandits.networks.network import Network


class _Everyone:
    """All who exist, sorted by run and cluster. Their links are found only if someone asks."""

    def __init__(self, day: int, unit: Ints, layout: Layout, roster: Roster) -> None:
        self.day, self.unit, self.run = day, unit, layout.run
        self._start, self._roster = layout.run_start, roster

    @cached_property
    def links(self) -> Links:
        return self._roster.links.among(self.unit, self._start)


class _Now:
    """A run's network as it is today, which is built only if an `Arrivals` asks for its links."""

    def __init__(self, roster: Roster, run: int, sizes: Ints) -> None:
        self.cluster_sizes, self.clusters, self.units = sizes, len(sizes), int(roster.count[run])
        self._roster, self._run = roster, run

    @cached_property
    def _whole(self) -> Network:
        return self._roster.as_network(self._run)

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)
        return getattr(self._whole, name)


class Attendance:
    """Draws each day's batch for a block of runs."""

    def __init__(
        self, world: Any, seed: int, numbers: Sequence[int], roster: Roster | None = None
    ) -> None:
        network, cls, runs = world.network, world.arrival_process, len(numbers)
        self.network, self.roster = network, roster
        self.processes = [] if cls is Arrivals else [cls(network, world.arrivals) for _ in numbers]
        self._all = Batch.everyone(network, runs)
        self.members = np.tile(network.cluster_sizes, (runs, 1))
        """Runs by clusters: how many units each has."""
        self._seed, self._numbers = seed, numbers
        self.resize(world.arrivals, world.arrival_share)

    def resize(self, count: int, share: float | None) -> None:
        """From now on this many come in each run or, as units join and leave, this share."""
        self._count, self._share, units = count, share, self.members.sum(axis=1)
        counts = (
            np.full(len(units), count) if share is None else np.maximum((share * units).round(), 1)
        )
        counts = np.minimum(counts, units).astype(np.int64)
        self.layout = Layout(apportion(counts, self.members))
        self._whole = (counts == units) & (not self.processes)
        """For each run, whether everyone comes."""
        self._all_whole, self._any_whole = bool(self._whole.all()), bool(self._whole.any())
        for run, process in enumerate(self.processes):
            if process.count != counts[run] or self._open:
                process.count, process.stratified = int(counts[run]), self.layout.sizes[run].copy()

    @property
    def _open(self) -> Roster | None:
        """The roster, once units or links have changed."""
        return self.roster if self.roster and self.roster.opened else None

    @cached_property
    def streams(self) -> Streams:
        return Streams.for_runs(self._seed, self._numbers, "arrivals")

    @cached_property
    def deck(self) -> Ints:
        """Each run's units by cluster, as its draws have shuffled them."""
        return self._all.unit.reshape(len(self._numbers), -1).astype(np.int32)

    def everyone(self, day: int) -> Gathering:
        self._all.day = day
        if (roster := self._open) is None:
            return self._all
        unit, members = np.empty(roster.exists.shape, np.int32), np.empty_like(self.members)
        _regroup(unit, members, roster.exists, roster.cluster, np.ones(len(unit), bool))
        existing = np.arange(unit.shape[1]) < members.sum(axis=1, keepdims=True)
        return _Everyone(day, unit[existing].astype(np.int64), Layout(members), roster)

    def draw(self, day: int) -> Batch:
        if (roster := self._open) is None:
            self._all.day = day
            return self._all if self._all_whole else Batch(day, *self._pick(day), self.network)
        if roster.regrouped.any():
            if self.deck.shape != roster.exists.shape:
                self.deck = widened(self.deck, roster.exists.shape[1])
            _regroup(self.deck, self.members, roster.exists, roster.cluster, roster.regrouped)
            roster.regrouped[:] = False
            self.resize(self._count, self._share)
        for run, process in enumerate(self.processes):
            process.network = _Now(roster, run, self.members[run].copy())
        batch = Batch(day, *self._pick(day))
        batch.links = roster.links.among(batch.unit, batch.layout.run_start)
        return batch

    def _pick(self, day: int) -> tuple[Ints, Layout]:
        if not self.processes:
            return self._sample(self.layout), self.layout
        pairs = list(enumerate(zip(self.processes, self.streams.generators, strict=True)))
        picked = [self._checked_units(p.present(day, rng), run) for run, (p, rng) in pairs]
        quotas = [
            self._checked_quotas(p.quotas(day, rng), run) if own is None else 0 * p.stratified
            for (run, (p, rng)), own in zip(pairs, picked, strict=True)
        ]
        sizes = np.array(quotas, dtype=np.int64)
        units = np.split(self._sample(Layout(sizes)), np.cumsum(sizes.sum(axis=1))[:-1])
        for run, own in enumerate(picked):
            if own is not None:
                cluster = (self._open.cluster[run] if self._open else self.network.cluster)[own]
                units[run] = own[np.argsort(cluster, kind="stable")]
                sizes[run] = np.bincount(cluster, minlength=self.network.clusters)
        return np.concatenate(units), Layout(sizes)

    def _sample(self, layout: Layout) -> Ints:
        """A run in which everyone comes draws nothing, and has each cluster's units in order."""
        unit, room = np.empty(layout.size, np.int64), np.empty(layout.longest)
        _deal(self.deck, self.members, layout.sizes, self._whole, self.streams.typed, room, unit)
        if self._any_whole:
            own = self._whole[layout.run]
            cell = (layout.run * layout.clusters + layout.cluster)[own] * self.deck.shape[1]
            unit[own] = np.sort(cell + unit[own], kind="stable") - cell
        return unit

    def _checked_quotas(self, answer: Any, run: int) -> Ints:
        quotas, sizes = np.asarray(answer), self.members[run]
        if quotas.shape != sizes.shape or quotas.dtype.kind not in "iu":
            raise BehaviorError(f"quotas must give an integer for each of {len(sizes)} clusters")
        for cluster in np.flatnonzero((quotas < 0) | (quotas > sizes)):
            raise BehaviorError(
                f"quotas asks for {quotas[cluster]} arrivals from a cluster of {sizes[cluster]}"
            )
        return quotas

    def _checked_units(self, answer: Any, run: int) -> Ints | None:
        if answer is None:
            return None
        given, limit = np.asarray(answer), self.processes[run].network.units
        units = np.unique(given)
        legal = not given.size or (given.dtype.kind in "iu" and units[0] >= 0 and units[-1] < limit)
        if not legal or units.shape != given.shape:
            raise BehaviorError(f"present must give distinct unit numbers from 0 to {limit - 1}")
        units = units.astype(np.int64)
        return units[self._open.exists[run, units]] if self._open else units


@compiled
def _regroup(deck: Ints, members: Ints, exists: Array, cluster: Ints, changed: Array) -> None:
    """Sort the units of the changed runs by cluster, and count each cluster's."""
    for run in np.flatnonzero(changed):
        members[run] = 0
        for unit in range(exists.shape[1]):
            members[run, np.uint64(cluster[run, unit])] += exists[run, unit]
        place = np.cumsum(members[run]) - members[run]
        for unit in range(exists.shape[1]):
            if exists[run, unit]:
                own = np.uint64(cluster[run, unit])
                deck[run, np.uint64(place[own])] = unit
                place[own] += 1


@in_place
def _deal(
    deck: Ints,
    members: Ints,
    sizes: Ints,
    whole: Array,
    generators: Records,
    room: Floats,
    unit: Ints,
) -> None:
    """A partial shuffle of each cluster's units, which costs only as much as the sample."""
    dealt = 0
    for run in range(len(sizes)):
        count, first, done = 0, 0, 0
        for cluster in range(sizes.shape[1]):
            count += sizes[run, cluster]
        if whole[run]:
            fill(room[:count], 0.0)
        else:
            fill_uniform(generators[run], room[:count])
        own = unit[dealt : dealt + count]
        # Places come first. A swap that must wait for its place holds up the swaps after it.
        for cluster in range(sizes.shape[1]):
            luck, picks, left = (
                room[done : done + sizes[run, cluster]],
                own[done:],
                members[run, cluster],
            )
            for i in range(len(luck)):
                picks[i] = first + i + int(luck[i] * (left - i))
            first, done = first + left, done + len(luck)
        cards, first, done = deck[run], 0, 0
        for cluster in range(sizes.shape[1]):
            picks, top = own[done : done + sizes[run, cluster]], cards[first:]
            for i in range(len(picks)):
                pick = np.uint64(picks[i])
                card = cards[pick]
                cards[pick] = top[i]
                top[i] = picks[i] = card
            first, done = first + members[run, cluster], done + len(picks)
        dealt += count
