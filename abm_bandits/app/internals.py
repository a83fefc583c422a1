"""All that the page needs of Solara, ipyvue and Mesa's views beyond their public names.

tests/app/test_internals.py fails, naming the loss, when a release drops one of these.
"""

import warnings
from typing import Any

import solara.checks
from ipyvue.VueTemplateWidget import Events
from solara.server import settings, telemetry

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*ComponentsView")  # Solara finds fault with Mesa 3.3.
    from mesa.visualization import SolaraViz

    # SolaraViz draws again when this counter changes, and has no other way to be told.
    from mesa.visualization.utils import force_update, update_counter

__all__ = ["SolaraViz", "accept_only_events", "force_update", "silence_solara", "update_counter"]


def silence_solara() -> None:
    """Turn off all of Solara's calls home. Its setting covers only the first of them."""
    settings.telemetry.mixpanel_enable = False
    telemetry.jupyter_start = lambda: None  # It would ask a web service for this machine's address.
    solara.checks.should_perform_jupyter_check = lambda: False
    solara.checks.should_perform_solara_check = lambda: False


def accept_only_events() -> None:
    """ipyvue also lets a browser name any Python callable to build a widget with. We need none."""
    handle = Events._handle_event

    def only_events(self: Any, widget: Any, content: Any, buffers: Any) -> None:
        if set(content) <= {"event", "data"}:
            handle(self, widget, content, buffers)

    Events._handle_event = only_events
