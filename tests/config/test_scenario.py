import tomllib

import numpy as np
import pytest

from abm_bandits import Draw, InputError, load_scenario
from abm_bandits.config.document import parse_assignments
from abm_bandits.core.resources import scenario_files


@pytest.mark.parametrize("name", scenario_files())
def test_a_shipped_scenario_survives_being_written_out(name):
    scenario = load_scenario(name)
    again = load_scenario(tomllib.loads(scenario.to_toml()))
    assert scenario.description
    assert again.learners == scenario.learners
    first, second = scenario.model(), again.model()
    for _ in range(3):
        first.step()
        second.step()
    assert first.total_reward == second.total_reward


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"world.gama": 1}, "unknown key 'world.gama'; did you mean 'world.gamma'"),
        ({"gamma": 1}, "did you mean 'world.gamma'"),
        ({"wrold.gamma": 1}, "did you mean 'world'"),
        ({"world.kind": "hawk"}, "did you mean 'hawker'"),
        ({"world.prices": [10, 0]}, "world.prices: input should be greater than 0, not 0"),
        ({"world.prices": [10, 12, 10]}, "duplicate price 10"),
        ({"world.prices": []}, "world.prices"),
        ({"world.gamma": float("nan")}, "world.gamma: input should be a finite number"),
        ({"world.gamma": "high"}, "world.gamma: input should be a valid number"),
        ({"world.arrivals": 901}, "901, more than the 900 units"),
        ({"world.arrivals": 1.5}, "share above 0 and up to 1"),
        ({"world.agent": "nowhere:Buyer"}, "cannot find the module"),
        ({"world.agent": "abm_bandits:Seller"}, "must be a subclass of Buyer"),
        ({"world.traits.alpah": 1}, "did you mean 'alpha'"),
        ({"study.runs": 0}, "study.runs: input should be greater than or equal to 1"),
        ({"study.days": True}, "study.days"),
        ({"study.learners": ["ts-cn"]}, "unknown learner 'ts-cn'"),
        ({"study.learners": ["ts-g1", "ts-g1"]}, "listed twice"),
        ({"learners.tss.prior_alpha": 2}, "unknown learner 'tss'"),
        ({"learners.ts.prior_alfa": 2}, "did you mean 'prior_alpha'"),
        ({"learners.ts": 2}, "learners.ts must be a table"),
        ({"network.size": 10**12}, "GB of memory"),
        ({"network.p_min": 0.5}, "must not exceed p_max"),
        ({"world.gamma.low": 1}, "gamma is not a table"),
    ],
)
def test_a_mistake_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario("hawker", settings).model()


def test_options_go_from_family_to_learner_to_label():
    tables = {
        "ts": {"prior_alpha": 2, "prior_beta": 2},
        "ts-g1": {"prior_beta": 3},
        "bold": {"use": "ts-g1", "prior_alpha": 9},
    }
    scenario = load_scenario(
        {"study": {"learners": ["ts-cm", "ts-g1", "bold"]}, "learners": tables}
    )
    assert {spec.label: dict(spec.options) for spec in scenario.learners} == {
        "ts-cm": {"prior_alpha": 2, "prior_beta": 2},
        "ts-g1": {"prior_alpha": 2, "prior_beta": 3},
        "bold": {"prior_alpha": 9, "prior_beta": 3},
    }
    assert load_scenario(tomllib.loads(scenario.to_toml())).learners == scenario.learners


def test_a_new_kind_drops_the_old_kinds_keys():
    scenario = load_scenario("blocks-aligned", {"network.size": 90, "network.kind": "city"})
    assert scenario.world().network.units == 90


def test_files_and_classes_are_found_beside_the_scenario(tmp_path, monkeypatch):
    for name, alpha in (("one", 1.5), ("two", 2.5)):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "links.csv").write_text("source,target\na,b\nb,c\n", encoding="utf-8")
        (folder / "mine.py").write_text(
            f"from abm_bandits import Buyer\nclass Keen(Buyer):\n    alpha = {alpha}\n",
            encoding="utf-8",
        )
        (folder / "s.toml").write_text(
            '[world]\nagent = "mine:Keen"\n[network]\nsource = "links.csv"\n', encoding="utf-8-sig"
        )
    monkeypatch.chdir(tmp_path)
    models = [load_scenario(f"{name}/s.toml").model() for name in ("one", "two")]
    assert [model.buyers[0].alpha for model in models] == [1.5, 2.5]
    assert [buyer.id for buyer in models[0].buyers] == ["a", "b", "c"]


def test_each_run_can_have_its_own_network():
    scenario = load_scenario("hawker", redraw_network=True)
    links = [scenario.world(run).network.neighbor for run in (0, 1, 1, 2)]
    assert np.array_equal(links[1], links[2])
    assert len({own.tobytes() for own in links}) == 3


def test_python_values_are_written_as_tables():
    scenario = load_scenario("hawker", prices=np.arange(5, 8), traits={"alpha": Draw("uniform")})
    world = tomllib.loads(scenario.to_toml())["world"]
    assert world["prices"] == [5, 6, 7]
    assert world["traits"]["alpha"] == {"distribution": "uniform", "low": 0, "high": 1}


def test_assignments_are_toml_or_bare_words():
    assert parse_assignments(["a.b=[1, 2]", "c = 0.5", "d=city", "e=1/3", 'f="7"']) == {
        "a.b": [1, 2],
        "c": 0.5,
        "d": "city",
        "e": "1/3",
        "f": "7",
    }
    with pytest.raises(InputError, match="not a TOML value"):
        parse_assignments(["a=[1, 2"])
    with pytest.raises(InputError, match="KEY=VALUE"):
        parse_assignments(["gamma"])


def test_an_empty_file_is_not_taken_for_the_defaults(tmp_path):
    (tmp_path / "s.toml").touch()
    with pytest.raises(InputError, match="is empty"):
        load_scenario(tmp_path / "s.toml")
