"""Formats and options that no real file at hand shows, each against the trainer's own arithmetic."""

import numpy as np
import pytest
import yaml
from onnx import TensorProto
from scipy.spatial.transform import Rotation
from support.policies import URDF, random_model, save_model, write_robot
from support.trainers import (
    Model,
    assert_matches,
    attitude,
    by_metadata,
    gravity,
    imported,
    joint_values,
    random_states,
    row,
    run_import,
    unitree_deploy,
)
from support.training_runs import save

from sim2real_ros.robot.command import KD, KP, POSITION, VELOCITY

STATES = random_states("abc", np.array([0.1, 0.2, 0.3]))
MDP = "isaaclab.envs.mdp"


def load(folder, *flags, source="run"):
    return imported(folder / source, write_robot(folder), folder / "out", *flags)


def rest(deployment):
    return deployment.new_runner(deployment.new_assembler().state).actions.rest


def isaac_env():
    def term(function, **more):
        return {"func": f"{MDP}.observations:{function}", "params": {}, "clip": None, "scale": None, **more}

    def action(kind, names, **more):
        return {"class_type": f"{MDP}.actions.joint_actions:{kind}", "joint_names": names, **more}

    actuators = {
        "legs": {
            "joint_names_expr": ["[ab]"],
            "stiffness": {"a": 30, "b": 40},
            "damping": 1.5,
            "armature": 0.01,
        },
        "wheels": {"joint_names_expr": ["c"], "stiffness": 0, "damping": 0.5},
    }
    chosen = {"asset_cfg": {"name": "robot", "joint_names": ["a", "b"], "preserve_order": True}}
    ranges = {"lin_vel_x": [0.2, 1], "lin_vel_y": [-0.5, 0.5], "ang_vel_z": [-2, 2]}
    return {
        "sim": {"dt": 0.005},
        "decimation": 4,
        "scene": {"robot": {"init_state": {"joint_pos": {"a|c": 0.1, "b": 0.4}}, "actuators": actuators}},
        "observations": {
            "policy": {
                "history_length": None,
                "lin": None,
                "gyro": term("base_ang_vel", scale=0.25, clip=[-0.5, 0.5], history_length=2),
                "command": term("generated_commands", params={"command_name": "walk"}, scale=[2, 2, 0.25]),
                "joint_pos": term("joint_pos_rel", params=chosen),
                "joint_vel": term("joint_vel_rel", scale=0.05),
                "actions": term("last_action"),
            }
        },
        "actions": {
            "wheel": action("JointVelocityAction", ["c"], scale=5.0, use_default_offset=True),
            "legs": action(
                "JointPositionAction",
                ["a", "b"],
                scale={"a": 0.25},
                offset=9.0,
                use_default_offset=True,
                clip={"b": [0.35, 0.45]},
            ),
        },
        "commands": {"walk": {"ranges": ranges}},
    }


def isaac_rows(policy, clip_actions=np.inf):
    """The observation and action managers, for an articulation in the order c, b, a."""
    network = Model(policy)
    action = np.zeros(3)
    before = None
    for state in STATES:
        (a, b, _), _ = joint_values(state, "abc")
        gyro = np.clip(state["angular_velocity"], -0.5, 0.5) * 0.25
        speeds = 0.05 * list(joint_values(state, "cba"))[1]
        observation = np.hstack(
            [
                gyro if before is None else before,
                gyro,
                state["goal"] * [2, 2, 0.25],
                a - 0.1,
                b - 0.4,
                speeds,
                action,
            ]
        )
        action = np.clip(network(observation), -clip_actions, clip_actions)
        before = gyro
        target = [5 * action[0], np.clip(0.4 + action[1], 0.35, 0.45), 0.1 + 0.25 * action[2]]
        yield row(state, observation, action, "cba", target)


def test_isaac_labs_environment_with_patterns_wheels_history_and_clips(tmp_path):
    save(tmp_path / "run/params/env.yaml", isaac_env())
    save(tmp_path / "run/params/agent.yaml", {"num_steps_per_env": 24, "clip_actions": 0.1})
    policy = random_model(tmp_path / "run/exported/policy.onnx", 17, 3)
    deployment = load(tmp_path, "--joint-order", "['c', 'b', 'a']")
    assert_matches(deployment, list(isaac_rows(policy, 0.1)))
    assert rest(deployment)[[KP, KD]].tolist() == [[0, 40, 30], [0.5, 1.5, 1.5]]
    assert (deployment.settings.policy.goal.min, deployment.settings.policy.period) == ((0, -0.5, -2), 0.02)
    assert deployment.robot.floating


def descriptors():
    def term(function, size, **overloads):
        return {"full_path": f"{MDP}.observations.{function}", "shape": [size], "overloads": overloads}

    def action(kind, names, **more):
        return {"full_path": f"{MDP}.actions.joint_actions.{kind}", "joint_names": names, **more}

    single = float(np.float32(0.4))
    robot = {"joint_names": list("cba"), "default_joint_pos": [0.1, single, 0.1]}
    return {
        "actions": [
            action("JointVelocityAction", ["c"], scale=5.0, offset=[0.0]),
            action(
                "JointPositionAction",
                ["b", "a"],
                scale=[[1, 0.25]],
                offset=[single, 0.1],
                clip=[[0.35, 0.45], [-np.inf, np.inf]],
            ),
        ],
        "articulations": {
            "robot": {**robot, "default_joint_stiffness": [0] * 3, "default_joint_damping": [0] * 3}
        },
        "observations": {
            "policy": [
                term("base_ang_vel", 3, scale=0.25, clip=[-0.5, 0.5], history_length=2),
                term("generated_commands", 3, scale=[2, 2, 0.25]),
                {**term("joint_pos_rel", 2), "joint_names": ["a", "b"]},
                {**term("joint_vel_rel", 3, scale=0.05), "joint_names": list("cba")},
                term("last_action", 3),
            ]
        },
        "scene": {"decimation": 4, "dt": 0.02, "physics_dt": 0.005},
    }


def test_isaac_labs_descriptors_give_the_order_and_never_their_zero_gains(tmp_path, capsys):
    save(tmp_path / "run/io_descriptors/IO_descriptors.yaml", descriptors())
    rows = list(isaac_rows(random_model(tmp_path / "run/exported/policy.onnx", 17, 3)))
    assert run_import(tmp_path / "run", write_robot(tmp_path), tmp_path / "out") == 2
    assert "Pass --kp" in capsys.readouterr().err
    assert_matches(load(tmp_path, "--kp", "0,40,30", "--kd", "1"), rows)
    save(tmp_path / "run/params/env.yaml", isaac_env())
    together = load(tmp_path, "--force")
    assert_matches(together, rows)
    assert rest(together)[KP].tolist() == [0, 40, 30]


def test_a_height_scan_is_refused_until_it_is_given_a_topic(tmp_path, capsys):
    env = isaac_env()
    env["observations"]["policy"]["scan"] = {"func": f"{MDP}.observations:height_scan", "clip": [-1, 1]}
    save(tmp_path / "run/env.yaml", env)
    random_model(tmp_path / "run/policy.onnx", 17 + 187, 3)
    assert (
        run_import(tmp_path / "run", write_robot(tmp_path), tmp_path / "out", "--joint-order", "c,b,a") == 2
    )
    assert "--term height_scan=array:SIZE" in capsys.readouterr().err
    deployment = load(tmp_path, "--joint-order", "c,b,a", "--term", "height_scan=array:187")
    assert deployment.settings.policy.arrays["height_scan"].size == 187


def deploy_file():
    def term(scale, clip=None, **params):
        return {"params": params, "clip": clip, "scale": scale, "history_length": 2}

    terms = {
        "base_ang_vel": term([0.2] * 3, [-0.5, 0.5]),
        "joint_pos_rel": term([1, 2, 3]),
        "gait_phase": term([1, 1], period=0.6),
    }
    action = {
        "clip": [[0.2, 0.35], [-1, 1], [0.2, 1]],
        "scale": [0.25, 0.5, 1],
        "offset": [0.3, 0.0, 0.2],
        "joint_ids": None,
    }
    return {
        "joint_ids_map": [2, 0, 1],
        "step_dt": 0.02,
        "stiffness": [10, 20, 30],
        "damping": [1, 2, 3],
        "default_joint_pos": [0.3, 0.1, 0.2],
        "actions": {"JointPositionAction": action},
        "observations": {"use_gym_history": True, **terms},
    }


def test_unitrees_frame_major_history_clips_and_gait_clock(tmp_path, capsys):
    save(tmp_path / "run/deploy.yaml", deploy_file())
    random_model(tmp_path / "run/policy.onnx", 16, 3)
    for flags, request in (((), "--joint-order"), (("--joint-order", "c,a,b"), "--kind unitree_rl_mjlab")):
        assert run_import(tmp_path / "run", write_robot(tmp_path), tmp_path / "out", *flags) == 2
        assert request in capsys.readouterr().err
    deployment = load(tmp_path, "--joint-order", "c,a,b", "--kind", "unitree_rl_lab")
    assert_matches(deployment, list(unitree_deploy(tmp_path / "run", "abc", STATES)))
    assert rest(deployment)[KP].tolist() == [30, 10, 20]
    resting = load(tmp_path, "--joint-order", "c,a,b", "--kind", "unitree_rl_mjlab", "--force")
    assert resting.settings.policy.observations[2].params == {"period": 0.6, "still_below": 0.1}


def test_unitrees_groups_feed_inputs_of_the_same_names(tmp_path):
    file = deploy_file()
    term = {"params": {}, "clip": [-0.1, 0.1], "scale": [0.2] * 3, "history_length": 1}
    file["observations"] = {
        "now": {"scale_first": True, "base_ang_vel": term},
        "more": {"joint_vel_rel": {**term, "clip": None}},
    }
    save(tmp_path / "run/deploy.yaml", file)
    save_model(
        tmp_path / "run/policy.onnx",
        [("Sub", "now more", "y")],
        {"more": [1, 3], "now": [1, 3]},
        {"y": [1, 3]},
    )
    rows = []
    for state in STATES:
        now = np.clip(0.2 * state["angular_velocity"], -0.1, 0.1)
        more = 0.2 * list(joint_values(state, "cab"))[1]
        target = np.clip((now - more) * [0.25, 0.5, 1] + [0.3, 0, 0.2], [0.2, -1, 0.2], [0.35, 1, 1])
        rows.append(row(state, np.r_[now, more], now - more, "cab", target))
    assert_matches(load(tmp_path, "--joint-order", "c,a,b"), rows)


def test_the_real_robot_file_of_unitree_rl_gym_holds_the_arms(data, tmp_path):
    legs = yaml.safe_load((data / "policies/g1_lstm_converted/g1.yaml").read_text())
    arms = {"arm_waist_kps": [300] * 17, "arm_waist_kds": [3] * 17, "arm_waist_target": [0.1] * 17}
    motors = {"leg_joint2motor_idx": list(range(12)), "arm_waist_joint2motor_idx": list(range(12, 29))}
    save(
        tmp_path / "g1.yaml",
        {**legs, **arms, **motors, "control_dt": 0.02, "imu_type": "torso", "max_cmd": [0.8, 0.5, 1.57]},
    )
    robot = data / "robots/unitree_mjlab/g1.xml"
    model = data / "policies/g1_lstm_converted/policy.onnx"
    deployment = imported(tmp_path / "g1.yaml", robot, tmp_path / "out", "--policy", model)
    policy = deployment.settings.policy
    assert (len(policy.joints), policy.driven[-1], deployment.builder.size) == (
        29,
        "right_ankle_roll_joint",
        47,
    )
    assert rest(deployment)[[POSITION, KP], 12:].tolist() == [[0.1] * 17, [300] * 17]
    assert (deployment.settings.robot.imu.frame, policy.goal.max) == ("torso_link", (0.8, 0.5, 1.57))


@pytest.mark.parametrize("priority", ["time", "term"])
def test_rl_sar_with_lags_a_wheel_and_a_clipped_action(tmp_path, priority):
    base = {
        "dt": 0.005,
        "decimation": 4,
        "fixed_kp": [80] * 3,
        "joint_names": list("cab"),
        "joint_mapping": [0, 1, 2],
        "wheel_indices": [2],
    }
    config = {
        "observations": ["commands", "lin_vel", "ang_vel", "gravity_vec", "dof_pos", "dof_vel", "actions"],
        "observations_history": [0, 1, 3],
        "observations_history_priority": priority,
        **{"clip_obs": 0.9, "clip_actions_lower": [-0.05, -1, -1], "clip_actions_upper": [1, 0.05, 1]},
        **{
            "rl_kp": [20, 30, 0],
            "rl_kd": [1, 1, 0.5],
            "action_scale": [0.125, 0.25, 5],
            "commands_scale": [2, 2, 0.25],
        },
        **{"lin_vel_scale": 2.0, "ang_vel_scale": 0.25, "dof_pos_scale": 1.5, "dof_vel_scale": 0.05},
        **{"default_dof_pos": [0.2, 0.1, 0], "joint_mapping": [2, 1, 0]},
    }
    save(tmp_path / "probe/base.yaml", {"probe": base})
    save(tmp_path / "probe/lab/config.yaml", {"probe/lab": config})
    network = Model(random_model(tmp_path / "probe/lab/policy.onnx", 63, 3))
    action = np.zeros(3)
    buffer = [np.zeros((7, 3))] * 4
    rows = []
    for state in STATES:
        q, dq = joint_values(state, "bac")
        base_terms = [
            state["goal"] * [2, 2, 0.25],
            2 * state["linear_velocity"],
            0.25 * state["angular_velocity"],
            gravity(state),
        ]
        buffer = [
            np.clip([*base_terms, 1.5 * (q - [0.2, 0.1, 0]) * [1, 1, 0], 0.05 * dq, action], -0.9, 0.9),
            *buffer[:-1],
        ]
        observation = np.stack([buffer[lag] for lag in (0, 1, 3)], axis=int(priority == "term")).ravel()
        action = np.clip(network(observation), [-0.05, -1, -1], [1, 0.05, 1])
        rows.append(row(state, observation, action, "bac", action * [0.125, 0.25, 5] + [0.2, 0.1, 0]))
    deployment = load(tmp_path, source="probe/lab")
    assert_matches(deployment, rows)
    assert deployment.new_runner(deployment.new_assembler().state).actions.places[2] == 3 * VELOCITY + 2


METADATA = {
    "joint_names": "b,a,c",
    "joint_stiffness": "40.000,30.000,20.000",
    "joint_damping": "1.000,2.000,3.000",
    "default_joint_pos": "0.200,0.100,0.000",
    "action_scale": "0.500,0.250,0.125",
}


def test_mjlabs_metadata_with_scales_clips_and_history(tmp_path, capsys):
    metadata = {
        **METADATA,
        "command_names": "twist",
        "observation_names": "base_lin_vel,joint_pos,joint_vel,actions,command",
        "observation_terms_scale": "2.000,1.000,0.050;0.100;0.200,1.000,1.000",
        "observation_terms_clip": "-0.500;0.500,-inf;inf,-inf;1.000,-inf;inf,-inf;inf",
        "observation_terms_history_length": "0.000,3.000,0.000,2.000,0.000",
        "observation_terms_flatten_history_dim": "1.000,1.000,1.000,1.000,1.000",
    }
    policy = random_model(tmp_path / "run/policy.onnx", 24, 3, metadata=metadata.items())
    assert run_import(policy, write_robot(tmp_path), tmp_path / "out") == 2
    assert "Pass --period" in capsys.readouterr().err
    save(tmp_path / "run/params/env.yaml", {"decimation": 4, "sim": {"mujoco": {"timestep": 0.005}}})
    assert_matches(load(tmp_path), list(by_metadata(policy, STATES)))


def tracking_model(path):
    """As BeyondMimic exports it: the actor, and the motion's frame at `time_step`."""
    rng = np.random.default_rng(4)
    frames = 20
    motion = {
        "joint_pos": rng.normal(size=(frames, 3)),
        "joint_vel": rng.normal(size=(frames, 3)),
        "body_pos_w": rng.normal(size=(frames, 2, 3)),
        "body_quat_w": Rotation.random(2 * frames, random_state=1).as_quat().reshape(frames, 2, 4),
    }
    nodes = [
        ("MatMul", "obs w", "actions"),
        ("Min", "time_step last", "t"),
        ("Cast", "t", "i", {"to": TensorProto.INT64}),
    ]
    nodes += [("Reshape", "i one", "at"), *(("Gather", f"all_{name} at", name) for name in motion)]
    constants = {
        "w": rng.normal(size=(21, 3)) * 0.1,
        "last": frames - 1.0,
        "one": [1],
        **{f"all_{k}": v for k, v in motion.items()},
    }
    metadata = {
        **METADATA,
        "command_names": "motion",
        "observation_names": "command,motion_anchor_pos_b,motion_anchor_ori_b,actions",
        "observation_history_lengths": "1.000,1.000,1.000,2.000",
        "anchor_body_name": "arm",
        "body_names": "base,arm",
    }
    outputs = {"actions": [1, 3], **{name: [1, *values.shape[1:]] for name, values in motion.items()}}
    save_model(path, nodes, {"obs": [1, 21], "time_step": [1, 1]}, outputs, constants, metadata.items())
    return motion


@pytest.mark.parametrize("on_robot", [False, True])
def test_beyondmimic_tracks_its_motion_from_where_the_robot_stands(tmp_path, on_robot):
    motion = tracking_model(tmp_path / "run/policy.onnx")
    network = Model(tmp_path / "run/policy.onnx")
    actions = [np.zeros(3)] * 2
    rows = []
    heading = Rotation.identity()
    shift = np.zeros(3)
    for tick, state in enumerate(STATES):
        frame = {name: values[min(tick, 19)] for name, values in motion.items()}
        anchor = attitude(state) * Rotation.from_euler("ZY", [state["position"]["a"], state["position"]["b"]])
        origin = state["base_position"] + attitude(state).apply([0, 0, 0.5])
        wanted = Rotation.from_quat(np.roll(frame["body_quat_w"][1], -1))
        if on_robot and tick == 0:
            heading = Rotation.from_euler("z", anchor.as_euler("ZYX")[0] - wanted.as_euler("ZYX")[0])
            shift = origin - heading.apply(frame["body_pos_w"][1])
        place = anchor.inv().apply(heading.apply(frame["body_pos_w"][1]) + shift - origin)
        axes = (anchor.inv() * heading * wanted).as_matrix()[:, :2].ravel()
        observation = np.hstack([frame["joint_pos"], frame["joint_vel"], place, axes, *actions])
        actions = [actions[1], network(observation, time_step=np.full((1, 1), tick, "f"))]
        rows.append(
            row(state, observation, actions[1], "bac", [0.2, 0.1, 0] + actions[1] * [0.5, 0.25, 0.125])
        )
    deployment = load(tmp_path, "--period", "0.02")
    assert deployment.builder.size == 21
    assert_matches(deployment, rows, in_trainer=not on_robot)


@pytest.mark.parametrize(
    ("flags", "readings"),
    [
        (("--period", "0.01"), ("step_dt: 0.02 s", "--period: 0.01 s")),
        (("--kp", "31"), ("order: 30", "--kp: 31")),
        (("--joint-order", "a,b,c"), ("--joint-order: a,b,c", "metadata.joint_names: c,a,b")),
        ((), ("order: 20", "joint_stiffness: 25")),
    ],
)
def test_a_conflict_is_refused_with_both_readings(tmp_path, capsys, flags, readings):
    file = deploy_file()
    del file["observations"]["gait_phase"]
    save(tmp_path / "run/deploy.yaml", file)
    metadata = {"joint_names": "c,a,b", "joint_stiffness": "30.000,10.000,25.000"}
    random_model(tmp_path / "run/policy.onnx", 12, 3, metadata=metadata.items())
    assert run_import(tmp_path / "run", write_robot(tmp_path), tmp_path / "out", *flags) == 2
    said = capsys.readouterr().err
    assert all(reading in said for reading in readings), said
    assert not (tmp_path / "out").exists()


def test_a_missing_limit_is_asked_for_and_its_source_is_written_down(tmp_path, capsys):
    metadata = {**METADATA, "observation_names": "joint_pos"}
    policy = random_model(tmp_path / "policy.onnx", 3, 3, metadata=metadata.items())
    robot = tmp_path / "bare.urdf"
    robot.write_text(URDF.replace('velocity="30" ', ""))
    assert run_import(policy, robot, tmp_path / "out", "--period", 0.02) == 2
    assert "no velocity limit for c. Pass --limits" in capsys.readouterr().err
    save(tmp_path / "limits.yaml", {"joint_limits": {"c": {"has_velocity_limits": True, "max_velocity": 7}}})
    for flag, value, limit in (
        ("--max-velocity", 4, 4),
        ("--limits", write_robot(tmp_path), 30),
        ("--limits", tmp_path / "limits.yaml", 7),
    ):
        deployment = imported(policy, robot, tmp_path / "out", "--period", 0.02, "--force", flag, value)
        assert deployment.limits.powered.velocity.tolist() == [10, 10, limit]
        assert getattr(value, "name", flag) in deployment.text
