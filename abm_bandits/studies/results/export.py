"""Figures and tables for a paper, as files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage
from abm_bandits.studies.results.tables import write_text
from abm_bandits.tables.table import write_csv
from abm_bandits.viz.latex import Display, to_latex

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@stage("Writing figures and tables")
def export(
    figures: Mapping[str, Callable[[], Figure]],
    tables: Mapping[str, Display],
    folder: Path,
    replace: bool,
    data: Mapping[str, pd.DataFrame] | None = None,
) -> list[Path]:
    """Figures as PDF, tables as LaTeX, and `data` as CSV. By default that is each figure's own."""
    from abm_bandits.viz.style import save_for_print

    drawn: Any = lru_cache(1)(lambda name: figures[name]())
    files: dict[str, Callable[[Path], Any]] = {}
    for name in figures:
        files[f"{name}.pdf"] = partial(lambda own, path: save_for_print(drawn(own), path), name)
        if data is None:
            files[f"{name}.csv"] = partial(lambda own, path: write_csv(drawn(own).data, path), name)
    for name, rows in (data or {}).items():
        files[f"{name}.csv"] = partial(write_csv, rows)
    for name, table in tables.items():
        files[f"{name}.tex"] = partial(write_text, to_latex(table, label=f"tab:{name}"))
    return write_all(folder, files, replace)


def write_all(folder: Path, files: Mapping[str, Callable[..., Any]], replace: bool) -> list[Path]:
    """Each file appears whole or not at all."""
    paths = [folder / name for name in files]
    for path in paths:
        if path.exists() and not replace:
            raise InputError(f"{path} exists already; choose another folder, or pass replace=True")
    folder.mkdir(parents=True, exist_ok=True)
    for path, write in zip(paths, files.values(), strict=True):
        draft = path.with_name(f".{path.name}.part")
        try:
            write(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return paths
