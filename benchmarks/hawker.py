"""The thesis's hawker study, against the same world in plain Mesa and in plain NumPy."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from baselines import PlainMarket, plain_mesa, plain_numpy
from measure import COMMAND, Row, in_turns, run_process

from abm_bandits import Arrivals, load_scenario, run_study

SCENARIO = load_scenario("hawker")
WORLD, DAYS = SCENARIO.world(), SCENARIO.study.days
CITY = (WORLD.network, WORLD.population.columns, Arrivals(WORLD.network, WORLD.arrivals).stratified)
PER_RUN = DAYS * WORLD.arrivals
BASELINE_RUNS = 4


def mesa_runs() -> None:
    for seed in range(BASELINE_RUNS):
        plain_mesa(*CITY, DAYS, seed)


def numpy_runs() -> None:
    benchmarks = [optimum.arms for optimum in SCENARIO.model().optima.values()]
    for seed in range(BASELINE_RUNS):
        plain_numpy(*CITY, DAYS, seed, benchmarks)


def rows() -> Iterator[Row]:
    study = partial(run_study, SCENARIO, workers=1, progress=False)
    eight, one, *baselines = in_turns(
        partial(study, runs=250), partial(study, runs=1000, learners="ts-cm"), mesa_runs, numpy_runs
    )
    mesa, numpy = (seconds * 1e9 / (BASELINE_RUNS * PER_RUN) for seconds in baselines)
    for what, seconds, runs, targets in (
        ("eight learners", eight, 250 * len(SCENARIO.learners), (300, None)),
        ("`ts-cm` alone", one, 1000, (None, None)),
    ):
        ours = seconds * 1e9 / (runs * PER_RUN)
        for name, cost, target in zip(("Mesa", "NumPy"), (mesa, numpy), targets, strict=True):
            measured = f"{ours:.1f} ns a decision against {cost:,.0f}"
            title = f"Hawker study, {what}, against plain {name}"
            yield Row(title, measured, cost / ours, "x", target)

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
