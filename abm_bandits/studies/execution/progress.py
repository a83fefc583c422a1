"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    title: str, done: int, total: int, shown: bool | None
) -> Iterator[Callable[[int], None]]:
    """A function to call with each number of runs finished. By default, only people see the bar."""
    in_notebook = hasattr(sys.stderr, "parent_header")
    if not (in_notebook or sys.stderr.isatty() if shown is None else shown) or done == total:
        yield lambda runs: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,}/{task.total:,} runs"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    # A notebook redraws a line of stderr as a terminal does, and that needs no widgets.
    console = Console(stderr=True, force_jupyter=False, force_terminal=in_notebook or None)
    with progress.Progress(
        *columns,
        console=console,
        refresh_per_second=2,
        speed_estimate_period=600,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        row = bar.add_task(title, total=total, completed=done)
        yield lambda runs: bar.advance(row, runs)
