"""A quick test that a request needs no limit, so that a healthy step skips `saturate`."""

from __future__ import annotations

import numpy as np

from sim2real_ros.robot.band import Band
from sim2real_ros.robot.command import EFFORT, KP, POSITION, ROWS, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.saturation import JUST_INSIDE, ROUNDING, SAG_SHARE, Envelope


class Screen:
    """Passes only a request that `saturate` would return as it is.

    Everything that `saturate` bounds is a row of one table, which one comparison checks. The table is filled
    in place, so the NumPy calls below write to their last argument.
    """

    def __init__(self, envelope: Envelope) -> None:
        # This arithmetic rounds differently from `saturate`'s, so what is computed keeps clear of the edge.
        slew = envelope.slew * JUST_INSIDE
        effort = envelope.law_effort * JUST_INSIDE
        lower = envelope.lower + ROUNDING
        upper = envelope.upper - ROUNDING
        zero = np.zeros_like(envelope.lower)
        bounds = [
            # The request's own rows.
            (envelope.lower, envelope.upper),
            (-envelope.velocity, envelope.velocity),
            (-envelope.effort, envelope.effort),
            (zero, envelope.kp),
            (zero, envelope.kd),
            # The rows that are computed, in the order in which they are named below.
            (-slew, slew),
            (-effort, effort),
            (lower, upper),
            (lower, upper),
            (lower, upper),
            (lower, upper),
        ]
        lows = np.array([low for low, _ in bounds])
        highs = np.array([high for _, high in bounds])
        self._band = Band(lows, highs)
        self._table = self._band.values

        # Views into the table.
        self._request = self._table[: len(ROWS)]
        self._target = self._request[POSITION]
        self._feedforward = self._request[EFFORT]
        self._targets = self._request[POSITION : VELOCITY + 1]
        self._gains = self._request[KP:]
        self._kp = self._request[KP]
        (
            self._slew,  # how fast the target moves
            self._effort,  # of the whole PD law
            self._target_stop,  # the target, plus the stopping distance
            self._joint_stop,  # the position, plus the stopping distance
            self._sagged_target,  # where a load would take the joint
            self._sagged_stop,  # the same, plus the stopping distance
        ) = self._table[len(ROWS) :]
        # Until a load is given, these two rows must bar nothing.
        inside_range = np.clip(zero, lower, upper)
        self._sagged_target[:] = inside_range
        self._sagged_stop[:] = inside_range

        self._pd_terms = np.zeros_like(self._targets)
        self._spring, self._damper = self._pd_terms
        self._travel = zero.copy()
        self._dt = np.zeros(())  # NumPy takes an array faster than a float
        self._sag_per_effort = np.divide(SAG_SHARE, envelope.kp, out=zero.copy(), where=envelope.kp > 0)
        self._braking_time_per_speed = 1 / (2 * envelope.deceleration)
        self._latency = zero + envelope.latency

    def passes(
        self, request: Array, motion: Array, previous: Array, dt: float, load: Array | None = None
    ) -> bool:
        """Return True if no limit would act on `request`. False only means that `saturate` must decide.

        `motion` is the position over the velocity, with shape (2, joints). The other arguments are `saturate`'s.
        """
        if not dt > 0:
            return False
        position = motion[POSITION]
        velocity = motion[VELOCITY]
        self._request[...] = request

        # slew = (target − previous) / dt
        np.subtract(self._target, previous, self._slew)
        self._dt[()] = dt
        np.divide(self._slew, self._dt, self._slew)

        # effort = kp · (target − position) + kd · (velocity target − velocity) + feedforward
        np.subtract(self._targets, motion, self._pd_terms)
        np.multiply(self._pd_terms, self._gains, self._pd_terms)
        np.add(self._spring, self._damper, self._effort)
        np.add(self._effort, self._feedforward, self._effort)

        # travel = (|velocity| / (2 · deceleration) + latency) · velocity, as in `stopping_distance`
        travel = self._travel
        np.absolute(velocity, travel)
        np.multiply(travel, self._braking_time_per_speed, travel)
        np.add(travel, self._latency, travel)
        np.multiply(travel, velocity, travel)
        np.add(self._target, travel, self._target_stop)
        np.add(position, travel, self._joint_stop)

        if load is not None:
            if 0.0 in self._kp.tolist():  # a joint with no spring may need easing anywhere in its range
                return False
            sag = self._sag_per_effort * load
            np.subtract(self._target, sag, self._sagged_target)
            np.subtract(self._target_stop, sag, self._sagged_stop)
        return self._band.holds_its_values()
