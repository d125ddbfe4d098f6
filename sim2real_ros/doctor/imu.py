"""Do the IMU's orientation, accelerometer and gyroscope agree with each other, and with its declared mounting?"""

from __future__ import annotations

import itertools
import math

import numpy as np
from transforms3d.quaternions import qconjugate, qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.doctor.joints import DEGREES, LEAST_TRAVEL, agreement
from sim2real_ros.doctor.survey import Diagnosis, Survey, needed_sources
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import gravity_direction, tilt
from sim2real_ros.wire.sensors import JointStateDecoder, decode_imu

TOLERANCE = math.radians(10)
LEVEL = math.radians(45)  # a base that leans further is taken for a wrong mounting


def check_imu(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    name = survey.resolve(deployment.settings.topics.imu)
    if "imu" not in needed_sources(deployment) or not survey.messages[name]:
        return
    turns, spins, felt, stamps = map(
        np.array, zip(*(decode_imu(data) for _, data in survey.messages[name]), strict=True)
    )
    if not (np.abs(np.linalg.norm(turns, axis=1) - 1) < 0.1).all():
        fix = "Turn on the IMU's own filter, or run one such as imu_filter_madgwick."
        diagnosis.add("orientation", f"{name} has no orientation: its quaternion is not of length 1.", fix)
        return
    if not np.isfinite(spins).all():
        diagnosis.add(
            "missing values", f"{name} has no angular velocity.", "Have the driver report the gyroscope."
        )
    elif _gravity_agrees(diagnosis, name, turns, felt):
        _check_gyroscope(
            diagnosis,
            name,
            stamps if stamps.any() else np.array([t for t, _ in survey.messages[name]]),
            turns,
            spins,
        )
        _check_mounting(deployment, survey, diagnosis)


def _angle(turns: Array, felt: Array) -> float:
    """Between the up that the orientation gives and the one that the accelerometer feels."""
    up = -np.mean([gravity_direction(*turn) for turn in turns.tolist()], axis=0)
    return math.atan2(np.linalg.norm(np.cross(up, felt.mean(axis=0))), up @ felt.mean(axis=0))


def _gravity_agrees(diagnosis: Diagnosis, name: str, turns: Array, felt: Array) -> bool:
    size = float(np.linalg.norm(felt.mean(axis=0)))
    if not size > 0.5:
        diagnosis.unchecked.append(f"Gravity: {name} has no acceleration, or has gravity taken out of it.")
        return True
    if not 0.8 < size / GRAVITY < 1.2:
        fix = (
            "It is in g. Have the driver publish m/s²."
            if 0.8 < size < 1.2
            else "Check its scale, with the robot at rest."
        )
        diagnosis.add(
            "gravity", f"The accelerometer of {name} reads {size:.2f}, where gravity is {GRAVITY}.", fix
        )
    angle = _angle(turns, felt)
    if angle <= TOLERANCE:
        return True
    causes = {
        "The quaternion is in the order w, x, y, z. Have the driver fill each field by its name.": (
            np.roll(turns, -1, axis=1),
            felt,
        ),
        "The accelerometer is negated, or the orientation's world has z down. ROS has z up, and +9.81 at rest.": (
            turns,
            -felt,
        ),
        "The quaternion is inverted. It must turn the IMU's axes into the world's.": (
            turns * [1, -1, -1, -1],
            felt,
        ),
    }
    fits = [fix for fix, trial in causes.items() if _angle(*trial) <= TOLERANCE]
    fix = (
        " Or: ".join(fits) or "Give both in the same axes, and keep the robot still while the doctor listens."
    )
    diagnosis.add(
        "gravity",
        f"Gravity by the orientation of {name} is {math.degrees(angle):.0f}° from the accelerometer's.",
        fix,
    )
    return False


def _check_gyroscope(diagnosis: Diagnosis, name: str, time: Array, turns: Array, spins: Array) -> None:
    steps = np.array([qmult(qconjugate(a), b) for a, b in itertools.pairwise(turns)]).reshape(-1, 4)
    changes = 2 * steps[:, 1:] * np.sign(steps[:, :1])
    if len(changes) < 5 or np.ptp(changes.cumsum(axis=0), axis=0).max() < LEAST_TRAVEL:
        diagnosis.unchecked.append(
            "The gyroscope, and a quaternion's order at some headings: tilt the base by hand."
        )
        return
    factor = agreement(time, changes, spins)
    if factor is not None and 0.7 < factor / DEGREES < 1.4:
        diagnosis.add("degrees", f"The gyroscope of {name} is in °/s.", "Have the driver publish rad/s.")
    elif factor is None or not 0.7 < factor < 1.4:
        fix = "Give it in rad/s, about the IMU's own axes and not the world's."
        diagnosis.add(
            "gyroscope", f"The gyroscope of {name} disagrees with the change of its orientation.", fix
        )


def _check_mounting(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    assembler = deployment.new_assembler()
    topics = deployment.settings.topics
    for came, data in survey.messages[survey.resolve(topics.joint_states)][-50:]:
        assembler.joints(*JointStateDecoder().decode(data), came)
    assembler.imu(*decode_imu(survey.messages[survey.resolve(topics.imu)][-1][1]), survey.seconds)
    lean = tilt(*assembler.state.orientation.tolist())
    if lean > LEVEL:
        fix = "If it stands level, give the IMU's mounting in robot.imu.rpy."
        diagnosis.add("mounting", f"By the IMU, the base leans {math.degrees(lean):.0f}°.", fix)
