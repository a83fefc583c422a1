"""A world on the public interface: the vaccination study against the same world in plain Mesa."""

import math
from collections.abc import Iterator

import mesa
import numpy as np
from measure import Row, in_turns

from abm_bandits import Arrivals, load_scenario, run_study

SCENARIO = load_scenario("vaccination")
WORLD, KEYS, DAYS = SCENARIO.world(), SCENARIO.world_settings, SCENARIO.study.days
PUSHES, COSTS, PEER_EFFECT = KEYS.pushes, KEYS.costs, KEYS.peer_effect
RUNS, BASELINE_RUNS = 100, 4


class PlainHousehold(mesa.Agent):
    def __init__(self, model, hesitancy):
        super().__init__(model)
        self.hesitancy, self.neighbors = hesitancy, []
        self.push, self.vaccinated = None, False

    def step(self):
        leanings = [
            1 / (1 + math.exp(other.hesitancy - other.push))
            for other in self.neighbors
            if other.push is not None
        ]
        around = sum(leanings) / len(leanings) if leanings else 0.0
        log_odds = self.push - self.hesitancy + PEER_EFFECT * around
        self.vaccinated = self.random.random() < 1 / (1 + math.exp(-log_odds))


class PlainTown(mesa.Model):
    """Gaussian Thompson sampling for each district, one `step()` for each household, no regret."""

    def __init__(self, rng):
        super().__init__(rng=rng)
        network = WORLD.network
        homes = [PlainHousehold(self, h) for h in WORLD.population.columns["hesitancy"].tolist()]
        for one, other in network.pairs().tolist():
            homes[one].neighbors.append(homes[other])
            homes[other].neighbors.append(homes[one])
        self.districts = [[] for _ in range(network.clusters)]
        for home, district in zip(homes, network.cluster.tolist(), strict=True):
            self.districts[district].append(home)
        self.quotas = Arrivals(network, WORLD.arrivals).stratified.tolist()
        self.count = np.full((network.clusters, len(PUSHES)), 1e-3)
        self.total = np.zeros_like(self.count)

    def step(self):
        draws = self.rng.normal(self.total / self.count, 0.5 / np.sqrt(self.count))
        arms = draws.argmax(axis=1).tolist()
        due = list(map(self.random.sample, self.districts, self.quotas))
        for arm, homes in zip(arms, due, strict=True):
            for home in homes:
                home.push = PUSHES[arm]
        present = mesa.agent.AgentSet([h for homes in due for h in homes], random=self.random)
        present.do("step")
        for district, (arm, homes) in enumerate(zip(arms, due, strict=True)):
            self.count[district, arm] += len(homes)
            self.total[district, arm] += sum(h.vaccinated for h in homes) - COSTS[arm] * len(homes)
        present.set("push", None)


def mesa_runs() -> None:
    for seed in range(BASELINE_RUNS):
        town = PlainTown(seed)
        for _ in range(DAYS):
            town.step()


def rows() -> Iterator[Row]:
    def study(regret: bool) -> None:
        run_study(SCENARIO, runs=RUNS, regret=regret, workers=1, progress=False)

    plain, *ours = in_turns(mesa_runs, lambda: study(True), lambda: study(False), rounds=3)
    plain *= 1e9 / (BASELINE_RUNS * DAYS * WORLD.arrivals)
    for what, seconds in zip(("with", "without"), ours, strict=True):
        cost = seconds * 1e9 / (RUNS * len(SCENARIO.learners) * DAYS * WORLD.arrivals)
        measured = f"{cost:.1f} ns a decision against {plain:,.0f}"
        title = f"Vaccination study {what} regret, against plain Mesa without"
        yield Row(title, measured, plain / cost, "x", 20)
