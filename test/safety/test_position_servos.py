"""The supervisor on position servos: stiff ones, following, and stops. The planar robot's period is 1/32 s."""

import numpy as np
import pytest
from support.two_link_robot import PERIOD, POWERED, command_of, limits_of, readings_of, said, state_of

from sim2real_ros.robot.command import KD, KP, POSITION
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.motion_checks import MotionChecks
from sim2real_ros.safety.safe_state import SafeState
from sim2real_ros.safety.saturation import Limit, saturate
from sim2real_ros.safety.screen import Screen
from sim2real_ros.safety.shaping import Shaper

NO_FLAGS = np.zeros(2, dtype=np.int64)
AT_LIMIT = NO_FLAGS + int(Limit.EFFORT)


def servos(driver=(), **settings):
    commands = {"topic": "commands", "interface": "position"}
    return limits_of(
        driver={"type": "joint_state", "commands": commands, **dict(driver)}, **{"version": 2, **settings}
    )


def first_trip(limits, target, position, flags=NO_FLAGS, seconds=2):
    """`target` and `position` give the hip's at each time. Return the time and the text of the first finding."""
    checks = MotionChecks(limits, 0.0)
    for time in np.arange(0, seconds, PERIOD):
        state = state_of(position=[position(time), 0])
        if findings := checks.check(time, state, command_of([target(time), 0]), flags * [1, 0]):
            return time, said(findings)[0]
    return None


def test_a_stiff_servos_target_is_not_clamped_for_effort():
    envelope = servos({"stiff": ["hip"]}).powered
    request = command_of([1.5, 1.2], kp=10)
    position = np.array([-0.5, -1.0])
    command, flags = saturate(request, position, np.zeros(2), request[POSITION], PERIOD, envelope)
    assert command[POSITION] == pytest.approx([1.5, 1.0])  # the knee's 20 N·m are 2 rad at kp 10
    assert flags.tolist() == [0, Limit.EFFORT]
    request[POSITION, 1] = -1.0
    assert Screen(envelope).passes(request, np.array([position, [0, 0]]), request[POSITION], PERIOD)


def test_a_stiff_servo_that_trails_its_smoothed_target_is_no_fault():
    limits = servos({"stiff": True, "smoothing": {"acceleration": 2}})
    assert (
        first_trip(limits, lambda time: min(4 * time, 1.5), lambda time: max(time - 0.1, 0) ** 2, seconds=0.9)
        is None
    )


def test_a_stiff_servo_at_half_speed_trips():
    time, text = first_trip(servos({"stiff": True}), lambda time: time, lambda time: time / 2)
    # It is 0.05 rad behind where the target was 5 periods ago from 0.41 s on.
    assert time == pytest.approx(0.41 + 0.25, abs=2 * PERIOD)
    assert text.startswith("hip has not followed its target for 0.25 s")


@pytest.mark.parametrize("smoothing", [True, False])
def test_a_soft_servo_may_trail_but_not_stand_while_its_target_moves_on(smoothing):
    limits = servos({"smoothing": smoothing})
    assert first_trip(limits, lambda time: time / 2, lambda time: time / 4) is None
    assert first_trip(limits, lambda time: min(time, 0.09), lambda time: 0) is None
    time, _ = first_trip(limits, lambda time: min(time, 0.11), lambda time: 0)
    assert time == pytest.approx(0.1 + 5 * PERIOD + 0.25, abs=2 * PERIOD)


def test_a_soft_servo_may_stand_off_its_target_by_half_its_effort():
    def stands_with(sag):  # 10 N·m at kp 10 are 1 rad
        return first_trip(servos(), lambda time: min(time, 1) + sag, lambda time: min(time, 1))

    assert stands_with(0.49) is None
    assert stands_with(0.51)[0] == pytest.approx(1.25, abs=7 * PERIOD)


def test_a_soft_servo_that_begins_a_run_under_a_sag_may_go_on_standing():
    assert first_trip(servos(), lambda time: 0.3, lambda time: 0) is None


def test_the_effort_limit_counts_against_a_smoothed_joint_only_while_it_stands():
    limits = servos(tracking={"error": 0.5})
    assert first_trip(limits, lambda time: time / 2, lambda time: time / 2, AT_LIMIT) is None
    assert first_trip(limits, lambda time: 0, lambda time: 0, AT_LIMIT)[0] == 0.25 + PERIOD


@pytest.mark.parametrize(
    "settings", [{"version": 1}, {"following": False}, {"safe_state": {"kind": "hold", "grip": ["hip"]}}]
)
def test_following_is_not_demanded_in_version_1_when_turned_off_or_of_a_grip(settings):
    assert first_trip(servos(**settings), lambda time: time, lambda time: 0) is None


def stopped(limits, target, position, velocity=0.0, **stop):
    """Return a safe state after a run that ended in this state."""
    safe = SafeState(limits)
    safe.begin(0.0, np.zeros(2) + position - 8 * PERIOD * velocity, np.zeros(2))
    for step in range(1, 9):
        readings = readings_of(np.add(position, (step - 8) * PERIOD * velocity), velocity)
        safe.observe(step * PERIOD, command_of(target), readings)
    safe.stop_here(0.25, readings, safe.loads.mean, **stop)
    return safe


def test_a_stiff_servo_at_rest_keeps_a_near_target_and_drops_a_far_one():
    safe = stopped(servos({"stiff": True}), [0.503, 0.505], 0.5)
    assert safe.wanted[POSITION] == pytest.approx([0.503, 0.5])


def test_a_stiff_grip_keeps_its_target_and_its_gains_however_far():
    limits = servos({"stiff": True}, safe_state={"kind": "hold", "grip": ["hip"]})
    safe = stopped(limits, [1.9, 0.5], 0.5)
    for time in (0.5, 1, 3, 4):
        command = safe.command(time, readings_of(0.5, effort=3))
    assert command[POSITION] == pytest.approx([1.9, 0.5])
    assert (command[KP, 0], command[KD, 0]) == (10, 1)


def test_a_smoothed_joint_is_held_where_it_can_come_to_rest_but_not_past_its_target():
    limits = servos({"stiff": True, "smoothing": {"acceleration": 5, "ramp": 0}}, braking={"latency": PERIOD})
    # At 1 rad/s: 0.1 rad to brake, after half of a 5 ms window and the servo's 30 ms.
    assert stopped(limits, [1.0, 0.55], 0.5, 1.0).wanted[POSITION] == pytest.approx([0.6325, 0.55])
    assert stopped(limits, 1.0, 0.5, 1.0, retreats=True).wanted[POSITION] == pytest.approx([0.5, 0.5])


def test_the_hold_of_a_stiff_servo_does_not_follow_a_sag_but_does_follow_another_controller():
    safe = stopped(servos({"stiff": True}), 0.502, 0.5)
    for time in np.arange(0.25, 3, 0.125):
        command = safe.command(time, readings_of(0.43, effort=1))
    assert command[POSITION] == pytest.approx([0.502, 0.502])
    for time in np.arange(3, 4, 0.125):
        command = safe.command(time, readings_of(-0.5, effort=1))
    assert command[POSITION] == pytest.approx([-0.5, -0.5])
    assert safe.load_in_force(readings_of(0.9, effort=1)).tolist() == [0, 0]


def test_a_smoothed_joints_ramp_is_left_to_the_driver():
    shaper = Shaper(servos({"stiff": True}))
    state = state_of()
    shaper.begin(0.0, state, POWERED)
    for step in range(1, 9):
        shaper.follow(step * PERIOD, state, command_of(1.0), 1.0, False)
        shaper.observe(step * PERIOD, state.readings)
    assert shaper.applied[POSITION, 0] == 1.0
    shaper.aim_for_safety(0.25, state.readings, {Fault.STALE_LEASE})
    shaper.ramp(0.25, state, 0.0)
    assert shaper.applied[POSITION] == pytest.approx([0, 0])
