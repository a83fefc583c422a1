"""Playing a block of runs with every decision logged, and analysing each run as a log."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from abm_bandits.config.scenario import Scenario
from abm_bandits.core.arrays import Array, Records
from abm_bandits.core.streams import Streams
from abm_bandits.core.usercode import is_users
from abm_bandits.effects import intervals
from abm_bandits.effects.intervals import FEWEST_ROUNDS, Cause, Targets
from abm_bandits.effects.rows import Rows, expose, join
from abm_bandits.effects.scores import Scorer
from abm_bandits.effects.trial import within_rounds
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.state import DayRecord
from abm_bandits.learners.decision_log import draws_jointly, log_decisions
from abm_bandits.learners.scopes import BlockPolicy
from abm_bandits.learners.wrappers import Held, unwrapped
from abm_bandits.studies.execution.blocks import play
from abm_bandits.worlds.checking import witnesses

TRUTH = "everyone on arm {}"
"""The labels of the learners that give the true means, by playing one arm in the same runs."""

Findings = dict[str, Array]
"""Arrays of runs by targets. A learner that gives the truth has only `truth`, by runs."""


class Recorder:
    """Follows one learner of a simulation."""

    def __init__(self, simulation: Simulation, row: int) -> None:
        world, spec, runs = simulation.world, simulation.specs[row], simulation.runs
        self.row, self.learner = row, simulation.learners[row]
        if isinstance(policy := unwrapped(self.learner), BlockPolicy):
            policy.rough = Streams.for_runs(simulation.seed, runs, "chances", spec.label)
        users = is_users(spec.cls)
        # Given its own picks, such a learner leaves nothing to chance unless it has a floor.
        certain = draws_jointly(self.learner, users) and not spec.options.get("floor")
        self.log = log_decisions(simulation.learners, not certain, users, row)
        self.sure = np.eye(world.arms)
        self.scorer = Scorer(len(runs), world.network.units, world.network.clusters, world.arms)
        self.rationed = np.zeros(len(runs), bool)
        self.days: list[Rows] = []
        self.first_rounds: list[Rows] = []
        self.sums: list[Records] = []

    def note(self, today: DayRecord, last_of_round: bool) -> None:
        batch, decided = today.batch, self.log.latest
        assert decided is not None
        place = self.learner.places(batch) if isinstance(self.learner, Held) else slice(None)
        rows = Rows(
            batch.layout.run_start,
            np.arange(batch.layout.runs),
            batch.unit.copy(),  # The engine may reuse its arrays.
            batch.cluster,
            decided.number[place] - decided.number[:1].sum(),
            today.arms[self.row].copy(),
            today.outcomes[self.row].astype(float),
            self.sure[today.arms[self.row]] if decided.chances is None else decided.chances[place],
            *batch.links[:2],
        )
        self.days.append(rows)
        if today.unserved is not None and self.learner.scope != "g1":
            self.rationed[batch.run[today.unserved[self.row]]] = True
        if last_of_round:
            rows, self.days = join(self.days, one_round=True), []
            self.sums.append(self.scorer.score(rows, expose(rows))[:, 0])
            self.first_rounds = [*self.first_rounds, rows] * (len(self.sums) < FEWEST_ROUNDS)

    def findings(self, targets: Targets, level: float) -> Findings:
        sums = np.array(self.sums)
        looks = intervals.across_rounds(sums, targets, every_look=True)
        fit = looks[-1]
        if self.first_rounds:
            rows = join(self.first_rounds, one_round=False)
            run = np.repeat(rows.run, np.diff(rows.start))
            fit = within_rounds(rows, run, [expose(rows)], sums, targets)
        fit["cause"][self.rationed] = looks["cause"][:, self.rationed] = Cause.RATIONED
        reach = intervals.anytime_margin(looks, level)
        low, high = looks["estimate"] - reach, looks["estimate"] + reach
        found = dict(
            zip(("naive", "naive_margin"), intervals.naive(sums, targets, level), strict=True)
        )
        return found | {
            "estimate": fit["estimate"].copy(),
            "margin": intervals.margin(fit, level),
            "cause": fit["cause"].copy(),
            "highest_low": np.fmax.reduce(low),
            "lowest_high": np.fmin.reduce(high),
        }


def record_block(scenario: Scenario, runs: Sequence[int], level: float) -> list[Findings]:
    """What each learner found in these runs."""
    return [own for part in play(scenario, runs, partial(_record, scenario, level)) for own in part]


def _record(scenario: Scenario, level: float, simulation: Simulation) -> list[Findings]:
    world, days, watching = simulation.world, scenario.study.days, witnesses(simulation)
    truths = {TRUTH.format(arm) for arm in range(world.arms)}
    designs = [row for row, spec in enumerate(simulation.specs) if spec.label not in truths]
    recorders = {row: Recorder(simulation, row) for row in designs}
    earned, units = np.zeros(simulation.reward.shape), np.zeros(len(simulation.runs))
    for day in range(1, days + 1):
        today = simulation.step()
        for witness in watching:
            witness.check()
        for recorder in recorders.values():
            recorder.note(today, day % world.hold_days == 0 or day == days)
        units += today.batch.layout.run_sizes
        # Where some are not served, only what happened tells the mean.
        rationed = world.stock is not None or "serve" in world.role.hooks
        earned += (
            world.run_rewards(today.batch, today.arms, today.outcomes)
            if rationed
            else today.expected
        )
    found: list[Findings] = [{"truth": own / units} for own in earned]
    for row in designs:
        found[row] = recorders.pop(row).findings(Targets.every(world.gain), level)
        found[row]["reward"] = simulation.reward[row]
        found[row]["regret"] = simulation.regret[-1, row] if world.benchmarks else units * np.nan
    return found
