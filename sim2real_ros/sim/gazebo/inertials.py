"""Change a link's mass, in URDF or SDF, and find the link that carries a frame once Gazebo has merged them."""

from __future__ import annotations

from collections.abc import Container
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from transforms3d.euler import euler2mat
from transforms3d.quaternions import quat2mat

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.calibration import BodyTwin, inertia_matrix, inertia_values
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.sdf import MOMENTS
from sim2real_ros.robot.sdf_poses import own_pose, text_of, words
from sim2real_ros.sim.gazebo.editing import put, reach, remove


def carrier(robot: Robot, frame: str, links: Container[str]) -> tuple[str | None, Array]:
    """The nearest of `links` at or above a frame, and the frame's pose in it. None is the world."""
    offset = np.eye(4)
    name: str | None = frame
    while name is not None and name not in links:
        step = robot.frames[name]
        placed = np.eye(4)
        placed[:3, :3] = quat2mat(step.orientation)
        placed[:3, 3] = step.position
        offset = placed @ offset
        name = step.parent
    return name, offset


def calibrate_link(link: Element, twin: BodyTwin, sdf: bool, where: Where) -> None:
    described, centre, inertia = read_inertial(link, sdf, where)
    mass = described if twin.mass is None else twin.mass
    if twin.inertia is not None:
        inertia = inertia_matrix(twin.inertia)
    elif described > 0:
        inertia = inertia * mass / described
    _write(link, sdf, mass, centre if twin.center_of_mass is None else np.array(twin.center_of_mass), inertia)


def add_point_mass(link: Element, added: float, point: Array, where: Where) -> None:
    """To an SDF link."""
    mass, centre, inertia = read_inertial(link, True, where)
    arm = point - centre
    total = mass + added
    inertia = inertia + mass * added / total * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    _write(link, True, total, centre + arm * added / total, inertia)


def read_inertial(link: Element, sdf: bool, where: Where) -> tuple[float, Array, Array]:
    """Mass, centre of mass, and inertia about it, in the link's frame."""
    inertial = reach(link, "inertial")
    if sdf:
        pose = own_pose(inertial, where)
        centre = pose[:3, 3]
        axes = pose[:3, :3]
        mass = text_of(inertial, "mass", "1")
        moments = [text_of(inertial, f"inertia/{key}", "1" if key[1] == key[2] else "0") for key in MOMENTS]
    else:
        xyz, rpy = (numbers(reach(inertial, "origin").get(key, "0 0 0"), 3, where) for key in ("xyz", "rpy"))
        centre = np.array(xyz)
        axes = euler2mat(*rpy)
        mass = reach(inertial, "mass").get("value", "0")
        moments = [reach(inertial, "inertia").get(key, "0") for key in MOMENTS]
    xx, yy, zz, xy, xz, yz = numbers(" ".join(moments), 6, where / "inertia")
    inertia = axes @ inertia_matrix((xx, yy, zz, xy, xz, yz)) @ axes.T
    return numbers(mass, 1, where / "mass")[0], centre, inertia


def _write(link: Element, sdf: bool, mass: float, centre: Array, inertia: Array) -> None:
    remove(link, "inertial")
    inertial = SubElement(link, "inertial")
    moments = dict(zip(MOMENTS, map(repr, inertia_values(inertia)), strict=True))
    if sdf:
        put(inertial, "pose", f"{words(centre)} 0 0 0")
        put(inertial, "mass", mass)
        for key, value in moments.items():
            put(inertial, f"inertia/{key}", value)
    else:
        SubElement(inertial, "origin", xyz=words(centre))
        SubElement(inertial, "mass", value=repr(mass))
        SubElement(inertial, "inertia", moments)
