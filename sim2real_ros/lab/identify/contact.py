"""When a robot touched something. The fit knows only free motion, so it leaves these times out."""

from __future__ import annotations

import re

import numpy as np

from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.quantities import Array

_BEFORE, _AFTER = 0.05, 0.5  # s: a touch is noticed late, and rings on
_STILL = 0.1  # m/s
_LEAST_FORCE = 2.0  # N


def contact_times(*logs: Recording, floating: bool = False) -> Array:
    """Sorted starts and ends, alternating, from columns named `…contact` or `…force.x`, `.y` and `.z`.

    A `floating` base that odometry shows moving must be pushing on something too. And once its run has
    stopped, it lies on something.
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
                touches.append(series.time[force > max(_LEAST_FORCE, 0.2 * force.max(), 8 * noise)])
    time = np.unique(np.concatenate(touches))
    if not len(time):
        return time
    breaks = np.diff(time) > _BEFORE + _AFTER
    return np.column_stack(
        [time[np.append(True, breaks)] - _BEFORE, time[np.append(breaks, True)] + _AFTER]
    ).ravel()
