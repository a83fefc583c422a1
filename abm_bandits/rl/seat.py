"""The learner's place in a run, held for an agent that acts from outside."""

import numpy as np

from abm_bandits.core.arrays import Array, Ints
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.fixed import Fixed


class Seat(Fixed):
    """Plays `assignment`, and sums up its feedback. It is told no more than any other learner."""

    def start(self) -> None:
        super().start()
        self.clear()

    def clear(self) -> None:
        """Forget the latest day. Feedback may come in parts, or not at all."""
        shape = (self.problem.clusters, self.problem.arms)
        self.seen = {"units": np.zeros(shape), "rewards": np.zeros(shape)}

    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None:
        np.add.at(self.seen["units"], (batch.cluster, arms), 1)
        np.add.at(self.seen["rewards"], (batch.cluster, arms), self.problem.values[arms] * outcomes)
