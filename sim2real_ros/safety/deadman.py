"""A driver's own guard, for when the supervisor falls silent."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits


class Deadman:
    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self.timeout = limits.deadman_timeout
        self.release()

    def release(self) -> None:
        """Forget the last command: the motors are no longer ours."""
        self._command: Array | None = None
        self._time = -math.inf
        self.tripped = False

    def feed(self, command: Array, now: float) -> None:
        """A command that is not finite counts as silence."""
        if np.isfinite(command).all():
            self._command, self._time, self.tripped = command.copy(), now, False

    def command(self, now: float, position: Array) -> Array | None:
        """The last command while it is fresh, then the safe state. None before the first."""
        if self._command is not None and not self.tripped and not now - self._time <= self.timeout:
            held = np.where(np.isfinite(position), position, self._command[0])
            self._command, self.tripped = self._limits.safe_command(held), True
        return self._command
