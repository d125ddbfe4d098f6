"""What can be randomized. A key is a parameter, then what it belongs to: `friction`, `gain.elbow`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from sim2real_ros.deployment.simulated_cameras import MAX_BLUR, MAX_EXPOSURE, MAX_LATENCY
from sim2real_ros.inputs.errors import Where, suggest

Values = dict[str, float]  # by key
Owner = Literal["robot", "joint", "link", "frame", "camera"]
PUSH_TIME = 0.1  # s that each push lasts
PUSH_PERIOD = 2.0  # s from one push to the next
_TINY = 1e-9  # the least of what must be above zero


@dataclass(frozen=True)
class RandomizedParameter:
    """What a parameter belongs to, its unit, and its physical bounds."""

    owner: Owner
    unit: str
    least: float = 0.0
    most: float = math.inf
    stepwise: bool = True  # it can be drawn anew at each step


# These have the same name and meaning in a calibration's joints.
JOINT_TWIN = {
    "delay": RandomizedParameter("joint", "s", most=1.0),
    "jitter": RandomizedParameter("joint", "s", most=1.0),
    "lag": RandomizedParameter("joint", "s", most=10.0),
    "command_rate_limit": RandomizedParameter("joint", "rad/s", _TINY),
    "gain": RandomizedParameter("joint", "", _TINY),
    "back_emf": RandomizedParameter("joint", "N·m·s/rad"),
    "effort_limit": RandomizedParameter("joint", "N·m", _TINY),
    "stall_effort": RandomizedParameter("joint", "N·m", _TINY),
    "no_load_speed": RandomizedParameter("joint", "rad/s", _TINY),
    "thermal_derating": RandomizedParameter("joint", "1/(N·m)²"),
    "compliance": RandomizedParameter("joint", "rad/(N·m)"),
    "backlash": RandomizedParameter("joint", "rad"),
    "coulomb_friction": RandomizedParameter("joint", "N·m"),
    "static_friction": RandomizedParameter("joint", "N·m"),
    "load_friction": RandomizedParameter("joint", "", most=1.0),
    "viscous_damping": RandomizedParameter("joint", "N·m·s/rad"),
    "armature": RandomizedParameter("joint", "kg·m²"),
    "encoder_bias": RandomizedParameter("joint", "rad", -math.inf),
    "position_noise": RandomizedParameter("joint", "rad"),
    "velocity_noise": RandomizedParameter("joint", "rad/s"),
}
CENTRE: tuple[str, ...] = ("center_x", "center_y", "center_z")
STRETCH: tuple[str, ...] = ("stretch_x", "stretch_y", "stretch_z")
CAMERA_SHIFT: tuple[str, ...] = ("camera_x", "camera_y", "camera_z")  # in its own frame: forward, left and up
CAMERA_TURN: tuple[str, ...] = ("camera_roll", "camera_pitch", "camera_yaw")
OF_A_CAMERA = {
    "camera_latency": RandomizedParameter("camera", "s", most=MAX_LATENCY),
    "camera_noise": RandomizedParameter("camera", "", most=1.0),
    "camera_holes": RandomizedParameter("camera", "", most=1.0),
    "camera_blur": RandomizedParameter("camera", "pixels", most=MAX_BLUR),
    "camera_exposure": RandomizedParameter("camera", "stops", -MAX_EXPOSURE, MAX_EXPOSURE),
    **dict.fromkeys(CAMERA_SHIFT, RandomizedParameter("camera", "m", -math.inf)),
    **dict.fromkeys(CAMERA_TURN, RandomizedParameter("camera", "rad", -math.pi, math.pi)),
}
# How the scene looks to a colour camera.
LOOK = {
    "light": RandomizedParameter("robot", "", most=10.0, stepwise=False),
    "light_direction": RandomizedParameter("robot", "rad", most=math.pi, stepwise=False),
    "light_tint": RandomizedParameter("robot", "", most=1.0, stepwise=False),
    "surface_color": RandomizedParameter("robot", "", most=1.0, stepwise=False),
    "surface_texture": RandomizedParameter("robot", "", most=1.0, stepwise=False),
}
PLAIN_LOOK = dict.fromkeys(LOOK, 0.0) | {"light": 1.0}  # as the scene's file has it
PARAMETERS = {
    "observation_delay": RandomizedParameter("robot", "s", most=1.0),
    "action_hold": RandomizedParameter("robot", "commands", most=100.0),
    "dropout": RandomizedParameter("robot", "", most=1.0),
    "friction": RandomizedParameter("robot", ""),
    "restitution": RandomizedParameter("robot", "", most=0.95),
    "friction_swap": RandomizedParameter("robot", "", stepwise=False),
    "push": RandomizedParameter("frame", "N"),
    "payload": RandomizedParameter("frame", "kg"),
    "payload_swap": RandomizedParameter("frame", "kg", -math.inf, stepwise=False),
    "initial_pose": RandomizedParameter("joint", "rad", -math.inf, stepwise=False),
    **JOINT_TWIN,
    "mass": RandomizedParameter("link", "kg", _TINY),
    **dict.fromkeys(CENTRE, RandomizedParameter("link", "m", -math.inf)),
    **dict.fromkeys(STRETCH, RandomizedParameter("link", "", 0.1, 10.0)),
    **OF_A_CAMERA,
    **LOOK,
}
ON_THE_LINK = ("observation_delay", "action_hold", "dropout")  # between the robot and the policy
SWAPS = ("payload_swap", "friction_swap")
ONLY_IN_MUJOCO = (
    "friction_swap",
    *LOOK,
)  # no other simulator changes a contact or a look once it has started


def split(key: str) -> tuple[str, str]:
    """Return a key's parameter name, and its joint, link or frame, which may itself hold dots."""
    name, _, owner = key.partition(".")
    return name, owner


def parameter_name(key: str) -> str:
    """Return a key without its joint, link or frame."""
    name, _ = split(key)
    return name


def parameter(key: str, where: Where | None = None) -> RandomizedParameter:
    """Return the parameter that a key names. Raise InputError if the key is unknown or malformed."""
    name, owner = split(key)
    where = where or Where(key)
    if name not in PARAMETERS:
        raise where.error(f"'{name}' cannot be randomized. {suggest(name, PARAMETERS)}")
    found = PARAMETERS[name]
    if found.owner == "robot" and key != name:
        raise where.error(
            f"{name} is of the whole {'scene' if name in LOOK else 'robot'}, so nothing follows its name"
        )
    if found.owner != "robot" and not owner:
        raise where.error(f"must name its {found.owner}, as in {name}.NAME")
    return found


def of_kind(values: Values, name: str) -> Values:
    """Return the values of the parameter `name`, by joint, link or frame."""
    prefix = f"{name}."
    return {key[len(prefix) :]: value for key, value in values.items() if key.startswith(prefix)}
