"""Exact draws of a Dirichlet-weighted mean, for only those decisions in which it passes a level.

The mean passes the level when S, the sum of gamma weights times distances from the level, is above
0. Tilting each gamma by exp(tilt * S) makes that common. The true density is then the tilted one
times M exp(-tilt * S), where M is Chernoff's bound on the chance of passing. So it is exact to try
a tilted draw in a share M of the decisions, and to keep it with chance exp(-tilt * S).
"""

import math

from numpy.random import Generator

from abm_bandits.core.arrays import Floats, Ints, inlined
from abm_bandits.learners.thompson.summary import ATOM_COUNT, ATOMS

WORTHWHILE = 0.5
"""With a higher bound than this, drawing for every decision costs about the same."""


@inlined
def draw_long_shot(
    summary: Floats, level: float, arm: int, rng: Generator, scores: Floats, choices: Ints
) -> bool:
    """Give `arm` each decision in which its draw passes both `level` and the decision's score.

    Returns False, having drawn nothing, if the arm passes too often to be a long shot.
    """
    atoms = summary[ATOMS : ATOMS + 2 * int(summary[ATOM_COUNT])]
    tilt, bound = _chernoff(atoms, level)
    if not bound < WORTHWHILE:
        return False
    place, rate = -1.0, -math.log1p(-bound)
    while True:
        wait = rng.standard_exponential() / rate
        if not place + 1 + wait < len(scores):
            return True
        place += 1 + int(wait)
        excess = weights = 0.0
        for i in range(0, len(atoms), 2):
            weight = rng.standard_gamma(atoms[i + 1]) / (1 - tilt * (atoms[i] - level))
            excess, weights = excess + weight * (atoms[i] - level), weights + weight
        score = level + excess / weights
        if 0 < tilt * excess < rng.standard_exponential() and score > scores[int(place)]:
            scores[int(place)], choices[int(place)] = score, arm


@inlined
def _chernoff(atoms: Floats, level: float) -> tuple[float, float]:
    """A tilt and its bound. Any tilt is exact, so a few of Newton's steps towards the best do."""
    highest = drift = 0.0
    for i in range(0, len(atoms), 2):
        highest, drift = max(highest, atoms[i] - level), drift + atoms[i + 1] * (atoms[i] - level)
    if drift >= 0 or highest == 0:
        return 0.0, 1.0
    tilt = 0.0
    for _ in range(3):
        slope = curvature = 0.0
        for i in range(0, len(atoms), 2):
            pull = (atoms[i] - level) / (1 - tilt * (atoms[i] - level))
            slope, curvature = slope + atoms[i + 1] * pull, curvature + atoms[i + 1] * pull * pull
        # The bound is infinite from 1 / highest on.
        tilt = min(max(tilt - slope / curvature, tilt / 2), (tilt + 1 / highest) / 2)
    logarithm = 0.0
    for i in range(0, len(atoms), 2):
        logarithm -= atoms[i + 1] * math.log1p(-tilt * (atoms[i] - level))
    return tilt, math.exp(logarithm)
