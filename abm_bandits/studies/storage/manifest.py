"""`manifest.json`: what a folder of results holds, and how it was made."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

import abm_bandits
from abm_bandits.config.scenario import Scenario
from abm_bandits.core.errors import InputError
from abm_bandits.studies.storage.identity import CODE, Identity, difference, identify

FORMAT = 1
MANIFEST = "manifest.json"


class Cell(BaseModel):
    runs: int
    identity: Identity


class Manifest(BaseModel):
    format: int = FORMAT
    kind: Literal["study", "sweep"]
    name: str
    seed: int
    versions: dict[str, str]
    scenario: dict[str, Any]
    """Every key with its value."""
    scenario_folder: str | None
    """Where the user's classes were sought, if there are any."""
    vary: dict[str, list[Any]] = {}
    cells: dict[str, Cell]
    """A sweep's studies by their settings. A study is one cell, with an empty name."""
    tabulated: dict[str, int] = {}
    """How many runs of each cell the tables hold. Empty until they are all written."""

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        cells: Mapping[str, Scenario] | None = None,
        vary: dict[str, list[Any]] | None = None,
    ) -> Self:
        versions = {"abm-bandits": abm_bandits.__version__, "python": platform.python_version()}
        described = {
            name: Cell(runs=cell.study.runs, identity=identify(cell))
            for name, cell in (cells or {"": scenario}).items()
        }
        own = any(n.startswith(CODE) for c in described.values() for n in c.identity["digests"])
        return cls(
            kind="sweep" if vary else "study",
            name=scenario.name,
            seed=scenario.study.seed,
            versions=versions | {n: version(n) for n in ("mesa", "numba", "numpy", "scipy")},
            scenario=scenario.declared(),
            scenario_folder=str(scenario.folder or Path.cwd()) if own else None,
            vary=vary or {},
            cells=described,
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        file = folder / MANIFEST
        try:
            table = json.loads(file.read_text(encoding="utf-8"))
            if not (table["format"] > FORMAT and "abm-bandits" in table["versions"]):
                return cls.model_validate(table)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged, or was not written by abm-bandits") from None
        raise InputError(
            f"{folder} was written in format {table['format']} by a newer abm-bandits, and this "
            f"one reads up to format {FORMAT}; upgrade abm-bandits"
        )

    def to_json(self) -> str:
        return json.dumps(self.model_dump(), indent=2) + "\n"

    def change(self, name: str, identity: Identity) -> str | None:
        """How a study differs from this cell, if it does."""
        found = difference(self.cells[name].identity, identity)
        python = self.versions["python"].rpartition(".")[0]
        moved = not platform.python_version().startswith(f"{python}.")
        if found and found.startswith(CODE) and moved:
            return f"{found}, or only seems to because the runs were made with Python {python}"
        return found

    def obstacle(self, wanted: "Manifest") -> str | None:
        """Why `wanted` cannot carry on from what this manifest describes, if it cannot."""
        if wanted.kind != self.kind:
            return f"holds a {self.kind}, not a {wanted.kind}"
        for name in self.cells:
            if name not in wanted.cells:
                return f"holds a sweep with the cell {name}, which this one lacks"
            if found := self.change(name, wanted.cells[name].identity):
                return f"holds a different {self.kind}: {found}"
        for name, runs in self.tabulated.items():
            if wanted.cells[name].runs < runs:
                return f"holds the results of {runs:,} runs, which fewer would replace"
        return None
