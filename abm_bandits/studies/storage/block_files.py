"""Blocks on disk: one NumPy archive each, named by its runs, and whole or absent."""

import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array


def write_block(block: Mapping[str, Any], file: Path) -> None:
    """Write beside `file` first, so that a crash leaves no half of it."""
    draft = file.with_suffix(".part")
    with draft.open("wb") as stream:
        np.savez(stream, **block)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


class StoredBlock(Mapping[str, Array]):
    """A block that reads an array each time it is asked for one, and keeps no file open."""

    def __init__(self, file: Path) -> None:
        self.file = file
        with np.load(file) as archive:
            self.names = list(archive)

    def __getitem__(self, key: str) -> Array:
        with np.load(self.file) as archive:
            return archive[key]

    def __contains__(self, key: object) -> bool:
        return key in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


class Shelf:
    """The stored blocks that serve the first `runs` runs of one study."""

    def __init__(self, folder: Path, runs: int) -> None:
        self.folder, self.runs = folder, runs
        self.held: list[range] = []
        names = (re.fullmatch(r"(\d+)-(\d+)\.npz", file.name) for file in folder.glob("*.npz"))
        found = [range(int(name[1]), int(name[2]) + 1) for name in names if name]
        # Blocks overlap if the number of runs was once lowered. One cannot be cut: it holds sums.
        for span in sorted(found, key=lambda span: (span.start, -span.stop)):
            reached = self.held[-1].stop if self.held else 0
            if span.start < reached or span.stop > runs:
                continue
            if _is_intact(self._file(span)):
                self.held.append(span)
            else:
                self._file(span).unlink()

    def missing(self) -> list[range]:
        held = sorted(self.held, key=lambda span: span.start)
        starts, stops = [0, *(s.stop for s in held)], [*(s.start for s in held), self.runs]
        return [range(a, b) for a, b in zip(starts, stops, strict=True) if a < b]

    def add(self, runs: range, file: Path) -> None:
        """Move a written block here. Only the command that holds the folder's lock does this."""
        self.folder.mkdir(parents=True, exist_ok=True)
        file.replace(self._file(runs))
        self.held.append(runs)

    def blocks(self) -> list[StoredBlock]:
        assert not self.missing()
        return [StoredBlock(self._file(s)) for s in sorted(self.held, key=lambda s: s.start)]

    def _file(self, runs: range) -> Path:
        return self.folder / f"{runs[0]:06}-{runs[-1]:06}.npz"


def _is_intact(file: Path) -> bool:
    with file.open("rb") as stream:
        try:
            return zipfile.ZipFile(stream).testzip() is None
        except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError):
            return False
