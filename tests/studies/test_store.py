import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from filelock import FileLock
from pandas.testing import assert_frame_equal

import abm_bandits
from abm_bandits import Buyer, Draw, InputError, load_results, load_scenario, run_study
from abm_bandits.studies.execution import pool
from abm_bandits.studies.results import report
from abm_bandits.studies.results.results import TABLES
from abm_bandits.studies.storage.store import LOCK, default_folder

SMALL = {"settings": {"network.size": 90}, "days": 12, "runs": 7, "learners": "ts-cm,sd-iid"}
ON_A_FILE = {"days": 5, "runs": 3, "learners": "ts-cm", "clusters": 2}
RING = "from,to\n" + "".join(f"n{i},n{(i + 1) % 12}\n" for i in range(12))


@pytest.fixture(autouse=True)
def quick_report(monkeypatch):
    monkeypatch.setattr(report, "report", lambda results, workers: f"{results.about.runs} runs")


@pytest.fixture
def ran(monkeypatch):
    """The runs that were simulated. Set `ran.fail` to an error for the third block to raise."""
    log, run_block = SimpleNamespace(runs=[], blocks=0, fail=None), pool.run_block

    def logged(scenario, runs):
        log.blocks += 1
        if log.blocks == 3 and log.fail:
            raise log.fail
        log.runs.extend(runs)
        return run_block(scenario, runs)

    monkeypatch.setattr(pool, "run_block", logged)
    return log


def assert_same(first, second):
    for name in TABLES:
        assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_stored_results_load_and_replay(tmp_path):
    results, loaded = run_study(out=tmp_path, **SMALL), load_results(tmp_path)
    assert_same(results, loaded)
    assert_frame_equal(results.history("sd-iid", 6), loaded.history("sd-iid", 6))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format"], manifest["seed"]) == (1, 0)
    assert manifest["versions"]["numpy"] == np.__version__
    assert_same(results, run_study(manifest["scenario"]))


def test_scenario_toml_runs_it_again(tmp_path, ran):
    settings = {"network.size": 90, "learners.ts.floor": 0.05, "learners.b.use": "ts-g1"}
    keys = SMALL | {"settings": settings, "learners": "ts-cm,b"}
    first = run_study(out=tmp_path, traits={"alpha": Draw("normal", sd=3)}, **keys)
    assert_same(first, run_study(tmp_path / "scenario.toml", out=tmp_path))
    assert len(ran.runs) == 7


def test_more_runs_extend_a_study(tmp_path, ran):
    run_study(out=tmp_path, **SMALL | {"runs": 3})
    run_study(out=tmp_path, **SMALL)
    assert ran.runs == list(range(7))
    assert_same(load_results(tmp_path), run_study(**SMALL))
    assert load_scenario(tmp_path / "scenario.toml").study.runs == 7


def test_fewer_runs_do_not_replace_finished_results(tmp_path):
    run_study(out=tmp_path, **SMALL)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="results of 7 runs"):
        run_study(out=tmp_path, **SMALL | {"runs": 3})
    assert contents(tmp_path) == before


def test_fewer_runs_keep_the_blocks_of_an_unfinished_study(tmp_path, ran):
    ran.fail = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        run_study(out=tmp_path, block_size=3, **SMALL)
    fewer = run_study(out=tmp_path, **SMALL | {"runs": 4})
    whole = run_study(out=tmp_path, **SMALL)
    assert ran.runs == [0, 1, 2, 3, 4, 5, 3, 6]
    assert_same(fewer, run_study(**SMALL | {"runs": 4}))
    assert_same(whole, run_study(**SMALL))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_the_same_call_resumes_with_any_block_size(tmp_path, ran, error):
    ran.fail = error
    with pytest.raises((KeyboardInterrupt, InputError), match=r"^$|no space.*finished runs are"):
        run_study(out=tmp_path, block_size=2, **SMALL)
    with pytest.raises(InputError, match="unfinished"):
        load_results(tmp_path)
    resumed = run_study(out=tmp_path, block_size=5, **SMALL)
    assert ran.runs == list(range(7))
    assert_same(resumed, run_study(**SMALL))


def test_a_disk_that_fills_during_the_report_keeps_the_old_tables(tmp_path, monkeypatch):
    first = run_study(out=tmp_path, **SMALL | {"runs": 3})

    def full(results, workers):
        raise OSError(errno.ENOSPC, "No space")

    monkeypatch.setattr(report, "report", full)
    with pytest.raises(InputError, match="no space"):
        run_study(out=tmp_path, **SMALL)
    assert_same(first, load_results(tmp_path))
    assert load_results(tmp_path).scenario.study.runs == 3


def test_a_study_too_large_for_the_disk_is_refused(tmp_path, monkeypatch, ran):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e6))
    with pytest.raises(InputError, match=r"would need about .* GB .*curve_points"):
        run_study(out=tmp_path, **SMALL | {"runs": 100_000})
    assert not ran.runs


def test_a_damaged_block_is_run_again(tmp_path, ran):
    first = run_study(out=tmp_path, block_size=3, **SMALL)
    cut, flipped, _ = sorted((tmp_path / "blocks").iterdir())
    cut.write_bytes(cut.read_bytes()[:500])
    data = bytearray(flipped.read_bytes())
    data[250] ^= 1
    flipped.write_bytes(data)
    assert_same(first, run_study(out=tmp_path, **SMALL))
    assert ran.runs[7:] == list(range(6))
    assert len(list((tmp_path / "blocks").iterdir())) == 2


KILLER = """
import os, random, signal, sys, time
from abm_bandits import run_study
from abm_bandits.studies.results import report

report.report = lambda results, workers: ""
keys = dict(settings={"network.size": 90}, days=12, learners="ts-cm,sd-iid", workers=1)
run_study(runs=2, out="warm", **keys)
run_study(runs=150, out="whole", **keys)
rng, kills, seconds = random.Random(0), 0, 0.2
while kills < 20:
    if (child := os.fork()) == 0:
        run_study(runs=150, out="killed", block_size=rng.randint(1, 3), **keys)
        os._exit(0)
    time.sleep(rng.uniform(0, seconds))
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    kills += status != 0
    seconds *= 1.05 if status else 0.7
assert os.listdir("killed/blocks")
run_study(runs=150, out="killed", **keys)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks, to spare 20 imports")
def test_a_study_killed_at_twenty_moments_is_the_same(tmp_path):
    subprocess.run([sys.executable, "-c", KILLER], cwd=tmp_path, check=True)
    assert_same(load_results(tmp_path / "killed"), load_results(tmp_path / "whole"))
    assert not list((tmp_path / "killed").glob(".abm-bandits-*"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gamma": 0.2}, "world.gamma was 0.1 and is now 0.2"),
        ({"seed": 1}, "study.seed was 0 and is now 1"),
        ({"days": 13}, "study.days"),
        ({"learners": "ts-cm"}, "study.learners"),
        ({"settings": {"network.size": 91}}, "network.size"),
        ({"settings": {"network.size": 90, "learners.ts.floor": 0.1}}, "floor was not set"),
    ],
)
def test_a_changed_scenario_is_refused(tmp_path, change, words):
    run_study(out=tmp_path, **SMALL)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=words):
        run_study(out=tmp_path, **SMALL | change)
    assert contents(tmp_path) == before


def test_another_version_is_refused_but_reads_the_tables(tmp_path, monkeypatch):
    results = run_study(out=tmp_path, **SMALL)
    monkeypatch.setattr(abm_bandits, "__version__", "99")
    with pytest.raises(InputError, match="version of abm-bandits"):
        run_study(out=tmp_path, **SMALL)
    assert_same(results, load_results(tmp_path))


def test_a_network_counts_by_its_content(tmp_path, ran):
    out, links, moved = tmp_path / "out", tmp_path / "links.csv", tmp_path / "moved.csv"
    links.write_text(RING)
    moved.write_text(RING)
    run_study(network=links, out=out, **ON_A_FILE)
    run_study(network=moved, out=out, **ON_A_FILE)
    assert len(ran.runs) == 3
    moved.write_text(RING + "n0,n2\n")
    with pytest.raises(InputError, match="the network changed"):
        run_study(network=moved, out=out, **ON_A_FILE)
    with pytest.raises(InputError, match=r"cannot replay.*the network changed"):
        load_results(out).history("ts-cm")
    moved.unlink()
    assert len(load_results(out).summary) == 2


def test_a_changed_text_column_is_refused(tmp_path):
    (tmp_path / "links.csv").write_text(RING)
    keys = {"network": tmp_path / "links.csv", "nodes": tmp_path / "nodes.csv", **ON_A_FILE}
    table = "id,street\n" + "".join(f"n{i},High Street\n" for i in range(12))
    keys["nodes"].write_text(table)
    run_study(out=tmp_path / "out", **keys)
    run_study(out=tmp_path / "out", **keys)
    keys["nodes"].write_text(table.replace("High", "Low", 1))
    with pytest.raises(InputError, match="the network changed"):
        run_study(out=tmp_path / "out", **keys)


def test_a_graph_from_python_replays_once_it_is_given(tmp_path):
    keys = {"network": nx.cycle_graph(12), **ON_A_FILE}
    history = run_study(out=tmp_path, **keys).history("ts-cm")
    with pytest.raises(InputError, match="objects given in Python"):
        load_results(tmp_path).history("ts-cm")
    assert_frame_equal(load_results(tmp_path, load_scenario(**keys)).history("ts-cm"), history)


def test_changed_code_is_refused(tmp_path):
    def buyer(bonus):
        class Keen(Buyer, vectorized=True):
            def utility(self, offer):
                return super().utility(offer) + bonus

        return Keen

    run_study(out=tmp_path, agent=buyer(1), **SMALL | {"runs": 2})
    run_study(out=tmp_path, agent=buyer(1), **SMALL)
    with pytest.raises(InputError, match=r"the code of .*Keen changed"):
        run_study(out=tmp_path, agent=buyer(2), **SMALL)


def test_a_study_that_never_stored_a_run_gives_way(tmp_path, ran):
    ran.blocks, ran.fail = 2, KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        run_study(out=tmp_path, **SMALL)
    run_study(out=tmp_path, gamma=0.3, **SMALL)
    assert load_scenario(tmp_path / "scenario.toml").world_settings.gamma == 0.3


@pytest.mark.parametrize("name", ["summary.csv", "notes.txt", "manifest.json", "scenario.toml"])
def test_a_users_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text('{"format": 1}')
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match="choose another folder"):
            run_study(out=out, **SMALL)
    assert contents(tmp_path) == {tmp_path / name: b'{"format": 1}'}


def test_an_edited_scenario_toml_is_kept(tmp_path):
    run_study(out=tmp_path, **SMALL)
    file = tmp_path / "scenario.toml"
    edited = "# Mine\n" + file.read_text().replace("runs = 7", "runs = 9")
    file.write_text(edited)
    assert run_study(file, out=tmp_path).about.runs == 9
    assert file.read_text() == edited


def test_a_second_command_is_refused(tmp_path, monkeypatch):
    run_block, refused = pool.run_block, []

    def intruding(scenario, runs):
        with pytest.raises(InputError, match="another command") as caught:
            run_study(out=tmp_path, **SMALL)
        refused.append(caught)
        return run_block(scenario, runs)

    expected = run_study(**SMALL)
    monkeypatch.setattr(pool, "run_block", intruding)
    assert_same(run_study(out=tmp_path, block_size=4, **SMALL), expected)
    assert len(refused) == 2
    with FileLock(tmp_path / LOCK, timeout=0):
        assert_same(load_results(tmp_path), expected)


def test_the_default_folder_is_this_studys_or_a_new_one(tmp_path):
    first, second, third = (load_scenario(seed=seed, **SMALL) for seed in range(3))
    for study, name in [(first, "hawker"), (second, "hawker-2"), (first, "hawker")]:
        assert default_folder(study, tmp_path) == tmp_path / name
        run_study(study, out=tmp_path / name)
    assert default_folder(load_scenario(second, runs=99), tmp_path).name == "hawker-2"
    assert default_folder(load_scenario(second, runs=2), tmp_path).name == "hawker-3"
    shutil.rmtree(tmp_path / "hawker")
    assert default_folder(second, tmp_path).name == "hawker-2"
    assert default_folder(third, tmp_path).name == "hawker"


def test_folders_that_cannot_be_loaded_say_why(tmp_path):
    def refuses(words, folder=tmp_path):
        with pytest.raises(InputError, match=words):
            load_results(folder)

    refuses("there is no folder", tmp_path / "absent")
    refuses("no manifest.json")
    run_study(out=tmp_path, **SMALL)
    (tmp_path / "runs.parquet").write_text("oops")
    refuses("runs.parquet is damaged")
    assert_same(run_study(out=tmp_path, **SMALL), load_results(tmp_path))
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    refuses("format 2 by a newer")
    manifest.write_text(manifest.read_text()[:99])
    refuses("manifest.json is damaged")


def test_format_1_still_opens():
    results = load_results(Path(__file__).parent / "format_1")
    assert results.summary["learner"].unique().tolist() == ["ts-cm", "sd-g1"]
    means = results.runs.groupby(["learner", "benchmark"], sort=False)["regret"].mean()
    assert means.tolist() == pytest.approx(results.summary["regret_mean"].tolist())
    assert "earned the most" in results.verdict()
    assert results.plot_regret().axes
