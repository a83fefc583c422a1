"""The page's sentences. Each is worked out from the race, so none claims what did not happen."""

import numpy as np

from abm_bandits.app.race import VISITOR, Race
from abm_bandits.core.words import one, plural
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.base import Beliefs
from abm_bandits.viz.captions import amount, by_gaps, manner
from abm_bandits.viz.lanes import LOST, REWARD


def premise(world: BuiltWorld) -> str:
    if not world.network.links:
        return "There are no links, so there is no interference. Both sides meet the same luck."
    usual = f"Linked {plural(world.words.unit)} can affect each other."
    return f"{world.words.premise or usual} Both sides meet the same luck."


def headline(race: Race) -> str:
    world = race.lanes[0].world
    if race.day == 0:
        return "Press \N{BLACK RIGHT-POINTING TRIANGLE} to start the race, or Step for one day."
    lead = race.lanes[0].totals[race.day, REWARD] - race.lanes[1].totals[race.day, REWARD]
    names = [_name(race, side) for side in range(2)]
    if abs(lead) < 1e-9:
        return f"The two are level in {world.reward_name}."
    first, second = names if lead > 0 else names[::-1]
    subject = "You are" if first == VISITOR.label else f"{first} is"
    if first not in (lane.label for lane in race.lanes):
        subject = subject[0].upper() + subject[1:]
    return f"{subject} {amount(abs(lead))} ahead of {second} in {world.reward_name}."


def _name(race: Race, side: int) -> str:
    """A learner by what sets it apart from its rival."""
    own, rival, world = race.specs[side], race.specs[1 - side], race.lanes[side].world
    if own.label == rival.label:
        return ("the left side", "the right side")[side]
    if own.scope is None or own.scope == rival.scope or not world.network.links:
        return own.label
    arm, cluster = world.words.arm, world.words.cluster
    habits = {
        "iid": "ignoring neighbours",
        "g1": f"one {arm} for all",
        "c1": f"one {arm} {one(cluster)}",
        "cm": f"learning each {cluster}",
    }
    return f"{habits[own.scope]} ({own.label})"


def subtitle(race: Race, side: int) -> str:
    world = race.lanes[side].world
    words = world.words
    if race.hand(side) is not None:
        return f"set each {words.cluster}'s {words.arm} by hand"
    return manner(race.specs[side], world)


def today(race: Race, side: int) -> str:
    """What interference did on the latest day."""
    lane = race.lanes[side]
    if not lane.day or not lane.world.network.links:
        return ""
    arms, lost = plural(lane.world.words.arm), lane.latest(LOST)
    pairs = f"{lane.clashes:,} pair{'s' * (lane.clashes != 1)} of" if lane.clashes else "no"
    effect = f"{'took' if lost > 0 else 'added'} {amount(abs(lost))}"
    effect = "took nothing" if abs(lost) < 1e-9 else effect
    clashes = f"{pairs} neighbours had different {arms}"
    if not np.isfinite(lost):
        return f"Today {clashes}."
    if by_gaps(lane.world):
        return f"Today {clashes}; interference {effect}."
    return f"Today spillovers {effect}; {clashes}."


def lesson(race: Race, side: int, beliefs: Beliefs | None) -> str:
    """Whether a learner favours the arms that are truly best, and if not, why."""
    lane = race.lanes[side]
    world = lane.world
    if beliefs is None or not lane.day or world.no_regret_reason or world.stock is not None:
        return ""
    if not np.isfinite(beliefs.mean).any():
        return ""
    if len(beliefs.mean) > 1:
        right = np.nan_to_num(beliefs.mean, nan=-np.inf).argmax(
            axis=1
        ) == lane.truth().by_cluster.argmax(axis=1)
        arm, cluster = world.words.arm, world.words.cluster
        return f"It favours the best {arm} in {right.sum():,} of {len(right):,} {plural(cluster)}."
    for_all = " for all" * (world.network.units > 1)
    truth = lane.truth().means
    best, liked = int(truth.argmax()), int(np.nanargmax(beliefs.mean[0]))
    name, tries = world.arm_names[best], lane.totals[-1, lane.first_arm + best]
    if not tries:
        return f"It has not yet tried {name}, the best{for_all}."
    shortfall, lost = truth[best] - beliefs.mean[0, best], lane.lost_by_arm[best] / tries
    if by_gaps(world) and shortfall > 0 and lost > 0.25 * shortfall and lost > 0.005:
        return (
            f"It undervalues {name} ({amount(beliefs.mean[0, best], 2)}, truly "
            f"{amount(truth[best], 2)}): {world.words.arm} gaps took {amount(lost, 2)} from each "
            "trial of it."
        )
    if liked == best:
        return f"It now favours {name}, which is the best{for_all}."
    return f"It now favours {world.arm_names[liked]}, but {name} is the best{for_all}."
