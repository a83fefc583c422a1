"""Every outcome of each memory and arm, in order, with any block's sum in constant time.

Outcomes are stored as running sums within pages. A page of zeros and ones takes a byte for each.
"""

from typing import Any, NamedTuple

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled, inlined
from abm_bandits.learners.tally import arm_range

PAGE = 128
"""The outcomes in a page. A byte holds the sum of that many zeros and ones."""


class Pages(NamedTuple):
    """The arrays of `Observations`, for compiled code."""

    count: Ints  # type: ignore[assignment]
    days: Ints
    page_of: Ints
    before: Floats
    within: Array
    largest: Floats


class Observations:
    def __init__(self, memories: int, arms: int, binary: bool) -> None:
        self.count = np.zeros((memories, arms), np.int64)
        self.days = np.zeros((memories, arms), np.int64)
        """In how many updates each arm was seen."""
        self.page_of = np.zeros((memories, arms, 1), np.int32)
        self.before = np.zeros(1)
        """The sum of all the outcomes that came before each page."""
        self.within = np.zeros((1, PAGE), np.uint8 if binary else np.float64)
        self.largest = np.full(memories, float(binary))
        """The size of each memory's largest outcome, which sets the scale of rounding."""
        self.used = 0

    @property
    def pages(self) -> Pages:
        return Pages(self.count, self.days, self.page_of, self.before, self.within, self.largest)

    @property
    def total(self) -> Floats:
        return _totals(self.pages)

    def add(self, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
        while True:
            used, pages, longest = _add(self.pages, self.used, memory_start, arms, outcomes)
            if used >= 0:
                self.used = used
                return
            if pages > len(self.before):
                self.before = _grown(self.before, 0, 2 * pages, self.used)
                self.within = _grown(self.within, 0, 2 * pages, self.used)
            if longest > self.page_of.shape[2]:
                self.page_of = _grown(self.page_of, 2, 2 * longest, self.page_of.shape[2])


def _grown(array: Array, axis: int, size: int, used: int) -> Array:
    """A longer copy. Its new part takes no memory until it is written."""
    grown = np.zeros((*array.shape[:axis], size, *array.shape[axis + 1 :]), array.dtype)
    kept: Any = (*[slice(None)] * axis, slice(used))
    grown[kept] = array[kept]
    return grown


@inlined
def first_sum(pages: Pages, memory: int, arm: int, count: int) -> float:
    """The sum of the first `count` outcomes."""
    if count == 0:
        return 0.0
    page = pages.page_of[memory, arm, (count - 1) // PAGE]
    return pages.before[page] + pages.within[page, (count - 1) % PAGE]


@compiled
def _totals(pages: Pages) -> Floats:
    totals = np.empty(pages.count.shape)
    for memory, arm in np.ndindex(totals.shape):
        totals[memory, arm] = first_sum(pages, memory, arm, int(pages.count[memory, arm]))
    return totals


@compiled
def _add(
    pages: Pages, used: int, memory_start: Ints, arms: Ints, outcomes: Array
) -> tuple[int, int, int]:
    """Return the pages now used. Without room, add nothing and return -1 and the room needed."""
    count, days, page_of, before, _, largest = pages
    memories, arm_count = count.shape
    needed, longest, widest = used + len(arms) // PAGE, 0, 0
    for memory in range(memories):
        size = memory_start[memory + 1] - memory_start[memory]
        needed, widest = needed + min(size, arm_count), max(widest, size)
        for arm in range(arm_count):
            longest = max(longest, (count[memory, arm] + size) // PAGE + 1)
    if needed > len(before) or longest > page_of.shape[2]:
        return -1, needed, longest
    gathered = np.empty(widest + 1, outcomes.dtype)
    for memory in range(memories):
        played = arms[memory_start[memory] : memory_start[memory + 1]]
        outcome = outcomes[memory_start[memory] : memory_start[memory + 1]]
        for i in range(len(outcome) if outcomes.itemsize > 1 else 0):
            largest[memory] = max(largest[memory], abs(1.0 * outcome[i]))
        lowest, highest = arm_range(played)
        if lowest == highest:
            used = _append(pages, used, memory, played[0], outcome, len(played))
            days[memory, played[0]] += 1
            continue
        for arm in range(lowest, highest + 1):
            size = np.uint64(0)
            for i in range(len(played)):
                gathered[size] = outcome[i]
                size += np.uint64(played[i] == arm)
            used = _append(pages, used, memory, arm, gathered, int(np.int64(size)))
            days[memory, arm] += size > 0
    return used, needed, longest


@inlined
def _append(pages: Pages, used: int, memory: int, arm: int, outcomes: Array, size: int) -> int:
    count, _, page_of, before, within, _ = pages
    done = 0
    while done < size:
        place, slot = divmod(count[memory, arm], PAGE)
        if slot == 0:
            before[used] = first_sum(pages, memory, arm, count[memory, arm])
            page_of[memory, arm, place] = used
            used += 1
        page, taken = np.uint64(page_of[memory, arm, place]), min(size - done, PAGE - slot)
        running = within[page, slot - 1] if slot else within.dtype.type(0)
        for i in range(np.uint64(taken)):
            running += outcomes[np.uint64(done) + i]
            within[page, np.uint64(slot) + i] = running
        count[memory, arm] += taken
        done += taken
    return used
