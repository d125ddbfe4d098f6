"""The one rule for the safe state. A hold has kp 8, so a load of 2 N·m sets the target off by 0.25 rad."""

import numpy as np
import pytest
from support.two_link_robot import (
    DAMP,
    HOLD,
    INF,
    NAN,
    ON_WHEELS,
    PATIENT,
    SAFETY,
    command_of,
    driver_of,
    limits_of,
    near,
    past,
    readings_of,
)

from sim2real_ros.safety.safe_state import SafeState

LOST = readings_of(NAN, NAN)
ZERO = np.zeros(2)
BOTH = np.array([True, True])
SLIDING = {"joints": ("hip", "slide")}


def begun(position=0.0, **settings):
    safe = SafeState(limits_of(**{"timeouts": PATIENT, **settings}))
    safe.begin(-8.0, ZERO + position, ZERO)
    return safe


def reporting(**settings):
    """The motors have reported the effort that they were asked for."""
    safe = begun(**settings)
    safe.observe(-7.0, command_of(effort=5), readings_of(effort=5))
    return safe


def holding(load=2.0, bias=0.0, **settings):
    """Stopped at zero, at time 1. The motors reported `bias` more than they were asked for."""
    safe = reporting(**settings)
    safe.observe(0.0, command_of(), readings_of(effort=bias))
    safe.stop_here(1.0, readings_of(), ZERO + load)
    return safe


def target(safe, now, *readings, lowering=None, **named):
    return safe.command(now, readings_of(*readings, **named), lowering)[0]


def watched(safe, now, *readings):
    """The target, once these readings have stood for a quarter of a second from `now`."""
    return [target(safe, now + seconds, *readings) for seconds in (0, 0.125, 0.25)][-1]


def test_a_hold_keeps_its_load_where_the_robot_stopped():
    safe = begun()
    load = np.array([2.0, -4.0])
    safe.stop_here(1.0, readings_of(0.5), load)
    load[:] = 0  # the caller's buffer is used again
    assert safe.load.tolist() == [2, -4]
    assert safe.wanted == near([0.75, 0], kp=8, kd=0.5)
    assert safe.command(60.0, readings_of(0.5)) == near([0.75, 0], kp=8, kd=0.5)


def test_a_robot_that_damps_gets_no_spring_and_no_load():
    safe = begun(safe_state=DAMP)
    safe.observe(0.0, command_of(effort=2), readings_of(0.5))
    assert safe.loads.mean.tolist() == [0, 0]
    safe.stop_here(1.0, readings_of(0.5), ZERO + 2)
    assert safe.command(60.0, readings_of(-0.5, effort=0)) == near(0.5, kp=0, kd=0.5)


def test_a_wheel_that_damps_beside_a_held_joint_keeps_no_load():
    safe = holding(**ON_WHEELS)
    assert safe.load.tolist() == [2, 0]
    assert safe.command(2.0, readings_of()) == near([0.25, 0], kp=[8, 0], kd=0.5)


@pytest.mark.parametrize("side", [1, -1])
def test_the_gains_give_way_to_keep_the_effort_limit(side):
    safe = holding(load=0)
    assert (safe.command(1.0, readings_of(1.25 * side)) == command_of(kp=8, kd=0.5)).all()
    command = safe.command(1.0, readings_of(1.5 * side, 8 * side))  # 8·1.5 + 0.5·8 = 16 N·m
    assert command == near(kp=[5, 8], kd=[0.3125, 0.5])
    assert command[3, 0] < 5


@pytest.mark.filterwarnings("error")
def test_a_joint_whose_state_is_unknown_keeps_its_gains_and_its_target():
    assert holding().command(60.0, LOST) == near(0.25, kp=8, kd=0.5)
    assert holding().command(60.0, readings_of()) == near(0.25, kp=8, kd=0.5)


def test_the_load_is_learnt_from_the_whole_pd_law_up_to_the_effort_limit():
    safe = begun()
    safe.observe(0.0, command_of(0.5, 2, 1), readings_of(0.25, 1))  # 2.5 + 1 + 1
    assert safe.loads.mean.tolist() == [4.5, 4.5]
    safe.observe(8.0, command_of([3, -3]), readings_of(0.25))
    assert safe.loads.mean.tolist() == [10, -20]
    safe.observe(16.0, command_of(), readings_of([0.25, NAN]))
    assert safe.loads.mean.tolist() == [10, -20]


@pytest.mark.parametrize("unknown", [NAN, INF])
@pytest.mark.parametrize("safe_state", [HOLD, DAMP])
def test_a_joint_whose_position_is_unknown_stops_where_it_was_last_seen(safe_state, unknown):
    safe = begun(0.125, safe_state=safe_state)
    safe.stop_here(0.0, LOST, ZERO)
    assert safe.wanted[0].tolist() == [0.125, 0.125]
    safe.observe(0.0, command_of(1), readings_of(0.25))
    safe.observe(0.5, command_of(1), LOST)
    safe.stop_here(1.0, readings_of([unknown, 0.5]), ZERO)
    assert safe.wanted[0].tolist() == [0.25, 0.5]


@pytest.mark.parametrize(
    ("position", "kp", "anchor"),
    [(0.5, 0.5, 0.625), (0.5, 0, 0.5), (0.125, 10, 0.125)],
    ids=["moving", "with no spring", "still"],
)
def test_a_joint_that_was_moving_when_its_state_was_lost_has_gone_as_far_as_its_target(position, kp, anchor):
    safe = begun()
    safe.observe(0.0, command_of(0.75, kp=kp), readings_of(position))
    safe.observe(0.05, command_of(0.875, kp=kp), LOST)
    safe.stop_here(0.1, LOST, ZERO)
    assert safe.wanted[0].tolist() == [anchor, anchor]
    safe.observe(0.2, command_of(0.875, kp=kp), readings_of(1))
    safe.stop_here(0.3, LOST, ZERO)
    assert safe.wanted[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("now", "position", "anchor"),
    [(2.99, 0.5, 0.5), (2.99, 0.02, 0), (3.0, 0.5, 0)],
    ids=["wrong", "right", "late"],
)
def test_a_guessed_anchor_is_put_right_by_the_first_state_within_two_seconds(now, position, anchor):
    safe = begun()
    safe.stop_here(1.0, readings_of([NAN, 0]), ZERO)
    assert target(safe, 1.5, NAN, NAN).tolist() == [0, 0]
    assert target(safe, now, position, 1).tolist() == [anchor, 0]
    assert target(safe, now, 1, 1).tolist() == [anchor, 0]


def test_the_span_takes_in_the_target_and_the_anchor_with_its_tolerance():
    least, most = holding([2, -2], **SLIDING).span()
    assert (least.tolist(), most.tolist()) == ([-0.02, -0.25], [0.25, pytest.approx(0.002)])


@pytest.mark.parametrize(("effort", "anchor"), [(7, 0), (4.21, 0), (4.19, -0.5), (0, -0.5), (-7, -0.5)])
def test_the_anchor_follows_a_joint_that_moves_without_30_percent_of_the_springs_resistance(effort, anchor):
    # The spring pulls with 4 N·m, on top of a load of 2 and a bias of 1.
    assert target(holding(bias=1), 3.0, [-0.5, 0], 1, effort).tolist() == [anchor + 0.25, 0.25]


@pytest.mark.parametrize("unknown", [NAN, INF])
@pytest.mark.parametrize(("position", "anchor"), [(-1, 0), (-1.001, -1.001), (1.5, 0), (1.501, 1.501)])
def test_with_no_effort_reported_only_a_joint_pulled_past_its_effort_limit_was_moved(
    position, anchor, unknown
):
    safe = holding(bias=unknown)
    assert target(safe, 3.0, [position, 0], 1, [unknown, 2]) == pytest.approx([anchor + 0.25, 0.25])


@pytest.mark.parametrize(("settings", "edge"), [({}, 0.02), ({}, -0.02), (SLIDING, 0.02 * 0.1)])
def test_a_joint_within_20_mrad_or_2_mm_of_its_anchor_has_not_been_moved(settings, edge):
    assert target(holding(0, **settings), 3.0, [0, edge], 1, 20 * np.sign(edge))[1] == 0
    assert target(holding(0, **settings), 3.0, [0, past(edge)], 1, 20 * np.sign(edge))[1] == past(edge)


def test_a_joint_that_is_still_braking_is_pulled_back_for_up_to_two_seconds():
    safe = holding(0)
    assert target(safe, 2.999, 0.5, 1, 0).tolist() == [0, 0]
    assert target(safe, 3.0, 0.5, 1, 0).tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("settings", "speed"), [({}, 0.02), ({}, -0.02), (SLIDING, 0.02 * 0.1)])
def test_a_joint_has_braked_once_it_has_been_still_for_a_fifth_of_a_second(settings, speed):
    safe = reporting(**settings)
    safe.stop_here(-0.125, readings_of(), ZERO)
    target(safe, 0.0, 0, [1, speed], 0)
    assert target(safe, 0.199, 0.25, [1, 0.99 * speed], 9).tolist() == [0, 0]
    assert target(safe, 0.2, 0, [1, 0.99 * speed], 0).tolist() == [0, 0]
    assert target(safe, 0.301, 0.25, 1, 9).tolist() == [0, 0.25]


def test_a_position_that_is_wrong_for_a_tenth_of_a_second_moves_no_anchor():
    safe = holding(0)
    safe.stop_here(-8.0, readings_of(), ZERO)
    for now, position, anchor in ((0.0, 0, 0), (0.1, 0.5, 0), (past(0.1), 0.5, 0.5)):
        assert target(safe, now, [position, 0], 1, 0).tolist() == [anchor, 0]
    assert target(safe, 0.125, [0.5, 0], 1, 0).tolist() == [0.5, 0]
    assert target(safe, 0.13, [0.75, 0], 1, 0).tolist() == [
        0.75,
        0,
    ]  # once it is moved, it is followed at once


def test_a_robot_is_not_anchored_on_a_wrong_position_as_it_comes_to_rest():
    safe = holding()
    target(safe, 1.125, 0, 0, 2)
    target(safe, 1.2, [0.5, 0], 0, 2)
    target(safe, 1.21, [0.5, 0], 0, 2)
    assert safe.load.tolist() == [2, 2]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("reported", "followed"),
    [
        ([0, 0], [False, False]),
        ([2, 2], [False, False]),  # half of what was asked, as amperes may be
        ([2.01, 2.01], [True, True]),
        ([0, 6.1], [False, True]),
        ([0, 5.9], [False, False]),  # in shares of the limits, the two give under half
        ([INF, 6.1], [False, True]),
    ],
)
@pytest.mark.parametrize("seen", ["in the run", "at the stop"])
def test_a_motor_that_reports_half_of_its_effort_or_less_is_not_taken_to_be_off(
    seen, reported, followed, side
):
    safe = begun()
    readings = readings_of(effort=side * np.array(reported))
    if seen == "in the run":
        safe.observe(-7.0, command_of(effort=4 * side), readings)
        safe.observe(0.0, command_of(), readings_of(effort=0))
        safe.stop_here(1.0, readings_of(), ZERO)
    else:
        safe.stop_here(1.0, readings, ZERO + 4 * side)
    before = safe.wanted[0]
    assert (target(safe, 3.0, -0.5 * side, 1, 0) != before).tolist() == followed


@pytest.mark.parametrize(
    ("reported", "carries"), [(4, True), (5.1, True), (5.3, False), (NAN, False), (0, False)]
)
def test_our_command_is_known_to_carry_the_weight_only_if_the_motors_report_what_it_asks(reported, carries):
    safe = begun()
    safe.observe(0.0, command_of(effort=4), readings_of(effort=reported))
    assert safe.carries_the_weight == carries


def test_each_stop_brakes_anew_and_forgets_that_the_robot_was_moved():
    safe = holding(0)
    target(safe, 3.0, 0.5, 1, 0)
    safe.stop_here(4.0, readings_of(), ZERO)
    assert target(safe, 4.125, 0.5, 0, 0).tolist() == [0, 0]
    assert watched(safe, 5.0, 0.01, 0, 0).tolist() == [0, 0]


def moved(safe, effort):
    """Something else takes the hip to 0.5, and the robot comes to rest with this effort. Returns the target."""
    target(safe, 3.0, [0.5, 0], 1, 20)
    return watched(safe, 4.0, [0.51, 0.01], 0, effort)


def test_a_robot_that_was_moved_is_weighed_once_when_all_of_it_has_come_to_rest():
    safe = holding(bias=0.5)
    watched(safe, 1.0, 0, 0, 2.5)
    assert target(safe, 3.0, [0.5, 0], 1, 2.5).tolist() == [0.75, 0.25]
    assert watched(safe, 4.0, [0.51, 0.01], [0, 1], 4.5).tolist() == [0.75, 0.25]
    assert watched(safe, 5.0, [0.51, NAN], 0, 4.5).tolist() == [0.75, 0.25]
    assert watched(safe, 6.0, [0.51, 0.01], 0, [4.5, NAN]).tolist() == [1.01, 0.26]
    assert watched(safe, 7.0, [0.5, 0], 0, 1).tolist() == [1.01, 0.26]


def test_a_weight_that_the_motors_report_is_never_taken_past_the_effort_limit():
    safe = holding()
    moved(safe, [1e6, -1e6])
    assert safe.load.tolist() == [10, -20]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("bias", "load"), [([0.49, 0.2], [3.51, 3.8]), ([0.51, 0.2], [1, 2])])
def test_the_weight_is_not_ours_to_carry_if_the_motors_reported_30_percent_more_than_the_load(
    bias, load, side
):
    # In shares of each limit, the load is 0.1 + 0.1.
    safe = holding(side * np.array([1, 2]), side * np.array(bias))
    moved(safe, 4 * side)
    assert safe.load == pytest.approx(side * np.array(load))


def test_a_robot_that_had_no_load_is_given_none():
    safe = holding(0)
    assert moved(safe, 4).tolist() == [0.51, 0.01]


def test_hardware_that_carries_itself_reports_another_bias_in_its_new_pose():
    safe = holding(bias=5)
    moved(safe, [9, NAN])
    assert safe.load.tolist() == [2, 2]
    pushed = readings_of([0.51 - 0.5, 0.01 - 0.5], 0, [6 + 7, 6])  # the biases are 9 − 2, and unknown
    assert safe.load_in_force(pushed) == pytest.approx([6, 6])


@pytest.mark.parametrize(
    ("settings", "load"),
    [
        ({"driver": driver_of(hip="position", knee="effort")}, [0, 2]),
        (
            {"driver": driver_of(hip="position", knee="position"), "safe_state": {**HOLD, "grip": ["knee"]}},
            [0, 2],
        ),
    ],
    ids=["a servo", "a grip"],
)
def test_a_servo_that_carries_itself_is_left_where_it_was_put_unless_it_grips(settings, load):
    safe = holding(bias=5, **settings)
    assert target(safe, 2.0, 0, 0, 7).tolist() == [0.25, 0.25]
    moved(safe, 9)
    assert safe.load.tolist() == load


def test_before_any_stop_no_load_is_in_force():
    assert begun().load_in_force(readings_of(0.01, 0, -0.08)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("position", "effort", "load"),
    [
        (-0.25, 5, [4, 2]),
        (-0.25, 5.49, [4, 2]),
        (-0.25, 4.51, [4, 2]),
        (-0.25, 5.5, [0, 0]),  # 5% of the limit from what the hold asks: it may be on its brakes
        (-0.25, 4.5, [0, 0]),
        (-0.25, NAN, [0, 0]),
        (-0.02, NAN, [2.16, 2]),
        (0.02, 0, [1.84, 2]),
        (past(0.02), 0, [0, 0]),
    ],
)
def test_a_hold_is_in_force_while_each_joint_is_in_place_or_reports_what_is_asked(position, effort, load):
    assert holding(bias=1).load_in_force(readings_of([position, 0], 0, [effort, 0])) == pytest.approx(load)


def test_a_robot_that_is_being_moved_is_not_in_place():
    safe = holding()
    target(safe, 3.0, [0.5, 0], 1, 2)
    assert safe.load_in_force(readings_of([0.5, 0])).tolist() == [0, 0]


def test_a_wheel_that_has_rolled_on_does_not_make_a_held_joint_drop_its_load():
    safe = holding(**ON_WHEELS)
    rolling = readings_of([0, 3], [0, 1], [NAN, 9])
    safe.command(3.0, rolling)
    assert safe.load_in_force(rolling).tolist() == [2, 0]


def test_a_motor_that_reported_no_effort_is_taken_to_have_no_bias():
    assert holding(bias=NAN).load_in_force(readings_of(-0.25, 0, 4)).tolist() == [4, 4]


@pytest.mark.parametrize(
    ("measured_at", "mean"), [(-8.5, 0), (-8.0, 0), (NAN, 0), (-7.875, 1.912), (-7.874, 0)]
)
def test_a_reading_that_is_not_new_or_that_follows_a_gap_says_nothing_of_the_load(measured_at, mean):
    safe = begun(timeouts=SAFETY["timeouts"])
    safe.observe(measured_at, command_of(effort=2), readings_of())
    assert safe.loads.mean == pytest.approx([mean, mean], abs=1e-3)  # 2·(1 − exp(−0.125/0.04))


def test_a_reading_after_a_gap_still_says_where_the_robot_is():
    safe = begun(timeouts=SAFETY["timeouts"])
    safe.observe(0.0, command_of(effort=2), readings_of(0.5))
    safe.stop_here(0.0, LOST, ZERO)
    assert safe.wanted[0].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("effort", "anchor"), [(6.49, 0), (5.51, 0), (6.5, -0.5), (5.5, -0.5)])
def test_a_motor_that_reports_what_is_asked_is_ours_whatever_its_bias_was(effort, anchor):
    assert target(holding(bias=5), 3.0, [-0.5, 0], [0, 1], effort).tolist() == [anchor + 0.25, 0.25]


def test_a_robot_that_comes_to_rest_in_our_hold_is_anchored_there_once_and_keeps_its_target():
    safe = holding(bias=0.5)
    assert target(safe, 1.125, -0.125, 0, [4, NAN]).tolist() == [0.25, 0.25]
    assert safe.load.tolist() == [2, 2]
    assert target(safe, 1.25, -0.125, 0, [4, NAN]).tolist() == [0.25, 0.25]
    assert watched(safe, 2.0, -0.25, 0, [5, NAN]).tolist() == [0.25, 0.25]
    assert safe.load.tolist() == [3, 3]
    assert safe.load_in_force(readings_of(-0.25, 0, [5, 4.9])).tolist() == [4, 4]  # the biases are 1 and 0
    assert safe.load_in_force(readings_of(-0.25, 0, [5, 3.1])).tolist() == [4, 4]
    safe.stop_here(3.0, readings_of(), ZERO)
    watched(safe, 4.0, -0.125)
    assert safe.load.tolist() == [1, 1]


@pytest.mark.parametrize(("now", "load"), [(0.2, 1), (past(0.2), 0)])
def test_a_robot_is_not_taken_to_have_been_still_while_nobody_watched(now, load):
    safe = begun()
    safe.stop_here(0.0, readings_of(), ZERO)
    target(safe, now, -0.125)
    assert safe.load.tolist() == [load, load]


def test_a_robot_that_another_guard_has_is_weighed_where_that_one_leaves_it():
    safe = reporting()
    safe.stop_here(1.0, readings_of(), ZERO + 2, moved_by_others=True)
    assert watched(safe, 2.0, 0.01, 0, 4).tolist() == [0.51, 0.51]


def test_the_bias_is_averaged_over_150_ms_and_time_that_goes_back_adds_nothing():
    safe = begun()
    for now, effort in ((0.0, 2), (0.075, 6), (0.0, 100)):
        safe.observe(now, command_of(effort=1), readings_of(effort=effort + 1))
    safe.stop_here(1.0, readings_of(), ZERO)
    pushed = [
        safe.load_in_force(readings_of(-0.25, 0, 2 + 4 + error))[0] for error in (-0.51, -0.49, 0.49, 0.51)
    ]
    assert pushed == [0, 2, 2, 0]


@pytest.mark.parametrize("side", [1, -1])
def test_a_joint_that_is_lowering_has_its_target_walked_to_it_at_a_tenth_of_a_radian_a_second(side):
    safe = holding(2 * side)
    hip = np.array([True, False])
    assert target(safe, 1.5, lowering=hip) == pytest.approx([0.2 * side, 0.25 * side])
    assert target(safe, 2.5, lowering=hip) == pytest.approx([0.1 * side, 0.25 * side])
    assert target(safe, 2.0, lowering=hip) == pytest.approx([0.1 * side, 0.25 * side])
    assert target(safe, 9.0, 0.01, lowering=hip) == pytest.approx([0.01, 0.25 * side])


def test_a_slide_is_lowered_at_a_centimetre_a_second():
    assert target(holding(**SLIDING), 2.0, lowering=BOTH) == pytest.approx([0.15, 0.24])


def test_a_grip_and_a_joint_whose_position_is_unknown_are_not_lowered():
    safe = holding(safe_state={**HOLD, "grip": ["knee"]})
    assert target(safe, 2.0, [NAN, 0], lowering=BOTH).tolist() == [0.25, 0.25]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("bias", "position", "followed"), [(5, 0.269, False), (5, 0.271, True), (5, -0.021, True), (0, 0.1, True)]
)
def test_hardware_that_carries_itself_is_not_followed_on_its_way_to_our_own_target(
    bias, position, followed, side
):
    safe = holding(2 * side, bias)
    wild = -20 * side if position < 0 else 20 * side  # no resistance
    assert (target(safe, 3.0, [position * side, 0], 1, wild)[0] != 0.25 * side) == followed


@pytest.mark.parametrize(("bias", "effort", "load"), [(5, 7, 0), (0, 2, 2), (5, NAN, 2)])
def test_a_servo_that_carries_itself_arms_with_no_load(bias, effort, load):
    safe = holding(bias=bias, driver=driver_of(hip="position", knee="effort"))
    assert safe.load_in_force(readings_of(effort=effort)).tolist() == [load, 2]


def test_a_robot_that_was_moved_is_weighed_by_the_mean_report_since_its_last_joint_stopped():
    safe = holding()
    target(safe, 3.0, [0.5, 0], 1, 20)
    target(safe, 3.125, [0.5, 0], [0, 1], 20)
    for now, effort in ((3.1875, [2, NAN]), (3.15625, [9, NAN]), (3.25, [6, 8]), (3.375, [1, 2])):
        target(safe, now, [0.5, 0], 0, effort)
    # The hip: 2 + ¾·(6 − 2) = 5, then halfway to 1. Time that goes back adds nothing.
    assert safe.load.tolist() == [3, 5]


@pytest.mark.parametrize(("asked", "followed"), [(0.019, True), (0.021, False)])
def test_a_motor_that_was_asked_for_next_to_nothing_is_trusted_with_the_others(asked, followed):
    safe = begun()
    safe.stop_here(1.0, readings_of(effort=[0, 4]), np.array([asked, 4]))
    assert (target(safe, 3.0, [-0.5, 0], 1, 0)[0] < -0.4) == followed


def test_one_odd_reading_long_after_the_stop_does_not_move_the_anchor():
    safe = holding()
    target(safe, 4.0, 0, 0, 2)
    assert target(safe, 4.0625, [1, 0], 1, 20).tolist() == [0.25, 0.25]
    assert target(safe, 4.125, [1, 0], 1, 20).tolist() == [1.25, 0.25]


def test_the_way_to_our_own_target_is_measured_from_the_anchor():
    safe = reporting()
    safe.observe(0.0, command_of(), readings_of(effort=5))
    safe.stop_here(1.0, readings_of(0.5), ZERO + 2)
    assert target(safe, 3.0, [0.7, 0.5], 1, 20).tolist() == [0.75, 0.75]


def test_a_new_run_must_show_anew_that_the_motors_carry_the_weight():
    safe = begun()
    safe.observe(-7.0, command_of(effort=[5, 0]), readings_of(effort=[5, 0]))
    assert safe.carries_the_weight
    safe.begin(0.0, ZERO, ZERO + 5)
    assert not safe.carries_the_weight
