"""The thesis's hawker study, against the same world in plain Mesa and in plain NumPy."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np
from baselines import PlainMarket, compiled_bernoulli, plain_mesa, plain_numpy
from measure import COMMAND, Row, in_turns, run_process

from abm_bandits import Arrivals, load_scenario, run_study

SCENARIO = load_scenario("hawker")
WORLD, DAYS = SCENARIO.world(), SCENARIO.study.days
CITY = (WORLD.network, WORLD.population.columns, Arrivals(WORLD.network, WORLD.arrivals).stratified)
PER_RUN = DAYS * WORLD.arrivals
BASELINE_RUNS, NUMPY_RUNS = 4, 100


def mesa_runs() -> None:
    for seed in range(BASELINE_RUNS):
        plain_mesa(*CITY, DAYS, seed)


def rows() -> Iterator[Row]:
    study = partial(run_study, SCENARIO, workers=1, progress=False)
    network, optima = WORLD.network, SCENARIO.model().optima.values()
    benchmarks = [best.arms[np.unique(network.cluster, return_index=True)[1]] for best in optima]
    eight, one, mesa, numpy = in_turns(
        partial(study, runs=250),
        partial(study, runs=1000, learners="ts-cm"),
        mesa_runs,
        partial(plain_numpy, *CITY, DAYS, NUMPY_RUNS, benchmarks),
    )
    mesa, numpy = mesa * 1e9 / (BASELINE_RUNS * PER_RUN), numpy * 1e9 / (NUMPY_RUNS * PER_RUN)
    for what, seconds, runs, targets in (
        ("eight learners", eight, 250 * len(SCENARIO.learners), (300, None)),
        ("`ts-cm` alone", one, 1000, (180, None)),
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
    yield Row("`HawkerMarket.step()`, against plain Mesa", measured, plain_step / step, "x", 15)

    classic = load_scenario("bernoulli", learners="ts-g1")
    size, rng = (classic.study.days, classic.study.runs), np.random.default_rng(0)
    ours, loop = in_turns(
        partial(run_study, classic, workers=1, progress=False),
        partial(compiled_bernoulli, rng, np.array([0.6, 0.2]), *size),
    )
    measured = (
        f"{ours * 1e9 / np.prod(size):.0f} ns a decision against {loop * 1e9 / np.prod(size):.0f}"
    )
    yield Row(
        "`bernoulli` with `ts-g1`, against a loop for just that", measured, loop / ours, "x", 1
    )

    for what, arguments, limit in (
        ("`--help`", ["--help"], 0.5),
        ("A 10-run study with its report", ["run", "hawker", "--runs", 10], 5),
    ):
        wall = median(run_process(*COMMAND, *arguments).wall for _ in range(5))
        yield Row(what, "", wall, "s", at_most=limit)
    waits = [compiling_seconds() for _ in range(3)]
    yield Row("What compiling adds to the first `run hawker`", "", median(waits), "s")


def compiling_seconds() -> float:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, second = (run_process(*COMMAND, "run", "hawker", env=environment) for _ in range(2))
    return first.wall - second.wall
