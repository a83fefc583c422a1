"""What the units on the borders between clusters make of each mixture of arms.

A unit's mean depends only on its own arm and its neighbours'. So a run's total is a sum of small
tables: one for each cluster, and one for each star, which is a unit with its neighbours present,
one of them in another cluster.
"""

from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.runtime.contrast import index_run
from abm_bandits.agents.runtime.exposures import Sample
from abm_bandits.core.arrays import (
    ARM,
    Array,
    Floats,
    Ints,
    Records,
    helper,
    in_place,
    offsets,
    record_type,
)
from abm_bandits.engine.regret.planning import Plan
from abm_bandits.engine.responses import Responses
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, Links, weights_of

MOST_KEPT = 4_000_000
"""Entries of tables. Past this, they are forgotten and asked anew."""
FIRST_SLOTS = 4096
_BITS = 62
_FIELDS = "centre home run pattern first_leaf last_leaf first_scope last_scope size start"
STAR = record_type("strength", **dict.fromkeys(_FIELDS.split(), np.int64))
"""`home` is the centre's cluster. `pattern` has a bit for each of the centre's neighbours that is a
leaf, or is -1 where there are too many. Its table has `size` entries from `start`."""
_KEPT = record_type("strength", centre=np.int64, pattern=np.int64, start=np.int64)
"""A slot of a hash table of stars. An empty one has a pattern of 0."""


class Stars(NamedTuple):
    each: Records
    leaf: Ints
    """Entries of the network's `neighbor`."""
    scope: Ints
    """The ranks of the clusters that each touches, lowest first."""


class Borders:
    """Each star's table, in which the cluster of the lowest rank changes slowest.

    A steady class gives the same table for the same star, so that is asked once and kept.
    """

    def __init__(self, responses: Responses) -> None:
        self.responses, self._room = responses, 64
        self._forget(None, FIRST_SLOTS)

    def _forget(self, valid_for: Any, slots: int) -> None:
        self.rewards, self._used, self._valid_for = np.empty(0), 0, valid_for
        self._kept, self._count = np.zeros(slots, _KEPT), 0

    def tables(self, batch: Batch, plan: Plan) -> Stars:
        """Today's stars, whose tables are in `rewards`."""
        responses, (stars, patterned) = self.responses, self._stars(batch, plan)
        valid_for = (batch.network, id(plan), responses.agents.store.edits)
        count, slots = len(stars.each), len(self._kept)
        if not (patterned and responses.world.steady) or responses.world.bayesian:
            self._used, self._valid_for = 0, None
            self._ask(batch, plan, stars, np.arange(count))
            return stars
        if 2 * (self._count + count) > slots:
            self._forget(valid_for, 4 << (self._count + count).bit_length())
        elif valid_for != self._valid_for or self._used > MOST_KEPT:
            self._forget(valid_for, slots)
        new = np.empty(count, np.int64)
        if found := _recall(stars.each, self._kept, self._used, new):
            self._count, self._valid_for = self._count + found, None  # In case asking fails.
            self._ask(batch, plan, stars, new[:found])
            self._valid_for = valid_for
        return stars

    def _stars(self, batch: Batch, plan: Plan) -> tuple[Stars, bool]:
        """The stars, and whether each has a pattern."""
        network, responses = batch.network, self.responses
        assert network is not None
        present = batch.unit, batch.layout.run_start, network.on_border, network.cluster, plan.rank
        weight = weights_of(network)
        rules = network.start, network.neighbor, weight, responses.world.arms, responses.keeping
        while True:
            work = np.zeros(network.units, np.int32), np.empty(batch.layout.longest + 1, POSITION)
            each, leaf = np.empty(self._room, STAR), np.empty(self._room, np.int64)
            scope = np.empty(self._room, np.int64)
            count, patterned = _find_stars(*present, *rules, *work, each, leaf, scope)
            if count >= 0:
                return Stars(each[:count], leaf, scope), patterned
            self._room *= 4

    def _ask(self, batch: Batch, plan: Plan, stars: Stars, chosen: Ints) -> None:
        """Ask each centre, with a private copy of its leaves for every mixture of arms."""
        network, each, first = batch.network, stars.each[chosen], self._used
        if network is None or not len(chosen):
            return
        start = offsets(each["size"])
        asked, linked = int(start[-1]), int(each["size"] @ (each["last_leaf"] - each["first_leaf"]))
        weight = weights_of(network)
        unit, run = np.empty((2, asked + linked), np.int64)
        (me, other), given = np.empty((2, linked), POSITION), np.empty((1, len(unit)), ARM)
        links = Links(me, other, np.empty(linked if len(weight) else 0), np.zeros(len(unit)))
        world = network.cluster, plan.rank, network.neighbor, weight, self.responses.world.arms
        _mixtures(each, stars.leaf, stars.scope, *world, unit, run, given[0], *links)
        rewards = self.responses.ask(Sample(batch.day, unit, run, links), given, asked)[0]
        self._used += asked
        if self._used > len(self.rewards):
            self.rewards = np.concatenate((self.rewards[:first], np.empty(self._used)))
        self.rewards[first : self._used], stars.each["start"][chosen] = rewards, first + start[:-1]


@helper
def insert(members: Ints, count: int, member: int) -> int:
    """Add to a set that is the first `count` members, in order, and return its new count."""
    place = 0
    while place < count and members[place] < member:
        place += 1
    if place < count and members[place] == member:
        return count
    for later in range(count, place, -1):
        members[later] = members[later - 1]
    members[place] = member
    return count + 1


@in_place
def _find_stars(
    unit: Ints,
    run_start: Ints,
    on_border: Array,
    cluster: Ints,
    rank: Ints,
    start: Ints,
    neighbor: Ints,
    weight: Floats,
    arms: int,
    differences_only: bool,
    after: Ints,
    border: Ints,
    stars: Records,
    leaf: Ints,
    scope: Ints,
) -> tuple[int, bool]:
    """Fill the last three arrays. Count the stars, or give -1 for want of room."""
    count, leaves, scoped, patterned = 0, 0, 0, True
    for run in range(len(run_start) - 1):
        first = run_start[run]
        for i in range(index_run(unit, first, run_start[run + 1], on_border, after, border)):
            centre = np.uint64(unit[border[i]])
            begin, end, home = start[centre], start[np.int64(centre) + 1], cluster[centre]
            if scoped + leaves + end - begin >= len(leaf):
                return -1, False
            total, abroad = 0.0, False
            for entry in range(np.uint64(begin), np.uint64(end)):
                other = POSITION(neighbor[entry])
                total += (after[other] > first) * (weight[entry] if len(weight) else 1.0)
                abroad |= (after[other] > first) & (cluster[other] != home)
            if not abroad:
                continue
            star, own, count = stars[count], scope[scoped:], count + 1
            star.centre, star.home, star.run, star.strength = centre, home, run, total
            star.first_leaf, star.first_scope, star.pattern, star.size = leaves, scoped, 0, 1
            own[0], width = rank[home], int(np.int64(1))
            for link in range(begin, end):
                theirs = cluster[neighbor[link]]
                if (after[neighbor[link]] > first) & ((theirs != home) | (not differences_only)):
                    leaf[leaves], leaves = link, leaves + 1
                    star.pattern |= 1 << (link - begin) if link - begin < _BITS else -1
                    width = insert(own, width, rank[theirs])
            for _ in range(width):
                star.size *= arms
            scoped, patterned = scoped + width, patterned and star.pattern > 0
            star.last_leaf, star.last_scope = leaves, scoped
    return count, patterned


@in_place
def _recall(stars: Records, kept: Records, used: int, new: Ints) -> int:
    """Give each star its table's start. List and count those whose tables must come at `used`."""
    count, mask = 0, len(kept) - 1
    for s in range(len(stars)):
        star = stars[s]
        mixed = (star.centre * 1_000_003 + star.pattern) * 1_000_003 + np.float64(
            star.strength
        ).view(np.int64)
        slot = ((mixed ^ (mixed >> 31)) * 0x2545F4914F6CDD1D >> 32) & mask
        while kept[slot].pattern and (
            kept[slot].pattern != star.pattern
            or kept[slot].centre != star.centre
            or kept[slot].strength != star.strength
        ):
            slot = (slot + 1) & mask
        own = kept[slot]
        if not own.pattern:
            own.centre, own.pattern, own.strength = star.centre, star.pattern, star.strength
            own.start, used, new[count], count = used, used + star.size, s, count + 1
        star.start = own.start
    return count


@in_place
def _mixtures(
    stars: Records,
    leaf: Ints,
    scope: Ints,
    cluster: Ints,
    rank: Ints,
    neighbor: Ints,
    weight: Floats,
    arms: int,
    units: Ints,
    runs: Ints,
    given: Ints,
    me: Ints,
    other: Ints,
    pulls: Floats,
    strength: Floats,
) -> None:
    """Fill a gathering with a centre for each entry of each table, and then all their leaves."""
    asked, start, link = len(units) - len(me), 0, 0
    for s in range(len(stars)):
        star = stars[s]
        leaves = star.last_leaf - star.first_leaf
        for member in range(-1, leaves):  # The centre is member -1.
            entry = leaf[star.first_leaf + max(member, 0)]
            who = star.centre if member < 0 else neighbor[entry]
            p, step = (start, 1) if member < 0 else (asked + link + member, leaves)
            stride = 1
            for touched in range(star.first_scope, star.last_scope):
                stride *= arms if scope[touched] > rank[cluster[who]] else 1
            arm, left = 0, stride
            for mixture in range(star.size):
                units[p], runs[p], given[p] = who, star.run, arm
                if member < 0:
                    strength[p] = star.strength
                else:
                    me[p - asked], other[p - asked] = start + mixture, p
                    if len(weight):
                        pulls[p - asked] = weight[entry]
                p, left = p + step, left - 1
                if left == 0:
                    arm, left = (arm + 1) * (arm + 1 < arms), stride
        start, link = start + star.size, link + star.size * leaves
