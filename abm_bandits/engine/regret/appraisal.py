"""Asking agents about assignments that are not played, and finding the benchmarks that way."""

import copy
from collections.abc import Sequence

import numpy as np

from abm_bandits.agents.runtime.calls import Agents
from abm_bandits.agents.runtime.exposures import Exposures, Gathering
from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import stream
from abm_bandits.engine.regret.search import search
from abm_bandits.engine.world import Optimum, World

NOISE_DRAWS = 32


def checked_answers(world: World, agents: Agents, exposures: Exposures, played: int = 0) -> Floats:
    """The agents' answers. One that is out of range is an error, and is never clipped."""
    answers = agents.respond(exposures, played)
    wrong = world.outcomes.first_illegal(answers)
    if wrong >= 0:
        unit = exposures.gathering.unit[wrong % answers.shape[1]]
        cls = world.population.classes[world.population.kind[unit]]
        raise BehaviorError(
            f"{cls.__name__}.{cls.response} gave {answers.flat[wrong]} for unit "
            f"{world.network.ids.item(unit)!r}, but must give {world.outcomes.expects}"
        )
    return answers


class Appraiser:
    """Expected rewards in one run, averaged over any draws that the agents declare."""

    def __init__(self, world: World, agents: Agents, seed: int, run: int) -> None:
        self.world = world
        self.exact = not world.population.noise
        """False once the answers prove to depend on chance or on the day."""
        self.agents = copy.copy(agents)
        self.agents.setting = world.setting(seed, [run])
        self.draws = [
            {
                name: world.population.draw(name, stream(world.network.seed, draw, "optimum", name))
                for name in world.population.noise
            }
            for draw in range(1 if self.exact else NOISE_DRAWS)
        ]

    def __call__(self, gathering: Gathering, arms: Ints) -> Floats:
        world, agents, total = self.world, self.agents, np.zeros(arms.shape)
        todays = {name: agents.store.columns[name][0] for name in world.population.noise}
        for draw in self.draws:
            agents.store.replace(draw)
            exposures = agents.exposures(gathering, arms)
            total += world.outcomes.means(checked_answers(world, agents, exposures), arms)
            self.exact &= not (exposures.read_day or exposures.drew)
        agents.store.replace(todays)
        return world.rewards(arms, total / len(self.draws))


def find_optima(
    world: World, agents: Agents, seed: int, runs: Sequence[int]
) -> list[dict[str, Optimum]]:
    """Each run's benchmarks, or just one set if all runs share it."""
    as_declared = not agents.store.edits and not world.population.overriding("__init__")
    if as_declared and world.known_optima is not None:
        return [world.known_optima]
    found = [_optima(world, agents, seed, run) for run in (runs if world.bayesian else runs[:1])]
    if (
        as_declared
        and not world.bayesian
        and (world.population.vectorized or found[0]["g1"].proven)
    ):
        world.known_optima = found[0]
    return found


def _optima(world: World, agents: Agents, seed: int, run: int) -> dict[str, Optimum]:
    if world.solve is not None:
        return world.solve(world, world.arm_tables(seed, run), agents.store.columns["baseline"][0])
    appraise = Appraiser(world, agents, seed, run)
    effort = (20_000_000 if world.population.vectorized else 200_000) // len(appraise.draws)
    optima = search(appraise, world.network, world.arms, effort)
    return {name: o._replace(proven=o.proven and appraise.exact) for name, o in optima.items()}
