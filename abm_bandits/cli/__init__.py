"""The `abm-bandits` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import typer

from abm_bandits.cli import scenarios
from abm_bandits.errors import InputError

app = typer.Typer(
    help="Bandit learners acting on networked agents who affect each other.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(scenarios.describe)
app.command("list")(scenarios.list_names)
app.command()(scenarios.new)
for _name in ("run", "serve", "sweep", "reproduce", "advise", "notebooks"):
    if os.path.exists(f"{os.path.dirname(__file__)}/{_name}.py"):
        app.command()(getattr(__import__(f"abm_bandits.cli.{_name}", fromlist=[_name]), _name))


def main(arguments: Sequence[str] | None = None) -> None:
    """A user's mistake gets one line on stderr and exit status 2."""
    # Work is spread over processes, and idle BLAS threads only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting among the objects of Numba, pandas and matplotlib takes a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        status = app(arguments, prog_name="abm-bandits", standalone_mode=False)
    except (InputError, OSError) as error:
        status = _refuse(str(error))
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except Exception as error:
        if not hasattr(error, "format_message"):
            raise
        status = _refuse(error.format_message())
    sys.exit(status or 0)


def _refuse(message: str) -> int:
    if message.startswith("Usage:"):
        print(message)
    elif message:
        print(f"error: {' '.join(message.splitlines())}", file=sys.stderr)
    return 2
