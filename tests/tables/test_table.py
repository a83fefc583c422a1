from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from abm_bandits.core.errors import InputError
from abm_bandits.tables.table import read_table, write_csv

WANTED = ("stall", "price")


@pytest.fixture
def table(tmp_path):
    def read(text, **options):
        path = tmp_path / "sales.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, WANTED, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "sales.xlsx")
        return tmp_path / "sales.xlsx"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "stall,price\n007,1.5\nNA,1200\n",
        "\ufeffstall,price\r\n007,1.5\r\nNA,1200",
        "stall,price\r007,1.5\rNA,1200\r",
        "stall;price\n007;1,5\nNA;1.200\n",
        'stall\tprice\n007\t1.5\nNA\t"1,200"\n',
        "stall|price\n007|1,5\nNA|1\u00a0200\n",
        "stall   price\n  007   1.5\nNA \t 1.2e3\n",
        "sep=;\nstall;price\n007;1.5\nNA;1200\n",
        ' STALL , Price \n"007", $1.50\nNA, "$1,200"\n',
        "Price, by stall, in March\nExported:,today\n\nstall,price\n007,1.5\nNA,1200\n",
        "# a note, with a comma\nstall,price\n007,1.5\n% more\nNA,1200\n",
        "# stall,price\n007,1.5\nNA,1200\n",
        ",,,\n,stall,price,\n,007,1.5,\n,,,\n  \n,NA,1200,\n\n",
        "stall,price\n007,1.5\nstall,price\nNA,1200\n",
    ],
)
def test_every_spelling_gives_the_same_table(table, text):
    read = table(text)
    assert read.text("stall").tolist() == ["007", "NA"]
    assert read.numbers("price").tolist() == [1.5, 1200]


def test_errors_count_titles_comments_blanks_and_broken_lines(table):
    read = table('Title\n\nstall,price\n# note\n"a\nb",1\n\nc,soon\n')
    assert read.lines.tolist() == [5, 8]
    with pytest.raises(InputError, match="line 8: price is 'soon', not a number"):
        read.numbers("price")


def test_a_value_may_start_with_a_hash(table):
    assert table("stall,price\n#1,2\n#2 North,3\n").text("stall").tolist() == ["#1", "#2 North"]


def test_accents_have_one_form(table):
    assert table("stall,price\ncafe\u0301,1\ncaf\u00e9,2\n").text("stall").nunique() == 1


def test_an_ambiguous_number_names_its_line_and_the_fix(table):
    text = "stall;price\na;7\nb;1.234\n"
    with pytest.raises(InputError, match=r"line 3: price is '1.234'.*give --decimal"):
        table(text, option="give --{}").numbers("price")
    assert table(text, decimal=",").numbers("price")[1] == 1234
    assert table(text, decimal=".").numbers("price")[1] == 1.234


def test_another_column_can_settle_the_decimal_mark(table):
    assert table("stall;price;tax\na;1.234;0,5\n").numbers("price")[0] == 1234


def test_missing_numbers_are_nan_only_on_request(table):
    read = table("stall,price\na,\nb,NA\nc,2\n")
    np.testing.assert_equal(read.numbers("price", required=False), [np.nan, np.nan, 2])
    with pytest.raises(InputError, match="line 2: price is empty"):
        read.numbers("price")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("stall,price\na,1,5\nb,2\n", "line 2: more cells than the header"),
        ("stall,price\n" + "a,1\n" * 200 + "b,1,2,3\n", "line 202: more cells"),
        ('stall,price\na,1\n"b,2\nc,3\n', "line 3: a quotation mark"),
        ("stall,price\ncafé,1\n".encode("cp1252"), "not UTF-8"),
        ("stall,price\na,inf\n", "'inf', not a number"),
        ("stall;price\na;1,5\nb;2.5\n", "not a number"),
        ("stall,prize\na,1\n", "did you mean 'prize'"),
        ("stall,price,price\na,1,2\n", "2 columns named 'price'"),
    ],
    ids=range(9),
)
def test_a_broken_table_is_refused(table, text, cause):
    with pytest.raises(InputError, match=cause):
        table(text).numbers("price")


def test_a_workbook_keeps_its_numbers_dates_and_row_numbers(workbook):
    rows = [["March"], [], ["Stall", "Price", "Day"], [7.0, 1.234, datetime(2026, 3, 1)]]
    read = read_table(workbook(notes=[["Read me"]], sales=rows), WANTED, decimal=",")
    assert read.text("stall").tolist() == ["7"]
    assert read.numbers("price").tolist() == [1.234]
    assert read.text("day").tolist() == ["2026-03-01"]
    assert read.lines.tolist() == [4]


def test_two_likely_sheets_need_a_choice(workbook):
    path = workbook(march=[WANTED, ["a", 1]], april=[WANTED, ["a", 2]])
    with pytest.raises(InputError, match="set sheet as one of 'march', 'april'"):
        read_table(path, WANTED)
    assert read_table(path, WANTED, sheet="april").numbers("price").tolist() == [2]


def test_a_frame_keeps_its_floats_and_named_index():
    prices = [1.234, 0.1 + 0.2, 1e-20, np.nan]
    read = read_table(pd.DataFrame({"price": prices}, pd.Index(list("abcd"), name="stall")))
    np.testing.assert_equal(read.numbers("price", required=False), prices)
    assert read.text("stall").tolist() == list("abcd")


def test_written_text_cannot_run_as_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "@a", "-x", "-2", "é"], "value": [-1, 2, 3, 4, 5]})
    write_csv(frame, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()
    assert lines == ["'=name,value", "'=1+1,-1", "'@a,2", "'-x,3", "-2,4", "é,5"]
    assert frame.iloc[0, 0] == "=1+1"


def test_a_cell_may_be_very_long(table):
    outline = "1 2, " * 40_000 + "3 4"
    read = table(f'stall,price,outline\na,1,"{outline}"\nb,2,\n')
    assert read.text("outline", required=False).tolist() == [outline, ""]


def test_a_long_file_keeps_its_short_rows_and_line_numbers(table):
    read = table("stall,price\n" + "a,1\n" * 700 + '"b\n\nc",2\nd\n' + "e,3\n" * 700)
    assert read.lines[[0, 700, 701, -1]].tolist() == [2, 702, 705, 1405]
    assert read.text("price", required=False).iloc[700:703].tolist() == ["2", "", "3"]


@pytest.mark.parametrize(
    ("name", "writer"), [("a.csv.gz", "to_csv"), ("a.parquet", "to_parquet"), ("a.dta", "to_stata")]
)
def test_packed_and_typed_files(tmp_path, name, writer):
    frame = pd.DataFrame({"id": ["007", "é"], "price": [1.125, 2.0]})
    getattr(frame, writer)(tmp_path / name)
    table = read_table(tmp_path / name)
    assert (table.text("id").tolist(), table.numbers("price").tolist()) == (
        ["007", "é"],
        [1.125, 2],
    )
    (tmp_path / name).write_bytes(b"not what its name says")
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path / name)
