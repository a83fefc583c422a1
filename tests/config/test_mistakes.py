import tomllib

import mesa
import networkx as nx
import pytest

from abm_bandits import (
    Buyer,
    HawkerMarket,
    InputError,
    Policy,
    Seller,
    describe,
    load_scenario,
    run_study,
    run_sweep,
)


class MyModel(mesa.Model):
    pass


@pytest.mark.parametrize(
    "call", [run_study, describe, lambda s: run_sweep(s, {"world.gamma": [0]})]
)
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (MyModel, "the class MyModel is not a scenario.*agent=.*seller="),
        (MyModel(), "a value of type MyModel is not a scenario.*agent="),
        (HawkerMarket(), "so give it the class HawkerMarket"),
        (mesa.Agent, "in a Buyer or Neighborhood class"),
        (Buyer, "pass agent=Buyer"),
        (Seller, "pass seller=Seller"),
        (Policy, r"pass learners=\[Policy\]"),
        (nx.path_graph(3), "as network="),
        (7, "type int is not a scenario; give a shipped name"),
        (None, "type NoneType is not a scenario"),
    ],
)
def test_what_is_not_a_scenario_is_refused_by_name(call, given, cause):
    with pytest.raises(InputError, match=cause):
        call(given)


def test_a_written_scenario_asks_for_the_graph_that_it_could_not_hold():
    graph = nx.path_graph(3)
    table = tomllib.loads(load_scenario("hawker", network=graph).to_toml())
    with pytest.raises(InputError, match="source was <Graph from Python>; pass it again"):
        load_scenario(table)
    assert load_scenario(table, network=graph).world().network.units == 3


def test_settings_must_be_a_mapping():
    with pytest.raises(InputError, match="settings must map dotted keys"):
        run_study("hawker", ["ts-cm"])
