"""One round of subsample duels: the leader against each other arm."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import (
    Array,
    Floats,
    Ints,
    Records,
    fill,
    helper,
    in_place,
    inlined,
    record_type,
)
from abm_bandits.core.streams import below
from abm_bandits.learners.duels.observations import Pages, first_sum
from abm_bandits.learners.picking import TIE

LAST_BLOCK, RANDOM_BLOCK, WITHOUT_REPLACEMENT = range(3)
STANDING = record_type(leader=np.int64, round=np.int64)
"""A memory's latest leader, or -1 before its first duels, and how many rounds it has had."""


@inlined
def _elect(pages: Pages, values: Floats, memory: int, previous: int, rng: Generator) -> int:
    """The arm with most observations, then the highest mean, then the previous leader."""
    count = pages.count
    leader, most, best, ties = -1, -1, 0.0, 0
    for arm in range(len(values)):
        if count[memory, arm] < most:
            continue
        total = values[arm] * pages.total[memory, arm]
        if count[memory, arm] == most and abs(total - best) <= TIE * abs(best):
            ties += 1
            if arm == previous or (leader != previous and rng.random() * ties < 1):
                leader = arm
        elif count[memory, arm] > most or total > best:
            leader, most, best, ties = arm, count[memory, arm], total, 1
    return leader


@helper
def _scattered_sum(
    pages: Pages, memory: int, leader: int, size: int, rng: Generator, room: Ints
) -> float:
    """The sum of a sample without replacement, by Floyd's algorithm."""
    length = pages.count[memory, leader]
    drawn = min(size, length - size)
    # An open-addressed set, so that the cost follows the sample and not all the outcomes.
    mask = (4 << int(math.log2(drawn + 1))) - 1
    taken, total = room[: mask + 1], 0.0
    fill(taken, 0)
    for limit in range(length - drawn + 1, length + 1):
        index = 1 + below(rng, limit)
        slot = index & mask
        while taken[slot]:
            if taken[slot] == index:
                index, slot = limit, limit & mask
            else:
                slot = (slot + 1) & mask
        taken[slot] = index
        total += first_sum(pages, memory, leader, index)
        total -= first_sum(pages, memory, leader, index - 1)
    return total if drawn == size else pages.total[memory, leader] - total


@helper
def _duel(
    pages: Pages,
    values: Floats,
    sampler: int,
    forced: bool,
    room: Ints | None,
    standing: Records,
    memory: int,
    rng: Generator,
    winners: Array,
    rival: Floats,
) -> None:
    """Write the winner set to `winners`, and the leader's mean in each duel to `rival`.

    Only a sample without replacement has `room`, so Numba compiles that branch for it alone.
    """
    count = pages.count
    leader = _elect(pages, values, memory, standing[memory].leader, rng)
    standing[memory].leader = leader
    length = count[memory, leader]
    whole = pages.total[memory, leader]
    least = math.sqrt(math.log(max(standing[memory].round, 1))) if forced else 0.0
    beaten = False
    for arm in range(len(values)):
        size = count[memory, arm]
        wins, rival[arm] = arm != leader, np.nan
        if wins and size > 0:
            if room is not None:
                subsample = _scattered_sum(pages, memory, leader, size, rng, room)
            else:
                end = length if sampler == LAST_BLOCK else size + below(rng, length - size + 1)
                subsample = whole if end == length else first_sum(pages, memory, leader, end)
                subsample -= first_sum(pages, memory, leader, end - size)
            own = values[arm] * pages.total[memory, arm]
            # Sums can cancel to nothing, so the largest outcome also sets the scale of rounding.
            rounding = TIE * (abs(own) + abs(values[leader]) * (abs(whole) + pages.largest[memory]))
            wins = own >= values[leader] * subsample - rounding or pages.days[memory, arm] < least
            rival[arm] = values[leader] * subsample / size
        winners[arm] = wins
        beaten |= wins
    winners[leader] = length == 0 or not beaten


@in_place
def duel_all(
    arrays: tuple[Any, ...],
    values: Floats,
    sampler: int,
    forced: bool,
    room: Ints | None,
    standing: Records,
    rival: Floats,
    wanted: Ints,
    generators: Any,
    winners: Array,
) -> None:
    """Fill in a winner set for each memory that has a decision to make."""
    pages, per_run = Pages(*arrays), len(wanted) // len(generators)
    for memory in range(len(wanted)):
        fill(winners[memory], True)
        if wanted[memory]:
            standing[memory].round += 1
            rng, own, means = generators[memory // per_run], winners[memory], rival[memory]
            _duel(pages, values, sampler, forced, room, standing, memory, rng, own, means)


@in_place
def play_rounds(
    arrays: tuple[Any, ...],
    values: Floats,
    sampler: int,
    forced: bool,
    room: Ints | None,
    standing: Records,
    rival: Floats,
    wanted: Ints,
    generators: Any,
    pending: Array,
    decider: Ints,
    shared: Array,
    listed: Ints,
    choices: Ints,
) -> None:
    """Each decider plays through its own winner set in random order, then duels again."""
    pages, per_run, done = Pages(*arrays), len(wanted) // len(generators), 0
    for run in range(len(generators)):
        rng = generators[run]
        for memory in range(run * per_run, (run + 1) * per_run):
            fought = False
            for decision in range(done, done + wanted[memory]):
                own, left, count = pending[decider[decision]], False, 0
                for arm in range(len(values)):
                    left |= own[arm]
                # Last-block duels draw nothing, so one serves all of a memory's deciders today.
                if not left and not (fought and sampler == LAST_BLOCK):
                    standing[memory].round += not fought
                    fought, means = True, rival[memory]
                    _duel(
                        pages, values, sampler, forced, room, standing, memory, rng, shared, means
                    )
                for arm in range(len(values)):
                    own[arm] |= shared[arm] & (not left)
                    listed[count] = arm
                    count += own[arm]
                choices[decision] = listed[below(rng, count) if count > 1 else 0]
                own[choices[decision]] = False
            done += wanted[memory]
