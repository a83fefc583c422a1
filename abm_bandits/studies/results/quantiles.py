"""Means and quantiles over the runs, for more runs than memory holds."""

import warnings
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array, Floats, offsets

QUANTILES = {"q05": 0.05, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q95": 0.95}
SLAB_VALUES = 1_000_000
SPOOL_BYTES = 64_000_000


def over_runs(parts: Iterable[Array]) -> dict[str, Floats]:
    """Statistics along the last axis of arrays that join along it, flat, leaving out NaN.

    Each part is read once, into a file if they are large. Whole rows are then read back a slab at
    a time, so the result does not depend on where the parts were cut.
    """
    widths, rows = [], 0
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        for part in parts:
            rows = part.size // part.shape[-1]
            widths.append(part.shape[-1])
            spool.write(np.ascontiguousarray(part, np.float32).data.cast("B"))
        starts = offsets(np.array(widths)).tolist()
        step, slabs = max(1, SLAB_VALUES // starts[-1]), []
        for first in range(0, rows, step):
            slab = np.empty((min(step, rows - first), starts[-1]), np.float32)
            for start, width in zip(starts, widths, strict=False):
                spool.seek(4 * (rows * start + first * width))
                piece = np.frombuffer(spool.read(4 * len(slab) * width), np.float32)
                slab[:, start : start + width] = piece.reshape(-1, width)
            slabs.append(_statistics(slab))
    return {name: np.concatenate([slab[name] for slab in slabs]) for name in slabs[0]}


def _statistics(slab: Array) -> dict[str, Array]:
    slab.sort(axis=1)  # NumPy finds the quantiles of sorted rows twice as fast.
    values, count = slab.astype(float), np.count_nonzero(~np.isnan(slab), axis=1)
    # The quantiles that leave out NaN go row by row, at many times the cost.
    quantile: Any = np.quantile if count.min() == slab.shape[1] else np.nanquantile
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Too few values.
        return {
            "runs": count,
            "mean": np.nanmean(values, axis=1),
            "se": np.nanstd(values, axis=1, ddof=1) / np.sqrt(count),
            **dict(zip(QUANTILES, quantile(values, [*QUANTILES.values()], axis=1), strict=True)),
        }
