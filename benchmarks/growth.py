"""A million buyers, and how each feature's time and memory grow with each size of its input.

`python benchmarks/growth.py` prints a table of the features. Give words to time only the features
whose names hold one, as in `python benchmarks/growth.py advise page`.
"""

import json
import math
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from large_network import write_edges
from measure import COMMAND, Row, cpu_seconds, in_turns, run_process
from run import print_table

import abm_bandits as ab
from abm_bandits import HawkerMarket, run_study
from abm_bandits.learners.registry import LearnerSpec

Work = Callable[[], object]
SIZES = {"units": 5000, "days": 100, "runs": 5, "clusters": 49, "arms": 8, "sellers": 2}
"""Each in turn is made ten times as large."""


def million() -> None:
    """Runs in a process of its own, so that its memory is its own."""
    HawkerMarket(rng=0).step()
    start = time.perf_counter()
    market = HawkerMarket(rng=0, network={"kind": "city", "size": 1_000_000})
    market.step()
    built = time.perf_counter() - start
    print(json.dumps([built, cpu_seconds(lambda: [market.step() for _ in range(20)]) / 20]))


def study(buyers: int, days: int, runs: int) -> None:
    settings = {"network.size": buyers}
    run_study("hawker", settings, days=days, runs=runs, workers=1, progress=False)


def rows() -> Iterator[Row]:
    usage = run_process(sys.executable, __file__, "--million")
    built, day = json.loads(usage.output)
    yield Row(
        "A million buyers: network, Mesa agents, optima and day 1", "", built, "s", at_most=8.3
    )
    yield Row("A million buyers: a day", "", day, "s", at_most=0.1)
    yield Row("A million buyers: memory", "", usage.peak_gb, "GB", at_most=3)

    for key, sizes in (
        ("buyers", {"buyers": 100_000, "days": 20, "runs": 1}),
        ("days", {"buyers": 900, "days": 500, "runs": 30}),
        ("runs", {"buyers": 900, "days": 500, "runs": 33}),
    ):
        larger = sizes | {key: 10 * sizes[key]}
        small, large = in_turns(partial(study, **sizes), partial(study, **larger), rounds=2)
        what = f"Time for {larger[key]:,} {key}, against {sizes[key]:,}"
        yield Row(what, f"{large:.1f} s against {small:.2f}", large / small, at_most=13)

    with tempfile.TemporaryDirectory() as folder:
        files = {units: Path(folder, f"{units}.csv") for units in (100_000, 1_000_000)}
        for units, file in files.items():
            write_edges(file, units, 5 * units, 0.9)
        describe = partial(run_process, *COMMAND, "describe", "hawker", "--network")
        turns = [[describe(file).cpu for file in files.values()] for _ in range(3)]
    small, large = np.median(turns, axis=0)
    what = "`describe` on an edge list of 1,000,000 units, against 100,000"
    yield Row(what, f"{large:.1f} s against {small:.1f}", large / small, at_most=13)

    command = [*COMMAND, "run", "hawker", "--days", 50, "--workers", 1, "--runs"]
    few, many = (run_process(*command, runs).peak_gb for runs in (1000, 10_000))
    yield Row(
        "Memory for 10,000 runs, against 1,000", f"{many:.2f} GB against {few:.2f}", many / few
    )


def scenario(name: str, sizes: dict[str, int], learners: Any = None) -> ab.Scenario:
    """A shipped scenario at these sizes. A unit has about as many links at any of them."""
    grid, arms = round(math.sqrt(sizes["clusters"])), sizes["arms"]
    scale = 2 * grid / math.sqrt(sizes["units"])
    table = ab.load_scenario(name).table
    world, study = dict(table["world"]), {"days": sizes["days"], "runs": sizes["runs"]}
    if "prices" in world:
        world["prices"] = np.linspace(world["prices"][0], world["prices"][-1], arms).tolist()
    for key in {"pushes", "costs", "direct", "spillover"} & set(world):
        world[key] = np.linspace(world[key][0], world[key][-1], arms).tolist()
    for key in {"nudges", "arm_names"} & set(world):
        world[key] = [f"arm {arm}" for arm in range(arms)]
    if "changes" in world:
        world["changes"] = [world["changes"][0] | {"day": sizes["days"] // 2}]
        if "spillover" in world["changes"][0]:
            world["changes"][0] |= {"over": 20, "spillover": np.linspace(6, 0, arms).tolist()}
    if "links" in world:
        world["links"] = "distance"
    if "stock" in world:
        world["stock"] = sizes["units"]
    if "sellers" in world:
        world["sellers"] = sizes["sellers"]
        learners = "+".join(["ts-cm", *[learners or "ts-cm"] * (sizes["sellers"] - 1)])
    network = {"kind": "city", "size": sizes["units"], "grid": grid, "link_scale": scale}
    parts = {"world": world, "network": network, "study": study}
    return ab.load_scenario(parts, learners=learners or "ts-cm")


def with_options(**options: Any) -> list[LearnerSpec]:
    return [LearnerSpec.parse("ts-cm").with_options(**options)]


def studying(name: str, learners: Any, sizes: dict[str, int]) -> Work:
    return lambda: run_study(scenario(name, sizes, learners), workers=1, progress=False)


def describing(name: str, sizes: dict[str, int]) -> Work:
    return lambda: ab.describe(scenario(name, sizes))


def stepping(name: str, sizes: dict[str, int]) -> Work:
    def work() -> None:
        model = scenario(name, sizes).model()
        for _ in range(sizes["days"]):
            model.step()

    return work


def reporting(name: str, sizes: dict[str, int]) -> Work:
    """The study with its files, figures and page, as the command `run` writes them."""

    def work() -> None:
        with tempfile.TemporaryDirectory() as folder:
            run_study(scenario(name, sizes), workers=1, progress=False, out=folder)

    return work


def serving(name: str, sizes: dict[str, int]) -> Work:
    """The server's part of the page, with a frame each day. `browser.py` times a real browser."""
    from abm_bandits.app import frames
    from abm_bandits.app.race import MAX_SELLERS, Race
    from abm_bandits.viz.lineup import Lineup

    def work() -> None:
        shown = sizes | {"sellers": min(sizes["sellers"], MAX_SELLERS)}
        race = Race(Lineup.of(scenario(name, shown)))
        frames.scene(race)
        for _ in range(sizes["days"]):
            race.step()
            frames.frame(race)
        assert not race.stopped, race.message

    return work


def designing(sizes: dict[str, int]) -> Work:
    floored = with_options(floor=0.3 / sizes["arms"])
    return lambda: ab.compare_designs(scenario("hawker", sizes, floored), progress=False)


def estimating(sizes: dict[str, int]) -> Work:
    results = run_study(scenario("hawker", sizes, "uniform-c1"), runs=1, workers=1, progress=False)
    log, network = results.history("uniform-c1"), results.scenario.world().network
    return lambda: str(ab.estimate_effects(log, network, "c1"))


def advising(sizes: dict[str, int]) -> Work:
    """Clusters are locations, arms are prices, and there is a product for each 1,000 units."""
    rng = np.random.default_rng(0)
    shape = 2 * sizes["days"], sizes["clusters"], sizes["units"] // 1000
    day, place, product = np.indices(shape).reshape(3, -1)
    price = rng.choice(np.linspace(8, 14, sizes["arms"]).round(2), len(day))
    mean = rng.lognormal(3, 0.4, shape[1:])[place, product] * (price / 10) ** -1.7
    log = pd.DataFrame({"day": day + 1, "location": place, "product": product, "price": price})
    return partial(ab.advise, log.assign(units=rng.poisson(mean * rng.gamma(20, 0.05, len(day)))))


def features() -> Iterator[tuple[str, Callable[[dict[str, int]], Work], set[str]]]:
    """Each one's name, how to make its work, and the sizes that mean nothing to it."""
    for name, learners in (
        ("hawker-shock", "pooled"),
        ("hawker-shock", "demand"),
        ("hawker-shock", with_options(restart=True)),
        ("hawker-seasons", with_options(window=20)),
        ("policing-displacement", "network"),
        ("hawker-commuters", "ts-cm"),
        ("hawker-churn", "ts-cm"),
        ("hawker-stock", "stock"),
        ("hawker-segments", "contextual"),
        ("vaccination", "ts-cm"),
        ("hawker-rivals", "ts-cm"),
        ("hawker-rivals", "undercut"),
    ):
        label = learners if isinstance(learners, str) else " ".join(learners[0].options)
        idle = {"sellers"} if name != "hawker-rivals" else set()
        yield f"study of {name}, {label}", partial(studying, name, learners), idle
    for name in ("hawker-shock", "hawker-commuters", "hawker-churn", "hawker-rivals"):
        idle = {"sellers"} if name != "hawker-rivals" else set()
        yield f"describe {name}", partial(describing, name), idle | {"runs"}
        yield f"model of {name}", partial(stepping, name), idle | {"runs"}
        yield f"page of {name}", partial(serving, name), idle | {"runs"}
        if name in ("hawker-shock", "hawker-rivals"):
            yield f"report of {name}", partial(reporting, name), idle
    yield "designs", designing, {"sellers"}
    yield "effects", estimating, {"sellers", "runs"}
    yield "advise", advising, {"sellers", "runs"}


def peak_bytes(work: Work) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def table(words: list[str]) -> Iterator[list[str]]:
    yield ["Time / memory at ten times the", "At first", *SIZES]
    for name, prepare, idle in features():
        if words and not any(word in name for word in words):
            continue
        small, cells = prepare(SIZES), []
        small()
        memory = peak_bytes(small)
        for key, size in SIZES.items():
            if key in idle:
                cells.append("")
                continue
            large = prepare(SIZES | {key: 10 * size})
            more = peak_bytes(large) / memory
            seconds, longer = cpu_seconds(small), cpu_seconds(large)
            cells.append(f"{longer / seconds:.1f} / {more:.1f}")
        yield [name, f"{seconds:.2f} s, {memory / 1e6:.0f} MB", *cells]


if __name__ == "__main__":
    million() if sys.argv[1:] == ["--million"] else print_table(table(sys.argv[1:]))
