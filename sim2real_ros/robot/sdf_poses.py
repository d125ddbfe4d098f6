"""Where the links, joints and frames of an SDF model are, with every joint at zero."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np
from transforms3d.euler import euler2mat, mat2euler
from transforms3d.quaternions import quat2mat

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.description import unit
from sim2real_ros.robot.quantities import Array

MODEL = "__model__"


def text_of(element: Element, path: str, default: str = "") -> str:
    """Return the stripped text of the element at `path`, or `default` if it is absent or empty."""
    return (element.findtext(path) or "").strip() or default


def is_true(text: str) -> bool:
    """Return whether the text is one of SDF's spellings of true."""
    return text.strip().lower() in ("true", "1")


def own_pose(element: Element, where: Where) -> Array:
    """Return the element's <pose> as a homogeneous transform, whatever it is relative to."""
    pose = element.find("pose")
    transform = np.eye(4)
    if pose is not None and (pose.text or "").strip():
        quaternion = pose.get("rotation_format") == "quat_xyzw"
        values = numbers(pose.text or "", 7 if quaternion else 6, where / "pose")
        if not np.isfinite(values).all():
            raise (where / "pose").error("must be finite")
        if quaternion:
            x, y, z, w = values[3:]
            transform[:3, :3] = quat2mat(unit([w, x, y, z], where / "pose"))
        elif is_true(pose.get("degrees", "")):
            transform[:3, :3] = euler2mat(*np.radians(values[3:]))
        else:
            transform[:3, :3] = euler2mat(*values[3:])
        transform[:3, 3] = values[:3]
    return transform


def inverse(transform: Array) -> Array:
    """Return the inverse of a homogeneous transform."""
    return np.linalg.inv(transform).astype(np.float64)


def numbers_text(values: Array | list[float] | tuple[float, ...]) -> str:
    """Return numbers as the text of an XML attribute, with no loss of precision."""
    return " ".join(repr(float(value)) for value in values)


def xyz_rpy(transform: Array) -> dict[str, str]:
    """Return a transform as the attributes of a URDF <origin>."""
    return {"xyz": numbers_text(transform[:3, 3]), "rpy": numbers_text(mat2euler(transform[:3, :3]))}


class Poses:
    """Resolves the poses of an SDF model's elements, all in the model's frame."""

    def __init__(self, model: Element, where: Where) -> None:
        self._where = where
        # Before SDF 1.7 a joint could share a link's name, which then means the link.
        self._named = {e.get("name", ""): e for tag in ("frame", "joint", "link") for e in model.findall(tag)}
        self._known: dict[str, Array] = {MODEL: np.eye(4), "world": inverse(own_pose(model, where))}

    def of(self, name: str) -> Array:
        """Return the pose of the link, joint or frame of this name."""
        chain: dict[str, Element] = {}
        step = name
        while step not in self._known:
            if step in chain:
                raise self._where.error(f"the pose of '{step}' is relative to itself")
            if step not in self._named:
                raise self._where.error(f"has no link, joint or frame '{step}'. {suggest(step, self._named)}")
            chain[step] = self._named[step]
            step = _reference(chain[step], MODEL)
        for inner, element in reversed(chain.items()):
            self._known[inner] = self._known[step] @ own_pose(element, self._where / inner)
            step = inner
        return self._known[name]

    def placed(self, element: Element, owner: str = MODEL) -> Array:
        """Return the pose of any element. A collision or an inertial is relative to its `owner`, the link."""
        reference = self.of(_reference(element, owner))
        return reference @ own_pose(element, self._where / element.get("name", owner))

    def link_of(self, name: str) -> str:
        """Return the name of the link that a frame moves with."""
        for _ in range(len(self._named) + 1):
            element = self._named.get(name)
            if element is None or element.tag == "link":
                return name
            name = text_of(element, "child") or element.get("attached_to") or MODEL
        raise self._where.error(f"the frame '{name}' is attached to itself")


def _reference(element: Element, default: str) -> str:
    """Return the name of the frame that an element's pose is relative to."""
    pose = element.find("pose")
    given = None
    if pose is not None:
        given = pose.get("relative_to") or pose.get("frame")
    child = text_of(element, "child") if element.tag == "joint" else ""
    return given or child or element.get("attached_to") or default
