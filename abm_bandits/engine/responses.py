"""Asking the agents how they respond to the day's assignments, and not asking twice.

Many behaviours, the thesis's buyer among them, feel only the neighbours on *other* arms. A unit
with no such neighbour then answers as it would on its own, which is asked once and kept. Only the
units on the links between two arms are asked anew. Whether a behaviour is of this kind is read off
what its own code touches, so the answers are the same to the last bit.
"""

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.contrast import Contrast
from abm_bandits.agents.runtime.exposures import Exposures, Sample, look_up
from abm_bandits.core.arrays import ARM, Array, Floats, Ints
from abm_bandits.engine.regret.appraisal import checked_answers
from abm_bandits.engine.world import World
from abm_bandits.learners.batch import Batch
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links

MAX_TABLE = 30_000_000


class Responses:
    def __init__(self, world: World, agents: Agents) -> None:
        self.world, self.agents = world, agents
        self.fields: dict[str, Array] = {}
        self.alone: Floats = np.empty((0, 0))
        """Units by arms: each answer with no neighbour on another arm."""
        self.edits = -1
        self.reusing = (
            agents.all_crowds
            and not (agents.noise or world.bayesian or world.network.directed)
            and not world.population.overriding("remember", "end_of_day")
            and world.arms * world.network.units <= MAX_TABLE
        )

    def __call__(self, batch: Batch, arms: Ints, played: int) -> tuple[Floats, bool]:
        """The answers, and whether the same question would get them on any day."""
        agents = self.agents
        if self.reusing and self.edits != agents.store.edits:
            self._ask_alone()
        exposures = agents.exposures(batch, arms)
        if self.reusing and (contrast := exposures.contrast) is not None:
            kept = self._reuse(batch, arms, contrast)
            if kept is not None:
                return kept, True
        answers = checked_answers(self.world, agents, exposures, played)
        self.fields = exposures.fields
        return answers, not (exposures.read_day or agents.noise or not agents.all_crowds)

    def reusable(self, rows: int) -> dict[str, Array]:
        """What the agents read while responding, for the hooks that follow."""
        fields, self.fields = self.fields, {}
        return {name: values[:rows] for name, values in fields.items()}

    def _ask_alone(self) -> None:
        units, nobody = self.world.network.units, np.empty(0, POSITION)
        links = Links(nobody, nobody, UNWEIGHTED, np.zeros(units))
        everyone = Sample(1, np.arange(units), np.zeros(units, np.int64), links)
        self.alone, self.edits = np.empty((units, self.world.arms)), self.agents.store.edits
        for arm in range(self.world.arms):
            exposures = self.agents.exposures(everyone, np.full((1, units), arm, ARM))
            answers = self.agents.respond(exposures)
            self.alone[:, arm] = answers[0]
            # An illegal answer is left for the day that meets it, if one does.
            if (
                not self._still_reusing(exposures)
                or self.world.outcomes.first_illegal(answers) >= 0
            ):
                self.reusing = False
                return

    def _reuse(self, batch: Batch, arms: Ints, contrast: Contrast) -> Floats | None:
        answers = look_up(self.alone, arms, batch.unit)
        if len(contrast.place):
            unit = batch.unit[contrast.position]
            sample = Sample(batch.day, unit, np.zeros(len(unit), np.int64), contrast.links)
            exposures = self.agents.exposures(sample, contrast.arms)
            answers.put(contrast.place, checked_answers(self.world, self.agents, exposures))
            if not self._still_reusing(exposures):
                return None
        return answers

    def _still_reusing(self, exposures: Exposures) -> bool:
        self.reusing = not (exposures.social or exposures.read_day)
        return self.reusing
