"""Named random streams: one for each seed, run and purpose."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from numba.typed import List
from numpy.random import Generator

from abm_bandits.core.arrays import Floats, Ints, compiled, inlined

UNIFORM, NORMAL, STUDENT = range(3)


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
        # Typed lists' own methods compile anew in each process, so cached functions fill it.
        self.typed = _new_list(self.generators[0])
        for generator in self.generators[1:]:
            _append(self.typed, generator)

    @classmethod
    def for_runs(cls, seed: int, runs: Sequence[int], purpose: str, name: str = "") -> Self:
        return cls(stream(seed, run, purpose, name) for run in runs)

    def __len__(self) -> int:
        return len(self.generators)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.generators,)

    def uniform(self, run_start: Ints) -> Floats:
        """Uniform draws, with those of run r at `run_start[r]:run_start[r + 1]`."""
        return _draw(self.typed, run_start, UNIFORM, 0.0)

    def normal(self, run_start: Ints) -> Floats:
        """Standard normal draws, laid out as by `uniform`."""
        return _draw(self.typed, run_start, NORMAL, 0.0)

    def student(self, run_start: Ints, freedom: float) -> Floats:
        """Draws of Student's t, laid out as by `uniform`."""
        return _draw(self.typed, run_start, STUDENT, freedom)


@inlined
def below(rng: Generator, limit: int) -> int:
    """A uniform integer under `limit`, several times faster than `rng.integers` when compiled."""
    return int(rng.random() * limit)


@compiled
def _new_list(generator: Generator) -> Any:
    generators = List()
    generators.append(generator)
    return generators


@compiled
def _append(generators: Any, generator: Generator) -> None:
    generators.append(generator)


@compiled
def _draw(generators: Any, run_start: Ints, kind: int, freedom: float) -> Floats:
    draws = np.empty(run_start[-1])
    for run in range(len(run_start) - 1):
        rng = generators[run]
        own = draws[run_start[run] : run_start[run + 1]]
        if kind == UNIFORM:
            for i in range(len(own)):
                own[i] = rng.random()
        elif kind == NORMAL:
            for i in range(len(own)):
                own[i] = rng.standard_normal()
        else:
            for i in range(len(own)):
                own[i] = rng.standard_t(freedom)
    return draws
