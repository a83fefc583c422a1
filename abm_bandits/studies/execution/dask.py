"""Running blocks on a Dask cluster, whose workers need none of the user's files."""

import itertools
import pickle
import threading
import uuid
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import abm_bandits
from abm_bandits.config.scenario import Scenario
from abm_bandits.core.errors import BehaviorError, InputError
from abm_bandits.studies.execution.blocks import Block, run_block
from abm_bandits.studies.execution.planning import Task
from abm_bandits.studies.execution.shipping import pack, users_modules
from abm_bandits.studies.storage.block_files import write_block

CONNECT_SECONDS = 3
_opened = threading.local()
"""The scenario that a worker's thread last unpacked. Threads do not share a world."""


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address. One that is passed in is the caller's to close."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask: pip install "abm-bandits[dask]"') from None
    if isinstance(scheduler, Client):
        if scheduler.status != "running":
            raise InputError(f"the Dask client is {scheduler.status}")
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"give the scheduler as an address or a Dask Client, not {scheduler!r}")
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    try:
        yield client
    finally:
        client.close()


def count_threads(client: Any) -> int:
    try:
        return sum(client.nthreads().values())
    except (OSError, RuntimeError) as error:
        raise InputError(f"lost the Dask scheduler: {error}") from error


def run_on_dask(
    scenarios: Sequence[Scenario], tasks: Sequence[Task], scratch: Path, client: Any
) -> Generator[tuple[Task, Path], None, None]:
    """Each task with its block's file, as they complete."""
    from distributed import as_completed

    modules, waiting, token = users_modules(), iter(tasks), uuid.uuid4().hex
    packed: dict[int, Any] = {}
    running: dict[Any, Task] = {}
    completed = as_completed(loop=client.loop)

    def top_up() -> None:
        # Only a few tasks ahead, so that finished blocks cannot pile up in the workers' memory.
        room = 2 * count_threads(client) + 4 - len(running)
        for task in itertools.islice(waiting, max(room, 0)):
            name = f"scenario-{token}-{task.job}"
            if task.job not in packed:
                packed.clear()
                # A task and not scattered data, which would be lost with the worker that held it.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    data = pack(scenarios[task.job], modules)
                    packed[task.job] = client.submit(bytes, data, key=name)
            arguments = (packed[task.job], f"{name}!", abm_bandits.__version__, task.runs)
            future = client.submit(_run_packed, *arguments, pure=False)
            running[future] = task
            completed.add(future)

    try:
        top_up()
        for future in completed:
            task, file = running.pop(future), scratch / "received.npz"
            write_block(_result(future, scenarios[task.job], task.runs), file)
            future.release()
            yield task, file
            top_up()
    finally:
        for future in (*running, *packed.values()):
            future.release()


def _result(future: Any, scenario: Scenario, runs: range) -> Block:
    try:
        return future.result()
    except BehaviorError:
        run_block(scenario, runs)  # Only here can the error quote the user's line.
        raise
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"Dask failed on runs {runs[0]} to {runs[-1]} ({cause})") from error


def _run_packed(packed: bytes, name: str, version: str, runs: range) -> Block:
    if version != abm_bandits.__version__:
        raise InputError(
            f"a Dask worker has abm-bandits {abm_bandits.__version__}, and this machine {version}"
        )
    if getattr(_opened, "name", None) != name:
        _opened.scenario, _opened.name = pickle.loads(packed), name
    return run_block(_opened.scenario, runs)
