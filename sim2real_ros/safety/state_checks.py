"""Interlocks on what the robot reports: is it there, fresh, finite and within bounds?"""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.band import Band
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import tilt
from sim2real_ros.robot.state import SOURCE_OF, SOURCES, TEMPERATURE, VOLTAGE, RobotState, state_layout
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.saturation import Envelope

# By field of the state, the fault of a value under its lower bound, and of one over its upper bound.
_FAULT_UNDER = {
    "position": Fault.POSITION,
    "velocity": Fault.OVERSPEED,
    "current": Fault.PEAK_CURRENT,
    "voltage": Fault.UNDERVOLTAGE,
}
_FAULT_OVER = {**_FAULT_UNDER, "voltage": Fault.OVERVOLTAGE}
_JOINT_FIELDS = ("position", "velocity", "effort", "current", "temperature")
_URGENT_FIELDS = ("position", "velocity", "current")  # whose bounds are checked on every state
_SLOW_SOURCES = (TEMPERATURE, VOLTAGE)
# No zone can be checked on a state with one of these.
_STATE_UNKNOWN = (Fault.NO_DATA, Fault.STALE_STATE, Fault.NON_FINITE_STATE)


def is_known(findings: list[Finding]) -> bool:
    """Return whether a state with these findings is fresh and finite."""
    return not findings or not any(found.fault in _STATE_UNKNOWN for found in findings)


class StateChecks:
    """Finds the faults in one `RobotState`, with no memory of earlier ones.

    Fields that nothing needs in this mode are not checked, so NaN there is no fault.
    """

    def __init__(self, limits: SafetyLimits, mode: int, envelope: Envelope | None = None) -> None:
        """The speed is bound by `envelope`, or else by the mode's own."""
        self._limits = limits
        layout = state_layout(len(limits.joints))
        fields = [field for field in SOURCE_OF if field in limits.needs_in(mode)]

        # An entry is one number to check: its field, and its place in that field.
        self._entries = [(field, place) for field in fields for place in range(layout.sizes[field])]
        self._indices = np.array([layout.slices[field].start + place for field, place in self._entries])
        low, high = _state_bounds(limits, envelope or limits.envelope(mode), layout)
        self._band = Band(low[self._indices], high[self._indices])
        self._urgent_entries = [
            entry for entry, (field, _) in enumerate(self._entries) if field in _URGENT_FIELDS
        ]
        self._urgent_indices = self._indices[self._urgent_entries]
        self._urgent_band = Band(low[self._urgent_indices], high[self._urgent_indices])

        timeouts = limits.settings.timeouts
        self._timeouts = []  # each source that is needed, with its timeout
        for source in sorted({SOURCE_OF[field] for field in fields}):
            timeout = timeouts.slow_state if source in _SLOW_SOURCES else timeouts.state
            self._timeouts.append((source, timeout))

    def check(self, now: float, state: RobotState) -> list[Finding]:
        """Return the faults that are present: old data, values out of bounds, tilt, and then zones."""
        findings = []
        received = state.received.tolist()
        for source, timeout in self._timeouts:
            age = now - received[source]
            if not age <= timeout:
                findings.append(self._timeout_finding(source, age, timeout))

        values = state.values[self._indices]
        if not self._band.holds(values):
            for entry in self._band.outside():
                field, _ = self._entries[entry]
                has_arrived = received[SOURCE_OF[field]] != -math.inf
                if has_arrived:  # otherwise NO_DATA has said it all
                    findings.append(self._bounds_finding(entry, float(values[entry])))

        most_tilt = self._limits.settings.tilt
        if most_tilt is not None:
            angle = tilt(*state.orientation.tolist())
            if angle > most_tilt:
                findings.append(Finding(Fault.TILT, value=angle, limit=most_tilt))

        if not is_known(findings):
            return findings
        for zone in self._limits.zones:
            findings += zone.check(state)
        return findings

    def check_urgent(self, state: RobotState) -> list[Finding]:
        """Return only the faults of the joints' position, speed and current. It is quick enough for every state."""
        values = state.values[self._urgent_indices]
        if self._urgent_band.holds(values):
            return []
        return [
            self._bounds_finding(self._urgent_entries[place], float(values[place]))
            for place in self._urgent_band.outside()
        ]

    def _timeout_finding(self, source: int, age: float, timeout: float) -> Finding:
        if age == math.inf:
            return Finding(Fault.NO_DATA, SOURCES[source], age, timeout, self._limits.reason_for(source))
        return Finding(Fault.STALE_STATE, SOURCES[source], age, timeout)

    def _bounds_finding(self, entry: int, value: float) -> Finding:
        field, place = self._entries[entry]
        owner = self._limits.joints[place] if field in _JOINT_FIELDS else "the base"
        if not math.isfinite(value):
            return Finding(Fault.NON_FINITE_STATE, f"{field.replace('_', ' ')} of {owner}", value)
        if value > self._band.high[entry]:
            return Finding(_FAULT_OVER[field], owner, value, self._band.high[entry])
        return Finding(_FAULT_UNDER[field], owner, value, self._band.low[entry])


def trip_bounds(limits: SafetyLimits, envelope: Envelope) -> tuple[Array, Array]:
    """Return the lower and the upper bounds on position, velocity and current, each with the shape (3, joints)."""
    trip_speed = envelope.velocity * limits.settings.overspeed
    peak_current = np.fmin(limits.motors.peak_current, math.inf)  # with no figure, no limit
    low = np.array([limits.lower - limits.position_tolerance, -trip_speed, -peak_current])
    high = np.array([limits.upper + limits.position_tolerance, trip_speed, peak_current])
    return low, high


def _state_bounds(limits: SafetyLimits, envelope: Envelope, layout: Layout) -> tuple[Array, Array]:
    """Return the lower and the upper bound of every number in a state. One with no limit has infinite bounds."""
    low = np.full(layout.size, -math.inf)
    high = np.full(layout.size, math.inf)

    def bound(field: str, least: Array | float, most: Array | float) -> None:
        low[layout.slices[field]] = least
        high[layout.slices[field]] = most

    for field, least, most in zip(_URGENT_FIELDS, *trip_bounds(limits, envelope), strict=True):
        bound(field, least, most)
    voltage = limits.settings.voltage
    if voltage is not None:
        bound("voltage", voltage.min, voltage.max)
    return low, high
