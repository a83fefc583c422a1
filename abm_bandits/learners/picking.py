"""Picking an arm at random, from a set of winners or by given chances."""

from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import ARM, Array, Floats, Ints, fill, helper, in_place, inlined
from abm_bandits.core.streams import Streams, below

TIE = 1e-12
"""Numbers this close, relative to their size, differ only by rounding."""
RARE = 0.2
"""Where all arms but one share less than this chance, picks jump between the exceptions."""


def highest(scores: Floats) -> Array:
    """Which arms of each row have the highest score."""
    best = scores.max(axis=1, keepdims=True)
    return scores >= best * (1 - TIE * np.sign(best))


def pick_highest(scores: Floats, allowed: Array | bool, run_start: Ints, streams: Streams) -> Ints:
    """Each row's allowed arm of the highest score. Each row breaks its own ties."""
    luck = streams.uniform(run_start * scores.shape[1]).reshape(scores.shape)
    return ((highest(scores) & allowed) * (1 + luck)).argmax(axis=1).astype(ARM)


def uniform_chances(winners: Array, wanted: Ints) -> Floats:
    """The chances with which `pick_winners` picks."""
    return np.repeat(winners / winners.sum(axis=1, keepdims=True), wanted, axis=0)


def pick_winners(winners: Array, wanted: Ints, generators: Any) -> Ints:
    """For each memory, `wanted` independent uniform picks among its row of `winners`."""
    choices = np.empty(wanted.sum(), ARM)
    _pick_winners(winners, wanted, generators, np.empty(winners.shape[1], ARM), choices)
    return choices


@in_place
def _pick_winners(
    winners: Array, wanted: Ints, generators: Any, listed: Ints, choices: Ints
) -> None:
    per_run, done = len(wanted) // len(generators), 0
    for memory in range(len(wanted)):
        count, own = 0, choices[done : done + wanted[memory]]
        for arm in range(len(listed)):
            listed[count] = arm
            count += winners[memory, arm]
        if count == 1:
            fill(own, listed[0])
        else:
            rng = generators[memory // per_run]
            for i in range(len(own)):
                own[i] = listed[below(rng, count)]
        done += len(own)


@helper
def pick_by_chance(chances: Floats, rng: Generator, choices: Ints) -> None:
    """Fill `choices` with independent picks. This overwrites `chances`."""
    likeliest = 0
    for arm in range(len(chances)):
        likeliest = arm if chances[arm] > chances[likeliest] else likeliest
    rest = 1 - chances[likeliest]
    if rest < RARE:
        # A draw for each exception costs less than a draw for every unit.
        fill(choices, likeliest)
        chances[likeliest] = 0.0
        rate = -np.log1p(-rest)
        place = np.floor(rng.standard_exponential() / rate) if rest > 0 else np.inf
        while place < len(choices):
            choices[int(place)] = _locate(chances, rng.random() * rest)
            place += 1 + np.floor(rng.standard_exponential() / rate)
    else:
        for i in range(len(choices)):
            choices[i] = _locate(chances, rng.random())


@inlined
def _locate(chances: Floats, point: float) -> int:
    arm = 0
    for k in range(len(chances) - 1):
        point -= chances[k]
        arm += point >= 0
    return arm
