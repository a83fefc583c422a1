"""Running blocks on this machine's cores.

The calling process is itself a worker, so no time is lost while the others start. Each takes the
next free task by creating a file for it, and writes its block beside that. Nothing passes through
a pipe, where a busy parent would keep the others waiting. If a worker fails or dies, the parent
runs its task again, so that an error in a user's class is raised where it can be debugged.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import psutil

from abm_bandits.config.scenario import Scenario
from abm_bandits.core.errors import InputError
from abm_bandits.studies.execution.blocks import run_block
from abm_bandits.studies.execution.forking import Fork
from abm_bandits.studies.execution.planning import Task
from abm_bandits.studies.execution.shipping import pack, users_modules
from abm_bandits.studies.storage.block_files import write_block

# A new interpreter, which never imports the user's script. Ctrl-C is the parent's to handle.
_WORKER = (
    "import gc, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); gc.disable(); "
    "from abm_bandits.studies.execution.pool import serve; "
    "gc.freeze(); gc.enable(); serve(*sys.argv[1:])"
)
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

Worker = subprocess.Popen[bytes] | Fork


@contextmanager
def run_locally(
    scenarios: Sequence[Scenario], tasks: Sequence[Task], scratch: Path, workers: int, fork: bool
) -> Iterator[Iterator[tuple[Task, Path]]]:
    """Start the other workers. The iterator joins in, and gives each task and its block's file."""
    with ExitStack() as stack:
        others = []
        if (count := min(workers, len(tasks)) - 1) > 0:
            for other in (_fork if fork else _spawn)(scenarios, tasks, scratch, count):
                others.append(other)
                stack.callback(other.wait)
                stack.callback(other.kill)
        yield _finish(scenarios, tasks, scratch, others)


def _finish(
    scenarios: Sequence[Scenario], tasks: Sequence[Task], scratch: Path, others: Sequence[Worker]
) -> Iterator[tuple[Task, Path]]:
    def run_here(number: int) -> tuple[Task, Path]:
        task, file = tasks[number], scratch / f"{number}.npz"
        write_block(run_block(scenarios[task.job], task.runs), file)
        return task, file

    def collect() -> Iterator[tuple[Task, Path]]:
        ended = [str(index) for index, other in enumerate(others) if other.poll() is not None]
        for number in list(elsewhere):
            if (scratch / f"{number}.npz").exists():
                elsewhere.remove(number)
                yield tasks[number], scratch / f"{number}.npz"
            elif len(ended) == len(others) or (scratch / f"{number}.claim").read_text() in ended:
                elsewhere.remove(number)
                yield run_here(number)
                causes = [file.read_text("utf-8") for file in scratch.glob("*.error")]
                cause = causes[0] if causes else "it was killed"
                warnings.warn(f"a worker stopped ({cause}); its runs were redone", stacklevel=1)

    elsewhere: list[int] = []
    for number in range(len(tasks)):
        if others and not _claim(scratch, number, "parent"):
            elsewhere.append(number)
            continue
        yield from collect()
        yield run_here(number)
    while elsewhere:
        time.sleep(0.005)
        yield from collect()


def _fork(
    scenarios: Sequence[Scenario], tasks: Sequence[Task], scratch: Path, count: int
) -> Iterator[Worker]:
    for index in range(count):
        yield Fork(partial(_work, scenarios.__getitem__, tasks, scratch, str(index), os.getpid()))


def _spawn(
    scenarios: Sequence[Scenario], tasks: Sequence[Task], scratch: Path, count: int
) -> Iterator[Worker]:
    modules = users_modules()
    try:
        for job in {task.job for task in tasks}:
            (scratch / f"{job}.scenario").write_bytes(pack(scenarios[job], modules))
    except InputError as error:
        warnings.warn(f"running on one core, since {error}", stacklevel=1)
        return
    (scratch / "tasks").write_bytes(pickle.dumps(tasks))
    paths = os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)
    environment = dict.fromkeys(_THREADS, "1") | dict(os.environ) | {"PYTHONPATH": paths}
    for index in range(count):
        arguments = [str(scratch.resolve()), str(index), str(os.getpid())]
        command = [sys.executable, "-P", "-c", _WORKER, *arguments]
        yield subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment)


def serve(folder: str, name: str, parent: str) -> None:
    """The life of a worker that is a new interpreter."""

    def read(file: str) -> Any:
        return pickle.loads(Path(folder, file).read_bytes())

    scenario = lru_cache(maxsize=1)(lambda job: read(f"{job}.scenario"))
    with suppress(FileNotFoundError):  # The study may be over by now.
        _work(scenario, read("tasks"), Path(folder), name, int(parent))


def _work(
    scenario: Callable[[int], Scenario],
    tasks: Sequence[Task],
    scratch: Path,
    name: str,
    parent: int,
) -> None:
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    try:
        for number, task in enumerate(tasks):
            if _claim(scratch, number, name):
                write_block(run_block(scenario(task.job), task.runs), scratch / f"{number}.npz")
    except Exception as error:
        with suppress(OSError):
            (scratch / f"{name}.error").write_text(repr(error), "utf-8")


def _claim(scratch: Path, number: int, name: str) -> bool:
    try:
        with (scratch / f"{number}.claim").open("x") as file:
            file.write(name)
    except FileExistsError:
        return False
    return True


def _exit_with(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
