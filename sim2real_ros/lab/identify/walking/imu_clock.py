"""Find by how much an IMU is stamped late against the encoders, before anything is fitted.

Each footfall and each swing of a leg jolts the base. The forces balance only if the IMU feels that when the joints do.
"""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.walking.balance import DELAY, GAIN, Balance
from sim2real_ros.lab.identify.walking.body import BASE
from sim2real_ros.lab.identify.walking.solver import Weights
from sim2real_ros.lab.identify.walking.stance import Stance
from sim2real_ros.robot.quantities import Array

_LONGEST = 0.5  # s either way
_COARSE = np.arange(-50, 51) * _LONGEST / 50  # s
_FINE = np.arange(-12, 13) * 0.001  # s about the best of those
_SLIGHT = 0.003  # s: sound logs show less
_DELAYS = np.concatenate([np.arange(-6, 20, 2), np.arange(20, 100, 5)]) * 0.001  # s
_GAINS = (0.7, 0.85, 1.0, 1.2)  # times the starting model's
_SMOOTHING = 0.6  # samples
_SNAP = (
    0.004  # s within which an offset that puts the IMU's samples on the encoders' is taken to be the true one
)
_FEWEST = 50  # windows
_MOST = 300
_CLEAR = (
    0.1  # by which an offset must lower the mean logarithm of the error. A wrong armature gives half of it
)
_ALIKE = 0.01  # by which it may raise that, if it puts the IMU's samples on the encoders'
_ALIAS = 0.3  # by which it must beat one that is a stride nearer
_HALF_STRIDE = 0.1  # s, of the quickest gait
_REMEDY = (
    "Stamp the IMU and the encoders with one clock, as each is measured, or give its columns a clock_offset."
)


def find_imu_offset(balance: Balance, stance: Stance) -> DataFault | None:
    """Return the fault of one log's IMU that is stamped late (a value above zero) or early, or None if none shows."""
    windows = balance.windows
    stamps = balance.logs[0].imu.time
    inside = stance.walking & (windows.start > stamps[0] + _LONGEST) & (windows.end < stamps[-1] - _LONGEST)
    if inside.sum() < _FEWEST:
        return None
    kept: NDArray[np.bool_] = inside & (np.cumsum(inside) % -(-inside.sum() // _MOST) == 0)
    misfit = _Misfit(balance.only(kept), stance.lifted[kept])
    coarse = misfit.at(_COARSE)
    # In a steady gait every stride fits alike, so the nearest counts.
    good = _COARSE[coarse < coarse.min() + _ALIAS]
    offsets = good[np.abs(good).argmin()] + 2 * _FINE
    offsets = offsets[misfit.at(offsets).argmin()] + _FINE
    best = float(offsets[misfit.at(offsets).argmin()])
    to_sample = _to_nearest(stamps, windows.start[kept] + best)
    snaps = np.median(np.diff(stamps)) > 2 * _SNAP and np.quantile(np.abs(to_sample), 0.8) <= _SNAP
    offset = round(best + (float(np.median(to_sample)) if snaps else 0.0), 4)
    shifted, unshifted = misfit.at(np.array([offset, 0.0]))
    if abs(offset) < _SLIGHT or shifted > unshifted + (_ALIKE if snaps else -_CLEAR):
        return None
    seen = (
        f"The IMU is stamped about {1e3 * abs(offset):.0f} ms {'later' if offset > 0 else 'earlier'} than the "
        "encoders: only then does it feel each step when the joints do."
    )
    rivals = ("an offset that differs by whole strides",) if abs(offset) > _HALF_STRIDE else ()
    return DataFault("clock_offset", None, offset, "s", seen, _REMEDY, rivals=rivals, rests_on_model=True)


def _to_nearest(stamps: Array, time: Array) -> Array:
    """Return how far the nearest stamp lies after each time, in s."""
    return np.asarray(stamps[np.rint(np.interp(time, stamps, np.arange(len(stamps)))).astype(int)] - time)


class _Misfit:
    """How badly the forces balance with the IMU shifted in time, at the motors' best gain and delay."""

    def __init__(self, balance: Balance, lifted: NDArray[np.bool_]) -> None:
        self._windows = balance.windows
        imu = balance.logs[0].imu
        kinds = [np.hstack([imu.force_integral(is_averaged), imu.spin]) for is_averaged in (True, False)]
        # Between two samples there is less noise than on one, which would favour those offsets. Smoothing evens it out.
        self._integrals = [
            CubicSpline(imu.time, gaussian_filter1d(each, _SMOOTHING, axis=0)) for each in kinds
        ]
        weights = Weights(balance, lifted)
        weights.weigh(balance.start)
        self._matrix = weights.matrix
        joints, _, _ = balance.split(balance.start)
        # What is missing without the IMU's own readings and without the motors.
        self._rest = balance.missing(balance.start)
        self._rest[:, BASE:] += joints[GAIN] * balance.asked(joints)
        felt = self._felt(CubicSpline(imu.time, kinds[0]), np.zeros(1))[:, 0]
        self._rest -= np.einsum("kde,ke->kd", self._windows.inertia[:, :, :BASE], felt)
        later = np.arange(len(joints))[:, None] == DELAY
        asked = [balance.asked(joints + later * (delay - joints[DELAY].min())) for delay in _DELAYS]
        torques = np.stack(
            [gain * joints[GAIN] * each for gain, each in itertools.product(_GAINS, asked)], axis=2
        )
        self._weighted = self._matrix[:, :, BASE:] @ torques  # (windows, dofs, motors that are tried)
        self._own = (self._weighted[:, BASE:] * torques).sum(axis=1)

    def at(self, offsets: Array) -> Array:
        """Return the mean logarithm of the weighted error at each offset, for the better kind of accelerometer."""
        costs = []
        for integral in self._integrals:
            felt = self._felt(integral, offsets)
            needed = self._rest[:, None] + felt @ self._windows.inertia[:, :, :BASE].swapaxes(1, 2)
            squares = ((needed @ self._matrix) * needed).sum(axis=2)[:, :, None]
            squares = squares - 2 * needed @ self._weighted + self._own[:, None]
            costs.append(np.log1p(np.maximum(squares, 0)).mean(axis=0).min(axis=1))
        return np.asarray(np.min(costs, axis=0))

    def _felt(self, integral: CubicSpline, offsets: Array) -> Array:
        """Return the IMU's mean specific force and angular acceleration, of the shape (windows, offsets, 6)."""
        windows = self._windows
        change = integral(windows.end[:, None] + offsets) - integral(windows.start[:, None] + offsets)
        return np.asarray(change / windows.duration[:, None, None])
