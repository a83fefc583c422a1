"""Subsample duelling: Baudry, Kaufmann and Maillard (2020)."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from abm_bandits.core.arrays import ARM, Array, Floats, Ints, Records
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import Settings
from abm_bandits.core.streams import Streams
from abm_bandits.learners.base import Beliefs, spare_streams
from abm_bandits.learners.batch import Batch, Decisions
from abm_bandits.learners.duels.observations import Observations, Pages
from abm_bandits.learners.duels.rounds import (
    LAST_BLOCK,
    STANDING,
    WITHOUT_REPLACEMENT,
    duel_all,
    play_rounds,
)
from abm_bandits.learners.picking import pick_winners, uniform_chances
from abm_bandits.learners.scopes import ROUGH_TRIALS, BlockPolicy

Subsampler = Literal["last-block", "random-block", "without-replacement"]


class Duels(NamedTuple):
    """The latest duels of each memory."""

    leader: Ints
    """-1 before the first."""
    rival_mean: Floats
    """Memories by arms: the mean reward of the leader's subsample that each arm faced."""


class SubsampleDuels(BlockPolicy):
    """Subsample duels: an arm is played if it beats an equally long sample of the leader's rewards.

    Algorithms 11, 13, 15, 17 and 19 of Hossain (2026).

    >>> from abm_bandits import make_learner
    >>> learner = make_learner("sd-iid", arms=2, outcome="gaussian", rng=1)
    >>> learner.update([0] * 4, [0, 0, 0, 1], [9.0, 9.0, 1.0, 2.0])
    >>> learner.choose([0, 0]).tolist()  # Arm 1 beats the last reward of the leader, arm 0.
    [1, 1]
    """

    trials = 1000

    class Options(Settings):
        subsampler: Subsampler = "last-block"
        forced_exploration: bool = False
        """Also play any arm seen on fewer than sqrt(ln(round)) days."""
        asynchronous: bool = False
        """In `iid` and `c1`, each unit or cluster plays its own rounds (Remarks 3.4 and 3.5)."""

    def start(self) -> None:
        problem = self.problem
        self.observations = Observations(
            self.memories, problem.arms, problem.outcome == "bernoulli"
        )
        self.sampler = get_args(Subsampler).index(self.options.subsampler)
        self.standing = np.zeros(self.memories, STANDING)
        self.standing["leader"] = -1
        self.rival_mean = np.full((self.memories, problem.arms), np.nan)
        self.in_rounds = self.options.asynchronous or self.scope in ("g1", "cm")
        deciders = {"g1": 1, "iid": problem.units}.get(self.scope, problem.clusters)
        if self.in_rounds and deciders is None:
            raise InputError("asynchronous sd-iid needs to know the number of units")
        self.deciders = deciders if deciders and self.in_rounds else 0
        self.pending = np.zeros((self.runs * self.deciders, problem.arms), bool)

    def decide(self, decisions: Decisions, batch: Batch) -> Ints:
        pages, wanted, typed = self.observations.pages, decisions.wanted, self.streams.typed
        state = self.standing, self.rival_mean, wanted, typed
        if not self.in_rounds:
            return pick_winners(self._winners(pages, *state), wanted, typed)
        decider, arms = self._decider(decisions, batch), self.problem.arms
        choices, room = np.empty(len(decider), ARM), (np.empty(arms, bool), np.empty(arms, ARM))
        play_rounds(*self._rules(pages), *state, self.pending, decider, *room, choices)
        return choices

    def learn(self, memory_start: Ints, arms: Ints, outcomes: Array) -> None:
        self.observations.add(memory_start, arms, outcomes)

    def scores(self, memory: Ints, allowed: Array, streams: Streams) -> Floats:
        """A duel of its own for each decision, as if the other arms had never been played."""
        pages = self.observations.pages
        start, scores = self.run_start(memory), np.zeros(allowed.shape)
        for run in np.flatnonzero(np.diff(start)):
            own = slice(start[run], start[run + 1])
            rows, rng = memory[own], Streams([streams.generators[run]])
            kept = {name: getattr(pages, name)[rows] for name in ("days", "page_of", "largest")}
            kept |= {name: getattr(pages, name)[rows] * allowed[own] for name in ("count", "total")}
            seen = pages._replace(**kept)
            standing, rival = self.standing[rows], self.rival_mean[rows]
            winners = self._winners(seen, standing, rival, np.ones(len(rows), int), rng.typed)
            leads = standing["leader"][:, None] == np.arange(self.problem.arms)
            scores[own] = np.where(winners, 1.0, leads / 2)
        return scores

    def forget(self, stale: Array) -> None:
        memories = self.stale_memories(stale)
        self.observations.forget(memories)
        self.renew(memories, "standing", "rival_mean")
        self.pending[np.repeat(memories, len(self.pending) // self.memories)] = False

    def chances(self, decisions: Decisions, batch: Batch) -> Floats:
        pages, spare = self.observations.pages, self.rough or spare_streams(self.runs)
        count = pages.count
        tied = ((count == count.max(axis=1, keepdims=True)) & (count > 0)).sum(axis=1) > 1
        trials = ROUGH_TRIALS if self.rough else self.trials
        trials = 1 if self.sampler == LAST_BLOCK and not tied.any() else trials
        shares, rival = np.zeros(count.shape), self.rival_mean.copy()
        for _ in range(trials):
            standing = self.standing.copy()
            winners = self._winners(pages, standing, rival, decisions.wanted, spare.typed)
            shares += winners / winners.sum(axis=1, keepdims=True)
        chances = np.repeat(shares / trials, decisions.wanted, axis=0)
        if self.in_rounds:
            pending = self.pending[self._decider(decisions, batch)]
            midway = pending.any(axis=1)
            chances[midway] = uniform_chances(pending[midway], np.ones(midway.sum(), int))
        return chances

    def beliefs(self) -> Beliefs:
        return self.sample_means(self.observations.count.astype(float), self.observations.total)

    def duels(self) -> Duels:
        return Duels(self.standing["leader"].copy(), self.rival_mean.copy())

    def _winners(
        self, pages: Pages, standing: Records, rival: Floats, wanted: Ints, generators: Records
    ) -> Array:
        winners = np.empty(pages.count.shape, bool)
        duel_all(*self._rules(pages), standing, rival, wanted, generators, winners)
        return winners

    def _rules(self, pages: Pages) -> tuple[tuple[Array, ...], Floats, int, bool, Ints | None]:
        """The first arguments of a round. Numba takes a plain tuple faster than a named one."""
        scattered = self.sampler == WITHOUT_REPLACEMENT
        room = np.empty(2 * pages.count.max() + 4, np.int64) if scattered else None
        forced = self.options.forced_exploration
        return tuple(pages), self.problem.values, self.sampler, forced, room

    def _decider(self, decisions: Decisions, batch: Batch) -> Ints:
        """Who makes each decision, as a row of `pending`."""
        if self.scope == "iid":
            return batch.run * self.deciders + batch.unit
        present = batch.layout.sizes.ravel() if self.scope == "c1" else decisions.wanted
        return present.nonzero()[0]
