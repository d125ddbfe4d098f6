"""JointState, Imu, Odometry and BatteryState. ROS quaternions are xyzw; ours, at this boundary, wxyz."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import (
    PREAMBLE,
    STAMP,
    Cursor,
    NameCache,
    Shape,
    Template,
    among_doubles,
    as_doubles,
    decoder,
    read_stamp,
    split_time,
)

# After its header, an Imu is an array of float64: three readings, each followed by a 3 × 3 covariance.
_IMU_SIZE = 37
_IMU = struct.Struct("<5d64x4d64x4d64x")  # each reading, and then the first value of its covariance
_IMU_ORIENTATION = slice(0, 4)
_IMU_ANGULAR_VELOCITY = slice(5, 8)
_IMU_ACCELERATION = slice(9, 12)
_ABSENT = -1  # the first value of a covariance, where the sensor lacks that reading
_UNKNOWN_QUATERNION = (math.nan,) * 4
_UNKNOWN_VECTOR = (math.nan,) * 3

# So is an Odometry after its frames: a pose and a twist, each followed by a 6 × 6 covariance.
_ODOMETRY_SIZE = 85
_ODOMETRY_POSITION = slice(0, 3)
_ODOMETRY_XYZ = slice(3, 6)  # of the quaternion
_ODOMETRY_W = 6
_ODOMETRY_VELOCITY = slice(43, 46)
_ODOMETRY_ANGULAR_VELOCITY = slice(46, 49)


class JointStateEncoder:
    """Encodes JointState messages for a fixed list of joints."""

    def __init__(self, names: Sequence[str], fields: Sequence[str], frame_width: int = 0) -> None:
        """Lay out the message. `fields` are those of position, velocity and effort that are sent."""
        template = Template()
        self._template = template
        self._frame = template.header("".ljust(frame_width))
        self._width = frame_width
        template.strings(names)
        slots = {}
        for name in ("position", "velocity", "effort"):
            slots[name] = template.doubles(len(names) if name in fields else 0)
        self._rows = template.rows([slots[name] for name in fields])

    def encode(self, stamp: float, values: Sequence[Array] | Array, frame_id: bytes = b"") -> bytes:
        """Return the message. `values` has a row for each field, and `frame_id` is `frame_width` bytes long."""
        self._template.stamp(stamp)
        if self._width:
            self._template.data[self._frame : self._frame + self._width] = frame_id
        self._rows[...] = values
        return bytes(self._template.data)


class JointStateDecoder:
    """Decodes JointState messages."""

    def __init__(self) -> None:
        self._name_cache = NameCache()
        # Of the last message that was parsed.
        self._shape = Shape()
        self._names: tuple[str, ...] = ()
        self._fields = [slice(0)] * 3  # where its positions, velocities and efforts lie in `as_doubles`

    def decode(self, data: bytes) -> tuple[tuple[str, ...], Array, Array, Array, float]:
        """Return the names, positions, velocities, efforts and stamp."""
        if not self._shape.fits(data):
            self._parse(data)
        values = as_doubles(data)
        position, velocity, effort = self._fields
        return self._names, values[position], values[velocity], values[effort], read_stamp(data)

    @decoder
    def _parse(self, data: bytes) -> None:
        cursor = Cursor(data)
        cursor.time()
        cursor.string()  # frame_id
        names = self._name_cache.read(cursor)
        spans = [cursor.skip_doubles() for _ in ("position", "velocity", "effort")]
        self._names = names
        self._fields = [among_doubles(span) for span in spans]
        self._shape = Shape(data, [STAMP, *spans])


class ImuEncoder:
    """Encodes Imu messages, with every covariance zero."""

    def __init__(self, frame_id: str) -> None:
        template = Template()
        template.header(frame_id)
        start, _ = template.doubles(_IMU_SIZE, counted=False)
        self._frame = bytes(template.data[STAMP[1] : start])
        self._pack = struct.Struct(f"<4siI{len(self._frame)}s4d72x3d72x3d72x").pack

    def encode(self, stamp: float, orientation: Any, angular_velocity: Any, acceleration: Any) -> bytes:
        """Return the message. `orientation` is w, x, y, z."""
        w, x, y, z = orientation
        return self._pack(
            PREAMBLE, *split_time(stamp), self._frame, x, y, z, w, *angular_velocity, *acceleration
        )


@decoder
def decode_imu(data: bytes) -> tuple[Any, Any, Any, float]:
    """Return the orientation, angular velocity, acceleration and stamp. A reading marked as absent is NaN."""
    cursor = Cursor(data)
    stamp = cursor.time()
    cursor.string()  # frame_id
    start, _ = cursor.skip_doubles(_IMU_SIZE)
    values = list(_IMU.unpack_from(data, start))
    x, y, z, w = values[_IMU_ORIENTATION]
    orientation: Any = (w, x, y, z)
    angular_velocity: Any = values[_IMU_ANGULAR_VELOCITY]
    acceleration: Any = values[_IMU_ACCELERATION]
    if values[_IMU_ORIENTATION.stop] == _ABSENT:
        orientation = _UNKNOWN_QUATERNION
    if values[_IMU_ANGULAR_VELOCITY.stop] == _ABSENT:
        angular_velocity = _UNKNOWN_VECTOR
    if values[_IMU_ACCELERATION.stop] == _ABSENT:
        acceleration = _UNKNOWN_VECTOR
    return orientation, angular_velocity, acceleration, stamp


class OdometryEncoder:
    """Encodes Odometry messages, with every covariance zero."""

    def __init__(self, frame_id: str, child_frame_id: str) -> None:
        self._template = Template()
        self._template.header(frame_id)
        self._template.string(child_frame_id)
        self._values = self._template.view(self._template.doubles(_ODOMETRY_SIZE, counted=False))

    def encode(
        self, stamp: float, position: Any, orientation: Any, velocity: Any, angular_velocity: Any
    ) -> bytes:
        """Return the message. `orientation` is w, x, y, z, and both velocities are in the child frame."""
        self._template.stamp(stamp)
        self._values[_ODOMETRY_POSITION] = position
        self._values[_ODOMETRY_XYZ] = orientation[1:]
        self._values[_ODOMETRY_W] = orientation[0]
        self._values[_ODOMETRY_VELOCITY] = velocity
        self._values[_ODOMETRY_ANGULAR_VELOCITY] = angular_velocity
        return bytes(self._template.data)


@decoder
def decode_odometry(data: bytes) -> tuple[Any, Any, Any, float]:
    """Return the position, orientation, linear velocity and stamp."""
    cursor = Cursor(data)
    stamp = cursor.time()
    cursor.string()  # frame_id
    cursor.string()  # child_frame_id
    values = cursor.doubles(_ODOMETRY_VELOCITY.stop).tolist()
    x, y, z = values[_ODOMETRY_XYZ]
    orientation = (values[_ODOMETRY_W], x, y, z)
    return values[_ODOMETRY_POSITION], orientation, values[_ODOMETRY_VELOCITY], stamp


def encode_battery(stamp: float, voltage: float) -> bytes:
    """Return a BatteryState message that holds only a voltage."""
    template = Template()
    template.header("")
    template.stamp(stamp)
    template.data += bytes(3)  # aligns what follows the empty frame_id
    unmeasured = [math.nan] * 6  # temperature, current, charge, capacity, design capacity and percentage
    template.data += struct.pack("<7f", voltage, *unmeasured)
    template.data += struct.pack("<3B?", 0, 0, 0, True)  # status, health and technology unknown; present
    for _ in range(2):  # cell voltages and temperatures
        template.count(0)
    for _ in range(2):  # location and serial number
        template.string("")
    return bytes(template.data)


@decoder
def decode_battery(data: bytes) -> tuple[float, float]:
    """Return a BatteryState message's voltage and stamp."""
    cursor = Cursor(data)
    stamp = cursor.time()
    cursor.string()  # frame_id
    aligned = cursor.at + -cursor.at % 4
    (voltage,) = struct.unpack_from("<f", data, aligned)
    return voltage, stamp
