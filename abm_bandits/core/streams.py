"""Named random streams: one for each seed, run and purpose."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import Floats, Ints, Records, in_place, inlined
from abm_bandits.core.draws import fill_uniform, records_of


def stream(seed: int, run: int, purpose: str, name: str = "") -> Generator:
    """The generator for one purpose in one run. `name` tells learners or traits apart."""
    key = (run, _stable_hash(purpose), _stable_hash(name))
    return Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


@cache
def _stable_hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little")


class Streams:
    """One generator for each run of a block.

    `generators` serves Python code, and `typed` is the same generators for a compiled loop.
    """

    def __init__(self, generators: Iterable[Generator]) -> None:
        self.generators = list(generators)
        self.typed = records_of(self.generators)

    @classmethod
    def for_runs(cls, seed: int, runs: Sequence[int], purpose: str, name: str = "") -> Self:
        return cls(stream(seed, run, purpose, name) for run in runs)

    def __len__(self) -> int:
        return len(self.generators)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.generators,)

    def uniform(self, run_start: Ints) -> Floats:
        """Uniform draws, with those of run r at `run_start[r]:run_start[r + 1]`."""
        return self._drawn(_uniforms, run_start)

    def normal(self, run_start: Ints) -> Floats:
        """Standard normal draws, laid out as by `uniform`."""
        return self._drawn(_normals, run_start)

    def student(self, run_start: Ints, freedom: float) -> Floats:
        """Draws of Student's t, laid out as by `uniform`."""
        return self._drawn(_students, run_start, float(freedom))

    def _drawn(self, fill: Callable[..., None], run_start: Ints, *parameters: float) -> Floats:
        draws = np.empty(run_start[-1])
        fill(self.typed, run_start, draws, *parameters)
        return draws


@inlined
def below(rng: Generator, limit: int) -> int:
    """A uniform integer under `limit`, several times faster than `rng.integers` when compiled."""
    return int(rng.random() * limit)


@in_place
def _uniforms(generators: Records, run_start: Ints, draws: Floats) -> None:
    for run in range(len(run_start) - 1):
        fill_uniform(generators[run], draws[run_start[run] : run_start[run + 1]])


@in_place
def _normals(generators: Records, run_start: Ints, draws: Floats) -> None:
    for run in range(len(run_start) - 1):
        for i in range(run_start[run], run_start[run + 1]):
            draws[i] = generators[run].standard_normal()


@in_place
def _students(generators: Records, run_start: Ints, draws: Floats, freedom: float) -> None:
    for run in range(len(run_start) - 1):
        for i in range(run_start[run], run_start[run + 1]):
            draws[i] = generators[run].standard_t(freedom)
