"""Who is linked to whom."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, offsets

if TYPE_CHECKING:
    import networkx as nx
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Units numbered from 0, their links and their clusters.

    Unit i is affected by `neighbor[start[i]:start[i + 1]]`. An undirected link is stored at
    both of its ends.
    """

    start: Ints
    neighbor: Ints
    weight: Floats | None
    """The weight of each entry of `neighbor`, or None where all weigh 1."""
    cluster: Ints
    """Each unit's index into `cluster_names`."""
    ids: Array
    """The name of each unit in every output."""
    cluster_names: Array
    coordinates: Floats | None = None
    directed: bool = False
    columns: Mapping[str, Array] = field(default_factory=dict)
    """The node table's other columns, from which traits can be read."""
    squares: Floats | None = None
    """A city's blocks between the roads, as rows of left, bottom, width and height."""
    notes: tuple[str, ...] = ()
    """What was read, merged and dropped, for `describe`."""
    seed: int = 0
    """Seeds all that stays fixed with the network, such as traits drawn at random."""
    link_rule: tuple[float, float, float, float] | None = None
    """For a network drawn by distance d, the chance of a link: `low`, and within `reach` a further
    `(high - low) * exp(-(d / scale)^2)`. These are low, high, scale and reach."""

    @classmethod
    def from_links(
        cls,
        links: Array | Sequence[Sequence[int]],
        cluster: Array | Sequence[int],
        *,
        weight: Floats | None = None,
        directed: bool = False,
        **details: Any,
    ) -> Self:
        """Build from distinct (source, target) pairs of unit numbers, without self-loops.

        A directed link lets its source affect its target. Units and clusters are named 1, 2, ...
        unless `ids` and `cluster_names` are among the details.
        """
        cluster = np.asarray(cluster, dtype=np.int32)
        source, target = np.asarray(links, dtype=np.int64).reshape(-1, 2).T
        if not directed:
            source, target = np.concatenate((source, target)), np.concatenate((target, source))
            weight = None if weight is None else np.tile(weight, 2)
        keys = target * len(cluster) + source
        details.setdefault("ids", np.arange(1, len(cluster) + 1))
        details.setdefault("cluster_names", np.arange(1, cluster.max() + 2))
        return cls(
            start=offsets(np.bincount(target, minlength=len(cluster))),
            neighbor=(np.sort(keys) % len(cluster)).astype(np.int32),
            weight=None if weight is None else np.asarray(weight, dtype=float)[np.argsort(keys)],
            cluster=cluster,
            directed=directed,
            **details,
        )

    def __repr__(self) -> str:
        return f"Network({self.units} units, {self.links} links, {self.clusters} clusters)"

    @property
    def units(self) -> int:
        return len(self.cluster)

    @property
    def clusters(self) -> int:
        return len(self.cluster_names)

    @property
    def links(self) -> int:
        return len(self.neighbor) if self.directed else len(self.neighbor) // 2

    @cached_property
    def degree(self) -> Ints:
        """How many units affect each unit."""
        return np.diff(self.start)

    @cached_property
    def owner(self) -> Ints:
        """The unit that each entry of `neighbor` affects."""
        return np.repeat(np.arange(self.units, dtype=np.int32), self.degree)

    @cached_property
    def cluster_sizes(self) -> Ints:
        return np.bincount(self.cluster, minlength=self.clusters)

    @cached_property
    def by_cluster(self) -> Ints:
        """All units, sorted by cluster."""
        return np.argsort(self.cluster, kind="stable")

    @cached_property
    def place(self) -> Ints:
        """Where each unit stands in `by_cluster`."""
        return np.argsort(self.by_cluster)

    @property
    def isolated(self) -> int:
        """How many units have no link in either direction."""
        reaches = np.bincount(self.neighbor, minlength=self.units)
        return int(np.sum((self.degree == 0) & (reaches == 0)))

    @cached_property
    def crossing(self) -> Array:
        """Whether each entry of `neighbor` is in another cluster than the unit it affects."""
        return self.cluster[self.owner] != self.cluster[self.neighbor]

    @cached_property
    def on_border(self) -> Array:
        """Whether each unit has a neighbour in another cluster."""
        return np.bincount(self.owner[self.crossing], minlength=self.units) > 0

    @property
    def crossing_share(self) -> float:
        """The share of links that join two clusters."""
        return float(self.crossing.mean()) if self.links else 0.0

    @cached_property
    def positions(self) -> Floats:
        """Where to draw each unit: its coordinates or, without any, a layout of the graph."""
        if self.coordinates is not None:
            return self.coordinates
        from abm_bandits.networks.layout import lay_out

        return lay_out(self.matrix(), self.cluster, self.cluster_sizes, self.seed)

    def pairs(self) -> Ints:
        """Each link once, as a row of source and target."""
        return np.column_stack((self.neighbor, self.owner))[self._once()]

    def matrix(self) -> csr_array:
        """The adjacency matrix, in which row i holds the units that affect unit i."""
        from scipy.sparse import csr_array

        weight = np.ones(len(self.neighbor)) if self.weight is None else self.weight
        return csr_array((weight, self.neighbor, self.start), shape=(self.units, self.units))

    def graph(self) -> nx.Graph:
        """A networkx graph whose nodes are the units' ids."""
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        names = self.cluster_names[self.cluster].tolist()
        for unit, name in zip(self.ids.tolist(), names, strict=True):
            graph.add_node(unit, cluster=name)
        source, target = self.ids[self.pairs()].T.tolist()
        if self.weight is None:
            graph.add_edges_from(zip(source, target, strict=True))
        else:
            weight = self.weight[self._once()].tolist()
            graph.add_weighted_edges_from(zip(source, target, weight, strict=True))
        return graph

    def _once(self) -> Array:
        return (self.neighbor < self.owner) | self.directed
