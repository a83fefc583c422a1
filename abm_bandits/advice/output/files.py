"""Writing advice without ever replacing a file of the user's."""

import hashlib
import itertools
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from abm_bandits.advice.output.summary import Summary
from abm_bandits.core.errors import InputError
from abm_bandits.tables.table import write_csv

_NAMES = ("advice{}.csv", "demand{}.csv", "advice{}.html")
_SEAL = re.compile(rb"<!-- abm-bandits advice: ([0-9a-f ]+) -->\n\Z")


def write_advice(advice: Summary, html: str, folder: Path) -> list[Path]:
    """The page ends with digests of the three files, by which the next day knows them unedited."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the advice")
    folder.mkdir(parents=True, exist_ok=True)
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    sets = ([folder / name.format(ending) for name in _NAMES] for ending in endings)
    paths = next(filter(_replaceable, sets))
    with TemporaryDirectory(dir=folder) as staging:
        drafts = [Path(staging, path.name) for path in paths]
        for frame, draft in zip((advice.table, advice.demand), drafts, strict=False):
            exact = {name: frame[name] for name in frame if name.endswith("price")}
            write_csv(frame.round(4).assign(**exact), draft)
        page = html.encode()
        digests = " ".join(map(_digest, (drafts[0].read_bytes(), drafts[1].read_bytes(), page)))
        drafts[2].write_bytes(page + f"<!-- abm-bandits advice: {digests} -->\n".encode())
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    return paths


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _replaceable(paths: list[Path]) -> bool:
    taken = [path for path in paths if path.exists() or path.is_symlink()]
    if not taken:
        return True
    seal = paths[-1].is_file() and _SEAL.search(paths[-1].read_bytes())
    return bool(seal) and all(
        path.is_file() and _digest(_SEAL.sub(b"", path.read_bytes())).encode() in seal[1]  # type: ignore[index]
        for path in taken
    )


def write_new(path: Path, text: str) -> Path:
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as stream:
        stream.write(text)
    return path
