"""Asking the units how they respond, and not asking twice where their class allows that.

A class that declares `steady` and `differences_only` answers as it would alone while no neighbour
is on another arm. That answer is asked once and kept, and only the units on the links between two
arms are asked anew. In a world with no links, `steady` is enough. The result is the same to
the last bit.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.exposures import Exposures, Gathering, Sample, apart, look_up
from abm_bandits.agents.runtime.roster import names
from abm_bandits.core.arrays import ARM, Floats, Ints
from abm_bandits.core.errors import BehaviorError
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.batch import Batch

MAX_TABLE = 30_000_000
ASKED_TWICE = 30
"""How many single agents a Mesa model checks each day. A crowd is checked whole."""
MOST_AT_ONCE = 1_000_000
"""How many answers one call may ask for."""


def uniform_rows(arms: int, units: int) -> Iterator[Ints]:
    """For each arm a row with all the units on it, as many at a time as one call may take."""
    step = max(1, MOST_AT_ONCE // max(units, 1))
    for first in range(0, arms, step):
        yield np.arange(first, min(first + step, arms), dtype=ARM)[:, None].repeat(units, axis=1)


class Responses:
    def __init__(self, world: BuiltWorld, agents: Agents) -> None:
        self.world, self.agents = world, agents
        self.keeping = (
            world.steady
            and (world.declares("differences_only") or not world.network.links)
            and agents.all_crowds
            and not (world.bayesian or world.network.directed)
            and world.arms * world.network.units <= MAX_TABLE
        )
        self._alone, self._edits = np.empty((0, 0)), -1
        # A study has a witness. A Mesa model has none, so it checks users' classes as it goes.
        self.doubting = bool(agents.units and world.population.of_users) and (
            self.keeping or bool(world.benchmarks)
        )

    def means(self, gathering: Gathering, arms: Ints, asked: int | None = None) -> Floats:
        """The expected outcome of each unit, or of the first `asked`, under each row of arms."""
        if self.keeping and isinstance(gathering, Batch):
            answers = self.answers(gathering, arms, played=False)
        else:
            answers = self._checked(self.agents.exposures(gathering, arms, asked), played=False)
        return self.world.outcomes.means(answers, arms[:, :asked])

    def ask(self, gathering: Gathering, arms: Ints, asked: int | None = None) -> Floats:
        """Like `means`, as rewards."""
        return self.world.rewards(arms[:, :asked], self.means(gathering, arms, asked))

    def asking(self, batch: Batch, arms: Ints) -> Callable[[], Floats]:
        """Begin the day's questions. The function ends them, and answers the arms played."""
        if not self.doubting:
            return partial(self.answers, batch, arms, True)
        asked = None if self.agents.all_crowds else ASKED_TWICE
        before = self._checked(self.agents.exposures(batch, arms, asked), played=False)

        def confirmed() -> Floats:
            answers = self.answers(batch, arms, played=True)
            if not np.allclose(answers[:, :asked], before, rtol=1e-9, atol=1e-12):
                names = " or ".join(cls.__name__ for cls in self.world.population.of_users)
                promise = ", or is not steady and differences_only as declared" * self.keeping
                raise BehaviorError(
                    f"{names} gave two answers to one question, so it changes something when it "
                    f"responds, or draws from a global generator{promise}; benchmarks ask too, so "
                    "keep state in remember() or end_of_day(), and stock in the seller's serve()"
                )
            return answers

        return confirmed

    def alone(self) -> Floats | None:
        """Units by arms: each answer with no neighbour on another arm, where those are kept."""
        agents, units = self.agents, self.world.network.units
        if self.keeping and self._edits != agents.store.edits:
            everyone = apart(1, np.arange(units), np.zeros(units, np.int64))
            self._alone, self._edits = np.empty((units, self.world.arms)), agents.store.edits
            for rows in uniform_rows(self.world.arms, units):
                exposures = agents.exposures(everyone, rows)
                self._alone[:, rows[:, 0]] = agents.respond(exposures, played=False).T
            # An illegal answer is left for the day that meets it, if one does.
            self.keeping = self.world.outcomes.first_illegal(self._alone) < 0
        return self._alone if self.keeping else None

    def answers(self, batch: Batch, arms: Ints, played: bool) -> Floats:
        alone = self.alone()
        if alone is not None and not self.world.network.links:
            return look_up(alone, arms, batch.unit)
        exposures = self.agents.exposures(batch, arms)
        if alone is None or (contrast := exposures.contrast) is None:
            answers = self._checked(exposures, played)
            self.agents.keep_fields(exposures.fields if played else {})
            return answers
        answers = look_up(alone, arms, batch.unit)
        if len(contrast.place):
            unit = batch.unit[contrast.position]
            sample = Sample(batch.day, unit, np.zeros(len(unit), np.int64), contrast.links)
            exposures = self.agents.exposures(sample, contrast.arms)
            answers.put(contrast.place, self._checked(exposures, played))
        return answers

    def _checked(self, exposures: Exposures, played: bool) -> Floats:
        """An answer that is out of range is an error, and is never clipped."""
        world, answers = self.world, self.agents.respond(exposures, played)
        wrong = world.outcomes.first_illegal(answers)
        if wrong >= 0:
            unit = exposures.gathering.unit[wrong % answers.shape[1]]
            run = exposures.gathering.run[wrong % answers.shape[1]]
            cls = world.population.classes[
                world.population.kind[self.agents.roster.origins(run, unit)]
            ]
            name = names(self.agents.roster.network, unit + 1)[unit:].item(0)
            raise BehaviorError(
                f"{cls.__name__}.{cls.response} gave {answers.flat[wrong]} for unit {unit} (named "
                f"{name!r}), but must give {world.outcomes.expects}"
            )
        return answers
