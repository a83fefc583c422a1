"""Forks need a process without threads, which a test runner is not, so these run in a script."""

import subprocess
import sys

import pytest

from abm_bandits import Buyer, load_scenario
from abm_bandits.behaviors import EnviousBuyer
from abm_bandits.studies.execution.forking import survives_fork

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PREAMBLE = """
import os, sys, threading, time, warnings
from pathlib import Path
import psutil, pytest
from abm_bandits import run_study
from abm_bandits.studies.execution import forking
from abm_bandits.studies.execution import planning
from abm_bandits.studies.execution import pool
from abm_bandits.studies.results.results import FILES

warnings.simplefilter("error")
keys = dict(settings={"network.size": 90}, days=12, runs=7, learners="ts-cm,sd-iid", block_size=2)
parent, kinds, finish, run_block = os.getpid(), [], pool._finish, pool.run_block

def wait_for_a_claim(scenarios, tasks, scratch, others):
    kinds.extend(type(other).__name__ for other in others)
    while others and not (scratch / "0.claim").exists():
        time.sleep(0.01)
    return finish(scenarios, tasks, scratch, others)

planning.FORK_SECONDS = planning.SPAWN_SECONDS = 1e-9
pool._finish = wait_for_a_claim
run_study(workers=1, out="one", **keys)

def assert_same_files(folder):
    for name in FILES:
        assert Path(folder, name).read_bytes() == Path("one", name).read_bytes(), name
"""


def run(script, folder):
    command = [sys.executable, "-c", PREAMBLE + script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


@linux
def test_forks_write_the_same_files_and_do_not_hold_the_lock(tmp_path):
    script = """
def checked(scenario, runs):
    locks = [file for file in psutil.Process().open_files() if file.path.endswith(".lock")]
    assert bool(locks) == (os.getpid() == parent)
    return run_block(scenario, runs)

pool.run_block = checked
run_study(workers=3, out="three", progress=True, **keys)
assert kinds == ["Fork", "Fork"] and not psutil.Process().children()
assert_same_files("three")
"""
    run(script, tmp_path)


@linux
def test_what_a_fork_fails_at_is_redone(tmp_path):
    script = """
pool.run_block = lambda *given: run_block(*given) if os.getpid() == parent else os._exit(9)
with pytest.warns(UserWarning, match="a worker stopped"):
    run_study(workers=2, out="two", **keys)
assert_same_files("two")

pids = forking.call_all([os.getpid] * 4, 2)
assert pids[0] == pids[2] == parent != pids[1] == pids[3]
assert forking.call_all([lambda: 1 / (os.getpid() == parent)] * 3, 3) == [1, 1, 1]
with pytest.raises(ZeroDivisionError):
    forking.call_all([int, lambda: 1 / 0], 2)
"""
    run(script, tmp_path)


def test_a_program_with_threads_gets_new_interpreters(tmp_path):
    script = """
threading.Thread(target=threading.Event().wait, daemon=True).start()
run_study(workers=2, out="two", **keys)
assert kinds == ["Popen"]
assert_same_files("two")
"""
    run(script, tmp_path)


class Own(Buyer, vectorized=True):
    pass


@pytest.mark.parametrize(
    ("keys", "survives"),
    [
        ({}, True),
        ({"agent": EnviousBuyer}, True),
        ({"agent": {Buyer: 1, Own: 1}}, False),
        ({"traits": {"alpha": lambda rng, size: rng.normal(size=size)}}, False),
        ({"redraw_network": True}, False),
    ],
)
def test_only_the_packages_own_code_runs_in_a_fork(keys, survives):
    assert survives_fork(load_scenario("hawker", {"network.size": 45}, **keys)) == survives
