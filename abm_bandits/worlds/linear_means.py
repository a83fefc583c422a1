"""What the policing and classic worlds share: the linear-in-means model and its exact optima."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from abm_bandits.agents.controllers import Police
from abm_bandits.agents.neighborhood import Neighborhood
from abm_bandits.agents.runtime.controllers import Role
from abm_bandits.agents.runtime.exposures import Exposures
from abm_bandits.core.arrays import Floats
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import NonNegative
from abm_bandits.engine.outcomes import Additive, Bernoulli, Outcomes
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.problem import Problem
from abm_bandits.networks.links import Links
from abm_bandits.networks.network import Network
from abm_bandits.worlds.arms import Arms
from abm_bandits.worlds.effects import Effects
from abm_bandits.worlds.settings import Class, World, subclass

BOUND_SDS = 3.0
"""Unbounded rewards count as bounded this many noise deviations above the highest mean."""


class LinearMeans(World):
    unit = Neighborhood

    arm_names: list[str] | None = None
    goal: Literal["maximize", "minimize"] = "maximize"
    """With "minimize", as for crime, the reward is minus the outcome."""
    outcome: Literal["gaussian", "heavy-tailed", "uniform", "bernoulli"] = "gaussian"
    noise_variance: NonNegative | list[NonNegative] = 1.0
    degrees_of_freedom: Annotated[float, Field(gt=2)] = 3.0
    police: Class | None = None
    police_options: dict[str, Any] = {}

    @abstractmethod
    def effects(self) -> Effects: ...

    def arms(self) -> Arms:
        count = self.effects().spillover.size
        names = self.arm_names or [f"arm {arm}" for arm in range(count)]
        if len(set(names)) != count or len(names) != count:
            raise InputError(f"world.arm_names needs {count} different names, one for each arm")
        return Arms(names, value=1.0 if self.goal == "maximize" else -1.0)

    def role(self, network: Network) -> Role:
        return Role(subclass(self.police, Police), self.police_options, network.seed)

    def _build(self, network: Network, scopes: tuple[str, ...], by_count: bool) -> BuiltWorld:
        """Adds what the model's form allows: drawn effects, a bound, and optima with no search."""
        world, effects = super().build(network), self.effects()
        linear = not world.population.overriding("expected_outcome", "spillover_received")
        return replace(
            world,
            problem=_problem(world, effects, float(_strength(network).max()) if by_count else 1.0),
            by_arm=effects(0, 0) if effects.fixed else effects,
            constants={"by_count": by_count},
            scopes=scopes if linear else scopes[:2],
            separate=separate if linear else None,
        )

    def _outcomes(self, **noise: Any) -> Outcomes:
        arms = self.effects().spillover.size
        if self.outcome == "bernoulli":
            for name in (name for name, value in noise.items() if value):
                raise InputError(f"world.{name} does not apply to bernoulli outcomes")
            return Bernoulli()
        if isinstance(self.noise_variance, list) and len(self.noise_variance) != arms:
            raise InputError(f"world.noise_variance must be a number or a list of {arms}")
        sd = np.sqrt(np.full(arms, self.noise_variance))
        if noise.get("clip") and (self.outcome != "gaussian" or not sd.all()):
            raise InputError("world.clip needs gaussian outcomes with a variance above 0")
        return Additive(sd, self.outcome, freedom=self.degrees_of_freedom, **noise)


def _problem(world: BuiltWorld, effects: Effects, reach: float) -> Problem:
    """What learners are told. Of the true means, they get only one loose bound for all arms."""
    problem, outcomes, sign = world.problem, world.outcomes, world.gain[0]
    if problem.outcome == "bernoulli":
        return replace(problem, features=effects.features, intercept=effects.intercept)
    if isinstance(outcomes, Additive) and outcomes.clip is None:
        top = (sign * world.population.columns["baseline"]).max()
        top += (sign * effects.means(effects.direct.examples())).max()
        top += reach * max((sign * effects.spillover.examples()).max(), 0.0)
        top += outcomes.sd.max() * (np.sqrt(3) if outcomes.shape == "uniform" else BOUND_SDS)
        problem = replace(problem, bound=top + world.offset)
    features = None if world.offset.any() else effects.features
    return replace(problem, features=features, intercept=sign * effects.intercept)


def _strength(network: Network) -> Floats:
    return np.bincount(network.owner, network.weight, network.units).astype(float)


def influence(links: Links, by_count: bool = False) -> Floats:
    """Each unit's column sum in the adjacency matrix, row-normalised unless `by_count`."""
    weight = links.weight if len(links.weight) else np.ones(len(links.me))
    if not by_count:
        weight = weight / links.strength[links.me]
    return np.bincount(links.other, weight, len(links.strength)).astype(float)


def separate(world: BuiltWorld, exposures: Exposures) -> Floats:
    """The summed mean is a sum over units j of direct[k_j] + spillover[k_j] * influence_j.

    So each unit's arm can be chosen on its own, also where links cross clusters.
    """
    present, arms = exposures.gathering, np.arange(world.arms)
    direct, spillover = (
        table[present.run] if len(table) > 1 else table
        for table in (exposures.setting.by_arm[name] for name in ("direct", "spillover"))
    )
    reach = influence(present.links, world.constants["by_count"])
    outcome = exposures.get("baseline")[0, :, None] + direct + reach[:, None] * spillover
    # Clipping is not linear, but only a classic world clips, and its unit has no neighbours.
    return world.rewards(arms, world.outcomes.means(outcome, arms))
