"""All that one browser tab holds: two learners in one run, and the visitor's choices."""

import io
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.app import fields
from abm_bandits.core.arrays import Ints
from abm_bandits.core.errors import InputError
from abm_bandits.core.usercode import blame
from abm_bandits.learners.fixed import Fixed
from abm_bandits.learners.names import learner_names
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.wrappers import unwrapped
from abm_bandits.tables.table import write_csv
from abm_bandits.viz.lanes import EXPECTED, FIRST_BENCHMARK, LOST, REWARD, Lane
from abm_bandits.viz.lineup import Lineup

VISITOR = LearnerSpec("you", Fixed)
MAX_UNITS, MAX_ARMS = 200_000, 100


class Race:
    """Mesa steps it from a thread while the page's events come on another, hence the lock."""

    def __init__(self, lineup: Lineup, learners: Sequence[Any] | None = None) -> None:
        self.lock = threading.RLock()
        self.lanes: list[Lane] = []
        self.version = 0
        """Counts the restarts."""
        self.selected: int | None = None
        self.page = 0
        """Which clusters' beliefs are showing, where they do not all fit."""
        learners = learners or lineup.listed()[:2]
        learners = learners.split(",") if isinstance(learners, str) else learners
        if len(learners) > 2:
            raise InputError(f"a race takes one or two learners, not {len(learners)}")
        entries = [entry.strip() if isinstance(entry, str) else entry for entry in learners]
        specs = [VISITOR if e == "you" else lineup.learner(e) for e in [*entries, "you"][:2]]
        self.known = {spec.label: spec for spec in (*lineup.listed(), *specs, VISITOR)}
        self._start(lineup, specs)
        self.typed = fields.texts(lineup)
        """What the fields hold, which the race follows unless it is wrong."""

    @property
    def day(self) -> int:
        return min(lane.day for lane in self.lanes)

    def choices(self) -> list[str]:
        """The only learners that the page can ask for, so that it can never name a module."""
        return list(dict.fromkeys([*self.known, *learner_names()]))

    def step(self) -> None:
        with self.lock:
            if self.stopped:
                return
            try:
                for lane in self.lanes:
                    lane.step()
            except Exception as error:
                self.stop(error)

    def stop(self, error: Exception) -> None:
        """A failure ends the run, and not the page."""
        cause = error if isinstance(error, InputError) else blame(error, f"day {self.day + 1}")
        self.message, self.stopped, self.target = f"The run stopped. {cause}", True, 0

    def hurry(self, seconds: float) -> None:
        """Play towards the day `target` for about this long."""
        end = time.monotonic() + seconds
        while self.day < self.target and not self.stopped and time.monotonic() < end:
            self.step()

    def reset(self) -> None:
        with self._attempt():
            self._start(self.lineup, self.specs)
            self.typed = fields.texts(self.lineup)

    def type(self, key: str, text: str) -> None:
        """Change a field, and start again."""
        with self._attempt():
            self.typed = {**self.typed, key: text}
            self._start(fields.applied(self.lineup, self.typed), self.specs)

    def enter(self, labels: Sequence[str]) -> None:
        """Change the two learners, and start again."""
        with self._attempt():
            if len(labels) != 2 or any(label not in self.choices() for label in labels):
                raise InputError("choose two learners from the lists")
            specs = [self.known.get(label) or self.lineup.learner(label) for label in labels]
            self._start(self.lineup, specs)
            self.typed = fields.texts(self.lineup)

    def hand(self, side: int) -> Ints | None:
        """Each cluster's arm on this side, if the visitor plays it. Writing to it sets them."""
        learner = unwrapped(self.lanes[side].model.learner.engine)
        by_hand = self.specs[side] is VISITOR and isinstance(learner, Fixed)
        return learner.assignment if by_hand else None  # type: ignore[attr-defined]

    def history(self) -> pd.DataFrame:
        """A row for each learner and day so far. Regrets are running totals."""
        world, tables = self.lanes[0].world, []
        with self.lock:
            for side, lane in zip(("left", "right"), self.lanes, strict=True):
                totals, daily = lane.totals[1:], np.diff(lane.totals, axis=0)
                table = {"side": side, "learner": lane.label, "day": np.arange(1, lane.day + 1)}
                table[world.reward_name] = daily[:, REWARD]
                table[f"total_{world.reward_name}"] = totals[:, REWARD]
                table[f"expected_{world.reward_name}"] = daily[:, EXPECTED]
                table["lost_to_interference"] = daily[:, LOST]
                for column, name in enumerate(world.benchmarks, start=FIRST_BENCHMARK):
                    table[f"regret_{name}"] = totals[:, column] - totals[:, EXPECTED]
                for column, name in enumerate(world.arm_names, start=lane.first_arm):
                    table[f"units_on_{name}"] = daily[:, column].astype(np.int64)
                tables.append(pd.DataFrame(table))
        return pd.concat(tables, ignore_index=True)

    def history_csv(self) -> bytes:
        file = io.BytesIO()
        write_csv(self.history(), file)  # type: ignore[arg-type]
        return file.getvalue()

    def scenario_toml(self) -> str:
        """The settings as a study of these learners, in which the visitor keeps today's arms."""
        with self.lock:
            lineup, specs = self.lineup, {}
            for side, spec in enumerate(self.specs):
                hand = self.hand(side)
                specs[spec.label] = spec if hand is None else spec.with_options(arm=hand.tolist())
        assert lineup.scenario is not None
        study = {"study.seed": lineup.seed, "study.learners": list(specs.values())}
        note = f"# The page showed run {lineup.run} of this study.\n"
        return note + lineup.scenario.with_settings(study).to_toml()

    def _start(self, lineup: Lineup, specs: Sequence[LearnerSpec]) -> None:
        """Nothing changes unless everything can be built."""
        world = lineup.world()
        if world.network.units > MAX_UNITS or world.arms > MAX_ARMS:
            raise InputError(
                f"the page shows up to {MAX_UNITS:,} units and {MAX_ARMS} arms, "
                f"not {world.network.units:,} and {world.arms}"
            )
        lanes = [Lane(model) for model in lineup.models(specs, world)]
        lanes[0].truth()  # A class that fails at once must not replace a working race.
        hands = [self.hand(side) for side in range(len(self.lanes))]
        same_arms = self.lanes and self.lanes[0].world.arm_names == world.arm_names
        self.lineup, self.specs, self.lanes = lineup, list(specs), lanes
        for side, old in enumerate(hands if same_arms else []):
            new = self.hand(side)
            if old is not None and new is not None and old.shape == new.shape:
                new[:] = old
        self.message, self.stopped, self.target = "", False, 0
        self.version += 1

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            except InputError as error:
                self.message = f"Not applied: {error}"
