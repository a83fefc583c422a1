"""The widget that is the page. The browser asks for each day, and paints it from a few arrays."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import ipyvue

from abm_bandits.app import address, downloads, frames
from abm_bandits.app.minds import PANELS
from abm_bandits.app.race import ALL, Race
from abm_bandits.core.progress import stage

SCRIPTS = ("drawing.js", "map.js", "mind.js", "charts.js", "painting.js", "board.js")
HURRY_SECONDS = 0.1
"""The longest that the page plays before it shows where it has got to."""


@cache
def template() -> str:
    """It holds no text of a user's: that travels as data, and Vue shows it as text."""

    def read(name: str) -> str:
        return Path(__file__).with_name(name).read_text(encoding="utf-8")

    script = "\n".join(map(read, SCRIPTS))
    return f"{read('board.html')}<script>{script}</script><style>{read('board.css')}</style>"


class Board(ipyvue.VueTemplate):
    """Each of the browser's orders gets one frame in reply, so it can never fall behind.

    An order names one of the `do_` methods. `changed` tells the rest of the page of a new frame.
    """

    def __init__(self, race: Race, changed: Callable[[], None] = lambda: None) -> None:
        super().__init__(template=template())
        self.race, self.focus, self.changed = race, frames.Focus(), changed
        self._sent: dict[Any, Any] = {}
        """The scene and the layouts that the browser has."""

    def vue_order(self, order: list[Any]) -> None:
        name, *arguments = order
        with stage("Working", lambda text: self.send({"method": "busy", "args": [text]})):
            try:
                getattr(self, f"do_{name}")(*arguments)
            except Exception as error:
                self.race.stop(error)
            self.show(name)
        self.changed()

    def show(self, answering: str = "") -> None:
        race, scene, arrays = self.race, None, frames.Arrays()
        restarted = self._is_new("lanes", race.lanes)
        if restarted:
            self.focus.span = []
        if self._is_new("world", race.world) | restarted:
            scene, arrays = frames.scene(race)
        view, sides = frames.frame(race, self.focus)
        for side, (lane, own) in enumerate(zip(race.lanes, sides, strict=True)):
            if (self._is_new(side, lane.network) or scene) and not lane.seller:
                own |= frames.layout(lane)
            arrays |= {f"{name}{side}": array for name, array in own.items()}
        kinds = {name: array.dtype.name for name, array in arrays.items()}
        facts = {"view": view, "scene": scene, "restarted": restarted, "answering": answering}
        message = {"method": "frame", "args": [facts, kinds]}
        self.send(message, [array.tobytes() for array in arrays.values()])

    def _is_new(self, key: Any, value: Any) -> bool:
        old, self._sent[key] = self._sent.get(key), value
        return old is not value

    def do_open(self, query: str) -> None:
        race, first, self._sent = self.race, not self._sent, {}
        if first:
            race.reset(only_if_edited=True)
            refusal = race.message
            # The first day has the lesson in it, and an empty map has none.
            race.target = int(all(race.hand(side) is None for side in range(len(race.lanes))))
            address.follow(race, query)
            race.message = refusal or race.message
            race.hurry(HURRY_SECONDS)

    def do_play(self, days: int) -> None:
        """Play this many more days. With none, go on towards those that were asked for."""
        race = self.race
        race.target = max(race.target, race.day) + int(days)
        race.hurry(HURRY_SECONDS)

    def do_pause(self) -> None:
        self.race.target = 0

    def do_reset(self) -> None:
        self.race.reset()

    def do_back(self) -> None:
        self.race.go_back()

    def do_dismiss(self) -> None:
        self.race.message, self.race.earlier = self.race.message * self.race.stopped, None

    def do_enter(self, labels: list[str]) -> None:
        self.race.enter(labels)

    def do_apply(self, typed: dict[str, str]) -> None:
        self.race.apply(typed)

    def do_intervene(self, name: str, who: str, text: str) -> None:
        self.race.intervene(name, who, text)

    def do_withdraw(self, place: int) -> None:
        self.race.withdraw(place)

    def do_assign(self, side: int, cluster: int | None, arm: int) -> None:
        if side in range(len(self.race.lanes)) and arm in range(self.race.world.arms):
            self.race.assign(side, ALL if cluster is None else abs(int(cluster)), arm)

    def do_pick(self, side: int, unit: int | None) -> None:
        network, focus = self.race.lanes[side].network, self.focus
        focus.selected = unit if isinstance(unit, int) and 0 <= unit < network.units else None
        if focus.selected is not None:
            focus.page = int(network.cluster[unit]) // PANELS

    def do_turn(self, pages: int) -> None:
        self.focus.page += int(pages)

    def do_colour(self, key: str) -> None:
        self.focus.colour, self.focus.span = key, []

    def do_level(self, name: str) -> None:
        self.focus.level = name

    def do_download(self, what: str) -> None:
        race, name = self.race, self.race.lineup.name
        if what == "history":
            name, content = f"{name}-history.csv", downloads.history_csv(race)
        else:
            name, content = f"{name}.toml", downloads.scenario_toml(race).encode()
        self.send({"method": "save", "args": [name]}, [content])
