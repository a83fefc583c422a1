"""How buyers answer several sellers. Each array has a row for each seller."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from abm_bandits.agents.buyer import Offers, logit
from abm_bandits.agents.controller_day import NO_OFFER
from abm_bandits.agents.read_only import read_only
from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.core.arrays import ARM, Array, Floats, Ints, compiled
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import Streams
from abm_bandits.engine.outcomes import Bernoulli
from abm_bandits.engine.responses import Responses
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.batch import Batch, Layout

ROUNDING = 1e-9


class _LogOdds(Bernoulli):
    legal = (-np.inf, 1e300)
    expects = "a chance or, as its utility, a number below infinity"


@dataclass(frozen=True)
class Picks(Bernoulli):
    """Each buyer buys from one seller or none or, if `expected`, splits itself by its chances."""

    expected: bool = False

    def draw(self, answers: Floats, arms: Ints, layout: Layout, streams: Streams) -> Array:
        return answers if self.expected else _pick(answers, streams.uniform(layout.run_start))


class Part(NamedTuple):
    """The buyers to whom one seller makes an offer. To that seller, the others are absent."""

    batch: Batch
    where: Any
    """Their places in the day's batch."""

    def of(self, rows: Array, seller: int) -> Array:
        """The seller's values for them, as one row."""
        own = rows[seller : seller + 1]
        return own if isinstance(self.where, slice) else own.compress(self.where, axis=1)


def parts_of(batch: Batch, arms: Ints) -> list[Part]:
    whole = Part(batch, slice(None))
    if _all_offered(arms):
        return [whole] * len(arms)
    return [whole if own.all() else Part(batch.among(own), own) for own in arms != NO_OFFER]


class Choices(Responses):
    """Asks the buyers about each seller as if it were alone, and then lets them choose."""

    def __init__(self, world: BuiltWorld, agents: Agents) -> None:
        super().__init__(world, agents)
        self.each = []
        for number, seller in enumerate(world.sellers):
            own, shown = copy.copy(agents), {"seller": number, "seller_quality": seller.quality}
            own.setting = agents.setting._replace(constants={**agents.setting.constants, **shown})
            own.response = "_log_odds"
            self.each.append(Responses(replace(world, outcomes=_LogOdds()), own))
        self.choosing = bool(world.population.overriding("choose"))
        self._table: Floats | None = None
        self.utilities: Floats = np.empty((0, 0))
        self.chances = self.utilities
        """Those of the latest question."""

    def asking(self, batch: Batch, arms: Ints) -> Any:
        return partial(self.answers, batch, arms, True)

    def answers(self, batch: Batch, arms: Ints, played: bool) -> Floats:
        """Each buyer's chance of buying from each seller."""
        if (table := self._unlinked()) is not None:
            self.utilities = _look_up(table, arms, batch.unit)
        else:
            self.utilities = self._ask_each(batch, arms, played)
        self.chances = logit(self.utilities)
        if self.choosing:
            self._choose(batch, arms)
        return self.chances

    def _unlinked(self) -> Floats | None:
        """Sellers by units by arms: the kept utilities, where no neighbour can change them."""
        if self._edits != self.agents.store.edits:
            self._edits, self._table = self.agents.store.edits, None
            if not (self.world.network.links or self.doubting):
                kept = [table for own in self.each if (table := own.alone()) is not None]
                self._table = np.array(kept) if len(kept) == len(self.each) else None
        return self._table

    def _ask_each(self, batch: Batch, arms: Ints, played: bool) -> Floats:
        utilities = np.empty(arms.shape)
        for seller, part in enumerate(parts_of(batch, arms)):
            responses, own = self.each[seller], part.of(arms, seller)
            if part.batch is not batch:
                utilities[seller] = -np.inf
            if played and responses.doubting:
                utilities[seller, part.where] = responses.asking(part.batch, own)()[0]
            else:
                utilities[seller, part.where] = responses.answers(part.batch, own, played)[0]
        return utilities

    def _choose(self, batch: Batch, arms: Ints) -> None:
        offered, exposures = arms != NO_OFFER, self.agents.exposures(batch, arms.clip(0))
        sellers = np.repeat(np.arange(len(arms))[:, None], len(batch), axis=1)
        prices = np.where(offered, exposures.get("price"), np.inf)
        offers = Offers(*map(read_only, (sellers, offered, prices, self.utilities)))
        self.agents.choose(exposures, offers, self.chances)
        self.chances[~offered] = 0
        wrong = ~((self.chances >= 0).all(axis=0) & (self.chances.sum(axis=0) <= 1 + ROUNDING))
        for place in np.flatnonzero(wrong):
            raise BehaviorError(
                "choose must give a chance for each seller, which sum to at most 1, but gave "
                f"{self.chances[:, place].tolist()} for unit {batch.unit[place]}"
            )

    def surplus(self, batch: Batch, places: Ints, unserved: Array | None) -> Floats:
        """What these buyers expected to gain from the latest offers, in units of utility."""
        utilities, chances = self.utilities.take(places, 1), self.chances.take(places, 1)
        if unserved is not None:
            utilities = np.where(unserved[:, places], -np.inf, utilities)
        top = utilities.max(axis=0, initial=0.0)
        surplus = top + np.log1p(np.expm1(-top) + sum(np.exp(utilities - top)))
        if self.choosing:  # Such a buyer has no random tastes to gain from.
            met = (chances * np.where(np.isfinite(utilities), utilities, 0)).sum(axis=0)
            surplus = np.where(self.agents.overriding("choose", batch)[places], met, surplus)
        return surplus


@compiled
def _all_offered(arms: Ints) -> bool:
    lowest: Any = ARM(0)
    for seller in range(len(arms)):
        for p in range(arms.shape[1]):
            lowest = min(lowest, arms[seller, p])
    return lowest >= 0


@compiled
def _look_up(table: Floats, arms: Ints, unit: Ints) -> Floats:
    utilities = np.empty(arms.shape)
    for seller in range(len(arms)):
        for p in range(len(unit)):
            arm, own = arms[seller, p], np.uint64(unit[p])
            utilities[seller, p] = -np.inf if arm < 0 else table[seller, own, np.uint16(arm)]
    return utilities


@compiled
def _pick(chances: Floats, luck: Floats) -> Array:
    """`luck` is used up."""
    bought = np.empty(chances.shape, np.bool_)
    for seller in range(len(chances)):
        own, picked = chances[seller], bought[seller]
        for p in range(len(luck)):
            picked[p] = (luck[p] >= 0) & (luck[p] < own[p])
            luck[p] -= own[p]
    return bought
