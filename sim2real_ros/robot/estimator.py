"""Estimate the base's velocity from the IMU and the legs. See docs/explanation/velocity-estimator.md.

A Kalman filter follows the velocity of the IMU in the world's axes. The accelerometer predicts it, and each
foot that stands on the ground measures it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from transforms3d.quaternions import quat2mat

from sim2real_ros.robot.band import all_finite, clip
from sim2real_ros.robot.estimator_health import EstimatorHealth
from sim2real_ros.robot.legs import LegMotion, Legs
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.state import IMU, RobotState

# The filter. These were chosen on simulated walks, and on no recording of a real robot.
ACCELERATION_NOISE = 0.1  # m/s that the prediction strays in 1 s
BLIND_ACCELERATION_NOISE = 1.0  # the same, with no accelerometer to go by
FOOT_NOISE = 0.008  # m/s·√s, of a foot that carries the whole robot
OUTLIER_SPEED = 0.2  # m/s from the prediction at which a foot counts half
BIAS_TIME = 2.0  # s in which the accelerometer's bias is learned
MOST_BIAS = 1.0  # m/s² on each axis
_UNKNOWN = 1.0  # (m/s)², the variance of a velocity of which nothing is known

# Contact.
STANCE_HEIGHT = 0.05  # of the leg's length. A straight leg that ends this near the lowest foot stands.
_EXPECTED_LOAD = 3.0  # times the contact force, on such a leg

# A base under these levels is quiet, and with its joints under theirs the robot is at rest.
QUIET_TURN = 0.15  # rad/s
QUIET_ACCELERATION = 1.2  # m/s²
QUIET_TIME = 0.2  # s after which a quiet base with no foot on the ground is taken to lie or hang still
REST_SPEED = 0.3  # rad/s

LONGEST_GAP = 0.25  # s without readings after which the filter starts afresh
_FIRST_STEP = 0.01  # s that the first reading after a gap is taken to cover
_NEVER = -1e9  # s; finite, so that JSON can hold it
_LARGEST_READING = 1e4  # in SI units. No sensor of a robot reads more.
_GRAVITY = np.array([0.0, 0.0, GRAVITY])


@dataclass(frozen=True)
class EstimatorModel:
    """What the estimator knows of the robot."""

    feet: tuple[str, ...]
    legs: Legs = field(compare=False)
    leg_length: float  # m
    foot_radius: float  # m
    contact_force: float  # N over which a foot stands
    foot_sensors: bool  # whether they give that force, or else the joints' efforts do
    timeout: float  # s after which the foot sensors' readings are too old

    @property
    def needs(self) -> frozenset[str]:
        """Return the fields of the joints and the IMU that the estimate is made from."""
        always = frozenset({"position", "velocity", "orientation", "angular_velocity", "linear_acceleration"})
        return always if self.foot_sensors else always | {"effort"}

    def measured(self, fields: frozenset[str]) -> frozenset[str]:
        """Return `fields`, with the base's velocity replaced by what it is estimated from."""
        if "linear_velocity" not in fields:
            return fields
        return fields - {"linear_velocity"} | self.needs


class VelocityEstimator:
    """Fills in a state's `linear_velocity`. The same calls always give the same results.

    `problem` is '' while the estimate can be trusted, and otherwise a clause that says why not.
    """

    saved_fields: ClassVar = {
        "problem": "problem",
        "time": "_time",
        "sum": "_sum",
        "velocity": "_velocity",
        "variance": "_variance",
        "bias": "_bias",
        "quiet_for": "_quiet_for",
        "estimate": "_estimate",
        "health": "_health_memory",
    }

    def __init__(self, model: EstimatorModel) -> None:
        self.problem = ""
        self._model = model
        self._health = EstimatorHealth()
        self._health_memory = self._health.memory
        self._time = _NEVER  # s, when the last IMU reading that was used arrived
        self._sum = np.zeros(4)  # the state's `acceleration_sum` then
        self._velocity = np.zeros(3)  # m/s, of the IMU, in the world's axes
        self._variance = _UNKNOWN  # of each of its parts
        self._bias = np.zeros(3)  # m/s², of the accelerometer, in the base frame
        self._quiet_for = 0.0  # s
        self._estimate = np.zeros(3)  # m/s, of the base's origin, in the base frame

    def update(self, now: float, state: RobotState) -> None:
        """Write the estimate into `state.linear_velocity`, or NaN if there is none, and set `problem`.

        The filter advances only when the IMU has a new reading, so a repeated state changes nothing.
        """
        self.problem = self._missing_input(now, state)
        if self.problem:
            state.linear_velocity[:] = math.nan
            return
        arrival = state.received.item(IMU)
        if arrival != self._time:
            self._step(arrival - self._time, state)
            self._time = arrival
            self._sum[:] = state.acceleration_sum
        state.linear_velocity[:] = self._estimate
        self.problem = self._health.problem()

    def _missing_input(self, now: float, state: RobotState) -> str:
        """Return which reading is absent or unusable, as a clause, or ''."""
        imu = state.imu.tolist()
        if not (math.hypot(*imu) < _LARGEST_READING and now - state.received.item(IMU) <= LONGEST_GAP):
            return "the IMU gives no orientation, angular velocity and acceleration"
        joints = state.motion if self._model.foot_sensors else state.readings
        if not np.abs(joints).max() < _LARGEST_READING:
            return "a joint gives no position, velocity or effort"
        if self._model.foot_sensors:
            fresh = now - state.foot_received[0] <= self._model.timeout
            if not (fresh and all_finite(state.foot_force)):
                return f"topics.foot_forces gives no fresh force for each of {', '.join(self._model.feet)}"
        return ""

    def _step(self, elapsed: float, state: RobotState) -> None:
        """Advance the filter by `elapsed` s, to this state."""
        rotation = quat2mat(state.orientation.tolist())
        motion = self._model.legs.motion(rotation, state.angular_velocity, state.position, state.velocity)
        newest = rotation @ state.linear_acceleration
        gained = state.acceleration_sum - self._sum
        count = gained.item(3)
        acceleration = (gained[:3] / count if count > 0 else newest) - _GRAVITY
        if not 0 < elapsed <= LONGEST_GAP:
            self._restart(motion)
            acceleration = newest - _GRAVITY
            elapsed = _FIRST_STEP

        if self._health.repeats(state.linear_acceleration) and state.angular_velocity.any():
            # A dead accelerometer would carry the estimate away, and the policy with it, before that is a fault.
            self._variance += BLIND_ACCELERATION_NOISE**2 * elapsed
        else:
            self._velocity += (acceleration - rotation @ self._bias) * elapsed
            self._variance += ACCELERATION_NOISE**2 * elapsed
        if self._health.problem():  # the prediction has strayed, so the next foot that stands replaces it
            self._variance = _UNKNOWN + float(self._velocity @ self._velocity)

        turning = math.hypot(*state.angular_velocity.tolist()) > QUIET_TURN
        quiet = not turning and math.hypot(*acceleration.tolist()) < QUIET_ACCELERATION
        self._quiet_for = self._quiet_for + elapsed if quiet else 0.0
        self._health.watch_accelerometer(elapsed, acceleration, state.linear_acceleration, turning)

        by_foot = motion.imu_velocity - motion.foot_velocity  # the IMU's velocity if that foot is still
        shares = self._load_shares(motion, state)
        at_rest = quiet and np.abs(state.velocity[self._model.legs.joints]).max() < REST_SPEED
        if at_rest:
            self._settle(by_foot.mean(axis=0) if shares is None else shares @ by_foot)
            self._bias += (acceleration @ rotation - self._bias) * (elapsed / BIAS_TIME)
        elif shares is not None:
            self._correct(by_foot, shares, motion, rotation, elapsed)
        elif self._quiet_for > QUIET_TIME:
            self._settle(motion.imu_velocity)
        else:
            self._health.watch_feet(elapsed, None)
        self._estimate[:] = (self._velocity - motion.imu_velocity) @ rotation

    def _restart(self, motion: LegMotion) -> None:
        self._velocity[:] = motion.imu_velocity
        self._variance = _UNKNOWN
        self._quiet_for = 0.0
        self._health.clear()

    def _load_shares(self, motion: LegMotion, state: RobotState) -> Array | None:
        """Return the share of the robot's weight on each foot, or None if no foot stands."""
        model = self._model
        if model.foot_sensors:
            loads = state.foot_force
        else:
            is_low = motion.height < STANCE_HEIGHT * model.leg_length
            expected = np.where(is_low, _EXPECTED_LOAD * model.contact_force, 0.0)
            loads = model.legs.loads(motion, state.effort, expected)
        excess = np.maximum(loads - model.contact_force, 0.0)
        total = excess.sum()
        return excess / total if total > 0 else None

    def _settle(self, velocity: Array) -> None:
        """Take the velocity of a robot that is plainly not going anywhere, whatever came before."""
        self._velocity[:] = velocity
        self._variance = FOOT_NOISE * ACCELERATION_NOISE  # where it ends up on feet that stand still
        self._health.clear()

    def _correct(
        self, by_foot: Array, shares: Array, motion: LegMotion, rotation: Array, elapsed: float
    ) -> None:
        """Pull the velocity towards what the standing feet measure."""
        surprises = by_foot - self._velocity
        squares = (surprises * surprises).sum(axis=1)
        weights = shares / (1 + squares / (OUTLIER_SPEED**2 + self._variance))
        information = weights * (elapsed / FOOT_NOISE**2)
        was_known = self._variance < OUTLIER_SPEED**2
        self._variance = 1 / (1 / self._variance + float(information.sum()))
        correction = self._variance * (information @ surprises)
        self._velocity += correction
        if was_known:  # or else the correction says nothing of the accelerometer
            self._bias[:] = clip(self._bias - correction @ rotation / BIAS_TIME, -MOST_BIAS, MOST_BIAS)
        self._health.watch_feet(elapsed, math.sqrt(min(squares[shares > 0].tolist())))
