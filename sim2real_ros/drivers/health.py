"""Motor current and temperature from DynamicJointState, Temperature or /diagnostics."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable

from sim2real_ros.deployment.driver_settings import HealthSource
from sim2real_ros.drivers.port import Port
from sim2real_ros.robot.quantities import per_joint
from sim2real_ros.wire.cdr import Cursor, decoder

KINDS = {
    "dynamic_joint_states": "control_msgs/msg/DynamicJointState",
    "diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
    "temperature": "sensor_msgs/msg/Temperature",
}
_STALE = 3  # DiagnosticStatus.STALE
_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
_UNITS = {"current": "(?:A)?", "temperature": "(?:°C|C|degC)?"}
_Read = Callable[[Cursor, list[str]], dict[str, float]]


@decoder
def _decode(read: _Read, joints: list[str], data: bytes) -> tuple[float, dict[str, float]]:
    """The stamp, and the value of each of `joints` that the message holds."""
    cursor = Cursor(data)
    stamp = cursor.time()
    cursor.string()  # the frame
    return stamp, read(cursor, joints)


class HealthReader:
    """A joint that a message leaves out goes stale. A value that cannot be read is NaN. Both stop the robot."""

    def __init__(self, port: Port, quantity: str, source: HealthSource) -> None:
        self._source = source
        self._joints = port.joints
        self._key = source.key or quantity
        self._number = re.compile(rf"{_NUMBER}{_UNITS[quantity]}\s*")
        self._scale = dict(
            zip(port.joints, per_joint(source.scale, port.deployment.joints, 1.0), strict=True)
        )
        self._report = port.report_currents if quantity == "current" else port.report_temperatures
        read = {"dynamic_joint_states": self._interfaces, "diagnostics": self._statuses}.get(
            source.source, self._single
        )
        for topic in dict.fromkeys(map(source.topic_of, port.joints)):
            joints = [joint for joint in port.joints if source.topic_of(joint) == topic]
            port.bus.subscribe_sensor(
                topic, KINDS[source.source], functools.partial(self._receive, read, joints), 50
            )

    def _receive(self, read: _Read, joints: list[str], data: bytes) -> None:
        stamp, found = _decode(read, joints, data)
        self._report([value * self._scale[joint] for joint, value in found.items()], list(found), stamp)

    def _single(self, cursor: Cursor, joints: list[str]) -> dict[str, float]:
        return dict.fromkeys(joints, float(cursor.doubles(1)[0]))

    def _interfaces(self, cursor: Cursor, joints: list[str]) -> dict[str, float]:
        names = cursor.strings()
        found = {}
        for index in range(cursor.count()):
            values = dict(zip(cursor.strings(), cursor.doubles().tolist(), strict=True))
            if names[index] in joints and self._key in values:
                found[names[index]] = values[self._key]
        return found

    def _statuses(self, cursor: Cursor, joints: list[str]) -> dict[str, float]:
        statuses = {}
        found = {}
        for _ in range(cursor.count()):
            level = cursor.data[cursor.at]
            cursor.at = cursor.at + 1
            name = cursor.string()
            _ = cursor.string()
            _ = cursor.string()
            values = {cursor.string(): cursor.string() for _ in range(cursor.count())}
            if level != _STALE:
                statuses[name] = values
        for joint in joints:
            name, key = (text.replace("{joint}", joint) for text in (self._source.name, self._key))
            if key in statuses.get(name, {}):
                number = self._number.fullmatch(statuses[name][key][:100])
                found[joint] = float(number[1]) if number else math.nan
        return found
