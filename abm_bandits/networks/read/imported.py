"""A user's own network, from a file or a Python object."""

from dataclasses import replace
from typing import Any

import numpy as np

from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.core.words import counted
from abm_bandits.networks.clustering.methods import find_clusters
from abm_bandits.networks.network import Network
from abm_bandits.networks.read.draft import Draft, as_ids, natural_codes, refuse_misspelt, typed
from abm_bandits.networks.read.node_tables import unit_columns
from abm_bandits.networks.read.options import ReadOptions
from abm_bandits.networks.read.points import find_points, link_points
from abm_bandits.networks.read.sources import read_source


class ImportedNetwork(ReadOptions):
    """The settings that build a network by reading it."""

    @stage("Reading the network")
    def build(self) -> Network:
        draft = read_source(self)
        by_distance = self.radius is not None or self.nearest is not None
        if by_distance and len(draft.source):
            raise InputError(
                f"network.radius and network.nearest link points, but read links in {draft.what}"
            )
        points = find_points(draft, self)
        if by_distance and points:
            link_points(draft, points, self)
        links, weight = draft.distinct_links(self.directed, bool(self.weights))
        network = Network.from_links(
            links,
            np.zeros(len(draft.ids), dtype=int),
            weight=weight,
            directed=self.directed,
            ids=typed(draft.ids),
            coordinates=points.on_map() if points else None,
            columns=unit_columns(draft),
            seed=self.seed,
        )
        if given := self._cluster_column(draft):
            table, column = given
            cluster, labels = natural_codes(as_ids(table.text(column)))
            if not self.exact_names:
                refuse_misspelt(labels, table, column)
            names = typed(labels)
            draft.notes.append(f"Took {counted(len(names), 'cluster')} from {column!r}.")
        else:
            cluster = find_clusters(
                network, int(self.clusters) if self.clusters else None, self.seed
            )
            names = np.arange(1, cluster.max() + 2)
            draft.notes.append(f"Found {counted(len(names), 'cluster')} from the links.")
        size = f"{counted(network.units, 'unit')} and {counted(network.links, 'link')}"
        notes = (f"Read {draft.what}: {size}.", *draft.notes)
        return replace(network, cluster=cluster.astype(np.int32), cluster_names=names, notes=notes)

    def _cluster_column(self, draft: Draft) -> tuple[Any, str] | None:
        if isinstance(self.clusters, int):
            return None
        found = draft.find("cluster" if self.clusters is None else self.clusters)
        if found or self.clusters is None or (self.clusters.isdecimal() and int(self.clusters)):
            return found
        if not draft.tables:
            raise InputError(
                f"network.clusters names the column {self.clusters!r}, but the units have no "
                "columns; set network.nodes to a node table"
            )
        known = [column for table in draft.tables for column in table.columns]
        raise InputError(f"network.clusters: {unknown('column', self.clusters, known)}")


def read_network(
    source: Any, nodes: Any = None, clusters: int | str | None = None, **options: Any
) -> Network:
    """Read a file, a networkx graph, a SciPy or NumPy matrix or a DataFrame.

    `nodes` is a table with a row for each unit. `clusters` is one of its columns, or how many
    clusters to find. The options are the other fields of `ReadOptions`.

    >>> import networkx as nx
    >>> read_network(nx.karate_club_graph(), clusters="club")
    Network(34 units, 78 links, 2 clusters)
    """
    settings = ImportedNetwork.parse({"source": "", "clusters": clusters, **options}, "network.")
    # Parsing would turn a large array into lists.
    return settings.model_copy(update={"source": source, "nodes": nodes}).build()
