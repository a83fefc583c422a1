"""The worlds that change, as a competent user would write them in plain Mesa.

Each takes the package's network and traits, plays Thompson sampling for each cluster, and has no
regret. `total` is its reward so far, and `decisions` counts the units that were given an arm.
"""

import math

import mesa
import numpy as np
from baselines import PlainBuyer, PlainMarket


class Market(PlainMarket):
    def __init__(self, world, rng):
        network, self.traits = world.network, world.population.columns
        super().__init__(network, self.traits, network.cluster_sizes, rng)
        self.buyers = list(self.agents)
        self.day = self.decisions = 0
        self.share_out()

    @property
    def total(self):
        return sum(self.datacollector.model_vars["revenue"])

    def share_out(self):
        """A third of the buyers come, from each location in proportion to its size."""
        sizes = np.array([len(residents) for residents in self.residents])
        count = round(sizes.sum() / 3)
        quotas, left = np.divmod(count * sizes, sizes.sum())
        quotas[np.argsort(-left, kind="stable")[: count - quotas.sum()]] += 1
        self.quotas = quotas.tolist()

    def set_by_kind(self, name, values):
        for cluster, residents in enumerate(self.residents):
            for buyer in residents:
                setattr(buyer, name, values[cluster // 3])

    def morning(self):
        """Whatever changes before the buyers come."""

    def step(self):
        self.day += 1
        self.morning()
        self.decisions += sum(self.quotas)
        super().step()


class Shock(Market):
    def morning(self):
        if self.day == 250:
            self.set_by_kind("base_utility", [5.0, 12.0, 25.0])
            self.set_by_kind("price_sensitivity", [2.0, 5.0, 8.0])


class Seasons(Market):
    def morning(self):
        fall = 1 - abs(self.day % 250 - 125) / 125
        self.set_by_kind("base_utility", [25 - 5 * fall, 5 - fall, 12 - fall])


class Commuters(Market):
    def __init__(self, world, rng):
        super().__init__(world, rng)
        traits = self.traits
        work = (3 * traits["work_y"].astype(int) + traits["work_x"].astype(int)).tolist()
        self.trips = [
            (self.buyers[n], self.buyers[n].cluster, work[n])
            for n in np.flatnonzero(traits["commutes"])
        ]

    def morning(self):
        if self.day % 7 in (2, 0):
            for buyer, home, work in self.trips:
                buyer.cluster = work if self.day % 7 else home
            self.residents = [[] for _ in self.residents]
            for buyer in self.buyers:
                self.residents[buyer.cluster].append(buyer)
            self.share_out()


class Stock(Market):
    def morning(self):
        if self.day % 7 == 1:
            self.stock = 900

    def sell(self, present):
        served = []
        for buyer in present.shuffle():
            if not self.stock:
                break
            buyer.step()
            self.stock -= buyer.bought
            served.append(buyer)
        return served


class Leaver(PlainBuyer):
    grievance = 0.0

    def reflect(self):
        others = [n.price for n in self.neighbors if n.price is not None] if self.bought else ()
        if others and self.price > sum(others) / len(others):
            self.grievance += 1
            if self.grievance >= 3:
                self.model.leaving.append(self)
        else:
            self.grievance *= 0.9
        if self.random.random() < 0.0015:
            self.model.inviting.append(self)


class Churn(Market):
    buyer = Leaver

    def __init__(self, world, rng):
        super().__init__(world, rng)
        for buyer, place in zip(self.buyers, world.network.positions.tolist(), strict=True):
            buyer.place = place
        self.leaving, self.inviting = [], []

    def sell(self, present):
        return present.do("step").do("reflect")

    def morning(self):
        for buyer in self.leaving:
            for other in buyer.neighbors:
                other.neighbors.remove(buyer)
            self.residents[buyer.cluster].remove(buyer)
            buyer.remove()
        for host in self.inviting:
            new = Leaver(self, host.cluster, host.alpha, host.base_utility, host.price_sensitivity)
            new.place = host.place
            for other in self.agents:
                distance = math.dist(new.place, other.place)
                near = distance < 0.8 and other is not new
                if near and self.random.random() < 0.3 * math.exp(-((distance / 0.2) ** 2)):
                    new.neighbors.append(other)
                    other.neighbors.append(new)
            self.residents[new.cluster].append(new)
        if self.leaving or self.inviting:
            self.leaving, self.inviting = [], []
            self.share_out()


class Beat(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.neighbors, self.arm, self.crime = [], 0, 0.0

    def step(self):
        spillover, others = self.model.spillover, self.neighbors
        received = sum(spillover[n.arm] for n in others) / len(others) if others else 0.0
        self.crime = self.model.direct[self.arm] + received + self.random.gauss(0, 3)


class Displacement(mesa.Model):
    direct = (-5.2, -3.0, -1.0)

    def __init__(self, world, rng):
        super().__init__(rng=rng)
        network = world.network
        beats = [Beat(self) for _ in range(network.units)]
        for one, other in network.pairs().tolist():
            beats[one].neighbors.append(beats[other])
            beats[other].neighbors.append(beats[one])
        self.districts = [[] for _ in range(network.clusters)]
        for beat, district in zip(beats, network.cluster.tolist(), strict=True):
            self.districts[district].append(beat)
        self.precision = np.full((network.clusters, 3), 1 / 100)
        self.evidence = np.zeros_like(self.precision)
        self.day = self.decisions = self.total = 0

    def step(self):
        self.day += 1
        grown = min(max(self.day - 100, 0) / 200, 1)
        self.spillover = (1 + 5.2 * grown, 0.4 + 1.9 * grown, 0.0)
        draws = self.rng.normal(self.evidence / self.precision, self.precision**-0.5)
        arms = draws.argmax(axis=1).tolist()
        for arm, beats in zip(arms, self.districts, strict=True):
            for beat in beats:
                beat.arm = arm
        self.agents.do("step")
        for district, (arm, beats) in enumerate(zip(arms, self.districts, strict=True)):
            reward = -sum(beat.crime for beat in beats)
            self.precision[district, arm] += len(beats) / 9
            self.evidence[district, arm] += reward / 9
            self.total += reward
        self.decisions += len(self.agents)


class Customer(mesa.Agent):
    def step(self):
        self.bought = self.random.random() < (0.8, 0.6, 0.3, 0.1)[self.model.arm]


class Ferreira(mesa.Model):
    prices = np.array([29.9, 34.9, 39.9, 44.9])

    def __init__(self, world, rng):
        super().__init__(rng=rng)
        self.customer, self.stock = Customer(self), 250
        self.sold, self.refused = np.ones(4), np.ones(4)
        self.decisions = self.total = 0

    def step(self):
        self.decisions += 1
        self.arm = arm = (self.rng.beta(self.sold, self.refused) * self.prices).argmax()
        if self.stock:
            self.customer.step()
            bought = self.customer.bought
            (self.sold if bought else self.refused)[arm] += 1
            self.stock -= bought
            self.total += bought * self.prices[arm]
