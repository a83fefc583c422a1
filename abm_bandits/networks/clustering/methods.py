"""Clusters for a network that has none."""

from __future__ import annotations

import heapq
import warnings
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from abm_bandits.networks.network import Network

SPECTRAL_LIMIT = 2000
"""The most points whose spectrum is computed. Any others join the nearest of these."""


@stage("Finding clusters")
def find_clusters(network: Network, count: int | None = None, seed: int = 0) -> Ints:
    """Clusters that few links cross, numbered from 0. None is empty.

    Without a `count` they are the network's communities, merged until their number is at most
    the cube root of the number of units.
    """
    from abm_bandits.networks.clustering.communities import between, improve, louvain

    units, rng = network.units, np.random.default_rng(seed)
    if count is not None:
        _check(count, units)
    links = _affinity(network)
    group = louvain(links, units, rng)
    if count is None:
        count = _natural_count(np.bincount(group))
    else:
        # The last cap is so small that there must be enough groups.
        for cap in (3 * units // (2 * count), units // count):
            if group.max() + 1 >= count and np.bincount(group).max() <= 2.5 * units / count:
                break
            group = louvain(links, cap, rng)
    cap = -(-3 * units // (2 * count))
    group = _in_order(_merge(between(links, group), np.bincount(group), count, cap)[group])
    floor = max(1, units // (2 * count))
    return _in_order(improve(links, np.ones(units, dtype=np.int64), group, cap, floor, rng))


def spectral_clusters(positions: Floats, count: int, seed: int = 0) -> Ints:
    """Exactly `count` clusters of nearby points, numbered from 0 (thesis, section 2.5.1)."""
    from scipy.spatial import KDTree
    from sklearn.cluster import SpectralClustering

    units = len(positions)
    _check(count, units)
    if count in (1, units):
        return np.arange(units, dtype=np.int32) % count
    rng = np.random.default_rng(seed)
    sample = positions
    if units > SPECTRAL_LIMIT:
        sample = positions[rng.choice(units, min(units, max(SPECTRAL_LIMIT, count)), replace=False)]
    if count > SPECTRAL_LIMIT // 10:
        # So many eigenvectors cost minutes, for clusters that are hardly more than cells.
        sample, labels = sample[rng.choice(len(sample), count, replace=False)], np.arange(count)
    else:
        model = SpectralClustering(
            count, affinity="precomputed", assign_labels="cluster_qr", random_state=0
        )
        with warnings.catch_warnings(action="ignore"):  # Distant groups need not be connected.
            labels = model.fit_predict(_kernel(sample))
    return _in_order(_fill(labels[KDTree(sample).query(positions)[1]], count))


def _kernel(positions: Floats) -> csr_array:
    """A Gaussian kernel on each point's nearest, as wide as the mean gap, so cuts fall in gaps."""
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    found = KDTree(positions).query(positions, min(11, len(positions)))
    distance, near = (array[:, 1:] for array in found)
    weight = np.exp(-((distance / (distance[:, 0].mean() or 1)) ** 2)) + 1e-6
    start = np.arange(0, weight.size + 1, near.shape[1], dtype=np.int32)
    shape = (len(positions), len(positions))
    kernel = csr_array((weight.ravel(), near.ravel().astype(np.int32), start), shape=shape)
    return kernel.maximum(kernel.T)


def _check(count: int, units: int) -> None:
    if not 1 <= count <= units:
        raise InputError(f"network.clusters must be from 1 to the {units} units, not {count}")


def _affinity(network: Network) -> csr_array:
    """The links, both ways. Faint ones to nearby units give an isolated unit a home."""
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    links = network.matrix()
    if network.coordinates is not None and network.units > 1:
        # Units at one spot would make the search quadratic, so they are shaken apart.
        spots = network.coordinates
        spots = spots + np.random.default_rng(0).random(spots.shape) * 1e-9 * np.ptp(spots)
        near = KDTree(spots).query(spots, min(5, network.units))[1][:, 1:]
        faint = 1e-3 * (links.data.min() if links.nnz else 1) / np.arange(1, near.shape[1] + 1)
        unit = np.repeat(np.arange(network.units), near.shape[1])
        links = links + csr_array((np.tile(faint, len(near)), (unit, near.ravel())), links.shape)
    return csr_array(links + links.T)


def _natural_count(sizes: Ints) -> int:
    """One cluster for each sizeable community, and as many as the scraps can fill."""
    units = sizes.sum()
    most = round(units ** (1 / 3))
    sizeable = sizes >= max(2, units / (4 * most))
    return int(np.clip(sizeable.sum() + sizes[~sizeable].sum() * most // units, 1, most))


def _merge(links: csr_array, sizes: Ints, count: int, cap: int) -> Ints:
    """Each group's cluster, after merging the smallest group until `count` are left.

    It joins the group to which it is most densely linked, of those that have room under `cap`.
    Failing that it joins the next smallest, which costs no crossing link.
    """
    size, into = sizes.tolist(), np.arange(len(sizes))
    others, weights, start = links.indices.tolist(), links.data.tolist(), links.indptr.tolist()
    ties = [dict(zip(others[a:b], weights[a:b], strict=True)) for a, b in pairwise(start)]
    heap = sorted((units, group) for group, units in enumerate(size))

    def smallest() -> int:
        while True:
            units, group = heapq.heappop(heap)
            if units == size[group]:
                return group

    merges = []
    for _ in range(len(size) - count):
        group = smallest()
        own = ties[group]
        own.pop(group, None)
        roomy = [other for other in own if size[other] + size[group] <= cap]
        # A scrap is better in a full cluster than cut off from all its links.
        choices = roomy or (list(own) if size[group] <= cap // 10 else [])
        host = max(choices, key=lambda g: own[g] / size[g]) if choices else smallest()
        for other, weight in own.items():
            del ties[other][group]
            if other != host:
                ties[host][other] = ties[other][host] = ties[host].get(other, 0) + weight
        size[host], size[group] = size[host] + size[group], 0
        heapq.heappush(heap, (size[host], host))
        merges.append((group, host))
    for group, host in reversed(merges):
        into[group] = into[host]
    return into


def _fill(labels: Array, count: int) -> Array:
    """Give each empty cluster half of the largest."""
    for empty in np.setdiff1d(np.arange(count), labels):
        largest = np.flatnonzero(labels == np.bincount(labels).argmax())
        labels[largest[len(largest) // 2 :]] = empty
    return labels


def _in_order(labels: Array) -> Ints:
    """Number the clusters from 0, in the order of their first units."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse].astype(np.int32)
