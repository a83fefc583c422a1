"""The exact maximum of a sum of tables over clusters, by variable elimination (Dechter, 1999)."""

from typing import Any

import numpy as np

from abm_bandits.core.arrays import Floats, Ints, compiled


@compiled
def eliminate(
    worth: Floats,
    table_run: Ints,
    home: Ints,
    scope_start: Ints,
    scope: Ints,
    start: Ints,
    rewards: Floats,
    order: Ints,
    choice: Ints,
    totals: Floats,
) -> None:
    """Find each run's best arms. Table t is that of a star whose centre is in cluster `home[t]`.

    `worth` has the reward of each run and cluster with everyone on one arm, and is used up.
    `choice` and `totals` come with the best by that alone, and leave with the best for the sum.
    """
    _, clusters, arms = worth.shape
    # Each table waits in the bucket of its lowest rank. Each names the one behind it.
    bucket, touched = np.full(clusters, -1), np.zeros(clusters, np.bool_)
    t = 0
    while t < len(table_run):
        run = table_run[t]
        # Each run has new lists, since Numba leaks what `clear` and `pop` take out of one.
        waiting = [(scope[:0], rewards[:0], 0)]
        steps: list[Any] = [(0, scope[:0], scope[:0])]
        inner, totals[run] = worth[run], 0.0
        while t < len(table_run) and table_run[t] == run:
            own, table = (
                scope[scope_start[t] : scope_start[t + 1]],
                rewards[start[t] : start[t] + arms ** (scope_start[t + 1] - scope_start[t])],
            )
            for arm in range(arms):  # The table counts its unit, so the cluster must not.
                inner[home[t], arm] -= table[arm * (len(table) - 1) // max(arms - 1, 1)]
            waiting.append((own, table, bucket[own[0]]))
            bucket[own[0]], t = len(waiting) - 1, t + 1
        for rank in range(clusters):
            cluster, table_number = order[rank], bucket[rank]
            if table_number < 0:
                totals[run] += inner[cluster, choice[run, cluster]]
                continue
            while table_number >= 0:
                own, _, table_number = waiting[table_number]
                for member in own:
                    touched[member] = True
            joint = np.flatnonzero(touched)
            size = arms ** (len(joint) - 1)
            total = np.empty(arms * size)
            for arm in range(arms):
                total[arm * size : (arm + 1) * size] = inner[cluster, arm]
            while bucket[rank] >= 0:
                own, table, bucket[rank] = waiting[bucket[rank]]
                _add(total, joint, table, own, arms)
            for member in joint:
                touched[member] = False
            top, best, rest = total[:size], np.zeros(size, np.int64), joint[1:]
            for arm in range(1, arms):
                for i in range(size):
                    if total[arm * size + i] > top[i]:
                        top[i], best[i] = total[arm * size + i], arm
            steps.append((cluster, rest, best))
            if len(rest):
                waiting.append((rest, top, bucket[rest[0]]))
                bucket[rest[0]] = len(waiting) - 1
            else:
                totals[run] += top[0]
        for step in range(len(steps) - 1, 0, -1):
            cluster, rest, best = steps[step]
            place = 0
            for member in rest:
                place = place * arms + choice[run, order[member]]
            choice[run, cluster] = best[place]


@compiled
def _add(total: Floats, joint: Ints, table: Floats, scope: Ints, arms: int) -> None:
    """Add a table to one over more clusters, as NumPy would by broadcasting."""
    if len(scope) == len(joint):
        for i in range(len(total)):
            total[i] += table[i]
        return
    stride, digit = np.zeros_like(joint), np.zeros_like(joint)
    for axis in range(len(scope)):
        stride[np.searchsorted(joint, scope[axis])] = arms ** (len(scope) - 1 - axis)
    place = 0
    for i in range(len(total)):
        total[i] += table[place]
        axis = len(joint) - 1
        while axis > 0 and digit[axis] == arms - 1:
            place, digit[axis], axis = place - stride[axis] * (arms - 1), 0, axis - 1
        place, digit[axis] = place + stride[axis], digit[axis] + 1
