"""The links among the units present on a day, and sums over them."""

from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled, in_place, inlined
from abm_bandits.networks.network import Network

POSITION = np.uint32
"""Unsigned, so that compiled loops need not check for a negative index."""
UNWEIGHTED = np.empty(0)


class Links(NamedTuple):
    """Link i lets the unit at position `other[i]` affect the one at `me[i]`. Sorted by `me`."""

    me: Ints
    other: Ints
    weight: Floats
    """Empty where all links weigh 1."""
    strength: Floats
    """For each position, its links' total weight: the number of neighbours, if unweighted."""

    def total(self, values: Array, mean: bool = False) -> Floats:
        """For each position, the weighted sum or mean of one value for each link.

        `values` may have rows. The mean over no links is 0.
        """
        rows = np.ascontiguousarray(np.atleast_2d(values), dtype=float)
        sums = np.zeros((len(rows), len(self.strength)))
        _total(self.me, self.weight, self.strength, rows, mean, sums)
        return sums if np.ndim(values) == 2 else sums[0]

    def total_by_arms(self, table: Floats, arms: Ints, run: Ints, mean: bool) -> Floats:
        """Like `total`, where a link's value is `table[run, my arm, other's arm]`.

        A table with one layer serves every run.
        """
        sums = np.zeros((len(arms), len(self.strength)))
        _total_by_arms(*self, table, arms, run, mean, sums)
        return sums

    def among(self, kept: Array) -> "Links":
        """The links among the positions that a mask keeps."""
        place, both = (np.cumsum(kept) - 1).astype(POSITION), kept[self.me] & kept[self.other]
        me, weight = place[self.me[both]], self.weight[both] if len(self.weight) else self.weight
        strength = np.bincount(me, weight if len(weight) else None, np.count_nonzero(kept))
        return Links(me, place[self.other[both]], weight, strength.astype(float))

    def within(self, first: int, last: int) -> "Links":
        """The links of a slice of the positions that has none to the others, such as one run."""
        own = slice(*np.searchsorted(self.me, np.array([first, last], POSITION)))
        ends = (self.me[own] - POSITION(first), self.other[own] - POSITION(first))
        return Links(*ends, self.weight[own], self.strength[first:last])

    def shares(self, arms: Ints, arm_count: int) -> Floats:
        """For each position, the share of its neighbours on each arm."""
        return self.total(arms[self.other] == np.arange(arm_count)[:, None], mean=True).T


def weights_of(network: Network) -> Floats:
    """Its links' weights as compiled loops take them: empty where all weigh 1."""
    return UNWEIGHTED if network.weight is None else network.weight


def links_among(network: Network, unit: Ints, run_start: Ints) -> Links:
    """The links among `unit`, whose slices between `run_start` are separate runs."""
    weight, first, last = weights_of(network), network.start[:-1], network.start[1:]
    return Links(*among(first, last, network.units, 0, network.neighbor, weight, unit, run_start))


@compiled
def among(
    first_entry: Ints,
    last_entry: Ints,
    units: int,
    stride: int,
    neighbor: Ints,
    weight: Floats,
    unit: Ints,
    run_start: Ints,
) -> tuple[Ints, Ints, Floats, Floats]:
    """Unit u of run r has its entries of `neighbor` in row `r * stride + u`."""
    room = 1
    for run in range(len(run_start) - 1):
        for u in unit[run_start[run] : run_start[run + 1]]:
            row = np.uint64(run * stride + u)
            room += last_entry[row] - first_entry[row]
    weighted = len(weight) > 0
    me, other = np.empty(room, POSITION), np.empty(room, POSITION)
    kept_weight = np.empty(room if weighted else 0)
    strength = np.empty(len(unit))
    position = np.full(units, -1, np.int32)
    found = np.uint64(0)
    for run in range(len(run_start) - 1):
        first, last = run_start[run], run_start[run + 1]
        for p in range(first, last):
            position[unit[p]] = p
        for p in range(first, last):
            before, row = found, np.uint64(run * stride + unit[p])
            for entry in range(np.uint64(first_entry[row]), np.uint64(last_entry[row])):
                q = position[POSITION(neighbor[entry])]
                # Write every link and keep only those present: a branch here would be a coin toss.
                me[found], other[found] = p, q
                if weighted:
                    kept_weight[found] = weight[entry]
                found += np.uint64(q >= first)
            strength[p] = kept_weight[before:found].sum() if weighted else found - before
    return me[:found], other[:found], kept_weight[:found], strength


@in_place
def _total(
    me: Ints,
    weight: Floats,
    strength: Floats,
    values: Floats,
    mean: bool,
    sums: Floats,
) -> None:
    for row in range(len(values)):
        own, value = sums[row], values[row]
        for i in range(len(me)):
            own[me[i]] += value[i] * weight[i] if len(weight) else value[i]
        if mean:
            _average(own, strength)


@in_place
def _total_by_arms(
    me: Ints,
    other: Ints,
    weight: Floats,
    strength: Floats,
    table: Floats,
    arms: Ints,
    run: Ints,
    mean: bool,
    sums: Floats,
) -> None:
    for row in range(len(arms)):
        own, arm = sums[row], arms[row]
        if len(table) == 1 and not len(weight):
            # The usual case has its own loop, which takes half the time.
            for i in range(len(me)):
                own[me[i]] += table[0, np.uint16(arm[me[i]]), np.uint16(arm[other[i]])]
        else:
            for i in range(len(me)):
                layer = run[me[i]] if len(table) > 1 else 0
                value = table[layer, np.uint16(arm[me[i]]), np.uint16(arm[other[i]])]
                own[me[i]] += value * weight[i] if len(weight) else value
        if mean:
            _average(own, strength)


@inlined
def _average(sums: Floats, strength: Floats) -> None:
    for p in range(len(sums)):
        sums[p] /= strength[p] if strength[p] > 0 else 1.0
