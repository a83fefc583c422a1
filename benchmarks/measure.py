"""Timing for the benchmarks. Sides take turns, so a machine's drifting speed cancels in a ratio."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil

COMMAND = [sys.executable, "-m", "abm_bandits"]


class Row(NamedTuple):
    what: str
    measured: str
    """The times or sizes behind the figure."""
    figure: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None

    def cells(self) -> list[str]:
        low, high = self.at_least, self.at_most
        target = f">= {low:g}" if low else f"<= {high:g}" if high else ""
        met = (low or self.figure) <= self.figure <= (high or self.figure)
        figure = f"{self.figure:,.0f}" if self.figure >= 100 else f"{self.figure:.3g}"
        verdict = ("met" if met else "MISSED") if target else ""
        return [self.what, self.measured, f"{figure} {self.unit}", target, verdict]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def in_turns(*sides: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each side's median CPU seconds for one call, after a call to warm up."""
    for work in sides:
        work()
    times = [[cpu_seconds(work) for work in sides] for _ in range(rounds)]
    return [median(own) for own in zip(*times, strict=True)]


class Usage(NamedTuple):
    wall: float
    cpu: float
    """Of the process and its workers."""
    peak_gb: float
    """Of the largest of them."""
    output: str


def run_process(*command: object, env: dict[str, str] | None = None) -> Usage:
    """Run a command in an empty folder, and watch it and its workers."""
    cpu: dict[int, float] = {}
    peak = 0
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command], cwd=folder, env=env, stdout=output
        )
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for member in (watched, *watched.children(recursive=True)):
                    cpu[member.pid] = sum(member.cpu_times()[:2])
                    peak = max(peak, member.memory_info().rss)
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=0.1)
        wall = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Usage(wall, sum(cpu.values()), peak / 1e9, output.read())
