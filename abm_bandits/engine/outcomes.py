"""From what agents answer to what happens. All learners of a run meet the same noise."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, Records, compiled, in_place
from abm_bandits.core.draws import fill_uniform
from abm_bandits.core.streams import Streams
from abm_bandits.learners.batch import Layout


class Outcomes(ABC):
    legal: tuple[float, float]
    """The lowest and highest answer that an agent may give."""
    expects: str

    @abstractmethod
    def draw(self, answers: Floats, arms: Ints, layout: Layout, streams: Streams) -> Array:
        """An outcome for each learner and unit."""

    def means(self, answers: Floats, arms: Ints) -> Floats:
        """The expected outcomes."""
        return answers

    def first_illegal(self, answers: Floats) -> int:
        """The flat index of the first answer that is NaN or out of range, or -1."""
        (low, high), flat = self.legal, answers.ravel()
        if _count_within(flat, low, high) == len(flat):
            return -1
        return int(np.argmin((flat >= low) & (flat <= high)))


class Bernoulli(Outcomes):
    """An outcome of 1 with the chance that the unit gives, and else 0."""

    legal = (0.0, 1.0)
    expects = "a probability from 0 to 1"

    def draw(self, answers: Floats, arms: Ints, layout: Layout, streams: Streams) -> Array:
        happened = np.empty(answers.shape, bool)
        _toss(answers, layout.run_start, streams.typed, np.empty(layout.longest), happened)
        return happened


@dataclass(frozen=True, eq=False)
class Additive(Outcomes):
    """The answer plus noise, whose standard deviation is `sd[arm]` whatever its shape."""

    sd: Floats
    shape: Literal["gaussian", "heavy-tailed", "uniform"] = "gaussian"
    correlation: float = 0.0
    """Between two units of one cluster on one day."""
    freedom: float = 3.0
    """The degrees of freedom of heavy-tailed noise, which is Student's t."""
    clip: tuple[float, float] | None = None

    legal = (-1e300, 1e300)
    expects = "a finite number"

    def draw(self, answers: Floats, arms: Ints, layout: Layout, streams: Streams) -> Array:
        noise = self._standard(layout.run_start, streams)
        if self.correlation:
            shared = self._standard(np.arange(layout.runs + 1) * layout.clusters, streams)
            noise *= math.sqrt(1 - self.correlation)
            noise += math.sqrt(self.correlation) * np.repeat(shared, layout.sizes.ravel())
        outcomes = _add_noise(answers, arms, self.sd, noise)
        return outcomes if self.clip is None else outcomes.clip(*self.clip)

    def means(self, answers: Floats, arms: Ints) -> Floats:
        if self.clip is None:
            return answers
        from scipy.special import ndtr

        sd = self.sd[arms]

        def excess(level: float) -> Floats:
            """E max(outcome - level, 0), before clipping."""
            z = (answers - level) / sd
            return sd * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))

        return self.clip[0] + excess(self.clip[0]) - excess(self.clip[1])

    def _standard(self, run_start: Ints, streams: Streams) -> Floats:
        if self.shape == "gaussian":
            return streams.normal(run_start)
        if self.shape == "uniform":
            return (streams.uniform(run_start) - 0.5) * math.sqrt(12)
        return streams.student(run_start, self.freedom) * math.sqrt(1 - 2 / self.freedom)


@compiled
def _add_noise(answers: Floats, arms: Ints, sd: Floats, noise: Floats) -> Floats:
    outcomes = np.empty_like(answers)
    for row in range(len(answers)):
        for p in range(len(noise)):
            outcomes[row, p] = answers[row, p] + sd[np.uint16(arms[row, p])] * noise[p]
    return outcomes


@in_place
def _toss(
    chances: Floats, run_start: Ints, generators: Records, room: Floats, happened: Array
) -> None:
    for run in range(len(run_start) - 1):
        first, last = run_start[run], run_start[run + 1]
        luck = room[: last - first]
        fill_uniform(generators[run], luck)
        for row in range(len(chances)):
            chance, own = chances[row, first:last], happened[row, first:last]
            for p in range(len(luck)):
                own[p] = luck[p] < chance[p]


@in_place
def _count_within(values: Floats, low: float, high: float) -> int:
    inside = 0
    for i in range(len(values)):
        inside += (values[i] >= low) & (values[i] <= high)
    return inside
