"""One run again, with every decision kept."""

import math
from collections import defaultdict
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.agents.runtime.roster import names
from abm_bandits.config.scenario import Scenario
from abm_bandits.core.arrays import Array, Ints
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.limits import require_memory
from abm_bandits.core.progress import Bar, stage
from abm_bandits.core.usercode import is_users
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.decision_log import log_decisions
from abm_bandits.learners.wrappers import Held
from abm_bandits.studies.results.about import About
from abm_bandits.worlds.kinds import open_run


def replay(
    scenario: Scenario,
    about: About,
    runs: pd.DataFrame,
    learner: str,
    run: int,
    days: int | None,
    probabilities: bool,
    traits: Any,
) -> pd.DataFrame:
    if learner not in about.learners:
        raise unknown("learner", learner, about.learners)
    run = _within("run", run, 0, about.runs - 1)
    days = _within("days", about.days if days is None else days, 1, about.days)
    world, spec = scenario.world(run), scenario.learners[about.learners.index(learner)]
    traits = [traits] if isinstance(traits, str) else list(traits)
    for name in sorted(set(traits) - world.population.columns.keys()):
        raise unknown("trait", name, world.population.columns)
    require_memory(
        days * world.arrivals * (200 + 48 * world.arms), f"the history of {days:,} days (see days=)"
    )
    simulation = open_run(replace(world, score_regret=False), spec, about.seed, run)
    bar = Bar("Replaying", total=about.days, unit="days", here=lambda: simulation.day)
    with safe_interrupts(), stage(bar):
        table = _table(world, _play(simulation, days, probabilities, traits))
        # Stored tables outlive edits to the classes that made them. Only a whole run can tell.
        while simulation.day < about.days:
            simulation.step()
    stored = runs["reward"][(runs["learner"] == learner) & (runs["run"] == run)].iloc[0]
    earned, scale = simulation.reward.item(), table["reward"].abs().sum()
    if not math.isclose(earned, stored, abs_tol=1e-9 * scale):
        raise InputError(
            f"run {run} of {learner} earned {stored:.10g} in the study but {earned:.10g} "
            "now: its code has changed, or draws from a generator other than its own"
        )
    return table


def _within(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def _play(
    simulation: Simulation, days: int, probabilities: bool, traits: list[str]
) -> dict[str, Array]:
    world = simulation.world
    kept: dict[str, list[Array]] = defaultdict(list)
    # A seller who decides for herself need not follow her learner's decisions.
    overruled = "decide" in world.role.hooks
    users = is_users(simulation.specs[0].cls)
    log = log_decisions(simulation.learners, probabilities and not overruled, users)
    held, seen = simulation.learners[0], {}

    def note_traits(batch: Batch, arms: Ints) -> None:
        store = simulation.agents.store
        seen.update({name: store.gather(name, batch.unit, batch.run)[0] for name in traits})

    simulation.watchers.append(note_traits)
    for day in range(1, days + 1):
        today = simulation.step()
        batch, links, empty = today.batch, today.batch.links, np.full(len(today.batch), np.nan)
        columns = {
            "day": np.full(len(batch), day),
            "unit": batch.unit,
            "cluster": batch.cluster,
            "arm": today.arms[0],
            "neighbors": np.bincount(links.me, minlength=len(batch)),
            "shares": links.shares(today.arms[0], world.arms),
            "outcome": today.outcomes[0],
            "mean": empty if "serve" in world.role.hooks else today.means[0],
            "day_reward": np.full(len(batch), today.reward.item()),
            "decision": empty,
            "decision_day": empty,
        }
        if probabilities:
            columns["chances"] = np.full((len(batch), world.arms), np.nan)
        if (decided := log.latest) is not None and not overruled:
            place = held.places(batch) if isinstance(held, Held) else np.arange(len(batch))
            columns["decision"] = decided.number[place]
            columns["decision_day"] = np.full(len(batch), decided.day)
            if decided.chances is not None:
                columns["chances"] = decided.chances[place]
        if today.unserved is not None:
            columns["served"] = ~today.unserved[0]
        columns |= {f"trait:{name}": values for name, values in seen.items()}
        for name, values in columns.items():
            kept[name].append(values.copy())  # The engine may reuse its arrays.
    log.wants_chances = log.doubted = False
    return {name: np.concatenate(kept.pop(name)) for name in list(kept)}


def _table(world: BuiltWorld, kept: dict[str, Array]) -> pd.DataFrame:
    network, unit, arm = world.network, kept["unit"], kept["arm"].astype(np.int64)
    outcome = kept["outcome"].astype(int if kept["outcome"].dtype == bool else float)
    columns: dict[str, Any] = {
        "day": kept["day"],
        "unit": unit,
        "unit_name": names(network, unit.max(initial=0) + 1)[unit],
        "cluster": kept["cluster"],
        "cluster_name": network.cluster_names[kept["cluster"]],
        "arm": arm,
        "arm_name": pd.Index(world.arm_names).take(arm),
    }
    if world.problem.prices is not None:
        columns["price"] = world.problem.prices[arm]
    columns["neighbors"] = kept["neighbors"]
    columns |= {f"share_{name}": kept["shares"][:, k] for k, name in enumerate(world.arm_names)}
    columns["outcome"], columns["reward"] = outcome, world.rewards(arm, outcome)
    columns["expected_reward"] = world.rewards(arm, kept["mean"])
    if "served" in kept:
        columns["served"] = kept["served"]
    if "reward" in world.role.hooks:
        columns["day_reward"] = kept["day_reward"]
    columns["decision"], columns["decision_day"] = kept["decision"], kept["decision_day"]
    if "chances" in kept:
        chances = kept["chances"]
        columns["probability"] = chances[np.arange(len(arm)), arm]
        columns |= {f"probability_{name}": chances[:, k] for k, name in enumerate(world.arm_names)}
    for name in (key.removeprefix("trait:") for key in kept if key.startswith("trait:")):
        columns[f"trait_{name}" if name in columns else name] = kept[f"trait:{name}"]
    return pd.DataFrame(columns)
