"""The mark that `identify --model` leaves in the copy of a model that it writes."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from xml.etree.ElementTree import Element, SubElement

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import parse_yaml
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.fitted_with import FittedGains
from sim2real_ros.robot.loading import read_source
from sim2real_ros.robot.quantities import Positive

_NAME = "sim2real_ros_fit"
_IN_MJCF = f"custom/text[@name='{_NAME}']"


@dataclass(frozen=True)
class FittedModel:
    """What the values in a fitted copy of a model are relative to, and what of the twin it lacks."""

    source: str  # the name of the model that it is a copy of
    gains: dict[str, FittedGains]  # in the logs
    factors: dict[str, Positive]  # each joint's `gain`, which a deployment does not read from a model
    left_out: tuple[str, ...]


def mark_model(root: Element, mark: FittedModel) -> None:
    """Put the mark into a URDF or MJCF tree, in place of an earlier one. Other readers pass over it."""
    element = _find(root)
    if element is None and root.tag == "mujoco":
        element = SubElement(SubElement(root, "custom"), "text", name=_NAME)
    elif element is None:
        element = SubElement(root, _NAME)
    element.set("data", json.dumps(asdict(mark)))


def read_mark(robot: Robot) -> FittedModel | None:
    """Return the mark of a robot's description, or None if `identify` did not write that file."""
    element = _find(read_source(robot.path, robot.xacro_arguments))
    if element is None:
        return None
    return parse(FittedModel, parse_yaml(element.get("data", ""), robot.path), Where(robot.path, _NAME))


def _find(root: Element) -> Element | None:
    return root.find(_IN_MJCF if root.tag == "mujoco" else _NAME)
