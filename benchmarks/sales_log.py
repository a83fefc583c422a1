"""Time `abm-bandits advise` on logs of a million rows.

python benchmarks/sales_log.py
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

ROWS = 1_000_000


def made_up(kind, places, days, products=1):
    rng = np.random.default_rng(0)
    cell = np.arange(ROWS) * (products * places * days) // ROWS
    day, place, product = np.unravel_index(cell, (days, places, products))
    price = rng.choice([10, 12.5, 15], products * places * days)[cell]
    when = pd.Timestamp("2023-01-02") + pd.to_timedelta(day, "D")
    if kind == "till":
        when += pd.to_timedelta(rng.integers(86_400, size=ROWS), "s")
    log = pd.DataFrame({"day": when, "location": np.char.add("stall ", place.astype(str))})
    if products > 1:
        log["product"] = np.char.add("item ", product.astype(str))
    log["price"], chance = price, 1 / (1 + (price / 12) ** 4)
    if kind == "bought":
        return log.assign(bought=rng.binomial(1, chance))
    if kind == "offers":
        return log.assign(offers=80, sales=rng.binomial(80, chance))
    return log.assign(
        units=rng.poisson(80 * chance) if kind == "units" else 1 + rng.poisson(chance)
    )


def measure(*arguments):
    """Seconds by the clock and of CPU, and the peak memory in GB, sampled every 20 ms."""
    clock, cpu, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - clock, sum(os.times()[2:4]) - cpu, peak / 1e9


SHAPES = [
    ("units", 10, 1000, 100),
    ("units", 100, 100, 100),
    ("bought", 50, 365, 1),
    ("till", 50, 730, 1),
    ("units", 1000, 1000, 1),
]


def main():
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "sales.csv"))
        for shape in SHAPES:
            made_up(*shape).to_csv(path, index=False)
            found = measure("-m", "abm_bandits", "advise", path, "--out", folder)
            print(
                "{}, {} locations, {} days, {} products:".format(*shape),
                "{:.1f} s, {:.1f} s of CPU, {:.2f} GB".format(*found),
                flush=True,
            )


if __name__ == "__main__":
    main()
