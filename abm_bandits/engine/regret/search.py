"""The best single arm and the best arm for each cluster, for any behaviour.

A unit's mean depends only on its own arm and its neighbours'. So the population's total is a sum
of small tables: one for each cluster's inner units, and one for each set of clusters that some
unit's links touch. Where those tables are cheap, variable elimination maximises the sum exactly.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np

from abm_bandits.agents.runtime.exposures import Gathering, Sample
from abm_bandits.core.arrays import ARM, Floats, Ints, offsets, slices
from abm_bandits.engine.world import Optimum
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links
from abm_bandits.networks.network import Network

Appraise = Callable[[Gathering, Ints], Floats]
"""Each unit's expected reward under each row of arms."""
Clusters = tuple[int, ...]

MAX_TABLE = 2_000_000
MAX_BORDER = 5_000


def uniform_rewards(appraise: Appraise, network: Network, arm: int) -> Floats:
    """Each unit's expected reward when everyone is present and on one arm."""
    everyone, rewards = Batch.everyone(network), np.empty(network.units)
    rewards[everyone.unit] = appraise(everyone, np.full((1, network.units), arm, ARM))[0]
    return rewards


def search(appraise: Appraise, network: Network, arms: int, effort: int) -> dict[str, Optimum]:
    """The `g1` and `c1` optima. An exact search may ask about `effort` units."""
    on_border = network.on_border
    whole, inner = np.empty((2, network.clusters, arms))
    for arm in range(arms):
        rewards = uniform_rewards(appraise, network, arm)
        whole[:, arm] = np.bincount(network.cluster, rewards, network.clusters)
        inner[:, arm] = np.bincount(network.cluster, rewards * ~on_border, network.clusters)
    single = np.full(network.clusters, whole.sum(axis=0).argmax())

    def optimum(choice: Ints, proven: bool) -> Optimum:
        everyone, assignment = Batch.everyone(network), choice[network.cluster].astype(ARM)
        mean = appraise(everyone, assignment[everyone.unit][None]).mean()
        return Optimum(assignment, float(mean), proven)

    exact = _solve(appraise, network, inner, np.flatnonzero(on_border), effort)
    if exact is not None:
        return {"g1": optimum(single, True), "c1": optimum(exact, True)}
    best_single = optimum(single, True)
    touched = _touched_by_cluster(network)
    found = optimum(_climb(appraise, network, inner, touched, whole.argmax(axis=1)), False)
    if found.mean < best_single.mean or network.clusters <= 1000:
        other = optimum(_climb(appraise, network, inner, touched, single.copy()), False)
        found = max(found, other, key=lambda candidate: candidate.mean)
    return {"g1": best_single, "c1": found}


def stars(network: Network, centres: Ints) -> Sample:
    """These units, followed by a private copy of each one's neighbours."""
    degree = network.degree[centres]
    entries, size = slices(network.start[centres], degree), len(centres) + int(degree.sum())
    me = np.repeat(np.arange(len(centres), dtype=POSITION), degree)
    weight = UNWEIGHTED if network.weight is None else network.weight[entries]
    strength = np.bincount(me, weight if len(weight) else None, size).astype(float)
    links = Links(me, np.arange(len(centres), size, dtype=POSITION), weight, strength)
    unit = np.concatenate((centres, network.neighbor[entries])).astype(np.int64)
    return Sample(1, unit, np.zeros(size, np.int64), links)


def _solve(
    appraise: Appraise, network: Network, inner: Floats, border: Ints, effort: int
) -> Ints | None:
    arms = inner.shape[1]
    if len(border) > MAX_BORDER:
        return None
    groups: dict[Clusters, list[int]] = defaultdict(list)
    for unit in border.tolist():
        linked = network.neighbor[network.start[unit] : network.start[unit + 1]]
        clusters = tuple(np.unique(network.cluster[[unit, *linked]]).tolist())
        groups[clusters].append(unit)
        effort -= arms ** len(clusters) * (len(linked) + 1)
    order = _elimination_order(list(groups), arms) if effort >= 0 else None
    if order is None:
        return None
    tables: list[tuple[Clusters, Floats]] = [((c,), inner[c]) for c in order]
    for clusters, units in groups.items():
        sample = stars(network, np.array(units))
        choices = np.indices((arms,) * len(clusters), ARM).reshape(len(clusters), -1).T
        rows = choices.take(np.searchsorted(clusters, network.cluster[sample.unit]), axis=1)
        totals = appraise(sample, np.ascontiguousarray(rows))[:, : len(units)].sum(axis=1)
        tables.append((clusters, totals.reshape((arms,) * len(clusters))))
    return _eliminate(tables, order, inner.argmax(axis=1))


def _elimination_order(groups: list[Clusters], arms: int) -> list[int] | None:
    """Fewest neighbours first, or None if that would need too large a table."""
    adjacent: dict[int, set[int]] = defaultdict(set)
    for clusters in groups:
        for cluster in clusters:
            adjacent[cluster].update(set(clusters) - {cluster})
    queue, order, work = sorted((len(others), c) for c, others in adjacent.items()), [], 0
    while queue:
        size, cluster = heapq.heappop(queue)
        if cluster not in adjacent or size != len(adjacent[cluster]):
            continue
        work += arms ** (size + 1)
        if arms ** (size + 1) > MAX_TABLE or work > 20 * MAX_TABLE or size > 30:
            return None
        order.append(cluster)
        others = adjacent.pop(cluster)
        for other in others:
            adjacent[other] = (adjacent[other] | others) - {other, cluster}
            heapq.heappush(queue, (len(adjacent[other]), other))
    return order


def _eliminate(tables: list[tuple[Clusters, Floats]], order: list[int], choice: Ints) -> Ints:
    rank, steps = {cluster: place for place, cluster in enumerate(order)}, []
    buckets = defaultdict(list)
    for clusters, table in tables:
        buckets[min(clusters, key=rank.__getitem__)].append((clusters, table))
    for cluster in order:
        joint = sorted({c for clusters, _ in buckets[cluster] for c in clusters})
        total = np.zeros((1,) * len(joint))
        for clusters, table in buckets.pop(cluster):
            total = total + table.reshape([len(table) if c in clusters else 1 for c in joint])
        axis, rest = joint.index(cluster), tuple(c for c in joint if c != cluster)
        steps.append((cluster, rest, total.argmax(axis=axis).astype(ARM)))
        if rest:
            buckets[min(rest, key=rank.__getitem__)].append((rest, total.max(axis=axis)))
    for cluster, rest, best in reversed(steps):
        choice[cluster] = best[tuple(choice[list(rest)])]
    return choice


def _touched_by_cluster(network: Network) -> list[Ints]:
    """For each cluster, the border units whose mean its arm can change."""
    owner = network.owner[network.crossing].astype(np.int64)
    cluster = network.cluster[np.concatenate((owner, network.neighbor[network.crossing]))]
    keys = np.unique(cluster.astype(np.int64) * network.units + np.tile(owner, 2))
    cluster, unit = np.divmod(keys, network.units)
    return np.split(unit, offsets(np.bincount(cluster, minlength=network.clusters))[1:-1])


def _climb(
    appraise: Appraise, network: Network, inner: Floats, touched: list[Ints], choice: Ints
) -> Ints:
    """Give one cluster at a time its best arm, until none gains."""
    clusters, arms = inner.shape
    queue, waiting = deque(range(clusters)), np.ones(clusters, bool)
    for _ in range(50 * clusters):
        if not queue:
            break
        cluster = queue.popleft()
        waiting[cluster] = False
        sample = stars(network, touched[cluster])
        home = network.cluster[sample.unit]
        rows = np.where(home == cluster, np.arange(arms)[:, None], choice[home]).astype(ARM)
        totals = inner[cluster] + appraise(sample, rows)[:, : len(touched[cluster])].sum(axis=1)
        if totals.max() > totals[choice[cluster]] + 1e-12 * np.abs(totals).max():
            choice[cluster] = totals.argmax()
            woken = np.unique(home[~waiting[home] & (home != cluster)])
            waiting[woken] = True
            queue.extend(woken.tolist())
    return choice
