"""The thesis's hawker study, against the same world in plain Mesa and in plain NumPy."""

import time
from collections.abc import Iterator
from statistics import mean, median

from baselines import PlainMarket, plain_mesa, plain_numpy
from measure import COMMAND, Row, cpu_seconds, in_turns, run_process

from abm_bandits import Arrivals, load_scenario, run_study

SCENARIO = load_scenario("hawker")
WORLD, DAYS = SCENARIO.world(), SCENARIO.study.days
CITY = (WORLD.network, WORLD.population.columns, Arrivals(WORLD.network, WORLD.arrivals).stratified)
PER_RUN = DAYS * WORLD.arrivals
BASELINE_RUNS = 4
TURNS = 5
LONG_RUNS = 4000
"""About a minute on one core."""


def mesa_runs() -> None:
    for seed in range(BASELINE_RUNS):
        plain_mesa(*CITY, DAYS, seed)


def numpy_runs() -> None:
    benchmarks = [optimum.arms for optimum in SCENARIO.model().optima.values()]
    for seed in range(BASELINE_RUNS):
        plain_numpy(*CITY, DAYS, seed, benchmarks)


def speed_up(what: str, turns: list[tuple[float, float]], target: float | None = None) -> Row:
    """Each turn has the seconds on one worker, then on two."""
    one, two = (median(own) for own in zip(*turns, strict=True))
    measured = f"{two:.1f} s against {one:.1f}"
    return Row(f"{what} on two workers, against one", measured, one / two, "x", target)


def worker_rows() -> Iterator[Row]:
    def seconds(runs: int, workers: int) -> float:
        start = time.perf_counter()
        run_study(SCENARIO, runs=runs, workers=workers, progress=False)
        return time.perf_counter() - start

    seconds(2, 1)
    for runs, turns, target in ((200, TURNS, 1), (LONG_RUNS, 3, 1.7)):
        times = [(seconds(runs, 1), seconds(runs, 2)) for _ in range(turns)]
        yield speed_up(f"`run_study` of {runs:,} runs", times, target)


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


def rows() -> Iterator[Row]:
    runs, learners = 200, len(SCENARIO.learners)
    ours, *baselines = in_turns(
        lambda: run_study(SCENARIO, runs=runs, workers=1, progress=False), mesa_runs, numpy_runs
    )
    ours *= 1e9 / (runs * learners * PER_RUN)
    mesa, numpy = (seconds * 1e9 / (BASELINE_RUNS * PER_RUN) for seconds in baselines)
    for name, cost, target in (("Mesa", mesa, 100), ("NumPy", numpy, 30)):
        measured = f"{ours:.1f} ns a decision against {cost:,.0f}"
        yield Row(
            f"Hawker study by `run_study`, against plain {name}", measured, cost / ours, "x", target
        )

    yield from worker_rows()
    yield from command_rows()

    ours_model, plain_model = SCENARIO.model("ts-cm"), PlainMarket(*CITY, rng=0)
    step, plain_step = in_turns(
        lambda: [ours_model.step() for _ in range(DAYS)],
        lambda: [plain_model.step() for _ in range(DAYS)],
    )
    measured = f"{step / DAYS * 1e6:.0f} µs a day against {plain_step / DAYS * 1e6:.0f}"
    yield Row("`HawkerMarket.step()`, against plain Mesa", measured, plain_step / step, "x", 5)

    for what, arguments, limit in (
        ("`--help`", ["--help"], 0.5),
        ("A 10-run study with its report", ["run", "hawker", "--runs", 10], 5),
    ):
        wall = median(run_process(*COMMAND, *arguments).wall for _ in range(5))
        yield Row(what, "", wall, "s", at_most=limit)
