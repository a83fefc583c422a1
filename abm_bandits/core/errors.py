"""Errors that are the user's to fix. The command line prints them as one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A setting, file or argument is wrong. The message names the cause."""


class BehaviorError(InputError):
    """A user's agent, learner or arrival class failed, or broke a rule of its interface."""


class Diverged(BaseException):
    """The learners of a block no longer meet the same units, so each needs a block of its own.

    It passes through users' hooks, so it is no `Exception`.
    """


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = list(known)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    if nearest:
        return InputError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    return InputError(f"unknown {what} {name!r}; choose from: {', '.join(choices) or '(none)'}")
