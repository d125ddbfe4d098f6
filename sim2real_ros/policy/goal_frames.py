"""The frames in which a goal may come, and its way from each of them to the base frame."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from transforms3d.euler import euler2mat
from transforms3d.quaternions import mat2quat, qmult

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.text import one_line
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array, Vector

_LONGEST_NAME = 80  # characters of a sender's frame that a message repeats
_JOINTED_FORMATS = (".urdf", ".xacro", ".sdf")  # in which a link without a joint is welded to its parent
_PLANAR = [0, 1, 5]  # where a twist holds vx, vy and the yaw rate


@dataclass(frozen=True)
class FixedFrame:
    """A frame that the description lacks, and where it is fixed. With no keys, it is another name of the base."""

    parent: str | None = None  # default: the base
    xyz: Vector = (0.0, 0.0, 0.0)  # m
    rpy: Vector = (0.0, 0.0, 0.0)  # rad


class ForeignFrame(ValueError):
    """A goal came in a frame that is not known to be fixed to the base."""


class GoalFrames:
    """Transforms goals to the base frame, from any frame that is fixed to it."""

    def __init__(self, robot: Robot, declared: Mapping[str, FixedFrame], where: Where) -> None:
        self._robot = robot
        self._poses = _welded_to_base(robot)  # of each frame in the base frame, 4 × 4
        for name, frame in declared.items():
            if name in self._poses or name in robot.links_below(robot.joints):
                raise (where / name).error(f"is already placed by {robot.path.name}")
            if name.startswith("/"):
                raise (where / name).error("must be written without the leading /")
            parent = frame.parent or robot.base
            if parent not in self._poses:
                raise (where / name / "parent").error(
                    f"'{parent}' is not fixed to the base, '{robot.base}'. {suggest(parent, self._poses)}"
                )
            placement = np.eye(4)
            placement[:3, :3] = euler2mat(*frame.rpy)
            placement[:3, 3] = frame.xyz
            self._poses[name] = self._poses[parent] @ placement

    def in_base(self, kind: str, frame: str, values: Array) -> Array:
        """Return the goal that a message in `frame` holds. Raise `ForeignFrame` if it cannot be transformed.

        `kind` is the goal's type. For a velocity, `values` is the whole twist: linear, then angular.
        """
        name = frame.removeprefix("/")  # as tf2 does
        if name in ("", self._robot.base):
            return values[_PLANAR] if kind == "velocity" else values
        if name not in self._poses:
            raise ForeignFrame(self._refusal(name))
        rotation = self._poses[name][:3, :3]
        origin = self._poses[name][:3, 3]
        with np.errstate(all="ignore"):  # a goal that is not finite is refused by its keeper
            turned = rotation @ values[:3]
            if kind == "velocity":
                angular = rotation @ values[3:]
                linear = turned + np.cross(origin, angular)  # of the base's origin
                return np.concatenate([linear, angular])[_PLANAR]
            if kind == "pose":
                return np.concatenate([origin + turned, qmult(mat2quat(rotation), values[3:])])
            return origin + turned

    def _refusal(self, name: str) -> str:
        shown = one_line(name[:_LONGEST_NAME])
        base = self._robot.base
        return (
            f"A goal in the frame '{shown}' was refused: nothing fixes that frame to the base frame, '{base}'. "
            f"Send goals in '{base}'. If '{shown}' never moves against it, place it under topics.goal_frames."
        )


def _welded_to_base(robot: Robot) -> dict[str, Array]:
    """Return the pose of each named frame that the description fixes to the base."""
    poses = {robot.base: np.eye(4)}
    reached = [robot.base]
    for parent in reached:  # the list grows as the tree is walked
        for name, frame in robot.frames.items():
            if frame.parent == parent and frame.joint is None:
                poses[name] = poses[parent] @ frame.placement()
                reached.append(name)
    trusted = set(robot.named_frames)
    if robot.path.suffix not in _JOINTED_FORMATS:
        trusted &= _carriers(robot)  # a loose or mocap body of an MJCF reads like a welded one
    return {name: pose for name, pose in poses.items() if name in trusted or name == robot.base}


def _carriers(robot: Robot) -> set[str]:
    """Return the frames that have a joint below them."""
    carriers = set()
    for frame in robot.frames.values():
        parent = frame.parent if frame.joint else None
        while parent is not None and parent not in carriers:
            carriers.add(parent)
            parent = robot.frames[parent].parent
    return carriers
