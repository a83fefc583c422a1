"""The libraries that only some features need."""

from collections.abc import Iterable
from importlib.util import find_spec

from abm_bandits.core.errors import InputError


def require_extra(extra: str, feature: str, libraries: Iterable[str]) -> None:
    for missing in (name for name in libraries if find_spec(name) is None):
        raise InputError(
            f"{feature} needs {missing}; install the {extra} extra, as in "
            f"pip install '.[{extra}]' in the project's folder"
        )
