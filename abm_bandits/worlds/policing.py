"""The policing world: chapters 2 and 3 of Hossain (2026)."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from abm_bandits.agents.neighborhood import Neighborhood
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import NonNegative, Probability
from abm_bandits.core.words import Words
from abm_bandits.engine.outcomes import Outcomes
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.networks.network import Network
from abm_bandits.worlds.effects import Effect, Effects, Prior
from abm_bandits.worlds.linear_means import LinearMeans
from abm_bandits.worlds.model import BanditModel


class Policing(LinearMeans):
    """The defaults are those of the thesis's switching case."""

    words = Words(
        unit="neighborhood",
        arm="strategy",
        premise="A strategy spills over to linked neighborhoods.",
    )
    default_network = {"kind": "geometric"}

    goal: Literal["maximize", "minimize"] = "minimize"
    direct: Effect = Field(
        [-5.2, -3.0, -1.0],
        title="Direct effects",
        description="Each strategy's effect where it is used",
    )
    spillover: Effect = Field(
        [6.2, 2.3, 0.0], title="Spillovers", description="Each strategy's effect next door"
    )
    spillover_by: Literal["share", "count"] = "share"
    baseline: Any = 0.0
    noise_variance: NonNegative | list[NonNegative] = 9.0
    correlation: Probability = 0.0

    def effects(self) -> Effects:
        direct, spillover = (
            Prior("world.direct", self.direct),
            Prior("world.spillover", self.spillover),
        )
        if direct.size != spillover.size:
            raise InputError(
                f"world.direct has {direct.size} arms but world.spillover has {spillover.size}"
            )
        return Effects(direct, spillover)

    def outcomes(self) -> Outcomes:
        return self._outcomes(correlation=self.correlation)

    def build(self, network: Network) -> BuiltWorld:
        world = self._build(network, ("g1", "c1", "full"), self.spillover_by == "count")
        aim = " The reward is the fall in crime." * (self.goal == "minimize")
        return replace(world, words=replace(self.words, premise=self.words.premise + aim))


class PolicingCity(BanditModel):
    """Police learn strategies across neighborhoods where crime spills over.

    >>> city = PolicingCity(learner="ts-g1", rng=1)
    >>> city.step()
    >>> len({neighborhood.arm for neighborhood in city.neighborhoods})
    1
    """

    Settings = Policing

    @property
    def neighborhoods(self) -> list[Neighborhood]:
        return self.units

    @property
    def police(self) -> Any:
        return self.controller
