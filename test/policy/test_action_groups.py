"""IK and binary actions as a contract states them. The expected values are worked by hand."""

import math

import numpy as np
import pytest
from support.policies import Rig, deployment_of, linear

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import POSITION

# At zero, the tip is at (1, 0, 0.5). The joint a moves it along y, and b down, each by 1 m/rad.
IK = {"joints": ["a", "b"], "frame": "tip", "command": "position", "relative": True, "method": "pinv"}
BINARY = {"joints": ["c"], "open": 1.0, "close": -1.0}


def rig_of(folder, output, ik=(), binary=(), **action):
    linear(folder / "policy.onnx", np.zeros((len(output), len(output))), output)
    action = {"ik": [IK | dict(ik)], "binary": [BINARY | dict(binary)], **action}
    return Rig(deployment_of(folder, observations=["last_action"], action=action))


def test_a_relative_position_becomes_a_step_of_the_joints(tmp_path):
    rig = rig_of(tmp_path, [0, 0.25, 0.5, -1])
    assert rig.act()[POSITION] == pytest.approx([0.25, -0.5, -1])
    assert rig.observe() == [0, 0.25, 0.5, -1]
    assert rig.runner.actions.labels == ("tip.x", "tip.y", "tip.z", "c.open")
    assert "position" in rig.runner.builder.needs


def test_an_absolute_position_is_in_the_axes_of_training(tmp_path):
    ik = {"relative": False, "axes": [0, 0, math.pi / 2]}  # whose x is the base's y
    assert rig_of(tmp_path, [0.25, -1, 0.5, 1], ik).act()[POSITION] == pytest.approx([0.25, 0, 1])


def test_damping_shortens_the_step(tmp_path):
    request = rig_of(tmp_path, [0, 0.5, 0, 1], {"method": "dls", "damping": 0.5}).act()
    assert request[POSITION, 0] == pytest.approx(0.5 / (1 + 0.5**2))


def test_a_quaternion_of_zeros_keeps_the_orientation(tmp_path):
    request = rig_of(tmp_path, [1, 0, 0.5, 0, 0, 0, 0, 1], {"command": "pose", "relative": False}).act()
    assert request[POSITION] == pytest.approx([0, 0, 1])


def test_a_clip_by_joint_bounds_only_the_joints_outside_the_groups(tmp_path):
    linear(tmp_path / "policy.onnx", np.zeros((4, 4)), [3, 0, 0.5, 0])
    action = {"joints": ["c", "a", "b"], "ik": [IK], "scale": [2], "clip": {"min": -0.1, "max": 0.1}}
    rig = Rig(deployment_of(tmp_path, observations=["last_action"], action=action))
    assert rig.act()[POSITION] == pytest.approx([0.5, 0, 0.3 + 2 * 0.1])


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize(("place", "joints"), [(1, [True, True, False]), (3, [False, False, True])])
def test_an_action_that_is_not_finite_is_never_hidden(tmp_path, place, joints, bad):
    runner = rig_of(tmp_path, [0] * 4, {"min": [-1] * 3, "max": [1] * 3}).runner
    action = np.zeros(4)
    action[place] = bad
    runner.actions.apply(action, np.zeros(3), runner.inputs.last_action)
    assert np.isnan(runner.request[POSITION]).tolist() == joints


def test_an_unknown_position_gives_no_target(tmp_path):
    runner = rig_of(tmp_path, [0] * 4).runner
    runner.actions.apply(np.zeros(4), np.array([0, math.nan, 0]), runner.inputs.last_action)
    assert np.isnan(runner.request[POSITION, :2]).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ik": {"frame": "wheel"}}, "none of the action's joints moves 'wheel'"),
        ({"ik": {"frame": "top"}}, "no link or site 'top'"),
        ({"ik": {"joints": ["a", "d"]}}, "'d' is not among the driven joints"),
        ({"ik": {"scale": [1, 2]}}, "scale: has 2 values, and the command has 3"),
        ({"ik": {"min": [1, 1, 1], "max": [0, 1, 1]}}, "min must not be above max"),
        ({"ik": {"damping": 0.1}}, "damping: has no effect with the method pinv"),
        ({"ik": {"method": "adaptive_dls", "damping": 1}}, "must not be above max_damping"),
        ({"ik": {"mass_centre": [0, 0, 1]}}, "no effect on an exact Jacobian"),
        ({"binary": {"joints": ["b"]}}, "'b' is in another group already"),
        ({"binary": {"open": [1, 2]}}, "open: has 2 values for 1 joints"),
        ({"scale": 0.5}, "action.scale: has no effect"),
        ({"type": "position_increment"}, "and a has the type position_increment"),
    ],
)
def test_a_group_that_does_not_fit_is_refused_by_name(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        rig_of(tmp_path, [0] * 4, **keys)
