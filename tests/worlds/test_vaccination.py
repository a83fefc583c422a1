"""The worked example, as shipped and as a user's own copy of its file."""

import itertools
import math
import shutil
from pathlib import Path

import mesa
import numpy as np
import pandas as pd
import pytest

from abm_bandits import load_scenario, run_study
from abm_bandits.core.streams import Streams
from abm_bandits.studies.execution import planning
from abm_bandits.worlds import vaccination

TOWN = {"kind": "blocks", "sizes": [5, 4, 6, 5], "within": [0.6], "between": 0.15}
KEYS = {"network": TOWN, "arrivals": 12, "peer_effect": 2.5, "seed": 4}
PUSHES, COSTS = [0, 1.5, 3], [0, 0.15, 0.4]


class Household(mesa.Agent):
    def __init__(self, model, hesitancy, district):
        super().__init__(model)
        self.hesitancy, self.district, self.neighbors, self.nudge = hesitancy, district, [], None

    def leaning(self, extra=0.0):
        return 1 / (1 + math.exp(self.hesitancy - PUSHES[self.nudge] - extra))

    def chance(self):
        around = [other.leaning() for other in self.neighbors if other.nudge is not None]
        return self.leaning(2.5 * sum(around) / len(around) if around else 0)


class Town(mesa.Model):
    def __init__(self, world):
        super().__init__(rng=0)
        rows = zip(world.population.columns["hesitancy"], world.network.cluster, strict=True)
        self.homes = [Household(self, *row) for row in rows]
        for one, other in world.network.pairs():
            self.homes[one].neighbors.append(self.homes[other])
            self.homes[other].neighbors.append(self.homes[one])

    def nudge(self, units, nudges):
        self.agents.set("nudge", None)
        due = [self.homes[unit] for unit in units]
        for home, nudge in zip(due, nudges, strict=True):
            home.nudge = nudge
        return due

    def expected(self, units, nudges):
        return sum(home.chance() - COSTS[home.nudge] for home in self.nudge(units, nudges))


@pytest.mark.parametrize("learner", ["ts-iid", "ts-cm"])
def test_it_equals_plain_mesa_and_its_regret_equals_brute_force(learner):
    model = load_scenario("vaccination", **KEYS).model(learner, run=2)
    town, luck = Town(model.world), Streams.for_runs(4, [2], "outcomes")
    regret = np.zeros(2)
    for _ in range(12):
        model.step()
        units, nudges = model.today.batch.unit, model.today.arms[0]
        due, draws = town.nudge(units, nudges), luck.uniform(np.array([0, 12]))
        took = [draw < home.chance() for home, draw in zip(due, draws, strict=True)]
        assert [model.units[unit].outcome for unit in units] == took
        assert model.reward == pytest.approx(sum(took) - sum(COSTS[nudge] for nudge in nudges))
        plans = {
            plan: town.expected(units, [plan[home.district] for home in due])
            for plan in itertools.product(range(3), repeat=4)
        }
        best = [max(plans[(nudge,) * 4] for nudge in range(3)), max(plans.values())]
        regret += np.array(best) - town.expected(units, nudges)
        assert list(model.regret.values()) == pytest.approx(regret, abs=1e-10)
    assert regret[1] > regret[0] and all(best.proven for best in model.optima.values())


@pytest.mark.parametrize("copied", [False, True])
def test_runs_are_equal_across_blocks_workers_and_mesa(copied, tmp_path, monkeypatch):
    keys = KEYS | {"runs": 5, "days": 15}
    expected = run_study("vaccination", **keys, workers=1)
    file = "vaccination"
    if copied:
        shutil.copy(vaccination.__file__, tmp_path / "my_clinic.py")
        file = tmp_path / "mine.toml"
        file.write_text('[world]\nkind = "my_clinic:Vaccination"', encoding="utf-8")
    scenario = load_scenario(file, **keys, learners=expected.about.learners)
    monkeypatch.setattr(planning, "START_SECONDS", 1e-9)
    for means in ({"block_size": 2, "workers": 1}, {"block_size": 1, "workers": 2}):
        found = run_study(scenario, **means)
        pd.testing.assert_frame_equal(found.runs, expected.runs, check_exact=True)
    for row in expected.runs.query("run == 3 and benchmark == 'c1'").itertuples():
        model = scenario.model(row.learner, 3)
        for _ in range(15):
            model.step()
        assert (model.total_reward, model.regret["c1"]) == (row.reward, row.regret)


def test_the_example_is_short_and_public():
    lines = Path(vaccination.__file__).read_text(encoding="utf-8").splitlines()
    assert len(lines) < 60 and not any("abm_bandits." in line for line in lines)
