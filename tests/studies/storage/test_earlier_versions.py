"""Folders that the released versions wrote, less their report.html."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from abm_bandits import InputError, load_results, load_sweep, run_study, run_sweep
from abm_bandits.studies.execution import local
from abm_bandits.studies.results import report
from abm_bandits.studies.results.tables import TABLES
from abm_bandits.studies.storage.store import ASIDE
from abm_bandits.studies.sweeps.results import Sweep

STORED = Path(__file__).parent / "stored"
KEYS = {"settings": {"network.size": 45}, "arrivals": 45, "days": 4, "learners": "ts-cm,ts-g1"}
GAMMA = {"world.gamma": [0, 0.5]}


@pytest.fixture(params=["0.1.0", "0.2.0"])
def old(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "old")


@pytest.fixture
def ran(monkeypatch):
    runs, run_block = [], local.run_block
    monkeypatch.setattr(local, "run_block", lambda s, r: runs.extend(r) or run_block(s, r))
    monkeypatch.setattr(report, "report", lambda tables, figures: "")
    monkeypatch.setattr(Sweep, "_page", lambda self: "")
    return runs


@pytest.mark.parametrize("name", ["0.1.0/tables", "0.1.0/study", "0.2.0/study"])
def test_a_study_opens_and_replays(name):
    results = load_results(STORED / name)
    assert_frame_equal(results.runs, pd.read_parquet(STORED / name / "runs.parquet"))
    assert "earned the most" in results.verdict()
    assert results.plot_regret().axes and results.plot_map().axes
    stored = results.runs.query("learner == 'ts-cm' and run == 2")["reward"].iloc[0]
    assert results.history("ts-cm", 2)["reward"].sum() == stored


def test_clusters_get_their_numbers_beside_their_names(old):
    stored, today = load_results(old / "study"), run_study(runs=3, **KEYS)
    assert_frame_equal(stored.settled, today.settled)
    assert stored.to_latex("settled") == today.to_latex("settled")


def test_a_study_extends_and_keeps_its_old_files(old, ran):
    (old / "study" / "summary.csv").write_text("mine")
    for runs in (4, 5):
        run_study(out=old / "study", runs=runs, **KEYS)
    assert ran == [3, 4]
    assert (old / "study" / ASIDE / "summary.csv").read_text() == "mine"
    assert json.loads((old / "study" / "manifest.json").read_text())["format"] == 2
    extended, whole = load_results(old / "study"), run_study(runs=5, **KEYS)
    for name in TABLES:
        assert_frame_equal(getattr(extended, name), getattr(whole, name))


def test_a_sweep_opens_and_extends(old, ran):
    assert_frame_equal(
        load_sweep(old / "sweep").table, pd.read_parquet(old / "sweep/sweep.parquet")
    )
    extended = run_sweep("hawker", GAMMA, out=old / "sweep", runs=4, **KEYS)
    assert ran == [3, 3]
    assert_frame_equal(extended.table, run_sweep("hawker", GAMMA, runs=4, **KEYS).table)


def test_a_block_whose_numbers_no_longer_come_out_is_refused(old, monkeypatch):
    monkeypatch.setattr("abm_bandits.studies.execution.replaying.MOST_RUNS", 1)
    file = old / "study/blocks/000002-000002.npz"
    with np.load(file) as archive:
        block = dict(archive)
    np.savez(file, **block | {"regret": block["regret"] + 1})
    with pytest.raises(InputError, match=r"or version \(0\.\d\.0\): run 2 .* regret"):
        run_study(out=old / "study", runs=4, **KEYS)
    assert load_results(old / "study").about.runs == 3


@pytest.mark.parametrize(("kind", "load"), [("study", load_results), ("sweep", load_sweep)])
@pytest.mark.parametrize("field", ["versions", "scenario", "cells"])
def test_a_manifest_with_an_empty_field_is_refused(old, kind, load, field):
    file = old / kind / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {field: {}}))
    with pytest.raises(InputError, match="damaged, edited"):
        load(old / kind)


def test_learners_that_now_watch_for_change_replay_as_they_were(tmp_path, monkeypatch):
    swap = {"day": 20, "traits": {"base_utility": [5, 12, 25]}}
    with monkeypatch.context() as earlier:
        earlier.setattr("abm_bandits.__version__", "0.3.0")
        earlier.setattr("abm_bandits.learners.drawing.DrawingLearner.restarts", False)
        stored = run_study(
            "hawker", out=tmp_path, learners="demand", days=30, runs=1, changes=[swap]
        )
    (tmp_path / "changes.parquet").unlink()
    opened = load_results(tmp_path)
    assert opened.changes.empty
    history = opened.history("demand", probabilities=False)
    assert history["reward"].sum() == stored.runs["reward"][0]
