"""A trial of users' classes on a few days, for faults that would otherwise pass in silence."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from abm_bandits.agents.buyer import Buyer
from abm_bandits.agents.controllers import Police, Seller
from abm_bandits.agents.runtime.schema import is_vectorized
from abm_bandits.core.arrays import Array, Ints
from abm_bandits.core.errors import BehaviorError, InputError
from abm_bandits.engine.arrivals import Arrivals
from abm_bandits.engine.simulation import DayRecord, Simulation
from abm_bandits.engine.world import World
from abm_bandits.learners.custom import Learner, Policy
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.networks.kinds import as_network
from abm_bandits.networks.network import Network
from abm_bandits.worlds.kinds import MODELS, open_run

DAYS = 3
MOST_UNITS = 1000
"""A larger network is tried on a part of about this size."""
_NEIGHBORS_KEPT = 4


def check_agents(agent: Any, *, days: int = DAYS, network: Any = None, **settings: Any) -> None:
    """Raise `BehaviorError` unless a class repeats itself, and answers alike as a crowd and singly.

    Every study does this first. It catches global random numbers, state shared through the class,
    and code such as `np.mean(self.alpha)`, which pools agents, learners and runs. `settings` are
    the keys of a scenario's `[world]` table.
    """
    loaded = MODELS["hawker"].Settings.parse({"agent": agent}).with_classes(None).agent
    first: Any = next(iter(loaded)) if isinstance(loaded, dict) else loaded
    model = MODELS["hawker" if issubclass(first, Buyer) else "policing"]
    checked = model.Settings.parse({"agent": loaded, **settings})
    world = checked.build(as_network(checked.default_network if network is None else network))
    check_world(world, days, strict=True)


def check_world(world: World, days: int = DAYS, strict: bool = False) -> None:
    """`check_agents`, for every class of a world that is not the built-in one.

    Unless `strict`, a class that simply fails is left for the study, which knows the run and day.
    """
    population = world.population
    users = [cls for cls in population.classes if cls is not population.base]
    flagged = [cls for cls in users if is_vectorized(cls)]
    users += [world.arrival_process] * (world.arrival_process is not Arrivals)
    users += [world.controller] * (world.controller not in (Seller, Police))
    if not users:
        return
    trial = _trial_world(world)
    _check_replay(trial, days, strict, _names(users))
    if flagged:
        _check_crowds(trial, days, strict, _names(flagged))


def check_own_learners(world: World, learners: Iterable[LearnerSpec], days: int = DAYS) -> None:
    """Raise `BehaviorError` if a user's policy or learner does not repeat itself in this world."""
    own = [spec for spec in learners if issubclass(spec.cls, Policy | Learner)]
    trial = _trial_world(world) if own else world
    for spec in own:
        _check_replay(trial, days, False, spec.label, spec)


def _check_replay(
    world: World, days: int, strict: bool, names: str, learner: Any = "uniform"
) -> None:
    """Two copies of one run, stepped in turn, differ only if they share something."""
    try:
        twins = [open_run(world, learner, 0, 0) for _ in range(2)]
        pairs = [[dict(_facts(twin, twin.step())) for twin in twins] for _ in range(days)]
    except InputError:
        if strict:
            raise
        return
    for day, (first, second) in enumerate(pairs, start=1):
        for what, values in first.items():
            if not np.array_equal(values, second.get(what, ()), equal_nan=True):
                raise BehaviorError(
                    f"{names}: on day {day}, {what} differs between two runs with one seed; draw "
                    "only from Noise, self.random or the rng you are given, and keep state on the "
                    "object, not in a list on its class or a global"
                )


def _check_crowds(world: World, days: int, strict: bool, names: str) -> None:
    population = world.population.part(world.network, np.arange(world.network.units))
    population.classes = [
        cls if is_vectorized(cls) else population.base for cls in population.classes
    ]
    controller = Seller if issubclass(world.controller, Seller) else Police
    world = replace(world, population=population, controller=controller, controller_options={})
    spec = LearnerSpec.parse("uniform")
    singly = MODELS[world.kind](spec, rng=0, world=world, one_by_one=True).simulation
    # A second learner and a second run show up code that mixes them.
    together = Simulation(world, [spec, spec.with_options("other")], 0, [0, 1])
    for day in range(1, days + 1):
        try:
            crowd = dict(_facts(together, together.step()))
        except BehaviorError:
            if strict:
                raise
            return
        try:
            alone = dict(_facts(singly, singly.step()))
        except BehaviorError as error:
            raise BehaviorError(f"{names} must also work one agent at a time: {error}") from error
        for what, values in alone.items():
            _require_close(
                crowd.get(what, values * np.nan), values, f"{names}: on day {day}, {what}"
            )


def _facts(simulation: Simulation, today: DayRecord) -> Iterator[tuple[str, Array]]:
    """What the first learner met in the first run."""
    world, present = simulation.world, today.batch.layout.run_start[1]
    yield "who arrives", today.batch.unit[:present]
    yield "the choice of arms", today.arms[0, :present]
    yield world.population.base.response, today.means[0, :present]
    for name, column in simulation.agents.store.columns.items():
        yield f"the trait {name}", column[0, : world.network.units].copy()
    for name, values in today.measures.items():
        yield f"the measure {name}", values[0, :1]


def _require_close(crowd: Array, alone: Array, what: str) -> None:
    precision = 1e-5 if crowd.dtype == np.float32 else 1e-9
    same = np.isclose(crowd, alone, rtol=precision, atol=precision, equal_nan=True)
    if not same.all():
        first = same.argmin()
        raise BehaviorError(
            f"{what} is {crowd[first]:.6g} when called as a crowd but {alone[first]:.6g} when "
            "called one by one; a vectorized method must treat each agent on its own, with no "
            "np.mean(self.x), np.size() or global random numbers"
        )


def _names(classes: list[Any]) -> str:
    return " or ".join(cls.__name__ for cls in classes)


def _trial_world(world: World) -> World:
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
        score_regret=False,
    )


def _pick(world: World) -> Ints:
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
