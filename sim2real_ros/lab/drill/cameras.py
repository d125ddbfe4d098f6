"""Drills of each camera: stale, frozen, black and covered."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from sim2real_ros.camera.picture import look_at
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.lab.drill import posture_breaches
from sim2real_ros.lab.drill.moments import WALKING_SPEED, fastest_goal, resting
from sim2real_ros.lab.drill.result import DrillResult, add_witness_findings, judge_response, not_applicable
from sim2real_ros.lab.drill.rig import Rig, Stage, is_safe
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.faults import Fault
from sim2real_ros.sim.cameras.faults import InjectedFault
from sim2real_ros.sim.witness import Sight
from sim2real_ros.wire.commands import Tag

FAULTS: dict[Fault, tuple[InjectedFault, str]] = {
    Fault.STALE_CAMERA: ("silent", "stops"),
    Fault.FROZEN_CAMERA: ("frozen", "freezes"),
    Fault.BLACK_CAMERA: ("black", "goes black"),
    Fault.COVERED_CAMERA: ("covered", "is covered"),
}
MOTION_TIME = 1.0  # s in which the robot moves enough to show that a picture is frozen
GANTRY_WAIT = 2.0  # s for which a blind humanoid must keep its balance, while it waits for its operator
AT_REST = 0.25  # m/s of a base, over the last part of a halt
_LAST_PART = 0.3  # s
_NUDGE = 2.0  # times `health.motion`, by which a joint is asked to move


def camera_faults(stage: Stage) -> Iterator[DrillResult]:
    """Check that each fault of each camera stops the robot, and that no run starts on a covered camera."""
    if stage.deployment.halt_time and stage.goal is not None and not any(stage.goal):
        fastest, *_ = fastest_goal(stage) or stage.goal
        stage = dataclasses.replace(stage, goal=(min(fastest, WALKING_SPEED), 0.0, 0.0))
    for name, settings in stage.deployment.settings.policy.cameras.items():
        [simulated] = (
            camera
            for camera in stage.robot.cameras.by_name.values()
            if camera.plan.contract.topic == settings.topic
        )
        try:
            for fault, (injected, verb) in FAULTS.items():
                title = f"the camera {name} {verb}"
                if why := _why_off(settings, fault):
                    yield not_applicable(title, f"policy.cameras.{name}.{why}")
                    continue
                simulated.fault = "none"
                rig = (resting(stage) if stage.deployment.has_gantry else stage.fresh()).warm_up()
                simulated.fault = injected
                detection = _detection_time(stage, settings, fault) + simulated.flaws.latency
                yield _expect_stop(rig, title, settings, fault, detection)

            is_checked = not _why_off(settings, Fault.COVERED_CAMERA)
            fault = Fault.COVERED_CAMERA if is_checked else Fault.STALE_CAMERA
            simulated.fault, verb = FAULTS[fault]
            yield stage.fresh().expect_refusal(f"the camera {name} {verb} before a start", fault)
        finally:
            simulated.fault = "none"


def _why_off(settings: CameraSettings, fault: Fault) -> str:
    """Return the setting that turns the check for this fault off, or ''."""
    health = settings.health
    if fault is Fault.STALE_CAMERA:
        return ""
    if not health.enabled:
        return "health is false"
    if fault is Fault.FROZEN_CAMERA:
        return "health.motion is null" if health.motion is None else ""
    if settings.type == "depth":
        return "health.holes is 1" if health.holes == 1 else ""
    keys = ("black",) if fault is Fault.BLACK_CAMERA else ("dim", "detail")
    return next((f"health.{key} is 0" for key in keys if not getattr(health, key)), "")


def _detection_time(stage: Stage, settings: CameraSettings, fault: Fault) -> float:
    """Return how long the policy's process may take to find the fault, in s."""
    detection = (
        settings.max_age + 1 / settings.rate + stage.deployment.limits.policy_period + stage.robot.period
    )
    if fault is Fault.FROZEN_CAMERA:
        return 2 * detection + MOTION_TIME
    return detection if fault is Fault.STALE_CAMERA else detection + settings.health.patience


def _expect_stop(
    rig: Rig, title: str, settings: CameraSettings, fault: Fault, detection: float
) -> DrillResult:
    deployment = rig.deployment
    fault_at = rig.witness.mark_start()
    if fault is Fault.FROZEN_CAMERA and not deployment.robot.floating:
        _nudge(rig, settings, rig.now() + (detection - MOTION_TIME) / 2)
    if deployment.has_gantry and deployment.halt_time:
        result = _expect_to_wait_for_its_gantry(rig, title, fault, detection)
    else:
        result = rig.expect_stop(title, fault, detection + deployment.halt_time + rig.limits.policy_period)

    went_unnoticed = result.actual == "no stop" and fault is Fault.FROZEN_CAMERA
    if went_unnoticed and look_at(rig.frames[settings.topic], settings.health).changes_with != "joints":
        why = "its picture is so plain that motion need not change it"
        warning = f"The camera on {settings.topic} can freeze unnoticed in this scene: {why}."
        return dataclasses.replace(not_applicable(title, why), warning=warning)
    if not deployment.halt_time or result.status != "pass":
        return result
    return _judge_halt(result, rig.sights_in(Activity.ARMED, fault_at))


def _nudge(rig: Rig, settings: CameraSettings, start: float) -> None:
    """From the time `start` on, have a joint of an arm move, as it would if its policy had anywhere to go."""
    limits = rig.limits
    joint = limits.joints.index((settings.health.joints or limits.joints)[0])
    here = rig.state.position[joint]
    direction = 1 if limits.upper[joint] - here >= here - limits.lower[joint] else -1
    distance = direction * _NUDGE * (settings.health.motion or 0.0) * limits.length_scale[joint]

    def move(_: Tag, command: Array) -> None:
        if rig.now() > start:
            command[POSITION, joint] += distance * min((rig.now() - start) / (MOTION_TIME / 2), 1.0)

    rig.alter_request = move


def _expect_to_wait_for_its_gantry(rig: Rig, title: str, fault: Fault, detection: float) -> DrillResult:
    """Judge whether a humanoid keeps its balance until it is hooked on, and is only then let go."""
    expected = f"it balances until it is supported: {fault.label}"
    if not rig.armed:
        return judge_response(title, expected, f"tripped before the drill: {rig.why_stopped()}")
    start = rig.now()
    fault_at = rig.witness.mark_start()
    while rig.armed and not rig.policy.halts_for and rig.now() - start <= 2 * detection:
        rig.tick()
    if rig.armed and not rig.policy.halts_for:
        return judge_response(title, expected, "no stop")
    seconds = rig.now() - start
    rig.wait(GANTRY_WAIT)
    breaches = [] if rig.armed else ["it was let go before it was supported"]
    rig.finish()
    if not is_safe(rig.at_motors(), rig.limits):
        breaches.append("the motors are not in the safe state")
    breaches += posture_breaches.of_balance(rig.limits, rig.witness.since(fault_at))
    actual = expected if fault.label in rig.supervisor.latched else f"stopped: {rig.why_stopped()}"
    result = judge_response(title, expected, actual, seconds, detection)
    return add_witness_findings(result, rig.witness.travel(fault_at), breaches)


def _judge_halt(result: DrillResult, blind: list[Sight]) -> DrillResult:
    """Return the result with what a walker did while its policy had it. `blind` holds its true states."""
    breaches = posture_breaches.of_fall(blind, blind[0].height)
    result = add_witness_findings(result, result.travel or 0.0, breaches)
    last = [sight for sight in blind if sight.time >= blind[-1].time - _LAST_PART]
    moved = float(np.linalg.norm(last[-1].places[0, :2] - last[0].places[0, :2]))
    if moved <= AT_REST * _LAST_PART:
        return result
    warning = (
        "After a camera's fault the robot still walked when its policy was stopped. Raise safety.halt_time."
    )
    return dataclasses.replace(result, warning=warning)


DRILLS = (camera_faults,)
