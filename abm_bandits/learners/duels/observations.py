"""Every outcome of each memory and arm, in order, with any block's sum in constant time.

Outcomes are stored as running sums within pages. A page of zeros and ones takes a byte for each.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, helper, in_place, inlined
from abm_bandits.learners.tally import arm_range

PAGE = 128
"""The outcomes in a page. A byte holds the sum of that many zeros and ones."""


class Pages(NamedTuple):
    """The arrays of `Observations`, for compiled code."""

    count: Ints  # type: ignore[assignment]
    total: Floats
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
        stored = self.days, self.page_of, self.before, self.within, self.largest
        return Pages(self.count, self.total, *stored)

    @cached_property
    def total(self) -> Floats:
        """Each sum of all the outcomes. `add` keeps it, since the pages are far apart in memory."""
        place, slot = np.divmod(np.maximum(self.count - 1, 0), PAGE)
        page = np.take_along_axis(self.page_of, place[..., None], axis=2)[..., 0]
        return np.where(self.count > 0, self.before[page] + self.within[page, slot], 0.0)

    def forget(self, memories: Array) -> None:
        self.count[memories] = self.total[memories] = self.days[memories] = 0

    def add(self, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
        given = memory_start, arms, outcomes, np.empty(len(arms) + 1, outcomes.dtype)
        while True:
            used, pages, longest = _add(*self.pages, self.used, *given)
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
    last = np.uint64(count - 1)
    page = np.uint32(pages.page_of[np.uint64(memory), np.uint64(arm), last // np.uint64(PAGE)])
    return pages.before[page] + pages.within[page, last % np.uint64(PAGE)]


@in_place
def _add(
    count: Ints,
    total: Floats,
    days: Ints,
    page_of: Ints,
    before: Floats,
    within: Array,
    largest: Floats,
    used: int,
    memory_start: Ints,
    arms: Ints,
    outcomes: Array,
    gathered: Array,
) -> tuple[int, int, int]:
    """Return the pages now used. Without room, add nothing and return -1 and the room needed."""
    memories, arm_count = count.shape
    needed, longest = used + len(arms) // PAGE, 0
    for memory in range(memories):
        size = memory_start[memory + 1] - memory_start[memory]
        needed += min(size, arm_count)
        for arm in range(arm_count):
            longest = max(longest, count[memory, arm] + size)
    longest = longest // PAGE + 1
    if needed > len(before) or longest > page_of.shape[2]:
        return -1, needed, longest
    for memory in range(memories):
        played = arms[memory_start[memory] : memory_start[memory + 1]]
        outcome = outcomes[memory_start[memory] : memory_start[memory + 1]]
        for i in range(len(outcome) if outcomes.itemsize > 1 else 0):
            largest[memory] = max(largest[memory], abs(1.0 * outcome[i]))
        lowest, highest = arm_range(played)
        for arm in range(lowest, highest + 1):
            own = (
                outcome
                if lowest == highest
                else gathered[: _gather(outcome, played, arm, gathered)]
            )
            days[memory, arm] += len(own) > 0
            while len(own):
                place, slot = count[memory, arm] // PAGE, count[memory, arm] % PAGE
                if slot == 0:
                    before[used], page_of[memory, arm, place] = total[memory, arm], used
                    used += 1
                page, taken = page_of[memory, arm, place], min(len(own), PAGE - slot)
                sums = within[page, slot:]
                running = within[page, slot - 1] if slot else within.dtype.type(0)
                for i in range(taken):
                    running += own[i]
                    sums[i] = running
                count[memory, arm], own = count[memory, arm] + taken, own[taken:]
                total[memory, arm] = before[page] + running
    return used, needed, longest


@helper
def _gather(outcomes: Array, arms: Ints, arm: int, room: Array) -> int:
    """Put `outcomes[arms == arm]` in `room` with no branch, and count them."""
    size = np.uint64(0)
    for i in range(len(arms)):
        room[size] = outcomes[i]
        size += np.uint64(arms[i] == arm)
    return int(np.int64(size))
