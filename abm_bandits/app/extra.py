"""Solara is optional, and by default it reports its use."""

from importlib.util import find_spec

from abm_bandits.core.errors import InputError

NEEDED = ("solara", "altair", "ipyvue", "ipyvuetify", "starlette", "uvicorn")


def require_extra() -> None:
    for missing in (name for name in NEEDED if find_spec(name) is None):
        raise InputError(
            f"the browser page needs {missing}; install the app extra, as in "
            "pip install '.[app]' in the project's folder"
        )


def silence_solara() -> None:
    """Turn off all of Solara's calls home. Its setting covers only the first of them."""
    import solara.checks
    from solara.server import settings, telemetry

    settings.telemetry.mixpanel_enable = False
    telemetry.jupyter_start = lambda: None  # It would ask a web service for this machine's address.
    solara.checks.should_perform_jupyter_check = lambda: False
    solara.checks.should_perform_solara_check = lambda: False
