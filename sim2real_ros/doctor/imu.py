"""Do the IMU's orientation, accelerometer and gyroscope agree with each other, and with its declared mounting?"""

from __future__ import annotations

import itertools
import math

import numpy as np
from transforms3d.quaternions import qconjugate, qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.doctor.joints import DEGREES, LEAST_TRAVEL, agreement, is_near_one
from sim2real_ros.doctor.survey import Diagnosis, Survey, needed_sources
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import gravity_direction, tilt
from sim2real_ros.wire.sensors import JointStateDecoder, decode_imu

TOLERANCE = math.radians(10)
LEVEL = math.radians(45)  # a base that leans further is taken for a wrong mounting
# By how many places to roll a wxyz quaternion to undo each slip in its order, and the fix.
_ORDERS = {
    -1: "The quaternion is in the order w, x, y, z. Have the driver fill each field by its name.",
    1: "The quaternion is in the order x, y, z, w, and is read as w, x, y, z. Have the driver put w first.",
}


def check_imu(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    """Add findings about the IMU's orientation, accelerometer, gyroscope and mounting."""
    name = survey.resolve(deployment.settings.topics.imu)
    if "imu" not in needed_sources(deployment) or not survey.messages[name]:
        return
    readings = [decode_imu(data) for _, data in survey.messages[name]]
    orientations, rates, accelerations, stamps = map(np.array, zip(*readings, strict=True))
    if not (np.abs(np.linalg.norm(orientations, axis=1) - 1) < 0.1).all():
        fix = "Turn on the IMU's own filter, or run one such as imu_filter_madgwick."
        diagnosis.add("orientation", f"{name} has no orientation: its quaternion is not of length 1.", fix)
        return
    if not np.isfinite(rates).all():
        fix = "Have the driver report the gyroscope."
        diagnosis.add("missing values", f"{name} has no angular velocity.", fix)
    elif _gravity_agrees(diagnosis, name, orientations, accelerations):
        arrivals = np.array([arrival for arrival, _ in survey.messages[name]])
        time = stamps if stamps.any() else arrivals
        if _order_is_wrong(diagnosis, name, time, orientations, rates, accelerations):
            return
        _check_gyroscope(diagnosis, name, time, orientations, rates)
        _check_mounting(deployment, survey, diagnosis)


def _gravity_angle(orientations: Array, accelerations: Array) -> float:
    """Return the angle between up by the orientation and up by the accelerometer, in rad."""
    up = -np.mean([gravity_direction(*orientation) for orientation in orientations.tolist()], axis=0)
    measured = accelerations.mean(axis=0)
    return math.atan2(np.linalg.norm(np.cross(up, measured)), up @ measured)


def _gravity_agrees(diagnosis: Diagnosis, name: str, orientations: Array, accelerations: Array) -> bool:
    """Add findings about gravity's size and direction. Return False if the direction is wrong."""
    size = float(np.linalg.norm(accelerations.mean(axis=0)))
    if not size > 0.5:
        diagnosis.unchecked.append(f"Gravity: {name} has no acceleration, or has gravity taken out of it.")
        return True
    if not 0.8 < size / GRAVITY < 1.2:
        if 0.8 < size < 1.2:
            fix = "It is in g. Have the driver publish m/s²."
        else:
            fix = "Check its scale, with the robot at rest."
        diagnosis.add(
            "gravity", f"The accelerometer of {name} reads {size:.2f}, where gravity is {GRAVITY}.", fix
        )
    angle = _gravity_angle(orientations, accelerations)
    if angle <= TOLERANCE:
        return True
    fixes = _gravity_fixes(orientations, accelerations)
    fix = (
        " Or: ".join(fixes)
        or "Give both in the same axes, and keep the robot still while the doctor listens."
    )
    diagnosis.add(
        "gravity",
        f"Gravity by the orientation of {name} is {math.degrees(angle):.0f}° from the accelerometer's.",
        fix,
    )
    return False


def _gravity_fixes(orientations: Array, accelerations: Array) -> list[str]:
    """Return the fix for each common mistake that, once undone, makes the two directions of gravity agree."""
    fixes = [
        fix
        for shift, fix in _ORDERS.items()
        if _gravity_angle(np.roll(orientations, shift, axis=1), accelerations) <= TOLERANCE
    ]
    if _gravity_angle(orientations, -accelerations) <= TOLERANCE:
        fixes.append(
            "The accelerometer is negated, or the orientation's world has z down. ROS has z up, and +9.81 at rest."
        )
    inverted = orientations * [1, -1, -1, -1]
    if _gravity_angle(inverted, accelerations) <= TOLERANCE:
        fixes.append("The quaternion is inverted. It must turn the IMU's axes into the world's.")
    return fixes


def _changes(orientations: Array) -> Array:
    """Return the small rotation from each orientation to the next, as a vector in the IMU's axes."""
    steps = np.array([qmult(qconjugate(a), b) for a, b in itertools.pairwise(orientations)]).reshape(-1, 4)
    return np.asarray(2 * steps[:, 1:] * np.sign(steps[:, :1]))


def _has_moved(changes: Array) -> bool:
    return len(changes) >= 5 and bool(np.ptp(changes.cumsum(axis=0), axis=0).max() >= LEAST_TRAVEL)


def _order_is_wrong(
    diagnosis: Diagnosis, name: str, time: Array, orientations: Array, rates: Array, accelerations: Array
) -> bool:
    """Add a finding if only another order of the quaternion fits both the gyroscope and gravity.

    At some headings a level robot's quaternion is still level in the wrong order, so gravity alone passes it.
    """

    def fits_gyroscope(candidate: Array) -> bool:
        changes = _changes(candidate)
        factor = agreement(time, changes, rates) if _has_moved(changes) else None
        return factor is not None and is_near_one(factor)

    if fits_gyroscope(orientations):
        return False
    for shift, fix in _ORDERS.items():
        reordered = np.roll(orientations, shift, axis=1)
        if fits_gyroscope(reordered) and not _gravity_angle(reordered, accelerations) > TOLERANCE:
            problem = (
                f"The orientation of {name} follows the gyroscope only with its quaternion in another order."
            )
            diagnosis.add("orientation", problem, fix)
            return True
    return False


def _check_gyroscope(diagnosis: Diagnosis, name: str, time: Array, orientations: Array, rates: Array) -> None:
    changes = _changes(orientations)
    if not _has_moved(changes):
        diagnosis.unchecked.append(
            "The gyroscope, and a quaternion's order at some headings: tilt the base by hand."
        )
        return
    factor = agreement(time, changes, rates)
    if factor is not None and is_near_one(factor / DEGREES):
        diagnosis.add("degrees", f"The gyroscope of {name} is in °/s.", "Have the driver publish rad/s.")
    elif factor is None or not is_near_one(factor):
        fix = "Give it in rad/s, about the IMU's own axes and not the world's."
        diagnosis.add(
            "gyroscope", f"The gyroscope of {name} disagrees with the change of its orientation.", fix
        )


def _check_mounting(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    assembler = deployment.new_assembler()
    topics = deployment.settings.topics
    for arrival, data in survey.messages[survey.resolve(topics.joint_states)][-50:]:
        assembler.joints(*JointStateDecoder().decode(data), arrival)
    _, newest = survey.messages[survey.resolve(topics.imu)][-1]
    assembler.imu(*decode_imu(newest), survey.seconds)
    lean = tilt(*assembler.state.orientation.tolist())
    if lean > LEVEL:
        fix = "If it stands level, give the IMU's mounting in robot.imu.rpy."
        diagnosis.add("mounting", f"By the IMU, the base leans {math.degrees(lean):.0f}°.", fix)
