"""Asking the agents how they respond to the day's assignments, and not asking twice.

Many behaviours, the thesis's buyer among them, feel only the neighbours on *other* arms. A unit
with no such neighbour then answers as it would on its own, which is asked once and kept. Only the
units on the links between two arms are asked anew. Whether a behaviour is of this kind is read off
what its own code touches, so the answers are the same to the last bit.
"""

import numpy as np

from abm_bandits.agents.population import Population
from abm_bandits.agents.scene import Sample, Scene
from abm_bandits.arrays import ARM, Array, Floats, Ints, compiled, inlined
from abm_bandits.engine.appraisal import checked_answers
from abm_bandits.engine.world import World
from abm_bandits.learners.batch import Batch
from abm_bandits.learners.tally import arm_range
from abm_bandits.networks.links import POSITION, UNWEIGHTED, Links

MAX_TABLE = 30_000_000
MOST_ASKED = 0.25
"""Past this share of the units, asking everyone costs less than picking them out."""


class Responses:
    def __init__(self, world: World, population: Population) -> None:
        self.world, self.population = world, population
        self.fields: dict[str, Array] = {}
        self.alone: Floats = np.empty((0, 0))
        """Arms by units: each answer with no neighbour on another arm."""
        self.edits = -1
        self.reusing = (
            population.all_crowds
            and not (population.noise or world.bayesian or world.network.directed)
            and not world.census.overriding("remember", "end_of_day")
            and world.arms * world.network.units <= MAX_TABLE
        )

    def __call__(self, batch: Batch, arms: Ints, played: int) -> tuple[Floats, bool]:
        """The answers, and whether the same question would get them on any day."""
        population = self.population
        if self.reusing and self.edits != population.store.edits:
            self._ask_alone()
        if self.reusing and (answers := self._reuse(batch, arms)) is not None:
            return answers, True
        scene = population.scene(batch, arms)
        answers = checked_answers(self.world, population, scene, played)
        self.fields = scene.fields
        return answers, not (scene.read_day or population.noise or not population.all_crowds)

    def reusable(self, rows: int) -> dict[str, Array]:
        """What the agents read while responding, for the hooks that follow."""
        fields, self.fields = self.fields, {}
        return {name: values[:rows] for name, values in fields.items()}

    def _ask_alone(self) -> None:
        units, nobody = self.world.network.units, np.empty(0, POSITION)
        links = Links(nobody, nobody, UNWEIGHTED, np.zeros(units))
        everyone = Sample(1, np.arange(units), np.zeros(units, np.int64), links)
        self.alone, self.edits = np.empty((self.world.arms, units)), self.population.store.edits
        for arm in range(self.world.arms):
            scene = self.population.scene(everyone, np.full((1, units), arm, ARM))
            self.alone[arm] = self.population.respond(scene)[0]
            # An illegal answer is left for the day that meets it, if one does.
            if (
                not self._still_reusing(scene)
                or self.world.outcomes.first_illegal(self.alone[[arm]]) >= 0
            ):
                self.reusing = False
                return

    def _reuse(self, batch: Batch, arms: Ints) -> Floats | None:
        network = self.world.network
        few, answers, place, unit, arm, links = _split(
            self.alone,
            arms,
            batch.unit,
            batch.cluster,
            batch.layout.run_start,
            network.on_border,
            network.start,
            network.neighbor,
            UNWEIGHTED if network.weight is None else network.weight,
        )
        if not few:
            return None
        if len(place):
            scene = self.population.scene(Sample(batch.day, unit, 0 * unit, Links(*links)), arm)
            answers.ravel()[place] = checked_answers(self.world, self.population, scene)[0]
            if not self._still_reusing(scene):
                return None
        return answers

    def _still_reusing(self, scene: Scene) -> bool:
        self.reusing = not (scene.social or scene.read_day)
        return self.reusing


@compiled
def _split(
    alone: Floats,
    arms: Ints,
    unit: Ints,
    cluster: Ints,
    run_start: Ints,
    on_border: Array,
    start: Ints,
    neighbor: Ints,
    weight: Floats,
) -> tuple[bool, Floats, Ints, Ints, Ints, tuple[Ints, Ints, Floats, Floats]]:
    """Every answer alone, and one gathering of the units that must be asked anew.

    Return whether that gathering is small enough to be worth it, the answers, and the gathering:
    each member's place in the flattened answers, its unit, its arm, and the links between arms.
    """
    rows, size = arms.shape
    room = int(MOST_ASKED * rows * size)
    answers, place = np.empty((rows, size)), np.empty(room + size + 1, np.int64)
    me, other = np.empty(len(place) * 2, POSITION), np.empty(len(place) * 2, POSITION)
    link_weight, strength = np.empty(len(me)), np.empty(len(place))
    position, slot = np.full(len(on_border), -1, np.int32), np.zeros(size, np.int64)
    asked = linked = 0
    for run in range(len(run_start) - 1):
        first, last = run_start[run], run_start[run + 1]
        for p in range(first, last):
            position[np.uint64(unit[p])] = p
        for row in range(rows):
            arm, done = arms[row], asked
            if not _look_up(alone, arm[first:last], unit[first:last], answers[row, first:last]):
                continue
            asked = _suspects(arm, unit, cluster, on_border, first, last, place, asked)
            for i in range(done, asked):
                slot[place[i]] = i + 1
            # A suspect's neighbours on other arms join the queue. `slot` is a place in it, plus 1.
            since = done
            while done < asked:
                p, total = place[done], 0.0
                if asked > room or linked + start[unit[p] + 1] - start[unit[p]] > len(me):
                    return False, answers, place, place, arms, (me, other, link_weight, strength)
                for entry in range(start[unit[p]], start[unit[p] + 1]):
                    q = position[np.uint32(neighbor[entry])]
                    present, pull = q >= first, weight[entry] if len(weight) else 1.0
                    total += pull * present
                    if present & (arm[max(q, 0)] != arm[p]):
                        if slot[q] <= since:
                            place[asked], slot[q] = q, asked + 1
                            asked += 1
                        me[linked], other[linked], link_weight[linked] = done, slot[q] - 1, pull
                        linked += 1
                place[done], strength[done] = row * size + p, total
                done += 1
    asked *= linked > 0
    own_unit, own_arm = np.empty(asked, np.int64), np.empty((1, asked), ARM)
    for i in range(asked):
        row, p = divmod(place[i], size)
        own_unit[i], own_arm[0, i] = unit[p], arms[row, p]
    links = me[:linked], other[:linked], link_weight[:linked], strength[:asked]
    return True, answers, place[:asked], own_unit, own_arm, links


@inlined
def _look_up(alone: Floats, arms: Ints, unit: Ints, answers: Floats) -> bool:
    """Fill in the answers alone, and tell whether these units are on several arms."""
    for p in range(len(arms)):
        answers[p] = alone[np.uint16(arms[p]), np.uint64(unit[p])]
    lowest, highest = arm_range(arms)
    return lowest < highest


@inlined
def _suspects(
    arm: Ints,
    unit: Ints,
    cluster: Ints,
    on_border: Array,
    first: int,
    last: int,
    queue: Ints,
    length: int,
) -> int:
    """Queue the units on a border or off their cluster's usual arm, and return the new length.

    Every link between two arms has such a unit at one end at least.
    """
    home, usual, end = cluster[first], arm[first], np.uint64(length)
    for p in range(np.uint64(first), np.uint64(last)):
        if cluster[p] != home:
            home, usual = cluster[p], arm[p]
        queue[end] = p
        end += np.uint64((arm[p] != usual) | on_border[np.uint64(unit[p])])
    return int(np.int64(end))
