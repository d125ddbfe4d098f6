"""What can be randomized. A key is a parameter, then what it belongs to: `friction`, `gain.elbow`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from sim2real_ros.inputs.errors import Where, suggest

Values = dict[str, float]  # by key
Owner = Literal["robot", "joint", "link", "frame"]
_TINY = 1e-9  # the least of what must be above zero


@dataclass(frozen=True)
class Parameter:
    owner: Owner
    unit: str
    least: float = 0.0
    most: float = math.inf
    stepwise: bool = True  # it can be drawn anew at each step


# These have the same name and meaning in a calibration's joints.
JOINT_TWIN = {
    "delay": Parameter("joint", "s", most=1.0),
    "jitter": Parameter("joint", "s", most=1.0),
    "lag": Parameter("joint", "s", most=10.0),
    "command_rate_limit": Parameter("joint", "rad/s", _TINY),
    "gain": Parameter("joint", "", _TINY),
    "back_emf": Parameter("joint", "N·m·s/rad"),
    "effort_limit": Parameter("joint", "N·m", _TINY),
    "stall_effort": Parameter("joint", "N·m", _TINY),
    "no_load_speed": Parameter("joint", "rad/s", _TINY),
    "thermal_derating": Parameter("joint", "1/(N·m)²"),
    "compliance": Parameter("joint", "rad/(N·m)"),
    "backlash": Parameter("joint", "rad"),
    "coulomb_friction": Parameter("joint", "N·m"),
    "static_friction": Parameter("joint", "N·m"),
    "load_friction": Parameter("joint", "", most=1.0),
    "viscous_damping": Parameter("joint", "N·m·s/rad"),
    "armature": Parameter("joint", "kg·m²"),
    "encoder_bias": Parameter("joint", "rad", -math.inf),
    "position_noise": Parameter("joint", "rad"),
    "velocity_noise": Parameter("joint", "rad/s"),
}
CENTRE, STRETCH = (tuple(f"{name}_{axis}" for axis in "xyz") for name in ("center", "stretch"))
PARAMETERS = {
    "observation_delay": Parameter("robot", "s", most=1.0),
    "action_hold": Parameter("robot", "commands", most=100.0),
    "dropout": Parameter("robot", "", most=1.0),
    "friction": Parameter("robot", ""),
    "restitution": Parameter("robot", "", most=0.95),
    "friction_swap": Parameter("robot", "", stepwise=False),
    "push": Parameter("frame", "N"),
    "payload": Parameter("frame", "kg"),
    "payload_swap": Parameter("frame", "kg", -math.inf, stepwise=False),
    "initial_pose": Parameter("joint", "rad", -math.inf, stepwise=False),
    **JOINT_TWIN,
    "mass": Parameter("link", "kg", _TINY),
    **dict.fromkeys(CENTRE, Parameter("link", "m", -math.inf)),
    **dict.fromkeys(STRETCH, Parameter("link", "", 0.1, 10.0)),
}
ON_THE_LINK = ("observation_delay", "action_hold", "dropout")  # between the robot and the policy
SWAPS = ("payload_swap", "friction_swap")


def split(key: str) -> tuple[str, str]:
    """The parameter's name, and its joint, link or frame, which may hold dots itself."""
    name, _, owner = key.partition(".")
    return name, owner


def parameter(key: str, where: Where | None = None) -> Parameter:
    (name, owner), where = split(key), where or Where(key)
    if name not in PARAMETERS:
        raise where.error(f"'{name}' cannot be randomized. {suggest(name, PARAMETERS)}")
    found = PARAMETERS[name]
    if found.owner == "robot" and key != name:
        raise where.error(f"{name} is of the whole robot, so nothing follows its name")
    if found.owner != "robot" and not owner:
        raise where.error(f"must name its {found.owner}, as in {name}.NAME")
    return found


def of_kind(values: Values, name: str) -> Values:
    """One parameter's values, by their owners."""
    prefix = f"{name}."
    return {key[len(prefix) :]: value for key, value in values.items() if key.startswith(prefix)}
