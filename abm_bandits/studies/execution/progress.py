"""Moving a study's bar within a block, at no cost for each day."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from abm_bandits.core.progress import Bar, repeating, stage, under_way
from abm_bandits.engine.simulation import Simulation

SUFFIX = ".reached"


def following(simulation: Simulation, days: int, parts: int = 1) -> AbstractContextManager[None]:
    """The bar follows one of the `parts` simulations that make up these runs."""

    def share() -> float:
        # A run of rivals is over once it has settled.
        over = simulation.controllers.market.resting.mean() if simulation.world.sellers else 0
        return over + (1 - over) * min(simulation.day / days, 1)

    return under_way(len(simulation.runs) / parts, share, lambda: simulation.day)


@contextmanager
def reporting(runs: range, block: Path) -> Iterator[None]:
    """In a worker: keep a note beside the block's file of how many runs' worth it has played."""
    bar = Bar("", total=len(runs), unit="runs")

    def note() -> None:
        with suppress(OSError):
            block.with_suffix(SUFFIX).write_text(str(bar.reached()), encoding="ascii")

    with stage(bar, shown=False), repeating(note):
        yield


def reported(scratch: Path) -> float:
    """The sum of the workers' notes."""
    total = 0.0
    with suppress(OSError, ValueError):  # A note may be half written, or just removed.
        for file in scratch.glob(f"*{SUFFIX}"):
            total += float(file.read_text(encoding="ascii"))
    return total


def withdraw(block: Path) -> None:
    with suppress(OSError):
        block.with_suffix(SUFFIX).unlink()
