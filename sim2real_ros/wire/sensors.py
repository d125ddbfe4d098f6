"""JointState, Imu, Odometry and BatteryState. ROS quaternions are xyzw; ours, at this boundary, wxyz."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Cursor, NameCache, Template, decoder


class JointStateEncoder:
    def __init__(self, names: Sequence[str], fields: Sequence[str], frame_width: int = 0) -> None:
        """`fields` are those of position, velocity and effort that are sent."""
        self._template = template = Template()
        self._frame = template.header(" " * frame_width)
        self._width = frame_width
        template.strings(names)
        slots = {
            name: template.doubles(len(names) * (name in fields))
            for name in ("position", "velocity", "effort")
        }
        self._views = [template.view(slots[name]) for name in fields]

    def encode(self, stamp: float, values: Sequence[Array] | Array, frame_id: bytes = b"") -> bytes:
        self._template.stamp(stamp)
        self._template.data[self._frame : self._frame + self._width] = frame_id
        for view, row in zip(self._views, values, strict=True):
            view[:] = row
        return bytes(self._template.data)


class JointStateDecoder:
    def __init__(self) -> None:
        self._names = NameCache()

    @decoder
    def decode(self, data: bytes) -> tuple[tuple[str, ...], Array, Array, Array, float]:
        """Names, position, velocity, effort and stamp."""
        cursor = Cursor(data)
        stamp = cursor.time()
        _ = cursor.string()
        return self._names.read(cursor), cursor.doubles(), cursor.doubles(), cursor.doubles(), stamp


class ImuEncoder:
    def __init__(self, frame_id: str) -> None:
        self._template = Template()
        self._template.header(frame_id)
        self._values = self._template.view(self._template.doubles(37, counted=False))

    def encode(self, stamp: float, orientation: Any, angular_velocity: Any, acceleration: Any) -> bytes:
        self._template.stamp(stamp)
        self._values[:3] = orientation[1:]
        self._values[3] = orientation[0]
        self._values[13:16] = angular_velocity
        self._values[25:28] = acceleration
        return bytes(self._template.data)


@decoder
def decode_imu(data: bytes) -> tuple[Any, Any, Any, float]:
    """Orientation, angular velocity, acceleration and stamp. A covariance of −1 marks one as absent."""
    cursor = Cursor(data)
    stamp = cursor.time()
    _ = cursor.string()
    v = cursor.doubles(37).tolist()
    return (
        (v[3], v[0], v[1], v[2]) if v[4] != -1 else (math.nan,) * 4,
        v[13:16] if v[16] != -1 else (math.nan,) * 3,
        v[25:28] if v[28] != -1 else (math.nan,) * 3,
        stamp,
    )


class OdometryEncoder:
    def __init__(self, frame_id: str, child_frame_id: str) -> None:
        self._template = Template()
        self._template.header(frame_id)
        self._template.string(child_frame_id)
        self._values = self._template.view(self._template.doubles(85, counted=False))

    def encode(
        self, stamp: float, position: Any, orientation: Any, velocity: Any, angular_velocity: Any
    ) -> bytes:
        self._template.stamp(stamp)
        self._values[:3] = position
        self._values[3:6] = orientation[1:]
        self._values[6] = orientation[0]
        self._values[43:46] = velocity
        self._values[46:49] = angular_velocity
        return bytes(self._template.data)


@decoder
def decode_odometry(data: bytes) -> tuple[Any, Any, Any, float]:
    """Position, orientation, linear velocity and stamp."""
    cursor = Cursor(data)
    stamp = cursor.time()
    _ = cursor.string()
    _ = cursor.string()
    v = cursor.doubles(46).tolist()
    return v[:3], (v[6], v[3], v[4], v[5]), v[43:46], stamp


def encode_battery(stamp: float, voltage: float) -> bytes:
    template = Template()
    template.header("")
    template.stamp(stamp)
    template.data += bytes(3) + struct.pack("<7f3B?", voltage, *[math.nan] * 6, 0, 0, 0, True)
    for _ in range(2):  # cell voltages and temperatures
        template.count(0)
    for _ in range(2):  # location and serial number
        template.string("")
    return bytes(template.data)


@decoder
def decode_battery(data: bytes) -> tuple[float, float]:
    """Voltage and stamp."""
    cursor = Cursor(data)
    stamp = cursor.time()
    _ = cursor.string()
    return struct.unpack_from("<f", data, cursor.at + -cursor.at % 4)[0], stamp
