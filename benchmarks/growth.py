"""A million buyers, and how time and memory grow with buyers, days and runs."""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial

from measure import COMMAND, Row, cpu_seconds, in_turns, run_process

from abm_bandits import HawkerMarket, run_study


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
    usage = run_process(sys.executable, __file__)
    built, day = json.loads(usage.output)
    yield Row(
        "A million buyers: network, Mesa agents, optima and day 1", "", built, "s", at_most=30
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

    command = [*COMMAND, "run", "hawker", "--days", 50, "--workers", 1, "--runs"]
    few, many = (run_process(*command, runs).peak_gb for runs in (1000, 10_000))
    yield Row(
        "Memory for 10,000 runs, against 1,000", f"{many:.2f} GB against {few:.2f}", many / few
    )


if __name__ == "__main__":
    million()
