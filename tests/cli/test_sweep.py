import re

import pandas as pd
import pytest

from abm_bandits.cli import main

SMALL = "--set network.size=90 --runs 3 --days 10 --learners ts-cm,ts-g1"


def sweep(arguments):
    with pytest.raises(SystemExit) as stopped:
        main(f"sweep hawker {SMALL} {arguments}".split())
    return stopped.value.code


def test_a_sweep_writes_a_table_and_a_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert sweep("--vary world.gamma=0,0.1,0.2 --vary world.prices=[10,12],[10,15]") == 0
    folder, (out, err) = tmp_path / "results" / "hawker-sweep", capsys.readouterr()
    assert out.endswith(f"Report: {folder / 'report.html'}\n") and not err
    table = pd.read_csv(folder / "sweep.csv")
    assert list(table)[:4] == ["world.gamma", "world.prices", "learner", "benchmark"]
    assert len(table) == 6 * 2 * 2
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 4

    assert sweep("--vary world.gamma=1") == 0
    assert (tmp_path / "results" / "hawker-sweep-2" / "sweep.csv").exists()
    assert pd.read_csv(folder / "sweep.csv").equals(table)


def test_varied_networks_share_the_other_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, units in (("north.csv", 12), ("south.csv", 30)):
        ring = "".join(f"{unit},{(unit + 1) % units}\n" for unit in range(units))
        (tmp_path / name).write_text(f"from,to\n{ring}")
    options = "--vary network=north.csv,south.csv --clusters 1 --set world.prices=[0.01]"
    with pytest.raises(SystemExit, match="0"):
        main(f"sweep hawker {options} --runs 1 --days 1 --learners ts-g1 --out o".split())
    rewards = pd.read_csv(tmp_path / "o" / "sweep.csv").groupby("network")["reward_mean"].first()
    assert rewards.to_dict() == pytest.approx({"north.csv": 0.04, "south.csv": 0.10})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "--vary"),
        ("--vary world.gamma", "KEY=A,B"),
        ("--vary world.prices=[10,12],[10,-1]", "with world.prices=[10, -1]"),
        ("--vary network.size=50,60", "both set and varied"),
        ("--vary world.gamma=0,1 --workers 0", "workers"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert sweep(arguments) == 2
    error = capsys.readouterr().err
    assert words in error and error.count("\n") == 1
    assert not list(tmp_path.iterdir())
