"""What the links ask of each joint along a given motion, as linear functions of their inertias.

For a joint whose neighbours move as given, the equation of motion is

    INERTIA·q̈ + LOAD + SLOPE·sin(d) + GRAVITY·(cos(d) − 1) = torque,

where d is how far the joint is from its own given position. Each of the four tables is a sum over
the links that the joint carries, and each link's term is linear in its ten inertial parameters.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from transforms3d.quaternions import quat2mat

from sim2real_ros.robot.calibration import inertia_values
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import cross_matrix
from sim2real_ros.sim.mujoco.model import mujoco

INERTIA, LOAD, SLOPE, GRAVITY = range(4)


@dataclass(frozen=True)
class _Link:
    """A frame's motion in the world, as (3, samples) vectors. Gravity counts as an upward acceleration."""

    rotation: Array  # (3, 3, samples)
    origin: Array
    spin: Array
    turning: Array  # angular acceleration
    acceleration: Array
    axes: dict[int, tuple[Array, Array | None]] = field(default_factory=dict)  # with a hinge's anchor

    def shifted(self, offset: Array) -> _Link:
        """The same body, seen at a point `offset` away."""
        extra = _cross(self.turning, offset) + _cross(self.spin, _cross(self.spin, offset))
        return _Link(
            self.rotation, self.origin + offset, self.spin, self.turning, self.acceleration + extra, self.axes
        )

    def to_world(self, vector: Array) -> Array:
        return np.einsum("ijn,j->in", self.rotation, vector)

    def to_local(self, vector: Array) -> Array:
        return np.einsum("jin,jn->in", self.rotation, vector)


def inertial_vector(mass: float, centre: Array, inertia: Array) -> Array:
    """Mass, first moment, and inertia about the link's origin."""
    about_origin = inertia + mass * (centre @ centre * np.eye(3) - np.outer(centre, centre))
    return np.array([mass, *(mass * centre), *inertia_values(about_origin)])


def regressors(model: Any, motion: Array) -> Iterator[tuple[int, int, Array]]:
    """(body, joint that carries it, (10, 4, samples) terms), along a (3, samples, joints) motion."""
    count = motion.shape[1]
    zero = np.zeros((3, count))
    up = np.tile(-model.opt.gravity[:, None], count)
    links = [_Link(np.tile(np.eye(3)[..., None], count), zero, zero, zero, up)]
    for body in range(1, model.nbody):
        link = _child(model, body, links[model.body_parentid[body]], motion)
        links.append(link)
        if model.body_mass[body] <= 0:
            continue
        weight = up * (1 - model.body_gravcomp[body])
        felt = link.acceleration - up + weight
        spin, turning, felt, weight = map(link.to_local, (link.spin, link.turning, felt, weight))
        for joint, (axis, anchor) in link.axes.items():
            # How the link moves for a unit speed of this joint.
            about = zero if anchor is None else link.to_local(axis)
            along = link.to_local(axis if anchor is None else _cross(axis, link.origin - anchor))
            tables = np.zeros((10, 4, count))
            tables[:, INERTIA] = _effort(about, along, along, about)
            tables[:, LOAD] = _effort(about, along, felt, turning, spin)
            tables[:, LOAD] -= tables[:, INERTIA] * motion[2, :, joint]
            if anchor is not None:
                tables[:, SLOPE] = _effort(about, along, _cross(weight, about))
                tables[:, GRAVITY] = _effort(about, along, weight)
            yield body, joint, tables


def _child(model: Any, body: int, parent: _Link, motion: Array) -> _Link:
    link = parent.shifted(parent.to_world(model.body_pos[body]))
    rotation = np.einsum("ijn,jk->ikn", link.rotation, quat2mat(model.body_quat[body]))
    link = _Link(rotation, link.origin, link.spin, link.turning, link.acceleration, link.axes)
    for joint in range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]):
        q, v, a = motion[:, :, joint]
        q = q - model.qpos0[joint]
        axis = link.to_world(model.jnt_axis[joint])
        if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE:
            link = link.shifted(axis * q)
            acceleration = link.acceleration + axis * a + 2 * _cross(link.spin, axis * v)
            axes = {**link.axes, joint: (axis, None)}
            link = _Link(link.rotation, link.origin, link.spin, link.turning, acceleration, axes)
            continue
        link = link.shifted(link.to_world(model.jnt_pos[joint]))
        turn = cross_matrix(model.jnt_axis[joint])
        step = np.eye(3)[..., None] + turn[..., None] * np.sin(q) + (turn @ turn)[..., None] * (1 - np.cos(q))
        link = _Link(
            np.einsum("ijn,jkn->ikn", link.rotation, step),
            link.origin,
            link.spin + axis * v,
            link.turning + axis * a + _cross(link.spin, axis * v),
            link.acceleration,
            {**link.axes, joint: (axis, link.origin)},
        )
        link = link.shifted(-link.to_world(model.jnt_pos[joint]))
    return link


def _effort(
    about: Array, along: Array, acceleration: Array, turning: Array | None = None, spin: Array | None = None
) -> Array:
    """(10, samples): Newton's and Euler's equations, projected on a joint's motion."""
    rows = np.zeros((10, about.shape[1]))
    rows[0] = (along * acceleration).sum(axis=0)
    rows[1:4] = _cross(acceleration, about)
    if turning is not None:
        rows[1:4] += _cross(along, turning)
        rows[4:] = _symmetric(about, turning)
    if spin is not None:
        rows[1:4] += _cross(spin, _cross(spin, along))
        rows[4:] += _symmetric(_cross(about, spin), spin)
    return rows


def _symmetric(a: Array, b: Array) -> Array:
    """The coefficients of xx, yy, zz, xy, xz and yz in aᵀ·I·b."""
    first = [0, 0, 1]
    second = [1, 2, 2]
    return np.concatenate([a * b, a[first] * b[second] + a[second] * b[first]])


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
