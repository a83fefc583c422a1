"""What a study keeps of rivals: where their prices came to rest, and their answer to a cut.

Each run has its own timetable, so that the others in its block cannot change it. Its last days
are watched or, if it stops on settling, some further days in which `q` does not explore. Then
seller 0 is made to cut its prices for a day. Days after a run's end add nothing to its reward.

Beside the keys of any block, which have a row for each seller, there are `days` and `settled`,
the means of the watched days (`price`, `share`, `profit`, `surplus`, `profit_gain`),
`curve:price`, and `cut`, which is each price around the cut.
"""

import numpy as np

from abm_bandits.core.arrays import Array, Floats, Ints, compiled, slices
from abm_bandits.engine.rivals import Rivals
from abm_bandits.engine.simulation import Simulation
from abm_bandits.studies.execution.keeping import count_settled, mark_curves
from abm_bandits.worlds.checking import witnesses

WATCHED_DAYS = 120
"""A whole number of laps of any cycle of 1 to 6, 8, 10 or 12 days."""
PAUSE = 10
"""The least days before the cut. A learner that planned for the last day explores again past it."""
AROUND_CUT = np.arange(-2, 16)
"""The days that are kept, counted from the cut."""


class _Record:
    def __init__(self, simulation: Simulation, marks: Ints, last_days: int, patience: int | None):
        self.simulation, self.marks, self.patience = simulation, marks, patience
        self.rivals: Rivals = simulation.controllers
        shape, world = simulation.reward.shape, simulation.world
        self.prices = np.asarray(world.problem.prices)
        self.watched = WATCHED_DAYS if patience else last_days
        self.end = np.full(shape[1], marks[-1])
        """Each run's last day, as far as is known."""
        self.running, self.settled = np.ones(shape[1], bool), np.zeros(shape[1], bool)
        self.reward, self.pulls = np.zeros(shape), np.zeros_like(self.rivals.pulls)
        """The totals up to the latest mark, or to a run's end."""
        self.sums = {name: np.zeros(shape) for name in ("offers", "price", "share", "profit")}
        self.buyers, self.surplus = np.zeros((2, shape[1]))
        self.late = np.zeros((*shape, world.network.clusters, world.arms), np.int64)
        self.cut = np.full((shape[0], len(AROUND_CUT), shape[1]), np.nan)
        self.counts = np.zeros((shape[0], len(marks), world.arms), np.int64)
        self.curves: dict[str, Array] = {}
        self._marked = self.pulls.copy()
        self._plan()

    def _plan(self) -> None:
        self.closes = self.end + (self.watched if self.patience else 0)
        """The last day that is watched."""
        self.cut_day = np.maximum(self.closes, self.end + PAUSE) + 1
        if self.simulation.world.turns:
            self.cut_day += (1 - self.cut_day) % len(self.cut)  # On a turn of seller 0.
        self.first, self.last = self.closes - self.watched + 1, self.cut_day + AROUND_CUT[-1]

    def play(self) -> None:
        simulation, point, due = self.simulation, 0, self.patience or np.inf
        watching = witnesses(simulation)
        while (ahead := self.last > simulation.day).any():
            cutting = self.cut_day == simulation.day + 1
            self.rivals.cutting = cutting if cutting.any() else None
            mark = self.marks[point] if point < len(self.marks) else np.inf
            until = int(max(min(self.first[ahead].min(), mark, due), simulation.day + 1))
            watching = watching if self.running[-1] else []  # A witness is not stopped or cut.
            for _ in range(until - simulation.day):
                simulation.step()
                for witness in watching:
                    witness.check()
            self._watch(np.flatnonzero(ahead & (self.first <= until)))
            if until in (due, mark):
                self.reward[:, self.running] = simulation.reward[:, self.running]
                self.pulls[:, self.running] = self.rivals.pulls[:, self.running]
                if until == mark:
                    self._mark(point)
                    point += 1
                due = self._stop_runs()
            if (self.last == until).any():
                self.rivals.keep_open(self.last > until)
        if point < len(self.marks):
            self._mark(point)
            self.curves["curve:reward"][:, point:] = self.reward[:, None]

    def _stop_runs(self) -> float:
        """End the runs whose time has come, and give the next day on which one can settle."""
        day, market = self.simulation.day, self.rivals.market
        due = market.changed.max(axis=0) + float(self.patience or np.inf)
        settled = self.running & (due <= day)
        if settled.any():
            self.settled |= settled
            self.end[settled] = day
            self._plan()
        self.running = self.end > day
        market.resting[:] = ~self.running
        return due[self.running].min(initial=np.inf)

    def _mark(self, point: int) -> None:
        pulls, self._marked = self.pulls - self._marked, self.pulls.copy()
        self.counts[:, point] = pulls.sum(axis=1)
        found = {"reward": self.reward, "price": _mean((pulls * self.prices).sum(2), pulls.sum(2))}
        assert self.simulation.today is not None
        for name, values in self.simulation.today.measures.items():
            found[f"measure:{name}"] = np.where(self.running, values, np.nan)
        mark_curves(self.curves, point, len(self.marks), found)

    def _watch(self, runs: Ints) -> None:
        today, day = self.simulation.today, self.simulation.day
        if today is None or not len(runs):
            return
        layout, counted = today.batch.layout, day <= self.closes[runs]
        given = runs, counted, layout.cluster_start, today.arms, today.outcomes, self.prices
        offers, price, sales = _sum_day(self.late, *given)
        place = day - self.cut_day[runs] - AROUND_CUT[0]
        near = place >= 0
        self.cut[:, place[near], runs[near]] = _mean(price, offers)[:, near]
        found = {"offers": offers, "price": price, "share": sales, "profit": today.reward[:, runs]}
        if not len(runs := runs[counted]):
            return
        for name, values in found.items():
            self.sums[name][:, runs] += values[:, counted]
        self.buyers[runs] += self.rivals.came.layout.sizes[runs].sum(axis=1)
        places = slices(layout.run_start[runs], layout.sizes[runs].sum(axis=1))
        surplus = self.rivals.choices.surplus(today.batch, places, today.unserved)
        self.surplus += np.bincount(layout.run[places], surplus, len(self.end))

    def block(self, comparable: bool) -> dict[str, Array]:
        sums, (sellers, runs) = self.sums, self.reward.shape
        price = _mean(sums["price"], sums["offers"])
        # A run that has stopped stays at its last prices.
        over = np.append(0, self.marks[:-1])[:, None] >= self.end
        np.copyto(self.curves["curve:price"], price[:, None], where=over)
        of_run = {
            "days": self.end,
            "settled": self.settled,
            "surplus": _mean(self.surplus, self.buyers),
        }
        return {
            **self.curves,
            **{name: np.tile(values, (sellers, 1)) for name, values in of_run.items()},
            "reward": self.reward,
            "price": price,
            "share": _mean(sums["share"], self.buyers),
            "profit": _mean(sums["profit"], self.buyers),
            "cut": self.cut,
            "proven": np.zeros((sellers, 0, runs), bool),
            "pulls": self.pulls.transpose(0, 2, 1),
            "count:pulls": self.counts,
            "count:settled": count_settled(self.late, comparable),
        }


def record_rivals(
    simulation: Simulation, marks: Ints, last_days: int, patience: int | None, comparable: bool
) -> dict[str, Array]:
    """Play one line-up in a block of runs, whose clusters may be `comparable`."""
    record = _Record(simulation, marks, last_days, patience)
    record.play()
    return record.block(comparable)


def _mean(total: Array, count: Array) -> Floats:
    return total / np.where(count > 0, count, np.nan)


@compiled
def _sum_day(
    late: Ints, runs: Ints, counted: Array, start: Ints, arms: Ints, outcomes: Array, prices: Floats
) -> Floats:
    """Each seller's offers, the sum of their prices, and its sales, in each of these runs."""
    sums, clusters = np.zeros((3, len(arms), len(runs))), late.shape[2]
    for seller, place, cluster in np.ndindex(len(arms), len(runs), clusters):
        cell, offers, price, sales = runs[place] * clusters + cluster, 0, 0.0, 0.0
        own = late[seller, runs[place], cluster]
        for p in range(np.uint64(start[cell]), np.uint64(start[cell + 1])):
            arm = arms[seller, p]
            if arm >= 0:
                offers, price, sales = offers + 1, price + prices[arm], sales + outcomes[seller, p]
                own[arm] += counted[place]
        sums[0, seller, place] += offers
        sums[1, seller, place] += price
        sums[2, seller, place] += sales
    return sums
