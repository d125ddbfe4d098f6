"""Units that logs come in, and their factors to SI."""

from __future__ import annotations

import math
import re

from sim2real_ros.inputs.errors import Where, suggest

_DEGREE = math.pi / 180
TIME = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
_POSITION = {"rad": 1.0, "mrad": 1e-3, "deg": _DEGREE, "°": _DEGREE, "rev": math.tau, "m": 1.0, "mm": 1e-3}
_VELOCITY = {**{f"{unit}/s": factor for unit, factor in _POSITION.items()}, "rpm": math.tau / 60}
_EFFORT = {"N·m": 1.0, "Nm": 1.0, "N.m": 1.0, "N m": 1.0, "N*m": 1.0, "mNm": 1e-3, "N": 1.0}
CURRENT = {"A": 1.0, "mA": 1e-3}
_BY_CHANNEL = {
    "time": TIME,
    "command": _POSITION,
    "position": _POSITION,
    "velocity": _VELOCITY,
    "command_velocity": _VELOCITY,
    "effort": _EFFORT,
    "command_effort": _EFFORT,
    "current": CURRENT,
    "voltage": {"V": 1.0, "mV": 1e-3},
    "temperature": {"°C": 1.0, "C": 1.0, "degC": 1.0},
    "kp": {"N·m/rad": 1.0, "Nm/rad": 1.0, "N/m": 1.0},
    "kd": {"N·m·s/rad": 1.0, "Nms/rad": 1.0, "Ns/m": 1.0},
}
ALL = {unit: factor for units in _BY_CHANNEL.values() for unit, factor in units.items()}


def split_unit(heading: str) -> tuple[str, str | None]:
    """Split a heading such as `knee.position (deg)` into its name and its unit, which may be None."""
    found = re.fullmatch(r"(.*\S)\s*[(\[]([^()\[\]]{1,20})[)\]]", heading)
    if found and not found[2].isdigit():  # `q[3]` has an index, not a unit
        return found[1], found[2].strip()
    return heading, None


def to_si(unit: str | None, channel: str, where: Where) -> float:
    """Return the factor from `unit` to SI. The unit must suit the channel, if that is one that we know."""
    if not unit:
        return 1.0
    units = _BY_CHANNEL.get(channel, ALL)
    if unit not in units:
        raise where.error(f"'{unit}' is not a unit of {channel}. {suggest(unit, units)}")
    return units[unit]
