"""Ctrl-C that does not crash compiled code.

To take a generator or return an array, a compiled function calls helpers written in Python. It
does not expect them to raise, so an interrupt there ends in a `SystemError` or kills the process,
and with it a notebook's kernel.
"""

import _signal as signal  # The public module's wrappers would cost a tenth of a model's day.
import _thread
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_HELPERS = ("numba.", "ctypes", "namedtuple_")


@contextmanager
def safe_interrupts() -> Iterator[None]:
    """Put off an interrupt that lands in such a helper, a millisecond at a time."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        if _in_helper(frame):
            threading.Timer(0.001, _thread.interrupt_main).start()
        else:
            # This may have interrupted the very lines below, which would then restore nothing.
            signal.signal(signal.SIGINT, previous)
            previous(number, frame)
            signal.signal(signal.SIGINT, handle)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _in_helper(frame: FrameType | None) -> bool:
    called = {
        caller.f_code.co_name
        for caller, _ in traceback.walk_stack(frame)
        if caller.f_globals.get("__name__", "").startswith(_HELPERS)
    }
    # Compiling is slow, and safe to stop.
    return bool(called) and "_compile_for_args" not in called
