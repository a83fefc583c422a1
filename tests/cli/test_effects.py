import json
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

from abm_bandits import run_study
from abm_bandits.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return command


def test_effects_are_pythons(command):
    results = run_study("hawker", {"network.size": 90}, learners="uniform-c1", runs=1, days=30)
    results.history("uniform-c1").to_csv("log.csv", index=False)
    nx.write_graphml(results.scenario.world().network.graph(), "city.graphml")
    found = json.loads(command("effects log.csv --network city.graphml --scope c1 --json"))
    wanted = results.effects("uniform-c1").revenue.contrasts.low.tolist()
    assert [row["low"] for row in found["revenue_contrasts"]] == pytest.approx(wanted)
    assert "--network" in command("effects log.csv --clusters 3", status=2)


def test_a_plain_trial_is_written_once(command):
    trial = pd.DataFrame({"Group": ["=old", "new"] * 50, "outcome": [1, 4, 3, 6] * 25})
    trial.to_csv("trial.csv", index=False)
    assert "give --chances" in command("effects trial.csv", status=2)
    line = "effects trial.csv --chances =old=0.5,new=0.5 --columns arm=Group --out found"
    assert "new gives 3.00 more outcome" in command(line)
    assert pd.read_csv("found/means.csv").arm_name.tolist() == ["'=old", "new"]
    assert Path("found/contrasts.pdf").read_bytes().startswith(b"%PDF")
    assert Path("found/split.csv").exists() and not Path("found/split.pdf").exists()  # It is blank.
    assert "add --replace" in command(line, status=2)


def test_designs(command):
    line = "designs hawker --set network.size=90 --learners uniform-c1 --runs 3 --days 20 --out d"
    assert "Coverage" in command(line)
    assert pd.read_csv("d/designs.csv").learner.tolist() == ["uniform-c1"]
    assert "add --replace" in command(line, status=2)
