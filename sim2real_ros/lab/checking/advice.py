"""What a valid deployment leaves unguarded."""

from __future__ import annotations

import numpy as np

from sim2real_ros.deployment.loading import HARDWARE, Deployment


def advice(deployment: Deployment) -> list[str]:
    settings = deployment.settings
    limits = deployment.limits
    floating = deployment.robot.floating
    safety = settings.safety
    hardware = deployment.backend == HARDWARE
    gaps = {
        "No current limit guards the motors: set robot.motors.peak_current.": np.isnan(
            limits.motors.peak_current
        ).any(),
        "No temperature limit guards the motors: set safety.temperature.": limits.temperature is None,
        "Nothing stops a robot that falls over: set safety.tilt.": floating and safety.tilt is None,
        "A fixed-base robot that damps will sink under its own weight: consider safe_state: hold.": not floating
        and safety.safe_state.kind == "damp",
        "Targets are clamped to the range, which slows a walker that aims past it: see safety.targets.": floating
        and not limits.powered.overreach.any()
        and safety.targets is None,
        "A powered run is not judged on any task: set gates.task.": settings.gates.task is None,
        "Leaving shadow needs no drill: see gates.checks.": "drill" not in settings.gates.checks.tethered,
        "Clearance is not tied to one robot: set robot.serial.": hardware and not settings.robot.serial,
        "Anyone on the ROS graph can approve and start: set gates.approval.keys.": hardware
        and not settings.gates.approval.keys,
    }
    return [text for text, applies in gaps.items() if applies]
