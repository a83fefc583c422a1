"""Is the advice right for a chain of stores? The chains are simulated, so their truth is known.

    python benchmarks/advice_chains.py [elasticity] [follow]

The tests run the same checks at a smaller size.
"""

import sys

import numpy as np
import pandas as pd

from abm_bandits import advise

GRID = np.arange(1.09, 9, 0.1).round(2)
"""The prices that the chain would put on a shelf."""


class Chain:
    """One product's weekly sales, with a season, drift, shocks, displays and stock-outs.

    A display lifts sales by 60%, and mostly comes with a price cut. Stock is ordered for an
    ordinary price, so it runs out most often in the weeks of a cut.
    """

    def __init__(self, rng, stores=30, usual=-2.5, spread=0.4, zoned=False, size=200, weeks=130):
        self.rng, self.zoned, self.stores = rng, zoned, stores
        self.elasticity = np.minimum(usual + spread * rng.standard_normal(stores), -1.3)
        self.cost = round(3 * (1 + 1 / usual), 2)  # So that about 3 is the best price.
        self.regular = 3 * rng.uniform(0.85, 1.15) * rng.lognormal(0, 0.05, stores)
        season = 0.15 * np.sin(2 * np.pi * (np.arange(weeks) / 52 + rng.random()))
        drift = rng.normal(0, 0.01, (weeks, 1)) + rng.normal(0, 0.01, (weeks, stores))
        self.level = size * np.exp(rng.normal(0, 0.5, stores) + season[:, None] + drift.cumsum(0))
        self.luck = rng.lognormal(0, 0.1, (weeks, 1)) * rng.lognormal(0, 0.2, (weeks, stores))

    def expected(self, week, price):
        return self.level[week] * (price / 3) ** self.elasticity

    def profit(self, week, price):
        return self.expected(week, price) * (price - self.cost)

    def sell(self, week, price, shown):
        lift = np.where(shown, 1.6, 1)
        demand = self.rng.poisson(self.expected(week, price) * lift * self.luck[week])
        ordered = self.expected(week, np.sqrt(price * self.regular)) * lift
        stock = np.ceil(ordered * self.rng.uniform(1.2, 1.9, self.stores))
        columns = {
            "day": pd.Timestamp("2023-01-02") + pd.Timedelta(weeks=week),
            "location": [f"store {store}" for store in range(self.stores)],
            "price": price,
            "units": np.minimum(demand, stock),
            "promotion": shown * np.ones(self.stores, int),
            "sold_out": (demand >= stock) * 1,
        }
        return pd.DataFrame(columns)

    def history(self, weeks):
        """In a zoned chain, all the stores change their prices and displays together."""
        rng, rows, size = self.rng, [], 1 if self.zoned else self.stores
        for week in range(weeks):
            shown = rng.random(size) < 0.2
            cut = (rng.random(size) < np.where(shown, 0.85, 0.08)) * rng.uniform(0.1, 0.3, size)
            price = self.regular * rng.lognormal(0, 0.05, size) * (1 - cut)
            rows.append(self.sell(week, GRID[np.abs(GRID - price[:, None]).argmin(axis=1)], shown))
        return pd.concat(rows, ignore_index=True)


def coverage(chains=40, products=3, weeks=80, **kind):
    """The share of the stores' true elasticities in their 90% intervals, and the mean error."""
    rng, found = np.random.default_rng(0), []
    for _ in range(chains):
        goods = [Chain(rng, usual=rng.uniform(-3.5, -1.8), **kind) for _ in range(products)]
        logs = [good.history(weeks).assign(product=item) for item, good in enumerate(goods)]
        truth = np.concatenate([good.elasticity for good in goods])
        found.append(advise(pd.concat(logs)).elasticity.assign(truth=truth))
    rows = pd.concat(found)
    return rows.truth.between(rows.low, rows.high).mean(), (rows.elasticity - rows.truth).mean()


def by_advice(log, chain):
    return np.array([*advise(log, unit_cost=chain.cost).prices.values()])


def by_plain_regression(log, chain):
    """Log units on log price, the display and a level for each store; best in the logged range."""
    columns = np.column_stack([np.log(log.price), log.promotion, pd.get_dummies(log.location)])
    slope = np.linalg.lstsq(columns, np.log(log.units.clip(0.5)))[0][0]
    prices = GRID[(GRID >= log.price.min()) & (GRID <= log.price.max())]  # noqa: SIM300
    return np.full(chain.stores, prices[(prices**slope * (prices - chain.cost)).argmax()])


def follow(policy, chains=10, past=78, weeks=26, **kind):
    """For each chain, the share of the best prices' expected profit that a policy loses."""
    losses = []
    for seed in range(chains):
        chain = Chain(np.random.default_rng(seed), **kind)
        log, earned, best = chain.history(past), 0, 0
        for week in range(past, past + weeks):
            price = policy(log, chain)
            earned += chain.profit(week, price).sum()
            best += chain.profit(week, GRID[:, None]).max(axis=0).sum()
            log = pd.concat([log, chain.sell(week, price, False)], ignore_index=True)
        losses.append(1 - earned / best)
    return np.array(losses)


KINDS = {
    "30 stores": {},
    "prices in step": {"zoned": True},
    "stores alike": {"spread": 0.1},
    "slow sales": {"size": 8},
    "5 stores": {"stores": 5},
}


def main(checks):
    for name, kind in KINDS.items():
        if "elasticity" in checks:
            print("{}: {:.1%} covered, error {:+.3f}".format(name, *coverage(**kind)), flush=True)
        if "follow" in checks and name in list(KINDS)[:3]:
            for policy in (by_advice, by_plain_regression):
                lost = pd.Series(follow(policy, **kind))
                print(
                    f"{name}, {policy.__name__}: {lost.mean():.2%} ± {lost.sem():.2%}", flush=True
                )


if __name__ == "__main__":
    main(sys.argv[1:] or ("elasticity", "follow"))
