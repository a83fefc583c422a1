"""Positions for a network that has no coordinates."""

import numpy as np

from abm_bandits.arrays import Floats, offsets
from abm_bandits.networks.network import Network


def lay_out(network: Network) -> Floats:
    """Give each cluster a square of a grid, and fill it with a sunflower spiral."""
    order = network.by_cluster
    cluster = network.cluster[order]
    rank = np.arange(network.units) - offsets(network.cluster_sizes)[cluster]
    radius = 0.42 * np.sqrt((rank + 0.5) / network.cluster_sizes[cluster])
    angle = rank * np.pi * (3 - np.sqrt(5))
    row, column = np.divmod(cluster, int(np.ceil(np.sqrt(network.clusters))))
    positions = np.empty((network.units, 2))
    positions[order] = np.column_stack(
        (column + radius * np.cos(angle), row + radius * np.sin(angle))
    )
    return positions
