"""A quick test that a request needs no limit, so that a healthy step skips `saturate`."""

from __future__ import annotations

import numpy as np

from sim2real_ros.robot.band import Band
from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.saturation import SAG_SHARE, Envelope

_MARGIN = 1 - 1e-9  # this arithmetic rounds differently from `saturate`'s, so it keeps clear of the edge


class Screen:
    """True only where `saturate` would return the request as it is."""

    def __init__(self, envelope: Envelope) -> None:
        e = envelope
        zero = np.zeros_like(envelope.lower)
        slew = e.slew * _MARGIN
        effort = e.effort * _MARGIN
        lower = e.lower + (1 - _MARGIN)
        upper = e.upper - (1 - _MARGIN)
        self._band = Band(
            np.array([e.lower, -e.velocity, -e.effort, zero, zero, -slew, -effort, *[lower] * 4]),
            np.array([e.upper, e.velocity, e.effort, e.kp, e.kd, slew, effort, *[upper] * 4]),
        )
        self._values = np.zeros_like(self._band.low)
        self._request = self._values[:5]
        self._targets, self._gains = self._request[POSITION : VELOCITY + 1], self._request[KP:]
        self._target, self._feedforward = self._request[POSITION], self._request[EFFORT]
        self._slew, self._effort, self._target_stop, self._stop = self._values[5:9]
        self._sagged, self._sagged_stop = self._values[9:]  # where a load would take the joint
        self._values[9:] = np.clip(0.0, lower, upper)  # no bar, until a load is given
        self._sag_per_effort = np.divide(SAG_SHARE, e.kp, out=zero.copy(), where=e.kp > 0)
        self._terms = np.zeros_like(self._targets)
        self._spring, self._damper = self._terms
        self._lead = 1 / (2 * e.deceleration)
        self._latency = zero + e.latency

    def passes(
        self, request: Array, motion: Array, previous: Array, dt: float, load: Array | None = None
    ) -> bool:
        """The arguments are `saturate`'s, with `motion` as position over velocity."""
        if not dt > 0:
            return False
        position = motion[0]
        velocity = motion[1]
        travel = self._stop
        self._request[...] = request
        np.subtract(self._target, previous, self._slew)
        np.divide(self._slew, dt, self._slew)
        np.subtract(self._targets, motion, self._terms)
        np.multiply(self._terms, self._gains, self._terms)
        np.add(self._spring, self._damper, self._effort)
        np.add(self._effort, self._feedforward, self._effort)
        np.absolute(velocity, travel)
        np.multiply(travel, self._lead, travel)
        np.add(travel, self._latency, travel)
        np.multiply(travel, velocity, travel)
        np.add(self._target, travel, self._target_stop)
        if load is not None:
            if not request[KP].all():  # a joint with no spring may need easing anywhere in its range
                return False
            sag = self._sag_per_effort * load
            np.subtract(self._target, sag, self._sagged)
            np.subtract(self._target_stop, sag, self._sagged_stop)
        np.add(position, travel, self._stop)
        return self._band.holds(self._values)
