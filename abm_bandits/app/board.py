"""The widget that draws a race. The browser paints it on canvases from a few small arrays."""

import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import ipyvue

from abm_bandits.app import frames
from abm_bandits.app.race import Race

SCRIPTS = ("drawing.js", "map.js", "mind.js", "charts.js", "board.js")
RESEND_SECONDS = 2.0
"""A frame that is not confirmed by then is taken as lost, as when the connection dropped."""
WAIT_SECONDS = 1.0
HURRY_SECONDS = 0.1


@cache
def template() -> str:
    """It holds no text of a user's: that travels as data, and Vue shows it as text."""

    def read(name: str) -> str:
        return Path(__file__).with_name(name).read_text(encoding="utf-8")

    script = "\n".join(map(read, SCRIPTS))
    return f"{read('board.html')}<script>{script}</script><style>{read('board.css')}</style>"


class Board(ipyvue.VueTemplate):
    """One frame is under way at a time, and play waits for it, so the browser never falls behind.

    The browser calls the `vue_` methods. `changed` tells the rest of the page of a new start.
    """

    def __init__(self, race: Race, changed: Callable[[], None]) -> None:
        super().__init__(template=template())
        self.race, self.changed = race, changed
        self._stale = False
        self._version = 0
        self._sent: float | None = None
        self._update = 0
        self._progress = threading.Condition(race.lock)
        self._listener: threading.Thread | None = None

    def ready(self, update: int) -> bool:
        """Wait a little until Mesa's update of this number has gone to the browser.

        Otherwise a fast play loop would starve the page of time to render, until Solara gave up.
        A hidden or lost tab draws nothing, and so is never ready.
        """
        if self._listener in (None, threading.current_thread()):
            return True  # The thread that hears the browser cannot wait for it.
        with self._progress:
            return self._progress.wait_for(
                lambda: self._update >= update and not self._stale, WAIT_SECONDS
            )

    def show(self, update: int = 0) -> None:
        race, now = self.race, time.monotonic()
        with self._progress:
            self._update = max(self._update, update)
            busy = self._sent is not None and now - self._sent < RESEND_SECONDS
            if busy or self._listener is None:
                self._stale = True
                return
            view, buffers = frames.frame(race)
            scene = None
            if self._version != race.version or self._sent is not None:
                scene, more = frames.scene(race)
                buffers += more
            self._stale, self._version, self._sent = False, race.version, now
            self.send({"method": "frame", "args": [view, scene, race.version]}, buffers)
            self._progress.notify_all()

    def skip_to(self, day: int) -> None:
        """Fast-forward. Each frame drawn asks for more, so the page answers throughout."""
        self.race.target = day
        self.show()

    def vue_opened(self, _: Any) -> None:
        with self.race.lock:
            self._listener, self._version, self._sent = threading.current_thread(), 0, None
        self.show()

    def vue_drawn(self, _: Any) -> None:
        race = self.race
        with race.lock:
            self._sent, self._listener = None, threading.current_thread()
        if race.day < race.target:
            race.hurry(HURRY_SECONDS)
            self.changed()
        elif self._stale:
            self.show()

    def vue_enter(self, labels: list[str]) -> None:
        self.race.enter(labels)
        self.changed()

    def vue_pick(self, choice: dict[str, Any]) -> None:
        race, unit = self.race, choice["unit"]
        network = race.lanes[0].world.network
        with race.lock:
            race.selected = unit if isinstance(unit, int) and 0 <= unit < network.units else None
            if race.selected is not None:
                race.page = int(network.cluster[unit]) // frames.PANELS
        self.show()

    def vue_turn(self, by: dict[str, int]) -> None:
        count = -(-self.race.lanes[0].world.network.clusters // frames.PANELS)
        self.race.page = (self.race.page + int(by["pages"])) % count
        self.show()

    def vue_assign(self, choice: dict[str, Any]) -> None:
        """Set the visitor's arm in one cluster or, given none, in all."""
        with self.race.lock:
            hand, cluster = self.race.hand(choice["side"]), choice["cluster"]
            if hand is not None and choice["arm"] in range(self.race.lanes[0].world.arms):
                hand[slice(None) if cluster is None else cluster] = choice["arm"]
        self.show()
