"""One run of a scenario as an episode, with the agent in the learner's place."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import Seed, Settings
from abm_bandits.engine.simulation import Simulation
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.wrappers import unwrapped
from abm_bandits.rl.seat import Seat
from abm_bandits.worlds.checking import check_world
from abm_bandits.worlds.kinds import open_run

Observation = dict[str, Any]
LARGEST = float(np.finfo(np.float32).max)


class _Choice(Settings):
    scope: Literal["c1", "g1"]


class _Episode(Settings):
    run: Seed | None = None


def make_env(
    scenario: Any = "hawker",
    settings: Mapping[str, Any] | None = None,
    *,
    scope: str = "c1",
    **keys: Any,
) -> "WorldEnv":
    """An environment whose step is a day. `settings` and other keywords go to `load_scenario`.

    An action is an arm for each cluster or, with `scope="g1"`, one arm for everyone.

    >>> env = make_env("hawker", scope="g1")
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, ended, cut_short, info = env.step(1)
    >>> observation["units"].sum(axis=0).tolist(), reward % 12
    ([0.0, 300.0, 0.0], 0.0)
    """
    loaded = load_scenario(scenario, settings, **keys)
    check_world(loaded.world())
    return WorldEnv(loaded, _Choice.parse({"scope": scope}).scope)


class WorldEnv(gymnasium.Env[Observation, Any]):
    def __init__(self, scenario: Scenario, scope: str) -> None:
        self.scenario, world = scenario, scenario.world()
        self.arm_names = list(world.arm_names)
        self.spec = EnvSpec("abm_bandits/World-v0", partial(WorldEnv, scenario, scope))
        self._shape = shape = (world.network.clusters, world.arms)
        self.action_space = (
            spaces.Discrete(world.arms)
            if scope == "g1"
            else spaces.MultiDiscrete([world.arms] * shape[0])
        )
        self._parts: dict[str, spaces.Space[Any]] = {
            "day": spaces.Box(0, scenario.study.days, (1,)),
            "units": spaces.Box(0, LARGEST, shape),
            "rewards": spaces.Box(-LARGEST, LARGEST, shape),
        }
        if world.stock is not None or "serve" in world.role.hooks:
            self._parts["unserved"] = spaces.Box(0, LARGEST, shape[:1])
        if world.observed:
            self._parts["features"] = spaces.Box(-LARGEST, LARGEST, (shape[0], len(world.observed)))
        self.observation_space = spaces.Dict(self._parts)
        self._seed, self._run = scenario.study.seed, -1
        self._simulation: Simulation | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin run 0 of `seed` or, without one, the next run. `options` can name the `run`."""
        run, self._simulation = _Episode.parse(options or {}, "options.").run, None
        super().reset(seed=seed)
        if seed is not None:
            self._seed, self._run = seed, -1
        self._run = self._run + 1 if run is None else run
        world = self.scenario.world(self._run)
        if world.network.clusters != self._shape[0]:
            raise InputError(
                f"the network of run {self._run} has {world.network.clusters} clusters and the "
                f"first has {self._shape[0]}, so they cannot share an action space"
            )
        simulation = open_run(world, LearnerSpec("agent", Seat), self._seed, self._run)
        self._simulation = simulation
        self._seat: Any = unwrapped(simulation.learners[0])
        return self._shown(simulation)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        simulation, arms = self._simulation, np.asarray(action)
        if simulation is None:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset()")
        if arms.dtype.kind not in "iu" or arms.astype(np.int64) not in self.action_space:
            raise InputError(f"the action {arms.tolist()!r} is not in {self.action_space}")
        self._seat.clear()
        self._seat.assignment[:] = arms
        self._simulation = None  # A day that fails half done cannot go on.
        reward = simulation.step().reward.item()
        ended = simulation.day == self.scenario.study.days
        self._simulation = None if ended else simulation
        observation, info = self._shown(simulation)
        return observation, reward, ended, False, info

    def _shown(self, simulation: Simulation) -> tuple[Observation, dict[str, Any]]:
        seen = {"day": [simulation.day], **self._seat.seen()}
        regrets = zip(simulation.world.benchmarks, simulation.regret.ravel().tolist(), strict=True)
        info = {"run": self._run, **{f"regret_{name}": regret for name, regret in regrets}}
        return {name: np.array(seen[name], np.float32) for name in self._parts}, info
