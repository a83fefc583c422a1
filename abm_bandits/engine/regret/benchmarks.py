"""The benchmark assignments, scored on each day's arrivals."""

from collections.abc import Sequence

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.core.arrays import Floats, Ints, compiled
from abm_bandits.engine.regret.appraisal import find_optima
from abm_bandits.engine.world import Optimum, World
from abm_bandits.learners.batch import Batch


class Benchmarks:
    def __init__(self, world: World, agents: Agents, seed: int, runs: Sequence[int]) -> None:
        self.world, self.agents, self.seed, self.runs = world, agents, seed, runs
        self.names = world.benchmarks
        self.optima: list[dict[str, Optimum]] = [{}]
        """For each run, or one for all."""
        self.kept: Floats | None = None
        self._find()

    def due(self) -> int:
        """How many benchmarks the agents must be asked about today."""
        if self.names and self.edits != self.agents.store.edits:
            self._find()  # Someone changed an agent's trait between days.
        return len(self.names) if self.kept is None else 0

    def fill(self, batch: Batch, rows: Ints) -> None:
        """Write each benchmark's arms for the units present."""
        if len(rows):
            _fill(self.assignments, batch.unit, batch.layout.run_start, rows)

    def score(self, expected: Floats, repeats: bool) -> Floats:
        """Today's expected reward of each. If every day `repeats` it, it is worked out once."""
        if self.kept is not None:
            return self.kept
        self.kept = expected if repeats else None
        return expected

    def _find(self) -> None:
        self.edits, self.kept = self.agents.store.edits, None
        if self.names:
            self.optima = find_optima(self.world, self.agents, self.seed, self.runs)
            self.assignments = np.array(
                [[o[name].arms for name in self.names] for o in self.optima]
            )


@compiled
def _fill(assignments: Ints, unit: Ints, run_start: Ints, rows: Ints) -> None:
    for row in range(len(rows)):
        for run in range(len(run_start) - 1):
            best = assignments[run % len(assignments), row]
            for p in range(np.uint64(run_start[run]), np.uint64(run_start[run + 1])):
                rows[row, p] = best[np.uint64(unit[p])]
