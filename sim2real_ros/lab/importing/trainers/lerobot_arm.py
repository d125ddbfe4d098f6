"""The gains of a LeRobot policy's arm, which no checkpoint holds, and an SO-101's driver."""

from __future__ import annotations

from sim2real_ros.lab.importing.evidence import Origin
from sim2real_ros.lab.importing.known_robots import recognize
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trainers.lerobot_joints import Joints
from sim2real_ros.lab.importing.trainers.lerobot_units import DESCRIBED
from sim2real_ros.robot.arm_profile import EachJoint
from sim2real_ros.robot.so101_profile import SO101_PROFILES

_PROFILE = SO101_PROFILES[0]  # its limits are the lower, and it stops on the other's voltage
_USUAL_PORT = "/dev/ttyACM0"


def state_arm(hearing: Hearing, joints: Joints) -> None:
    """Assume an SO-101's gains, and with its calibration file give it its driver. Any other arm gets nothing."""
    known = recognize(hearing.source.robot)
    if known is None or known.joints != _PROFILE.joints:
        return
    draft = hearing.draft
    origin = Origin("robot", f"The profile {_PROFILE.name}, since LeRobot leaves the gains to the servos")
    for gain, value in _PROFILE.settings["policy"].items():
        hearing.evidence.assume(gain, dict.fromkeys(draft.joints, value.values), origin)
    for key, value in _PROFILE.settings["simulation"].items():
        if isinstance(value, EachJoint):
            draft.set(f"simulation.{key}", value.values, f"The profile {_PROFILE.name}")
    calibration = hearing.source.answers.calibration
    is_whole_bus = all(joints.servos.get(name) == name for name in _PROFILE.joints)
    if calibration is None or calibration == DESCRIBED or not is_whole_bus:
        return
    draft.set("robot.description", hearing.source.robot.path)  # so that it stands first
    draft.set("robot.driver.profile", _PROFILE.name, "Or so101_12v.")
    draft.set("robot.driver.feetech.port", _USUAL_PORT)
    draft.set("robot.driver.feetech.calibration", calibration, "The arm's present calibration.")
    draft.warnings.append(
        f"Assumed: the arm has 7.4 V servos, and is on {_USUAL_PORT}. If not, change robot.driver."
    )
