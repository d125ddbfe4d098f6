"""Ranges for a robot: from its calibration where the data decided, and from priors where it did not."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import Any

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.lab.randomize.camera_values import pixel_scale
from sim2real_ros.lab.randomize.parameters import (
    CAMERA_SHIFT,
    CAMERA_TURN,
    CENTRE,
    JOINT_TWIN,
    STRETCH,
    parameter,
)
from sim2real_ros.lab.randomize.randomization import VERSION, ParameterRange, Randomization
from sim2real_ros.lab.randomize.twin_values import TwinValues, second_moments
from sim2real_ros.robot.calibration import BodyTwin, JointTwin
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.rollout import START_SCATTER

UNMEASURED_DELAY = 0.04  # s
DRIFT = 0.1  # a fit's interval holds for the day of the log; heat and wear move a value by this share
PAYLOAD_SHARE = 0.1  # of the moving mass
PUSH = {True: 5.0, False: 1.0}  # N per kg of moving mass, for a floating base and for an arm
UNMEASURED_FRICTION = 0.02  # of the effort limit, for a joint that is described as having none

# Factors on the twin's value, where nothing measured it. The rest range from zero to twice the value.
_FACTORS = {
    "gain": (0.85, 1.15),
    "effort_limit": (0.8, 1.0),
    "armature": (0.8, 1.2),
    **dict.fromkeys(("coulomb_friction", "static_friction", "viscous_damping"), (0.5, 2.0)),
    **dict.fromkeys(("command_rate_limit", "stall_effort", "no_load_speed"), (0.8, 1.2)),
}
# Joints share a bus, a battery and a temperature.
_GROUPS: dict[str, dict[str, Any]] = {
    "delay": {"group": "bus"},
    **{name: {"group": "supply", "coupling": 0.7} for name in ("gain", "effort_limit")},
    **{
        name: {"group": "lubrication", "coupling": 0.7}
        for name in ("coulomb_friction", "static_friction", "viscous_damping")
    },
}
# How far under and over the deployment's value a camera's parameters range. Blur is in the network's pixels.
_CAMERA_SPREADS = {
    "camera_latency": (0.0, UNMEASURED_DELAY),
    "camera_noise": (0.0, 0.02),
    "camera_holes": (0.0, 0.05),
    "camera_blur": (0.0, 0.5),
    "camera_exposure": (0.5, 0.5),
    **dict.fromkeys(CAMERA_SHIFT, (0.01, 0.01)),
    **dict.fromkeys(CAMERA_TURN, (0.02, 0.02)),
}
_LOOK = {
    "light": ParameterRange(0.6, 1.4, 1.0),
    "light_direction": ParameterRange(0.0, 0.5, 0.0),
    "light_tint": ParameterRange(0.0, 0.2, 0.0),
    "surface_color": ParameterRange(0.0, 0.2, 0.0),
    "surface_texture": ParameterRange(0.0, 0.25, 0.0),
}


def derive_ranges(
    deployment: Deployment,
    calibration: Path | None = None,
    latency: float | None = None,
    payload: float | None = None,
    frame: str | None = None,
) -> Randomization:
    """Return a range for each uncertain parameter of the deployment's robot.

    `latency` is measured from sensor to command, in s. `payload` is the most that `frame` carries, in kg.
    """
    twin = TwinValues(deployment, Randomization(VERSION, calibration=calibration))
    frame = frame or twin.carrier
    if frame is not None and frame not in twin.frames:
        raise InputError(
            f"{deployment.robot.path.name} has no frame '{frame}'. {suggest(frame, twin.frames)}"
        )
    if frame is None and payload is not None:
        raise InputError("Say which link or site carries the payload, with --frame.")
    ranges = _communication(latency) | _surroundings(twin, frame, payload)
    for joint in deployment.joints:
        ranges |= _joint(twin, joint)
    for link in twin.links:
        ranges |= _body(twin, link)
    for plan in twin.cameras:
        ranges |= _camera(twin, plan)
    if twin.sees_color and deployment.backend == "mujoco":
        ranges |= _LOOK
    kept = {key: _tidy(key, value_range) for key, value_range in ranges.items()}
    return Randomization(VERSION, kept, calibration)


def _communication(latency: float | None) -> dict[str, ParameterRange]:
    if latency:
        delay = ParameterRange(0.0, 2 * latency, latency, source="measured")
    else:
        delay = ParameterRange(0.0, UNMEASURED_DELAY, 0.0)
    return {
        "observation_delay": delay,
        "action_hold": ParameterRange(0.0, 2.0, 0.0),
        "dropout": ParameterRange(0.0, 0.05, 0.0),
    }


def _surroundings(twin: TwinValues, frame: str | None, payload: float | None) -> dict[str, ParameterRange]:
    floating = twin.deployment.robot.floating
    contact = twin.calibration.contact
    ranges = {"friction_swap": ParameterRange(0.7, 1.4, 1.0)}
    if floating or contact.friction is not None:
        friction = twin.values["friction"]
        ranges["friction"] = ParameterRange(friction / 2, friction * 1.6, friction)
    if contact.restitution is not None:
        ranges["restitution"] = ParameterRange(0.0, 2 * contact.restitution, contact.restitution)
    if frame is not None:
        carried = twin.values.get(f"payload.{frame}", 0.0)
        if payload is None:
            payload = carried + PAYLOAD_SHARE * twin.mass
        most = max(payload, carried)
        ranges[f"payload.{frame}"] = ParameterRange(0.0, most, carried)
        ranges[f"payload_swap.{frame}"] = ParameterRange(-most / 2, most / 2, 0.0)
        ranges[f"push.{frame}"] = ParameterRange(0.0, PUSH[floating] * twin.mass, 0.0)
    return ranges


def _joint(twin: TwinValues, joint: str) -> dict[str, ParameterRange]:
    intervals = twin.calibration.joints.get(joint, JointTwin()).intervals
    scatter = START_SCATTER
    if twin.deployment.robot.joints[joint].kind == "prismatic":
        scatter *= 0.1  # its unit is m, not rad
    ranges = {f"initial_pose.{joint}": ParameterRange(-scatter, scatter, 0.0)}
    for name in JOINT_TWIN:
        value = twin.values.get(f"{name}.{joint}", math.inf)
        effort = twin.values[f"effort_limit.{joint}"]
        if name in intervals:
            value_range = _measured(value, *intervals[name])
        elif name == "coulomb_friction" and value == 0 and math.isfinite(effort):
            value_range = ParameterRange(0.0, UNMEASURED_FRICTION * effort, 0.0)
        elif value != 0 and math.isfinite(value):
            low, high = sorted(value * factor for factor in _FACTORS.get(name, (0.0, 2.0)))
            value_range = ParameterRange(low, high, value)
        else:
            continue
        if value_range.low < value_range.high:
            ranges[f"{name}.{joint}"] = dataclasses.replace(value_range, **_GROUPS.get(name, {}))
    return ranges


def _body(twin: TwinValues, link: str) -> dict[str, ParameterRange]:
    mass, centre, inertia = twin.inertials[link]
    intervals = twin.calibration.bodies.get(link, BodyTwin()).intervals
    shift = 0.15 * math.sqrt(second_moments(inertia).trace() / mass)  # of its radius of gyration
    if "mass" in intervals:
        ranges = {"mass": _measured(mass, *intervals["mass"])}
    else:
        ranges = {"mass": ParameterRange(0.8 * mass, 1.2 * mass, mass)}
    for name, place in zip(CENTRE, centre.tolist(), strict=True):
        ranges[name] = ParameterRange(place - shift, place + shift, place)
    for name in STRETCH:
        ranges[name] = ParameterRange(0.9, 1.1, 1.0)
    return {f"{name}.{link}": value_range for name, value_range in ranges.items()}


def _camera(twin: TwinValues, plan: CameraPlan) -> dict[str, ParameterRange]:
    ranges = {}
    for name, (under, over) in _CAMERA_SPREADS.items():
        key = f"{name}.{plan.name}"
        if key in twin.values:
            value = twin.values[key]
            scale = pixel_scale(plan.contract) if name == "camera_blur" else 1.0
            ranges[key] = ParameterRange(value - under * scale, value + over * scale, value)
    return ranges


def _measured(value: float, low: float, high: float) -> ParameterRange:
    """Return a Gaussian range over a fit's interval, widened to allow for drift."""
    low = min(low, value - DRIFT * abs(value))
    high = max(high, value + DRIFT * abs(value))
    deviation = (high - low) / 4
    return ParameterRange(low, high, value, deviation=deviation or None, source="measured")


def _tidy(key: str, value_range: ParameterRange) -> ParameterRange:
    """Clip a range to what is physical, and round its ends to four figures.

    The nominal stays exact: it must be the twin's own.
    """
    bounds = parameter(key)
    centre = float(value_range.centre)
    low = min(max(_four_figures(value_range.low), bounds.least), centre)
    high = max(min(_four_figures(value_range.high), bounds.most), centre)
    deviation = _four_figures(value_range.deviation or 0)
    return dataclasses.replace(value_range, low=low, high=high, nominal=centre, deviation=deviation or None)


def _four_figures(value: float) -> float:
    return float(f"{value:.4g}")
