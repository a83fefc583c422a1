"""Every output states the inputs that were really used."""

import json
import tomllib
from pathlib import Path

import pytest

from abm_bandits import (
    Buyer,
    Column,
    Trait,
    describe,
    load_results,
    load_scenario,
    run_study,
    run_sweep,
)
from abm_bandits.cli import main
from abm_bandits.config.inputs import published, shared_inputs

FROM_COLUMN = "The trait baseline comes from the column 'Baseline' of the node table."
DROPPED = "Dropped 1 self-loop."


class Touchy(Buyer, vectorized=True):
    gamma = 0.5


class Rich(Buyer, vectorized=True):
    alpha = Trait(Column("Baseline"))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/links.csv").write_text("source,target\na,b\nb,c\nc,c\n", encoding="utf-8")
    Path("data/units.csv").write_text("id,Baseline\na,5\nb,6\nc,7\n", encoding="utf-8")
    return {"network": "data/links.csv", "nodes": "data/units.csv", "clusters": 1}


@pytest.fixture
def policing(files):
    return load_scenario("policing-switching", runs=2, days=3, learners="ts-g1", **files)


def test_a_key_that_a_column_overrules_is_not_stated(policing):
    table = tomllib.loads(policing.to_toml())
    assert "baseline" not in table["world"]
    assert table["inputs"]["unused"] == ["world.baseline"]
    assert table["inputs"]["traits"]["baseline"] == "the column 'Baseline' of the node table"
    assert {FROM_COLUMN, DROPPED} <= set(table["inputs"]["notes"])
    assert describe(policing)["notes"] == table["inputs"]["notes"]


@pytest.mark.parametrize(
    ("keys", "source", "stated", "noted"),
    [
        ({}, "world.gamma", True, False),
        ({"traits": {"gamma": 0.3}}, "world.traits.gamma", False, False),
        ({"agent": Touchy}, "the class Touchy (0.5)", False, True),
        (
            {"agent": {Touchy: 1, Buyer: 1}},
            "the class Touchy (0.5) for Touchy, and world.gamma for Buyer",
            True,
            True,
        ),
    ],
)
def test_each_source_of_a_trait_is_named(keys, source, stated, noted):
    table = load_scenario("hawker", {"network.size": 30}, **keys).resolved()
    assert table["inputs"]["traits"]["gamma"] == source
    assert table["inputs"]["traits"]["alpha"] == "the class Buyer"
    assert ("gamma" in table["world"]) == stated
    assert table["inputs"].get("notes", []) == [f"The trait gamma comes from {source}."] * noted


def test_a_column_that_a_class_names_is_noted(files):
    notes = load_scenario("hawker", agent=Rich, **files).notes()
    assert notes[-1] == "The trait alpha comes from the column 'Baseline' of the node table."


@pytest.mark.parametrize(("folder", "path"), [(None, "data/links.csv"), ("a", "../data/links.csv")])
def test_a_written_scenario_is_the_same_study(policing, folder, path):
    text = policing.to_toml(folder and Path(folder))
    assert tomllib.loads(text)["network"]["source"] == path
    Path("a").mkdir()
    Path("a/again.toml").write_text(text, encoding="utf-8")
    assert load_scenario("a/again.toml").declared() == policing.declared()


def test_a_far_file_keeps_only_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "ana")
    network = {"source": str(tmp_path / "ana/a.csv"), "nodes": f"{tmp_path.anchor}far/b.csv"}
    shown = published({"world": {}, "network": network}, tmp_path / "out")
    assert shown["network"] == {"source": "a.csv", "nodes": "b.csv"}


def test_a_study_reports_its_inputs(policing, tmp_path):
    assert FROM_COLUMN in str(run_study(policing, out="out", workers=1))
    assert {FROM_COLUMN, DROPPED} <= set(load_results("out").about.notes)
    assert f"<li>{DROPPED}</li>" in Path("out/report.html").read_text(encoding="utf-8")
    for name in ("about.json", "report.html", "scenario.toml"):
        text = Path("out", name).read_text(encoding="utf-8")
        assert "baseline = 0" not in text and tmp_path.name not in text

    about = json.loads(Path("out/about.json").read_text(encoding="utf-8"))
    assert about["notes"] == policing.notes()
    assert load_scenario("out/scenario.toml").declared() == policing.declared()


def test_a_sweep_reports_its_inputs(policing, tmp_path):
    sweep = run_sweep(policing, {"world.correlation": [0, 0.5]}, out="out", workers=1)
    assert FROM_COLUMN in str(sweep)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert f"<li>{DROPPED}</li>" in page
    assert "baseline = 0" not in page and tmp_path.name not in page


def test_a_sweep_keeps_every_note_and_only_what_all_cells_share(policing):
    shared = shared_inputs([policing.inputs(), load_scenario("policing-toy").inputs()])
    assert shared["notes"] == policing.notes()
    assert shared["unused"] == [] and "baseline" not in shared["traits"]


def test_new_writes_paths_from_the_new_file(files):
    options = ["--network", files["network"], "--nodes", files["nodes"]]
    with pytest.raises(SystemExit, match="0"):
        main(["new", "policing-switching", "mine/s.toml", *options])
    table = tomllib.loads(Path("mine/s.toml").read_text(encoding="utf-8"))
    assert table["network"]["nodes"] == "../data/units.csv"
    assert "baseline" not in table["world"] and "inputs" not in table
