"""report.html: one page that needs no other file and no network."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from abm_bandits import __version__
from abm_bandits.studies.execution.forking import call_all
from abm_bandits.studies.results.displays import displays
from abm_bandits.viz import maps, style
from abm_bandits.viz.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from abm_bandits.studies.results.results import Results


def render(template: str, **values: Any) -> str:
    """Fill one of the templates. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("abm_bandits.studies"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(version=__version__, **values)


def report(results: Results, workers: int = 1) -> str:
    about, figures = results.about, results.figures()
    images = call_all([partial(_image, draw) for draw in figures.values()], workers)
    return render(
        "report.html",
        about=about,
        verdict=results.verdict().split("\n"),
        tables=displays(results),
        figures=dict(zip(figures, images, strict=True)),
        sampled=about.units > maps.MOST_UNITS or about.links > maps.MOST_LINKS,
        counted=counted,
    )


def _image(draw: Callable[[], Figure]) -> str:
    return style.svg_uri(draw())
