"""The browser page's libraries are optional."""

from importlib.util import find_spec

from abm_bandits.core.errors import InputError

NEEDED = ("solara", "altair", "ipyvue", "ipyvuetify", "starlette", "uvicorn")


def require_extra() -> None:
    for missing in (name for name in NEEDED if find_spec(name) is None):
        raise InputError(
            f"the browser page needs {missing}; install the app extra, as in "
            "pip install '.[app]' in the project's folder"
        )
