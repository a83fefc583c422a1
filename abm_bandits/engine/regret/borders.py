"""What the units on the borders between clusters make of each mixture of arms.

A unit's mean depends only on its own arm and its neighbours'. So a run's total is a sum of small
tables: one for each cluster, and one for each star, which is a unit with its neighbours present,
one of them in another cluster.
"""

from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.runtime.exposures import Sample
from abm_bandits.core.arrays import ARM, Array, Floats, Ints, compiled
from abm_bandits.engine.regret.planning import Plan
from abm_bandits.engine.responses import Responses
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links

MOST_KEPT = 4_000_000
"""Entries of tables. Past this, they are forgotten and asked anew."""
_BITS = 62


class Stars(NamedTuple):
    """Star s has the leaves `leaf[leaf_start[s]:leaf_start[s + 1]]`, and likewise its scope."""

    centre: Ints
    run: Ints
    strength: Floats
    pattern: Ints
    """A bit for each of the centre's neighbours that is a leaf, or -1 where there are too many."""
    leaf_start: Ints
    leaf: Ints
    """Entries of the network's `neighbor`."""
    scope_start: Ints
    scope: Ints
    """The ranks of the clusters that it touches, lowest first."""


class Borders:
    """Each star's table, in which the cluster of the lowest rank changes slowest.

    A steady class gives the same table for the same star, so that is asked once and kept.
    """

    def __init__(self, responses: Responses) -> None:
        self.responses = responses
        self._forget(None)

    def _forget(self, valid_for: Any) -> None:
        self.rewards, self._used = np.empty(0), 0
        self._starts: dict[Any, int] = {}
        self._valid_for = valid_for

    def tables(self, batch: Batch, plan: Plan) -> tuple[Stars, Ints]:
        """Today's stars, and where each one's table starts in `rewards`."""
        network, world = batch.network, self.responses.world
        assert network is not None
        weight = UNWEIGHTED if network.weight is None else network.weight
        links: Any = (network.start, network.neighbor, weight)
        rank: Any = (network.cluster, plan.rank)
        present: Any = (batch.unit, batch.layout.run_start, network.on_border)
        stars = Stars._make(_stars(*present, *rank, *links, self.responses.keeping))  # type: ignore[call-arg]
        valid_for = (network, id(plan), self.responses.agents.store.edits)
        same = world.steady and not world.bayesian and stars.pattern.min(initial=0) >= 0
        if not same or valid_for != self._valid_for or self._used > MOST_KEPT:
            self._forget(valid_for if same else None)
        if not same:
            return stars, self._ask(batch, stars, np.arange(len(stars.run)), rank, links)
        parts = (stars.centre.tolist(), stars.pattern.tolist(), stars.strength.tolist())
        keys = list(zip(*parts, strict=True))
        starts = list(map(self._starts.get, keys))
        if None in starts:
            new = {key: star for star, key in enumerate(keys) if starts[star] is None}
            asked = self._ask(batch, stars, np.array(list(new.values())), rank, links)
            self._starts.update(zip(new, asked.tolist(), strict=True))
            starts = list(map(self._starts.get, keys))
        return stars, np.array(starts, np.int64)

    def _ask(self, batch: Batch, stars: Stars, chosen: Ints, rank: Any, links: Any) -> Ints:
        """Ask each centre, with a private copy of its leaves for every mixture of arms."""
        if not len(chosen):
            return chosen
        arms, first = self.responses.world.arms, self._used
        parts: Any = (chosen, *stars, *rank, *links[1:], arms)
        start, unit, run, given, linked = _mixtures(*parts)
        sample = Sample(batch.day, unit, run, Links(*linked))
        rewards = self.responses.ask(sample, given, int(start[-1]))[0]
        self._used += len(rewards)
        if self._used > len(self.rewards):
            self.rewards = np.concatenate((self.rewards[:first], np.empty(self._used)))
        self.rewards[first : self._used] = rewards
        return first + start[:-1]


@compiled
def _stars(
    unit: Ints,
    run_start: Ints,
    on_border: Array,
    cluster: Ints,
    rank: Ints,
    start: Ints,
    neighbor: Ints,
    weight: Floats,
    differences_only: bool,
) -> tuple[Array, ...]:
    suspects, found, room = np.empty(len(unit) + 1, np.int64), 0, 0
    for p in range(len(unit)):
        suspects[np.uint64(found)] = p
        found += on_border[np.uint64(unit[p])]
    for p in suspects[:found]:
        room += 1 + start[unit[p] + 1] - start[unit[p]]
    # Numba leaks an array that is unpacked into its rows, so each is made on its own.
    centres, runs = np.empty(found, np.int64), np.empty(found, np.int64)
    patterns, strength = np.empty(found, np.int64), np.empty(found)
    leaf_start, scope_start = np.zeros(found + 1, np.int64), np.zeros(found + 1, np.int64)
    leaf, scope = np.empty(room, np.int64), np.empty(room, np.int64)
    seen_in, count, run, marked = np.full(len(on_border), -1, np.int32), 0, 0, -1
    for p in suspects[:found]:
        while p >= run_start[run + 1]:
            run += 1
        if marked != run:
            marked = run
            for q in range(np.uint64(run_start[run]), np.uint64(run_start[run + 1])):
                seen_in[np.uint64(unit[q])] = run
        centre, total, pattern = unit[p], 0.0, 0
        leaves, first = leaf_start[count], scope_start[count]
        scope[first], last = rank[cluster[centre]], first + 1
        for entry in range(start[centre], start[centre + 1]):
            if seen_in[neighbor[entry]] != run:
                continue
            total += weight[entry] if len(weight) else 1.0
            if differences_only and cluster[neighbor[entry]] == cluster[centre]:
                continue
            bit, member, place = entry - start[centre], rank[cluster[neighbor[entry]]], first
            leaf[leaves], leaves = entry, leaves + 1
            pattern |= 1 << bit if bit < _BITS else -1
            while place < last and scope[place] < member:
                place += 1
            if place == last or scope[place] != member:
                for later in range(last, place, -1):
                    scope[later] = scope[later - 1]
                scope[place], last = member, last + 1
        if last > first + 1:
            centres[count], runs[count], strength[count] = centre, run, total
            patterns[count], count = pattern, count + 1
            leaf_start[count], scope_start[count] = leaves, last
    each = centres[:count], runs[:count], strength[:count], patterns[:count]
    return (*each, leaf_start, leaf, scope_start, scope)


@compiled
def _mixtures(
    chosen: Ints,
    centre: Ints,
    run: Ints,
    strength: Floats,
    pattern: Ints,
    leaf_start: Ints,
    leaf: Ints,
    scope_start: Ints,
    scope: Ints,
    cluster: Ints,
    rank: Ints,
    neighbor: Ints,
    weight: Floats,
    arms: int,
) -> Any:
    """A gathering with a centre for each entry of each table, and then all their leaves."""
    start, linked = np.zeros(len(chosen) + 1, np.int64), 0
    for t, s in enumerate(chosen):
        size = arms ** (scope_start[s + 1] - scope_start[s])
        start[t + 1], linked = start[t] + size, linked + size * (leaf_start[s + 1] - leaf_start[s])
    asked, link = start[-1], 0
    units, runs = np.empty(asked + linked, np.int64), np.empty(asked + linked, np.int64)
    given, total = np.empty((1, asked + linked), ARM), np.zeros(asked + linked)
    me, other = np.empty(linked, POSITION), np.empty(linked, POSITION)
    pulls = np.empty(linked if len(weight) else 0)
    for t, s in enumerate(chosen):
        leaves, size = leaf_start[s + 1] - leaf_start[s], start[t + 1] - start[t]
        for member in range(-1, leaves):  # The centre is member -1.
            entry = leaf[leaf_start[s] + max(member, 0)]
            who = centre[s] if member < 0 else neighbor[entry]
            p, step = (start[t], 1) if member < 0 else (asked + link + member, leaves)
            stride = 1
            for touched in scope[scope_start[s] : scope_start[s + 1]]:
                stride *= arms if touched > rank[cluster[who]] else 1
            arm, left = 0, stride
            for mixture in range(size):
                units[p], runs[p], given[0, p] = who, run[s], arm
                if member < 0:
                    total[p] = strength[s]
                else:
                    me[p - asked], other[p - asked] = start[t] + mixture, p
                    if len(weight):
                        pulls[p - asked] = weight[entry]
                p, left = p + step, left - 1
                if left == 0:
                    arm, left = (arm + 1) * (arm + 1 < arms), stride
        link += size * leaves
    return start, units, runs, given, (me, other, pulls, total)
