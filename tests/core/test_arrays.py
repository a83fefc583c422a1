"""The undocumented Numba options of `core/arrays.py` still do their work.

No public option serves. Without `_nrt`, a learner's choice takes up to twice as long, and with the
wrappers that the other two leave out, compiling takes a tenth longer.
"""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from abm_bandits.core import arrays

ADVICE = "Numba has changed a private option: mend _entry and _HELPER in abm_bandits/core/arrays.py"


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


def test_a_loop_in_place_cannot_allocate_either():
    def allocate(size):  # Not the one above, which `compiled` leaves in the cache.
        return np.ones(size).sum()

    assert arrays.in_place(first)(np.array([7.0])) == 7
    with pytest.raises(numba.TypingError):
        arrays.in_place(allocate)(3)
        pytest.fail(ADVICE)


def test_a_compiled_function_can_allocate_when_a_helper_calls_it():
    entry = arrays.compiled(allocate)
    assert call(arrays.inlined(lambda size: entry(size)), 3) == 3, ADVICE


def run(folder, **environment):
    script = "from entry import entry; print(entry(), bool(entry.stats.cache_hits))"
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True)
    return done.stdout.decode().split() or done.stderr


def write(folder, answer):
    head = "from abm_bandits.core.arrays import compiled, inlined\n"
    (folder / "helper.py").write_text(f"{head}@inlined\ndef helper():\n    return {answer}\n")
    if not (folder / "entry.py").exists():
        body = "from helper import helper\n@compiled\ndef entry():\n    return helper()\n"
        (folder / "entry.py").write_text(head + body)


def test_an_edit_to_a_helper_in_another_file_takes_effect(tmp_path):
    write(tmp_path, 1)
    assert [run(tmp_path), run(tmp_path)] == [["1", "False"], ["1", "True"]]
    write(tmp_path, 22)
    assert run(tmp_path) == ["22", "False"]


def test_it_compiles_where_no_folder_can_be_written(tmp_path):
    write(tmp_path, 1)
    (tmp_path / "__pycache__").touch()  # No folder can be made where a file stands.
    nowhere = str(tmp_path / "__pycache__" / "home")
    names = ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR")
    assert run(tmp_path, **dict.fromkeys(names, nowhere)) == ["1", "False"]
