import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from filelock import FileLock
from pandas.testing import assert_frame_equal

import abm_bandits
from abm_bandits import Buyer, Draw, InputError, load_results, load_scenario, run_study
from abm_bandits.studies.execution import local, replaying
from abm_bandits.studies.execution.runner import Means, write_study
from abm_bandits.studies.results import report
from abm_bandits.studies.results.tables import TABLES
from abm_bandits.studies.storage.store import ASIDE, LOCK, default_folders

SMALL = {"settings": {"network.size": 90}, "days": 12, "runs": 7, "learners": "ts-cm,sd-iid"}
ON_A_FILE = {"days": 5, "runs": 3, "learners": "ts-cm", "clusters": 2}
RING = "from,to\n" + "".join(f"n{i},n{(i + 1) % 12}\n" for i in range(12))


@pytest.fixture(autouse=True)
def quick_report(monkeypatch):
    monkeypatch.setattr(report, "report", lambda results, figures: f"{results.about.runs} runs")


@pytest.fixture
def ran(monkeypatch):
    """The runs that were simulated. Set `ran.fail` to an error for the third block to raise."""
    log, run_block = SimpleNamespace(runs=[], blocks=0, fail=None), local.run_block

    def logged(scenario, runs):
        log.blocks += 1
        if log.blocks == 3 and log.fail:
            raise log.fail
        log.runs.extend(runs)
        return run_block(scenario, runs)

    monkeypatch.setattr(local, "run_block", logged)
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
    assert (manifest["format"], manifest["seed"]) == (2, 0)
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

    def full(results, figures):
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

report.report = lambda results, figures: ""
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


def test_another_version_with_other_keys_extends_a_study(tmp_path, monkeypatch, ran):
    run_study(out=tmp_path, **SMALL | {"runs": 3})
    monkeypatch.setattr(abm_bandits, "__version__", "99")
    declared = abm_bandits.Scenario.declared

    def with_a_new_key(scenario):
        table = declared(scenario)
        return table | {"world": table["world"] | {"stock": 0}}

    monkeypatch.setattr(abm_bandits.Scenario, "declared", with_a_new_key)
    run_study(out=tmp_path, **SMALL)
    assert ran.runs == list(range(7))


def test_a_project_can_move_and_its_folder_names_no_absolute_path(tmp_path):
    home = tmp_path / "old"
    home.mkdir()
    (home / "links.csv").write_text(RING)
    (home / "moving_buyers.py").write_text("import abm_bandits as ab\nclass Own(ab.Buyer): pass")
    (home / "own.toml").write_text(
        'world.agent = "moving_buyers:Own"\nnetwork.source = "links.csv"'
    )
    history = run_study(home / "own.toml", out=home / "out", **ON_A_FILE).history("ts-cm")
    for name in ("manifest.json", "scenario.toml"):
        assert tmp_path.name not in (home / "out" / name).read_text()
    out = home.rename(tmp_path / "new") / "out"
    del sys.modules["moving_buyers"]
    assert_frame_equal(load_results(out).history("ts-cm"), history)
    assert load_scenario(out / "scenario.toml", agent=Buyer).world().network.units == 12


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
    with pytest.raises(InputError, match=r"another model: run 0 of ts-cm now gives .* reward"):
        run_study(out=tmp_path, agent=buyer(5), **SMALL)


@pytest.mark.parametrize("runs", [7, 9])
def test_a_change_outside_the_code_is_refused(tmp_path, monkeypatch, runs):
    class Shifted(Buyer, vectorized=True):
        def utility(self, offer):
            return super().utility(offer) + float(os.environ["SHIFT"])

    monkeypatch.setenv("SHIFT", "0")
    run_study(out=tmp_path, agent=Shifted, **SMALL)
    before = contents(tmp_path)
    monkeypatch.setenv("SHIFT", "-50")
    with pytest.raises(InputError, match="another model"):
        run_study(out=tmp_path, agent=Shifted, **SMALL | {"runs": runs})
    assert contents(tmp_path) == before


def test_a_new_measure_is_a_change(tmp_path):
    class Own(Buyer, vectorized=True):
        pass

    run_study(out=tmp_path, agent=Own, **SMALL)
    Own.measure = lambda self, offer, bought: {"paid": offer.price * bought}
    with pytest.raises(InputError, match="other values of measure paid"):
        run_study(out=tmp_path, agent=Own, **SMALL)


@pytest.mark.parametrize(
    ("key", "factor", "words"),
    [
        ("regret", 1 + 1e-13, None),
        ("new", 1, None),
        ("regret", 1 + 1e-5, "run 4 of sd-iid now gives other values of regret"),
        ("curve:reward", 1.001, "run 4 of sd-iid now gives other values of reward"),
        ("pulls", 2, "run 4 of sd-iid now gives other values of pulls"),
    ],
)
def test_a_change_in_one_run_shows_and_rounding_does_not(tmp_path, monkeypatch, key, factor, words):
    first, run_block = run_study(out=tmp_path, block_size=3, **SMALL), replaying.run_block

    def altered(scenario, runs):
        block = run_block(scenario, runs)
        if 4 in runs:
            block.setdefault(key, block["reward"].copy())[1, ..., runs.index(4)] *= factor
        return block

    monkeypatch.setattr(replaying, "run_block", altered)
    monkeypatch.setattr(replaying, "MOST_SECONDS", 1e6)
    with pytest.raises(InputError, match=words) if words else nullcontext():
        assert_same(first, run_study(out=tmp_path, **SMALL))


@pytest.mark.parametrize(("each", "expected"), [(1e-3, 100), (2, 5), (60, 1)])
def test_the_replay_is_spread_over_the_runs_and_bounded(each, expected):
    blocks = SimpleNamespace(found=[range(400), range(600, 1000)], unsealed=[])
    runs = replaying.sample(SimpleNamespace(each=each, fixed=0, size=1), blocks, 10)
    assert len(runs) == expected and not set(runs) & set(range(400, 600))
    assert (runs[0], runs[-1]) == (0, 999 if expected > 1 else 0)


def test_reuse_is_announced(tmp_path, caplog):
    run_study(out=tmp_path, **SMALL | {"runs": 3})
    assert not caplog.text
    run_study(out=tmp_path, **SMALL)
    assert f"Reusing 3 runs stored in {tmp_path}" in caplog.text


@pytest.mark.parametrize("source", ["b/blocks/000003-000005.npz", "a/blocks/000000-000002.npz"])
def test_a_block_from_elsewhere_is_set_aside(tmp_path, ran, source):
    first, _ = (run_study(out=tmp_path / name, block_size=3, **SMALL) for name in "ab")
    shutil.copy(tmp_path / source, tmp_path / "a/blocks/000003-000005.npz")
    assert_same(first, run_study(out=tmp_path / "a", **SMALL))
    assert ran.runs[14:] == [3, 4, 5]
    kept = tmp_path / "a" / ASIDE / "blocks/000003-000005.npz"
    assert kept.read_bytes() == (tmp_path / source).read_bytes()


def test_tables_whose_blocks_are_gone_are_not_replaced(tmp_path):
    first = run_study(out=tmp_path, **SMALL)
    shutil.rmtree(tmp_path / "blocks")
    with pytest.raises(InputError, match="blocks are gone"):
        run_study(out=tmp_path, **SMALL)
    assert_same(first, load_results(tmp_path))


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "about.json", "manifest.json"])
def test_an_edited_file_is_not_overwritten(tmp_path, name):
    run_study(out=tmp_path, **SMALL)
    (tmp_path / name).write_text((tmp_path / name).read_text().replace("7", "8"))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"edited.*{name}|{name}.*edited"):
        run_study(out=tmp_path, **SMALL | {"runs": 9})
    assert contents(tmp_path) == before


def test_a_file_edited_while_the_study_runs_is_not_overwritten(tmp_path, monkeypatch):
    first = run_study(out=tmp_path, **SMALL | {"runs": 3})
    file = tmp_path / "summary.csv"
    monkeypatch.setattr(report, "report", lambda *given: str(file.write_text("mine")))
    with pytest.raises(InputError, match=r"edited or damaged summary\.csv"):
        run_study(out=tmp_path, **SMALL)
    assert file.read_text() == "mine"
    assert_same(first, load_results(tmp_path))


def test_other_line_ends_are_no_edit(tmp_path):
    first = run_study(out=tmp_path, **SMALL)
    for file in tmp_path.glob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(first, load_results(tmp_path))


@pytest.mark.parametrize("name", ["runs.parquet", "about.json"])
def test_no_flipped_bit_loads(tmp_path, name):
    run_study(out=tmp_path, **SMALL)
    data = (tmp_path / name).read_bytes()
    for place in range(0, len(data), len(data) // 40):
        (tmp_path / name).write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        with pytest.raises(InputError, match=f"{name} is damaged"):
            load_results(tmp_path)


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
    run_block, refused = local.run_block, []

    def intruding(scenario, runs):
        with pytest.raises(InputError, match="another command") as caught:
            run_study(out=tmp_path, **SMALL)
        refused.append(caught)
        return run_block(scenario, runs)

    expected = run_study(**SMALL)
    monkeypatch.setattr(local, "run_block", intruding)
    assert_same(run_study(out=tmp_path, block_size=4, **SMALL), expected)
    assert len(refused) == 2
    with FileLock(tmp_path / LOCK, timeout=0):
        assert_same(load_results(tmp_path), expected)


def test_the_default_folder_is_this_studys_or_a_new_one(tmp_path, caplog):
    bonus = [0]

    class Keen(Buyer, vectorized=True):
        def utility(self, offer):
            return super().utility(offer) + bonus[0]

    def folder(**keys):
        study = load_scenario(agent=Keen, **SMALL | keys)
        return write_study(study, lambda wanted: default_folders(wanted, tmp_path), Means())[1].name

    assert [folder(), folder(seed=1), folder()] == ["hawker", "hawker-2", "hawker"]
    assert [folder(seed=1, runs=9), folder(seed=1, runs=2)] == ["hawker-2", "hawker-3"]
    bonus[0] = 5
    assert folder() == folder() == "hawker-4"
    assert "hawker holds runs of another model" in caplog.text
    bonus[0] = 0
    assert folder() == "hawker"
    (tmp_path / "hawker" / "summary.csv").write_text("mine")
    assert folder() == "hawker-5"
    shutil.rmtree(tmp_path / "hawker")
    assert [folder(seed=1, runs=9), folder(seed=2)] == ["hawker-2", "hawker"]


def test_folders_that_cannot_be_loaded_say_why(tmp_path):
    def refuses(words, folder=tmp_path):
        with pytest.raises(InputError, match=words):
            load_results(folder)

    refuses("there is no folder", tmp_path / "absent")
    refuses("no manifest.json")
    run_study(out=tmp_path, **SMALL)
    (tmp_path / "runs.parquet").write_text("oops")
    refuses("runs.parquet is damaged")
    (tmp_path / "runs.parquet").unlink()
    refuses("runs.parquet is missing")
    assert_same(run_study(out=tmp_path, **SMALL), load_results(tmp_path))
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 3'))
    refuses("format 3 by a newer")
    manifest.write_text(manifest.read_text()[:99])
    refuses("manifest.json is damaged")
