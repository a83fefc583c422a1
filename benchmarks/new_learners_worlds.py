"""Worlds that the `pooled`, `network` and `demand` learners were not designed around."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from abm_bandits import Network, load_scenario, read_network
from abm_bandits.behaviors import ThresholdNeighborhood
from abm_bandits.config.scenario import Scenario
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.spillover.learner import SpilloverLearner


def random_policing(seed: int) -> Scenario:
    """Random sizes, effects, noise and reward scale. Odd seeds set spillover against the direct
    effect, and a third of the worlds give each unit a baseline of its own. In block networks a
    unit has up to two links, on average, into other clusters."""
    rng = np.random.default_rng([seed, 1])
    arms, size = int(rng.integers(2, 7)), int(rng.integers(100, 600))
    clusters, scale = int(size / rng.uniform(5, 25)), 10 ** rng.uniform(-3, 3)
    direct, spillover = rng.normal(size=(2, arms))
    if seed % 2:
        spillover = 0.3 * spillover - rng.uniform(1.1, 2.0) * direct
    network: dict[str, Any] = {"size": size, "clusters": clusters, "seed": seed}
    if rng.random() < 0.5:
        network |= {"kind": "geometric", "radius": rng.uniform(0.9, 1.6)}
    else:
        within, between = rng.uniform(0, 0.6, 5) ** 2, 2 * rng.random() ** 2 / size
        network |= {"kind": "blocks", "within": within, "between": between}
    offset = scale * rng.choice([0, 1000])
    own_baselines = {"distribution": "normal", "mean": offset, "sd": scale}
    world = {
        "kind": "policing",
        "goal": "maximize",
        "direct": scale * direct,
        "spillover": scale * spillover,
        "noise_variance": (scale * rng.uniform(1, 4)) ** 2,
        "baseline": own_baselines if seed % 3 == 0 else offset,
    }
    study = {"days": int(rng.integers(150, 500))}
    return load_scenario({"world": world, "network": network, "study": study})


def random_hawker(seed: int) -> Scenario:
    """Random prices, city and demand. With an odd seed, no two clusters have the same demand."""
    rng = np.random.default_rng([seed, 2])
    grid, scale = int(rng.integers(2, 6)), 10 ** rng.uniform(-1, 3)
    prices = scale * np.linspace(1, rng.uniform(1.5, 5), rng.choice([3, 5, 8, 12, 21]))
    kinds = grid**2 if seed % 2 else 3
    sensitivity = rng.uniform(1.5, 8, kinds)
    half_buy = rng.uniform(prices[0], prices[-1], kinds)
    traits = {
        "price_sensitivity": sensitivity,
        "base_utility": sensitivity * np.log(half_buy),
        "alpha": {"distribution": "normal", "sd": rng.uniform(0, 1.5)},
    }
    world = {"kind": "hawker", "prices": prices, "gamma": 0.1 * (10 / prices.mean()) ** 2}
    network = {"size": grid**2 * int(rng.integers(20, 120)), "grid": grid, "seed": seed}
    study = {"days": int(rng.integers(150, 500))}
    return load_scenario({"world": world | {"traits": traits}, "network": network, "study": study})


def missing_links(share: float) -> type[SpilloverLearner]:
    """The `network` learner, shown a network that lacks this share of the links."""

    class MissingLinks(SpilloverLearner):
        def start(self) -> None:
            whole = self.problem.network
            kept = np.random.default_rng(0).random(whole.links) >= share
            shown = Network.from_links(whole.pairs()[kept], whole.cluster, directed=whole.directed)
            self.problem = dataclasses.replace(self.problem, network=shown)
            super().start()

        def choose(self, batch: Batch) -> Any:
            return super().choose(dataclasses.replace(batch, network=self.problem.network))

        def update(self, batch: Batch, arms: Any, outcomes: Any) -> None:
            super().update(dataclasses.replace(batch, network=self.problem.network), arms, outcomes)

    return MissingLinks


def wrong_models() -> dict[str, Scenario]:
    """Worlds in which spillover is not linear, or demand is not logistic."""
    worlds = {"policing-threshold": load_scenario("policing-threshold")}
    for name, threshold in (("blocks-switching", 0.5), ("blocks-switching", 1.0)):
        worlds[f"{name}, threshold {threshold:g}"] = load_scenario(
            name, agent=ThresholdNeighborhood, traits={"threshold": threshold}
        )
    fine = load_scenario("hawker-valuations", prices=range(5, 26))
    two_kinds = np.where(np.arange(900) % 5 < 3, 8.5, 24.5)
    return worlds | {
        "hawker-valuations": load_scenario("hawker-valuations"),
        "valuations, 21 prices": fine,
        "one valuation a cluster": load_scenario(fine, traits={"valuation": [22.5, 7.2, 13.0]}),
        "two valuations a cluster": load_scenario(fine, traits={"valuation": two_kinds}),
    }


def real_networks(folder: Path) -> dict[str, Network]:
    """Those of the public networks below that are in `folder`, under their publishers' names."""
    options: dict[str, dict[str, Any]] = {
        "chicago_police_stations.csv": {"clusters": 5, "radius": 5.0},
        "columbus.gal": {"clusters": 8},
        "seattle_police_beats.geojson": {"clusters": 8},
        "karnataka_village1_adj.csv": {},
        "tubeDLR.graphml": {},
        "orbis_edges.csv": {},
        "snap_ca-GrQc.txt": {},
    }
    return {
        name: read_network(folder / name, **given)
        for name, given in options.items()
        if (folder / name).exists()
    }
