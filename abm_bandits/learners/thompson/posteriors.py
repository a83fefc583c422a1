"""One draw from, and the first four moments of, each kind of belief about an arm's mean.

A belief is a row of a tally or summary. A conjugate prior is its starting count and total.
"""

import math

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import Floats, inlined
from abm_bandits.core.streams import below
from abm_bandits.learners.tally import COUNT, SQUARES, TOTAL, scatter
from abm_bandits.learners.thompson.summary import ATOM_COUNT, ATOMS, BULK_POWERS

BETA, NORMAL, STUDENT, GAMMA, DIRICHLET, RESAMPLE = range(6)
NOISE_SD = SQUARES
"""A NORMAL belief sums no squares, so that field holds the noise's known spread."""
LOST_FREEDOM = 2
"""STUDENT has count - 2 degrees of freedom: Honda and Takemura (2014), with alpha = -1/2."""

Moments = tuple[float, float, float, float]


@inlined
def unknown_yet(family: int, count: float) -> bool:
    """Whether an arm has too little history for a belief. Such an arm is played first."""
    return family != DIRICHLET and count <= (LOST_FREEDOM if family == STUDENT else 0)


@inlined
def draw(family: int, beliefs: Floats, memory: int, arm: int, rng: Generator) -> float:
    count, total = beliefs[memory, arm, COUNT], beliefs[memory, arm, TOTAL]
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
        spread = beliefs[memory, arm, NOISE_SD] * math.sqrt(count)
        return (total + spread * rng.standard_normal()) / count
    if family == STUDENT:
        freedom = count - LOST_FREEDOM
        scale = math.sqrt(scatter(beliefs, memory, arm) / (count * freedom))
        return total / count + scale * rng.standard_t(freedom)
    if family == GAMMA:
        return rng.standard_gamma(total) / count
    atoms = beliefs[memory, arm, ATOMS : ATOMS + 2 * int(beliefs[memory, arm, ATOM_COUNT])]
    return _weighted_mean(atoms, rng) if family == DIRICHLET else _resampled_mean(atoms, count, rng)


@inlined
def _weighted_mean(atoms: Floats, rng: Generator) -> float:
    # Measuring from one atom keeps a tie between constant histories exact.
    origin, weights, moved = atoms[-2], 0.0, 0.0
    for i in range(0, len(atoms), 2):
        weight = rng.standard_gamma(atoms[i + 1])
        weights += weight
        moved += weight * (atoms[i] - origin)
    return origin + moved / weights


@inlined
def _resampled_mean(atoms: Floats, count: float, rng: Generator) -> float:
    origin, moved, left, unseen = atoms[-2], 0.0, int(count), count
    for i in range(2, len(atoms), 2):
        mass = atoms[i + 1]
        if mass != 1 and left:
            picks = left if mass > unseen * (1 - 1e-9) else rng.binomial(left, mass / unseen)
            left, unseen, moved = left - picks, unseen - mass, moved + picks * (atoms[i] - origin)
    # The other picks fall on the values seen once, and drawing them singly is cheaper.
    while left and unseen > 0.5:
        i = 2 + 2 * below(rng, len(atoms) // 2 - 1)
        if atoms[i + 1] == 1:
            left, moved = left - 1, moved + atoms[i] - origin
    return origin + moved / count


@inlined
def moments(family: int, beliefs: Floats, memory: int, arm: int) -> Moments:
    """Mean, standard deviation, skewness and excess kurtosis.

    The kurtosis is infinite where the four do not describe the belief well.
    """
    count, total = beliefs[memory, arm, COUNT], beliefs[memory, arm, TOTAL]
    mean = total / count
    if unknown_yet(family, count):
        return np.nan, np.inf, 0.0, np.inf
    if family == BETA:
        c2 = mean * (1 - mean)
        return _dirichlet_moments(count, mean, c2, c2 * (1 - 2 * mean), c2 * (1 - 3 * c2))
    if family == NORMAL:
        return mean, beliefs[memory, arm, NOISE_SD] / math.sqrt(count), 0.0, 0.0
    if family == GAMMA:
        return mean, math.sqrt(total) / count, 2 / math.sqrt(total), 6 / total
    if family == STUDENT:
        freedom = count - LOST_FREEDOM
        if freedom <= 10:
            return mean, np.inf, 0.0, np.inf
        sd = math.sqrt(scatter(beliefs, memory, arm) / (count * (freedom - 2)))
        return mean, sd, 0.0, 6 / (freedom - 4)
    mass = count + beliefs[memory, arm, ATOMS + 1]
    mean = (total + beliefs[memory, arm, ATOMS] * beliefs[memory, arm, ATOMS + 1]) / mass
    c2 = c3 = c4 = 0.0
    for atom in range(int(beliefs[memory, arm, ATOM_COUNT])):
        distance = beliefs[memory, arm, ATOMS + 2 * atom] - mean
        term = beliefs[memory, arm, ATOMS + 2 * atom + 1] / mass * distance**2
        c2, c3, c4 = c2 + term, c3 + term * distance, c4 + term * distance**2
    if family == DIRICHLET:
        return _dirichlet_moments(mass, mean, c2, c3, c4)
    # A resampled mean of few distinct values lies on a lattice, which no smooth curve fits.
    lattice = beliefs[memory, arm, BULK_POWERS] == 0 and beliefs[memory, arm, ATOM_COUNT] <= 24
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
