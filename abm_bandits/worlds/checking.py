"""Checking users' classes by what they do, for faults that would otherwise pass in silence.

A run must be the same alone as in its block. So a witness plays one run again beside the block,
with no shortcut and no other learner, and the two are compared every day.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from abm_bandits.agents.buyer import Buyer
from abm_bandits.agents.declaring import declares
from abm_bandits.agents.runtime.controllers import Role
from abm_bandits.core.arrays import Array, Ints
from abm_bandits.core.errors import BehaviorError, Diverged, InputError
from abm_bandits.core.progress import stage
from abm_bandits.core.usercode import is_users
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.networks.kinds import as_network
from abm_bandits.networks.network import Network
from abm_bandits.worlds.changes import build_world
from abm_bandits.worlds.hawker import Hawker
from abm_bandits.worlds.kinds import load_kind, open_model, open_run
from abm_bandits.worlds.model import ANYONE

DAYS = 3
MOST_UNITS = 1000
"""A larger network is tried on a part of about this size."""
_NEIGHBORS_KEPT = 4

_APART = (
    "{what} differs between two runs with one seed, {first} in the study but {second} alone; draw "
    "only from Noise, self.random or the rng you are given, keep state on the object and not on "
    "its class or in a global, and in a vectorized class treat each agent on its own, with no "
    "np.mean(self.x)"
)
_SINGLY = (
    "{what} is {first} when called as a crowd but {second} when called one by one; a vectorized "
    "method must treat each agent on its own, with no np.mean(self.x), np.size() or global random "
    "numbers"
)


class _Mismatch(BehaviorError):
    pass


class Witness:
    """The last run of a simulation once more, for one of its learners."""

    def __init__(self, simulation: Simulation, learner: int, one_by_one: bool = False) -> None:
        self.watched, self.learner, self.one_by_one = simulation, learner, one_by_one
        world, spec, run = simulation.world, simulation.specs[learner], simulation.runs[-1]
        suspects = [cls.__name__ for cls in world.of_users()] + [spec.label] * _has_users(spec)
        self.names = " or ".join(suspects) or world.population.base.__name__
        # A false `steady` would show only in a benchmark that was kept.
        promised = world.steady and bool(world.population.of_users)
        self.promise = "; or it is not steady or differences_only as it declares" * promised
        alone = replace(world, scopes=world.scopes[:promised], trusting=False)
        if one_by_one:
            model = open_model(alone, spec, 0, run, one_by_one=True)
            self.twin: Simulation = model.simulation
        else:
            self.twin = open_run(alone, spec, simulation.seed, run)

    def check(self, traits: bool = False) -> None:
        """Play the day that the simulation has just played, and compare."""
        try:
            self.twin.step()
        except BehaviorError as error:
            way = "one agent at a time" if self.one_by_one else "in a run of its own"
            raise _Mismatch(f"{self.names} must also work {way}: {error}") from error
        watched = dict(_facts(self.watched, self.learner, traits))
        for what, alone in _facts(self.twin, 0, traits):
            among = watched.get(what, alone * np.nan)
            if among.shape == alone.shape and (among == alone).all():
                continue
            if among.shape != alone.shape:
                what, (among, alone) = f"the size of {what}", np.array([among.shape, alone.shape])
            precision = 1e-5 if among.dtype == np.float32 else 1e-9
            same = np.isclose(among, alone, rtol=precision, atol=precision, equal_nan=True)
            if not same.all():
                first, second = (f"{side[same.argmin()]:.6g}" for side in (among, alone))
                cause = (_SINGLY if self.one_by_one else _APART).format(
                    what=what, first=first, second=second
                )
                raise _Mismatch(f"{self.names}: on day {self.twin.day}, {cause}{self.promise}")


def witnesses(simulation: Simulation) -> list[Witness]:
    """One for each learner of a user's. Without any, one if the world has a class of a user's."""
    world, specs, run = simulation.world, simulation.specs, simulation.runs[-1]
    # A Mesa model is alone already. One more shows up state that outlives a run.
    if not world.of_users(specs) or (world.needs_agents and run > 0):
        return []
    own = [row for row, spec in enumerate(specs) if _has_users(spec)]
    return [Witness(simulation, row) for row in own or [run % len(specs)]]


def _has_users(spec: LearnerSpec) -> bool:
    return any(is_users(own.cls) for own in spec.each)


def check_agents(agent: Any, *, days: int = DAYS, network: Any = None, **settings: Any) -> None:
    """Raise `BehaviorError` unless a class repeats itself, and answers alike as a crowd and singly.

    Every study does this first. It catches global random numbers, state shared through the class,
    a false declaration, and code such as `np.mean(self.alpha)`, which pools agents, learners and
    runs. `settings` are the keys of a scenario's `[world]` table.
    """
    loaded = Hawker.parse({"agent": agent}).with_classes(None).agent
    first: Any = next(iter(loaded)) if isinstance(loaded, dict) else loaded
    kind = load_kind(settings.pop("kind", "hawker" if issubclass(first, Buyer) else "policing"))
    checked = kind.parse({"agent": loaded, **settings})
    world = build_world(
        checked, as_network(checked.default_network if network is None else network)
    )
    check_world(world, days, strict=True)


@stage("Checking the world")
def check_world(world: BuiltWorld, days: int = DAYS, strict: bool = False) -> None:
    """The opening trial: `check_agents`, for every class of a world that is a user's.

    Unless `strict`, a class that simply fails is left for the study, which knows the run and day.
    """
    if not world.of_users():
        return
    trial, spec = _trial_world(world), ANYONE.for_each(len(world.roles))
    crowds = _only_crowds(trial)
    try:
        _try(Witness(open_run(trial, spec, 0, 0), 0), days)
        suspects = crowds.population.of_users or any(is_users(r.cls) for r in crowds.roles)
        if not crowds.needs_agents and suspects:
            # A second learner and a second run show up code that mixes them.
            specs = [spec, spec.with_options("other")]
            for count in (1,) if world.sellers else (2, 1):
                with suppress(Diverged):
                    block = Simulation(crowds, specs[:count], 0, [0, 1])
                    return _try(Witness(block, 0, one_by_one=True), days)
    except InputError as error:
        if strict or isinstance(error, _Mismatch):
            raise


def _try(witness: Witness, days: int) -> None:
    for _ in range(days):
        witness.watched.step()
        witness.check(traits=True)


def _only_crowds(world: BuiltWorld) -> BuiltWorld:
    """The world with the built-in class in the place of each plain one."""
    population = world.population.part(world.network, np.arange(world.network.units))
    population.classes = [
        cls if declares(cls, "vectorized") else population.base for cls in population.classes
    ]
    role, *roles = (Role(r.base, {}) if r.needs_agent else r for r in (world.role, *world.roles))
    sellers = tuple(replace(own, role=r) for own, r in zip(world.sellers, roles, strict=False))
    return replace(world, population=population, role=role, sellers=sellers)


def _facts(simulation: Simulation, learner: int, traits: bool) -> Iterator[tuple[str, Array]]:
    """What one learner met in the last run, on the latest day."""
    today, world = simulation.today, simulation.world
    assert today is not None
    own = slice(today.batch.layout.run_start[-2], None)
    yield "who arrives", today.batch.unit[own]
    rows = slice(None) if world.sellers else learner
    yield "the choice of arms", today.arms[rows, own].ravel()
    yield world.population.base.response, today.means[rows, own].ravel()
    if today.unserved is not None or "serve" in world.role.hooks:
        yield "the answer of serve", today.outcomes[rows, own].ravel() * 1.0
    yield "the reward", today.reward[rows, -1:].ravel()
    if world.benchmarks:
        yield "the best single arm's reward", today.best[0, -1:]
    for name, values in today.measures.items():
        yield f"the measure {name}", values[learner, -1:]
    if traits:
        for name, column in simulation.agents.store.columns.items():
            last = column[learner % len(column), -simulation.agents.store.units :]
            yield f"the trait {name}", last[: simulation.roster.count[-1]] * 1
        for number, controllers in enumerate(simulation.controllers.each):
            whose = f" of seller {number}" * bool(world.sellers)
            for name, column in controllers.traits.columns.items():
                yield f"the trait {name}{whose}", column[learner, -1] * 1


def _trial_world(world: BuiltWorld) -> BuiltWorld:
    """The world without regret, on at most a part of its network."""
    whole = world.network
    units = np.arange(whole.units) if whole.units <= MOST_UNITS else _pick(world)
    network = _among(whole, units)
    return replace(
        world,
        network=network,
        population=world.population.part(network, units),
        problem=replace(world.problem, network=network, units=network.units),
        arrivals=max(round(world.arrivals * len(units) / whole.units), -(-len(units) // 3))
        if len(units) < whole.units
        else world.arrivals,
        hold_days=1,
        own_model=None,
        changes=(),
        score_regret=False,
    )


def _pick(world: BuiltWorld) -> Ints:
    """Units spread over the clusters and the classes, each with some of its neighbours."""
    network = world.network
    spread = np.linspace(0, network.units - 1, MOST_UNITS // (1 + _NEIGHBORS_KEPT)).astype(int)
    kinds = range(len(world.population.classes))
    seeds = [*network.by_cluster[spread], *(np.argmax(world.population.kind == k) for k in kinds)]
    near = [_linked(network, int(unit))[:_NEIGHBORS_KEPT] for unit in seeds]
    return np.union1d(seeds, network.neighbor[np.concatenate(near)])


def _linked(network: Network, unit: int) -> Ints:
    return np.arange(network.start[unit], network.start[unit + 1])


def _among(network: Network, units: Ints) -> Network:
    """The network that some units form. They keep their ids and clusters."""
    entries = np.concatenate([_linked(network, unit) for unit in units.tolist()])
    me = np.repeat(np.arange(len(units)), network.start[units + 1] - network.start[units])
    kept = np.isin(network.neighbor[entries], units)
    entries, places = entries[kept], network.coordinates
    return replace(
        network,
        start=np.searchsorted(me[kept], np.arange(len(units) + 1)).astype(network.start.dtype),
        neighbor=np.searchsorted(units, network.neighbor[entries]).astype(network.neighbor.dtype),
        weight=None if network.weight is None else network.weight[entries],
        cluster=network.cluster[units],
        ids=network.ids[units],
        # Without coordinates, a model would first lay the graph out.
        coordinates=np.zeros((len(units), 2)) if places is None else places[units],
        columns={name: column[units] for name, column in network.columns.items()},
    )
