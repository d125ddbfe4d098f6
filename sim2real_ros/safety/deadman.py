"""A driver's own guard, for when the supervisor falls silent."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.band import all_finite
from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.safe_state import SafeState


class Deadman:
    """Passes on the supervisor's last command for `timeout` seconds, then trips to the safe state.

    Commands have shape (5, joints). `readings` has shape (3, joints), with NaN for what cannot be trusted.
    """

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self._has_continuous_joints = bool(limits.continuous.any())
        self._plausible_motion = limits.plausible_motion()
        self.timeout = limits.deadman_timeout
        self.safe = SafeState(limits)
        self.release()

    def release(self) -> None:
        """Forget the last command: the motors are no longer ours."""
        self._command: Array | None = None
        self._fed_at = -math.inf
        self._estimate_begun = False  # the load estimate has started from a measured position
        self._assumed_position = np.full(len(self._limits.joints), math.nan)
        self.tripped = False

    def feed(self, command: Array, now: float) -> None:
        """Take the supervisor's command. One that is not finite counts as silence."""
        if not all_finite(command):
            return
        if self.tripped:
            self.release()
        self._command = command.copy()
        self._fed_at = now

    def command(
        self, now: float, readings: Array, measured_at: float | None = None, run_ended: bool = False
    ) -> Array | None:
        """Return the last command while it is fresh, and then the safe state. Return None before the first.

        `measured_at` is when `readings` came, if not now.
        `run_ended` says that the run is over, so that the last command is the supervisor's own safe state.
        """
        if self._command is None:
            return None
        if measured_at is None:
            measured_at = now
        readings = self._trusted_readings(readings, self._command)

        if not self.tripped:
            if not self._estimate_begun:
                self._begin_estimate(now, self._command, readings[POSITION])
            self.safe.observe(measured_at, self._command, readings)
            if now - self._fed_at <= self.timeout:
                return self._command
            self._trip(now, self._command, readings, run_ended)

        self._command = self.safe.command(now, readings)
        return self._command

    def expire(self) -> None:
        """Go to the safe state at the next `command`, however fresh the last one is."""
        self._fed_at = -math.inf

    def take_over(self, now: float, readings: Array, load: Array) -> None:
        """Put motors that were another process's in the safe state. `load` is what that one knew them to carry."""
        self.safe.begin(now, readings[POSITION], load)
        self.safe.stop_here(now, readings, load)
        self._command = self.safe.wanted
        self.tripped = True

    def load(self) -> Array:
        """Return the effort that a hold would keep on each joint if it began now, in N·m or N."""
        if self.tripped:
            return self.safe.load
        loads = self.safe.loads
        return loads.effort_to_hold(blocked=loads.blocked)

    def _trusted_readings(self, readings: Array, command: Array) -> Array:
        """Return `readings` in the command's turn, with NaN for each joint that is not plausible."""
        if self._has_continuous_joints:  # the supervisor counts a wheel's turns, and the hardware may not
            readings = readings.copy()
            readings[POSITION] = self._limits.in_nearest_turn(readings[POSITION], command[POSITION])
        if self._plausible_motion.holds(readings[:EFFORT]):
            return readings
        plausible = self._limits.plausible(readings[POSITION], readings[VELOCITY])
        return np.where(plausible, readings, math.nan)

    def _begin_estimate(self, now: float, command: Array, measured: Array) -> None:
        """Start the load estimate from the effort of the command's spring. Repeated until every joint is measured."""
        # Until a state comes, the first target serves for the position, and then each one with a spring.
        use_target = (command[KP] > 0) | np.isnan(self._assumed_position)
        self._assumed_position = np.where(use_target, command[POSITION], self._assumed_position)

        known = np.isfinite(measured)
        position = np.where(known, measured, self._assumed_position)
        spring_effort = command[KP] * (command[POSITION] - position)
        self.safe.begin(now, position, spring_effort)
        self._estimate_begun = bool(known.all())

    def _trip(self, now: float, last_command: Array, readings: Array, run_ended: bool) -> None:
        position = readings[POSITION]
        if run_ended and self._is_hold(last_command) and np.isfinite(position).all():
            # The supervisor was already holding. This load gives its very target again, so nothing moves.
            load = self._limits.hold_effort(last_command[POSITION], position)
        else:
            load = self.load()
        self.safe.stop_here(now, readings, load)
        self.tripped = True

    def _is_hold(self, command: Array) -> bool:
        has_safe_kp = np.array_equal(command[KP], self._limits.safe_kp)
        return has_safe_kp and not command[VELOCITY].any() and not command[EFFORT].any()
