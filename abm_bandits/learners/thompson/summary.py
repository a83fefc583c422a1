"""A history of any length as a few weighted values, or atoms.

Equal rewards merge into one atom, which is exact. Past `keep` distinct values, one that holds
under 1/`keep` of the history's scatter joins the bulk. The bulk stands as the three atoms of its
Gauss quadrature, which have its first five moments. A mean under Dirichlet or multinomial weights
depends on a history only through its moments, so that mean keeps its first five moments too, and
every value large enough to shape the tails stays as it is.
"""

import math

import numpy as np

from abm_bandits.core.arrays import Floats, Ints, compiled, inlined
from abm_bandits.learners.tally import COUNT, TOTAL, add_one, new_tally, scatter

# Fields after a tally's four. Atoms are (value, weight) pairs: the fake reward, the kept, the bulk.
ATOM_COUNT, KEPT_END, BULK_ORIGIN, BULK_POWERS, ATOMS = 4, 5, 6, 7, 13


def new_summary(memories: int, arms: int, keep: int, fake: Floats | None = None) -> Floats:
    """Empty summaries. With `fake`, each starts with that reward, whose weight stays exact."""
    summary = new_tally(memories, arms, ATOMS + 2 * (keep + 5))
    summary[..., [ATOM_COUNT, KEPT_END]] = 1
    if fake is not None:
        summary[..., ATOMS] = fake
        summary[..., ATOMS + 1] = 1
    return summary


@compiled
def add_rewards(summary: Floats, memory_start: Ints, arms: Ints, rewards: Floats) -> None:
    keep = (summary.shape[2] - ATOMS) // 2 - 5
    touched = np.zeros(summary.shape[1], np.bool_)
    for memory in range(len(summary)):
        for i in range(memory_start[memory], memory_start[memory + 1]):
            arm, reward = arms[i], rewards[i]
            touched[arm] = True
            add_one(summary, memory, arm, reward)
            has_bulk = summary[memory, arm, BULK_POWERS] > 0
            if has_bulk and _share(summary, memory, arm, reward) * keep < 1:
                _absorb(summary, memory, arm, reward, 1.0)
            else:
                _keep(summary, memory, arm, reward, keep)
        for arm in range(len(touched)):
            if touched[arm] and summary[memory, arm, BULK_POWERS] > 0:
                _absorb_small(summary, memory, arm, keep, False)
                _place_bulk(summary, memory, arm)
            touched[arm] = False


@inlined
def _share(summary: Floats, memory: int, arm: int, value: float) -> float:
    mean = summary[memory, arm, TOTAL] / summary[memory, arm, COUNT]
    return (value - mean) ** 2 / scatter(summary, memory, arm)


@inlined
def _absorb(summary: Floats, memory: int, arm: int, value: float, weight: float) -> None:
    if summary[memory, arm, BULK_POWERS] == 0:
        summary[memory, arm, BULK_ORIGIN] = value
    distance = value - summary[memory, arm, BULK_ORIGIN]
    for power in range(6):
        summary[memory, arm, BULK_POWERS + power] += weight
        weight *= distance


@compiled
def _keep(summary: Floats, memory: int, arm: int, value: float, keep: int) -> None:
    end = int(summary[memory, arm, KEPT_END])
    for atom in range(1, end):
        if summary[memory, arm, ATOMS + 2 * atom] == value:
            summary[memory, arm, ATOMS + 2 * atom + 1] += 1
            return
    summary[memory, arm, ATOMS + 2 * end] = value
    summary[memory, arm, ATOMS + 2 * end + 1] = 1
    summary[memory, arm, KEPT_END] = summary[memory, arm, ATOM_COUNT] = end + 1
    if end > keep:
        _absorb_small(summary, memory, arm, keep, True)


@inlined
def _absorb_small(summary: Floats, memory: int, arm: int, keep: int, full: bool) -> None:
    """Move kept values of a small share to the bulk. Of over `keep` values, one at least is."""
    end = 1
    for atom in range(1, int(summary[memory, arm, KEPT_END])):
        value = summary[memory, arm, ATOMS + 2 * atom]
        weight = summary[memory, arm, ATOMS + 2 * atom + 1]
        if weight * _share(summary, memory, arm, value) * keep < 1 or (full and end > keep):
            _absorb(summary, memory, arm, value, weight)
        else:
            summary[memory, arm, ATOMS + 2 * end] = value
            summary[memory, arm, ATOMS + 2 * end + 1] = weight
            end += 1
    summary[memory, arm, KEPT_END] = end


@inlined
def _place_bulk(summary: Floats, memory: int, arm: int) -> None:
    """Write the bulk's atoms: the roots of its third orthogonal polynomial."""
    count = summary[memory, arm, BULK_POWERS]
    s = summary[memory, arm, BULK_POWERS + 1] / count
    r2 = summary[memory, arm, BULK_POWERS + 2] / count
    r3 = summary[memory, arm, BULK_POWERS + 3] / count
    r4 = summary[memory, arm, BULK_POWERS + 4] / count
    r5 = summary[memory, arm, BULK_POWERS + 5] / count
    variance = max(r2 - s * s, 0.0)
    sd = math.sqrt(variance)
    m3 = (r3 - 3 * s * r2 + 2 * s**3) / sd**3
    m4 = (r4 - 4 * s * r3 + 6 * s * s * r2 - 3 * s**4) / sd**4
    m5 = (r5 - 5 * s * r4 + 10 * s * s * r3 - 10 * s**3 * r2 + 4 * s**5) / sd**5
    norm = m4 - m3 * m3 - 1
    if not variance > 1e-12 * r2:
        atoms, roots, m3, norm = 1, (0.0, 0.0, 0.0), 0.0, np.inf
    elif norm < 1e-8 * m4:
        half = math.sqrt(m3 * m3 / 4 + 1)
        atoms, roots, norm = 2, (m3 / 2 - half, m3 / 2 + half, 0.0), np.inf
    else:
        centre = (m5 - 2 * m3 * m4 + m3**3) / norm
        atoms, roots = 3, _cubic_roots(-m3 - centre, centre * m3 - 1 - norm, centre)
    end = int(summary[memory, arm, KEPT_END])
    for atom in range(atoms):
        x = roots[atom]
        weight = count / (1 + x * x + (x * x - m3 * x - 1) ** 2 / norm)
        summary[memory, arm, ATOMS + 2 * (end + atom)] = (
            summary[memory, arm, BULK_ORIGIN] + s + sd * x
        )
        summary[memory, arm, ATOMS + 2 * (end + atom) + 1] = weight
    summary[memory, arm, ATOM_COUNT] = end + atoms


@compiled
def _cubic_roots(a: float, b: float, c: float) -> tuple[float, float, float]:
    """The three real roots of x^3 + a x^2 + b x + c, by Viete's formula."""
    radius = math.sqrt(a * a - 3 * b) / 3
    cosine = -(2 * a**3 - 9 * a * b + 27 * c) / (54 * radius**3)
    along = math.cos(math.acos(min(max(cosine, -1.0), 1.0)) / 3)
    across = math.sqrt(3 * (1 - along * along))
    return (
        2 * radius * along - a / 3,
        radius * (across - along) - a / 3,
        radius * (-across - along) - a / 3,
    )
