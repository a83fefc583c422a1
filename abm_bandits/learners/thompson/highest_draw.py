"""Each arm's chance of having the highest draw, where all the draws are nearly Gaussian.

A Cornish-Fisher polynomial maps each draw to a standard normal, and Simpson's rule integrates
density times the others' distribution functions. A chance is off by at most the sum of the errors
in those functions. Where that sum could pass `MAX_ERROR`, `win_chances` declines, and the caller
draws literally.
"""

import math

import numpy as np

from abm_bandits.core.arrays import (
    Array,
    Floats,
    Record,
    Records,
    helper,
    in_place,
    inlined,
    record_type,
)

DRAW = record_type("mean", "sd", "skew", "kurtosis", "size", "top", "below", "density")
"""An arm's draw. `size` is how many values it is a weighted mean of, or infinity if it is no such
mean. The last three fields are room for the work here."""
MAX_ERROR = 0.0007
"""It limits an estimate, so it leaves a margin under the 0.001 that a chance may be off."""
MAX_SKEW, MAX_KURTOSIS = 0.3, 0.25
"""Past these, the polynomial is not trusted."""
_REACH, _SKEW_REACH, _HEAVY_REACH = 5.0, 4, 6
"""How far a draw can go, in standard deviations: always, for each unit of skew, and with heavy
tails. A Gaussian passes the first less than once in three million draws."""
_STEP = 0.7
"""Simpson's step, in standard deviations. The error that it leaves shows in the chances' sum."""

_LIMIT, _PER_UNIT = 8.0, 128
_Z = np.linspace(-_LIMIT, _LIMIT, int(2 * _LIMIT * _PER_UNIT) + 1)
_CDF = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _Z])
_PDF = np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi)


@in_place
def find_contenders(arms: Records, contends: Array) -> float:
    """Mark the arms that can win, and return the level that the winner is all but sure to pass.

    `arms` has a `DRAW` for each arm, filled up to its size.
    """
    floor = -np.inf
    for arm in range(len(arms)):
        draw = arms[arm]
        # A skewed draw has a tail like an exponential's, which needs the longer reach.
        skew = draw.skew if draw.sd > 0 else 0.0
        draw.top = draw.mean + draw.sd * (_REACH + _SKEW_REACH * max(skew, 0.0))
        bottom = draw.mean - draw.sd * (_REACH + _SKEW_REACH * max(-skew, 0.0))
        if not draw.kurtosis <= MAX_KURTOSIS and draw.sd > 0:
            draw.top += _HEAVY_REACH * draw.sd
            bottom -= _HEAVY_REACH * draw.sd
        if bottom > floor:
            floor = bottom
    for arm in range(len(arms)):
        contends[arm] = not arms[arm].top < floor - 1e-9 * abs(floor)
    return floor


@in_place
def win_chances(arms: Records, contends: Array, floor: float, chances: Floats) -> bool:
    """Fill `chances`, or return False if a contender is too far from Gaussian."""
    contenders = 0
    for arm in range(len(arms)):
        chances[arm], contenders = contends[arm], contenders + contends[arm]
    if contenders == 1:
        return True
    for arm in range(len(arms)):
        regular = abs(arms[arm].skew) <= MAX_SKEW and abs(arms[arm].kurtosis) <= MAX_KURTOSIS
        if contends[arm] and not (regular and arms[arm].sd > 1e-9 * abs(arms[arm].mean)):
            return False
    for arm in range(len(arms)):
        chances[arm] = 0.0
    x, carried = floor, 0.0
    # The highest of many draws varies less than any one of them.
    stride = _STEP / math.sqrt(max(1.0, math.log2(contenders) / 2))
    while True:
        # Step by the narrowest arm not yet passed, since widths can differ a hundredfold.
        step = np.inf
        for arm in range(len(arms)):
            if contends[arm] and arms[arm].top > x:
                step = min(step, stride * arms[arm].sd)
        if step == np.inf:
            break
        _add_point(arms, contends, x, carried + step / 6, chances)
        _add_point(arms, contends, x + step / 2, 4 * step / 6, chances)
        x, carried = x + step, step / 6
    total = 0.0
    for chance in chances:
        total += chance
    error = abs(total - 1)
    for arm in range(len(arms)):
        chances[arm] /= total
        if contends[arm]:
            error += _shape_error(arms[arm], chances[arm])
    return bool(error < MAX_ERROR)


@inlined
def _shape_error(draw: Record, chance: float) -> float:
    """How far the terms that the polynomial leaves out can move a chance.

    They grow with the weight of the draw's largest values. Its kurtosis shows that weight, once
    the 12 / size that a weighted mean loses is put back. An arm that hardly ever wins or loses
    meets its rivals only in a tail, where errors are small. The constants are measured, in
    tests/learners/thompson/test_shortcuts.py.
    """
    weight = abs(draw.kurtosis) + 12 / draw.size
    exposed = min(1.0, 0.02 + 4 * math.sqrt(abs(chance * (1 - chance))))
    return 0.02 * weight * math.sqrt(weight) * exposed


@helper
def _add_point(arms: Records, contends: Array, x: float, weight: float, chances: Floats) -> None:
    all_below = 1.0
    for arm in range(len(arms)):
        draw = arms[arm]
        draw.below, draw.density = 1.0, 0.0
        if not contends[arm] or x > draw.top:
            continue
        u = (x - draw.mean) / draw.sd
        skew, kurtosis = draw.skew / 6, draw.kurtosis / 24
        linear, cubic = 1 + 3 * kurtosis - 7 * skew * skew, 4 * skew * skew - kurtosis
        z = skew + u * (linear + u * (cubic * u - skew))
        slope = max(linear + u * (3 * cubic * u - 2 * skew), 0.0)
        place = (min(max(z, -_LIMIT), _LIMIT - 0.1) + _LIMIT) * _PER_UNIT
        i = int(place)
        draw.below = _CDF[i] + (place - i) * (_CDF[i + 1] - _CDF[i])
        density = _PDF[i] + (place - i) * (_PDF[i + 1] - _PDF[i])
        draw.density = density * slope / draw.sd
        all_below *= draw.below
    for arm in range(len(arms)):
        chances[arm] += weight * all_below * arms[arm].density / arms[arm].below
