"""The worlds by name, and how a study opens one."""

from collections.abc import Mapping
from typing import Any

from abm_bandits.core.errors import unknown
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.world import World
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.worlds.classic import ClassicBandit
from abm_bandits.worlds.hawker import HawkerMarket
from abm_bandits.worlds.model import BanditModel
from abm_bandits.worlds.policing import PolicingCity
from abm_bandits.worlds.settings import WorldSettings

MODELS: dict[str, type[BanditModel]] = {
    "hawker": HawkerMarket,
    "policing": PolicingCity,
    "classic": ClassicBandit,
}


def world_settings(table: Mapping[str, Any]) -> WorldSettings:
    """Check a scenario's `[world]` table."""
    kind = table.get("kind", "hawker")
    if not isinstance(kind, str) or kind not in MODELS:
        raise unknown("world.kind", kind, MODELS)
    return MODELS[kind].Settings.parse(table, "world.")


def open_run(world: World, learner: Any, seed: int, run: int) -> Simulation:
    """One learner in one run, with Mesa agents only if the world needs them."""
    if world.needs_agents:
        return MODELS[world.kind](learner, rng=seed, run=run, world=world).simulation
    return Simulation(world, [LearnerSpec.parse(learner)], seed, [run])
