"""A good arm for each cluster, by local search, where the exact tables would be too large."""

from collections import deque
from itertools import islice

import numpy as np

from abm_bandits.agents.runtime.exposures import Sample
from abm_bandits.core.arrays import ARM, Floats, Ints, offsets, slices
from abm_bandits.engine.responses import Responses
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links
from abm_bandits.networks.network import Network

MOST_CLUSTERS_FOR_TWO_STARTS = 1000
ANSWERS_AT_ONCE = 30_000
"""Enough to hide Python's cost for a question, and few enough to stay in the cache."""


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
    strength = np.zeros(size)
    strength[: len(centres)] = np.bincount(me, weight, len(centres)) if len(weight) else degree
    links = Links(me, np.arange(len(centres), size, dtype=POSITION), weight, strength)
    unit = np.concatenate((centres, network.neighbor[entries]), dtype=np.int64)
    return Sample(day, unit, np.zeros(size, np.int64), links)


def _touched_by_cluster(network: Network) -> list[Ints]:
    """For each cluster, the border units whose mean its arm can change."""
    owner = network.owner[network.crossing].astype(np.int64)
    cluster = network.cluster[np.concatenate((owner, network.neighbor[network.crossing]))]
    keys = np.sort(cluster.astype(np.int64) * network.units + np.tile(owner, 2))
    cluster, unit = np.divmod(keys[np.diff(keys, prepend=-1) > 0], network.units)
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
    most = max(1, ANSWERS_AT_ONCE // (1 + arms * max(map(len, touched))))
    # Most clusters keep their arm, so the next few are asked together. A change voids the rest.
    asked: deque[Floats] = deque()
    ahead = 1
    for _ in range(50 * clusters):
        if not queue:
            break
        if not asked:
            turns = {own: touched[own] for own in islice(queue, ahead)}
            asked.extend(_try_arms(responses, network, day, arms, turns, choice))
            ahead = min(2 * ahead, most)
        cluster = queue.popleft()
        waiting[cluster] = False
        totals = inner[cluster] + asked.popleft()
        if totals.max() > totals[choice[cluster]] + 1e-12 * np.abs(totals).max():
            choice[cluster], ahead = totals.argmax(), 1
            asked.clear()
            home = network.cluster[stars(network, touched[cluster], day).unit]
            woken = np.unique(home[~waiting[home] & (home != cluster)])
            waiting[woken] = True
            queue.extend(woken.tolist())
    return choice


def _try_arms(
    responses: Responses,
    network: Network,
    day: int,
    arms: int,
    touched: dict[int, Ints],
    choice: Ints,
) -> list[Floats]:
    """For each of these clusters, the total of the units it touches with it alone on each arm."""
    sizes = np.array([len(own) for own in touched.values()])
    sample = stars(network, np.concatenate(list(touched.values())), day)
    home, trying = network.cluster[sample.unit], np.repeat(list(touched), sizes)
    moved = home == np.append(trying, trying.take(sample.links.me))
    rows = np.where(moved, np.arange(arms, dtype=ARM)[:, None], choice.astype(ARM).take(home))
    rewards = responses.ask(sample, rows, len(trying))
    return [own.sum(axis=1) for own in np.split(rewards, offsets(sizes)[1:-1], axis=1)]
