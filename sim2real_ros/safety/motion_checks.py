"""Interlocks on how a run unfolds: frozen sensors, tracking error and oscillation."""

from __future__ import annotations

import math
from collections import deque
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.command import KP, POSITION
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import IMU, JOINTS, ODOMETRY, SOURCE_OF, SOURCES, RobotState
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.saturation import Limit

_EFFORT = int(Limit.EFFORT)

# A robot at rest may repeat its readings. These say when it cannot be at rest.
STILL_SPEED = 1e-3  # rad/s or m/s, as a source reports of itself
STILL_TARGET = 0.1  # rad or m that a position target moves
STIRRING_SPEED = 0.5  # rad/s of a joint, which no base's IMU can miss


class FreezeWatch:
    """Finds a source whose messages keep coming with the same contents."""

    carried: ClassVar = {"readings": "_readings", "since": "_since"}

    def __init__(self, limits: SafetyLimits) -> None:
        self._timeout = limits.settings.timeouts.state
        self._sources = [  # by mode
            sorted({SOURCE_OF[field] for field in limits.needs_in(mode)} & {JOINTS, IMU, ODOMETRY})
            for mode in Mode
        ]
        self._readings = [b""] * 3
        self._since = [0.0] * 3
        self._target: Array | None = None  # where the target stood when the joints froze
        self._slack_at = 0.0  # when it was last near there

    def check(self, now: float, state: RobotState, driving: Array | None, mode: int) -> list[Finding]:
        """`driving` is the command in force, while the policy has the motors."""
        readings = state.motion.tobytes(), state.orientation.tobytes(), state.base_position.tobytes()
        findings = []
        for source in self._sources[mode]:
            if readings[source] != self._readings[source]:
                self._readings[source] = readings[source]
                self._since[source] = now
            elif self._moves(now, source, state, driving) and now - self._since[source] > self._timeout:
                findings.append(Finding(Fault.FROZEN_STATE, SOURCES[source], now - self._since[source]))
        if self._since[JOINTS] == now or driving is None:
            self._target = None
        return findings

    def _moves(self, now: float, source: int, state: RobotState, driving: Array | None) -> bool:
        speed = np.abs(state.velocity).max()
        if source == IMU:
            return bool(driving is not None and speed > STIRRING_SPEED and state.angular_velocity.any())
        if source == ODOMETRY:
            return bool(np.abs(state.linear_velocity).max() > 100 * STILL_SPEED)
        if driving is None:
            return bool(speed > STILL_SPEED)
        if self._target is None:
            self._target = driving[POSITION].copy()
        pulled = np.abs(driving[POSITION] - self._target) * (driving[KP] > 0)
        if pulled.max() <= STILL_TARGET:
            self._slack_at = now
        # Coarse encoders repeat themselves at rest, so a joint gets time to answer, however long it stood.
        return bool(speed > STILL_SPEED or now - self._slack_at > self._timeout)


class MotionChecks:
    """Made anew at each arming, and used only while the policy has the motors."""

    def __init__(self, limits: SafetyLimits, now: float) -> None:
        self._limits = limits
        self._on_track = np.full(len(limits.joints), now)  # when each joint last was
        self._direction = np.zeros(len(limits.joints))
        self._reversals: list[deque[float]] = [deque() for _ in limits.joints]
        self._pending: list[tuple[float, Array]] = []
        self._fast_since = math.inf

    def debounce_overspeed(self, now: float, findings: list[Finding]) -> list[Finding]:
        """A foot that slips flings its joint for a moment, and a collapse would be the greater harm."""
        fast = [found for found in findings if found.fault is Fault.OVERSPEED]
        self._fast_since = min(self._fast_since, now) if fast else math.inf
        if now - self._fast_since >= self._limits.settings.overspeed_patience:
            return findings
        return [found for found in findings if found not in fast or found.value / found.limit > 2]

    def check(self, now: float, state: RobotState, command: Array, flags: NDArray[np.int64]) -> list[Finding]:
        """`flags` are the limits that acted on `command`."""
        limits = self._limits
        findings = []
        if limits.tracking is not None:
            error = np.abs(command[POSITION] - state.position)
            # The effort limit pulls a blocked joint's target in, which would hide its error.
            off = (error > limits.tracking) | ((flags & _EFFORT != 0) & (limits.tracking < math.inf))
            findings += self._tracking(now, error, off & (command[KP] > 0))
        if limits.oscillation is not None:
            self._pending.append((now, state.velocity.copy()))
            if now - self._pending[0][0] >= 0.05:  # judged in batches: it takes many swings to trip
                findings += self._oscillation(now, limits.oscillation)
        return findings

    def _tracking(self, now: float, error: Array, off: NDArray[np.bool_]) -> list[Finding]:
        assert self._limits.settings.tracking is not None
        duration = self._limits.settings.tracking.duration
        self._on_track[~off] = now
        late = (now - self._on_track > duration).nonzero()[0]
        return [Finding(Fault.TRACKING, self._limits.joints[i], error[i], duration) for i in late]

    def _oscillation(self, now: float, threshold: Array) -> list[Finding]:
        settings = self._limits.settings.oscillation
        assert settings is not None
        for time, velocity in self._pending:
            for i in ((np.abs(velocity) > threshold) & (velocity * self._direction <= 0)).nonzero()[0]:
                if self._direction[i]:
                    self._reversals[i].append(time)
                self._direction[i] = math.copysign(1, velocity[i])
        self._pending.clear()
        findings = []
        for joint, reversals in zip(self._limits.joints, self._reversals, strict=True):
            while reversals and reversals[0] <= now - settings.window:
                reversals.popleft()
            frequency = len(reversals) / (2 * settings.window)
            if frequency >= settings.frequency:
                findings.append(Finding(Fault.OSCILLATION, joint, frequency, settings.frequency))
        return findings
