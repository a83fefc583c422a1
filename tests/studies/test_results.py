import numpy as np
import pandas as pd
import pytest

from abm_bandits import Buyer, InputError, Results, load_scenario, run_study
from abm_bandits.studies.execution.blocks import run_block
from abm_bandits.studies.results import quantiles
from abm_bandits.studies.results.results import tabulate
from abm_bandits.studies.results.tables import TABLES

SMALL = {"network.size": 90}


class MoodyBuyer(Buyer, vectorized=True):
    def measure(self, offer, bought):
        return {"price: offered": offer.price}

    def remember(self, offer, bought):
        self.alpha = 0.9 * self.alpha + 0.1 * bought


def in_blocks(scenario, *cuts):
    edges = [0, *cuts, scenario.study.runs]
    runs = map(range, edges, edges[1:])
    return tabulate(scenario, [run_block(scenario, block) for block in runs])


def assert_same(one, other):
    assert one.about == other.about
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)


@pytest.fixture(scope="module")
def hawker():
    return run_study("hawker", SMALL, runs=12, days=20, learners="ts-g1,ts-cm", workers=1)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hawker", {"settings": SMALL}),
        ("hawker", {"settings": SMALL, "agent": MoodyBuyer}),
        ("gaussian", {}),
        ("bayesian-policing", {}),
    ],
)
def test_no_bit_depends_on_the_blocks(name, keys, monkeypatch):
    scenario = load_scenario(name, runs=21, days=12, learners="ts-g1,ts-cm", **keys)
    whole = in_blocks(scenario)
    monkeypatch.setattr(quantiles, "SLAB_VALUES", 100)
    monkeypatch.setattr(quantiles, "SPOOL_BYTES", 500)
    assert_same(whole, in_blocks(scenario, 1, 2, 11))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_quantiles_agree_with_numpy(monkeypatch):
    monkeypatch.setattr(quantiles, "SLAB_VALUES", 90)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(7, 40)).astype(np.float32)
    values[rng.random(values.shape) < 0.3] = values[2] = values[3, 1:] = np.nan
    found, exact = quantiles.over_runs(np.split(values, [3, 4, 30], axis=1)), values.astype(float)
    count = (~np.isnan(values)).sum(axis=1)
    np.testing.assert_allclose(found["mean"], np.nanmean(exact, axis=1))
    np.testing.assert_allclose(found["se"], np.nanstd(exact, axis=1, ddof=1) / np.sqrt(count))
    for name, level in quantiles.QUANTILES.items():
        np.testing.assert_allclose(found[name], np.nanquantile(exact, level, axis=1))


def test_summary_and_curves_agree_with_the_runs(hawker):
    assert list(hawker.summary)[:7] == [
        *("learner", "benchmark", "runs", "days", "regret_mean", "regret_sd", "reward_mean")
    ]
    ends = hawker.curves.query("day == 20").set_index(["learner", "benchmark"])
    for row in hawker.summary.itertuples():
        runs = hawker.runs[(hawker.runs.learner == row.learner) & (hawker.runs.benchmark == row[2])]
        assert list(runs.run) == list(range(12))
        assert (row.regret_mean, row.regret_sd, row.regret_se, row.regret_q95) == pytest.approx(
            (runs.regret.mean(), runs.regret.std(), runs.regret.sem(), runs.regret.quantile(0.95))
        )
        assert (row.reward_se, row.on_best_share) == pytest.approx(
            (runs.reward.sem(), runs.on_best.mean())
        )
        assert ends.q50[row.learner, row.benchmark] == pytest.approx(runs.regret.median())
        assert ends["mean"][row.learner, ""] == pytest.approx(row.reward_mean)
        assert row.proven is True


def test_fixed_prices_give_known_shares_and_choices():
    prices = [15] * 3 + [12] * 3 + [10] * 3
    settings = {"learners.fixed.price": prices}
    results = run_study("hawker", settings, runs=2, days=10, learners="fixed", workers=1)
    chosen = results.settled.query("share == 1")
    assert list(chosen.cluster + 1) == list(chosen.cluster_name) == list(range(1, 10))
    assert list(chosen.arm_name) == list(map(str, prices)) and chosen.best.all()
    everyone = run_study("hawker", settings, runs=2, days=2, learners="fixed", arrivals=1.0)
    assert everyone.summary.on_best_share.tolist() == [0, 1]
    assert results.shares.groupby("day").units.sum().eq(600).all()
    assert results.shares.query("arm_name == '15'").share.tolist() == pytest.approx(
        [309 / 900] * 10, abs=0.005
    )


def test_regret_by_arm_is_gap_times_pulls():
    results = run_study("bernoulli", means=[0.6, 0.2, 0.5], runs=9, days=40, learners="ts-g1")
    arms = results.arms
    np.testing.assert_allclose(arms.regret_mean, arms.pulls_mean * [0, 0.4, 0.1])
    assert arms.regret_mean.sum() == pytest.approx(results.summary.regret_mean[0])
    assert results.references.reference.str.contains("Lai-Robbins").all()
    assert len(results.references) == 40


def test_every_output_says_why_regret_is_off(tmp_path):
    keys = {"runs": 3, "days": 6, "learners": "fixed,ts-cm", "workers": 1}
    results = run_study("hawker", SMALL, agent=MoodyBuyer, out=tmp_path, **keys)
    files = [(tmp_path / n).read_text("utf-8") for n in ("summary.csv", "report.html")]
    for text in (*files, results.verdict(), results.to_latex()):
        assert "MoodyBuyer carries state" in text
    with pytest.raises(InputError, match="MoodyBuyer carries state"):
        results.plot_regret()
    assert results.summary.regret_mean.isna().all()
    assert set(results.figures()) == {"reward", "shortfall", "boxes", "shares", "measures", "map"}
    offered = results.measures.query("learner == 'fixed'")
    assert set(offered.measure) == {"price: offered"} and offered["mean"].eq(10).all()
    behind = results.curves.query("quantity == 'shortfall' and day == 6")
    assert sorted(behind["mean"]) == pytest.approx(results.comparison.gap_mean.tolist())
    assert_same(results, Results.read(tmp_path, None))


def test_an_unproven_benchmark_is_marked(monkeypatch):
    monkeypatch.setattr("abm_bandits.engine.regret.planning.MAX_BORDER", -1)
    results = in_blocks(load_scenario("hawker", SMALL, runs=2, days=3, learners="ts-cm"))
    assert results.summary.proven.tolist() == [True, False]
    assert "not proven" in results.verdict() and "not proven" in results.to_latex()


def test_stored_tables_open_without_the_scenario(hawker, tmp_path):
    def gone():
        raise InputError("the network file is gone")

    files = ["about.json", "summary.csv", *(f"{name}.parquet" for name in TABLES), "report.html"]
    assert [path.name for path in hawker.write(tmp_path)] == files
    stored = Results.read(tmp_path, gone)
    assert_same(hawker, stored)
    assert stored.verdict() == hawker.verdict()
    assert set(hawker.figures()) - set(stored.figures()) == {"map"}
    with pytest.raises(InputError, match="is gone"):
        stored.history("ts-cm")
    (tmp_path / "curves.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"curves\.parquet is damaged"):
        Results.read(tmp_path, gone)


def test_a_table_written_alone_has_checksums(hawker, tmp_path):
    hawker.write(tmp_path)
    data = bytearray((tmp_path / "runs.parquet").read_bytes())
    data[data.index(hawker.runs["regret"].to_numpy()[5].tobytes()[:4])] ^= 1
    (tmp_path / "runs.parquet").write_bytes(data)
    with pytest.raises(InputError, match=r"runs\.parquet is damaged"):
        Results.read(tmp_path, None)


def test_writing_keeps_a_file_that_is_there(hawker, tmp_path):
    for name, write in (("report.html", hawker.write), ("summary.tex", hawker.export)):
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError, match="exists already"):
            write(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]
