"""The arms' true means on a day, for people to look at. No learner sees them."""

import warnings
from typing import NamedTuple

import numpy as np

from abm_bandits.agents.runtime.exposures import Gathering, apart
from abm_bandits.agents.runtime.schema import is_read, overrides
from abm_bandits.core.arrays import ARM, Floats, Ints
from abm_bandits.engine.arrivals import Arrivals
from abm_bandits.engine.attendance import Attendance
from abm_bandits.engine.state import State
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.batch import Batch, Layout

OTHER_WAYS = ("graph", "network", "grid", "neighborhood", "get_neighborhood")
"""A class that reads one of these may reach its neighbours where they cannot be hidden."""


class Truth(NamedTuple):
    by_cluster: Floats
    """Clusters by arms: the mean reward of a unit that comes, with everyone on that arm."""
    attendance: Floats
    """How much each cluster counts in the whole."""
    with_everyone: Floats
    """`by_cluster` if everyone came."""
    exact: bool
    """Whether who comes made no difference to it. If it did, it is an estimate."""

    @property
    def means(self) -> Floats:
        return self.attendance @ self.by_cluster / max(self.attendance.sum(), 1e-300)


def uniform_rewards(state: State, gathering: Gathering, arm: int) -> Floats:
    """Each unit's expected reward when all are on one arm."""
    return state.responses.ask(gathering, np.full((1, len(gathering.unit)), arm, ARM))[0]


def can_part(world: BuiltWorld) -> bool:
    """Whether the units can be asked what they would do with no neighbour."""
    return not (world.sellers or any(is_read(way, world.population.classes) for way in OTHER_WAYS))


def means_apart(state: State, units: Gathering, arms: Ints) -> Floats:
    """Each unit's mean outcome with no neighbour, for each row of arms, or NaN if it is unknown."""
    unknown = np.full(arms.shape, np.nan)
    if not can_part(state.world):
        return unknown
    exposures = state.agents.exposures(apart(units.day, units.unit, units.run), arms)
    vars(state.roster)["linked_to"] = lambda unit: np.empty(0, int)  # For `neighbors`.
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return state.world.outcomes.means(state.agents.respond(exposures, played=False), arms)
    except Exception:
        # A class may count on a neighbour, where the world never leaves it without one. Any other
        # mistake in it is raised when it is asked with its neighbours.
        return unknown
    finally:
        del vars(state.roster)["linked_to"]


def true_means(state: State, day: int, answers: float) -> Truth:
    """For the first run of a block, from as many draws of the day's arrivals as `answers` allow."""
    world = state.world
    network = state.roster.as_network(0) if state.roster.opened else world.network
    existing = network.by_cluster[state.roster.exist(0 * network.by_cluster, network.by_cluster)]
    sizes = np.bincount(network.cluster[existing], minlength=network.clusters)
    everyone = Batch(day, existing, Layout(sizes[None]), network)
    draws = int(np.clip(answers / (world.arms * world.arrivals), 1, 200))
    draws = min(draws, 1 + 2_000_000 // network.units)  # Each holds a deck of all the units.
    came = everyone
    if state.roster.opened:  # Arrivals can be drawn anew only from the first day's units.
        came, draws = state.today.batch if state.today else everyone, 1
    elif not world.everyone_comes:
        numbers = range(day * draws, (day + 1) * draws)
        came = Attendance(world, 0, numbers).draw(day)
    count = came.layout.sizes.sum(axis=0)
    # Where chance picks a cluster's units, only what absent neighbours change must be sampled.
    picked = state.roster.opened or overrides(world.arrival_process, Arrivals, "present")
    whole, shift = np.zeros((2, network.clusters, world.arms))
    for arm in range(world.arms):
        rewards = uniform_rewards(state, everyone, arm)
        whole[:, arm] = np.bincount(everyone.cluster, rewards, network.clusters) / sizes.clip(1)
        if came is not everyone:
            usual = whole[came.cluster, arm] if picked else rewards[network.place[came.unit]]
            gaps = uniform_rewards(state, came, arm) - usual
            shift[:, arm] = np.bincount(came.cluster, gaps, network.clusters) / count.clip(1)
    sampled = Truth(whole + shift, count.astype(float) / draws, whole, False)
    plain = Truth(whole, sizes.astype(float), whole, True)
    # Quotas are whole numbers, so a few arrivals can leave out the clusters that decide the best.
    off = (sampled.means.max() - sampled.means[plain.means.argmax()], np.abs(shift).max())
    return plain if world.stratified and max(off) <= 1e-12 * np.abs(whole).max() else sampled
