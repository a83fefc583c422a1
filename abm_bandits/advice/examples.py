"""A made-up sales log, for the manual and the notebook. No real seller is behind it."""

import numpy as np
import pandas as pd

PRICES = np.array([10, 12, 15])
DAILY_UNITS = {"Station": (60, 56, 52), "Market": (80, 58, 34), "Pier": (40, 31, 18)}
"""What each stall truly sells on an ordinary weekday at each price."""


def made_up_log(days: int = 84, seed: int = 1) -> pd.DataFrame:
    """Three stalls whose weekends are twice as busy.

    Station and Market try prices at random. Pier charges 15 at weekends only, although 15 is its
    worst price on any day.

    >>> made_up_log(2).columns.tolist()
    ['day', 'location', 'price', 'units']
    """
    rng, dates = np.random.default_rng(seed), pd.date_range("2025-03-03", periods=days)
    weekend, parts = dates.day_of_week >= 5, []
    for name, usual in DAILY_UNITS.items():
        arm = 2 * weekend if name == "Pier" else rng.integers(3, size=days)
        mean = np.array(usual)[arm] * (1 + weekend) * rng.gamma(40, 1 / 40, days)
        columns = {"location": name, "price": PRICES[arm], "units": rng.poisson(mean)}
        parts.append(pd.DataFrame({"day": dates, **columns}))
    return pd.concat(parts).sort_values("day", kind="stable", ignore_index=True)
