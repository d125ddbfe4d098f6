"""Which feet may be on the floor, how much of the robot they carry, and when it walks on them alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from sim2real_ros.lab.identify.walking.balance import Balance
from sim2real_ros.lab.identify.walking.body import BASE
from sim2real_ros.lab.identify.walking.onboard import LONGEST_WINDOW, WINDOW
from sim2real_ros.lab.identify.walking.windows import Windows
from sim2real_ros.robot.quantities import GRAVITY, Array

_CLEARANCE = 0.04  # of the base's height: a sole that is higher over the lowest one may be in the air
_STEP_SHARE = 0.4  # of a step's height, which is enough for a flat foot
_LEAST_CLEARANCE = 0.008  # of the base's height, for a flat foot
_LOADED = 0.25  # of the robot's weight: a foot with more is on something, however high it is
_GRAZING = 0.08  # likewise, for a round foot that is low: the others may have sunk into a soft floor
_BORNE = 0.45  # of the weight: legs that carry less hang, or the robot lies on something
_STEADY = 0.15  # of the usual load: legs that carry this much more or less have help, or a push
_MOST_TILT = 0.6  # rad
_LOWEST = 0.6  # of the base's usual height
_STRIDE = round(0.6 / WINDOW)  # windows over which the load is averaged
_MARGIN = round(0.2 / WINDOW)  # windows that are left out on each side of a fall or a pull
_RIDE = 3  # windows over which a change of velocity is taken
_RIDE_ERROR = 0.8  # of that change
_LEAST_LEVERAGE = 0.03  # of the base's height: a straighter leg cannot feel its load


@dataclass(frozen=True, eq=False)
class Stance:
    """How the robot is held up in each window."""

    lifted: NDArray[np.bool_]  # (windows, legs): the foot is surely in the air
    powered: NDArray[np.bool_]
    borne: NDArray[np.bool_]  # the legs carry the robot
    walking: NDArray[np.bool_]  # they alone do, upright, and they step
    rides: bool  # the base moves as if the lowest foot stood, which shows without any torque


def find_stance(balance: Balance) -> Stance:
    """Return how the robot is held up, by the starting model. The windows are of one log, in order."""
    windows = balance.windows
    start = balance.start
    push, kp, _ = balance.commands(balance.split(start)[0])
    leg_joints = np.concatenate([leg.dofs for leg in balance.body.legs]) - BASE
    powered = ((kp > 0) | (push != 0))[:, leg_joints].any(axis=1) & (windows.end <= _last_command(balance))
    loads = _loads(balance, start) / (balance.body.mass * GRAVITY)
    needed = uniform_filter1d(windows.acceleration[:, 2] / GRAVITY, _STRIDE)
    carried = uniform_filter1d(loads.sum(axis=1), _STRIDE) / np.maximum(needed, 0.5)
    # A wrong sign or a stop loads one leg of a robot that hangs, but not two.
    second_leg = np.sort(uniform_filter1d(loads, 2 * _STRIDE, axis=0), axis=1)[:, -2]
    borne = powered & (carried > _BORNE) & (second_leg > _BORNE / 4)
    if not borne.any():
        return Stance(np.zeros(loads.shape, dtype=bool), powered, borne, borne, _rides(windows, powered))
    height = np.quantile(windows.height[borne], 0.75)
    lifted = _lifted(balance, loads, borne, float(height))
    stepping = maximum_filter1d(lifted.any(axis=1), _STRIDE)
    upright = (windows.rotation[:, 2, 2] > np.cos(_MOST_TILT)) & (windows.height > _LOWEST * height)
    sound = borne & upright
    if (sound & stepping).any():
        sound &= np.abs(carried / np.quantile(carried[sound & stepping], 0.7) - 1) < _STEADY
    walking = stepping & ~maximum_filter1d(~sound, 2 * _MARGIN + 1) & (windows.duration <= LONGEST_WINDOW)
    return Stance(lifted, powered, borne, walking, _rides(windows, powered))


def _lifted(balance: Balance, loads: Array, borne: NDArray[np.bool_], height: float) -> NDArray[np.bool_]:
    """Return which feet are surely in the air. To miss one costs a few equations; a false one spoils them."""
    clearance = balance.windows.clearance
    if balance.body.legs[0].is_flat:  # such feet skim the floor, and a straight leg hardly feels its load
        step_height = np.quantile(clearance[borne], 0.9, axis=0)
        least = np.clip(_STEP_SHARE * step_height, _LEAST_CLEARANCE * height, _CLEARANCE * height)
        return np.asarray((clearance > least) & (loads < _LOADED))
    most = np.where(clearance > 2 * _CLEARANCE * height, _LOADED, _GRAZING)
    return np.asarray((clearance > _CLEARANCE * height) & (loads < most))


def _rides(windows: Windows, powered: NDArray[np.bool_]) -> bool:
    """Return whether the IMU feels the changes of velocity that the lowest foot would give if it stood still."""
    lowest = windows.clearance.argmin(axis=1)
    by_foot = -windows.foot_velocity[np.arange(len(windows)), lowest]
    gained = (windows.acceleration[:, :3] - [0, 0, GRAVITY]) * windows.duration[:, None]
    by_imu = np.cumsum(gained, axis=0) - gained / 2
    pairs = (lowest[_RIDE:] == lowest[:-_RIDE]) & powered[_RIDE:]
    if pairs.sum() < _STRIDE:
        return False
    expected, felt = ((each[_RIDE:] - each[:-_RIDE])[pairs] for each in (by_foot, by_imu))
    size = np.linalg.norm(felt, axis=1)
    return bool(np.median(np.linalg.norm(expected - felt, axis=1) / (size + 1e-9)) < _RIDE_ERROR)


def _last_command(balance: Balance) -> float:
    """Return the time after which the log does not say what the motors were told."""
    log = balance.logs[balance.windows.source[0]]
    last = max(command.time[-1] if len(command.time) > 1 else np.inf for command in log.commands)
    return float(last + WINDOW)


def _loads(balance: Balance, values: Array) -> Array:
    """Return the upward force on each foot that its own leg's torques show, in N."""
    windows = balance.windows
    missing = balance.missing(values)
    leverage = _LEAST_LEVERAGE * float(np.abs(windows.height).max())
    loads = []
    for index, leg in enumerate(balance.body.legs):
        jacobian = windows.foot_jacobian[:, index, : 6 if leg.is_flat else 3][:, :, leg.dofs]
        normal = jacobian @ jacobian.swapaxes(1, 2) + leverage**2 * np.eye(jacobian.shape[1])
        loads.append(np.linalg.solve(normal, jacobian @ missing[:, leg.dofs, None])[:, 2, 0])
    return np.column_stack(loads)
