"""The checks of benchmarks/advice_checks.py and advice_chains.py, at a small size."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

checks, chains = (
    SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / f"benchmarks/advice_{name}.py"))
    for name in ("checks", "chains")
)


def test_following_the_advice_earns_what_the_learner_does_in_a_study():
    found = checks.follow(runs=8, days=40, study_runs=100)
    assert abs(found["revenue"] - found["study_revenue"]) < 3 * found["revenue_error"]
    # Prices at random would lose 14,000.
    assert found["regret"] < 1.5 * found["study_regret"]
    assert 0.85 <= found["coverage"] <= 0.95


@pytest.mark.parametrize("pattern", checks.CONFOUNDED)
def test_the_calendar_does_not_make_it_confidently_wrong(pattern):
    shares = [checks.confidently_wrong(pattern, kind, logs=25) for kind in ("offers", "units")]
    assert sum(shares) / 2 <= 0.05


@pytest.mark.parametrize("kind", ["offers", "units"])
def test_intervals_allow_for_weekdays_and_daily_shocks(kind):
    assert 0.85 <= checks.coverage("random prices", kind, logs=30, places=5, shock=0.3) <= 0.95


@pytest.mark.parametrize("kind", ["offers", "units"])
def test_a_fitted_world_has_the_revenue_of_the_true_one(kind):
    found = checks.recovery(logs=4, kind=kind)
    assert found["fitted"] == 1 and found["true"] >= 0.85 and found["gap"] < 0.05


@pytest.mark.parametrize("zoned", [False, True])
def test_a_chain_s_elasticities_despite_displays_and_stock_outs(zoned):
    covered, error = chains.coverage(10, stores=12, zoned=zoned)
    assert 0.8 <= covered <= 0.97 and abs(error) < 0.12


def test_following_the_advice_in_a_chain_beats_a_plain_regression():
    policies = chains.by_advice, chains.by_plain_regression
    advised, plain = (chains.follow(policy, chains=4, weeks=4).mean() for policy in policies)
    assert advised < min(plain, 0.03)
