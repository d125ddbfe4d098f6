"""What `check` says of position servos."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.deployment.arm_profile import arm_profile_of
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.servos import find_position_servos
from sim2real_ros.robot.arm_profiles import UR_JOINTS
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode

UR_LONGEST_STEP = 0.04  # rad: 20 rad/s for 2 ms, from external_control.urscript
_FRANKA_NAMES = ("fr3_joint1", "fr3v2_joint1", "panda_joint1", "fer_joint1")


def describe_servos(deployment: Deployment) -> list[str]:
    """Return sentences on how the position servos are driven. There are none without such a joint."""
    limits = deployment.limits
    smoothing = limits.smoothing
    lines = []
    if smoothing is not None:
        acceleration = smoothing.acceleration[smoothing.joints]
        jerk = smoothing.jerk[smoothing.joints]
        jerks = "no jerk limit" if np.isinf(jerk).all() else f"a jerk of {_span(jerk[np.isfinite(jerk)])}"
        top_speed = limits.target_speed(Mode.POWERED)[smoothing.joints]
        braking = float((top_speed / acceleration).max() + smoothing.ramp + smoothing.lead + smoothing.window)
        lines.append(
            f"Targets are smoothed every {1e3 * smoothing.period:g} ms, within an acceleration of "
            f"{_span(acceleration)} and {jerks}. "
            f"They stop from full speed within {braking:.2g} s."
        )
    if limits.stiff.any():
        lines.append(
            f"Stiff, with no kp of the policy's and no effort limit of ours: {_named(deployment, limits.stiff)}."
        )
    if limits.followers.any():
        lines.append(f"A run stops if one of these does not follow: {_named(deployment, limits.followers)}.")
    return lines


def servo_warnings(deployment: Deployment) -> list[str]:
    """Warn of position servos that get steps, that nothing watches, or that lack their maker's profile."""
    limits = deployment.limits
    servos = find_position_servos(deployment.settings)
    if not servos.any():
        return []
    found = []
    if limits.smoothing is None:
        step = float(limits.powered.slew[servos].max() * limits.policy_period)
        found.append(
            f"Position targets move in steps of up to {step:.3g}. A Franka aborts on any step, and a UR ignores "
            f"one over {UR_LONGEST_STEP:g} rad: set robot.driver.smoothing."
        )
    if not limits.followers.any() and limits.tracking is None:
        found.append("Nothing stops a run whose robot does not follow: set safety.following.")
    if arm_profile_of(deployment.settings) is None:
        if _is_named_like_a_ur(deployment):
            found.append("The joints are named like a UR's. For an e-Series, set robot.driver.profile.")
        if any(name.endswith(_FRANKA_NAMES) for name in _hardware_names(deployment)):
            found.append(
                "The joints are named like a Franka's, which aborts past its acceleration and jerk limits. "
                "For an FR3, set robot.driver.profile. Otherwise give them in robot.driver.smoothing."
            )
    return found


def doubtful_effort(deployment: Deployment) -> list[str]:
    """Return why the current cannot be worked out from the hardware's `effort`, if it may hold amperes."""
    robot = deployment.settings.robot
    is_unsaid = robot.driver is None or robot.driver.effort_is is None
    if robot.motors.current_from == "effort" and is_unsaid and _is_named_like_a_ur(deployment):
        return [
            "The joints are named like a UR's, whose driver puts amperes in `effort`. Current and heat would then "
            "read low by the torque constant. Set robot.driver.effort_is to current, or to torque for a simulated UR."
        ]
    return []


def _is_named_like_a_ur(deployment: Deployment) -> bool:
    names = _hardware_names(deployment)
    return all(any(name.endswith(wanted) for name in names) for wanted in UR_JOINTS)


def _hardware_names(deployment: Deployment) -> list[str]:
    driver = deployment.settings.robot.driver
    return [driver.names.get(name, name) if driver else name for name in deployment.joints]


def _named(deployment: Deployment, chosen: NDArray[np.bool_]) -> str:
    return "every joint" if chosen.all() else ", ".join(np.array(deployment.joints)[chosen])


def _span(values: Array) -> str:
    least = f"{values.min():.4g}"
    most = f"{values.max():.4g}"
    return least if least == most else f"{least} to {most}"
