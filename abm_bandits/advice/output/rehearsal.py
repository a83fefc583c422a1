"""A hawker world fitted to a sales log, as a scenario file that says what it assumes."""

import json
from typing import Any

import numpy as np
from scipy.special import logit

from abm_bandits.advice.buyer import SLOTS, FittedBuyer
from abm_bandits.advice.fit.candidates import label
from abm_bandits.advice.fit.choosing import effective_history, passers_by
from abm_bandits.advice.fit.outlook import Outlook
from abm_bandits.advice.output.summary import Summary
from abm_bandits.core.arrays import Floats
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import plain
from abm_bandits.core.usercode import class_name
from abm_bandits.viz.wording import listed, printable

# As in the shipped city: links for each buyer, the share that cross clusters, and gamma at 12.
DEGREE, CROSSING, GAMMA, USUAL_PRICE = 5.4, 0.004, 0.1, 12.0
DECISIONS = 2e8
"""The number of runs keeps the study to about this many purchase decisions."""


def scenario_text(advice: Summary) -> str:
    log, cost = advice.log, advice.rules.unit_cost
    known = [place for place, outlook in enumerate(advice.outlooks) if outlook.measured.any()]
    if not known:
        raise InputError(f"{log.source} has no sales yet, so no world can be fitted to it")
    names, outlooks = [log.names[i] for i in known], [advice.outlooks[i] for i in known]
    prices = np.unique(np.concatenate([outlook.prices for outlook in outlooks]))
    if len(prices) > SLOTS:
        raise InputError(
            f"a fitted world holds at most {SLOTS} prices, and {log.source} with the candidates "
            f"has {len(prices)}; round the prices, or fit fewer locations at once"
        )
    visitors = np.array([_visitors(outlook) for outlook in outlooks])
    odds = np.array([_log_odds(o, prices, n) for o, n in zip(outlooks, visitors, strict=True)])
    line = np.polynomial.polynomial.polyfit(np.log(prices), odds.T, min(1, len(prices) - 1))
    base, slope = line[0].round(4), -line[1].round(4) if len(line) > 1 else 0 * line[0]
    lifts = odds - base[:, None] + slope[:, None] * np.log(prices)
    today, sizes = log.standing()[0][known], 3 * visitors
    learners = ["today", "advice", "ts-cm", "ts-g1", "pooled", "demand"]
    runs = int(np.clip(DECISIONS / (len(learners) * 90 * visitors.sum()), 10, 200))
    between = min(CROSSING * DEGREE / max(sizes.sum() - sizes.mean(), 1), 1) * (len(known) > 1)

    lines = [
        "# A hawker world fitted to a sales log. Rehearse the advice: abm-bandits run FILE.toml",
        "# Lists with a value for each location follow the order of network.names.",
        "# Assumed: every day is an average day, without weekdays, seasons or shocks.",
        *_caveats(advice, names, outlooks, prices),
        _line("description", f"A hawker world fitted to {printable(log.source)}"),
        "\n[world]",
        _line("kind", "hawker"),
        _line("agent", class_name(FittedBuyer)),
        _line("prices", prices, "the lifts and the advice's priors follow this order"),
        _line(
            "arrivals",
            visitors.sum(),
            "the log's offers in a day" if log.has_offers else "assumed: passers-by are not logged",
        ),
        _line(
            "gamma",
            float(f"{GAMMA * (USUAL_PRICE / today.mean()) ** 2:.2g}"),
            "assumed, not fitted: a log does not show how buyers mind a neighbour's price",
        ),
        _line("hold_days", advice.rules.hold_days),
    ]
    if cost:
        lines += [_line("seller", "abm_bandits.behaviors:ProfitSeller")]
        lines += [_line("seller_options.unit_cost", cost)]
    lines += [
        "\n[world.traits]",
        _line("alpha", 0, "assumed: a location's buyers are alike"),
        "# Fitted: a line for the log-odds in log price, and each price's distance from it.",
        _line("base_utility", base),
        _line("price_sensitivity", slope),
        *(_line(f"lift_{arm + 1}", lift.round(5) + 0) for arm, lift in enumerate(lifts.T)),
        "\n[network]",
        _line("kind", "blocks"),
        _line("names", names),
        _line("sizes", sizes, "assumed: a third of a location's buyers come each day"),
        _line("within", np.minimum(DEGREE / sizes, 1).round(7), "assumed: links are not logged"),
        _line("between", float(f"{between:.2g}"), "assumed"),
        "\n[study]",
        _line("days", 90),
        _line("runs", runs),
        _line("learners", learners, "all but the first two start from nothing"),
        "\n[learners.today]  # keeps each location's latest price",
        _line("use", "fixed"),
        _line("price", today),
        "\n[learners.advice]  # starts from what the log has shown",
        *_informed(advice, outlooks, prices, visitors),
    ]
    return "\n".join(lines) + "\n"


def _visitors(outlook: Outlook) -> int:
    return max(1, round(outlook.volume if outlook.has_offers else passers_by(outlook)))


def _log_odds(outlook: Outlook, prices: Floats, visitors: int) -> Floats:
    demand = outlook.extended(prices, outlook.demand[outlook.measured, None])[:, 0]
    return logit(np.clip(demand / (1 if outlook.has_offers else visitors), 1e-6, 1 - 1e-6))


def _informed(advice: Summary, outlooks: list[Outlook], prices: Floats, visitors: Any) -> list[str]:
    """Thompson sampling in the advice's scope, with the log as its prior."""
    scope, memories = "cm", outlooks
    if advice.together:
        scope, memories, visitors = (
            advice.learner.scope or "g1",
            [advice.together],
            [visitors.sum()],
        )
    sales, offers = effective_history(memories, prices, visitors)
    # A price that the advice would never give starts out as if it had never sold.
    barred = np.array([~np.isin(prices, each.prices[each.candidate]) for each in memories])
    alpha, beta = np.where(barred, 0.001, 1 + sales), np.where(barred, 1e9, 1 + offers - sales)
    priors = (_line("prior_alpha", alpha.round(3)), _line("prior_beta", beta.round(3)))
    return [_line("use", f"ts-{scope}"), *priors]


def _caveats(
    advice: Summary, names: list[str], outlooks: list[Outlook], prices: Floats
) -> list[str]:
    lines = []
    for name, outlook in zip(names, outlooks, strict=True):
        if len(guessed := np.setdiff1d(prices, outlook.prices[outlook.measured])):
            lines.append(f"# Assumed: demand at {_toml(name)} for {listed(map(label, guessed))}.")
    if absent := [_toml(name) for name in advice.log.names if name not in set(names)]:
        lines.append(f"# Left out, having no sales: {listed(absent)}.")
    if advice.rules.max_change is not None:
        lines.append("# The learners here are not held to the largest change.")
    return lines


def _line(key: str, value: Any, comment: str = "") -> str:
    return f"{key} = {_toml(value)}" + (f"  # {comment}" if comment else "")


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for one control character."""
    return json.dumps(plain(value), ensure_ascii=False).replace("\x7f", "\\u007f")
