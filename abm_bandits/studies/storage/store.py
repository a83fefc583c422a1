"""The folder of a study or sweep: who may write to it, in what order, and reading it back."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.studies.results.results import Results
from abm_bandits.studies.storage.block_files import Shelf
from abm_bandits.studies.storage.digests import digest
from abm_bandits.studies.storage.identity import identify
from abm_bandits.studies.storage.manifest import MANIFEST, Manifest

LOCK = ".abm-bandits.lock"
SCRATCH = ".abm-bandits-"
_CLUTTER = (LOCK, SCRATCH, ".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep")


class Store:
    """A locked folder. Each file is written in `scratch` and then moved into place."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        for stale in folder.glob(f"{SCRATCH}*"):
            shutil.rmtree(stale, ignore_errors=True)
        # Its name is new each time, so a killed command's workers have nowhere left to write.
        self.scratch = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=folder))

    def begin(self) -> None:
        old = Manifest.read(self.folder) if (self.folder / MANIFEST).exists() else None
        self.manifest.tabulated = old.tabulated if old else {}
        self._put(MANIFEST, self.manifest.to_json())
        file = self.folder / "scenario.toml"
        # A scenario.toml that the user has edited is theirs.
        if not file.exists() or (old and file.read_bytes() == _as_toml(old).encode()):
            self._put(file.name, _as_toml(self.manifest))

    def shelf(self, cell: str) -> Shelf:
        place = self.folder / "blocks" / (digest([cell])[:16] if cell else "")
        return Shelf(place, self.manifest.cells[cell].runs)

    def publish(self, write: Callable[[Path], Any]) -> None:
        """Replace the tables by those that `write` makes. A mixture never counts as finished."""
        drafts = self.scratch / "tables"
        drafts.mkdir()
        write(drafts)
        self.manifest.tabulated = {}
        self._put(MANIFEST, self.manifest.to_json())
        for draft in [path for path in drafts.rglob("*") if path.is_file()]:
            with draft.open("r+b") as stream:
                os.fsync(stream.fileno())
            target = self.folder / draft.relative_to(drafts)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        self.manifest.tabulated = {name: cell.runs for name, cell in self.manifest.cells.items()}
        self._put(MANIFEST, self.manifest.to_json())

    def _put(self, name: str, text: str) -> None:
        with (self.scratch / name).open("wb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(stream.fileno())
        (self.scratch / name).replace(self.folder / name)


@contextmanager
def open_store(out: str | PathLike[str] | None, manifest: Manifest) -> Iterator[Store]:
    """Lock `out` for this study, or a temporary folder if there is no `out`."""
    with ExitStack() as stack:
        if out is None:
            temporary = tempfile.TemporaryDirectory(
                prefix="abm-bandits-", ignore_cleanup_errors=True
            )
            folder = Path(stack.enter_context(temporary))
        else:
            folder = Path(out).expanduser()
            require_usable(folder, manifest)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / LOCK, timeout=0))
            except Timeout:
                raise InputError(
                    f"another command is writing to {folder}; wait for it or choose another folder"
                ) from None
            require_usable(folder, manifest)  # Another command may have got in before the lock.
        store = Store(folder, manifest)
        stack.callback(shutil.rmtree, store.scratch, ignore_errors=True)
        store.begin()
        yield store


def require_usable(folder: Path, wanted: Manifest) -> None:
    if found := _obstacle(folder, wanted):
        raise InputError(f"{folder} {found}; choose another folder")


def default_folder(scenario: Scenario | Manifest, root: str | PathLike[str] = "results") -> Path:
    """`results/NAME`, or the numbered folder that holds this study, or else the first free one."""
    wanted = scenario if isinstance(scenario, Manifest) else Manifest.of(scenario)
    stem = wanted.name + ("-sweep" if wanted.kind == "sweep" else "")
    numbered = (Path(root, stem if n == 1 else f"{stem}-{n}") for n in itertools.count(1))
    taken = {path.name for path in Path(root).glob("*") if path.name.startswith(stem)}
    places = [next(numbered) for _ in range(len(taken) + 1)]
    free = (place for place in numbered if not place.exists())
    usable = [place for place in places if not _obstacle(place, wanted)]
    begun = [place for place in usable if _holds_runs(place)]
    return next(itertools.chain(begun, usable, free))


def load_results(folder: str | PathLike[str], scenario: Any = None) -> Results:
    """The results that a study stored in `folder`.

    Only `history` needs the study's world. It is rebuilt from the manifest, or taken from
    `scenario`, which a study of a graph or function given in Python needs.
    """
    place = Path(folder).expanduser()
    manifest = finished_manifest(place, "study")

    def same_scenario() -> Scenario:
        home = Path(manifest.scenario_folder) if manifest.scenario_folder else None
        if scenario is None and " from Python>" in str(manifest.scenario):
            raise InputError(
                f"the study in {place} used objects given in Python; to replay it, pass "
                "load_results(folder, scenario=load_scenario(...)) with the same ones"
            )
        given = Scenario(manifest.scenario, manifest.name, home) if scenario is None else scenario
        study = load_scenario(given, runs=manifest.tabulated[""])
        if found := manifest.change("", identify(study)):
            raise InputError(f"cannot replay the study in {place}: {found}")
        return study

    with reading(place):
        return Results.read(place, same_scenario)


def finished_manifest(folder: Path, kind: str) -> Manifest:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no {kind}: it has no {MANIFEST}")
    manifest = Manifest.read(folder)
    if manifest.kind != kind:
        opener = "load_sweep" if manifest.kind == "sweep" else "load_results"
        raise InputError(f"{folder} holds a {manifest.kind}; open it with {opener}")
    if not manifest.tabulated:
        raise InputError(f"the {kind} in {folder} is unfinished; run it again to resume it")
    return manifest


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"the tables in {folder} are damaged ({cause}); run it again to rebuild them"
        ) from error


def _obstacle(folder: Path, wanted: Manifest) -> str | None:
    if not folder.is_dir():
        return "is a file" if folder.exists() else None
    others = sorted(path.name for path in folder.iterdir() if not path.name.startswith(_CLUTTER))
    if MANIFEST not in others:
        return f"holds other files, such as {others[0]}" if others else None
    try:
        stored = Manifest.read(folder)
    except InputError as error:
        return f"cannot be used: {error}"
    # A study that failed before its first block leaves nothing to protect.
    bare = set(others) <= {MANIFEST, "scenario.toml", "blocks"} and not _holds_runs(folder)
    return None if bare and not stored.tabulated else stored.obstacle(wanted)


def _holds_runs(folder: Path) -> bool:
    return any((folder / "blocks").rglob("*.npz"))


def _as_toml(manifest: Manifest) -> str:
    return tomli_w.dumps(manifest.scenario)
