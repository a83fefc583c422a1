"""What the policing and classic worlds share: the linear-in-means model and its exact optima."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from abm_bandits.agents.controllers import Police
from abm_bandits.agents.neighborhood import Neighborhood
from abm_bandits.agents.runtime.population import Population
from abm_bandits.core.arrays import ARM, Floats
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import NonNegative
from abm_bandits.engine.outcomes import Additive, Bernoulli, Outcomes
from abm_bandits.engine.world import ArmTables, Optimum, World
from abm_bandits.learners.problem import Problem
from abm_bandits.networks.network import Network
from abm_bandits.worlds.effects import Effects
from abm_bandits.worlds.settings import Class, WorldSettings, ask_each_arm, subclass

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
        police = subclass(self.police, Police)
        gain = np.full(arms, 1.0 if self.goal == "maximize" else -1.0)
        offset = 0.0 - ask_each_arm(police, self.police_options, "cost", range(arms))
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
            controller=police,
            controller_options=self.police_options,
            scopes=scopes if linear else scopes[:2],
            solve=separate if linear else None,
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


def influence(network: Network, by_count: bool = False) -> Floats:
    """Each unit's column sum in the adjacency matrix, row-normalised unless `by_count`."""
    weight = np.ones(len(network.neighbor)) if network.weight is None else network.weight
    if not by_count:
        weight = weight / _strength(network)[network.owner]
    return np.bincount(network.neighbor, weight, network.units).astype(float)


def separate(world: World, by_arm: ArmTables, baseline: Floats) -> dict[str, Optimum]:
    """The summed mean is a sum over units j of direct[k_j] + spillover[k_j] * influence_j.

    So each unit's arm can be chosen on its own, also where links cross clusters.
    """
    network, arms = world.network, np.arange(world.arms)
    reach = influence(network, world.constants["by_count"])
    outcome = baseline[:, None] + by_arm["direct"] + reach[:, None] * by_arm["spillover"]
    # Clipping is not linear, but only a classic world clips, and its unit has no neighbours.
    worth = world.rewards(arms, world.outcomes.means(outcome, arms))
    by_cluster = np.zeros((network.clusters, world.arms))
    np.add.at(by_cluster, network.cluster, worth)
    best = {
        "g1": np.full(network.units, worth.sum(axis=0).argmax()),
        "c1": by_cluster.argmax(axis=1)[network.cluster],
        "full": worth.argmax(axis=1),
    }
    units = np.arange(network.units)
    return {
        name: Optimum(best[name].astype(ARM), float(worth[units, best[name]].mean()), True)
        for name in world.scopes
    }
