"""Policies that draw a mean for each arm from a belief, and play the arm whose draw pays most."""

from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import (
    ARM,
    Array,
    Floats,
    Ints,
    Records,
    compiled,
    fill,
    helper,
    in_place,
    inlined,
)
from abm_bandits.core.streams import Streams
from abm_bandits.learners.base import Beliefs, spare_streams
from abm_bandits.learners.batch import Batch, Decisions
from abm_bandits.learners.change.fading import Fading
from abm_bandits.learners.picking import TIE, pick_by_chance
from abm_bandits.learners.scopes import ROUGH_TRIALS, BlockPolicy
from abm_bandits.learners.tally import add_squares, add_sums
from abm_bandits.learners.thompson.highest_draw import DRAW, find_contenders, win_chances
from abm_bandits.learners.thompson.posteriors import (
    BETA,
    DIRICHLET,
    NORMAL,
    RESAMPLE,
    STUDENT,
    draw,
    moments,
    unknown_yet,
)
from abm_bandits.learners.thompson.summary import ATOM, SUMMARY, Summaries, add_rewards
from abm_bandits.learners.thompson.tilting import draw_long_shot

MANY = 32
"""From this many decisions a day, computing each arm's chance costs less than drawing for each."""


class SamplingPolicy(BlockPolicy):
    """Subclasses call `believe` in `start`."""

    trials = 10_000
    fading: Fading | None = None

    def believe(
        self,
        family: int,
        tally: Records,
        summary: Records | None = None,
        atoms: Records | None = None,
    ) -> None:
        """Only the families DIRICHLET and RESAMPLE have a summary and atoms."""
        self.family, self.tally = family, tally
        self.summary = np.zeros((len(tally), 0), SUMMARY) if summary is None else summary
        self.atoms = np.zeros((len(tally), 0, 0), ATOM) if atoms is None else atoms
        self.prior_count = tally["count"].copy()
        # Summaries hold rewards, and tallies hold outcomes.
        self.worth = np.ones(self.problem.arms) if family >= DIRICHLET else self.problem.values

    @property
    def summaries(self) -> Summaries:
        return Summaries(self.tally, self.summary, self.atoms)

    @property
    def belief(self) -> tuple[int, Records, Summaries | None]:
        """How the functions of `posteriors` take it."""
        return self.family, self.tally, self.summaries if self.family >= DIRICHLET else None

    def decide(self, decisions: Decisions, batch: Batch) -> Ints:
        return self._sample(decisions.wanted, len(decisions.decision_start) - 1, self.streams)

    def _sample(self, wanted: Ints, count: int, streams: Streams) -> Ints:
        """`wanted[m]` choices from each memory m, which are `count` in all."""
        choices, arms = np.zeros(count, ARM), len(self.worth)
        room = np.empty(arms, DRAW), np.empty(arms, bool), np.empty(arms), np.empty(count)
        _sample_arms(*self.belief, self.worth, wanted, streams.typed, *room, choices)
        return choices

    def learn(self, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
        if self.family >= DIRICHLET:
            add_rewards(self.summaries, memory_start, arms, self.problem.values[arms] * outcomes)
        elif self.family == STUDENT:
            add_squares(self.tally, memory_start, arms, outcomes)
        else:
            add_sums(self.tally, memory_start, arms, outcomes)

    def scores(self, memory: Ints, allowed: Array, streams: Streams) -> Floats:
        draws = _draws(*self.belief, memory, 1, self.per_run, streams.typed)[..., 0]
        return np.where(np.isnan(draws), np.inf, draws * self.worth)

    def forget(self, stale: Array) -> None:
        self.renew(self.stale_memories(stale), "tally", "summary", "atoms")

    def decide_one(self, cluster: int) -> int:
        """`choose` for one unit of one run, without the cost of a batch."""
        return _sample_one(*self.belief, self.worth, cluster % self.per_run, self.streams.typed)

    def learn_one(self, cluster: int, arm: int, outcome: float) -> None:
        """`update` for one unit of one run, whose outcome is 0 or 1."""
        memory = cluster % self.per_run
        if self.family in (BETA, NORMAL) and not self.fading:
            _count_one(self.tally, memory, arm, float(outcome))
        else:
            start = 1 * (np.arange(self.memories + 1) > memory)
            self.learn(start, np.array([arm], ARM), np.array([outcome], bool))

    def chances(self, decisions: Decisions, batch: Batch) -> Floats:
        chances, found = _all_chances(*self.belief, self.worth)
        left = np.flatnonzero(~found & (decisions.wanted > 0))
        if self.rough is None:
            for memory in left.tolist():
                chances[memory] = self.irregular_chances(memory)
        else:
            wanted = np.bincount(left, minlength=len(found)) * ROUGH_TRIALS
            picks = self._sample(wanted, len(left) * ROUGH_TRIALS, self.rough)
            played = picks.reshape(-1, 1, ROUGH_TRIALS) == np.arange(self.problem.arms)[:, None]
            chances[left] = played.mean(axis=2)
        return np.repeat(chances, decisions.wanted, axis=0)

    def irregular_chances(self, memory: int) -> Floats:
        """The chances of a memory whose beliefs are far from Gaussian. Here they are counted."""
        wanted = np.append(np.zeros(memory, np.int64), self.trials)
        picks = self._sample(wanted, self.trials, spare_streams(1))
        return np.bincount(picks, minlength=self.problem.arms) / self.trials

    def draws(self, count: int) -> Floats:
        """Draws of each arm's mean reward, as memories by arms by `count`. NaN means no belief."""
        memory, spare = np.arange(self.memories), spare_streams(1)
        draws = _draws(*self.belief, memory, count, self.memories, spare.typed)
        return draws * self.worth[:, None]

    def interval(self) -> tuple[Floats, Floats]:
        """The 5th and 95th percentiles of the draws."""
        low, high = np.quantile(self.draws(400), [0.05, 0.95], axis=2)
        return low, high

    def beliefs(self) -> Beliefs:
        low, high = self.interval()
        mean = _means(*self.belief) * self.worth
        return Beliefs(mean, low, high, self.tally["count"] - self.prior_count)


@inlined
def best_draw(
    family: int,
    tally: Records,
    kept: Summaries | None,
    memory: int,
    worth: Floats,
    contends: Array | None,
    rng: Generator,
    best: Any,
    best_score: float,
) -> int:
    """The literal algorithm: draw for each arm, and take the best. Ties break at random."""
    ties = 0
    for arm in range(len(worth)):
        if contends is not None and not contends[arm]:
            continue
        if unknown_yet(family, tally[memory, arm].count):
            score = np.inf
        else:
            score = worth[arm] * draw(family, tally, kept, memory, arm, rng)
        if score == best_score or abs(score - best_score) < TIE * min(abs(score), abs(best_score)):
            ties += 1
            if rng.random() * ties < 1:
                best = arm
        elif score > best_score:
            best, best_score, ties = arm, score, 1
    return best


@in_place
def _sample_arms(
    family: int,
    tally: Records,
    kept: Summaries | None,
    worth: Floats,
    wanted: Ints,
    generators: Any,
    arms: Records,
    contends: Array,
    chances: Floats,
    scores: Floats,
    choices: Ints,
) -> None:
    """`choices` comes as zeros. The four arrays before it are room for the work."""
    per_run, end = len(wanted) // len(generators), 0
    for run in range(len(generators)):
        rng = generators[run]
        for memory in range(run * per_run, (run + 1) * per_run):
            own, lead = choices[end : end + wanted[memory]], scores[: wanted[memory]]
            end, only = end + len(own), -1
            fill(lead, -np.inf)
            if len(own) < MANY:
                fill(contends, True)
            elif _chances(family, tally, kept, memory, worth, arms, contends, chances):
                pick_by_chance(chances, rng, own)
                continue
            else:
                if kept is not None and family == DIRICHLET:
                    _draw_long_shots(kept, memory, arms, contends, rng, lead, own)
                only = _only(contends)
            for i in range(len(own)):
                if only >= 0 and lead[i] == -np.inf:
                    own[i] = only
                else:
                    own[i] = best_draw(
                        family, tally, kept, memory, worth, contends, rng, np.int64(own[i]), lead[i]
                    )


@inlined
def _only(contends: Array) -> int:
    """The one arm that contends, or -1."""
    count, last = 0, -1
    for arm in range(len(contends)):
        if contends[arm]:
            count, last = count + 1, arm
    return last if count == 1 else -1


@inlined
def _draw_long_shots(
    beliefs: Summaries,
    memory: int,
    arms: Records,
    contends: Array,
    rng: Generator,
    scores: Floats,
    choices: Ints,
) -> None:
    """Settle the contenders that seldom reach the winner's level, and strike them off."""
    level = find_contenders(arms, contends)
    for arm in range(len(contends)):
        atoms = beliefs.atoms[memory, arm, : beliefs.summary[memory, arm].atoms]
        if contends[arm] and draw_long_shot(atoms, level, arm, rng, scores, choices):
            contends[arm] = False


@in_place
def _count_one(tally: Records, memory: int, arm: int, outcome: float) -> None:
    tally[memory, arm].count += 1
    tally[memory, arm].total += outcome


@in_place
def _sample_one(
    family: int, tally: Records, kept: Summaries | None, worth: Floats, memory: int, generators: Any
) -> int:
    return best_draw(family, tally, kept, memory, worth, None, generators[0], np.int64(0), -np.inf)


@helper
def _chances(
    family: int,
    tally: Records,
    kept: Summaries | None,
    memory: int,
    worth: Floats,
    arms: Records,
    contends: Array,
    chances: Floats,
) -> bool:
    for arm in range(len(worth)):
        mean, sd, skew, kurtosis = moments(family, tally, kept, memory, arm)
        arms[arm].mean, arms[arm].sd = worth[arm] * mean, abs(worth[arm]) * sd
        arms[arm].skew, arms[arm].kurtosis = np.sign(worth[arm]) * skew, kurtosis
        averaged = family in (BETA, DIRICHLET, RESAMPLE)
        arms[arm].size = tally[memory, arm].count if averaged else np.inf
    return win_chances(arms, contends, find_contenders(arms, contends), chances)


@compiled
def _all_chances(
    family: int, tally: Records, kept: Summaries | None, worth: Floats
) -> tuple[Floats, Array]:
    chances, found = np.empty(tally.shape), np.empty(len(tally), np.bool_)
    arms, contends = np.empty(len(worth), DRAW), np.empty(len(worth), np.bool_)
    for memory in range(len(tally)):
        found[memory] = _chances(
            family, tally, kept, memory, worth, arms, contends, chances[memory]
        )
    return chances, found


@compiled
def _draws(
    family: int,
    tally: Records,
    kept: Summaries | None,
    memories: Ints,
    count: int,
    per_run: int,
    generators: Any,
) -> Floats:
    """Draws of each arm's mean, as the listed memories by arms by `count`. NaN means no belief."""
    draws = np.full((len(memories), tally.shape[1], count), np.nan)
    for row, arm in np.ndindex(draws.shape[:2]):
        memory = int(memories[row])
        if not unknown_yet(family, tally[memory, arm].count):
            rng = generators[memory // per_run]
            for i in range(count):
                draws[row, arm, i] = draw(family, tally, kept, memory, arm, rng)
    return draws


@compiled
def _means(family: int, tally: Records, kept: Summaries | None) -> Floats:
    means = np.empty(tally.shape)
    for memory, arm in np.ndindex(tally.shape):
        means[memory, arm] = moments(family, tally, kept, memory, arm)[0]
    return means
