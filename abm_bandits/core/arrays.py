"""Array types and the decorator for compiled loops."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Array = NDArray[Any]
Records = NDArray[Any]
"""An array with named fields. NumPy takes a field by `cells["count"]`."""
Record = Any
"""One element of such an array. Compiled code reads and writes it in place, by `cell.count`."""

ARM = np.int16
"""The type in which arms are stored."""
MAX_ARMS = 10_000

_F = TypeVar("_F", bound=Callable[..., Any])
_ENTRY: dict[str, Any] = {"_nrt": True, "no_cfunc_wrapper": True}
_HELPER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled(function: _F) -> _F:
    """Compile with Numba, cached on disk. Division by zero follows NumPy."""
    return numba.njit(cache=True, error_model="numpy", **_ENTRY)(function)


def inlined(function: _F) -> _F:
    """For a helper in a hot loop. It cannot allocate, and so need not count references.

    Only compiled code can call it.
    """
    return numba.njit(error_model="numpy", forceinline=True, **_HELPER)(function)


def summing(function: _F) -> _F:
    """For a helper whose sums may be vectorized. Their order depends on their length alone."""
    return numba.njit(error_model="numpy", fastmath={"reassoc"}, **_HELPER)(function)


def record_type(*floats: str, **others: Any) -> np.dtype[np.void]:
    """The type of `Records` with these float fields, then fields of the types given."""
    return np.dtype([*((name, np.float64) for name in floats), *others.items()])


def offsets(sizes: Array) -> Ints:
    """Where each of consecutive slices of these sizes starts, then where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def slices(starts: Ints, sizes: Ints) -> Ints:
    """The indices of many slices, joined end to end."""
    ends = offsets(sizes)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], sizes)
