"""Frozen sensors, tracking error and oscillation."""

import numpy as np
import pytest
from support.two_link_robot import POWERED, TETHERED, command_of, faults, limits_of, past, said, state_of

from sim2real_ros.safety.motion_checks import FreezeWatch, MotionChecks
from sim2real_ros.safety.saturation import Limit

ALL_SOURCES = ("orientation", "linear_velocity", "voltage")


def frozen(driving, needs=ALL_SOURCES, **fields):
    """What has frozen, of a state that repeats itself from 1 s on."""
    watch = FreezeWatch(limits_of(needs=needs))
    state = state_of(**fields)
    assert watch.check(1.0, state, driving, POWERED) == watch.check(1.125, state, driving, POWERED) == []
    return [found.subject for found in watch.check(past(1.125), state, driving, POWERED)]


@pytest.mark.parametrize("driving", [None, command_of(0.5)])
def test_joints_that_repeat_themselves_are_frozen_only_if_they_say_that_they_move(driving):
    assert frozen(driving, velocity=[0, -0.001]) == []
    assert frozen(driving, velocity=[0, past(-0.001)]) == ["joints"]


def test_an_imu_is_frozen_if_it_reports_a_turn_while_driven_joints_move():
    moving = {"velocity": [0, past(0.5)], "angular_velocity": (0, 0, 0.01)}
    assert frozen(command_of(), **moving) == ["joints", "imu"]
    assert frozen(None, **moving) == frozen(command_of(), needs=(), **moving) == ["joints"]
    for calm in ({"velocity": [0, 0.5]}, {"angular_velocity": 0}):
        assert frozen(command_of(), **{**moving, **calm}) == ["joints"]


def test_odometry_is_frozen_if_it_reports_a_speed_and_goes_nowhere():
    assert frozen(None, linear_velocity=(0, -0.1, 0)) == []
    assert frozen(None, linear_velocity=(0, past(-0.1), 0)) == ["odometry"]


def test_odometry_that_only_judges_the_task_can_freeze_only_in_a_powered_run():
    limits = limits_of(task={"type": "velocity", "tolerance": 1})
    state = state_of(linear_velocity=(1, 0, 0))
    for mode, expected in ((TETHERED, []), (POWERED, ["frozen_state"])):
        watch = FreezeWatch(limits)
        watch.check(1.0, state, None, mode)
        assert faults(watch.check(2.0, state, None, mode)) == expected


def test_any_change_restarts_the_wait():
    watch = FreezeWatch(limits_of())
    state = state_of(velocity=[1, 0])
    watch.check(1.0, state, None, POWERED)
    state.position[1] = 1e-9
    assert watch.check(2.0, state, None, POWERED) == watch.check(2.125, state, None, POWERED) == []
    assert said(watch.check(2.25, state, None, POWERED)) == [
        "The joints data has not changed for 0.25 s, though the robot moves."
    ]


@pytest.mark.parametrize(
    ("target", "kp", "trips"), [(0.1, 10, False), (past(0.1), 0.5, True), (-0.2, 10, True), (1, 0, False)]
)
def test_joints_at_rest_are_frozen_if_they_ignore_a_moved_target_for_the_timeout(target, kp, trips):
    watch = FreezeWatch(limits_of())
    state = state_of()
    driving = command_of(kp=kp)
    assert [watch.check(now, state, driving, POWERED) for now in (0.0, 1.0, 60.0)] == [[], [], []]
    driving[0, 1] = target
    assert watch.check(60.125, state, driving, POWERED) == []  # however long they have stood
    assert faults(watch.check(past(60.125), state, driving, POWERED)) == ["frozen_state"] * trips


@pytest.mark.parametrize("between", ["moved", "stopped"])
def test_the_target_is_measured_from_where_it_stood_at_the_last_news(between):
    watch = FreezeWatch(limits_of())
    state = state_of()
    watch.check(0.0, state, command_of(), POWERED), watch.check(1.0, state, command_of(), POWERED)
    state.position[0] = 0.5 * (between == "moved")
    watch.check(2.0, state, command_of(0.5) if between == "moved" else None, POWERED)
    assert (
        watch.check(3.0, state, command_of(0.5), POWERED)
        == watch.check(4.0, state, command_of(0.5), POWERED)
        == []
    )


def tracked(checks, now, target, kp=0.5, flags=(0, 0)):
    return said(checks.check(now, state_of(position=0.25), command_of(target, kp=kp), np.array(flags)))


@pytest.fixture
def tracking():
    return MotionChecks(limits_of(tracking={"error": {"knee": 0.5}}), 1.0)


@pytest.mark.parametrize("side", [1, -1])
def test_a_joint_trips_once_it_has_been_off_its_target_for_the_duration(tracking, side):
    assert tracked(tracking, 2.0, 0.25 + side * 0.5) == tracked(tracking, 2.25, 0.25 + side * 0.501) == []
    assert tracked(tracking, past(2.25), 0.25 + side * 0.501) == [
        "knee has not followed its target for 0.25 s, and is 0.501 from it."
    ]


def test_a_joint_without_a_spring_has_no_target_to_track(tracking):
    assert tracked(tracking, 2.0, 1.0, kp=0) == []


def test_a_blocked_joint_trips_though_the_effort_limit_hides_its_error(tracking):
    assert tracked(tracking, 2.0, 0.5, flags=[Limit.SLEW | Limit.GAIN] * 2) == []
    assert tracked(tracking, 3.0, 0.5, flags=[Limit.EFFORT] * 2) == [
        "knee has not followed its target for 0.25 s, and is 0.250 from it."
    ]


def swing(speeds, period=1 / 16, **more):
    """The step at which the knee first trips, and the sentence."""
    limits = limits_of(oscillation={"velocity": 1, **more})
    checks = MotionChecks(limits, 0.0)
    state = state_of()
    for step, speed in enumerate(speeds):
        state.velocity[1] = speed
        if found := checks.check(1 + step * period, state, command_of(), np.zeros(2, dtype=int)):
            return step, *said(found)
    return None


def test_eight_reversals_in_half_a_second_are_eight_hertz():
    # The first swing is no reversal, and every second step is judged.
    sentence = "knee oscillates at 8 Hz, at or over the limit of 8 Hz."
    assert swing([1.5, -1.5] * 8) == swing([0, -1.5, 1.5] + [-1.5, 1.5] * 8) == (9, sentence)
    assert swing([0] + [1.5, -1.5] * 4 + [0] * 8) is None


def test_swings_that_are_slow_or_gentle_or_one_sided_are_no_oscillation():
    assert swing([1, -1] * 32) is swing([1.5, 0] * 32) is swing([1.5, -1.5] * 32, period=0.0715) is None


def test_a_reversal_leaves_the_window_when_it_is_as_old_as_the_window():
    assert swing([1.5, -1.5] * 32, period=1 / 8, frequency=4.5) is None
    assert swing([1.5, -1.5] * 32, period=1 / 8, frequency=4, window=1)[0] == 9


def test_the_first_swing_counts_whichever_way_it_goes():
    for first in (1.5, -1.5):
        assert swing([0] + [first, -first] * 4 + [first] + [0] * 8)[0] == 9


def test_steady_motion_is_no_oscillation_however_low_the_threshold():
    assert swing([0.75] * 32, velocity=0.5) is None
    assert swing([-1.5] * 32, frequency=1) is None
