"""Building a world with the keys that every kind has: scheduled changes, stock and features."""

from dataclasses import replace
from typing import Any

import numpy as np

from abm_bandits.agents.controllers import Seller
from abm_bandits.core.errors import BehaviorError, InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.core.settings import Count, Seed, Settings
from abm_bandits.engine.schedule import Change, Sudden, between, same
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.networks.network import Network

_MOVING = ("by_arm", "outcomes", "constants", "arrivals", "arrival_share", "stock")
"""The fields of a built world that a change can move."""
_FIXED = ("arm_names", "gain", "offset", "arrival_process", "hold_days", "scopes", "score_regret")
_NEVER = ("kind", "changes", "agent", "observed", "links", "restock_days")
_OF_RIVALS = ("sellers", "turns", "expected_sales", "price_grid")
_WHO = {"clusters", "units"}


class _Some(Settings):
    traits: dict[str, Any]
    clusters: list[Any] = []
    units: list[Any] = []


class _When(Settings):
    day: Count
    over: Seed = 0


@stage("Building the world")
def build_world(settings: Any, network: Network, days: int | None = None) -> BuiltWorld:
    """The world that a `[world]` table describes, for a study of this many days."""
    world = latest = _without_changes(settings, network)
    changes: list[Change] = []
    numbered = [(f"world.changes[{n}]", dict(own)) for n, own in enumerate(settings.changes)]
    timed = [(_when(where, keys, days), where, keys) for where, keys in numbered]
    for when, where, keys in sorted(timed, key=lambda entry: entry[0].day):
        for key in keys.keys() & {*_NEVER, *_OF_RIVALS}:
            raise InputError(f"{where}.{key} cannot change during a run")
        if "stock" in keys and not world.restock_days and when.day > 1:
            raise InputError(f"{where}.stock would never count, since world.restock_days is 0")
        if keys.keys() & _WHO and not keys.keys() & _WHO & type(settings).model_fields.keys():
            changes.append(_change_some(where, when, keys, settings, network, changes))
            continue
        traits = keys.get("traits", {})
        merged = keys | {"traits": settings.traits | traits if isinstance(traits, dict) else traits}
        settings = type(settings).parse({**dict(settings), **merged}, f"{where}.")
        try:
            after = _without_changes(settings.with_classes(None), network)
            changes.append(_change(when, keys, latest, after, changes))
        except BehaviorError:
            raise
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if world.problem.bound is not None and after.problem.bound is not None:
            bound = np.maximum(world.problem.bound, after.problem.bound)
            world.problem = replace(world.problem, bound=bound)
        latest = after
    restocking = None if world.stock is None else world.restock_days
    problem = replace(world.problem, days=days, observed=world.observed, restock_days=restocking)
    return replace(world, problem=problem, changes=tuple(changes), changing=bool(changes))


def _change_some(
    where: str, when: _When, keys: Any, settings: Any, network: Network, earlier: list[Change]
) -> Change:
    """A change to the traits of the named clusters and units, which leaves all others alone."""
    if when.over > 1 or keys.keys() - _WHO != {"traits"}:
        raise InputError(f"{where} names clusters or units, so it sets only traits, and at once")
    some, chosen = _Some.parse(keys, f"{where}."), np.zeros(network.units, bool)
    for what, wanted, names in (
        ("cluster", some.clusters, network.cluster_names[network.cluster]),
        ("unit", some.units, network.ids),
    ):
        texts, wanted = [str(name) for name in names.tolist()], list(map(str, wanted))
        for name in sorted(set(wanted) - set(texts)):
            raise unknown(f"{what} in {where}", name, list(dict.fromkeys(texts))[:1000])
        chosen |= np.isin(texts, wanted)
    if not (chosen.any() and some.traits):
        raise InputError(f"{where} changes nothing")
    try:
        given = settings.model_copy(update={"traits": settings.traits | some.traits})
        defaults = {n: f.default for n, f in type(given).model_fields.items() if n in some.traits}
        population = given.model_copy(update=defaults).population(network)
        for name in some.traits.keys() & population.noise.keys():
            raise InputError(f"{name} is a Noise, which changes only for everyone")
        for other in earlier:
            for name in other.traits.keys() & some.traits.keys() if other.last > when.day else ():
                raise InputError(f"another change sets {name} until day {other.last}")
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    new = {name: np.ma.array(population.columns[name], mask=~chosen) for name in some.traits}
    return Change(when.day, when.day, {}, {name: (None, own) for name, own in new.items()})


def _when(where: str, keys: dict[str, Any], days: int | None) -> _When:
    when = _When.parse({k: keys.pop(k) for k in ("day", "over") if k in keys}, f"{where}.")
    if days is not None and when.day > days:
        raise InputError(f"{where}.day is {when.day}, after the study's last day, {days}")
    return when


def _without_changes(settings: Any, network: Network) -> BuiltWorld:
    world = settings.build(network)
    if settings.stock is not None:
        if world.role.base is not Seller:
            raise InputError("world.stock needs a world with a seller")
        for name in (role.cls.__name__ for role in world.roles if hasattr(role.cls, "stock")):
            raise InputError(f"{name} has a stock of its own, so drop that or world.stock")
    elif settings.restock_days != 1 and all(own.stock is None for own in world.sellers):
        raise InputError("world.restock_days would have no effect without world.stock")
    for name in settings.observed:
        if name not in world.population.columns:
            raise unknown("trait in world.observed", name, world.population.columns)
        if settings.hold_days > 1:
            raise InputError("world.observed needs a decision each day, so drop world.hold_days")
    if settings.links == "distance" and network.link_rule is None:
        raise InputError(
            'world.links = "distance" needs a network that links by distance: city or geometric'
        )
    share = None if isinstance(settings.arrivals, int) else arrival_share(settings.arrivals)
    return replace(
        world,
        stock=settings.stock,
        restock_days=settings.restock_days,
        observed=tuple(settings.observed),
        relinking=settings.links == "distance",
        arrival_share=share,
    )


def arrival_share(arrivals: float | str) -> float:
    top, _, bottom = str(arrivals).partition("/")
    return float(top) / float(bottom or 1)


def _change(
    when: _When, keys: Any, old: BuiltWorld, new: BuiltWorld, earlier: list[Change]
) -> Change:
    named = " and ".join(keys) or "nothing"
    alike = [same(getattr(old, name), getattr(new, name)) for name in _FIXED]
    alike += [old.bayesian == new.bayesian, (old.stock is None) == (new.stock is None)]
    alike += [same(vars(old.role), vars(new.role)), type(old.outcomes) is type(new.outcomes)]
    if not all(alike):
        raise InputError(
            f"{named} cannot change so; the arms, their worth, the classes and the kind of outcome "
            "stay as they are, and stock or a prior must be there from the start"
        )
    before, after = old.population, new.population
    pairs = {name: (getattr(old, name), getattr(new, name)) for name in _MOVING}
    fields = {name: pair for name, pair in pairs.items() if not same(*pair)}
    traits = {
        name: (column, after.columns[name])
        for name, column in before.columns.items()
        if name in keys.get("traits", {}) or not same(column, after.columns[name])
    }
    if traits.keys() & before.noise.keys():
        traits = {name: pair for name, pair in traits.items() if name not in before.noise}
        fields["population"] = before, after
    if not fields and not traits:
        raise InputError(f"it sets {named}, which changes nothing")
    change = Change(when.day, when.day + max(when.over, 1) - 1, fields, traits)
    for other in (other for other in earlier if other.last >= change.first):
        for name in (other.fields.keys() & fields.keys()) | (other.traits.keys() & traits.keys()):
            what = name if name in traits else named
            raise InputError(f"another change sets {what} until day {other.last}")
    try:
        for pair in fields.values():
            between(pair[0], pair[1], 0.5)
    except Sudden:
        if change.last > change.first:
            counted = "arrival_share" in fields and None in fields["arrival_share"]
            how = "between a count and a share " * counted
            raise InputError(f"{named} can change {how}only at once, so drop over") from None
    return change
