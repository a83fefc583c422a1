"""What `pooled`, `network` and `demand` share: they choose by narrowed posterior draws."""

import math
from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field

from abm_bandits.arrays import Floats, Ints, inlined
from abm_bandits.learners.base import BlockLearner, spare_streams
from abm_bandits.learners.batch import Batch
from abm_bandits.settings import Settings
from abm_bandits.streams import Streams

INTERVAL = 1.6448536269514722
"""Half the width of a 90% interval, in standard deviations."""
FULL_WIDTH_DAY = 100_000
Width = Annotated[float, Field(gt=0, le=10)]


class DrawingLearner(BlockLearner):
    """A learner whose choice changes nothing but its streams. Implement `draw` and `update`."""

    class Options(Settings):
        width: Width = 0.5
        """The spread of the first day's draws, as a share of the posterior's."""

    @abstractmethod
    def draw(self, batch: Batch, streams: Streams) -> Ints:
        """An arm for each decision of the batch, in the learner's scope."""

    def choose(self, batch: Batch) -> Ints:
        return batch.layout.decisions(self.scope).spread(self.draw(batch, self.streams))

    def probabilities(self, batch: Batch) -> Floats:
        """Counted over 200 to 2,000 draws, with fewer where one draw costs more."""
        sizes = np.diff(batch.layout.decisions(self.scope).decision_start)
        deciders = self.problem.units if self.scope == "iid" else self.problem.clusters
        trials = min(max(2_000_000 // ((deciders or 1) * self.problem.arms), 200), 2000)
        counts, rows = np.zeros((len(sizes), self.problem.arms)), np.arange(len(sizes))
        spare = spare_streams(self.runs)
        for _ in range(trials):
            counts[rows, self.draw(batch, spare)] += 1
        return np.repeat(counts / trials, sizes, axis=0)

    def width(self, day: int) -> float:
        """Narrow draws waste less at first, but would stay too long on an unlucky early verdict."""
        first = self.options.width
        progress = min(math.log(max(day, 1)) / math.log(FULL_WIDTH_DAY), 1.0)
        return first + max(1 - first, 0) * progress


@inlined
def sweeps_for(added: float, seen: float, most: int) -> int:
    """How many rounds of fitting an update deserves. A fit resumes from the previous one."""
    return 1 + int(most * added / seen)


@inlined
def log_step(
    log_variance: float, score: float, information: float, centre: float, sd: float
) -> float:
    """One Fisher scoring step for a variance whose logarithm has a Gaussian prior.

    `score` and `information` are the likelihood's, with respect to that logarithm.
    """
    step = (score - (log_variance - centre) / sd**2) / (information + 1 / sd**2)
    return log_variance + min(max(0.7 * step, -1.0), 1.0)
