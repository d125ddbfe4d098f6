"""Isaac Lab 3, mjlab's environment and holosoma's settings, and the physics that each carries over."""

import json

import mujoco
import numpy as np
import pytest
from onnx import TensorProto
from scipy.spatial.transform import Rotation
from support import training_runs as runs
from support.policies import Rig, random_model, save_model
from support.trainers import Model, assert_matches, joint_values, random_states, row
from support.training_runs import JOINTS, MOTORS, notes, read, run_of, save

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft_limits import LimitAnswers
from sim2real_ros.robot.command import POSITION
from sim2real_ros.sim.mujoco.physics import MujocoPhysics

GIVEN = {"joint_order": tuple(JOINTS)}
TURN = [0.8, 0.0, 0.6, 0.0]  # w, x, y, z
STATES = random_states(JOINTS, np.array(runs.POSE))


def reaching_env(sim=(), actuator=(), rot=None):
    env = runs.env()
    env["sim"] = {"dt": 0.005, **dict(sim)}
    env["scene"]["robot"]["actuators"]["hips"] |= dict(actuator)
    env["scene"]["robot"]["init_state"]["rot"] = rot
    env["observations"]["policy"] = {"goal": runs.term("generated_commands", params={"command_name": "walk"})}
    env["commands"]["walk"]["ranges"] = {f"pos_{axis}": [0.0, 0.5] for axis in "xyz"}
    return env


def shown_quaternion(imported):
    return Rig(imported.deployment).observe([0.1, 0.2, 0.3, *TURN])[3:]


@pytest.mark.parametrize(
    ("signs", "shown"),
    [
        ({"sim": {"physics": None}}, [0, 0.6, 0, 0.8]),
        ({"actuator": {"joint_effort_limit": None}, "rot": [0, 0, 0, 1]}, [0, 0.6, 0, 0.8]),
        ({"sim": {"physx": {"solver_type": 1}}, "rot": [0, 0, 0, 1]}, TURN),
        ({"rot": [1, 0, 0, 0]}, TURN),
    ],
)
def test_a_pose_goal_is_shown_in_the_order_of_the_version_that_trained_it(tmp_path, signs, shown):
    assert shown_quaternion(run_of(tmp_path, 7, env=reaching_env(**signs), answers=GIVEN)) == pytest.approx(
        shown
    )


@pytest.mark.parametrize("signs", [{"rot": [0, 0, 0, 1]}, {"sim": {"physics": None}, "rot": [1, 0, 0, 0]}])
def test_signs_that_leave_the_version_open_ask_for_the_order(tmp_path, signs):
    with pytest.raises(InputError, match="Pass --quaternion-order"):
        run_of(tmp_path, 7, env=reaching_env(**signs), answers=GIVEN)
    found = run_of(tmp_path, 7, answers={"quaternion_order": "xyzw", **GIVEN})
    assert shown_quaternion(found) == pytest.approx([0, 0.6, 0, 0.8])


def test_a_file_with_no_sign_of_its_version_keeps_the_older_order_and_says_so(tmp_path):
    found = run_of(tmp_path, 7, env=reaching_env(), answers=GIVEN)
    assert shown_quaternion(found) == pytest.approx(TURN)
    assert "Assumed: quaternions in the order w, x, y, z" in notes(found)
    with pytest.raises(InputError, match="disagree on the order of a quaternion"):
        run_of(
            tmp_path, 7, env=reaching_env({"physics": None}), answers={"quaternion_order": "wxyz", **GIVEN}
        )


def test_the_simulated_robot_has_trainings_physics_though_a_deploy_file_is_there_too(tmp_path):
    env = runs.env()
    env["sim"] = {"dt": 0.005, "physics": None, "physics_material": {"static_friction": 1.0}}
    robot = env["scene"]["robot"]
    robot["spawn"] = {"articulation_props": {"/.*": [{"enabled_self_collisions": False}]}}
    robot["actuators"]["hips"] |= {"armature": 0.03, "friction": 0.2, "viscous_friction": 0.1}
    robot["actuators"]["knees"] |= {"joint_effort_limit": 25.0, "actuator_effort_limit": 20.0}
    env["scene"]["terrain"] = {
        "physics_material": {"static_friction": 0.5, "friction_combine_mode": "multiply"}
    }
    drawn = {"asset_cfg": {"name": "robot"}, "static_friction_range": [0.4, 1.2]}
    env["events"] = {"material": {"params": drawn}}
    deployment = run_of(tmp_path, env=env, deploy=runs.deploy(), answers=GIVEN).deployment
    physics = MujocoPhysics(deployment)
    model = physics.model
    assert model.dof_armature[physics.dofs].tolist() == [0.03, 0.03, 0, 0]
    assert model.dof_frictionloss[physics.dofs].tolist() == [0.2, 0.2, 0, 0]
    assert physics.passive_damping.tolist() == [0.1, 0.1, 0, 0]
    assert deployment.limits.powered.effort.tolist() == [30, 30, 20, 20]
    assert deployment.settings.simulation.self_collision is False
    physics.reset(np.array(runs.POSE))
    mujoco.mj_step(model, physics.data, 500)
    assert set(physics.data.contact.friction[:, 0]) == {0.4}  # 0.5 times the middle of 0.4 and 1.2


def test_an_older_isaac_labs_friction_is_of_another_unit_and_is_listed(tmp_path):
    env = runs.env()
    env["scene"]["robot"]["actuators"]["hips"]["friction"] = 0.2
    found = run_of(tmp_path, env=env, answers=GIVEN)
    assert found.deployment.settings.simulation.joint_friction is None
    assert "hips.friction = 0.2 (a share of the load" in found.draft.not_used[0]


def legs_mjcf():
    leg = """<body name="{0}_thigh" pos="0 {1} 0"><joint name="{0}_hip"/><geom/>
      <body name="{0}_shin" pos="0 0 -.2"><joint name="{0}_knee"/><geom/></body></body>"""
    return f"""<mujoco><compiler angle="radian"/>
      <default><geom size=".05"/><joint axis="0 1 0" range="-2 2" actuatorfrcrange="-30 30"/></default>
      <worldbody><body name="body"><freejoint/><geom/><site name="imu" pos=".1 0 0" euler="0 0 1.5"/>
      {leg.format("left", 0.2)}{leg.format("right", -0.2)}</body></worldbody>
      <sensor><gyro name="imu_ang_vel" site="imu"/><velocimeter name="imu_lin_vel" site="imu"/></sensor></mujoco>"""


def test_mjlabs_environment_gives_its_sensors_clips_and_physics(tmp_path):
    def term(function, **params):
        return {"func": f"mjlab.envs.mdp.observations.{function}", "params": params}

    motors = {
        "target_names_expr": [".*"],
        "stiffness": 20.0,
        "damping": 1.0,
        "armature": 0.02,
        "frictionloss": 0.1,
    }
    robot = {
        "init_state": {"joint_pos": {"left_knee": 0.7, ".*_knee": 0.6, ".*": 0.0}},  # the first match counts
        "articulation": {"actuators": [motors]},
        "collisions": [{"contype": 0, "conaffinity": 1, "friction": {".*foot": [0.6]}}],
    }
    terms = {
        "speed": term("builtin_sensor", sensor_name="robot/imu_lin_vel"),
        "gyro": term("builtin_sensor", sensor_name="robot/imu_ang_vel"),
        "actions": term("last_action"),
    }
    action = {
        "actuator_names": [".*"],
        "scale": 0.5,
        "clip": {".*_hip": [-0.02, 0.02]},
        "use_default_offset": True,
    }
    env = {
        "decimation": 4,
        "sim": {"mujoco": {"timestep": 0.005}},
        "scene": {"entities": {"robot": robot}},
        "observations": {"actor": {"terms": terms}},
        "actions": {"joint_pos": action},
    }
    save(tmp_path / "run/params/env.yaml", env)
    save(tmp_path / "run/params/agent.yaml", {"num_steps_per_env": 24, "clip_actions": 0.1})
    network = Model(random_model(tmp_path / "run/policy.onnx", 10, 4))
    (tmp_path / "legs.xml").write_text(legs_mjcf())
    limits = LimitAnswers(velocity=20.0)
    with pytest.raises(InputError, match="limb by limb"):
        read(tmp_path / "run", tmp_path / "legs.xml", tmp_path, limits=limits, **GIVEN)
    deployment = read(tmp_path / "run", tmp_path / "legs.xml", tmp_path, limits=limits).deployment

    to_site = Rotation.from_euler("z", 1.5).inv()
    action = np.zeros(4)
    rows = []
    for state in STATES:
        speed = state["linear_velocity"] + np.cross(state["angular_velocity"], [0.1, 0, 0])
        observation = np.hstack([to_site.apply(speed), to_site.apply(state["angular_velocity"]), action])
        action = network(observation).clip(-0.1, 0.1)
        target = np.clip([0, 0.7, 0, 0.6] + 0.5 * action, [-0.02, -9, -0.02, -9], [0.02, 9, 0.02, 9])
        rows.append(row(state, observation, action, MOTORS, target))
    assert_matches(deployment, rows)
    simulation = deployment.settings.simulation
    assert (simulation.armature.value, simulation.joint_friction.value) == (0.02, 0.1)
    assert (simulation.self_collision, simulation.floor_friction) == (False, 0.6)


def holosoma_config():
    def term(function, scale=1.0, clip=None):
        return {
            "func": f"holosoma.managers.observation.terms.locomotion:{function}",
            "scale": scale,
            "clip": clip,
        }

    control = {
        "control_type": "P",
        "stiffness": {"hip": 30.0, "knee": 50.0},
        "damping": {"hip": 1.0, "knee": 2.0},
        "action_scale": 0.25,
        "action_scales_by_effort_limit_over_p_gain": True,
    }
    robot = {
        "dof_names": MOTORS,
        "dof_effort_limit_list": [30.0, 25.0, 30.0, 25.0],
        "dof_armature_list": [0.01, 0.02, 0.01, 0.02],
        "init_state": {"default_joint_angles": dict(zip(JOINTS, runs.POSE, strict=True))},
        "control": control,
    }
    terms = {"sin_phase": term("sin_phase"), "dof_vel": term("dof_vel", 0.1, [-0.2, 0.2])}
    terms["command_ang_vel"] = term("command_ang_vel")
    return {
        "simulator": {"config": {"sim": {"fps": 400, "control_decimation": 4}}},
        "robot": robot,
        "observation": {"groups": {"actor_obs": {"history_length": 2, "terms": terms}}},
        "command": {"setup_terms": {"gait": {"params": {"gait_period": 0.7}}}},
    }


@pytest.mark.parametrize("in_model", [True, False])
def test_holosomas_settings_give_terms_in_alphabetical_order(tmp_path, in_model):
    metadata = {"dof_names": MOTORS, "kp": [30, 50, 30, 50], "kd": [1, 2, 1, 2]}
    files = {} if in_model else {"holosoma_config": holosoma_config()}
    if in_model:
        metadata["experiment_config"] = holosoma_config()
    deployment = run_of(
        tmp_path, 14, {key: json.dumps(value) for key, value in metadata.items()}, **files
    ).deployment
    network = Model(tmp_path / "run/exported/policy.onnx")
    before = [np.zeros(1), np.zeros(4), np.zeros(2)]
    rows = []
    for tick, state in enumerate(STATES):
        _, speeds = joint_values(state, MOTORS)
        phase = 2 * np.pi * 0.01 * tick / 0.7 + np.array([0, -np.pi])
        now = [state["goal"][2:], (0.1 * speeds).clip(-0.2, 0.2), np.sin(phase)]
        observation = np.hstack([np.r_[old, new] for old, new in zip(before, now, strict=True)])
        before = now
        action = network(observation)
        rows.append(
            row(state, observation, action, MOTORS, [0.1, 0.6, -0.1, 0.6] + action * ([0.25, 0.125] * 2))
        )
    assert_matches(deployment, rows)
    assert deployment.settings.simulation.armature.resolve(MOTORS).tolist() == [0.01, 0.02] * 2


def test_a_holosoma_model_of_an_unknown_robot_is_refused_without_its_settings(tmp_path):
    with pytest.raises(InputError, match=r"with its holosoma_config\.yaml"):
        run_of(tmp_path, 100, {"dof_names": json.dumps(MOTORS)})


def test_a_reset_flag_is_true_at_the_first_step_only(tmp_path):
    run, robot = runs.write_run(tmp_path, env=runs.env())
    nodes = [("MatMul", "obs zeros", "none"), ("Where", "is_init ones none", "actions")]
    inputs = {"obs": [1, runs.SIZE], "is_init": ([1, 1], TensorProto.BOOL)}
    constants = {"zeros": np.zeros((runs.SIZE, 4)), "ones": np.ones((1, 4))}
    save_model(run / "exported/policy.onnx", nodes, inputs, {"actions": [1, 4]}, constants)
    rig = Rig(read(run, robot, tmp_path, **GIVEN).deployment)
    assert rig.act()[POSITION] == pytest.approx(np.add(runs.POSE, runs.SCALE))
    assert rig.act()[POSITION] == pytest.approx(runs.POSE)


def test_legged_controls_gains_follow_the_hardwares_names_and_its_terms_the_policys(tmp_path):
    policy = {"path": "policy.onnx", "frequency": 50, "joint_names": JOINTS, "action_scale": 0.5}
    columns = {"joint_names": MOTORS, "kp": [30, 50, 30, 50], "kd": [1] * 4, "default_position": [0.0] * 4}
    parameters = {**columns, "update_rate": 500, "policy": {**policy, "observations": ["joint_positions"]}}
    found = run_of(tmp_path, 4, controllers={"walking": {"ros__parameters": parameters}}).contract
    assert (found["joints"], found["kp"], found["period"]) == (JOINTS, runs.KP, 0.02)
