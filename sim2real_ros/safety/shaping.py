"""What the motors are told in each activity: blend in, follow, ramp down, stay safe."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, nearest_turn, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.safe_state import SafeState
from sim2real_ros.safety.saturation import Envelope, Limit, saturate
from sim2real_ros.safety.screen import Screen

RETREAT_TIME = 0.1  # s: times the speed that a joint has just gained, how far its hold is taken back


def smoothstep(share: float) -> float:
    """From 0 to 1 with no speed at either end."""
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def _widened(envelope: Envelope, least: Array, most: Array) -> Envelope:
    lower = np.minimum(envelope.lower, least)
    upper = np.maximum(envelope.upper, most)
    return dataclasses.replace(envelope, lower=lower, upper=upper)


class Shaper:
    """Owns `applied`, and `flags`: the limits that acted on it.

    `readings` has rows of position, velocity and effort, with NaN for what cannot be trusted.
    """

    carried: ClassVar = {"applied": "applied", "in_shadow": "_in_shadow"}

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self.applied = new_command(len(limits.joints))
        self._target = self.applied[POSITION]
        self.flags = self._no_flags = np.zeros(len(limits.joints), dtype=np.int64)
        self._wraps = bool(limits.continuous.any())
        self._full = limits.powered  # the mode's envelope, before derating
        self._use(limits.powered)
        self._origin = self.applied.copy()  # of the blend or the ramp
        self._moved_at = 0.0
        # A shadow run stops a robot that is not ours, and must not erase the hold of an earlier run.
        self._hold = SafeState(limits)
        self._shadow_hold = SafeState(limits)
        self._in_shadow = False
        self._blocked = False  # a joint was, when this run began to stop

    def parts(self) -> dict[str, Any]:
        """The objects whose `carried` attributes outlive a run."""
        return {
            "shaper": self,
            "safe_state": self._hold,
            "effort_reports": self._hold.reports,
            "shadow_safe_state": self._shadow_hold,
            "shadow_effort_reports": self._shadow_hold.reports,
        }

    def begin(self, now: float, state: RobotState, mode: int) -> None:
        """Start from where the robot is. An arm that is still in our hold keeps its load, and so does not sag."""
        load = self._hold.load_in_force(state.readings)
        self._in_shadow = mode == Mode.SHADOW
        self._blocked = False
        self._safe.begin(now, state.position, load)
        self._start_from(now, self._limits.safe_command(state.position, load), mode)

    def derate(self, effort_scale: Array) -> None:
        effort = self._full.effort * effort_scale
        if not np.array_equal(effort, self._envelope.effort):
            self._use(dataclasses.replace(self._full, effort=effort))

    def observe(self, measured_at: float, readings: Array) -> None:
        """Note what the command in force has done to the robot."""
        self._safe.observe(measured_at, self.applied, readings)

    def wait(self, now: float, state: RobotState) -> None:
        """Armed, before the first request. A joint inside the margin keeps the target that carries its load."""
        envelope = self._envelope
        inside = (envelope.lower <= state.position) & (state.position <= envelope.upper)
        target = np.where(inside, self._origin[POSITION], envelope.lower)
        self._use(_widened(envelope, target, target))
        self._apply(now, state, self._origin)
        self._use(envelope)

    def follow(self, now: float, state: RobotState, request: Array, blend: float, late: bool) -> None:
        """Apply a finite request, `blend` of the way from the origin."""
        wanted = request.copy()
        if self._wraps:
            nearest = nearest_turn(request[POSITION], self._target)
            wanted[POSITION] = np.where(self._limits.continuous, nearest, request[POSITION])
        if blend < 1:
            wanted = self._blended(wanted, blend)
        if late:
            self._stand_still(wanted)
        self._apply(now, state, wanted)

    def aim_for_safety(self, now: float, readings: Array, faults: Collection[Fault]) -> None:
        """Fix where the robot is to stop. `faults` are those that stop it."""
        loads = self._safe.loads
        # A ramp eases a blocked joint, which an emergency in the middle of it would no longer find stalled.
        self._blocked = (
            self._blocked or loads.stalled or Fault.TRACKING in faults or Fault.PEAK_CURRENT in faults
        )
        load = loads.to_hold(self._blocked)
        # The effort that sped a joint up passes for a load, and would carry it on the way that it went.
        retreat = RETREAT_TIME * loads.speed_gained(readings[1])
        if Fault.ZONE in faults:
            readings = readings.copy()
            low = np.minimum(self._limits.lower, readings[0])
            high = np.maximum(self._limits.upper, readings[0])
            readings[0] = np.clip(readings[0] - retreat, low, high)
        elif Fault.RUNAWAY in faults:
            push = np.nan_to_num(self._limits.safe_kp * retreat)
            load = load - np.clip(push, np.minimum(load, 0), np.maximum(load, 0))
        self._safe.take(now, readings, load, loose=Fault.STALLED in faults)
        self._origin = self.applied.copy()
        self._origin[POSITION] = np.where(self.applied[KP] > 0, self._target, self._safe.wanted[POSITION])
        # The ramp must not push a joint that stopped outside the mode's margin back inside it.
        self._full = _widened(self._full, *self._safe.span())
        self._use(_widened(self._envelope, *self._safe.span()))

    def ramp(self, now: float, state: RobotState, share: float) -> None:
        """Apply the command that lies `share` of the way to the safe state."""
        wanted = self._faded(self._safe.wanted, state.position, smoothstep(share))
        # A target with no spring has stood idle, and its slew is no motion.
        self._target[:] = np.where(self.applied[KP] > 0, self._target, wanted[POSITION])
        self._apply(now, state, wanted)

    def stay_safe(self, now: float, readings: Array, lowering: NDArray[np.bool_] | None = None) -> None:
        """Apply the safe command, with no slew limit or derating: either could drop the robot."""
        self.applied[...] = self._safe.command(now, readings, lowering)
        self.flags = (self.applied[KD] < self._limits.safe_kd) * int(Limit.EFFORT)

    @property
    def _safe(self) -> SafeState:
        return self._shadow_hold if self._in_shadow else self._hold

    def _start_from(self, now: float, origin: Array, mode: int) -> None:
        self._full = self._limits.envelope(mode)
        self._use(self._full)
        self._origin = origin
        self.applied[...] = origin
        self._moved_at = now

    def _use(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._screen = Screen(envelope)

    def _blended(self, wanted: Array, blend: float) -> Array:
        envelope = self._envelope
        origin = self._origin.copy()
        if not self._limits.safe_kp.any():  # rising gains would let a standing robot sink first
            origin[KP:] = wanted[KP:]
        inside = np.clip(wanted[POSITION], envelope.lower, envelope.upper)
        target = np.where(envelope.overreach > 0, wanted[POSITION], inside)
        wanted[POSITION] = np.where(wanted[KP] > 0, target, origin[POSITION])
        return origin + smoothstep(blend) * (wanted - origin)

    def _stand_still(self, command: Array) -> None:
        """Keep the target, and a spring's feedforward. A held joint with no spring gets its load and damping."""
        command[POSITION] = self._target
        command[VELOCITY] = 0.0
        unsprung = (command[KP] == 0) & (self._limits.safe_kp > 0)
        command[KD] = np.where(unsprung & (command[KD] <= 0), self._limits.safe_kd, command[KD])
        by_effort = unsprung & (command[EFFORT] != 0)
        by_velocity = unsprung & ~by_effort
        load = self._safe.loads.mean
        command[EFFORT, by_effort] = load[by_effort]
        command[VELOCITY, by_velocity] = load[by_velocity] / command[KD, by_velocity]

    def _faded(self, safe: Array, position: Array, share: float) -> Array:
        """From the origin to `safe`. Into a hold the efforts fade, not the targets, so the load stays carried."""
        origin = self._origin
        faded = origin + share * (safe - origin)
        held = (safe[KP] > 0) & (faded[KP] > 0) & (faded[KD] > 0)
        spring = (1 - share) * origin[KP] * (origin[POSITION] - position)
        spring += share * safe[KP] * (safe[POSITION] - position)
        drag = (1 - share) * origin[KD] * origin[VELOCITY]
        faded[POSITION, held] = position[held] + spring[held] / faded[KP, held]
        faded[VELOCITY, held] = drag[held] / faded[KD, held]
        return faded

    def _apply(self, now: float, state: RobotState, wanted: Array) -> None:
        # A target may spend the slew of the time that it stood still, up to one policy period.
        dt = min(now - self._moved_at, self._limits.policy_period)
        flags = self._no_flags
        load = self._safe.loads.mean if self._limits.brakes_carry_load else None
        if not self._screen.passes(wanted, state.motion, self._target, dt, load):
            wanted, flags = self._saturate(wanted, state, dt, load)
        if wanted[POSITION].tobytes() != self._target.tobytes():
            self._moved_at = now
        self.applied[...] = wanted
        self.flags = flags

    def _saturate(
        self, wanted: Array, state: RobotState, dt: float, load: Array | None
    ) -> tuple[Array, NDArray[np.int64]]:
        return saturate(wanted, state.position, state.velocity, self._target, dt, self._envelope, load)
