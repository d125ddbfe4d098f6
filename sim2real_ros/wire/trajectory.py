"""A trajectory_msgs/JointTrajectory of evenly spaced points, as bytes."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import PREAMBLE, Template

_NANOSECONDS = 10**9
_STAMP = struct.Struct("<iI")


class TrajectoryEncoder:
    """Encodes positions and velocities. Times are whole nanoseconds, since a float of today's date is coarser."""

    def __init__(self, names: Sequence[str]) -> None:
        self._start = Template()
        self._start.header("")
        self._start.strings(names)
        self._start.count(0)  # points
        self._start.count(len(names))  # the first point's positions, whose padding depends on the names
        self._padding = bytes(-(len(self._start.data) - len(PREAMBLE)) % 8)
        self._width = len(names)
        row = ("<f8", (len(names),))
        # A length before float64 values is padded to eight bytes.
        self._point = np.dtype(
            [
                ("position_count", "<u8"),
                ("positions", *row),
                ("velocity_count", "<u8"),
                ("velocities", *row),
                ("acceleration_count", "<u4"),
                ("effort_count", "<u4"),
                ("seconds", "<i4"),
                ("nanoseconds", "<u4"),
            ]
        )

    def encode(self, stamp: int, spacing: int, positions: Array, velocities: Array) -> bytes:
        """Return a trajectory whose first point is at `stamp`. Both arrays have shape (points, joints)."""
        points = np.zeros(len(positions), self._point)
        points["position_count"] = self._width
        points["velocity_count"] = self._width
        points["positions"] = positions
        points["velocities"] = velocities
        points["seconds"], points["nanoseconds"] = np.divmod(spacing * np.arange(len(points)), _NANOSECONDS)
        start = self._start.data
        _STAMP.pack_into(start, len(PREAMBLE), *divmod(stamp, _NANOSECONDS))
        struct.pack_into("<I", start, len(start) - 8, len(points))
        return bytes(start) + self._padding + points.tobytes()[8:]
