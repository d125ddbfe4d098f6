"""What the driver's and the joystick's settings must agree with in the rest of a deployment."""

from __future__ import annotations

import numpy as np

from sim2real_ros.deployment.driver_settings import (
    SINGLE_INTERFACE,
    UNITREE,
    DriverSettings,
    JointCalibrationSettings,
)
from sim2real_ros.deployment.handset_map import handset_map
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import per_joint


def check_driver_settings(settings: DeploymentSettings, file: Where) -> None:
    """Raise if the driver's settings conflict with the policy's joints, the topics or the motors."""
    driver = settings.robot.driver
    calibration = settings.robot.joint_calibration
    joints = settings.policy.joints
    where = file / "robot.driver"
    if driver is None:
        if calibration != JointCalibrationSettings():
            raise (file / "robot.joint_calibration").error(
                "is applied by the driver, so it needs robot.driver"
            )
        return
    scales = [source.scale for source in (driver.current, driver.temperature) if source is not None]
    for setting in (calibration.sign, calibration.offset, calibration.gear, *scales):
        per_joint(setting, joints, 0.0)  # raises if it does not fit the joints
    if driver.type in SINGLE_INTERFACE:
        _check_interfaces(settings, where / "commands")
    _check_topics(settings, driver, file)
    if driver.current is not None and driver.effort_is == "current":
        raise (where / "current").error("is not read, since the hardware's `effort` holds the current")
    if driver.current is not None and settings.robot.motors.current_from == "effort":
        raise (where / "current").error("is not read while robot.motors.current_from is effort")


def check_driver_joints(settings: DeploymentSettings, robot: Robot, file: Where) -> None:
    """Raise unless the driver's settings name only the policy's joints, and command each of them once."""
    driver = settings.robot.driver
    joints = settings.policy.joints
    where = file / "robot.driver"
    if driver is None:
        return
    commanded = [name for output in driver.outputs for name in driver.joints_of(output, joints)]
    for key, names in (("names", driver.names), ("slots", driver.slots), ("commands", commanded)):
        for name in names:
            if name not in joints:
                raise (where / key).error(f"'{name}' is not one of policy.joints. {suggest(name, joints)}")
    for name in driver.hold:
        if name in joints:
            raise (where / "hold" / name).error("is one of policy.joints, which the supervisor commands")
    if len({driver.names.get(name, name) for name in joints}) < len(joints):
        raise (where / "names").error("gives two joints the same name")
    if driver.type in SINGLE_INTERFACE:
        for name in joints:
            times = commanded.count(name)
            if times != 1:
                advice = _why_uncommanded(name, driver, robot) if times == 0 else ""
                raise (where / "commands").error(f"must name {name} once, and names it {times} times{advice}")


def _why_uncommanded(joint: str, driver: DriverSettings, robot: Robot) -> str:
    if joint in robot.mimics:
        return f". It mimics {robot.mimics[joint].leader}, so leave it out of policy.joints."
    if isinstance(driver.profile, str):
        return f". The profile {driver.profile} has no such joint. If it is a gripper's, add its controller here."
    return ""


def _check_topics(settings: DeploymentSettings, driver: DriverSettings, file: Where) -> None:
    """Refuse a topic of the hardware's that is also one of the deployment's own."""
    keys = {topic: key for key, topic in vars(settings.topics).items() if isinstance(topic, str)}
    for output in driver.outputs:
        if output.topic in keys:
            raise (file / "robot.driver" / "commands").error(
                f"'{output.topic}' is already topics.{keys[output.topic]}. Give that one another name."
            )
    for topic in driver.state_topics[1:]:
        if topic in keys:
            raise (file / "robot.driver" / "commands").error(
                f"state_topic: '{topic}' is already topics.{keys[topic]}. Give that one another name."
            )
    if driver.states not in keys:
        return
    # The hardware's joint states may serve as ours only if the driver would change nothing in them.
    uncalibrated = settings.robot.joint_calibration == JointCalibrationSettings()
    in_own_terms = bool(driver.names) or driver.effort_is == "current"
    unchanged = uncalibrated and not in_own_terms and driver.type not in UNITREE
    is_complete = len(driver.state_topics) == 1
    if not (unchanged and is_complete and keys[driver.states] == "joint_states"):
        raise (file / "topics" / keys[driver.states]).error(
            f"the hardware publishes '{driver.states}', and the driver must publish what it makes of that "
            "under another name. Give one here, such as calibrated_joint_states."
        )


def check_joystick_settings(settings: DeploymentSettings, file: Where) -> None:
    """Raise if the joystick's e-stop topic, chords or axes do not fit the rest of the deployment."""
    joystick = settings.joystick
    goal = settings.policy.goal
    where = file / "joystick"
    if joystick is None:
        return
    if joystick.estop_topic not in (None, *settings.topics.estops):
        raise (where / "estop_topic").error(
            f"must be among topics.estop. {suggest('', settings.topics.estops)}"
        )
    sticks = handset_map(settings, file).sticks
    if not sticks:
        return
    if goal is None or len(sticks) != goal.size:
        size = goal.size if goal else 0
        raise (where / "axes").error(f"has {len(sticks)} entries, and the policy's goal has {size} values")
    has_bounds = goal.min is not None and goal.max is not None
    has_start = goal.type == "velocity" or goal.initial is not None
    if not has_bounds and not joystick.axes:
        raise (where / "preset").error(
            "steers with the sticks, so policy.goal needs the min and max that a full stick asks for. "
            "If the goal comes from elsewhere, set `joystick.sticks: false`."
        )
    if not (has_bounds and has_start):
        raise (where / "axes").error("needs min and max in policy.goal, and initial unless it is a velocity")


def _check_interfaces(settings: DeploymentSettings, where: Where) -> None:
    """Refuse a command interface that cannot carry the policy's actions or the safe state."""
    driver = settings.robot.driver
    policy = settings.policy
    assert driver is not None
    kp = policy.kp.resolve(policy.joints)
    kd = policy.kd.resolve(policy.joints)
    for output in driver.outputs:
        own = np.isin(policy.joints, driver.joints_of(output, policy.joints))
        if output.interface == "position":
            if settings.safety.safe_state.kind == "damp":
                raise where.error("a position interface cannot damp. Use safety.safe_state: hold, or effort.")
            if policy.action.type in ("velocity", "effort") or not kp[own].all():
                raise where.error("a position interface needs a policy that gives positions, with kp above 0")
        if output.interface == "velocity" and (policy.action.type == "effort" or not kd[own].all()):
            raise where.error(
                "a velocity interface needs a policy that gives positions or velocities, with kd above 0"
            )
