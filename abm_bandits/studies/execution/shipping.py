"""Packing a scenario for a worker that has none of the user's files."""

import sys
from pathlib import Path
from types import ModuleType

import cloudpickle

from abm_bandits.config.scenario import Scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.usercode import is_library


def is_users(module: ModuleType) -> bool:
    """Whether a module is the user's own, so that a worker cannot be expected to have it."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return (
        isinstance(file, str)
        and file.endswith(".py")
        and module.__name__.partition(".")[0] not in ("abm_bandits", "mesa")
        and {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
        and not is_library(file)
    )


def users_modules() -> list[ModuleType]:
    loaded = list(sys.modules.items())
    return [module for name, module in loaded if is_users(module) and module.__name__ == name]


def pack(scenario: Scenario, modules: list[ModuleType]) -> bytes:
    """A pickle of the built world, with the code of `modules` in it and not just their names."""
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in already]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(scenario)
    except Exception as error:
        raise InputError(
            f"the scenario's classes use something that cannot be sent to a worker: {error}"
        ) from error
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
