"""What theory says of `g1` regret: the bounds in chapters 1 and 2 of Hossain (2026)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from abm_bandits.core.arrays import Floats
from abm_bandits.engine.arrivals import Arrivals
from abm_bandits.engine.outcomes import Additive
from abm_bandits.engine.regret.truth import true_means
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.batch import Batch
from abm_bandits.worlds.effects import Effects, Prior
from abm_bandits.worlds.kinds import open_run
from abm_bandits.worlds.linear_means import influence

LAI_ROBBINS = "Lai-Robbins rate (asymptotic lower bound)"
ONE_UNIT = "upper bound for ts (Theorem 1.12)"
MANY_UNITS = "upper bound for ts-g1 (Theorem 2.29)"


def reference_curves(world: BuiltWorld, days: ArrayLike) -> dict[str, Floats]:
    """Each bound whose assumptions this world meets, at these days. Most worlds meet none.

    >>> from abm_bandits import load_scenario
    >>> curves = reference_curves(load_scenario("gaussian").world(), [1, 1000])
    >>> curves[LAI_ROBBINS].round(1).tolist()
    [0.0, 27.6]
    """
    horizon = np.asarray(days, dtype=float)
    log = np.log(np.maximum(horizon, 1))
    if not world.benchmarks or world.arrival_process is not Arrivals:
        return {}
    if not world.bayesian:
        rate = _lai_robbins_rate(world)
        return {LAI_ROBBINS: rate * log} if rate else {}
    scales = _bayesian_scales(world)
    if scales is None:
        return {}
    sd, reach = scales
    bound = 8 * sd * np.sqrt(world.arms * horizon * log) + 8 * world.arms * reach
    return {ONE_UNIT if world.network.units == 1 else MANY_UNITS: bound}


def _gaussian_noise(world: BuiltWorld) -> Additive | None:
    noise = world.outcomes
    plain = isinstance(noise, Additive) and noise.shape == "gaussian" and noise.clip is None
    return noise if isinstance(noise, Additive) and plain else None


def _lai_robbins_rate(world: BuiltWorld) -> float | None:
    """Eq. 1.4, for one unit and arms that say nothing of each other.

    Each divergence is to the nearest law of the arm's own family that would make it the best, so
    arms may differ in variance or in price.
    """
    from scipy.special import rel_entr

    noise = _gaussian_noise(world)
    if not world.still or world.network.units > 1 or world.problem.features is not None:
        return None
    if isinstance(world.outcomes, Additive) and noise is None:
        return None
    means = true_means(open_run(world, "fixed", 0, 0), 1, 0).means
    gap = means.max() - means
    worse = (gap > 1e-12 * np.abs(means).max()) & (world.gain != 0)
    gap, gain = gap[worse], world.gain[worse]
    if noise is not None:
        return float(np.sum(2 * (gain * noise.sd[worse]) ** 2 / gap))
    chance = np.clip((means - world.offset)[worse] / gain, 0, 1)
    needed = chance + gap / gain
    # An arm that could not win at any chance has an infinite divergence, and costs nothing.
    return float(np.sum(gap / (rel_entr(chance, needed) + rel_entr(1 - chance, 1 - needed))))


def _bayesian_scales(world: BuiltWorld) -> tuple[float, float] | None:
    """The highest standard deviation of a day's total reward, and the largest size of its mean."""
    noise, effects, network = _gaussian_noise(world), world.by_arm, world.network
    if (
        noise is None
        or world.separate is None
        or not world.still
        or not isinstance(effects, Effects)
    ):
        return None
    if world.arrivals < network.units or world.hold_days > 1:
        return None
    if not (effects.direct.bounded and effects.spillover.bounded):
        return None
    direct = _range(effects.direct, effects.features) + effects.intercept
    reach = influence(Batch.everyone(network).links, world.constants["by_count"]).sum()
    outcome = direct + reach / network.units * _range(effects.spillover)
    mean = world.gain * (outcome + world.population.columns["baseline"].mean()) + world.offset
    pairs = float(network.cluster_sizes @ (network.cluster_sizes - 1))
    sd = noise.sd.max() * math.sqrt(network.units + noise.correlation * pairs)
    return sd, network.units * float(np.abs(mean).max())


def _range(prior: Prior, features: Floats | None = None) -> Floats:
    """Rows of the lowest and highest effect that a bounded prior can give each arm."""
    if prior.draw is None:
        effects = prior.choices if features is None else prior.choices @ features.T
        return np.array([effects.min(axis=0), effects.max(axis=0)])
    given = prior.draw.parameters
    low, high = (np.full(prior.size, end) for end in (given.get("low", 0), given.get("high", 1)))
    if features is None:
        return np.array([low, high])
    return np.sort([features * low, features * high], axis=0).sum(axis=2)
