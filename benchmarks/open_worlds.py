"""Each shipped world that changes, as a study, against the same world in plain Mesa.

The study is one block of runs, with the scenario's own learners and with regret where it has any.
Plain Mesa has one learner and no regret. Its mean reward must agree with that learner's here.
"""

from collections.abc import Iterator

import numpy as np
import open_baselines as plain
from measure import Row, in_turns

from abm_bandits import load_scenario
from abm_bandits.studies.execution.blocks import block_size, run_block

WORLDS = {
    "hawker-shock": (plain.Shock, "ts-cm", 3),
    "hawker-seasons": (plain.Seasons, "ts-cm", 3),
    "policing-displacement": (plain.Displacement, "ts-cm", 3),
    "hawker-commuters": (plain.Commuters, "ts-cm", 3),
    "hawker-churn": (plain.Churn, "ts-cm", 3),
    "hawker-stock": (plain.Stock, "ts-cm", 3),
    "ferreira": (plain.Ferreira, "ts-g1", 20),
}
"""The plain model, the learner that it plays, and how many runs it makes in a turn."""


def compare(name: str, rounds: int = 3) -> Iterator[Row]:
    model, learner, turn = WORLDS[name]
    scenario = load_scenario(name)
    world, runs = scenario.world(), range(block_size(scenario))
    theirs, decisions, block = [], [], {}

    def mesa_runs() -> None:
        for _ in range(turn):
            run = model(world, len(theirs))
            for _ in range(scenario.study.days):
                run.step()
            theirs.append(run.total)
            decisions.append(run.decisions)

    slow, fast = in_turns(mesa_runs, lambda: block.update(run_block(scenario, runs)), rounds=rounds)
    slow *= 1e9 / (turn * np.mean(decisions))
    fast *= 1e9 / block["pulls"].sum()
    measured = f"{fast:.1f} ns a decision against {slow:,.0f}"
    yield Row(f"`{name}` study, against plain Mesa", measured, slow / fast, at_least=20)

    ours = block["reward"][[spec.label for spec in scenario.learners].index(learner)]
    error = ours.std(ddof=1) * np.sqrt(1 / len(ours) + 1 / len(theirs))
    gap = abs(ours.mean() - np.mean(theirs)) / error
    measured = f"{ours.mean():,.0f} against {np.mean(theirs):,.0f}"
    yield Row(f"Gap between their rewards under `{learner}`", measured, gap, "s.e.", at_most=3)


def rows() -> Iterator[Row]:
    for name in WORLDS:
        yield from compare(name)
