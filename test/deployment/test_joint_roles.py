"""Which joints are servos, which are grips, and whose targets may pass the range."""

import dataclasses

import numpy as np
import pytest
from support.two_link_robot import DAMP, HOLD, ROBOT, driver_of, limits_of, settings_of

from sim2real_ros.deployment.joint_roles import find_free_targets, find_grips, find_named_grips, find_servos
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.robot.description import Frame

EFFORTS = driver_of(hip="effort", knee="effort")
UNLISTED = {"kind": "hold"}


@pytest.mark.parametrize(
    ("driver", "servos"),
    [
        (None, [False, False]),
        ("unitree_go", [False, False]),
        (EFFORTS, [False, False]),
        (driver_of(hip="effort", knee="velocity"), [False, True]),
        (driver_of(knee="effort", hip="position"), [True, False]),
        (driver_of(hip="position", knee="velocity"), [True, True]),
        ({"type": "joint_state", "commands": {"topic": "all", "interface": "position"}}, [True, True]),
    ],
)
def test_a_joint_on_a_position_or_velocity_interface_is_a_servo(driver, servos):
    assert find_servos(settings_of(driver=driver)).tolist() == servos


@pytest.mark.parametrize(
    ("settings", "free"),
    [
        ({"version": 1}, False),
        ({"version": 1, "targets": "free"}, True),
        ({"version": 2}, True),
        ({"version": 2, "targets": "inside"}, False),
        ({"version": 2, "driver": EFFORTS}, True),
        ({"version": 2, "driver": "my_board"}, False),
        ({"version": 2, "driver": "my_board", "targets": "free"}, True),
        ({"version": 2, "driver": "my_board", "safe_state": DAMP}, True),
    ],
)
def test_from_version_2_a_target_is_free_where_the_motor_is_known_to_run_the_pd_law(settings, free):
    servos = np.array([False, True])
    assert find_free_targets(settings_of(**settings), servos, Where()).tolist() == [free, False]


def test_free_targets_are_refused_if_every_joint_is_a_servo_and_were_asked_for():
    servos = np.array([True, True])
    assert not find_free_targets(settings_of(version=2), servos, Where()).any()
    with pytest.raises(InputError, match="cannot be free: a position or velocity interface"):
        find_free_targets(settings_of(targets="free"), servos, Where())


def named(joints, grip=None):
    settings = settings_of(joints, safe_state={**HOLD, "grip": grip})
    return [joint for joint, grips in zip(joints, find_named_grips(settings, Where()), strict=True) if grips]


def test_a_joint_that_is_named_like_a_grippers_is_a_grip():
    grips = ["Gripper", "left_finger_1", "jaw", "claw", "thumb_0", "outer_knuckle"]
    assert named(["elbow", *grips, "wrist"]) == grips


def test_a_list_of_names_and_patterns_replaces_the_guess():
    joints = ["jaw", "pad_left", "pad_right", "pin[0]"]
    assert named(joints, ["pad_*", "pin[0]"]) == joints[1:]
    assert named(joints, []) == []


def test_a_grip_that_matches_no_joint_is_refused_with_a_suggestion():
    with pytest.raises(InputError, match=r"'kne' matches no joint\. Did you mean 'knee'"):
        named(["hip", "knee"], ["hip", "kne"])


@pytest.mark.parametrize(
    ("joints", "settings", "grips"),
    [
        (("hip", "knee", "jaw"), {}, [False, False, True]),
        (("hip", "knee", "jaw"), {"tracking": {"error": 1}}, [False, False, True]),
        (("hip", "knee"), {"safe_state": {**HOLD, "grip": ["hip"]}}, [True, False]),
        (("hip", "knee"), {"safe_state": HOLD}, [False, False]),
        (("knee", "hip", "wheel"), {}, [True, False, False]),
        (("hip", "knee"), {"tracking": {"error": {"hip": 1}}}, [False, True]),
        (("hip", "knee"), {"tracking": {"error": {"knee": 1}}}, [False, False]),
        (("knee", "wheel"), {}, [False, False]),
    ],
    ids=["named", "named and tracked", "listed", "none listed", "an end", "untracked", "tracked", "no chain"],
)
def test_with_no_grip_listed_or_named_the_end_of_a_chain_is_one_unless_it_is_tracked(joints, settings, grips):
    chosen = settings_of(joints, **{"safe_state": UNLISTED, **settings})
    assert find_grips(chosen, ROBOT, Where()).tolist() == grips


def test_a_chain_runs_through_fixed_links_and_through_joints_that_the_policy_lacks():
    frames = {**ROBOT.frames, "tyre": Frame("finger", joint="wheel")}  # hip, knee, a fixed tip, jaw, wheel
    robot = dataclasses.replace(ROBOT, frames=frames)
    settings = settings_of(("hip", "knee", "wheel"), safe_state=UNLISTED)
    assert find_grips(settings, robot, Where()).tolist() == [False, False, True]


def test_a_joint_on_a_grippers_action_is_a_grip_whatever_its_name():
    commands = [
        {"topic": "hand/gripper_cmd", "kind": "gripper", "joints": ["hip"]},
        {"topic": "arm/commands", "interface": "position", "joints": ["knee"]},
    ]
    limits = limits_of(driver={"type": "ros2_control", "commands": commands}, safe_state="hold")
    assert limits.grips.tolist() == [True, False]
