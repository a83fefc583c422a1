"""Every use of a name that Mesa keeps private. A test fails if a release of Mesa drops one."""

import copyreg
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import mesa
from mesa.discrete_space.grid import pickle_gridcell

SET_BY_MESA = ("_mesa_cell", "_removed")
"""What Mesa sets on an agent when it moves and, from 3.5, when its model is closed."""


class UnitCollector(mesa.DataCollector):
    """Asks its agent reporters about the buyers or neighborhoods, and not the seller or police."""

    def _record_agents(self, model: Any) -> Any:
        return super()._record_agents(SimpleNamespace(agents=model.units))


def forget_ids(model: Any) -> None:
    """Mesa 3.3 counts agents in a global table, which keeps models alive and is lost in a copy."""
    getattr(mesa.Agent, "_ids", {}).pop(model, None)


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
