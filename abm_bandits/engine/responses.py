"""Asking the agents how they respond to the day's assignments."""

from abm_bandits.agents.population import Population
from abm_bandits.arrays import Array, Floats, Ints
from abm_bandits.engine.appraisal import checked_answers
from abm_bandits.engine.world import World
from abm_bandits.learners.batch import Batch


class Responses:
    def __init__(self, world: World, population: Population) -> None:
        self.world, self.population = world, population
        self.fields: dict[str, Array] = {}

    def __call__(self, batch: Batch, arms: Ints, played: int) -> tuple[Floats, bool]:
        """The answers, and whether the same question would get them on any day."""
        population = self.population
        scene = population.scene(batch, arms)
        answers = checked_answers(self.world, population, scene, played)
        self.fields = scene.fields
        return answers, not (scene.read_day or population.noise or not population.all_crowds)

    def reusable(self, rows: int) -> dict[str, Array]:
        """What the agents read while responding, for the hooks that follow."""
        fields, self.fields = self.fields, {}
        return {name: values[:rows] for name, values in fields.items()}
