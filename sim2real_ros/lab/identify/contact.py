"""When a robot touched something. The fit knows only free motion, so it leaves these times out."""

from __future__ import annotations

import re

import numpy as np

from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.quantities import Array

_BEFORE = 0.05  # s left out before a touch, which is noticed late
_AFTER = 0.5  # s left out after it, while the robot rings
_STILL = 0.1  # m/s
_LEAST_FORCE = 2.0  # N


def contact_times(*logs: Recording, floating: bool = False) -> Array:
    """Return the sorted starts and ends of contacts, alternating.

    Contact is read from columns named `…contact`, or `…force.x`, `.y` and `.z`. A `floating` base is also in
    contact while odometry shows it moving, and once its run has stopped and it lies on something.
    """
    touches = [np.zeros(0)]
    for log in logs:
        for name, series in log.columns.items():
            if name.endswith("contact"):
                touches.append(series.time[series.values > 0.5])
            elif floating and re.search(r"odom.*linear.*[./_][xyz]$", name):
                touches.append(series.time[np.abs(series.values) > _STILL])
            elif floating and log.format == "run" and name.endswith(".kp") and series.values.any():
                touches.append(series.time[series.values == 0])
            elif re.search(r"force[./_][xyz]$", name):
                # A sensor's first reading is its tare.
                force = np.abs(series.values - np.median(series.values[:25]))
                noise = float(np.median(np.abs(np.diff(series.values)))) if len(series) > 1 else 0.0
                threshold = max(_LEAST_FORCE, 0.2 * force.max(), 8 * noise)
                touches.append(series.time[force > threshold])
    time = np.unique(np.concatenate(touches))
    if not len(time):
        return time
    breaks = np.diff(time) > _BEFORE + _AFTER
    starts = time[np.append(True, breaks)] - _BEFORE
    ends = time[np.append(breaks, True)] + _AFTER
    return np.column_stack([starts, ends]).ravel()
