"""Running counts and sums of outcomes, for each memory and arm."""

import numpy as np

from abm_bandits.arrays import Array, Floats, Ints, compiled, inlined

COUNT, TOTAL, ORIGIN, SQUARES = range(4)
"""The fields of a tally. SQUARES sums squared distances from ORIGIN, the first outcome, so that
a large common offset costs no precision."""


def new_tally(memories: int, arms: int, fields: int = 4) -> Floats:
    return np.zeros((memories, arms, fields))


@inlined
def all_equal(arms: Ints) -> bool:
    """Whether a slice that is not empty holds one arm only. It has no early exit, to vectorize."""
    different = np.int16(0)
    for i in range(len(arms)):
        different |= arms[i] ^ arms[0]
    return bool(different == 0)


@compiled
def add_sums(tally: Floats, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
    """Add to COUNT and TOTAL."""
    for memory in range(len(tally)):
        arm = arms[memory_start[memory] : memory_start[memory + 1]]
        outcome = outcomes[memory_start[memory] : memory_start[memory + 1]]
        if len(arm) and all_equal(arm):
            tally[memory, arm[0], COUNT] += len(arm)
            tally[memory, arm[0], TOTAL] += outcome.sum()
            continue
        for i in range(len(arm)):
            tally[memory, np.uint16(arm[i]), COUNT] += 1
            tally[memory, np.uint16(arm[i]), TOTAL] += outcome[i]


@compiled
def add_squares(tally: Floats, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
    """Add to all four fields."""
    for memory in range(len(tally)):
        for i in range(memory_start[memory], memory_start[memory + 1]):
            add_one(tally, memory, arms[i], outcomes[i])


@inlined
def add_one(tally: Floats, memory: int, arm: int, outcome: float) -> None:
    if tally[memory, arm, COUNT] == 0:
        tally[memory, arm, ORIGIN] = outcome
    tally[memory, arm, COUNT] += 1
    tally[memory, arm, TOTAL] += outcome
    tally[memory, arm, SQUARES] += (outcome - tally[memory, arm, ORIGIN]) ** 2


@inlined
def scatter(tally: Floats, memory: int, arm: int) -> float:
    """The sum of squared distances from the mean."""
    count = tally[memory, arm, COUNT]
    shift = tally[memory, arm, TOTAL] / count - tally[memory, arm, ORIGIN]
    return max(tally[memory, arm, SQUARES] - count * shift**2, 0.0)
