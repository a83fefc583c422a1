"""Asking agents about assignments that are not played, and finding the benchmarks that way."""

import copy
from collections.abc import Sequence

import numpy as np

from abm_bandits.agents.population import Population
from abm_bandits.agents.scene import Gathering, Scene
from abm_bandits.arrays import Floats, Ints
from abm_bandits.engine.optimum import search
from abm_bandits.engine.world import Optimum, World
from abm_bandits.errors import BehaviorError
from abm_bandits.streams import stream

NOISE_DRAWS = 32


def checked_answers(world: World, population: Population, scene: Scene, played: int = 0) -> Floats:
    """The agents' answers. One that is out of range is an error, and is never clipped."""
    answers = population.respond(scene, played)
    wrong = world.outcomes.first_illegal(answers)
    if wrong >= 0:
        unit = scene.gathering.unit[wrong % answers.shape[1]]
        cls = world.census.classes[world.census.kind[unit]]
        raise BehaviorError(
            f"{cls.__name__}.{cls.response} gave {answers.flat[wrong]} for unit "
            f"{world.network.ids.item(unit)!r}, but must give {world.outcomes.expects}"
        )
    return answers


class Appraiser:
    """Expected rewards in one run, averaged over any draws that the agents declare."""

    def __init__(self, world: World, population: Population, seed: int, run: int) -> None:
        self.world = world
        self.exact = not world.census.noise
        """False once the answers prove to depend on chance or on the day."""
        self.population = copy.copy(population)
        self.population.setting = world.setting(seed, [run])
        self.draws = [
            {
                name: world.census.draw(name, stream(world.network.seed, draw, "optimum", name))
                for name in world.census.noise
            }
            for draw in range(1 if self.exact else NOISE_DRAWS)
        ]

    def __call__(self, gathering: Gathering, arms: Ints) -> Floats:
        world, population, total = self.world, self.population, np.zeros(arms.shape)
        todays = {name: population.store.columns[name][0] for name in world.census.noise}
        for draw in self.draws:
            population.store.replace(draw)
            scene = population.scene(gathering, arms)
            total += world.outcomes.means(checked_answers(world, population, scene), arms)
            self.exact &= not (scene.read_day or scene.drew)
        population.store.replace(todays)
        return world.rewards(arms, total / len(self.draws))


def find_optima(
    world: World, population: Population, seed: int, runs: Sequence[int]
) -> list[dict[str, Optimum]]:
    """Each run's benchmarks, or just one set if all runs share it."""
    as_declared = not population.store.edits and not world.census.overriding("__init__")
    if as_declared and world.known_optima is not None:
        return [world.known_optima]
    found = [
        _optima(world, population, seed, run) for run in (runs if world.bayesian else runs[:1])
    ]
    if as_declared and not world.bayesian and (world.census.vectorized or found[0]["g1"].proven):
        world.known_optima = found[0]
    return found


def _optima(world: World, population: Population, seed: int, run: int) -> dict[str, Optimum]:
    if world.solve is not None:
        return world.solve(
            world, world.arm_tables(seed, run), population.store.columns["baseline"][0]
        )
    appraise = Appraiser(world, population, seed, run)
    effort = (20_000_000 if world.census.vectorized else 200_000) // len(appraise.draws)
    optima = search(appraise, world.network, world.arms, effort)
    return {name: o._replace(proven=o.proven and appraise.exact) for name, o in optima.items()}
