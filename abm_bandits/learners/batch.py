"""Who is present on one day, over a block of runs, and who among them shares a decision."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from abm_bandits.core.arrays import ARM, Array, Floats, Ints, compiled, in_place, offsets
from abm_bandits.core.errors import InputError
from abm_bandits.networks.links import Links, links_among
from abm_bandits.networks.network import Network

Scope = Literal["iid", "g1", "c1", "cm"]
SCOPES: tuple[Scope, ...] = get_args(Scope)


class Decisions(NamedTuple):
    """One day's decisions in one scope, in the order of the batch."""

    wanted: Ints
    """How many decisions each memory makes."""
    memory_start: Ints
    """The slice of the batch that each memory learns from."""
    decision_start: Ints
    """The slice of the batch that shares each decision."""

    def spread(self, choices: Ints) -> Ints:
        """One arm for each unit, from one for each decision."""
        if len(choices) == self.decision_start[-1]:
            return choices
        arms = np.empty(self.decision_start[-1], ARM)
        _spread(choices, self.decision_start, arms)
        return arms


class Layout:
    """How many units of each cluster are present in each run. It can serve many days."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes
        """An array of runs by clusters."""
        self.runs, self.clusters = sizes.shape
        self.cluster_start = offsets(sizes.ravel())
        """Where the units of each run and cluster start."""
        self.run_start = self.cluster_start[:: self.clusters].copy()
        self.size = int(self.run_start[-1])
        self._decisions: dict[Scope, Decisions] = {}

    @cached_property
    def run_sizes(self) -> Ints:
        return np.diff(self.run_start)

    @cached_property
    def longest(self) -> int:
        """The most units in one run."""
        return int(self.run_sizes.max())

    @cached_property
    def run(self) -> Ints:
        """Each unit's run within the block."""
        return np.repeat(np.arange(self.runs), self.run_sizes)

    @cached_property
    def cluster(self) -> Ints:
        cluster = np.repeat(np.tile(np.arange(self.clusters), self.runs), self.sizes.ravel())
        cluster.flags.writeable = False
        return cluster

    def decisions(self, scope: Scope) -> Decisions:
        if scope not in self._decisions:
            memory_start = self.cluster_start if scope == "cm" else self.run_start
            if scope == "iid":
                start: Ints = np.arange(self.size + 1)
            else:
                # Equal starts mark a cluster or run with nobody present, which decides nothing.
                start = self.run_start if scope == "g1" else self.cluster_start
                start = start[np.append(True, start[1:] > start[:-1])]
            wanted = np.diff(np.searchsorted(start, memory_start))
            self._decisions[scope] = Decisions(wanted, memory_start, start)
        return self._decisions[scope]


@dataclass(eq=False)
class Batch:
    """The units present, sorted by run and then by cluster, with their clusters and links."""

    day: int
    """Counted from 1."""
    unit: Ints
    layout: Layout
    network: Network | None = None
    features: Array | None = None
    """Units by the traits that learners may see. The engine's own has a layer for each learner."""
    unserved: "Batch | None" = None
    """In `update`: the units that came when the stock had run out."""
    allowed: Array | None = None
    """In `choose`: units by arms, whether each may be given. None if all may."""
    stock: Floats | None = None
    """In `choose`: what each run has left to sell. The engine's own has a row for each learner."""

    @classmethod
    def everyone(cls, network: Network, runs: int = 1, day: int = 1) -> Self:
        layout = Layout(np.tile(network.cluster_sizes, (runs, 1)))
        return cls(day, np.tile(network.by_cluster, runs), layout, network)

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def cluster(self) -> Ints:
        return self.layout.cluster

    @property
    def run(self) -> Ints:
        return self.layout.run

    def allowed_in(self, scope: Scope, arms: int) -> Array:
        """Decisions by arms: whether all the units that share the decision may have the arm."""
        start = self.layout.decisions(scope).decision_start[:-1]
        if self.allowed is None or not len(start):
            return np.ones((len(start), arms), bool)
        shared = np.logical_and.reduceat(self.allowed, start)
        if not shared.any(axis=1).all():
            who = "a unit" if scope == "iid" else f"units that share a decision in scope {scope}"
            raise InputError(f"no one arm is allowed for {who}")
        return shared

    def shown_with(self, network: Network | None, learner: int = 0) -> "Batch":
        """The same units for a learner, which reaches no network but the one that it was given."""
        if (shown := self._shown.get(network)) is None:
            shown = self._shown[network] = Batch(self.day, self.unit, self.layout, network)
            if network is not None and "links" in vars(self):
                shown.links = self.links
        shown.day, shown.unserved = self.day, None  # Where all come, one batch serves every day.
        shown.allowed, shown.stock = None, None if self.stock is None else self.stock[learner]
        if self.features is not None:
            shown.features = self.features[learner % len(self.features)].copy()
        return shown

    def among(self, kept: Array) -> "Batch":
        """The units that a mask keeps."""
        layout = Layout(
            _count_kept(kept, self.layout.cluster_start).reshape(self.layout.sizes.shape)
        )
        part = Batch(self.day, compress(self.unit, kept), layout, self.network)
        if self.features is not None:
            part.features = self.features[..., kept, :]
        part.allowed, part.stock = None if self.allowed is None else self.allowed[kept], self.stock
        if "links" in vars(self):
            part.links = self.links.among(kept)
        return part

    def of_run(self, run: int) -> "Batch":
        first, last = self.layout.run_start[run : run + 2].tolist()
        layout = Layout(self.layout.sizes[run : run + 1])
        part = Batch(self.day, self.unit[first:last], layout, self.network)
        part.features = None if self.features is None else self.features[first:last]
        part.allowed = None if self.allowed is None else self.allowed[first:last]
        part.stock = None if self.stock is None else self.stock[run : run + 1]
        part.unserved = None if self.unserved is None else self.unserved.of_run(run)
        if "links" in vars(self):
            part.links = self.links.within(first, last)
        return part

    @cached_property
    def _shown(self) -> dict[Network | None, "Batch"]:
        return {}

    @cached_property
    def links(self) -> Links:
        """The links among the units present."""
        if self.network is None:
            raise InputError("to see the links, set needs_links = True on the learner's class")
        return links_among(self.network, self.unit, self.layout.run_start)


@in_place
def _spread(choices: Ints, start: Ints, arms: Ints) -> None:
    for decision in range(len(choices)):
        arm = choices[decision]
        for p in range(np.uint64(start[decision]), np.uint64(start[decision + 1])):
            arms[p] = arm


@compiled
def _count_kept(kept: Array, start: Ints) -> Ints:
    sizes = np.zeros(len(start) - 1, np.int64)
    for cell in range(len(sizes)):
        for p in range(np.uint64(start[cell]), np.uint64(start[cell + 1])):
            sizes[cell] += kept[p]
    return sizes


@compiled
def compress(values: Array, kept: Array) -> Array:
    """`values[kept]`, with no branch, which a random mask would mispredict."""
    found, count = np.empty(len(values) + 1, values.dtype), np.uint64(0)
    for p in range(len(values)):
        found[count] = values[p]
        count += np.uint64(kept[p])
    return found[:count]
