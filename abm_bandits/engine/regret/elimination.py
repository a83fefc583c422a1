"""The exact maximum of a sum of tables over clusters, by variable elimination (Dechter, 1999)."""

import numpy as np

from abm_bandits.core.arrays import ARM, Floats, Ints, Records, fill, helper, in_place, record_type
from abm_bandits.engine.regret.borders import Stars, insert
from abm_bandits.engine.regret.planning import MAX_WIDTH, Plan

_TABLE = record_type(start=np.int64, width=np.int64, behind=np.int64)
"""Where its entries start, how many clusters it has, and the next table in its bucket, or -1."""


def eliminate(
    worth: Floats, stars: Stars, rewards: Floats, plan: Plan, choice: Ints, totals: Floats
) -> None:
    """Find each run's best arms, given the tables of its stars in `rewards`.

    `worth` has the reward of each run and cluster with everyone on one arm, and is used up.
    `choice` and `totals` come with the best by that alone, and leave with the best for the sum.
    """
    clusters = len(plan.order)
    tables, bucket = np.empty(clusters + len(stars.each), _TABLE), np.zeros(clusters, np.int64)
    joints = np.empty((clusters + 2, MAX_WIDTH), np.int64)
    room = tables, bucket, joints, np.empty(plan.room), np.empty(plan.room, ARM)
    _eliminate(worth, stars.each, stars.scope, rewards, plan.order, *room, choice, totals)


@in_place
def _eliminate(
    worth: Floats,
    stars: Records,
    scope: Ints,
    rewards: Floats,
    order: Ints,
    tables: Records,
    bucket: Ints,
    joints: Ints,
    entries: Floats,
    best: Ints,
    choice: Ints,
    totals: Floats,
) -> None:
    """Each table waits in the bucket of its lowest rank. Table r is what is left once rank r is
    eliminated, over the ranks `joints[r, 1:]`. The stars' tables come after those."""
    clusters, arms, s = len(order), worth.shape[2], 0
    while s < len(stars):
        run, used, total = stars[s].run, 0, 0.0
        fill(bucket, -1)
        while s < len(stars) and stars[s].run == run:
            star, table = stars[s], tables[clusters + s]
            table.start, table.width = star.start, star.last_scope - star.first_scope
            step = (star.size - 1) // max(arms - 1, 1)
            for arm in range(arms):  # The table counts its unit, so the cluster must not.
                worth[run, star.home, arm] -= rewards[star.start + arm * step]
            lowest = scope[star.first_scope]
            table.behind, bucket[lowest], s = bucket[lowest], clusters + s, s + 1
        for rank in range(clusters):
            cluster, joint, width, size = order[rank], joints[rank], 0, 1
            if bucket[rank] < 0:
                total += worth[run, cluster, choice[run, cluster]]
                continue
            t = bucket[rank]
            while t >= 0:
                own = joints[t, 1:] if t < clusters else scope[stars[t - clusters].first_scope :]
                for i in range(tables[t].width):
                    width = insert(joint, width, own[i])
                t = tables[t].behind
            for _ in range(width - 1):
                size *= arms
            sums, t = entries[used : used + arms * size], bucket[rank]
            for arm in range(arms):
                fill(sums[arm * size : (arm + 1) * size], worth[run, cluster, arm])
            while t >= 0:
                own = joints[t, 1:] if t < clusters else scope[stars[t - clusters].first_scope :]
                values = (entries if t < clusters else rewards)[tables[t].start :]
                _add(sums, joint[:width], values, own[: tables[t].width], arms, joints[clusters:])
                t = tables[t].behind
            for i in range(size):
                top, winner = sums[i], 0
                for arm in range(1, arms):
                    winner = arm if sums[arm * size + i] > top else winner
                    top = max(top, sums[arm * size + i])
                sums[i], best[used + i] = top, winner
            table = tables[rank]
            table.start, table.width, used = used, width - 1, used + size
            if width > 1:
                table.behind, bucket[joint[1]] = bucket[joint[1]], rank
            else:
                total += sums[0]
        totals[run] = total
        for rank in range(clusters - 1, -1, -1):
            if bucket[rank] >= 0:
                place = 0
                for i in range(tables[rank].width):
                    place = place * arms + choice[run, order[joints[rank, 1 + i]]]
                choice[run, order[rank]] = best[tables[rank].start + place]


@helper
def _add(total: Floats, joint: Ints, table: Floats, scope: Ints, arms: int, room: Ints) -> None:
    """Add a table to one over more clusters, as NumPy would by broadcasting."""
    if len(scope) == len(joint):
        for i in range(len(total)):
            total[i] += table[i]
        return
    stride, digit, left, step, place = room[0], room[1], len(scope), 1, 0
    for axis in range(len(joint) - 1, -1, -1):
        stride[axis] = digit[axis] = 0
        if left and scope[left - 1] == joint[axis]:
            stride[axis], step, left = step, step * arms, left - 1
    for i in range(len(total)):
        total[i] += table[place]
        axis = len(joint) - 1
        while axis > 0 and digit[axis] == arms - 1:
            place, digit[axis], axis = place - stride[axis] * (arms - 1), 0, axis - 1
        place, digit[axis] = place + stride[axis], digit[axis] + 1
