from dataclasses import replace

import numpy as np
import pytest

from abm_bandits.networks.editable import EditableLinks
from abm_bandits.networks.generate.generators import City
from abm_bandits.networks.network import Network
from abm_bandits.networks.places import Places, pair_draw

RULES = [(0, 0.6, 0.2, 0.3), (0.02, 0.6, 0.2, 0.3), (0, 1, 1e150, 0), (0, 1, 1e150, 50)]


@pytest.mark.parametrize("share", [0.05, 1])
@pytest.mark.parametrize("rule", RULES)
def test_links_by_distance_equal_those_of_trying_every_pair(rule, share):
    low, high, scale, reach = rule = tuple(map(float, rule))
    places, rng = Places(replace(City(size=90).build(), link_rule=rule)), np.random.default_rng(0)
    position = rng.uniform(-1, 1, (2, 120, 2)).round(1)
    exists = rng.random((2, 120)) < 0.9
    run, unit = np.nonzero(exists & (rng.random((2, 120)) < share))
    expected = []
    for own, me in zip(run, unit, strict=True):
        for other in np.flatnonzero(exists[own]):
            square = ((position[own, me] - position[own, other]) ** 2).sum()
            chance = low + (square <= reach * reach) * (high - low) * np.exp(-square / scale**2)
            if other != me and pair_draw(places._key, *sorted((me, other))) < chance:
                expected.append([own, me, other])
    assert sorted(places.links(position, exists, run, unit).tolist()) == expected


@pytest.mark.parametrize("directed", [False, True])
def test_isolating_units_clears_their_rows_and_columns(directed):
    rng = np.random.default_rng(0)
    drawn = rng.random((30, 30)) < 0.3
    pairs = np.argwhere(drawn & ~np.eye(30, dtype=bool) if directed else np.triu(drawn, 1))
    network = Network.from_links(pairs, [0] * 30, weight=rng.random(len(pairs)), directed=directed)
    links, gone = EditableLinks(network, 3), {0: [1, 2, 29], 1: [], 2: [0]}
    links.isolate(np.array([0, 0, 0, 2]), np.array([1, 2, 29, 0]))
    for run, units in gone.items():
        expected = network.matrix().toarray()
        expected[units], expected[:, units] = 0, 0
        start, neighbor, weight = links.as_arrays(run, 30)
        found = replace(network, start=start, neighbor=neighbor, weight=weight)
        assert np.array_equal(found.matrix().toarray(), expected)
