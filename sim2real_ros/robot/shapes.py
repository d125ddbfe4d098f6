"""The shapes of a robot's links, as its description gives them. No mesh is opened here."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from transforms3d.euler import euler2mat

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.quantities import Array


@dataclass(frozen=True, eq=False)
class Shape:
    """One shape of a link, in m.

    `size` is a sphere's radius, a cylinder's or capsule's radius and half-length along z, the half-sizes of a box or
    an ellipsoid, or a mesh's scale.
    """

    link: str
    kind: str
    solid: bool  # it is for collisions, and not only for display
    size: tuple[float, ...] = ()
    placement: Array = field(default_factory=lambda: np.eye(4))  # homogeneous, in the link's frame
    mesh: str = ""  # the file, as the description names it
    vertices: tuple[float, ...] = ()  # of a mesh that has no file
    problem: str = ""  # why it cannot be used. Only a guard that needs the shape minds.


def shapes_to_enclose(shapes: Iterable[Shape], link: str) -> list[Shape]:
    """Return a link's collision shapes, or its visual ones if it has none."""
    own = [shape for shape in shapes if shape.link == link]
    return [shape for shape in own if shape.solid] or own


def finite_numbers(text: str, count: int | None, where: Where) -> list[float]:
    """Return the numbers of an attribute. Raise if any is infinite."""
    values = numbers(text, count, where)
    if not all(map(math.isfinite, values)):
        raise where.error("must be finite")
    return values


def urdf_shapes(root: Element, path: Path) -> tuple[Shape, ...]:
    """Return the collision and visual shapes of every link of a URDF tree."""
    shapes = []
    for link in root.findall("link"):
        name = link.get("name", "")
        for part in link.findall("collision") + link.findall("visual"):
            geometry = part.find("geometry/*")
            if geometry is None:
                continue
            solid = part.tag == "collision"
            where = Where(path.name, part.tag) / geometry.tag
            try:
                size = _urdf_size(geometry, where)
                placement = _urdf_placement(part, where)
            except InputError as error:
                shapes.append(Shape(name, geometry.tag, solid, problem=str(error)))
            else:
                shapes.append(Shape(name, geometry.tag, solid, size, placement, geometry.get("filename", "")))
    return tuple(shapes)


def _urdf_size(geometry: Element, where: Where) -> tuple[float, ...]:
    def read(key: str, count: int, default: str = "") -> list[float]:
        return finite_numbers(geometry.get(key, default), count, where / key)

    if geometry.tag == "mesh":
        return tuple(read("scale", 3, "1 1 1"))
    if geometry.tag == "box":
        return tuple(side / 2 for side in read("size", 3))
    if geometry.tag == "sphere":
        return tuple(read("radius", 1))
    if geometry.tag in ("cylinder", "capsule"):
        return read("radius", 1)[0], read("length", 1)[0] / 2
    raise where.error("is no box, sphere, cylinder, capsule or mesh")


def _urdf_placement(part: Element, where: Where) -> Array:
    placement = np.eye(4)
    origin = part.find("origin")
    if origin is not None:
        placement[:3, 3] = finite_numbers(origin.get("xyz", "0 0 0"), 3, where / "origin.xyz")
        placement[:3, :3] = euler2mat(*finite_numbers(origin.get("rpy", "0 0 0"), 3, where / "origin.rpy"))
    return placement
