"""The checks that every learner must pass, built in or a user's own."""

import copy
import pickle
import random
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np

from abm_bandits.core.errors import BehaviorError, InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.core.streams import Streams
from abm_bandits.learners.base import copy_with_streams
from abm_bandits.learners.by_hand.bandit import Bandit
from abm_bandits.learners.checks.problems import BEST_ARM, DAYS, RING, TASKS, Refused, Task, Trial
from abm_bandits.learners.names import LEARNERS, POLICIES
from abm_bandits.learners.registry import LearnerSpec

Check = Callable[[LearnerSpec, Task], None]
CHECKS: dict[str, Check] = {}


@stage("Checking the learner")
def check_learner(learner: Any, *, skip: Iterable[str] = (), **options: Any) -> dict[str, str]:
    """Run every check, and raise `BehaviorError` that names each one that fails.

    `learner` and its `options` are as for `make_learner`. Each check is tried on purchases, units
    sold, Bernoulli arms and Gaussian arms. A learner may refuse some of these, by raising
    `InputError` in `start`. Returns each check's name with "passed", or with why it was skipped.

    >>> check_learner("ucb-g1")["learns_an_easy_problem"]
    'passed'
    """
    spec = LearnerSpec.parse(learner).with_options(**options)
    skipped = {skip} if isinstance(skip, str) else set(skip)
    for name in sorted(skipped - CHECKS.keys()):
        raise unknown("check", name, CHECKS)
    report, failures = {}, {}
    for name, check in CHECKS.items():
        try:
            report[name] = "skipped: as asked" if name in skipped else _verdict(check, spec)
        except BehaviorError as failure:
            failures[name] = failure
    if failures:
        # One fault, such as a crash in `choose`, can fail every check in the same words.
        causes: dict[str, list[str]] = {}
        for name, cause in failures.items():
            causes.setdefault(str(cause), []).append(name)
        listed = "; ".join(f"{', '.join(names)} ({cause})" for cause, names in causes.items())
        raise BehaviorError(f"{spec.label} fails {listed}") from next(iter(failures.values()))
    if report["gives_legal_arms"] not in ("passed", "skipped: as asked"):
        raise InputError(report["gives_legal_arms"].removeprefix("skipped: "))
    return report


def _verdict(check: Check, spec: LearnerSpec) -> str:
    refusals = []
    for task in TASKS:
        try:
            check(spec, task)
        except Refused as refusal:
            refusals.append(refusal)
        except Exception as error:
            kind = "" if isinstance(error, BehaviorError) else f"{type(error).__name__}: "
            raise BehaviorError(f"on {task.name}, {kind}{error}") from error
    return "passed" if len(refusals) < len(TASKS) else f"skipped: {refusals[0]}"


def _check(function: Check) -> Check:
    CHECKS[function.__name__] = function
    return function


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise BehaviorError(otherwise)


def _close_arms(task: Task) -> Task:
    """The task with arms of equal worth, among which a learner stays in doubt."""
    worth = np.array(task.prices or [1.0] * len(task.means))
    return replace(task, means=tuple(0.6 * worth.min() / worth))


@_check
def gives_legal_arms(spec: LearnerSpec, task: Task) -> None:
    Trial(spec, task).play(15)


@_check
def keeps_to_its_scope(spec: LearnerSpec, task: Task) -> None:
    trial = Trial(spec, _close_arms(task))
    scope = trial.learner.scope
    for _ in range(15):
        batch = trial.arrive()
        arms, start = trial.finish(batch), batch.layout.decisions(scope).decision_start
        shared = np.repeat(arms[start[:-1]], np.diff(start))
        _require((arms == shared).all(), f"units that share a decision in {scope} got several arms")


@_check
def repeats_with_the_same_seed(spec: LearnerSpec, task: Task) -> None:
    first, second = (Trial(spec, _close_arms(task)).play(15) for _ in range(2))
    _require((first == second).all(), "one seed gave two sets of choices; draw only from self.rng")


@_check
def leaves_global_generators_alone(spec: LearnerSpec, task: Task) -> None:
    def states() -> bytes:
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    before = states()
    Trial(spec, task).play(15)
    _require(states() == before, "it used np.random or random; draw only from self.rng")


@_check
def ignores_the_other_runs(spec: LearnerSpec, task: Task) -> None:
    together = Trial(spec, _close_arms(task), [0, 1, 2]).play(15)
    for run in (0, 2):
        alone = Trial(spec, _close_arms(task), [run]).play(15)
        _require(
            (alone[:, 0] == together[:, run]).all(),
            "a run changed with the runs beside it; keep state on the instance, not the class",
        )


@_check
def leaves_its_inputs_alone(spec: LearnerSpec, task: Task) -> None:
    trial = Trial(spec, task)
    for _ in range(5):
        batch = trial.arrive()
        units, arms = batch.unit.copy(), trial.choose(batch)
        given = (arms, trial.outcomes(batch, arms))
        kept = (units, task.problem().values, *copy.deepcopy(given))
        trial.learner.update(batch, *given)
        now = (batch.unit, trial.learner.problem.values, *given)
        _require(all(map(np.array_equal, kept, now)), "it wrote to an array that it was given")


@_check
def learns_an_easy_problem(spec: LearnerSpec, task: Task) -> None:
    entry = (POLICIES | LEARNERS).get(spec.family)
    if entry and entry.summary.startswith("baseline"):
        raise Refused("it is a baseline")
    late = Trial(spec, task, range(3)).play(DAYS)[-DAYS // 4 :]
    share = np.mean(late[late >= 0] == BEST_ARM)
    _require(share >= 0.6, f"only {share:.0%} of its last choices were the clearly best arm")


@_check
def learns_with_rewards_times_1000(spec: LearnerSpec, task: Task) -> None:
    if task.prices is None and task.outcome != "gaussian":
        raise Refused("it takes no rewards that have a scale")
    # Options such as a prior belong to one scale, so it is the defaults that must adapt.
    learns_an_easy_problem(replace(spec, options={}), replace(task, scale=1000.0))


@_check
def learns_with_rewards_plus_1000(spec: LearnerSpec, task: Task) -> None:
    if task.outcome != "gaussian":
        raise Refused("it needs a learner that learns from real outcomes")
    learns_an_easy_problem(replace(spec, options={}), replace(task, shift=1000.0))


@_check
def copes_with_one_arm(spec: LearnerSpec, task: Task) -> None:
    prices = None if task.prices is None else task.prices[:1]
    Trial(spec, replace(task, means=task.means[:1], prices=prices)).play(5)


@_check
def copes_with_empty_clusters_and_days(spec: LearnerSpec, task: Task) -> None:
    trial = Trial(spec, task, [0, 1])
    for chance in (0.0, 1.0 * (RING.cluster == 1), 0.03, 1.0 * (RING.cluster != 1), 0.8) * 3:
        trial.finish(trial.arrive(chance))


@_check
def copes_with_late_outcomes(spec: LearnerSpec, task: Task) -> None:
    trial = Trial(spec, task)
    bandit, waiting = Bandit(spec, trial.learner), []
    for day in range(1, 17):
        batch = trial.arrive()
        arms = trial.choose(batch)
        bandit.day = day
        outcomes = trial.outcomes(batch, arms)
        waiting.append((batch.cluster, arms, outcomes, batch.unit, None, batch.features))
        if day % 4 == 0:
            # Newest first, and the oldest never.
            for late in waiting[:0:-1]:
                bandit.update(*late)
            waiting.clear()


@_check
def probabilities_match_its_choices(spec: LearnerSpec, task: Task) -> None:
    trial, copies = Trial(spec, _close_arms(task)), 150
    trial.play(5)
    learner, batch = trial.learner, trial.arrive()
    stated = np.asarray(learner.probabilities(batch))
    shape = (len(batch), len(task.means))
    _require(stated.shape == shape, f"its probabilities have shape {stated.shape}, not {shape}")
    legal = (stated >= 0).all() and np.allclose(stated.sum(axis=1), 1)
    _require(legal, "a unit's probabilities are negative or do not add up to 1")
    seen, other = np.zeros(shape), Streams.for_runs(1, [0], "trial")
    for _ in range(copies):
        twin = copy_with_streams(learner, learner.streams, other, learner.problem)
        seen[np.arange(len(batch)), twin.choose(batch)] += 1 / copies
    # Both may be estimates. On the arcsine scale their errors do not depend on the chance.
    miss = np.abs(np.arcsin(np.sqrt(seen.clip(0, 1))) - np.arcsin(np.sqrt(stated.clip(0, 1))))
    worst = miss.argmax()
    _require(
        miss.max() < 5 * np.sqrt(0.5 / copies),
        f"an arm of probability {stated.flat[worst]:.2f} had a share of {seen.flat[worst]:.2f}",
    )


@_check
def asking_changes_nothing(spec: LearnerSpec, task: Task) -> None:
    asked, quiet = (Trial(spec, _close_arms(task)) for _ in range(2))
    for day in range(12):
        batch = asked.arrive()
        if day == 4:
            asked.learner.probabilities(batch)
        asked.learner.beliefs()
        same = np.array_equal(asked.finish(batch), quiet.finish(quiet.arrive()))
        _require(same, "asking for its probabilities or beliefs changed its later choices")


@_check
def copies_continue_identically(spec: LearnerSpec, task: Task) -> None:
    trial = Trial(spec, _close_arms(task))
    trial.play(5)
    copies = {"deep": copy.deepcopy(trial), "pickled": pickle.loads(cloudpickle.dumps(trial))}
    expected = trial.play(10)
    for kind, twin in copies.items():
        _require((twin.play(10) == expected).all(), f"a {kind} copy went on to other choices")
