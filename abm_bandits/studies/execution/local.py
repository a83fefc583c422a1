"""Running blocks on this machine's cores.

The calling process works too, and a worker gets its first block only once it is ready, so nobody
waits for one to start. Scenarios and blocks pass through files, since a busy parent is slow to
serve a pipe. Whatever a worker fails at is run again here, where an error can be debugged.
"""

import pickle
import warnings
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from abm_bandits.config.scenario import Scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage
from abm_bandits.studies.execution.blocks import Block, run_block
from abm_bandits.studies.execution.planning import Task
from abm_bandits.studies.execution.progress import reporting, withdraw
from abm_bandits.studies.execution.replaying import disagreement, opening
from abm_bandits.studies.execution.shipping import pack, users_modules
from abm_bandits.studies.execution.workers import early_worker, open_worker
from abm_bandits.studies.storage.block_files import write_block


def run_locally(
    scenarios: Sequence[Scenario], tasks: Sequence[Task], scratch: Path, processes: int
) -> Generator[tuple[Task, Path], None, None]:
    """Each task with its block's file, as they complete."""
    share = _Share(tasks, scratch.resolve())
    with ExitStack() as stack:
        if (count := min(processes, len(tasks)) - 1) > 0 and share.send(scenarios):
            first = tasks[0].job
            with stage("Starting the workers"):  # So the bar does not count these days.
                expected = opening(scenarios[first])
            stack.callback(share.waiting.clear)
            for early in [early_worker.get(), *[None] * (count - 1)]:
                worker = early or stack.enter_context(open_worker())
                Thread(target=share.feed, args=(worker, first, expected), daemon=True).start()
        for _ in tasks:
            task, done = share.next()
            withdraw(share.file(task))
            if not done:
                write_block(run_block(scenarios[task.job], task.runs), share.file(task))
            yield task, share.file(task)
        for cause in share.failures[:1]:
            warnings.warn(f"a worker stopped ({cause}); the others did its runs", stacklevel=1)


class _Share:
    """The tasks that wait, and those that have come back from a worker, done or not."""

    def __init__(self, tasks: Sequence[Task], scratch: Path) -> None:
        self.waiting, self.scratch = deque(tasks), scratch
        self.returned: SimpleQueue[tuple[Task, bool]] = SimpleQueue()
        self.failures: list[str] = []

    def file(self, task: Task) -> Path:
        return self.scratch / f"{task.job}-{task.runs.start}.npz"

    def send(self, scenarios: Sequence[Scenario]) -> bool:
        modules = users_modules()
        try:
            for job in {task.job for task in self.waiting}:
                self._scenario(job).write_bytes(pack(scenarios[job], modules))
        except InputError as error:
            warnings.warn(f"running on one core, since {error}", stacklevel=1)
            return False
        return True

    def next(self) -> tuple[Task, bool]:
        while True:
            if self.returned.empty() and (task := self._take()):
                return task, False
            with suppress(Empty):
                return self.returned.get(timeout=0.2)  # Windows sees Ctrl-C only between waits.

    def feed(self, worker: Executor, first: int, expected: Block) -> None:
        """Keep one worker busy. It must first show that it plays the world as this process does."""
        task = None
        try:
            if disagreement(expected, worker.submit(_open, self._scenario(first)).result()):
                raise InputError("it gives other numbers, as when a script patches a library")
            while task := self._take():
                worker.submit(_run, self._scenario(task.job), task.runs, self.file(task)).result()
                self.returned.put((task, True))
        except BaseException as error:
            self.failures.append(f"{type(error).__name__}: {error}".splitlines()[0])
            if task:
                self.returned.put((task, False))

    def _take(self) -> Task | None:
        with suppress(IndexError):
            return self.waiting.popleft()
        return None

    def _scenario(self, job: int) -> Path:
        return self.scratch / f"{job}.scenario"


@lru_cache(maxsize=1)
def _unpack(file: Path) -> Scenario:
    return pickle.loads(file.read_bytes())


def _open(scenario: Path) -> Block:
    return opening(_unpack(scenario))


def _run(scenario: Path, runs: range, file: Path) -> None:
    with reporting(runs, file):
        write_block(run_block(_unpack(scenario), runs), file)
