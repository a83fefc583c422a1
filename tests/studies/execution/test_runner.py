import gc
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from types import SimpleNamespace

import nbformat
import numpy as np
import psutil
import pytest
from nbclient import NotebookClient
from pandas.testing import assert_frame_equal

from abm_bandits import BehaviorError, Buyer, InputError, Policy, load_scenario, run_study
from abm_bandits.core import progress
from abm_bandits.studies.execution import local, planning
from abm_bandits.studies.execution.planning import Job, Task
from abm_bandits.studies.execution.workers import open_worker
from abm_bandits.studies.results.tables import TABLES

SMALL = {"settings": {"network.size": 90}, "days": 12, "runs": 7, "learners": "ts-cm,sd-iid"}

# A small study would be over before a worker had started. This makes the parent wait for one.
PATIENT_PARENT = """
import time
from abm_bandits.studies.execution import local, planning

returned = []

def wait_for_a_worker(share, following=local._Share.next):
    while not returned and not share.failures and len(share.waiting) > 1 and share.sent:
        time.sleep(0.02)
        if not share.returned.empty():
            returned.append(following(share))
            return returned[0]
    return following(share)

def note_sending(share, scenarios, send=local._Share.send):
    share.sent = send(share, scenarios)
    return share.sent

planning.START_SECONDS = 1e-9
local._Share.next, local._Share.send, local._Share.sent = wait_for_a_worker, note_sending, False
"""

OWN_CLASSES = """
import numpy as np
import abm_bandits as ab

def envy(offer):
    return offer.neighbor_mean(lambda me, other: np.maximum(me.price - other.price, 0))

class Envious(ab.Buyer, vectorized=True):
    spite = ab.Trait(0.7)
    def utility(self, offer):
        return super().utility(offer) - self.spite * envy(offer)

class Moody(ab.Buyer):
    def utility(self, offer):
        return super().utility(offer) + (1 if self.alpha > 0 else -1)

class Dice(ab.Policy):
    def choose(self, decisions):
        return self.rng.integers(self.arms, size=decisions)
    def update(self, arms, rewards):
        pass
"""

COMPARISON = """
keys = dict(agent={Envious: 1, Moody: 1}, learners=["ts-cm", (Dice, "c1")], days=5, runs=4)
keys["settings"] = {"network.size": 45, "world.regret": False}
two = ab.run_study(workers=2, block_size=1, progress=None, **keys)
assert returned[0][1]
assert two.runs.equals(ab.run_study(workers=1, **keys).runs)
"""


def assert_same(first, second):
    for name in TABLES:
        assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def children():
    """Every process below this one, but those in which Python tracks its semaphores."""
    found = psutil.Process().children(recursive=True)
    return {p for p in found if p.status() != "zombie" and "tracker" not in " ".join(p.cmdline())}


@pytest.fixture
def workers(monkeypatch):
    """The first task, which is always a worker's, and whether the worker finished it."""
    for owner, name in (planning, "START_SECONDS"), (local._Share, "next"), (local._Share, "send"):
        monkeypatch.setattr(owner, name, getattr(owner, name))
    before, names = children(), {}
    exec(PATIENT_PARENT, names)
    yield names["returned"]
    assert children() <= before


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hawker", SMALL),
        ("hawker", SMALL | {"redraw_network": True}),
        ("policing-toy", {"days": 12, "runs": 7, "learners": "ts-iid,ucb-cm"}),
        ("bayesian", {"days": 12, "runs": 7, "learners": "ts-g1"}),
    ],
)
def test_block_size_changes_nothing(name, keys):
    whole = run_study(name, **keys)
    for size in (1, 3):
        assert_same(whole, run_study(name, block_size=size, **keys))


def test_other_learners_and_later_runs_change_nothing():
    both = run_study(**SMALL).runs.query("learner == 'sd-iid' and run < 3")
    alone = run_study(**SMALL | {"learners": "sd-iid", "runs": 3}).runs
    assert_frame_equal(both.reset_index(drop=True), alone, check_exact=True)


def test_workers_change_nothing_and_need_no_file(tmp_path, workers, monkeypatch):
    (tmp_path / "runner_buyers.py").write_text(OWN_CLASSES)
    (tmp_path / "own.toml").write_text('[world]\nagent = "runner_buyers:Envious"')
    scenario = load_scenario(
        tmp_path / "own.toml", **SMALL | {"learners": "ts-cm,runner_buyers:Dice-c1"}
    )
    (tmp_path / "runner_buyers.py").unlink()
    alone, here, run_block = run_study(scenario, workers=1), [], local.run_block
    monkeypatch.setattr(local, "run_block", lambda s, runs: here.extend(runs) or run_block(s, runs))
    assert_same(alone, run_study(scenario, workers=2, block_size=2))
    assert workers[0][1]
    assert 0 not in here


def test_a_script_needs_no_main_guard(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")  # Its workers have one thread, and it has more.
    (tmp_path / "study.py").write_text(PATIENT_PARENT + OWN_CLASSES + COMPARISON + "print('once')")
    done = subprocess.run([sys.executable, tmp_path / "study.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n", "")


def test_a_notebook_has_workers_and_a_bar(tmp_path):
    at_once = "from abm_bandits.core import progress\nprogress.DELAY = 0"
    codes = PATIENT_PARENT + at_once, OWN_CLASSES, COMPARISON
    cells = [nbformat.v4.new_code_cell(code) for code in codes]
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("4/4 runs" in own.data.get("text/plain", "") for own in notebook.cells[2].outputs)


def test_the_bar_does_not_count_the_days_that_test_a_worker(workers, monkeypatch):
    reached, take = [], local._Share.next

    def noting(share):
        reached.append(progress._line.get().stages[-1].here())
        return take(share)

    monkeypatch.setattr(local._Share, "next", noting)
    run_study(workers=2, block_size=2, **SMALL)
    assert workers[0][1] and reached == [0] * 4


class Late(Buyer, vectorized=True):
    def remember(self, offer, bought):
        assert offer.day < 9, "too late"


def test_an_error_in_a_workers_block_names_the_line_run_and_day(workers, tmp_path):
    with pytest.raises(BehaviorError) as caught:
        run_study(agent=Late, workers=2, block_size=2, out=tmp_path, **SMALL)
    message = str(caught.value)
    assert "day 9; " in message and "(run " in message and "test_runner.py, line" in message
    assert "assert offer.day < 9" in message
    assert workers == [(Task(0, range(2)), False)]


def test_a_killed_workers_block_is_run_again(workers):
    parent = os.getpid()

    class Fatal(Buyer, vectorized=True):
        def utility(self, offer):
            if os.getpid() != parent and offer.day > 5:
                os._exit(9)
            return super().utility(offer)

    with pytest.warns(UserWarning, match="a worker stopped"):
        survived = run_study(agent=Fatal, workers=2, block_size=2, **SMALL)
    assert_same(run_study(workers=1, **SMALL), survived)
    assert workers == [(Task(0, range(2)), False)]


def test_a_worker_that_plays_another_world_gets_no_runs(workers, monkeypatch):
    class Patched(Buyer, vectorized=True):
        def utility(self, offer):
            return super().utility(offer) + getattr(np, "bonus", 0)

    monkeypatch.setattr(np, "bonus", -1e3, raising=False)
    with pytest.warns(UserWarning, match="other numbers"):
        results = run_study(agent=Patched, workers=2, block_size=2, **SMALL)
    assert not workers and not results.runs["reward"].any()


ENDLESS = ["run", "hawker", "--set", "network.size=90", "--learners", "ts-cm", "--workers", "2"]


@pytest.mark.skipif(sys.platform == "win32", reason="signals a group of processes")
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_a_stopped_command_leaves_no_process_and_a_folder_that_resumes(tmp_path, stop):
    script = f"{PATIENT_PARENT}\nfrom abm_bandits.cli import main\nmain()"
    arguments = [*ENDLESS, "--days", "20", "--runs", "200000", "--out", tmp_path]
    command = psutil.Popen(
        [sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE, start_new_session=True
    )
    try:
        while not (stored := list(tmp_path.glob("blocks/*.npz"))):
            assert command.poll() is None
            time.sleep(0.02)
        family = command.children(recursive=True)
    finally:
        os.killpg(command.pid, signal.SIGINT) if stop == "ctrl-c" else command.kill()
    errors = command.communicate(timeout=120)[1]  # It ends once every process has closed the pipe.
    assert family and (stop == "kill" or (command.returncode, errors.strip()) == (130, b""))
    runs = max(int(file.stem.split("-")[1]) for file in stored) + 3
    keys = SMALL | {"learners": "ts-cm", "days": 20, "runs": runs, "workers": 1}
    assert_same(run_study(out=tmp_path, **keys), run_study(**keys))
    assert stored[0].exists()


def test_what_cannot_be_sent_runs_here(workers):
    lock = threading.Lock()

    class Locked(Buyer, vectorized=True):
        def utility(self, offer):
            with lock:
                return super().utility(offer)

    with pytest.warns(UserWarning, match="one core.*lock"):
        alone = run_study(agent=Locked, workers=2, block_size=2, **SMALL)
    assert_same(run_study(workers=1, **SMALL), alone)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"workers": 0}, "workers"),
        ({"workers": 1.5}, "workers"),
        ({"block_size": -1}, "block_size"),
        ({"settings": {"learners.ts.no_such": 1}}, "no_such"),
        ({"runs": 10**9}, r"results of 1,000,000,000 runs would need about [\d,.]+ GB"),
        (
            {"days": 10**8, "settings": {"network.size": 9000}, "learners": "sd-iid"},
            r"one run of 100,000,000 days would need",
        ),
    ],
)
def test_bad_requests_fail_before_any_file_is_written(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        run_study(out=tmp_path / "out", **SMALL | keys)
    assert not (tmp_path / "out").exists()


def test_a_class_that_pools_its_crowd_is_refused():
    class Pooling(Buyer, vectorized=True):
        def utility(self, offer):
            return super().utility(offer) + np.mean(self.alpha)

    with pytest.raises(BehaviorError, match="as a crowd"):
        run_study(agent=Pooling, **SMALL)


def test_a_learner_with_global_random_numbers_is_refused():
    shared = np.random.default_rng(0)

    class Unseeded(Policy):
        def choose(self, decisions):
            return shared.integers(self.arms, size=decisions)

        def update(self, arms, rewards):
            pass

    with pytest.raises(BehaviorError, match="Unseeded"):
        run_study(**SMALL | {"learners": [(Unseeded, "cm")]})


def test_the_optima_are_found_before_workers_start():
    scenario = load_scenario(**SMALL, arrivals=1.0)
    planning.prepare(scenario)
    assert scenario.world().known_best.totals.shape == (2, 1)


def test_workers_are_as_many_as_have_work_and_memory(monkeypatch):
    def count(runs, most, memory=1e9, started=False):
        job = Job(load_scenario(**SMALL), 30, 0.1, 0.01, memory)
        return planning.count_workers([job], [Task(0, range(runs))], most, started)

    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=16e9))
    assert (count(10, None), count(10, 8), count(10_000, 8), count(10_000, 1)) == (1, 1, 8, 1)
    assert count(10_000, 8, memory=4e9) == 3
    assert (count(50, 8), count(50, 8, started=True)) == (1, 1)
    assert (count(100, 8), count(100, 8, started=True)) == (1, 2)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_tasks_cover_the_missing_runs_once(count):
    jobs = [Job(None, 30, 0.05, 0.01, 0), Job(None, 4, 0, 2.0, 0)]
    missing = [Task(0, range(5, 400)), Task(0, range(450, 451)), Task(1, range(21))]
    tasks = planning.split(jobs, missing, count)
    assert [(j, r) for j, runs in tasks for r in runs] == [(j, r) for j, m in missing for r in m]
    assert all(len(runs) <= jobs[j].size for j, runs in tasks)
    assert count == 1 or len(tasks[-1].runs) == 1


def test_blocks_are_not_kept_in_memory(monkeypatch):
    keys = {"days": 200, "learners": "ts-g1", "block_size": 100, "workers": 1}
    held, run_block = [], local.run_block

    def measured(scenario, runs):
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
        return run_block(scenario, runs)

    run_study("bernoulli", runs=2, **keys)
    monkeypatch.setattr(local, "run_block", measured)
    tracemalloc.start()
    try:
        run_study("bernoulli", runs=1000, **keys)
    finally:
        tracemalloc.stop()
    curves_of_eight_blocks = 8 * 100 * 200 * 2 * 4
    assert held[-1] - held[1] < curves_of_eight_blocks / 2


def test_the_bar_is_quiet_when_piped(capsys):
    run_study(**SMALL)
    assert capsys.readouterr() == ("", "")
    run_study(progress=True, **SMALL)
    out, err = capsys.readouterr()
    assert not out and "7/7 runs" in err


def test_nothing_is_left_behind_without_out(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert len(run_study(**SMALL).history("ts-cm", 1)) == 12 * 30
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("error")
def test_a_worker_that_has_grown_is_renewed_quietly():
    def grow():
        sys.ballast = np.ones(40_000_000)
        time.sleep(1.1)  # joblib looks at a worker's memory once a second.

    with open_worker() as worker:
        first, _, last = (worker.submit(work) for work in (os.getpid, grow, os.getpid))
        assert first.result(timeout=120) != last.result(timeout=120)
