"""Resolve `robot.odometry`: whether the base's velocity is estimated, and from which legs."""

from __future__ import annotations

from collections.abc import Sequence

from sim2real_ros.deployment.driver_settings import UNITREE
from sim2real_ros.deployment.robot_settings import RobotSettings
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.estimator import EstimatorModel
from sim2real_ros.robot.feet import find_feet, joints_above, segment_lengths
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.legs import Legs
from sim2real_ros.robot.quantities import Array

# The defaults of what `robot.odometry` leaves out.
FOOT_RADIUS = 0.045  # of the leg's length: 23 mm for a Go2's ball of 22 mm
CONTACT_FORCE = 0.15  # of the force that the leg's strongest joint makes over the leg's length
SENSOR_CONTACT_FORCE = 25.0  # N

_POSE = frozenset({"base_position", "base_orientation"})
_NEEDS_ODOMETRY = (
    "needs the base's pose from odometry, and the estimator gives only its velocity. "
    "Remove it, or publish odometry and set robot.odometry.source: topic."
)


def resolve_estimator(
    settings: DeploymentSettings, robot: Robot, needs: frozenset[str], file: Where
) -> EstimatorModel | None:
    """Return the model for the velocity estimator, or None where odometry gives the velocity.

    `needs` are the fields of the state that the policy, the interlocks and the task read.
    """
    source = settings.robot.odometry.source
    if source == "topic" or (source is None and not _lacks_odometry(settings, robot)):
        return None
    joints = settings.policy.joints
    pose = settings.policy.default_pose.resolve(joints)
    try:
        model = estimator_model(robot, joints, pose, settings.robot, settings.safety.timeouts.state, file)
    except InputError:
        if source is None and "linear_velocity" not in needs:
            return None  # nobody asked for an estimate, and nothing would read it
        raise
    for index, zone in enumerate(settings.safety.zones):
        if zone.in_odometry:
            raise (file / "safety.zones" / index).error(_NEEDS_ODOMETRY)
    return model


def check_terms_without_odometry(builder: ObservationBuilder, file: Where) -> None:
    """Refuse an observation term that needs more of odometry than the base's velocity."""
    for term in builder.terms:
        if _POSE.intersection(term.needs):
            raise (file / "policy.observations").error(
                f"the term '{term.factory.__name__}' {_NEEDS_ODOMETRY}"
            )


def _lacks_odometry(settings: DeploymentSettings, robot: Robot) -> bool:
    """Return whether the default is to estimate. Unitree's robots have no odometry under low-level control."""
    driver = settings.robot.driver
    return settings.version > 1 and robot.floating and driver is not None and driver.type in UNITREE


def estimator_model(
    robot: Robot, joints: Sequence[str], pose: Array, settings: RobotSettings, timeout: float, file: Where
) -> EstimatorModel:
    """Return the estimator's model of a robot that stands with `joints` at `pose`.

    The foot sensors' readings count for `timeout` s. `file` is the deployment's place, for errors.
    """
    given = settings.odometry
    where = file / "robot.odometry"
    if not robot.floating:
        raise (where / "source").error(
            "only a floating base has a velocity to estimate. If this robot walks, set robot.floating: true."
        )
    at_feet = where / "feet"
    feet = given.feet or find_feet(robot, joints, pose, at_feet)
    chains = [Chain(robot, foot, joints, at_feet) for foot in feet]
    legs = [joints_above(robot, foot) for foot in feet]
    _check_legs(robot, feet, legs, at_feet)

    imu_frame = settings.imu.frame or robot.base
    at_imu = file / "robot.imu.frame"
    imu = Chain(robot, imu_frame, joints, at_imu)
    _check_hinges(robot, imu_frame, at_imu)

    length = min(sum(segment_lengths(robot, foot, joints, at_feet)) for foot in feet)
    if length == 0:
        raise at_feet.error("a foot lies on its leg's only joint. Name a link or site at the foot itself.")
    strongest = min(max(robot.joints[joint].effort for joint in leg) for leg in legs)
    contact_force = SENSOR_CONTACT_FORCE if given.foot_sensors else CONTACT_FORCE * strongest / length
    radius = FOOT_RADIUS * length if given.foot_radius is None else given.foot_radius
    return EstimatorModel(
        feet=feet,
        legs=Legs(chains, imu, radius),
        leg_length=length,
        foot_radius=radius,
        contact_force=given.contact_force or contact_force,
        foot_sensors=given.foot_sensors,
        timeout=timeout,
    )


def _check_legs(robot: Robot, feet: tuple[str, ...], legs: list[tuple[str, ...]], where: Where) -> None:
    for foot, leg in zip(feet, legs, strict=True):
        if not leg:
            raise where.error(f"no joint moves '{foot}', so it is not a foot")
        if legs.count(leg) > 1:
            raise where.error(f"'{foot}' shares its leg with another foot. Name one frame for each leg.")
        if robot.joints[leg[-1]].kind == "continuous":
            raise where.error(
                f"{leg[-1]} turns without end, and the estimator does not handle wheels. "
                "Publish odometry, and set robot.odometry.source: topic."
            )
        _check_hinges(robot, foot, where)


def _check_hinges(robot: Robot, frame: str, where: Where) -> None:
    for joint in joints_above(robot, frame):
        if robot.joints[joint].kind == "prismatic":
            raise where.error(
                f"'{frame}' moves with the slide {joint}, and the estimator handles only hinges"
            )
