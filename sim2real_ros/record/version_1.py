"""Replay a run log of format version 1 under the rules that it was made with. Nothing here drives a robot.

Those rules held a robot at its measured position, without the load that it carried, and let a target that lay
outside the envelope jump into it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.command import KP, POSITION, VELOCITY, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.saturation import Envelope, saturate
from sim2real_ros.safety.shaping import Shaper, smoothstep

_HOLD_AGREEMENT = 0.05  # of the effort limit
_KEYS = {
    "_time": "time",
    "_prepared": "prepared",
    "_warm": "warm",
    "_squares": "squares",
    "_elapsed": "elapsed",
    "_readings": "readings",
    "_since": "since",
    "_safe": "safe",
    "_measured": "measured",
}


def migrated_memory(memory: dict[str, Any]) -> dict[str, Any]:
    """Return the supervisor's saved state, under today's keys."""
    parts = {
        name: {_KEYS.get(key, key): value for key, value in part.items()} for name, part in memory.items()
    }
    parts["heat"]["overheated"] = False
    parts["shaper"]["holding"] = parts["supervisor"]["engaged"]
    return parts


class Version1Shaper(Shaper):
    """Shapes commands as the supervisor did that wrote version 1 logs."""

    saved_fields: ClassVar = {
        "applied": "applied",
        "safe": "_safe_command",
        "measured": "_measured",
        "holding": "_holding",
    }

    def __init__(self, limits: SafetyLimits) -> None:
        super().__init__(limits)
        self._safe_command = self.applied.copy()
        self._measured = self._target.copy()
        self._holding = False

    def parts(self) -> dict[str, Any]:
        """Return the parts that carry state into a run. These rules had no load estimate or safe state."""
        return {"shaper": self}

    def begin(self, now: float, state: RobotState, mode: int) -> None:
        """Start from the hold's target if the measured efforts agree with it, or else from the measured pose."""
        surprise = np.abs(pd_effort(self._safe_command, state.position, state.velocity) - state.effort)
        agrees = (self._limits.safe_kp > 0) & (
            surprise < _HOLD_AGREEMENT * self._limits.envelope(mode).effort
        )
        target = self._safe_command[POSITION] if self._holding and agrees.all() else state.position
        self._start_from(now, self._held_at(target), mode)

    def observe(self, measured_at: float, readings: Array) -> None:
        """Do nothing: these rules estimate no load."""

    def wait(self, now: float, state: RobotState) -> None:
        """Keep the starting command until the policy's first request."""
        self._apply(now, state, self._origin)

    def aim_for_safety(self, now: float, readings: Array, faults: Collection[Fault]) -> None:
        """Aim to hold the measured position, or the last known one if the reading is not finite."""
        position = readings[0]
        sprung = self.applied[KP] > 0
        last = np.where(sprung, self._target, self._measured)
        self._safe_command = self._held_at(position if np.isfinite(position).all() else last)
        self._origin = self.applied.copy()
        self._origin[POSITION] = np.where(sprung, self._target, self._safe_command[POSITION])

    def ramp(self, now: float, state: RobotState, share: float) -> None:
        """Apply the command that lies `share` of the way to the safe one."""
        wanted = self._origin + smoothstep(share) * (self._safe_command - self._origin)
        self._target[:] = np.where(self.applied[KP] > 0, self._target, wanted[POSITION])
        self._apply(now, state, wanted)

    def stay_safe(self, now: float, readings: Array, lowering: NDArray[np.bool_] | None = None) -> None:
        """Apply the safe command, saturated only if it would pass an effort limit."""
        safe = self._safe_command
        envelope = self._limits.powered
        position, velocity, _ = readings
        self.applied[...] = safe
        over = np.abs(pd_effort(safe, position, velocity)) > envelope.effort
        if np.isfinite(position).all() and over.any():
            self.applied[...] = saturate(safe, position, velocity, safe[POSITION], 0.0, envelope)[0]

    def _stand_still(self, command: Array) -> None:
        command[POSITION] = self._target
        command[VELOCITY] = 0.0

    def _held_at(self, position: Array) -> Array:
        envelope = self._limits.powered
        return self._limits.safe_command(np.clip(position, envelope.lower, envelope.upper))

    def _apply(self, now: float, state: RobotState, wanted: Array) -> None:
        super()._apply(now, state, wanted)
        self._measured[:] = state.position

    def _saturate(
        self, wanted: Array, state: RobotState, dt: float, load: Array | None
    ) -> tuple[Array, NDArray[np.int64]]:
        """A target that its slew cannot bring inside the envelope is put on its edge."""
        edge = np.clip(self._target, self._envelope.lower, self._envelope.upper)
        jumps = np.abs(edge - self._target) > self._envelope.slew * max(dt, 0.0)
        envelope: Envelope = dataclasses.replace(
            self._envelope, slew=np.where(jumps, 0.0, self._envelope.slew)
        )
        previous = np.where(jumps, edge, self._target)
        return saturate(wanted, state.position, state.velocity, previous, dt, envelope)
