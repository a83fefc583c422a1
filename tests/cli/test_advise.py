import json
from pathlib import Path

import pandas as pd
import pytest

from abm_bandits import advise, load_scenario
from abm_bandits.advice.examples import made_up_log
from abm_bandits.cli import main

NAMES = {"Station": '=HYPERLINK("x")', "Market": '<script>\x1b[31m"\n[x]\\', "Pier": "007"}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made_up_log().to_csv("sales.csv", index=False)

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["advise", *arguments])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return command


def test_json_has_python_s_advice(command):
    options = "--prices 10,12,15 --unit-cost 2 --max-change 30% --seed 3 --new-location Park"
    found = json.loads(command("sales.csv", "--json", *options.split()))
    same = {"unit_cost": 2, "max_change": "30%", "seed": 3, "new_locations": ["Park"]}
    assert found["prices"] == advise(made_up_log(), [10, 12, 15], **same).prices
    assert found["locations"]["Pier"]["evidence"] == "price follows the weekday"
    table = pd.read_csv(found["files"]["table"])
    assert dict(zip(table.location, table.price, strict=True)) == found["prices"]


def test_names_stay_text_everywhere(command):
    made_up_log().replace(NAMES).to_csv("odd.csv", index=False)
    assert "\x1b" not in command("odd.csv", "--out", "out", "--scenario-out", "world.toml")
    for name in ("advice", "demand"):
        written = set(pd.read_csv(f"out/{name}.csv", dtype=str).location)
        assert written == {"'" + NAMES["Station"], NAMES["Market"], "007"}
    page = Path("out/advice.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and page.count("<svg") == 8
    assert set(load_scenario("world.toml").world().network.cluster_names) == set(NAMES.values())
    lines = Path("world.toml").read_text(encoding="utf-8").splitlines()
    assert "assumed" in next(line for line in lines if line.startswith("gamma"))


def test_only_its_own_unedited_files_are_replaced(command):
    def table(*options):
        return Path(json.loads(command("sales.csv", "--json", *options))["files"]["table"])

    first = table()
    assert table("--unit-cost", "1") == first and "profit" in first.read_text()
    first.write_text("my notes")
    assert table().name == "advice-2.csv" and first.read_text() == "my notes"
    Path("demand.csv").write_text("mine")
    assert table("--out", ".").name == "advice-2.csv" and Path("demand.csv").read_text() == "mine"


def test_options_settle_an_ambiguous_file(command):
    Path("till.csv").write_text("When;Stall;Price, net;Cups\n03/04/2025;A;1.250;7\n")
    steps = [
        ("no column 'day'", ["--columns", "day=When,price=Price, net,units=Cups"]),
        ("--decimal", ["--decimal", ","]),
        ("--date-order", ["--date-order", "mdy"]),
    ]
    given = ["till.csv", "--json"]
    for hint, options in steps:
        assert hint in command(*given, status=2)
        given += options
    found = json.loads(command(*given))
    assert (found["day"], found["locations"]["A"]["last_price"]) == ("2025-03-05", 1250)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "cannot read"),
        ("sales.csv --prices ten", "numbers like"),
        ("sales.csv --learner ts-mc", "unknown learner"),
        ("sales.csv --columns units", "day=Date"),
        ("sales.csv --control rain", "unknown column"),
        ("sales.csv --encoding klingon", "unknown encoding"),
        ("sales.csv --missing-days maybe", "unknown meaning"),
        ("sales.csv --out sales.csv", "is a file"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(command, arguments, cause):
    message = command(*arguments.split(), status=2)
    assert cause in message and message.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["sales.csv"]


def test_the_advice_is_given_when_the_world_cannot_be_written(command):
    before = Path("sales.csv").read_bytes()
    assert "Charge" in command("sales.csv", "--scenario-out", "sales.csv")
    assert Path("sales.csv").read_bytes() == before
    log = made_up_log()
    stalls = [
        log.assign(location=log.location + str(n), price=log.price + n / 10) for n in range(30)
    ]
    pd.concat(stalls).to_csv("many.csv", index=False)
    assert "Charge" in command("many.csv", "--scenario-out", "world.toml")
    assert not Path("world.toml").exists()


def test_text_in_another_encoding(command):
    made_up_log().replace("Pier", "Café").to_csv("old.csv", index=False, encoding="cp1252")
    assert "--encoding" in command("old.csv", status=2)
    assert "Café" in command("old.csv", "--encoding", "cp1252")
