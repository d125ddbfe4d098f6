"""Read the motors' current or temperature from DynamicJointState, Temperature or /diagnostics."""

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
_QUEUE_DEPTH = 50  # messages
_LONGEST_VALUE = 100  # characters of a diagnostic's value that are read
_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
_UNITS = {"current": "(?:A)?", "temperature": "(?:°C|C|degC)?"}
_Read = Callable[[Cursor, list[str]], dict[str, float]]  # from a message's body, the values of some joints


@decoder
def _decode(read: _Read, joints: list[str], data: bytes) -> tuple[float, dict[str, float]]:
    """Return the stamp, and the value of each of `joints` that the message holds."""
    cursor = Cursor(data)
    stamp = cursor.time()
    cursor.string()  # the frame
    return stamp, read(cursor, joints)


class HealthReader:
    """Subscribes to the source of one quantity, `current` or `temperature`, and reports it to the port.

    A joint that a message leaves out goes stale. A value that cannot be read is NaN. Both stop the robot.
    """

    def __init__(self, port: Port, quantity: str, source: HealthSource) -> None:
        self._source = source
        self._key = source.key or quantity
        self._number = re.compile(rf"{_NUMBER}{_UNITS[quantity]}\s*")
        scales = per_joint(source.scale, port.deployment.joints, 1.0)
        self._scales = dict(zip(port.joints, scales, strict=True))
        self._report = port.report_currents if quantity == "current" else port.report_temperatures
        readers: dict[str, _Read] = {
            "dynamic_joint_states": self._read_interfaces,
            "diagnostics": self._read_diagnostics,
            "temperature": self._read_temperature,
        }
        self._read = readers[source.source]

        joints_by_topic: dict[str, list[str]] = {}
        for joint in port.joints:
            joints_by_topic.setdefault(source.topic_of(joint), []).append(joint)
        for topic, joints in joints_by_topic.items():
            receiver = functools.partial(self._on_message, joints)
            port.bus.subscribe_sensor(topic, KINDS[source.source], receiver, _QUEUE_DEPTH)

    def _on_message(self, joints: list[str], data: bytes) -> None:
        stamp, found = _decode(self._read, joints, data)
        scaled = [value * self._scales[joint] for joint, value in found.items()]
        self._report(scaled, list(found), stamp)

    def _read_temperature(self, cursor: Cursor, joints: list[str]) -> dict[str, float]:
        return dict.fromkeys(joints, float(cursor.doubles(1)[0]))

    def _read_interfaces(self, cursor: Cursor, joints: list[str]) -> dict[str, float]:
        names = cursor.strings()
        found = {}
        for index in range(cursor.count()):
            interfaces = cursor.strings()
            values = dict(zip(interfaces, cursor.doubles().tolist(), strict=True))
            if names[index] in joints and self._key in values:
                found[names[index]] = values[self._key]
        return found

    def _read_diagnostics(self, cursor: Cursor, joints: list[str]) -> dict[str, float]:
        statuses = _live_statuses(cursor)
        found = {}
        for joint in joints:
            values = statuses.get(self._source.name.replace("{joint}", joint), {})
            key = self._key.replace("{joint}", joint)
            if key in values:
                number = self._number.fullmatch(values[key][:_LONGEST_VALUE])
                found[joint] = float(number[1]) if number else math.nan
        return found


def _live_statuses(cursor: Cursor) -> dict[str, dict[str, str]]:
    """Read a DiagnosticArray's statuses. Return the keys and values of each that is not stale, by its name."""
    statuses = {}
    for _ in range(cursor.count()):
        level = cursor.data[cursor.at]
        cursor.at += 1
        name = cursor.string()
        cursor.string()  # the message
        cursor.string()  # the hardware's id
        values = {}
        for _ in range(cursor.count()):
            key = cursor.string()
            values[key] = cursor.string()
        if level != _STALE:
            statuses[name] = values
    return statuses
