"""Position servos: which joints are such, which of them are stiff, and how their targets are smoothed."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.deployment.driver_settings import BUILT_IN, FEETECH
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.deployment.smoothing_settings import SmoothingSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array, PerJoint, per_joint
from sim2real_ros.safety.saturation import Envelope
from sim2real_ros.safety.smoothing import SPLINE_REACH, Smoothing

Mask = NDArray[np.bool_]  # one value per joint of the policy

# A stiff servo's loop is not ours to know. These three stand for it in the simulators, and in the logs' gains.
STIFF_DEFLECTION = 0.02  # rad, or a tenth of it in m, at which it gives its whole effort
STIFF_LAG = 0.03  # s; the lookahead that Universal Robots' driver gives servoj
STIFF_ROTOR = 0.1  # of kp · lag²: the inertia behind its gears, without which a light finger would shake
# In s from rest to full speed, for a joint whose acceleration limit nobody gives. A made-up limit would only be a
# lag that grows with speed, and that makes a quick policy oscillate.
QUICKEST_START = 0.0025
SHORT_RAMP = 0.01  # s
LONGEST_WINDOW = 0.5  # s
# In s, for the driver to be late and its message to travel, before a trajectory controller brakes.
COURSE_SLACK = 0.01
MOST_COURSE_POINTS = 400  # in one trajectory


def find_position_servos(settings: DeploymentSettings) -> Mask:
    """Return the joints whose hardware takes a position and nothing else."""
    driver = settings.robot.driver
    joints = settings.policy.joints
    if driver is None:
        return np.zeros(len(joints), dtype=bool)
    if driver.type not in BUILT_IN:  # a user's own driver is one if it says something that only a servo would
        is_servo = driver.type == FEETECH or bool(driver.stiff) or bool(driver.smoothing)
        return np.full(len(joints), is_servo)
    outputs = [output for output in driver.outputs if output.interface == "position"]
    return np.isin(joints, [name for output in outputs for name in driver.joints_of(output, joints)])


def find_stiff_servos(settings: DeploymentSettings) -> Mask:
    """Return the position servos that keep their target whatever the load.

    These are the ones that `robot.driver.stiff` names, and those for which the policy gives no kp.
    """
    driver = settings.robot.driver
    joints = settings.policy.joints
    servos = find_position_servos(settings)
    if driver is None or not servos.any():
        return servos
    if isinstance(driver.stiff, tuple):
        declared = np.isin(joints, driver.stiff)
    else:
        declared = np.full(len(joints), bool(driver.stiff))
    has_no_kp = np.isinf(settings.policy.kp.resolve(joints, math.inf))
    return servos & (declared | has_no_kp)


def with_stiff_servos(settings: DeploymentSettings, robot: Robot, file: Where) -> DeploymentSettings:
    """Return the settings with the stiff servos listed, and with the gains that stand for their loops."""
    driver = settings.robot.driver
    policy = settings.policy
    if driver is None:
        return settings
    _check_servo_keys(settings, file / "robot.driver")
    stiff = find_stiff_servos(settings)
    if not stiff.any():
        return settings

    kp = policy.kp.by_name(policy.joints)
    kd = policy.kd.by_name(policy.joints)
    names = tuple(name for name, is_stiff in zip(policy.joints, stiff, strict=True) if is_stiff)
    for name in names:
        joint = robot.joints[name]
        deflection = STIFF_DEFLECTION * (0.1 if joint.kind == "prismatic" else 1.0)
        effort = joint.effort if math.isfinite(joint.effort) else 1.0  # a missing limit is refused later
        kp[name] = effort / deflection
        kd[name] = kp[name] * STIFF_LAG
    policy = dataclasses.replace(policy, kp=PerJoint(kp, policy.kp.where), kd=PerJoint(kd, policy.kd.where))
    driver = dataclasses.replace(driver, stiff=names)
    rotors = {name: STIFF_ROTOR * kp[name] * STIFF_LAG**2 for name in names}
    if settings.simulation.armature is not None:
        rotors |= settings.simulation.armature.by_name(policy.joints)
    simulation = dataclasses.replace(
        settings.simulation, gravity_compensation=True, armature=PerJoint(rotors)
    )
    return dataclasses.replace(
        settings,
        policy=policy,
        robot=dataclasses.replace(settings.robot, driver=driver),
        simulation=simulation,
    )


def find_followers(settings: DeploymentSettings, grips: Mask, where: Where) -> Mask:
    """Return the joints that stop the run if they do not follow: by default, the position servos but the grips."""
    servos = find_position_servos(settings)
    wanted = settings.safety.following
    if wanted and not servos.any():
        raise where.error(
            "is for position servos, and no joint is on a position interface. See safety.tracking."
        )
    if wanted is None:
        wanted = settings.version > 1
    return servos & ~grips & wanted


def resolve_smoothing(
    settings: DeploymentSettings, robot: Robot, powered: Envelope, command_period: float, file: Where
) -> Smoothing | None:
    """Return the limits within which the driver moves between commands, or None if it does not."""
    driver = settings.robot.driver
    names = settings.policy.joints
    smoothed = _find_smoothed(settings)
    if driver is None or not smoothed.any():
        return None
    where = file / "robot.driver.smoothing"
    given = driver.smoothing if isinstance(driver.smoothing, SmoothingSettings) else SmoothingSettings()
    joints = [robot.joints[name] for name in names]

    described = np.array([joint.acceleration for joint in joints])
    quick = np.array([joint.velocity for joint in joints]) / QUICKEST_START
    acceleration = per_joint(given.acceleration, names, np.where(np.isfinite(described), described, quick))
    jerk = per_joint(given.jerk, names, [joint.jerk for joint in joints])
    window = max(driver.period, float((2 * acceleration / jerk)[smoothed].max()))
    if window > LONGEST_WINDOW:
        raise (where / "jerk").error(
            f"is so low that a reversal would take {window:.3g} s, over {LONGEST_WINDOW:g}. "
            "Lower the acceleration too."
        )
    if driver.period > command_period:
        raise (file / "robot.driver.period").error(
            f"must be at most the command period, {command_period:g} s, for targets to be smoothed"
        )
    velocity = np.minimum(per_joint(given.velocity, names, math.inf), powered.velocity)
    lead = 0.0
    if any(output.kind == "trajectory" for output in driver.outputs):
        lead = driver.period * (SPLINE_REACH + math.ceil(COURSE_SLACK / driver.period - 1e-6))
        braking_time = float((velocity / acceleration)[smoothed].max()) + window
        if braking_time / driver.period > MOST_COURSE_POINTS:
            raise (where / "acceleration").error(
                f"makes a stop take {braking_time:.3g} s, which is over {MOST_COURSE_POINTS} points of a "
                "trajectory. Raise it or robot.driver.period, or lower the velocity."
            )
    return Smoothing(
        joints=smoothed,
        period=driver.period,
        ramp=_default_ramp(settings.policy.period, command_period) if given.ramp is None else given.ramp,
        window=window,
        lead=lead,
        velocity=velocity,
        acceleration=acceleration,
        jerk=jerk,
        end_deceleration=np.minimum(per_joint(given.end_deceleration, names, math.inf), acceleration),
        lower=powered.lower,
        upper=powered.upper,
        continuous=np.array([joint.kind == "continuous" for joint in joints]),
    )


def with_smoothed_braking(envelope: Envelope, smoothing: Smoothing | None) -> Envelope:
    """Return `envelope` with the braking that smoothing leaves: no harder than its limit, and later."""
    if smoothing is None:
        return envelope
    gentler = np.minimum(envelope.deceleration, smoothing.acceleration)
    later = envelope.latency + _braking_delay(smoothing, envelope.stiff)
    return dataclasses.replace(
        envelope,
        deceleration=np.where(smoothing.joints, gentler, envelope.deceleration),
        latency=np.where(smoothing.joints, later, envelope.latency),
    )


def _default_ramp(policy_period: float, command_period: float) -> float:
    """Return the time from one command to the next, in s.

    One period joins a quick policy's targets into unbroken motion. A slower policy's stay apart whatever the
    ramp, so a long one would only delay them.
    """
    is_slower = policy_period > 1.5 * command_period
    return min(command_period, SHORT_RAMP) if is_slower else command_period


def _braking_delay(smoothing: Smoothing, stiff: Mask) -> Array:
    """Return how long a joint goes on at its speed after the driver has been told to stop it, in s."""
    return smoothing.ramp + smoothing.lead + smoothing.window / 2 + np.where(stiff, STIFF_LAG, 0.0)


def _find_smoothed(settings: DeploymentSettings) -> Mask:
    driver = settings.robot.driver
    servos = find_position_servos(settings)
    if driver is None:
        return servos
    wanted = settings.version > 1 if driver.smoothing is None else bool(driver.smoothing)
    return servos & wanted


def _check_servo_keys(settings: DeploymentSettings, where: Where) -> None:
    driver = settings.robot.driver
    assert driver is not None
    servos = np.array(settings.policy.joints)[find_position_servos(settings)]
    for key in ("stiff", "smoothing"):
        if getattr(driver, key) and not servos.size:
            raise (where / key).error("is for position servos, and no joint is on a position interface")
    if isinstance(driver.stiff, tuple):
        for name in driver.stiff:
            if name not in servos:
                raise (where / "stiff").error(
                    f"'{name}' is not one of the position servos: {', '.join(servos)}"
                )
    if servos.size and driver.type not in BUILT_IN and settings.safety.safe_state.kind == "damp":
        raise where.error("a position servo cannot damp. Use safety.safe_state: hold.")
