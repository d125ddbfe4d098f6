"""The torque that the links need from each joint along a given motion, as linear functions of their inertias.

For a joint whose neighbours move as given, the equation of motion is

    INERTIA·q̈ + LOAD + SLOPE·sin(d) + GRAVITY·(cos(d) − 1) = torque,

where d is how far the joint is from its own given position. Each of the four tables is a sum over
the links that the joint carries, and each link's term is linear in its ten inertial parameters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from transforms3d.quaternions import quat2mat

from sim2real_ros.robot.calibration import inertia_values
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import cross_matrix
from sim2real_ros.sim.mujoco.model import mujoco

INERTIA, LOAD, SLOPE, GRAVITY = range(4)


@dataclass(frozen=True)
class Frame:
    """A frame's motion in the world, as (3, samples) vectors. Gravity counts as an upward acceleration."""

    rotation: Array  # (3, 3, samples)
    origin: Array
    angular_velocity: Array
    angular_acceleration: Array
    acceleration: Array
    # Each joint that carries the frame: its axis, and its anchor if it is a hinge.
    axes: dict[int, tuple[Array, Array | None]] = field(default_factory=dict)

    def shifted(self, offset: Array) -> Frame:
        """Return the motion of a point of the same body, `offset` away."""
        tangential = _cross(self.angular_acceleration, offset)
        centripetal = _cross(self.angular_velocity, _cross(self.angular_velocity, offset))
        acceleration = self.acceleration + (tangential + centripetal)
        return replace(self, origin=self.origin + offset, acceleration=acceleration)

    def to_world(self, vector: Array) -> Array:
        """Return a vector that is fixed in the frame, in the world's axes."""
        return np.einsum("ijn,j->in", self.rotation, vector)

    def to_local(self, vector: Array) -> Array:
        """Return (3, samples) vectors of the world in the frame's axes."""
        return np.einsum("jin,jn->in", self.rotation, vector)


def inertial_vector(mass: float, centre: Array, inertia: Array) -> Array:
    """Return a link's ten inertial parameters: mass, first moment, and inertia about the link's origin."""
    about_origin = inertia + mass * (centre @ centre * np.eye(3) - np.outer(centre, centre))
    return np.array([mass, *(mass * centre), *inertia_values(about_origin)])


def link_frames(model: Any, motion: Array) -> list[Frame]:
    """Return each body's motion. `motion` is (3, samples, joints) positions, velocities and accelerations."""
    count = motion.shape[1]
    zero = np.zeros((3, count))
    up = np.tile(-model.opt.gravity[:, None], count)
    frames = [Frame(np.tile(np.eye(3)[..., None], count), zero, zero, zero, up)]
    for body in range(1, model.nbody):
        frames.append(_child(model, body, frames[model.body_parentid[body]], motion))
    return frames


def gravity_levers(model: Any, frames: Sequence[Frame], masses: Sequence[tuple[float, Array]]) -> Array:
    """Return (joints, 2, 3, samples) levers of gravity, given each body's mass and centre of mass.

    Their product with the upward acceleration is the effort that holds a joint still, and that effort's slope
    against the joint's position.
    """
    levers = np.zeros((model.njnt, 2, *frames[0].origin.shape), np.float32)
    for frame, (mass, centre), compensated in zip(frames, masses, model.body_gravcomp, strict=True):
        weighing = mass * (1 - compensated)
        place = frame.origin + frame.to_world(centre)
        for joint, (axis, anchor) in frame.axes.items():
            if anchor is None:
                levers[joint, 0] += weighing * axis
            else:
                lever = weighing * _cross(axis, place - anchor)
                levers[joint, 0] += lever
                levers[joint, 1] += _cross(axis, lever)
    return levers


def regressors(
    model: Any, motion: Array, frames: Sequence[Frame] | None = None
) -> Iterator[tuple[int, int, Array]]:
    """Yield (body, joint, terms) for each body and each joint that carries it.

    `motion` is as for `link_frames`, and `frames` is their result, if it is at hand. `terms` is
    (10, 4, samples): the product with the body's `inertial_vector` gives its part of the joint's four tables.
    """
    count = motion.shape[1]
    zero = np.zeros((3, count))
    frames = frames or link_frames(model, motion)
    up = frames[0].acceleration
    for body in range(1, model.nbody):
        link = frames[body]
        if model.body_mass[body] <= 0:
            continue
        weight = up * (1 - model.body_gravcomp[body])
        proper_acceleration = link.to_local(link.acceleration - up + weight)
        weight = link.to_local(weight)
        angular_velocity = link.to_local(link.angular_velocity)
        angular_acceleration = link.to_local(link.angular_acceleration)
        for joint, (axis, anchor) in link.axes.items():
            # How the link moves for a unit speed of this joint.
            about = zero if anchor is None else link.to_local(axis)
            along = link.to_local(axis if anchor is None else _cross(axis, link.origin - anchor))
            tables = np.zeros((10, 4, count))
            tables[:, INERTIA] = _effort(about, along, along, about)
            tables[:, LOAD] = _effort(
                about, along, proper_acceleration, angular_acceleration, angular_velocity
            )
            tables[:, LOAD] -= tables[:, INERTIA] * motion[2, :, joint]
            if anchor is not None:
                tables[:, SLOPE] = _effort(about, along, _cross(weight, about))
                tables[:, GRAVITY] = _effort(about, along, weight)
            yield body, joint, tables


def _child(model: Any, body: int, parent: Frame, motion: Array) -> Frame:
    """Return a body's motion from its parent's, by the forward pass of the Newton-Euler recursion."""
    link = parent.shifted(parent.to_world(model.body_pos[body]))
    rotation = np.einsum("ijn,jk->ikn", link.rotation, quat2mat(model.body_quat[body]))
    link = replace(link, rotation=rotation)
    for joint in range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]):
        q, v, a = motion[:, :, joint]
        q = q - model.qpos0[joint]
        axis = link.to_world(model.jnt_axis[joint])
        if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE:
            link = link.shifted(axis * q)
            coriolis = 2 * _cross(link.angular_velocity, axis * v)
            acceleration = link.acceleration + axis * a + coriolis
            link = replace(link, acceleration=acceleration, axes={**link.axes, joint: (axis, None)})
            continue
        link = link.shifted(link.to_world(model.jnt_pos[joint]))
        turn = cross_matrix(model.jnt_axis[joint])
        # Rodrigues' formula for the rotation by q about the axis.
        step = np.eye(3)[..., None] + turn[..., None] * np.sin(q) + (turn @ turn)[..., None] * (1 - np.cos(q))
        link = Frame(
            np.einsum("ijn,jkn->ikn", link.rotation, step),
            link.origin,
            link.angular_velocity + axis * v,
            link.angular_acceleration + axis * a + _cross(link.angular_velocity, axis * v),
            link.acceleration,
            {**link.axes, joint: (axis, link.origin)},
        )
        link = link.shifted(-link.to_world(model.jnt_pos[joint]))
    return link


def _effort(
    about: Array,
    along: Array,
    acceleration: Array,
    angular_acceleration: Array | None = None,
    angular_velocity: Array | None = None,
) -> Array:
    """Return (10, samples) coefficients of a joint's effort: Newton's and Euler's equations, projected on it.

    `about` and `along` are the link's angular and linear velocity for a unit speed of the joint.
    """
    rows = np.zeros((10, about.shape[1]))
    rows[0] = (along * acceleration).sum(axis=0)
    rows[1:4] = _cross(acceleration, about)
    if angular_acceleration is not None:
        rows[1:4] += _cross(along, angular_acceleration)
        rows[4:] = _symmetric(about, angular_acceleration)
    if angular_velocity is not None:
        rows[1:4] += _cross(angular_velocity, _cross(angular_velocity, along))
        rows[4:] += _symmetric(_cross(about, angular_velocity), angular_velocity)
    return rows


def _symmetric(a: Array, b: Array) -> Array:
    """Return the coefficients of xx, yy, zz, xy, xz and yz in aᵀ·I·b."""
    first = [0, 0, 1]
    second = [1, 2, 2]
    return np.concatenate([a * b, a[first] * b[second] + a[second] * b[first]])


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
