"""Values that look as if they were written in another unit, and limits that an override has widened."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import GRAVITY, Array, per_joint
from sim2real_ros.safety.settings import ZoneSettings

_SECONDS = "Times are in seconds: is this in milliseconds?"
_RADIANS = "Angles are in radians: is this in degrees?"
_METRES = "Lengths are in metres: is this in millimetres?"
_LONGEST_WATCHDOG = 2.0  # s
_WIDEST_RANGE = 4 * math.pi  # rad either way; the widest industrial wrists turn ±2π, and a few ±3π
_FASTEST_JOINT = 100.0  # rad/s
_LONGEST_REACH = 10.0  # m, of a fixed arm or of a link from its base
_WIDEST_PEN = 100.0  # m
_SHORTEST_LEVER = 0.1  # m at which the strongest joint can hold any plausible payload
_WIDENING = 1.001  # a limit that is copied from a data sheet may be rounded up

Ceiling = tuple[str, ArrayLike | None, float, str]  # a key, its value, the most that is plausible, and a hint


def implausible_values(deployment: Deployment) -> list[str]:
    """Describe each value that leaves a guard useless, and that no robot is likely to mean."""
    found = [
        f"{key} is {np.abs(value).max():g}, and more than {most:.3g} is not plausible. {hint}"
        for key, value, most, hint in _ceilings(deployment)
        if value is not None and np.abs(value).max(initial=0) > most
    ]
    return [*found, *_limits_in_degrees(deployment), *_zones_out_of_reach(deployment)]


def doubtful_zones(deployment: Deployment) -> list[str]:
    """Describe each zone whose faces are all at 0 or far away. It may be a floor or a wall, or in millimetres."""
    found = []
    for zone in deployment.settings.safety.zones:
        distances = _face_distances(zone)
        far = _WIDEST_PEN if zone.in_odometry else _LONGEST_REACH
        no_face_near = ((distances == 0) | (distances > far)).all()
        out_of_reach = not zone.in_odometry and distances.all()  # `_zones_out_of_reach` reports these
        if no_face_near and not out_of_reach:
            found.append(f"Each face of '{zone.name}' is at 0, or over {far:g} m away. {_METRES}")
    return found


def _zones_out_of_reach(deployment: Deployment) -> Iterator[str]:
    for index, zone in enumerate(deployment.settings.safety.zones):
        nearest = _face_distances(zone).min()
        if nearest > _LONGEST_REACH and not zone.in_odometry:
            yield f"safety.zones[{index}] has no face within {nearest:g} m, so it guards nothing. {_METRES}"


def _face_distances(zone: ZoneSettings) -> Array:
    """Return the distance from the origin of the box's frame to the plane of each face."""
    return np.abs([*zone.min, *zone.max])


def widened_limits(deployment: Deployment) -> list[str]:
    """Describe each limit that `robot.joint_limits` or `robot.limits` makes wider than the description's."""
    described = load_robot(deployment.robot.path, (), deployment.robot.xacro_arguments).joints
    found = []
    for name in ("lower", "upper", "velocity", "effort"):
        sign = -1 if name == "lower" else 1
        changes = []
        for joint in deployment.joints:
            before = getattr(described[joint], name)
            after = getattr(deployment.robot.joints[joint], name)
            widening = sign * (after - before)
            if math.isfinite(before) and widening > (_WIDENING - 1) * abs(before):
                changes.append(f"{joint} ({before:g} to {after:g})")
        if changes:
            file = deployment.robot.path.name
            found.append(f"An override widens the {name} limit that {file} gives for {', '.join(changes)}.")
    return found


def _ceilings(deployment: Deployment) -> Iterator[Ceiling]:
    yield from _safety_ceilings(deployment)
    yield from _robot_ceilings(deployment)
    yield from _task_ceilings(deployment)


def _safety_ceilings(deployment: Deployment) -> Iterator[Ceiling]:
    safety = deployment.settings.safety
    limits = deployment.limits
    hinges = limits.length_scale == 1
    for name in ("state", "lease", "estop", "deadman"):
        yield f"safety.timeouts.{name}", getattr(safety.timeouts, name), _LONGEST_WATCHDOG, _SECONDS
    longest_command = max(_LONGEST_WATCHDOG, 10 * limits.policy_period)
    yield "safety.timeouts.command", safety.timeouts.command, longest_command, _SECONDS
    yield "safety.timeouts.slow_state", safety.timeouts.slow_state, 15, _SECONDS
    for name in ("blend_time", "ramp_time", "halt_time", "observation_patience"):
        yield f"safety.{name}", getattr(safety, name), 15, _SECONDS
    yield "policy.inference_time", deployment.settings.policy.inference_time, 15, _SECONDS
    yield "safety.braking.latency", safety.braking.latency, _LONGEST_WATCHDOG, _SECONDS
    hint = "It is a multiple of the speed limit: is this a percentage?"
    yield "safety.overspeed", safety.overspeed, 10, hint
    yield "safety.position_tolerance", limits.position_tolerance[hinges], 1, _RADIANS
    yield "safety.position_tolerance", limits.position_tolerance[~hinges], 0.5, _METRES
    if safety.tracking is not None and limits.tracking is not None:
        yield "safety.tracking.duration", safety.tracking.duration, 5, _SECONDS
        errors = limits.tracking[np.isfinite(limits.tracking) & hinges]
        yield "safety.tracking.error", errors, math.pi, _RADIANS
    if limits.temperature is not None:
        hint = "Temperatures are in °C, and no winding's insulation is rated for more."
        yield "safety.temperature.trip", limits.temperature.trip, 220, hint
    if safety.voltage is not None:
        yield "safety.voltage.min", safety.voltage.min, 1000, "Voltages are in volts: is this in millivolts?"
    for index, zone in enumerate(safety.zones):
        yield f"safety.zones[{index}].radius", zone.radius, 5, _METRES
        yield f"safety.zones[{index}].lookahead", zone.lookahead, 5, _SECONDS


def _robot_ceilings(deployment: Deployment) -> Iterator[Ceiling]:
    robot = deployment.settings.robot
    limits = deployment.limits
    hinges = limits.length_scale == 1
    yield "robot.motors.ambient", robot.motors.ambient, 100, "Temperatures are in °C: is this in kelvins?"
    hint = "Currents are in amperes: is this in milliamperes?"
    yield "robot.motors.peak_current", np.nan_to_num(limits.motors.peak_current), 500, hint
    yield "robot.motors.peak_time", limits.motors.peak_time, 300, _SECONDS
    yield "robot.imu.rpy", robot.imu.rpy, 2 * math.pi, _RADIANS
    offsets = per_joint(robot.joint_calibration.offset, deployment.joints, 0.0)
    yield "robot.joint_calibration.offset", offsets[hinges], _WIDEST_RANGE, _RADIANS


def _task_ceilings(deployment: Deployment) -> Iterator[Ceiling]:
    settings = deployment.settings
    task = settings.gates.task
    if task is not None and task.type == "reach":
        yield "gates.task.tolerance", task.tolerance, 0.9, _METRES
    goal = settings.policy.goal
    fixed = not deployment.robot.floating
    if goal is not None:
        if deployment.halt_time:
            yield "policy.goal.timeout", goal.timeout, 15, _SECONDS
        yield "policy.goal.rpy", goal.rpy, 2 * math.pi, _RADIANS
    if goal is not None and goal.type in ("point", "pose") and fixed:
        for name in ("min", "max", "initial"):
            yield f"policy.goal.{name}", getattr(goal, name), _LONGEST_REACH, _METRES
    if fixed:
        heaviest = deployment.limits.powered.effort.max() / (GRAVITY * _SHORTEST_LEVER)
        hint = "Masses are in kilograms: is this in grams?"
        for frame, mass in settings.simulation.payloads.items():
            yield f"simulation.payloads.{frame}", mass, heaviest, hint


def _limits_in_degrees(deployment: Deployment) -> Iterator[str]:
    """Describe each overridden limit that looks like degrees.

    Only overrides are judged. A description may well give a winch or a lead screw a range of many turns.
    """
    described = load_robot(deployment.robot.path, (), deployment.robot.xacro_arguments).joints
    for name, most in (("lower", _WIDEST_RANGE), ("upper", _WIDEST_RANGE), ("velocity", _FASTEST_JOINT)):
        joints = []
        for joint in deployment.joints:
            before = abs(getattr(described[joint], name))
            after = abs(getattr(deployment.robot.joints[joint], name))
            # Degrees are 57 times radians, so ten times the description's own figure gives them away too.
            ceiling = 10 * before if math.isfinite(before) else most
            # But an end of the range may well move from near zero to somewhere inside the described range.
            own = described[joint]
            is_inside = own.lower <= getattr(deployment.robot.joints[joint], name) <= own.upper
            narrows = name != "velocity" and is_inside and math.isfinite(before)
            if own.kind == "revolute" and 0 < ceiling < after < math.inf and not narrows:
                joints.append(f"{joint} ({after:g})")
        if joints:
            where = "robot.joint_limits or robot.limits"
            yield f"{where} gives a {name} limit that is not plausible for {', '.join(joints)}. {_RADIANS}"
