"""How fast the browser page shows days, beside Mesa's stock grid view of the same model.

    python benchmarks/browser.py [--sizes 900 10000] [--seconds 4] [--rounds 3]

It needs the extras `app` and `dev`, and chromium on PATH. Server and browser share this machine.
A day counts as displayed only once the browser has painted it.
Both pages play at Mesa's shortest play interval. The exit status is 1 if a target is missed.
"""

import argparse
import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TARGETS = {900: 15, 10_000: 5}
LATE_DAY = 2000

STOCK_SERVER = """
import sys, threading, time, warnings
warnings.simplefilter("ignore")
from abm_bandits import HawkerMarket
from abm_bandits.app import server

def page():
    from mesa.visualization import SolaraViz, SpaceRenderer
    from mesa.visualization.components import AgentPortrayalStyle

    def portray(buyer):
        colors = {None: "lightgrey", 0: "navy", 1: "teal", 2: "orange"}
        return AgentPortrayalStyle(color=colors[buyer.arm], size=10)

    class Market(HawkerMarket):
        def __init__(self):
            super().__init__("ts-iid", rng=0, network={"kind": "city", "size": int(sys.argv[1])})

        def step(self):
            # If play starts before the click on it is rendered, Mesa's page never finishes a
            # picture. Timing starts at the first one, so this pause is not counted.
            if threading.current_thread() not in started:
                started.add(threading.current_thread())
                time.sleep(3)
            super().step()

    started = {threading.current_thread()}
    model = Market()
    renderer = SpaceRenderer(model, backend="matplotlib")
    if hasattr(renderer, "setup_agents"):
        renderer.setup_agents(portray).draw_agents()
    else:
        renderer.draw_agents(portray)
    model.step()
    return SolaraViz(model, renderer)

server.serve_page(server.listen("127.0.0.1", 0), page)
"""

# Each new picture is counted: the board marks each day it paints, and Mesa replaces an image.
COUNTER = """() => {
    window.painted = [];
    const note = () => window.painted.push(performance.now());
    new MutationObserver((changes) => {
        if (changes[0].oldValue !== changes[0].target.dataset.painted) note();
    }).observe(document.body, {
        subtree: true, attributeFilter: ["data-painted"], attributeOldValue: true,
    });
    document.addEventListener("load", (e) => e.target.tagName === "IMG" && note(), true);
}"""


@contextlib.contextmanager
def served(*arguments: str) -> Iterator[str]:
    command = [sys.executable, *arguments]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(folder)) as server,
    ):
        try:
            assert server.stdout is not None
            yield next(filter(None, (re.search(r"http://\S+", s) for s in server.stdout)))[0]
        finally:
            server.kill()


def visit(browser: Browser, url: str, picture: str) -> tuple[Page, float]:
    """A tab with an empty cache, and the seconds until its first picture."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(180_000)
    page.goto(url, wait_until="commit")
    seconds = page.wait_for_function(f"document.querySelector('{picture}') && performance.now()")
    page.evaluate(COUNTER)
    page.get_by_role("slider", name="Play Interval").press("Home")
    return page, seconds.json_value() / 1000


def rate(page: Page, seconds: float) -> float:
    """Pictures a second while playing, over this long and at least four pictures."""
    page.evaluate("window.painted = []")
    page.get_by_role("button", name="▶").click()
    enough = f"painted.length > 3 && painted.at(-1) - painted[0] > {1000 * seconds}"
    page.wait_for_function(enough, polling=250)
    times = page.evaluate("window.painted")
    page.get_by_role("button", name="❚❚").click()
    page.get_by_role("button", name="▶").wait_for()
    time.sleep(0.5)
    return 1000 * (len(times) - 1) / (times[-1] - times[0])


def reach(page: Page, day: int) -> None:
    page.wait_for_function(f"document.querySelector('.abm').dataset.painted >= {day}", polling=100)


def measure(browser: Browser, size: int, seconds: float, rounds: int) -> list[float]:
    """Medians of the first paint, the rates from day 10 and from the late day, and Mesa's rate."""
    settings = ["--set", f"network.size={size}", "--set", f"study.days={LATE_DAY}"]
    rows = []
    with (
        served("-m", "abm_bandits", "serve", "--port", "0", *settings) as ours,
        served("-c", STOCK_SERVER, str(size)) as stock,
    ):
        for _ in range(rounds):
            page, first_paint = visit(browser, ours, ".abm[data-painted]")
            for day in range(2, 11):
                page.get_by_role("button", name="Step").click()
                reach(page, day)
            early = rate(page, seconds)
            page.get_by_role("button", name=f"Day {LATE_DAY:,}").click()
            reach(page, LATE_DAY)
            late = rate(page, seconds)
            page.close()
            page, _ = visit(browser, stock, "img.widget-image")
            rows.append((first_paint, early, late, rate(page, seconds)))
            page.close()
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=list(TARGETS))
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    options, missed = parser.parse_args(), []
    print(f"{os.cpu_count()} cores; load average {psutil.getloadavg()[0]:.1f} at the start\n")
    print(f"| Agents | First paint, s | Days/s, day 10 | Day {LATE_DAY:,} | Mesa's view | Ratio |")
    print("| ---: " * 6 + "|")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for size in options.sizes:
            paint, early, late, stock = measure(browser, size, options.seconds, options.rounds)
            slower = min(early, late)
            figures = " | ".join(f"{x:.1f}" for x in (paint, early, late, stock, slower / stock))
            print(f"| {size:,} | {figures} |", flush=True)
            targets = {
                "first paint within 3 s": paint <= 3,
                "days a second": slower >= TARGETS.get(size, 0),
                "as fast late as early, within 15%": late >= 0.85 * early,
                "twice Mesa's view": slower >= 2 * stock,
            }
            missed += [f"{size:,} agents: {name}" for name, met in targets.items() if not met]
    print(f"\nLoad average {psutil.getloadavg()[0]:.1f} at the end, this benchmark's included.")
    print("Missed: " + "; ".join(missed) if missed else "All targets are met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
