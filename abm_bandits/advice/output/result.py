"""What `advise` returns."""

import tomllib
from html import escape
from os import PathLike
from pathlib import Path

from abm_bandits.advice.output.files import write_advice, write_new
from abm_bandits.advice.output.page import page
from abm_bandits.advice.output.rehearsal import scenario_text
from abm_bandits.advice.output.summary import Summary
from abm_bandits.config.scenario import Scenario, load_scenario


class Advice(Summary):
    """The next prices and the evidence for them, as tables, a page and a rehearsal."""

    def html(self) -> str:
        """The page with the demand curves. It needs no other file."""
        return page(self)

    def write(self, folder: str | PathLike[str]) -> list[Path]:
        """Write advice.csv, demand.csv and advice.html. Only unedited advice is replaced."""
        return write_advice(self, self.html(), Path(folder).expanduser())

    def scenario(self) -> Scenario:
        """A hawker world fitted to the log, in which to rehearse the advice."""
        return load_scenario(tomllib.loads(scenario_text(self)))

    def write_scenario(self, path: str | PathLike[str]) -> Path:
        """Write that world to a new TOML file."""
        return write_new(Path(path).expanduser(), scenario_text(self))

    def _repr_html_(self) -> str:
        frame = 'sandbox style="width: 100%; height: 720px; border: 0"'
        return f'<div><iframe {frame} srcdoc="{escape(self.html())}"></iframe></div>'
