"""What `check` says of a calibration, and of a model that a fit wrote."""

from __future__ import annotations

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.fitted_model import FittedModel, read_mark
from sim2real_ros.robot.fitted_with import FittedGains
from sim2real_ros.sim.calibration_match import (
    calibration_name,
    deployed_gains,
    gain_difference,
    mismatches,
    overlap,
    unchecked_warnings,
)

_DOUBLED_SHARE = 0.5  # of a payload


def twin_problems(deployment: Deployment) -> tuple[list[str], list[str]]:
    """Return the failures and the warnings of a twin that is used with other gains or another model than its own."""
    robot = deployment.robot
    gains = deployed_gains(deployment)
    calibration = deployment.settings.simulation.twin(robot, deployment.where)
    failures: list[str] = []
    warnings: list[str] = []
    if calibration is not None:
        name = calibration_name(deployment)
        failures += mismatches(calibration, name, robot, gains)
        warnings += unchecked_warnings(calibration, name, gains)
        warnings += _doubled_loads(deployment, calibration, name)
        if calibration.fitted_with is not None:  # which then speaks for the model too
            return failures, warnings
    mark = read_mark(robot)
    if mark is None:
        return failures, warnings
    remedy = f"Deploy {mark.source} with the calibration from `identify --output` instead"
    shared = [joint for joint in gains if joint in mark.gains]
    unscaled = [joint for joint in shared if not overlap(_delivered(mark, joint), gains[joint])]
    if unlike := [joint for joint in unscaled if not overlap(mark.gains[joint], gains[joint])]:
        difference = gain_difference(unlike, unlike[0], mark.gains[unlike[0]], gains[unlike[0]])
        failures.append(f"{robot.path} {difference} {remedy}, from a fit with these gains.")
    elif lacking := [name for name in mark.left_out if name != "gain"] + (["gain"] if unscaled else []):
        warnings.append(
            f"{robot.path} is a fitted copy that lacks the twin's {', '.join(lacking)}. {remedy}."
        )
    return failures, warnings


def simulation_warnings(deployment: Deployment) -> list[str]:
    """Return a twin's failures as warnings, for a deployment that is checked for hardware.

    The robot does not use the twin, but the drill, `stress` and `gap` do.
    """
    try:
        failures, _ = twin_problems(deployment)
    except InputError as error:  # the robot's computer need not have the calibration
        failures = [str(error)]
    return [f"In simulation, this will fail: {failure}" for failure in failures]


def _doubled_loads(deployment: Deployment, calibration: Calibration, name: str) -> list[str]:
    """Warn of each payload on a link that the fit has already made heavier by much of that payload."""
    described = calibration.fitted_with.links if calibration.fitted_with else {}
    frames = deployment.robot.frames
    found = []
    for frame, load in deployment.settings.simulation.payloads.items():
        link: str | None = frame
        while link in frames and link not in described and frames[link].joint is None:
            link = frames[link].parent
        if link not in described or link not in calibration.bodies:
            continue
        added = (calibration.bodies[link].mass or 0.0) - described[link][0]
        if added > _DOUBLED_SHARE * load > 0:
            found.append(
                f"simulation.payloads.{frame} adds {load:g} kg, and {name} already makes {link} {added:.3g} kg "
                "heavier than described. If the robot carried that load in the fitted logs, it now counts twice."
            )
    return found


def _delivered(mark: FittedModel, joint: str) -> FittedGains:
    """Return the gains that the joint was found to have: those of the logs, times its `gain`."""
    factor = mark.factors.get(joint, 1.0)
    kp = mark.gains[joint].kp
    kd = mark.gains[joint].kd
    return FittedGains((factor * kp[0], factor * kp[1]), (factor * kd[0], factor * kd[1]))
