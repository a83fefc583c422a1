"""The refusals of `serve`. tests/app/test_browser.py drives the server itself."""

import socket
import subprocess
import sys

import pytest

from abm_bandits.app import extra
from abm_bandits.cli import main


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["serve", *arguments])
    assert stop.value.code == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_a_missing_extra(capsys, monkeypatch):
    monkeypatch.setattr(extra.extras, "find_spec", lambda name: None)
    assert "needs solara; install the app extra" in refusal(capsys)


def test_a_busy_port(capsys, monkeypatch):
    monkeypatch.setattr(extra, "NEEDED", ())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in refusal(capsys, "--port", str(port))


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--port", "70000"], "0 to 65535"), (["--host", ""], "is empty")]
)
def test_a_bad_address(arguments, cause, capsys, monkeypatch):
    monkeypatch.setattr(extra, "NEEDED", ())
    assert cause in refusal(capsys, *arguments)


def test_a_bad_scenario():
    pytest.importorskip("solara")
    command = [sys.executable, "-m", "abm_bandits", "serve", "hawkr", "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "error: unknown scenario 'hawkr'; did you mean 'hawker'?\n"
