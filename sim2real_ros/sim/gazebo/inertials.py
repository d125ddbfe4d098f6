"""Change a link's mass, in URDF or SDF, and find the link that carries a frame once Gazebo has merged them."""

from __future__ import annotations

from collections.abc import Container
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from transforms3d.euler import euler2mat

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.calibration import BodyTwin, inertia_matrix, inertia_values
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.sdf import DEFAULT_MOMENTS, MOMENTS
from sim2real_ros.robot.sdf_poses import numbers_text, own_pose, text_of
from sim2real_ros.sim.gazebo.editing import find_or_create, put, remove


def carrier(robot: Robot, frame: str, links: Container[str]) -> tuple[str | None, Array]:
    """Return the nearest of `links` at or above a frame, and the frame's pose in it. None is the world."""
    offset = np.eye(4)
    name: str | None = frame
    while name is not None and name not in links:
        step = robot.frames[name]
        offset = step.placement() @ offset
        name = step.parent
    return name, offset


def calibrate_link(link: Element, twin: BodyTwin, sdf: bool, where: Where) -> None:
    """Give a URDF or SDF link the mass, centre of mass and inertia of its twin."""
    described, centre, inertia = read_inertial(link, sdf, where)
    mass = described if twin.mass is None else twin.mass
    if twin.inertia is not None:
        inertia = inertia_matrix(twin.inertia)
    elif described > 0:
        inertia = inertia * mass / described
    if twin.center_of_mass is not None:
        centre = np.array(twin.center_of_mass)
    _write(link, sdf, mass, centre, inertia)


def add_point_mass(link: Element, added: float, point: Array, where: Where) -> None:
    """Add a mass of `added` kg to an SDF link, at `point` in the link's frame."""
    mass, centre, inertia = read_inertial(link, True, where)
    arm = point - centre
    total = mass + added
    reduced_mass = mass * added / total
    inertia = inertia + reduced_mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))  # parallel axes
    _write(link, True, total, centre + arm * added / total, inertia)


def read_inertial(link: Element, sdf: bool, where: Where) -> tuple[float, Array, Array]:
    """Return a link's mass, its centre of mass and its inertia about that, in the link's frame."""
    inertial = find_or_create(link, "inertial")
    if sdf:
        pose = own_pose(inertial, where)
        centre = pose[:3, 3]
        axes = pose[:3, :3]
        mass = text_of(inertial, "mass", "1")
        moments = [text_of(inertial, f"inertia/{key}", DEFAULT_MOMENTS[key]) for key in MOMENTS]
    else:
        origin = find_or_create(inertial, "origin")
        xyz = numbers(origin.get("xyz", "0 0 0"), 3, where)
        rpy = numbers(origin.get("rpy", "0 0 0"), 3, where)
        centre = np.array(xyz)
        axes = euler2mat(*rpy)
        mass = find_or_create(inertial, "mass").get("value", "0")
        moments = [find_or_create(inertial, "inertia").get(key, "0") for key in MOMENTS]
    xx, yy, zz, xy, xz, yz = numbers(" ".join(moments), 6, where / "inertia")
    inertia = axes @ inertia_matrix((xx, yy, zz, xy, xz, yz)) @ axes.T
    return numbers(mass, 1, where / "mass")[0], centre, inertia


def _write(link: Element, sdf: bool, mass: float, centre: Array, inertia: Array) -> None:
    remove(link, "inertial")
    inertial = SubElement(link, "inertial")
    moments = dict(zip(MOMENTS, map(repr, inertia_values(inertia)), strict=True))
    if sdf:
        put(inertial, "pose", f"{numbers_text(centre)} 0 0 0")
        put(inertial, "mass", mass)
        for key, value in moments.items():
            put(inertial, f"inertia/{key}", value)
    else:
        SubElement(inertial, "origin", xyz=numbers_text(centre))
        SubElement(inertial, "mass", value=repr(mass))
        SubElement(inertial, "inertia", moments)
