"""The hawker world with `ts-cm`, as a competent user would write it without this package.

Both take the package's city, so that every side does the same work on the same buyers.
"""

import math

import mesa
import numpy as np
from scipy.special import expit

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


def plain_numpy(network, traits, quotas, days, seed, benchmarks):
    """One run's total revenue, and its regret against each assignment in `benchmarks`."""
    rng = np.random.default_rng(seed)
    prices = np.array(PRICES)
    adjacency = network.matrix()
    residents = [np.flatnonzero(network.cluster == c) for c in range(network.clusters)]
    intercept = traits["alpha"] + traits["base_utility"]
    sold = np.ones((network.clusters, len(prices)))
    refused = np.ones_like(sold)
    revenue, regret = 0.0, np.zeros(len(benchmarks))

    def chance(present, links, degree, price):
        unfairness = (links @ price**2 - 2 * price * (links @ price)) + degree * price**2
        return expit(
            intercept[present]
            - traits["price_sensitivity"][present] * np.log(price)
            - GAMMA * unfairness / np.maximum(degree, 1)
        )

    for _ in range(days):
        present = np.concatenate(
            [rng.choice(r, q, replace=False) for r, q in zip(residents, quotas, strict=True)]
        )
        links = adjacency[present][:, present]
        degree = np.diff(links.indptr)
        cluster = network.cluster[present]
        arm = (rng.beta(sold, refused) * prices).argmax(axis=1)[cluster]
        price = prices[arm]
        probability = chance(present, links, degree, price)
        bought = rng.random(len(present)) < probability
        np.add.at(sold, (cluster, arm), bought)
        np.add.at(refused, (cluster, arm), ~bought)
        revenue += price @ bought
        for i, benchmark in enumerate(benchmarks):
            best = prices[benchmark[present]]
            regret[i] += best @ chance(present, links, degree, best) - price @ probability
    return revenue, regret
