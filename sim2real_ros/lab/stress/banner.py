"""What a stress test that passes does not show: its reservations, and the bounds of what it tried."""

from __future__ import annotations

from sim2real_ros.lab.randomize.parameters import OF_A_CAMERA, parameter_name
from sim2real_ros.lab.stress.axes import CAMERA_AXES
from sim2real_ros.lab.stress.boundaries import Stress
from sim2real_ros.lab.trials.cases import Study


def reservations(study: Study, found: Stress) -> list[str]:
    """Return the findings that do not fail a test, but keep its banner from being green."""
    lines = []
    inside = [name for name, sweep in found.sweeps.items() if sweep.sensitivity >= 1]
    if inside:
        lines.append(f"It fails within the randomized range of: {', '.join(inside)}.")
    failed = sum(not result.passed for result in found.draws.values())
    if failed:
        lines.append(f"It fails on {failed} of the randomized models.")
    if not found.draws:
        lines.append("No randomized model was run, so nothing was tried in combination.")
    if not found.sweeps:
        lines.append("No axis was swept, so no boundary is known.")
    if study.deployment.settings.policy.cameras and not _tried_the_cameras(study, found):
        lines.append("The policy has cameras, and no flaw of theirs was swept or randomized.")
    if study.deployment.settings.gates.measured_task is None:
        lines.append("No task was measured, so a run passes if the robot only stays up and is not stopped.")
    return lines


def _tried_the_cameras(study: Study, found: Stress) -> bool:
    is_randomized = any(parameter_name(key) in OF_A_CAMERA for key in study.randomization.ranges)
    return bool(found.sweeps.keys() & CAMERA_AXES) or (is_randomized and bool(found.draws))


def scope(study: Study, found: Stress) -> list[str]:
    """Return a line on what the test covers, and a line on what it does not."""
    deployment = study.deployment
    model = deployment.robot.path.name
    if study.randomization.calibration:
        robot = f"the model {model}, with the calibration {study.randomization.calibration.name}"
    elif deployment.settings.simulation.calibration is None:
        robot = f"the model {model}, with no calibration from a robot"
    else:
        robot = f"the model {model}, with the deployment's calibration"
    covers = f"Covers: {study.mode.label} runs of {study.seconds:g} s, simulated in {deployment.backend}, on {robot}."
    ranges = []
    for name, sweep in found.sweeps.items():
        axis = sweep.axis
        ranges.append(f"{name} {axis.start + 0.0:.3g} to {axis.at(axis.count) + 0.0:.3g} {axis.unit}".strip())
    if ranges:
        covers += f" Swept, one at a time: {'; '.join(ranges)}."
    lacks = "Does not cover: the real robot, anything that this model lacks, or other axes, ranges and longer runs."
    if deployment.settings.policy.cameras:
        lacks += " The cameras saw only this model's scene, and no real image."
    return [covers, lacks]
