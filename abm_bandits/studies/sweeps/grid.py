"""The cells of a sweep: a scenario for each combination of the varied keys' values."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from abm_bandits.config.document import parse_value, writable
from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.limits import require_memory
from abm_bandits.core.settings import plain
from abm_bandits.networks.network import Network
from abm_bandits.studies.execution.planning import network_bytes, require_room

MOST_CELLS = 10_000
Label = str | int | float
"""How a value appears in the table: a number as itself, and all else as text."""


class Grid:
    def __init__(self, vary: Mapping[str, Any]) -> None:
        if not isinstance(vary, Mapping) or not vary:
            raise InputError('give a key to vary, as in vary={"world.gamma": [0, 0.1]}')
        self.axes = {key: _labelled(key, values) for key, values in vary.items()}
        if (count := math.prod(map(len, self.axes.values()))) > MOST_CELLS:
            raise InputError(f"this sweep has {count:,} cells, and the most is {MOST_CELLS:,}")
        points = (dict(zip(vary, p, strict=True)) for p in itertools.product(*self.axes.values()))
        self.points = {_name(point): point for point in points}
        """The labels of each cell, by its name."""

    def cells(self, load: Callable[..., Scenario], size: int | None) -> dict[str, Scenario]:
        """Every cell, built by `load(changes)`. Cells that do not vary the network share one."""
        cells: dict[str, Scenario] = {}
        networks: dict[str, Network] = {}
        held = 0.0
        for name, point in self.points.items():
            changes = {key: self.axes[key][label] for key, label in point.items()}
            changes["study.curve_points"] = 1  # The table has only totals.
            shape = _name({k: point[k] for k in point if k.startswith(("network", "world.kind"))})
            with in_cell(name):
                cell = load(changes)
                if not (cell.study.redraw_network or cell.own_model):
                    if shape not in networks:
                        networks[shape] = cell.world().network
                        held += network_bytes(networks[shape])
                    cell = load_scenario(cell, network=networks[shape])
                require_room(cell, size)
            cells[name] = cell
            held += sum(column.nbytes for column in cell.world().population.columns.values())
            require_memory(held, f"the first {len(cells):,} worlds of this sweep")
        return cells


@contextmanager
def in_cell(name: str) -> Iterator[None]:
    """Name the cell in any error. A study's one cell has no name."""
    try:
        yield
    except InputError as error:
        if not name:
            raise
        raise type(error)(f"with {name}: {error}") from error


def parse_vary(options: Iterable[str]) -> dict[str, list[Any]]:
    """Keys and their values, from the texts of `--vary`.

    >>> parse_vary(["world.prices=[10,12],[10,15]", "world.arrivals=1/3,300"])
    {'world.prices': [[10, 12], [10, 15]], 'world.arrivals': ['1/3', 300]}
    """
    vary: dict[str, list[Any]] = {}
    for option in options:
        key, _, text = (part.strip() for part in option.partition("="))
        if not key or not text:
            raise InputError(f"write --vary KEY=A,B as in world.gamma=0,0.1, not {option!r}")
        if key in vary:
            raise InputError(f"{key} is varied twice; list all its values in one --vary")
        vary[key] = []
        unfinished: list[str] = []
        for piece in text.split(","):
            try:
                vary[key].append(parse_value(",".join([*unfinished, piece])))
                unfinished = []
            except InputError:  # This comma is inside a list, table or quotation.
                unfinished.append(piece)
        if unfinished:
            parse_value(",".join(unfinished))
        if "" in vary[key]:
            raise InputError(f"--vary {option} has an empty value")
    return vary


def _labelled(key: str, values: Any) -> dict[Label, Any]:
    if isinstance(values, Mapping):
        labels, values = [plain(label) for label in values], list(values.values())
    elif isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"give the values of {key} as a list, not {values!r}")
    else:
        labels = values = [plain(value) for value in itertools.islice(values, MOST_CELLS + 1)]
    if not values:
        raise InputError(f"{key} has no values to vary over")
    if not all(type(label) in (int, float) for label in labels):
        labels = [_text(label) for label in labels]
    found: dict[Label, Any] = {}
    for label, value in zip(labels, values, strict=True):
        if label in found:
            raise InputError(
                f"{key} has the value {label} twice; list each once or, in Python, name them "
                'as in {"first": a, "second": b}'
            )
        found[label] = value
    return found


def _text(value: Any) -> str:
    written = "default" if value is None else getattr(value, "__name__", None) or writable(value)
    return written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)


def _name(point: Mapping[str, Label]) -> str:
    """The same whatever the order of the keys, and for 1 and 1.0."""
    texts = {k: v if isinstance(v, str) else str(v).removesuffix(".0") for k, v in point.items()}
    return ", ".join(f"{key}={texts[key]}" for key in sorted(point))
