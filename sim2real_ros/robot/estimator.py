"""Estimate the base's velocity from the IMU and the legs. See docs/explanation/velocity-estimator.md.

A Kalman filter follows the velocity of the IMU in the world's axes. The accelerometer predicts it, and each
foot that stands on the ground measures it. It is on the way from each state to its command, so it computes in
plain floats.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from sim2real_ros.robot.estimator_health import EstimatorHealth
from sim2real_ros.robot.legs import LegMotion, Legs
from sim2real_ros.robot.quantities import GRAVITY, Vector
from sim2real_ros.robot.rotations import rotate, unrotate
from sim2real_ros.robot.state import IMU, RobotState
from sim2real_ros.robot.vectors import ZERO, add, add_scaled, dot, move_toward, subtract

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
_GRAVITY = (0.0, 0.0, GRAVITY)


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


class _Readings:
    """What the estimate is made from, copied from a state. The IMU's are in the base frame."""

    __slots__ = (
        "acceleration",
        "angular_velocity",
        "arrival",
        "effort",
        "orientation",
        "position",
        "velocity",
    )

    def __init__(self, state: RobotState) -> None:
        self.position, self.velocity, self.effort = state.readings.tolist()
        imu = tuple(state.imu.tolist())
        self.orientation = imu[:4]
        self.angular_velocity = imu[4:7]
        self.acceleration = imu[7:]
        self.arrival = state.received.item(IMU)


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
        self._time = _NEVER  # s, when the last IMU reading that was used arrived
        self._sum = (0.0, 0.0, 0.0, 0.0)  # the state's `acceleration_sum` then
        self._velocity = ZERO  # m/s, of the IMU, in the world's axes
        self._variance = _UNKNOWN  # of each of its parts
        self._bias = ZERO  # m/s², of the accelerometer, in the base frame
        self._quiet_for = 0.0  # s
        self._estimate = ZERO  # m/s, of the base's origin, in the base frame

    @property
    def _health_memory(self) -> tuple[float, ...]:
        return self._health.memory

    @_health_memory.setter
    def _health_memory(self, values: tuple[float, ...]) -> None:
        self._health.memory = values

    def update(self, now: float, state: RobotState) -> None:
        """Write the estimate into `state.linear_velocity`, or NaN if there is none, and set `problem`.

        The filter advances only when the IMU has a new reading, so a repeated state changes nothing.
        """
        readings = _Readings(state)
        self.problem = self._missing_input(now, readings, state)
        if self.problem:
            state.linear_velocity[...] = math.nan
            return
        if readings.arrival != self._time:
            self._step(readings.arrival - self._time, readings, state)
            self._time = readings.arrival
        state.linear_velocity[...] = self._estimate
        self.problem = self._health.problem()

    def _missing_input(self, now: float, readings: _Readings, state: RobotState) -> str:
        """Return which reading is absent or unusable, as a clause, or ''."""
        model = self._model
        imu_size = math.hypot(*readings.orientation, *readings.angular_velocity, *readings.acceleration)
        if not (imu_size < _LARGEST_READING and now - readings.arrival <= LONGEST_GAP):
            return "the IMU gives no orientation, angular velocity and acceleration"
        efforts = [] if model.foot_sensors else readings.effort
        for value in readings.position + readings.velocity + efforts:
            if not abs(value) < _LARGEST_READING:
                return "a joint gives no position, velocity or effort"
        if model.foot_sensors:
            fresh = now - state.foot_received.item() <= model.timeout
            if not (fresh and all(map(math.isfinite, state.foot_force.tolist()))):
                return f"topics.foot_forces gives no fresh force for each of {', '.join(model.feet)}"
        return ""

    def _step(self, elapsed: float, readings: _Readings, state: RobotState) -> None:
        """Advance the filter by `elapsed` s, to these readings of `state`."""
        legs = self._model.legs
        orientation = _unit(readings.orientation)
        motion = legs.motion(orientation, readings.angular_velocity, readings.position, readings.velocity)
        measured = self._take_mean_acceleration(state)
        if not 0 < elapsed <= LONGEST_GAP:
            self._restart(motion)
            measured = None
            elapsed = _FIRST_STEP
        if measured is None:
            measured = rotate(orientation, readings.acceleration)
        acceleration = subtract(measured, _GRAVITY)
        self._predict(acceleration, readings, orientation, elapsed)

        turning = math.hypot(*readings.angular_velocity) > QUIET_TURN
        quiet = not turning and math.hypot(*acceleration) < QUIET_ACCELERATION
        self._quiet_for = self._quiet_for + elapsed if quiet else 0.0
        self._health.watch_accelerometer(elapsed, acceleration, readings.acceleration, turning)

        # The IMU's velocity if that foot is still.
        by_foot = [subtract(motion.imu_velocity, velocity) for velocity in motion.foot_velocity]
        shares = self._load_shares(motion, readings, state)
        at_rest = quiet and all(abs(readings.velocity[joint]) < REST_SPEED for joint in legs.joints)
        if at_rest:
            self._settle(_weighted_sum(shares or [1 / len(by_foot)] * len(by_foot), by_foot))
            self._bias = move_toward(self._bias, unrotate(orientation, acceleration), elapsed / BIAS_TIME)
        elif shares is not None:
            self._correct(by_foot, shares, orientation, elapsed)
        elif self._quiet_for > QUIET_TIME:
            self._settle(motion.imu_velocity)
        else:
            self._health.watch_feet(elapsed, None)
        self._estimate = unrotate(orientation, subtract(self._velocity, motion.imu_velocity))

    def _take_mean_acceleration(self, state: RobotState) -> Vector | None:
        """Return the mean of the accelerometer's readings since the last call, in the world's axes, or None."""
        x, y, z, count = state.acceleration_sum.tolist()
        last_x, last_y, last_z, last_count = self._sum
        self._sum = (x, y, z, count)
        gained = count - last_count
        if not gained > 0:
            return None
        return (x - last_x) / gained, (y - last_y) / gained, (z - last_z) / gained

    def _restart(self, motion: LegMotion) -> None:
        self._velocity = motion.imu_velocity
        self._variance = _UNKNOWN
        self._quiet_for = 0.0
        self._health.clear()

    def _predict(
        self, acceleration: Vector, readings: _Readings, orientation: Sequence[float], elapsed: float
    ) -> None:
        """Carry the velocity on by the `acceleration`, which is in the world's axes and without gravity."""
        if self._health.repeats(readings.acceleration) and any(readings.angular_velocity):
            # A dead accelerometer would carry the estimate away, and the policy with it, before that is a fault.
            self._variance += BLIND_ACCELERATION_NOISE**2 * elapsed
        else:
            unbiased = subtract(acceleration, rotate(orientation, self._bias))
            self._velocity = add_scaled(self._velocity, elapsed, unbiased)
            self._variance += ACCELERATION_NOISE**2 * elapsed
        if self._health.problem():  # the prediction has strayed, so the next foot that stands replaces it
            self._variance = _UNKNOWN + dot(self._velocity, self._velocity)

    def _load_shares(self, motion: LegMotion, readings: _Readings, state: RobotState) -> list[float] | None:
        """Return the share of the robot's weight on each foot, or None if no foot stands."""
        model = self._model
        if model.foot_sensors:
            loads = state.foot_force.tolist()
        else:
            stance_height = STANCE_HEIGHT * model.leg_length
            stance_load = _EXPECTED_LOAD * model.contact_force
            expected = [stance_load if height < stance_height else 0.0 for height in motion.height]
            loads = model.legs.loads(motion, readings.effort, expected)
        excess = [max(load - model.contact_force, 0.0) for load in loads]
        total = 0.0
        for part in excess:  # `sum` rounds differently from Python 3.12 on, and a replay must be exact
            total += part
        return [part / total for part in excess] if 0 < total < math.inf else None

    def _settle(self, velocity: Vector) -> None:
        """Take the velocity of a robot that is plainly not going anywhere, whatever came before."""
        self._velocity = velocity
        self._variance = FOOT_NOISE * ACCELERATION_NOISE  # where it ends up on feet that stand still
        self._health.clear()

    def _correct(
        self, by_foot: list[Vector], shares: list[float], orientation: Sequence[float], elapsed: float
    ) -> None:
        """Pull the velocity towards what the standing feet measure."""
        total_information = 0.0
        pull = ZERO
        least_square = math.inf
        for measured, share in zip(by_foot, shares, strict=True):
            if share > 0:
                surprise = subtract(measured, self._velocity)
                square = dot(surprise, surprise)
                weight = share / (1 + square / (OUTLIER_SPEED**2 + self._variance))
                information = weight * (elapsed / FOOT_NOISE**2)
                total_information += information
                pull = add_scaled(pull, information, surprise)
                least_square = min(least_square, square)

        was_known = self._variance < OUTLIER_SPEED**2
        self._variance = 1 / (1 / self._variance + total_information)
        correction = add_scaled(ZERO, self._variance, pull)
        self._velocity = add(self._velocity, correction)
        if was_known:  # or else the correction says nothing of the accelerometer
            bias = add_scaled(self._bias, -1 / BIAS_TIME, unrotate(orientation, correction))
            x, y, z = [min(max(part, -MOST_BIAS), MOST_BIAS) for part in bias]
            self._bias = (x, y, z)
        self._health.watch_feet(elapsed, math.sqrt(least_square))


def _unit(quaternion: Sequence[float]) -> Sequence[float]:
    """Return the quaternion at unit length. One of no length stands for no turn."""
    w, x, y, z = quaternion
    length = math.sqrt(w * w + x * x + y * y + z * z)
    return (w / length, x / length, y / length, z / length) if length else (1.0, 0.0, 0.0, 0.0)


def _weighted_sum(weights: list[float], vectors: list[Vector]) -> Vector:
    total = ZERO
    for weight, vector in zip(weights, vectors, strict=True):
        total = add_scaled(total, weight, vector)
    return total
