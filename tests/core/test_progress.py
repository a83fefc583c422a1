"""The line of progress. No test waits for a clock: each takes the looks itself."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import numba
import pytest

from abm_bandits import Seller, compare_designs, run_study, run_sweep
from abm_bandits.core import progress
from abm_bandits.core.progress import Bar, stage, under_way
from abm_bandits.studies.execution import progress as blocks_progress

SMALL = {"learners": "ts-g1", "days": 10, "runs": 4, "workers": 1}


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def lines(self):
        """What a screen would now show."""
        shown = []
        for line in self.getvalue().split("\n"):
            row = ""
            for part in line.split("\r"):
                row = part + row[len(part) :]
            shown.append(row.rstrip())
        return shown


def look():
    progress._line.get().look()
    return sys.stderr.lines()[-1]


@pytest.fixture
def terminal(monkeypatch):
    """Opens a terminal, in which every call counts as slow."""
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "repeating", lambda action: nullcontext())
    monkeypatch.delenv("ABM_BANDITS_PROGRESS", raising=False)

    def opened():
        screen = Terminal()
        monkeypatch.setattr(sys, "stderr", screen)
        monkeypatch.setattr(sys, "stdout", screen)
        return screen

    return opened


def test_the_innermost_stage_shows_and_is_erased(terminal):
    screen = terminal()
    with pytest.raises(KeyError), stage("Reading a long name"):
        with stage("Sorting"):
            assert look().startswith("Sorting [") and "name" not in look()
        assert look().startswith("Reading a long name [")
        raise KeyError
    assert screen.lines() == [""] and sys.stderr is sys.stdout is screen


def test_a_quick_call_shows_nothing(terminal, monkeypatch):
    screen = terminal()
    monkeypatch.setattr(progress, "DELAY", float("inf"))
    with stage("Reading"), stage(Bar("Playing", total=2, unit="runs")):
        look()
    assert screen.getvalue() == ""


def test_a_message_stands_alone(terminal):
    screen = terminal()
    with stage("Reading a long name"):
        print("half", end="")
        assert look() == "half"
        print(" and half")
        assert look().startswith("Reading")
        print("a warning", file=sys.stderr)
    assert screen.lines() == ["half and half", "a warning", ""]


def test_what_turns_it_off(terminal, monkeypatch):
    screen = terminal()
    run_study(progress=False, **SMALL)
    run_sweep("hawker", {"world.gamma": [0, 0.1]}, progress=False, **SMALL)
    compare_designs("hawker", learners="uniform-c1", runs=2, days=5, progress=False)
    with ThreadPoolExecutor() as pool:
        pool.submit(stage("Reading")(int)).result()
    monkeypatch.setenv("ABM_BANDITS_PROGRESS", "0")
    stage("Reading")(int)()
    assert screen.getvalue() == ""


def test_a_pipe_stays_clean(terminal, capsys):
    run_study(**SMALL)
    assert capsys.readouterr() == ("", "")


def test_a_function_can_take_the_line(terminal):
    screen, texts = terminal(), []
    with stage("Working", texts.append), stage("Sorting"):
        look()
    assert [text.split(" [")[0] for text in texts] == ["Working", "Sorting", ""]
    assert screen.getvalue() == ""


def test_a_notebook_keeps_only_the_finished_bar(terminal, monkeypatch):
    screen, outputs = terminal(), {}

    def publish(data, transient, **_):
        outputs[transient["display_id"]] = data

    screen.parent_header = {}
    monkeypatch.setattr("IPython.core.display_functions.publish_display_data", publish)
    monkeypatch.setattr("IPython.InteractiveShell.initialized", lambda: True)
    with stage("Checking"):
        with stage(bar := Bar("Playing", total=2, unit="runs")):
            look()
            bar.advance(2)
        look()
    kept, erased = outputs.values()
    assert "2/2 runs" in kept["text/plain"] and erased == {} and screen.getvalue() == ""


def test_a_name_is_only_text(terminal):
    terminal()
    with stage(Bar("[red]{bar}%s", total=2, unit="runs")):
        assert look().startswith("[red]{bar}%s ")


@pytest.mark.parametrize(("module", "said"), [("abm_bandits.loops", True), ("theirs", False)])
def test_it_says_when_our_own_loops_compile(terminal, module, said):
    def loop():
        return 1

    loop.__module__, screen = module, terminal()
    assert numba.njit(loop)() == 1
    assert ("Compiling for the first use" in screen.getvalue()) == said
    with stage("Reading"), stage(progress.COMPILING):
        assert look().startswith("Reading [") and look().endswith(", compiling]")
    assert screen.lines() == [""]


def test_a_bar_counts_each_part_once_and_never_goes_back():
    with stage(bar := Bar("", total=10, unit="runs", done=2)):
        with suppress(KeyError), under_way(4, lambda: 0.25, int):
            assert bar.reached() == 3
            raise KeyError
        for expected in (3, 5):
            with under_way(2, lambda: 0.5, int):
                assert bar.reached() == expected
        assert bar.reached() == 6
        bar.advance(4)
        assert bar.reached() == 6


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_study_s_bar_moves_within_a_block(terminal, vectorized):
    seen = []

    class Watching(Seller, vectorized=vectorized):
        def end_of_day(self, day):
            if bar := progress._bar(progress._line.get().stages):
                seen.append((bar.reached(), look()))

    screen = terminal()
    run_study("hawker", {"network.size": 45}, seller=Watching, block_size=4, **SMALL)
    reached = [share for share, _ in seen]
    assert reached == sorted(reached) and len(set(reached)) >= 10 and reached[-1] > 3.5
    assert any("2/4 runs, day " in text for _, text in seen)
    assert "4/4 runs" in screen.lines()[0] and screen.lines()[1:] == [""]


def test_a_worker_s_note_counts_until_its_block_does(tmp_path, monkeypatch):
    notes = []
    monkeypatch.setattr(blocks_progress, "repeating", lambda own: nullcontext(notes.append(own)))
    with blocks_progress.reporting(range(8), tmp_path / "0-0.npz"), under_way(8, lambda: 0.5, int):
        notes[0]()
    assert blocks_progress.reported(tmp_path) == 4
    blocks_progress.withdraw(tmp_path / "0-0.npz")
    assert blocks_progress.reported(tmp_path) == 0


WAITING = """
import sys
from abm_bandits.core import progress
progress.DELAY = 0
with progress.stage("Starting"), progress.stage("Waiting"):
    sys.stdin.read()
print("{}")
"""


def test_a_real_terminal_is_drawn_on_while_the_caller_is_busy():
    screen, device = pytest.importorskip("pty").openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": device}
    with subprocess.Popen([sys.executable, "-c", WAITING], **pipes) as child:
        os.close(device)
        shown = b""
        while b"Waiting [" not in shown:
            shown += os.read(screen, 100)
        assert child.communicate()[0] == b"{}\n"
    os.close(screen)
