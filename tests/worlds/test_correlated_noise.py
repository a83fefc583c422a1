import numpy as np
import pytest

from abm_bandits import PolicingCity


def test_learners_are_told_the_variance_of_a_days_total():
    city = PolicingCity("fixed", rng=0, correlation=0.6)
    totals = []
    for _ in range(4000):
        city.step()
        totals.append(city.reward)
    told = city.world.problem.noise_sd[0] ** 2 * city.network.units
    assert np.var(totals) == pytest.approx(told, rel=0.08)
