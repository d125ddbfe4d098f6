"""Make the motors' command in each activity: blend in, follow, ramp down, stay safe."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import clip
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.limits import Postures, SafetyLimits
from sim2real_ros.safety.safe_state import SafeState
from sim2real_ros.safety.saturation import Envelope, Limit, clip_between_zero_and, saturate
from sim2real_ros.safety.screen import Screen

RETREAT_TIME = 0.1  # s. Times the speed that a joint has just gained, it is how far its hold is taken back.


def smoothstep(share: float) -> float:
    """Return 3s² − 2s³ for s = `share`, clipped to [0, 1]. It goes from 0 to 1 with no speed at either end."""
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def _widened(envelope: Envelope, least: Array, most: Array) -> Envelope:
    """Return `envelope`, with its range of positions widened to include `least` and `most`."""
    lower = np.minimum(envelope.lower, least)
    upper = np.maximum(envelope.upper, most)
    return dataclasses.replace(envelope, lower=lower, upper=upper)


def _with_gains(position: Array, effort: Array, kp: Array, kd: Array) -> Array:
    """Return the command with these gains that gives `effort` at `position`. With no spring it gives none."""
    command = new_command(len(position))
    command[POSITION] = position + np.divide(effort, kp, out=np.zeros_like(effort), where=kp > 0)
    command[KP] = kp
    command[KD] = kd
    return command


class Shaper:
    """Writes `applied`, the command for the motors, and `flags`, the `Limit`s that acted on each joint of it.

    A run calls `begin`, `wait` until its first request, and `follow`. Its stop calls `aim_for_safety` once,
    `ramp` unless it is an emergency, and `stay_safe` from then on. A posture calls `begin_posture` and `apply`.

    Commands have shape (5, joints). `readings` has shape (3, joints), with NaN for what cannot be trusted.
    """

    saved_fields: ClassVar = {"applied": "applied", "in_shadow": "_in_shadow"}

    def __init__(self, limits: SafetyLimits) -> None:
        count = len(limits.joints)
        self._limits = limits
        self._has_continuous_joints = bool(limits.continuous.any())
        self._no_flags = np.zeros(count, dtype=np.int64)

        self.applied = new_command(count)
        self.flags = self._no_flags
        self._target = self.applied[POSITION]  # a view, so it is always the target in force
        self._target_moved_at = 0.0
        self._origin = self.applied.copy()  # the command from which the blend or the ramp starts
        self._full_envelope = limits.powered  # the mode's, before derating
        self._set_envelope(limits.powered)

        # A shadow run stops a robot that is not ours, and must not erase the hold of an earlier run.
        self._hold = SafeState(limits)
        self._shadow_hold = SafeState(limits)
        self._in_shadow = False
        self._blocked = False  # a joint was blocked when this run began to stop

    def parts(self) -> dict[str, Any]:
        """Return the objects whose `saved_fields` outlive a run, by their keys in a log."""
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
        origin = self._limits.safe_command(state.position, load)
        self._start_from(now, origin, mode)

    def take_over(self, now: float, state: RobotState, mode: int) -> None:
        """Start from the command in force, which is a posture's or another policy's. The efforts do not jump."""
        limits = self._limits
        load = self._effort_in_force(state)
        self._blocked = False
        self._safe.begin(now, state.position, load)
        if limits.safe_kp.any():
            origin = limits.safe_command(state.position, load)
        else:
            origin = _with_gains(state.position, load, limits.powered.kp, limits.powered.kd)
        self._start_from(now, origin, mode)

    def begin_posture(self, now: float, state: RobotState, mode: int, postures: Postures) -> None:
        """Take the postures' gains, in the mode's envelope. The efforts do not jump."""
        load = self._effort_in_force(state)
        self._in_shadow = False
        self._safe.begin(now, state.position, load)
        self._start_from(now, _with_gains(state.position, load, postures.kp, postures.kd), mode)
        kp = np.maximum(self._full_envelope.kp, postures.kp)
        kd = np.maximum(self._full_envelope.kd, postures.kd)
        self._full_envelope = dataclasses.replace(self._full_envelope, kp=kp, kd=kd)
        self._set_envelope(self._full_envelope)

    def apply(self, now: float, state: RobotState, wanted: Array) -> None:
        """Apply a posture's command, within the envelope."""
        self._apply(now, state, wanted)

    def derate(self, effort_scale: Array) -> None:
        """Set each joint's effort limit to `effort_scale` times that of the mode's envelope."""
        effort = self._full_envelope.effort * effort_scale
        if effort.tobytes() != self._envelope.effort.tobytes():  # bytes compare faster than arrays
            self._set_envelope(dataclasses.replace(self._full_envelope, effort=effort))

    def observe(self, measured_at: float, readings: Array) -> None:
        """Record what the command in force has done to the robot, for the hold that will end the run."""
        self._safe.observe(measured_at, self.applied, readings)

    def wait(self, now: float, state: RobotState) -> None:
        """Apply the starting command, between arming and the first request.

        A joint inside the envelope keeps the target that carries its load, even if that target lies outside.
        """
        envelope = self._envelope
        joint_inside = (envelope.lower <= state.position) & (state.position <= envelope.upper)
        # For the other joints this is a point of the envelope, which widens nothing.
        allowed_target = np.where(joint_inside, self._origin[POSITION], envelope.lower)
        self._set_envelope(_widened(envelope, allowed_target, allowed_target))
        self._apply(now, state, self._origin)
        self._set_envelope(envelope)

    def follow(self, now: float, state: RobotState, request: Array, blend: float, late: bool) -> None:
        """Apply a finite request.

        `blend` goes from 0, for the starting command, to 1, for the request alone.
        If the request is `late`, the robot is told to stand still.
        """
        wanted = request.copy()
        if self._has_continuous_joints:
            wanted[POSITION] = self._limits.in_nearest_turn(request[POSITION], self._target)
        if blend < 1:
            wanted = self._blended(wanted, blend)
        if late:
            self._stand_still(wanted)
        self._apply(now, state, wanted)

    def aim_for_safety(self, now: float, readings: Array, faults: Collection[Fault]) -> None:
        """Fix where the robot is to stop, and the load that it keeps there. `faults` are those that stop it."""
        loads = self._safe.loads
        # It stays set: a ramp eases a blocked joint, so an emergency in the middle of it would not find it blocked.
        if loads.blocked or Fault.TRACKING in faults or Fault.PEAK_CURRENT in faults:
            self._blocked = True
        load = loads.effort_to_hold(self._blocked)

        # The effort that sped a joint up passes for a load, and would carry it on the way that it went.
        retreat = RETREAT_TIME * loads.speed_gained(readings[VELOCITY])
        too_close = Fault.ZONE in faults or Fault.COLLISION in faults
        if too_close:
            readings = self.moved_back(readings, retreat)
        elif Fault.RUNAWAY in faults:
            accelerating_effort = np.nan_to_num(self._limits.safe_kp * retreat)
            load = load - clip_between_zero_and(accelerating_effort, load)

        deadman_has_robot = Fault.STALLED in faults
        self._safe.stop_here(now, readings, load, moved_by_others=deadman_has_robot, retreats=too_close)
        self._prepare_ramp()

    def ramp(self, now: float, state: RobotState, share: float) -> None:
        """Apply the command that lies `share` of the way to the safe state, from 0 to 1."""
        wanted = self._faded(self._safe.wanted, state.position, smoothstep(share))
        # A target with no spring has had no effect, so it may jump: that is no motion for the slew limit to bound.
        # Nor is the jump of a smoothed one, which the driver bounds.
        is_bounded = (self.applied[KP] > 0) & ~self._limits.smoothed
        self._target[:] = np.where(is_bounded, self._target, wanted[POSITION])
        self._apply(now, state, wanted)

    def stay_safe(self, now: float, readings: Array, lowering: NDArray[np.bool_] | None = None) -> None:
        """Apply the safe command, with no slew limit or derating: either could drop the robot."""
        self.applied[...] = self._safe.command(now, readings, lowering)
        gains_lowered = self.applied[KD] < self._limits.safe_kd
        self.flags = np.where(gains_lowered, int(Limit.EFFORT), 0)

    def moved_back(self, readings: Array, retreat: Array) -> Array:
        """Return `readings` with each position taken back by `retreat`, but not out of the joint's range."""
        position = readings[POSITION]
        low = np.minimum(self._limits.lower, position)
        high = np.maximum(self._limits.upper, position)
        moved = readings.copy()
        moved[POSITION] = clip(position - retreat, low, high)
        return moved

    @property
    def _safe(self) -> SafeState:
        """Return the safe state of the present or last run."""
        return self._shadow_hold if self._in_shadow else self._hold

    def _effort_in_force(self, state: RobotState) -> Array:
        """Return the effort of the spring and the feedforward of the command in force."""
        return self.applied[KP] * (self._target - state.position) + self.applied[EFFORT]

    def _start_from(self, now: float, origin: Array, mode: int) -> None:
        self._full_envelope = self._limits.envelope(mode)
        self._set_envelope(self._full_envelope)
        self._origin = origin
        self.applied[...] = origin
        self._target_moved_at = now

    def _set_envelope(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._screen = Screen(envelope)

    def _blended(self, wanted: Array, blend: float) -> Array:
        """Return origin + smoothstep(blend) · (wanted − origin). This overwrites the target of `wanted`."""
        envelope = self._envelope
        origin = self._origin.copy()
        only_damps = not self._limits.safe_kp.any()
        if only_damps:  # take the policy's kp and kd at once: rising gains would let a standing robot sink
            origin[KP:] = wanted[KP:]

        may_pass_range = envelope.overreach > 0
        target_in_range = clip(wanted[POSITION], envelope.lower, envelope.upper)
        target = np.where(may_pass_range, wanted[POSITION], target_in_range)
        has_spring = wanted[KP] > 0
        wanted[POSITION] = np.where(has_spring, target, origin[POSITION])
        return origin + smoothstep(blend) * (wanted - origin)

    def _stand_still(self, command: Array) -> None:
        """Change `command` in place to keep the target in force, and ask for no speed.

        A joint with a spring keeps its feedforward. A held joint with no spring gets its load and some damping.
        """
        command[POSITION] = self._target
        command[VELOCITY] = 0.0

        held_without_spring = (command[KP] == 0) & (self._limits.safe_kp > 0)
        needs_damping = held_without_spring & (command[KD] <= 0)
        command[KD] = np.where(needs_damping, self._limits.safe_kd, command[KD])

        # The load goes by the row that the policy drives the joint with: the feedforward, or kd · velocity.
        load = self._safe.loads.mean
        by_effort = held_without_spring & (command[EFFORT] != 0)
        by_velocity = held_without_spring & ~by_effort
        command[EFFORT, by_effort] = load[by_effort]
        command[VELOCITY, by_velocity] = load[by_velocity] / command[KD, by_velocity]

    def _prepare_ramp(self) -> None:
        """Make the command in force the ramp's origin, and let the envelope reach the hold."""
        has_spring = self.applied[KP] > 0
        self._origin = self.applied.copy()
        fades = has_spring & ~self._limits.smoothed  # the driver makes a smoothed joint's ramp
        self._origin[POSITION] = np.where(fades, self._target, self._safe.wanted[POSITION])

        # The ramp must not push a joint that stopped outside the mode's margin back inside it.
        least, most = self._safe.span()
        self._full_envelope = _widened(self._full_envelope, least, most)
        self._set_envelope(_widened(self._envelope, least, most))

    def _faded(self, safe: Array, position: Array, share: float) -> Array:
        """Return the command that lies `share` of the way from the origin to `safe`.

        Each row fades linearly. For a held joint the efforts fade in place of the targets, so that the load stays
        carried: its targets are those at which the faded gains give the faded efforts.
        """
        origin = self._origin
        faded = origin + share * (safe - origin)

        origin_spring = (1 - share) * origin[KP] * (origin[POSITION] - position)
        safe_spring = share * safe[KP] * (safe[POSITION] - position)
        spring_effort = origin_spring + safe_spring
        velocity_effort = (1 - share) * origin[KD] * origin[VELOCITY]

        held = (safe[KP] > 0) & (faded[KP] > 0) & (faded[KD] > 0)
        faded[POSITION, held] = position[held] + spring_effort[held] / faded[KP, held]
        faded[VELOCITY, held] = velocity_effort[held] / faded[KD, held]
        return faded

    def _apply(self, now: float, state: RobotState, wanted: Array) -> None:
        """Bound `wanted` by the envelope, and write it to `applied`. Only `stay_safe` bypasses this."""
        # A target may use the slew of the time that it stood still, up to one policy period.
        dt = min(now - self._target_moved_at, self._limits.policy_period)
        load = self._safe.loads.mean if self._limits.brakes_carry_load else None
        if self._screen.passes(wanted, state.motion, self._target, dt, load):
            command = wanted
            flags = self._no_flags
        else:
            command, flags = self._saturate(wanted, state, dt, load)

        if command[POSITION].tobytes() != self._target.tobytes():
            self._target_moved_at = now
        self.applied[...] = command
        self.flags = flags

    def _saturate(
        self, wanted: Array, state: RobotState, dt: float, load: Array | None
    ) -> tuple[Array, NDArray[np.int64]]:
        """Call `saturate`. The replay of older logs overrides this."""
        return saturate(wanted, state.position, state.velocity, self._target, dt, self._envelope, load)
