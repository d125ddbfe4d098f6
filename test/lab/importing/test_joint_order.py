"""An order that the user gives, against all that could contradict it."""

import pytest
import yaml
from support import training_runs as runs
from support.policies import random_model
from support.training_runs import JOINTS, KP, MOTORS, by_name, notes, run_of

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.joint_order import against_mujoco, against_physx
from sim2real_ros.robot.loading import load_robot

SWAPPED = ("right_hip", "left_hip", "right_knee", "left_knee")


def test_physx_does_not_number_joints_limb_by_limb(tmp_path):
    with pytest.raises(InputError, match="level by level, so right_hip comes before left_knee"):
        run_of(tmp_path, env=runs.env(), answers={"joint_order": ("left_hip", "left_knee", *MOTORS[:1:-1])})


def test_the_descriptions_order_is_refused_for_a_go2_on_physx_and_doubted_on_an_unknown_engine(
    data, tmp_path
):
    robot = data / "robots/go2_mujoco/go2.xml"
    env = runs.env()
    env["scene"]["robot"] = {
        "actuators": {"all": {"joint_names_expr": [".*"], "stiffness": 25, "damping": 1}}
    }
    env["scene"]["robot"]["init_state"] = {"joint_pos": {".*_calf_joint": -1.5}}
    env["actions"]["legs"] |= {"scale": 0.25, "clip": None}
    runs.save(tmp_path / "run/env.yaml", env)
    random_model(tmp_path / "run/policy.onnx", 42, 12)
    with pytest.raises(InputError, match="FR_hip_joint comes before FL_thigh_joint"):
        runs.read(tmp_path / "run", robot, tmp_path, joint_order="robot")
    trusted = runs.read(
        tmp_path / "run", robot, tmp_path, joint_order="robot", trust={"joint_order": "flags"}
    )
    assert "--trust joint_order=flags decided" in notes(trusted)
    del env["sim"]["physx"]
    runs.save(tmp_path / "run/env.yaml", env)
    assert "--joint-order is wrong" in notes(
        runs.read(tmp_path / "run", robot, tmp_path, joint_order="robot")
    )


def test_real_orders_pass_the_rules_of_their_own_engine_and_fail_the_others(data):
    g1 = load_robot(data / "robots/unitree_mjlab/g1.xml")
    motors = list(g1.joints)
    for file in (
        "unitree_rl_lab_g1/deploy.yaml",
        "g1_depth_stairs/params/deploy.yaml",
    ):  # the second's root is the torso
        text = (data / "policies" / file).read_text()
        order = [motors[motor] for motor in yaml.safe_load(text.partition("step_dt")[0])["joint_ids_map"]]
        assert (against_physx(g1, order), bool(against_mujoco(g1, order))) == ("", True)
    assert (bool(against_physx(g1, motors)), against_mujoco(g1, motors)) == (True, "")


def test_indices_that_training_resolved_contradict_a_given_order(tmp_path):
    chosen = {"name": "robot", "joint_names": ["left_.*"], "joint_ids": [0, 2]}
    env = runs.env() | {"rewards": {"still": {"params": {"asset_cfg": chosen}}}}
    with pytest.raises(InputError, match=r"joint_ids: the joint at index 0 is left_\.\*, not right_hip"):
        run_of(tmp_path, env=env, answers={"joint_order": SWAPPED})
    assert run_of(tmp_path, env=env, answers={"joint_order": tuple(JOINTS)}).contract["kp"] == KP


def test_the_sdks_names_in_the_environment_give_the_order_and_contradict_another(tmp_path):
    env = runs.env()
    env["scene"]["robot"]["joint_sdk_names"] = MOTORS
    assert run_of(tmp_path, env=env, deploy=runs.deploy()).contract["joints"] == JOINTS
    with pytest.raises(InputError, match=r"joint_sdk_names, in the order of deploy\.yaml, joint_ids_map"):
        run_of(tmp_path, answers={"joint_order": SWAPPED})


def test_a_pose_by_name_contradicts_a_pose_by_place(tmp_path):
    with pytest.raises(InputError, match="the default pose of right_hip"):
        run_of(tmp_path, env=runs.env(), deploy=runs.deploy(), answers={"joint_order": SWAPPED})


def test_the_motors_order_given_for_the_policys_is_caught_by_its_unlike_sides(tmp_path):
    with pytest.raises(InputError, match=r"would give left_hip 0\.1 and right_hip 0\.6"):
        run_of(tmp_path, deploy=runs.deploy(), answers={"joint_order": "robot"})


def test_a_file_with_more_motors_than_the_robot_has_joints_is_of_another_robot(tmp_path):
    deploy = runs.deploy() | {"joint_ids_map": list(range(6)), "default_joint_pos": [0.0] * 6}
    with pytest.raises(InputError, match=r"has 6 joints, and legs\.urdf only 4"):
        run_of(tmp_path, deploy=deploy)


def test_isaac_lab_3_may_state_the_order(tmp_path):
    env = runs.env()
    env["scene"]["robot"]["joint_ordering"] = MOTORS
    assert run_of(tmp_path, env=env).contract["joints"] == MOTORS


def test_a_pose_under_other_names_is_refused_and_not_read_as_zero(tmp_path):
    env = runs.env()
    env["scene"]["robot"]["init_state"]["joint_pos"] = {".*_hip": 0.1, ".*_calf": 0.6}
    with pytest.raises(
        InputError, match=r"'\.\*_calf' matches no joint of legs\.urdf, and left_knee is given no"
    ):
        run_of(tmp_path, env=env, answers={"joint_order": tuple(JOINTS)})


def test_gains_for_each_joint_are_read_where_the_motors_have_gaps_unless_their_order_is_open(tmp_path):
    given = {"joint_order": tuple(MOTORS)}
    deploy = runs.deploy() | {"joint_ids_map": [0, 1, 4, 5], "default_joint_pos": [0.1, 0.6, -0.1, 0.6]}
    assert by_name(run_of(tmp_path, deploy=deploy, answers=given), "kp") == dict(zip(JOINTS, KP, strict=True))
    with pytest.raises(InputError, match="whether they are in the policy's order or the SDK's"):
        run_of(
            tmp_path,
            deploy=runs.deploy() | {"joint_ids_map": [0, 4, 1, 5]},
            answers={"joint_order": tuple(JOINTS)},
        )
