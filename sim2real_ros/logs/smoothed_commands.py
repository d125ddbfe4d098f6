"""Rebuild the targets that the driver made of a run's commands, so that smoothing is not taken for the robot's lag."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.logs.recording import Series
from sim2real_ros.safety.smoothing import Smoother, Smoothing

SMOOTHED_NOTE = "the position commands are the smoothed targets, as the driver makes them when it is on time"
MOST_TARGETS = 10**7  # for each joint: over five hours at 500 Hz


def smoothed_commands(
    columns: dict[str, Series], joints: Sequence[str], saved: dict[str, Any]
) -> dict[str, Series]:
    """Return the `command` column of each smoothed joint, at the driver's period. `saved` is from the log's header."""
    limits = Smoothing.from_saved(saved)
    logged = [columns[f"{joint}.command"] for joint in joints]
    first = logged[0].time[0]
    count = math.ceil((logged[0].time[-1] - first) / limits.period) + 1
    if count > MOST_TARGETS:
        raise ValueError(f"it would hold {count} smoothed targets, over the limit of {MOST_TARGETS}")
    time = first + limits.period * np.arange(count)
    targets = np.transpose([series.held(time + 1e-6) for series in logged])
    smoother = Smoother(limits, targets[0])
    for index in range(count):
        smoother.aim(targets[index])
        targets[index] = smoother.advance(limits.period)
    return {
        f"{joint}.command": Series(time, targets[:, column].copy())
        for column, joint in enumerate(joints)
        if limits.joints[column]
    }
