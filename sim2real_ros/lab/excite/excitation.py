"""An excitation as an ordinary deployment, whose policy plays a table of targets.

It then needs no path of its own to the motors: the supervisor, gates, log and fingerprint all apply.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sim2real_ros.deployment.gate_settings import gates_for_another_policy
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, require, suggest
from sim2real_ros.inputs.yaml_file import parse_yaml
from sim2real_ros.lab.excite.motion import LOWEST_FREQUENCY, PARTS, Motion, Room, design
from sim2real_ros.robot.quantities import Array

MODEL = "motion.onnx"
MAX_DURATION = 3600.0  # s
LIMIT_SHARE = 0.5  # of the tethered envelope's speed, slew and deceleration
_RANGE_MARGIN = 0.1  # of a joint's range, kept free at each end
_SLIDE = 0.1  # m of a sliding joint's travel for each rad of amplitude


@dataclass(frozen=True)
class ExcitationPlan:
    """What the user asked of an excitation: the flags of `sim2real excite`."""

    joints: Sequence[str] = ("*",)  # patterns; the others hold still
    parts: Sequence[str] = PARTS
    amplitude: float = 0.3  # rad to either side of the default pose
    seconds: float = 15.0  # of the bias, chirp and multisine parts
    max_frequency: float | None = None  # Hz; default: 5, and at most a tenth of the policy's rate
    seed: int = 0
    kp: float | None = None  # default: the policy's
    kd: float | None = None
    max_temperature: float | None = None  # °C; default: where the deployment starts to derate
    voltage: Sequence[float] | None = None  # V, lowest and highest; default: the deployment's


def plan_motion(deployment: Deployment, plan: ExcitationPlan) -> Motion:
    """Check the plan, and design its motion within the deployment's tethered envelope."""
    period = deployment.limits.policy_period
    highest = plan.max_frequency or min(5.0, 0.1 / period)
    if not 2 * LOWEST_FREQUENCY < highest <= 0.25 / period:
        raise InputError(
            f"The top frequency of {highest:g} Hz must be above {2 * LOWEST_FREQUENCY:g} Hz, and at most a "
            f"quarter of the policy's rate, {0.25 / period:g} Hz."
        )
    for part in plan.parts:
        if part not in PARTS:
            raise InputError(f"'{part}' is not a part of an excitation. {suggest(part, PARTS)}")
    if not plan.parts or not 1 <= plan.seconds <= MAX_DURATION / len(plan.parts):
        raise InputError(f"An excitation needs parts of at least 1 s, and at most {MAX_DURATION:g} s in all.")
    return design(_room(deployment, plan), period, plan.parts, plan.seconds, highest, plan.seed)


def _room(deployment: Deployment, plan: ExcitationPlan) -> Room:
    joints = deployment.joints
    envelope = deployment.limits.tethered
    centre = deployment.setup.default_pose
    moving = np.zeros(len(joints), dtype=bool)
    for pattern in plan.joints:
        chosen = [fnmatchcase(joint, pattern) for joint in joints]
        if not any(chosen):
            raise InputError(f"'{pattern}' is not one of the policy's joints. {suggest(pattern, joints)}")
        moving |= chosen
    slides = np.array([deployment.robot.joints[joint].kind == "prismatic" for joint in joints])
    amplitude = moving * plan.amplitude * np.where(slides, _SLIDE, 1.0)
    lower = np.maximum(envelope.lower, deployment.limits.lower)
    upper = np.minimum(envelope.upper, deployment.limits.upper)
    margin = _RANGE_MARGIN * np.minimum(upper - lower, 2.0)
    below = np.clip(centre - lower - margin, 0, amplitude)
    above = np.clip(upper - centre - margin, 0, amplitude)
    speed = np.minimum(envelope.velocity, envelope.slew)
    return Room(below, above, LIMIT_SHARE * speed, LIMIT_SHARE * envelope.deceleration)


def motion_model(motion: Motion) -> bytes:
    """Return an ONNX model that plays the motion.

    It is a recurrent network that counts its steps and outputs that row of the table. It stays on the last
    row.
    """
    onnx = require("onnx", "analysis")
    make = onnx.helper
    joints = motion.offsets.shape[1]
    constants = {
        "table": motion.offsets.astype(np.float32),
        "one": np.ones(1, np.float32),
        "last": np.full(1, len(motion.offsets) - 1, np.float32),
    }

    def ports(**shapes: list[int]) -> list[Any]:
        return [
            make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()
        ]

    graph = make.make_graph(
        [
            make.make_node("Cast", ["step"], ["row"], to=onnx.TensorProto.INT64),
            make.make_node("Gather", ["table", "row"], ["actions"]),
            make.make_node("Add", ["step", "one"], ["later"]),
            make.make_node("Min", ["later", "last"], ["next_step"]),
        ],
        "excitation",
        ports(obs=[1, joints], step=[1]),
        ports(actions=[1, joints], next_step=[1]),
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=7)
    return bytes(model.SerializeToString())


def deployment_text(deployment: Deployment, plan: ExcitationPlan, motion: Motion) -> str:
    """Return the YAML of a deployment that plays the motion on the same robot.

    The robot, limits, topics and approvals are kept. The policy and what is particular to it are replaced.
    """
    settings = deployment.settings
    joints = deployment.joints
    data = _with_absolute_paths(parse_yaml(deployment.text, deployment.path), settings)
    data["name"] = f"{settings.name[:57]}-excite"  # a name has at most 64 characters
    robot = data["robot"] if isinstance(data["robot"], dict) else {}
    data["robot"] = {**robot, "description": str(settings.robot.description.resolve())}
    if deployment.robot.floating:
        _fix_base(data)
    kp = settings.policy.kp.resolve(joints) if plan.kp is None else np.full(len(joints), plan.kp)
    if not kp.all():
        raise InputError("An excitation commands positions, and this policy has no kp for that. Give --kp.")
    data["policy"] = {
        "model": MODEL,
        "period": motion.period,
        "joints": list(joints),
        "default_pose": _per_joint(deployment.setup.default_pose),
        "kp": _per_joint(kp),
        "kd": _per_joint(settings.policy.kd.resolve(joints)) if plan.kd is None else plan.kd,
        "observations": ["joint_pos_rel"],
        "recurrent": {"step": "next_step"},
        "start_delay": lead_in(deployment),
    }
    data.pop("policies", None)
    if settings.joystick is not None:  # its e-stop stays; there is no goal to steer, and no other policy
        data["joystick"].pop("axes", None)
        data["joystick"].pop("policies", None)
    gates = gates_for_another_policy(data)
    data["gates"] = gates
    gates["run_seconds"] = round(lead_in(deployment) + motion.duration, 6)
    checks = vars(settings.gates.checks)
    gates["checks"] = {mode: [name for name in names if name == "drill"] for mode, names in checks.items()}
    _narrow_bands(data, deployment, plan)
    head = [
        f"An excitation of {settings.name}, written by `sim2real excite`. Its parts, in s from the start:"
    ]
    head += [f"  {name}: {start:.2f} to {end:.2f}" for name, start, end in timetable(deployment, motion)]
    body = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)
    return "".join(f"# {line}\n" for line in head) + body


def _fix_base(data: dict[str, Any]) -> None:
    """Edit `data` for a legged robot on a stand, where it must be with no policy to balance it."""
    data["robot"]["floating"] = False
    data["robot"].pop("odometry", None)
    data.pop("postures", None)
    for key in ("start", "start_height", "start_place", "stays", "tether"):
        (data.get("simulation") or {}).pop(key, None)


def lead_in(deployment: Deployment) -> float:
    """Return the seconds before the motion starts, in which the robot reaches its default pose."""
    return max(deployment.settings.policy.start_delay, deployment.settings.safety.blend_time + 1.0)


def timetable(deployment: Deployment, motion: Motion) -> list[tuple[str, float, float]]:
    """Return each part's name, start and end, in seconds from the start of the run."""
    return [
        (name, lead_in(deployment) + start, lead_in(deployment) + end) for name, start, end in motion.parts
    ]


def _narrow_bands(data: dict[str, Any], deployment: Deployment, plan: ExcitationPlan) -> None:
    """Edit `data` so that the run stops at the plan's temperature and voltage, or where it would derate.

    A derated motor would be identified as a weak one.
    """
    safety = data["safety"]
    levels = deployment.limits.temperature
    band = deployment.settings.safety.voltage
    if levels is not None:
        trip = np.minimum(levels.derate, np.inf if plan.max_temperature is None else plan.max_temperature)
        driver = deployment.settings.robot.driver
        if driver is not None and driver.winding_trip is not None:  # the profile's would go with its levels
            given = data["robot"]["driver"]
            keys = given if isinstance(given, dict) else {"type": given}
            data["robot"]["driver"] = {**keys, "winding_trip": driver.winding_trip}
        safety["temperature"] = (safety.get("temperature") or {}) | {
            "trip": _per_joint(trip),
            "derate": _per_joint(trip - 0.01),
            "warn": _per_joint(np.minimum(levels.warn, trip - 5)),
            "reset": _per_joint(np.minimum(levels.reset, trip - 5)),
        }
        for mode in ("tethered", "powered"):  # a passing run may be no hotter than before
            margin = getattr(deployment.settings.gates, mode).min_heat_margin
            if margin is not None:
                left = max(margin - float(np.min(levels.trip - trip)), 0.0)
                data["gates"][mode] = {**(data["gates"].get(mode) or {}), "min_heat_margin": left}
    elif plan.max_temperature is not None:
        hottest = plan.max_temperature
        safety["temperature"] = {
            "trip": hottest,
            "derate": hottest - 0.01,
            "warn": hottest - 5,
            "reset": hottest - 5,
        }
    if plan.voltage is not None:
        if len(plan.voltage) != 2:
            raise InputError("--voltage needs the lowest and the highest voltage, such as 22,26")
        low, high = plan.voltage
        safety["voltage"] = {
            "min": max(low, band.min) if band else low,
            "max": min(high, band.max) if band else high,
        }


def _per_joint(values: Array) -> float | list[float]:
    """Return one number if all joints have the same value, and otherwise a list."""
    return float(values[0]) if (values == values[0]).all() else [float(value) for value in values]


def _with_absolute_paths(data: Any, parsed: Any) -> Any:
    """Return the file's own `data`, with each path as the `parsed` settings have it."""
    if isinstance(parsed, Path):
        return str(parsed.resolve())
    if isinstance(data, list) and isinstance(parsed, tuple):
        return [_with_absolute_paths(*pair) for pair in zip(data, parsed, strict=True)]
    if dataclasses.is_dataclass(parsed) and isinstance(data, dict):
        return {key: _with_absolute_paths(value, getattr(parsed, key, None)) for key, value in data.items()}
    if hasattr(parsed, "shorthand"):
        return _with_absolute_paths(data, getattr(parsed, parsed.shorthand))
    return data
