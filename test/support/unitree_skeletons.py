"""Stick figures of Unitree's robots: the joints in the vendor's order, with the distance in m before each."""

import numpy as np

from support.policies import linear
from support.protocol_robots import hardware

ARM = "shoulder_pitch shoulder_roll shoulder_yaw elbow wrist_roll wrist_pitch wrist_yaw"
G1_LEG = "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll"
G1_LEG_LENGTHS = [0.121, 0.06, 0.127, 0.194, 0.3, 0.018]
G1_ARM_LENGTHS = [0.267, 0.04, 0.103, 0.082, 0.1, 0.038, 0.046]


def limbs(parts, lengths, sides="left right"):
    return [
        {f"{side}_{part}_joint": length for part, length in zip(parts.split(), lengths, strict=False)}
        for side in sides.split()
    ]


def quadruped(*lengths):
    return limbs("hip thigh calf foot", lengths, "FL FR RL RR")


G1_LEGS = limbs(G1_LEG, G1_LEG_LENGTHS)
G1_ARMS = limbs(ARM, G1_ARM_LENGTHS)
H1_LEGS = limbs("hip_yaw hip_roll hip_pitch knee ankle", [0.195, 0.039, 0.115, 0.4, 0.4])
H1_2_LEGS = limbs(
    "hip_yaw hip_pitch hip_roll knee ankle_pitch ankle_roll", [0.185, 0.0755, 0, 0.4, 0.4, 0.02]
)
SKELETONS = {
    "go2": quadruped(0.199, 0.0955, 0.213),
    "go2w": quadruped(0.199, 0.0955, 0.213, 0.226),
    "b2": quadruped(0.336, 0.12, 0.35),
    "b2w": quadruped(0.336, 0.12, 0.35, 0.35),
    "a2": quadruped(0.27, 0.128, 0.275),
    "h1": [*H1_LEGS, {"torso_joint": 0}, *limbs(ARM, [0.457, 0.059, 0.134, 0.199])],
    "h1 legs": H1_LEGS,
    "h1_2": [*H1_2_LEGS, {"torso_joint": 0}, *limbs(ARM, [0.449, 0.071, 0.15, 0.185, 0.126, 0.087, 0.02])],
    "h1_2 legs": H1_2_LEGS,
    "g1": [*G1_LEGS, *limbs("yaw roll pitch", [0, 0.04, 0], "waist"), *G1_ARMS],
    "g1 of 23": [*G1_LEGS, {"waist_yaw_joint": 0}, *limbs(ARM, G1_ARM_LENGTHS[:5])],
    "g1 legs": G1_LEGS,
    "g1 arms": G1_ARMS,
    "g1 with long shins": limbs(G1_LEG, [0.121, 0.06, 0.127, 0.194, 0.303, 0.018]),
    "g1 with swapped ankles": limbs("hip_pitch hip_roll hip_yaw knee ankle_roll ankle_pitch", G1_LEG_LENGTHS),
    "h2 legs": limbs(
        "hip_pitch hip_roll hip_yaw knee ankle_roll ankle_pitch", [0.09, 0.08, 0.08, 0.32, 0.5, 0.04]
    ),
    "r1 legs": limbs(G1_LEG, [0.119, 0.074, 0.065, 0.162, 0.31, 0]),
}


def write_skeleton(folder, kind, name="robot", rename=str):
    """Returns the URDF's path, and its joints."""
    parts = ['<link name="base"/>']
    joints = []
    for limb in SKELETONS[kind]:
        parent = "base"
        for joint, length in limb.items():
            joints.append(rename(joint))
            parts.append(
                f'<link name="{joint}_link"/><joint name="{joints[-1]}" type="revolute"><parent link="{parent}"/>'
                f'<child link="{joint}_link"/><origin xyz="0 0 {-length}"/><axis xyz="0 1 0"/>'
                '<limit lower="-2" upper="2" velocity="20" effort="100"/></joint>'
            )
            parent = f"{joint}_link"
    path = folder / "robot.urdf"
    path.write_text(f'<robot name="{name}">{"".join(parts)}</robot>')
    return path, joints


def skeleton_settings(folder, description, joints, driver):
    model = linear(folder / "policy.onnx", np.zeros((len(joints), len(joints))))
    policy = {"model": str(model), "period": 0.02, "joints": joints, "observations": ["joint_pos"]}
    return {
        "version": 1,
        "name": "skeleton",
        "robot": {
            "description": str(description),
            "driver": driver,
            "limits": {"velocity": 20, "effort": 20},
        },
        "policy": {**policy, "default_pose": 0, "kp": 40, "kd": 1},
        "safety": {"safe_state": "damp"},
    }


def skeleton(folder, kind, driver, name="robot", rename=str):
    return hardware(skeleton_settings(folder, *write_skeleton(folder, kind, name, rename), driver))
