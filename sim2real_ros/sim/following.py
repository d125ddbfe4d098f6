"""Find the joints that cannot follow their targets.

An error alone shows nothing: a policy with soft gains aims far past where it wants a joint, to carry a load. A
joint counts only if it stands still off its target, and something other than an ordinary load holds it there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.deployment.joint_roles import Mask, find_grips, find_named_grips
from sim2real_ros.robot.command import KD, KP, POSITION, VELOCITY, nearest_turn
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.saturation import Limit
from sim2real_ros.sim.flaws import Flaw, Hindrance
from sim2real_ros.sim.lockstep import Lockstep

SAMPLE_PERIOD = 0.05  # s
STALL_TIME = 0.5  # s off its target and standing still
# These three are in rad. For a slide, a tenth of each is in m.
OFF_TARGET = 0.05
STILL = 0.015
SAGGING = 0.3
CREEP = 0.1  # of its error: a joint that moves less in `STALL_TIME` also stands still
JAMMED = 0.25  # of its error: a joint that never moved further than this did not follow at all
_AT_LIMIT = 0.95  # of the effort limit
_CONTACTS = (Hindrance.OWN_LINK, Hindrance.SCENE)


@dataclass(frozen=True)
class _Stall:
    error: float
    text: str
    kind: Hindrance | None  # None for the effort limit
    can_jam: bool


class FollowingWatch:
    """Compares each joint with what the policy asks of it, before the supervisor's limits."""

    def __init__(self, loop: Lockstep) -> None:
        deployment = loop.deployment
        self._loop = loop
        self._deployment = deployment
        self._physics = loop.robot.physics
        self._slides = np.array(
            [deployment.robot.joints[name].kind == "prismatic" for name in deployment.joints]
        )
        self._scale = np.where(self._slides, 0.1, 1.0)
        where = deployment.where / "safety.safe_state.grip"
        self._named_grips = find_named_grips(deployment.settings, where)
        self._possible_grips = find_grips(deployment.settings, deployment.robot, where)
        self._start = self._physics.position.copy()
        self._travel = np.zeros_like(self._start)  # the furthest from the start
        self._anchor = self._start.copy()  # where each joint has stood still
        self._stalled_for = np.zeros_like(self._start)
        self._is_off = np.zeros(len(self._start), dtype=bool)
        self._envelope = deployment.limits.envelope(loop.mode)
        self._stalls: dict[int, _Stall] = {}

    def sample(self, elapsed: float) -> None:
        """Take note of the present state, `elapsed` seconds after the last."""
        position = self._physics.position
        np.maximum(self._travel, np.abs(position - self._start), out=self._travel)
        error = self._error()
        self._is_off = np.abs(error) > OFF_TARGET * self._scale
        creep = np.maximum(STILL * self._scale, CREEP * np.abs(error))
        moved = np.abs(position - self._anchor) > creep
        self._anchor[moved] = position[moved]
        # A joint that swings with its motor at the limit is as helpless as one that stands still.
        self._stalled_for[moved & ~self._at_effort_limit()] = 0.0
        self._stalled_for += elapsed * self._is_off
        for index in np.flatnonzero(self._is_off & (self._stalled_for >= STALL_TIME)).tolist():
            self._stalled_for[index] = 0.0
            if stall := self._explain(index, float(error[index])):
                self._stalls[index] = stall

    def findings(self) -> list[Flaw]:
        """Return a flaw for each joint that could not follow. One that was jammed throughout disqualifies."""
        found = []
        for index, stall in sorted(self._stalls.items()):
            stuck = bool(self._travel[index] < JAMMED * abs(stall.error))
            if self._is_expected(index, stall, stuck):
                continue
            unit = "m" if self._slides[index] else "rad"
            name = self._deployment.joints[index]
            verb = "does not move, and stays" if stuck else "stays"
            distance = f"{abs(stall.error):.3g} {unit}"
            text = f"{name} cannot follow its target: it {verb} {distance} away, because {stall.text}."
            found.append(Flaw(text, disqualifies=stuck and stall.can_jam))
        return found

    def _error(self) -> Array:
        """Return how far each joint is from its target. A velocity counts by the way it covers in `STALL_TIME`."""
        runner = self._loop.policy.runner
        position = self._physics.position
        if not runner.inferred:
            return np.zeros_like(position)
        request = runner.request
        target = request[POSITION]
        target = np.where(self._deployment.limits.continuous, nearest_turn(target, position), target)
        by_velocity = np.where(request[KD] > 0, request[VELOCITY] * STALL_TIME, 0.0)
        return np.where(request[KP] > 0, target - position, by_velocity)

    def _at_effort_limit(self) -> Mask:
        """Return the joints whose effort the supervisor or the motor itself holds down."""
        by_motor = np.abs(self._loop.robot.actuators.effort) >= _AT_LIMIT * self._envelope.effort
        return np.asarray(by_motor | (self._loop.supervisor.shaper.flags & int(Limit.EFFORT) != 0))

    def _explain(self, index: int, error: float) -> _Stall | None:
        """Return why a joint stands still, or None if it only carries a load."""
        envelope = self._envelope
        effort = float(self._loop.robot.actuators.effort[index])
        end = envelope.upper[index] if error > 0 else envelope.lower[index]
        room = (end - self._physics.position[index]) * np.sign(error)
        if room < OFF_TARGET * self._scale[index]:
            return _Stall(
                error, f"its range ends at {end:.3g}, at or before its joint stop", Hindrance.STOP, False
            )
        resistance = self._physics.resistance(index, effort)
        kind = resistance.kind if resistance else None
        if kind is Hindrance.OBJECT:
            return None
        if resistance is not None and kind is not Hindrance.LOAD:
            return _Stall(error, resistance.text, kind, kind is not Hindrance.SCENE)  # a task may press on it
        if self._at_effort_limit()[index]:
            return _Stall(error, f"it is at its effort limit of {envelope.effort[index]:.3g}", None, True)
        if resistance is None:
            return _Stall(error, "of something that this simulator cannot tell", Hindrance.CONSTRAINT, False)
        if abs(error) > SAGGING * self._scale[index]:
            return _Stall(error, f"{resistance.text}, for which its kp is too low", kind, False)
        return None

    def _is_expected(self, index: int, stall: _Stall, stuck: bool) -> bool:
        """Return whether a healthy robot stalls like this: a grip that holds, or a walker that leans on something."""
        if stall.kind is Hindrance.FRICTION:
            is_small = abs(stall.error) < 2 * OFF_TARGET * self._scale[index]
            return bool(self._deployment.robot.floating and is_small)
        if stall.kind is None and not self._is_off[index]:  # it was only gathering speed
            return True
        if self._named_grips[index]:
            return not stuck or stall.kind is not None
        if self._deployment.robot.floating:
            return not (stuck and stall.kind in (Hindrance.OWN_LINK, None))
        if stall.kind in (Hindrance.CONSTRAINT, Hindrance.SPRING):  # either may be an ordinary load
            return not stuck
        return bool(self._possible_grips[index] and stall.kind in _CONTACTS and not stuck)
