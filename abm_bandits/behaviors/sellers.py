"""Sellers with other aims than revenue."""

from abm_bandits.agents.controllers import Seller


class ProfitSeller(Seller, vectorized=True):
    """Pays for each item sold, so learners and benchmarks maximise profit.

    A scenario sets the cost with `seller_options = {unit_cost = 8}`.
    """

    unit_cost = 6.0

    def margin(self, price: float) -> float:
        return price - self.unit_cost
