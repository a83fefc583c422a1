import numpy as np
import pytest

from abm_bandits import HawkerMarket
from abm_bandits.engine.regret import climbing


@pytest.mark.parametrize("gamma", [0.3, 1.0, 3.0])
def test_asking_clusters_together_changes_no_step_of_a_climb(gamma, monkeypatch):
    city = {"kind": "city", "size": 3000, "grid": 12, "road": 0.02, "link_scale": 0.4}
    model = HawkerMarket(rng=0, network=city, gamma=gamma)
    benchmarks, network = model.simulation.benchmarks, model.world.network
    worth = np.random.default_rng(0).uniform(0, 100, (network.clusters, model.world.arms))
    question = (benchmarks.responses, benchmarks.with_everyone().batch, worth)
    together = climbing.climb(*question)
    monkeypatch.setattr(climbing, "ANSWERS_AT_ONCE", 0)
    assert np.array_equal(together, climbing.climb(*question))
    assert not np.array_equal(together[0][0], worth.argmax(axis=1))
