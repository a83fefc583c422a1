"""Agents that are built together equal those that Mesa builds one by one."""

import gc

import pytest

from abm_bandits import Buyer, HawkerMarket, behaviors
from abm_bandits.agents.mesa_internals import builds_plainly
from abm_bandits.agents.unit import Unit
from abm_bandits.worlds import residents

CITY = {"kind": "city", "size": 200}


class Tourist(Buyer):
    pass


def state(model):
    def ids(agents):
        return [agent.unique_id for agent in agents]

    own = [
        {name: type(value) for name, value in vars(agent).items() if name != "_mesa_cell"}
        | {"unit": agent.unit, "keeps": agent._keeps_traits, "cell": agent.cell.coordinate}
        for agent in model.buyers
    ]
    cells = [(ids(cell.agents), bool(cell.empty)) for cell in model.grid.all_cells]
    by_type = [(cls, ids(agents)) for cls, agents in model.agents_by_type.items()]
    counts = {name: value for name, value in vars(model).items() if type(value) is int}
    counts["edits"] = model.store.edits
    return own, cells, by_type, counts, ids(model.agents), ids(vars(model).get("_agents", ()))


def test_agents_built_together_equal_those_built_one_by_one(monkeypatch):
    def lives():
        model = HawkerMarket(rng=0, network=CITY, agent={Buyer: 0.5, Tourist: 0.5})
        built = state(model)
        model.step()
        model.buyers[3].remove()
        Tourist(model)
        model.step()
        return built, state(model)

    assert all(map(builds_plainly, (HawkerMarket, Buyer, Tourist)))
    together = lives()
    monkeypatch.setattr(residents, "builds_plainly", lambda cls: False)
    assert together == lives()


def test_a_model_that_watches_its_agents_register_sees_each():
    seen = []

    class Watching(HawkerMarket):
        def register_agent(self, agent):
            seen.append(agent)
            super().register_agent(agent)

    model = Watching(rng=0, network=CITY)
    assert [agent for agent in seen if agent.model is model] == list(model.agents)


def test_no_shipped_unit_adds_to_how_it_is_built():
    shipped = [own for own in vars(behaviors).values() if isinstance(own, type)]
    assert all(cls.__init__ is Unit.__init__ for cls in shipped if issubclass(cls, Unit))


@pytest.mark.parametrize("collecting", [True, False])
def test_building_leaves_the_garbage_collector_as_it_was(collecting):
    try:
        (gc.enable if collecting else gc.disable)()
        HawkerMarket(rng=0, network=CITY)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
