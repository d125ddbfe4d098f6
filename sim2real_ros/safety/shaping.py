"""What the motors are told in each activity: blend in, follow, ramp down, stay safe."""

from __future__ import annotations

import dataclasses

import numpy as np

from sim2real_ros.robot.command import KP, POSITION, VELOCITY, nearest_turn, new_command, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.saturation import saturate
from sim2real_ros.safety.screen import Screen

HOLD_AGREEMENT = 0.05  # of the effort limit


def smoothstep(share: float) -> float:
    """From 0 to 1 with no speed at either end."""
    share = min(share, 1.0)
    return share * share * (3 - 2 * share)


class Shaper:
    """Owns `applied`, and `flags`: the limits that acted on it."""

    carried = ("applied", "_safe", "_measured")

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self.applied = new_command(len(limits.joints))
        self._target = self.applied[POSITION]
        self.flags = self._no_flags = np.zeros(len(limits.joints), dtype=np.int64)
        self._continuous = bool(limits.continuous.any())
        self._envelope = self._full = limits.powered
        self._screen = Screen(self._envelope)
        self._origin = self.applied.copy()  # of the blend or the ramp
        self._safe = self.applied.copy()
        self._measured = self._target.copy()  # the last position that could be trusted
        self._moved_at = 0.0

    def begin(self, now: float, state: RobotState, mode: int, holding: bool) -> None:
        """Start from where the robot is. An arm that we already hold keeps its target, and so does not sag."""
        limits = self._limits
        self._envelope = self._full = limits.envelope(mode)
        self._screen = Screen(self._envelope)
        # Only if the motors report that hold's effort: on its brakes, an arm may be far from the target.
        surprise = np.abs(pd_effort(self._safe, state.position, state.velocity) - state.effort)
        held = holding and bool(
            np.all((limits.safe_kp > 0) & (surprise < HOLD_AGREEMENT * self._envelope.effort))
        )
        self._origin = limits.safe_command(np.where(held, self._safe[POSITION], state.position))
        self.applied[...] = self._origin
        self._measured[:], self._moved_at = state.position, now

    def derate(self, effort_scale: Array) -> None:
        effort = self._full.effort * effort_scale
        if not np.array_equal(effort, self._envelope.effort):
            self._envelope = dataclasses.replace(self._full, effort=effort)
            self._screen = Screen(self._envelope)

    def passes_untouched(self, now: float, state: RobotState, request: Array) -> bool:
        """Whether `request` needs no limit, which also shows that it is finite and no runaway."""
        return not self._continuous and self._screen.passes(
            request, state.motion, self._target, self._dt(now)
        )

    def take(self, now: float, state: RobotState, request: Array) -> None:
        """Apply a request that `passes_untouched`."""
        if request[POSITION].tobytes() != self._target.tobytes():
            self._moved_at = now
        self.applied[...], self.flags = request, self._no_flags
        self._measured[:] = state.position

    def follow(self, now: float, state: RobotState, request: Array, blend: float, late: bool) -> None:
        """Apply a finite request, `blend` of the way from the origin."""
        wanted = request.copy()
        wanted[POSITION] = np.where(
            self._limits.continuous, nearest_turn(request[POSITION], self._target), request[POSITION]
        )
        if blend < 1:
            origin = self._origin.copy()
            if not self._limits.safe_kp.any():  # rising gains would let a standing robot sink first
                origin[KP:] = wanted[KP:]
            inside = np.clip(wanted[POSITION], self._envelope.lower, self._envelope.upper)
            wanted[POSITION] = np.where(wanted[KP] > 0, inside, origin[POSITION])
            wanted = origin + smoothstep(blend) * (wanted - origin)
        if late:  # stand still. Feedforward stays, since it may be what carries the load.
            wanted[POSITION], wanted[VELOCITY] = self._target, 0.0
        self._saturated(now, state, wanted)

    def wait(self, now: float, state: RobotState) -> None:
        """Armed, before the first request."""
        self._saturated(now, state, self._origin)

    def aim_for_safety(self, state: RobotState, trusted: bool) -> None:
        """Fix the safe command. Without a position to trust, the last target is the best guess."""
        last = np.where(self.applied[KP] > 0, self._target, self._measured)
        self._safe = self._limits.safe_command(state.position if trusted else last)
        self._origin = self.applied.copy()
        self._origin[POSITION] = np.where(self.applied[KP] > 0, self._target, self._safe[POSITION])

    def ramp(self, now: float, state: RobotState, share: float) -> None:
        wanted = self._origin + smoothstep(share) * (self._safe - self._origin)
        self._target[:] = np.where(self.applied[KP] > 0, self._target, wanted[POSITION])
        self._saturated(now, state, wanted)

    def stay_safe(self, state: RobotState, trusted: bool) -> None:
        """The safe command, with no slew limit or derating: either could drop the robot."""
        self.applied[...], self.flags = self._safe, self._no_flags
        envelope = self._limits.powered
        if (
            trusted
            and (np.abs(pd_effort(self._safe, state.position, state.velocity)) > envelope.effort).any()
        ):
            self.applied[...], self.flags = saturate(
                self._safe, state.position, state.velocity, self._safe[POSITION], 0.0, envelope
            )

    def _dt(self, now: float) -> float:
        """A target may spend the slew of the time that it stood still, up to one policy period."""
        return min(now - self._moved_at, self._limits.policy_period)

    def _saturated(self, now: float, state: RobotState, wanted: Array) -> None:
        flags = self._no_flags
        if not self._screen.passes(wanted, state.motion, self._target, self._dt(now)):
            wanted, flags = saturate(
                wanted, state.position, state.velocity, self._target, self._dt(now), self._envelope
            )
        self.take(now, state, wanted)
        self.flags = flags
