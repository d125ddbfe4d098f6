"""The profiles of the SO-101 follower, with Feetech's STS3215 servo for 7.4 V or for 12 V."""

from __future__ import annotations

import math

from sim2real_ros.robot.arm_profile import ArmProfile, EachJoint

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
_KG_CM = 0.0980665  # N·m
_GRIPPER_SHARE = 0.5  # LeRobot's Max_Torque_Limit for it
_TETHERED_SHARE = 0.75  # half, the usual share, would not lift the outstretched arm


def _so101(
    name: str,
    *,
    volts: float,
    stall: float,
    stall_amperes: float,
    sixty_degrees: float,
    most_amperes: float,
    most_volts: float,
    sources: tuple[str, ...],
) -> ArmProfile:
    """Return the arm with servos that, at `volts`, stall at `stall` kg·cm and turn 60° in `sixty_degrees` s."""
    torque = round(stall * _KG_CM, 2)
    effort = (torque,) * 5 + (torque * _GRIPPER_SHARE,)
    tethered = tuple(round(_TETHERED_SHARE * limit, 2) for limit in effort)
    return ArmProfile(
        name=name,
        joints=JOINTS,
        velocity=(round(math.radians(60) / sixty_degrees, 2),) * 6,
        effort=effort,
        settings={
            "robot": {
                "driver": {"type": "feetech", "period": 0.01, "smoothing": {"acceleration": EachJoint(38.9)}},
                "motors": {
                    "peak_current": EachJoint(most_amperes),
                    "torque_constant": EachJoint(round(torque / stall_amperes, 2)),
                },
            },
            "policy": {"kp": EachJoint(17.8), "kd": EachJoint(0.1)},
            "safety": {
                "envelopes": {"tethered": {"effort": EachJoint(tethered)}},
                "temperature": {"trip": EachJoint(65.0)},
                "voltage": {"min": 4.0, "max": most_volts},
                "oscillation": {"velocity": EachJoint(0.5)},
            },
            "simulation": {
                "battery": volts,
                "armature": EachJoint(0.028),
                "joint_damping": EachJoint(0.6),
                "joint_friction": EachJoint(0.052),
            },
        },
        notes=(
            "The effort limit is the stall torque in SO-ARM100's README. LeRobot halves the gripper's.",
            *sources,
            "The acceleration is the one that LeRobot sets in the servos, 25,400 ticks/s².",
            "The servos sag under load: kp is that of SO-ARM100's joints_properties.xml, and kd is ours.",
            "A simulated joint has that file's armature, damping and friction, which the URDF lacks.",
            "`effort` is not measured. A servo's load is the duty of its drive, and its current has no sign.",
            "The stop at 65 °C is ours, under the 70 °C at which Feetech's memory table has a servo switch off.",
            "The period, the tethered effort and the levels on following and oscillation are ours.",
        ),
    )


SO101_PROFILES = (
    _so101(
        "so101",
        volts=6.0,
        stall=16.5,
        stall_amperes=2.0,
        sixty_degrees=0.238,
        most_amperes=2.5,
        most_volts=8.0,
        sources=(
            "The speed at 6 V and the stall current at 7.4 V are from quotations of Feetech's data sheet.",
            "The voltage band is the default in Feetech's memory table.",
        ),
    ),
    _so101(
        "so101_12v",
        volts=12.0,
        stall=30.0,
        stall_amperes=2.7,
        sixty_degrees=0.222,
        most_amperes=2.7,
        most_volts=14.0,
        sources=(
            "The speed, stall current and voltage band are from a seller's listing of the STS3215-C018.",
        ),
    ),
)
