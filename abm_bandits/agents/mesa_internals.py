"""Every use of a name that Mesa keeps private. A test fails if a release of Mesa drops one."""

import copyreg
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import mesa
from mesa.discrete_space.grid import pickle_gridcell

from abm_bandits.core.usercode import is_users

SET_BY_MESA = ("_mesa_cell", "_removed")
"""What Mesa sets on an agent when it moves and, from 3.5, when its model is closed."""
BUILDING = {"__new__", "__init__", "__setattr__", "cell", "model", "pos", "unique_id"}
"""What an agent's class can override to take part in building it."""


class UnitCollector(mesa.DataCollector):
    """Asks its agent reporters about the buyers or neighborhoods, and not the seller or police."""

    def _record_agents(self, model: Any) -> Any:
        return super()._record_agents(SimpleNamespace(agents=model.units))


def forget_ids(model: Any) -> None:
    """Mesa 3.3 counts agents in a global table, which keeps models alive and is lost in a copy."""
    getattr(mesa.Agent, "_ids", {}).pop(model, None)


def builds_plainly(cls: type) -> bool:
    """Whether `enrol_blank` does all that this class of agent or model would."""
    own = BUILDING if issubclass(cls, mesa.Agent) else {"register_agent", "agents"}
    taking_part = (base for base in cls.__mro__[:-1] if own & vars(base).keys())
    return not any(map(is_users, taking_part)) and not vars(cls).get("_datasets")


def enrol_blank(model: Any, agents: list[Any], cells: list[Any]) -> None:
    """What `CellAgent.__init__` and a first move do, for the first agents of a model.

    Mesa itself takes the first of each class and of each cell, and so makes room for the rest.
    """
    everyone = model.agents._agents
    by_class: dict[type, Any] = {}
    for number, (agent, cell) in enumerate(zip(agents, cells, strict=True), 1):
        own, cls = agent.__dict__, type(agent)
        own["model"], own["unique_id"], own["pos"], own["_mesa_cell"] = model, number, None, cell
        if cls in by_class:
            everyone[agent] = by_class[cls][agent] = None
        else:
            model._agent_count = number - 1
            model.register_agent(agent)
            by_class[cls] = model.agents_by_type[cls]._agents
        if cell._agents:
            cell._agents.append(agent)
        else:
            cell.add_agent(agent)
    model._agent_count = len(agents)
    if "_agents" in vars(model):  # Mesa 3.3
        model._agents = dict.fromkeys(agents)
    else:
        model.agent_id_counter = len(agents) + 1


def mend_copy(grid: Any, agents: Iterable[Any]) -> None:
    """Repair what Mesa leaves broken in a copied or unpickled grid."""
    # Mesa 3.3 gives each cell a class of its own, which cannot be pickled again.
    copyreg.pickle(grid.cell_klass, pickle_gridcell)
    for cell in grid.all_cells:
        cell.__class__ = grid.cell_klass
    # Mesa 3.5 leaves some agents on half-built duplicates of their cells.
    for agent in agents:
        if agent._mesa_cell is not None:
            agent.__dict__["_mesa_cell"] = grid[agent._mesa_cell.coordinate]
