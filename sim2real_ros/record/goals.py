"""The goals that were asked for in a run. Its records hold the bounded ones that the policy was given."""

from __future__ import annotations

import numpy as np

from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.robot.quantities import Array

GOAL_BOUNDED = "goal_bounded"  # from `cycle` on, the goal `asked` is outside its bounds
GOAL_BOUNDED_END = "goal_bounded_end"  # from `cycle` on, no goal is being bounded


def asked_goals(log: RunLog, cycles: Table) -> Array:
    """Return `cycles["goal"]` as it was before bounding. `cycles` is any rows of `log.policy`, in order."""
    goals = cycles["goal"].copy()
    changes = log.events_of(GOAL_BOUNDED) + log.events_of(GOAL_BOUNDED_END)
    changes.sort(key=lambda event: event["cycle"])
    rows = np.searchsorted(cycles.column("cycle"), [event["cycle"] for event in changes]).tolist()
    ends = [*rows[1:], len(cycles)]
    for event, first, end in zip(changes, rows, ends, strict=False):
        if event["kind"] == GOAL_BOUNDED and first < end:
            goals[first:end] = event["asked"]
    return goals
