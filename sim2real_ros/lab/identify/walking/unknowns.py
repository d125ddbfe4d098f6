"""What a fit may change: each unknown moves one value of the twin, or the same value at every joint."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.walking.balance import (
    ARMATURE,
    DAMPING,
    FRICTION,
    GAIN,
    JOINT_FIELDS,
    LAG,
    LINK_FIELDS,
    Balance,
)
from sim2real_ros.robot.quantities import Array

_LOOP_TIME = 1.5e-3  # s: motors' loops and simulators run in steps, so timing is this uncertain
_GAIN_SHARE = 0.03  # only the legs' own inertia tells weaker motors from a payload
_ENCODER_BIAS = 0.005  # rad
_ACCELEROMETER_BIAS = 0.15  # m/s²
_FREE = 100.0  # times the usual spread


@dataclass(frozen=True, eq=False)
class Unknown:
    """One direction in which the values may move, and how far they usually do if nothing is wrong."""

    field: str
    joint: int | None  # None for all joints together, and for what is not a joint's
    link: int | None  # among the carriers
    direction: Array
    usual: float  # a standard deviation

    @property
    def free(self) -> float:
        """Return the standard deviation once the unknown is freed, which is so wide that the data decide."""
        return _FREE * self.usual

    @property
    def mechanism(self) -> str:
        """Return the name of its mechanism, or '' for what is fitted only so that it biases nothing else."""
        if self.field in ("x", "y", "z"):
            return "center_of_mass"
        return self.field if self.field in (*JOINT_FIELDS[:-1], "mass") else ""


def list_unknowns(balance: Balance) -> list[Unknown]:
    """Return every unknown of a robot."""
    body = balance.body
    start = balance.start
    count = len(body.bench.joints)
    joint_places, link_places, bias_places = balance.split(np.arange(len(start)))
    unit = np.eye(len(start))
    unknowns = []
    for row, (field, usual) in enumerate(zip(JOINT_FIELDS, joint_spreads(balance), strict=True)):
        places = joint_places[row]
        if row != LAG:  # a driver's filter is the same at every joint
            unknowns += [
                Unknown(field, joint, None, unit[places[joint]], usual[joint]) for joint in range(count)
            ]
        if field != "offset":
            scale = start[places] if row == GAIN else np.ones(count)
            unknowns.append(Unknown(field, None, None, scale @ unit[places], float(np.median(usual / scale))))
    # A loop that runs in steps acts like some damping for each unit of kp, and some armature for each of kd.
    step = max(_LOOP_TIME / 2, 0.6 * float(body.bench.model.opt.timestep))
    for row, gain in zip((DAMPING, ARMATURE), _gains(balance), strict=True):
        unknowns.append(Unknown("step", None, None, gain @ unit[joint_places[row]], step))
    size = float(np.median(balance.windows.height))
    for link, places in enumerate(link_places):
        is_trunk = link < len(body.trunk)
        mass = (0.002 if is_trunk else 0.0005) * body.mass
        spreads = [mass, *[mass * size / 4] * 3, *[mass * size**2 * (1.0 if is_trunk else 0.01)] * 6]
        for field, place, spread in zip(LINK_FIELDS, places, spreads, strict=True):
            unknowns.append(Unknown(field, None, link, unit[place], spread))
    return unknowns + [Unknown("bias", None, None, unit[place], _ACCELEROMETER_BIAS) for place in bias_places]


def joint_spreads(balance: Balance) -> Array:
    """Return how far each value usually differs from one joint to the next, of the shape (fields, joints)."""
    joints, _, _ = balance.split(balance.start)
    kp, kd = _gains(balance)
    return np.array(
        [
            0.005 * joints[GAIN],
            np.full(len(kp), 1e-4),
            np.full(len(kp), 1e-4),
            0.02 * kd + 2e-3,
            0.03 * joints[ARMATURE] + 1e-4,
            0.03 * joints[FRICTION] + 0.01,
            kp * _ENCODER_BIAS + 0.01,
        ]
    )


def joint_allowances(balance: Balance) -> Array:
    """Return by how much the method itself can shift each value, of the shape (fields, joints)."""
    joints, _, _ = balance.split(balance.start)
    kp, kd = _gains(balance)
    loop = _loop_time(balance)
    return np.array(
        [
            _GAIN_SHARE * joints[GAIN],
            np.full(len(kp), loop),
            np.full(len(kp), 2 * loop),
            kp * loop / 3 + 0.02 * kd + 0.01,
            kd * loop / 3 + 0.1 * joints[ARMATURE] + 5e-4,
            0.15 * joints[FRICTION] + 0.05,
            np.zeros(len(kp)),
        ]
    )


def _gains(balance: Balance) -> Array:
    """Return each joint's kp and kd, as the starting model's motor applies them."""
    return np.asarray(balance.gains * balance.split(balance.start)[0][GAIN])


def _loop_time(balance: Balance) -> float:
    """Return the uncertainty of timing, in s. A twin is no finer than its simulator's step."""
    return max(_LOOP_TIME, 0.75 * float(balance.body.bench.model.opt.timestep))
