"""The real server in real Chromium. Any console error, or request beyond the server, fails."""

import contextlib
import http.client
import os
import re
import shutil
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest

from abm_bandits import load_scenario

pytest.importorskip("solara")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 120_000
"""Milliseconds. A learner's first use compiles it."""
MARKUP = "<img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS)


@contextlib.contextmanager
def served(folder, *arguments):
    command = [sys.executable, "-m", "abm_bandits", "serve", *arguments, "--port", "0"]
    log = folder / "stderr.txt"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
    ):
        try:
            found = next(filter(None, (re.search(r"http://\S+", s) for s in server.stdout)), None)
            assert found, log.read_text()
            server.url = found[0]
            yield server
            assert log.read_text() == ""
        finally:
            server.kill()


@pytest.fixture(scope="module")
def hawker(tmp_path_factory):
    with served(tmp_path_factory.mktemp("hawker")) as server:
        yield server


@pytest.fixture
def visit(browser):
    """Opens tabs of one window, which share their cookies."""
    window, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []
    window.set_default_timeout(PATIENCE)

    def check_address(url):
        if urlsplit(url).scheme not in ("data", "blob") and urlsplit(url).hostname != "127.0.0.1":
            faults.append(url)

    def open_tab(server):
        page = window.new_page()
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: check_address(request.url))
        page.on("websocket", lambda socket: check_address(socket.url))
        page.goto(server.url)
        return Tab(page)

    yield open_tab
    window.close()
    assert faults == []


class Tab:
    def __init__(self, page):
        self.page = page
        self.wait_for_day(1)

    def part(self, name):
        return self.page.locator(f"[data-is={name}]")

    def press(self, label):
        self.page.get_by_role("button", name=label).click()

    def type(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")

    def wait_for_day(self, day):
        expect(self.page.locator(".abm")).to_have_attribute("data-painted", str(day))

    def shown(self):
        """The day and both totals, all of one frame."""
        texts = self.page.locator("[data-is=day], [data-is=total]").all_inner_texts()
        return [float(text.replace(",", "").replace("\N{MINUS SIGN}", "-")) for text in texts]

    def check_against(self, scenario, learners=("ts-iid", "ts-g1"), run=0):
        """Assert that the totals are those of plain models, and return the left one."""
        day, *totals = self.shown()
        models = [scenario.model(learner, run) for learner in learners]
        for model, total in zip(models, totals, strict=True):
            for _ in range(int(day)):
                model.step()
            assert total == pytest.approx(model.total_reward, abs=0.5)
        return models[0]

    def click_agent(self):
        """Click the middle of the left map, and return the id of the agent that is shown."""
        self.part("map0").click()
        name = self.part("agent").first.locator("h3 span").get_attribute("title")
        return name.partition(" ")[2]

    def fact(self, name):
        row = self.part("agent").first.locator("dl > div").filter(has_text=re.compile(f"^{name}"))
        return row.locator("dd").inner_text().replace("\N{MINUS SIGN}", "-")

    def download(self, label):
        with self.page.expect_download() as started:
            self.press(label)
        return started.value.path()

    def check_layout(self):
        """All canvases are painted, and nothing is clipped or off the screen."""
        faults = self.page.evaluate(
            """parts => [...document.querySelectorAll(parts)].filter(e => {
                const box = e.getBoundingClientRect();
                if (!box.width) return false;
                const limit = e.closest(".v-navigation-drawer")?.offsetWidth ?? innerWidth;
                const cut = getComputedStyle(e).overflowX !== "visible" && e.tagName !== "SELECT"
                    && (e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1);
                const blank = e.tagName === "CANVAS"
                    && !e.getContext("2d").getImageData(0, 0, e.width, e.height).data.some(Boolean);
                return cut || blank || box.right > limit + 1 || box.bottom > innerHeight + 1;
            }).map(e => e.outerHTML.slice(0, 120))""",
            ".abm *, .v-navigation-drawer button",
        )
        assert faults == []


def go_through(tab, name, label, key, value):
    """Step, play, change a control and reset. Return the left model, two days after that."""
    scenario = load_scenario(name)
    tab.press("Step")
    tab.wait_for_day(2)
    tab.check_against(scenario)
    tab.check_layout()

    tab.page.get_by_role("slider", name="Play Interval").press("Home")  # As fast as it goes.
    tab.press("▶")
    tab.page.wait_for_function("document.querySelector('.abm').dataset.painted >= 20")
    tab.check_against(scenario)
    tab.press("Reset")  # While it plays.
    tab.wait_for_day(0)
    time.sleep(0.5)
    assert tab.shown() == [0, 0, 0]

    tab.press("100 days")
    tab.wait_for_day(100)
    tab.check_against(scenario)
    tab.page.set_viewport_size({"width": 1920, "height": 1080})

    tab.type(label, str(value))
    tab.wait_for_day(0)
    tab.press("Step")
    tab.wait_for_day(1)
    tab.type("Run", "3")
    tab.wait_for_day(0)
    tab.press("Step")
    tab.wait_for_day(1)
    tab.check_layout()
    return tab.check_against(scenario.with_settings({key: value}), run=3)


def test_the_hawker_world(hawker, visit):
    tab = visit(hawker)
    model = go_through(tab, "hawker", "Arrivals", "world.arrivals", 900)
    buyer = model.buyers[int(tab.click_agent()) - 1]
    assert abs(buyer.position - 1.5).max() < 0.1
    assert float(tab.fact("alpha")) == pytest.approx(buyer.alpha, rel=1e-3)
    assert float(tab.fact("Price")) == buyer.price
    assert tab.fact("Chance of buying") == f"{model.latest_of(buyer.unit, 'mean'):.1%}"
    tab.check_layout()

    for day in (1, 2):
        history = pd.read_csv(tab.download("History"))
        assert history["day"].tolist() == [*range(1, day + 1)] * 2
        assert history["revenue"][0] == model.revenue
        tab.press("Step")
        tab.wait_for_day(day + 1)
    assert "arrivals = 900" in tab.download("Scenario").read_text(encoding="utf-8")


def test_the_policing_world(visit, tmp_path):
    with served(tmp_path, "policing-switching") as server:
        tab = visit(server)
        model = go_through(tab, "policing-switching", "Link radius", "network.radius", 2.5)
        unit = model.units[int(tab.click_agent()) - 1]
        assert float(tab.fact("Outcome")) == pytest.approx(unit.outcome, abs=0.005)
        tab.page.close()


def test_tabs_are_apart_and_outlive_a_bad_value(hawker, visit):
    first, second = visit(hawker), visit(hawker)
    first.page.bring_to_front()
    first.type("Prices", "10, twelve")
    expect(first.page.locator(".abm-message")).to_contain_text("Prices needs numbers")
    first.press("Step")
    first.wait_for_day(2)
    first.type("Prices", "9, 11")
    first.wait_for_day(0)
    expect(first.page.locator(".abm-message")).to_have_count(0)

    second.page.bring_to_front()
    second.press("Step")
    second.wait_for_day(2)
    second.check_against(load_scenario("hawker"))
    second.press("Play it yourself")
    second.wait_for_day(0)
    second.page.get_by_label("Set all").select_option("1")
    second.page.locator("select[data-cluster='0']").select_option("2")
    second.page.get_by_label("Right learner").select_option("sd-cm")
    expect(second.part("side1")).to_contain_text("leader")
    second.press("100 days")
    second.wait_for_day(100)
    by_hand = {"learners.you": {"use": "fixed", "price": [15] + [12] * 8}}
    second.check_against(load_scenario("hawker", by_hand), ["you", "sd-cm"])
    second.check_layout()


def test_the_server_keeps_to_this_machine(hawker):
    address = urlsplit(hawker.url)
    for connection in psutil.Process(hawker.pid).net_connections():
        assert connection.laddr.ip == "127.0.0.1"
    for host, status in ((address.netloc, 200), ("other.test", 403)):
        with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
            connection.request("GET", "/", headers={"Host": host})
            assert connection.getresponse().status == status


def test_a_users_own_world_with_names_that_look_like_markup(visit, tmp_path):
    files = {
        "links.csv": f"source,target\na,{MARKUP}\n{MARKUP},c\n",
        "nodes.csv": f"id,x,y,cluster\na,0,0,north\n{MARKUP},1,1,{MARKUP}\nc,2,2,north\n",
        "town_buyers.py": (
            "from abm_bandits import Buyer\n"
            "class Regular(Buyer):\n"
            "    def remember(self, offer, bought):\n"
            "        self.visits = getattr(self, 'visits', 0) + 1\n"
        ),
        "town.toml": (
            '[world]\nagent = "town_buyers:Regular"\narrivals = 3\n'
            '[network]\nsource = "links.csv"\nnodes = "nodes.csv"\nclusters = "cluster"\n'
            f'[study]\nlearners = ["{MARKUP}", "ts-g1"]\n[learners."{MARKUP}"]\nuse = "ts-cm"\n'
        ),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    with served(tmp_path, str(tmp_path / "town.toml")) as server:
        tab = visit(server)
        tab.press("Step")
        tab.wait_for_day(2)
        tab.check_against(load_scenario(tmp_path / "town.toml"), [MARKUP, "ts-g1"])
        assert tab.click_agent() == MARKUP
        assert tab.fact("visits") == "2"
        expect(tab.page.locator(".abm-charts")).to_contain_text("carries state from day to day")
        expect(tab.page.locator(".abm-charts")).to_contain_text(MARKUP)
        tab.type("Gamma", MARKUP)
        expect(tab.page.locator(".abm-message")).to_contain_text(MARKUP)
        assert tab.page.locator("img[src=x]").count() == 0
        tab.page.close()
