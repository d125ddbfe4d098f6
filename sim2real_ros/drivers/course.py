"""Give a trajectory controller the smoothed targets ahead of time, with the way to rest after them.

The controller samples the course in its own loop, so our timer's jitter does not reach the robot. If no more
comes, it brakes within the limits by itself.

The targets are the control points of a cubic B-spline. Its derivatives are bounded by their differences, so it
keeps the limits at any rate of sampling. A controller's cubics through its positions and velocities are that spline.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sim2real_ros.drivers.smoothing import SmoothedTargets
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.smoothing import SPLINE_REACH, Smoother

TRANSIT = 0.002  # s that a message may take to reach the controller
_NANOSECONDS = 10**9


class Course(NamedTuple):
    """Evenly spaced points that begin in the past and end at rest. Arrays have shape (points, joints)."""

    stamp: int  # ns, of the first point
    spacing: int  # ns
    positions: Array
    velocities: Array


class PlannedTargets(SmoothedTargets):
    """Smoothed targets that each belong to a time on the stamps' clock, `lead` after their step.

    So a late call makes every step that it has missed. Those whose time has come are steps of braking, because
    that is what the controller has had to do.
    """

    def __init__(self, limits: SafetyLimits, stamp_now: Callable[[], float]) -> None:
        super().__init__(limits)
        period = self._smoothing.period
        self._stamp_now = stamp_now
        self._spacing = round(period * _NANOSECONDS)
        self._lead_steps = round(self._smoothing.lead / period)
        self._slack = (self._lead_steps - SPLINE_REACH) * period - TRANSIT  # s by which a step may be late
        self._past: deque[Array] = deque(maxlen=self._lead_steps + 2 * SPLINE_REACH)
        self._newest_stamp = 0  # ns, of the last of `_past`

    @property
    def at_rest(self) -> bool:
        """Return whether the whole course stands at the last command's targets."""
        return super().at_rest and self._stands()

    def course(self) -> Course:
        """Return the course as of the last step."""
        assert self.smoother is not None
        knots = np.vstack([*self._past, self.smoother.way_to_rest()])
        before = knots[:-2]
        middle = knots[1:-1]
        after = knots[2:]
        positions = middle + (before - 2 * middle + after) / 6
        velocities = (after - before) / (2 * self.smoother.period)
        stamp = self._newest_stamp - (len(self._past) - 2) * self._spacing
        return Course(stamp, self._spacing, positions, velocities)

    def _new_smoother(self, position: Array) -> Smoother:
        self._past.extend([position] * (self._past.maxlen or 0))
        self._due = -math.inf
        return super()._new_smoother(position)

    def _step(self, smoother: Smoother, now: float) -> None:
        while self.is_due(now):
            if now - self._due > self._slack and self._stands():  # so it may begin anew at any time
                self._due = now
                self._newest_stamp = round(self._stamp_now() * _NANOSECONDS)
                self._newest_stamp += (self._lead_steps - 1) * self._spacing
            smoother.step(braking=now - self._due > self._slack)
            self._past.append(smoother.position)
            self._newest_stamp += self._spacing
            self._due += smoother.period

    def _stands(self) -> bool:
        return all(np.array_equal(position, self._past[-1]) for position in self._past)
