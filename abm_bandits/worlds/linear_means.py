"""What the policing and classic worlds share: the linear-in-means model and its exact optima."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from abm_bandits.agents.controllers import Police
from abm_bandits.agents.neighborhood import Neighborhood
from abm_bandits.agents.runtime.controllers import Role
from abm_bandits.agents.runtime.exposures import Exposures
from abm_bandits.agents.runtime.population import Population
from abm_bandits.core.arrays import Floats
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import NonNegative
from abm_bandits.engine.outcomes import Additive, Bernoulli, Outcomes
from abm_bandits.engine.world import World
from abm_bandits.learners.problem import Problem
from abm_bandits.networks.links import Links
from abm_bandits.networks.network import Network
from abm_bandits.worlds.effects import Effects
from abm_bandits.worlds.settings import Class, WorldSettings, arm_values, subclass

BOUND_SDS = 3.0
"""Unbounded rewards count as bounded this many noise deviations above the highest mean."""


class LinearMeansSettings(WorldSettings):
    kind: str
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

    def assemble(
        self,
        network: Network,
        scopes: tuple[str, ...],
        *,
        baseline: Any = 0.0,
        by_count: bool = False,
        **noise: Any,
    ) -> World:
        effects = self.effects()
        arms = effects.spillover.size
        population = self.population(network, Neighborhood, baseline=baseline)
        role = Role(subclass(self.police, Police), self.police_options, network.seed)
        gain = np.full(arms, 1.0 if self.goal == "maximize" else -1.0)
        offset = 0.0 - arm_values(role, None, arms)
        outcomes = self._outcomes(arms, noise)
        names = self.arm_names or [f"arm {arm}" for arm in range(arms)]
        if len(set(names)) != arms or len(names) != arms:
            raise InputError(f"world.arm_names needs {arms} different names, one for each arm")
        linear = not population.overriding("expected_outcome", "spillover_received")
        reach = float(_strength(network).max()) if by_count else 1.0
        fields = self.shared_fields(network)
        return World(
            kind=self.kind,
            population=population,
            problem=_problem(
                population, effects, outcomes, gain, offset, reach, fields["arrivals"]
            ),
            outcomes=outcomes,
            arm_names=names,
            gain=gain,
            offset=offset,
            by_arm=effects(0, 0) if effects.fixed else effects,
            constants={"by_count": by_count},
            role=role,
            scopes=scopes if linear else scopes[:2],
            separate=separate if linear else None,
            **fields,
        )

    def _outcomes(self, arms: int, noise: dict[str, Any]) -> Outcomes:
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


def _problem(
    population: Population,
    effects: Effects,
    outcomes: Outcomes,
    gain: Floats,
    offset: Floats,
    reach: float,
    arrivals: int,
) -> Problem:
    """What learners are told. Of the true means, they get only one loose bound for all arms."""
    network, sign = population.network, gain[0]
    shared: dict[str, Any] = {
        "clusters": network.clusters,
        "units": network.units,
        "network": network,
    }
    if not isinstance(outcomes, Additive) and not offset.any():
        features, intercept = effects.features, effects.intercept
        return Problem(gain, "bernoulli", features=features, intercept=intercept, **shared)
    if not isinstance(outcomes, Additive):
        sd, top = np.full(len(gain), 0.5), max(sign, 0.0)
    elif outcomes.clip is not None:
        sd, top = outcomes.sd, max(sign * end for end in outcomes.clip)
    else:
        sd = outcomes.sd
        top = (sign * population.columns["baseline"]).max()
        top += (sign * effects.means(effects.direct.examples())).max()
        top += reach * max((sign * effects.spillover.examples()).max(), 0.0)
        top += sd.max() * (np.sqrt(3) if outcomes.shape == "uniform" else BOUND_SDS)
    if isinstance(outcomes, Additive) and outcomes.correlation:
        # Units of a cluster share part of their noise, so each tells less (thesis eq. 2.32).
        sizes = network.cluster_sizes
        together = max(1.0, sizes @ sizes / network.units * arrivals / network.units)
        sd = sd * np.sqrt(1 + outcomes.correlation * (together - 1))
    features = None if offset.any() else effects.features
    return Problem(
        np.ones(len(gain)),
        "gaussian",
        noise_sd=sd,
        bound=top + offset,
        features=features,
        intercept=sign * effects.intercept,
        **shared,
    )


def _strength(network: Network) -> Floats:
    return np.bincount(network.owner, network.weight, network.units).astype(float)


def influence(links: Links, by_count: bool = False) -> Floats:
    """Each unit's column sum in the adjacency matrix, row-normalised unless `by_count`."""
    weight = links.weight if len(links.weight) else np.ones(len(links.me))
    if not by_count:
        weight = weight / links.strength[links.me]
    return np.bincount(links.other, weight, len(links.strength)).astype(float)


def separate(world: World, exposures: Exposures) -> Floats:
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
