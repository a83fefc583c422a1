"""Time `abm-bandits advise` on logs of a million rows, against pandas reading the same file.

python benchmarks/sales_log.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

ROWS = 1_000_000


def made_up(kind, places, days):
    rng = np.random.default_rng(0)
    cell = np.arange(ROWS) * (places * days) // ROWS
    day, place = np.divmod(cell, places)
    price = rng.choice([10, 12.5, 15], places * days)[cell]
    when = pd.Timestamp("2023-01-02") + pd.to_timedelta(day, "D")
    if kind == "till":
        when += pd.to_timedelta(rng.integers(86_400, size=ROWS), "s")
    log = pd.DataFrame({"day": when, "location": np.char.add("stall ", place.astype(str))})
    log["price"], chance = price, 1 / (1 + (price / 12) ** 4)
    if kind == "bought":
        return log.assign(bought=rng.binomial(1, chance))
    if kind == "offers":
        return log.assign(offers=80, sales=rng.binomial(80, chance))
    return log.assign(
        units=rng.poisson(80 * chance) if kind == "units" else 1 + rng.poisson(chance)
    )


def seconds(*arguments):
    """The best of three, on the clock and in CPU time (which Windows does not report)."""
    times = []
    for _ in range(3):
        clock, cpu = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        times.append((time.perf_counter() - clock, sum(os.times()[2:4]) - cpu))
    return np.min(times, axis=0)


def main():
    shapes = [("bought", 50, 365), ("till", 50, 730), ("offers", 1000, 1000), ("units", 1000, 1000)]
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "sales.csv"))
        for kind, places, days in shapes:
            made_up(kind, places, days).to_csv(path, index=False)
            clock, cpu = seconds("-m", "abm_bandits", "advise", path, "--out", folder)
            reading = seconds("-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", path)
            print(
                f"{kind}, {places} locations, {days} days: {clock:.1f} s, {cpu:.1f} s of CPU, "
                f"{clock / reading[0]:.1f} times pandas.read_csv",
                flush=True,
            )


if __name__ == "__main__":
    main()
