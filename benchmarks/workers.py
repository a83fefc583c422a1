"""Two workers against one, and the whole command against plain Mesa."""

import time
from collections.abc import Iterator
from statistics import mean, median

from hawker import BASELINE_RUNS, PER_RUN, SCENARIO, mesa_runs
from measure import COMMAND, Row, cpu_seconds, run_process

from abm_bandits import run_study

TURNS = 3
LONG_RUNS = 4000
"""Enough for a study of over a minute on one worker."""


def speed_up(what: str, turns: list[tuple[float, float]], target: float | None = None) -> Row:
    """Each turn has the seconds on one worker, then on two."""
    one, two = (median(own) for own in zip(*turns, strict=True))
    measured = f"{two:.1f} s against {one:.1f}"
    return Row(f"{what} on two workers, against one", measured, one / two, "x", target)


def rows() -> Iterator[Row]:
    def seconds(runs: int, workers: int) -> float:
        start = time.perf_counter()
        run_study(SCENARIO, runs=runs, workers=workers, progress=False)
        return time.perf_counter() - start

    seconds(2, 1)
    for runs, turns, target in ((200, TURNS, 1), (LONG_RUNS, 3, 1.7)):
        times = [(seconds(runs, 1), seconds(runs, 2)) for _ in range(turns)]
        yield speed_up(f"`run_study` of {runs:,} runs", times, target)
    yield from command_rows()


def command_rows() -> Iterator[Row]:
    turns, baseline = [], 0.0
    for _ in range(TURNS):
        baseline += cpu_seconds(mesa_runs)
        alone = run_process(*COMMAND, "run", "hawker", "--workers", 1)
        baseline += cpu_seconds(mesa_runs)
        turns.append((alone, run_process(*COMMAND, "run", "hawker", "--workers", 2)))
    mesa = baseline * 1e9 / (2 * TURNS * BASELINE_RUNS * PER_RUN)
    decisions = SCENARIO.study.runs * len(SCENARIO.learners) * PER_RUN
    whole = mean(alone.cpu for alone, _ in turns) * 1e9 / decisions
    yield Row(
        "Hawker study by the command, with start-up and report, against plain Mesa",
        f"{whole:.1f} ns a decision against {mesa:,.0f}", mesa / whole, "x", 100,
    )  # fmt: skip
    yield speed_up("The command", [(one.wall, two.wall) for one, two in turns])
    peak = max(usage.peak_gb for turn in turns for usage in turn)
    yield Row("The command's largest process", "", peak, "GB", at_most=1)
