"""Worlds with Thompson sampling, as a competent user would write them without this package.

The hawker's take the package's city, so that every side does the same work on the same buyers.
"""

import math

import mesa
import numba
import numpy as np
from scipy import sparse

PRICES = [10.0, 12.0, 15.0]
GAMMA = 0.1


class PlainBuyer(mesa.Agent):
    def __init__(self, model, cluster, alpha, base_utility, price_sensitivity):
        super().__init__(model)
        self.cluster = cluster
        self.alpha = alpha
        self.base_utility = base_utility
        self.price_sensitivity = price_sensitivity
        self.neighbors = []
        self.price = None
        self.bought = False

    def step(self):
        gaps = [(self.price - n.price) ** 2 for n in self.neighbors if n.price is not None]
        unfairness = sum(gaps) / len(gaps) if gaps else 0.0
        utility = (
            self.alpha
            + self.base_utility
            - self.price_sensitivity * math.log(self.price)
            - GAMMA * unfairness
        )
        self.bought = self.random.random() < 1 / (1 + math.exp(-utility))


class PlainMarket(mesa.Model):
    """One `step()` for each buyer, and no regret."""

    buyer = PlainBuyer

    def __init__(self, network, traits, quotas, rng):
        super().__init__(rng=rng)
        names = ("alpha", "base_utility", "price_sensitivity")
        rows = zip(network.cluster.tolist(), *(traits[n].tolist() for n in names), strict=True)
        buyers = [self.buyer(self, *row) for row in rows]
        for one, other in network.pairs().tolist():
            buyers[one].neighbors.append(buyers[other])
            buyers[other].neighbors.append(buyers[one])
        self.residents = [[b for b in buyers if b.cluster == c] for c in range(network.clusters)]
        self.quotas = quotas.tolist()
        self.sold = np.ones((network.clusters, len(PRICES)))
        self.refused = np.ones_like(self.sold)
        self.revenue = 0.0
        self.datacollector = mesa.DataCollector({"revenue": "revenue"})

    def step(self):
        arms = (self.rng.beta(self.sold, self.refused) * PRICES).argmax(axis=1).tolist()
        visits = [
            self.random.sample(residents, quota)
            for residents, quota in zip(self.residents, self.quotas, strict=True)
        ]
        for arm, visitors in zip(arms, visits, strict=True):
            for buyer in visitors:
                buyer.price = PRICES[arm]
        present = mesa.agent.AgentSet([b for v in visits for b in v], random=self.random)
        if len(served := self.sell(present)) < len(present):
            visits = [[] for _ in arms]
            for buyer in served:
                visits[buyer.cluster].append(buyer)
        self.revenue = 0.0
        for cluster, (arm, visitors) in enumerate(zip(arms, visits, strict=True)):
            sales = sum(buyer.bought for buyer in visitors)
            self.sold[cluster, arm] += sales
            self.refused[cluster, arm] += len(visitors) - sales
            self.revenue += sales * PRICES[arm]
        present.set("price", None)
        self.datacollector.collect(self)

    def sell(self, present):
        """Those who were served."""
        return present.do("step")


def plain_mesa(network, traits, quotas, days, seed):
    """One run's total revenue."""
    model = PlainMarket(network, traits, quotas, seed)
    for _ in range(days):
        model.step()
    return sum(model.datacollector.model_vars["revenue"])


def plain_numpy(network, traits, quotas, days, runs, benchmarks):
    """Each run's total revenue, and its regret against each arm for each cluster in `benchmarks`.

    All the runs go at once. Since a cluster has one price, only the links between clusters count.
    """
    rng, prices, each = np.random.default_rng(0), np.array(PRICES), np.arange(runs)[:, None]
    residents = [np.flatnonzero(network.cluster == c) for c in range(network.clusters)]
    cluster, first = np.repeat(np.arange(network.clusters), quotas), np.cumsum(quotas) - quotas
    intercept = traits["alpha"] + traits["base_utility"]
    liking = intercept[:, None] - traits["price_sensitivity"][:, None] * np.log(prices)
    alone = 1 / (1 + np.exp(-liking))
    me, other = network.matrix().nonzero()
    crossing = network.cluster[me] != network.cluster[other]
    me, other, border = me[crossing], other[crossing], np.unique(me[crossing])
    of_border = sparse.csr_array(me == border[:, None], dtype=float)
    adjacency, home = network.matrix()[border], network.cluster[border]
    sold, refused = np.ones((2, runs, network.clusters, len(prices)))
    revenue, regret = np.zeros(runs), np.zeros((len(benchmarks), runs))

    def chances(arms):
        chance, price = alone.take(row + arms[:, cluster]), prices[arms].T
        gaps = (price[network.cluster[me]] - price[network.cluster[other]]) ** 2 * here[other]
        unfairness = of_border @ gaps / degree
        unit, run = np.nonzero(unfairness * here[border])
        utility = liking[border[unit], arms[run, home[unit]]] - GAMMA * unfairness[unit, run]
        chance[run, place[run, border[unit]] - 1] = 1 / (1 + np.exp(-utility))
        return np.add.reduceat(chance, first, axis=1), chance

    for _ in range(days):
        picks = (
            rng.random((runs, len(own))).argpartition(q - 1)[:, :q]
            for own, q in zip(residents, quotas, strict=True)
        )
        present = np.hstack([own[pick] for own, pick in zip(residents, picks, strict=True)])
        place, row = np.zeros((runs, network.units), np.int16), present * len(prices)
        place[each, present] = np.arange(1, len(cluster) + 1)
        here = (place > 0).T
        degree = np.maximum(adjacency @ here, 1)
        arms = (rng.beta(sold, refused) * prices).argmax(axis=2)
        expected, chance = chances(arms)
        sales = np.add.reduceat(rng.random(chance.shape) < chance, first, axis=1, dtype=int)
        sold[each, np.arange(network.clusters), arms] += sales
        refused[each, np.arange(network.clusters), arms] += quotas - sales
        revenue += (prices[arms] * sales).sum(axis=1)
        for own, benchmark in zip(regret, benchmarks, strict=True):
            best = np.broadcast_to(benchmark, arms.shape)
            own += (prices[best] * chances(best)[0] - prices[arms] * expected).sum(axis=1)
    return revenue, regret


@numba.njit
def compiled_bernoulli(rng, means, days, runs):
    """A loop for Beta-Bernoulli Thompson sampling alone: each run's regret after each day."""
    curves, top = np.empty((runs, days), np.float32), means.max()
    for run in range(runs):
        won, lost = np.ones(len(means)), np.ones(len(means))
        regret = 0.0
        for day in range(days):
            played, highest = 0, -1.0
            for arm in range(len(means)):
                draw = rng.beta(won[arm], lost[arm])
                if draw > highest:
                    played, highest = arm, draw
            success = 1.0 * (rng.random() < means[played])
            won[played] += success
            lost[played] += 1 - success
            regret += top - means[played]
            curves[run, day] = regret
    return curves
