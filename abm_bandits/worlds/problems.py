"""What a world tells its learners before the first day."""

from dataclasses import replace
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Floats
from abm_bandits.core.errors import InputError
from abm_bandits.engine.outcomes import Additive, Bernoulli, Outcomes
from abm_bandits.learners.problem import Problem
from abm_bandits.networks.network import Network
from abm_bandits.worlds.arms import Arms


def checked_outcomes(outcomes: Any, arms: Arms) -> Outcomes:
    """What a world's `outcomes()` gave, with a standard deviation for each arm."""
    if isinstance(outcomes, Bernoulli):
        return outcomes
    if not isinstance(outcomes, Additive):
        raise InputError(f"outcomes() must return Bernoulli() or Additive(sd), not {outcomes!r}")
    sd, clip = arms.each("sd", outcomes.sd), outcomes.clip
    shapes, gaussian = ("gaussian", "heavy-tailed", "uniform"), outcomes.shape == "gaussian"
    for holds, rule in (
        (sd.min() >= 0, "an sd of 0 or more"),
        (outcomes.shape in shapes, f"a shape among {', '.join(shapes)}"),
        (0 <= outcomes.correlation <= 1, "a correlation from 0 to 1"),
        (outcomes.freedom > 2, "a freedom above 2"),
        (clip is None or (len(clip) == 2 and clip[0] < clip[1]), "a clip of (low, high)"),
        (clip is None or (gaussian and sd.all()), "gaussian noise with an sd above 0 to clip"),
    ):
        if not holds:
            raise InputError(f"Additive needs {rule}")
    return replace(outcomes, sd=sd)


def make_problem(
    network: Network,
    outcomes: Outcomes,
    gain: Floats,
    offset: Floats,
    prices: Floats | None,
    arrivals: int,
) -> Problem:
    """Learners get outcomes of 0 or 1 where they can price those themselves, and else rewards."""
    shared: dict[str, Any] = {
        "clusters": network.clusters,
        "units": network.units,
        "network": network,
    }
    if isinstance(outcomes, Additive):
        sd, ends = outcomes.sd, outcomes.clip
        if outcomes.correlation:
            # Units of a cluster share part of their noise, so each tells less (thesis eq. 2.32).
            sizes = network.cluster_sizes
            together = max(1.0, sizes @ sizes / network.units * arrivals / network.units)
            sd = sd * np.sqrt(1 + outcomes.correlation * (together - 1))
    elif offset.any():
        sd, ends = np.full(len(gain), 0.5), (0.0, 1.0)  # No outcome of 0 or 1 varies more.
    else:
        return Problem(gain, "bernoulli", prices=prices, **shared)
    bound = None if ends is None else np.outer(ends, gain).max(axis=0) + offset
    return Problem(np.ones(len(gain)), "gaussian", noise_sd=sd * abs(gain), bound=bound, **shared)
