"""Ctrl-C that does not crash compiled code.

To take a generator or return an array, a compiled function calls helpers written in Python. It
does not expect them to raise, so an interrupt there ends in a `SystemError` or kills the process,
and with it a notebook's kernel. Numba has no guard for this, and blocking the signal would hold it
back for a whole study, and not work on Windows. An interrupt in a weak reference's callback is put
off too, since Python would drop it there.
"""

import _signal as signal  # The public wrappers cost 17 µs, which is a tenth of a model's day.
import traceback
from collections.abc import Callable
from functools import wraps
from threading import Timer, current_thread, main_thread
from types import FrameType
from typing import Any, ParamSpec, TypeVar

_HELPERS = ("numba.", "ctypes", "namedtuple_", "weakref", "_weakrefset")
_P = ParamSpec("_P")
_T = TypeVar("_T")


class safe_interrupts:  # A class, since contextlib would cost as much as a small batch of choices.
    """Put off an interrupt that lands in such a helper, a millisecond at a time."""

    def __enter__(self) -> None:
        self.previous: Any = signal.getsignal(signal.SIGINT)
        self.active = callable(self.previous) and current_thread() is main_thread()
        if self.active:
            signal.signal(signal.SIGINT, self._handle)

    def __exit__(self, *failure: object) -> None:
        if self.active:
            signal.signal(signal.SIGINT, self.previous)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if _in_helper(frame):
            Timer(0.001, signal.raise_signal, [number]).start()
        else:
            # This may have interrupted `__enter__` or `__exit__`, so that nothing else restores it.
            signal.signal(signal.SIGINT, self.previous)
            self.previous(number, frame)
            signal.signal(signal.SIGINT, self._handle)


def interruptible(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Run a function inside `safe_interrupts`."""

    @wraps(function)
    def guarded(*given: _P.args, **named: _P.kwargs) -> _T:
        with safe_interrupts():
            return function(*given, **named)

    return guarded


def _in_helper(frame: FrameType | None) -> bool:
    called = {
        caller.f_code.co_name
        for caller, _ in traceback.walk_stack(frame)
        if caller.f_globals.get("__name__", "").startswith(_HELPERS)
    }
    # Compiling is slow, and safe to stop.
    return bool(called) and "compile" not in called
