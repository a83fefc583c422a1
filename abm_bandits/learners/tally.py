"""Running counts and sums of outcomes, for each memory and arm."""

import numpy as np

from abm_bandits.core.arrays import ARM, MAX_ARMS, Array, Floats, Ints, compiled, inlined, summing

COUNT, TOTAL, ORIGIN, SQUARES = range(4)
"""The fields of a tally. SQUARES sums squared distances from ORIGIN, the first outcome, so that
a large common offset costs no precision."""


def new_tally(memories: int, arms: int, fields: int = 4) -> Floats:
    return np.zeros((memories, arms, fields))


@inlined
def arm_range(arms: Ints) -> tuple[int, int]:
    """The lowest and highest arm. It has no early exit, so that it vectorizes."""
    lowest, highest = ARM(MAX_ARMS), ARM(0)
    for i in range(len(arms)):
        lowest, highest = min(lowest, arms[i]), max(highest, arms[i])
    return int(lowest), int(highest)


@inlined
def add_by_arm(sums: Floats, arms: Ints, values: Array) -> None:
    """Add one slice to `sums[arm, COUNT]` and `sums[arm, TOTAL]`."""
    if len(arms) < 8 or not _add_in_passes(sums, arms, values):
        for i in range(len(arms)):
            sums[np.uint16(arms[i]), COUNT] += 1
            sums[np.uint16(arms[i]), TOTAL] += values[i]


@summing
def _add_in_passes(sums: Floats, arms: Ints, values: Array) -> bool:
    """Over few arms, a vectorized pass for each beats one pass that waits on its own stores."""
    lowest, highest = arm_range(arms)
    if highest - lowest >= min(8, len(arms) // 8):
        return False
    for arm in range(lowest, highest + 1):
        count, total = 0, 0.0
        for i in range(len(arms)):
            played = arms[i] == ARM(arm)
            count += played
            total += played * values[i]
        sums[arm, COUNT] += count
        sums[arm, TOTAL] += total
    return True


@compiled
def add_sums(tally: Floats, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
    """Add to COUNT and TOTAL."""
    for memory in range(len(tally)):
        first, last = memory_start[memory], memory_start[memory + 1]
        add_by_arm(tally[memory], arms[first:last], outcomes[first:last])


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
