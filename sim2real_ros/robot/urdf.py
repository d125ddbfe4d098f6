"""Read joints, frames and shapes from URDF. Meshes are never opened."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from transforms3d.euler import euler2quat

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.description import Frame, Joint, Mimic, Robot, unit
from sim2real_ros.robot.shapes import urdf_shapes

_MOVING = ("revolute", "continuous", "prismatic")
_KINDS = (*_MOVING, "fixed", "floating")


def read_urdf(root: Element, path: Path) -> Robot:
    """Return the robot that a URDF tree describes."""
    if any("xacro" in element.tag for element in root.iter()):
        raise Where(path).error(f"holds xacro macros. Expand it first: xacro {path.name} > robot.urdf")
    links = [link.get("name", "") for link in root.findall("link")]
    joints: dict[str, Joint] = {}
    frames: dict[str, Frame] = {}
    mimics: dict[str, Mimic] = {}
    floating: str | None = None
    seen: set[str] = set()
    for element in root.findall("joint"):
        name = element.get("name", "")
        kind = element.get("type", "")
        where = Where(path, f"joint '{name}'")
        if not name or name in seen:
            raise where.error("every joint needs a name of its own")
        seen.add(name)
        if kind not in _KINDS:
            raise where.error(f"the type '{kind}' is not supported. {suggest(kind, _KINDS)}")
        parent = _attribute(element, "parent", "link", "")
        child = _attribute(element, "child", "link", "")
        for link in (parent, child):
            if link not in links:
                raise where.error(f"names the missing link '{link}'. {suggest(link, links)}")
        if child in frames:
            raise where.error(f"gives the link '{child}' a second parent")
        xyz: Any = numbers(_attribute(element, "origin", "xyz", "0 0 0"), 3, where / "origin.xyz")
        rpy = numbers(_attribute(element, "origin", "rpy", "0 0 0"), 3, where / "origin.rpy")
        if not all(map(math.isfinite, xyz + rpy)):
            raise (where / "origin").error("must be finite")
        orientation = tuple(euler2quat(*rpy).tolist())
        frames[child] = Frame(parent, tuple(xyz), orientation, name if kind in _MOVING else None)
        if kind in _MOVING:
            joints[name] = _joint(element, name, kind, where)
            if element.find("mimic") is not None:
                mimics[name] = _mimic(element, where / "mimic")
        elif kind == "floating":
            floating = child
    base = _root(links, frames, Where(path))
    frames = {base: Frame(None), **frames}
    name = root.get("name", path.stem)
    shapes = urdf_shapes(root, path)
    return Robot(
        name, path, joints, frames, floating or base, floating is not None, mimics=mimics, shapes=shapes
    )


def _attribute(element: Element, tag: str, name: str, default: str) -> str:
    child = element.find(tag)
    return default if child is None else child.get(name, default)


def _joint(element: Element, name: str, kind: Any, where: Where) -> Joint:
    def number(tag: str, attribute: str) -> float:
        return numbers(_attribute(element, tag, attribute, "0"), 1, where / tag / attribute)[0]

    def limit(attribute: str) -> float:
        value = number("limit", attribute)
        return value if value > 0 else math.inf  # exporters write 0 or -1 for a limit that they do not know

    if kind != "continuous" and element.find("limit") is None:
        raise where.error(f"a {kind} joint needs a <limit>")
    axis = numbers(_attribute(element, "axis", "xyz", "1 0 0"), 3, where / "axis")
    joint = Joint(
        name,
        kind,
        axis=tuple(unit(axis, where / "axis").tolist()),
        lower=-math.inf if kind == "continuous" else number("limit", "lower"),
        upper=math.inf if kind == "continuous" else number("limit", "upper"),
        velocity=limit("velocity"),
        effort=limit("effort"),
        damping=number("dynamics", "damping"),
    )
    joint.check(where)
    return joint


def _mimic(joint: Element, where: Where) -> Mimic:
    multiplier = numbers(_attribute(joint, "mimic", "multiplier", "1"), 1, where / "multiplier")[0]
    offset = numbers(_attribute(joint, "mimic", "offset", "0"), 1, where / "offset")[0]
    if not math.isfinite(multiplier + offset):
        raise where.error("must be finite")
    return Mimic(_attribute(joint, "mimic", "joint", ""), multiplier, offset)


def _root(links: list[str], frames: dict[str, Frame], where: Where) -> str:
    """Return the root link, after checking that the links form one tree."""
    roots = [link for link in links if link not in frames]
    if len(roots) != 1:
        raise where.error(f"needs exactly one root link, and has {len(roots)}: {', '.join(roots[:10])}")
    children: dict[str | None, list[str]] = {}
    for link, frame in frames.items():
        children.setdefault(frame.parent, []).append(link)
    reached = list(roots)
    for link in reached:  # the list grows as the tree is walked
        reached.extend(children.get(link, []))
    if len(reached) != len(links):
        raise where.error("its links repeat a name or form a loop")
    return roots[0]
