"""A finished study, as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from abm_bandits.arrays import Array
from abm_bandits.config.scenario import Scenario
from abm_bandits.studies.blocks import join


@dataclass
class Results:
    scenario: Scenario
    summary: pd.DataFrame
    runs: pd.DataFrame


def tabulate(scenario: Scenario, blocks: Sequence[Mapping[str, Array]]) -> Results:
    """The tables of a study, from its blocks in run order."""
    whole = join([{key: block[key] for key in ("reward", "regret", "on_best")} for block in blocks])
    rows = [
        pd.DataFrame(
            {
                "learner": spec.label,
                "benchmark": benchmark,
                "run": range(whole["reward"].shape[1]),
                "regret": whole["regret"][i, b] if benchmark else float("nan"),
                "reward": whole["reward"][i],
                "on_best": whole["on_best"][i, b] if benchmark else None,
            }
        )
        for i, spec in enumerate(scenario.learners)
        for b, benchmark in enumerate(scenario.world().benchmarks or ("",))
    ]
    runs = pd.concat(rows, ignore_index=True)
    summary = runs.groupby(["learner", "benchmark"], sort=False, as_index=False).agg(
        runs=("run", "size"),
        regret_mean=("regret", "mean"),
        regret_sd=("regret", "std"),
        reward_mean=("reward", "mean"),
    )
    summary.insert(3, "days", scenario.study.days)
    return Results(scenario, summary, runs)
