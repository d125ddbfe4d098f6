"""Decide whether the velocity estimate can be trusted."""

from __future__ import annotations

import math

from sim2real_ros.robot.quantities import GRAVITY, Vector
from sim2real_ros.robot.vectors import ZERO, move_toward

LONGEST_UNSUPPORTED = 1.0  # s in which no foot carries the robot
MOST_DISAGREEMENT = 0.5  # m/s between the feet and the IMU, on average
LONGEST_DISAGREEMENT = 0.5  # s
MOST_VERTICAL_ERROR = 2.0  # m/s² between the accelerometer's mean and gravity
MOST_LEVEL_ERROR = 4.0  # m/s². It is wider, since a robot can gather speed for long only along the ground.
LONGEST_WRONG_GRAVITY = 0.6  # s
LONGEST_REPEAT = 0.3  # s for which the accelerometer may repeat itself while the base turns
_AVERAGING_TIME = 0.3  # s


class EstimatorHealth:
    """Times each sign of a bad estimate."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Forget every doubt."""
        # For how long each sign has lasted, in s.
        self._unsupported_for = 0.0
        self._disagreeing_for = 0.0
        self._wrong_gravity_for = 0.0
        self._repeating_for = 0.0

        self._mean_acceleration = ZERO  # m/s², in the world's axes and without gravity
        self._last_reading = ZERO  # of the accelerometer
        self._disagreement = 0.0  # m/s

    @property
    def memory(self) -> tuple[float, ...]:
        """All that it remembers, in the order in which a log holds it."""
        timers = self._unsupported_for, self._disagreeing_for, self._wrong_gravity_for, self._repeating_for
        return (*timers, *self._mean_acceleration, *self._last_reading, self._disagreement)

    @memory.setter
    def memory(self, values: tuple[float, ...]) -> None:
        self._unsupported_for, self._disagreeing_for, self._wrong_gravity_for, self._repeating_for = values[
            :4
        ]
        self._mean_acceleration = values[4], values[5], values[6]
        self._last_reading = values[7], values[8], values[9]
        self._disagreement = values[10]

    def watch_feet(self, elapsed: float, disagreement: float | None) -> None:
        """Take how far the feet are from the IMU's prediction, in m/s, or None if no foot stands."""
        if disagreement is None:
            self._unsupported_for += elapsed
            return
        self._unsupported_for = 0.0
        self._disagreement += _share(elapsed) * (disagreement - self._disagreement)
        disagrees = self._disagreement > MOST_DISAGREEMENT
        self._disagreeing_for = self._disagreeing_for + elapsed if disagrees else 0.0

    def watch_accelerometer(
        self, elapsed: float, acceleration: Vector, reading: Vector, turning: bool
    ) -> None:
        """Take the `acceleration` in the world's axes without gravity, and the newest raw `reading`."""
        self._mean_acceleration = move_toward(self._mean_acceleration, acceleration, _share(elapsed))
        x, y, z = self._mean_acceleration
        is_wrong = abs(z) > MOST_VERTICAL_ERROR or math.hypot(x, y) > MOST_LEVEL_ERROR
        self._wrong_gravity_for = self._wrong_gravity_for + elapsed if is_wrong else 0.0
        if not self.repeats(reading):
            self._last_reading = reading
            self._repeating_for = 0.0
        elif turning:
            self._repeating_for += elapsed

    def repeats(self, reading: Vector) -> bool:
        """Return whether the accelerometer's raw `reading` is, bit for bit, the last one that was watched."""
        return reading == self._last_reading

    def problem(self) -> str:
        """Return the gravest reason to distrust the estimate, as a clause, or ''."""
        if self._wrong_gravity_for > LONGEST_WRONG_GRAVITY:
            x, y, z = self._mean_acceleration
            return (
                f"the accelerometer averages {z + GRAVITY:.1f} m/s² upwards and {math.hypot(x, y):.1f} sideways, "
                f"where gravity gives {GRAVITY:.1f} and 0, so check its sign, unit and mounting"
            )
        if self._repeating_for > LONGEST_REPEAT:
            return "the accelerometer repeats one reading while the base turns"
        if self._unsupported_for > LONGEST_UNSUPPORTED:
            return f"no foot has carried the robot for over {LONGEST_UNSUPPORTED:g} s, and it is not at rest"
        if self._disagreeing_for > LONGEST_DISAGREEMENT:
            return (
                f"the feet and the IMU disagree by {self._disagreement:.1f} m/s, "
                "so the feet slip, or a joint or the IMU is not as described"
            )
        return ""


def _share(elapsed: float) -> float:
    """Return how far a running mean moves towards a sample that covers `elapsed` s."""
    return elapsed / (elapsed + _AVERAGING_TIME)
