"""Any number of rewards as a few weighted values, or atoms.

Equal rewards merge into one atom, which is exact. Past `keep` distinct values, one that holds
under 1/`keep` of the rewards' scatter joins the bulk. The bulk stands as the three atoms of its
Gauss quadrature, which have its first five moments. A mean under Dirichlet or multinomial weights
depends on the rewards only through their moments, so that mean keeps its first five moments too,
and every value large enough to shape the tails stays as it is.
"""

import math
from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import (
    Array,
    Floats,
    Ints,
    Record,
    Records,
    compiled,
    inlined,
    record_type,
)
from abm_bandits.learners.tally import add_one, new_tally, scatter

ATOM = record_type("value", "weight")
"""An arm's atoms are its fake reward, then the kept values, then the bulk's."""
SUMMARY = record_type("bulk_origin", bulk_powers=(np.float64, 6), kept_end=np.int64, atoms=np.int64)
"""`bulk_powers[n]` sums the bulk's distances from `bulk_origin` to the power n. `kept_end` is where
the kept atoms end, and `atoms` where all do."""
SPARE_ATOMS = 5
"""Room for the fake reward, for one value too many, and for the bulk's three."""


class Summaries(NamedTuple):
    """The first two axes of each array are the memory and the arm."""

    tally: Records
    summary: Records
    atoms: Records


def new_summaries(memories: int, arms: int, keep: int, fake: Floats | None = None) -> Summaries:
    """Empty summaries. With `fake`, each starts with that reward, whose weight stays exact."""
    summary = np.zeros((memories, arms), SUMMARY)
    summary["kept_end"] = summary["atoms"] = 1
    atoms = np.zeros((memories, arms, keep + SPARE_ATOMS), ATOM)
    if fake is not None:
        atoms["value"][..., 0], atoms["weight"][..., 0] = fake, 1
    return Summaries(new_tally(memories, arms), summary, atoms)


@compiled
def add_rewards(summaries: Summaries, memory_start: Ints, arms: Ints, rewards: Floats) -> None:
    touched = np.zeros(summaries.tally.shape[1], np.bool_)
    for memory in range(len(summaries.tally)):
        first, last = memory_start[memory], memory_start[memory + 1]
        _add_to_memory(summaries, memory, arms[first:last], rewards[first:last], touched)


@inlined
def _add_to_memory(
    summaries: Summaries, memory: int, arms: Ints, rewards: Floats, touched: Array
) -> None:
    tally, summary = summaries.tally[memory], summaries.summary[memory]
    atoms = summaries.atoms[memory]
    keep = atoms.shape[1] - SPARE_ATOMS
    for i in range(len(arms)):
        arm, reward = arms[i], rewards[i]
        touched[arm] = True
        add_one(tally[arm], reward)
        if has_bulk(summary[arm]) and _share(tally[arm], reward) * keep < 1:
            _absorb(summary[arm], reward, 1.0)
        else:
            _keep(tally[arm], summary[arm], atoms[arm], reward, keep)
    for arm in range(len(touched)):
        if touched[arm] and has_bulk(summary[arm]):
            _absorb_small(tally[arm], summary[arm], atoms[arm], keep, False)
            _place_bulk(summary[arm], atoms[arm])
        touched[arm] = False


@inlined
def has_bulk(summary: Record) -> bool:
    return summary.bulk_powers[0] > 0


@inlined
def _share(tally: Record, value: float) -> float:
    return (value - tally.total / tally.count) ** 2 / scatter(tally)


@inlined
def _absorb(summary: Record, value: float, weight: float) -> None:
    if not has_bulk(summary):
        summary.bulk_origin = value
    distance = value - summary.bulk_origin
    for power in range(len(summary.bulk_powers)):
        summary.bulk_powers[power] += weight
        weight *= distance


@inlined
def _keep(tally: Record, summary: Record, atoms: Records, value: float, keep: int) -> None:
    end = summary.kept_end
    for i in range(1, end):
        if atoms[i].value == value:
            atoms[i].weight += 1
            return
    atoms[end].value, atoms[end].weight = value, 1.0
    summary.kept_end = summary.atoms = end + 1
    if end > keep:
        _absorb_small(tally, summary, atoms, keep, True)


@inlined
def _absorb_small(tally: Record, summary: Record, atoms: Records, keep: int, full: bool) -> None:
    """Move kept values of a small share to the bulk. Of over `keep` values, one at least is."""
    end = 1
    for i in range(1, summary.kept_end):
        value, weight = atoms[i].value, atoms[i].weight
        if weight * _share(tally, value) * keep < 1 or (full and end > keep):
            _absorb(summary, value, weight)
        else:
            atoms[end].value, atoms[end].weight = value, weight
            end += 1
    summary.kept_end = end


@inlined
def _place_bulk(summary: Record, atoms: Records) -> None:
    """Write the bulk's atoms: the roots of its third orthogonal polynomial."""
    powers = summary.bulk_powers
    count = powers[0]
    s, r2, r3 = powers[1] / count, powers[2] / count, powers[3] / count
    r4, r5 = powers[4] / count, powers[5] / count
    variance = max(r2 - s * s, 0.0)
    sd = math.sqrt(variance)
    m3 = (r3 - 3 * s * r2 + 2 * s**3) / sd**3
    m4 = (r4 - 4 * s * r3 + 6 * s * s * r2 - 3 * s**4) / sd**4
    m5 = (r5 - 5 * s * r4 + 10 * s * s * r3 - 10 * s**3 * r2 + 4 * s**5) / sd**5
    norm = m4 - m3 * m3 - 1
    if not variance > 1e-12 * r2:
        placed, roots, m3, norm = 1, (0.0, 0.0, 0.0), 0.0, np.inf
    elif norm < 1e-8 * m4:
        half = math.sqrt(m3 * m3 / 4 + 1)
        placed, roots, norm = 2, (m3 / 2 - half, m3 / 2 + half, 0.0), np.inf
    else:
        centre = (m5 - 2 * m3 * m4 + m3**3) / norm
        placed, roots = 3, _cubic_roots(-m3 - centre, centre * m3 - 1 - norm, centre)
    for i in range(placed):
        x, atom = roots[i], atoms[summary.kept_end + i]
        atom.value = summary.bulk_origin + s + sd * x
        atom.weight = count / (1 + x * x + (x * x - m3 * x - 1) ** 2 / norm)
    summary.atoms = summary.kept_end + placed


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
