"""Is the advice right? Each check runs `advise` on simulated logs whose truth is known.

    python benchmarks/advice_checks.py [follow] [calendar] [coverage] [recovery]

The tests run the same checks at a smaller size.
"""

import sys
import tomllib

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from abm_bandits import advise, load_scenario, run_study
from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.advice.log.tidying import added_up
from abm_bandits.advice.output.rehearsal import scenario_text

PRICES = np.array([10, 12, 15])
NAMES = [str(cluster) for cluster in range(1, 10)]


def day_of(model):
    """The latest day of a hawker model, as rows of a log."""
    today = model.today
    cluster, offers = today.batch.cluster, np.bincount(today.batch.cluster)
    price = np.bincount(cluster, model.world.problem.prices[today.arms[0]]) / offers
    sales = np.bincount(cluster, today.outcomes[0])
    return [(model.day, c, price[c], offers[c], sales[c]) for c in range(len(offers))]


def as_log(rows, names, kind):
    """Rows of day, location, price, offers and sales as a log that has been read, to save time."""
    day, location, price, offers, sales = np.reshape(rows, (-1, 5)).T * 1.0
    exposure, blank = offers if kind == "offers" else np.ones(len(day)), np.full(len(day), np.nan)
    entries = location.astype(int), day.astype(int), price, exposure, sales, blank
    entries += blank > 0, blank > 0, np.zeros((len(day), 0))
    about = kind == "offers", False, "day", "a simulated log"
    return added_up(SalesLog(["goods"] * len(names), names, *entries, *about))


def true_revenue(scenario, days=300):
    """Each location's expected revenue in a day, were every location to charge each price."""
    truth = {}
    for price in scenario.world().problem.prices:
        model = scenario.model(scenario.learner("fixed").with_options(price=price), run=10**6)
        total = 0
        for _ in range(days):
            model.step()
            total += np.bincount(model.today.batch.cluster, model.today.means[0])
        names = model.network.cluster_names
        truth |= {(str(n), price): price * t / days for n, t in zip(names, total, strict=True)}
    return pd.Series(truth)


def covered(advice, truth):
    rows = advice.demand[advice.demand.measured].set_index(["location", "price"])
    return truth[rows.index].between(rows.revenue_low, rows.revenue_high).tolist()


def follow(runs=30, days=100, learner="ts-cm", kind="offers", study_runs=1000):
    """Follow the advice each day in the hawker world. Each run is a seller with its own seed."""
    scenario = load_scenario("hawker", runs=study_runs, days=days, learners=[learner])
    truth = true_revenue(scenario)
    revenue, regret, hits = [], [], []
    for run in range(runs):
        model, rows = scenario.model("fixed", run), []
        for day in range(1, days + 1):
            advice = advise(as_log(rows, NAMES, kind), PRICES, learner, seed=run)
            model.learner.engine.assignment[:] = PRICES.searchsorted([*advice.prices.values()])
            model.step()
            rows += day_of(model)
            hits += covered(advice, truth) if day % 10 == 0 else []
        revenue.append(model.total_reward)
        regret.append(model.regret["c1"])
    study = run_study(scenario, workers=1).runs.query("benchmark == 'c1'")
    found = {"coverage": np.mean(hits)}
    for name, own, other in (("revenue", revenue, study.reward), ("regret", regret, study.regret)):
        error = np.hypot(np.std(own, ddof=1) / runs**0.5, other.sem())
        found |= {name: np.mean(own), f"study_{name}": other.mean(), f"{name}_error": error}
    return found


def calendar_log(rng, pattern, kind, days=56, places=1, shock=0.15, visitors=60):
    """A log in which 15 is the worst price on an ordinary day, but is charged when trade is best.

    Only at the very end of a trend in conversion does it draw level with 10.
    Returns the log, and each price's true revenue on an average day at its end.
    """
    day = np.arange(days)
    weekend, late = day % 7 >= 5, day >= days // 2
    boost, dear = {
        "none": (0 * day, rng.random((places, days)) < 1 / 3),
        "random prices": (weekend * 1.0, rng.random((places, days)) < 1 / 3),
        "weekend": (weekend * 1.0, weekend),
        "weekend, 95%": (weekend * 1.0, weekend ^ (rng.random((places, days)) < 0.05)),
        "weekend, 80%": (weekend * 1.0, weekend ^ (rng.random((places, days)) < 0.2)),
        "mild weekend, 90%": (weekend * 0.4, weekend ^ (rng.random((places, days)) < 0.1)),
        "market day": ((day % 7 == 2) * 1.0, day % 7 == 2),
        "one change, trend": (1.5 * day / days, late),
        "one change, jump": (late * 1.0, late),
        "season": (np.sin(np.pi * day / days) ** 2, abs(day / days - 0.5) < 0.2),
        "trend, 90%": (1.5 * day / days, late ^ (rng.random((places, days)) < 0.1)),
    }[pattern]
    cheap = rng.integers(2, size=(places, days)) if pattern in ("none", "random prices") else 0
    arm = np.where(dear, 2, cheap) + np.zeros((places, 1), int)
    usual = np.array([0.2, 0.155, 0.11])
    luck = shock * rng.standard_normal(arm.shape)
    # Only the weekly part of the boost is averaged: the rest is taken as on the last day.
    week = (
        boost[-7:]
        if "week" in pattern or pattern in ("market day", "random prices")
        else boost[-1:]
    )
    spread = week[:, None, None] + shock * np.polynomial.hermite_e.hermegauss(3)[0][:, None]
    if kind == "offers":
        sales = rng.binomial(visitors, expit(logit(usual[arm]) + boost + luck))
        rate = expit(logit(usual) + spread)
    else:
        sales = rng.poisson(visitors * usual[arm] * np.exp(boost + luck))
        rate = usual * np.exp(spread)
    truth = visitors * PRICES * (np.array([1, 4, 1]) / 6 @ rate.mean(axis=0))
    names = [f"stall {place}" for place in range(places)]
    columns = np.broadcast_arrays(day + 1, np.arange(places)[:, None], PRICES[arm], visitors, sales)
    log = as_log(np.stack(columns, axis=2), names, kind)
    return log, pd.Series(np.tile(truth, places), pd.MultiIndex.from_product([names, PRICES]))


def confidently_wrong(pattern, kind, logs=400, **size):
    """The share of logs of one location in which a price that is not the best gets over 95%."""
    rng, wrong = np.random.default_rng(0), []
    for _ in range(logs):
        log, truth = calendar_log(rng, pattern, kind, **size)
        demand = advise(log).demand
        # The advice ranks the log's prices, so a price that the log lacks cannot be the answer.
        best = truth.droplevel(0)[demand.price].idxmax()
        wrong.append((demand.chance_best[demand.price != best] > 0.95).any())
    return np.mean(wrong)


def coverage(pattern, kind, logs=200, **size):
    rng, hits = np.random.default_rng(0), []
    for _ in range(logs):
        log, truth = calendar_log(rng, pattern, kind, **size)
        hits += covered(advise(log), truth)
    return np.mean(hits)


def recovery(logs=40, days=60, kind="offers"):
    """How often a fitted world, and the true one, have their revenue within the log's intervals."""
    scenario = load_scenario("hawker")
    truth, true_hits, fitted_hits, gaps = true_revenue(scenario), [], [], []
    for run in range(logs):
        model, rows = scenario.model("uniform-cm", run), []
        for _ in range(days):
            model.step()
            rows += day_of(model)
        advice = advise(as_log(rows, NAMES, kind))
        # The middle of the worlds that the runs draw.
        luck = {f"{part}_luck": 0 for part in ("level", "slope", "shared", "bend")}
        settings = tomllib.loads(scenario_text(advice))
        settings["world"]["traits"] |= luck
        fitted = true_revenue(load_scenario(settings), days=1)
        true_hits += covered(advice, truth)
        fitted_hits += covered(advice, fitted)
        gaps += (fitted / truth - 1).abs().tolist()
    return {"fitted": np.mean(fitted_hits), "true": np.mean(true_hits), "gap": np.mean(gaps)}


CONFOUNDED = [
    "weekend", "weekend, 95%", "weekend, 80%", "mild weekend, 90%", "market day",
    "one change, trend", "one change, jump", "season", "trend, 90%",
]  # fmt: skip


def main(checks):
    kinds = ("offers", "units")
    if "follow" in checks:
        cases = (("ts-cm", "offers", 15), ("ts-g1", "offers", 8), ("ts-cm", "units", 8))
        for learner, kind, runs in cases:
            found = follow(runs, learner=learner, kind=kind)
            print(
                learner, kind, {name: round(float(x), 3) for name, x in found.items()}, flush=True
            )
    if "calendar" in checks:
        short = [("weekend, 80%", 14), ("trend, 90%", 14)]
        for pattern, days in [(pattern, 56) for pattern in CONFOUNDED] + short:
            logs = 400 if "weekend" in pattern and days == 56 else 100
            shares = [confidently_wrong(pattern, kind, logs, days=days) for kind in kinds]
            print(f"confidently wrong, {pattern}, {days} days:", np.array(shares), flush=True)
    if "coverage" in checks:
        for pattern in ("none", "random prices", "weekend, 80%", "trend, 90%"):
            for shock in (0, 0.3):
                shares = [coverage(pattern, kind, 100, places=3, shock=shock) for kind in kinds]
                print(f"coverage, {pattern}, shocks of {shock}:", np.round(shares, 3), flush=True)
    if "recovery" in checks:
        for kind in kinds:
            print(
                "recovery,", kind, {k: round(float(x), 3) for k, x in recovery(kind=kind).items()}
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ("follow", "calendar", "coverage", "recovery"))
