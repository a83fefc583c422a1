"""Calling agents one by one, as ordinary Python."""

from collections import deque
from collections.abc import Sequence
from operator import is_
from types import SimpleNamespace
from typing import Any

import numpy as np

from abm_bandits.agents.declaring import declares
from abm_bandits.agents.exposure import Exposure, LinkFunction
from abm_bandits.agents.runtime.exposures import Exposures
from abm_bandits.core.errors import BehaviorError

_CONTAINERS = (list, dict, set, deque, np.ndarray)
_WATCHED = 3
"""How many agents of each call are watched for a change that `__setattr__` cannot see."""


class _Row:
    """One assignment, as lists of Python's numbers or of NumPy's."""

    def __init__(self, exposures: Exposures, row: int, numpy: bool) -> None:
        self.exposures, self.row = exposures, row
        self.listed: Any = list if numpy else np.ndarray.tolist
        self.zero = np.float64(0) if numpy else 0.0
        self.fields: dict[str, list[Any]] = {}
        size, links = len(exposures.gathering.unit), exposures.gathering.links
        if exposures.arms is None:
            shown: list[dict[str, Any]] = [{"_row": self}] * size
        else:
            by_arm = {
                name: self.listed(table[0]) for name, table in exposures.setting.by_arm.items()
            }
            by_arm["arm"] = self.listed(np.arange(len(next(iter(by_arm.values())))))
            of_arm = [
                dict(zip(by_arm, values, strict=True), _row=self)
                for values in zip(*by_arm.values(), strict=True)
            ]
            shown = [of_arm[arm] for arm in exposures.arms[row].tolist()]
        self.each = each = [_Individual(**own, _place=p) for p, own in enumerate(shown)]
        self.others = [each[p] for p in links.other.tolist()]
        self.start = np.searchsorted(links.me, np.arange(size + 1, dtype=links.me.dtype)).tolist()
        self.weight = links.weight.tolist()
        self.strength = self.listed(links.strength)

    def field(self, name: str) -> list[Any]:
        if name not in self.fields:
            values = self.exposures.get(name)
            self.fields[name] = self.listed(values[self.row % len(values)])
        return self.fields[name]


class _Individual(Exposure, SimpleNamespace):
    """One agent's exposure. It also serves as `me` and `other` in a link function."""

    _row: _Row
    _place: int

    def __repr__(self) -> str:
        shown = (f"{name}={value}" for name, value in vars(self).items() if name[0] != "_")
        return f"Exposure({', '.join(shown)})"

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)
        row = self._row
        if name not in row.fields and (constant := row.exposures.constant(name)) is not None:
            return constant
        return row.field(name)[self._place]

    @property
    def neighbor_count(self) -> float:
        return self._row.strength[self._place]

    def unlink(self, function: LinkFunction) -> None:
        row, place = self._row, self._place
        row.exposures.store.require_writable("a link")
        others = row.others[row.start[place] : row.start[place + 1]]
        cut = np.array([other._place for other in others if function(self, other)], np.int64)
        row.exposures.cut(np.full(len(cut), place), cut)

    def neighbor_sum(self, function: LinkFunction) -> Any:
        return self.neighbor_mean(function, False)

    def neighbor_mean(self, function: LinkFunction, divide: bool = True) -> Any:
        row, place = self._row, self._place
        first, last, total = row.start[place], row.start[place + 1], row.zero
        if first == last:
            return total
        if row.weight:
            for other, weight in zip(row.others[first:last], row.weight[first:last], strict=True):
                total += function(self, other) * weight
        else:
            for other in row.others[first:last]:
                total += function(self, other)
        return total / (row.strength[place] or 1) if divide else total


def call_each(
    agents: Sequence[Any],
    exposures: Exposures,
    row: int,
    members: list[int],
    hook: str,
    with_outcome: bool,
) -> list[Any]:
    """Each member's answer under one assignment. `members` are positions in the gathering."""
    unit = exposures.gathering.unit
    if len(members) < len(unit):
        unit = unit[members]
    called = list(map(agents.__getitem__, unit.tolist()))
    flagged = {cls for cls in set(map(type, called)) if declares(cls, "vectorized")}
    if not flagged:
        return _call(called, _Row(exposures, row, False), members, hook, with_outcome)
    answers: dict[int, Any] = {}
    for numpy in (True, False):
        call: Any = _call_with_numpy if numpy else _call
        pairs = zip(members, called, strict=True)
        own = {p: agent for p, agent in pairs if (type(agent) in flagged) == numpy}
        if own:
            given = call(
                list(own.values()), _Row(exposures, row, numpy), list(own), hook, with_outcome
            )
            answers.update(zip(own, given, strict=True))
    return [answers[p] for p in members]


def _call_with_numpy(called: list[Any], row: _Row, *how: Any) -> list[Any]:
    """A vectorized class gets NumPy's scalars, so `~mask` and `x.clip()` mean what a crowd's do."""
    store = row.exposures.store
    store.cells = {name: column[0] for name, column in store.columns.items()}
    try:
        with store.roster.agenda.held():
            return _call(called, row, *how)
    finally:
        store.open_cells()


def _call(
    called: list[Any], row: _Row, members: list[int], hook: str, with_outcome: bool
) -> list[Any]:
    watched = _contents(called, row.exposures.gathering.day) if row.exposures.store.frozen else []
    arguments = [row.each, row.field("outcome")] if with_outcome else [row.each]
    if len(members) < len(row.each):
        arguments = [[whole[p] for p in members] for whole in arguments]
    methods = {cls: getattr(cls, hook) for cls in set(map(type, called))}
    each = zip(called, *arguments, strict=True)  # An agent that another removes is not called.
    if with_outcome:
        answers = [a._gone or methods[type(a)](a, e, o) for a, e, o in each]
    else:
        answers = [a._gone or methods[type(a)](a, e) for a, e in each]
    # Break the cycle, so that the exposures go now and not at the next garbage collection.
    row.each = row.others = []
    for name, container, before in watched:
        if not _unchanged(container, before):
            raise BehaviorError(
                f"{hook} and what it calls must not change anything, but they changed {name}; "
                "keep state in remember() or end_of_day(), and a seller's stock in serve()"
            )
    return answers


def _contents(called: list[Any], day: int) -> list[tuple[str, Any, Any]]:
    """What is in the lists, dicts, sets and arrays of the controller and the model, and of a few
    agents, other ones each day."""
    turn = {(day + i * len(called) // _WATCHED) % len(called) for i in range(_WATCHED) if called}
    owners = [(called[i], "") for i in turn]
    if called and called[0].model.asking:
        owners += [(called[0].model.controller, "_"), (called[0].model, "_")]
    return [
        (f"{type(owner).__name__}.{name}", value, _items(value))
        for owner, hidden in owners
        for name, value in vars(owner).items()
        if isinstance(value, _CONTAINERS) and name[0] != hidden and name != "numbered"
    ]


def _items(container: Any) -> bytes | list[Any]:
    if isinstance(container, np.ndarray):
        return container.tobytes()
    return list(container.values() if isinstance(container, dict) else container)


def _unchanged(container: Any, before: Any) -> bool:
    after = _items(container)
    if isinstance(after, bytes):
        return after == before
    return len(after) == len(before) and all(map(is_, after, before))
