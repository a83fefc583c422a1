"""A learner reaches nothing of the truth that it has not declared a need for."""

import gc
from dataclasses import replace

import numpy as np
import pytest

from abm_bandits import BlockLearner, Learner, Network, load_scenario, run_study


def reachable(*roots):
    found, queue = {}, list(roots)
    while queue:
        item = queue.pop()
        if id(item) not in found and not callable(item):
            found[id(item)] = item
            queue += gc.get_referents(item)
    return found.values()


@pytest.mark.parametrize("hold_days", [1, 2])
@pytest.mark.parametrize("links", [False, True])
@pytest.mark.parametrize("base", [BlockLearner, Learner])
def test_what_a_learner_can_reach(base, links, hold_days):
    seen = []

    class Spy(base):
        needs_links = links

        def choose(self, day):
            seen.extend(item for item in reachable(self, day) if isinstance(item, Network))
            assert self.problem.bound is None
            return np.zeros(len(day), int)

        def update(self, day, arms, outcomes):
            self.choose(day)

    network = load_scenario("policing-toy").world().network
    network = replace(network, columns={"baseline": np.arange(10.0)}, seed=5)
    keys = {"network": network, "hold_days": hold_days, "runs": 2, "days": 3, "workers": 1}
    run_study("policing-toy", learners=[Spy], **keys)
    assert bool(seen) == links
    assert all((own.columns, own.seed, own.links) == ({}, 0, network.links) for own in seen)


def test_the_results_say_who_was_given_the_bound():
    class Asking(Learner):
        needs_bound = True

        def choose(self, day):
            return int(self.problem.bound[0] > 0)

        def update(self, day, arms, outcomes):
            pass

    told = {"learners.told.use": "npts-g1", "learners.told.bound": 5}
    keys = {"learners": ["ts-cm", "npts-cm", Asking, "told"], "runs": 1, "days": 2}
    [note] = run_study("policing-switching", told, **keys).about.notes
    assert "true means and noise: npts-cm, Asking." in note
    assert not run_study("hawker", learners="npts-cm", runs=1, days=2).about.notes
