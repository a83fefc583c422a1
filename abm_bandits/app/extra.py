"""The browser page's libraries are optional."""

from abm_bandits.core import extras

NEEDED = ("solara", "altair", "ipyvue", "ipyvuetify", "starlette", "uvicorn")


def require_extra() -> None:
    extras.require_extra("app", "the browser page", NEEDED)
