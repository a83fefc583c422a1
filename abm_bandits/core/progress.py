"""One line that says what a slow call is doing: on stderr, in a notebook's cell or on the page.

Code announces each stage of its work. A thread looks at them a few times a second, so the work
itself never draws, and a quick call shows nothing. This module loads quickly.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

DELAY = 1.5
"""The seconds that a call may take in silence."""
PAUSE = 0.25
"""The seconds between two looks."""
LOADING = "Loading the libraries"
COMPILING = "Compiling for the first use"

Shown = bool | Callable[[str], Any] | None
"""Whether to show the line, or a function that takes its text. By default, only people see it."""


@dataclass
class Stage:
    title: str
    began: float = field(default_factory=time.monotonic)


@dataclass(kw_only=True)
class Bar(Stage):
    """A stage with a bar. It has `done` things, and parts of others that are under way."""

    total: int
    unit: str
    done: int = 0
    even: bool = True
    """Whether the pace so far tells the time left."""
    elsewhere: Callable[[], float] = float
    """How much other processes have under way."""
    here: Callable[[], float] = float
    day: Callable[[], int] = int
    """The day that this process has reached, which moves even where the share hardly does."""
    seen: bool = False

    def __post_init__(self) -> None:
        self._first, self._most = self.done, float(self.done)

    def advance(self, count: int) -> None:
        """Count things as done, in place of what this process had under way."""
        self.here = float
        self.done += count

    def reached(self) -> float:
        self._most = max(self._most, self.done + self.here() + self.elsewhere())
        return min(self._most, self.total)

    def text(self, note: str = "") -> str:
        from tqdm import tqdm

        reached, day, self.seen = self.reached(), self.day(), True
        left = ", {remaining} left" * (self.even and self._first < reached < self.total)
        counts = f"{int(reached + 1e-6):,}/{self.total:,} {self.unit}"
        counts += f", day {day:,}" if day else ""
        shape = "{desc} {percentage:3.0f}% |{bar}| " + counts + " [{elapsed}" + left + note + "]"
        plain = "utf" not in str(getattr(sys.stderr, "encoding", "")).lower()
        title = self.title if len(self.title) <= 40 else f"{self.title[:37]}..."
        elapsed, look = time.monotonic() - self.began, {"ascii": plain, "bar_format": shape}
        return tqdm.format_meter(
            reached, self.total, elapsed, _width(), title, initial=self._first, **look
        )


class _Line:
    """The open stages, outermost first, and where their text goes."""

    def __init__(self, first: Stage, shown: Shown) -> None:
        self.stages, self.shown = [first], shown
        self.stream, self.lock = sys.stderr, threading.RLock()
        self.drawn, self.free = "", True
        """The text on show, and whether no message has been left half written."""
        self.output: Any = None
        """The notebook's output that holds the text."""

    def look(self) -> None:
        with self.lock:
            stages = self.stages[:]
            waited = time.monotonic() - stages[0].began
            if waited < DELAY or not self.free:
                return
            named = [own for own in stages if own.title != COMPILING]
            note = ", compiling" * (0 < len(named) < len(stages))
            if bar := _bar(stages):
                self.draw(bar.text(note))
            else:
                minutes, seconds = divmod(int(waited), 60)
                self.draw(f"{(named or stages)[-1].title} [{minutes:02}:{seconds:02}{note}]")

    def draw(self, text: str) -> None:
        text = text[: _width()]
        with self.lock, suppress(OSError, ValueError):  # A closed terminal must not end a study.
            if text == self.drawn:
                return
            before, self.drawn = self.drawn, text
            if callable(self.shown):
                self.shown(text)
            elif _in_notebook():
                # On stderr, an erased line would leave an empty red box.
                display, data = import_module("IPython.display"), {"text/plain": text}
                if self.output is None:
                    self.output = display.display(data, raw=True, display_id=True)
                else:
                    self.output.update(data if text else {}, raw=True)
            else:
                # Old consoles know no code for erasing, but all know "\r".
                self.stream.write(f"\r{text:{len(before)}}" + "\r" * (not text))
                self.stream.flush()

    def keep(self, bar: Bar) -> None:
        """Leave a bar that was seen, or asked for, as it ended."""
        with self.lock:
            if (bar.seen or self.shown is True) and not callable(self.shown):
                self.draw(bar.text())
                if self.output is None:
                    with suppress(OSError, ValueError):
                        print(file=self.stream, flush=True)
                self.drawn, self.output = "", None


class _Sharing:
    """A stream that erases the line before it writes, so that a message stands alone."""

    def __init__(self, stream: Any, line: _Line) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        with self._line.lock:
            if text:
                self._line.draw("")
                self._line.free = text[-1:] == "\n"
            return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def stage(what: str | Stage, shown: Shown = None) -> Iterator[None]:
    """Announce the work of a block or, as a decorator, of a function.

    The outermost stage decides what is `shown`, for all those inside it.
    """
    own, line = Stage(what) if isinstance(what, str) else what, _line.get()
    with ExitStack() as stack:
        if line is None:
            line = _Line(own, shown)
            stack.callback(_line.reset, _line.set(line))
            if shown or (shown is None and _watched()):
                stack.enter_context(_showing(line))
        else:
            line.stages.append(own)
            stack.callback(line.stages.pop)
        yield
        if isinstance(own, Bar) and _bar(line.stages) is own:
            line.keep(own)


def load(module: str) -> ModuleType:
    """Import a module. The first takes seconds, with the libraries that it needs."""
    with nullcontext() if module in sys.modules else stage(LOADING):
        return import_module(module)


@contextmanager
def under_way(size: float, share: Callable[[], float], day: Callable[[], int]) -> Iterator[None]:
    """If the innermost stage is a bar, move it by `size` as `share` goes from 0 to 1.

    Only a look calls the functions.
    """
    line = _line.get()
    if line is None or not isinstance(bar := line.stages[-1], Bar):
        yield
        return
    before = reached = bar.here()
    bar.here, bar.day = lambda: before + size * share(), day
    try:
        yield
        reached += size
    finally:
        bar.here, bar.day = lambda: reached, int


@contextmanager
def repeating(action: Callable[[], Any]) -> Iterator[None]:
    """Call `action` from another thread, after every pause."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(PAUSE):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextmanager
def _showing(line: _Line) -> Iterator[None]:
    shared = {}
    if not callable(line.shown) and _in_terminal() and _in_charge():
        # A pipe too may end on this screen, as with `| less`.
        shared = {name: _Sharing(getattr(sys, name), line) for name in ("stdout", "stderr")}
    try:
        vars(sys).update(shared)
        line.look()
        with repeating(line.look):
            yield
    finally:
        line.draw("")
        for name, stream in shared.items():
            if getattr(sys, name) is stream:
                setattr(sys, name, stream._stream)


def _watched() -> bool:
    """Whether a person sees the line, and wants to."""
    seen = _in_notebook() or _in_terminal()
    return seen and _in_charge() and os.environ.get("ABM_BANDITS_PROGRESS") != "0"


def _in_charge() -> bool:
    """Workers and other threads leave the screen to their caller."""
    processes = sys.modules.get("multiprocessing")
    worker = processes and processes.parent_process()
    return threading.current_thread() is threading.main_thread() and not worker


def _in_notebook() -> bool:
    return hasattr(sys.stderr, "parent_header")


def _in_terminal() -> bool:
    with suppress(AttributeError, ValueError):
        return sys.stderr.isatty()
    return False


def _bar(stages: list[Stage]) -> Bar | None:
    return next((own for own in stages if isinstance(own, Bar)), None)


def _width() -> int:
    with suppress(OSError):
        return min(os.get_terminal_size(2).columns or 80, 110) - 1
    return 89
