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
from sim2real_ros.safety.following import Following
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.saturation import Limit
from sim2real_ros.safety.settings import TrackingSettings

# A robot at rest may repeat its readings. Over these levels it cannot be at rest.
STILL_SPEED = 1e-3  # rad/s or m/s, as the joints report of themselves
STILL_BASE_SPEED = 0.1  # m/s, as the odometry reports of itself
STILL_TARGET = 0.1  # rad or m that a position target moves
STIRRING_SPEED = 0.5  # rad/s of a joint, which no base's IMU can miss

GROSS_OVERSPEED = 2  # times the trip level. A faster joint trips at once, whatever the patience.
OSCILLATION_BATCH = 0.05  # s of samples that are checked together, since it takes many swings to trip

_CAN_FREEZE = (JOINTS, IMU, ODOMETRY)  # the first sources, so each one's number is also its index here
_EFFORT_FLAG = int(Limit.EFFORT)  # NumPy takes a plain int faster


class FreezeWatch:
    """Finds a source whose messages keep coming with the same contents, although the robot moves."""

    saved_fields: ClassVar = {"readings": "_last_readings", "since": "_changed_at"}

    def __init__(self, limits: SafetyLimits) -> None:
        self._timeout = limits.settings.timeouts.state
        self._sources_by_mode = [_sources_to_watch(limits, mode) for mode in Mode]
        self._last_readings = [b""] * len(_CAN_FREEZE)
        self._changed_at = [0.0] * len(_CAN_FREEZE)
        self._target_at_freeze: Array | None = None  # where the target stood when the joints began to repeat
        self._target_near_at = 0.0  # when the target was last near there

    def check(self, now: float, state: RobotState, driving: Array | None, mode: int) -> list[Finding]:
        """Return a finding for each frozen source.

        `driving` is the command in force while the policy has the motors, and otherwise None.
        """
        readings = (
            state.motion.tobytes(),  # JOINTS
            state.orientation.tobytes(),  # IMU
            state.base_position.tobytes(),  # ODOMETRY
        )
        findings = []
        for source in self._sources_by_mode[mode]:
            if readings[source] != self._last_readings[source]:
                self._last_readings[source] = readings[source]
                self._changed_at[source] = now
            elif self._should_change(now, source, state, driving):
                unchanged_for = now - self._changed_at[source]
                if unchanged_for > self._timeout:
                    findings.append(Finding(Fault.FROZEN_STATE, SOURCES[source], unchanged_for))
        if self._changed_at[JOINTS] == now or driving is None:
            self._target_at_freeze = None
        return findings

    def _should_change(self, now: float, source: int, state: RobotState, driving: Array | None) -> bool:
        """Return whether the robot moves so much that `source` cannot be right to repeat itself."""
        if source == ODOMETRY:
            return bool(np.abs(state.linear_velocity).max() > STILL_BASE_SPEED)
        joint_speed = np.abs(state.velocity).max()
        if source == IMU:
            joints_stir_base = driving is not None and joint_speed > STIRRING_SPEED
            return bool(joints_stir_base and state.angular_velocity.any())
        if driving is None:
            return bool(joint_speed > STILL_SPEED)
        # Coarse encoders repeat themselves at rest, so a joint gets time to answer, however long it stood.
        target_away_for = self._track_target(now, driving)
        return bool(joint_speed > STILL_SPEED or target_away_for > self._timeout)

    def _track_target(self, now: float, driving: Array) -> float:
        """Return for how many seconds a target with a spring has been far from where it was at the freeze."""
        if self._target_at_freeze is None:
            self._target_at_freeze = driving[POSITION].copy()
        distance = np.abs(driving[POSITION] - self._target_at_freeze)
        spring_distance = np.where(driving[KP] > 0, distance, 0.0)
        if spring_distance.max() <= STILL_TARGET:
            self._target_near_at = now
        return now - self._target_near_at


def _sources_to_watch(limits: SafetyLimits, mode: int) -> list[int]:
    needed = {SOURCE_OF[field] for field in limits.needs_in(mode)}
    return [source for source in _CAN_FREEZE if source in needed]


def shows_overspeed(findings: list[Finding]) -> bool:
    """Return whether any joint is past its trip speed."""
    return any(found.fault is Fault.OVERSPEED for found in findings)


def without_mild_overspeed(findings: list[Finding]) -> list[Finding]:
    """Return the findings that `overspeed_patience` does not excuse.

    A foot that slips flings its joint for a moment, and a collapse would be the greater harm.
    """
    return [
        found
        for found in findings
        if found.fault is not Fault.OVERSPEED or found.value / found.limit > GROSS_OVERSPEED
    ]


class MotionChecks:
    """Finds a joint that does not follow its target, or that oscillates.

    It is made anew at each arming, and used only while the policy has the motors.
    """

    def __init__(self, limits: SafetyLimits, now: float, mode: int = Mode.POWERED) -> None:
        count = len(limits.joints)
        self._limits = limits
        self._mode = mode
        self._has_servos = limits.smoothing is not None or bool(limits.followers.any())
        self._following: Following | None = None  # from the first check on
        self._overspeed_since = math.inf
        self._on_track_at = np.full(count, now)  # when each joint last followed its target
        self._direction = [0.0] * count  # the sign of each joint's last swing, or 0 before the first
        self._reversal_times: list[deque[float]] = [deque() for _ in limits.joints]
        self._batch: list[tuple[float, list[float]]] = []  # times and velocities that are yet to be checked

    def debounce_overspeed(
        self, now: float, findings: list[Finding], since: float = math.inf
    ) -> list[Finding]:
        """Return `findings` without a mild overspeed that has lasted less than `overspeed_patience`.

        It counts from the first step in a row that saw one, or from `since` if that is earlier.
        """
        if not findings or not shows_overspeed(findings):
            self._overspeed_since = math.inf
            return findings
        self._overspeed_since = min(self._overspeed_since, since, now)
        if now - self._overspeed_since >= self._limits.settings.overspeed_patience:
            return findings
        return without_mild_overspeed(findings)

    def check(self, now: float, state: RobotState, command: Array, flags: NDArray[np.int64]) -> list[Finding]:
        """Return the tracking and oscillation findings. `flags` are the limits that acted on `command`."""
        limits = self._limits
        findings = []
        if limits.tracking is not None or self._has_servos:
            findings += self._check_tracking(now, state.position, command, flags)
        if limits.oscillation is not None:
            self._batch.append((now, state.velocity.tolist()))
            batch_began, _ = self._batch[0]
            if now - batch_began >= OSCILLATION_BATCH:
                self._record_reversals(limits.oscillation)
                findings += self._check_oscillation(now)
        return findings

    def _check_tracking(
        self, now: float, position: Array, command: Array, flags: NDArray[np.int64]
    ) -> list[Finding]:
        limits = self._limits
        duration = (limits.settings.tracking or TrackingSettings).duration
        error = np.abs(command[POSITION] - position)
        # The effort limit pulls a blocked joint's target in, which would hide its error.
        at_effort_limit = (flags & _EFFORT_FLAG) != 0
        lags = np.zeros(len(position), dtype=bool)
        if self._has_servos:
            if self._following is None:
                speed = limits.target_speed(self._mode)
                self._following = Following(limits, now, position, command[POSITION], speed)
            servo_error = self._following.error(now, position, command[POSITION])
            lags = self._following.off_course(position, servo_error, at_effort_limit)
            # Smoothing alone keeps a moving joint behind this target, as far as the effort limit lets it get.
            error = np.where(limits.smoothed, servo_error, error)
            at_effort_limit &= ~(limits.smoothed & self._following.moved)
        if limits.tracking is not None:
            is_checked = limits.tracking < math.inf
            lags |= (error > limits.tracking) | (at_effort_limit & is_checked)
        off_track = lags & (command[KP] > 0)

        self._on_track_at[~off_track] = now
        (tripped,) = (now - self._on_track_at > duration).nonzero()
        return [Finding(Fault.TRACKING, limits.joints[i], error[i], duration) for i in tripped]

    def _record_reversals(self, least_speed: Array) -> None:
        """Empty the batch, and record each time that a joint passed `least_speed` in the other direction."""
        least_speeds = least_speed.tolist()
        for time, velocities in self._batch:
            for i, velocity in enumerate(velocities):
                if abs(velocity) > least_speeds[i] and velocity * self._direction[i] <= 0:
                    if self._direction[i]:  # a joint's first swing reverses nothing
                        self._reversal_times[i].append(time)
                    self._direction[i] = math.copysign(1.0, velocity)
        self._batch.clear()

    def _check_oscillation(self, now: float) -> list[Finding]:
        settings = self._limits.settings.oscillation
        assert settings is not None
        findings = []
        for joint, reversals in zip(self._limits.joints, self._reversal_times, strict=True):
            while reversals and reversals[0] <= now - settings.window:
                reversals.popleft()
            frequency = len(reversals) / (2 * settings.window)  # a cycle has two reversals
            if frequency >= settings.frequency:
                findings.append(Finding(Fault.OSCILLATION, joint, frequency, settings.frequency))
        return findings
