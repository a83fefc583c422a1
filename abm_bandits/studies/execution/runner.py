"""Running a study: check it, find which runs its folder lacks, run those, and tabulate."""

import errno
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.interrupts import safe_interrupts
from abm_bandits.core.progress import Bar, stage
from abm_bandits.core.settings import Count, Settings
from abm_bandits.core.words import counted
from abm_bandits.studies.execution import dask, planning, replaying
from abm_bandits.studies.execution.local import run_locally
from abm_bandits.studies.execution.planning import Job, Task
from abm_bandits.studies.execution.progress import reported
from abm_bandits.studies.execution.workers import early_worker
from abm_bandits.studies.results.results import Results, tabulate
from abm_bandits.studies.storage.manifest import Manifest
from abm_bandits.studies.storage.store import Store, Unusable, log, open_store, require_usable
from abm_bandits.studies.sweeps.grid import in_cell
from abm_bandits.viz.wording import printable

Out = str | PathLike[str] | Callable[[Manifest], Sequence[Path]] | None
"""A folder, or what gives the folders to try in turn."""


class Means(Settings):
    """How to run. None of it changes a result."""

    workers: Count | None = None
    block_size: Count | None = None
    progress: bool | None = None
    scheduler: Any = None


def run_study(
    scenario: Any = "hawker",
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    scheduler: Any = None,
    block_size: int | None = None,
    **keys: Any,
) -> Results:
    """Run every learner of a scenario. `settings` and other keywords go to `load_scenario`.

    With `out`, the tables and report go to that folder, and the same call resumes or extends the
    study there. `workers` is the most processes to use: by default, one for each core. `scheduler`
    is the address or `Client` of a Dask cluster to use in their place. `progress` turns the line of
    progress on or off; by default it shows in a terminal or notebook, unless the study is quick.

    >>> run_study("hawker", runs=2, days=5, learners="ts-cm").summary.benchmark.tolist()
    ['g1', 'c1']
    """
    means = Means.parse(
        {"workers": workers, "block_size": block_size, "progress": progress, "scheduler": scheduler}
    )
    with stage("Checking the study", means.progress):
        return write_study(load_scenario(scenario, settings, **keys), out, means)[0]


def write_study(
    study: Scenario, out: Out, means: Means, export: bool = False
) -> tuple[Results, Path]:
    """The results, and the folder that got them."""
    planning.require_room(study, means.block_size)
    with completed({"": study}, Manifest.of(study), out, means) as store:
        results = tabulate(study, store.blocks[""].in_order())
        if out is not None:
            store.publish(results.write)
        if export:
            store.publish(lambda drafts: results.export(drafts / "export"))
    return results, store.folder


@contextmanager
def completed(
    cells: Mapping[str, Scenario], manifest: Manifest, out: Out, means: Means
) -> Iterator[Store]:
    """The locked folder, once it has every run of these studies."""
    with safe_interrupts(), _naming_a_full_disk(out), ExitStack() as stack:
        if out is None:
            temporary = TemporaryDirectory(prefix="abm-bandits-", ignore_cleanup_errors=True)
            folders: Sequence[Path] = [Path(stack.enter_context(temporary))]
        else:
            folders = out(manifest) if callable(out) else [Path(out).expanduser()]
        require_usable(folders[-1], manifest)
        jobs, client = {}, None
        for name, scenario in cells.items():
            with in_cell(name), stage("Trying the first days"):
                jobs[name] = planning.prepare(scenario, means.block_size)
        if means.scheduler is not None:
            client = stack.enter_context(dask.connect(means.scheduler))
        for folder in folders:
            try:
                store = stack.enter_context(_reopened(folder, manifest, jobs))
                break
            except Unusable as refusal:
                if folder == folders[-1]:
                    raise
                log.warning("%s.", refusal.finding)
        _fill(store, list(jobs.values()), client, means, drawn=out is not None)
        yield store


@contextmanager
def _reopened(folder: Path, manifest: Manifest, jobs: Mapping[str, Job]) -> Iterator[Store]:
    """The folder, if the runs that it has still come out the same."""
    with open_store(folder, manifest) as store:
        begun, replayed = {name: own for name, own in store.blocks.items() if own.found}, 0
        for name, blocks in begun.items():
            runs = replaying.sample(jobs[name], blocks, replaying.MOST_SECONDS / len(begun))
            with in_cell(name), stage("Replaying stored runs"):
                found = replaying.change(jobs[name], blocks, runs)
            if found:
                where = f"with {name}, " if name else ""
                old = store.stored
                maker = "" if not old or old.is_current else f" or version ({old.version})"
                raise Unusable(folder, f"holds runs of another model{maker}: {where}{found}")
            replayed += len(runs)
        store.begin()
        if reused := sum(len(span) for blocks in begun.values() for span in blocks.held):
            log.warning(
                f"Reusing {counted(reused, 'run')} stored in {folder}, "
                f"after replaying {replayed:,} with the same results."
            )
        yield store


def _fill(store: Store, jobs: list[Job], client: Any, means: Means, drawn: bool) -> None:
    scenarios, title = [job.scenario for job in jobs], printable(store.manifest.name)
    cells = list(store.blocks.values())
    missing = [Task(job, runs) for job, blocks in enumerate(cells) for runs in blocks.missing()]
    needed = sum(len(runs) * planning.stored_bytes(scenarios[job]) for job, runs in missing)
    if needed > (free := shutil.disk_usage(store.folder).free):
        raise InputError(
            f"these runs would need about {needed / 1e9:,.2f} GB in {store.folder}, which has "
            f"{free / 1e9:,.2f} GB free; make room, or keep fewer days with study.curve_points"
        )
    if client is None:
        started = early_worker.get() is not None
        workers = planning.count_workers(jobs, missing, means.workers, started)
        tasks = planning.split(jobs, missing, workers)
        finished = run_locally(scenarios, tasks, store.scratch, workers)
    else:
        threads = dask.count_threads(client)
        title += "" if threads else " (Dask has no workers yet)"
        tasks = planning.split(jobs, missing, max(threads, 2))
        finished = dask.run_on_dask(scenarios, tasks, store.scratch, client)
    total = sum(blocks.runs for blocks in cells)
    done = total - sum(len(task.runs) for task in tasks)
    bar = Bar(
        title, total=total, unit="runs", done=done, elsewhere=partial(reported, store.scratch)
    )
    bar.even = not any(scenario.study.settle_days for scenario in scenarios)
    with closing(finished), stage(bar):
        for task, file in finished:
            cells[task.job].add(task.runs, file)
            bar.advance(len(task.runs))
            if drawn:  # Matplotlib loads now, while the other workers have work.
                import_module("abm_bandits.studies.results.report")


@contextmanager
def _naming_a_full_disk(out: Out) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        advice = "; the finished runs are kept, so make room and run it again" if out else ""
        place = "the folder of results" if callable(out) else out or "the temporary folder"
        raise InputError(f"no space is left in {place}{advice}") from error
