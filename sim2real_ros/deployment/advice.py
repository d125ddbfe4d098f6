"""What a valid deployment leaves unguarded."""

from __future__ import annotations

import numpy as np

from sim2real_ros.deployment.loading import HARDWARE, Deployment


def advice(deployment: Deployment) -> list[str]:
    """Return a sentence for each guard or link that the deployment leaves out, with the setting that adds it."""
    settings = deployment.settings
    limits = deployment.limits
    floating = deployment.robot.floating
    safety = settings.safety
    hardware = deployment.backend == HARDWARE
    gates = settings.gates
    gaps = []
    if np.isnan(limits.motors.peak_current).any():
        gaps.append("No current limit guards the motors: set robot.motors.peak_current.")
    if limits.temperature is None:
        gaps.append("No temperature limit guards the motors: set safety.temperature.")
    if floating and safety.tilt is None:
        gaps.append("Nothing stops a robot that falls over: set safety.tilt.")
    if not floating and safety.safe_state.kind == "damp":
        gaps.append(
            "A fixed-base robot that damps will sink under its own weight: consider safe_state: hold."
        )
    if floating and not limits.powered.overreach.any() and safety.targets is None:
        gaps.append(
            "Targets are clamped to the range, which slows a walker that aims past it: see safety.targets."
        )
    goal = settings.policy.goal
    if goal is not None and goal.type in ("point", "pose") and (goal.min is None or goal.max is None):
        gaps.append("Any goal is accepted, even one in millimetres: set min and max in policy.goal.")
    for name in settings.policy.unread_stages:
        gaps.append(f"No built-in term reads the stage {name}: add a stage_output term for it.")
    for name, camera in settings.policy.cameras.items():
        if camera.topic.endswith(("/compressed", "/compressedDepth")) and not camera.compressed:
            gaps.append(f"{camera.topic} is read as an Image: set policy.cameras.{name}.compressed.")
        if not camera.health.enabled:
            gaps.append(f"Nothing notices if {name} is frozen or covered: see policy.cameras.{name}.health.")
    if gates.task is None:
        gaps.append("No run is judged on any task: set gates.task.")
    if "drill" not in gates.checks.tethered:
        gaps.append("Leaving shadow needs no drill: see gates.checks.")
    if hardware and not settings.robot.serial:
        gaps.append("Clearance is not tied to one robot: set robot.serial.")
    if hardware and not gates.approval.keys:
        gaps.append("Anyone on the ROS graph can approve and start: set gates.approval.keys.")
    return gaps
