"""Stepping a block of runs, so that a failure in a user's code says when it happened."""

from collections.abc import Sequence

from abm_bandits.core.usercode import blamed
from abm_bandits.engine.day import play_day
from abm_bandits.engine.state import DayRecord, Objects, State
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.registry import LearnerSpec


class Simulation(State):
    def __init__(
        self,
        world: BuiltWorld,
        learners: Sequence[LearnerSpec],
        seed: int,
        runs: Sequence[int],
        objects: Objects | None = None,
    ) -> None:
        with blamed(lambda: f"{_named(runs)}, before day 1"):
            super().__init__(world, learners, seed, runs, objects)

    def step(self) -> DayRecord:
        day = self.day + 1
        with blamed(lambda: f"{_named(self.runs)}, day {day}"):
            return play_day(self)


def _named(runs: Sequence[int]) -> str:
    return f"run {runs[0]}" if len(runs) == 1 else f"runs {runs[0]} to {runs[-1]}"
