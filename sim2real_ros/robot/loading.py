"""Open a robot description of any kind."""

from __future__ import annotations

import dataclasses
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
from sim2real_ros.robot.xacro_file import XacroArguments, expand_xacro, is_xacro

_READERS = {"robot": read_urdf, "mujoco": read_mjcf}


def read_source(path: Path, xacro_arguments: XacroArguments | None = None) -> Element:
    """Return the file's own XML. Only a file whose name says xacro is expanded."""
    if is_xacro(path):
        return expand_xacro(path, xacro_arguments)
    return read_xml(path)


def read_description(path: Path, xacro_arguments: XacroArguments | None = None) -> Element:
    """Return a description as URDF or MJCF, told apart by its content. SDF is converted to URDF."""
    root = read_source(path, xacro_arguments)
    if root.tag == "sdf":
        return sdf_as_urdf(root, path)
    if root.tag not in _READERS:
        raise Where(path).error(f"starts with <{root.tag}>, not URDF's <robot>, MJCF's <mujoco> or <sdf>")
    return root


def load_robot(
    path: Path, joint_limits: Iterable[Path] = (), xacro_arguments: XacroArguments | None = None
) -> Robot:
    """Read the description, then apply limit files in order. Only a xacro file uses `xacro_arguments`."""
    root = read_description(path, xacro_arguments)
    robot = _READERS[root.tag](root, path)
    robot = dataclasses.replace(robot, xacro_arguments=dict(xacro_arguments or {}))
    for overrides in joint_limits:
        robot = apply_joint_limits(robot, overrides)
    return robot
