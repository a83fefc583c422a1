"""Array types and the decorator for compiled loops."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray

import abm_bandits.core.compiling  # noqa: F401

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
_HELPER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled(function: _F) -> _F:
    """Compile with Numba, cached on disk where a folder can be written. Division follows NumPy."""
    return _entry(function, _nrt=True)


def in_place(function: _F) -> _F:
    """Like `compiled`, for a loop that only fills arrays that it is given, and so cannot allocate.

    It compiles in about half the time, and a call costs half as much.
    """
    return _entry(function, _nrt=False)


def _entry(function: _F, **options: Any) -> _F:
    options["no_cfunc_wrapper"] = True
    entry = numba.njit(error_model="numpy", **options)(function)
    with suppress(RuntimeError):
        entry.enable_caching()
        # Numba looks only at the function's own file, but it compiles the helpers into it too.
        entry._cache._cache_file._source_stamp = sorted(_sources(function.__module__))
    return entry


@cache
def _sources(module: str) -> frozenset[tuple[float, int]]:
    """When each file was changed, and its size, whose compiled code a module can call."""
    source = sys.modules[module]
    modules = {own.py_func.__module__ for own in vars(source).values() if is_jitted(own)}
    shared = (Path(__file__), Path(__file__).with_name("draws.py"))  # These serve every loop.
    files = (file.stat() for file in (Path(str(source.__file__)), *shared))
    stamps = frozenset((own.st_mtime, own.st_size) for own in files)
    return stamps.union(*map(_sources, modules - {module}))


def inlined(function: _F) -> _F:
    """For a helper in a hot loop. It cannot allocate, and so need not count references.

    Only compiled code can call it.
    """
    return numba.njit(error_model="numpy", forceinline=True, **_HELPER)(function)


def helper(function: _F) -> _F:
    """Like `inlined`, for one that is too long to copy into each place that calls it."""
    return numba.njit(error_model="numpy", **_HELPER)(function)


def summing(function: _F) -> _F:
    """For a helper whose sums may be vectorized. Their order depends on their length alone."""
    return numba.njit(error_model="numpy", fastmath={"reassoc"}, **_HELPER)(function)


@inlined
def fill(array: Array, value: Any) -> None:
    """In compiled code, `array[:] = value` as a loop that vectorizes, and compiles sooner."""
    for i in range(len(array)):
        array[i] = value


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """In compiled code: start bringing `array[index]` into the cache, and do not wait for it."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        data = context.make_array(array)(context, builder, given[0]).data
        place = builder.bitcast(builder.gep(data, [given[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(hint, [place, *map(cgutils.int32_t, (0, 3, 1))])  # Read, keep, data.

    return numba.void(array, numba.int64), build


prefetch: Any = intrinsic(_prefetch)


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
