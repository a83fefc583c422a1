"""The page: our board, and below it any of Mesa's components."""

from collections.abc import Callable, Sequence
from typing import Any

from abm_bandits.app.extra import require_extra

require_extra()

import solara  # noqa: E402

from abm_bandits.app.board import Board  # noqa: E402
from abm_bandits.app.frames import frame, scene  # noqa: E402
from abm_bandits.app.internals import guard_solara_run, mesa_updates, silence_solara  # noqa: E402
from abm_bandits.app.race import Race  # noqa: E402
from abm_bandits.core.errors import InputError  # noqa: E402
from abm_bandits.core.progress import stage  # noqa: E402
from abm_bandits.viz.lineup import Lineup  # noqa: E402


@stage("Starting the page")
def live_page(
    source: Any = "hawker",
    learners: Sequence[Any] | None = None,
    *,
    run: int | None = None,
    components: Sequence[Callable[[Any], Any]] = (),
) -> Any:
    """The browser page of a model or a scenario, for a notebook's cell or for `solara run`.

    Two `learners` race, by default the first two of the scenario; "you" is the visitor. Rivals take
    one each. A model is replayed from day 0 and is itself left alone. `components` are Mesa's or
    your own, and are shown below the race for its left model.
    """
    silence_solara()
    guard_solara_run()
    lineup = Lineup.of(source, run)
    # A trial raises a user's mistakes here, and compiles what the first visitor would wait for.
    trial = Race(lineup, learners)
    for _ in range(2):
        trial.step()
    scene(trial), frame(trial)
    if trial.stopped:
        raise InputError(trial.message.removeprefix("The run stopped. "))
    return _Page(lineup, learners, components)


@solara.component
def _Page(lineup: Lineup, learners: Any, components: Sequence[Any]) -> None:
    board = solara.use_memo(lambda: Board(Race(lineup, learners)), [lineup])
    solara.use_effect(lambda: board.close, [board])
    with solara.Div():
        solara.Div(children=[board])
        if components:
            _Components(board, components)


@solara.component
def _Components(board: Board, components: Sequence[Any]) -> None:
    counter, board.changed = mesa_updates()
    counter.get()
    with solara.Div():
        for component in components:
            (component[0] if isinstance(component, tuple) else component)(board.race.lanes[0].model)
