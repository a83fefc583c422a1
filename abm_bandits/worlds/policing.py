"""The policing world: chapters 2 and 3 of Hossain (2026)."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from abm_bandits.agents.neighborhood import Neighborhood
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import NonNegative, Probability
from abm_bandits.engine.world import World
from abm_bandits.networks.network import Network
from abm_bandits.worlds.effects import Effect, Effects, Prior
from abm_bandits.worlds.linear_means import LinearMeansSettings
from abm_bandits.worlds.model import BanditModel


class PolicingSettings(LinearMeansSettings):
    """The defaults are those of the thesis's switching case."""

    default_network: ClassVar[Mapping[str, Any]] = {"kind": "geometric"}

    kind: Literal["policing"] = "policing"
    goal: Literal["maximize", "minimize"] = "minimize"
    direct: Effect = [-5.2, -3.0, -1.0]
    spillover: Effect = [6.2, 2.3, 0.0]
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

    def build(self, network: Network) -> World:
        return self.assemble(
            network,
            ("g1", "c1", "full"),
            baseline=self.baseline,
            by_count=self.spillover_by == "count",
            correlation=self.correlation,
        )


class PolicingCity(BanditModel):
    """Police learn strategies across neighborhoods where crime spills over.

    >>> city = PolicingCity(learner="ts-g1", rng=1)
    >>> city.step()
    >>> len({neighborhood.arm for neighborhood in city.neighborhoods})
    1
    """

    Settings = PolicingSettings

    @property
    def neighborhoods(self) -> list[Neighborhood]:
        return self.units

    @property
    def police(self) -> Any:
        return self.controller
