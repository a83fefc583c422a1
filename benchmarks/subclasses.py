"""What a user's own buyer costs: `python benchmarks/subclasses.py`.

Every side runs `ts-cm` in the hawker city with regret off, and is timed in CPU time, in turns.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from baselines import plain_mesa
from measure import Row, in_turns

from abm_bandits import Arrivals, Buyer, Trait, load_scenario
from abm_bandits.studies.execution.blocks import block_size, run_block

DAYS = 500


class PlainBuyer(Buyer):
    """The baseline's buyer, written as a subclass in ordinary Python."""

    def utility(self, offer):
        unfairness = offer.neighbor_mean(lambda me, other: (me.price - other.price) ** 2)
        liking = self.alpha + self.base_utility - self.price_sensitivity * math.log(offer.price)
        return liking - self.gamma * unfairness


class PlainExtendingBuyer(Buyer):
    """Ordinary Python on top of the built-in utility."""

    def utility(self, offer):
        return super().utility(offer) - (0.5 if offer.price > 12 else 0.0)


class LoyalBuyer(Buyer, vectorized=True):
    loyalty = Trait(0.0)

    def utility(self, offer):
        envy = offer.neighbor_mean(lambda me, other: np.maximum(me.price - other.price, 0))
        return super().utility(offer) + self.loyalty - 0.2 * envy

    def remember(self, offer, bought):
        self.loyalty = 0.9 * self.loyalty + 0.1 * bought


def _study(agent: type, days: int) -> tuple[Callable[[], object], int]:
    """One block of a study, with the building of its agents, and how many decisions it makes."""
    scenario = load_scenario("hawker", agent=agent, learners="ts-cm", regret=False, days=days)
    runs = range(block_size(scenario))
    return lambda: run_block(scenario, runs), len(runs) * days * scenario.world().arrivals


def _baseline(days: int) -> tuple[Callable[[], object], int]:
    world = load_scenario("hawker").world()
    quotas = Arrivals(world.network, world.arrivals).stratified
    return (
        lambda: plain_mesa(world.network, world.population.columns, quotas, days, seed=0),
        days * world.arrivals,
    )


def nanoseconds(days: int = DAYS, repeats: int = 7) -> dict[str, float]:
    """Each side's CPU time for a purchase decision: the median of `repeats`, after a warm-up."""
    classes = (PlainBuyer, PlainExtendingBuyer, Buyer, LoyalBuyer)
    for cls in classes:
        _study(cls, 3)[0]()
    sides = {"plain Mesa": _baseline(days)} | {cls.__name__: _study(cls, days) for cls in classes}
    costs: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats):
        for name, (work, decisions) in sides.items():
            start = time.process_time()
            work()
            costs[name].append((time.process_time() - start) / decisions * 1e9)
    # On a busy machine the least time is one side's luck, and moves the ratio by a third.
    return {name: float(np.median(times)) for name, times in costs.items()}


def ratios(costs: dict[str, float] | None = None) -> dict[str, float]:
    """The costs that must each stay at or under 2."""
    costs = costs or nanoseconds()
    return {
        "plain subclass / plain Mesa": costs["PlainBuyer"] / costs["plain Mesa"],
        "plain subclass calling super() / plain Mesa": costs["PlainExtendingBuyer"]
        / costs["plain Mesa"],
        "vectorized subclass with memory / built-in buyer": costs["LoyalBuyer"] / costs["Buyer"],
    }


def rows() -> Iterator[Row]:
    for label, ratio in ratios().items():
        yield Row(
            f"Cost of a {label.replace(' / ', ', against ')}",
            "`ts-cm`, regret off",
            ratio,
            at_most=2,
        )
    eight = [load_scenario("hawker", agent=cls, regret=False) for cls in (LoyalBuyer, Buyer)]
    loyal, built_in = in_turns(*(partial(run_block, s, range(block_size(s))) for s in eight))
    yield Row("The same, with eight learners", "regret off", loyal / built_in, at_most=2)


if __name__ == "__main__":
    measured = nanoseconds()
    for side, cost in measured.items():
        print(f"{side:50} {cost:8.1f} ns a decision")
    for label, ratio in ratios(measured).items():
        print(f"{label:50} {ratio:8.2f}")
