"""report.html: one page that needs no other file and no network."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from abm_bandits import __version__
from abm_bandits.studies.displays import displays
from abm_bandits.viz import maps, style
from abm_bandits.viz.wording import counted

if TYPE_CHECKING:
    from abm_bandits.studies.results import Results


def render(template: str, **values: Any) -> str:
    """Fill a template of this folder. Every value is escaped."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(version=__version__, **values)


def report(results: Results) -> str:
    about = results.about
    return render(
        "report.html",
        about=about,
        verdict=results.verdict().split("\n"),
        tables=displays(results),
        figures={name: style.svg_uri(draw()) for name, draw in results.figures().items()},
        sampled=about.units > maps.MOST_UNITS or about.links > maps.MOST_LINKS,
        counted=counted,
    )
