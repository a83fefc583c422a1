"""Blocks on disk: one NumPy archive each, named by its runs, and whole or absent."""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array

_NAME = re.compile(r"(\d{6}|[1-9]\d{6,})-(\d{6}|[1-9]\d{6,})\.npz")


def write_block(block: Mapping[str, Any], file: Path) -> None:
    """Write a draft, for `Blocks.add` to seal and move into place."""
    np.savez(file, **block)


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


class Blocks:
    """The stored blocks of one study, or of one cell of a sweep. Looking at them changes nothing.

    A block's archive ends with a seal, which ties its content to `owner` and to its runs. Where
    `trusting` is set, as for format 1, a block that has none counts too.
    """

    def __init__(self, folder: Path, runs: int, owner: str, trusting: bool = False) -> None:
        self.folder, self.runs, self.owner = folder, runs, owner
        self.found: list[range] = []
        """Every sound block. They overlap if the number of runs was once lowered."""
        self.held: list[range] = []
        """Those that serve the first `runs` runs. A block cannot be cut: it holds sums."""
        self.rejected: list[Path] = []
        names = (_NAME.fullmatch(file.name) for file in folder.glob("*.npz"))
        spans = {range(int(name[1]), int(name[2]) + 1) for name in names if name}
        for span in sorted(filter(None, spans), key=lambda span: (span.start, -span.stop)):
            if not self._is_sound(span, trusting):
                self.rejected.append(self._file(span))
                continue
            self.found.append(span)
            if span.start >= (self.held[-1].stop if self.held else 0) and span.stop <= runs:
                self.held.append(span)
        self.unsealed = list(self.found) if trusting else []

    def missing(self) -> list[range]:
        held = sorted(self.held, key=lambda span: span.start)
        starts, stops = [0, *(s.stop for s in held)], [*(s.start for s in held), self.runs]
        return [range(a, b) for a, b in zip(starts, stops, strict=True) if a < b]

    def add(self, runs: range, file: Path) -> None:
        """Move a written block here. Only the command that holds the folder's lock does this."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._put_seal(runs, file)
        file.replace(self._file(runs))
        self.held.append(runs)

    def seal_all(self) -> None:
        while self.unsealed:
            span = self.unsealed.pop()
            self._put_seal(span, self._file(span))

    def read(self, runs: range) -> StoredBlock:
        return StoredBlock(self._file(runs))

    def in_order(self) -> list[StoredBlock]:
        assert not self.missing()
        return [self.read(span) for span in sorted(self.held, key=lambda span: span.start)]

    def _file(self, runs: range) -> Path:
        return self.folder / f"{runs[0]:06}-{runs[-1]:06}.npz"

    def _seal(self, runs: range, archive: zipfile.ZipFile) -> bytes:
        arrays = [(member.filename, member.CRC) for member in archive.infolist()]
        text = json.dumps([self.owner, runs.start, runs.stop, arrays])
        return hashlib.sha256(text.encode()).hexdigest().encode()

    def _put_seal(self, runs: range, file: Path) -> None:
        with file.open("r+b") as stream:
            with zipfile.ZipFile(stream, "a") as archive:
                archive.comment = self._seal(runs, archive)
            stream.flush()
            os.fsync(stream.fileno())

    def _is_sound(self, runs: range, trusting: bool) -> bool:
        try:
            with zipfile.ZipFile(self._file(runs)) as archive:
                if archive.testzip() is not None:
                    return False
                if not trusting:
                    return archive.comment == self._seal(runs, archive)
            return self.read(runs)["reward"].shape[-1] == len(runs)
        except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError, KeyError):
            return False
