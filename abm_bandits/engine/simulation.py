"""The day. Its order is written here and nowhere else."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.exposures import Exposures
from abm_bandits.agents.runtime.store import Store
from abm_bandits.core.arrays import ARM, Array, Floats, Ints
from abm_bandits.core.streams import Streams
from abm_bandits.core.usercode import blamed
from abm_bandits.engine.arrivals import Attendance
from abm_bandits.engine.regret.benchmarks import Benchmarks
from abm_bandits.engine.responses import Responses
from abm_bandits.engine.totals import run_means, run_totals
from abm_bandits.engine.world import World
from abm_bandits.learners.base import BlockLearner
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.wrappers import Held


class Player(Protocol):
    def choose(self, batch: Batch) -> Ints: ...
    def update(self, batch: Batch, arms: Ints, outcomes: Array) -> None: ...


class DayRecord(NamedTuple):
    """What happened on one day."""

    batch: Batch
    arms: Ints
    """Learners by units present, like `means` and `outcomes`."""
    means: Floats
    outcomes: Array
    reward: Floats
    """Learners by runs, like `expected`."""
    expected: Floats
    best: Floats
    """Benchmarks by runs: the expected reward of each on today's arrivals."""
    pulls: Floats
    """Learners by runs by arms: how many units had each."""
    measures: dict[str, Floats]
    """Learners by runs: the mean of each quantity that agents record."""


def build_learner(world: World, spec: LearnerSpec, seed: int, runs: Sequence[int]) -> BlockLearner:
    learner = spec.build(world.problem, Streams.for_runs(seed, runs, "learner", spec.label))
    return Held(learner, world.hold_days, world.network) if world.hold_days > 1 else learner


class Simulation:
    """Some learners in some runs of a world. All the learners meet the same arrivals and noise."""

    def __init__(
        self,
        world: World,
        learners: Sequence[LearnerSpec],
        seed: int,
        runs: Sequence[int],
        agents: Agents | None = None,
    ) -> None:
        self.world, self.seed, self.runs = world, seed, runs
        self.day = 0
        if agents is None:
            store = Store(world.population.columns, len(learners), len(runs))
            agents = Agents(world.population, world.setting(seed, runs), store, seed, runs)
        self.agents = agents
        with blamed(self._when):
            self.learners = [build_learner(world, spec, seed, runs) for spec in learners]
            self.attendance = Attendance(
                world.arrival_process, world.network, world.arrivals, seed, runs
            )
            self.benchmarks = Benchmarks(world, agents, seed, runs)
        self.players: list[Player] = list(self.learners)
        """Who is asked for arms. A Mesa model puts its seller or police here."""
        self.noise = Streams.for_runs(seed, runs, "outcomes")
        self.responses = Responses(world, agents)
        self.hooks = {
            h for h in ("measure", "remember", "end_of_day") if world.population.overriding(h)
        }
        self._upcoming: Batch | None = None

    def upcoming(self) -> Batch:
        """Who will be present on the next day."""
        if self._upcoming is None:
            self._upcoming = self.attendance.draw(self.day + 1)
        return self._upcoming

    def step(self) -> DayRecord:
        with blamed(self._when):
            record = self._play(self.upcoming())
        self.day, self._upcoming = self.day + 1, None
        return record

    def _play(self, batch: Batch) -> DayRecord:
        world, agents, played = self.world, self.agents, len(self.players)
        agents.draw_noise()

        compared = self.benchmarks.due()
        rows = np.empty((played + compared, len(batch)), ARM)
        for row, player in enumerate(self.players):
            rows[row] = player.choose(batch)
        self.benchmarks.fill(batch, rows[played:])
        arms = rows[:played]

        answers, steady = self.responses(batch, rows, played)
        outcomes = world.outcomes.draw(answers[:played], arms, batch.layout, self.noise)

        feedback = outcomes if world.learns_from_outcomes else world.rewards(arms, outcomes)
        for row, player in enumerate(self.players):
            player.update(batch, arms[row], feedback[row])

        means = world.outcomes.means(answers, rows)
        expected, reward, pulls = run_totals(
            batch.layout.run_start, rows, means, outcomes, world.gain, world.offset
        )
        best = self.benchmarks.score(expected[played:], steady and self.attendance.constant)
        measures = self._reflect(batch, arms, outcomes) if self.hooks else {}
        return DayRecord(
            batch, arms, means[:played], outcomes, reward, expected[:played], best, pulls, measures
        )

    def _reflect(self, batch: Batch, arms: Ints, outcomes: Array) -> dict[str, Floats]:
        """The hooks that follow the outcomes."""
        agents, measures = self.agents, {}
        exposures = agents.exposures(batch, arms)
        exposures.fields.update(self.responses.reusable(len(arms)), outcome=outcomes)
        if "measure" in self.hooks:
            for name, values in agents.measure(exposures).items():
                measures[name] = run_means(batch.layout.run_start, values)
        if "remember" in self.hooks:
            agents.update(exposures, "remember")
        if "end_of_day" in self.hooks:
            agents.update(self._evening(batch, outcomes), "end_of_day")
        return measures

    def _evening(self, batch: Batch, outcomes: Array) -> Exposures:
        everyone, agents = self.attendance.everyone, self.agents
        place = batch.places(self.world.network)
        present = np.zeros((1, len(everyone)), bool)
        spread = np.zeros((len(outcomes), len(everyone)), outcomes.dtype)
        present[:, place], spread[:, place] = True, outcomes
        fields = {"present": present, "outcome": spread}
        return Exposures(agents.store, agents.setting, everyone, len(outcomes), None, fields)

    def _when(self) -> str:
        first, last = self.runs[0], self.runs[-1]
        runs = f"run {first}" if first == last else f"runs {first} to {last}"
        started = hasattr(self, "hooks")
        return f"{runs}, day {self.day + 1}" if started else f"{runs}, before day 1"
