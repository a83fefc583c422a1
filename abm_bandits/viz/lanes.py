"""A model that is being watched: its running totals, and what interference costs each unit."""

import numpy as np

from abm_bandits.agents.runtime.exposures import apart
from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.core.usercode import blamed
from abm_bandits.engine.outcomes import Bernoulli
from abm_bandits.engine.regret.truth import Truth, true_means
from abm_bandits.engine.state import ROUNDING
from abm_bandits.learners.batch import Batch
from abm_bandits.worlds.model import BanditModel

ABSENT = -1
CLASH = "#e0281e"
"""The colour of a link between two units on different arms."""
REWARD, EXPECTED, LOST, FIRST_BENCHMARK = range(4)
"""Columns of `Lane.totals`. Each arm's number of units follows the benchmarks."""


class Lane:
    """One side of a race. Watching changes none of the model's numbers.

    What interference takes from a unit is its expected reward with no neighbour present, minus
    its expected reward as things were. That is negative where the neighbours helped.
    """

    def __init__(self, model: BanditModel) -> None:
        self.model, self.world = model, model.world
        self.label = model.learner.spec.label
        self.first_arm = FIRST_BENCHMARK + len(self.world.benchmarks)
        self.day = 0
        self.lost_by_arm = np.zeros(self.world.arms)
        self.arms = np.full(self.world.network.units, ABSENT, np.int16)
        """Each unit's arm on the latest day."""
        self.last_day, self.last_arm = np.zeros((2, self.world.network.units), np.int64)
        """When each unit last came, or 0 if it never has, and its arm on that day."""
        self.outcome, self.mean, self.alone = np.zeros((3, self.world.network.units))
        """On that day: its outcome, its mean, and its mean with no neighbour present."""
        self.binary = isinstance(self.world.outcomes, Bernoulli)
        self.clashes = 0
        """How many links joined two units on different arms on the latest day."""
        self._totals = np.zeros((64, self.first_arm + self.world.arms))
        self._probe = _Probe(model)
        self._truth: tuple[tuple[int, int], Truth] | None = None

    @property
    def totals(self) -> Floats:
        """Running totals, with a row for each day from 0."""
        return self._totals[: self.day + 1]

    def step(self) -> None:
        self.model.step()
        today, world = self.model.today, self.world
        assert today is not None
        unit, arms, means = today.batch.unit, today.arms[0], today.means[0]
        alone = self._probe.alone if world.network.links else means
        self.arms.fill(ABSENT)
        drawn = unit < len(self.arms)  # The map has the first units alone.
        unit = unit[drawn]
        self.arms[unit], self.outcome[unit] = arms[drawn], today.outcomes[0, drawn]
        self.mean[unit], self.alone[unit] = means[drawn], alone[drawn]
        self.last_day[unit], self.last_arm[unit] = self.day + 1, arms[drawn]
        links = today.batch.links
        ends = np.count_nonzero(arms[links.me] != arms[links.other])
        self.clashes = int(ends) if world.network.directed else int(ends) // 2

        alone = alone if today.unserved is None else alone * ~today.unserved[0]
        lost = np.bincount(arms, world.gain[arms] * (alone - means), world.arms)
        self.lost_by_arm += lost
        expected, best = today.expected.item(), today.best.ravel()
        best = np.where(np.abs(best - expected) > ROUNDING * np.abs(best), best, expected)
        row = [today.reward.item(), expected, lost.sum(), *best]
        if self.day + 1 == len(self._totals):
            self._totals = np.vstack((self._totals, np.zeros_like(self._totals)))
        self._totals[self.day + 1] = self._totals[self.day] + np.append(row, today.pulls)
        self.day += 1

    def truth(self) -> Truth:
        """The arms' true means on the latest day, or on day 1 before any."""
        world, model = self.world, self.model
        moment = (model.store.edits, 0 if world.still else self.day)
        if self._truth is None or self._truth[0] != moment:
            day, answers = max(self.day, 1), 3_000 if world.needs_agents else 30_000
            with blamed(lambda: f"day {day}"):
                self._truth = moment, true_means(model.simulation, day, answers)
        return self._truth[1]

    def best_shares(self) -> list[list[float]]:
        """For each benchmark, the share of units on each arm: on the latest day, if days differ."""
        benchmarks, today, arms = (
            self.model.simulation.benchmarks,
            self.model.today,
            self.world.arms,
        )
        if not benchmarks.names or (self.world.still and self.truth().exact):
            found = [best.arms for best in benchmarks.optima(with_everyone=True).values()]
        elif today is None:
            return [[0.0] * arms for _ in benchmarks.names]
        else:
            found = [best.arms[today.batch.unit] for best in benchmarks.optima().values()]
        return [(np.bincount(own, minlength=arms) / max(len(own), 1)).tolist() for own in found]

    def latest(self, column: int) -> float:
        """The latest day's part of a total."""
        return float(self.totals[-1, column] - self.totals[max(self.day - 1, 0), column])

    def marks(self) -> Floats:
        """How well each present unit did, from 0 to 1: a success, or its reward within the day."""
        if self.binary:
            return self.outcome.copy()
        present = self.arms != ABSENT
        marks = np.full(len(self.arms), 0.5)
        rewards = self.world.rewards(self.arms[present], self.outcome[present])
        if rewards.size and rewards.std() > 0:
            marks[present] = np.clip(0.5 + (rewards - rewards.mean()) / (4 * rewards.std()), 0, 1)
        return marks


class _Probe:
    """Asks the units how they would respond alone, before the day's outcomes can change them."""

    def __init__(self, model: BanditModel) -> None:
        self.simulation, self.alone = model.simulation, np.empty(0)
        if model.network.links:
            self.simulation.watchers.append(self)

    def __call__(self, batch: Batch, arms: Ints) -> None:
        agents = self.simulation.agents
        exposures = agents.exposures(apart(batch.day, batch.unit, batch.run), arms)
        try:
            with np.errstate(all="ignore"):
                answers = agents.respond(exposures, played=False)
            self.alone = self.simulation.world.outcomes.means(answers, arms)[0]
        except ArithmeticError:
            # A behaviour may divide by its neighbours where the world never leaves it without any.
            self.alone = np.full(len(batch), np.nan)
