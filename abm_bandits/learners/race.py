"""Each arm's chance of having the highest draw, where all the draws are nearly Gaussian.

A Cornish-Fisher polynomial maps each draw to a standard normal, and Simpson's rule integrates
density times the others' distribution functions. Within the limits on shape below, each chance is
within 0.001 of the truth. Outside them `win_chances` declines, and the caller draws literally.
"""

import math

import numpy as np

from abm_bandits.arrays import Array, Floats, compiled, inlined

MEAN, SD, SKEW, KURTOSIS, TOP, BELOW, DENSITY = range(7)
FIELDS = 7
MAX_SKEW, MAX_KURTOSIS = 0.3, 0.25
_REACH = 5.0
_STEP = 0.7

_LIMIT, _PER_UNIT = 8.0, 128
_Z = np.linspace(-_LIMIT, _LIMIT, int(2 * _LIMIT * _PER_UNIT) + 1)
_CDF = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _Z])
_PDF = np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi)


@compiled
def find_contenders(arms: Floats, contends: Array) -> float:
    """Mark the arms that can win, and return the level that the winner is all but sure to pass.

    `arms` has a row of `FIELDS` for each arm, filled up to KURTOSIS.
    """
    floor = -np.inf
    for arm in range(len(arms)):
        # A skewed draw has a tail like an exponential's, which needs the longer reach.
        skew = arms[arm, SKEW] if arms[arm, SD] > 0 else 0.0
        arms[arm, TOP] = arms[arm, MEAN] + arms[arm, SD] * (_REACH + 4 * max(skew, 0.0))
        bottom = arms[arm, MEAN] - arms[arm, SD] * (_REACH + 4 * max(-skew, 0.0))
        if not arms[arm, KURTOSIS] <= MAX_KURTOSIS and arms[arm, SD] > 0:
            arms[arm, TOP] += 6 * arms[arm, SD]
            bottom -= 6 * arms[arm, SD]
        if bottom > floor:
            floor = bottom
    for arm in range(len(arms)):
        contends[arm] = not arms[arm, TOP] < floor - 1e-9 * abs(floor)
    return floor


@compiled
def win_chances(arms: Floats, contends: Array, floor: float, chances: Floats) -> bool:
    """Fill `chances`, or return False if a contender is too far from Gaussian."""
    chances[:] = contends
    if contends.sum() == 1:
        return True
    for arm in range(len(arms)):
        regular = abs(arms[arm, SKEW]) <= MAX_SKEW and abs(arms[arm, KURTOSIS]) <= MAX_KURTOSIS
        if contends[arm] and not (regular and arms[arm, SD] > 1e-9 * abs(arms[arm, MEAN])):
            return False
    chances[:] = 0.0
    x, carried = floor, 0.0
    while True:
        # Step by the narrowest arm not yet passed, since widths can differ a hundredfold.
        step = np.inf
        for arm in range(len(arms)):
            if contends[arm] and arms[arm, TOP] > x:
                step = min(step, _STEP * arms[arm, SD])
        if step == np.inf:
            break
        _add_point(arms, contends, x, carried + step / 6, chances)
        _add_point(arms, contends, x + step / 2, 4 * step / 6, chances)
        x, carried = x + step, step / 6
    total = chances.sum()
    chances /= total
    return bool(abs(total - 1) < 1e-3)


@inlined
def _add_point(arms: Floats, contends: Array, x: float, weight: float, chances: Floats) -> None:
    all_below = 1.0
    for arm in range(len(arms)):
        arms[arm, BELOW], arms[arm, DENSITY] = 1.0, 0.0
        if not contends[arm] or x > arms[arm, TOP]:
            continue
        u = (x - arms[arm, MEAN]) / arms[arm, SD]
        skew, kurtosis = arms[arm, SKEW] / 6, arms[arm, KURTOSIS] / 24
        linear, cubic = 1 + 3 * kurtosis - 7 * skew * skew, 4 * skew * skew - kurtosis
        z = skew + u * (linear + u * (cubic * u - skew))
        slope = max(linear + u * (3 * cubic * u - 2 * skew), 0.0)
        place = (min(max(z, -_LIMIT), _LIMIT - 0.1) + _LIMIT) * _PER_UNIT
        i = int(place)
        arms[arm, BELOW] = _CDF[i] + (place - i) * (_CDF[i + 1] - _CDF[i])
        density = _PDF[i] + (place - i) * (_PDF[i + 1] - _PDF[i])
        arms[arm, DENSITY] = density * slope / arms[arm, SD]
        all_below *= arms[arm, BELOW]
    for arm in range(len(arms)):
        chances[arm] += weight * all_below * arms[arm, DENSITY] / arms[arm, BELOW]
