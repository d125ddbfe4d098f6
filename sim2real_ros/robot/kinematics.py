"""Forward kinematics from the base to a frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from transforms3d.quaternions import mat2quat

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.description import Frame, Robot
from sim2real_ros.robot.quantities import Array, Vector
from sim2real_ros.robot.rotations import cross_matrix

# Row 3·i + j is the cross product of the unit vectors i and j.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)


class Hinge(NamedTuple):
    """One joint of a chain in plain floats, placed in the frame of the joint before it, or in the base's."""

    column: int  # its index in the robot's arrays
    reference: float  # rad: the position at which it is not turned
    offset: Vector  # m
    placement: tuple[float, ...] | None  # a quaternion, or None if the two frames are parallel
    axis: Vector  # in its own frame


class Chain:
    """Computes the pose of `frame` in the base frame, for positions given in the order of `joints`."""

    def __init__(self, robot: Robot, frame: str, joints: Sequence[str], where: Where) -> None:
        # A joint's transform is A + B·u + C·v, with (u, v) = (sin, cos) for a hinge and (q, ·) for a slide.
        terms = []
        columns = []
        references = []
        slides = []
        axes = []
        fixed = np.eye(4)
        for step in _path(robot, frame, where):
            fixed = fixed @ step.placement()
            if step.joint is None:
                continue
            if step.joint not in joints:
                raise where.error(f"'{frame}' moves with {step.joint}, which is not among the joints in use")
            joint = robot.joints[step.joint]
            generator = np.zeros((4, 4))  # of the joint's motion
            if joint.kind == "prismatic":
                generator[:3, 3] = joint.axis
            else:
                generator[:3, :3] = cross_matrix(joint.axis)
            constant = fixed @ (np.eye(4) + generator @ generator)
            sine = fixed @ generator
            cosine = -fixed @ generator @ generator
            terms.append([constant, sine, cosine])
            columns.append(joints.index(step.joint))
            references.append(joint.reference)
            slides.append(joint.kind == "prismatic")
            axes.append(joint.axis)
            fixed = np.eye(4)
        self._terms = np.array(terms).reshape(-1, 3, 4, 4).swapaxes(0, 1)
        self._columns = np.array(columns, dtype=int)
        self._references = np.array(references)
        self._slides = np.array(slides, dtype=bool)
        self._axes = np.array(axes)
        self._tip = fixed

    def saved(self) -> dict[str, Any]:
        """Return the chain as plain data, so that a log can carry it."""
        return {
            "terms": self._terms.tolist(),
            "columns": self._columns.tolist(),
            "references": self._references.tolist(),
            "slides": self._slides.tolist(),
            "axes": self._axes.tolist(),
            "tip": self._tip.tolist(),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Chain:
        """Rebuild a chain from what `saved` returned."""
        chain = cls.__new__(cls)
        chain._terms = np.array(saved["terms"], dtype=float).reshape(3, -1, 4, 4)
        chain._columns = np.array(saved["columns"], dtype=int)
        chain._slides = np.array(saved["slides"], dtype=bool)
        chain._references = np.array(saved["references"])
        chain._axes = np.array(saved["axes"])
        chain._tip = np.array(saved["tip"])
        return chain

    def hinges(self) -> list[Hinge]:
        """Return the joints from the base outwards. None may be a slide."""
        hinges = []
        for index, column in enumerate(self._columns.tolist()):
            unturned = self._terms[0, index] + self._terms[2, index]
            rotation = unturned[:3, :3]
            placement = None if (rotation == np.eye(3)).all() else tuple(mat2quat(rotation).tolist())
            offset = tuple(unturned[:3, 3].tolist())
            axis = tuple(self._axes[index].astype(float).tolist())
            hinges.append(Hinge(column, float(self._references[index]), offset, placement, axis))
        return hinges

    @property
    def tip(self) -> Vector:
        """Return the frame's origin in the frame of the last joint, in m."""
        x, y, z = self._tip[:3, 3].tolist()
        return x, y, z

    def pose(self, position: Array) -> Array:
        """Return the frame's homogeneous transforms, (…, 4, 4), for positions of the shape (…, joints)."""
        if not len(self._columns):
            return np.broadcast_to(self._tip, (*position.shape[:-1], 4, 4))
        steps = self._steps(position)
        pose = self._tip
        for index in reversed(range(len(self._columns))):
            pose = steps[..., index, :, :] @ pose
        return pose

    def point(self, position: Array) -> Array:
        """Return the frame's origins, (…, 3), in m."""
        return self.pose(position)[..., :3, 3]

    def angular_velocity(self, position: Array, velocity: Array) -> Array:
        """Return how fast the frame turns relative to the base, in the base frame, in rad/s."""
        total = np.zeros(3)
        pose = np.eye(4)
        for index, step in enumerate(self._steps(position)):
            pose = pose @ step
            if not self._slides[index]:
                total += pose[:3, :3] @ self._axes[index] * velocity[self._columns[index]]
        return total

    def _steps(self, position: Array) -> Array:
        """Return the transform across each joint of the chain, as (…, joints of the chain, 4, 4)."""
        q = position.take(self._columns, axis=-1) - self._references
        u = np.where(self._slides, q, np.sin(q))[..., None, None]
        v = np.cos(q)[..., None, None]
        return self._terms[0] + self._terms[1] * u + self._terms[2] * v


def cross(a: Array, b: Array) -> Array:
    """Return a × b along the last axis. On small arrays it is several times quicker than `np.cross`."""
    products = a[..., :, None] * b[..., None, :]
    return products.reshape(*products.shape[:-2], 9) @ _CROSS


def _path(robot: Robot, frame: str, where: Where) -> list[Frame]:
    """Return the frames from the base, which is left out, down to `frame`."""
    if frame not in robot.frames:
        named = robot.named_frames
        raise where.error(f"{robot.path.name} has no link or site '{frame}'. {suggest(frame, named)}")
    path: list[Frame] = []
    name: str | None = frame
    while name != robot.base:
        if name is None:
            raise where.error(f"'{frame}' is not attached to the base, '{robot.base}'")
        path.append(robot.frames[name])
        name = path[-1].parent
    return path[::-1]
