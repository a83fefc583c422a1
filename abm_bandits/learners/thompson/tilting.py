"""Exact draws of a Dirichlet-weighted mean, for only those decisions in which it passes a level.

The mean passes the level when S, the sum of gamma weights times distances from the level, is above
0. Tilting each gamma by exp(tilt * S) makes that common. The true density is then the tilted one
times M exp(-tilt * S), where M is Chernoff's bound on the chance of passing. So it is exact to try
a tilted draw in a share M of the decisions, and to keep it with chance exp(-tilt * S).
"""

import math

from numpy.random import Generator

from abm_bandits.core.arrays import Floats, Ints, Records, inlined

WORTHWHILE = 0.5
"""With a higher bound than this, drawing for every decision costs about the same."""


@inlined
def draw_long_shot(
    atoms: Records, level: float, arm: int, rng: Generator, scores: Floats, choices: Ints
) -> bool:
    """Give `arm` each decision in which its draw passes both `level` and the decision's score.

    Returns False, having drawn nothing, if the arm passes too often to be a long shot.
    """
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
        for i in range(len(atoms)):
            weight = rng.standard_gamma(atoms[i].weight) / (1 - tilt * (atoms[i].value - level))
            excess, weights = excess + weight * (atoms[i].value - level), weights + weight
        score = level + excess / weights
        if 0 < tilt * excess < rng.standard_exponential() and score > scores[int(place)]:
            scores[int(place)], choices[int(place)] = score, arm


@inlined
def _chernoff(atoms: Records, level: float) -> tuple[float, float]:
    """A tilt and its bound. Any tilt is exact, so a few of Newton's steps towards the best do."""
    highest = drift = 0.0
    for i in range(len(atoms)):
        distance = atoms[i].value - level
        highest, drift = max(highest, distance), drift + atoms[i].weight * distance
    if drift >= 0 or highest == 0:
        return 0.0, 1.0
    tilt = 0.0
    for _ in range(3):
        slope = curvature = 0.0
        for i in range(len(atoms)):
            pull = (atoms[i].value - level) / (1 - tilt * (atoms[i].value - level))
            slope += atoms[i].weight * pull
            curvature += atoms[i].weight * pull * pull
        # The bound is infinite from 1 / highest on.
        tilt = min(max(tilt - slope / curvature, tilt / 2), (tilt + 1 / highest) / 2)
    logarithm = 0.0
    for i in range(len(atoms)):
        logarithm -= atoms[i].weight * math.log1p(-tilt * (atoms[i].value - level))
    return tilt, math.exp(logarithm)
