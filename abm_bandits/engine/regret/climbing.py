"""A good arm for each cluster, by local search, where the exact tables would be too large."""

from collections import deque

import numpy as np

from abm_bandits.agents.runtime.exposures import Sample
from abm_bandits.core.arrays import ARM, Floats, Ints, offsets, slices
from abm_bandits.engine.responses import Responses
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links
from abm_bandits.networks.network import Network

MOST_CLUSTERS_FOR_TWO_STARTS = 1000


def climb(responses: Responses, everyone: Batch, worth: Floats) -> list[Ints]:
    """Assignments that no one cluster can improve. `worth` is each cluster's with one arm for all.

    One climb starts from each cluster's own best arm, and one from the best single arm.
    """
    network, day = everyone.network, everyone.day
    assert network is not None
    border = np.flatnonzero(network.on_border)
    sample, inner = stars(network, border, day), worth.copy()
    for arm in range(worth.shape[1]):
        rewards = responses.ask(sample, np.full((1, len(sample.unit)), arm, ARM), len(border))[0]
        inner[:, arm] -= np.bincount(network.cluster[border], rewards, network.clusters)
    starts = [worth.argmax(axis=1)]
    if network.clusters <= MOST_CLUSTERS_FOR_TWO_STARTS:
        starts.append(np.full(network.clusters, worth.sum(axis=0).argmax()))
    touched = _touched_by_cluster(network)
    return [_climb(responses, network, day, inner, touched, start)[None] for start in starts]


def stars(network: Network, centres: Ints, day: int) -> Sample:
    """These units, followed by a private copy of each one's neighbours."""
    degree = network.degree[centres]
    entries, size = slices(network.start[centres], degree), len(centres) + int(degree.sum())
    me = np.repeat(np.arange(len(centres), dtype=POSITION), degree)
    weight = UNWEIGHTED if network.weight is None else network.weight[entries]
    strength = np.bincount(me, weight if len(weight) else None, size).astype(float)
    links = Links(me, np.arange(len(centres), size, dtype=POSITION), weight, strength)
    unit = np.concatenate((centres, network.neighbor[entries])).astype(np.int64)
    return Sample(day, unit, np.zeros(size, np.int64), links)


def _touched_by_cluster(network: Network) -> list[Ints]:
    """For each cluster, the border units whose mean its arm can change."""
    owner = network.owner[network.crossing].astype(np.int64)
    cluster = network.cluster[np.concatenate((owner, network.neighbor[network.crossing]))]
    keys = np.unique(cluster.astype(np.int64) * network.units + np.tile(owner, 2))
    cluster, unit = np.divmod(keys, network.units)
    return np.split(unit, offsets(np.bincount(cluster, minlength=network.clusters))[1:-1])


def _climb(
    responses: Responses,
    network: Network,
    day: int,
    inner: Floats,
    touched: list[Ints],
    choice: Ints,
) -> Ints:
    """Give one cluster at a time its best arm, until none gains."""
    clusters, arms = inner.shape
    queue, waiting = deque(range(clusters)), np.ones(clusters, bool)
    for _ in range(50 * clusters):
        if not queue:
            break
        cluster = queue.popleft()
        waiting[cluster] = False
        sample = stars(network, touched[cluster], day)
        home = network.cluster[sample.unit]
        rows = np.where(home == cluster, np.arange(arms)[:, None], choice[home]).astype(ARM)
        totals = inner[cluster] + responses.ask(sample, rows, len(touched[cluster])).sum(axis=1)
        if totals.max() > totals[choice[cluster]] + 1e-12 * np.abs(totals).max():
            choice[cluster] = totals.argmax()
            woken = np.unique(home[~waiting[home] & (home != cluster)])
            waiting[woken] = True
            queue.extend(woken.tolist())
    return choice
