"""Arms' profiles and the settings of position servos, as a user writes them."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.capsule_robots import joint, link
from support.policies import linear
from support.protocol_robots import ARM_JOINTS, arm_settings, hardware
from support.vendor_arms import UR_JOINTS, fr3_settings, ur5e_settings

from sim2real_ros.cli import main
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.arm_profiles import ARM_PROFILES
from sim2real_ros.robot.joint_limits import read_joint_limits
from sim2real_ros.sim.rollout import rollout


def position_arm(version=2, **driver):
    settings = arm_settings(interface="position")
    settings["version"] = version
    settings["robot"]["driver"].update(driver)
    return settings


def checked(settings, tmp_path, capsys):
    (tmp_path / "robot.yaml").write_text(json.dumps(settings))
    main(["check", str(tmp_path / "robot.yaml"), "--backend", "hardware", "--json", "--home", str(tmp_path)])
    return json.loads(capsys.readouterr().out)


def test_the_ur5e_profile_has_the_makers_limits_file(data):
    makers = read_joint_limits(next((data / "formats/ur_joint_limits").rglob("*.yaml")))
    profile = ARM_PROFILES["ur5e"]
    assert profile.velocity == pytest.approx([makers[name].max_velocity for name in UR_JOINTS])
    assert profile.effort == pytest.approx([makers[name].max_effort for name in UR_JOINTS])


def test_one_line_connects_a_ur(data):
    deployment = hardware(ur5e_settings(data))
    driver = deployment.settings.robot.driver
    (output,) = driver.outputs
    assert (output.topic, output.interface, driver.period) == (
        "forward_position_controller/commands",
        "position",
        0.002,
    )
    assert [driver.names[name] for name in output.joints] == UR_JOINTS
    limits = deployment.limits
    assert limits.powered.velocity == pytest.approx([np.pi] * 6)
    assert limits.stiff.all() and limits.smoothed.all() and limits.followers.all() and not limits.grips.any()
    assert limits.oscillation.tolist() == [0.5] * 6


def test_the_users_settings_and_narrower_limits_win_and_wider_ones_do_not(data, tmp_path):
    settings = fr3_settings(data, tmp_path, smoothing={"acceleration": {"*1": 3}}, period=0.004)
    settings["robot"]["limits"]["effort"] = {"*1": 20, "*2": 500}
    limits = hardware(settings).limits
    assert limits.smoothing.acceleration.tolist() == [3] + [9.5] * 6
    assert limits.powered.effort[:2].tolist() == [20, 87]
    assert limits.smoothing.period == 0.004
    assert (limits.lower[3], limits.upper[3]) == pytest.approx((-3.0481 + 0.045, -0.1458 - 0.045))


def test_a_grippers_controller_is_added_to_the_profiles(data, tmp_path):
    gripper = {"topic": "hand/gripper_cmd", "kind": "gripper", "joints": ["panda_finger_joint1"]}
    settings = fr3_settings(data, tmp_path, commands=gripper)
    settings["policy"].update(action={"joints": settings["policy"]["joints"].copy()})
    settings["policy"]["joints"].append("panda_finger_joint1")
    settings["policy"]["default_pose"] = [*settings["policy"]["default_pose"], 0.02]
    deployment = hardware(settings)
    assert [output.kind for output in deployment.settings.robot.driver.outputs] == ["trajectory", "gripper"]
    assert deployment.limits.grips.tolist() == [False] * 7 + [True]
    assert deployment.limits.smoothed.all()


@pytest.mark.parametrize("prefix", ["", "left_"])
def test_a_gen3_is_found_under_any_prefix(prefix):
    settings = position_arm()
    names = {name: f"{prefix}joint_{number}" for number, name in enumerate(ARM_JOINTS, 1)}
    settings["robot"]["driver"] = {"profile": "gen3_6dof", "names": names}
    del settings["safety"]["temperature"], settings["safety"]["envelopes"]
    limits = hardware(settings).limits
    assert limits.powered.velocity.tolist() == [1.3963] * 3 + [1.2218] * 3
    assert limits.powered.deceleration.tolist() == [8.6] * 6
    assert limits.smoothing.lead == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"profile": "ur5"}, "robot.driver.profile: 'ur5' is not a profile"),
        ({"profile": "fr3"}, "fr3 has the joint fr3_joint1, and none of policy.joints has that name"),
        (
            {"profile": "fr3", "names": dict(zip(ARM_JOINTS, UR_JOINTS, strict=True))},
            "is fr3, but policy.joints are those of ur3e or ur5e",
        ),
        ({"stiff": ["knee"]}, "robot.driver.stiff: 'knee' is not one of the position servos"),
        (
            {"smoothing": {"acceleration": 10, "jerk": 10}},
            "smoothing.jerk: is so low that a reversal would take 2 s",
        ),
        ({"period": 0.05}, "robot.driver.period: must be at most the command period"),
        ({"current": "diagnostics", "effort_is": "current"}, "robot.driver.current: is not read"),
        (
            {"type": "ros2_control", "commands": {"topic": "a/joint_trajectory", "kind": "trajectory"}}
            | {"smoothing": {"acceleration": 0.1}},
            "over 400 points of a trajectory",
        ),
    ],
)
def test_bad_servo_settings_are_refused_by_name(change, text):
    with pytest.raises(InputError, match=text):
        hardware(position_arm(**change))


@pytest.mark.parametrize("key", ["stiff", "smoothing", "following"])
def test_servo_settings_are_refused_where_there_is_no_position_servo(key):
    settings = arm_settings(interface="effort")
    (settings["safety"] if key == "following" else settings["robot"]["driver"])[key] = True
    with pytest.raises(InputError, match=f"{key}: is for position servos"):
        hardware(settings)


def test_a_profile_needs_version_2(data):
    with pytest.raises(InputError, match="needs `version: 2`"):
        hardware({**ur5e_settings(data), "version": 1})


def test_only_a_position_servo_may_go_without_gains():
    settings = position_arm()
    del settings["policy"]["kp"], settings["policy"]["kd"]
    assert hardware(settings).limits.stiff.all()
    settings["robot"]["driver"]["commands"]["interface"] = "effort"
    with pytest.raises(InputError, match=r"policy.kp: gives no value for shoulder_pan"):
        hardware(settings)
    del settings["robot"]["driver"], settings["robot"]["joint_calibration"]
    with pytest.raises(InputError, match=r"policy.kp: is required"):
        hardware(settings)


def test_a_further_policy_runs_on_the_main_files_stiff_servos(data, tmp_path):
    settings = ur5e_settings(data)
    (tmp_path / "other.yaml").write_text(yaml.safe_dump(settings))
    settings["policies"] = {"other": "other.yaml"}
    limits = load_policies(hardware(settings, tmp_path / "main.yaml"))["other"].deployment.limits
    assert limits.stiff.all() and limits.smoothed.all()


def test_version_1_is_neither_smoothed_nor_bound_to_follow_unless_it_asks():
    limits = hardware(position_arm(1)).limits
    assert limits.smoothing is None and not limits.followers.any() and not limits.stiff.any()
    assert hardware(position_arm(1, smoothing=True)).limits.smoothed.all()


def test_a_limits_files_acceleration_and_jerk_bound_the_smoothing_and_leave_other_fingerprints(tmp_path):
    def limited(version, **more):
        entry = {"has_acceleration_limits": True, "max_acceleration": 10, **more}
        (tmp_path / "limits.yaml").write_text(json.dumps({"joint_limits": {"elbow": entry}}))
        settings = position_arm(version)
        settings["robot"]["joint_limits"] = str(tmp_path / "limits.yaml")
        return hardware(settings)

    jerk = {"has_jerk_limits": True, "max_jerk": 500}
    smoothing = limited(2, **jerk).limits.smoothing
    assert (smoothing.acceleration[2], smoothing.window) == (10, 0.04)
    assert fingerprint(limited(2, **jerk)) != fingerprint(limited(2))
    assert fingerprint(limited(1, **jerk)) == fingerprint(limited(1))


def test_check_fails_a_ur_whose_effort_may_be_amperes_until_the_file_says(tmp_path, capsys):
    settings = position_arm(1, names=dict(zip(ARM_JOINTS, UR_JOINTS, strict=True)))
    found = checked(settings, tmp_path, capsys)
    assert "amperes" in found["failures"][0]
    warnings = " ".join(found["warnings"])
    assert "move in steps" in warnings and "For an e-Series, set robot.driver.profile" in warnings
    settings["robot"]["driver"]["effort_is"] = "current"
    assert checked(settings, tmp_path, capsys)["failures"] == []


def test_check_knows_that_a_urs_driver_gives_the_current(data, tmp_path, capsys):
    needs = checked(ur5e_settings(data), tmp_path, capsys)["needs"]
    assert [need["publisher"] for need in needs if need["what"] == "current"] == ["the driver"]


def test_check_gives_a_profiles_sources_and_the_smoothing(data, tmp_path, capsys):
    found = checked(fr3_settings(data, tmp_path), tmp_path, capsys)
    assert found["failures"] == []
    assert "libfranka's rate_limiting.h" in " ".join(found["profile"])
    assert "every 5 ms, within an acceleration of 9.5 and a jerk of 4750" in found["servos"][0]


def test_a_joint_with_no_controller_is_named_as_that_and_not_for_its_gains(data, tmp_path):
    def refusal(finger):
        settings = fr3_settings(data, tmp_path)
        settings["policy"]["joints"].append(finger)
        with pytest.raises(InputError) as error:
            hardware(settings)
        return str(error.value)

    assert "The profile fr3 has no such joint" in refusal("panda_finger_joint1")
    assert "It mimics panda_finger_joint1" in refusal("panda_finger_joint2")


def test_a_continuous_joint_that_reads_a_turn_away_begins_beside_its_default_pose(tmp_path):
    settings = position_arm()
    urdf = Path(settings["robot"]["description"]).read_text()
    (tmp_path / "arm.urdf").write_text(urdf.replace('roll" type="revolute"', 'roll" type="continuous"'))
    settings["robot"]["description"] = str(tmp_path / "arm.urdf")
    settings["policy"]["default_pose"][5] = 3.14
    assembler = hardware(settings).new_assembler()
    assembler.joints(("wrist_roll",), np.array([-3.14]), np.zeros(1), np.zeros(1), 1.0, 1.0)
    assert assembler.state.position[5] == pytest.approx(2 * np.pi - 3.14)


def test_a_light_stiff_finger_and_its_mimic_close_without_shaking(tmp_path):
    inertia = '<inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/>'
    light = f'<inertial><mass value="0.01"/>{inertia}</inertial>'
    body = link("base", "") + "".join(f'<link name="{name}">{light}</link>' for name in ("left", "right"))
    body += joint("finger", "base", "left", "revolute", span=(-1, 1))
    body += joint("other", "base", "right", "revolute", span=(-1, 1), more='<mimic joint="finger"/>')
    (tmp_path / "hand.urdf").write_text(f'<robot name="hand">{body}</robot>')
    gripper = {"topic": "hand/gripper_cmd", "kind": "gripper", "joints": ["finger"]}
    robot = {"description": "hand.urdf", "limits": {"velocity": 0.5}}
    policy = {
        "model": str(linear(tmp_path / "close.onnx", [[0.0]], 0.7)),
        "period": 0.02,
        "joints": ["finger"],
    }
    settings = {
        "version": 2,
        "name": "hand",
        "robot": {**robot, "driver": {"type": "ros2_control", "commands": gripper}},
        "policy": {**policy, "default_pose": 0, "observations": ["joint_pos"]},
        "safety": {"safe_state": "hold"},
    }
    result = rollout(load_deployment(tmp_path / "hand.yaml", text=json.dumps(settings)), 2.0)
    assert result.faults == []
    assert result.peak_velocity == pytest.approx(0.5, rel=0.02)
