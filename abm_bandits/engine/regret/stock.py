"""The most that a limited stock can earn: a linear-programming bound (Ferreira et al., 2018).

Each item, which is a day or one cluster on a day, may mix its prices and may make no offer. The
expected sales between two restockings must not pass the stock.
"""

import numpy as np

from abm_bandits.core.arrays import ARM, Floats, Ints, compiled


class StockBound:
    """Each day is credited with its bound for an even share of the stock. A period's last day also
    gets what the whole period gains by moving stock between its days."""

    def __init__(self, gain: Floats) -> None:
        self.gain = gain
        self.sales: list[Floats] = []
        self.credited: Floats | float = 0.0

    def today(self, sales: Floats, share: float, closing: bool) -> tuple[Floats, Ints]:
        """Each run's credit, and its items' best prices. `sales` is runs by items by arms."""
        totals, arms = _bound(sales, self.gain, share)
        self.sales.append(sales)
        if closing and len(self.sales) > 1:
            whole = np.concatenate(self.sales, axis=1)
            totals = _bound(whole, self.gain, share * len(self.sales))[0] - self.credited
        self.credited = self.credited + totals
        if closing:
            self.sales, self.credited = [], 0.0
        return totals, arms


@compiled
def _bound(sales: Floats, gain: Floats, stock: float) -> tuple[Floats, Ints]:
    """Minimise the dual over the worth of one unit of stock."""
    runs, items, arms = sales.shape
    totals, best = np.empty(runs), np.zeros((runs, items), ARM)
    for run in range(runs):
        low, high, worth = 0.0, max(gain.max(), 0.0), 0.0
        totals[run], low_value, low_sold, high_value, high_sold = np.inf, 0.0, 0.0, 0.0, 0.0
        for _ in range(200):
            value, sold = 0.0, 0.0
            for item in range(items):
                top, choice = -np.inf, 0
                for arm in range(arms):
                    if (gain[arm] - worth) * sales[run, item, arm] > top:
                        top, choice = (gain[arm] - worth) * sales[run, item, arm], arm
                best[run, item] = choice
                if top > 0:
                    value += gain[choice] * sales[run, item, choice]
                    sold += sales[run, item, choice]
            totals[run] = min(totals[run], value + worth * (stock - sold))
            if sold > stock:
                low, low_value, low_sold = worth, value, sold
            elif worth == 0:
                break
            else:
                high, high_value, high_sold = worth, value, sold
            # The dual is piecewise linear, so try where its tangents at the two ends meet.
            worth = (low_value - high_value) / (low_sold - high_sold)
            if not low < worth < high:
                totals[run] = min(totals[run], low_value + worth * (stock - low_sold))
                break
    return totals, best
