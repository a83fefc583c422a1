"""Compiled draws are NumPy's own, and leave a generator where NumPy would."""

import gc
import weakref

import numba
import numpy as np
import pytest
from numpy.random import MT19937, PCG64, SFC64, Generator

from abm_bandits.core.draws import records_of
from abm_bandits.core.streams import Streams

LAWS = {
    "random": [()],
    "standard_normal": [()],
    "standard_exponential": [()],
    "standard_gamma": [(shape,) for shape in (0.3, 1.0, 1.01, 2.5, 40.0, 3e4, 1e9, 1e15)],
    "standard_t": [(1.5,), (30.0,)],
    "binomial": [(5, 0.3), (2000, 0.6)],
}


@numba.njit
def draw(law, generators, count, first=0.0, second=0.0):
    rng, draws = generators[0], np.empty(count)
    for i in range(count):
        if law == 0:
            draws[i] = rng.random()
        elif law == 1:
            draws[i] = rng.standard_normal()
        elif law == 2:
            draws[i] = rng.standard_exponential()
        elif law == 3:
            draws[i] = rng.standard_gamma(first)
        elif law == 4:
            draws[i] = rng.standard_t(first)
        else:
            draws[i] = rng.binomial(int(first), second)
    return draws


@pytest.mark.parametrize("bits", [SFC64, PCG64, MT19937])
@pytest.mark.parametrize("law", LAWS)
def test_each_law_gives_the_draws_of_numpy(law, bits):
    ours, numpys = Generator(bits(3)), Generator(bits(3))
    for given in LAWS[law]:
        parameters = [*map(float, given), 0.0, 0.0][:2]
        drawn = draw(list(LAWS).index(law), records_of([ours]), 200_000, *parameters)
        # A processor that fuses a product with a sum can round NumPy's last bit otherwise.
        np.testing.assert_allclose(drawn, getattr(numpys, law)(*given, size=200_000), rtol=1e-12)
        assert ours.random() == numpys.random()


@pytest.mark.parametrize("bits", [SFC64, PCG64, MT19937])
def test_each_run_fills_its_slice_from_its_own_generator(bits):
    sizes, streams = [5, 0, 301], Streams(Generator(bits(seed)) for seed in range(3))
    twins = [Generator(bits(seed)) for seed in range(3)]
    for _ in range(2):
        expected = np.concatenate([rng.random(n) for rng, n in zip(twins, sizes, strict=True)])
        assert np.array_equal(streams.uniform(np.cumsum([0, *sizes])), expected)


def test_the_usual_generator_is_stepped_in_place():
    assert records_of([Generator(SFC64(0)), Generator(PCG64(0))])["sfc"].tolist() == [1, 0]


def test_records_keep_their_generators_alive():
    class Watched(Generator):
        pass

    rng = Watched(SFC64(5))
    records, watch = records_of([rng])[:1], weakref.ref(rng)
    del rng
    gc.collect()
    assert watch() is not None
    assert np.array_equal(draw(0, records, 3, 0.0, 0.0), Generator(SFC64(5)).random(3))
