"""Whether a calibration is used with the gains and the model that it was fitted with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.calibration import Calibration, JointTwin
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.fitted_with import FittedGains, FittedWith, Span
from sim2real_ros.sim.flaws import listed

GAIN_TOLERANCE = 0.01  # of a kp or kd
_MODEL_TOLERANCE = 1e-3  # of a load, an inertia or a mass
_NEGLIGIBLE = 1e-7  # in SI units
_FAITHFUL = (0.5, 2.0)  # the `gain` of a drive that can be said to apply the gains that it is sent
_UNITS = {"load": "N·m", "inertia": "kg·m²", "damping": "N·m·s/rad", "friction": "N·m"}


def deployed_gains(deployment: Deployment) -> dict[str, FittedGains]:
    """Return the gains with which the policy drives each joint."""
    policy = deployment.settings.policy
    kp = policy.kp.by_name(deployment.joints)
    kd = policy.kd.by_name(deployment.joints)
    return {name: FittedGains((kp[name], kp[name]), (kd[name], kd[name])) for name in deployment.joints}


def calibration_name(deployment: Deployment) -> str:
    """Return the file of a deployment's calibration, or its place in the deployment if it is inline."""
    given = deployment.settings.simulation.calibration
    return f"{deployment.path}: simulation.calibration" if isinstance(given, Calibration) else str(given)


def mismatches(
    calibration: Calibration, name: str, robot: Robot, gains: Mapping[str, FittedGains]
) -> list[str]:
    """Return why the calibration called `name` does not hold for this model and these gains, with the remedies."""
    fitted = calibration.fitted_with
    if fitted is None:
        return []
    found = []
    if differences := list(_model_differences(fitted, robot)):
        others = f", and {len(differences) - 1} more value(s) differ" if len(differences) > 1 else ""
        found.append(
            f"{name} was fitted on {fitted.model or 'another model'}, and {robot.path} has other physics: "
            f"{differences[0]}{others}. Use the model that it was fitted on, and not a copy that "
            "`identify --model` wrote, or fit again on this one without the calibration."
        )
    unlike = [
        joint for joint in gains if joint in fitted.gains and not overlap(fitted.gains[joint], gains[joint])
    ]
    factors = {joint: calibration.joints.get(joint, JointTwin()).gain for joint in unlike}
    unfaithful = [joint for joint in unlike if not _FAITHFUL[0] <= factors[joint] <= _FAITHFUL[1]]
    if refused := unfaithful if fitted.any_gains else unlike:
        joint = (unfaithful or refused)[0]
        text = f"{name} {gain_difference(refused, joint, fitted.gains[joint], gains[joint])} "
        text += "Use the gains that it was fitted with, or fit again with these: `identify LOG --deployment FILE`. "
        if unfaithful:
            text += f"Its gain of {factors[joint]:.3g} there is relative to the old gains, and holds for no others."
        else:
            text += "If the drives apply whatever gains they are sent, set fitted_with.any_gains: true in it."
        found.append(text)
    return found


def refuse_mismatch(
    calibration: Calibration, name: str, robot: Robot, gains: Mapping[str, FittedGains]
) -> None:
    """Raise InputError if there are `mismatches`."""
    if found := mismatches(calibration, name, robot, gains):
        raise InputError(" ".join(found))


def unchecked_warnings(calibration: Calibration, name: str, gains: Mapping[str, FittedGains]) -> list[str]:
    """Warn if the calibration does not say what some of the joints in use were fitted with."""
    fitted = calibration.fitted_with or FittedWith()
    joints = [joint for joint in calibration.joints if joint in gains and joint not in fitted.dynamics]
    unknown = joints + [link for link in calibration.bodies if link not in fitted.links]
    if not unknown:
        return []
    text = (
        f"{name} does not record the gains and the model that it was fitted with, so it cannot be checked "
        f"against these: {listed(unknown)}. `sim2real identify` writes one that does."
    )
    for joint in joints:
        factor = calibration.joints[joint].gain
        if not _FAITHFUL[0] <= factor <= _FAITHFUL[1]:
            kp = gains[joint].kp[0]
            return [
                f"{text} Its gain of {factor:.3g} turns the kp of {joint} from {kp:.4g} into {factor * kp:.3g}."
            ]
    return [text]


def overlap(fitted: FittedGains, used: FittedGains) -> bool:
    """Return whether both of the gains in use lie within those of the fit, in some part of their span."""
    pairs = ((fitted.kp, used.kp), (fitted.kd, used.kd))
    return all(max(a[0], b[0]) <= min(a[1], b[1]) * (1 + GAIN_TOLERANCE) for a, b in pairs)


def gain_difference(joints: Sequence[str], joint: str, fitted: FittedGains, used: FittedGains) -> str:
    """Return the rest of a sentence on a file whose `joints` had other gains, with the values at one `joint`."""
    others = [name for name in joints if name != joint]
    return (
        f"was fitted with kp {_span(fitted.kp)} and kd {_span(fitted.kd)} at {joint}, which here has "
        f"kp {_span(used.kp)} and kd {_span(used.kd)}."
        + (f" The gains also differ at {listed(others)}." if others else "")
    )


def _model_differences(fitted: FittedWith, robot: Robot) -> Iterator[str]:
    if not (fitted.dynamics or fitted.links):
        return
    from sim2real_ros.sim.mujoco.identity import model_identity  # Gazebo needs MuJoCo only for this

    joints = [name for name in fitted.dynamics if name in robot.joints]
    links = [name for name in fitted.links if name in robot.frames]
    for name in [*fitted.dynamics, *fitted.links]:
        if name not in (*joints, *links):
            yield f"it has no {name}"
    present = model_identity(robot, joints, links)
    for link in links:
        then = fitted.links[link]
        now = present.links[link]
        yield from _difference(f"the mass of {link}", "kg", then[0], now[0])
        yield from _difference(f"the centre of mass of {link}", "m", then[1:], now[1:])
    for joint in reversed(joints):  # the outermost joint that differs is nearest to the change
        for quantity, unit in _UNITS.items():
            values = (getattr(each.dynamics[joint], quantity) for each in (fitted, present))
            yield from _difference(f"the {quantity} of {joint}", unit, *values)
    if robot.floating and fitted.mass is not None and joints:
        yield from _difference("the robot's mass", "kg", fitted.mass, present.mass)


def _difference(what: str, unit: str, fitted: Any, present: Any) -> Iterator[str]:
    """Yield a phrase on the largest difference of two numbers or of two lists, if it is more than rounding."""
    then = np.atleast_1d(fitted)
    now = np.atleast_1d(present)
    worst = np.abs(now - then).argmax()
    if abs(now[worst] - then[worst]) > _MODEL_TOLERANCE * np.abs(then).max() + _NEGLIGIBLE:
        yield f"{what} is {now[worst]:.5g} {unit} and was {then[worst]:.5g}"


def _span(span: Span) -> str:
    low, high = (f"{value:.4g}" for value in span)
    return low if low == high else f"{low} to {high}"
