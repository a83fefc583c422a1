"""Recording each decision as it is made: on which day, who shares it, and with what chances."""

import copy
import pickle
import random
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.core.errors import BehaviorError
from abm_bandits.learners.base import BlockLearner
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.wrappers import Held, Wrapper


class Decided(NamedTuple):
    """One round of a learner's decisions. The arrays have a row for each unit."""

    day: int
    number: Ints
    """Of its decision, counted from 0 over the run. Units that share a decision share this."""
    chances: Floats | None


class Logged(Wrapper):
    """Keeps the latest round of decisions of a learner in one run.

    A user's learner may have drawn today's choice on an earlier day, when its chances went
    unrecorded. So if it has drawn before, and chooses now without a draw, they are NaN.
    """

    def __init__(self, inner: BlockLearner, chances: bool, users: bool) -> None:
        super().__init__(inner)
        self.wants_chances, self.doubted = chances, chances and users
        self.made = 0
        self.latest: Decided | None = None

    def choose(self, batch: Batch) -> Ints:
        chances = self.inner.probabilities(batch) if self.wants_chances else None
        generators = self._generators() if self.doubted else []
        before = pickle.dumps(generators)
        arms = self.inner.choose(batch)
        if generators and pickle.dumps(generators) == before and self._has_drawn(generators):
            chances = np.full((len(batch), self.problem.arms), np.nan)
        start = batch.layout.decisions(self.scope).decision_start
        sizes = np.diff(start)
        if not np.array_equal(arms, np.repeat(arms[start[:-1]], sizes)):
            raise BehaviorError(
                f"a learner gave different arms to units that share a decision in its scope, "
                f"{self.scope!r}; declare the scope 'iid'"
            )
        numbers = np.repeat(self.made + np.arange(len(sizes)), sizes)
        self.latest, self.made = (
            Decided(batch.day, numbers, chances),
            self.made + len(sizes),
        )
        return arms

    def _generators(self) -> list[Any]:
        memo: dict[int, Any] = {id(self.problem): self.problem}
        copy.deepcopy(self.inner, memo)  # It lists every object that it meets.
        return [o for o in memo[id(memo)] if isinstance(o, np.random.BitGenerator | random.Random)]

    def _has_drawn(self, generators: list[Any]) -> bool:
        own: Any = self.streams.generators[0].bit_generator
        unused = type(own)(own.seed_seq)
        return len(generators) > 1 or repr(unused.state) != repr(own.state)


def log_decisions(learners: list[BlockLearner], chances: bool, users: bool) -> Logged:
    """Start to log the first learner. Under `hold_days`, it decides only on some days."""
    outer = learners[0]
    if isinstance(outer, Held):
        log = outer.inner = Logged(outer.inner, chances, users)
    else:
        log = learners[0] = Logged(outer, chances, users)
    return log
