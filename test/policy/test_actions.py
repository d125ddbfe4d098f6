"""From the network's output to the requested command, and the goal that it is given."""

import math

import numpy as np
import pytest
from pytest import approx
from support.policies import Rig, deployment_of, linear, save_model

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.policy.goal import GoalKeeper
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep


def actor(folder, output, action, **policy):
    """A rig whose network always gives `output`, and observes its last action."""
    linear(folder / "policy.onnx", np.zeros((len(output), len(output))), output)
    return Rig(deployment_of(folder, observations=["last_action"], action=action, **policy))


def test_a_position_action_is_scaled_around_the_default_pose(tmp_path):
    request = actor(tmp_path, [1, -2, 4], {"scale": {"*": 0.5, "c": 0.25}}).act()
    assert request == approx(np.array([[0.6, -0.8, 1.3], [0] * 3, [0] * 3, [20] * 3, [2] * 3]))


@pytest.mark.parametrize(("kind", "row"), [("velocity", VELOCITY), ("effort", EFFORT)])
def test_velocity_and_effort_actions_have_no_offset_and_no_spring(tmp_path, kind, row):
    request = actor(tmp_path, [1, -2, 4], {"type": kind, "scale": 3}, kp=0).act()
    assert request[row].tolist() == [3, -6, 12]
    assert not request[[KP, VELOCITY + EFFORT - row]].any()


@pytest.mark.parametrize(("start", "second"), [("target", [2, -1, 1]), ("measured", [1, -0.5, 0.5])])
def test_an_increment_adds_to_the_target_or_the_position(tmp_path, start, second):
    rig = actor(tmp_path, [2, -1, 1], {"type": "position_increment", "increment_from": start, "scale": 0.5})
    assert rig.act()[POSITION].tolist() == [1, -0.5, 0.5]
    assert rig.act()[POSITION].tolist() == second


def test_an_increment_does_not_wind_up_past_a_limit(tmp_path):
    rig = actor(tmp_path, [1, 0, 0], {"type": "position_increment"})
    assert [rig.act()[POSITION, 0] for _ in range(6)] == [1, 2, 3, 4, 4, 4]


@pytest.mark.parametrize(("feed_back", "seen"), [("raw", [3, -3, 0.5]), ("clipped", [1, -1, 0.5])])
def test_the_action_that_is_fed_back_is_raw_or_clipped(tmp_path, feed_back, seen):
    rig = actor(tmp_path, [3, -3, 0.5], {"clip": 1, "feed_back": feed_back, "offset": 0})
    assert rig.act()[POSITION].tolist() == [1, -1, 0.5]
    assert rig.observe() == seen


def test_clips_by_joint_act_before_and_after_the_scale(tmp_path):
    clips = {"clip": {"min": {}, "max": {"a": 1}}, "target_clip": {"min": {"b": -1}, "max": {}}}
    assert actor(tmp_path, [3, -3, 3], {"scale": 2, "offset": 0, **clips}).act()[POSITION].tolist() == [
        2,
        -1,
        6,
    ]


@pytest.mark.parametrize("clip", [{"clip": 1}, {"target_clip": {"min": -1, "max": 1}}])
def test_a_clip_does_not_hide_infinity(tmp_path, clip):
    assert math.isnan(actor(tmp_path, [math.inf, 0, 0], clip).act()[POSITION, 0])


def test_joints_that_the_action_leaves_out_hold_the_default_pose(tmp_path):
    rig = actor(tmp_path, [1, 2], {"joints": ["c", "a"], "scale": [0.5, 1]})
    rig.joints([0, 0.9, 0])
    assert rig.act()[POSITION] == approx([2.1, 0.2, 0.8])
    assert rig.runner.builder.names == ("last_action[c]", "last_action[a]")


def test_a_wheel_takes_a_velocity_beside_legs_that_take_positions(tmp_path):
    request = actor(
        tmp_path, [1, 1, 2], {"types": {"c": "velocity"}, "scale": [1, 1, 5]}, kp=[20, 20, 0]
    ).act()
    assert request[POSITION, :2] == approx([1.1, 1.2])
    assert request[[VELOCITY, KP, KD]].tolist() == [[0, 0, 10], [20, 20, 0], [2, 2, 2]]


@pytest.mark.parametrize(
    ("action", "kp", "message"),
    [
        ({}, 0, "kp: must be above 0 for a position action"),
        ({"types": {"c": "velocity"}}, 20, r"must be 0 for a velocity action \(see c\)"),
        ({"types": {"wheel*": "velocity"}}, 20, "matches no joint"),
        ({"joints": ["a", "z", "b"]}, 20, "'z' is not among"),
        ({"joints": ["a", "a", "b"]}, 20, "repeats a"),
        ({"clip": {"min": 1, "max": 0}}, 20, "min must not be above max"),
        ({"chunk": 2}, 20, "in chunks of 2, and policy.onnx gives 3"),
        ({"chunk": {"length": 2, "execute": 3}}, 20, "over the chunk's length"),
    ],
)
def test_an_action_that_cannot_work_is_refused(tmp_path, action, kp, message):
    with pytest.raises(InputError, match=message):
        actor(tmp_path, [0, 0, 0], action, kp=kp)


def test_a_chunk_is_played_out_before_the_network_runs_again(tmp_path):
    steps = np.repeat([[[0.0], [10], [20]]], 3, axis=2)
    save_model(
        tmp_path / "policy.onnx", [("Add", "obs k", "y")], {"obs": [1, 3]}, {"y": [1, 3, 3]}, {"k": steps}
    )
    action = {"chunk": {"length": 3, "execute": 2}, "offset": 0}
    rig = Rig(deployment_of(tmp_path, observations=["joint_vel"], action=action))
    targets = []
    for velocity in (1, 2, 3, 4, 5, 6):
        if velocity == 6:
            rig.runner.reset()
        rig.joints([0, 0, 0], [velocity] * 3)
        targets.append(rig.act()[POSITION, 0])
    assert targets == [1, 11, 3, 13, 5, 6]


def test_an_action_that_doubles_itself_trips_before_the_robot_follows(tmp_path):
    linear(tmp_path / "policy.onnx", 2 * np.eye(3), 1.0)
    loop = Lockstep(deployment_of(tmp_path, observations=["last_action"], action={"scale": 0.25}))
    loop.start(Mode.POWERED)
    loop.wait(0.3)
    assert list(loop.supervisor.latched) == ["runaway"]
    assert loop.state.position == approx([0.1, 0.2, 0.3], abs=0.02)


def test_without_a_goal_a_walker_is_told_zero_and_an_arm_keeps_its_target(tmp_path):
    linear(tmp_path / "policy.onnx", np.eye(3))
    for kind, after in (("velocity", [0.1, 0.2, 0.3]), ("point", [1.1, 1.2, 1.3])):
        rig = Rig(deployment_of(tmp_path, observations=["goal"], goal=kind))
        rig.act([1, 1, 1])
        assert rig.act(None)[POSITION] == approx(after)


def test_a_goal_is_bounded_expires_and_is_voided_by_a_bad_one():
    keeper = GoalKeeper(GoalSettings("velocity", timeout=0.5, min=(-1, -1, -1), max=(1, 1, 1)))
    assert keeper.hear([2, 0.5, -2], 10.0)
    assert keeper.current(10.5).tolist() == [1, 0.5, -1]
    assert keeper.current(10.51) is None
    for bad in ([0, 0], [0, math.nan, 0]):
        keeper.hear([0, 0, 0], 11.0)
        assert not keeper.hear(bad, 11.0)
        assert keeper.current(11.0) is None


def test_a_pose_goal_is_bounded_in_position_and_needs_a_unit_quaternion():
    keeper = GoalKeeper(GoalSettings("pose", max=(1, 1, 1)))
    assert keeper.hear([2, 0, 0, 0, 1.05, 0, 0], 0.0)
    assert keeper.current(0.0).tolist() == [1, 0, 0, 0, 1, 0, 0]
    assert not keeper.hear([0] * 7, 0.0)
