"""Thompson sampling: Algorithms 1-3, 6-9 and 20-24 of Hossain (2026), after Thompson (1933)."""

from typing import Any, Literal

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, Records
from abm_bandits.core.errors import InputError
from abm_bandits.learners.change.fading import Fading, FadingOptions
from abm_bandits.learners.scopes import PerArm
from abm_bandits.learners.tally import new_tally
from abm_bandits.learners.thompson.posteriors import BETA, GAMMA, LOST_FREEDOM, NORMAL, STUDENT
from abm_bandits.learners.thompson.sampling import SamplingPolicy

Likelihood = Literal["bernoulli", "gaussian", "unknown-variance", "poisson"]
_TAKES = {
    "bernoulli": {"prior_alpha", "prior_beta"},
    "gaussian": {"prior_mean", "prior_variance", "noise_variance"},
    "unknown-variance": set(),
    "poisson": {"prior_alpha", "prior_beta"},
}
_LEVELS = 1 / (1 + np.exp(-np.sinh(np.linspace(-3.5, 3.5, 81))))
"""Quantile levels, dense in both tails."""


class ThompsonSampling(SamplingPolicy):
    """Thompson sampling: play the arm whose posterior draw pays most.

    >>> from abm_bandits import make_learner
    >>> learner = make_learner("ts-g1", prices=[10, 12], rng=1)
    >>> learner.update([0] * 200, [0] * 100 + [1] * 100, [1] * 100 + [0] * 100)
    >>> learner.choose([0, 0, 0]).tolist()
    [0, 0, 0]
    """

    class Options(FadingOptions):
        likelihood: Likelihood | None = None
        """By default, the one that fits the outcome."""
        prior_alpha: PerArm | None = None
        prior_beta: PerArm | None = None
        """A Beta(1, 1) prior by default. For counts they are a Gamma's shape and rate: 1 and 0."""
        prior_mean: PerArm | None = None
        prior_variance: PerArm | None = None
        """The Gaussian prior is flat by default, which suits rewards of any size."""
        noise_variance: PerArm | None = None
        """By default, the world's."""

    def start(self) -> None:
        likelihood = self.options.likelihood or self._fitting_likelihood()
        given = {name for name, value in self.options if value is not None}
        for name in sorted(given - _TAKES[likelihood] - {"likelihood", "discount", "window"}):
            raise InputError(f"{name} does not apply to the {likelihood} likelihood")
        tally = new_tally(self.memories, self.problem.arms)
        if likelihood == "bernoulli":
            self._require("bernoulli", "a Beta prior needs outcomes of 0 or 1")
            tally["total"] = self._positive("prior_alpha", 1.0)
            tally["count"] = tally["total"] + self._positive("prior_beta", 1.0)
            self.believe(BETA, tally)
        elif likelihood == "poisson":
            self._require("count", "a Gamma prior needs counts")
            tally["total"] = self._positive("prior_alpha", 1.0)
            tally["count"] = self._positive("prior_beta", 0.0)
            self.believe(GAMMA, tally)
        elif likelihood == "gaussian":
            self.believe(NORMAL, self._gaussian_prior(tally))
        else:
            self.believe(STUDENT, tally)
        if self.options.discount or self.options.window:
            self.fading = Fading(tally, self.options)

    def learn(self, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
        if not self.fading:
            return super().learn(memory_start, arms, outcomes)
        with self.fading.new_day(self.tally):
            super().learn(memory_start, arms, outcomes)

    def forget(self, stale: Array) -> None:
        if self.fading:
            raise InputError("give restart, or discount or window, not both")
        super().forget(stale)

    def _fitting_likelihood(self) -> Likelihood:
        if self.problem.outcome != "gaussian":
            return "bernoulli" if self.problem.outcome == "bernoulli" else "poisson"
        known = self.problem.noise_sd is not None or self.options.noise_variance is not None
        return "gaussian" if known else "unknown-variance"

    def _require(self, outcome: str, reason: str) -> None:
        if self.problem.outcome != outcome:
            raise InputError(f"{reason}, but the outcomes here are {self.problem.outcome}")

    def _positive(self, name: str, default: Any) -> Floats:
        given = getattr(self.options, name)
        table = self.per_arm(name, default if given is None else given)
        if given is not None and table.min() <= 0:
            raise InputError(f"{name} must be above 0, not {table.min():g}")
        return table

    def _gaussian_prior(self, tally: Records) -> Records:
        noise_sd = 0.5 if self.problem.outcome == "bernoulli" else self.problem.noise_sd
        if noise_sd is None and self.options.noise_variance is None:
            raise InputError("the gaussian likelihood needs noise_variance")
        if self.options.prior_mean is not None and self.options.prior_variance is None:
            raise InputError("prior_mean needs prior_variance")
        variance = self._positive("noise_variance", None if noise_sd is None else noise_sd**2)
        tally["noise_sd"] = np.sqrt(variance)
        tally["count"] = variance / self._positive("prior_variance", np.inf)
        prior_mean = self.per_arm("prior_mean", self.options.prior_mean or 0.0)
        tally["total"] = prior_mean * tally["count"]
        return tally

    def posterior(self) -> Any:
        """Each mean outcome's posterior, as a frozen SciPy distribution of memories by arms."""
        from scipy import stats

        name, parameters = self._parameters()
        return getattr(stats, name)(*parameters)

    def _parameters(self) -> tuple[str, tuple[Any, ...]]:
        tally = self.tally
        count, total = tally["count"], tally["total"]
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.family == BETA:
                return "beta", (total, count - total)
            if self.family == GAMMA:
                return "gamma", (total, 0, np.where(count > 0, 1 / count, np.nan))
            mean = total / count
            if self.family == NORMAL:
                return "norm", (mean, tally["noise_sd"] / np.sqrt(count))
            scatter = tally["squares"] - count * (mean - tally["origin"]) ** 2
            freedom = count - LOST_FREEDOM
            return "t", (freedom, mean, np.sqrt(scatter / (count * freedom)))

    def interval(self) -> tuple[Floats, Floats]:
        from scipy import stats

        name, parameters = self._parameters()
        with np.errstate(invalid="ignore"):
            ends = getattr(stats, name).ppf(np.array([0.05, 0.95])[:, None, None], *parameters)
        low, high = np.sort(ends * self.worth, axis=0)
        return low, high

    def irregular_chances(self, memory: int) -> Floats:
        """Integrates over all the arms' quantiles, so that even a small chance is not lost."""
        from scipy import stats

        name, parameters = self._parameters()
        own = [np.broadcast_to(p, self.tally.shape)[memory, :, None] for p in parameters]
        family, worth = getattr(stats, name), self.worth[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            points = worth * family.ppf(_LEVELS, *own)
            if not (np.diff(points) * worth > 0).any(axis=1).all():
                return super().irregular_chances(memory)
            below = family.cdf(np.sort(points, axis=None) / worth, *own)
        below = np.where(worth > 0, below, 1 - below)
        middle = np.maximum((below[:, 1:] + below[:, :-1]) / 2, 1e-300)
        chances = (np.diff(below) * middle.prod(axis=0) / middle).sum(axis=1)
        return chances / chances.sum()
