"""Calling a vectorized class once, with `self` standing for all its agents."""

from typing import Any

import numpy as np

from abm_bandits.agents.declaring import declares
from abm_bandits.agents.exposure import Exposure, LinkFunction
from abm_bandits.agents.read_only import ReadOnly
from abm_bandits.agents.runtime.exposures import Exposures
from abm_bandits.agents.runtime.store import alike, misfit
from abm_bandits.core.arrays import Array, Ints
from abm_bandits.core.errors import BehaviorError

_LARGEST_TABLE = 4096
_MINE, _THEIRS = np.s_[:, :, None], np.s_[:, None, :]


def _stretched(values: Array, rows: int, kind: Any = np.ndarray) -> Array:
    """A read-only view with this many rows, of a C-ordered array that has one or as many."""
    step = values.itemsize
    strides = (step * values.shape[1] * (len(values) > 1), step)
    return kind((rows, values.shape[1]), values.dtype, values.data.toreadonly(), 0, strides)


class Crowd(Exposure):
    """The agents of one class in a gathering: their exposure, and the store that `self` reads.

    Writes are held back until `commit`, so that every class sees the same neighbours.
    """

    def __init__(self, cls: Any, exposures: Exposures, members: Ints | slice | None) -> None:
        self._exposures, self._members = exposures, members
        unit = exposures.gathering.unit
        self._size = len(unit if members is None else unit[members])
        self._written: dict[str, Array] = {}
        self._in_link_function = False
        self._cls = cls

    @property
    def timeless(self) -> str:
        """The name of its class, if that declares that the day does not matter."""
        return self._cls.__name__ * declares(self._cls, "steady")

    def call(self, hook: str, with_outcome: bool) -> Any:
        if with_outcome:
            return getattr(self.as_agent(), hook)(self, self._view("outcome"))
        return getattr(self.as_agent(), hook)(self)

    def as_agent(self) -> Any:
        """The `self` of a hook."""
        agent = object.__new__(self._cls)
        vars(agent).update(_store=_CrowdStore(self), _index=...)
        return agent

    def fitted(self, values: Any, what: str, dtype: Any = float) -> Array:
        """A hook's answer as an array of assignments by agents."""
        shape = (self._exposures.rows, self._size)
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            raise BehaviorError(f"{what} must be a number for each agent, not {values!r}")
        if array.shape == shape:
            return np.ascontiguousarray(array, dtype)
        if array.ndim:
            raise BehaviorError(f"{what} must be a number for each agent, not shape {array.shape}")
        return np.full(shape, array, dtype)

    def commit(self) -> None:
        store, acts = self._exposures.store, self._acts
        for name, values in self._written.items():
            store.scatter(name, acts.unit, acts.run, values)

    @property
    def _acts(self) -> Any:
        gathering, members = self._exposures.gathering, self._members
        own = slice(None) if members is None else members
        roster = self._exposures.store.roster
        return roster.acts(gathering.run[own], gathering.unit[own], self._exposures.rows)

    def unlink(self, function: LinkFunction) -> None:
        exposures = self._exposures
        exposures.store.require_writable("a link")
        links, self._in_link_function = exposures.gathering.links, True
        cut = function(_LinkEnd(exposures, links.me), _LinkEnd(exposures, links.other))
        self._in_link_function = False
        cut = np.broadcast_to(cut, (exposures.rows, len(links.me))).astype(bool)
        if self._members is not None:
            cut = cut & np.isin(links.me, np.arange(len(links.strength))[self._members])
        exposures.cut(*(end[alike(cut)] for end in (links.me, links.other)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        constant = self._exposures.constant(name)
        return self._view(name) if constant is None else constant

    @property
    def neighbor_count(self) -> Any:
        strength = self._exposures.gathering.links.strength
        return _stretched(self._own(strength[None]), self._exposures.rows)

    def neighbor_sum(self, function: LinkFunction) -> Any:
        return self._over_links(function, mean=False)

    def neighbor_mean(self, function: LinkFunction) -> Any:
        return self._over_links(function, mean=True)

    def _over_links(self, function: LinkFunction, mean: bool) -> Array:
        exposures = self._exposures
        self._in_link_function = True
        table = _arm_table(function, exposures)
        if table is not None and exposures.arms is not None:
            totals = exposures.total_by_arms(table, exposures.arms, mean)
        else:
            links = exposures.gathering.links
            values = function(_LinkEnd(exposures, links.me), _LinkEnd(exposures, links.other))
            totals = links.total(np.broadcast_to(values, (exposures.rows, len(links.me))), mean)
        self._in_link_function = False
        return self._own(totals)

    def _own(self, values: Array) -> Array:
        return values if self._members is None else np.ascontiguousarray(values[:, self._members])

    def _view(self, name: str, kind: Any = ReadOnly, latest: bool = False) -> Array:
        if self._in_link_function:
            raise BehaviorError(f"inside a neighbour function, read me.{name} or other.{name}")
        if latest and name in self._written:
            return _stretched(self._written[name], self._exposures.rows, kind)
        return _stretched(self._own(self._exposures.get(name)), self._exposures.rows, kind)

    def _write(self, name: str, value: Any) -> None:
        store = self._exposures.store
        store.require_writable(name)
        dtype, value = store.columns[name].dtype, np.asarray(value)
        if not np.can_cast(value.dtype, dtype, "same_kind"):
            raise misfit(name, dtype, value)
        self._written[name] = self.fitted(value, f"the trait {name}", dtype).copy()


class _CrowdStore:
    """Answers a `Trait` the way a `Store` does for one agent."""

    busy = True

    def __init__(self, crowd: Crowd) -> None:
        self.crowd = crowd
        self.frozen = crowd._exposures.store.frozen

    @property
    def cells(self) -> "_CrowdStore":
        return self

    def __contains__(self, name: str) -> bool:
        return name in self.crowd._exposures.store.columns

    def __getitem__(self, name: str) -> Array:
        return self.crowd._view(name, latest=True)

    def acts(self, index: object) -> Any:
        return self.crowd._acts

    def write(self, name: str, index: object, value: Any) -> None:
        self.crowd._write(name, value)


class _LinkEnd:
    """`me` or `other`, at one end of every link."""

    def __init__(self, exposures: Exposures, end: Ints) -> None:
        self._exposures, self._end = exposures, end

    def __getattr__(self, name: str) -> Any:
        constant = self._exposures.constant(name)
        if constant is not None:
            return constant
        return _stretched(self._exposures.get(name).take(self._end, axis=1), self._exposures.rows)


class _NotOnlyArms(Exception):
    pass


class _ArmAxis:
    """`me` or `other`, along one axis of a table of all pairs of arms."""

    def __init__(self, by_arm: Any, axis: Any) -> None:
        self._by_arm, self._axis = by_arm, axis

    def __getattr__(self, name: str) -> Array:
        if name == "arm":
            return np.arange(next(iter(self._by_arm.values())).shape[1])[None][self._axis]
        if name not in self._by_arm:
            raise _NotOnlyArms
        return self._by_arm[name][self._axis]


def _arm_table(function: LinkFunction, exposures: Exposures) -> Array | None:
    """A link function's value for each pair of arms, if it reads nothing else."""
    by_arm = exposures.setting.by_arm
    layers, arms = next(iter(by_arm.values())).shape
    if exposures.arms is None or arms * arms > _LARGEST_TABLE:
        return None
    table = np.empty((layers, arms, arms))
    try:
        table[...] = function(_ArmAxis(by_arm, _MINE), _ArmAxis(by_arm, _THEIRS))
    except _NotOnlyArms:
        return None
    return table
