import subprocess
import sys

import pytest

import abm_bandits
from abm_bandits import load_scenario
from abm_bandits.cli import main


def invoke(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    return stopped.value.code, *capsys.readouterr()


def test_help_imports_nothing_heavy():
    code = "import sys, abm_bandits.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"mesa", "numba", "numpy", "pandas", "matplotlib"} & set(loaded.split())


def test_learners_work_without_mesa():
    code = (
        "import sys, abm_bandits; abm_bandits.make_learner('ucb-g1', prices=[1, 2]).choose_one();"
        "print('mesa' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.strip() == b"False"
    )


@pytest.mark.parametrize("name", abm_bandits.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert getattr(abm_bandits, name).__doc__


def test_list_names_scenarios_and_learners(capsys):
    status, out, _ = invoke(capsys, "list")
    assert status == 0
    assert {"hawker", "policing-switching", "npts", "cm", "pooled"} <= set(out.split())


def test_new_writes_a_scenario_once(capsys, tmp_path):
    file = tmp_path / "mine.toml"
    assert invoke(capsys, "new", "hawker", str(file), "--set", "world.gamma=0.3")[0] == 0
    assert load_scenario(file).resolved()["world"]["gamma"] == 0.3
    before = file.read_bytes()
    status, _, err = invoke(capsys, "new", "hawker", str(file))
    assert (status, file.read_bytes()) == (2, before)
    assert "exists already" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["describe", "hawkr"], "did you mean 'hawker'"),
        (["describe", "missing.toml"], "no scenario file"),
        (["describe", "hawker", "--set", "world.prices=[-1]"], "world.prices"),
        (["describe", "hawker", "--network", "missing.csv"], "missing.csv"),
        (["describe", "hawker", "--sets", "a=1"], "--sets"),
        (["run", "hawker", "--runs", "many"], "--runs"),
        (["describe"], "SCENARIO"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(capsys, arguments, cause):
    status, out, err = invoke(capsys, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
