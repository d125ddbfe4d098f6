"""Interlocks on what the robot reports: is it there, fresh, finite and within bounds?"""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.band import Band
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import tilt
from sim2real_ros.robot.state import SOURCE_OF, SOURCES, TEMPERATURE, VOLTAGE, RobotState, state_layout
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.saturation import Envelope

_FAULTS = {
    "position": (Fault.POSITION, Fault.POSITION),
    "velocity": (Fault.OVERSPEED, Fault.OVERSPEED),
    "current": (Fault.PEAK_CURRENT, Fault.PEAK_CURRENT),
    "voltage": (Fault.UNDERVOLTAGE, Fault.OVERVOLTAGE),
}
_UNKNOWN = (Fault.NO_DATA, Fault.STALE_STATE, Fault.NON_FINITE_STATE)  # no zone can be judged on such a state


class StateChecks:
    """Holds no memory. Fields that nothing needs are not looked at, so NaN there is no fault."""

    def __init__(self, limits: SafetyLimits, mode: int, envelope: Envelope | None = None) -> None:
        """The speed is bound by `envelope`, or else by the mode's own."""
        self._limits = limits
        settings = limits.settings
        layout = state_layout(len(limits.joints))
        low = np.full(layout.size, -math.inf)
        high = np.full(layout.size, math.inf)
        speed = (envelope or limits.envelope(mode)).velocity * settings.overspeed
        peak = np.nan_to_num(limits.motors.peak_current, nan=math.inf)
        bounds: dict[str, tuple[Array | float, Array | float]] = {
            "position": (limits.lower - limits.position_tolerance, limits.upper + limits.position_tolerance),
            "velocity": (-speed, speed),
            "current": (-peak, peak),
        }
        if settings.voltage is not None:
            bounds["voltage"] = settings.voltage.min, settings.voltage.max
        for field, (least, most) in bounds.items():
            low[layout.slices[field]] = least
            high[layout.slices[field]] = most
        fields = [field for field in SOURCE_OF if field in limits.needs_in(mode)]
        self._entries = [(field, place) for field in fields for place in range(layout.sizes[field])]
        self._indices = np.array([layout.slices[field].start + place for field, place in self._entries])
        self._band = Band(low[self._indices], high[self._indices])
        self._timeouts = [
            (
                source,
                settings.timeouts.slow_state if source in (TEMPERATURE, VOLTAGE) else settings.timeouts.state,
            )
            for source in sorted({SOURCE_OF[field] for field in fields})
        ]

    def check(self, now: float, state: RobotState) -> list[Finding]:
        findings = []
        received = state.received.tolist()
        for source, timeout in self._timeouts:
            if not now - received[source] <= timeout:
                findings.append(self._missing(source, now - received[source], timeout))
        values = state.values.take(self._indices)
        if not self._band.holds(values):
            for index in self._band.outside():
                if received[SOURCE_OF[self._entries[index][0]]] != -math.inf:
                    findings.append(self._explain(index, float(values[index])))
        most_tilt = self._limits.settings.tilt
        if most_tilt is not None and (angle := tilt(*state.orientation.tolist())) > most_tilt:
            findings.append(Finding(Fault.TILT, "", angle, most_tilt))
        if not findings or not any(found.fault in _UNKNOWN for found in findings):
            for zone in self._limits.zones:
                findings += zone.check(state)
        return findings

    def _missing(self, source: int, age: float, timeout: float) -> Finding:
        if age != math.inf:
            return Finding(Fault.STALE_STATE, SOURCES[source], age, timeout)
        return Finding(Fault.NO_DATA, SOURCES[source], age, timeout, self._limits.reason_for(source))

    def _explain(self, index: int, value: float) -> Finding:
        field, place = self._entries[index]
        per_joint = field in ("position", "velocity", "effort", "current", "temperature")
        owner = self._limits.joints[place] if per_joint else "the base"
        if not math.isfinite(value):
            return Finding(Fault.NON_FINITE_STATE, f"{field.replace('_', ' ')} of {owner}", value)
        over = value > self._band.high[index]
        limit = (self._band.high if over else self._band.low)[index]
        return Finding(_FAULTS[field][int(over)], owner, value, limit)
