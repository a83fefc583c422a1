"""Non-parametric Thompson sampling, and the naive bootstrap whose failure it mends."""

import numpy as np

from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import Settings
from abm_bandits.learners.scopes import PerArm
from abm_bandits.learners.tally import new_tally
from abm_bandits.learners.thompson.posteriors import BETA, DIRICHLET, RESAMPLE
from abm_bandits.learners.thompson.sampling import SamplingPolicy
from abm_bandits.learners.thompson.summary import new_summaries

NPTS_KEEPS, BOOTSTRAP_KEEPS = 24, 64
"""How many distinct rewards a summary keeps as they are. With these, the worst error that
tests/learners/thompson/test_shortcuts.py measures in a chance is under 0.001."""


class NonParametricThompson(SamplingPolicy):
    """Non-parametric Thompson sampling: Dirichlet weights on the rewards and one fake best reward.

    Riou and Honda (2020); Algorithms 10, 12, 14, 16 and 18 of Hossain (2026).

    >>> from abm_bandits import make_learner
    >>> learner = make_learner("npts-g1", arms=2, outcome="gaussian", bound=10, rng=1)
    >>> learner.update([0] * 60, [0, 1] * 30, [2.5, 7.5] * 30)
    >>> learner.choose_one()
    1
    """

    needs_bound = True

    class Options(Settings):
        bound: PerArm | None = None
        """The fake reward. By default, the best reward that an arm can give."""

    def start(self) -> None:
        problem, bound = self.problem, self.options.bound
        if bound is None and problem.outcome == "bernoulli":
            # Dirichlet weights on zeros and ones sum to a Beta, with the fake reward as its prior.
            tally = new_tally(self.memories, problem.arms)
            tally["count"], tally["total"] = 1, problem.values >= 0
            self.believe(BETA, tally)
            return
        if bound is None and problem.bound is None:
            raise InputError("npts needs the option bound: a reward that is hardly ever passed")
        fake = self.per_arm("bound", np.asarray(problem.bound) if bound is None else bound)
        self.believe(DIRICHLET, *new_summaries(self.memories, problem.arms, NPTS_KEEPS, fake))


class NaiveBootstrap(SamplingPolicy):
    """Baseline: play the best mean of the resampled rewards. An unlucky arm can starve for good.

    Example 3.1 of Hossain (2026).
    """

    def start(self) -> None:
        self.believe(RESAMPLE, *new_summaries(self.memories, self.problem.arms, BOOTSTRAP_KEEPS))
