"""The sellers or police of a block of learners and runs, called as a crowd or as one agent."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from abm_bandits.agents.controller_day import (
    NO_OFFER,
    ControllerDay,
    choose,
    ration,
    run_sums,
    teach,
)
from abm_bandits.agents.controllers import DAILY_HOOKS, Controller, Police, Seller
from abm_bandits.agents.declaring import declares
from abm_bandits.agents.read_only import ReadOnly, read_only
from abm_bandits.agents.runtime.schema import check_class, check_names, overrides, traits_of
from abm_bandits.agents.runtime.store import Phase, Store, alike, misfit
from abm_bandits.agents.sources import Draw, as_source
from abm_bandits.agents.traits import Noise, Trait
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import BehaviorError, InputError, unknown
from abm_bandits.core.streams import Streams, stream
from abm_bandits.learners.base import BlockLearner
from abm_bandits.learners.batch import Batch


class Role:
    """A controller's class, with the options that a scenario gives it."""

    def __init__(self, cls: Any, options: Mapping[str, Any], seed: int = 0) -> None:
        self.cls = cls
        self.base = next(base for base in (Seller, Police, Controller) if issubclass(cls, base))
        check_names(cls, self.base)
        check_class(cls, self.base)
        self.hooks = {hook for hook in DAILY_HOOKS if overrides(cls, Controller, hook)}
        """Those that it overrides."""
        traits = traits_of(cls)
        known = [n for n in dir(cls) if n not in dir(Controller) and not callable(getattr(cls, n))]
        for name, value in options.items():
            if name not in known:
                raise unknown(f"option of {cls.__name__}", name, known)
            if isinstance(getattr(cls, name), Real) and not isinstance(value, Real):
                raise InputError(
                    f"the option {name} of {cls.__name__} must be a number, not {value!r}"
                )
        self.options = {name: options.get(name) for name in options if name not in traits}
        self.settable = [name for name in known if name not in traits]
        sources = {name: options.get(name, trait.default) for name, trait in traits.items()}
        self.start = {name: _one_value(traits[name], sources[name], seed) for name in traits}
        self.noise = {name: sources[name] for name in traits if isinstance(traits[name], Noise)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        traits_of(self.cls)  # In a new process, plain values still hide a parent's traits.

    @property
    def needs_agent(self) -> bool:
        """Whether it has ordinary Python to run during the day."""
        plain = not declares(self.cls, "vectorized")
        return plain and (bool(self.hooks) or overrides(self.cls, Controller, "__init__"))

    def stand_in(self, store: Any = None) -> Any:
        """An object of the class with no model."""
        controller = object.__new__(self.cls)
        vars(controller).update(self.options, _store=store or _NoTraits(), _index=...)
        return controller


def _one_value(trait: Trait, source: Any, seed: int) -> Array:
    rng = stream(seed, 0, "controller", trait.name)
    value = np.asarray(_sample(source, rng))
    if value.dtype.kind not in "biuf" or value.ndim or not np.isfinite(value):
        raise InputError(
            f"the trait {trait.name} of a seller or the police holds one finite number, so give a "
            f"number or a Draw, not {source!r}"
        )
    if trait.dtype.kind != "f" and value.astype(trait.dtype) != value:
        raise InputError(f"trait {trait.name!r} holds {trait.dtype}, not {value}")
    return value.astype(trait.dtype)


def _sample(source: Any, rng: np.random.Generator) -> Any:
    source = as_source(source)
    return source.sample(rng, None) if isinstance(source, Draw) else source


class _NoTraits:
    busy = True

    @property
    def cells(self) -> NoReturn:
        raise BehaviorError(
            "margins and costs are asked once, so they cannot use a trait; use a class attribute, "
            "or override reward()"
        )


class ControllerTraits:
    """Each trait as an array of learners by runs by 1. It answers a `Trait` as a `Store` does."""

    def __init__(self, role: Role, learners: int, runs: int) -> None:
        self.shape, self.busy = (learners, runs, 1), False
        self.columns = {name: np.full(self.shape, value) for name, value in role.start.items()}

    @property
    def cells(self) -> dict[str, Array]:
        return {name: read_only(column, ReadOnly) for name, column in self.columns.items()}

    def write(self, name: str, index: object, value: Any) -> None:
        dtype, value = self.columns[name].dtype, np.asarray(value)
        if not np.can_cast(value.dtype, dtype, "same_kind"):
            raise misfit(name, dtype, value)
        try:
            self.columns[name] = np.broadcast_to(value, self.shape).astype(dtype, order="C")
        except ValueError:
            raise BehaviorError(
                f"the trait {name} holds one number, not one for each unit; day.total(...) sums "
                "over the units"
            ) from None


class Controllers:
    """Their part in each phase. A hook that the class does not override costs nothing.

    `agent` is a Mesa model's seller or police. Only a vectorized class can do without one.
    `name` keeps a rival's draws apart from the others'.
    """

    def __init__(
        self,
        role: Role,
        learners: list[BlockLearner],
        price: Callable[[Batch, Ints, Array], Floats],
        units: Store,
        seed: int,
        runs: Sequence[int],
        agent: Any = None,
        one_by_one: bool = False,
        stock: float | None = None,
        name: str = "",
    ) -> None:
        self.role, self.learners, self.price, self.units = role, learners, price, units
        self.agent = agent
        self.crowd = declares(role.cls, "vectorized") and not one_by_one
        self.traits = agent._store if agent else ControllerTraits(role, len(learners), len(runs))
        self.noise = {
            draw: [stream(seed, run, "controller noise", draw + name) for run in runs]
            for draw in role.noise
        }
        self.stocked = stock is not None
        if stock is not None:
            self.restock(stock)
        limited = "serve" in role.hooks or self.stocked
        self.queue = Streams.for_runs(seed, runs, "queue", name) if limited else None
        self.unserved: Array | None = None
        """For each learner, the units that came today when the stock had run out."""

    @property
    def each(self) -> list["Controllers"]:
        """One for each seller of a run."""
        return [self]

    def restock(self, stock: float | None) -> None:
        self.traits.columns["stock"] = np.full(self.traits.shape, stock, float)

    def draw_noise(self) -> None:
        for name, generators in self.noise.items():
            draws = [[_sample(self.role.noise[name], rng)] for rng in generators]
            self.traits.write(name, ..., draws)

    def offers(self, batch: Batch) -> Ints:
        """A row of arms for each learner, which may hold `NO_OFFER`."""
        batch.stock = self.traits.columns["stock"][..., 0].copy() if self.stocked else None
        if "decide" not in self.role.hooks:
            return choose(self.learners, batch)
        day = self._day(batch)
        return day.as_arms(self._call("decide", day), offering=True)

    def decide(self, batch: Batch) -> tuple[Batch, Ints]:
        """The units that are offered an arm, and a row of arms for each learner."""
        arms = self.offers(batch)
        if "decide" not in self.role.hooks or arms.min(initial=0) != NO_OFFER:
            return batch, arms
        offered = alike(arms != NO_OFFER)
        return batch.among(offered), np.ascontiguousarray(arms[:, offered])

    def serve(self, batch: Batch, arms: Ints, wanted: Array) -> Array:
        if self.queue is None:
            return wanted
        queue, start = self.queue.uniform(batch.layout.run_start), batch.layout.run_start
        served, self.unserved = wanted, None
        if "serve" in self.role.hooks:
            served = self._served(batch, arms, wanted, queue)
        if self.stocked:
            stock = self.traits.columns["stock"]
            if not (stock >= 0).all():
                raise BehaviorError(f"the stock of {self.role.cls.__name__} is {stock.min():g}")
            served, late = ration(served, stock[..., 0].copy(), queue, start)
            self.unserved = late if self.unserved is None else self.unserved | late
            self.traits.columns["stock"] = stock - run_sums(served, start)[..., None]
        return served

    def _served(self, batch: Batch, arms: Ints, wanted: Array, queue: Floats) -> Array:
        day = self._day(batch)
        day.queue = queue
        served = day.per_unit(self._call("serve", day, arms, wanted), "the answer of serve")
        if wanted.dtype != bool:
            legal, rule = np.isfinite(served), "a finite outcome for each unit"
        elif self.role.base is Seller:
            legal, rule = ~served.astype(bool) | (served == wanted), "no sale that was not wanted"
        else:
            legal, rule = (served == 0) | (served == 1), "0 or 1 for each unit"
        if not legal.all():
            name = self.role.cls.__name__
            raise BehaviorError(f"{name}.serve must give {rule}, but gave {served[~legal][0]}")
        if self.role.base is Seller and wanted.dtype == bool:
            refused = served != wanted
            self.unserved = refused if day.left_out is None else refused | day.left_out
        return served.astype(wanted.dtype, copy=False)

    def reward(self, batch: Batch, arms: Ints, outcomes: Array, usual: Floats) -> Floats:
        """Learners by runs."""
        if "reward" not in self.role.hooks:
            return usual
        day = self._day(batch)
        reward = day.per_controller(self._call("reward", day, arms, outcomes), "the reward")
        if not np.isfinite(reward).all():
            raise BehaviorError(f"{self.role.cls.__name__}.reward must be finite")
        return reward

    def learn(self, batch: Batch, arms: Ints, outcomes: Array, reward: Floats) -> None:
        if "learn" not in self.role.hooks:
            return teach(self.learners, batch, arms, outcomes, self.unserved)
        self._call("learn", self._day(batch, reward), arms, outcomes)

    def end_of_day(self, batch: Batch, reward: Floats) -> None:
        if "end_of_day" in self.role.hooks:
            self._call("end_of_day", self._day(batch, reward))

    def _day(self, batch: Batch, reward: Floats | None = None) -> ControllerDay:
        day = ControllerDay(batch, self.learners, self.price, self._self(), self.crowd)
        if reward is not None:
            day.earned, day.left_out = reward, self.unserved
        return day

    def _self(self) -> Any:
        if not self.crowd:
            return self.agent
        crowd = self.role.stand_in(self.traits)
        if self.agent is not None:  # Its options may have been set between days.
            own = vars(self.agent)
            vars(crowd).update({name: own[name] for name in self.role.settable if name in own})
        return crowd

    def _call(self, hook: str, day: ControllerDay, *rows: Array) -> Any:
        given = [day.shown(rows[0].astype(np.int64)), day.shown(rows[1])] if rows else []
        # Until the evening, the units stay as they were when they were asked.
        with Phase(self.units, frozen=hook * (hook != "end_of_day"), busy=bool(rows)):
            self.traits.busy = True
            try:
                return getattr(self.role.cls, hook)(day.owner, day, *given)
            except ValueError as error:
                if "read-only" not in str(error):
                    raise
                raise BehaviorError(
                    f"what {hook} is given is read-only; change outcomes in serve() and the reward "
                    "in reward(), by returning new ones, and edit only a copy"
                ).with_traceback(error.__traceback__) from None
            finally:
                self.traits.busy = False
