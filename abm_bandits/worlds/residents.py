"""A Mesa model's units as objects, kept in step with its roster."""

from typing import Any

import numpy as np
from mesa.discrete_space import CellAgent

from abm_bandits.agents.mesa_internals import builds_plainly, enrol_blank
from abm_bandits.agents.read_only import FixedList
from abm_bandits.agents.runtime.roster import Roster, names
from abm_bandits.agents.unit import Unit
from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.garbage import no_garbage_collection
from abm_bandits.core.streams import stream
from abm_bandits.networks.network import Network
from abm_bandits.worlds import guards
from abm_bandits.worlds.grids import Chart


class Residents:
    def __init__(self, model: Any, roster: Roster) -> None:
        self.model, self.roster, roster.follower = model, roster, self
        self.chart = Chart(roster.network.positions, model.random)
        self.numbered: list[Any] = []
        """Every unit that there has ever been, by its number."""
        self._cells: list[Any] = []
        """Those of the units that the roster has, and that await their objects. Last first."""
        self._entries = stream(model.seed, model.run, "entry")
        self._views: dict[str, Any] = {}
        self._version = 0

    def joined(self, units: list[int]) -> None:
        """Build the objects of these units."""
        roster, own, classes = self.roster, np.array(units), self.roster.population.classes
        cells = self.chart.cells(roster.positions(0 * own, own))
        kinds = roster.population.kind[roster.origins(0 * own, own)].tolist()
        with no_garbage_collection():
            if not self.numbered and all(map(builds_plainly, (type(self.model), *classes))):
                agents = [object.__new__(classes[kind]) for kind in kinds]
                self.numbered += agents
                enrol_blank(self.model, agents, cells)
                # Once an agent has its traits, whatever is set on it counts as the user's edit.
                for number, agent in zip(units, agents, strict=True):
                    agent._take_traits(self.model.store, number)
                return
            self._cells = cells[::-1]
            for number, kind in zip(units, kinds, strict=True):
                classes[kind](self.model)
                if len(self.numbered) != number + 1:
                    raise BehaviorError(
                        f"{classes[kind].__name__}.__init__ must call super().__init__(model), and "
                        "create no unit"
                    )

    def enrol(self, agent: Unit, like: Unit | None) -> tuple[int, Any]:
        """The number and cell of the agent that is being built."""
        cell = self._cells.pop() if self._cells else self._add(type(agent), like)
        self.numbered.append(agent)
        self._views.pop("units", None)
        return len(self.numbered) - 1, cell

    def _add(self, cls: type, like: Unit | None) -> Any:
        roster, classes = self.roster, self.roster.population.classes
        roster.store.require_writable("who exists")
        if cls not in classes or (like is not None and type(like) is not cls):
            listed = " or ".join(own.__name__ for own in classes)
            raise BehaviorError(
                f"a newcomer must be a {listed}, as the model's agent= lists them, and be like a "
                "unit of its own class"
            )
        if like is None:
            kin = np.flatnonzero(roster.population.kind == classes.index(cls))
            if not len(kin):
                raise BehaviorError(f"no {cls.__name__} was there at the start to take after")
            number = int(self._entries.choice(kin))
        run, unit = np.zeros(1, np.int64), np.array([number if like is None else like.unit])
        return self.chart.cells(roster.positions(run, roster.add(run, unit)))[0]

    def moved(self, units: list[int]) -> None:
        cells = self.chart.cells(self.roster.position[0, units])
        for unit, cell in zip(units, cells, strict=True):
            object.__setattr__(self.numbered[unit], "cell", cell)

    def left(self, units: list[int]) -> None:
        for agent in map(self.numbered.__getitem__, units):
            vars(agent)["_gone"] = True
            CellAgent.remove(agent)

    def move_to_cell(self, unit: Unit, name: str, cell: Any) -> None:
        if name == "pos" or type(cell) is not self.chart.grid.cell_klass:
            raise BehaviorError("a unit stands on model.grid alone; set its cell or its position")
        if cell is not unit.cell:
            unit.position = self.chart.position(cell)
            object.__setattr__(unit, "cell", cell)

    def name_of(self, unit: int) -> Any:
        first = self.roster.network
        return (first.ids if unit < first.units else self.view("ids")).item(unit)

    def view(self, name: str) -> Any:
        """The "units", "ids", "network" or "graph" as they are now."""
        if self._version != self.roster.version:
            self._version, self._views = self.roster.version, {}
        if name not in self._views:
            self._views[name] = getattr(self, f"_{name}")()
        return self._views[name]

    def _units(self) -> list[Any]:
        return FixedList(unit for unit in self.numbered if not unit._gone)

    def _ids(self) -> Array:
        return names(self.roster.network, int(self.roster.count[0]))

    def _network(self) -> Network:
        roster = self.roster
        return guards.fixed_network(roster.as_network(0) if roster.opened else roster.network)

    def _graph(self) -> Any:
        removed = [unit.id for unit in self.numbered if unit._gone]
        return guards.fixed_graph(self.view("network"), removed)
