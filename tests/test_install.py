"""The package works once installed, with nothing borrowed from the checkout."""

import configparser
import os
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.install


@pytest.fixture(scope="module", autouse=True)
def nothing_borrowed():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


def call(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the sources, so that building leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("source")
    for name in ("abm_bandits", "scenarios", "notebooks"):
        shutil.copytree(
            ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    call("git", "init", "-q", cwd=copy)
    call("git", "add", ".", cwd=copy)
    call(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@test",
        "commit",
        "-qm",
        "All",
        cwd=copy,
    )
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "build", "--wheel", "--outdir", folder, source, cwd=folder)
    return next(folder.glob("*.whl"))


def install(requirement, folder, *options):
    """A new environment with the package and only its declared dependencies."""
    call(sys.executable, "-m", "uv", "venv", "-q", "-p", sys.executable, "env", cwd=folder)
    scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    uv = [sys.executable, "-m", "uv", "pip", "install", "-q", "-p", "env"]
    call(*uv, requirement, *options, cwd=folder)
    return scripts


def test_every_package_is_listed():
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg", encoding="utf-8")
    found = {
        ".".join(f.parent.relative_to(ROOT).parts) for f in ROOT.glob("abm_bandits/**/__init__.py")
    }
    assert found <= set(settings["options"]["packages"].split())


def test_the_wheel_holds_every_file(source, wheel):
    tracked = call("git", "ls-files", "abm_bandits", "scenarios", "notebooks", cwd=source).split()
    expected = {name if name.startswith("abm_") else f"abm_bandits/{name}" for name in tracked}
    assert expected <= set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_runs_a_study_on_two_workers(source, wheel, tmp_path):
    scripts = install(wheel, tmp_path)
    study = ["run", "hawker", "--runs", "40", "--days", "20", "--workers", "2", "--out", "out"]
    assert call(scripts / "abm-bandits", *study, cwd=tmp_path).strip().endswith("report.html")
    assert (tmp_path / "out" / "summary.csv").read_text(encoding="utf-8").count("\n") == 17
    # In a checkout's root, its sources hide the installed package.
    assert "hawker" in call(scripts / "python", "-m", "abm_bandits", "list", cwd=source)


def test_a_git_url_runs_a_study(source, tmp_path):
    scripts = install(f"abm-bandits @ git+{source.as_uri()}", tmp_path)
    study = ["run", "hawker", "--runs", "2", "--days", "5", "--learners", "ucb-g1", "--out", "out"]
    call(scripts / "python", "-m", "abm_bandits", *study, cwd=tmp_path)
    assert (tmp_path / "out" / "report.html").is_file()


SMOKE = """
from abm_bandits import advise, run_study
from abm_bandits.advice.examples import made_up_log
from abm_bandits.rl import make_env, make_parallel_env

made_up_log().to_excel("sales.xlsx", index=False)
assert advise("sales.xlsx").prices
make_env("hawker").reset(seed=0)
make_parallel_env("hawker-rivals").reset(seed=0)
"""


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the lowest versions are those for 3.11")
def test_the_lowest_allowed_versions_work(source, tmp_path):
    """Only our own requirements are lowest, so each meets the newest of what it needs in turn."""
    scripts = install(f"{source}[app,rl]", tmp_path, "--resolution", "lowest-direct")
    command = scripts / "abm-bandits"
    assert "--runs" in call(command, "run", "--help", cwd=tmp_path)
    study = ["hawker", "--runs", "2", "--days", "5", "--learners", "ucb-g1", "--out", "out"]
    assert call(command, "run", *study, cwd=tmp_path).strip().endswith("report.html")
    call(scripts / "python", "-c", SMOKE, cwd=tmp_path)
    serve = [command, "serve", "--port", "0"]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stdout if line.startswith("Open")).split()[1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"solara" in direct.open(address, timeout=120).read()
        finally:
            server.kill()
