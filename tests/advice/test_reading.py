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
    names = [log.names[place] for place in log.series]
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
    with pytest.raises(InputError, match="no column 'price'"):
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
    note = read(f"{HEADER}{rows}{blank}1,A,10,x\n").notes[0]
    assert "units is 'x'" in note and f"line {12_002 + blank.count(chr(10))}" in note


def test_refunds_totals_and_gaps_are_reported(read):
    log = read(
        HEADER + "1,A,10,5\n1,A,10,-1\n1,Total,,4\n2,A,10,\n3,A,0,2\n5,A,-10,1\n6,A,12,3\n"
        "Subtotal,A,,10\n,New,,\n,,,14\n"
    )
    assert entries(log) == [("A", 1, 10, 1, 5), ("A", 6, 12, 1, 3)]
    assert log.names == ["A", "New"]
    notes = " ".join(log.notes)
    for said in (
        "of totals (lines 4, 9 and 11)",
        "(lines 3 and 7)",
        "4 days without a row",
        "(line 6)",
    ):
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


def test_each_product_is_its_own_series(read):
    log = read("day,location,product,price,units\n1,A,tea,10,5\n1,A,cake,30,4\n1,B,tea,9,2\n")
    assert log.names == ["cake at A", "tea at A", "tea at B"] and log.sales.tolist() == [4, 5, 2]


@pytest.mark.parametrize(
    ("text", "name", "price", "units"),
    [
        ("STORE,CALENDAR_DATE,PRICE,QUANTITY,SELL_ID\n1,1/13/12,15.5,46,1070", "1", 15.5, 46),
        (
            "Date,AveragePrice,Total Volume,Region\n2015-12-27,1.33,642.5,Albany",
            "Albany",
            1.33,
            642.5,
        ),
        ("store,brand,week,logmove,feat,price\n2,dole,40,2.302585,0,3.87", "2", 3.87, 10),
        ("Date,SKU,Qty,Revenue\n2025-03-03,T1,4,£10.00", "all locations", 2.5, 4),
        ("Date,Quantity,Sales\n2025-03-03,3,10", "all locations", 3.33, 3),
    ],
)
def test_headers_as_sellers_write_them(read, text, name, price, units):
    log = read(text)
    assert (log.names, log.price.tolist(), log.sales.tolist()) == ([name], [price], [units])


@pytest.mark.parametrize(
    ("header", "cells", "period", "following"),
    [
        ("Week", "2024-W51 2024-W52 2025-W01", "week", "2025-01-06"),
        ("Date", "2024W51 2024W52 2025W01", "week", "2025-01-06"),
        ("Year week", "202451 202452 202501", "week", "2025-01-06"),
        ("Year,Week", "2024,51 2024,52 2025,1", "week", "2025-01-06"),
        ("Week", "40 41 42", "week", "week 43"),
        ("Date", "2025-03-01 2025-03-08 2025-03-22 2025-03-29", "week", "2025-04-05"),
        ("Month", "2024-11 2024-12 2025-01", "month", "2025-02"),
        ("Date", "Nov-2024 Dec-2024 Jan-2025", "month", "2025-02"),
        ("Month", "Nov-24 Dec-24 Jan-25", "month", "2025-02"),
        ("Year,Month", "2024,November 2024,December 2025,January", "month", "2025-02"),
        ("Date", "2024-12-31 2025-01-31 2025-02-28", "month", "2025-03"),
        ("Month", "1 2 3", "month", "month 4"),
        ("Date", "2025-03-01 2025-03-02 2025-03-08", "day", "2025-03-09"),
    ],
)
def test_the_log_s_period(read, header, cells, period, following):
    log = read(f"{header},price,units\n" + "".join(f"{cell},2,50\n" for cell in cells.split()))
    assert (log.period, log.spell(log.next_day)) == (period, following)


def test_a_few_bad_rows_are_listed_and_many_stop_it(read):
    good = "".join(f"{day},A,10,5\n" for day in range(1, 61))
    log = read(HEADER + good + "61,A,,5\nsoon,A,10,5\n63,A,10,five\n")
    assert len(log) == 60
    for said in ("price is empty (line 62)", "'soon'", "'five', not a number (line 64)"):
        assert said in " ".join(log.notes)
    with pytest.raises(InputError, match="line 62: price is empty; 4 of the 64 rows are bad"):
        read(HEADER + good + "61,A,,5\n" * 4)


def test_a_column_that_parts_the_day_s_prices_must_be_named(read):
    text = "Date,type,price,units\n"
    text += "".join(f"{day},organic,1.8,20\n{day},plain,1.1,300\n" for day in range(1, 11))
    with pytest.raises(InputError, match=r"several prices on one day.*{'product': 'type'}"):
        read(text)
    assert read(text, columns={"product": "type"}).names == ["organic", "plain"]


def test_offers_on_days_that_it_cannot_find_are_not_taken_for_totals(read):
    with pytest.raises(InputError, match="no column 'day'"):
        read("When,price,offers,sales\n1,10,50,5\n2,10,50,7\n")


@pytest.mark.parametrize(
    ("header", "cells"),
    [("Sold out", "no yes no"), ("Stock", "9 8 9"), ("Stock", "4 0 1"), ("Stock left", "9 0 9")],
)
def test_sold_out_days(read, header, cells):
    rows = zip((1, 2, 3), (5, 8, 6), cells.split(), strict=True)
    log = read(f"day,price,units,{header}\n" + "".join(f"{d},2,{u},{c}\n" for d, u, c in rows))
    assert log.sold_out.tolist() == [False, True, False]


@pytest.mark.parametrize("costs", [(1, 1.5), (10, 30)])
def test_the_cost_of_a_unit_or_of_a_row(read, costs):
    log = read("day,price,units,cost\n1,3,10,{}\n2,3,20,{}\n3,3,5,\n".format(*costs))
    assert log.latest_cost.tolist() == [1.5]


SQUARE = """\
Date,Time,Category,Item,Qty,Price Point Name,SKU,Modifiers Applied,Gross Sales,Discounts,Net Sales,\
Event Type,Location
2025-03-03,08:00:00,Drinks,Latte,2,Large,,,$9.00,$0.00,$9.00,Payment,Pier
2025-03-03,08:10:00,Drinks,Latte,3,Large,,Oat milk,$15.00,$0.00,$15.00,Payment,Pier
2025-03-03,08:20:00,Drinks,Latte,1,Large,,,$4.50,-$1.00,$3.50,Payment,Pier
2025-03-03,08:30:00,Drinks,Latte,-1,Large,,,-$4.50,$0.00,-$4.50,Refund,Pier
2025-03-03,08:40:00,Drinks,Latte (Voided),1,Large,,,$0.00,$0.00,$0.00,Payment,Pier
2025-03-03,08:50:00,None,Custom Amount,1,,,,$7.00,$0.00,$7.00,Payment,Pier
2025-03-04,09:00:00,Food,Bun,1,Regular,,,$3.00,$0.00,$3.00,Payment,Pier
2025-03-06,09:00:00,Drinks,Latte,2,Large,,,$9.00,-$1.00,$8.00,Payment,Pier
2025-03-06,09:10:00,Drinks,Latte,1,Large,,,$4.50,-$0.50,$4.00,Payment,Pier
2025-03-06,09:10:00,Drinks,Latte,1,Large,,,$4.50,-$0.50,$4.00,Payment,Pier
2025-03-06,09:20:00,Drinks,Latte,1,Large,,,$4.50,$0.00,$4.50,Payment,Pier
"""


def test_square_s_item_export(read):
    log = read(SQUARE)
    # The shop was open on the 4th and sold no latte. On the 5th it was closed.
    found = [(name, date.fromordinal(day).day, p, sold) for name, day, p, _, sold in entries(log)]
    latte = "Latte (Large)"
    assert found == [("Bun", 4, 3, 1), (latte, 3, 4.5, 6), (latte, 4, 4.5, 0), (latte, 6, 4, 5)]
    assert log.currency == "$" and "refunds and voids (lines 5 and 6)" in log.notes[0]


SHOPIFY = """\
Name,Financial Status,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,\
Cancelled at,Location,Lineitem discount
#1,paid,50,2025-03-03 23:15:00 -0500,2,Mug,10.00,,,0
#1,,,,1,Pot,30.00,,,0
#2,voided,40,2025-03-03 10:00:00 -0500,1,Mug,10.00,,,0
#2,,,2025-03-03 10:00:00 -0500,1,Pot,30.00,,,0
#3,paid,10,2025-03-03 11:00:00 -0500,1,Mug,10.00,2025-03-04 09:00:00 -0500,,0
#4,refunded,10,2025-03-03 12:00:00 -0500,1,Mug,10.00,,,0
#5,paid,16,2025-03-04 12:00:00 -0500,2,Mug,10.00,,,4.00
"""


def test_shopify_s_order_export(read):
    log = read(SHOPIFY)
    found = [(name, date.fromordinal(day).day, p, sold) for name, day, p, _, sold in entries(log)]
    # One buyer's discount is a coupon, and no cut in price.
    assert found == [("Mug", 3, 10, 2), ("Mug", 4, 10, 2), ("Pot", 3, 30, 1)]
    assert log.locations == ["online"] * 2 and "4 rows of cancelled" in log.notes[0]


def test_empty_columns_and_stray_lines_name_no_location_or_product(read):
    rows = "".join(f"{day},,,T1,2,5\n" for day in range(1, 30))
    log = read(f"day,location,item,sku,price,units\n{rows}```\n")
    assert (log.products, log.locations, len(log)) == (["T1"], ["all locations"], 29)


def test_a_day_without_takings_has_the_price_of_the_days_around_it(read):
    log = read("day,units,takings\n1,2,6\n2,0,0\n3,1,3\n4,0,0\n5,1,4\n")
    assert log.day.tolist() == [1, 2, 3, 5] and log.price.tolist() == [3, 3, 3, 4]
