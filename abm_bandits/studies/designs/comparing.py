"""Comparing designs: what each learner's log would let its user conclude, and at what regret."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.arrays import Array, Floats
from abm_bandits.core.errors import InputError
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.limits import require_memory
from abm_bandits.core.progress import Bar, stage
from abm_bandits.effects.intervals import FIT, Cause, Targets, checked_level
from abm_bandits.effects.scores import SUMS
from abm_bandits.effects.sentences import REASONS
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.studies.designs.designs import Designs
from abm_bandits.studies.designs.recording import TRUTH, Findings, record_block
from abm_bandits.studies.execution import blocks
from abm_bandits.viz.wording import printable
from abm_bandits.worlds.checking import check_world


def compare_designs(
    scenario: Any = "hawker",
    settings: Mapping[str, Any] | None = None,
    *,
    level: float = 0.95,
    progress: bool | None = None,
    **keys: Any,
) -> Designs:
    """Run each learner as an experiment, and analyse every run as `estimate_effects` would.

    `settings` and other keywords go to `load_scenario`.

    >>> designs = compare_designs("hawker", learners="uniform-c1", runs=3, days=20)
    >>> designs.table.answered.tolist()
    [1.0]
    """
    with stage("Comparing the designs", progress):
        return _compare(load_scenario(scenario, settings, **keys), checked_level(level))


def _compare(given: Scenario, level: float) -> Designs:
    world, runs = given.world(), given.study.runs
    if world.sellers:
        raise InputError("designs are compared for one seller, since rivals answer its experiment")
    if "decide" in world.role.hooks:
        name = world.role.cls.__name__
        raise InputError(f"{name} overrides decide, so the chances of its arms are unknown")
    if world.arms < 2:
        raise InputError("an experiment needs at least two arms")
    check_world(world)
    study, fixed = copy.copy(given), LearnerSpec.parse("fixed")
    truths = [fixed.with_options(TRUTH.format(arm), arm=arm) for arm in range(world.arms)]
    study.learners = [*given.learners, *truths]

    size, parts = _block_size(study), []
    with safe_interrupts(), stage(bar := Bar(printable(given.name), total=runs, unit="runs")):
        for first in range(0, runs, size):
            block = range(runs)[first : first + size]
            parts.append(record_block(study, block, level))
            bar.advance(len(block))
    found = [
        {key: np.concatenate([part[key] for part in own]) for key in own[0]}
        for own in zip(*parts, strict=True)
    ]
    truth = np.column_stack([own["truth"] for own in found[len(given.learners) :]])
    # Rewards are estimated without each arm's fixed part, which is known.
    plain = Targets.every(np.ones(world.arms))
    tables = [
        _judge(own, plain.of(truth), plain.of(world.offset)).assign(learner=spec.label)
        for spec, own in zip(given.learners, found, strict=False)
    ]
    names, (arm, versus) = np.array(world.arm_names, object), plain.arms.T
    pairs = {"arm_name": names[arm], "versus_name": np.where(arm == versus, None, names[versus])}
    details = pd.concat([table.assign(**pairs) for table in tables], ignore_index=True)
    details = details[list(dict.fromkeys(["learner", *pairs, *details]))]
    best, second = names[np.argsort(-truth.mean(axis=0), kind="stable")[:2]]
    benchmark = world.benchmarks[-1] if world.benchmarks else None
    return Designs(details, best, second, world.words, benchmark, runs, given.study.days, level)


def _block_size(study: Scenario) -> int:
    world, designs = study.world(), len(study.learners) - study.world().arms
    rounds, targets = math.ceil(study.study.days / world.hold_days), world.arms**2 / 2 + world.arms
    kept = designs * world.arms * (rounds * SUMS.itemsize + 40 * world.network.units)
    held = designs * world.arrivals * min(world.hold_days, study.study.days) * 40 * (6 + world.arms)
    each = kept + held + 2 * rounds * targets * FIT.itemsize + blocks.bytes_per_run(study)
    require_memory(each, f"comparing designs of {study.study.days:,} days")
    return int(max(1, min(blocks.block_size(study), 2 * blocks.MEMORY_TARGET / each)))


def _judge(found: Findings, truth: Floats, offset: Floats) -> pd.DataFrame:
    """A row for each target. Those of the runs that were refused count only against the power."""
    estimate, margin = found["estimate"] + offset, found["margin"]
    error, naive_error = estimate - truth, found["naive"] + offset - truth
    answered = np.isfinite(margin)
    early = (found["highest_low"] + offset > truth) | (found["lowest_high"] + offset < truth)

    def among_answered(values: Array) -> pd.DataFrame:
        return pd.DataFrame(np.where(answered, values, np.nan))

    causes = [np.bincount(own, minlength=len(Cause))[1:] for own in found["cause"].T]
    return pd.DataFrame(
        {
            "truth": truth.mean(axis=0),
            "regret": found["regret"].mean(),
            "reward": found["reward"].mean(),
            "answered": answered.mean(axis=0),
            "bias": among_answered(error).mean(),
            "coverage": among_answered(np.abs(error) <= margin).mean(),
            "width": 2 * among_answered(margin).median(),
            "power": (np.sign(truth) * estimate > margin).mean(axis=0),
            "anytime_miss": early.mean(axis=0),
            "naive_bias": pd.DataFrame(naive_error).mean(),
            "naive_coverage": (np.abs(naive_error) <= found["naive_margin"]).mean(axis=0),
            "reason": [
                REASONS[Cause(1 + int(own.argmax()))] if own.any() else "" for own in causes
            ],
        }
    )
