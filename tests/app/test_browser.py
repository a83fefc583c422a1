"""The real server in real Chromium. Any console error, or request beyond the server, fails."""

import contextlib
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest

from abm_bandits import load_scenario, run_study

pytest.importorskip("solara")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.browser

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

    def open_tab(server, query="", day=1):
        page = window.new_page()
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: check_address(request.url))
        page.on("websocket", lambda own: check_address(own.url))
        page.goto(server.url + query)
        return Tab(page, day)

    yield open_tab
    window.close()
    assert faults == []


class Tab:
    def __init__(self, page, day):
        self.page = page
        self.wait_for_day(day)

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
        """All canvases are painted, and nothing is cut off or reaches past the window's side."""
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 99)))")
        faults = self.page.evaluate(
            """[...document.querySelectorAll("html, body *")].filter(e => {
                const box = e.getBoundingClientRect();
                if (!box.width || e.matches("select, input")) return false;
                const cut = getComputedStyle(e).overflowX !== "visible"
                    && e.scrollWidth > e.clientWidth + 1;
                const blank = e.tagName === "CANVAS"
                    && !e.getContext("2d").getImageData(0, 0, e.width, e.height).data.some(Boolean);
                return cut || blank || box.right > innerWidth + 1;
            }).map(e => e.outerHTML.slice(0, 120))"""
        )
        assert faults == []

    def pixels(self, name):
        return self.part(name).evaluate("canvas => canvas.toDataURL()")


def go_through(tab, name, label, key, value):
    """Step, play, change a control and reset. Return the left model, two days after that."""
    scenario = load_scenario(name)
    tab.press("Step")
    tab.wait_for_day(2)
    tab.check_against(scenario)
    tab.check_layout()

    tab.page.get_by_role("slider", name="Play interval").press("Home")  # As fast as it goes.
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
    expect(first.page.get_by_role("alert")).to_contain_text("Prices needs numbers")
    expect(first.page.get_by_label("Prices")).to_have_attribute("aria-invalid", "true")
    expect(first.part("headline")).to_be_visible()
    first.press("Step")
    first.wait_for_day(2)
    first.type("Prices", "10, 12, 15")
    expect(first.page.get_by_role("alert")).to_have_count(0)
    first.page.get_by_label("Gamma").fill("0.7")  # Without Enter.
    assert pd.read_csv(first.download("History"))["day"].tolist() == [1, 2, 1, 2]
    first.type("Prices", "9, 11")
    first.wait_for_day(0)
    first.press("Back to its day 2")
    first.wait_for_day(2)
    first.check_against(load_scenario("hawker"))
    expect(first.page.get_by_label("Gamma")).to_have_value("0.1")

    second.page.bring_to_front()
    second.press("Step")
    second.wait_for_day(2)
    second.check_against(load_scenario("hawker"))
    second.click_agent()  # Its card must leave the prices in reach.
    second.press("Play it yourself")
    second.wait_for_day(0)
    second.page.get_by_label("Set all").select_option("1")
    second.page.locator("select[data-cluster='0']").select_option("2")
    second.page.get_by_label("Right learner").select_option("sd-cm")
    expect(second.part("side1")).to_contain_text("leader")
    second.press("100 days")
    second.wait_for_day(100)
    second.press("Play it yourself")
    second.press("Step")
    second.wait_for_day(101)
    by_hand = {"learners.you": {"use": "fixed", "price": [15] + [12] * 8}}
    second.check_against(load_scenario("hawker", by_hand), ["you", "sd-cm"])
    second.check_layout()


def test_an_intervention_outlasts_a_reload_and_replays_as_a_study(hawker, visit, tmp_path):
    tab = visit(hawker, "?left=sd-cm&right=ts-iid&run=1&study.days=12&day=5", day=5)
    tab.click_agent()
    for name, value, day in (("alpha", "-9", 6), ("gamma", "0.8", 7)):
        tab.page.get_by_label("What to change").select_option(name)
        tab.type("New value", value)
        expect(tab.page.get_by_label(f"Withdraw Day {day}: {name} {value}")).to_be_visible()
        tab.press("Step")
        tab.wait_for_day(day)
        tab.page.get_by_label("For whom").select_option("")
    assert tab.fact("alpha") == "-9"
    by_price = tab.pixels("map0")
    tab.page.get_by_label("Colour by").select_option(label="alpha")
    expect(tab.part("span")).to_contain_text("-9.00")
    tab.press("▶")
    tab.wait_for_day(12)
    expect(tab.page.get_by_role("button", name="▶")).to_be_disabled()
    assert tab.pixels("map0") != by_price

    day, *totals = tab.shown()
    file = shutil.copy(tab.download("Scenario"), tmp_path / "saved.toml")
    runs = run_study(file, runs=2, workers=1).runs.query("run == 1 and benchmark == 'g1'")
    assert runs["reward"].tolist() == totals
    tab.page.reload()
    tab.wait_for_day(12)
    assert tab.shown() == [day, *totals]


@pytest.mark.parametrize("width", [375, 1024, 1920])
def test_every_control_is_in_reach_at_any_width(hawker, visit, width):
    tab = visit(hawker, "?left=you&right=sd-cm&day=3&change=2:gamma::0.3", day=3)
    page = tab.page
    page.set_viewport_size({"width": width, "height": 700})
    tab.part("map0").press("ArrowUp")
    expect(tab.part("agent").first).to_be_visible()
    tab.part("shares").scroll_into_view_if_needed()
    for name in ("▶", "Step"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    if width < 1200:
        tab.press("Menu")
    expect(page.get_by_label("Gamma", exact=True)).to_be_visible()
    tab.check_layout()

    controls = page.locator(".abm :is(button, select, input, [tabindex]):visible")
    controls.first.focus()
    for control in controls.all():
        expect(control).to_be_focused()
        expect(control).to_have_accessible_name(re.compile(r"\w\w"))
        expect(control).to_be_in_viewport()
        page.keyboard.press("Tab")
    assert tab.shown()[0] == 3


def test_the_map_follows_buyers_who_move(visit, tmp_path):
    """Most residents work among the offices, and come home for the weekend."""
    dots = """canvas => {
        const { width, height } = canvas;
        const { data } = canvas.getContext("2d").getImageData(0, .35 * height, width, .3 * height);
        return data.filter((red, i) => i % 4 === 0 && data[i + 2] - red > 60).length;
    }"""
    with served(tmp_path, "hawker-commuters", "--learners", "you,you") as server:
        tab, painted = visit(server, day=0), []
        for day in range(1, 9):
            tab.press("Step")
            tab.wait_for_day(day)
            painted.append(tab.part("map0").evaluate(dots))
        assert max(painted[1:6]) < 0.6 * min(painted[0], *painted[6:])
        tab.page.close()


def test_the_visitor_plays_one_of_three_rivals(visit, tmp_path):
    with served(tmp_path, "--set", "world.sellers=3", "--learners", "ts-cm+you+match") as server:
        tab = visit(server, day=0)
        tab.page.get_by_label("Set all").select_option("1")
        tab.page.get_by_label("Seller 2 learner").select_option("undercut")
        tab.press("100 days")
        tab.wait_for_day(100)
        by_hand = {"learners.you": {"use": "fixed", "price": 12}}
        model = load_scenario("hawker", by_hand, sellers=3, learners="ts-cm+you+undercut").model()
        for _ in range(100):
            model.step()
        assert tab.shown() == [100, *model.total_rewards]
        tab.click_agent()
        for width in (1920, 1024, 375):
            tab.page.set_viewport_size({"width": width, "height": 800})
            tab.check_layout()
        tab.page.close()


def check_guard(netloc):
    for headers, status in (({}, 200), ({"Host": "other.test"}, 403), ({"Origin": "null"}, 403)):
        with contextlib.closing(http.client.HTTPConnection(netloc)) as connection:
            connection.request("GET", "/", headers=headers)
            assert connection.getresponse().status == status


def test_the_server_keeps_to_this_machine(hawker):
    for connection in psutil.Process(hawker.pid).net_connections():
        assert connection.laddr.ip == "127.0.0.1"
    check_guard(urlsplit(hawker.url).netloc)


def test_solaras_own_server_is_guarded_too(visit, tmp_path):
    (tmp_path / "script.py").write_text("import abm_bandits\npage = abm_bandits.live_page()\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --production --no-open --no-check-version"
    command = [sys.executable, "-m", "solara", "run", "script.py", *flags.split()]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not psutil.Process(server.pid).net_connections():
                time.sleep(0.2)
            server.url = f"http://127.0.0.1:{port}"
            check_guard(f"127.0.0.1:{port}")
            visit(server).page.close()
        finally:
            server.kill()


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
        expect(tab.page.locator(".abm-legend").first).to_contain_text(f"#1 {MARKUP}")
        tab.type("Gamma", MARKUP)
        expect(tab.page.locator(".abm-fault")).to_contain_text(MARKUP)
        assert tab.page.locator("img[src=x]").count() == 0
        tab.page.close()


HELD = """
import pathlib, time
from abm_bandits import Seller

class Held(Seller):
    def end_of_day(self, day):
        while pathlib.Path(__file__).with_name("hold").exists():
            time.sleep(0.01)
"""


def test_a_slow_answer_is_announced(visit, tmp_path):
    (tmp_path / "held.py").write_text(HELD)
    (tmp_path / "held.toml").write_text('[world]\nseller = "held:Held"\n[network]\nsize = 45')
    with served(tmp_path, tmp_path / "held.toml") as server:
        tab = visit(server)
        (tmp_path / "hold").touch()
        tab.press("Step")
        expect(tab.page.locator(".abm-busy")).to_contain_text("Working")
        (tmp_path / "hold").unlink()
        tab.wait_for_day(2)
        expect(tab.page.locator(".abm-busy")).to_have_count(0)
        tab.page.close()
