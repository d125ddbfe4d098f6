"""A robot as rigid bodies between the joints that are measured, placed for many poses at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.description import Joint, Mimic, Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import cross_matrix


@dataclass(frozen=True, eq=False)
class Body:
    """The links that one joint moves as a whole. The first body is the base, and has no joint."""

    parent: int
    joint: Joint | None
    mount: Array  # the joint's frame in the parent body's, before it moves
    drive: Mimic | None  # how the joint follows a measured one. None if its position is unknown.


class Skeleton:
    """The bodies below the base. A joint that is neither in `joints` nor mimics one stays at its reference."""

    def __init__(self, robot: Robot, joints: Sequence[str]) -> None:
        self.joints = tuple(joints)
        self.bodies = [Body(-1, None, np.eye(4), None)]
        self.places = {robot.base: (0, np.eye(4))}  # each frame's body, and its transform in that body
        children: dict[str | None, list[str]] = {}
        for name, frame in robot.frames.items():
            children.setdefault(frame.parent, []).append(name)
        reached = [robot.base]
        for parent in reached:  # the list grows as the tree is walked
            for name in children.get(parent, []):
                self._attach(robot, name, parent)
                reached.append(name)

        # A joint's transform is A + B·u + C·v, with (u, v) = (sin, cos) for a hinge and (q, ·) for a slide.
        count = len(self.bodies)
        self.gearing = np.zeros((count, len(joints)))  # each body's joint position, per measured position
        self._offsets = np.zeros((count, 1))
        self._terms = np.zeros((count, 3, 16))
        self._slides = []
        for index, body in enumerate(self.bodies):
            generator = np.zeros((4, 4))
            if body.joint is not None and body.joint.kind == "prismatic":
                generator[:3, 3] = body.joint.axis
                self._slides.append(index)
            elif body.joint is not None:
                generator[:3, :3] = cross_matrix(body.joint.axis)
            square = generator @ generator
            self._terms[index] = (body.mount @ np.array([np.eye(4) + square, generator, -square])).reshape(
                3, 16
            )
            if body.joint is not None and body.drive is not None:
                self.gearing[index, self.joints.index(body.drive.leader)] = body.drive.multiplier
                self._offsets[index] = body.drive.offset - body.joint.reference
        self._parents = [body.parent for body in self.bodies]

    def lineage(self, body: int) -> list[int]:
        """Return `body` and each one above it, without the base."""
        return [body, *self.lineage(self.bodies[body].parent)] if body else []

    def place(self, positions: Array) -> Array:
        """Return the bodies' transforms in the base frame, (bodies, poses, 4, 4), for positions (poses, joints)."""
        return self.place_bodies(self.gearing @ positions.T + self._offsets)

    def place_bodies(self, displacement: Array) -> Array:
        """Do as `place`, given how far each body's joint is from its reference, with shape (bodies, poses)."""
        weights = np.ones((*displacement.shape, 3))
        weights[..., 1] = np.sin(displacement)
        weights[..., 2] = np.cos(displacement)
        for index in self._slides:
            weights[index, :, 1] = displacement[index]
        poses = (weights @ self._terms).reshape(*displacement.shape, 4, 4)
        for index, parent in enumerate(self._parents):
            if parent > 0:
                poses[index] = poses[parent] @ poses[index]
        return poses

    def _attach(self, robot: Robot, name: str, parent: str) -> None:
        frame = robot.frames[name]
        body, above = self.places[parent]
        placement = above @ frame.placement()
        if frame.joint is None:
            self.places[name] = body, placement
            return
        self.places[name] = len(self.bodies), np.eye(4)
        drive = _drive(robot, frame.joint, self.joints)
        self.bodies.append(Body(body, robot.joints[frame.joint], placement, drive))


def _drive(robot: Robot, joint: str, measured: Sequence[str]) -> Mimic | None:
    """Return how `joint` follows a measured one, through any number of mimics, or None if it follows none."""
    drive = Mimic(joint)
    for _ in range(len(robot.mimics) + 1):
        if drive.leader in measured:
            return drive
        if drive.leader not in robot.mimics:
            break
        tie = robot.mimics[drive.leader]
        drive = Mimic(
            tie.leader, drive.multiplier * tie.multiplier, drive.offset + drive.multiplier * tie.offset
        )
    return None
