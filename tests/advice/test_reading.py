from datetime import date

import numpy as np
import pandas as pd
import pytest

from abm_bandits import InputError
from abm_bandits.advice.log.reading import read_log

HEADER = "day,location,price,units\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "sales.csv").write_text(text, encoding="utf-8")
        return read_log(tmp_path / "sales.csv", **options)

    return read


def entries(log):
    names = [log.names[place] for place in log.location]
    return list(zip(names, log.day, log.price, log.exposure, log.sales, strict=True))


def test_single_offers_and_their_counts_are_the_same_log(read):
    single = read("day,location,price,bought\n1,A,10,yes\n2,A,12,1\n1,A,10,FALSE\n1,A,10,1\n")
    counts = read("Date;Stall;Price;Offers;Sales\n2;A;12,00 €;1;1\n1;A;10,00 €;3;2\n")
    assert entries(single) == entries(counts) == [("A", 1, 10, 3, 2), ("A", 2, 12, 1, 1)]


def test_a_till_s_rows_add_up_to_days(read):
    log = read(HEADER + "2025-03-03 09:00,A,10,2\n2025-03-03 23:59,A,10,3\n")
    assert entries(log) == [("A", date(2025, 3, 3).toordinal(), 10, 1, 5)]
    assert not log.has_offers


def test_workbooks_frames_and_text_agree(tmp_path, read):
    days = pd.date_range("2025-03-03", periods=3)
    frame = pd.DataFrame(
        {"day": days, "location": ["007", "NA", "1e3"], "price": 1.125, "units": 4}
    )
    frame.to_excel(tmp_path / "sales.xlsx", index=False)
    logs = read_log(frame), read_log(tmp_path / "sales.xlsx"), read(frame.to_csv(index=False))
    assert entries(logs[0]) == entries(logs[1]) == entries(logs[2])
    assert set(logs[0].names) == {"007", "NA", "1e3"} and set(logs[0].price) == {1.125}


def test_other_column_names(read):
    text = "When,Where,Cost,Sales,Day\n5,A,10,7,Friday\n"
    with pytest.raises(InputError, match="no column 'location'"):
        read(text)
    names = {"day": "when", "location": "Where", "price": "Cost"}
    with pytest.raises(InputError, match="'bought', 'offers' and 'sales', or 'units'"):
        read(text, columns=names)
    assert entries(read(text, columns=names | {"units": "Sales"})) == [("A", 5, 10, 1, 7)]
    assert read("Day,Date,location,price,units\nMon,2025-03-03,A,1,1\n").dated


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y"),
        *("%y-%m-%d", "%d%m%Y", "%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y", "%dth of %B %Y"),
        *("%Y-%m-%dT23:30:00-05:00", "%d/%m/%Y 9:05 PM", "%a %d %b %Y at 9am", "%Y年%m月%d日"),
    ],
)
def test_spellings_of_dates(spelling):
    days = pd.date_range("2025-03-03", periods=20).date
    spelled = [day.strftime(spelling.encode("unicode_escape").decode()) for day in days]
    spelled = [text.encode().decode("unicode_escape") for text in spelled]
    log = read_log(pd.DataFrame({"day": spelled, "location": "A", "price": 1, "units": 1}))
    assert log.day.tolist() == [day.toordinal() for day in days]
    assert log.weekday[0] == 0


@pytest.mark.parametrize(
    ("spelled", "day"),
    [
        ("45719.75", "2025-03-03"),
        ("1741000000", "2025-03-03"),
        ("Day 12", "day 12"),
        ("0", "day 0"),
    ],
)
def test_days_as_numbers(read, spelled, day):
    log = read(f"{HEADER}{spelled},A,10,1\n")
    assert log.spell(log.day[0]) == day


@pytest.mark.parametrize(
    ("spelled", "dmy"), [("03/04/2025", "2025-04-03"), ("250304", "2004-03-25")]
)
def test_an_ambiguous_date_needs_the_order(read, spelled, dmy):
    with pytest.raises(InputError, match=r"line 2.*date_order as dmy or mdy"):
        read(f"{HEADER}{spelled},A,10,1\n")
    log = read(f"{HEADER}{spelled},A,10,1\n", date_order="dmy")
    assert log.spell(log.day[0]) == dmy


def test_dates_that_a_spreadsheet_half_converted_are_refused(read):
    days = [f"2025-{d:02}-03" if d <= 12 else f"{d}/03/2025" for d in range(1, 20)]
    with pytest.raises(InputError, match="swapped its day and month"):
        read(HEADER + "".join(f"{day},A,10,1\n" for day in days))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("31/02/2025,A,10,5,2", "'31/02/2025', which is not a date"),
        ("03/20/2025,A,10,5,2", "no date with the day first"),
        (",A,10,5,2", "day is empty"),
        ("15/03/2025,,10,5,2", "location is empty"),
        ("15/03/2025,A,ten,5,2", "'ten', not a number"),
        ("15/03/2025,A,NA,5,2", "'NA', which is no price"),
        ("15/03/2025,A,10,5,6", "more than the offers"),
        ("15/03/2025,A,10,5.5,2", "not a whole number"),
        ("15/03/2025,A,10,-5,2", "below 0"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, row, cause):
    good = "13/03/2025,A,10,5,2\n14/03/2025,A,10,5,2\n"
    with pytest.raises(InputError, match=f"sales.csv, line 6: .*{cause}"):
        read(f"March\nday,location,price,offers,sales\n\n{good}{row}\n{good}")


@pytest.mark.parametrize("blank", ["", "\n", "\n\n,,,\n"])
def test_a_long_file_keeps_its_line_numbers_and_text(read, blank):
    rows = "".join(f'{day},"007, east",10,5\n' for day in range(1, 12_001))
    assert read(HEADER + rows).names == ["007, east"]
    with pytest.raises(InputError, match=f"line {12_002 + blank.count(chr(10))}: units is 'x'"):
        read(f"{HEADER}{rows}{blank}1,A,10,x\n")


def test_refunds_totals_and_gaps_are_reported(read):
    log = read(
        HEADER + "1,A,10,5\n1,A,10,-1\n1,Total,,4\n2,A,10,\n3,A,0,2\n5,A,-10,1\n6,A,12,3\n"
        "Subtotal,A,,10\n,New,,\n,,,14\n"
    )
    assert entries(log) == [("A", 1, 10, 1, 5), ("A", 6, 12, 1, 3)]
    assert log.names == ["A", "New"]
    notes = " ".join(log.notes)
    for said in ("of totals (lines 4, 9 and 11)", "(lines 3 and 7)", "4 days in 1 gap", "(line 6)"):
        assert said in notes


def test_a_place_called_total_is_kept_unless_it_is_a_sum(read):
    text = HEADER + "1,A,10,5\n1,B,10,6\n1,Total,10,{}\n"
    assert read(text.format(11)).names == ["A", "B"]
    assert read(text.format(7)).names == ["A", "B", "Total"]


def test_one_location_in_several_spellings(read):
    log = read(HEADER + "1,Stall 10,1,1\n2,Stall 10,1,1\n3,STALL  10,1,1\n1,Stall 2,1,1\n")
    assert log.names == ["Stall 2", "Stall 10"]
    assert "'STALL  10' as 'Stall 10'" in log.notes[0]


def test_days_of_units_at_several_prices(read):
    plain = "1,A,10,50\n2,A,10,50\n3,A,10,50\n"
    assert read(HEADER + plain + "3,A,8,2\n").sales.tolist() == [50, 50, 50]
    assert read(HEADER + plain + "3,A,8,40\n").day.tolist() == [1, 2]
    split = read(HEADER + "1,A,10,50\n1,A,12,40\n")
    np.testing.assert_equal(split.exposure, [0.5, 0.5])
    assert "equally long" in split.notes[0]


def test_several_products_are_not_taken_for_one(read):
    with pytest.raises(InputError, match="several products"):
        read("day,location,product,price,units\n1,A,tea,10,5\n1,A,cake,30,4\n")
