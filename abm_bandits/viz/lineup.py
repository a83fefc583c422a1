"""Where the models of a race come from: a scenario, or a model that a user built."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.engine.world import World
from abm_bandits.errors import InputError
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.worlds.kinds import MODELS
from abm_bandits.worlds.model import BanditModel


@dataclass(frozen=True)
class Lineup:
    """A world, a seed and a run. Its models all meet the same arrivals and noise."""

    scenario: Scenario | None
    """None for a model that was given a built world, whose settings are then unknown."""
    seed: int
    run: int
    example: BanditModel | None = None
    """A user's model, which is copied and never stepped."""
    changed: bool = False
    """Whether the settings are no longer those of the example."""

    @classmethod
    def of(cls, source: Any, run: int | None = None) -> Self:
        """From a model, or from anything that `load_scenario` takes."""
        if not isinstance(source, BanditModel):
            scenario = load_scenario(source)
            return cls(scenario, scenario.study.seed, run or 0)
        origin = getattr(source, "origin", None)
        if isinstance(origin, Mapping):
            table = {"world": {"kind": source.world.kind, **origin["settings"]}}
            origin = load_scenario(table, network=origin["network"])
            origin.name = type(source).__name__
        return cls(origin, source.seed, source.run if run is None else run, source)

    @property
    def name(self) -> str:
        return self.scenario.name if self.scenario else type(self.example).__name__

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        if not changes or self.scenario is None:
            return self
        return replace(self, scenario=self.scenario.with_settings(changes), changed=True)

    def listed(self) -> list[LearnerSpec]:
        """The example's learner, and then the scenario's."""
        specs = [self.example.learner.spec] if self.example else []
        specs += self.scenario.learners if self.scenario else []
        return [s for i, s in enumerate(specs) if s.label not in {t.label for t in specs[:i]}]

    def learner(self, entry: Any) -> LearnerSpec:
        for spec in self.listed():
            if spec.label == entry:
                return spec
        return self.scenario.learner(entry) if self.scenario else LearnerSpec.parse(entry)

    def world(self) -> World:
        scenario, example = self.scenario, self.example
        if scenario and (example is None or self.changed or scenario.study.redraw_network):
            return scenario.world(self.run)
        assert example is not None
        return example.world

    def models(self, learners: Sequence[Any], world: World | None = None) -> list[BanditModel]:
        """A model on day 0 for each learner."""
        world = world or self.world()
        return [self._model(self.learner(entry), world) for entry in learners]

    def _model(self, spec: LearnerSpec, world: World) -> BanditModel:
        example = self.example
        if example is None:
            return MODELS[world.kind](spec, rng=self.seed, run=self.run, world=world)
        collector = example.datacollector
        reporters = {n: r for n, r in collector.model_reporters.items() if n[:7] != "regret_"}
        try:
            model = type(example)(
                learner=spec, rng=self.seed, run=self.run, world=world, model_reporters=reporters
            )
        except (TypeError, InputError) as error:
            if type(example).__init__ is BanditModel.__init__:
                raise
            raise InputError(
                f"cannot build another {type(example).__name__}; its __init__ must pass learner, "
                f"rng, run, world and model_reporters on to super().__init__ ({error})"
            ) from None
        if example.day == 0 and example.store.edits and world is example.world:
            # Traits that the user set on single agents.
            columns = copy.deepcopy(example.store.columns)
            model.store.replace({name: column[0] for name, column in columns.items()})
            model.store.edits += 1
        return model
