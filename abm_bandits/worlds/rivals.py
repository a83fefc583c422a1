"""`world.sellers`: from its tables to rival sellers."""

import math
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from abm_bandits.agents.controllers import Seller
from abm_bandits.agents.runtime.controllers import Role
from abm_bandits.agents.runtime.schema import is_read
from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.settings import NonNegative, Settings
from abm_bandits.core.usercode import blamed
from abm_bandits.engine.choices import Picks
from abm_bandits.engine.regret.equilibria import find_levels
from abm_bandits.engine.regret.payoffs import Payoffs
from abm_bandits.engine.simulation import Simulation
from abm_bandits.engine.world import BuiltWorld, Rival
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.networks.network import Network
from abm_bandits.worlds.settings import Class, ask_each_arm, subclass

MOST_SELLERS = 100
BEYOND = 0.1
"""A grid of prices passes each of the two levels by this share of the gap between them."""
_OF_OFFERS = ("seller", "seller_quality", "bought_from", "offered")


class _Seller(Settings):
    seller: Class | None = None
    seller_options: dict[str, Any] | None = None
    cost: NonNegative = 0.0
    """What each sale takes off its margin."""
    quality: float = 0.0
    """What its offers add to a buyer's utility."""
    stock: NonNegative | None = None
    locations: Annotated[list[int | str], Field(min_length=1)] | None = None
    """The names of the locations that it serves."""


def with_rivals(world: BuiltWorld, settings: Any) -> BuiltWorld:
    """The world with the sellers that a `Hawker` lists, if there are several."""
    given = settings.sellers or 1
    if given == 1:
        for key in ("turns", "expected_sales", "price_grid"):
            if getattr(settings, key):
                raise InputError(f"world.{key} needs rivals, so set world.sellers to 2 or more")
        return world
    tables = [{}] * given if isinstance(given, int) else given
    sellers = tuple(_rival(world, settings, number, own) for number, own in enumerate(tables))
    for name in sorted(world.population.columns.keys() & _OF_OFFERS):
        raise InputError(f"a buyer cannot have a trait {name!r}, since offers use that name")
    if settings.turns and settings.hold_days > 1:
        raise InputError("world.turns says when each seller decides, so drop world.hold_days")
    problem = world.problem
    if settings.expected_sales:
        _require_no_whole_sales(world, settings, sellers)
        spread = np.full(world.arms, 0.5)  # No share varies more.
        problem = replace(problem, outcome="gaussian", noise_sd=spread, bound=world.gain)
    return replace(
        world,
        sellers=sellers,
        turns=bool(settings.turns),
        outcomes=Picks(bool(settings.expected_sales)),
        problem=problem,
        constants={name: own for name, own in world.constants.items() if name != "seller"},
    )


def _rival(world: BuiltWorld, settings: Any, number: int, table: Any) -> Rival:
    where, network = f"world.sellers[{number}].", world.network
    own = _Seller.parse(table, where)
    options = own.seller_options
    if options is None:  # The world's options belong to the world's class.
        options = {} if own.seller else settings.seller_options
    role = Role(subclass(own.seller or settings.seller, Seller), options, network.seed + number)
    if own.stock is not None and hasattr(role.cls, "stock"):
        raise InputError(
            f"{role.cls.__name__} has a stock of its own, so drop that or {where}stock"
        )
    with blamed(lambda: "before day 1"):
        margins = np.array(ask_each_arm(role.stand_in(), settings.prices, world.arms))
    reach = None if own.locations is None else _reach(network, own.locations, where)
    return Rival(role, margins - own.cost, own.cost, own.quality, own.stock, reach)


def _reach(network: Network, locations: list[int | str], where: str) -> Array:
    names, wanted = list(map(str, network.cluster_names.tolist())), list(map(str, locations))
    for name in (name for name in wanted if name not in names):
        raise unknown(f"location in {where}locations", name, names)
    if not network.cluster_sizes[reach := np.isin(names, wanted)].any():
        raise InputError(f"{where}locations hold no buyer")
    return reach


def _require_no_whole_sales(world: BuiltWorld, settings: Any, sellers: tuple[Rival, ...]) -> None:
    reflecting = world.population.overriding("remember", "end_of_day", "measure")
    stocked = any(own.stock is not None for own in (settings, *sellers))
    causes = [f"the hooks of {cls.__name__}" for cls in reflecting] + ["a stock"] * stocked
    causes += [f"{own.role.cls.__name__}.serve" for own in sellers if "serve" in own.role.hooks]
    for cause in causes:
        raise InputError(
            f"with world.expected_sales no buyer buys from one seller, as {cause} would need"
        )


def price_grid(world: BuiltWorld, count: int) -> list[float]:
    """Evenly spaced prices, from just below the Nash price to just above the monopoly price."""
    if world.needs_agents or is_read("arm", world.population.classes):
        raise InputError(
            "world.price_grid needs vectorized classes that read the price and not the arm; list "
            "world.prices in its place"
        )
    line_up = LearnerSpec.parse("uniform").for_each(len(world.sellers))
    simulation: Any = Simulation(replace(world, any_price=True), [line_up], 0, [0])
    with blamed(lambda: "while finding world.price_grid"):
        nash, monopoly, *_ = find_levels(Payoffs(simulation.responses))
    if nash is None:
        raise InputError("world.price_grid needs a pure equilibrium, and none was found")
    both, ends = np.array([nash.prices, monopoly.prices]), np.asarray(world.problem.prices)
    low, high = np.nanmin(both), np.nanmax(both)
    if low <= ends.min() or high >= ends.max() or high - low < 1e-4 * high:
        raise InputError(
            f"world.price_grid needs Nash and monopoly prices that differ and lie inside the range "
            f"of world.prices, but they run from {low:.5g} to {high:.5g}"
        )
    beyond = BEYOND * (high - low)
    grid = np.linspace(max(low - beyond, ends.min()), high + beyond, count)
    # Rounding gives short names, and the same prices on every machine.
    return grid.round(2 - math.floor(math.log10(grid[1] - grid[0]))).tolist()
