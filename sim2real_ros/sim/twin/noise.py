"""The twin's sensor noise: Gaussian, or played from a recording of the real robot at rest."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.calibration import Calibration, JointTwin
from sim2real_ros.robot.quantities import Array

IMU_COLUMNS = tuple(
    f"{sensor}.{axis}" for sensor in ("angular_velocity", "linear_acceleration") for axis in "xyz"
)
_LONGEST = 200_000  # samples of a recording that are played
_PERFECT = JointTwin()
_AT_REST = 0.05  # rad: a joint that moves further is no recording of noise
# The parts of a row of noise.
_JOINTS = slice(None, -6)
_GYRO = slice(-6, -3)
_ACCELEROMETER = slice(-3, None)


class SensorNoise:
    """Adds noise and quantization to the simulated readings.

    One row of noise is each joint's position, each joint's velocity, the gyro and the accelerometer.
    """

    @classmethod
    def of(cls, calibration: Calibration, joints: Sequence[str], seed: int) -> SensorNoise | None:
        """Return the calibration's noise, or None where its sensors are perfect."""
        noise = cls(calibration, joints, seed)
        if noise._spread.any() or noise._steps.any() or len(noise._played):
            return noise
        return None

    def __init__(self, calibration: Calibration, joints: Sequence[str], seed: int) -> None:
        twins = [calibration.joints.get(name, _PERFECT) for name in joints]
        noise = calibration.noise
        self._steps = np.array([twin.quantization for twin in twins])
        self._coarse = np.flatnonzero(self._steps)
        spreads = [[twin.position_noise for twin in twins], [twin.velocity_noise for twin in twins]]
        self._spread = np.concatenate([*spreads, [noise.gyro] * 3, [noise.accelerometer] * 3])
        self._random = np.random.default_rng([seed, 1])
        self._played = np.zeros((0, len(self._spread)))
        self._period = 1.0
        if noise.recording is not None:
            changed = noise.recording.stat().st_mtime_ns if noise.recording.exists() else 0
            self._played, self._period = _recorded(noise.recording, changed, tuple(joints))
            self._spread[self._played.any(axis=0)] = 0.0
        self.channels = (self._spread > 0) | self._played.any(axis=0)  # those of a row that get noise
        self._first = int(self._random.integers(max(len(self._played), 1)))

    def disturb(
        self, now: float, joints: Array, imu: tuple[Any, Any, Any] | None
    ) -> tuple[Any, Any, Any] | None:
        """Add noise to the positions and velocities in `joints`, in place, and return the IMU's noisy reading."""
        row = self._random.standard_normal(len(self._spread)) * self._spread
        if len(self._played):
            row += self._played[(self._first + round(now / self._period)) % len(self._played)]
        joints[:2] += row[_JOINTS].reshape(2, -1)
        if len(self._coarse):
            steps = self._steps[self._coarse]
            joints[0, self._coarse] = np.rint(joints[0, self._coarse] / steps) * steps
        if imu is None:
            return None
        orientation, angular_velocity, acceleration = imu
        return (
            orientation,
            (angular_velocity + row[_GYRO]).tolist(),
            (acceleration + row[_ACCELEROMETER]).tolist(),
        )


@functools.lru_cache(maxsize=4)
def _recorded(path: Path, changed: int, joints: tuple[str, ...]) -> tuple[Array, float]:
    """Return a recording's rows of noise and their period. `changed`, the file's time, only keys the cache.

    Each column loses its mean. All are on one grid, so that correlation in time and between sensors is kept.
    """
    from sim2real_ros.logs import read_recording

    log = read_recording(path)
    names = [f"{joint}.{channel}" for channel in ("position", "velocity") for joint in joints]
    columns = [log.columns.get(name) for name in names]
    for ending in IMU_COLUMNS:
        matches = (series for name, series in log.columns.items() if name.replace("/", ".").endswith(ending))
        columns.append(next(matches, None))
    found = {place: series for place, series in enumerate(columns) if series and series.period > 0}
    if not found:
        raise Where(path).error(f"has no noise to play: no column such as {names[0]} or {IMU_COLUMNS[0]}")
    period = min(series.period for series in found.values())
    count = min(round((log.end - log.start) / period) + 1, _LONGEST)
    time = log.start + period * (np.arange(count) + 0.5)
    played = np.zeros((len(time), len(columns)))
    for place, series in found.items():
        values = series.held(time)
        if place < len(joints) and np.ptp(values) > _AT_REST:
            raise Where(path, names[place]).error(
                f"moves by {np.ptp(values):.3g}. Noise is recorded at rest."
            )
        played[:, place] = values - values.mean()
    return played, period
