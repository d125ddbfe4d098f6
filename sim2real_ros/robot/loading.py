"""Open a robot description of either kind."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.xml_file import read_xml
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joint_limits import apply_joint_limits
from sim2real_ros.robot.mjcf import read_mjcf
from sim2real_ros.robot.urdf import read_urdf

_READERS = {"robot": read_urdf, "mujoco": read_mjcf}


def load_robot(path: Path, joint_limits: Iterable[Path] = ()) -> Robot:
    """Read URDF or MJCF, told apart by content, then apply limit files in order."""
    root = read_xml(path)
    if root.tag not in _READERS:
        raise Where(path).error(f"starts with <{root.tag}>, not URDF's <robot> or MJCF's <mujoco>")
    robot = _READERS[root.tag](root, path)
    for overrides in joint_limits:
        robot = apply_joint_limits(robot, overrides)
    return robot
