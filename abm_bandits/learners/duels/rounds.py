"""One round of subsample duels: the leader against each other arm."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import (
    ARM,
    Array,
    Floats,
    Ints,
    Records,
    compiled,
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
        total = values[arm] * first_sum(pages, memory, arm, count[memory, arm])
        if count[memory, arm] == most and abs(total - best) <= TIE * abs(best):
            ties += 1
            if arm == previous or (leader != previous and rng.random() * ties < 1):
                leader = arm
        elif count[memory, arm] > most or total > best:
            leader, most, best, ties = arm, count[memory, arm], total, 1
    return leader


@compiled
def _scattered_sum(pages: Pages, memory: int, leader: int, size: int, rng: Generator) -> float:
    """The sum of a sample without replacement, by Floyd's algorithm."""
    length = pages.count[memory, leader]
    drawn = min(size, length - size)
    # An open-addressed set, so that the cost follows the sample and not all the outcomes.
    mask = (4 << int(math.log2(drawn + 1))) - 1
    taken = np.zeros(mask + 1, np.int64)
    total = 0.0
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
    return total if drawn == size else first_sum(pages, memory, leader, length) - total


@inlined
def _duel(
    pages: Pages,
    values: Floats,
    sampler: int,
    forced: bool,
    standing: Records,
    memory: int,
    rng: Generator,
    winners: Array,
    row: int,
    rival: Floats,
) -> None:
    """Write the winner set to `winners[row]`, and the leader's mean in each duel to `rival`."""
    count = pages.count
    leader = _elect(pages, values, memory, standing[memory].leader, rng)
    standing[memory].leader = leader
    length = count[memory, leader]
    whole = first_sum(pages, memory, leader, length)
    least = math.sqrt(math.log(max(standing[memory].round, 1))) if forced else 0.0
    beaten = False
    for arm in range(len(values)):
        size = count[memory, arm]
        wins, rival[arm] = arm != leader, np.nan
        if wins and size > 0:
            if sampler == WITHOUT_REPLACEMENT:
                subsample = _scattered_sum(pages, memory, leader, size, rng)
            else:
                end = length if sampler == LAST_BLOCK else size + below(rng, length - size + 1)
                subsample = first_sum(pages, memory, leader, end)
                subsample -= first_sum(pages, memory, leader, end - size)
            own = values[arm] * first_sum(pages, memory, arm, size)
            # Sums can cancel to nothing, so the largest outcome also sets the scale of rounding.
            rounding = TIE * (abs(own) + abs(values[leader]) * (abs(whole) + pages.largest[memory]))
            wins = own >= values[leader] * subsample - rounding or pages.days[memory, arm] < least
            rival[arm] = values[leader] * subsample / size
        winners[row, arm] = wins
        beaten |= wins
    winners[row, leader] = length == 0 or not beaten


@compiled
def duel_all(
    pages: Pages,
    values: Floats,
    sampler: int,
    forced: bool,
    standing: Records,
    rival: Floats,
    wanted: Ints,
    generators: Any,
) -> Array:
    """One winner set for each memory that has a decision to make."""
    per_run = len(wanted) // len(generators)
    winners = np.ones(pages.count.shape, np.bool_)
    for memory in range(len(wanted)):
        if wanted[memory]:
            standing[memory].round += 1
            rng, means = generators[memory // per_run], rival[memory]
            _duel(pages, values, sampler, forced, standing, memory, rng, winners, memory, means)
    return winners


@compiled
def play_rounds(
    pages: Pages,
    values: Floats,
    sampler: int,
    forced: bool,
    standing: Records,
    rival: Floats,
    wanted: Ints,
    generators: Any,
    pending: Array,
    decider: Ints,
) -> Ints:
    """Each decider plays through its own winner set in random order, then duels again."""
    per_run = len(wanted) // len(generators)
    choices = np.empty(len(decider), ARM)
    listed = np.empty(len(values), ARM)
    shared = np.empty((1, len(values)), np.bool_)
    done = 0
    for run in range(len(generators)):
        rng = generators[run]
        for memory in range(run * per_run, (run + 1) * per_run):
            fought = False
            for decision in range(done, done + wanted[memory]):
                row = decider[decision]
                left = False
                for arm in range(len(values)):
                    left |= pending[row, arm]
                # Last-block duels draw nothing, so one serves all of a memory's deciders today.
                if not left and not (fought and sampler == LAST_BLOCK):
                    standing[memory].round += not fought
                    fought, means = True, rival[memory]
                    _duel(pages, values, sampler, forced, standing, memory, rng, shared, 0, means)
                count = 0
                for arm in range(len(values)):
                    pending[row, arm] |= shared[0, arm] and not left
                    listed[count] = arm
                    count += pending[row, arm]
                choices[decision] = listed[below(rng, count) if count > 1 else 0]
                pending[row, choices[decision]] = False
            done += wanted[memory]
    return choices
