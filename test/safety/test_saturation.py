"""Each limit of the saturation function, on one joint, by hand. See `envelope_of` for its bounds."""

import numpy as np
import pytest
from support.two_link_robot import INF, NAN, command_of, envelope_of, past

from sim2real_ros.safety.saturation import Limit, saturate, stopping_distance

POSITION, VELOCITY, EFFORT, SLEW, GAIN, BRAKE, NON_FINITE = Limit


def saturated(request, q=0.0, dq=0.0, previous=0.0, dt=8.0, load=None, **bounds):
    """The five rows and the flags. With the default `dt`, slew is no limit."""
    state = (np.array([float(value)]) for value in (q, dq, previous))
    loads = None if load is None else np.array([float(load)])
    command, flags = saturate(command_of(*request, joints=1), *state, dt, envelope_of(**bounds), loads)
    return [*command[:, 0].tolist(), flags[0]]


def near(*values):
    return pytest.approx([float(value) for value in values], abs=1e-7)


def test_logs_store_the_limits_by_these_bits():
    assert list(Limit) == [1, 2, 4, 8, 16, 32, 64]


@pytest.mark.parametrize(
    ("row", "edge", "limit"),
    [
        (0, 2, POSITION),
        (0, -1, POSITION),
        (1, 4, VELOCITY),
        (1, -4, VELOCITY),
        (2, 10, EFFORT),
        (2, -10, EFFORT),
        (3, 10, GAIN),
        (3, -0.0, GAIN),
        (4, 1, GAIN),
        (4, -0.0, GAIN),
    ],
)
def test_a_value_on_its_bound_passes_and_the_next_number_is_clamped(row, edge, limit):
    request = [0, 0, 0, 0.5, 0.5]
    request[row] = edge
    expected = list(request)
    assert saturated(request) == [*expected, 0]
    request[row] = past(edge)
    assert saturated(request) == [*expected, limit]


def test_the_feedforward_is_bounded_even_where_the_spring_cancels_it():
    assert saturated([-0.5, 0, 12, 10, 1]) == [-0.5, 0, 10, 10, 1, EFFORT]
    assert saturated([0.5, 0, -12, 10, 1]) == [0.5, 0, -10, 10, 1, EFFORT]


@pytest.mark.parametrize(("target", "applied", "flags"), [(1, 1, 0), (1.1, 1, SLEW), (-0.5, 0, SLEW)])
def test_a_target_moves_no_faster_than_the_slew(target, applied, flags):
    assert saturated([target], q=0.5, previous=0.5, dt=0.125) == [applied, 0, 0, 10, 1, flags]


@pytest.mark.parametrize("dt", [0, -1, NAN])
def test_a_target_stands_still_when_no_time_has_passed(dt):
    assert saturated([1], previous=0.5, dt=dt) == [0.5, 0, 0, 10, 1, SLEW]


def test_a_target_outside_the_range_is_walked_in_at_the_slew_wherever_the_request_lies():
    assert saturated([0], q=2, previous=3, dt=0.125) == [2.5, 0, 0, 10, 1, SLEW]
    assert saturated([4], q=2, previous=3, dt=0.125) == [2.5, 0, 0, 10, 1, POSITION | SLEW]
    assert saturated([-4, 0, 0, 1], q=-1, previous=-3, dt=0.125) == [-2.5, 0, 0, 1, 1, POSITION | SLEW]


def test_an_idle_target_is_bounded_but_not_flagged():
    assert saturated([5, 0, 0, 0, 1]) == [2, 0, 0, 0, 1, 0]
    assert saturated([5, 5, 0, 0, 1]) == [2, 4, 0, 0, 1, VELOCITY]


@pytest.mark.parametrize("side", [1, -1])
def test_the_effort_limit_bounds_the_whole_pd_law_by_moving_the_target(side):
    # 10·target + 1·(2 − 1) + 4 = 10
    state = {"dq": side, "lower": -2}
    assert saturated([0.5 * side, 2 * side, 4 * side], **state) == [0.5 * side, 2 * side, 4 * side, 10, 1, 0]
    assert saturated([side, 2 * side, 4 * side], **state) == near(
        0.5 * side, 2 * side, 4 * side, 10, 1, EFFORT
    )


def test_where_the_slew_holds_the_target_the_gains_give_way():
    # The target comes in to 1.5, which asks 15 + 1 + 4 = 20.
    assert saturated([2, 1, 4], previous=2, dt=0.125) == near(1.5, 1, 2, 5, 0.5, EFFORT)
    assert saturated([-2, -1, -4], previous=-2, dt=0.125, lower=-2) == near(-1.5, -1, -2, 5, 0.5, EFFORT)


def test_without_a_spring_the_damping_and_feedforward_give_way():
    assert saturated([0.25, 4, 8.5, 0, 1]) == near(0.25, 4, 6.8, 0, 0.8, EFFORT)


def test_a_joint_at_its_effort_limit_is_left_alone_beside_one_that_is_over():
    request = command_of([1, 1.5])
    rest = np.zeros(2)
    command, flags = saturate(request, rest, rest, rest, 8.0, envelope_of())
    assert (command[:, 0].tolist(), flags.tolist()) == ([1, 0, 0, 10, 1], [0, EFFORT])
    assert (request == command_of([1, 1.5])).all()


def test_the_stopping_distance_counts_latency_and_deceleration():
    assert stopping_distance(np.array([2.0, -4.0, 0.0]), envelope_of()).tolist() == [0.5, -1.5, 0]
    assert stopping_distance(np.array([2.0]), envelope_of(deceleration=INF)).tolist() == [0.25]


@pytest.mark.parametrize(("dq", "edge", "far"), [(2, 1.5, -1), (-2, -0.5, 2)])
def test_the_limit_ahead_of_a_moving_joint_comes_closer_by_its_stopping_distance(dq, edge, far):
    assert saturated([edge, dq, dq, 1], q=edge, dq=dq) == [edge, dq, dq, 1, 1, 0]
    assert saturated([past(edge), dq, dq, 1], q=edge, dq=dq) == [edge, dq, dq, 1, 1, BRAKE]
    assert saturated([far, 0, 0, 1], q=edge, dq=dq) == [far, 0, 0, 1, 1, 0]


@pytest.mark.parametrize(("dq", "edge"), [(2, 1.5), (-2, -0.5)])
def test_past_its_braking_point_a_joint_may_only_be_pushed_back(dq, edge):
    state = {"q": past(edge), "dq": dq}
    assert saturated([edge, dq, dq, 1, 0], **state) == [edge, 0, 0, 1, 0, BRAKE]
    assert saturated([edge, -dq, -dq, 0, 0], **state) == [edge, -dq, -dq, 0, 0, 0]
    assert saturated([edge, dq, dq, 0, 0], **state) == [edge, 0, 0, 0, 0.5, BRAKE]


@pytest.mark.parametrize(("q", "push"), [(2.1, 1), (-1.1, -1)])
def test_a_joint_at_rest_or_on_its_way_back_is_not_braked(q, push):
    for dq in (0, -push):
        assert saturated([0, push, push, 0, 0], q=q, dq=dq) == [0, push, push, 0, 0, 0]


def test_the_brake_works_at_any_speed_and_within_the_effort_limit():
    assert saturated([0, 0, 1, 0, 0], q=1.99, dq=0.5) == [0, 0, 0, 0, 0.5, BRAKE]
    assert saturated([0, -2, 0, 0, 0], q=1.9, dq=2, effort=1) == near(0, -2, 0, 0, 0.25, BRAKE)


@pytest.mark.parametrize(("dq", "target"), [(8, -1), (-8, 2)])
def test_a_joint_too_fast_to_stop_aims_for_the_far_end_of_its_range(dq, target):
    assert saturated([0, 0, 0, 1, 0], dq=dq) == [target, 0, 0, 1, 0, BRAKE]


def test_the_slew_beats_the_brake():
    assert saturated([2, 0, 0, 1, 0], q=1, dq=2, previous=2, dt=0.0625) == [1.75, 0, 0, 1, 0, BRAKE | SLEW]


def test_the_effort_limit_does_not_move_a_target_back_past_the_braking_point():
    # 10·(1.5 − 2) − 1·2 = −7, which is twice the limit.
    assert saturated([1.5], q=2, dq=2, effort=3.5) == near(1.5, 0, 0, 5, 0.5, EFFORT)


@pytest.mark.parametrize("bad", [NAN, INF, -INF])
@pytest.mark.parametrize("place", range(8))
def test_nothing_that_is_not_finite_passes_a_clamp(place, bad):
    values = [0.5, 1, 1, 10, 1, 0, 0, 0.25]
    values[place] = bad
    assert saturated(values[:5], *values[5:]) == [0 if place == 7 else 0.25, 0, 0, 0, 0, NON_FINITE]


def test_a_joint_that_goes_limp_still_brakes_for_its_limit():
    assert saturated([NAN], q=1.9, dq=2) == [0, 0, 0, 0, 0.5, NON_FINITE | BRAKE]


def test_a_joint_whose_state_is_unknown_is_not_taken_to_be_moving():
    assert saturated([0], q=NAN, dq=NAN, upper=0.125) == [0, 0, 0, 0, 0, NON_FINITE]


def test_only_the_joint_that_nears_its_limit_is_braked():
    position = np.array([1.9, 0])
    velocity = np.array([2.0, 2.0])
    command, flags = saturate(command_of(kp=0, kd=0), position, velocity, np.zeros(2), 8.0, envelope_of())
    assert (command[4].tolist(), flags.tolist()) == ([0.5, 0], [BRAKE, 0])


def test_a_target_that_the_effort_limit_moved_keeps_its_gains_exactly():
    assert saturated([1.7])[3:] == [10, 1, EFFORT]


def test_a_stopping_distance_or_an_effort_that_overflows_leaves_the_command_finite():
    assert np.isfinite(saturated([0], dq=1e200, lower=-INF, upper=INF)).all()
    assert saturated([0, 0, 0, 10, 10], q=1e308, dq=-1e308, kd=10)[2:5] == [0, 0, 0]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("q", "kd"), [(0, 1), (1.9, 0)], ids=["requested", "the brake's"])
def test_a_damping_too_small_to_be_represented_within_the_limit_is_dropped(side, q, kd):
    # The limit allows 8e-324, and the nearest number to that is 1e-323.
    bounds = {"effort": 8e-304, "lower": -1.8, "upper": 1.8, "deceleration": INF}
    state = {"q": side * (q or -3), "dq": side * 1e20}
    assert saturated([0, 0, 0, 0, kd], **state, **bounds)[4] == 0


@pytest.mark.parametrize(("q", "edge"), [(1.5, 3), (2, 2), (2.1, 2), (-0.5, -2), (-1, -1), (-1.1, -1)])
def test_a_free_target_may_pass_an_end_by_the_overreach_times_the_room_that_is_left(q, edge):
    assert saturated([edge, 0, 0, 1], q=q, overreach=2) == [edge, 0, 0, 1, 1, 0]
    assert saturated([past(edge), 0, 0, 1], q=q, overreach=2) == [edge, 0, 0, 1, 1, POSITION]


@pytest.mark.parametrize(("q", "dq", "edge"), [(1, 2, 1.75), (0, -2, -0.75), (1.75, 2, 1.5)])
def test_a_moving_joint_has_only_the_room_up_to_its_braking_point(q, dq, edge):
    assert saturated([past(edge), 0, 0, 1], q=q, dq=dq, overreach=0.5) == [edge, 0, 0, 1, 1, BRAKE]


def test_the_effort_limit_may_leave_a_free_target_past_the_range():
    assert saturated([4], q=1.5, overreach=5) == near(2.5, 0, 0, 10, 1, EFFORT)


def test_a_wheel_has_no_end_to_reach_over():
    assert saturated([9], q=9, lower=-INF, upper=INF) == [9, 0, 0, 10, 1, 0]


@pytest.mark.parametrize(
    ("load", "target", "applied", "flags"),
    [(-5, 2, 1.75, BRAKE), (-5, -1, -1, 0), (5, -1, -0.75, BRAKE), (5, 2, 2, 0)],
)
def test_the_end_that_a_load_pulls_toward_comes_closer_by_half_the_sag_at_full_kp(
    load, target, applied, flags
):
    assert saturated([target, 0, 0, 0.5], load=load) == [applied, 0, 0, 0.5, 1, flags]


@pytest.mark.parametrize(("side", "target", "edge"), [(1, 2, 1.5), (-1, -1, -0.5)])
def test_a_load_that_pulls_away_from_an_end_gives_no_more_room_to_brake(side, target, edge):
    assert saturated([target, 0, 0, 0.5], dq=2 * side, load=5 * side) == [edge, 0, 0, 0.5, 1, BRAKE]


@pytest.mark.parametrize(("side", "end"), [(1, 2), (-1, -1)])
@pytest.mark.parametrize(("past_end", "inside"), [(0, 0.75), (0.125, 0.875), (0.5, 1)])
def test_the_rest_of_the_sag_is_made_up_for_as_far_as_the_joint_would_pass_the_end(
    past_end, inside, side, end
):
    # The joint needs 0.5 rad to stop, and half the sag is 0.25.
    state = {"q": end + side * (past_end - 0.5), "dq": 2 * side}
    assert saturated([end, 0, 0, 0.5], **state, load=-5 * side)[0] == end - side * inside
    assert saturated([end, 0, 0, 0.5], **state, load=5 * side)[0] == end - side * 0.5
    assert saturated([1 - end, 0, 0, 0.5], **state, load=5 * side)[0] == 1 - end + side * 0.25


def test_a_stopping_point_that_overflows_leaves_a_loaded_wheels_target_finite():
    assert np.isfinite(saturated([0], q=1e308, dq=1e200, load=1, lower=-INF, upper=INF)).all()


@pytest.mark.parametrize(("load", "target"), [(8, 2), (-8, -1)])
def test_a_sag_longer_than_the_range_aims_for_its_far_end(load, target):
    assert saturated([0, 0, 0, 0.5], load=load, kp=1) == [target, 0, 0, 0.5, 1, BRAKE]


@pytest.mark.parametrize("target", [2, -1])
def test_an_idle_target_has_no_sag(target):
    assert saturated([target, 0, 0, 0], load=8)[0] == saturated([target, 0, 0, 0], load=-8)[0] == target


@pytest.mark.parametrize("load", [1, -1])
def test_a_spring_of_next_to_nothing_leaves_a_wheels_target_finite(load):
    assert saturated([0.5, 0, 0, 5e-324], load=load, lower=-INF, upper=INF) == [0.5, 0, 0, 5e-324, 1, 0]


@pytest.mark.parametrize(("side", "q"), [(1, 1.75), (-1, -0.75)])
def test_a_brake_goes_on_carrying_a_load_that_pulls_toward_the_end(side, q):
    state = {"q": q, "dq": 2 * side, "load": -1.5 * side}
    assert saturated([0, side, 0, 0, 0.5], **state) == [0, -3 * side, 0, 0, 0.5, BRAKE]
    assert saturated([0, side, side, 0, 0.5], **state) == [0, -3 * side, 0, 0, 0.5, BRAKE]
    assert saturated([0, 0, 0, 0, 0], **state) == [0, -3 * side, 0, 0, 0.5, BRAKE]
    assert saturated([0, 0, 0, 0, 0], brake_kd=0, **state) == [0, 0, -1.5 * side, 0, 0, BRAKE]
    assert saturated([0.5, side, side, 1, 0.5], **state) == [0.5, 0, 0, 1, 0.5, BRAKE]  # the spring has it


@pytest.mark.parametrize(("side", "q"), [(1, 1.75), (-1, -0.75)])
def test_a_brake_never_pushes_toward_the_end_for_a_load_that_pulls_away(side, q):
    state = {"q": q, "dq": 2 * side, "load": 1.5 * side}
    assert saturated([0, side, 0, 0, 0.5], **state) == [0, 0, 0, 0, 0.5, BRAKE]
    assert saturated([0, side, side, 0, 0.5], **state) == [0, 0, 0, 0, 0.5, BRAKE]


@pytest.mark.parametrize(("side", "q"), [(1, 2.1), (-1, -1.1)])
def test_a_brake_carries_a_load_only_within_the_velocity_and_effort_limits(side, q):
    assert saturated([0, 0, 0, 0, 0.5], q=q, load=-3 * side) == [0, -4 * side, -side, 0, 0.5, BRAKE]
    assert saturated([0, 0, 0, 0, 0], q=q, load=-12 * side) == near(0, -4 * side, -8 * side, 0, 0.5, BRAKE)
    moving = {"q": q, "dq": 8 * side, "load": -9 * side}  # the damping alone gives 4 N·m
    assert saturated([0, 0, 0, 0, 0.5], **moving)[1:] == near(-4 * side, -4 * side, 0, 0.5, BRAKE)
    moving[
        "dq"
    ] = -side  # and here it takes 0.5 N·m away, which the feedforward cannot make up past its limit
    stuck = saturated([0, 0, 0, 0, 0.5], **{**moving, "q": q + side, "load": -12 * side}, velocity=0.5)
    assert stuck[1:] == near(-0.5 * side, -10 * side, 0, 0.5, BRAKE)


@pytest.mark.parametrize(("side", "end"), [(1, 2), (-1, -1)])
def test_with_a_load_the_brake_stays_on_for_a_joint_that_stands_past_the_end(side, end):
    assert saturated([0, 0, 0, 0, 0], q=end, load=0) == [0, 0, 0, 0, 0, 0]
    assert saturated([0, 0, 0, 0, 0], q=past(end), load=0) == [0, 0, 0, 0, 0.5, BRAKE]
    assert saturated([0, -4 * side, 0, 0, 1], q=past(end), load=0, lower=-1, upper=2)[1] == -4 * side


@pytest.mark.parametrize(("side", "q"), [(1, 1.75), (-1, -0.75)])
def test_a_joint_with_no_spring_is_driven_no_faster_than_would_reach_its_end_in_two_latencies(side, q):
    """It has 0.25 rad of room and a latency of 0.125 s, so that is 1 rad/s, on top of what carries its load."""
    state = {"q": q, "load": -0.25 * side}
    assert saturated([0, 0.5 * side, 0, 0, 0.5], **state) == [0, 0.5 * side, 0, 0, 0.5, 0]
    assert saturated([0, 4 * side, 0, 0, 0.5], **state) == [0, 0.5 * side, 0, 0, 0.5, BRAKE]
    assert saturated([0, 0, 2 * side, 0, 1], **state) == [0, -1.25 * side, 2 * side, 0, 1, BRAKE]
    assert saturated([0, side, 2 * side, 0, 0], **state) == [0, side, 0.25 * side, 0, 0, BRAKE]
    assert saturated([0, 4 * side, 0, 0, 0.5], q=q) == [0, 4 * side, 0, 0, 0.5, 0]  # with no load given


@pytest.mark.parametrize(("side", "q"), [(1, 2.25), (-1, -1.25)])
def test_a_joint_that_is_on_its_way_back_from_past_an_end_is_driven_outward_by_no_more_than_its_load(side, q):
    eased = saturated([0, 4 * side, 0, 0, 0.5], q=q, dq=-2 * side, load=0.25 * side)
    assert eased == [0, 0.5 * side, 0, 0, 0.5, BRAKE]


def test_a_legs_feedforward_and_a_wheel_are_not_eased():
    assert saturated([0, 0, 8, 0, 0.5], q=1.75, load=0, kp=0) == [0, 0, 8, 0, 0.5, 0]
    assert saturated([0, 4, 0, 0, 0.5], q=1.75, load=0, kp=0) == [0, 1, 0, 0, 0.5, BRAKE]
    assert saturated([0, 0, 8, 0, 0], load=0, lower=-INF, upper=INF, brake_kd=0) == [0, 0, 8, 0, 0, 0]


@pytest.mark.parametrize(("side", "q"), [(1, 8), (-1, -8)])
def test_a_brake_whose_damping_is_at_the_effort_limit_is_left_as_it_is(side, q):
    braked = saturated([0, 0, 0, 0, 0], q=q, dq=-40 * side, load=-2 * side, deceleration=INF)
    assert braked[1:] == near(0, 0, 0, 0.25, BRAKE)


@pytest.mark.parametrize(("lower", "upper", "load"), [(0.5, 1, 2), (-1, -0.5, -2)])
def test_a_joint_whose_state_is_unknown_is_not_taken_to_be_past_an_end(lower, upper, load):
    limp = saturated([0], q=NAN, previous=lower, lower=lower, upper=upper, load=load)
    assert limp == [lower, 0, 0, 0, 0, NON_FINITE]


def test_a_joint_with_no_spring_is_eased_beside_one_that_has_a_spring():
    request = command_of(1.5, velocity=4, kp=[0, 1], kd=0.5)
    here = np.full(2, 1.75)
    command, flags = saturate(request, here, np.zeros(2), here, 8.0, envelope_of(), np.zeros(2))
    assert command[1].tolist() == [1, 4]  # 0.25 rad of room in two latencies of 0.125 s
    assert flags.tolist() == [BRAKE, 0]
