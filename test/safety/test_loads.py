"""A load, told apart from a push. The hip's limit is 10 N·m and the knee's 20, and kp is 10.

Most steps take 8 s, in which every average settles.
"""

import math

import numpy as np
import pytest
from support.two_link_robot import HOLD, limits_of, past

from sim2real_ros.safety.loads import LoadEstimate

PLAY = 0.002
ONE_TIME_CONSTANT = 1 - 1 / math.e


def estimate(load=0.0, **settings):
    return LoadEstimate(limits_of(**settings), np.zeros(2), np.zeros(2) + load)


def observed(loads, dt, effort=0.0, position=0.0):
    loads.observe(dt, np.zeros(2) + effort, np.zeros(2) + position)
    return loads


def kept_of(loads):
    """What a stop would keep, if no interlock had found a block."""
    return loads.effort_to_hold(loads.blocked)


def test_it_starts_still_with_the_load_that_is_known_and_leaves_its_arguments_alone():
    position = np.zeros(2)
    load = np.array([2.0, -3.0])
    loads = LoadEstimate(limits_of(), position, load)
    assert (
        loads.effort_to_hold(blocked=False).tolist() == loads.effort_to_hold(blocked=True).tolist() == [2, -3]
    )
    assert loads.still.all()
    observed(loads, 8.0, effort=1, position=1)
    assert (position.tolist(), load.tolist()) == ([0, 0], [2, -3])


def test_a_still_joints_effort_is_averaged_over_40_ms():
    loads = observed(estimate(load=1), 0.04, effort=3)
    assert loads.mean == pytest.approx(1 + 2 * ONE_TIME_CONSTANT)
    assert observed(loads, 0.04, effort=3).mean == pytest.approx(3 - 2 / math.e**2)


def test_a_moving_joints_effort_is_averaged_over_150_ms():
    loads = observed(estimate(), 0.15, effort=2, position=[0.5, 0])
    assert loads.mean == pytest.approx([2 * ONE_TIME_CONSTANT, 2 * (1 - math.exp(-0.15 / 0.04))])


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("joints", "scale"), [(("hip", "knee"), 1), (("hip", "slide"), 0.1)])
def test_a_joint_is_still_under_20_mrad_a_second_and_a_slide_under_2_mm(side, joints, scale):
    edge = side * scale * (PLAY + 8 * 0.02)
    assert observed(estimate(joints=joints), 8.0, position=[0, 0.999 * edge]).still.tolist() == [True, True]
    loads = observed(estimate(joints=joints), 8.0, position=[0, 1.001 * edge])
    assert loads.still.tolist() == [True, False]
    assert observed(loads, 8.0, position=[0, 1.001 * edge]).still.all()


def test_the_speed_is_averaged_over_40_ms():
    edge = 0.02 * 0.04 / ONE_TIME_CONSTANT
    loads = observed(estimate(), 0.04, position=[PLAY + 0.99 * edge, PLAY + 1.01 * edge])
    assert loads.still.tolist() == [True, False]


def test_an_encoders_noise_is_no_motion():
    loads = estimate()
    for step in range(1, 20):
        assert observed(loads, 0.001, position=PLAY * (-1) ** step).still.all()


def test_a_robot_is_at_rest_only_after_the_blend_and_a_fifth_of_a_second_and_with_every_joint_still():
    loads = estimate(blend_time=0.3)
    assert [observed(loads, dt).at_rest for dt in (0.5 - 1 / 1024, 1 / 1024)] == [False, True]
    assert not observed(loads, 0.5, position=[0, 1]).at_rest


@pytest.mark.parametrize("side", [1, -1])
def test_effort_that_grows_by_over_15_percent_of_the_limit_on_a_standing_joint_is_a_push(side):
    assert kept_of(observed(estimate(2 * side), 8.0, [3.5 * side, 2 * side]))[0] == 3.5 * side
    assert kept_of(observed(estimate(2 * side), 8.0, [3.501 * side, 2 * side]))[0] == 2 * side


@pytest.mark.parametrize(("dt", "kept"), [(0.499, 5), (0.5, 0)])
def test_at_the_start_a_joint_may_take_up_its_weight_without_moving(dt, kept):
    loads = observed(estimate(blend_time=0.3), dt, effort=[5, 0])
    assert kept_of(loads)[0] == pytest.approx(kept, abs=1e-4)


@pytest.mark.parametrize(("effort", "kept"), [(9, 9), (9.001, 0), (-9, -9), (-9.001, 0)])
def test_over_90_percent_of_the_limit_a_standing_joint_is_stalled_even_at_the_start(effort, kept):
    assert kept_of(observed(estimate(blend_time=60), 8.0, [effort, 0]))[0] == kept


@pytest.mark.parametrize(("effort", "kept"), [(3.49, 3.49), (3.51, 1), (-3.49, -3.49), (-3.51, -1)])
def test_motion_explains_twice_kp_of_effort_and_the_pose_explains_the_limit_over_a_radian(effort, kept):
    # 0.1 rad explains 2 N·m, and the slack is 1.5. Of a push, 0.1·10 N·m may be weight.
    loads = observed(estimate(), 8.0, [effort, 0], position=[math.copysign(0.1 + PLAY, effort), 0])
    assert kept_of(loads)[0] == pytest.approx(kept)


def test_a_slides_weight_may_change_by_its_limit_over_a_tenth_of_a_metre():
    loads = observed(estimate(joints=("hip", "slide")), 8.0, [0, 50], position=[0, 0.01 + PLAY / 10])
    assert loads.effort_to_hold(blocked=True) == pytest.approx([0, 10])


@pytest.mark.parametrize(("effort", "kept"), [(7.99, 7.99), (8.01, 0)])
def test_a_stiff_joint_may_gain_the_effort_that_its_play_hides(effort, kept):
    loads = estimate(policy={"kp": 1000})  # 2·1000 N·m/rad over a play of 0.002 rad either way
    assert kept_of(observed(loads, 8.0, [effort, 0]))[0] == kept


@pytest.mark.parametrize("side", [1, -1])
def test_a_load_that_pushes_the_joint_back_is_a_weight(side):
    # 0.1·10 N·m by the pose, and 0.1·2·10 by giving way.
    loads = observed(estimate(-4 * side), 8.0, [-0.25 * side, -4 * side], [-side * (0.1 + PLAY), 0])
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(-side)


def test_giving_way_is_averaged_over_150_ms_as_the_effort_is():
    loads = observed(estimate(), 0.15, [8, 0], position=[-0.01 - PLAY, 0])
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(0.1 + 0.2 * ONE_TIME_CONSTANT)
    observed(loads, 0.15, [8, 0], position=[-0.01 - PLAY, 0])
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(
        0.1 + 0.2 * ONE_TIME_CONSTANT * (1 + 1 / math.e)
    )


def test_a_joint_that_moves_is_not_stalled_unless_an_interlock_says_so():
    loads = observed(estimate(), 8.0, [9.5, 0], position=[0.2 + PLAY, 0])
    assert kept_of(loads)[0] == 9.5
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(2)


@pytest.mark.parametrize(("knee", "kept"), [(1, 1), (past(1), 0), (-1, -1), (past(-1), 0)])
def test_one_stalled_joint_relieves_each_other_one_that_is_off_by_over_5_percent(knee, kept):
    assert kept_of(observed(estimate(), 8.0, [5, knee])).tolist() == [0, kept]


def test_a_grip_keeps_its_effort_and_relieves_no_other_joint():
    gripping = {"safe_state": {**HOLD, "grip": ["knee"]}}
    assert kept_of(observed(estimate(**gripping), 8.0, [1, 19])).tolist() == [1, 19]
    assert observed(estimate(**gripping), 8.0, [1, 19]).effort_to_hold(blocked=True).tolist() == [0, 19]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("joints", "scale"), [(("hip", "knee"), 1), (("hip", "slide"), 0.1)])
def test_another_joints_motion_may_change_a_joints_weight_by_its_limit_over_a_radian(joints, scale, side):
    position = [0, scale * (0.125 + PLAY)]  # explains 1.25 N·m at the hip, and the slack is 1.5
    assert not observed(estimate(side, joints=joints), 8.0, [3.74 * side, side], position).blocked
    loads = observed(estimate(side, joints=joints), 8.0, [3.76 * side, side], position)
    assert kept_of(loads) == pytest.approx([2.25 * side, side])


@pytest.mark.parametrize(
    ("settings", "weight"),
    [({}, 1.25), ({"joints": ("hip", "slide"), "envelopes": {"powered": {"effort": [10, 50]}}}, 6.25)],
    ids=["the hip's 10 N·m", "a slide's 50 N over 0.1 m"],
)
def test_the_weaker_of_two_motors_bounds_the_weight_that_couples_them(settings, weight):
    loads = observed(estimate(**settings), 8.0, [0, 15], position=[0.125 + PLAY, 0])
    assert loads.effort_to_hold(blocked=True) == pytest.approx([0, weight])


def test_another_joints_motion_explains_no_push_that_was_there_before():
    loads = observed(estimate(), 8.0, [5, 0])
    assert kept_of(observed(loads, 8.0, [5, 0], position=[0, -0.5])).tolist() == [0, 0]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("back", "kept"), [(0.124, 1.25 + 1.24), (0.126, 1.25 + 1.26 + 2.52)])
def test_a_rebound_by_less_than_the_joint_had_advanced_into_an_obstacle_is_no_weight(back, kept, side):
    loads = observed(estimate(), 8.0, [8 * side, 0], [side * (0.125 + PLAY), 0])
    observed(loads, 8.0, [8 * side, 0], [side * (0.125 - back - PLAY), 0])
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(kept * side)


@pytest.mark.parametrize(("effort", "kept"), [(0.5, 0.5 + 0.3), (past(0.5), 0.5 + 0.1)])
def test_an_advance_counts_only_once_the_effort_is_5_percent_from_the_weight(effort, kept):
    loads = observed(estimate(), 8.0, [effort, 0], [0.125 + PLAY, 0])
    observed(loads, 8.0, [8, 0], [0.115 - PLAY, 0])
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(kept)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("velocity", "gained"), [(0.75, 0.5), (0.125, 0), (-0.5, -0.5)])
def test_the_speed_gained_is_that_over_the_average_and_never_more_than_the_joint_has(velocity, gained, side):
    loads = observed(estimate(), 8.0, position=side * (2 + PLAY))  # 0.25 rad/s
    assert loads.speed_gained(np.full(2, side * velocity)) == pytest.approx([side * gained] * 2)


def test_a_joint_that_goes_the_way_of_its_effort_is_not_giving_way():
    loads = observed(estimate(), 8.0, [8, 0], [-0.1 - PLAY, 0])  # a weight of 3 N·m
    observed(loads, 8.0, [8, 0], [-0.09 + PLAY, 0])
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(3.1)


def test_a_small_load_that_pushes_the_joint_back_is_a_weight_too():
    loads = observed(estimate(), 8.0, [0.5, 0], [-0.01 - PLAY, 0])
    observed(loads, 8.0, [8, 0], [-0.01 - PLAY, 0])
    assert loads.effort_to_hold(blocked=True)[0] == pytest.approx(0.3)


def test_the_relief_is_measured_from_the_weight():
    assert observed(estimate(2), 8.0, [2.5, 3.5]).effort_to_hold(blocked=True).tolist() == [2.5, 2]
