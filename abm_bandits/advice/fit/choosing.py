"""Handing the adjusted log to a learner, and holding its choice to the seller's rules."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from abm_bandits.advice.fit.candidates import Rules
from abm_bandits.advice.fit.outlook import Evidence, Outlook
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.core.errors import InputError
from abm_bandits.core.streams import stream
from abm_bandits.core.usercode import blamed
from abm_bandits.learners.by_hand.bandit import Bandit
from abm_bandits.learners.by_hand.factory import make_learner
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.thompson.sampling import SamplingPolicy

MOST_OFFERS = 20_000_000
"""A longer history is scaled down for a learner that must be told each outcome."""
MOST_DAYS = 1000
PATIENCE = 3
"""After this many days at a single price, another is tried whatever the learner thinks."""
CONVERSION = 0.25
"""Where only units are known, the share of passers-by taken to buy at the best-selling price."""


class Choice(NamedTuple):
    price: float
    trial: bool
    reason: str


def suitable_learner(learner: Any, one_price: bool) -> tuple[LearnerSpec, str]:
    """The learner and its scope, if it can set a price that stands for a day."""
    spec = LearnerSpec.parse(learner or ("ts-g1" if one_price else "ts-cm"))
    scope = spec.scope or getattr(spec.cls, "scope", "iid")
    if getattr(spec.cls, "needs_links", False):
        raise InputError(f"{spec.label} needs the links between buyers, which a sales log lacks")
    if spec.scope == "iid":
        raise InputError(
            f"{spec.label} sets a price for each buyer; use {spec.family}-cm for one at each "
            f"location, or {spec.family}-g1 for one everywhere"
        )
    if one_price and scope != "g1":
        raise InputError(f"one price for all needs a learner like ts-g1, not {spec.label}")
    return spec, scope


def choose_prices(
    log: SalesLog, outlooks: list[Outlook], spec: LearnerSpec, scope: str, rules: Rules
) -> list[Choice]:
    """A choice for each location. A shared memory has the same outlook at all of them."""
    today, age = log.standing()
    # The same log must give the same advice, and tomorrow's log a fresh draw.
    rng = stream(rules.seed, 0, "advice", f"{log.next_day} {len(log)} {log.sales.sum():.6g}")
    if scope == "g1":
        choice = _one_price(outlooks[0], today, age, spec, rules, rng, log)
        return [choice] * len(outlooks)
    groups = defaultdict(list)
    for place, outlook in enumerate(outlooks):
        groups[outlook.prices[outlook.candidate].tobytes()].append(place)
    wanted = today.copy()
    for places in groups.values():
        if spec.family != "fixed" or np.isnan(today[places]).any():
            members = [outlooks[place] for place in places]
            wanted[places] = _ask(
                spec, members[:1] if scope == "c1" else members, len(places), log, rng
            )
    if spec.family == "fixed":
        return [Choice(price, False, "kept") for price in np.where(np.isnan(today), wanted, today)]
    choices = []
    for outlook, price, now, days in zip(outlooks, wanted, today, age, strict=True):
        menu = outlook.prices[outlook.candidate]
        allowed = menu[~(np.abs(menu - now) > rules.reach(now))]
        held = days < rules.hold_days and now in menu
        choices.append(_ruled(outlook, price, allowed, now if held else np.nan, rng))
    return choices


def _one_price(
    outlook: Outlook,
    today: Floats,
    age: Ints,
    spec: LearnerSpec,
    rules: Rules,
    rng: Generator,
    log: SalesLog,
) -> Choice:
    standing = np.unique(today[np.isfinite(today)])
    allowed = outlook.prices
    for price in standing:
        allowed = allowed[np.abs(allowed - price) <= rules.reach(price)]
    if not len(allowed):
        raise InputError("no candidate is within the largest change of every location's price")
    held = len(standing) == 1 and age.max() < rules.hold_days and standing[0] in allowed
    wanted = _ask(spec, [outlook], 1, log, rng)[0]
    return _ruled(outlook, wanted, allowed, standing[0] if held else np.nan, rng)


def _ruled(outlook: Outlook, wanted: float, allowed: Floats, held: float, rng: Generator) -> Choice:
    obstacle, leader = outlook.obstacle, outlook.leader
    if not np.isnan(held):
        return Choice(held, held != leader, "held")
    if not len(allowed):
        allowed = outlook.prices[outlook.candidate]
    price = allowed[np.abs(allowed - wanted).argmin()]
    fresh = np.setdiff1d(allowed, outlook.prices[outlook.measured])
    if obstacle == Evidence.WEEKDAY and len(allowed) > 1:
        # Only chance, and no rule of ours, is sure to break a link with the weekday.
        return Choice(rng.choice(allowed), True, "drawn at random")
    if obstacle == Evidence.ONE_OFF:
        earlier = np.intersect1d(fresh, outlook.prices[outlook.days > 0])
        fresh = earlier if len(earlier) else fresh
    if obstacle == Evidence.NEVER_VARIED and outlook.has_offers:
        # There is nothing to learn from a price that would earn less if every offer sold.
        earned = outlook.demand * (outlook.prices - outlook.unit_cost)
        fresh = fresh[fresh - outlook.unit_cost > earned[outlook.measured].max()]
    stuck = obstacle == Evidence.NEVER_VARIED and outlook.days.max() >= PATIENCE
    if (stuck or obstacle == Evidence.ONE_OFF) and len(fresh) and price not in fresh:
        return Choice(rng.choice(fresh), True, "to compare")
    return Choice(price, leader not in (price, wanted), "chosen" if price == wanted else "limited")


def _ask(
    spec: LearnerSpec, memories: list[Outlook], places: int, log: SalesLog, rng: Generator
) -> Floats:
    """The learner's prices for locations that have the same candidates."""
    menu = memories[0].prices[memories[0].candidate]
    if len(menu) == 1:
        return np.full(places, menu[0])
    cost = memories[0].unit_cost
    problem: dict[str, Any] = {"prices": menu, "unit_cost": cost, "clusters": places, "rng": rng}
    everyone = np.arange(places)
    with blamed(lambda: "while advising"):
        if spec.family == "ts" and not spec.options.keys() - {"floor"}:
            priors = _thompson_priors(memories, menu)
            outcome = "bernoulli" if log.has_offers else "count"
            return menu[make_learner(spec, outcome=outcome, **priors, **problem).choose(everyone)]
        learner = make_learner(spec, **problem)
        _tell(learner, memories, menu, rng)
        # Some learners explore by the number of days, which only choosing advances.
        if not isinstance(learner.engine, SamplingPolicy):
            for _ in range(min(int(log.days_open.max()), MOST_DAYS)):
                learner.choose(everyone)
        return menu[learner.choose(everyone)]


def _thompson_priors(memories: list[Outlook], prices: Floats) -> dict[str, Any]:
    """The posteriors of `ts` after the adjusted log: Beta for offers, and Gamma for units."""
    sales, exposure = effective_history(memories, prices)
    rest = 1 + exposure - sales if memories[0].has_offers else np.maximum(exposure, 1e-30)
    return {"prior_alpha": 1 + sales, "prior_beta": rest}


def passers_by(outlook: Outlook) -> float:
    """How many offers a day to imagine for a log that has only units."""
    return np.ceil(outlook.demand.max() / CONVERSION)


def effective_history(
    memories: list[Outlook], prices: Floats, visitors: Any = None
) -> tuple[Floats, Floats]:
    """Effective sales and exposure, as memories by prices, without the fit's own half sale.

    With each memory's `visitors` in a day, days of units become offers.
    """
    sales, exposure = np.zeros((2, len(memories), len(prices)))
    for row, outlook in enumerate(memories):
        known = outlook.measured & np.isin(outlook.prices, prices)
        sold, exposed = (counts[known] for counts in outlook.counts())
        if visitors is not None and not outlook.has_offers:
            refusing = 1 - outlook.demand[known] / visitors[row]
            sold, exposed = sold * refusing, exposed * visitors[row] * refusing
        sold = np.maximum(sold - 0.5, 0)
        if visitors is not None or outlook.has_offers:
            exposed = np.maximum(exposed - 1, sold)
        at = prices.searchsorted(outlook.prices[known])
        sales[row, at], exposure[row, at] = sold, exposed
    return sales, exposure


def _tell(learner: Bandit, memories: list[Outlook], menu: Floats, rng: Generator) -> None:
    """Play the effective history to a learner as single offers, in random order."""
    sales, offers = effective_history(memories, menu, [*map(passers_by, memories)])
    scale = min(1, MOST_OFFERS / max(offers.sum(), 1))
    told = np.ceil(offers * scale - 1e-6)
    sold = np.round(told * sales / np.maximum(offers, 1e-9))
    counts = np.stack((told - sold, sold), axis=2).astype(np.int64).reshape(len(memories), -1)
    for cluster, own in enumerate(counts):
        if own.any():
            arms, bought = np.divmod(rng.permutation(np.repeat(np.arange(len(own)), own)), 2)
            learner.update(np.full(len(arms), cluster), arms, bought)
