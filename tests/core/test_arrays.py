"""The undocumented Numba options of `core/arrays.py` still do their work.

No public option serves. Without `_nrt`, a learner's choice takes up to twice as long, and with the
wrappers that the other two leave out, compiling takes a tenth longer.
"""

import numba
import numpy as np
import pytest

from abm_bandits.core import arrays

ADVICE = "Numba has changed a private option: mend _ENTRY and _HELPER in abm_bandits/core/arrays.py"


def first(values):
    return values[0]


def allocate(size):
    return np.ones(size).sum()


def call(helper, argument):
    """Helpers can be called only from compiled code."""
    return numba.njit(lambda value: helper(value))(argument)


@pytest.mark.parametrize("decorate", [arrays.inlined, arrays.summing])
def test_a_helper_has_no_wrappers(decorate):
    helper = decorate(first)
    try:
        assert call(helper, np.array([7.0])) == 7
    except KeyError as unknown:
        pytest.fail(f"{ADVICE}. {unknown}")
    code = helper.inspect_llvm(helper.signatures[0])
    assert [word for word in ("cpython", "cfunc") if word in code] == [], ADVICE


def test_an_ordinary_function_has_both_wrappers():
    control = numba.njit(first)
    control(np.zeros(2))
    code = control.inspect_llvm(control.signatures[0])
    assert all(word in code for word in ("cpython", "cfunc")), ADVICE


def test_a_helper_counts_no_references_and_so_cannot_allocate():
    assert call(numba.njit(allocate), 3) == 3
    with pytest.raises(numba.TypingError):
        call(arrays.inlined(allocate), 3)
        pytest.fail(ADVICE)


def test_a_compiled_function_can_allocate_when_a_helper_calls_it():
    entry = arrays.compiled(allocate)
    assert call(arrays.inlined(lambda size: entry(size)), 3) == 3, ADVICE
