"""Decide whether the velocity estimate can be trusted."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.quantities import GRAVITY, Array

LONGEST_UNSUPPORTED = 1.0  # s in which no foot carries the robot
MOST_DISAGREEMENT = 0.5  # m/s between the feet and the IMU, on average
LONGEST_DISAGREEMENT = 0.5  # s
MOST_VERTICAL_ERROR = 2.0  # m/s² between the accelerometer's mean and gravity
MOST_LEVEL_ERROR = 4.0  # m/s². It is wider, since a robot can gather speed for long only along the ground.
LONGEST_WRONG_GRAVITY = 0.6  # s
LONGEST_REPEAT = 0.3  # s for which the accelerometer may repeat itself while the base turns
_AVERAGING_TIME = 0.3  # s

# The places of the timers.
_UNSUPPORTED, _DISAGREEING, _WRONG_GRAVITY, _REPEATING = range(4)


class EstimatorHealth:
    """Times each sign of a bad estimate. All that it remembers is in the array `memory`."""

    def __init__(self) -> None:
        self.memory = np.zeros(11)
        self._timers = self.memory[:4]  # s
        self._mean_acceleration = self.memory[4:7]  # m/s², in the world's axes and without gravity
        self._last_reading = self.memory[7:10]  # of the accelerometer
        self._disagreement = self.memory[10:]  # m/s

    def clear(self) -> None:
        """Forget every doubt."""
        self.memory[:] = 0.0

    def watch_feet(self, elapsed: float, disagreement: float | None) -> None:
        """Take how far the feet are from the IMU's prediction, in m/s, or None if no foot stands."""
        if disagreement is None:
            self._timers[_UNSUPPORTED] += elapsed
            return
        self._timers[_UNSUPPORTED] = 0.0
        mean = self._disagreement.item()
        mean += _share(elapsed) * (disagreement - mean)
        self._disagreement[0] = mean
        self._time(_DISAGREEING, elapsed, mean > MOST_DISAGREEMENT)

    def watch_accelerometer(self, elapsed: float, acceleration: Array, reading: Array, turning: bool) -> None:
        """Take the `acceleration` in the world's axes without gravity, and the newest raw `reading`."""
        self._mean_acceleration += _share(elapsed) * (acceleration - self._mean_acceleration)
        x, y, z = self._mean_acceleration.tolist()
        self._time(
            _WRONG_GRAVITY, elapsed, abs(z) > MOST_VERTICAL_ERROR or math.hypot(x, y) > MOST_LEVEL_ERROR
        )
        if not self.repeats(reading):
            self._last_reading[:] = reading
            self._timers[_REPEATING] = 0.0
        elif turning:
            self._timers[_REPEATING] += elapsed

    def repeats(self, reading: Array) -> bool:
        """Return whether the accelerometer's raw `reading` is, bit for bit, the last one that was watched."""
        return bool(reading.tolist() == self._last_reading.tolist())

    def problem(self) -> str:
        """Return the gravest reason to distrust the estimate, as a clause, or ''."""
        unsupported, disagreeing, wrong_gravity, repeating = self._timers.tolist()
        if wrong_gravity > LONGEST_WRONG_GRAVITY:
            x, y, z = self._mean_acceleration.tolist()
            return (
                f"the accelerometer averages {z + GRAVITY:.1f} m/s² upwards and {math.hypot(x, y):.1f} sideways, "
                f"where gravity gives {GRAVITY:.1f} and 0, so check its sign, unit and mounting"
            )
        if repeating > LONGEST_REPEAT:
            return "the accelerometer repeats one reading while the base turns"
        if unsupported > LONGEST_UNSUPPORTED:
            return f"no foot has carried the robot for over {LONGEST_UNSUPPORTED:g} s, and it is not at rest"
        if disagreeing > LONGEST_DISAGREEMENT:
            return (
                f"the feet and the IMU disagree by {self._disagreement[0]:.1f} m/s, "
                "so the feet slip, or a joint or the IMU is not as described"
            )
        return ""

    def _time(self, timer: int, elapsed: float, running: bool) -> None:
        self._timers[timer] = self._timers[timer] + elapsed if running else 0.0


def _share(elapsed: float) -> float:
    """Return how far a running mean moves towards a sample that covers `elapsed` s."""
    return elapsed / (elapsed + _AVERAGING_TIME)
