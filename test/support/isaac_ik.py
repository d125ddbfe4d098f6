"""Isaac Lab's differential IK, calculated apart from the product: MuJoCo's Jacobians and SciPy's rotations.

It follows `task_space_actions.py` and `differential_ik.py` of Isaac Lab 2 and 3.0.0, and reads an action term as
`env.yaml` holds it.
"""

import re
from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from support.policies import linear
from support.training_runs import read, save

ARM = [f"panda_joint{number}" for number in range(1, 8)]
FINGERS = ["panda_finger_joint1", "panda_finger_joint2"]
HOME = [0.0, -0.569, 0.0, -2.2, 0.0, 1.7, 0.741, 0.04, 0.04]
ACTIONS = "isaaclab.envs.mdp.actions"
PARAMETERS = {
    "pinv": {"k_val": 0.7},
    "svd": {"k_val": 0.9, "min_singular_value": 0.05},
    "trans": {"k_val": 0.4},
    "dls": {"lambda_val": 0.03},
    "adaptive_dls": {"lambda_min": 0.04, "lambda_max": 0.3, "sigma_thresh": 0.1},
}


def ik_term(command="pose", relative=True, method="dls", controller=(), **keys):
    return {
        "class_type": f"{ACTIONS}.task_space_actions:DifferentialInverseKinematicsAction",
        "asset_name": "robot",
        "debug_vis": False,
        "clip": None,
        "joint_names": ["panda_joint.*"],
        "body_name": "panda_hand",
        "body_offset": None,
        "scale": 1.0,
        "controller": {
            "class_type": "isaaclab.controllers.differential_ik:DifferentialIKController",
            "command_type": command,
            "use_relative_mode": relative,
            "ik_method": method,
            "ik_params": PARAMETERS[method],
            **dict(controller),
        },
        **keys,
    }


def gripper_term(kind="BinaryJointPositionAction", **keys):
    return {
        "class_type": f"{ACTIONS}.binary_joint_actions:{kind}",
        "asset_name": "robot",
        "joint_names": ["panda_finger.*"],
        "open_command_expr": {"panda_finger_.*": 0.04},
        "close_command_expr": {"panda_finger_.*": 0.0},
        **keys,
    }


def observed(function, **params):
    return {"func": f"isaaclab.envs.mdp.observations:{function}", "params": params}


def panda_env(version, actions, observations):
    """A reaching task with the gains, steps and weightless arm of Isaac Lab's IK tasks."""
    unturned = [1.0, 0.0, 0.0, 0.0] if version == 2 else [0.0, 0.0, 0.0, 1.0]
    hand = {
        "prim_path": "/World/envs/env_.*/Robot/panda_hand",
        "offset": {"pos": [0, 0, 0.107], "rot": unturned},
    }
    ranges = {"pos_x": [0.35, 0.55], "pos_y": [-0.2, 0.2], "pos_z": [0.25, 0.55]}
    ranges |= {"roll": [np.pi, np.pi], "pitch": [0, 0], "yaw": [0, 0]}
    return {
        "decimation": 2,
        "sim": {"dt": 0.01, "physx" if version == 2 else "physics": {"solver_type": 1}},
        "scene": {
            "robot": {
                "spawn": {"rigid_props": {"disable_gravity": True}},
                "init_state": {"rot": unturned, "joint_pos": dict(zip(ARM + FINGERS, HOME, strict=True))},
                "actuators": {
                    "arm": {"joint_names_expr": ["panda_joint.*"], "stiffness": 400, "damping": 80},
                    "hand": {"joint_names_expr": ["panda_finger.*"], "stiffness": 2000, "damping": 100},
                },
            },
            "ee_frame": {"target_frames": [hand]},
        },
        "gripper_joint_names": ["panda_finger_.*"],
        "observations": {"policy": observations},
        "actions": actions,
        "commands": {"ee": {"body_name": "panda_hand", "ranges": ranges}},
    }


def panda_model(urdf):
    """MuJoCo's own reading of the Panda, without its shapes."""
    robot = ElementTree.parse(urdf).getroot()
    for link in robot.iter("link"):
        for shape in link.findall("visual") + link.findall("collision"):
            link.remove(shape)
    ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", fusestatic="false")
    return mujoco.MjModel.from_xml_string(ElementTree.tostring(robot, encoding="unicode"))


class IsaacIk:
    """`process` is called once for each action, and `apply` before each physics step."""

    def __init__(self, model, term, version, at_mass_centre=False):
        self.model = model
        self.data = mujoco.MjData(model)
        self.term = term
        self.controller = term["controller"]
        self.version = version
        self.at_mass_centre = at_mass_centre
        self.body = model.body(term["body_name"]).id
        offset = term["body_offset"]
        self.offset = np.array(offset["pos"] if offset else [0.0, 0.0, 0.0])
        self.turn = self.rotation(offset["rot"]) if offset else Rotation.identity()

    def rotation(self, quaternion):
        return Rotation.from_quat(np.roll(quaternion, -1) if self.version == 2 else quaternion)

    def pose(self, position):
        self.data.qpos[:] = position
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        link = Rotation.from_quat(np.roll(self.data.xquat[self.body], -1))
        return self.data.xpos[self.body] + link.apply(self.offset), link * self.turn

    def process(self, action, position):
        command = np.array(action) * self.term["scale"] + self.term.get("offset", 0.0)
        for pattern, bounds in (self.term["clip"] or {}).items():
            places = [place for place, name in enumerate(ARM) if re.fullmatch(pattern, name)]
            command[places] = np.clip(command[places], *bounds)
        point, rotation = self.pose(position)
        relative = self.controller["use_relative_mode"]
        self.point = point + command[:3] if relative else command[:3]
        self.length = 1.0
        if len(command) == 6:
            self.orientation = Rotation.from_rotvec(command[3:]) * rotation
        elif len(command) == 7:
            self.orientation = self.rotation(command[3:])
            self.length = np.linalg.norm(command[3:]) if self.version == 2 else 1.0

    def jacobian(self, point):
        linear = np.zeros((3, self.model.nv))
        angular = np.zeros((3, self.model.nv))
        if self.version == 3:
            mujoco.mj_jac(self.model, self.data, linear, angular, point, self.body)
            return np.vstack([linear, angular])[:, :7]
        of_body = mujoco.mj_jacBodyCom if self.at_mass_centre else mujoco.mj_jacBody
        of_body(self.model, self.data, linear, angular, self.body)
        x, y, z = self.offset
        skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return np.vstack([linear - skew @ angular, self.turn.as_matrix() @ angular])[:, :7]

    def apply(self, position):
        point, rotation = self.pose(position)
        jacobian = self.jacobian(point)
        error = self.point - point
        if self.controller["command_type"] == "position":
            jacobian = jacobian[:3]
        else:
            weights = np.ones(3) * (self.controller.get("orientation_weight") or 1.0)
            turn = (self.orientation * rotation.inv()).as_rotvec() * self.length
            error = np.concatenate([error, weights * turn])
            jacobian[3:] *= weights[:, None]
        return position[:7] + self.inverse(jacobian) @ error + self.avoidance(position[:7], jacobian[:3])

    def inverse(self, jacobian):
        method = self.controller["ik_method"]
        given = self.controller["ik_params"]
        singular = np.linalg.svd(jacobian, compute_uv=False)
        if method == "trans":
            return given["k_val"] * jacobian.T
        if method == "pinv":
            return given["k_val"] * np.linalg.pinv(jacobian, 7 * 2.0**-23)
        if method == "svd":
            return given["k_val"] * np.linalg.pinv(jacobian, given["min_singular_value"] / singular.max())
        if method == "dls":
            squared = given["lambda_val"] ** 2
        else:
            ratio = min(singular.min() / given["sigma_thresh"], 1)
            squared = np.interp(ratio**2, [0, 1], [given["lambda_max"] ** 2, given["lambda_min"] ** 2])
        return jacobian.T @ np.linalg.inv(jacobian @ jacobian.T + squared * np.eye(len(jacobian)))

    def avoidance(self, position, linear):
        gain = self.controller.get("joint_limit_avoidance_gain", 0)
        if not gain:
            return 0.0
        lower, upper = self.model.jnt_range[:7].T
        room = np.minimum(position - lower, upper - position)
        active = np.interp(room, [0, self.controller["joint_limit_avoidance_margin"]], [1, 0])
        pull = gain * active * ((lower + upper) / 2 - position)
        return (np.eye(7) - np.linalg.pinv(linear) @ linear) @ pull


def import_panda(folder, urdf, env, weights, bias=0.0, files=(), **answers):
    """Import a run whose policy is linear, with no simulation."""
    for name, content in {"env": env, **dict(files)}.items():
        save(folder / f"run/params/{name}.yaml", content)
    linear(folder / "run/exported/policy.onnx", weights, bias)
    return read(folder / "run", urdf, folder, joint_order=tuple(ARM + FINGERS), **answers)


def reacher(folder, urdf, kind, version=3):
    """Import a scripted policy that takes the tool to its goal, and closes the gripper for a goal under 0.38 m.

    `kind` is `absolute` or `relative`, and then `pose` or `position`.
    """
    mode, command = kind.split()
    size = {"absolute pose": 7, "relative pose": 6}.get(kind, 3)
    weights = np.zeros((7 + 3 + size + 1, size + 1))
    weights[:3, :3] = np.eye(3)
    if mode == "relative":
        weights[7:10, :3] = -np.eye(3)
    elif command == "pose":
        weights[3:7, 3:7] = np.eye(4)
    weights[2, size] = 1
    env = panda_env(version, {}, {"goal": observed("generated_commands", command_name="ee")})
    env["observations"]["policy"] |= {"tool": observed("ee_frame_pos"), "last": observed("last_action")}
    env["scene"]["ee_frame"]["target_frames"][0]["offset"]["pos"] = [0, 0, 0]
    env["actions"] = {"arm": ik_term(command, mode == "relative"), "gripper": gripper_term()}
    return import_panda(folder, urdf, env, weights, [0] * size + [-0.38])
