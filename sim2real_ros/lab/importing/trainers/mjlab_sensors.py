"""The IMU sensors of an MJCF, which mjlab observes in place of the base's own motion."""

from __future__ import annotations

from typing import Any

import numpy as np
from transforms3d.euler import mat2euler

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import TrainedTerm
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.loading import read_description
from sim2real_ros.robot.mjcf import expand_includes

STOCK_SENSORS = {"imu_ang_vel": "base_ang_vel", "imu_lin_vel": "base_lin_vel"}
_TERMS = {"gyro": "base_ang_vel", "velocimeter": "base_lin_vel"}


def described_sensor(hearing: Hearing, name: str, where: Where) -> TrainedTerm | None:
    """Return the term that reads as this sensor of the description does, or None if it has no such sensor.

    The term's kind is '' for a sensor that we cannot reproduce.
    """
    robot = hearing.source.robot
    root = read_description(robot.path, robot.xacro_arguments)
    if root.tag == "mujoco":
        expand_includes(root, robot.path)
    element = next((each for each in root.iterfind("sensor/*") if each.get("name") == name), None)
    if element is None:
        return None
    kind = _TERMS.get(element.tag, "")
    if not kind:
        return TrainedTerm("")
    site = element.get("site", "")
    each_joint_moved = np.eye(len(robot.joints) + 1)[:, 1:]  # after a first row with none moved
    poses = Chain(robot, site, list(robot.joints), where).pose(each_joint_moved)
    if not np.allclose(poses, poses[0]):  # it is not on the base
        return TrainedTerm(kind, params={"frame": site}) if element.tag == "gyro" else TrainedTerm("")
    place: dict[str, Any] = {"rpy": mat2euler(poses[0, :3, :3])}
    if element.tag == "velocimeter":
        place["offset"] = poses[0, :3, 3]
    rounded = {key: np.round(values, 9).tolist() for key, values in place.items()}
    return TrainedTerm(kind, params={key: values for key, values in rounded.items() if any(values)})
