"""Importing this module makes a stage of each compilation of the package's loops."""

import math
import time
from contextlib import ExitStack
from typing import Any

from numba.core import event

from abm_bandits.core.garbage import no_garbage_collection
from abm_bandits.core.progress import COMPILING, Stage, stage

GAP = 1.0
"""Compilations that are fewer seconds apart count as one wait."""


class _Listener(event.Listener):
    """Numba compiles under one lock, so its events nest, whatever the threads."""

    def __init__(self) -> None:
        self.open: list[ExitStack] = []
        self.began = self.ended = -math.inf

    def on_start(self, started: Any) -> None:
        # A first day compiles many loops in a row, each too quick to be shown by itself.
        if not self.open and time.monotonic() - self.ended > GAP:
            self.began = time.monotonic()
        self.open.append(ExitStack())
        if str(started.data["dispatcher"].py_func.__module__).startswith("abm_bandits."):
            self.open[-1].enter_context(stage(Stage(COMPILING, self.began)))
            self.open[-1].enter_context(no_garbage_collection())

    def on_end(self, ended: Any) -> None:
        self.ended = time.monotonic()
        if self.open:
            self.open.pop().close()


event.register("numba:compile", _Listener())
