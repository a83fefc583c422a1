"""The widget that draws a race. The browser paints it on canvases from a few small arrays."""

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
AWAY_SECONDS = 10.0
HURRY_SECONDS = 0.1


@cache
def template() -> str:
    """It holds no text of a user's: that travels as data, and Vue shows it as text."""

    def read(name: str) -> str:
        return Path(__file__).with_name(name).read_text(encoding="utf-8")

    script = "\n".join(map(read, SCRIPTS))
    return f"{read('board.html')}<script>{script}</script><style>{read('board.css')}</style>"


class Board(ipyvue.VueTemplate):
    """One frame is under way at a time, so a slow browser skips days and never falls behind.

    The browser calls the `vue_` methods. `changed` tells the rest of the page of a new start.
    """

    def __init__(self, race: Race, changed: Callable[[], None]) -> None:
        super().__init__(template=template())
        self.race, self.changed = race, changed
        self._open = self._stale = False
        self._version = 0
        self._sent: float | None = None
        self._waiting_since: float | None = None

    @property
    def unwatched(self) -> bool:
        """Whether the browser has stopped drawing, as it does in a hidden or lost tab."""
        since = self._waiting_since
        return since is not None and time.monotonic() - since > AWAY_SECONDS

    def show(self) -> None:
        race, now = self.race, time.monotonic()
        with race.lock:
            if not self._open or (self._sent is not None and now - self._sent < RESEND_SECONDS):
                self._stale = True
                return
            view, buffers = frames.frame(race)
            scene = None
            if self._version != race.version or self._sent is not None:
                scene, more = frames.scene(race)
                buffers += more
            self._stale, self._version, self._sent = False, race.version, now
            self._waiting_since = self._waiting_since or now
            self.send({"method": "frame", "args": [view, scene, race.version]}, buffers)

    def skip_to(self, day: int) -> None:
        """Fast-forward. Each frame drawn asks for more, so the page answers throughout."""
        self.race.target = day
        self.show()

    def vue_opened(self, _: Any) -> None:
        with self.race.lock:
            self._open, self._version, self._sent = True, 0, None
        self.show()

    def vue_drawn(self, _: Any) -> None:
        race = self.race
        with race.lock:
            self._sent = self._waiting_since = None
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
