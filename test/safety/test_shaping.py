"""Blend, follow, ramp and the safe state. A quarter of the way, the smoothstep is 5/32."""

import math

import numpy as np
import pytest
from support.two_link_robot import (
    DAMP,
    HOLD,
    NAN,
    ON_WHEELS,
    PATIENT,
    PERIOD,
    POWERED,
    SHADOW,
    TETHERED,
    command_of,
    limits_of,
    near,
    readings_of,
    state_of,
)

from sim2real_ros.robot.command import pd_effort
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.saturation import Limit
from sim2real_ros.safety.shaping import Shaper, smoothstep

FAST = {"powered": {"slew": 1000}}
LOST = readings_of(NAN, NAN)


def begun(state, mode=POWERED, **settings):
    shaper = Shaper(limits_of(**{"envelopes": FAST, "timeouts": PATIENT, **settings}))
    shaper.begin(1.0, state, mode)
    return shaper


def following(state, request, mode=POWERED, **settings):
    shaper = begun(state, mode, **settings)
    shaper.follow(2.0, state, request, blend=1.0, late=False)
    return shaper


def carrying(state, request, mode=POWERED, **settings):
    """The request has stood for long enough to be taken for the load."""
    shaper = following(state, request, mode, blend_time=60, **settings)
    shaper.observe(10.0, state.readings)
    return shaper


def test_the_smoothstep_starts_and_ends_at_rest():
    assert [smoothstep(share) for share in (-1, 0, 0.25, 0.5, 1, 1.5)] == [0, 0, 5 / 32, 0.5, 1, 1]


def test_a_run_begins_by_holding_the_robot_where_it_is():
    state = state_of(position=[0.5, -0.5])
    shaper = begun(state)
    assert shaper.applied == near([0.5, -0.5], kp=8, kd=0.5) and shaper.flags.tolist() == [0, 0]
    state.position[0] = -1  # dragged so far that 8·1.5 is over the hip's 10 N·m
    shaper.wait(2.0, state)
    assert shaper.applied == near([0.25, -0.5], kp=8, kd=0.5) and shaper.flags.tolist() == [Limit.EFFORT, 0]


@pytest.mark.parametrize(
    ("position", "effort", "start", "load"),
    [(0.25, NAN, 0.5, 2), (0, 4, 0.5, 4), (0, 0, 0, 0)],
    ids=["in place", "sagging under more load", "moved by something else"],
)
def test_an_arm_that_is_still_in_our_hold_starts_with_its_load(position, effort, start, load):
    state = state_of(position=0.25, effort=2)
    shaper = carrying(state, command_of(0.45))
    shaper.aim_for_safety(10.0, state.readings, faults=())
    state = state_of(position=position, effort=effort)
    shaper.begin(20.0, state, POWERED)
    assert shaper.applied == near(start, kp=8, kd=0.5)
    shaper.aim_for_safety(20.0, state.readings, faults=())
    shaper.stay_safe(20.0, state.readings)
    assert pd_effort(shaper.applied, *state.motion) == pytest.approx([load, load])


def test_a_shadow_run_does_not_erase_the_hold_of_the_run_before():
    state = state_of(position=0.25, effort=NAN)
    shaper = carrying(state, command_of(0.45))
    shaper.aim_for_safety(10.0, state.readings, faults=())
    shaper.begin(11.0, state, SHADOW)
    shaper.follow(12.0, state, command_of(0.15), blend=1.0, late=False)
    shaper.observe(20.0, state.readings)
    shaper.aim_for_safety(20.0, state.readings, faults=())
    shaper.stay_safe(20.0, state.readings)
    assert shaper.applied == near(0.125, kp=8, kd=0.5)
    shaper.begin(21.0, state, POWERED)
    assert shaper.applied == near(0.5, kp=8, kd=0.5)


def test_a_joint_outside_the_modes_margin_is_walked_in_at_the_slew():
    state = state_of(position=[1.9, 0])
    shaper = begun(state, TETHERED, envelopes={"tethered": {"position_margin": 0.5}})
    for step in (1, 2):
        shaper.wait(1 + step * PERIOD, state)
        assert shaper.applied == near([1.9 - 2 * step * PERIOD, 0], kp=8, kd=0.5)


def test_the_blend_fades_every_row_in_from_the_hold():
    state = state_of(position=0.25)
    shaper = begun(state)
    for now in (2.0, 3.0):
        shaper.follow(now, state, command_of(0.75, 1, 2), blend=0.5, late=False)
        assert shaper.applied == near(0.5, 0.5, 1, kp=9, kd=0.75)


def test_a_robot_that_damps_gets_its_full_gains_at_once():
    shaper = begun(state_of(), safe_state=DAMP)
    shaper.follow(2.0, state_of(), command_of(1, 1, 2), blend=0.25, late=False)
    assert shaper.applied == near(5 / 32, 5 / 32, 10 / 32)


def test_one_held_joint_is_enough_for_the_gains_to_fade_in():
    shaper = begun(state_of(), **ON_WHEELS)
    shaper.follow(2.0, state_of(), command_of(), blend=0.5, late=False)
    assert shaper.applied == near(kp=[9, 5], kd=0.75)


@pytest.mark.parametrize(("version", "target"), [(1, 1), (2, 1.5)])
def test_the_blend_aims_inside_the_range_unless_targets_are_free_and_ignores_one_with_no_spring(
    version, target
):
    shaper = begun(state_of(), version=version)
    shaper.follow(2.0, state_of(), command_of(3, kp=[0.5, 0]), blend=0.5, late=False)
    assert shaper.applied == near([target, 0], kp=[4.25, 4], kd=0.75)


def test_after_the_blend_a_target_past_the_range_is_flagged():
    shaper = following(state_of(), command_of([3, 1], kp=1))
    assert shaper.applied == near([2, 1], kp=1) and shaper.flags.tolist() == [Limit.POSITION, 0]
    shaper.follow(3.0, state_of(), command_of(0.5), blend=1.0, late=False)
    assert shaper.applied == near(0.5) and shaper.flags.tolist() == [0, 0]


def test_a_free_target_passes_the_range_unflagged():
    shaper = following(state_of(), command_of([3, 1], kp=1), version=2)
    assert shaper.applied == near([3, 1], kp=1) and shaper.flags.tolist() == [0, 0]


@pytest.mark.parametrize(("version", "target"), [(1, 2), (2, 1.9)])
def test_from_version_2_the_end_of_the_range_allows_for_the_load(version, target):
    state = state_of(position=[1.5, 0])
    shaper = carrying(state, command_of([1.3, 0]), version=version, targets="inside")
    shaper.follow(11.0, state, command_of([2, 0]), blend=1.0, late=False)
    assert shaper.applied == near([target, 0])  # half of the sag of 2 N·m over kp 10


@pytest.mark.parametrize(("blend", "effort", "kp", "kd"), [(1.0, 2, 10, 1), (0.5, 1, 9, 0.75)])
def test_a_late_policy_leaves_the_target_where_it_is_and_the_load_carried(blend, effort, kp, kd):
    shaper = carrying(state_of(), command_of(0.25))
    request = command_of(0.5, 1, 2)
    shaper.follow(11.0, state_of(), request, blend, late=True)
    assert shaper.applied == near(0.25, 0, effort, kp, kd) and (request == command_of(0.5, 1, 2)).all()


@pytest.mark.parametrize(
    ("settings", "effort", "kd", "standing"),
    [
        ({}, 0, 0.5, {"velocity": 4, "kd": 0.5}),
        ({"safe_state": {**HOLD, "kp": 0.5}}, 0, 0.5, {"velocity": 4, "kd": 0.5}),
        ({}, 0.5, 1, {"effort": 2, "kd": 1}),
        ({}, 0.5, 0, {"effort": 2, "kd": 0.5}),
        (ON_WHEELS, 0, 0.5, {"velocity": [4, 0], "kd": 0.5}),
        (ON_WHEELS, 0.5, 0, {"effort": [2, 0.5], "kd": [0.5, 0]}),
    ],
    ids=["by velocity", "weakly held", "by effort", "with no damping", "a wheel", "a wheel by effort"],
)
def test_a_late_policy_with_no_spring_is_left_with_what_carries_the_load(settings, effort, kd, standing):
    shaper = carrying(state_of(), command_of(velocity=2, kp=0), **settings)  # a load of 2 N·m
    shaper.follow(11.0, state_of(), command_of(0, 4, effort, kp=0, kd=kd), blend=1.0, late=True)
    assert shaper.applied == near(kp=0, **standing)


@pytest.mark.parametrize(("position", "side", "target"), [(1.5, 1, 1.75), (-0.5, -1, -0.75), (1.51, 1, 1.5)])
def test_until_the_first_request_a_joint_inside_the_margin_keeps_a_target_outside_it(position, side, target):
    envelopes = {**FAST, "tethered": {"position_margin": 0.5}}
    state = state_of(position=[position, 0])
    shaper = carrying(state, command_of([position + 0.2 * side, 0]), envelopes=envelopes)
    shaper.aim_for_safety(10.0, state.readings, faults=())
    shaper.begin(20.0, state, TETHERED)
    shaper.wait(21.0, state)
    assert shaper.applied[0] == pytest.approx([target, 0])
    shaper.follow(22.0, state, command_of([2 * side, 0]), blend=1.0, late=False)
    assert shaper.applied[0] == pytest.approx([0.5 + side, 0])


def test_a_wheel_goes_the_short_way_round():
    request = command_of([4, 2 * math.pi - 0.25], kp=1)
    assert following(state_of(), request, joints=("hip", "wheel")).applied == near([2, -0.25], kp=1)


def test_a_target_may_spend_the_slew_of_the_time_it_stood_still_up_to_a_period():
    state = state_of()
    shaper = begun(state, envelopes={})

    def follow(now, target):
        shaper.follow(now, state, command_of([target, 0]), blend=1.0, late=False)
        return shaper.applied[0, 0]

    assert follow(1 + PERIOD / 2, 1) == 0.0625
    assert follow(1 + PERIOD, 0.0625) == 0.0625
    assert follow(1 + 1.25 * PERIOD, 1) == 0.0625 + 0.09375
    assert follow(60, 1) == 0.0625 + 0.09375 + 0.125


def test_the_mode_and_the_derating_narrow_the_effort():
    state = state_of()
    shaper = begun(state, TETHERED)
    for scale, most in ((None, 5), (0.5, 2.5), (0.5, 2.5), (1.0, 5)):
        if scale:
            shaper.derate(np.array([scale, 1]))
        for asked in (most - 0.01, most + 0.01):
            shaper.follow(9.0, state, command_of(effort=asked), blend=1.0, late=False)
            assert shaper.applied == near(effort=[min(asked, most), asked])


def test_into_a_hold_the_efforts_fade_so_that_the_load_stays_carried():
    state = state_of(position=0.25)
    shaper = carrying(state, command_of(0.75, 1, 2, kp=2))  # 1 + 1 + 2 N·m
    shaper.aim_for_safety(10.0, state.readings, faults=())
    shaper.ramp(11.0, state, 0.5)
    # The spring gives (1 + 4)/2, the damper 1/2, and the feedforward 1.
    assert shaper.applied == near(0.25 + 2.5 / 5, 0.5 / 0.75, 1, kp=5, kd=0.75)
    for step, share in enumerate((0, 0.25, 0.75)):
        shaper.ramp(12.0 + step, state, share)
        assert pd_effort(shaper.applied, *state.motion) == pytest.approx([4, 4])
    shaper.ramp(20.0, state, 1.0)
    assert shaper.applied == near(0.75, kp=8, kd=0.5)


def test_a_weak_hold_fades_its_efforts_too():
    state = state_of()
    shaper = carrying(state, command_of(1, 1, kp=0.25, kd=0.25), safe_state={**HOLD, "kp": 0.75})
    shaper.aim_for_safety(10.0, state.readings, faults=())
    shaper.ramp(11.0, state, 0.5)
    assert shaper.applied == near(0.375 / 0.5, 0.125 / 0.375, kp=0.5, kd=0.375)


@pytest.mark.filterwarnings("error")
def test_a_ramp_from_a_command_that_lacks_a_gain_begins_at_that_command():
    state = state_of()
    shaper = carrying(state, command_of([0, 0.25], 1, 1, kp=[0, 4], kd=[1, 0]))
    shaper.aim_for_safety(10.0, state.readings, faults=())
    shaper.ramp(11.0, state, 0.0)
    assert shaper.applied == near(0.25, 1, 1, kp=[0, 4], kd=[1, 0])


def test_into_damping_every_row_fades():
    state = state_of(position=0.25)
    shaper = following(state, command_of(0.75, 1, 2, kp=0.5), safe_state=DAMP)
    shaper.aim_for_safety(2.0, state.readings, faults=())
    shaper.ramp(3.0, state, 0.25)
    assert shaper.applied == near(0.75 - 0.5 * 5 / 32, 27 / 32, 54 / 32, 0.5 * 27 / 32, 1 - 0.5 * 5 / 32)


def test_a_ramp_slews_a_live_target_and_never_pulls_toward_an_idle_one():
    state = state_of(position=0.25)
    shaper = begun(state, envelopes={})
    for step in range(1, 9):
        shaper.follow(1 + step * PERIOD, state, command_of(1.25, kp=[0.5, 0]), blend=1.0, late=False)
    shaper.aim_for_safety(2.0, state.readings, faults=())
    shaper.ramp(3.0, state, 0.5)
    assert shaper.applied == near([1.125, 0.25], kp=[4.25, 4], kd=0.75)


def test_a_ramp_leaves_a_joint_that_stopped_outside_the_margin_where_it_is_even_when_derated():
    state = state_of(position=[1.9, -1.9])
    shaper = begun(state, envelopes={"powered": {"position_margin": 0.5}})
    shaper.aim_for_safety(1.0, state.readings, faults=())
    for now in (2.0, 3.0):
        shaper.ramp(now, state, 0.5)
        assert shaper.applied == near([1.9, -1.9], kp=8, kd=0.5) and shaper.flags.tolist() == [0, 0]
        shaper.derate(np.array([0.5, 0.5]))


@pytest.mark.parametrize(
    ("fault", "target"), [(Fault.ESTOP, 0.5), (Fault.TRACKING, 0.25), (Fault.PEAK_CURRENT, 0.25)]
)
def test_a_stop_for_a_block_drops_the_push(fault, target):
    state = state_of(position=0.25)
    shaper = carrying(state, command_of(0.45))
    shaper.aim_for_safety(10.0, state.readings, {fault})
    shaper.stay_safe(10.0, state.readings)
    assert shaper.applied == near(target, kp=8, kd=0.5)


def test_a_joint_that_was_stalled_when_the_stop_began_counts_as_blocked_for_that_run_only():
    state = state_of()
    shaper = begun(state)
    for start, effort, target in ((10.0, 5, 0), (40.0, 1, 0.125)):
        for now, asked in ((start, effort), (start + 10, 1)):  # 1 N·m alone is no stall
            shaper.follow(now, state, command_of(effort=[asked, 0]), blend=1.0, late=False)
            shaper.observe(now, state.readings)
            shaper.aim_for_safety(now, state.readings, faults=())
        shaper.stay_safe(now, state.readings)
        assert shaper.applied == near([target, 0], kp=8, kd=0.5)
        shaper.begin(now, state, POWERED)


def test_a_zones_trip_holds_a_joint_back_by_a_tenth_of_a_second_of_the_speed_that_it_gained():
    readings = readings_of(0.5, [2, -1])
    shaper = begun(state_of(position=0.5))
    shaper.aim_for_safety(1.0, readings, {Fault.ZONE})
    shaper.stay_safe(1.0, readings)
    assert shaper.applied == near([0.3, 0.6], kp=8, kd=0.5)
    assert readings[0].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("position", "anchor"), [([-0.9, 1.4], [-1, 1.5]), ([-1.1, 1.6], [-1.1, 1.6])])
def test_a_zones_trip_holds_no_joint_back_past_the_end_of_its_range(position, anchor):
    readings = readings_of(position, [2, -2])
    shaper = begun(state_of(position=position))
    shaper.aim_for_safety(1.0, readings, {Fault.ZONE})
    shaper.stay_safe(1.0, readings)
    assert shaper.applied == near(anchor, kp=8, kd=0.5)


@pytest.mark.parametrize(("fault", "target"), [(Fault.ESTOP, 0), (Fault.STALLED, 0.01)])
def test_after_a_stall_the_hold_is_where_the_deadman_has_left_the_robot(fault, target):
    shaper = begun(state_of())
    shaper.aim_for_safety(1.0, readings_of(), {fault})
    for now in (1.125, 1.25):
        shaper.stay_safe(now, readings_of(0.01))
    assert shaper.applied == near(target, kp=8, kd=0.5)


def test_without_a_state_to_trust_the_hold_is_at_the_last_sound_position_with_its_load():
    shaper = carrying(state_of(position=0.25), command_of([0.45, 1.25], kp=[10, 0]))
    shaper.aim_for_safety(11.0, LOST, faults=())
    shaper.stay_safe(11.0, LOST)
    assert shaper.applied == near([0.5, 0.25], kp=8, kd=0.5)


def test_a_state_lost_before_the_first_command_is_held_where_the_run_began():
    shaper = begun(state_of(position=0.125))
    shaper.aim_for_safety(1.0, LOST, faults=())
    shaper.stay_safe(1.0, LOST)
    assert shaper.applied == near(0.125, kp=8, kd=0.5)


def test_the_safe_state_has_the_full_effort_limit_and_no_more():
    shaper = begun(state_of(), TETHERED)
    shaper.derate(np.array([0.5, 0.5]))
    shaper.aim_for_safety(1.0, readings_of(), faults=())
    shaper.stay_safe(1.0, readings_of([1.25, 0]))
    assert shaper.applied == near(kp=8, kd=0.5)
    shaper.stay_safe(1.0, readings_of([2, 0]))  # 16 N·m
    assert shaper.applied == near(kp=[5, 8], kd=[0.3125, 0.5]) and shaper.flags.tolist() == [Limit.EFFORT, 0]
    shaper.stay_safe(1.0, LOST)  # a wrong reading must not drop the arm
    assert shaper.applied == near(kp=8, kd=0.5) and shaper.flags.tolist() == [0, 0]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("velocity", "load"), [(1.25, 1), (4, 0), (-1, 2), (NAN, 2)])
def test_a_runaway_drops_the_part_of_the_load_that_was_speeding_the_joint_up(velocity, load, side):
    shaper = carrying(state_of(), command_of(0.2 * side))  # 2 N·m; each rad/s that is gained takes 0.8 off
    shaper.aim_for_safety(10.0, readings_of(0, velocity * side), faults=[Fault.RUNAWAY])
    shaper.stay_safe(10.0, readings_of())
    assert shaper.applied[0] == pytest.approx([side * load / 8] * 2)
