"""advice.html. Its curves are plain SVG, so that a thousand locations take no time to draw."""

from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from abm_bandits import __version__
from abm_bandits.advice.fit.candidates import label
from abm_bandits.advice.fit.outlook import Outlook
from abm_bandits.advice.output.summary import Summary, interval
from abm_bandits.core.arrays import Floats
from abm_bandits.studies import templates
from abm_bandits.viz.wording import counted, number, percent

LEFT, RIGHT, TOP, BOTTOM = 52, 222, 24, 124
"""The edges of a panel's plot, within its 240 by 146 units."""
MOST_CARDS = 60


def page(advice: Summary) -> str:
    log, rules = advice.log, advice.rules
    places = list(zip(log.names, advice.outlooks, advice.choices, strict=True))
    cards = [_card(name, outlook, choice.price) for name, outlook, choice in places[:MOST_CARDS]]
    if advice.together:
        cards.insert(0, _card("All locations together", advice.together, advice.choices[0].price))
    facts = [log.source, "offers and sales" if log.has_offers else "units sold"]
    if len(log):
        facts.append(f"{log.spell(int(log.day.min()))} to {log.spell(int(log.day.max()))}")
    facts += [f"unit cost {label(rules.unit_cost)}"] * bool(rules.unit_cost)
    facts += [f"largest change {str(rules.max_change).removesuffix('.0')}"] * (
        rules.max_change is not None
    )
    facts += [f"held for {counted(rules.hold_days, 'day')}"] * (rules.hold_days > 1)
    environment = Environment(
        loader=FileSystemLoader([Path(__file__).parent, Path(templates.__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("advice.html").render(
        version=__version__,
        advice=advice,
        rows=advice.rows(),
        cards=cards,
        unshown=max(len(places) - MOST_CARDS, 0),
        facts=[*facts, f"seed {rules.seed}"],
        edge={"left": LEFT, "right": RIGHT, "bottom": BOTTOM},
    )


def _card(name: str, outlook: Outlook, price: float) -> dict[str, Any]:
    sold = outlook.units
    earned = sold * (outlook.prices - outlook.unit_cost)
    earned[1:] = np.sort(earned[1:], axis=0)
    rows = [
        {
            "chosen": outlook.prices[arm] == price,
            "cells": [
                label(outlook.prices[arm]),
                f"{outlook.days[arm]:,}",
                number(earned[0, arm]) + "*" * (known and not outlook.measured[arm]),
                interval(*earned[1:, arm]),
                percent(outlook.chance_best[arm]) if outlook.candidate[arm] else "no candidate",
            ],
        }
        for known in [bool(np.isfinite(sold).all())]
        for arm in range(len(outlook.prices))
    ]
    panels = [_panel(outlook, each, price) for each in (sold, earned) if np.isfinite(each).all()]
    return {"name": name, "evidence": outlook.evidence, "rows": rows, "panels": panels}


def _panel(outlook: Outlook, values: Floats, price: float) -> dict[str, Any]:
    """Where to draw the estimates and intervals in the rows of `values`."""
    prices, measured = outlook.prices, outlook.measured
    # An assumed price's wide interval may run off the top, so as not to flatten the rest.
    highest = max(values[0].max(), min(values[2].max(), 1.5 * values[0].max()), 1e-9)
    lowest = min(values[1].min(), 0)
    rough = (highest - lowest) / 3
    step = 10 ** np.floor(np.log10(rough))
    step *= next(multiple for multiple in (1, 2, 2.5, 5, 10, 20) if multiple * step >= rough)
    ticks = np.arange(np.floor(lowest / step), np.ceil(highest / step) + 1) * step
    x = np.interp(prices, prices[[0, -1]], (LEFT + 8, RIGHT - 8)).round(1)
    y, heights = (np.interp(v, ticks[[0, -1]], (BOTTOM, TOP)).round(1) for v in (values, ticks))
    named: list[int] = []
    for arm in np.argsort(prices != price, kind="stable"):
        if all(abs(x[arm] - x[other]) > 7 * len(label(prices[arm])) + 6 for other in named):
            named.append(arm)
    return {
        "ticks": [(h, f"{tick + 0:,.10g}") for h, tick in zip(heights, ticks, strict=True)],
        "prices": [(x[arm], label(prices[arm])) for arm in named],
        "line": " ".join(f"{a},{b}" for a, b in zip(x[measured], y[0, measured], strict=True)),
        "points": [
            (x[arm], *y[:, arm], "known" if measured[arm] else "assumed", prices[arm] == price)
            for arm in range(len(prices))
        ],
    }
