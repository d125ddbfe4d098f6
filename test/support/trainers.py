"""Each trainer's step, worked out from its own source and sharing no code with the package.

A trainer takes states by joint name, and gives rows of reference samples.
"""

import contextlib
import json
import os
import shutil
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
import yaml
from scipy.spatial.transform import Rotation, Slerp

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.sim.mujoco.model import load_spec

GO1 = "robots/go1_playground/scene_mjx_feetonly_flat_terrain.xml"
G1 = "robots/g1_playground/scene_mjx_feetonly_flat_terrain.xml"
G1_MJLAB = "robots/unitree_mjlab/g1.xml"
G1_LEGS = "robots/unitree_rl_gym/g1_12dof.xml"
GO2 = "robots/go2_mujoco/go2.xml"
GO1_WHOLE = "robots/go1_playground/scene_mjx_fullcollisions_flat_terrain.xml"
UR10 = "robots/example_robot_data/ur10_robot.urdf"
# The source under policies/, the robot, and the flags.
REAL = {
    "playground_go1": ("playground/go1_policy.onnx", GO1, "--preset", "playground-go1"),
    "playground_g1": ("playground/g1_policy.onnx", G1, "--preset", "playground-g1"),
    "rl_lab_g1": ("unitree_rl_lab_g1", G1_MJLAB),
    "rl_mjlab_g1": ("unitree_rl_mjlab_g1", G1_MJLAB),
    "bringup_go1": ("unitree_bringup/go1", GO1),
    "bringup_g1": ("unitree_bringup/g1", G1),
    "lstm_g1": ("g1_lstm_converted", G1_LEGS),
    "rl_sar_go2": ("rl_sar_go2", GO2),
    "bringup_go2": ("unitree_bringup/go2", GO2, "--period", "0.02"),
    "holosoma_g1": ("holosoma_g1", G1_MJLAB),
    "ur10": ("ur10_reach_converted", UR10, "--joint-order", "robot"),
}
DANCE = ("unitree_rl_lab_g1_dance", G1_MJLAB)


def run_import(source, robot, folder, *flags):
    return main(["import", str(source), "--robot", str(robot), "-o", str(folder), *map(str, flags)])


def imported(source, robot, folder, *flags):
    assert run_import(source, robot, folder, *flags) == 0
    return load_deployment(folder / "deployment.yaml")


def import_afresh(data, name, folder):
    """For a test that reads what the import prints."""
    source, robot, *flags = DANCE if name == "g1_dance" else REAL[name]
    return imported(data / "policies" / source, data / robot, folder, *flags)


def import_real(data, name, folder):
    """An import simulates for many seconds, so each is made once in a test run, and then copied."""
    kept = Path(os.environ["SIM2REAL_TEST_IMPORTS"]) / name
    if not kept.exists():
        mine = kept.with_name(f"{name}-{os.getpid()}")
        import_afresh(data, name, mine)
        with contextlib.suppress(OSError):  # the other worker was quicker
            mine.rename(kept)
    shutil.copytree(kept, folder, dirs_exist_ok=True)
    path = folder / "deployment.yaml"
    there, here = (os.path.relpath(data.resolve(), each.resolve()) for each in (kept, folder))
    path.write_text(path.read_text().replace(there, here))
    return load_deployment(path)


def random_states(joints, pose, steps=24, goal=3):
    """Never level, and with no two joints alike."""
    rng = np.random.default_rng(1)
    return [
        {
            "position": dict(zip(joints, pose + rng.uniform(-0.3, 0.3, len(joints)), strict=True)),
            "velocity": dict(zip(joints, rng.uniform(-3, 3, len(joints)), strict=True)),
            "orientation": np.roll(
                Rotation.from_euler("xyz", rng.uniform(0.1, 0.5, 3) * [1, -1, 5]).as_quat(), 1
            ),
            "angular_velocity": rng.uniform(-1, 1, 3),
            "linear_velocity": rng.uniform(-1, 1, 3),
            "base_position": rng.uniform(-1, 1, 3),
            "goal": rng.uniform(0.1, 0.2, goal),
        }
        for _ in range(steps)
    ]


def attitude(state):
    return Rotation.from_quat(np.roll(state["orientation"], -1))


def gravity(state):
    return attitude(state).inv().apply([0, 0, -1])


def joint_values(state, names):
    return (np.array([state[key][name] for name in names]) for key in ("position", "velocity"))


class Model:
    def __init__(self, path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(path), options)
        self.state = {
            p.name: np.zeros(p.shape, "f") for p in self.session.get_inputs() if p.name.endswith("_in")
        }

    def __call__(self, observation, **more):
        fed = {self.session.get_inputs()[0].name: np.array([observation], "f"), **self.state, **more}
        action, *rest = self.session.run(None, fed)
        self.state = dict(zip(self.state, rest, strict=False))
        return action[0].astype(float)


def row(state, observation, action, names, target):
    return {
        **state,
        "observation": observation,
        "action": action,
        "target": dict(zip(names, target, strict=True)),
    }


def write_samples(path, rows, **header):
    """With the joints in alphabetical order, which is no trainer's."""
    joints = sorted(rows[0]["position"])
    lines = [{"version": 1, "joints": joints, **header}]
    for each in rows:
        flat = {k: [v[name] for name in joints] if isinstance(v, dict) else v for k, v in each.items()}
        lines.append({key: np.asarray(value).tolist() for key, value in flat.items()})
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def mujoco_joints(path):
    model = load_spec(path).compile()
    return model, [
        model.joint(i).name for i in range(model.njnt) if model.jnt_type[i] != mujoco.mjtJoint.mjJNT_FREE
    ]


def playground(policy, robot, states):
    """Its sim2sim scripts, reading MuJoCo's own sensors."""
    model, names = mujoco_joints(robot)
    data = mujoco.MjData(model)
    network = Model(policy)
    biped = len(names) == 29
    default = model.keyframe("knees_bent" if biped else "home").qpos[7:]
    action = np.zeros(len(names))
    phase = np.array([0, np.pi])
    for state in states:
        q, dq = joint_values(state, names)
        data.qpos[3:] = *state["orientation"], *q
        data.qvel[:] = *attitude(state).apply(state["linear_velocity"]), *state["angular_velocity"], *dq
        mujoco.mj_forward(model, data)
        base = [data.sensor(name + "_pelvis" * biped).data for name in ("local_linvel", "gyro")]
        base.append(data.site("imu_in_pelvis" if biped else "imu").xmat.reshape(3, 3).T @ [0, 0, -1])
        joints = [q - default, dq, action]
        rest = [state["goal"], *joints, np.cos(phase), np.sin(phase)] if biped else [*joints, state["goal"]]
        observation = np.hstack(base + rest)
        action = network(observation)
        phase = phase + 2 * np.pi * 1.5 * 0.02
        yield row(state, observation, action, names, default + 0.5 * action)


def unitree_deploy(folder, sdk, states):
    """The C++ observation and action managers of unitree_rl_lab."""
    config = yaml.safe_load(
        (folder / "deploy.yaml").read_text().replace("!!python/object/apply:builtins.slice", "")
    )
    names = [sdk[motor] for motor in config["joint_ids_map"]]
    network = Model(folder / "policy.onnx")
    terms = config["observations"]
    mapping = config["actions"]["JointPositionAction"]
    frame_major = terms.pop("use_gym_history", False)
    action = np.zeros(len(names))
    buffers = {}
    for tick, state in enumerate(states):
        q, dq = joint_values(state, names)
        values = {
            "base_ang_vel": state["angular_velocity"],
            "projected_gravity": gravity(state),
            "velocity_commands": state["goal"],
            "joint_pos_rel": q - config["default_joint_pos"],
            "joint_vel_rel": dq,
            "last_action": action,
        }
        for name, term in terms.items():
            if name == "gait_phase":
                angle = 2 * np.pi * tick * config["step_dt"] / term["params"]["period"]
                values[name] = np.array([np.sin(angle), np.cos(angle)])
            value = np.clip(values[name], *(term["clip"] or (None, np.inf))) * term["scale"]
            buffers[name] = [*buffers.get(name, [value] * term["history_length"])[1:], value]
        blocks = zip(*buffers.values(), strict=True) if frame_major else buffers.values()
        observation = np.hstack([value for block in blocks for value in block])
        action = network(observation)
        target = action * mapping["scale"] + mapping["offset"]
        yield row(
            state,
            observation,
            action,
            names,
            np.clip(target, *np.transpose(mapping["clip"] or [[-9e9, 9e9]])),
        )


def unitree_gym(folder, names, states):
    """deploy_mujoco.py."""
    config = yaml.safe_load((folder / "g1.yaml").read_text())
    network = Model(folder / "policy.onnx")
    action = np.zeros(len(names))
    default = np.array(config["default_angles"])
    for counter, state in enumerate(states, 1):
        q, dq = joint_values(state, names)
        phase = counter * 0.02 % 0.8 / 0.8
        base = [
            state["angular_velocity"] * config["ang_vel_scale"],
            gravity(state),
            state["goal"] * config["cmd_scale"],
        ]
        joints = [(q - default) * config["dof_pos_scale"], dq * config["dof_vel_scale"], action]
        observation = np.hstack([*base, *joints, np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase)])
        action = network(observation)
        yield row(state, observation, action, names, action * config["action_scale"] + default)


def by_metadata(policy, states):
    """The terms as mjlab defines them, from the metadata as ONNX Runtime reports it."""
    network = Model(policy)
    stated = {
        key: text.split(",") for key, text in network.session.get_modelmeta().custom_metadata_map.items()
    }
    names = stated["joint_names"]
    default = np.array(stated["default_joint_pos"], float)
    action = np.zeros(len(names))
    buffers = {}
    count = len(stated["observation_names"])
    for tick, state in enumerate(states):
        q, dq = joint_values(state, names)
        phase = 2 * np.pi * 1.5 * 0.02 * tick + np.array([0, np.pi])
        values = {
            "base_lin_vel": state["linear_velocity"],
            "base_ang_vel": state["angular_velocity"],
            "projected_gravity": gravity(state),
            "command": state["goal"],
            "joint_pos": q - default,
            "joint_vel": dq,
            "actions": action,
            "phase": np.hstack([np.cos(phase), np.sin(phase)]),
        }
        for index, name in enumerate(stated["observation_names"]):
            clip, scale, length = (
                np.array(stated.get(f"observation_terms_{key}", [usual] * count)[index].split(";"), float)
                for key, usual in (("clip", "-inf;inf"), ("scale", "1"), ("history_length", "0"))
            )
            value = np.clip(values[name], *clip) * scale
            buffers[name] = [*buffers.get(name, [value] * int(length[0]))[1:], value]
        observation = np.hstack([value for block in buffers.values() for value in block])
        action = network(observation)
        yield row(
            state, observation, action, names, default + np.array(stated["action_scale"], float) * action
        )


def rl_sar(folder, states):
    """Its C++ observation and output, for a policy with no history and no wheels."""
    base = yaml.safe_load((folder / "base.yaml").read_text())["go2"]
    config = yaml.safe_load((folder / "robot_lab/config.yaml").read_text())["go2/robot_lab"]
    names = [base["joint_names"][motor] for motor in config["joint_mapping"]]
    network = Model(folder / "robot_lab/policy.onnx")
    action = np.zeros(len(names))
    for state in states:
        q, dq = joint_values(state, names)
        values = {
            "ang_vel": state["angular_velocity"] * config["ang_vel_scale"],
            "gravity_vec": gravity(state),
            "commands": state["goal"] * config["commands_scale"],
            "dof_pos": (q - config["default_dof_pos"]) * config["dof_pos_scale"],
            "dof_vel": dq * config["dof_vel_scale"],
            "actions": action,
        }
        observation = np.hstack([values[name] for name in config["observations"]]).clip(-100, 100)
        action = network(observation).clip(config["clip_actions_lower"], config["clip_actions_upper"])
        yield row(
            state, observation, action, names, action * config["action_scale"] + config["default_dof_pos"]
        )


def legged_control(folder, states):
    """The terms in the order of its controllers.yaml, which are Playground's."""
    config = yaml.safe_load((folder / "controllers.yaml").read_text())["walking_controller"][
        "ros__parameters"
    ]
    names = config["joint_names"]
    default = np.array(config["default_position"])
    network = Model(folder / "policy.onnx")
    action = np.zeros(len(names))
    for state in states:
        q, dq = joint_values(state, names)
        base = [state["linear_velocity"], state["angular_velocity"], gravity(state)]
        observation = np.hstack([*base, q - default, dq, action, state["goal"]])
        action = network(observation)
        yield row(state, observation, action, names, default + config["policy"]["action_scale"] * action)


def isaac_reach(policy, states):
    """The reach task's policy group, with the numbers of its env.yaml."""
    names = [
        f"{name}_joint"
        for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
    ]
    network = Model(policy)
    action = np.zeros(6)
    default = np.array([0, -1.712, 1.712, 0, 0, 0])
    for state in states:
        q, dq = joint_values(state, names)
        observation = np.hstack([q - default, dq, state["goal"], action])
        action = network(observation)
        yield row(state, observation, action, names, default + 0.5 * action)


def holosoma(policy, states):
    """Its stock G1 locomotion task: the terms in alphabetical order, and both legs at π while told to stand."""
    network = Model(policy)
    names = json.loads(network.session.get_modelmeta().custom_metadata_map["dof_names"])
    leg = [-0.312, 0, 0, 0.669, -0.363, 0]
    default = np.array([*leg, *leg, 0, 0, 0, 0.2, 0.2, 0, 0.6, 0, 0, 0, 0.2, -0.2, 0, 0.6, 0, 0, 0])
    action = np.zeros(29)
    for tick, state in enumerate(states):
        q, dq = joint_values(state, names)
        goal = state["goal"]
        standing = np.linalg.norm(goal[:2]) < 0.01 and abs(goal[2]) < 0.01
        phase = np.full(2, np.pi) if standing else 2 * np.pi * 0.02 * tick + np.array([0, -np.pi])
        terms = {
            "base_ang_vel": 0.25 * state["angular_velocity"],
            "projected_gravity": gravity(state),
            "command_lin_vel": goal[:2],
            "command_ang_vel": goal[2:],
            "dof_pos": q - default,
            "dof_vel": 0.05 * dq,
            "actions": action,
            "sin_phase": np.sin(phase),
            "cos_phase": np.cos(phase),
        }
        observation = np.hstack([terms[name] for name in sorted(terms)])
        action = network(observation)
        yield row(state, observation, action, names, default + 0.25 * action)


def resampled_csv(file, fps):
    """As csv_to_npz.py makes training's motion at 50 Hz: the root's turns, and the joints' positions and speeds."""
    table = np.loadtxt(file, delimiter=",")
    stamps = np.arange(len(table)) / fps
    times = np.arange(0, stamps[-1], 0.02)
    position = np.column_stack([np.interp(times, stamps, column) for column in table[:, 7:].T])
    turns = Slerp(stamps, Rotation.from_quat(table[:, 3:7]))(times)
    return turns, position, np.gradient(position, 0.02, axis=0)


def unitree_mimic(folder, sdk, motion, states):
    """State_Mimic.cpp, for a G1. `motion` is in the order of the motors."""
    config = yaml.safe_load((folder / "params/deploy.yaml").read_text())
    motors = config["joint_ids_map"]
    names = [sdk[motor] for motor in motors]
    network = Model(folder / "exported/policy.onnx")
    mapping = config["actions"]["JointPositionAction"]
    turns, position, velocity = motion
    action = np.zeros(len(names))
    heading = None
    for tick, state in enumerate(states):
        frame = min(tick, len(position) - 1)
        q, dq = joint_values(state, names)
        torso = attitude(state) * Rotation.from_euler("ZXY", [state["position"][name] for name in sdk[12:15]])
        wanted = turns[frame] * Rotation.from_euler("ZXY", position[frame, 12:15])
        if heading is None:
            heading = Rotation.from_euler("z", torso.as_euler("ZYX")[0] - wanted.as_euler("ZYX")[0])
        axes = (torso.inv() * heading * wanted).as_matrix()[:, :2].ravel()
        command = [position[frame, motors], velocity[frame, motors]]
        joints = [q - config["default_joint_pos"], dq, action]
        observation = np.hstack([*command, axes, state["angular_velocity"], *joints])
        action = network(observation)
        yield row(state, observation, action, names, action * mapping["scale"] + mapping["offset"])


def real_rows(data, name, states):
    """One row for each state, worked out only when it is asked for."""
    source = data / "policies" / REAL[name][0]
    robot = data / REAL[name][1]
    if name.startswith("playground"):
        return playground(source, robot, states)
    if name == "bringup_go2":
        return legged_control(source, states)
    if name.startswith("bringup"):
        return by_metadata(next(source.glob("*.onnx")), states)
    if name == "rl_sar_go2":
        return rl_sar(source, states)
    if name == "holosoma_g1":
        return holosoma(next(source.glob("*.onnx")), states)
    if name == "ur10":
        return isaac_reach(source / "policy.onnx", states)
    trainer = unitree_gym if name == "lstm_g1" else unitree_deploy
    return trainer(source, mujoco_joints(robot)[1], states)


def assert_matches(deployment, rows, in_trainer=False, atol=2e-5):
    """Step the real runner in closed loop on its own actions, with nothing of the trainer's but the states."""
    state = deployment.new_assembler().state
    runner = deployment.new_runner(state)
    runner.inputs.in_trainer = in_trainer
    for each in rows:
        state.position[:], state.velocity[:] = joint_values(each, deployment.joints)
        for key in ("orientation", "angular_velocity", "linear_velocity", "base_position"):
            getattr(state, key)[:] = each[key]
        state.base_orientation[:] = each["orientation"]
        runner.step(each["goal"] if deployment.settings.policy.goal else None)
        np.testing.assert_allclose(runner.observation, each["observation"], atol=atol, rtol=1e-5)
        wanted = [each["target"][name] for name in runner.actions.joints]
        np.testing.assert_allclose(runner.request.take(runner.actions.places), wanted, atol=atol, rtol=1e-5)
