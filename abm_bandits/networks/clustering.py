"""Clusters for a network that has none."""

import warnings

import numpy as np

from abm_bandits.arrays import Array, Floats, Ints
from abm_bandits.errors import InputError

SPECTRAL_LIMIT = 2000
"""The most points whose spectrum is computed. Any others join the nearest of these."""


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
            count,
            affinity="nearest_neighbors",
            n_neighbors=min(10, max(2, len(sample) // count)),
            assign_labels="cluster_qr",
            random_state=int(rng.integers(2**31)),
        )
        with warnings.catch_warnings(action="ignore"):  # Distant groups need not be connected.
            labels = model.fit_predict(sample)
    return _in_order(_fill(labels[KDTree(sample).query(positions)[1]], count))


def _check(count: int, units: int) -> None:
    if not 1 <= count <= units:
        raise InputError(f"network.clusters must be from 1 to the {units} units, not {count}")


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
