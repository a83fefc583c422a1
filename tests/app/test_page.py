"""The page's components, as a notebook renders them."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from abm_bandits import Buyer, HawkerMarket, InputError

solara = pytest.importorskip("solara")
ipyvuetify = pytest.importorskip("ipyvuetify")

from abm_bandits import live_page  # noqa: E402
from abm_bandits.app import board as board_module  # noqa: E402
from abm_bandits.app.board import Board  # noqa: E402
from abm_bandits.app.race import Race  # noqa: E402
from abm_bandits.viz.lineup import Lineup  # noqa: E402


def test_mesas_buttons_play_a_copy_of_the_model_and_its_components_follow():
    from mesa.visualization.utils import update_counter

    @solara.component
    def Takings(model):
        update_counter.get()
        solara.Text(f"takings {model.total_reward}")

    model = HawkerMarket("ts-cm", rng=2)
    _, context = solara.render(
        solara.AppLayout(children=[live_page(model, ["ts-cm", "ts-g1"], components=[Takings])]),
        handle_error=False,
    )
    context.find(ipyvuetify.Btn, children=["Step"]).widget.click()
    assert model.day == 0
    model.step(), model.step()
    assert len(context.find(children=[f"takings {model.total_reward}"])) == 1
    context.find(ipyvuetify.Btn, children=["Reset"]).widget.click()
    assert len(context.find(children=["takings 0.0"])) == 1
    context.close()


def test_a_mistake_is_raised_before_any_page_is_shown():
    class Broken(Buyer, vectorized=True):
        def remember(self, offer, bought):
            raise KeyError("basket")

    with pytest.raises(InputError, match="basket"):
        live_page(HawkerMarket(agent=Broken))


def test_a_slow_browser_gets_the_latest_day_and_no_queue(monkeypatch):
    race, sent = Race(Lineup.of("policing-toy")), []
    board = Board(race, lambda: None)
    monkeypatch.setattr(board, "send", lambda message, buffers: sent.append(message["args"]))
    monkeypatch.setattr(board_module, "RESEND_SECONDS", 1e9)
    board.vue_opened(None)
    for _ in range(5):
        race.step(), board.show()
    board.vue_drawn(None)
    assert [(view["day"], scene is not None) for view, scene, _ in sent] == [
        (0, True),
        (5, False),
    ]


def test_play_waits_for_the_page_and_for_the_browser(monkeypatch):
    board = Board(Race(Lineup.of("policing-toy")), lambda: None)
    monkeypatch.setattr(board, "send", lambda message, buffers: None)
    monkeypatch.setattr(board_module, "RESEND_SECONDS", 1e9)
    monkeypatch.setattr(board_module, "WAIT_SECONDS", 0.01)
    board.vue_opened(None)
    with ThreadPoolExecutor(1) as play:
        assert play.submit(board.ready, 0).result()
        assert not play.submit(board.ready, 1).result()  # Not rendered.
        board.show(1)
        assert not play.submit(board.ready, 1).result()  # Behind a frame that is not drawn.
        assert board.ready(1)  # The Step button never waits.
        board.vue_drawn(None)
        assert play.submit(board.ready, 1).result()


def test_a_notebook_calls_nobody(tmp_path):
    script = """
        import os, threading
        os.environ.pop("PYTEST_CURRENT_TEST")  # Solara keeps quiet under pytest.
        import requests, solara, solara.checks
        from solara.components.applayout import _AppLayoutEmbed
        from abm_bandits import live_page

        calls = []
        requests.get = requests.post = lambda url, *a, **k: calls.append(url)
        solara.checks.JupyterCheck = lambda: calls.append("check") or solara.Text("")
        solara.render(_AppLayoutEmbed(children=[live_page("policing-toy")]), handle_error=False)
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(0.2)
        print(calls)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr
