"""What is kept in the same way of a lone seller and of rivals. `blocks.Block` lists the keys."""

from collections.abc import Mapping

import numpy as np

from abm_bandits.core.arrays import Array, Ints


def mark_curves(
    block: dict[str, Array], point: int, points: int, found: Mapping[str, Array]
) -> None:
    """Fill in one point of these curves. A curve is NaN wherever it was not recorded."""
    for name, values in found.items():
        if (key := f"curve:{name}") not in block:
            rows, runs = np.shape(found["reward"])
            block[key] = np.full((rows, points, runs), np.nan, np.float32)
        block[key][:, point] = values


def count_settled(late: Ints, comparable: bool) -> Ints:
    """`count:settled`, from the last days' pulls by learner, run, cluster and arm.

    It has no clusters if they are not `comparable`, as those of different networks are not.
    """
    commonest = (late.argmax(axis=3)[..., None] == np.arange(late.shape[3])) & (late > 0)
    return commonest.sum(axis=1)[:, : None if comparable else 0]
