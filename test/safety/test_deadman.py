"""The driver's guard against a silent supervisor. Its timeout is 0.25 s, and its hold has kp 8."""

import math

import numpy as np
import pytest
from support.two_link_robot import DAMP, INF, NAN, PATIENT, command_of, limits_of, near, past, readings_of

from sim2real_ros.safety.deadman import Deadman

HERE = readings_of([0.5, -0.5])
LOST = readings_of(NAN, NAN)
CARRYING = command_of([0.7, -0.9])  # asks 2 and −4 N·m
HELD = near([0.75, -1], kp=8, kd=0.5)


def fed(command, readings=HERE, **settings):
    deadman = Deadman(limits_of(timeouts=PATIENT, **settings))
    deadman.feed(command, 1.0)
    deadman.command(1.0, readings)
    return deadman


def test_before_the_first_command_there_is_none():
    deadman = Deadman(limits_of())
    assert (deadman.command(9.0, HERE), deadman.tripped, deadman.load().tolist()) == (None, False, [0, 0])


def test_a_command_stands_to_its_timeout_and_then_the_robot_is_held_with_its_load():
    command = CARRYING.copy()
    deadman = fed(command)
    command[:] = 0  # the caller's buffer is used again
    assert deadman.load() == pytest.approx([2, -4])
    assert (deadman.command(1.25, HERE) == CARRYING).all() and not deadman.tripped
    assert deadman.command(past(1.25), HERE) == HELD and deadman.tripped
    assert deadman.command(2.0, HERE - 0.25) == HELD
    assert deadman.load() == pytest.approx([2, -4])


def test_a_robot_that_damps_is_damped():
    assert fed(CARRYING, safe_state=DAMP).command(2.0, HERE) == near([0.5, -0.5], kp=0, kd=0.5)


@pytest.mark.parametrize("bad", [NAN, INF])
def test_a_command_that_is_not_finite_counts_as_silence(bad):
    deadman = fed(CARRYING)
    deadman.feed(command_of(kd=[1, bad]), 1.25)
    assert deadman.command(1.375, HERE) == HELD


def test_a_joint_whose_position_is_unknown_is_held_where_it_was_last_seen_with_its_load():
    assert fed(CARRYING).command(2.0, LOST) == HELD


def test_an_idle_target_is_never_where_the_robot_is_held():
    idle = command_of(0, kp=0, effort=[2, -4])
    deadman = fed(idle)
    deadman.feed(idle, 1.5)
    deadman.command(1.5, HERE)
    assert deadman.command(2.0, LOST) == pytest.approx(command_of([0.75, -1], kp=8, kd=0.5), abs=1e-5)


def test_if_no_state_has_ever_come_the_robot_is_held_at_its_last_live_target():
    deadman = fed(command_of(0.25), LOST)
    deadman.feed(command_of(0.75, kp=[0.5, 0]), 1.125)
    deadman.command(1.125, LOST)
    assert deadman.command(2.0, LOST) == near([0.75, 0.25], kp=8, kd=0.5)


def test_a_first_command_with_no_spring_and_no_state_still_ends_in_a_finite_one():
    assert fed(command_of(0.25, kp=0), LOST, safe_state=DAMP).command(2.0, LOST) == near(0.25, kp=0, kd=0.5)


def test_the_load_is_learnt_from_the_first_state_that_comes():
    deadman = fed(CARRYING, readings_of([0.5, NAN]))
    deadman.command(1.001, HERE)
    assert deadman.load() == pytest.approx([2, -4])


def test_a_push_against_a_block_is_not_kept():
    deadman = fed(CARRYING)
    deadman.feed(command_of([1.2, -0.9]), 9.0)  # 7 N·m, and the hip has not moved
    assert deadman.command(10.0, HERE) == HELD


def test_a_small_change_of_effort_is_kept_as_load():
    deadman = fed(CARRYING)
    deadman.feed(command_of([0.8, -0.9]), 9.0)
    assert deadman.command(10.0, HERE) == near([0.875, -1], kp=8, kd=0.5)


def test_a_reading_that_is_not_new_is_not_judged_against_a_new_command():
    deadman = fed(CARRYING)
    deadman.feed(command_of([0.8, -0.9]), 9.0)
    assert deadman.command(10.0, HERE, measured_at=1.0) == HELD


def test_a_clock_that_is_no_number_trips_it():
    deadman = fed(CARRYING)
    assert deadman.command(NAN, HERE) == HELD and deadman.tripped


def test_a_clock_that_goes_back_neither_trips_it_nor_ends_a_trip():
    deadman = fed(CARRYING)
    assert (deadman.command(0.0, HERE) == CARRYING).all()
    deadman.command(2.0, HERE)
    assert deadman.command(1.0, HERE) == HELD and deadman.tripped


def test_once_expired_even_a_fresh_command_is_over():
    deadman = fed(CARRYING)
    deadman.expire()
    assert deadman.command(1.0, HERE) == HELD


def test_a_new_command_ends_a_trip_and_its_load_and_a_release_forgets_everything():
    deadman = fed(CARRYING)
    deadman.command(2.0, HERE)
    deadman.feed(command_of([0.5, -0.5]), 2.0)
    assert deadman.command(2.0, HERE) == near([0.5, -0.5]) and not deadman.tripped
    assert deadman.load().tolist() == [0, 0]
    deadman.command(3.0, HERE)
    deadman.release()
    assert (deadman.command(3.0, HERE), deadman.tripped) == (None, False)


@pytest.mark.parametrize(
    ("change", "resting", "target"),
    [
        ({}, True, 0.75),
        ({}, False, 0.5),
        ({"kp": [8, 7]}, True, 0.5),
        ({"velocity": [0, 0.1]}, True, 0.5),
        ({"effort": [0, 0.1]}, True, 0.5),
    ],
)
def test_after_a_run_the_supervisors_own_hold_keeps_its_very_target(change, resting, target):
    deadman = fed(command_of([0.5, -0.5]))  # no load has been seen
    deadman.feed(command_of([0.75, -0.5], **{"kp": 8, "kd": 0.5, **change}), 1.0)
    deadman.expire()
    assert deadman.command(1.0, HERE, run_ended=resting)[0].tolist() == [target, -0.5]
    assert deadman.load().tolist() == [8 * (target - 0.5), 0]


def test_by_default_the_run_is_not_taken_to_be_over():
    deadman = fed(command_of([0.5, -0.5]))
    deadman.feed(command_of(0.75, kp=8, kd=0.5), 1.0)
    deadman.expire()
    assert deadman.command(1.0, HERE)[0].tolist() == [0.5, -0.5]


def test_after_a_run_a_hold_is_kept_though_a_position_is_unknown():
    deadman = fed(command_of([0.75, -1], kp=8, kd=0.5))
    assert deadman.command(2.0, readings_of([0.5, NAN]), run_ended=True) == HELD


def test_motors_that_are_taken_over_are_held_with_the_load_that_was_handed_on():
    deadman = Deadman(limits_of())
    deadman.take_over(1.0, HERE, np.array([2.0, -4.0]))
    assert deadman.tripped and deadman.command(1.0, HERE) == HELD
    assert deadman.load().tolist() == deadman.safe.loads.mean.tolist() == [2, -4]


def test_a_wheel_whose_encoder_wraps_is_held_on_the_turn_that_the_supervisor_counted():
    readings = readings_of([-1, 0.25])
    command = command_of([3, 0.25 + 4 * math.pi], kp=[0, 10])
    deadman = fed(command, readings, joints=("hip", "wheel"))
    assert deadman.command(2.0, readings) == near([-1, 0.25 + 4 * math.pi], kp=8, kd=0.5)
    assert readings[0].tolist() == [-1, 0.25]


def test_a_position_that_no_joint_could_have_is_not_held():
    deadman = fed(CARRYING)
    deadman.command(1.125, HERE)
    assert deadman.command(1.5, readings_of([40, -0.5])) == HELD
