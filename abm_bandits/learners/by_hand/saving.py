"""A learner in a file: a zip of learner.json and NumPy arrays, with a format number."""

import io
import json
import os
import secrets
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from abm_bandits import __version__
from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import InputError
from abm_bandits.core.streams import Streams
from abm_bandits.learners.batch import Batch, Decisions, Layout
from abm_bandits.learners.by_hand.bandit import Bandit
from abm_bandits.learners.by_hand.state import Packer, Unpacker, code_name
from abm_bandits.learners.custom import Day
from abm_bandits.learners.names import learner_names
from abm_bandits.learners.pooled.leakage import Leakage
from abm_bandits.learners.pooled.learner import Pooled
from abm_bandits.learners.problem import Problem
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.wrappers import Held
from abm_bandits.networks.links import Links
from abm_bandits.networks.network import Network

FORMAT = 2
"""In format 1, `pooled` had no `leakage`."""
_INDEX = "learner.json"
_COMMON = (Problem, Network, Links, Batch, Layout, Decisions, Day, Held)
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, ValueError, TypeError, AttributeError),
)


def save_learner(bandit: Bandit, path: str | PathLike[str]) -> None:
    """Write a file from which `load_learner` continues identically.

    An earlier learner at `path` is replaced in one step, once the new file is whole. Any other
    file there is left alone.
    """
    path, spec, packer = Path(path).expanduser().resolve(), bandit.spec, Packer()
    if path.exists() and not _replaceable(path):
        raise InputError(f"{path} exists and is not a saved learner; choose another name")
    index = {
        "format": FORMAT,
        "version": __version__,
        "learner": spec.name if spec.name in learner_names() else None,
        "class": code_name(spec.cls),
        "scope": spec.scope,
        "label": spec.label,
        "day": bandit.day,
        "options": packer.pack(dict(spec.options), "the options"),
        "problem": packer.pack(bandit.problem, "the problem"),
        "state": packer.pack(bandit.engine, spec.label),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as stream:
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_INDEX, json.dumps(index))
                for number, array in enumerate(packer.arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _replaceable(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.is_file() and path.stat().st_size == 0
    with zipfile.ZipFile(path) as archive:
        return _INDEX in archive.namelist()


def load_learner(path: str | PathLike[str], cls: type | None = None, *helpers: Any) -> Bandit:
    """The learner that `Bandit.save` wrote, ready for its next day.

    The file cannot name code to run. So for a policy or learner of your own, pass its class, and
    after it any other class or function of yours that its state has come to hold since `start`.
    """
    path = Path(path).expanduser()
    try:
        stream = path.open("rb")
    except OSError as failure:
        raise InputError(f"cannot read {path}: {failure.strerror}") from None
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            return _restore(archive, cls, helpers)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a saved learner") from error


def _restore(archive: zipfile.ZipFile, cls: type | None, helpers: tuple[Any, ...]) -> Bandit:
    index = json.loads(archive.read(_INDEX))
    if index["format"] > FORMAT:
        raise InputError(
            f"it has format {index['format']}, from abm-bandits {index.get('version')}, and this "
            f"version reads up to format {FORMAT}; upgrade abm-bandits"
        )

    def read_array(number: int) -> Array:
        # Reading a member to its end is what checks its CRC.
        return np.load(io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)

    unpacker = Unpacker(read_array, (*_COMMON, *helpers))
    spec = _spec(index, cls).with_options(index["label"], **unpacker.unpack(index["options"]))
    # A new learner of the same kind shows which classes and attributes the file may have.
    fresh = Packer()
    problem = unpacker.unpack(index["problem"])
    fresh.pack(spec.build(problem, Streams([np.random.default_rng(0)])), spec.label)
    unpacker.code |= fresh.code
    unpacker.fields = fresh.fields
    if index["format"] == 1:
        unpacker.fields.get(code_name(Pooled), set()).discard("leakage")
    bandit = Bandit(spec, unpacker.unpack(index["state"]))
    if index["format"] == 1:
        for pooled in unpacker.made(Pooled):
            pooled.leakage = Leakage.start(*pooled.cells.shape[:3])
    bandit.day = int(index["day"])
    return bandit


def _spec(index: dict[str, Any], cls: type | None) -> LearnerSpec:
    name = index["class"]
    if cls is None:
        if index["learner"] not in learner_names():
            raise InputError(
                f"it holds your own {name}; pass the class: load_learner(path, {name})"
            )
        return LearnerSpec.parse(index["learner"])
    if not isinstance(cls, type) or code_name(cls) != name:
        raise InputError(f"it holds a {name}, not {getattr(cls, '__name__', repr(cls))}")
    return LearnerSpec.parse((cls, index["scope"]) if index["scope"] else cls)
