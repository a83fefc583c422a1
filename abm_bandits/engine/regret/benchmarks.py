"""Each day's best assignments, for the world as it is and the units that came."""

from typing import NamedTuple

import numpy as np

from abm_bandits.core.arrays import ARM, Floats, Ints, in_place
from abm_bandits.engine.regret.borders import Borders
from abm_bandits.engine.regret.climbing import climb
from abm_bandits.engine.regret.elimination import eliminate
from abm_bandits.engine.regret.planning import Plan
from abm_bandits.engine.regret.stock import StockBound
from abm_bandits.engine.responses import Responses, uniform_rows
from abm_bandits.engine.world import BuiltWorld, Optimum
from abm_bandits.learners.batch import Batch


class Best(NamedTuple):
    """The benchmarks of one day."""

    batch: Batch
    """The day's, or that of one run where all runs are alike."""
    totals: Floats
    """Benchmarks by runs: the expected reward."""
    single: Ints
    """The `g1` arm of each run."""
    by_cluster: Ints
    """Runs by clusters: the `c1` arms. A cluster that nobody came to has the `g1` arm."""
    by_unit: Ints | None
    """The `full` arm of each unit present."""
    exact: bool
    """Whether no `c1` assignment can be better."""


class Benchmarks:
    def __init__(self, world: BuiltWorld, responses: Responses) -> None:
        self.names, self.agents = world.benchmarks, responses.agents
        self.latest: Best | None = None
        self._exact = True
        self._bounds = [StockBound(world.gain) for _ in self.names]
        self._share = 0.0
        self.enter(world, responses)
        # It is found before any run's draws, so that no block can change it.
        searching = "c1" in self.names and world.separate is None and world.stock is None
        self._standing = self._standing_arms() if searching and not world.exact else None

    def enter(self, world: BuiltWorld, responses: Responses) -> None:
        """Go on in a world that has changed."""
        self.world, self.responses, self._borders = world, responses, Borders(responses)
        self._edits = -1
        self._with_everyone: tuple[int, Best] | None = None
        self._one_run = Batch.everyone(world.network) if self.names else None

    def score(self, batch: Batch) -> Floats:
        """Benchmarks by runs: what each expects to earn today."""
        world, runs, edits = self.world, batch.layout.runs, self.agents.store.edits
        if self._one_run is None:
            return np.empty((0, runs))
        if world.stock is not None:
            self.latest = self._with_stock(batch, world.stock)
        elif world.searched_once:
            self.latest = self.with_everyone()
        elif not (world.steady and world.everyone_comes and self._edits == edits):
            self._one_run.day = batch.day
            self.latest = self._find(self._one_run if world.runs_alike else batch, world.daily_plan)
        assert self.latest is not None
        self._edits, totals = edits, self.latest.totals
        self._exact &= self.latest.exact
        return totals if totals.shape[1] == runs else np.repeat(totals, runs, axis=1)

    def with_everyone(self) -> Best:
        """The first run's benchmarks with everyone present, after a search that takes its time."""
        world, edits = self.world, self.agents.store.edits
        shared = world.still and not (world.bayesian or edits)
        if shared and world.known_best is not None:
            return world.known_best
        if self._with_everyone is None or self._with_everyone[0] != edits:
            assert self._one_run is not None
            self._with_everyone = edits, self._find(self._one_run, world.thorough_plan, True)
        if shared:
            world.known_best = self._with_everyone[1]
        return self._with_everyone[1]

    @property
    def proven(self) -> dict[str, bool]:
        """For each benchmark, whether nothing of its kind could have done better on any day."""
        exact = self._exact and self.world.exact
        return {name: (name != "c1" or exact) and not self.agents.drew for name in self.names}

    def optima(self, with_everyone: bool = False) -> dict[str, Optimum]:
        """The first run's assignments on the latest day or, before any, with everyone present."""
        if not self.names:
            return {}
        best = self.with_everyone() if with_everyone or self.latest is None else self.latest
        network, present = self.world.network, best.batch.layout.run_start[1]
        arms = {"g1": np.full(network.units, best.single[0]), "c1": best.by_cluster[0]}
        arms["c1"] = arms["c1"][network.cluster]
        if best.by_unit is not None:
            arms["full"] = arms["c1"].copy()
            arms["full"][best.batch.unit[:present]] = best.by_unit[:present]
        means = (best.totals[:, 0] / max(present, 1)).tolist()
        return {
            name: Optimum(arms[name], mean, (best.exact or name != "c1") and not self.agents.drew)
            for name, mean in zip(self.names, means, strict=True)
        }

    def _find(self, batch: Batch, plan: Plan | None, thorough: bool = False) -> Best:
        world, layout = self.world, batch.layout
        by_unit, totals = None, {}
        if world.separate is None:
            worth = self._uniform_sums(batch)
            _price(worth, layout.sizes, world.gain, world.offset)
        else:
            own = world.separate(world, self.agents.exposures(batch, None))
            worth = _by_cell(own, np.arange(len(batch)), layout.cluster_start, layout.runs)
            by_unit, top = own.argmax(axis=1).astype(ARM), own.max(axis=1)[:, None]
            totals["full"] = _by_cell(
                top, np.arange(len(batch)), layout.run_start, layout.runs
            ).ravel()
        single = np.empty(layout.runs, ARM)
        by_cluster: Ints = np.empty((layout.runs, layout.clusters), ARM)
        totals["g1"], totals["c1"] = np.empty(layout.runs), np.empty(layout.runs)
        _tops(worth, layout.sizes, single, totals["g1"], by_cluster, totals["c1"])
        exact = world.separate is not None or plan is not None
        if world.separate is None and "c1" in self.names:
            candidates = [by_cluster]
            if plan is not None:
                if len((stars := self._borders.tables(batch, plan)).each):
                    eliminate(worth, stars, self._borders.rewards, plan, by_cluster, totals["c1"])
                # Agents who draw for themselves meet other draws in the tables than in the day.
                candidates = candidates if self.agents.drew else []
            elif thorough:
                candidates += climb(self.responses, batch, worth[0])
            elif self._standing is not None:
                candidates.append(np.broadcast_to(self._standing, by_cluster.shape))
            if candidates:
                by_cluster, totals["c1"] = self._best_of(batch, candidates, single, totals["g1"])
        found = np.array([totals[name] for name in self.names])
        return Best(batch, found, single, by_cluster, by_unit, exact)

    def _with_stock(self, batch: Batch, stock: float) -> Best:
        world, day = self.world, batch.day
        period, days = world.restock_days or world.problem.days or 1, world.problem.days or np.inf
        first = (day - 1) // period * period + 1
        last = min(first + period - 1, max(days, day))
        if day == first or not self._share:
            self._share = stock / (last - first + 1)
        sales = self._uniform_sums(batch)
        items = (sales.sum(axis=1, keepdims=True), sales)
        found = [
            bound.today(own, self._share, day == last)
            for bound, own in zip(self._bounds, items, strict=False)
        ]
        single, by_cluster = found[0][1][:, 0], np.broadcast_to(found[-1][1], sales.shape[:2])
        totals = np.array([credit for credit, _ in found])
        return Best(batch, totals, single, by_cluster.copy(), None, world.exact)

    def _standing_arms(self) -> Ints:
        """The `c1` arms with everyone present, of each run or of all, to try on any day."""
        if not self.world.bayesian:
            return self.with_everyone().by_cluster
        assert self._one_run is not None
        whole, found = self.agents.setting, []
        for run in range(len(next(iter(whole.by_arm.values())))):
            own = {name: table[run : run + 1] for name, table in whole.by_arm.items()}
            self.agents.setting = whole._replace(by_arm=own)
            found.append(self._find(self._one_run, self.world.thorough_plan, True).by_cluster)
        self.agents.setting = whole
        return np.concatenate(found)

    def _uniform_sums(self, batch: Batch) -> Floats:
        """Runs by clusters by arms: the sum of the mean outcomes with everyone on the one arm."""
        world, layout = self.world, batch.layout
        cells = layout.cluster_start, layout.runs
        if (alone := self.responses.alone()) is not None:
            return _by_cell(world.outcomes.means(alone, np.arange(world.arms)), batch.unit, *cells)
        asked = (self.responses.means(batch, rows) for rows in uniform_rows(world.arms, len(batch)))
        return np.dstack([_by_cell(means.T, np.arange(len(batch)), *cells) for means in asked])

    def _best_of(
        self, batch: Batch, candidates: list[Ints], single: Ints, floor: Floats
    ) -> tuple[Ints, Floats]:
        """In each run, the best of some assignments and the best single arm."""
        layout, stacked = batch.layout, np.array(candidates, ARM)
        rewards = self.responses.ask(
            batch, np.array(stacked[:, batch.run, batch.cluster], order="C")
        )
        totals = _by_cell(rewards.T, np.arange(len(batch)), layout.run_start, layout.runs)[:, 0]
        best, top = stacked[totals.argmax(axis=1), np.arange(layout.runs)], totals.max(axis=1)
        return np.where((top > floor)[:, None], best, single[:, None]), np.maximum(top, floor)


def _by_cell(table: Floats, row: Ints, start: Ints, runs: int) -> Floats:
    """The sum of `table[row]` over each slice of `row`, as runs by slices by columns."""
    sums = np.empty((len(start) - 1, table.shape[1]))
    _add_rows(table, row, start, sums)
    return sums.reshape(runs, -1, table.shape[1])


@in_place
def _add_rows(table: Floats, row: Ints, start: Ints, sums: Floats) -> None:
    """Three columns go together, since one sum alone would wait on each addition."""
    last = table.shape[1] - 1
    for cell in range(len(sums)):
        for column in range(0, last + 1, 3):
            a, b, c = (
                np.uint64(column),
                np.uint64(min(column + 1, last)),
                np.uint64(min(column + 2, last)),
            )
            first = second = third = 0.0
            for p in range(np.uint64(start[cell]), np.uint64(start[cell + 1])):
                own = np.uint64(row[p])
                first += table[own, a]
                second += table[own, b]
                third += table[own, c]
            sums[cell, a], sums[cell, b], sums[cell, c] = first, second, third


@in_place
def _price(sums: Floats, sizes: Ints, gain: Floats, offset: Floats) -> None:
    for run in range(len(sums)):
        for arm in range(len(gain)):
            for cluster in range(sizes.shape[1]):
                own = sums[run, cluster, arm]
                sums[run, cluster, arm] = gain[arm] * own + offset[arm] * sizes[run, cluster]


@in_place
def _tops(
    worth: Floats, sizes: Ints, single: Ints, whole: Floats, by_cluster: Ints, apart: Floats
) -> None:
    """The best arm of each run with its total, then the best of each cluster with their total."""
    runs, clusters, arms = worth.shape
    for run in range(runs):
        single[run], whole[run], apart[run] = 0, -np.inf, 0.0
        for arm in range(arms):
            total = 0.0
            for cluster in range(clusters):
                total += worth[run, cluster, arm]
            if total > whole[run]:
                single[run], whole[run] = arm, total
        for cluster in range(clusters):
            best, top = 0, worth[run, cluster, 0]
            for arm in range(1, arms):
                best = arm if worth[run, cluster, arm] > top else best
                top = max(top, worth[run, cluster, arm])
            by_cluster[run, cluster] = best if sizes[run, cluster] else single[run]
            apart[run] += top
