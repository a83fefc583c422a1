"""Running counts and sums of outcomes, for each memory and arm."""

import numpy as np

from abm_bandits.core.arrays import (
    ARM,
    MAX_ARMS,
    Array,
    Ints,
    Record,
    Records,
    in_place,
    inlined,
    record_type,
    summing,
)

TALLY = record_type("count", "total", "origin", "squares", "noise_sd")
"""`squares` sums squared distances from `origin`, the first outcome, so that a large common offset
costs no precision. `noise_sd` is an outcome's spread, for a learner that is told it."""
PASS_LENGTH = 8
"""A vectorized pass needs this many outcomes for each arm, and at most this many arms."""


def new_tally(memories: int, arms: int) -> Records:
    return np.zeros((memories, arms), TALLY)


@inlined
def arm_range(arms: Ints) -> tuple[int, int]:
    """The lowest and highest arm. It has no early exit, so that it vectorizes."""
    lowest, highest = ARM(MAX_ARMS), ARM(0)
    for i in range(len(arms)):
        lowest, highest = min(lowest, arms[i]), max(highest, arms[i])
    return int(lowest), int(highest)


@summing
def add_by_arm(sums: Records, arms: Ints, values: Array) -> None:
    """Add one slice to each arm's count and total."""
    lowest, highest = arm_range(arms) if len(arms) >= PASS_LENGTH else (0, MAX_ARMS)
    if highest - lowest >= min(PASS_LENGTH, len(arms) // PASS_LENGTH):
        for i in range(len(arms)):
            own = sums[np.uint16(arms[i])]
            own.count += 1
            own.total += values[i]
        return
    # Over few arms, a vectorized pass for each beats one pass that waits on its own stores.
    for arm in range(lowest, highest + 1):
        count, ones, total = np.int32(0), np.int32(0), 0.0
        for i in range(len(arms)):
            played, value = arms[i] == ARM(arm), values[i]
            count = np.int32(count + played)
            if isinstance(value, bool):  # Narrow integers go more to a vector.
                ones = np.int32(ones + (played & (value != 0)))
            else:
                total += value if played else 0.0
        sums[arm].count += count
        sums[arm].total += total + ones


@in_place
def add_sums(tally: Records, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
    """Add to the counts and totals."""
    for memory in range(len(tally)):
        first, last = memory_start[memory], memory_start[memory + 1]
        add_by_arm(tally[memory], arms[first:last], outcomes[first:last])


@in_place
def add_squares(tally: Records, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
    """Add to the counts, totals and squares."""
    for memory in range(len(tally)):
        for i in range(memory_start[memory], memory_start[memory + 1]):
            add_one(tally[memory, arms[i]], outcomes[i])


@inlined
def add_one(tally: Record, outcome: float) -> None:
    if tally.count == 0:
        tally.origin = outcome
    tally.count += 1
    tally.total += outcome
    tally.squares += (outcome - tally.origin) ** 2


@inlined
def scatter(tally: Record) -> float:
    """The sum of squared distances from the mean."""
    shift = tally.total / tally.count - tally.origin
    return max(tally.squares - tally.count * shift**2, 0.0)
