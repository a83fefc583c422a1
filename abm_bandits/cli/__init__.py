"""The `abm-bandits` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import typer

from abm_bandits.cli import advise, effects, notebooks, reproduce, run, scenarios, serve, sweep
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage

app = typer.Typer(
    help="Bandit learners acting on networked agents who affect each other.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_announced = stage("Working")
app.command()(_announced(run.run))
app.command()(_announced(scenarios.describe))
app.command()(serve.serve)
app.command()(_announced(sweep.sweep))
app.command()(_announced(reproduce.reproduce))
app.command()(_announced(advise.advise))
app.command()(_announced(effects.effects))
app.command()(_announced(effects.designs))
app.command("list")(scenarios.list_names)
app.command()(_announced(scenarios.new))
app.command()(notebooks.notebooks)


def main(arguments: Sequence[str] | None = None) -> None:
    """A user's mistake gets one line on stderr and exit status 2."""
    # Work is spread over processes, and idle BLAS threads only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting among the objects of Numba, pandas and matplotlib takes a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows cannot encode every name.
        sys.stdout.reconfigure(errors="backslashreplace")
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
