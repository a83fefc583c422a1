"""The folder of a study or sweep: who may write to it, and in what order."""

import hashlib
import itertools
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from abm_bandits.config.inputs import published
from abm_bandits.core.errors import InputError
from abm_bandits.studies.storage.block_files import Blocks
from abm_bandits.studies.storage.manifest import MANIFEST, Manifest, file_checksum

LOCK = ".abm-bandits.lock"
SCRATCH = ".abm-bandits-"
ASIDE = "set-aside"
_CLUTTER = (LOCK, SCRATCH, ".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep")

log = logging.getLogger("abm_bandits")


class Unusable(InputError):
    """A folder holds something that a study must neither reuse nor replace."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(folder, cause)
        self.finding = f"{folder} {cause}"

    def __str__(self) -> str:
        return f"{self.finding}; choose another folder"


class Store:
    """A locked folder. Each file is written in `scratch` and then moved into place."""

    def __init__(self, folder: Path, scratch: Path, wanted: Manifest) -> None:
        self.folder, self.scratch, self.manifest = folder, scratch, wanted.seen_from(folder)
        self.stored = Manifest.read(folder) if (folder / MANIFEST).exists() else None
        """The manifest that the folder had."""
        if self.stored and _holds_runs(folder):
            self.manifest.id, self.manifest.files = self.stored.id, self.stored.files
            self.manifest.tabulated = self.stored.tabulated
        self.blocks = {name: self._blocks(name) for name in wanted.cells}

    def begin(self) -> None:
        """Take the folder over. Nothing in it has changed before this."""
        rejected = [file for blocks in self.blocks.values() for file in blocks.rejected]
        self._set_aside(rejected, "Blocks that are damaged or belong to other runs")
        for name, blocks in self.blocks.items():
            if name in self.manifest.tabulated and not blocks.found:
                self.manifest.files = {}  # No run is left to show that the tables are this model's.
            blocks.seal_all()
        self._put(MANIFEST, self.manifest.to_json())
        file = self.folder / "scenario.toml"
        # A scenario.toml that the user has edited is theirs.
        if not file.exists() or (self.stored and file.read_bytes() == _toml(self.stored).encode()):
            self._put(file.name, _toml(self.manifest))

    def publish(self, write: Callable[[Path], Any]) -> None:
        """Put in place the files that `write` makes. A mixture never counts as finished."""
        drafts, manifest = Path(mkdtemp(dir=self.scratch)), self.manifest
        write(drafts)
        made = (path for path in sorted(drafts.rglob("*")) if path.is_file())
        checksums = {path.relative_to(drafts).as_posix(): file_checksum(path) for path in made}
        for name in checksums:
            with (drafts / name).open("r+b") as stream:
                os.fsync(stream.fileno())
            if manifest.edited(self.folder, name):
                raise Unusable(self.folder, _edited(name))
        manifest.tabulated = {}
        self._put(MANIFEST, manifest.to_json())
        there = {name: self.folder / name for name in checksums if (self.folder / name).exists()}
        unknown = [file for name, file in there.items() if name not in manifest.files]
        self._set_aside(unknown, "Earlier files that may hold edits of yours")
        for file in there.values():
            file.unlink(missing_ok=True)  # Before its checksum goes, or it would pass for edited.
        manifest.files = manifest.files | checksums
        self._put(MANIFEST, manifest.to_json())
        for name in checksums:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).replace(self.folder / name)
        manifest.tabulated = {name: cell.runs for name, cell in manifest.cells.items()}
        self._put(MANIFEST, manifest.to_json())

    def _blocks(self, cell: str) -> Blocks:
        text = repr(cell).encode("utf-8", "backslashreplace")
        # A cell's folder is named as it was in format 1.
        name = hashlib.sha256(b"list" + len(text).to_bytes(8) + text).hexdigest()[:16]
        place = self.folder / "blocks" / (name if cell else "")
        trusting = self.stored is not None and self.stored.format == 1
        return Blocks(place, self.manifest.cells[cell].runs, f"{self.manifest.id} {cell}", trusting)

    def _set_aside(self, files: list[Path], what: str) -> None:
        if not files:
            return
        home = next(place for place in _numbered(self.folder / ASIDE) if not place.exists())
        for file in files:
            target = home / file.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
        log.warning("%s were moved to %s.", what, home)

    def _put(self, name: str, text: str) -> None:
        with (self.scratch / name).open("wb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(stream.fileno())
        (self.scratch / name).replace(self.folder / name)


@contextmanager
def open_store(folder: Path, wanted: Manifest) -> Iterator[Store]:
    """Lock a folder whose settings and files allow this study."""
    require_usable(folder, wanted)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"another command is writing to {folder}; wait for it or choose another folder"
        ) from None
    with lock:
        require_usable(folder, wanted)  # Another command may have got in before the lock.
        for stale in folder.glob(f"{SCRATCH}*"):
            shutil.rmtree(stale, ignore_errors=True)
        # Its name is new each time, so a killed command's workers have nowhere left to write.
        with TemporaryDirectory(prefix=SCRATCH, dir=folder, ignore_cleanup_errors=True) as scratch:
            yield Store(folder, Path(scratch), wanted)


def require_usable(folder: Path, wanted: Manifest) -> None:
    if found := _obstacle(folder, wanted) or _loss(folder):
        raise Unusable(folder, found)


def default_folders(wanted: Manifest, root: Path = Path("results")) -> list[Path]:
    """The numbered folders that hold runs with these settings, and then the first free one."""
    stem = wanted.name + ("-sweep" if wanted.kind == "sweep" else "")
    taken = sum(path.name.startswith(stem) for path in root.glob("*"))
    places = itertools.islice(_numbered(root / stem), taken + 1)
    begun = [p for p in places if not _obstacle(p, wanted) and (_holds_runs(p) or _loss(p))]
    free = (p for p in _numbered(root / stem) if p not in begun and not _obstacle(p, wanted))
    return [*begun, next(free)]


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))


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


def _loss(folder: Path) -> str | None:
    """What would be lost if the tables in a study's own folder were written again."""
    if not (folder / MANIFEST).is_file():
        return None
    stored = Manifest.read(folder)
    if stored.tabulated and not _holds_runs(folder):
        return "holds finished tables whose blocks are gone, so that no run can be checked or added"
    # An export is in the way only of another export.
    edited = (name for name in stored.files if "/" not in name and stored.edited(folder, name))
    return next(map(_edited, edited), None)


def _edited(name: str) -> str:
    return f"holds an edited or damaged {name}, which stays until you move or delete it"


def _holds_runs(folder: Path) -> bool:
    return any((folder / "blocks").rglob("*.npz"))


def _toml(manifest: Manifest) -> str:
    return tomli_w.dumps(
        manifest.scenario if manifest.format == 1 else published(manifest.scenario)
    )
