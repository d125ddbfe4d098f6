"""Open a robot description of any kind."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.xml_file import read_xml
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joint_limits import apply_joint_limits
from sim2real_ros.robot.mjcf import read_mjcf
from sim2real_ros.robot.sdf import sdf_as_urdf
from sim2real_ros.robot.urdf import read_urdf
from sim2real_ros.robot.xacro_file import expand_xacro

_READERS = {"robot": read_urdf, "mujoco": read_mjcf}


def read_source(path: Path) -> Element:
    """Return the file's own XML. Only a file whose name says xacro is expanded."""
    if ".xacro" in map(str.lower, path.suffixes):
        return expand_xacro(path)
    return read_xml(path)


def read_description(path: Path) -> Element:
    """Return a description as URDF or MJCF, told apart by its content. SDF is converted to URDF."""
    root = read_source(path)
    if root.tag == "sdf":
        return sdf_as_urdf(root, path)
    if root.tag not in _READERS:
        raise Where(path).error(f"starts with <{root.tag}>, not URDF's <robot>, MJCF's <mujoco> or <sdf>")
    return root


def load_robot(path: Path, joint_limits: Iterable[Path] = ()) -> Robot:
    """Read the description, then apply limit files in order."""
    root = read_description(path)
    robot = _READERS[root.tag](root, path)
    for overrides in joint_limits:
        robot = apply_joint_limits(robot, overrides)
    return robot
