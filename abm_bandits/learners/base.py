"""What the engine asks of a learner, and what every policy and learner shares."""

import copy
import random
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from abm_bandits.core.arrays import ARM, Array, Floats, Ints
from abm_bandits.core.errors import BehaviorError, InputError
from abm_bandits.core.settings import Settings
from abm_bandits.core.streams import Streams, stream
from abm_bandits.learners.batch import Batch, Scope
from abm_bandits.learners.problem import Problem


class Beliefs(NamedTuple):
    """What a learner thinks of each arm's mean reward. Each array is memories by arms.

    `low` and `high` bound a 90% interval. An entry is NaN where the learner has no view.
    """

    mean: Floats
    low: Floats
    high: Floats
    count: Floats  # type: ignore[assignment]


class Expected(NamedTuple):
    """What a learner's model predicts of a day."""

    means: Floats
    """Each unit's mean outcome, or NaN where the model has no view."""
    regime: Ints
    """A number for each run. Only the errors of one regime are compared with each other."""


class NoOptions(Settings):
    """The options of a learner that takes none."""


class BlockLearner(ABC):
    """A learner over a block of runs at once, which is how the built-in ones get their speed.

    Implement `choose` and `update`, and set up state in `start`. Run r must draw only from
    generator r of `self.streams`, and its arithmetic must not depend on the other runs.
    """

    Options: ClassVar[type[Settings]] = NoOptions
    needs_links: ClassVar[bool] = False
    needs_bound: ClassVar[bool] = False
    """Whether it is given `problem.bound`, which a world works out from its true means."""
    scope: Scope = "iid"
    """Which units always get the same arm: a cluster's for "c1" and "cm", all for "g1"."""
    restarts: ClassVar[bool] = False
    """The default of its option `restart`."""
    forgets_clusters: ClassVar[bool] = True
    """Whether, in scope "cm", `forget` can drop one cluster and keep the others."""
    trials: ClassVar[int] = 200
    """How many choices the default `probabilities` counts."""

    def __init__(self, problem: Problem, streams: Streams, options: Any = None) -> None:
        self.problem = problem
        self.streams = streams
        self.runs = len(streams)
        self.options = options
        self.start()

    def start(self) -> None:  # noqa: B027
        """Set up state. Raise `InputError` with the reason if the problem does not suit."""

    @abstractmethod
    def choose(self, batch: Batch) -> Ints:
        """An arm for each unit of the batch, among those that `batch.allowed` leaves it."""

    @abstractmethod
    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        """Learn from outcomes, which may come late or cover only some of the units."""

    def probabilities(self, batch: Batch) -> Floats:
        """Each unit's chance of each arm in the next `choose`, without changing the learner.

        This default estimates them from copies of the learner that draw other random numbers.
        """
        counts = np.zeros((len(batch), self.problem.arms))
        spare = spare_streams(self.runs)
        for _ in range(self.trials):
            twin = copy_with_streams(self, self.streams, spare, self.problem)
            counts[np.arange(len(batch)), twin.choose(batch)] += 1
        return counts / self.trials

    def beliefs(self) -> Beliefs | None:
        """What the learner thinks of the arms, for the browser page and for figures."""
        return None

    def forget(self, stale: Array) -> None:
        """For `restart`: drop what it has learned of the runs and clusters that a mask marks."""
        raise InputError(f"restart needs {type(self).__name__} to implement forget(stale)")

    def expected(self, batch: Batch, arms: Ints) -> Expected | None:
        """For `restart`, if a unit's outcome depends on more than its cluster and its arm."""
        return None

    def changed(self) -> Array | None:
        """Runs by clusters: where the latest `update` detected a change, if it watches for any."""
        return None

    def renew(self, rows: Array, *names: str) -> None:
        """Put the rows that a mask marks back as `start` makes them, in these arrays or tuples."""
        if not rows.any():
            return
        fresh = copy.copy(self)
        fresh.start()
        for name in names:
            now, new = getattr(self, name), getattr(fresh, name)
            pairs = zip(now, new, strict=True) if isinstance(now, tuple) else [(now, new)]
            for part, blank in pairs:
                part[rows] = blank[rows]


def spare_streams(runs: int) -> Streams:
    """Streams for estimates that must not disturb a run. They are the same every time."""
    return Streams(stream(0, 0, "estimate") for _ in range(runs))


def copy_with_streams(original: Any, old: Streams, new: Streams, *shared: Any) -> Any:
    """A deep copy that draws from `new` wherever the original draws from `old`.

    Any other generator in it is seeded anew, or every copy would make the same choice.
    """
    memo = {id(item): item for item in shared} | {id(old): new}
    memo.update(zip(map(id, old.generators), new.generators, strict=True))
    twin = copy.deepcopy(original, memo)
    for item in memo.values():
        if isinstance(item, np.random.BitGenerator):
            item.state = type(item)(new.generators[0].integers(2**63)).state
        elif isinstance(item, random.Random):
            item.seed(int(new.generators[0].integers(2**63)))
    return twin


def require_allowed(batch: Batch, arms: Ints, who: str) -> Ints:
    """The arms, once it is clear that the learner heeded `batch.allowed`."""
    if batch.allowed is not None and not (legal := batch.allowed[np.arange(len(arms)), arms]).all():
        raise BehaviorError(f"{who} gave arm {arms[~legal][0]} to a unit that may not have it")
    return arms


def checked_arms(answer: Any, count: int, arms: int, owner: object) -> Ints:
    """A user's answer as `count` arms. One arm stands for all."""
    chosen = np.asarray(answer)
    who = type(owner).__name__
    if chosen.shape not in ((), (count,)):
        raise BehaviorError(f"{who} must give one arm or {count}, not shape {chosen.shape}")
    if chosen.size and chosen.dtype.kind not in "iu":
        raise BehaviorError(f"{who} must give arms as integers from 0, not {chosen.flat[0]!r}")
    if chosen.size and (chosen.min() < 0 or chosen.max() >= arms):
        wrong = chosen.min() if chosen.min() < 0 else chosen.max()
        raise BehaviorError(f"{who} gave arm {wrong}, but the arms are 0 to {arms - 1}")
    return np.full(count, chosen, ARM)
