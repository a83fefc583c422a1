"""The worlds by name, and how a study opens one."""

from pathlib import Path
from typing import Any

from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.usercode import load_class
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.worlds import settings
from abm_bandits.worlds.classic import ClassicBandit
from abm_bandits.worlds.hawker import HawkerMarket
from abm_bandits.worlds.model import BanditModel
from abm_bandits.worlds.policing import PolicingCity
from abm_bandits.worlds.vaccination import Vaccination

_MODELS = (HawkerMarket, PolicingCity, ClassicBandit)
KINDS: dict[str, type[settings.World]] = {
    settings.kind_of(world): world
    for world in (*(model.Settings for model in _MODELS), Vaccination)
}


def load_kind(kind: Any, folder: Path | None = None) -> Any:
    """The `World` class, or the user's class of Mesa model, that `world.kind` names."""
    if not isinstance(kind, type) and not (isinstance(kind, str) and ":" in kind):
        if not isinstance(kind, str) or kind not in KINDS:
            raise unknown("world.kind", kind, [*KINDS, "module:Class"])
        return KINDS[kind]
    cls: Any = load_class(kind, folder)
    if not issubclass(cls, settings.World | BanditModel):
        raise InputError(
            f"world.kind must be a subclass of abm_bandits.World, or of one of this package's Mesa "
            f"models, and {cls.__name__} is neither"
        )
    return cls.Settings if cls in (*_MODELS, BanditModel) else cls


def open_model(
    world: BuiltWorld, learner: Any, seed: int, run: int, **keywords: Any
) -> BanditModel:
    """The Mesa model of one learner in one run."""
    if world.own_model:
        return world.own_model.open(world, LearnerSpec.parse(learner), seed, run, **keywords)
    cls = next((own for own in _MODELS if isinstance(world.settings, own.Settings)), BanditModel)
    return cls(learner, rng=seed, run=run, world=world, **keywords)


def open_run(world: BuiltWorld, learner: Any, seed: int, run: int) -> Simulation:
    """One learner in one run, with Mesa agents only if the world needs them."""
    if world.needs_agents:
        return open_model(world, learner, seed, run).simulation
    return Simulation(world, [LearnerSpec.parse(learner)], seed, [run])
