"""Forward kinematics from the base to one frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from transforms3d.quaternions import quat2mat

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.description import Frame, Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import cross_matrix


class Chain:
    """The pose of `frame` in the base frame, for positions given in the order of `joints`."""

    def __init__(self, robot: Robot, frame: str, joints: Sequence[str], where: Where) -> None:
        # A joint's transform is A + B·u + C·v, with (u, v) = (sin, cos) for a hinge and (q, ·) for a slide.
        terms = []
        columns = []
        references = []
        slides = []
        axes = []
        fixed = np.eye(4)
        for step in _path(robot, frame, where):
            placed = np.eye(4)
            placed[:3, :3] = quat2mat(step.orientation)
            placed[:3, 3] = step.position
            fixed = fixed @ placed
            if step.joint is None:
                continue
            if step.joint not in joints:
                raise where.error(f"'{frame}' moves with {step.joint}, which is not among the joints in use")
            joint = robot.joints[step.joint]
            turn = np.zeros((4, 4))
            if joint.kind == "prismatic":
                turn[:3, 3] = joint.axis
            else:
                turn[:3, :3] = cross_matrix(joint.axis)
            terms.append([fixed @ (np.eye(4) + turn @ turn), fixed @ turn, -fixed @ turn @ turn])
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
        """As plain data, so that a log can carry it."""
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
        chain = cls.__new__(cls)
        chain._terms = np.array(saved["terms"], dtype=float).reshape(3, -1, 4, 4)
        chain._columns, chain._slides = (
            np.array(saved["columns"], dtype=int),
            np.array(saved["slides"], dtype=bool),
        )
        chain._references, chain._axes, chain._tip = (
            np.array(saved[name]) for name in ("references", "axes", "tip")
        )
        return chain

    def pose(self, position: Array) -> Array:
        """(…, 4, 4) homogeneous transforms for (…, joints) positions."""
        steps = self._steps(position)
        pose = np.broadcast_to(self._tip, (*position.shape[:-1], 4, 4))
        for index in reversed(range(len(self._columns))):
            pose = steps[..., index, :, :] @ pose
        return pose

    def point(self, position: Array) -> Array:
        """(…, 3) origins of the frame, in m."""
        return self.pose(position)[..., :3, 3]

    def angular_velocity(self, position: Array, velocity: Array) -> Array:
        """How fast the frame turns relative to the base, in the base frame, in rad/s."""
        total = np.zeros(3)
        pose = np.eye(4)
        for index, step in enumerate(self._steps(position)):
            pose = pose @ step
            if not self._slides[index]:
                total += pose[:3, :3] @ self._axes[index] * velocity[self._columns[index]]
        return total

    def _steps(self, position: Array) -> Array:
        q = position[..., self._columns] - self._references
        u = np.where(self._slides, q, np.sin(q))[..., None, None]
        return self._terms[0] + self._terms[1] * u + self._terms[2] * np.cos(q)[..., None, None]


def _path(robot: Robot, frame: str, where: Where) -> list[Frame]:
    if frame not in robot.frames:
        named = [name for name in robot.frames if "#" not in name]
        raise where.error(f"{robot.path.name} has no link or site '{frame}'. {suggest(frame, named)}")
    path: list[Frame] = []
    name: str | None = frame
    while name != robot.base:
        if name is None:
            raise where.error(f"'{frame}' is not attached to the base, '{robot.base}'")
        path.append(robot.frames[name])
        name = path[-1].parent
    return path[::-1]
