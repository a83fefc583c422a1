"""The page: Mesa's `SolaraViz` plays the race, and our board draws it."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import mesa

from abm_bandits.app.extra import require_extra

require_extra()

import solara  # noqa: E402

from abm_bandits.app.board import Board  # noqa: E402
from abm_bandits.app.fields import fields_of  # noqa: E402
from abm_bandits.app.frames import frame, scene  # noqa: E402
from abm_bandits.app.internals import SolaraViz, force_update, silence_solara, update_counter  # noqa: E402
from abm_bandits.app.race import Race  # noqa: E402
from abm_bandits.core.errors import InputError  # noqa: E402
from abm_bandits.viz.lineup import Lineup  # noqa: E402

SKIP_DAYS = 100
PLAY_INTERVAL = 101
"""Milliseconds. Mesa's slider moves in tens from 1."""


def live_page(
    source: Any = "hawker",
    learners: Sequence[Any] | None = None,
    *,
    run: int | None = None,
    components: Sequence[Callable[[Any], Any]] = (),
) -> Any:
    """The browser page of a model or a scenario, for a notebook's cell or for `solara run`.

    Two `learners` race, by default the first two of the scenario; "you" is the visitor. A model is
    replayed from day 0 and is itself left alone. `components` are Mesa's or your own, and are shown
    below the race for its left model.
    """
    silence_solara()
    lineup = Lineup.of(source, run)
    # A trial raises a user's mistakes here, and compiles what the first visitor would wait for.
    trial = Race(lineup, learners)
    for _ in range(2):
        trial.step()
    scene(trial), frame(trial)
    if trial.stopped:
        raise InputError(trial.message.removeprefix("The run stopped. "))
    return _Page(lineup, learners, components)


def _remote(board: Board) -> mesa.Model:
    """What Mesa's buttons act on. Mesa resets by calling its class, so each tab has its own."""
    race = board.race
    stepping = retired = None

    class Remote(mesa.Model):
        def __init__(self, first: bool = False) -> None:
            nonlocal retired
            super().__init__(rng=0)
            if not first:
                # Mesa's play loop takes one more step after Reset, which would leave day 1 showing.
                retired = None if stepping is threading.current_thread() else stepping
                race.reset()

        def step(self) -> None:
            nonlocal stepping
            me = threading.current_thread()
            stepping = stepping if me is retired else me
            with race.lock:
                if board.ready(update_counter.peek()) and me is not retired:
                    race.step()

    return Remote(first=True)


@solara.component
def _Page(lineup: Lineup, learners: Any, components: Sequence[Any]) -> None:
    def open_board() -> Board:
        race = Race(lineup, learners)
        if all(race.hand(side) is None for side in range(2)):
            race.step()  # The first day has the lesson in it, and an empty map has none.
        return Board(race, force_update)

    board = solara.use_memo(open_board, [lineup])
    remote = solara.use_reactive(solara.use_memo(lambda: _remote(board), [board]))
    typed = solara.use_reactive(board.race.typed)
    solara.use_effect(lambda: board.close, [board])

    solara.Title(f"{lineup.name} \N{MIDDLE DOT} abm-bandits")
    with solara.Div():
        with solara.Div(classes=["abm-mesa"]):
            SolaraViz(remote, name=lineup.name, play_interval=PLAY_INTERVAL)
        with solara.Sidebar():
            _Settings(board, typed)
        solara.Div(children=[board])
        _Live(board, remote, typed, components)


@solara.component
def _Live(board: Board, remote: Any, typed: Any, components: Sequence[Any]) -> None:
    """All that follows the race. It is drawn again after each of Mesa's steps and resets."""
    race, update = board.race, update_counter.value

    def follow() -> None:
        board.show(update)
        typed.set(race.typed)

    solara.use_effect(follow, [update, remote.value])
    with solara.Div():
        for component in components:
            (component[0] if isinstance(component, tuple) else component)(race.lanes[0].model)


@solara.component
def _Settings(board: Board, typed: Any) -> None:
    race = board.race
    scenario, name = race.lineup.scenario, race.lineup.name

    def change(key: str, value: Any) -> None:
        if str(value) != race.typed[key]:
            race.type(key, str(value))
            force_update()

    def button(label: str, icon: str, action: Callable[[], None] | None = None) -> Any:
        return solara.Button(label, on_click=action, icon_name=icon, outlined=True, small=True)

    with solara.Div(classes=["abm-settings"]):
        with solara.Div(classes=["abm-buttons"]):
            more = f"{SKIP_DAYS} days"
            button(more, "mdi-fast-forward", lambda: board.skip_to(race.day + SKIP_DAYS))
            if scenario is not None:
                last = scenario.study.days
                button(f"Day {last:,}", "mdi-skip-next", lambda: board.skip_to(last))
        solara.Text("Settings", classes=["abm-heading"])
        solara.Text("Press Enter to start again with a change.", classes=["abm-hint"])
        with solara.Div(classes=["abm-fields"]):
            for key, text in typed.value.items():
                field = fields_of(race.lineup)[key]
                with solara.Div(
                    classes=["abm-wide"] * field.wide, attributes={"title": field.meaning}
                ):
                    solara.InputText(field.label, text, on_value=partial(change, key))
        solara.Text("Download", classes=["abm-heading"])
        with solara.Div(classes=["abm-buttons"]):
            with solara.FileDownload(race.history_csv, f"{name}-history.csv"):
                button("History", "mdi-table")
            if scenario is not None:
                with solara.FileDownload(race.scenario_toml, f"{name}.toml"):
                    button("Scenario", "mdi-file-document-outline")
