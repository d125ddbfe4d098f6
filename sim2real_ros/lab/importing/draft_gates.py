"""What the runs of an imported deployment must show, where the defaults do not fit its kind of policy."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.deployment.gate_settings import SATURATION, TRACKING_ERROR, GateSettings
from sim2real_ros.deployment.joint_roles import find_named_grips
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.draft_safety import is_mobile
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.unitree_models import identify_model
from sim2real_ros.safety.authority import Mode

_WORKING_EFFORT = 0.4  # of the limit, RMS
_WORKING_ACTION = 2.0
_TETHERED_SCALE = 0.5  # the default
_SATURATION_MARGIN = 1.5  # times what was measured in simulation
_TRACKING_MARGIN = 1.25
_SPEED_MARGIN = 1.25
_BETWEEN_STEPS = 1.6  # times the fastest swing at the supervisor's steps. Simulated quadrupeds reached 1.47.
_FLICK_TIME = 0.015  # s: under a command period, so a lasting overspeed trips no later than at a step
_SHORTEST_RUN = max(getattr(GateSettings(), mode.label).min_duration for mode in Mode)  # s


class NoHealthyRun(InputError):
    """Every simulated run in a mode was stopped."""


@dataclass(frozen=True)
class Measured:
    """The worst that each joint showed in a few healthy simulated runs."""

    runs: int
    stops: list[str]  # why each of the other runs was not healthy
    saturation: Array  # share of the steps
    tracking_error: Array  # RMS
    speed: Array


def set_gates(draft: Draft, efforts: list[float]) -> None:
    """Set the task, and the tracking error that soft joints need. `efforts` are the joints' effort limits."""
    _set_task(draft)
    if draft.motion_seconds:
        note = "The motion's length, or the shortest run that a gate counts if that is more."
        draft.set("gates.run_seconds", max(draft.motion_seconds, _SHORTEST_RUN), note)
    if not draft.holes:
        _allow_for_soft_joints(draft, efforts)


def note_estimate(draft: Draft, robot: Robot) -> None:
    """Say where a Unitree robot's velocity will come from, if the policy or its task reads that."""
    readers = ["the policy"] if draft.uses("base_lin_vel") else []
    if draft.values.get("gates.task.type") == "velocity":
        readers.append("the task")
    if not readers or not is_mobile(draft, robot) or identify_model(robot) is None:
        return
    note = (
        f"Unitree's robots have no odometry under low-level control, so the base's velocity for "
        f"{' and '.join(readers)} is estimated on the robot (robot.odometry.source: estimate)."
    )
    if "robot.driver.type" not in draft.values:
        note += (
            " That is the default once robot.driver names one. To simulate it, use `rollout --no-odometry`."
        )
    draft.warnings.append(note)


def guess_saturation(draft: Draft, deployment: Deployment, reason: str) -> None:
    """Set the saturation bound of a policy that could not be measured. `reason` says why not."""
    draft.warnings.append(f"The gates' saturation bounds were not derived from simulation: {reason}")
    if "safety.envelopes.powered.slew" in draft.values:
        note = "Twice the default: at half the slew limit, the same move is limited for twice as long."
        _set_saturation(draft, deployment, Mode.TETHERED, SATURATION / _TETHERED_SCALE, note)
        draft.warnings.append("gates.tethered.max_saturation is twice its default, for the slew limit.")


def allow_measured_speed(draft: Draft, deployment: Deployment, powered: Measured) -> None:
    """Raise a walker's tethered speed limits to what its healthy gait needs.

    A leg swings as fast on a tether as off it, so the tethered trip level must lie above that speed.
    A robot also reports the states between the supervisor's steps, where a leg is faster for a few milliseconds.
    """
    limits = deployment.limits
    trip_speed = _SPEED_MARGIN * powered.speed
    needed = np.minimum(np.ceil(trip_speed / limits.settings.overspeed), limits.powered.velocity)
    raised = _chosen_joints(draft, needed > limits.tethered.velocity, needed)
    if deployment.robot.floating and raised:
        note = f"From simulation: it trips at {_SPEED_MARGIN:g} times the fastest swing, within the robot's limit."
        draft.set("safety.envelopes.tethered.velocity", raised, note)
        draft.warnings.append(
            f"The tethered speed limit of {len(raised)} joint(s) is raised to what a healthy simulated gait needs."
        )
    lowest_trip = np.maximum(needed, limits.tethered.velocity) * limits.settings.overspeed
    if deployment.robot.floating and (_BETWEEN_STEPS * powered.speed > lowest_trip).any():
        share = (powered.speed / lowest_trip).max()
        note = (
            f"From simulation: a leg reaches {share:.0%} of its trip speed at a step, and more between steps."
        )
        draft.set("safety.overspeed_patience", _FLICK_TIME, note)
        draft.warnings.append(
            "A healthy leg may pass its trip speed for a moment, so safety.overspeed_patience is "
            f"{_FLICK_TIME:g} s. Twice that speed still trips at once."
        )


def allow_measured_work(draft: Draft, deployment: Deployment, measured: dict[Mode, Measured]) -> None:
    """Bound each joint's saturation and tracking error by what it showed in simulation, with a margin."""
    highest = SATURATION
    for mode, found in measured.items():
        source = f"From simulation: the worst of {found.runs} {mode.label} runs"
        shares = np.clip(_rounded_up(_SATURATION_MARGIN * found.saturation), SATURATION, 1.0)
        note = f"{source} ({found.saturation.max():.0%}), times {_SATURATION_MARGIN:g}, and at least {SATURATION}."
        _set_saturation(draft, deployment, mode, shares, note)
        highest = max(highest, shares.max())

        bounds = np.array(deployment.criteria(mode)["max_tracking_error"])
        errors = np.maximum(_rounded_up(_TRACKING_MARGIN * found.tracking_error), bounds)
        if (errors > bounds).any():
            key = f"gates.{mode.label}.max_tracking_error"
            note = f"{source}, times {_TRACKING_MARGIN:g}, where that is more than otherwise."
            note = f"{draft.notes.get(key, '')} {note}".strip()
            draft.set(key, _chosen_joints(draft, errors > TRACKING_ERROR, errors), note)
            draft.warnings.append(
                f"From simulation, the {mode.label} gate allows a tracking error of up to {errors.max():g} rad."
            )
    found_text = f"up to {highest:.0%} of the steps" if highest > SATURATION else "the default is enough"
    if highest == 1:
        found_text += ", which bounds nothing on those joints"
    draft.warnings.append(
        f"The gates' saturation bounds are derived from simulation, per joint: {found_text}."
    )


def _set_saturation(draft: Draft, deployment: Deployment, mode: Mode, shares: ArrayLike, note: str) -> None:
    """Bound each joint's saturation. A gripper keeps its default, since no simulated run had anything to grasp."""
    grips = find_named_grips(deployment.settings, deployment.where)
    if grips.any():
        note += " A gripper keeps its default of 1."
    draft.set_by_joint(f"gates.{mode.label}.max_saturation", np.where(grips, 1.0, shares).tolist(), note)


def _rounded_up(values: Array) -> Array:
    return np.ceil(100 * values) / 100


def _chosen_joints(draft: Draft, chosen: ArrayLike, values: Array) -> dict[str, float]:
    return {draft.joints[i]: float(values[i]) for i in np.flatnonzero(chosen)}


def _set_task(draft: Draft) -> None:
    if draft.values.get("policy.goal", {}).get("type") == "velocity":
        draft.set("topics.goal", "cmd_vel", "A Twist. For a TwistStamped, add `goal_stamped: true`.")
        draft.set(
            "gates.task.type",
            "velocity",
            "Judged by the base's velocity, so a run with motors waits for that. A shadow run does not.",
        )
        draft.set("gates.task.tolerance", 0.2, "Our choice, in m/s. Set what your task needs.")
    elif "gates.task.frame" in draft.values:
        draft.set("gates.task.tolerance", 0.05, "Our choice, in m. Set what your task needs.")


def _allow_for_soft_joints(draft: Draft, efforts: list[float]) -> None:
    """Raise the tracking bound of joints with a low kp, which carry their load by standing off their targets."""
    if draft.values["policy.action.type"] != "position" or "policy.action.scale" not in draft.values:
        return
    kp = draft.by_joint("policy.kp")
    scale = draft.by_joint("policy.action.scale")
    soft = {}
    for joint, effort in zip(draft.joints, efforts, strict=True):
        if kp[joint] > 0:
            working_error = _WORKING_EFFORT * effort / kp[joint]
            largest_request = _WORKING_ACTION * abs(scale.get(joint, 0))
            bound = round(min(working_error, largest_request), 2)
            if bound > TRACKING_ERROR:
                soft[joint] = bound
    if soft:
        note = (
            f"Our choice, in rad RMS: the error at which kp pulls with {_WORKING_EFFORT:.0%} of the effort limit, "
            f"and at most what an action of {_WORKING_ACTION:g} asks for. Other joints keep {TRACKING_ERROR}."
        )
        draft.set("gates.tethered.max_tracking_error", soft, note)
        draft.set("gates.powered.max_tracking_error", soft)
        draft.warnings.append(
            f"Joints with a low kp sag under load, so their bound on tracking error starts at up to "
            f"{max(soft.values()):g} rad, not {TRACKING_ERROR}."
        )
