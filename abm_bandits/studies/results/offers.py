"""One run of rivals again, with every offer kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.config.scenario import Scenario
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.limits import require_memory
from abm_bandits.core.progress import Bar, stage
from abm_bandits.worlds.kinds import open_run

OFFER_BYTES, DAY_BYTES = 200, 2000


def replay_offers(
    scenario: Scenario, runs: pd.DataFrame, label: str, run: int, days: Any, traits: Sequence[str]
) -> pd.DataFrame:
    line_ups = {spec.label: spec for spec in scenario.learners}
    if label not in line_ups:
        raise unknown("line-up", label, line_ups)
    stored = runs[(runs["learner"] == label) & (runs["run"] == run)]
    if stored.empty:
        raise InputError(f"run must be a whole number from 0 to {runs['run'].max()}, not {run!r}")
    world, last = scenario.world(run), int(stored["days"].iloc[0])
    if (days := last if days is None else days) not in range(1, last + 1):
        raise InputError(f"days must be a whole number from 1 to {last}, not {days!r}")
    if len(traits):
        raise InputError("the history of rivals has no traits; step scenario.model() to read them")
    each = DAY_BYTES + OFFER_BYTES * world.arrivals * len(stored)
    require_memory(days * each, f"the history of {days:,} days (see days=)")
    simulation, kept = open_run(world, line_ups[label], scenario.study.seed, int(run)), []
    bar = Bar("Replaying", total=int(days), unit="days", here=lambda: simulation.day)
    with safe_interrupts(), stage(bar):
        for day in range(1, int(days) + 1):
            today = simulation.step()
            place, seller = np.nonzero(today.arms.T >= 0)
            who = np.full(len(place), day), today.batch.unit[place], today.batch.cluster[place]
            what = (rows[seller, place] for rows in (today.arms, today.means, today.outcomes * 1))
            kept.append((*who, seller, *what))
    if days == last and not np.allclose(simulation.reward[:, 0], stored["reward"], rtol=1e-9):
        raise InputError(f"run {run} of {label} now earns other rewards: its code has changed")
    names = ["day", "unit", "cluster", "seller", "arm", "chance", "outcome"]
    table = pd.DataFrame(
        dict(zip(names, map(np.concatenate, zip(*kept, strict=True)), strict=True))
    )
    table.insert(5, "price", np.asarray(world.problem.prices)[table["arm"]])
    gain = np.array([seller.gain for seller in world.sellers])
    return table.assign(reward=gain[table["seller"], table["arm"]] * table["outcome"])
