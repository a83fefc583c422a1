"""Draws from NumPy's generators in compiled code, equal to NumPy's own to the last bit.

Numba can take a `Generator`, but wrapping one costs as much as thousands of draws, and each draw
then goes through a function pointer. Here compiled code gets a `STREAM` record, with the methods
of a `Generator` that this package uses. It steps the generator's own state, so Python code and
compiled code can take turns with one generator.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload, overload_method
from numba.np.random import distributions
from numba.np.random._constants import ki_double, wi_double
from numba.np.random.generator_core import next_double, next_uint64
from numpy.random import Generator

from abm_bandits.core.arrays import Floats, Records, helper, inlined, record_type

STREAM = record_type(
    state=np.uintp, next_uint64=np.uintp, next_uint32=np.uintp, next_double=np.uintp, sfc=np.uintp
)
"""The start of NumPy's `bitgen_t`, and whether it is an SFC64, whose step is written out here."""
_STREAM = numba.from_dtype(STREAM)
_Addresses = ctypes.c_size_t * 4
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_intrinsic: Any = intrinsic
_U, _ULP = np.uint64, 2.0**-53


def records_of(generators: Sequence[Generator]) -> Records:
    """A `STREAM` for each generator. The array keeps the generators alive."""
    rows = [(*_addresses(own), type(own.bit_generator) is _SFC64) for own in generators]
    memory = _Memory(np.array(rows, STREAM).tobytes())
    memory.generators = list(generators)
    return np.frombuffer(memory, STREAM)


class _Memory(bytearray):
    generators: list[Generator]


def _addresses(generator: Generator) -> Any:
    return _Addresses.from_address(_open_capsule(generator.bit_generator.capsule, b"BitGenerator"))


def _sfc64() -> type | None:
    """The class, if its state lies in memory as `_words` expects. NumPy does not promise that."""
    sample = Generator(np.random.SFC64(0))
    words = (ctypes.c_uint64 * 4).from_address(_addresses(sample)[0])
    expected = sample.bit_generator.state["state"]["state"].tolist()
    return np.random.SFC64 if list(words) == expected else None


_SFC64 = _sfc64()


@_intrinsic
def _words(context: Any, state: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.inttoptr(given[0], ir.IntType(64).as_pointer())

    return numba.types.CPointer(numba.uint64)(state), build


@_intrinsic
def _call(context: Any, function: Any, state: Any, like: Any) -> Any:
    """What one of a bit generator's functions returns, which is of the type of `like`."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(given[2].type, [given[1].type])
        return builder.call(builder.inttoptr(given[0], kind.as_pointer()), given[1:2])

    return like(function, state, like), build


@inlined
def _step(a: Any, b: Any, c: Any, count: Any) -> Any:
    """Doty-Humphrey's SFC64: its output, and then its next state."""
    word = a + b + count
    turned = (c << _U(24)) | (c >> _U(40))
    return word, b ^ (b >> _U(11)), c + (c << _U(3)), turned + word, count + _U(1)


def _word(rng: Any) -> Any:
    if not rng.sfc:
        return _call(rng.next_uint64, rng.state, _U(0))
    own = _words(rng.state)
    word, own[0], own[1], own[2], own[3] = _step(own[0], own[1], own[2], own[3])
    return word


def _uniform(rng: Any) -> float:
    if not rng.sfc:
        return _call(rng.next_double, rng.state, 0.0)
    return np.int64(next_uint64(rng) >> _U(11)) * _ULP


@helper
def fill_uniform(rng: Any, draws: Floats) -> None:
    """Like `rng.random(out=draws)`. The state stays in registers."""
    if not rng.sfc:
        for i in range(len(draws)):
            draws[i] = _call(rng.next_double, rng.state, 0.0)
        return
    own = _words(rng.state)
    a, b, c, count = own[0], own[1], own[2], own[3]
    for i in range(len(draws)):
        word, a, b, c, count = _step(a, b, c, count)
        draws[i] = np.int64(word >> _U(11)) * _ULP
    own[0], own[1], own[2], own[3] = a, b, c, count


def _normal(rng: Any) -> float:
    """The ziggurat's usual case, without the branch on the sign. Any other case is left to it."""
    if rng.sfc:
        own = _words(rng.state)
        word, a, b, c, count = _step(own[0], own[1], own[2], own[3])
        layer, size = word & _U(255), (word >> _U(9)) & _U(2**52 - 1)
        if size < ki_double[layer]:
            own[0], own[1], own[2], own[3] = a, b, c, count
            return np.int64(size) * wi_double[layer] * (1 - np.int64((word >> _U(7)) & _U(2)))
    return distributions.random_standard_normal(rng)


def _gamma(rng: Any, shape: float) -> float:
    """Marsaglia and Tsang (2000), on `_normal`."""
    if shape <= 1:
        return distributions.random_standard_gamma(rng, shape)
    mode = shape - 1 / 3
    spread = 1 / math.sqrt(9 * mode)
    while True:
        x = rng.standard_normal()
        root = 1 + spread * x
        if root > 0:
            cube, u = root * root * root, next_double(rng)
            # The exact test's limit is above 1 - x^4 / (108 mode min(root, 1)). That is a far
            # closer squeeze than the authors', and its margin covers the test's rounding.
            quartic = (x * x) * (x * x)
            if (1 - u - 1e-14 * mode) * (
                100 * mode * min(root, 1.0)
            ) > quartic or u < 1 - 0.0331 * quartic:
                return mode * cube
            if math.log(u) < 0.5 * x * x + mode * (1 - cube + math.log(cube)):
                return mode * cube


def _offer(register: Callable[..., Any], *names: Any, function: Any) -> None:
    """Have Numba compile `function` for a call of that name whose first argument is a `STREAM`."""
    options = {"error_model": "numpy", "_nrt": False}
    choose = wraps(function)(lambda rng, *given: function if rng == _STREAM else None)
    register(*names, jit_options=options)(choose)


_offer(overload, next_uint64, function=_word)
_offer(overload, next_double, function=_uniform)
for _name, _function in {
    "random": _uniform,
    "standard_normal": _normal,
    "standard_gamma": _gamma,
    "standard_exponential": distributions.random_standard_exponential,
    "standard_t": distributions.random_standard_t,
    "binomial": distributions.random_binomial,
}.items():
    _offer(overload_method, numba.types.Record, _name, function=_function)
