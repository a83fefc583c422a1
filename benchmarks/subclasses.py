"""What a user's own buyer or seller costs, with `ts-cm` in the hawker city."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from hawker import BASELINE_RUNS, PER_RUN, mesa_runs
from measure import Row, in_turns

from abm_bandits import Buyer, Seller, Trait, load_scenario
from abm_bandits.studies.execution.blocks import block_size, run_block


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


class Thrifty(Buyer, vectorized=True):
    def utility(self, offer):
        return super().utility(offer) - 0.5 * (offer.price > 12)


class DeclaredThrifty(Thrifty, vectorized=True, steady=True, differences_only=True):
    pass


class Bookkeeper(Seller, vectorized=True):
    takings = Trait(0.0)

    def end_of_day(self, day):
        self.takings += day.reward


class Discounter(Seller, vectorized=True):
    def decide(self, day):
        return np.where(day.number % 7 == 0, 0, super().decide(day))


class Baker(Seller, vectorized=True):
    def serve(self, day, arms, wanted):
        return day.ration(wanted, 150)


def _block(**keys: object) -> tuple[Callable[[], object], int]:
    """One block of a study, with its witness, and how many decisions it makes."""
    scenario = load_scenario("hawker", learners="ts-cm", **keys)
    runs = range(1, 1 + block_size(scenario))  # Of a plain class, only run 0 has a witness.
    return lambda: run_block(scenario, runs), len(runs) * PER_RUN


def _nanoseconds(*sides: tuple[Callable[[], object], int]) -> list[float]:
    seconds = in_turns(*(work for work, _ in sides), rounds=3)
    return [1e9 * own / decisions for own, (_, decisions) in zip(seconds, sides, strict=True)]


def rows() -> Iterator[Row]:
    mesa = (mesa_runs, BASELINE_RUNS * PER_RUN)
    for what, keys, target in (
        ("A vectorized buyer that declares nothing", {"agent": Thrifty}, 100),
        ("The same buyer with both declarations", {"agent": DeclaredThrifty}, 100),
        ("A vectorized buyer with memory", {"agent": LoyalBuyer}, 130),
        ("A vectorized seller with `end_of_day`", {"seller": Bookkeeper}, 120),
    ):
        ours, plain = _nanoseconds(_block(**keys), mesa)
        measured = f"{ours:.1f} ns a decision against {plain:,.0f}"
        yield Row(f"{what}, against plain Mesa", measured, plain / ours, at_least=target)
    off = {"regret": False}
    for what, own_keys, usual_keys in (
        ("`end_of_day`, against the built-in one", {"seller": Bookkeeper}, off),
        ("`decide`, against the built-in one", {"seller": Discounter}, {}),
        ("`serve`, against the built-in one", {"seller": Baker}, off),
        ("`serve`, against `world.stock`", {"seller": Baker}, off | {"stock": 150}),
    ):
        own, usual = _nanoseconds(_block(**own_keys), _block(**usual_keys))
        measured = f"{own:.1f} ns a decision against {usual:.1f}"
        yield Row(f"Cost of a vectorized seller with {what}", measured, own / usual, at_most=1.5)
    for what, agent in (("", PlainBuyer), (" that calls `super()`", PlainExtendingBuyer)):
        ours, plain = _nanoseconds(_block(agent=agent, regret=False), mesa)
        what = f"Cost of a plain buyer{what}, against plain Mesa"
        yield Row(what, "regret off", ours / plain, at_most=2)
