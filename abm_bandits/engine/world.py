"""All that the engine needs to know of a world."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.controllers import DAILY_HOOKS, Controller
from abm_bandits.agents.runtime.exposures import Setting
from abm_bandits.agents.runtime.population import Population
from abm_bandits.agents.runtime.schema import overrides
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.engine.arrivals import Arrivals
from abm_bandits.engine.outcomes import Outcomes
from abm_bandits.learners.problem import Problem
from abm_bandits.networks.network import Network

ArmTables = Mapping[str, Floats]


class Optimum(NamedTuple):
    """A benchmark's assignment, chosen with everyone present."""

    arms: Ints
    mean: float
    """Its expected reward per unit."""
    proven: bool
    """False where a search found it, and a better one may exist."""


@dataclass(eq=False)
class World:
    """A network, its agents and their rewards: everything but the learner and the seed.

    The reward of an outcome is `gain[arm] * outcome + offset[arm]`.
    """

    kind: str
    network: Network
    population: Population
    problem: Problem
    outcomes: Outcomes
    arm_names: list[str]
    gain: Floats
    offset: Floats
    by_arm: ArmTables | Callable[[int, int], ArmTables]
    """What agents see of each arm or, in a Bayesian world, a function of seed and run to that."""
    arrivals: int
    arrival_process: type[Arrivals]
    controller: type[Controller]
    scopes: tuple[str, ...]
    """The benchmarks that it can define."""
    controller_options: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)
    hold_days: int = 1
    reward_name: str = "reward"
    outcome_name: str = "outcome"
    solve: Callable[["World", ArmTables, Floats], dict[str, Optimum]] | None = None
    """Finds the optima without a search, from one run's arm tables and the units' baselines."""
    score_regret: bool = True
    known_optima: dict[str, Optimum] | None = None
    """The optima, once found, if they are the same in every run."""

    @property
    def arms(self) -> int:
        return len(self.gain)

    @property
    def bayesian(self) -> bool:
        return callable(self.by_arm)

    @cached_property
    def no_regret_reason(self) -> str | None:
        """Why this world is compared on reward alone, if it is."""
        stateful = self.population.overriding("remember", "end_of_day")
        if overrides(self.controller, Controller, "end_of_day"):
            stateful.append(self.controller)
        if stateful:
            return (
                f"{stateful[0].__name__} carries state from day to day, so one day's means define "
                "no best assignment"
            )
        return None if self.score_regret else "world.regret is false"

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return () if self.no_regret_reason else self.scopes

    @property
    def needs_agents(self) -> bool:
        """Whether it has ordinary Python classes, so that each run needs a Mesa model."""
        return not self.population.vectorized or overrides(
            self.controller, Controller, *DAILY_HOOKS
        )

    def arm_tables(self, seed: int, run: int) -> ArmTables:
        return self.by_arm(seed, run) if callable(self.by_arm) else self.by_arm

    def setting(self, seed: int, runs: Sequence[int]) -> Setting:
        tables = [self.arm_tables(seed, run) for run in (runs if self.bayesian else runs[:1])]
        by_arm = {name: np.array([own[name] for own in tables]) for name in tables[0]}
        return Setting(by_arm, self.constants, self.outcome_name)

    def rewards(self, arms: Ints, outcomes: Array) -> Floats:
        if self._alike:
            return self.gain[0] * outcomes
        return self.gain[arms] * outcomes + self.offset[arms]

    @cached_property
    def _alike(self) -> bool:
        return not (np.ptp(self.gain) or self.offset.any())

    @cached_property
    def learns_from_outcomes(self) -> bool:
        """Whether learners get outcomes as they are. Otherwise they get rewards."""
        return not self.offset.any() and np.array_equal(self.problem.values, self.gain)
