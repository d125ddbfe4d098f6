"""Which motor gets which joint's command, and in which mode. Expected values are from unitree_sdk2's examples."""

import json

import numpy as np
import pytest
from support.command_line import sim2real
from support.protocol_robots import LowCmdTap, arm_settings, hardware
from support.unitree_skeletons import skeleton, skeleton_settings, write_skeleton

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import KP, new_command
from sim2real_ros.robot.loading import load_robot

GO = {"type": "unitree_go"}
HG = {"type": "unitree_hg"}
LIMP = {"limp": ["*"]}
QUADRUPED = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]  # the skeletons list FL, FR, RL, RR
WHEELED = [3, 4, 5, 13, 0, 1, 2, 12, 9, 10, 11, 15, 6, 7, 8, 14]
H1 = [7, 3, 4, 5, 10, 8, 0, 1, 2, 11, 6, 16, 17, 18, 19, 12, 13, 14, 15]
G1_OF_23 = [*range(13), *range(15, 20), *range(22, 27)]


def slots_and_modes(deployment, **robot):
    """Each joint is sent a kp of its own, by which its motor is found."""
    tap = LowCmdTap(deployment, **robot)
    command = new_command(len(deployment.joints))
    command[KP] = 1 + np.arange(len(deployment.joints))
    tap.bridge.command(1, command)
    kp, modes = tap.motors("kp", "mode")
    return [kp.tolist().index(value) for value in command[KP]], modes.tolist()


def numbered(folder, kind):
    return {"slots": {joint: slot for slot, joint in enumerate(write_skeleton(folder, kind)[1])}}


@pytest.mark.parametrize("name", ["robot", "g1", "go2"])
@pytest.mark.parametrize(
    ("kind", "driver", "slots", "modes"),
    [
        ("go2", GO, QUADRUPED, [1] * 20),
        ("go2w", GO, WHEELED, [1] * 20),
        ("b2", GO, QUADRUPED, [0x0A] * 20),
        ("b2w", GO, WHEELED, [1] * 20),
        ("h1", GO, H1, [0x0A] * 10 + [1] * 10),
        ("h1_2", HG, list(range(27)), [1] * 27 + [0] * 8),
        ("g1", HG, list(range(29)), [1] * 29 + [0] * 6),
    ],
)
def test_a_robot_gets_its_own_numbers_and_modes_whatever_it_is_called(
    tmp_path, kind, driver, slots, modes, name
):
    assert slots_and_modes(skeleton(tmp_path, kind, driver, name)) == (slots, modes)


def test_the_hip_pitch_of_an_h1_2_goes_to_motor_1_and_its_yaw_to_motor_0(tmp_path):
    description, joints = write_skeleton(tmp_path, "h1_2 legs")
    settings = skeleton_settings(tmp_path, description, sorted(joints), HG | LIMP)
    slots = dict(zip(sorted(joints), slots_and_modes(hardware(settings))[0], strict=True))
    assert [slots[f"left_hip_{axis}_joint"] for axis in ("yaw", "pitch", "roll")] == [0, 1, 2]


@pytest.mark.parametrize(
    ("file", "driver", "first_joints_slot"),
    [
        ("unitree_rl_gym/g1_29dof_rev_1_0.urdf", HG, 0),
        ("unitree_rl_gym/g1_12dof.xml", HG | LIMP, 0),
        ("unitree_mjlab/g1.xml", HG, 0),
        ("g1_playground/scene_mjx_feetonly_flat_terrain.xml", HG, 0),
        ("unitree_rl_gym/go2.urdf", GO, 3),
        ("unitree_mjlab/go2.xml", GO, 3),
        ("go2_mujoco/scene.xml", GO, 3),
    ],
)
def test_real_descriptions_of_the_g1_and_go2_are_recognized(data, tmp_path, file, driver, first_joints_slot):
    description = data / "robots" / file
    settings = skeleton_settings(tmp_path, description, list(load_robot(description).joints), driver)
    settings["robot"]["limits"].update(lower=-3, upper=3)  # a Go2's calf cannot be at zero
    slots, modes = slots_and_modes(hardware(settings))
    assert slots[0] == first_joints_slot
    assert {modes[slot] for slot in slots} == {1}


@pytest.mark.parametrize("kind", ["h2 legs", "r1 legs", "g1 with swapped ankles", "g1 with long shins"])
def test_another_robot_with_the_g1s_names_gets_only_the_numbers_that_its_file_gives(tmp_path, kind):
    with pytest.raises(
        InputError, match=r"hardware.yaml: robot.driver.slots: .* no robot whose numbers are built in"
    ):
        LowCmdTap(skeleton(tmp_path, kind, HG, name="g1"))
    assert slots_and_modes(skeleton(tmp_path, kind, HG | numbered(tmp_path, kind)))[0] == list(range(12))


def test_a_changed_robot_may_name_its_model(tmp_path):
    deployment = skeleton(tmp_path, "g1 with long shins", HG | LIMP | {"model": "g1"})
    assert slots_and_modes(deployment)[0] == list(range(12))


def test_a_b2_with_other_joint_names_still_gets_its_mode(tmp_path):
    joints = write_skeleton(tmp_path, "b2")[1]
    slots = {joint.lower(): slot for joint, slot in zip(joints, QUADRUPED, strict=True)}
    names = {joint.lower(): joint for joint in joints}
    for driver in ({"slots": slots}, {"names": names}):
        settings = skeleton_settings(tmp_path, *write_skeleton(tmp_path, "b2", rename=str.lower), GO | driver)
        settings["topics"] = {"joint_states": "renamed_joint_states"}
        assert slots_and_modes(hardware(settings)) == (QUADRUPED, [0x0A] * 20)


def test_an_unknown_legged_robot_on_unitree_go_must_give_its_motor_mode(tmp_path):
    driver = GO | numbered(tmp_path, "a2")
    with pytest.raises(InputError, match=r"hardware.yaml: robot.driver.motor_mode: is required"):
        LowCmdTap(skeleton(tmp_path, "a2", driver))
    assert slots_and_modes(skeleton(tmp_path, "a2", driver | {"motor_mode": 10}))[1] == [10] * 20


@pytest.mark.parametrize(
    ("kind", "driver", "refusal"),
    [
        ("h1", HG, "type: is unitree_hg, and the h1 speaks unitree_go"),
        ("g1", HG | {"model": "G1"}, "model: 'G1' is unknown"),
        ("h1_2", HG | {"model": "g1"}, "model: is g1, and the links of robot.urdf are those of the h1_2"),
        (
            "h2 legs",
            HG | {"model": "g1"},
            "model: is g1, on which left_ankle_pitch_joint carries left_ankle_roll",
        ),
        ("b2", GO | {"motor_mode": 1}, "motor_mode: is built in for the b2"),
        ("g1 legs", HG, ": nothing commands waist_yaw_joint, .*, right_wrist_yaw_joint, which would be limp"),
        (
            "g1 legs",
            HG | {"limp": ["left_*", "right_*", "*_roll_*"]},
            "commands waist_yaw_joint, waist_pitch_joint,",
        ),
        ("h1 legs", GO, ": nothing commands torso_joint, "),
        (
            "g1",
            HG | {"limp": ["left_knee_joint"]},
            "limp: 'left_knee_joint' names no motor outside policy.joints",
        ),
    ],
)
def test_the_driver_refuses_what_it_would_have_to_guess_and_the_file_still_loads(
    tmp_path, kind, driver, refusal
):
    deployment = skeleton(tmp_path, kind, driver)
    with pytest.raises(InputError, match=rf"hardware.yaml: robot.driver.*{refusal}"):
        LowCmdTap(deployment)


def test_a_described_joint_of_an_unknown_robot_is_limp_only_if_the_file_says_so(tmp_path):
    description, joints = write_skeleton(tmp_path, "r1 legs")
    driver = HG | {"slots": {joint: slot for slot, joint in enumerate(joints[:11])}}
    with pytest.raises(InputError, match="nothing commands right_ankle_roll_joint, which would be limp"):
        LowCmdTap(hardware(skeleton_settings(tmp_path, description, joints[:11], driver)))
    driver["limp"] = ["right_ankle_roll_joint"]
    modes = slots_and_modes(hardware(skeleton_settings(tmp_path, description, joints[:11], driver)))[1]
    assert modes == [1] * 11 + [0] * 24


@pytest.mark.parametrize(
    ("kind", "machine", "slots", "extra"),
    [
        ("g1 of 23", 4, G1_OF_23, "waist_roll_joint"),
        ("g1 arms", 9, list(range(15, 29)), "left_hip_pitch_joint"),
    ],
)
def test_a_smaller_g1s_description_drives_that_edition_and_not_a_whole_g1(
    tmp_path, kind, machine, slots, extra
):
    assert slots_and_modes(skeleton(tmp_path, kind, HG), machine=machine)[0] == slots
    with pytest.raises(InputError, match=f"reports mode_machine 5, so it also has {extra}, "):
        LowCmdTap(skeleton(tmp_path, kind, HG), machine=5)
    assert slots_and_modes(skeleton(tmp_path, kind, HG | LIMP), machine=5)[0] == slots


def test_only_unitrees_drivers_take_these_settings():
    settings = arm_settings()
    settings["robot"]["driver"]["limp"] = ["elbow"]
    with pytest.raises(InputError, match="hold and limp: only Unitree's drivers take them"):
        hardware(settings)


def test_up_refuses_before_any_process_starts(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(json.dumps(skeleton_settings(tmp_path, *write_skeleton(tmp_path, "g1 legs"), HG)))
    code, text = sim2real("up", path, "--backend", "hardware", "--dry-run")
    assert code == 2
    assert "robot.yaml: robot.driver: nothing commands waist_yaw_joint" in text
