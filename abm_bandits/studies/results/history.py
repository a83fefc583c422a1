"""One run again, with every decision kept."""

from __future__ import annotations

import math
from collections import defaultdict
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from abm_bandits.agents.controllers import Controller
from abm_bandits.agents.runtime.schema import overrides
from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.limits import require_memory
from abm_bandits.core.usercode import blamed
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.world import World
from abm_bandits.worlds.kinds import open_run

if TYPE_CHECKING:
    from abm_bandits.studies.results.results import Results


def replay(
    results: Results, learner: str, run: int, days: int | None, probabilities: bool
) -> pd.DataFrame:
    about = results.about
    if learner not in about.learners:
        raise unknown("learner", learner, about.learners)
    run = _within("run", run, 0, about.runs - 1)
    days = _within("days", about.days if days is None else days, 1, about.days)
    scenario = results.scenario
    world, spec = scenario.world(run), scenario.learners[about.learners.index(learner)]
    require_memory(
        days * world.arrivals * (160 + 48 * world.arms), f"the history of {days:,} days (see days=)"
    )
    simulation = open_run(world, spec, about.seed, run)
    with safe_interrupts():
        table = _table(world, _play(simulation, days, probabilities))
    if days == about.days:
        _check_total(results, learner, run, table["reward"].to_numpy())
    return table


def _within(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def _play(simulation: Simulation, days: int, probabilities: bool) -> dict[str, Array]:
    world = simulation.world
    kept: dict[str, list[Array]] = defaultdict(list)
    # A seller who decides for herself need not follow her learner's chances.
    overruled = overrides(world.controller, Controller, "decide")
    for day in range(1, days + 1):
        batch = simulation.upcoming()
        if probabilities and overruled:
            kept["chances"].append(np.full((len(batch), world.arms), np.nan))
        elif probabilities:
            with blamed(lambda: f"run {simulation.runs[0]}, day {simulation.day + 1}"):
                kept["chances"].append(simulation.learners[0].probabilities(batch))
        today = simulation.step()
        for name, values in (
            ("day", np.full(len(batch), day)),
            ("unit", batch.unit),
            ("arm", today.arms[0]),
            ("neighbors", np.bincount(batch.links.me, minlength=len(batch))),
            ("shares", batch.links.shares(today.arms[0], world.arms)),
            ("outcome", today.outcomes[0]),
            ("mean", today.means[0]),
        ):
            kept[name].append(values.copy())  # The engine may reuse its arrays.
    return {name: np.concatenate(kept.pop(name)) for name in list(kept)}


def _table(world: World, kept: dict[str, Array]) -> pd.DataFrame:
    network, unit, arm = world.network, kept["unit"], kept["arm"].astype(np.int64)
    outcome = kept["outcome"].astype(int if kept["outcome"].dtype == bool else float)
    columns: dict[str, Any] = {
        "day": kept["day"],
        "unit": network.ids[unit],
        "cluster": network.cluster_names[network.cluster[unit]],
        "arm": arm,
        "arm_name": pd.Index(world.arm_names).take(arm),
    }
    if world.problem.prices is not None:
        columns["price"] = world.problem.prices[arm]
    columns["neighbors"] = kept["neighbors"]
    columns |= {f"share_{name}": kept["shares"][:, k] for k, name in enumerate(world.arm_names)}
    columns["outcome"], columns["reward"] = outcome, world.rewards(arm, outcome)
    columns["expected_reward"] = world.rewards(arm, kept["mean"])
    if "chances" in kept:
        chances = kept["chances"]
        columns["probability"] = chances[np.arange(len(arm)), arm]
        columns |= {f"probability_{name}": chances[:, k] for k, name in enumerate(world.arm_names)}
    return pd.DataFrame(columns)


def _check_total(results: Results, learner: str, run: int, rewards: Array) -> None:
    """Stored tables outlive edits to the classes that made them."""
    runs = results.runs
    stored = runs["reward"][(runs["learner"] == learner) & (runs["run"] == run)].iloc[0]
    if not math.isclose(rewards.sum(), stored, abs_tol=1e-9 * np.abs(rewards).sum()):
        raise InputError(
            f"run {run} of {learner} earned {stored:.10g} in the study but {rewards.sum():.10g} "
            "now: its code has changed, or draws from a generator other than its own"
        )
