import signal
import sys
import time
import weakref

import numpy as np
import pytest

from abm_bandits import load_scenario, make_learner, run_study
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.studies.execution import local

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends itself a signal")


@pytest.fixture
def ctrl_c_in():
    """The system's timer, unlike a thread, also fires inside compiled code."""
    keyboard = signal.signal(signal.SIGINT, signal.default_int_handler)
    alarm = signal.signal(signal.SIGALRM, lambda *why: signal.getsignal(signal.SIGINT)(*why))
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.signal(signal.SIGALRM, alarm)
    assert signal.signal(signal.SIGINT, keyboard) is signal.default_int_handler


def test_ctrl_c_at_any_moment_of_a_study_is_a_keyboard_interrupt(ctrl_c_in, monkeypatch):
    keys = {"days": 50_000, "runs": 7, "learners": "ts-cm,sd-iid"}
    scenario, run_block = load_scenario(settings={"network.size": 90}, **keys), local.run_block

    def interrupted(scenario, runs):
        ctrl_c_in(delay)
        return run_block(scenario, runs)

    monkeypatch.setattr(local, "run_block", interrupted)
    for delay in np.linspace(0.005, 0.01, 60):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            run_study(scenario, workers=1)


def test_ctrl_c_in_a_learner_driven_by_hand_is_a_keyboard_interrupt(ctrl_c_in):
    learner, clusters = make_learner("ts-cm", prices=[1, 2], clusters=3, rng=0), np.arange(3)

    def play(days):
        for _ in range(days):
            learner.update(clusters, learner.choose(clusters), clusters == 1)

    play(2)
    for delay in np.linspace(0.001, 0.002, 300):
        with pytest.raises(KeyboardInterrupt):
            ctrl_c_in(delay)
            play(100_000)


def test_ctrl_c_is_not_lost_while_garbage_is_collected():
    class Garbage:
        pass

    with pytest.raises(KeyboardInterrupt), safe_interrupts():
        weakref.finalize(Garbage(), signal.raise_signal, signal.SIGINT)
        for _ in range(1000):
            time.sleep(0.01)
