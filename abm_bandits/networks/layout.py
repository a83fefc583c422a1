"""Positions for a network that has no coordinates.

Each cluster gets a disc with room for its units, near the clusters that it is linked to.
Springs then arrange the units inside their discs. One unit takes an area of about pi.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee, shortest_path
from scipy.spatial import KDTree

from abm_bandits.core.arrays import Array, Floats, Ints, offsets
from abm_bandits.core.progress import stage
from abm_bandits.networks.clustering.communities import between

PACKED_CLUSTERS = 300
"""Placing discs by their links takes quadratic time, so any more are set in rows."""
CROSSING_PULL = 0.3


@stage("Laying out the map")
def lay_out(links: csr_array, cluster: Ints, sizes: Ints, seed: int) -> Floats:
    """A map of the graph, the same on every call, in time about linear in its size.

    `links` is its adjacency matrix, and `sizes` counts the units of each cluster.
    """
    rng = np.random.default_rng(seed)
    units, clusters = len(cluster), len(sizes)
    links = csr_array(links + links.T > 0).astype(float)
    radius = np.sqrt(sizes)
    ties = between(links, cluster)
    ties.resize((clusters, clusters))
    place = _pack if clusters <= PACKED_CLUSTERS else _shelve
    centre = place(ties, 1.06 * radius + 0.6, rng)[cluster]

    # A link inside a cluster pulls towards its other end; a crossing one, towards the rim.
    entries = links.tocoo()
    crossing = cluster[entries.row] != cluster[entries.col]
    inner = csr_array((entries.data * ~crossing, (entries.row, entries.col)), links.shape)
    unit, other = entries.row[crossing], entries.col[crossing]
    outward = centre[other] - centre[unit]
    outward *= CROSSING_PULL * radius[cluster[unit]] / np.abs(outward)
    rim = _sum(unit, outward, units)
    degree = inner.sum(axis=1) + CROSSING_PULL * np.bincount(unit, minlength=units)

    def pull(spot: Array) -> Array:
        return (inner @ spot + rim - degree * spot) / np.maximum(degree, 1)

    # Positions are complex numbers, measured from the centre of the unit's disc.
    spot = rng.normal(size=units) + 1j * rng.normal(size=units)
    rounds = int(np.clip(1_000_000 // units, 8, 60))
    for _ in range(rounds):
        for _ in range(5):
            spot += 0.7 * pull(spot)
        spot = _spread(spot + 0.01 * np.exp(7j * rng.random(units)), cluster, sizes)
    for step in np.linspace(1, 0.2, rounds):
        spring = pull(spot)
        spot += step * (0.4 * spring / np.maximum(1, np.abs(spring)) + _push(centre + spot))
        spot *= np.minimum(1, radius[cluster] / np.maximum(np.abs(spot), 1e-9))
    return _plane(centre + spot)


def _spread(spot: Array, cluster: Ints, sizes: Ints) -> Array:
    """Fill each disc evenly, keeping the units' order around its centre and out from it."""
    clusters, size, first = len(sizes), sizes[cluster], offsets(sizes)[cluster]

    def quantile(values: Floats) -> Floats:
        rank = np.empty(len(values))
        rank[np.argsort(cluster + values / (2 * values.max() + 1))] = np.arange(len(values))
        return (rank - first + 0.5) / size

    spot = spot - _sum(cluster, spot, clusters)[cluster] / size
    turn = np.angle(spot) + np.pi
    even = 2 * np.pi * quantile(turn)
    # Evening out the angles must not rotate the disc away from its neighbours.
    drift = np.angle(_sum(cluster, np.exp(1j * (turn - even)), clusters))[cluster]
    return np.sqrt((size - 1) * quantile(np.abs(spot))) * np.exp(1j * (even + drift - np.pi))


def _push(spot: Array) -> Array:
    """Each unit's step away from those that crowd it."""
    plane = _plane(spot)
    unit, other = KDTree(plane).query_pairs(2.2, output_type="ndarray").T
    gap = spot[unit] - spot[other]
    push = 0.35 * (2.2 - np.abs(gap)) * np.exp(1j * np.angle(gap))
    return _sum(unit, push, len(spot)) - _sum(other, push, len(spot))


def _pack(ties: csr_array, radius: Floats, rng: np.random.Generator) -> Array:
    """Centres of discs that do not overlap, from classical scaling of the clusters' graph."""
    count = len(radius)
    if count == 1:
        return np.zeros(1, dtype=complex)
    touching = radius[:, None] + radius
    np.fill_diagonal(touching, 0)
    weight = ties.toarray() * (touching > 0)
    length = np.where(weight > 0, touching * (2 - np.sqrt(weight / max(weight.max(), 1))), 0)
    distance = shortest_path(length, directed=False)
    far = np.isinf(distance)
    distance[far] = distance[~far].max() + touching[far]
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ distance**2 @ centring / 2)
    centre = (vectors[:, -2:] * np.sqrt(values[-2:].clip(0))) @ [1j, 1]
    centre = centre + 0.1 * radius * np.exp(7j * rng.random(count))
    for gravity in np.concatenate((np.linspace(0.04, 0, 150), np.zeros(50))):
        gap = centre[:, None] - centre
        apart = np.maximum(np.abs(gap), 1e-9)
        centre = centre * (1 - gravity) + 0.5 * (gap * (touching / apart - 1).clip(0)).sum(axis=1)
    return centre * (touching / np.maximum(np.abs(centre[:, None] - centre), 1e-9)).max()


def _shelve(ties: csr_array, radius: Floats, rng: np.random.Generator) -> Array:
    """Centres in rows, largest discs first and linked ones of like size side by side."""
    order = reverse_cuthill_mckee(ties, symmetric_mode=True)
    order = order[np.argsort(-np.ceil(np.log2(radius[order])), kind="stable")]
    width, centre = 2.2 * np.sqrt(np.sum(radius**2)), np.empty(len(radius), dtype=complex)
    left = top = height = 0.0
    for disc, reach in zip(order.tolist(), radius[order].tolist(), strict=True):
        if left > width:
            left, top, height = 0.0, top - height, 0.0
        centre[disc] = complex(left + reach, top - reach)
        left, height = left + 2 * reach, max(height, 2 * reach)
    return centre


def _sum(group: Array, values: Array, groups: int) -> Array:
    return np.bincount(group, values.real, groups) + 1j * np.bincount(group, values.imag, groups)


def _plane(spot: Array) -> Floats:
    return np.column_stack((spot.real, spot.imag))
