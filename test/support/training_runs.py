"""A training run of a made-up robot with two legs, whose five sources all state the same contract."""

import numpy as np
import yaml

from sim2real_ros.lab.importing.deployment_file import import_policy
from sim2real_ros.lab.importing.detection import open_source
from sim2real_ros.lab.importing.draft_limits import LimitAnswers
from sim2real_ros.lab.importing.source import Answers
from sim2real_ros.robot.loading import load_robot
from support.policies import random_model
from support.small_robots import CUBE, joint, link, urdf

MDP = "isaaclab.envs.mdp"
MOTORS = ["left_hip", "left_knee", "right_hip", "right_knee"]  # as the description lists them
JOINTS = ["left_hip", "right_hip", "left_knee", "right_knee"]  # as PhysX does
POSE = [0.1, -0.1, 0.6, 0.6]
KP = [30.0, 30.0, 50.0, 50.0]
KD = [1.0, 1.0, 2.0, 2.0]
SCALE = [0.25, 0.25, 0.5, 0.5]
SIZE = 3 + 2 * 4 + 4 + 3


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(data, sort_keys=False))
    return path


def write_legs(folder):
    parts = [link("body", CUBE)]
    for side, y in (("left", 0.2), ("right", -0.2)):
        parts += [link(f"{side}_thigh"), link(f"{side}_shin", CUBE, "0 0 -0.1")]
        parts.append(joint(f"{side}_hip", "body", f"{side}_thigh", f"0 {y} 0", "0 1 0"))
        parts.append(joint(f"{side}_knee", f"{side}_thigh", f"{side}_shin", "0 0 -0.2", "0 1 0"))
    (folder / "legs.urdf").write_text(urdf(*parts))
    return folder / "legs.urdf"


def term(function, **more):
    return {"func": f"{MDP}.observations:{function}", "params": {}, "clip": None, "scale": None, **more}


def env():
    robot = {
        "init_state": {"joint_pos": {"left_hip": 0.1, "right_hip": -0.1, ".*_knee": 0.6}},
        "actuators": {
            "hips": {"joint_names_expr": [".*_hip"], "stiffness": 30.0, "damping": 1.0},
            "knees": {"joint_names_expr": [".*_knee"], "stiffness": 50.0, "damping": 2.0},
        },
    }
    action = {
        "class_type": f"{MDP}.actions.joint_actions:JointPositionAction",
        "joint_names": [".*"],
        "scale": {".*_hip": 0.25, ".*_knee": 0.5},
        "clip": {".*": [-1.5, 1.5]},
        "use_default_offset": True,
    }
    terms = {
        "gyro": term("base_ang_vel", scale=0.25, clip=[-5.0, 5.0]),
        "joint_pos": term("joint_pos_rel", history_length=2),
        "actions": term("last_action"),
        "command": term("generated_commands", params={"command_name": "walk"}),
    }
    return {
        "sim": {"dt": 0.005, "physx": {"solver_type": 1}},
        "decimation": 4,
        "scene": {"robot": robot},
        "observations": {"policy": terms},
        "actions": {"legs": action},
        "commands": {"walk": {"ranges": ranges()}},
    }


def ranges():
    return {"lin_vel_x": [-0.5, 1.0], "lin_vel_y": [-0.3, 0.3], "ang_vel_z": [-1.0, 1.0]}


def deploy():
    def entry(scale, clip=None, history_length=1):
        return {"params": {}, "clip": clip, "scale": scale, "history_length": history_length}

    action = {
        "scale": list(SCALE),
        "offset": list(POSE),
        "clip": [[-1.5, 1.5] for _ in JOINTS],
        "joint_ids": None,
    }
    return {
        "joint_ids_map": [0, 2, 1, 3],
        "step_dt": 0.02,
        "stiffness": [30.0, 50.0, 30.0, 50.0],
        "damping": [1.0, 2.0, 1.0, 2.0],
        "default_joint_pos": list(POSE),
        "actions": {"JointPositionAction": action},
        "observations": {
            "base_ang_vel": entry([0.25] * 3, [-5.0, 5.0]),
            "joint_pos_rel": entry([1.0] * 4, history_length=2),
            "last_action": entry([1.0] * 4),
            "velocity_commands": entry([1.0] * 3),
        },
    }


def descriptors():
    def entry(function, **overloads):
        return {"full_path": f"{MDP}.observations.{function}", "overloads": overloads}

    columns = {"default_joint_pos": POSE, "default_joint_stiffness": KP, "default_joint_damping": KD}
    action = {
        "full_path": f"{MDP}.actions.joint_actions.JointPositionAction",
        "joint_names": list(JOINTS),
        "scale": [list(SCALE)],
        "offset": list(POSE),
        "clip": [[-1.5, 1.5] for _ in JOINTS],
    }
    terms = [
        entry("base_ang_vel", scale=0.25, clip=[-5.0, 5.0]),
        {**entry("joint_pos_rel", history_length=2), "joint_names": list(JOINTS)},
        entry("last_action"),
        {**entry("generated_commands"), "shape": [3]},
    ]
    return {
        "articulations": {"robot": {"joint_names": list(JOINTS), **{k: list(v) for k, v in columns.items()}}},
        "actions": [action],
        "observations": {"policy": terms},
        "scene": {"dt": 0.02},
    }


def metadata():
    columns = {"joint_stiffness": KP, "joint_damping": KD, "default_joint_pos": POSE, "action_scale": SCALE}
    return {
        "joint_names": ",".join(JOINTS),
        **{key: ",".join(f"{value:.3f}" for value in values) for key, values in columns.items()},
        "observation_names": "base_ang_vel,joint_pos,actions,command",
        "observation_terms_scale": "0.250,1.000,1.000,1.000",
        "observation_terms_clip": "-5.000;5.000,-inf;inf,-inf;inf,-inf;inf",
        "observation_terms_history_length": "0.000,2.000,0.000,0.000",
    }


def write_run(folder, size=SIZE, metadata=(), **files):
    """Write the robot, and a run with these files under params. Returns the run's folder and the robot."""
    for name, data in files.items():
        save(folder / "run/params" / f"{name}.yaml", data)
    random_model(folder / "run/exported/policy.onnx", size, 4, metadata=dict(metadata).items())
    return folder / "run", write_legs(folder)


def read(source, robot, folder, policy=None, limits=None, **answers):
    """Import with no simulation, which takes milliseconds. `robot` is a path, or a robot already read."""
    robot = robot if hasattr(robot, "joints") else load_robot(robot)
    if answers.get("joint_order") == "robot":
        answers["joint_order"] = tuple(robot.joints)
    files = open_source(source, policy, robot, Answers(**answers))
    folder.mkdir(exist_ok=True)
    return import_policy(files, folder / "deployment.yaml", limits or LimitAnswers())


def run_of(folder, size=SIZE, metadata=(), answers=None, **files):
    return read(*write_run(folder, size, metadata, **files), folder, **(answers or {}))


def notes(imported):
    return "\n".join(imported.draft.warnings)


def by_name(imported, key):
    return dict(zip(imported.contract["joints"], np.round(imported.contract[key], 9).tolist(), strict=True))
