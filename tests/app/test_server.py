import pytest

from abm_bandits.app.server import Guard


@pytest.mark.parametrize(
    ("local", "host", "origin", "allowed"),
    [
        (True, "127.0.0.1:8765", "", True),
        (True, "localhost:8765", "http://localhost:8765", True),
        (True, "[::1]:8765", "http://[::1]:8765", True),
        (True, "127.0.0.1:8765", "http://127.0.0.1:9000", False),
        (True, "127.0.0.1:8765", "null", False),
        (True, "other.test:8765", "http://other.test:8765", False),
        (True, "", "", False),
        (False, "lab.test:8765", "http://lab.test:8765", True),
        (False, "lab.test:8765", "http://other.test", False),
    ],
)
def test_only_the_page_itself_may_connect(local, host, origin, allowed):
    headers = {b"host": host.encode(), b"origin": origin.encode()}
    assert Guard(None, local).allows(headers) == allowed
