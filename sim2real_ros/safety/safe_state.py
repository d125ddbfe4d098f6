"""The one rule for the safe state. The supervisor, the deadman and the backstop each run a copy of it."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.command import KP, POSITION, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.effort_reports import EffortReports
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.loads import STILL_SPEED, LoadEstimate

# Distances are in rad. A slide takes a tenth of each, in m: see `SafetyLimits.length_scale`.
IN_PLACE = 0.02  # how far a joint may be from its anchor before it counts as moved
LOWERING_SPEED = 0.1  # per second
REST_TIME = 0.2  # s of stillness after which a joint is at rest
BRAKING_TIME = 2.0  # s after the stop by which it is taken to have braked, at rest or not
RESISTING = 0.3  # of the spring's pull, which a motor under our command must report
AGREEMENT = 0.05  # of the effort limit
GLITCH_TIME = 0.1  # s for which a joint must stray before it counts as moved


class SafeState:
    """Legs damp. An arm is held at an anchor, with the target set off from it by the load over kp.

    Call `begin` when a run arms, `observe` while it has the motors, `take` when it stops, and `command`
    from then on. `readings` has rows of position, velocity and effort, with NaN for what cannot be trusted.
    """

    carried: ClassVar = {
        "anchor": "_anchor",
        "load": "_load",
        "guessed": "_guessed",
        "strayed_at": "_strayed_at",
        "moved_by_others": "_loose",
        "rested": "_rested",
        "braked": "_braked",
        "still_since": "_still_since",
        "taken_at": "_taken_at",
        "time": "_time",
    }

    def __init__(self, limits: SafetyLimits) -> None:
        count = len(limits.joints)
        self._limits = limits
        self._holds = bool(limits.safe_kp.any())
        self._in_place = IN_PLACE * limits.length_scale
        self.reports = EffortReports(limits.powered.effort)
        self._anchor = np.zeros(count)  # where each joint is held
        self._load = np.zeros(count)  # the effort that it has there
        self._strayed_at = np.zeros(count)  # when it was last in place, or resisting
        self._guessed = np.zeros(count, dtype=bool)  # the anchor was set without a position to trust
        self._loose = False  # someone else has moved the robot, and it has not come to rest
        self._rested = False  # it has come to rest since the stop
        self._braked = np.zeros(count, dtype=bool)
        self._still_since = np.zeros(count)
        self._taken_at = -math.inf
        self._time = -math.inf
        self.begin(0.0, self._anchor, self._load)

    def begin(self, now: float, position: Array, load: Array) -> None:
        """Forget the last run. `load` is what the joints are known to carry."""
        self.loads = LoadEstimate(self._limits, position, load)
        self._last_position = position.copy()
        self._last_target = position.copy()  # of the command in force at `_last_position`
        self._drift = np.zeros_like(position)  # how far the target has moved since
        self.reports.begin()
        self._observed_at = now

    def observe(self, measured_at: float, command: Array, readings: Array) -> None:
        """Note what `command`, which is in force, does to the robot. `measured_at` is when `readings` came."""
        position, velocity, reported = readings
        if not self._holds:
            np.copyto(self._last_position, position, where=np.isfinite(position))
            return
        asked = pd_effort(command, position, velocity)
        dt = measured_at - self._observed_at
        if not (dt > 0 and np.isfinite(asked).all()):
            # A moving joint with a spring goes where its target goes. Without one, the target means nothing.
            follows = (command[KP] > 0) & ~self.loads.still
            self._drift = np.where(follows, command[POSITION] - self._last_target, 0.0)
            return
        limit = self._limits.powered.effort
        asked = np.clip(asked, -limit, limit)
        # After a gap, one reading says nothing of what the motors gave meanwhile.
        if dt <= self._limits.settings.timeouts.state:
            self.loads.observe(dt, asked, position)
            self.reports.observe(dt, asked, reported)
        self._last_position[:] = position
        self._last_target[:] = command[POSITION]
        self._drift[:] = 0.0
        self._observed_at = measured_at

    def take(self, now: float, readings: Array, load: Array, loose: bool = False) -> None:
        """Stop where the robot is, and keep `load` on its joints. It is `loose` if another guard has it."""
        position = readings[0]
        self._guessed = ~np.isfinite(position)
        self._anchor = np.where(self._guessed, self._last_position + self._drift, position)
        self._load = np.where(self._limits.safe_kp > 0, load, 0.0)
        self.reports.conclude(load, readings[2])
        self._strayed_at[:] = now
        self._loose = loose
        self._rested = False
        self._braked[:] = False
        self._still_since[:] = now
        self._taken_at = now
        self._time = now

    @property
    def wanted(self) -> Array:
        """The safe command, before the effort limit."""
        return self._limits.safe_command(self._anchor, self._load)

    @property
    def load(self) -> Array:
        return self._load

    @property
    def carries_the_weight(self) -> bool:
        """Whether the motors are known to give what is asked, so that the robot would sink without it."""
        return self.reports.confirm(self.loads.mean)

    def span(self) -> tuple[Array, Array]:
        """The least and the greatest position of each joint's anchor and target."""
        target = self.wanted[POSITION]
        return np.minimum(self._anchor - self._in_place, target), np.maximum(
            self._anchor + self._in_place, target
        )

    def command(self, now: float, readings: Array, lowering: NDArray[np.bool_] | None = None) -> Array:
        """The safe command, within the powered effort limit. Joints that are `lowering` give way slowly."""
        if self._holds:
            self._follow(now, readings)
        if lowering is not None:
            self._lower(now - self._time, readings[0], lowering)
        self._time = now
        command = self.wanted
        limit = self._limits.powered.effort
        with np.errstate(all="ignore"):
            asked = np.abs(pd_effort(command, readings[0], readings[1]))
            # Unknown joints keep their gains: lowering them on a wrong reading would drop the robot.
            command[KP:] *= np.where(asked > limit, limit * (1 - 1e-9) / asked, 1.0)
        return command

    def load_in_force(self, readings: Array) -> Array:
        """What the joints carry under this hold. Zero if the robot is no longer in it."""
        position, velocity, reported = readings
        asked = pd_effort(self.wanted, position, velocity)
        agrees = np.abs(reported - self.reports.bias - asked) < AGREEMENT * self._limits.powered.effort
        in_place = (np.abs(position - self._anchor) <= self._in_place) & (not self._loose)
        damps = self._limits.safe_kp == 0  # such as a wheel, which may have rolled anywhere
        if self._taken_at == -math.inf or not (agrees | in_place | damps).all():
            return np.zeros_like(position)
        return self._needed(
            self._limits.safe_kp * (self.wanted[POSITION] - position), self.reports.trusted(reported)
        )

    def _follow(self, now: float, readings: Array) -> None:
        """Move the anchor to a joint that someone else has moved, so that the hold never pulls it back."""
        position, velocity, _ = readings
        reported = self.reports.trusted(readings[2])
        known = np.isfinite(position)
        braking = now - self._taken_at < BRAKING_TIME
        still = np.abs(velocity) < STILL_SPEED * self._limits.length_scale
        unwatched = now - self._time > REST_TIME  # as during a ramp
        self._still_since[~still | unwatched] = now
        at_rest = now - self._still_since >= REST_TIME
        self._braked |= at_rest | (not braking)
        self.reports.average(now - self._time, now - self._still_since.max(), reported)

        displaced = np.abs(position - self._anchor) > self._in_place
        strays = displaced & ~self._resists(position, velocity, reported)
        self._strayed_at[~strays] = now
        confirmed = (now - self._strayed_at > GLITCH_TIME) | self._loose
        moved_by_others = strays & self._braked & confirmed
        guessed_wrong = displaced & self._guessed & braking
        self._guessed &= ~known
        self._anchor = np.where(moved_by_others | guessed_wrong, position, self._anchor)
        if moved_by_others.any():
            self._loose = True
        elif (at_rest & known & ~strays).all() and (self._loose or not self._rested):
            self._settle(position)

    def _resists(self, position: Array, velocity: Array, reported: Array) -> NDArray[np.bool_]:
        """A weight or a hand meets the motor's resistance. Another controller, or a motor that is off, does not."""
        limit = self._limits.powered.effort
        pull = self._limits.safe_kp * (self._anchor - position)
        obeys = np.abs(reported - pd_effort(self.wanted, position, velocity)) < AGREEMENT * limit
        answers = (reported - self.reports.bias - self._load) * pull >= RESISTING * pull**2
        if not self.reports.weight_is_ours(self._load):  # then our own target moves the joint
            offset = self.wanted[POSITION] - self._anchor
            obeys |= np.abs(position - self._anchor - offset / 2) <= np.abs(offset) / 2 + self._in_place
        # With no report, only a joint that is further than its motor could allow must have been moved.
        return np.where(np.isnan(reported), np.abs(pull + self._load) <= limit, obeys | answers)

    def _settle(self, position: Array) -> None:
        """Anchor a robot that has come to rest. In our own hold that leaves the target as it is."""
        limits = self._limits
        reported = self.reports.at_rest
        if not self._loose:
            self._load = limits.safe_kp * (self.wanted[POSITION] - position)
        elif self.reports.weight_is_ours(self._load):
            # In its new pose it has another weight, which the motors report.
            weight = np.clip(reported - self.reports.bias, -limits.powered.effort, limits.powered.effort)
            self._load = np.where(np.isnan(reported), self._load, weight)
        else:
            self._load = self._needed(self._load, reported)
        self._anchor = position.copy()
        self.reports.bias = np.nan_to_num(reported - self._load)
        self._loose = False
        self._rested = True

    def _needed(self, load: Array, reported: Array) -> Array:
        """`load`, but none for a servo that is known to carry itself: that would only move it."""
        limits = self._limits
        idle = limits.servos & ~limits.grips & ~np.isnan(reported) & (not self.reports.weight_is_ours(load))
        return np.where(idle, 0.0, load)

    def _lower(self, dt: float, position: Array, lowering: NDArray[np.bool_]) -> None:
        """Walk the target toward the joint. It sinks at that pace, until something else takes its weight."""
        most = LOWERING_SPEED * self._limits.length_scale * max(dt, 0.0)
        stretch = self.wanted[POSITION] - position
        chosen = lowering & np.isfinite(position) & ~self._limits.grips
        self._anchor = np.where(chosen, self._anchor - np.clip(stretch, -most, most), self._anchor)
