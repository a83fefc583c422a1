"""The agents of a block of learners and runs, called as crowds or one by one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from abm_bandits.agents.runtime.crowd import Crowd
from abm_bandits.agents.runtime.exposures import Exposures, Gathering, Setting
from abm_bandits.agents.runtime.individuals import call_each
from abm_bandits.agents.runtime.population import Population
from abm_bandits.agents.runtime.schema import is_vectorized
from abm_bandits.agents.runtime.store import Store
from abm_bandits.core.arrays import Floats, Ints
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.streams import stream
from abm_bandits.core.usercode import user_frame


class Agents:
    """`units` are a Mesa model's, in unit order. Only vectorized classes can do without them."""

    def __init__(
        self,
        population: Population,
        setting: Setting,
        store: Store,
        seed: int,
        runs: Sequence[int],
        units: Sequence[Any] = (),
        one_by_one: bool = False,
    ) -> None:
        self.population, self.setting, self.store, self.units = population, setting, store, units
        self.as_crowd = [is_vectorized(cls) and not one_by_one for cls in population.classes]
        self.all_crowds = all(self.as_crowd)
        self.noise = {
            name: [stream(seed, run, "noise", name) for run in runs] for name in population.noise
        }

    def draw_noise(self) -> None:
        """Give every agent today's value of each declared draw."""
        for name, generators in self.noise.items():
            values = np.concatenate([self.population.draw(name, rng) for rng in generators])
            self.store.replace({name: values})

    def exposures(self, gathering: Gathering, arms: Ints) -> Exposures:
        return Exposures(self.store, self.setting, gathering, len(arms), arms)

    def respond(self, exposures: Exposures, played: int = 0) -> Floats:
        """Each unit's mean outcome under each assignment.

        Rows from `played` on are only asked about, so they must not use up the agents' draws.
        """
        try:
            return self._respond(exposures, played)
        except TypeError as error:
            # A hook with no `return` fails later, in the built-in hook that called it.
            own = [
                cls.__name__ for cls in self.population.classes if cls is not self.population.base
            ]
            if user_frame(error) or not own:
                raise
            raise BehaviorError(
                f"a hook of {' or '.join(own)} gave something that is not a number; "
                f"is a return missing? ({error})"
            ) from error

    def _respond(self, exposures: Exposures, played: int) -> Floats:
        hook = self.population.base.response
        means = np.empty((exposures.rows, len(exposures.gathering.unit)))
        with _Phase(self.store, frozen=hook):
            for crowd, members in self._crowds(exposures, self.population.classes):
                answer = crowd.fitted(crowd.call(hook, False), hook)
                if members is None:
                    return answer
                means[:, members] = answer
            if not self.all_crowds:
                self._respond_singly(exposures, hook, played, means)
        return means

    def update(self, exposures: Exposures, hook: str) -> None:
        """Call `remember` or `end_of_day` on the classes that override it."""
        classes, with_outcome = self.population.overriding(hook), hook == "remember"
        with _Phase(self.store):
            crowds = [crowd for crowd, _ in self._crowds(exposures, classes)]
            for crowd in crowds:
                crowd.call(hook, with_outcome)
            members = self._singles(exposures, classes)
            for name in self.store.columns if members else ():
                exposures.get(name)  # Single agents read as they go, so take the snapshot first.
            for crowd in crowds:
                crowd.commit()
            if members:
                call_each(self.units, exposures, 0, members, hook, with_outcome)

    def measure(self, exposures: Exposures) -> dict[str, Floats]:
        """Each recorded quantity of each unit, or NaN for a unit that does not give it."""
        classes, shape = (
            self.population.overriding("measure"),
            (exposures.rows, len(exposures.gathering.unit)),
        )
        found: dict[str, Floats] = {}

        def put(answer: Any, where: Any, fit: Any) -> None:
            if not isinstance(answer, dict) or not all(isinstance(key, str) for key in answer):
                raise BehaviorError(f"measure must return a dict of names, not {answer!r}")
            for name, values in answer.items():
                if name not in found:
                    found[name] = np.full(shape, np.nan)
                found[name][:, where] = fit(values, name)

        with _Phase(self.store, frozen="measure"):
            for crowd, members in self._crowds(exposures, classes):
                where = slice(None) if members is None else members
                put(crowd.call("measure", True), where, crowd.fitted)
            if singles := self._singles(exposures, classes):
                answers = call_each(self.units, exposures, 0, singles, "measure", True)
                for place, answer in zip(singles, answers, strict=True):
                    put(answer, place, lambda value, name: value)
        return found

    def _crowds(
        self, exposures: Exposures, classes: list[Any]
    ) -> Iterator[tuple[Crowd, Ints | None]]:
        population, unit = self.population, exposures.gathering.unit
        for kind, cls in enumerate(population.classes):
            if self.as_crowd[kind] and cls in classes:
                alone = len(population.classes) == 1
                members = None if alone else np.flatnonzero(population.kind[unit] == kind)
                if len(unit if members is None else members):
                    yield Crowd(cls, exposures, members), members

    def _singles(self, exposures: Exposures, classes: list[Any]) -> list[int]:
        if self.all_crowds:
            return []
        pairs = zip(self.population.classes, self.as_crowd, strict=True)
        single = np.array([cls in classes and not as_crowd for cls, as_crowd in pairs])
        return np.flatnonzero(single[self.population.kind[exposures.gathering.unit]]).tolist()

    def _respond_singly(self, exposures: Exposures, hook: str, played: int, means: Floats) -> None:
        members, model = self._singles(exposures, self.population.classes), self.units[0].model
        exposures.social = True
        # Each assignment meets the same draws, and the one played (the first) comes last.
        start = _draw_state(model) if exposures.rows > played else None
        for row in reversed(range(exposures.rows)):
            answers = call_each(self.units, exposures, row, members, hook, False)
            if None in answers:
                raise BehaviorError(f"{hook} must return a number, not None")
            means[row, members] = answers
            if start is not None and row >= played and _draw_state(model) != start:
                exposures.drew = True
                model.random.setstate(start[0])
                model.rng.bit_generator.state = start[1]


def _draw_state(model: Any) -> tuple[Any, Any]:
    return model.random.getstate(), model.rng.bit_generator.state


class _Phase:
    """Marks the store while hooks run."""

    def __init__(self, store: Store, frozen: str = "") -> None:
        self.store, self.frozen = store, frozen
        # exp() of a very low utility overflows on the way to a chance of exactly 0.
        self.quiet = np.errstate(over="ignore")

    def __enter__(self) -> None:
        self.store.busy, self.store.frozen = True, self.frozen
        self.quiet.__enter__()

    def __exit__(self, *failure: Any) -> None:
        self.quiet.__exit__(*failure)
        self.store.busy, self.store.frozen = False, ""
