"""Array types and the decorator for compiled loops."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Array = NDArray[Any]

ARM = np.int16
"""The type in which arms are stored."""
MAX_ARMS = 10_000

_F = TypeVar("_F", bound=Callable[..., Any])


def compiled(function: _F) -> _F:
    """Compile with Numba, cached on disk. Division by zero follows NumPy."""
    return numba.njit(cache=True, error_model="numpy")(function)


def inlined(function: _F) -> _F:
    """Like `compiled`, for a small helper in a hot loop, where a call would cost more than it."""
    return numba.njit(cache=True, error_model="numpy", inline="always")(function)


def summing(function: _F) -> _F:
    """Like `compiled`, but sums may be vectorized. Their order depends on their length alone."""
    return numba.njit(cache=True, error_model="numpy", fastmath={"reassoc"})(function)


def offsets(sizes: Array) -> Ints:
    """Where each of consecutive slices of these sizes starts, then where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def slices(starts: Ints, sizes: Ints) -> Ints:
    """The indices of many slices, joined end to end."""
    ends = offsets(sizes)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], sizes)
