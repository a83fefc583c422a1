from pathlib import Path

import pandas as pd
import pytest

from abm_bandits import load_results
from abm_bandits.cli import main

QUICK = ["run", "bernoulli", "--runs", "3", "--days", "8", "--learners", "ts-g1,sd-g1"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        return stop.value.code, *capsys.readouterr()

    return call


def test_it_prints_the_verdict_and_ends_with_the_report(command):
    status, out, _ = command(*QUICK, "--seed", "4", "--workers", "1", "--export")
    report = Path(out.splitlines()[-1].removeprefix("Report: "))
    assert status == 0 and report.samefile("results/bernoulli/report.html")
    stored = load_results(report.parent)
    assert " ".join(stored.verdict().split()) in " ".join(out.split())
    assert stored.about.seed == 4
    summary = pd.read_csv(report.with_name("summary.csv"))
    assert summary[["learner", "runs", "days"]].values.tolist() == [
        ["ts-g1", 3, 8],
        ["sd-g1", 3, 8],
    ]
    assert {"summary.tex", "regret-by-arm.pdf"} <= {p.name for p in report.parent.glob("export/*")}


def test_adding_runs_keeps_an_earlier_export_and_says_so(command):
    assert "--export" not in command(*QUICK)[1]
    command(*QUICK, "--export")
    table = Path("results/bernoulli/export/summary.tex")
    before = table.read_bytes()
    assert "Add --export to replace it" in command(*QUICK, "--runs", "5")[1]
    assert table.read_bytes() == before
    command(*QUICK, "--runs", "5", "--export")
    assert table.read_bytes() != before


def test_an_edited_export_is_not_overwritten(command):
    command(*QUICK, "--export")
    table = Path("results/bernoulli/export/summary.tex")
    table.write_text("mine")
    status, _, err = command(*QUICK, "--runs", "5", "--export")
    assert status == 2 and "export/summary.tex" in err and table.read_text() == "mine"
    assert load_results("results/bernoulli").about.runs == 5


def test_another_study_gets_another_folder(command):
    command(*QUICK)
    before = Path("results/bernoulli/summary.csv").read_bytes()
    _, out, _ = command(*QUICK, "--set", "world.means=[0.1,0.9]")
    assert Path(out.splitlines()[-1]).parent.name == "bernoulli-2"
    status, _, err = command(*QUICK, "--seed", "1", "--out", "results/bernoulli")
    assert status == 2 and "choose another folder" in err
    assert Path("results/bernoulli/summary.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--runs", "0"], "runs"),
        (["--days", "ten"], "--days"),
        (["--workers", "0"], "workers"),
        (["--learners", "ts-gl"], "did you mean 'ts-g1'"),
        (["--network", "absent.csv"], "absent.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, arguments, cause):
    status, out, err = command(*QUICK, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
    assert not list(Path().iterdir())
