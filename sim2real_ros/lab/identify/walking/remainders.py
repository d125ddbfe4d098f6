"""The torque that a walker's twin leaves at each joint, and whether that looks like noise."""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.remainder import Remainder
from sim2real_ros.lab.identify.walking.balance import GAIN
from sim2real_ros.lab.identify.walking.body import BASE
from sim2real_ros.lab.identify.walking.solver import Weights
from sim2real_ros.lab.identify.walking.windows import Windows
from sim2real_ros.robot.quantities import GRAVITY, Array

_NOISE_SHARE = 0.8  # of the noise: less than this beyond it is no finding
_TORQUE_SHARE = 0.03  # of the joint's torque: what averaging over a window leaves
_WEIGHT_LEVER = 3e-4  # m: the robot's weight on this lever is too small a torque to matter
_WEIGHT_SHARE = 0.02  # and this share of it is too small a force
_FEWEST = 20  # pairs of windows
_LARGEST = 3.0  # times the usual error: what a footfall leaves is cut off here


def find_remainders(weights: Weights, values: Array) -> dict[str, Remainder]:
    """Return each joint's remainder in N·m, and that of the force on the base in N. The worst come first."""
    balance = weights.balance
    body = balance.body
    windows = balance.windows
    joints, _, _ = balance.split(values)
    load = joints[GAIN] * balance.asked(joints)
    error = -weights.unexplained(values)
    known = weights.known(values)
    weight = body.mass * GRAVITY
    found = {}
    for joint, name in enumerate(body.bench.joints):
        least = max(_TORQUE_SHARE * float(np.std(load[:, joint])), _WEIGHT_LEVER * weight)
        rows = known[:, joint]
        found[name] = dataclasses.replace(
            _remainder(windows, error[:, BASE + joint], rows, least),
            position=windows.position[rows, joint],
            velocity=windows.velocity[rows, joint],
            load=load[rows, joint],
        )
    every = np.ones(len(windows), dtype=bool)
    by_axis = [_remainder(windows, force, every, _WEIGHT_SHARE * weight) for force in error[:, :3].T]
    on_base = max(by_axis, key=lambda each: (not each.is_noise, each.excess))
    found[body.bench.robot.base] = dataclasses.replace(on_base, unit="N")
    return dict(sorted(found.items(), key=lambda item: (item[1].is_noise, -item[1].excess)))


def _remainder(windows: Windows, error: Array, rows: NDArray[np.bool_], least: float) -> Remainder:
    """Return the remainder of the errors in `rows`. An excess of under `least` counts as noise.

    Noise in one window is unrelated to that in the next, or opposite to it. What neighbours share is no noise.
    """
    pairs = rows[1:] & rows[:-1] & (windows.start[1:] == windows.end[:-1])
    excess = 0.0
    noise = float(np.sqrt(np.mean(error**2)))
    if pairs.sum() >= _FEWEST:
        most = _LARGEST * np.quantile(np.abs(error[rows]), 0.8)
        own = error.clip(-most, most)
        excess = float(np.sqrt(max(np.mean((own[1:] * own[:-1])[pairs]), 0.0)))
        noise = float(np.sqrt(np.mean(np.diff(own)[pairs] ** 2) / 2))
    is_noise = excess <= max(_NOISE_SHARE * noise, least)
    none = np.zeros(0)
    return Remainder(is_noise, excess, noise, windows.start[rows], none, none, none, error[rows], "N·m")
