"""Subsample duels, against Algorithms 11, 13, 15, 17 and 19 of Hossain (2026) in exact numbers."""

import math
from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest

from abm_bandits import make_learner
from abm_bandits.core.streams import Streams
from abm_bandits.learners.batch import SCOPES, Batch, Layout
from abm_bandits.learners.registry import LearnerSpec

SUBSAMPLES = {
    "last-block": lambda y, n: [y[len(y) - n :]],
    "random-block": lambda y, n: [y[i : i + n] for i in range(len(y) - n + 1)],
    "without-replacement": lambda y, n: list(combinations(y, n)),
}


def leaders(history, previous=None):
    """Most observations, then the highest mean, then the previous leader."""
    ranks = [(len(y), sum(y)) for y in history]
    tied = [arm for arm, rank in enumerate(ranks) if rank == max(ranks)]
    return [previous] if previous in tied else tied


def win_chance(history, leader, arm, subsampler="last-block"):
    subsamples = SUBSAMPLES[subsampler](history[leader], len(history[arm]))
    return np.mean([sum(history[arm]) >= sum(subsample) for subsample in subsamples])


def literal_chances(history, subsampler):
    chances, arms = np.zeros(len(history)), range(len(history))
    for leader in leaders(history):
        wins = [win_chance(history, leader, k, subsampler) * (k != leader) for k in arms]
        for won in product([False, True], repeat=len(history)):
            chance = math.prod(p if w else 1 - p for p, w in zip(wins, won, strict=True))
            winners = [k for k in arms if won[k]] or [leader]
            chances[winners] += chance / len(winners) / len(leaders(history))
    return chances


class Memory:
    """One memory of last-block duels. Rewards are whole tenths, so that ties are exact."""

    def __init__(self):
        self.history, self.days = [[], [], []], np.zeros(3)
        self.leader, self.round = None, 0

    def duel(self, elected, forced):
        assert elected in leaders(self.history, self.leader)
        self.leader, self.round = elected, self.round + 1
        if not any(self.history):
            return {0, 1, 2}
        least = math.sqrt(math.log(self.round)) if forced else 0
        challengers = {0, 1, 2} - {elected}
        return {
            k for k in challengers if win_chance(self.history, elected, k) or self.days[k] < least
        } or {elected}


REWARDS = {
    "purchases": ({"prices": [0.1, 0.2, 0.3]}, lambda rng, arm: rng.random() < 0.7 / (arm + 1)),
    "tenths": ({"arms": 3}, lambda rng, arm: rng.choice([0.1, 0.2, 0.3, 0.7])),
    "both signs": ({"arms": 3}, lambda rng, arm: rng.choice([-0.3, 0.1, 0.2])),
    "skewed": ({"arms": 3}, lambda rng, arm: round(rng.lognormal(0, 2), 1)),
}
OPTIONS = [{}, {"forced_exploration": True}, {"asynchronous": True}]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "".join(options))
@pytest.mark.parametrize("rewards", REWARDS)
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(("runs", "days", "come"), [(12, 15, 0.25), (1, 150, 0.8)])
def test_every_choice_of_a_run_is_one_the_algorithm_allows(
    runs, days, come, scope, rewards, options
):
    keys, draw = REWARDS[rewards]
    home, worth = np.array([1, 0, 1, 0, 2, 1, 0, 2]), keys.get("prices", [1, 1, 1])
    in_rounds = scope in ("g1", "cm") or "asynchronous" in options
    for run in range(runs):
        rng = np.random.default_rng(run)
        learner = make_learner(f"sd-{scope}", clusters=3, units=8, rng=run, **keys, **options)
        memories, pending = defaultdict(Memory), defaultdict(set)
        for _ in range(days):
            units = np.flatnonzero(rng.random(8) < come)
            arms = learner.choose(home[units], units)
            memory_of = home[units] * (scope == "cm")
            deciders = {"iid": units, "g1": 0 * units}.get(scope, home[units])
            today = {}
            for decider, (m, arm) in dict(
                zip(deciders, zip(memory_of, arms, strict=True), strict=True)
            ).items():
                if not (in_rounds and pending[decider]):
                    if m not in today:
                        elected = learner.engine.duels().leader[m]
                        today[m] = memories[m].duel(elected, "forced_exploration" in options)
                    pending[decider] = set(today[m])
                assert arm in pending[decider]
                pending[decider].remove(arm)
            outcomes = [draw(rng, arm) for arm in arms]
            learner.update(home[units], arms, outcomes, units)
            for i in np.argsort(home[units], kind="stable"):
                reward = round(10 * worth[arms[i]] * outcomes[i])
                memories[memory_of[i]].history[arms[i]].append(reward)
            for m, arm in set(zip(memory_of, arms, strict=True)):
                memories[m].days[arm] += 1


_RNG = np.random.default_rng(0)
HISTORIES = {
    "short": [[5, 1, 4, 9, 2, 3], [4, 3], [2, 8, 1, 4, 4]],
    "long": [_RNG.integers(0, 20, n).tolist() for n in (300, 2, 298)],
    "tied": [[1, 2, 0, 3], [3, 3, 0, 0], [1, 2]],
    "skewed": [[0] * 5 + [90] + [0] * 5 + [1, 40], [0, 1, 0], [2] * 8],
    "an untried arm": [[5, 1, 4], [], [4]],
}


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("kind", HISTORIES)
@pytest.mark.parametrize("subsampler", SUBSAMPLES)
def test_choices_and_probabilities_follow_the_algorithm(subsampler, kind, scope):
    history, runs = HISTORIES[kind], 2000
    expected = literal_chances(history, subsampler)
    single = make_learner(f"sd-{scope}", arms=3, subsampler=subsampler)
    spec = LearnerSpec.parse(f"sd-{scope}").with_options(subsampler=subsampler)
    block = spec.build(single.problem, Streams([np.random.default_rng(1)] * runs))

    def batch(size):
        return Batch(1, np.tile(np.arange(size), runs), Layout(np.full((runs, 1), size)))

    arms = np.repeat(np.arange(3, dtype=np.int16), [len(y) for y in history])
    rewards = np.concatenate(history) / 10
    single.update([0] * len(arms), arms, rewards)
    block.update(batch(len(arms)), np.tile(arms, runs), np.tile(rewards, runs))
    chosen = np.bincount(block.choose(batch(1)), minlength=3) / runs
    for found, draws in ((chosen, runs), (single.probabilities([0])[0], single.engine.trials)):
        error = np.sqrt(np.abs(expected * (1 - expected)) / draws)
        assert (np.abs(found - expected) <= 4.5 * error + 1e-9).all(), (found, expected)


def test_units_of_sd_iid_draw_from_one_winner_set_unless_asynchronous():
    for asynchronous in (False, True):
        keys = {"subsampler": "random-block", "asynchronous": asynchronous}
        learner = make_learner("sd-iid", arms=2, units=2000, rng=1, **keys)
        learner.update([0] * 3, [0, 0, 1], [0.0, 2.0, 1.0], units=[0, 1, 2])
        share = learner.choose([0] * 2000).mean()
        assert share == pytest.approx(0.5, abs=0.05) if asynchronous else share in (0, 1)


def test_a_challenger_ties_with_a_long_history_of_rounded_sums():
    learner = make_learner("sd-g1", arms=2, rng=1)
    learner.update([0] * 200_000, [0] * 200_000, np.tile([0.1, 0.2], 100_000))
    learner.update([0, 0], [1, 1], [0.3, 0.0])
    assert learner.probabilities([0]).tolist() == [[0, 1]]


@pytest.mark.parametrize("leader", [[0.1, 0.2, -0.3] * 2, [0.0, 0.1, 0.2, -0.3]])
def test_a_tie_survives_sums_that_cancel(leader):
    learner = make_learner("sd-g1", arms=2, rng=1)
    learner.update([0] * (len(leader) + 3), [0] * len(leader) + [1] * 3, [*leader, 0.0, 0.0, 0.0])
    assert learner.probabilities([0]).tolist() == [[0, 1]]
