"""Worker processes, from joblib. This module loads quickly, so that a command can start one first.

A worker is a new interpreter that never imports the user's script. It serves one study or one
command, and not a whole session, in which the user's code and environment could change under it.
"""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module

import psutil
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

early_worker: ContextVar[ProcessPoolExecutor | None] = ContextVar("early_worker", default=None)
"""The worker that `started_early` has started, if any."""


@contextmanager
def open_worker() -> Iterator[ProcessPoolExecutor]:
    """One process, which starts with its first task. Its death costs no other worker its block."""
    # joblib renews a worker that has grown by 300 MB, as a large world makes it. No block is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
    settings = {name: os.environ.get(name, "1") for name in _THREADS} | {"PYTHONSAFEPATH": "1"}
    worker = ProcessPoolExecutor(1, initializer=_begin, initargs=(os.getpid(),), env=settings)
    try:
        yield worker
    finally:
        worker.shutdown(kill_workers=True)


@contextmanager
def started_early(most: int | None) -> Iterator[None]:
    """Let a worker load the libraries while this process does, for the studies that run inside."""
    if min(most or cpu_count(), cpu_count()) < 2:
        yield
        return
    with open_worker() as worker:
        worker.submit(_load)
        token = early_worker.set(worker)
        try:
            yield
        finally:
            early_worker.reset(token)


def _begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    gc.set_threshold(100_000)  # Collecting among the libraries' objects would slow the start.


def _load() -> None:
    import_module("abm_bandits.studies.execution.local")
    # Numba loads the rest of itself at the first call of any compiled function.
    import_module("abm_bandits.core.streams").Streams.for_runs(0, [0], "")


def _exit_with(pid: int) -> None:
    """After `kill -9`, joblib's workers would wait for their next task for ever."""
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
