import socket
import subprocess
import sys

import pytest
from pandas.testing import assert_frame_equal

from abm_bandits import BehaviorError, Buyer, InputError, load_scenario, run_study, run_sweep
from abm_bandits.studies.execution import dask
from abm_bandits.studies.results.tables import TABLES
from abm_bandits.studies.storage import block_files

distributed = pytest.importorskip("distributed")

SMALL = {"settings": {"network.size": 90}, "days": 12, "runs": 6, "learners": "ts-cm,sd-iid"}
BUYERS = """
import abm_bandits as ab
from dask_tastes import bonus

class Keen(ab.Buyer, vectorized=True):
    def utility(self, offer):
        return super().utility(offer) + bonus(offer.price)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A scheduler on loopback, and two worker processes that cannot import the tests."""
    folder = tmp_path_factory.mktemp("workers")
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(scheduler_kwargs=quiet, **options) as local,
        distributed.Client(local, set_as_default=False) as connected,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0"]
        connected.processes = [
            subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            connected.wait_for_workers(2, timeout=120)
            yield connected
        finally:
            for process in connected.processes:
                process.kill()
                process.wait()


def assert_same(first, second):
    for name in TABLES:
        assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def test_workers_receive_the_users_network_and_classes(client, tmp_path):
    files = {
        "dask_buyers.py": BUYERS,
        "dask_tastes.py": "def bonus(price):\n    return 0.1 * price",
        "links.csv": "from,to\n" + "".join(f"{i},{(i + 1) % 30}\n" for i in range(30)),
        "own.toml": 'world.agent = "dask_buyers:Keen"\nnetwork.source = "links.csv"',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    scenario = load_scenario(tmp_path / "own.toml", days=9, runs=6)
    alone = run_study(scenario, workers=1)
    for name in files:
        (tmp_path / name).unlink()
    assert_same(alone, run_study(scenario, scheduler=client.scheduler.address, block_size=1))


def test_a_sweep_is_the_same(client):
    vary = {"world.gamma": [0, 0.5, 1]}
    there = run_sweep("hawker", vary, scheduler=client, block_size=2, **SMALL)
    assert_frame_equal(there.table, run_sweep("hawker", vary, **SMALL).table, check_exact=True)
    assert client.status == "running"


def test_an_error_names_the_users_line(client):
    class Late(Buyer, vectorized=True):
        def remember(self, offer, bought):
            assert offer.day < 9, "too late"

    with pytest.raises(BehaviorError, match=r"(?s)run \d, day 9; .*assert offer.day < 9"):
        run_study(agent=Late, scheduler=client, **SMALL)


def test_a_worker_of_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr("abm_bandits.__version__", "99")
    with pytest.raises(InputError, match="a Dask worker has abm-bandits"):
        run_study(scheduler=client, **SMALL)


def test_killing_a_worker_midway_changes_nothing(client, monkeypatch):
    keys, add = SMALL | {"runs": 40}, block_files.Blocks.add
    alone = run_study(workers=1, **keys)

    def add_and_kill(self, runs, file):
        add(self, runs, file)
        if len(self.held) == 5:
            client.processes[0].kill()

    monkeypatch.setattr(block_files.Blocks, "add", add_and_kill)
    assert_same(alone, run_study(scheduler=client, block_size=1, **keys))
    assert client.processes[0].poll() is not None


def test_an_unreachable_scheduler_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"^cannot reach a Dask scheduler at {address}.*$"):
            run_study(scheduler=address, out=tmp_path / "out", **SMALL)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("scheduler", [8786, "", "nonsense://127.0.0.1"])
def test_what_is_no_scheduler_is_refused(scheduler):
    with pytest.raises(InputError, match="scheduler"):
        run_study(scheduler=scheduler, **SMALL)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"abm-bandits\[dask\]"):
        run_study(scheduler="tcp://127.0.0.1:1", **SMALL)
