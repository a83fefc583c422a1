import copy
import pickle

import pytest

from abm_bandits import HawkerMarket


@pytest.mark.parametrize(
    "twin_of", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_copy_of_a_copy_has_its_agents_on_its_own_grid(twin_of):
    twin = twin_of(twin_of(HawkerMarket(rng=1)))
    for buyer in twin.buyers:
        assert buyer.cell is twin.grid[buyer.cell.coordinate]
        assert buyer in buyer.cell.agents
