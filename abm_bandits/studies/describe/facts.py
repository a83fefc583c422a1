"""What a world is like before any learner acts: its network, true means and best assignments."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from abm_bandits.config.scenario import load_scenario
from abm_bandits.core.arrays import ARM, Array, Floats, Ints
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage
from abm_bandits.core.usercode import blamed
from abm_bandits.engine.regret.climbing import stars
from abm_bandits.engine.state import State
from abm_bandits.engine.world import BuiltWorld, Optimum
from abm_bandits.networks.network import Network
from abm_bandits.studies.describe import rivals
from abm_bandits.studies.describe.survey import survey
from abm_bandits.studies.describe.text import in_words, suggest_scope
from abm_bandits.worlds.checking import check_world
from abm_bandits.worlds.kinds import open_run
from abm_bandits.worlds.model import ANYONE

__all__ = ["describe", "in_words"]

BORDER_CHUNK = 50_000


@stage("Describing the world")
def describe(
    scenario: Any = "hawker",
    settings: Mapping[str, Any] | None = None,
    *,
    day: int | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """A world's facts, ready for JSON. The arguments are those of `load_scenario`.

    Means are expected rewards per unit that comes. Where they depend on the day or on who comes,
    they are estimates over the study's days. Where each run has its own world, they are run 0's.
    With `day`, they are those of that day alone. A world of rivals has `nash` and `monopoly` in
    their place.

    >>> found = describe("hawker")
    >>> found["units"], found["best"]["g1"]
    (900, '12')
    """
    loaded = load_scenario(scenario, settings, **keys)
    world, seed = loaded.world(), loaded.study.seed
    check_world(world)
    network, names = world.network, world.arm_names
    first, last = (1, loaded.study.days) if day is None else (day, day)
    if not isinstance(first, Integral) or not 1 <= first <= loaded.study.days:
        raise InputError(f"day must be from 1 to {loaded.study.days}, not {day!r}")
    opening = partial(open_run, world, ANYONE.for_each(len(world.roles)), seed, 0)
    simulation = opening()
    if simulation.roster.opened:
        raise InputError(
            "describe needs the network as it is given, but an __init__ moves, links, adds or "
            "removes units; put that in the network"
        )
    simulation.begin(first)
    found: dict[str, Any] = {
        "name": loaded.name,
        "description": loaded.description,
        "kind": world.kind,
        "units": network.units,
        "links": network.links,
        "isolated": network.isolated,
        "clusters": network.clusters,
        "directed": network.directed,
        "weighted": network.weight is not None,
        "mean_degree": len(network.neighbor) / network.units,
        "crossing_share": network.crossing_share,
        "arrivals": simulation.world.arrivals,
        "day": day,
        "stock": simulation.world.stock,
        "notes": loaded.notes(),
        "traits_from_table": sorted(world.population.from_table),
        "reward_name": world.reward_name,
        "words": asdict(world.words),
    }
    if world.sellers:
        return found | {"arms": list(names)} | rivals.facts(world, seed, last)
    with blamed(lambda: "while describing the world"):
        seen = survey(opening, first, last)
    optima, by_cluster, means = seen.optima, seen.truth.by_cluster, seen.truth.means
    alone = seen.without_links if network.links else means
    tolerance = 1e-12 * float(np.abs(by_cluster).max())
    best, best_alone = (np.flatnonzero(m >= m.max() - tolerance) for m in (means, alone))
    apart = {
        "means_without_spillover": dict(zip(names, alone.tolist(), strict=True)),
        "best_arms_without_spillover": [names[arm] for arm in best_alone],
        "spillover_switches_best_arm": not set(best) & set(best_alone),
    }
    assumption = {
        "C1": _equality(network, by_cluster, means, best, tolerance),
        "C2": _sufficiency(simulation, first, int(best[0]), tolerance),
    }
    found |= {
        "goal": "minimize" if (world.gain == -1).all() else "maximize",
        "linear": world.separate is not None,
        "same_world": not (world.bayesian or loaded.study.redraw_network),
        "no_regret_reason": world.no_regret_reason,
        "exact_means": seen.truth.exact,
        "days_surveyed": seen.days,
        "best_arm_from_day": {str(day): names[arm] for day, arm in seen.best_from.items()},
        "arms": list(names),
        "means": dict(zip(names, means.tolist(), strict=True)),
        "best_arms": [names[arm] for arm in best],
        **(apart if np.isfinite(alone).all() else dict.fromkeys(apart)),
        "optimum": {name: optima[name].mean for name in world.benchmarks},
        "proven": {name: bool(optima[name].proven) for name in world.benchmarks},
        "best": {name: _assignment(world, name, optima[name]) for name in world.benchmarks},
        "by_cluster": _clusters(network, names, by_cluster),
        "assumption_2_20": assumption,
    }
    found["scope"], found["scope_hint"] = suggest_scope(found)
    return found


def _equality(
    network: Network, by_cluster: Floats, means: Floats, best: Ints, tolerance: float
) -> dict[str, Any]:
    """C1 (eq. 2.34): with everyone on one arm, each cluster's mean is the population's."""
    filled = network.cluster_sizes > 0
    found = _distance(network, by_cluster - means, tolerance)
    others = by_cluster.max(axis=1) > by_cluster[:, best[0]] + tolerance
    return found | {"clusters_with_another_best_arm": int((others & filled).sum())}


def _sufficiency(state: State, day: int, best: int, tolerance: float) -> dict[str, Any]:
    """C2 (eq. 2.35): a cluster's mean does not depend on the arms played outside it.

    Each cluster is put on one arm and all the others on another. Only border units can notice.
    """
    world, network = state.world, state.world.network
    border = np.flatnonzero(network.on_border)
    effort = 500_000 if world.needs_agents else 100_000_000
    most = int(np.clip(np.sqrt(effort / (1 + (network.degree[border] + 1).sum())), 3, 24))
    spaced = np.linspace(0, world.arms - 1, min(most, world.arms)).round().astype(int)
    tried = np.union1d(spaced, [best]) if len(border) else spaced[:1]
    totals = np.zeros((network.clusters, len(tried), len(tried)))
    for first in range(0, len(border), BORDER_CHUNK):
        centres = border[first : first + BORDER_CHUNK]
        sample, home = stars(network, centres, day), network.cluster[centres]
        inside = network.cluster[sample.unit] == np.append(home, home[sample.links.me])
        for own, arm in enumerate(tried):
            arms = np.where(inside, arm, tried[:, None]).astype(ARM)
            for other, rewards in enumerate(state.responses.ask(sample, arms, len(centres))):
                totals[:, own, other] += np.bincount(home, rewards, network.clusters)
    shifts = totals - np.einsum("ckk->ck", totals)[:, :, None]
    shifts = np.abs(shifts).max(axis=2) / np.maximum(network.cluster_sizes, 1)[:, None]
    all_tried = not len(border) or len(tried) == world.arms
    return _distance(network, shifts, tolerance) | {"all_arms_tried": all_tried}


def _distance(network: Network, gaps: Floats, tolerance: float) -> dict[str, Any]:
    """Sums up gaps, as clusters by arms. The mean weighs each cluster by its units."""
    gaps = np.abs(gaps) * (network.cluster_sizes > 0)[:, None]
    gaps[gaps <= tolerance] = 0
    return {
        "holds": not gaps.any(),
        "mean_gap": float(network.cluster_sizes @ gaps.mean(axis=1) / network.units),
        "largest_gap": float(gaps.max()),
    }


def _assignment(world: BuiltWorld, benchmark: str, optimum: Optimum) -> Any:
    """The `g1` arm, the `c1` arm of each cluster, or how many units have each arm in `full`."""
    network, names = world.network, world.arm_names
    if benchmark == "g1":
        return names[optimum.arms[0]]
    if benchmark == "c1":
        clusters, first = np.unique(network.cluster, return_index=True)
        pairs = zip(network.cluster_names[clusters].tolist(), optimum.arms[first], strict=True)
        return {str(cluster): names[arm] for cluster, arm in pairs}
    return dict(zip(names, np.bincount(optimum.arms, minlength=world.arms).tolist(), strict=True))


def _clusters(network: Network, names: list[str], means: Floats) -> list[dict[str, Any]]:
    def count(clusters: Array) -> list[int]:
        return np.bincount(clusters, minlength=network.clusters).tolist()

    source, target = network.cluster[network.pairs()].T
    linked = (network.degree + np.bincount(network.neighbor, minlength=network.units)) > 0
    columns = {
        "cluster": list(range(network.clusters)),
        "cluster_name": [str(name) for name in network.cluster_names.tolist()],
        "units": count(network.cluster),
        "links": count(source[source == target]),
        "linked_units": count(network.cluster[linked]),
        "means": [dict(zip(names, row, strict=True)) for row in means.tolist()],
    }
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return [row for row in rows if row["units"]]
