"""How a log's commands and readings map onto the robot's joints, how to undo that, and what to call it."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sim2real_ros.lab.identify.data_faults.columns import READING_CHANNELS
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.logs.recording import COMMAND_CHANNELS, Recording, Series

Side = Literal["reading", "command", "both"]

_MOTION = ("velocity", "command", "command_velocity")  # the channels that a ratio scales
_SIGNED = ("effort", "current", "command_effort")  # those that only a sign changes
UNITS = {
    "degrees": 180 / math.pi,
    "turns": 1 / math.tau,
    "thousandths": 1000.0,
    "ticks of a 12-bit encoder": 4096 / math.tau,
    "ticks of a 14-bit encoder": 16384 / math.tau,
}
_SUBJECTS = {
    "reading": "reading is",
    "command": "command is",
    "both": "command and reading are both",
    "either": "reading, or else its command, is",
}
_REMEDIES = {
    "sign": "Reverse it in the driver, or the joint's axis in the model. Do not run a policy until then.",
    "swap": "Correct the order of the joints, or the motors' IDs, in the driver. Do not run a policy until then.",
    "gear_ratio": "Correct the gear ratio or the unit in the driver, or the scale in the log's column map.",
}


class Wire(NamedTuple):
    """Where the log has one true signal: under the joint `logged`, as `scale` × the true value + `offset`."""

    logged: str
    scale: float = 1.0
    offset: float = 0.0  # only a reading has one


@dataclass(frozen=True)
class Wiring:
    """For each of the robot's joints, where the log has its reading and its command."""

    joints: tuple[str, ...]
    readings: tuple[Wire, ...]
    commands: tuple[Wire, ...]

    @classmethod
    def straight(cls, joints: tuple[str, ...]) -> Wiring:
        """Return the wiring of a sound log."""
        wires = tuple(Wire(joint) for joint in joints)
        return cls(joints, wires, wires)

    def wires(self, joint: str) -> tuple[Wire, Wire]:
        """Return the wires of a joint's reading and of its command."""
        place = self.joints.index(joint)
        return self.readings[place], self.commands[place]

    def with_wires(self, joint: str, reading: Wire, command: Wire) -> Wiring:
        """Return the wiring with these wires at one joint."""
        place = self.joints.index(joint)
        readings = (*self.readings[:place], reading, *self.readings[place + 1 :])
        commands = (*self.commands[:place], command, *self.commands[place + 1 :])
        return Wiring(self.joints, readings, commands)

    def reversed(self, joint: str, side: Side = "both") -> Wiring:
        """Return the wiring with the sign changed on one side of a joint, or both."""
        return self._taking(joint, side, *(wire._replace(scale=-wire.scale) for wire in self.wires(joint)))

    def swapped(self, joint: str, other: str, side: Side = "both") -> Wiring:
        """Return the wiring with two joints' readings exchanged, or their commands, or both."""
        return self._taking(joint, side, *self.wires(other))._taking(other, side, *self.wires(joint))

    def with_ratio(self, joint: str, side: Side, ratio: float) -> Wiring:
        """Return the wiring with this ratio on one side of a joint or both, and no other ratio there."""
        sizes = (1.0 if side == "command" else ratio, 1.0 if side == "reading" else ratio)
        pairs = zip(self.wires(joint), sizes, strict=True)
        return self.with_wires(
            joint, *(wire._replace(scale=math.copysign(size, wire.scale)) for wire, size in pairs)
        )

    def mend(self, log: Recording) -> Recording:
        """Return the log as it would be with straight wiring."""
        removed = set()
        added = {}
        for wires, channels in ((self.readings, READING_CHANNELS), (self.commands, COMMAND_CHANNELS)):
            for joint, wire in zip(self.joints, wires, strict=True):
                if wire == Wire(joint):
                    continue
                for channel in channels:
                    removed.add(f"{joint}.{channel}")
                    if series := log.get(wire.logged, channel):
                        added[f"{joint}.{channel}"] = _unscaled(series, channel, wire)
        kept = {name: series for name, series in log.columns.items() if name in added or name not in removed}
        return dataclasses.replace(log, columns=kept | added)

    def faults(self, side_is_known: bool = True) -> list[DataFault]:
        """Return a fault for each swap, sign and ratio. Unless `side_is_known`, one side may be the other."""
        found: list[DataFault] = []
        for joint, reading, command in zip(self.joints, self.readings, self.commands, strict=True):
            for other in dict.fromkeys((reading.logged, command.logged)):
                named = any((fault.joint, fault.other_joint) == (other, joint) for fault in found)
                if other != joint and not named:
                    side = _side(reading.logged == other, command.logged == other, side_is_known)
                    found.append(_fault("swap", joint, side, 1.0, f"logged as {other}'s", other))
            if side := _side(reading.scale < 0, command.scale < 0, side_is_known):
                found.append(_fault("sign", joint, side, -1.0, "reversed"))
            if side := _side(abs(reading.scale) != 1, abs(command.scale) != 1, side_is_known):
                ratio = abs(command.scale if abs(reading.scale) == 1 else reading.scale)
                unit = f", as if in {name}" if (name := unit_of(ratio)) else ""
                found.append(
                    _fault("gear_ratio", joint, side, ratio, f"{ratio:.4g} times the true motion{unit}")
                )
        return found

    def _taking(self, joint: str, side: Side, reading: Wire, command: Wire) -> Wiring:
        own_reading, own_command = self.wires(joint)
        return self.with_wires(
            joint,
            own_reading if side == "command" else reading,
            own_command if side == "reading" else command,
        )


def unit_of(ratio: float, tolerance: float = 0.03) -> str:
    """Return the name of the unit in which radians or metres read `ratio` times larger, or ''."""
    return next((name for name, size in UNITS.items() if abs(ratio / size - 1) < tolerance), "")


def nearest_unit(ratio: float, tolerance: float) -> float:
    """Return the exact ratio of a usual unit that is within the relative `tolerance`, or else `ratio`."""
    return UNITS.get(unit_of(ratio, tolerance), ratio)


def _unscaled(series: Series, channel: str, wire: Wire) -> Series:
    if channel == "position":
        return Series(series.time, (series.values - wire.offset) / wire.scale)
    if channel in _MOTION:
        return Series(series.time, series.values / wire.scale)
    if channel in _SIGNED and wire.scale < 0:
        return Series(series.time, -series.values)
    return series


def _side(in_reading: bool, in_command: bool, side_is_known: bool) -> str:
    if in_reading and in_command:
        return "both"
    if not in_reading and not in_command:
        return ""
    if not side_is_known:
        return "either"
    return "reading" if in_reading else "command"


def _fault(kind: str, joint: str, side: str, value: float, what: str, other: str | None = None) -> DataFault:
    seen = f"{joint}'s {_SUBJECTS[side]} {what}."
    if side == "both":
        seen += " It follows its command, but the loads on the joints do not fit the model otherwise."
    return DataFault(kind, joint, value, "", seen, _REMEDIES[kind], other_joint=other, side=side)
