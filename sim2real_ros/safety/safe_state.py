"""The one rule for the safe state. The supervisor, the deadman and the backstop each run a copy of it."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import all_finite, clip
from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.effort_reports import EffortReports
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.loads import STILL_SPEED, LoadEstimate
from sim2real_ros.safety.saturation import JUST_INSIDE, clip_between_zero_and
from sim2real_ros.safety.smoothing import Smoothing

# Distances are in rad. A slide takes a tenth of each, in m: see `SafetyLimits.length_scale`.
IN_PLACE = 0.02  # how far a joint may be from its anchor before it counts as displaced
LOWERING_SPEED = 0.1  # per second, at which an overheated joint gives way
REST_TIME = 0.2  # s of stillness after which a joint is at rest
BRAKING_TIME = 2.0  # s after the stop by which a joint is taken to have braked, at rest or not
RESISTING = 0.3  # of the spring's pull, which a motor under our command must report
AGREEMENT = 0.05  # of the effort limit, within which a reported effort agrees with the asked one
GLITCH_TIME = 0.1  # s for which a joint must stray before it counts as moved
STIFF_PLAY = 0.004  # a stiff servo that stands further from its target presses on something
# A stiff servo that stands further from its hold has been moved. One that only sags is not followed down.
STIFF_GIVE = 0.1


class SafeState:
    """Makes the command for a robot that has stopped. Legs damp, and an arm holds.

    A held joint has an anchor, where it should stand, and a load, the effort that it needs there. Its target is
    anchor + load / safe_kp, so that it neither sags nor jumps when the hold begins.

    A joint strays when it is away from its anchor and its motor does not resist. Then someone else has moved it,
    and the anchor follows, so that the hold never pulls it back.

    Call `begin` when a run arms, `observe` while it has the motors, `stop_here` when it stops, and `command`
    from then on. `readings` has shape (3, joints), with NaN for what cannot be trusted. Times are in s.
    """

    saved_fields: ClassVar = {
        "anchor": "_anchor",
        "load": "_load",
        "guessed": "_anchor_guessed",
        "strayed_at": "_strayed_at",
        "moved_by_others": "_moved_by_others",
        "rested": "_rested",
        "braked": "_braked",
        "still_since": "_still_since",
        "taken_at": "_stopped_at",
        "time": "_commanded_at",
    }

    def __init__(self, limits: SafetyLimits) -> None:
        count = len(limits.joints)
        self._limits = limits
        self._holds = bool(limits.safe_kp.any())  # False if every joint only damps
        self._in_place = IN_PLACE * limits.length_scale
        self.reports = EffortReports(limits.powered.effort)

        # For each joint.
        self._anchor = np.zeros(count)
        self._load = np.zeros(count)
        self._anchor_guessed = np.zeros(count, dtype=bool)  # it was set without a position to trust
        self._braked = np.zeros(count, dtype=bool)  # the motion that it had at the stop is over
        self._strayed_at = np.zeros(count)  # when it was last in place, or resisting
        self._still_since = np.zeros(count)

        # For the whole robot.
        self._moved_by_others = False  # and it has not come to rest since
        self._rested = False  # it has come to rest since the stop
        self._stopped_at = -math.inf
        self._commanded_at = -math.inf
        self.begin(0.0, self._anchor, self._load)

    def begin(self, now: float, position: Array, load: Array) -> None:
        """Forget the last run. `load` is what the joints are known to carry."""
        self.loads = LoadEstimate(self._limits, position, load)
        self.reports.begin()
        self._observed_at = now
        # These three give the anchor of a joint that has no reading at the stop.
        self._last_position = position.copy()
        self._last_target = position.copy()  # of the command in force at `_last_position`
        self._target_drift = np.zeros_like(position)  # how far the target has moved since

    def observe(self, measured_at: float, command: Array, readings: Array) -> None:
        """Record what `command`, which is in force, does to the robot. `measured_at` is when `readings` came."""
        position = readings[POSITION]
        if not self._holds:
            if not all_finite(position):
                position = np.where(np.isfinite(position), position, self._last_position)
            self._last_position[...] = position
            return

        asked = pd_effort(command, position, readings[VELOCITY])
        dt = measured_at - self._observed_at
        is_new_measurement = dt > 0 and all_finite(asked)
        if not is_new_measurement:
            # A moving joint with a spring goes where its target goes. Without one, the target means nothing.
            follows_target = (command[KP] > 0) & ~self.loads.still
            self._target_drift = np.where(follows_target, command[POSITION] - self._last_target, 0.0)
            return

        # After a gap, one reading says nothing of what the motors gave meanwhile.
        if dt <= self._limits.settings.timeouts.state:
            limit = self._limits.powered.effort
            asked = clip(asked, -limit, limit)
            self.loads.observe(dt, asked, position)
            self.reports.observe(dt, asked, readings[EFFORT])
        self._last_position[:] = position
        self._last_target[:] = command[POSITION]
        self._target_drift[:] = 0.0
        self._observed_at = measured_at

    def stop_here(
        self, now: float, readings: Array, load: Array, moved_by_others: bool = False, retreats: bool = False
    ) -> None:
        """Anchor the robot where it is, and keep `load` on its joints.

        Pass `moved_by_others` if another guard, such as the driver's deadman, has the robot.
        A smoothed joint is anchored where it can come to rest, so that it need not come back, unless it `retreats`.
        """
        position = readings[POSITION]
        guessed_position = self._last_position + self._target_drift
        self._anchor_guessed = ~np.isfinite(position)
        self._anchor = np.where(self._anchor_guessed, guessed_position, position)
        self._load = np.where(self._limits.safe_kp > 0, load, 0.0)
        self._load = np.where(self._limits.stiff, self._stiff_load(retreats), self._load)
        if self._limits.smoothing is not None and not retreats:
            self._anchor = self._anchor + self._braking_travel(readings[VELOCITY], self._limits.smoothing)
        self.reports.judge_run(load, readings[EFFORT])

        self._braked[:] = False
        self._strayed_at[:] = now
        self._still_since[:] = now
        self._moved_by_others = moved_by_others
        self._rested = False
        self._stopped_at = now
        self._commanded_at = now

    @property
    def wanted(self) -> Array:
        """Return the safe command before the effort limit, with shape (5, joints)."""
        return self._limits.safe_command(self._anchor, self._load)

    @property
    def load(self) -> Array:
        """Return the effort that the hold keeps on each joint at its anchor, in N·m or N."""
        return self._load

    @property
    def carries_the_weight(self) -> bool:
        """Return whether the motors are known to give what is asked, so that the robot would sink without it."""
        return self.reports.run_carries_weight(self.loads.mean)

    def span(self) -> tuple[Array, Array]:
        """Return the least and the greatest position that covers each joint's anchor and its target."""
        target = self.wanted[POSITION]
        least = np.minimum(self._anchor - self._in_place, target)
        greatest = np.maximum(self._anchor + self._in_place, target)
        return least, greatest

    def command(self, now: float, readings: Array, lowering: NDArray[np.bool_] | None = None) -> Array:
        """Return the safe command, within the powered effort limit. Joints that are `lowering` give way slowly."""
        if self._holds:
            self._update_anchor(now, readings)
        if lowering is not None:
            self._lower(now - self._commanded_at, readings[POSITION], lowering)
        self._commanded_at = now

        command = self.wanted
        limit = self._limits.powered.law_effort
        with np.errstate(all="ignore"):
            asked = np.abs(pd_effort(command, readings[POSITION], readings[VELOCITY]))
            # A joint that reads NaN keeps its gains: lowering them on a wrong reading would drop the robot.
            gain_scale = np.where(asked > limit, limit * JUST_INSIDE / asked, 1.0)
            command[KP:] *= gain_scale  # kp and kd
        return command

    def load_in_force(self, readings: Array) -> Array:
        """Return what the joints carry under this hold, in N·m or N. Return zeros if the robot is not in it."""
        position, velocity, reported = readings
        never_stopped = self._stopped_at == -math.inf
        if never_stopped or not self._is_in_hold(position, velocity, reported):
            return np.zeros_like(position)
        load = self._limits.hold_effort(self.wanted[POSITION], position)
        return self._without_self_carrying_servos(load, self.reports.trusted(reported))

    def _stiff_load(self, retreats: bool) -> Array:
        """Return the load with which a stiff servo that stands keeps its target, if that is near or it is a grip.

        Such a servo's effort is unknown. Its load only stands for the distance from the anchor to the target.
        If the robot `retreats`, that target is what led it too close, so only a grip keeps it.
        """
        limits = self._limits
        offset = self._last_target - self._anchor
        is_near = (np.abs(offset) <= STIFF_PLAY * limits.length_scale) & (not retreats)
        keeps_target = self.loads.still & (is_near | limits.grips)
        return np.where(keeps_target, limits.safe_kp * offset, 0.0)

    def _braking_travel(self, velocity: Array, smoothing: Smoothing) -> Array:
        """Return how far each smoothed joint goes from the anchor until it rests. It does not pass its last target."""
        limits = self._limits
        velocity = np.where(smoothing.joints & ~self.loads.still, np.nan_to_num(velocity), 0.0)
        delay = np.maximum(limits.powered.latency - limits.command_period, 0.0)
        travel = velocity * (delay + np.abs(velocity) / (2 * smoothing.acceleration))
        travel = clip_between_zero_and(travel, self._last_target - self._anchor)
        return np.where(smoothing.joints, travel, 0.0)

    def _is_in_hold(self, position: Array, velocity: Array, reported: Array) -> bool:
        """Return whether every held joint still gives the hold's effort, or still stands at its anchor."""
        asked = pd_effort(self.wanted, position, velocity)
        effort_error = np.abs(reported - self.reports.bias - asked)
        effort_agrees = (effort_error < AGREEMENT * self._limits.powered.effort) & ~self._limits.stiff
        at_anchor = np.abs(position - self._anchor) <= self._in_place
        left_in_place = at_anchor & (not self._moved_by_others)
        only_damps = self._limits.safe_kp == 0  # such as a wheel, which may have rolled anywhere
        return bool((effort_agrees | left_in_place | only_damps).all())

    def _update_anchor(self, now: float, readings: Array) -> None:
        """Move the anchor to a joint that someone else has moved, and settle a robot that has come to rest."""
        position = readings[POSITION]
        velocity = readings[VELOCITY]
        reported = self.reports.trusted(readings[EFFORT])
        known = np.isfinite(position)
        dt = now - self._commanded_at

        # Which joints are at rest, and which have finished braking?
        still = np.abs(velocity) < STILL_SPEED * self._limits.length_scale
        unwatched = dt > REST_TIME  # as during a ramp
        self._still_since[~still | unwatched] = now
        at_rest = now - self._still_since >= REST_TIME
        may_be_braking = now - self._stopped_at < BRAKING_TIME
        self._braked |= at_rest | (not may_be_braking)
        robot_still_for = now - self._still_since.max()
        self.reports.average_at_rest(dt, robot_still_for, reported)

        # Which has someone else moved?
        displaced = np.abs(position - self._anchor) > self._in_place
        strays = displaced & ~self._resists(position, velocity, reported)
        self._strayed_at[~strays] = now
        no_glitch = (now - self._strayed_at > GLITCH_TIME) | self._moved_by_others
        moved = strays & self._braked & no_glitch

        # A guessed anchor gives way to the first reading, if that comes soon after the stop.
        guessed_wrong = displaced & self._anchor_guessed & may_be_braking
        self._anchor_guessed &= ~known

        self._anchor = np.where(moved | guessed_wrong, position, self._anchor)
        needs_settling = self._moved_by_others or not self._rested
        if moved.any():
            self._moved_by_others = True
        elif needs_settling and (at_rest & known & ~strays).all():
            self._settle(position)

    def _resists(self, position: Array, velocity: Array, reported: Array) -> NDArray[np.bool_]:
        """Return which motors work against their displacement from the anchor.

        A weight or a hand meets the motor's resistance. Another controller, or a motor that is off, does not.
        """
        limit = self._limits.powered.effort
        command = self.wanted

        # Either the motor reports just what the hold asks of it...
        asked = pd_effort(command, position, velocity)
        obeys = np.abs(reported - asked) < AGREEMENT * limit
        if not self.reports.hold_carries_weight(self._load):
            # The hardware carries itself, so our own target moves the joint. Anywhere on the way there will do.
            half_offset = (command[POSITION] - self._anchor) / 2
            from_midpoint = np.abs(position - self._anchor - half_offset)
            obeys |= from_midpoint <= np.abs(half_offset) + self._in_place

        # ...or its effort has changed toward the anchor, by a fair share of the spring's pull.
        pull = self._limits.hold_effort(self._anchor, position)
        effort_change = reported - self.reports.bias - self._load
        pulls_back = effort_change * pull >= RESISTING * pull**2

        # With no report, only a joint that is further than its motor could allow must have been moved.
        within_motor_strength = np.abs(pull + self._load) <= limit
        resists = np.where(np.isnan(reported), within_motor_strength, obeys | pulls_back)

        # A stiff servo's effort says nothing.
        near_target = np.abs(command[POSITION] - position) <= STIFF_GIVE * self._limits.length_scale
        return np.where(self._limits.stiff, near_target, resists)

    def _settle(self, position: Array) -> None:
        """Anchor a robot where it has come to rest, with the load that it has there."""
        reported = self.reports.at_rest
        if not self._moved_by_others:
            # It rests in our own hold. This load leaves the target as it is.
            self._load = self._limits.hold_effort(self.wanted[POSITION], position)
        elif self.reports.hold_carries_weight(self._load):
            # In its new pose it has another weight, which the motors report.
            limit = self._limits.powered.effort
            weight = np.clip(reported - self.reports.bias, -limit, limit)
            self._load = np.where(np.isnan(reported), self._load, weight)
        else:
            self._load = self._without_self_carrying_servos(self._load, reported)
        if self._moved_by_others:
            self._load = np.where(self._limits.stiff & ~self._limits.grips, 0.0, self._load)
        self._anchor = position.copy()
        self.reports.bias = np.nan_to_num(reported - self._load)
        self._moved_by_others = False
        self._rested = True

    def _without_self_carrying_servos(self, load: Array, reported: Array) -> Array:
        """Return `load`, with zero for a servo that is known to carry itself: a load would only move it."""
        if self.reports.hold_carries_weight(load):
            return load
        has_report = ~np.isnan(reported)
        # A stiff servo's load is the offset of the target that it already has, so that stays too.
        carries_itself = self._limits.servos & ~self._limits.grips & ~self._limits.stiff & has_report
        return np.where(carries_itself, 0.0, load)

    def _lower(self, dt: float, position: Array, lowering: NDArray[np.bool_]) -> None:
        """Move the target slowly toward the joint. It sinks at that pace, until something else takes its weight."""
        longest_step = LOWERING_SPEED * self._limits.length_scale * max(dt, 0.0)
        deflection = self.wanted[POSITION] - position
        step = np.clip(deflection, -longest_step, longest_step)
        gives_way = lowering & np.isfinite(position) & ~self._limits.grips
        self._anchor = np.where(gives_way, self._anchor - step, self._anchor)
