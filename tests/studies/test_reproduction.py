"""The published tables, with fewer runs than `abm-bandits reproduce --baudry` gives them."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from abm_bandits import InputError, run_study
from abm_bandits.cli import main
from abm_bandits.studies.reproduce import cells
from abm_bandits.studies.reproduce import runner as reproduction


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduction")
    with pytest.raises(SystemExit, match="0"):
        main(["reproduce", "--runs", "40", "--workers", "1", "--out", str(out)])
    return out


def test_every_cell_of_the_thesis_matches(folder):
    table = pd.read_csv(folder / "reproduction.csv")
    order = table["source"] == "Figure 4.3"
    assert table[~order & (table["verdict"] != cells.MATCH)].values.tolist() == []
    assert cells.MISS not in set(table["verdict"])
    assert table["source"].value_counts().to_dict() == {
        "Table 1.1": 8,
        "Example 2.10": 6,
        "Example 2.11": 3,
        "Table 2.3": 9,
        "Table 2.4": 12,
        "Table 3.3": 10,
        "Table 3.4": 200,
        "Table 3.5": 18,
        "Table 4.2": 33,
        "Figure 4.3": 6,
    }


def test_the_page_has_every_figure_and_needs_no_other_file(folder):
    page = (folder / "reproduction.html").read_text(encoding="utf-8")
    numbers = set(re.findall(r"<figcaption>Figure (\d\.\d)", page))
    assert numbers == set("1.4 1.5 2.3 2.4 2.5 2.6 3.2 3.3 3.4 4.1 4.2 4.3".split())  # noqa: SIM905
    assert set(re.findall(r'(?:src|href)="(#|\w*)', page)) == {"#", "data"}
    assert "of 305 published cells match" in page


def test_nothing_is_overwritten_and_mistakes_are_refused_before_any_run(tmp_path, monkeypatch):
    monkeypatch.setattr(reproduction, "run_study", None)
    monkeypatch.chdir(tmp_path)
    mine = reproduction.free_folder() / "reproduction.csv"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert reproduction.free_folder().name == "reproduction-2"
    for keys, message in (
        ({"out": mine.parent}, "exists already"),
        ({"out": mine}, "cannot write in the folder"),
        ({"runs": 1}, "runs: "),
        ({"workers": 0}, "workers: "),
    ):
        with pytest.raises(InputError, match=message):
            reproduction.reproduce(**keys)
    assert mine.read_text() == "mine"


def study_of(means, runs=1000):
    noise = np.random.default_rng(0).normal(size=(len(means), runs))
    rows = [
        (learner, benchmark, run, mean + noise[i, run])
        for i, (learner, mean) in enumerate(means.items())
        for benchmark in ("g1", "c1")
        for run in range(runs)
    ]
    columns = ["learner", "benchmark", "run", "regret"]
    return SimpleNamespace(runs=pd.DataFrame(rows, columns=columns))


def test_a_cell_outside_the_rule_is_a_miss():
    ours = {"ts-iid": 772.34 * 1.14, "ts-g1": 2245.95 * 1.16, "ts-c1": 0, "ts-cm": 14164.66 * 0.86}
    found = cells.regret_cells({"policing-no-spillover": study_of(ours)})
    assert [cell.verdict for cell in found] == ["match", "miss", "miss", "match"]
    swapped = study_of(dict(zip(cells.HAWKER_ORDER, [2, 1, 4, 3, 6, 5], strict=True)))
    verdicts = [cell.verdict for cell in cells.order_cells(swapped)]
    assert verdicts == ["match", "match", "miss", "miss", "match", "match"]


@pytest.mark.parametrize("rewards", cells.published("baudry")["rewards"].unique())
def test_the_one_unit_tables_of_baudry_et_al(rewards):
    study = run_study(cells.baudry_scenarios(60)[rewards], workers=1)
    verdicts = [cell.verdict for cell in cells.baudry_cells({rewards: study})]
    assert verdicts == [cells.MATCH] * len(study.about.learners)
