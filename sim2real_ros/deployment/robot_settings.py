"""The `robot` section of a deployment."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sim2real_ros.deployment.driver_settings import DriverSettings, JointCalibrationSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.motors import MotorSettings
from sim2real_ros.robot.quantities import PerJoint, PositivePerJoint, per_joint
from sim2real_ros.robot.sensing import ImuMounting, OdometrySettings


@dataclass(frozen=True)
class LimitSettings:
    """Overrides of the robot's own limits, applied after its description and limit files."""

    lower: PerJoint | None = None
    upper: PerJoint | None = None
    velocity: PositivePerJoint | None = None
    effort: PositivePerJoint | None = None


@dataclass(frozen=True)
class RobotSettings:
    """The robot's description, limits, sensors, motors and driver."""

    shorthand = "description"
    description: Path
    joint_limits: Path | tuple[Path, ...] = ()
    limits: LimitSettings = LimitSettings()
    serial: str = ""  # which robot of its kind this is
    floating: bool | None = None  # default: as the description says, which for URDF is usually no
    imu: ImuMounting = ImuMounting()
    odometry: OdometrySettings = OdometrySettings()
    motors: MotorSettings = MotorSettings()
    driver: DriverSettings | None = None  # default: a node of the user's speaks the deployment's own topics
    joint_calibration: JointCalibrationSettings = JointCalibrationSettings()
    xacro_arguments: dict[str, str | bool | int | float] = field(default_factory=dict)


def resolve_robot(settings: RobotSettings, joints: Sequence[str], file: Path) -> Robot:
    """Return the described robot, with every override applied to the joints in use."""
    files = settings.joint_limits if isinstance(settings.joint_limits, tuple) else (settings.joint_limits,)
    robot = load_robot(settings.description, files, settings.xacro_arguments)
    used = [robot.joint(name, Where(file, "policy.joints")) for name in joints]
    values = {}
    for name in ("lower", "upper", "velocity", "effort"):
        described = [getattr(joint, name) for joint in used]
        values[name] = per_joint(getattr(settings.limits, name), joints, described).tolist()
    changed = dict(robot.joints)
    for index, joint in enumerate(used):
        own = {name: column[index] for name, column in values.items()}
        bounded = joint.kind == "continuous" and (own["lower"], own["upper"]) != (joint.lower, joint.upper)
        changed[joint.name] = dataclasses.replace(joint, kind="revolute" if bounded else joint.kind, **own)
        changed[joint.name].check(Where(file, "robot.limits") / joint.name)
    floating = robot.floating if settings.floating is None else settings.floating
    return dataclasses.replace(robot, joints=changed, floating=floating)
