"""What is sent to the browser: the scene once for each start, and then a frame for each day shown.

A frame's size does not grow with the days, since its charts have at most `POINTS` points.
"""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from abm_bandits.app import story
from abm_bandits.app.inspection import inspect
from abm_bandits.app.race import VISITOR, Race
from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import BehaviorError
from abm_bandits.core.words import is_number, one, plural
from abm_bandits.learners.base import Beliefs
from abm_bandits.learners.duels.subsampling import SubsampleDuels
from abm_bandits.learners.wrappers import unwrapped
from abm_bandits.viz import style
from abm_bandits.viz.captions import amount, benchmark_name
from abm_bandits.viz.lanes import ABSENT, CLASH, REWARD, Lane

SIDE_COLORS = ("#e88bb5", "#00528a")
"""A light and a dark one, so that colour-blind readers can tell the curves apart."""
POINTS = 200
PANELS = 9
"""How many clusters' beliefs show at once."""
MAX_LINKS = 300_000
"""A network with more is drawn with an even sample of them."""

Message = tuple[dict[str, Any], list[bytes]]


def scene(race: Race) -> Message:
    lane = race.lanes[0]
    world, network, words = lane.world, lane.world.network, lane.world.words
    pairs = network.pairs()
    # Large map coordinates would lose their detail as 32-bit numbers.
    origin = network.positions.min(axis=0)
    squares = [] if network.squares is None else network.squares - [*origin, 0, 0]
    description = {
        "words": asdict(words) | {"arms": plural(words.arm), "aUnit": one(words.unit)},
        "premise": story.premise(world),
        "arms": world.arm_names,
        "numbered": not all(map(is_number, world.arm_names)),
        "binary": lane.binary,
        "everyone": world.everyone_comes,
        "single": network.units == 1,
        "linked": bool(network.links),
        "clusters": [str(name) for name in network.cluster_names.tolist()],
        "squares": np.asarray(squares).tolist(),
        "colors": {
            "arms": style.arm_colors(world.arms),
            "sides": SIDE_COLORS,
            "clash": CLASH,
        },
        "benchmarks": [
            {"key": name, "name": benchmark_name(name, world) + " (not proven)" * (not proven)}
            for name, proven in lane.model.simulation.benchmarks.proven.items()
        ],
        "truth": "true" if world.still else "true today",
        "changes": list(world.change_days),
        "aim": _aim(race),
        "noRegret": world.no_regret_reason,
        "choices": race.choices(),
        "races": _races(race),
    }
    sample = pairs[:: math.ceil(len(pairs) / MAX_LINKS) or 1]
    arrays = [(network.positions - origin, "<f4"), (network.cluster, "<u4"), (sample, "<u4")]
    return description, [array.astype(dtype).tobytes() for array, dtype in arrays]


def frame(race: Race) -> Message:
    day = race.day
    # Doubling the stride leaves old points where they were, so the curves do not shimmer.
    stride = 2 ** max(0, math.ceil(math.log2(max(day, 1) / POINTS)))
    days = np.append(np.arange(0, day, stride), day)
    buffers = []
    for lane in race.lanes:
        marks = np.rint(255 * lane.marks()).astype("u1")
        buffers += [lane.arms.astype("<i2"), marks, lane.totals[days].astype("<f8")]
    sides = [_side(race, side) for side in range(2)]
    view = {
        "day": day,
        "days": days.tolist(),
        "headline": story.headline(race),
        "message": race.message,
        "selected": race.selected,
        "shown": list(_shown(race)),
        "sides": sides,
        "best": race.lanes[0].best_shares(),
    }
    return view, [array.tobytes() for array in buffers]


def _shown(race: Race) -> range:
    clusters = race.lanes[0].world.network.clusters
    return range(race.page * PANELS, min((race.page + 1) * PANELS, clusters))


def _side(race: Race, side: int) -> dict[str, Any]:
    lane, hand = race.lanes[side], race.hand(side)
    try:
        beliefs = _beliefs(lane)
    except Exception as error:
        beliefs = None
        race.stop(error)
    return {
        "label": lane.label,
        "subtitle": story.subtitle(race, side),
        "total": amount(lane.totals[-1, REWARD]),
        "today": story.today(race, side),
        "lesson": story.lesson(race, side, beliefs),
        "hand": None if hand is None else hand[_shown(race)].tolist(),
        "earned": None if hand is None else _earned(lane, _shown(race)),
        "mind": _mind(race, lane, beliefs),
        "agent": None if race.selected is None else inspect(lane, race.selected),
    }


def _earned(lane: Lane, clusters: range) -> list[str]:
    """What the visitor has to go by: the latest day's reward for each unit, by cluster."""
    network, present = lane.world.network, lane.arms != ABSENT
    rewards = lane.world.rewards(lane.arms[present], lane.outcome[present])
    sums = np.bincount(network.cluster[present], rewards, network.clusters)
    counts = np.bincount(network.cluster[present], minlength=network.clusters)
    return [amount(sums[c] / counts[c], 1) if counts[c] else "\N{EN DASH}" for c in clusters]


def _beliefs(lane: Lane) -> Beliefs | None:
    beliefs = lane.model.learner.beliefs()
    if beliefs is None:
        return None
    beliefs = Beliefs(*(np.atleast_2d(np.asarray(part, dtype=float)) for part in beliefs))
    shapes = [(1, lane.world.arms), (lane.world.network.clusters, lane.world.arms)]
    if any(part.shape != beliefs.mean.shape or part.shape not in shapes for part in beliefs):
        raise BehaviorError(
            f"the beliefs of {lane.label} need a column for each arm, and one row or a row for "
            "each cluster"
        )
    return beliefs


def _mind(race: Race, lane: Lane, beliefs: Beliefs | None) -> dict[str, Any]:
    """A panel for each memory that shows. Without beliefs, the true values stand alone."""
    network, learner = lane.world.network, unwrapped(lane.model.learner.engine)
    several = network.clusters > 1 and (
        learner.scope == "cm" if beliefs is None else len(beliefs.mean) > 1
    )
    rows = list(_shown(race)) if several else [0]
    truth = lane.truth()
    columns = {"truth": (truth.by_cluster if several else truth.means[None])[rows]}
    if beliefs is not None:
        columns |= {name: getattr(beliefs, name)[rows] for name in ("mean", "low", "high")}
    mind = {name: _nullable(values) for name, values in columns.items()}
    if isinstance(learner, SubsampleDuels):
        duels = learner.duels()
        mind |= {"leader": duels.leader[rows].tolist(), "rival": _nullable(duels.rival_mean[rows])}
    ranged = beliefs is not None and bool(np.isfinite(beliefs.low).any())
    return {**mind, "several": several, "ranged": ranged}


def _nullable(values: Array) -> Any:
    """JSON has no NaN."""
    return np.where(np.isfinite(values), values.astype(object), None).tolist()  # type: ignore


def _aim(race: Race) -> int:
    """The benchmark that the regret chart starts with: the best that either side aims at."""
    benchmarks = race.lanes[0].world.benchmarks
    wanted = [
        2 if getattr(spec.cls, "needs_links", False) else int(spec.scope in (None, "cm"))
        for spec in race.specs
    ]
    return min(max(wanted), len(benchmarks) - 1)


def _races(race: Race) -> list[dict[str, Any]]:
    """Three races that tell the story in order."""
    world = race.lanes[0].world
    if not world.network.links or world.network.clusters == 1:
        rival = next((spec for spec in race.specs if spec is not VISITOR), VISITOR)
        return [{"title": "Play it yourself", "learners": [VISITOR.label, rival.label]}]
    words = world.words
    return [
        {"title": "Ignore neighbours?", "learners": ["ts-iid", "ts-g1"]},
        {"title": f"Learn each {words.cluster}", "learners": ["ts-g1", "ts-cm"]},
        {"title": "Play it yourself", "learners": [VISITOR.label, "ts-cm"]},
    ]
