import json

import pytest

from abm_bandits.cli import main


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["describe", *arguments])
    assert stop.value.code == 0
    return capsys.readouterr().out


def test_json_gives_example_2_10(capsys):
    found = json.loads(printed(capsys, "policing-toy", "--json"))
    assert [found[key] for key in ("units", "links", "isolated", "clusters")] == [10, 7, 3, 3]
    assert found["optimum"] == pytest.approx({"g1": 1.39, "c1": 1.92, "full": 2.5733}, abs=1e-4)


def test_words_on_a_users_network(capsys, tmp_path):
    (tmp_path / "links.csv").write_text("from,to\nAnn,Bob\nBob,Ann\nBob,Cy\n")
    text = printed(capsys, "hawker", "--network", str(tmp_path / "links.csv"), "--clusters", "1")
    assert "3 units, 2 links, 0 isolated, 1 cluster." in text
    assert "links.csv" in text and "(proven)" in text
