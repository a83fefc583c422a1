"""The thesis's learners earn what they did in 0.2.0, which wrote released_rewards.json."""

import json
from pathlib import Path

import pytest

from abm_bandits import load_scenario
from abm_bandits.studies.execution.blocks import run_block

RELEASED = json.loads(Path(__file__).with_name("released_rewards.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_a_shipped_scenario(name):
    scenario = load_scenario(name, learners=list(RELEASED[name]), days=30, seed=3)
    earned = run_block(scenario, range(2))["reward"]
    for own, released in zip(earned, RELEASED[name].values(), strict=True):
        assert own == pytest.approx(released, rel=1e-12)
