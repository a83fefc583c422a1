"""One draw from, and the first four moments of, each kind of belief about an arm's mean.

A parametric belief is a tally alone, and its conjugate prior is the starting count and total. It
has None for `kept`, so that Numba compiles only the parametric branches for it.
"""

import math

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import Records, helper, inlined
from abm_bandits.core.streams import below
from abm_bandits.learners.tally import scatter
from abm_bandits.learners.thompson.summary import Summaries, has_bulk

BETA, NORMAL, STUDENT, GAMMA, DIRICHLET, RESAMPLE = range(6)
LOST_FREEDOM = 2
"""STUDENT has count - 2 degrees of freedom: Honda and Takemura (2014), with alpha = -1/2."""
HEAVY_FREEDOM, LATTICE_ATOMS = 10, 24
"""Up to so many degrees of freedom, or resampled values, a belief is not described by moments."""

Moments = tuple[float, float, float, float]


@inlined
def unknown_yet(family: int, count: float) -> bool:
    """Whether an arm has too few outcomes for a belief. Such an arm is played first."""
    return family != DIRICHLET and count <= (LOST_FREEDOM if family == STUDENT else 0)


@helper
def draw(
    family: int, tallies: Records, kept: Summaries | None, memory: int, arm: int, rng: Generator
) -> float:
    tally = tallies[memory, arm]
    count, total = tally.count, tally.total
    if kept is not None:
        atoms = kept.atoms[memory, arm, : kept.summary[memory, arm].atoms]
        if family == DIRICHLET:
            return _weighted_mean(atoms, rng)
        return _resampled_mean(atoms, count, rng)
    if family == BETA:
        if total <= 0 or total >= count:
            return total / count
        sold = rng.standard_gamma(total)
        refused = rng.standard_gamma(count - total)
        # Under a tiny prior both can underflow, and the belief is then all but a coin.
        return (
            sold / (sold + refused) if sold + refused > 0 else 1.0 * (rng.random() < total / count)
        )
    if family == NORMAL:
        spread = tally.noise_sd * math.sqrt(count)
        return (total + spread * rng.standard_normal()) / count
    if family == STUDENT:
        freedom = count - LOST_FREEDOM
        scale = math.sqrt(scatter(tally) / (count * freedom))
        return total / count + scale * rng.standard_t(freedom)
    return rng.standard_gamma(total) / count


@inlined
def _weighted_mean(atoms: Records, rng: Generator) -> float:
    # Measuring from one atom keeps a tie between arms with constant rewards exact.
    origin, weights, moved = atoms[-1].value, 0.0, 0.0
    for i in range(len(atoms)):
        weight = rng.standard_gamma(atoms[i].weight)
        weights += weight
        moved += weight * (atoms[i].value - origin)
    return origin + moved / weights


@inlined
def _resampled_mean(atoms: Records, count: float, rng: Generator) -> float:
    origin, moved, left, unseen = atoms[-1].value, 0.0, int(count), count
    for i in range(1, len(atoms)):
        mass = atoms[i].weight
        if mass != 1 and left:
            picks = left if mass > unseen * (1 - 1e-9) else rng.binomial(left, mass / unseen)
            left, unseen, moved = (
                left - picks,
                unseen - mass,
                moved + picks * (atoms[i].value - origin),
            )
    # The other picks fall on the values seen once, and drawing them singly is cheaper.
    while left and unseen > 0.5:
        i = 1 + below(rng, len(atoms) - 1)
        if atoms[i].weight == 1:
            left, moved = left - 1, moved + atoms[i].value - origin
    return origin + moved / count


@inlined
def moments(
    family: int, tallies: Records, kept: Summaries | None, memory: int, arm: int
) -> Moments:
    """Mean, standard deviation, skewness and excess kurtosis.

    The kurtosis is infinite where the four do not describe the belief well.
    """
    tally = tallies[memory, arm]
    count, total = tally.count, tally.total
    mean = total / count
    if unknown_yet(family, count):
        return np.nan, np.inf, 0.0, np.inf
    if kept is not None:
        return _moments_of_atoms(family, kept, memory, arm)
    if family == BETA:
        c2 = mean * (1 - mean)
        return _dirichlet_moments(count, mean, c2, c2 * (1 - 2 * mean), c2 * (1 - 3 * c2))
    if family == NORMAL:
        return mean, tally.noise_sd / math.sqrt(count), 0.0, 0.0
    if family == GAMMA:
        return mean, math.sqrt(total) / count, 2 / math.sqrt(total), 6 / total
    freedom = count - LOST_FREEDOM
    if freedom <= HEAVY_FREEDOM:
        return mean, np.inf, 0.0, np.inf
    return mean, math.sqrt(scatter(tally) / (count * (freedom - 2))), 0.0, 6 / (freedom - 4)


@inlined
def _moments_of_atoms(family: int, beliefs: Summaries, memory: int, arm: int) -> Moments:
    count, total = beliefs.tally[memory, arm].count, beliefs.tally[memory, arm].total
    atoms = beliefs.atoms[memory, arm, : beliefs.summary[memory, arm].atoms]
    fake = atoms[0]
    mass = count + fake.weight
    mean = (total + fake.value * fake.weight) / mass
    c2 = c3 = c4 = 0.0
    for i in range(len(atoms)):
        distance = atoms[i].value - mean
        term = atoms[i].weight / mass * distance**2
        c2, c3, c4 = c2 + term, c3 + term * distance, c4 + term * distance**2
    if family == DIRICHLET:
        return _dirichlet_moments(mass, mean, c2, c3, c4)
    # A resampled mean of few distinct values lies on a lattice, which no smooth curve fits.
    lattice = not has_bulk(beliefs.summary[memory, arm]) and len(atoms) <= LATTICE_ATOMS
    kurtosis = np.inf if lattice else (c4 / c2**2 - 3) / count
    return mean, math.sqrt(c2 / count), c3 / math.sqrt(c2**3 * count), kurtosis


@inlined
def _dirichlet_moments(mass: float, mean: float, c2: float, c3: float, c4: float) -> Moments:
    """The moments of a Dirichlet-weighted mean of values with central moments c2, c3 and c4."""
    variance = c2 / (mass + 1)
    third = 2 * c3 / ((mass + 1) * (mass + 2))
    fourth = (3 * mass * c2 * c2 + 6 * c4) / ((mass + 1) * (mass + 2) * (mass + 3))
    sd = math.sqrt(variance)
    return mean, sd, third / sd**3, fourth / variance**2 - 3
