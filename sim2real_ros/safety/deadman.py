"""A driver's own guard, for when the supervisor falls silent."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY, nearest_turn
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.safe_state import SafeState


class Deadman:
    """`readings` has rows of position, velocity and effort, with NaN for what cannot be trusted."""

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self._wraps = bool(limits.continuous.any())
        self.timeout = limits.deadman_timeout
        self.safe = SafeState(limits)
        self.release()

    def release(self) -> None:
        """Forget the last command: the motors are no longer ours."""
        self._command: Array | None = None
        self._time = -math.inf
        self._begun = False
        self._guess = np.full(len(self._limits.joints), math.nan)
        self.tripped = False

    def feed(self, command: Array, now: float) -> None:
        """Take the supervisor's command. One that is not finite counts as silence."""
        if not np.isfinite(command).all():
            return
        if self.tripped:
            self.release()
        self._command = command.copy()
        self._time = now

    def command(
        self, now: float, readings: Array, measured_at: float | None = None, resting: bool = False
    ) -> Array | None:
        """The last command while it is fresh, then the safe state. None before the first.

        `measured_at` is when `readings` came, if not now.
        `resting` says that the run is over, so that the last command is the supervisor's own safe state.
        """
        if self._command is None:
            return None
        readings = self._counted_in_turns(readings, self._command)
        readings = np.where(self._limits.plausible(readings[0], readings[1]), readings, math.nan)
        if not self.tripped:
            self._observe(now, now if measured_at is None else measured_at, self._command, readings)
            if now - self._time <= self.timeout:
                return self._command
            self._trip(now, self._command, readings, resting)
        self._command = self.safe.command(now, readings)
        return self._command

    def expire(self) -> None:
        """Go to the safe state at the next `command`, however fresh the last one is."""
        self._time = -math.inf

    def take_over(self, now: float, readings: Array, load: Array) -> None:
        """Put motors that were another process's in the safe state. `load` is what that one knew them to carry."""
        self.safe.begin(now, readings[0], load)
        self.safe.take(now, readings, load)
        self._command = self.safe.wanted
        self.tripped = True

    def load(self) -> Array:
        """What a hold would keep on each joint, if it began now."""
        loads = self.safe.loads
        return self.safe.load if self.tripped else loads.to_hold(loads.stalled)

    def _observe(self, now: float, measured_at: float, command: Array, readings: Array) -> None:
        if not self._begun:
            # Until a state comes, the first target serves for the position, and then each one with a spring.
            live = (command[KP] > 0) | np.isnan(self._guess)
            self._guess = np.where(live, command[POSITION], self._guess)
            known = np.isfinite(readings[0])
            position = np.where(known, readings[0], self._guess)
            self.safe.begin(now, position, command[KP] * (command[POSITION] - position))
            self._begun = bool(known.all())
        self.safe.observe(measured_at, command, readings)

    def _trip(self, now: float, last: Array, readings: Array, resting: bool) -> None:
        load = self.load()
        safe_kp = self._limits.safe_kp
        is_hold = np.array_equal(last[KP], safe_kp) and not last[VELOCITY : EFFORT + 1].any()
        if resting and is_hold and np.isfinite(readings[0]).all():  # keep its very target
            load = safe_kp * (last[POSITION] - readings[0])
        self.safe.take(now, readings, load)
        self.tripped = True

    def _counted_in_turns(self, readings: Array, command: Array) -> Array:
        """The supervisor counts a wheel's turns, and the hardware may not."""
        if not self._wraps:
            return readings
        counted = readings.copy()
        unwrapped = nearest_turn(readings[0], command[POSITION])
        counted[0] = np.where(self._limits.continuous, unwrapped, readings[0])
        return counted
