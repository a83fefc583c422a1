"""Stepping a block of runs, and what is kept of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import numpy as np

from abm_bandits.config.scenario import Scenario
from abm_bandits.core.arrays import Array, Ints, compiled
from abm_bandits.core.errors import BehaviorError, Diverged
from abm_bandits.core.limits import total_memory
from abm_bandits.engine.simulation import Simulation
from abm_bandits.learners.duels.subsampling import SubsampleDuels
from abm_bandits.learners.registry import LearnerSpec
from abm_bandits.learners.rivals.q import QLearning
from abm_bandits.studies.describe.rivals import beyond_levels, levels_of
from abm_bandits.studies.execution.keeping import count_settled, mark_curves
from abm_bandits.studies.execution.progress import following
from abm_bandits.studies.execution.rivals import record_rivals
from abm_bandits.worlds.checking import witnesses
from abm_bandits.worlds.kinds import open_run

Block = dict[str, Array]
"""Arrays whose first axis is the learner. With R runs, B benchmarks, D curve days and K arms:

| Key | Other axes | Content |
| --- | --- | --- |
| `reward` | R | total reward |
| `regret`, `on_best` | B, R | total regret; whether the last day earned the benchmark's mean |
| `proven` | B, R | whether nothing of the benchmark's kind could have done better |
| `pulls`, `arm_regret` | K, R | units given each arm; with one unit, the regret split by arm |
| `curve:reward` | D, R | cumulative reward |
| `curve:regret:NAME` | D, R | cumulative regret against a benchmark |
| `curve:measure:NAME` | D, R | that day's mean of a recorded quantity |
| `count:pulls` | D, K | units given each arm since the previous curve day, over all runs |
| `count:changes` | D, 3 | so far, in all runs: days watched, detections, clusters forgotten |
| `count:settled` | clusters, K | runs in which a cluster's commonest arm at the end was this one |
| `count:best` | clusters, K | days at the end, over all runs, on which this was its `c1` arm |

`count:` arrays add up over blocks. The others join along their last axis. Rivals have a row for
each seller of each line-up, and the further keys that `rivals.py` lists.
"""

_T = TypeVar("_T")
CACHE_TARGET = 250_000
"""Numbers in a day's arrays. More would share Python's overhead better, but overflow the cache."""
MEMORY_TARGET = 300e6
TABLES_TARGET = 2.5e9
"""Q-tables get more room, since their millions of days are cheap only in large blocks."""
MOST_RUNS = 1000


def curve_days(scenario: Scenario) -> Ints:
    """The days for which curves are kept. The last day is always one."""
    days, points = scenario.study.days, min(scenario.study.curve_points, scenario.study.days)
    return np.arange(1, points + 1) * days // points


def settling_days(scenario: Scenario) -> int:
    """How many days at the end count towards what each cluster settled on."""
    return max(1, scenario.study.days // 10)


def bytes_per_run(scenario: Scenario) -> float:
    """An estimate, on the high side, of the memory that each run adds to a block."""
    world, days = scenario.world(), scenario.study.days
    learners = len(scenario.learners) * len(world.roles)
    network, rows = world.network, learners + len(world.benchmarks)
    links = len(network.neighbor) * world.arrivals / network.units
    day = world.arrivals * (60 + 70 * rows) + links * (
        8 + 24 * rows * world.arrivals / network.units
    )
    stateful = learners * len(world.population.columns) * bool(world.no_regret_reason)
    duellers = sum(own.cls is SubsampleDuels for spec in scenario.learners for own in spec.each)
    history = duellers * days * world.arrivals * (3 if world.problem.outcome == "bernoulli" else 18)
    beliefs = learners * network.clusters * world.arms * (1100 if duellers else 300)
    curves = learners * len(curve_days(scenario)) * 4 * (1 + len(world.benchmarks))
    return day + network.units * (24 + 8 * stateful) + history + beliefs + curves + 2000 * rows


def table_bytes(scenario: Scenario) -> float:
    """What the Q-tables of a run take, beside that. Line-ups play one after another."""
    world = scenario.world()

    def needed(spec: LearnerSpec) -> float:
        if not issubclass(spec.cls, QLearning):
            return 0.0
        options = QLearning.Options.parse({"memory": spec.options.get("memory", 1)}, "learners.q.")
        return QLearning.table_bytes(world.problem, len(world.sellers), options)

    return max(sum(map(needed, spec.each)) for spec in scenario.learners)


def block_size(scenario: Scenario) -> int:
    """How many runs to step together."""
    world = scenario.world()
    if world.needs_agents or scenario.study.redraw_network:
        return 1
    rows = len(world.sellers) or len(scenario.learners)
    by_cache = CACHE_TARGET / (world.arrivals * (rows + 2))
    by_tables = min(TABLES_TARGET, total_memory() / 4) / (table_bytes(scenario) or 1)
    return int(max(1, min(by_cache, by_tables, MEMORY_TARGET / bytes_per_run(scenario), MOST_RUNS)))


def run_block(scenario: Scenario, runs: Sequence[int]) -> Block:
    """Every learner in these runs. A run's numbers do not depend on the others in its block."""
    world = scenario.world()
    if len(runs) > 1 and (world.needs_agents or scenario.study.redraw_network):
        return join([run_block(scenario, [run]) for run in runs])
    # Once it has freed a large array, glibc keeps the day's temporaries and stops refaulting them.
    np.empty(30_000_000 * (not world.needs_agents), np.uint8)
    try:
        parts = play(
            scenario, runs, partial(_record_rivals if world.sellers else _record, scenario)
        )
        if len(parts) == 1:
            return parts[0]
        return {key: np.concatenate(_aligned(parts, key)) for key in _keys(parts)}
    except BehaviorError:
        # A crowd spans many runs. Halving the block finds the one to name in the error.
        if len(runs) > 1:
            run_block(scenario, runs[: len(runs) // 2])
            run_block(scenario, runs[len(runs) // 2 :])
        raise


def play(scenario: Scenario, runs: Sequence[int], use: Callable[[Simulation], _T]) -> list[_T]:
    """Use one simulation for all the learners or, if they cannot share one, one for each."""
    world, seed, learners = scenario.world(runs[0]), scenario.study.seed, scenario.learners

    def followed(simulation: Simulation, parts: int = len(learners)) -> _T:
        with following(simulation, scenario.study.days, parts):
            return use(simulation)

    if world.needs_agents:
        return [followed(open_run(world, spec, seed, runs[0])) for spec in learners]
    if not (world.diverges or world.sellers):
        with suppress(Diverged):
            return [followed(Simulation(world, learners, seed, runs), 1)]
        world.diverges = True
    return [followed(Simulation(world, [spec], seed, runs)) for spec in learners]


def join(blocks: Sequence[Block]) -> Block:
    """Consecutive blocks as one."""
    return {
        key: np.sum(_aligned(blocks, key), axis=0)
        if key.startswith("count:")
        else np.concatenate(_aligned(blocks, key), axis=-1)
        for key in _keys(blocks)
    }


def _keys(blocks: Sequence[Block]) -> list[str]:
    return list(dict.fromkeys(key for block in blocks for key in block))


def _aligned(blocks: Sequence[Block], key: str) -> list[Array]:
    """Each block's array. A quantity that a block never recorded is NaN there."""
    return [block[key] if key in block else block["curve:reward"] * np.nan for block in blocks]


def _record(scenario: Scenario, simulation: Simulation) -> Block:
    world, days = simulation.world, scenario.study.days
    learners, runs, marks = len(simulation.learners), len(simulation.runs), curve_days(scenario)
    reward, regret, watching = simulation.reward, simulation.regret, witnesses(simulation)
    pulls = np.zeros((learners, runs, world.arms))
    pulls_so_far = np.zeros((learners, len(marks), world.arms), np.int64)
    late = np.zeros((learners, runs * world.network.clusters, world.arms), np.int64)
    votes = np.zeros((world.network.clusters, world.arms), np.int64)
    watchers = [
        (row, own) for row, own in enumerate(simulation.learners) if own.changed() is not None
    ]
    changes = np.zeros((learners, len(marks), 3), np.int64)
    curves = {
        "reward": reward,
        **{f"regret:{n}": regret[b] for b, n in enumerate(world.benchmarks)},
    }
    block: Block = {}
    for point, mark in enumerate(marks.tolist()):
        while simulation.day < mark:
            today = simulation.step()
            for witness in watching:
                witness.check()
            pulls += today.pulls
            for row, learner in watchers:
                stale = np.asarray(learner.changed())
                changes[row, point] += runs, stale.any(axis=1).sum(), stale.sum()
            if simulation.day > days - settling_days(scenario):
                _count_arms(late, today.batch.layout.cluster_start, today.arms)
                if (best := simulation.benchmarks.latest) is not None:
                    _count_best(votes, today.batch.layout.sizes, best.by_cluster)
        pulls_so_far[:, point] = np.ones(runs) @ pulls
        measures = {f"measure:{name}": values for name, values in today.measures.items()}
        mark_curves(block, point, len(marks), curves | measures)
    by_run = late.reshape(learners, runs, -1, world.arms)
    if world.network.units == 1 and world.separate and world.still and world.benchmarks:
        block["arm_regret"] = (pulls * _gaps(simulation)).transpose(0, 2, 1)
    if world.benchmarks and not scenario.study.redraw_network:
        block["count:best"] = np.tile(votes, (learners, 1, 1))
    proven = np.array(list(simulation.benchmarks.proven.values()), bool)
    return block | {
        "proven": np.tile(proven[:, None], (learners, 1, runs)),
        "reward": reward,
        "regret": regret.transpose(1, 0, 2),
        "on_best": np.isclose(today.expected[:, None], today.best, rtol=1e-12, atol=1e-12),
        "pulls": pulls.transpose(0, 2, 1).astype(np.int64),
        "count:changes": changes.cumsum(axis=1),
        "count:pulls": np.diff(pulls_so_far, axis=1, prepend=0),
        "count:settled": count_settled(by_run, comparable=not scenario.study.redraw_network),
    }


def _record_rivals(scenario: Scenario, simulation: Simulation) -> Block:
    study, shape = scenario.study, simulation.reward.shape
    levels = levels_of(scenario.world(simulation.runs[0]), study.seed, study.days)
    times = curve_days(scenario), settling_days(scenario), study.settle_days
    block = record_rivals(simulation, *times, comparable=not study.redraw_network)
    above = block["profit"] - levels.nash.profit[:, None] if levels.nash else np.zeros(shape)
    gap = 0.0 if beyond_levels(simulation.world) else levels.gap
    return block | {"profit_gain": above / (gap or np.nan)}


def _gaps(simulation: Simulation) -> Array:
    """How far each arm's mean falls short of the best, for a lone unit (thesis Lemma 1)."""
    world, arms = simulation.world, np.arange(simulation.world.arms)
    direct = simulation.agents.setting.by_arm["direct"] + world.population.columns["baseline"]
    means = world.rewards(arms, world.outcomes.means(direct, arms))
    return means.max(axis=1, keepdims=True) - means


@compiled
def _count_arms(counts: Ints, cluster_start: Ints, arms: Ints) -> None:
    for learner in range(len(arms)):
        for cell in range(len(cluster_start) - 1):
            for p in range(np.uint64(cluster_start[cell]), np.uint64(cluster_start[cell + 1])):
                counts[learner, cell, np.uint16(arms[learner, p])] += 1


@compiled
def _count_best(votes: Ints, sizes: Ints, by_cluster: Ints) -> None:
    for run, cluster in np.ndindex(sizes.shape):
        votes[cluster, by_cluster[run % len(by_cluster), cluster]] += sizes[run, cluster] > 0
