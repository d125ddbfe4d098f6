"""Read joints, frames and shapes from MJCF, without MuJoCo: a robot's computer need not have it."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import Any, Literal
from xml.etree.ElementTree import Element

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import axangle2quat, mat2quat, qmult

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.inputs.xml_file import numbers, read_xml
from sim2real_ros.robot.description import Frame, Joint, Robot, unit
from sim2real_ros.robot.mjcf_shapes import Attributes, mesh_name, mesh_shape, primitive_shape
from sim2real_ros.robot.shapes import Shape, finite_numbers

_ACTUATORS = ("general", "motor", "position", "velocity", "intvelocity", "damper")
_POSITIONS = {"free": 7, "ball": 4, "hinge": 1, "slide": 1}  # how many values of qpos each joint takes
_ANGLES = {"degree": math.pi / 180, "radian": 1.0}


def expand_includes(root: Element, path: Path) -> None:
    """Replace each <include> in place. As in MuJoCo, a file may be included only once."""
    seen = {path.resolve()}

    def expand(element: Element, folder: Path) -> None:
        children: list[Element] = []
        for child in element:
            if child.tag != "include":
                expand(child, folder)
                children.append(child)
                continue
            name = child.get("file", "")
            file = path.parent / name if (path.parent / name).is_file() else folder / name
            if file.resolve() in seen or len(seen) > 100:
                raise Where(path, "include").error(f"'{name}' is included twice, or is past 100 files")
            seen.add(file.resolve())
            included = read_xml(file)
            expand(included, file.parent)
            children.extend(included)
        element[:] = children

    expand(root, path.parent)


def read_mjcf(root: Element, path: Path) -> Robot:
    """Return the robot that an MJCF tree describes. Includes are expanded in place."""
    includes = tuple(Path(element.get("file", "")).stem for element in root.iter("include"))
    expand_includes(root, path)
    for tag in ("attach", "replicate"):
        if root.find(f".//{tag}") is not None:
            raise Where(path, tag).error(
                "is not supported. Save the compiled model from MuJoCo and use that."
            )
    return dataclasses.replace(_Reader(root, path).robot(), includes=includes)


class _Reader:
    def __init__(self, root: Element, path: Path) -> None:
        self._root = root
        self._path = path
        self._compiler = {k: v for part in root.findall("compiler") for k, v in part.attrib.items()}
        angle = self._compiler.get("angle", "degree")
        self._sequence = self._compiler.get("eulerseq", "xyz")
        if angle not in _ANGLES:
            raise Where(path, "compiler.angle").error(f"'{angle}' is no unit. {suggest(angle, _ANGLES)}")
        if len(self._sequence) != 3 or set(self._sequence) - set("xyzXYZ"):
            raise Where(path, "compiler.eulerseq").error("must be three of the letters x, y, z, X, Y and Z")
        self._angle = _ANGLES[angle]
        self._classes: dict[str, dict[str, Attributes]] = {"main": {}}
        self._joints: dict[str, Joint] = {}
        self._frames = {"world": Frame(None)}
        self._sites: dict[str, Frame] = {}
        self._free: list[str] = []
        self._addresses: dict[str, int] = {}  # into a keyframe's qpos
        self._positions = 0
        self._geoms: list[tuple[Element, str, str]] = []  # each with its frame and the class that it inherits
        self._unplaced: set[str] = set()  # the frames on a joint that `Robot` leaves out

    def robot(self) -> Robot:
        for default in self._root.findall("default"):
            self._read_class(default, "main")
        for world in self._root.findall("worldbody"):
            self._read_children(world, "world", "main")
        self._read_actuators()
        frames = {**self._sites, **self._frames}  # a body wins over a site of the same name
        base = next((body for body in self._free if self._carries_joints(body)), "world")
        name = self._root.get("model", self._path.stem)
        robot = Robot(name, self._path, self._joints, frames, base, base != "world", self._keyframes())
        return dataclasses.replace(robot, shapes=self._shapes(), scene="world")

    def _shapes(self) -> tuple[Shape, ...]:
        assets = {mesh_name(mesh.attrib): mesh for mesh in self._root.findall("asset/mesh")}
        pairs = self._root.findall("contact/pair")
        paired = {pair.get(key) for pair in pairs for key in ("geom1", "geom2")} - {None}
        folder = self._compiler.get("meshdir", self._compiler.get("assetdir", ""))
        shapes = []
        for geom, link, inherited in self._geoms:
            where = Where(self._path.name, f"geom '{geom.get('name', '')}'")
            solid = True
            try:
                values = self._attributes(geom, "geom", inherited)
                masks = [values.get(key, "1").strip() for key in ("contype", "conaffinity")]
                solid = masks != ["0", "0"] or values.get("name") in paired
                if link in self._unplaced:
                    raise where.error("moves with a ball joint, or a joint that has no name")
                placement = self._placement(values, link, where).placement()
                if "mesh" not in values:
                    shapes.append(primitive_shape(link, solid, values, placement, where))
                elif values["mesh"] in assets:
                    asset = self._attributes(assets[values["mesh"]], "mesh", "main")
                    shapes.append(mesh_shape(link, solid, asset, folder, placement, where))
                else:
                    raise where.error(f"names the unknown mesh '{values['mesh']}'")
            except InputError as error:
                shapes.append(Shape(link, "", solid, problem=str(error)))
        return tuple(map(self._on_link, shapes))

    def _on_link(self, shape: Shape) -> Shape:
        """Return `shape` in the nearest frame above that is no <frame> or nameless body."""
        while shape.link.startswith("#"):
            frame = self._frames[shape.link]
            shape = dataclasses.replace(
                shape, link=str(frame.parent), placement=frame.placement() @ shape.placement
            )
        return shape

    def _carries_joints(self, body: str) -> bool:
        """Return whether any joint lies below `body`. That tells a floating robot from a loose object."""
        for frame in self._frames.values():
            parent = frame.parent if frame.joint else None
            while parent not in (None, body):
                parent = self._frames[parent].parent
            if parent == body:
                return True
        return False

    def _read_class(self, element: Element, parent: str) -> None:
        name = element.get("class", "main")
        values = {tag: dict(attributes) for tag, attributes in self._classes[parent].items()}
        for child in element:
            if child.tag != "default":
                tag = "general" if child.tag in _ACTUATORS else child.tag
                values.setdefault(tag, {}).update(child.attrib)
        self._classes[name] = values
        for child in element.findall("default"):
            self._read_class(child, name)

    def _attributes(self, element: Element, tag: str, inherited: str) -> Attributes:
        name = element.get("class", inherited)
        if name not in self._classes:
            raise Where(self._path, f"{element.tag} '{element.get('name', '')}'").error(
                f"uses the unknown class '{name}'. {suggest(name, self._classes)}"
            )
        return {**self._classes[name].get(tag, {}), **element.attrib}

    def _read_children(self, element: Element, parent: str, inherited: str) -> None:
        for child in element:
            if child.tag in ("body", "frame"):
                self._read_body(child, parent, child.get("childclass", inherited))
            elif child.tag == "geom":
                self._geoms.append((child, parent, inherited))
            elif child.tag == "site" and "name" in child.attrib:
                where = Where(self._path, f"site '{child.attrib['name']}'")
                placed = self._placement(self._attributes(child, "site", inherited), parent, where)
                self._sites[child.attrib["name"]] = placed

    def _read_body(self, body: Element, parent: str, inherited: str) -> None:
        name = body.get("name") if body.tag == "body" else None
        if not name:
            name = f"#{len(self._frames)}"
        where = Where(self._path, f"body '{name}'")
        if name in self._frames:
            raise where.error("repeats a name")
        frame = self._placement(body.attrib, parent, where)
        joints = [element for element in body if element.tag in ("joint", "freejoint")]
        if parent == "world" and self._float_freely(joints, inherited):
            joints = [Element("freejoint")]
        for element in joints:
            values = self._attributes(element, "joint", inherited)
            kind = "free" if element.tag == "freejoint" else values.get("type", "hinge")
            if kind not in _POSITIONS:
                raise where.error(f"has a joint of the unknown type '{kind}'")
            if kind == "free":
                self._free.append(name)
            elif kind != "ball" and "name" in values:
                # A hinge turns about its own anchor: go to the anchor, turn, and come back.
                joint = self._read_joint(values, kind)
                anchor: Any = tuple(finite_numbers(values.get("pos", "0 0 0"), 3, where / "joint.pos"))
                self._frames[f"{joint}#mount"] = frame
                self._frames[f"{joint}#anchor"] = Frame(f"{joint}#mount", anchor, joint=joint)
                frame = Frame(f"{joint}#anchor", (-anchor[0], -anchor[1], -anchor[2]))
            else:
                self._unplaced.add(name)
            self._positions += _POSITIONS[kind]
        if parent in self._unplaced:
            self._unplaced.add(name)
        self._frames[name] = frame
        self._read_children(body, name, inherited)

    def _float_freely(self, joints: list[Element], inherited: str) -> bool:
        """Return whether these are three slides and a ball with no limits, which some models write for a free joint."""
        values = [self._attributes(joint, "joint", inherited) for joint in joints]
        if [each.get("type") for each in values] != ["slide", "slide", "slide", "ball"]:
            return False
        return all(math.isinf(_range(each, "range", "limited", Where(self._path))[1]) for each in values)

    def _read_joint(self, values: Attributes, kind: str) -> str:
        name = values["name"]
        where = Where(self._path, f"joint '{name}'")
        if name in self._joints:
            raise where.error("repeats a name")
        scale = self._angle if kind == "hinge" else 1.0
        lower, upper = _range(values, "range", "limited", where)
        axis = numbers(values.get("axis", "0 0 1"), 3, where / "axis")
        direction = tuple(unit(axis, where / "axis").tolist())
        self._joints[name] = Joint(
            name,
            _joint_kind(kind, lower),
            axis=direction,
            lower=lower * scale,
            upper=upper * scale,
            effort=_magnitude(values, "actuatorfrcrange", "actuatorfrclimited", where),
            damping=numbers(values.get("damping", "0"), None, where / "damping")[0],
            reference=finite_numbers(values.get("ref", "0"), 1, where / "ref")[0] * scale,
        )
        self._joints[name].check(where)
        self._addresses[name] = self._positions
        return name

    def _read_actuators(self) -> None:
        efforts: dict[str, float] = {}
        for element in self._root.findall("actuator/*"):
            values = self._attributes(element, "general", "main")
            where = Where(self._path, f"actuator '{values.get('name', '')}'")
            force = _magnitude(values, "forcerange", "forcelimited", where)
            if element.tag == "motor":
                force = min(force, _magnitude(values, "ctrlrange", "ctrllimited", where))
            gear = abs(numbers(values.get("gear", "1"), None, where / "gear")[0])
            effort = force * gear
            if effort == 0:  # a gear of zero, or a range that ends at zero, gives no usable limit
                effort = math.inf
            name = values.get("joint", "")
            efforts[name] = min(efforts.get(name, math.inf), effort)
        for name, joint in self._joints.items():
            effort = min(joint.effort, efforts.get(name, math.inf))
            self._joints[name] = dataclasses.replace(joint, effort=effort)

    def _keyframes(self) -> dict[str, dict[str, float]]:
        poses = {}
        for index, key in enumerate(self._root.findall("keyframe/key")):
            name = key.get("name", str(index))
            qpos = numbers(key.get("qpos", "0"), None, Where(self._path, f"key '{name}'"))
            if len(qpos) == self._positions:
                poses[name] = {joint: qpos[address] for joint, address in self._addresses.items()}
        return poses

    def _placement(self, values: Attributes, parent: str, where: Where) -> Frame:
        position: Any = tuple(finite_numbers(values.get("pos", "0 0 0"), 3, where / "pos"))
        orientation = np.asarray(self._orientation(values, where), float)
        return Frame(parent, position, tuple(orientation.tolist()))

    def _orientation(self, values: Attributes, where: Where) -> Any:
        def read(key: str, count: int) -> list[float]:
            return finite_numbers(values[key], count, where / key)

        if "euler" in values:
            turned = np.array([1.0, 0, 0, 0])
            for axis, angle in zip(self._sequence, read("euler", 3), strict=True):
                angles = [angle * self._angle * float(axis.lower() == name) for name in "xyz"]
                step = euler2quat(*angles)
                # A small letter is an axis that turns with the frame, and a capital one that stays fixed.
                turned = qmult(turned, step) if axis.islower() else qmult(step, turned)
            return turned
        if "axisangle" in values:
            *direction, angle = read("axisangle", 4)
            return axangle2quat(unit(direction, where), angle * self._angle)
        if "xyaxes" in values:
            axes = read("xyaxes", 6)
            x = unit(axes[:3], where)
            z = unit(np.cross(x, axes[3:]).tolist(), where)
            return mat2quat(np.column_stack([x, np.cross(z, x), z]))
        if "zaxis" in values:
            z = unit(read("zaxis", 3), where)
            if z[2] > -1 + 1e-9:
                return unit([1 + z[2], -z[1], z[0], 0], where)  # the shortest turn from straight up
            return (0, 1, 0, 0)  # straight down: half a turn about x
        if "quat" in values:
            return unit(read("quat", 4), where)
        return (1, 0, 0, 0)


def _joint_kind(kind: str, lower: float) -> Literal["revolute", "continuous", "prismatic"]:
    if kind == "slide":
        return "prismatic"
    return "revolute" if math.isfinite(lower) else "continuous"


def _range(values: Attributes, key: str, flag: str, where: Where) -> tuple[float, float]:
    low, high = numbers(values.get(key, "0 0"), 2, where / key)
    if values.get(flag) == "false" or low == high == 0:
        return -math.inf, math.inf
    return low, high


def _magnitude(values: Attributes, key: str, flag: str, where: Where) -> float:
    """Return the size of the end of a range that is nearer to zero."""
    low, high = _range(values, key, flag, where)
    return min(abs(low), abs(high))
