"""Each thing that misleads a plain regression, on a log whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest

from abm_bandits import InputError, advise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def log_of(price, units, every="D", **columns):
    days = pd.date_range("2024-01-01", periods=len(units), freq=every)
    return pd.DataFrame({"day": days, "price": price, "units": units, **columns})


def elasticity(log, **options):
    return advise(log, **options).elasticity.elasticity.tolist()


def chain(rng, stores=12, weeks=100):
    prices = np.round(2.5 * rng.lognormal(0, 0.2, (stores, weeks)), 2)
    units = np.round(8000 * (prices / 2.5) ** -2.5 * rng.lognormal(0, 0.5, prices.shape))
    logs = [log_of(prices[n], units[n], "7D", location=n) for n in range(stores)]
    return pd.concat(logs, ignore_index=True)


def test_a_chain_with_a_new_price_each_week(rng):
    advice = advise(chain(rng), [2.25, 2.5, 2.75])
    mean = 8000 * np.exp(0.5**2 / 2)
    assert advice.demand.query("price == 2.5").units.mean() == pytest.approx(mean, rel=0.08)
    assert advice.elasticity.elasticity.mean() == pytest.approx(-2.5, abs=0.15)
    assert advice.backtest.error < advice.backtest.mean_error
    json.dumps(advice.to_dict(), allow_nan=False)


def test_forecasts_come_in_the_rows_order_with_honest_intervals(rng):
    log = chain(rng, weeks=125)
    late = log.day >= log.day[100]
    future = log[late].sample(frac=1, random_state=0)
    found = advise(log[~late]).predict(future.drop(columns="units"))
    assert found.index.equals(future.index)
    assert np.log(found.units / (8000 * (future.price / 2.5) ** -2.5)).abs().mean() < 0.07
    assert 0.85 <= future.units.between(found.units_low, found.units_high).mean() <= 0.95


def test_several_prices_for_one_week_are_alternatives(rng):
    advice = advise(chain(rng, stores=3))
    rows = pd.DataFrame([(n, p) for n in range(3) for p in (2, 3)], columns=["location", "price"])
    apart = pd.concat([advice.predict(part) for _, part in rows.groupby("price")]).sort_index()
    pd.testing.assert_frame_equal(advice.predict(rows), apart)
    assert advice.predict(rows.assign(location="elsewhere")).isna().all(axis=None)
    with pytest.raises(InputError, match="no column 'location'"):
        advice.predict(rows[["price"]])


@pytest.mark.parametrize(
    ("column", "values", "controls"),
    [("Promotion", (0, 1), []), ("feat", ("no", "yes"), []), ("sky", ("grey", "sun"), ["sky"])],
)
def test_cuts_that_come_with_something_else(rng, column, values, controls):
    other = rng.random(280) < 0.4
    price = np.where(rng.random(280) < np.where(other, 0.85, 0.1), 4, 5)
    log = log_of(price, rng.poisson(100 * (price / 5) ** -0.4 * (1 + other)))
    advice = advise(log.assign(**{column: np.take(values, other)}), controls=controls)
    assert advice.table.best_price[0] == 5
    assert advice.elasticity.elasticity[0] == pytest.approx(-0.4, abs=0.2)
    plans = pd.DataFrame({"price": 5, column: values})
    np.testing.assert_allclose(advice.predict(plans).units, [100, 200], rtol=0.07)


def test_a_season_in_which_the_price_is_higher(rng):
    season = np.sin(2 * np.pi * np.arange(156) / 52.18)
    price = np.round(3 * np.exp(0.1 * season + rng.normal(0, 0.1, 156)), 1)
    log = log_of(price, rng.poisson(500 * (price / 3) ** -2 * np.exp(season / 2)), "7D")
    assert elasticity(log) == pytest.approx([-2], abs=0.15)


def test_a_rival_product_whose_price_moves_with_its_own(rng):
    tea = np.round(3 * rng.lognormal(0, 0.15, 200), 1)
    coffee = np.round(tea * rng.lognormal(0, 0.1, 200), 1)
    logs = [
        log_of(coffee, rng.poisson(900 / coffee), product="coffee"),
        log_of(tea, rng.poisson(900 * tea**-2.0 * coffee), product="tea"),
    ]
    assert elasticity(pd.concat(logs)) == pytest.approx([-1, -2], abs=0.15)


def test_a_sold_out_day_is_a_lower_bound(rng):
    price = rng.choice([8, 10, 12], 200)
    demand = rng.poisson(100 * (price / 10) ** -2.0 * rng.lognormal(0, 0.15, 200))
    log = log_of(price, np.minimum(demand, 135))
    assert elasticity(log)[0] > -1.75
    assert elasticity(log.assign(stock=135)) == pytest.approx([-2], abs=0.2)


@pytest.mark.parametrize("role", ["location", "product"])
def test_a_price_that_never_varied_borrows_the_others_elasticity(rng, role):
    prices = [*rng.choice([8, 10, 12], (6, 60)), np.full(60, 10)]
    logs = [
        log_of(p, rng.poisson(300 * (p / 10) ** -3.0), **{role: n}) for n, p in enumerate(prices)
    ]
    row = advise(pd.concat(logs)).elasticity.iloc[-1]
    assert row.evidence == "price never varied" and -3.7 < row.low < -3 < row.high < -2.3


def test_each_product_has_its_own_cost_and_prices(rng):
    price = rng.choice([10, 12, 15], 90)
    units = rng.poisson(400 * (price / 10) ** -3.0, (2, 90))
    logs = [
        log_of(price, units[0], item="a", cost=1),
        log_of(2 * price, units[1], item="b", cost=21),
    ]
    advice = advise(pd.concat(logs))
    assert advice.prices == {"a": 10, "b": 30} and advice.goal == "profit"


def test_a_rise_on_busy_days_gives_no_elasticity_and_no_rising_curve(rng):
    busy = rng.random(120) < 0.4
    price = np.where(busy, 12, 10)
    advice = advise(log_of(price, rng.poisson(100 * (price / 10) ** -2.0 * (1 + busy))))
    row = advice.table.iloc[0]
    assert (row.evidence, row.trial) == ("price follows demand", True)
    assert "cannot give the elasticity" in advice.findings()[0]
    assert advice.elasticity.low[0] < -3 and advice.elasticity.high[0] <= 0
    assert advice.predict(pd.DataFrame({"price": range(8, 15)})).units.is_monotonic_decreasing


def test_a_market_s_price(rng):
    supply, mood = (pd.Series(rng.normal(0, 0.3, 150)).ewm(alpha=0.25).mean() for _ in range(2))
    price = np.round(2 * np.exp(mood / 2 - supply), 2)
    log = log_of(price, rng.poisson(300 * np.exp(mood) * (price / 2) ** -1.5))
    assert advise(log).table.evidence[0] == "price follows demand"
    assert advise(log, market_price=False).table.evidence[0] != "price follows demand"
    assert advise(chain(rng, 1), market_price=True).table.evidence[0] == "price follows demand"


def test_missing_days_on_which_the_answer_depends(rng):
    price = np.repeat(rng.choice([20, 30], 200), 7)
    log = log_of(price, rng.poisson(np.where(price == 20, 0.9, 0.35))).query("units > 0")
    assert advise(log).table.evidence[0] == "days are missing"
    assert advise(log, missing_days="zero").table.best_price[0] == 20
    assert advise(log, missing_days="closed").demand.set_index("price").revenue.idxmax() == 30


def test_a_till_that_was_open_and_sold_none_of_a_product(rng):
    price = rng.choice([20, 30], 100).repeat(7)
    lamps = log_of(price, rng.poisson(np.where(price == 20, 0.9, 0.3)), item="lamp")
    both = pd.concat([lamps, log_of(2, rng.poisson(20, 700), item="bulb")], ignore_index=True)
    advice = advise(both.loc[both.index.repeat(both.units)].assign(units=1))
    assert advice.table.best_price[1] == 20
    assert advice.demand.query("product == 'lamp'").units.tolist() == pytest.approx(
        [0.9, 0.3], rel=0.25
    )


def test_a_model_that_loses_to_the_mean_calls_nothing_clear(rng):
    price = rng.choice([10, 15], 200)
    usual = np.where(price == 10, 300, 100)
    assert advise(log_of(price, rng.poisson(usual))).table.best_price[0] == 10
    advice = advise(log_of(price, rng.poisson(np.where(np.arange(200) < 160, usual, 200))))
    assert advice.table.evidence[0] == "forecasts missed" and advice.table.best_price.isna().all()
    assert "worse than the average" in advice.findings()[-1]


def test_a_cost_above_every_logged_price(rng):
    advice = advise(log_of(rng.choice([2.49, 2.99], 60), rng.poisson(50, 60), cost=3.1))
    assert advice.table.price[0] in (3.19, 3.39, 3.59) and advice.table.best_price.isna().all()


def test_a_mistyped_day_moves_neither_the_level_nor_the_slope(rng):
    price = rng.choice([10, 12, 15], 180)
    units = rng.poisson(100 * (price / 10) ** -2.0 * rng.lognormal(0, 0.1, 180))
    advice = advise(log_of(price, np.where(np.arange(180) == 50, 100 * units, units)))
    np.testing.assert_allclose(advice.demand.units, [100, 69.4, 44.4], rtol=0.08)
