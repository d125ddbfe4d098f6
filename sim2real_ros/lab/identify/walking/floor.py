"""The base's velocity, the feet's slip and the floor's friction, from the IMU, the legs and the fitted forces."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

from sim2real_ros.lab.identify.intervals import Estimate
from sim2real_ros.lab.identify.walking.body import Body
from sim2real_ros.lab.identify.walking.solver import Weights
from sim2real_ros.lab.identify.walking.windows import Windows
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.sim.mujoco.model import mujoco

FLOOR_FRICTION = "floor_friction"
_PLANTED = 0.15  # of the robot's weight, on a foot
_DRIFT = 0.01  # m/s by which the accelerometer misses the change of velocity over a window
_FOOT_NOISE = 0.04  # m/s
_ROUNDS = 12
_SLIDING = 0.25  # m/s
_AGAINST = 0.8  # the least cosine between a sliding foot's velocity and its push on the floor
_FEWEST_SLIDING = 10  # windows
_SHAPE = (
    1.41  # engines take the cone of friction for a pyramid, which differs by this factor with the direction
)
_MARGIN = 1.15  # on the interval, before the model's friction is called wrong
_NEEDS_SLIP = "feet that slide: with no slip, the log shows only the least friction that the floor has"


@dataclass(frozen=True, eq=False)
class Footing:
    """How the robot and its feet move over the floor in each window, in the world's axes."""

    velocity: Array  # (windows, 3) m/s, of the base
    slide: Array  # (windows, legs, 2) m/s, of each foot along the floor
    force: Array  # (windows, legs, 3) N, of the floor on each foot
    planted: NDArray[np.bool_]  # (windows, legs): it is loaded, in this window and in both neighbours


def find_footing(weights: Weights, values: Array) -> Footing:
    """Return the footing in the windows of `weights`, for a twin with these values."""
    balance = weights.balance
    windows = balance.windows
    force = weights.floor_forces(values)
    share = np.maximum(force[:, :, 2], 0) / (balance.body.mass * GRAVITY)
    loaded = share > _PLANTED
    planted = loaded & np.roll(loaded, 1, axis=0) & np.roll(loaded, -1, axis=0)
    velocity = _base_velocity(
        windows, balance.acceleration(values)[:, :3], share * np.where(planted, 1, 0.05)
    )
    return Footing(velocity, (velocity[:, None] + windows.foot_velocity)[:, :, :2], force, planted)


def floor_friction(footing: Footing, described: float) -> Estimate:
    """Return the friction of the floor: the ratio of the forces on a sliding foot, or else only a lower bound."""
    push = -footing.force[footing.planted][:, :2]
    slide = footing.slide[footing.planted]
    if not len(push):
        return Estimate(described, 0.0, math.inf, False, False, "", _NEEDS_SLIP)
    speed = np.linalg.norm(slide, axis=1)
    along = np.linalg.norm(push, axis=1)
    ratio = along / footing.force[footing.planted][:, 2]
    sliding = (speed > _SLIDING) & ((push * slide).sum(axis=1) > _AGAINST * speed * along)
    most_used = float(np.quantile(ratio, 0.95))
    if sliding.sum() >= _FEWEST_SLIDING:
        # A window in which a foot slides for only a part has a lower ratio, so the upper quartile counts.
        value = float(np.quantile(ratio[sliding], 0.75))
        halves = [float(np.quantile(half, 0.75)) for half in np.array_split(ratio[sliding], 2)]
        high = value * _SHAPE
        # A foot that slides uses all of the friction, so no other can use much more.
        if max(halves) < _SHAPE * min(halves) and most_used < high:
            low = value / _SHAPE
            return Estimate(value, low, high, True, not low / _MARGIN < described < high * _MARGIN, "", None)
    least = most_used / _SHAPE
    return Estimate(max(described, least), least, math.inf, False, False, "", _NEEDS_SLIP)


def described_friction(body: Body) -> float:
    """Return the friction between the feet and the floor in the starting twin, as MuJoCo would mix it."""
    bench = body.bench
    if bench.calibration.contact.friction is not None:
        return bench.calibration.contact.friction
    if body.floor_friction is not None:
        return body.floor_friction
    model = body.model
    on_feet = np.isin(model.body_weldid[model.geom_bodyid], [leg.link for leg in body.legs])
    paired = on_feet[model.pair_geom1] | on_feet[model.pair_geom2]
    if paired.any():
        return float(np.median(model.pair_friction[paired, 0]))
    soles = on_feet & ((model.geom_contype | model.geom_conaffinity) != 0)
    first = soles & (model.geom_priority > 0)
    if first.any():
        return float(model.geom_friction[first, 0].max())
    floors = model.geom_friction[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE, 0]
    return float(max([*model.geom_friction[soles, 0], *(floors if len(floors) else [1.0])]))


def _base_velocity(windows: Windows, force: Array, trust: Array) -> Array:
    """Return the velocity that agrees best with the accelerometer and with feet that mostly do not slide."""
    gained = (force - [0, 0, GRAVITY]) * windows.duration[:, None]
    step = (gained[1:] + gained[:-1]) / 2
    link = (windows.start[1:] == windows.end[:-1]) / _DRIFT**2
    weight = trust / _FOOT_NOISE**2
    for _ in range(_ROUNDS):
        diagonal = weight.sum(axis=1) + np.append(link, 0) + np.append(0, link) + 1e-6
        right = -(weight[:, :, None] * windows.foot_velocity).sum(axis=1)
        right[1:] += link[:, None] * step
        right[:-1] -= link[:, None] * step
        velocity = solveh_banded(np.array([np.append(0, -link), diagonal]), right)
        squares = ((velocity[:, None] + windows.foot_velocity) ** 2).sum(axis=2)
        weight = trust / (_FOOT_NOISE**2 + squares)
    return np.asarray(velocity)
