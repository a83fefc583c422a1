"""Copies of this process, which start at once with its imports, worlds and compiled code."""

import gc
import multiprocessing
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import IO, TypeVar

from abm_bandits.config.scenario import Scenario
from abm_bandits.studies.storage.identity import given_objects

_T = TypeVar("_T")


def can_fork() -> bool:
    """A copy would inherit the locks of other threads, and macOS's own libraries forbid one."""
    alone = len(sys._current_frames()) == 1
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


def survives_fork(scenario: Scenario) -> bool:
    """Users' code and network generators may need a library's threads, and hang without them."""
    modules = (getattr(item, "__module__", "numpy") for _, item in given_objects(scenario))
    known = all(str(module).partition(".")[0] in ("abm_bandits", "numpy") for module in modules)
    return known and not scenario.study.redraw_network


class Fork:
    """A copy that does `work` and exits. It answers like a `subprocess.Popen`."""

    def __init__(self, work: Callable[[], None]) -> None:
        def live() -> None:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
            gc.freeze()  # A collection would touch, and so copy, all of the parent's pages.
            try:
                work()
            except Exception:  # The parent redoes the work, and reports the error if it recurs.
                sys.exit(1)

        self._process = multiprocessing.get_context("fork").Process(target=live, daemon=True)
        # Python warns of the idle threads of BLAS and Arrow, which both prepare for a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._process.start()
        self.kill, self.wait = self._process.kill, self._process.join

    def poll(self) -> int | None:
        return self._process.exitcode


def call_all(calls: Sequence[Callable[[], _T]], workers: int) -> list[_T]:
    """Each call's result, from up to `workers` processes. What a copy fails at is redone here."""
    count = max(min(workers, len(calls)), 1) if can_fork() else 1

    def answer(share: int) -> dict[int, _T]:
        return {number: calls[number]() for number in range(share, len(calls), count)}

    def send(share: int, file: IO[bytes]) -> None:
        pickle.dump(answer(share), file)
        file.flush()

    with ExitStack() as stack:
        copies = []
        for share in range(1, count):
            file = stack.enter_context(TemporaryFile())
            copy = Fork(partial(send, share, file))
            stack.callback(copy.kill)
            copies.append((share, file, copy))
        answers = answer(0)
        for share, file, copy in copies:
            copy.wait()
            file.seek(0)
            answers |= pickle.load(file) if copy.poll() == 0 else answer(share)
    return [answers[number] for number in range(len(calls))]
