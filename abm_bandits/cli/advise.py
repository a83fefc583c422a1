"""The command `advise`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from abm_bandits.cli import options
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import LOADING, stage
from abm_bandits.viz.wording import printable

Columns = Annotated[
    list[str] | None, Option(metavar="day=NAME,...", help="Your names for the columns.")
]
Separator = Annotated[
    str | None, Option(metavar="MARK", help="Between cells: a character, 'tab' or 'space'.")
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="In numbers: '.' or ','.")]
DateOrder = Annotated[str | None, Option(metavar="ORDER", help="dmy, mdy or ymd.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text that is not UTF-8, such as cp1252.")
]


def advise(
    sales: Annotated[
        Path,
        Argument(
            metavar="SALES_FILE",
            help="CSV, xlsx, Parquet or Stata, with days, prices and sales; or a till's export.",
        ),
    ],
    prices: Annotated[
        str | None, Option(metavar="10,12,15", help="The candidates. By default, those in the log.")
    ] = None,
    learner: Annotated[
        str | None, Option(metavar="NAME", help="Who chooses (see 'list'). By default, ts-cm.")
    ] = None,
    one_price: Annotated[bool, Option("--one-price", help="One price for all locations.")] = False,
    unit_cost: Annotated[
        float, Option(metavar="COST", help="What a unit costs you, to aim at profit.")
    ] = 0.0,
    max_change: Annotated[
        str | None, Option(metavar="AMOUNT", help="The largest change of a price, as 2 or 10%.")
    ] = None,
    hold_days: Annotated[
        int, Option(metavar="DAYS", help="Keep a price for at least this long.")
    ] = 1,
    new_location: Annotated[
        list[str] | None, Option(metavar="NAME", help="A location that is not in the log yet.")
    ] = None,
    control: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column that moves sales, such as rain.")
    ] = None,
    market_price: Annotated[
        bool | None,
        Option(
            "--market-price/--own-price", help="Who set the prices. By default, the log is asked."
        ),
    ] = None,
    missing_days: Annotated[
        str | None, Option(metavar="MEANING", help="A day without a row: 'closed' or 'zero'.")
    ] = None,
    seed: Annotated[int, Option(metavar="S", help="The seed of the learner's draws.")] = 0,
    columns: Columns = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where the tables and page go. By default, advice/SALES_FILE."),
    ] = None,
    scenario_out: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Also write a world fitted to the log.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Advise on the next prices from a sales log."""
    with stage(LOADING):
        from abm_bandits.advice import advisor
        from abm_bandits.advice.log import reading

    candidates = None if prices is None else _prices(prices)
    log = reading.read_log(
        sales.expanduser(),
        named_columns(columns or []),
        date_order,
        new_location or [],
        control or [],
        missing_days,
        encoding,
        separator=separator,
        decimal=decimal,
        sheet=sheet,
        option="give --{}",
    )
    advice = advisor.advise(
        log,
        candidates,
        learner,
        unit_cost=unit_cost,
        max_change=max_change,
        hold_days=hold_days,
        one_price=one_price,
        market_price=market_price,
        seed=seed,
    )
    stem = Path(sales.name.removesuffix(".gz").removesuffix(".bz2")).stem
    table, demand, page = advice.write(out or Path("advice", stem))
    written = {"table": table, "demand": demand, "page": page}
    if scenario_out:
        try:
            written["scenario"] = advice.write_scenario(scenario_out)
        except (InputError, OSError) as failure:
            print(f"The fitted world was not written: {printable(failure)}", file=sys.stderr)
    paths = {name: str(path.resolve()) for name, path in written.items()}
    if as_json:
        print(json.dumps(advice.to_dict() | {"files": paths}, indent=2, allow_nan=False))
    else:
        print(advice, "", *(f"{name.title()}: {path}" for name, path in paths.items()), sep="\n")


def _prices(text: str) -> list[float]:
    try:
        return [float(price) for price in text.split(",")]
    except ValueError:
        raise InputError(f"--prices must be numbers like 10,12.5,15, not {text!r}") from None


def named_columns(given: list[str]) -> dict[str, str]:
    # A comma parts two pairs only before a name and "=", since a column's name may hold one.
    pairs = [pair.partition("=") for text in given for pair in re.split(r",(?=\s*\w+\s*=)", text)]
    for role, equals, _ in pairs:
        if not equals:
            raise InputError(f"write --columns as in day=Date,units=Cups, not {role!r}")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}
