"""The argument of a controller's hooks."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from abm_bandits.agents.read_only import ReadOnly, read_only
from abm_bandits.core.arrays import ARM, Array, Floats, Ints, compiled
from abm_bandits.core.errors import BehaviorError, unknown
from abm_bandits.learners.base import BlockLearner, checked_arms, require_allowed
from abm_bandits.learners.batch import Batch, compress
from abm_bandits.networks.links import Links

NO_OFFER = -1
"""In place of an arm: the unit is offered nothing, and counts as absent that day."""


class ControllerDay:
    """The units present today, sorted by cluster, as a seller or the police see them.

    One controller gets arrays with a value for each unit. A crowd gets them as learners by runs by
    units, and its traits as learners by runs by 1, so the same code serves both. Where runs differ
    in how many units came, the shorter ones are padded, and `total` and `ration` skip the padding.
    """

    def __init__(
        self,
        batch: Batch,
        learners: Sequence[BlockLearner],
        price: Callable[[Batch, Ints, Array], Floats],
        owner: object,
        crowd: bool,
    ) -> None:
        self.batch, self.number = batch, batch.day
        self._learners, self._price, self.owner, self._crowd = learners, price, owner, crowd
        layout = batch.layout
        self._sizes, self._shape = layout.run_sizes, (len(learners), layout.runs, layout.longest)
        self._real = None
        if layout.size < layout.runs * layout.longest:
            self._real = np.arange(self._shape[2]) < self._sizes[:, None]
        self.queue: Floats | None = None
        """While serving, a uniform draw for each unit, from which their order follows."""
        self.left_out: Array | None = None
        """For each learner, the units whose turn came when a limit had been reached."""
        self.earned: Floats | None = None

    def __len__(self) -> int:
        return len(self._alone("length; use day.count"))

    @property
    def count(self) -> Any:
        """How many units are present."""
        return self._of_each(np.broadcast_to(self._sizes, self._shape[:2]))

    @cached_property
    def units(self) -> Ints:
        """The units' numbers in the network, from 0."""
        return self.shown(self.batch.unit[None])

    @cached_property
    def clusters(self) -> Ints:
        return self.shown(self.batch.cluster[None])

    @property
    def links(self) -> Links:
        """The links among the units. A crowd has none."""
        return self._alone("links").links

    @property
    def reward(self) -> Any:
        """The day's reward, once it is settled."""
        if self.earned is None:
            raise BehaviorError("day.reward is known only in learn() and end_of_day()")
        return self._of_each(self.earned)

    @property
    def unserved(self) -> Array:
        """Once the day is settled: whether each unit came when the stock had run out."""
        nobody = np.zeros((1, len(self.batch)), bool)
        return self.shown(nobody if self.left_out is None else self.left_out)

    def feature(self, name: str) -> Array:
        """A trait that `world.observed` names, for each unit."""
        observed = self._learners[0].problem.observed
        if self.batch.features is None or name not in observed:
            raise unknown("trait in world.observed", name, observed)
        return self.shown(np.ascontiguousarray(self.batch.features[..., observed.index(name)]))

    def total(self, values: Any) -> Any:
        """The sum of a value over the units present."""
        flat = self.per_unit(values, "the argument of total")
        sums = run_sums(flat, self.batch.layout.run_start)
        return self._of_each(sums if flat.dtype.kind == "f" else sums.astype(np.int64))

    def ration(self, wanted: Any, limit: Any) -> Array:
        """`wanted`, with 0 for each unit whose wish no longer fits under `limit`.

        Units take their turns in a random order, which all the learners of a run share.
        """
        if self.queue is None:
            raise BehaviorError("day.ration works only in serve()")
        flat, start = self.per_unit(wanted, "the argument of ration"), self.batch.layout.run_start
        limits = self.per_controller(limit, "the limit of ration")
        if flat.dtype != bool and not (flat >= 0).all():
            raise BehaviorError("day.ration needs wishes of 0 or more")
        served, late = ration(flat, limits, self.queue, start)
        self.left_out = late if self.left_out is None else self.left_out | late
        return self.shown(served)

    def learners_choice(self, allowed: Any = None) -> Ints:
        if allowed is not None:
            count, given = self._learners[0].problem.arms, np.asarray(allowed)
            if given.dtype != bool or given.shape[-1:] != (count,):
                raise BehaviorError(f"allowed must end in True or False for each of {count} arms")
            columns = [self.per_unit(given[..., arm], "allowed") for arm in range(count)]
            allowed = np.stack(columns, axis=-1)
        arms = choose(self._learners, self.batch, allowed)
        return self.shown(arms.astype(np.int64), writable=True)

    def teach_learner(self, arms: Any, outcomes: Any) -> None:
        flat = self.per_unit(outcomes, "the outcomes")
        teach(self._learners, self.batch, self.as_arms(arms), flat, self.left_out)

    def units_reward(self, arms: Any, outcomes: Any) -> Any:
        flat = self.per_unit(outcomes, "the outcomes")
        return self._of_each(self._price(self.batch, self.as_arms(arms), flat))

    def shown(self, rows: Array, writable: bool = False) -> Array:
        """The engine's rows of units, in the shape that the hooks work in."""
        if not self._crowd:
            values = rows[0]
        elif self._real is None:
            values = rows.reshape(len(rows), *self._shape[1:])
        else:
            values = np.zeros((len(rows), *self._shape[1:]), rows.dtype)
            values[:, self._real] = rows
        return values if writable else read_only(values)

    def per_unit(self, values: Any, what: str) -> Array:
        """The reverse of `shown`."""
        full = self._fitted(values, self._shape, f"{what} must be a number for each unit")
        rows = full.reshape(len(full), -1) if self._real is None else full[:, self._real]
        return np.array(rows, order="C")

    def per_controller(self, values: Any, what: str) -> Floats:
        """One number for each controller, as learners by runs."""
        message = f"{what} must be one number for the day; day.total(...) sums over the units"
        return np.array(self._fitted(values, (*self._shape[:2], 1), message)[..., 0], float)

    def as_arms(self, answer: Any, offering: bool = False) -> Ints:
        """A hook's arms as the engine's rows. While `offering`, `NO_OFFER` is one too."""
        given = self.per_unit(answer, "the arms") if self._crowd else np.asarray(answer)
        withheld = (given == NO_OFFER) & offering
        legal = np.where(withheld, 0, given) if withheld.any() else given
        count, arms = given.size if self._crowd else len(self.batch), self._learners[0].problem.arms
        checked = checked_arms(legal.ravel() if self._crowd else legal, count, arms, self.owner)
        checked[np.broadcast_to(withheld.ravel(), count)] = NO_OFFER
        return checked.reshape(self._shape[0], -1)

    def _of_each(self, values: Array) -> Any:
        return read_only(values[..., None], ReadOnly) if self._crowd else values[0, 0]

    def _alone(self, what: str) -> Batch:
        if self._crowd:
            raise BehaviorError(
                f"the day of a vectorized {type(self.owner).__name__} has no {what}"
            )
        return self.batch

    @staticmethod
    def _fitted(values: Any, shape: tuple[int, ...], message: str) -> Array:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            raise BehaviorError(f"{message}, not {values!r}")
        try:
            return np.broadcast_to(array, shape)
        except ValueError:
            raise BehaviorError(f"{message}, not shape {array.shape}") from None


def choose(learners: Sequence[BlockLearner], batch: Batch, allowed: Array | None = None) -> Ints:
    """A row of arms from each learner, which is shown only what it may see of the batch."""
    arms = np.empty((len(learners), len(batch)), ARM)
    for row, learner in enumerate(learners):
        shown = batch.shown_with(learner.problem.network, row)
        shown.allowed = None if allowed is None else allowed[row]
        arms[row] = require_allowed(shown, learner.choose(shown), "the learner")
    return arms


def teach(
    learners: Sequence[BlockLearner],
    batch: Batch,
    arms: Ints,
    outcomes: Array,
    unserved: Array | None,
) -> None:
    """An unserved unit did not refuse. So it is left out, or, where its arm matters to its
    neighbours, has an outcome of NaN."""
    for row, learner in enumerate(learners):
        network, own = learner.problem.network, (arms[row], outcomes[row])
        shown = batch.shown_with(network, row)
        if unserved is not None and unserved[row].any():
            late, served = shown.among(unserved[row]), ~unserved[row]
            if network is None:
                shown, own = (
                    shown.among(served),
                    (compress(own[0], served), compress(own[1], served)),
                )
            else:
                own = own[0], np.where(served, own[1], np.nan)
            shown.unserved = late
        learner.update(shown, *own)


@compiled
def run_sums(values: Array, run_start: Ints) -> Floats:
    sums = np.empty((len(values), len(run_start) - 1))
    for row, run in np.ndindex(sums.shape):
        sums[row, run] = values[row, run_start[run] : run_start[run + 1]].sum()
    return sums


@compiled
def ration(wanted: Array, limits: Floats, queue: Floats, run_start: Ints) -> tuple[Array, Array]:
    """What each unit gets, and whether less than one whole wish was left at its turn."""
    served, late = wanted.copy(), np.empty(wanted.shape, np.bool_)
    most = wanted.max() if wanted.size else 0
    for run in range(len(run_start) - 1):
        first, last = run_start[run], run_start[run + 1]
        order = (_by_draw(queue[first:last]) + first).view(np.uint64)
        for row in range(len(wanted)):
            left = limits[row, run]
            for p in order:
                late[row, p] = left < 1
                if left >= most:  # Most turns are one of the first two cases, so they predict well.
                    left -= wanted[row, p]
                elif left <= 0 or wanted[row, p] > left:
                    served[row, p] = 0
                else:
                    left -= wanted[row, p]
    return served, late


@compiled
def _by_draw(draws: Floats) -> Ints:
    """A uniform shuffle, by Fisher and Yates, that these uniform draws decide."""
    order = np.empty(len(draws), np.int64)
    for i in range(len(draws)):
        j = int(draws[i] * (i + 1))
        order[i] = order[j]
        order[j] = i
    return order
