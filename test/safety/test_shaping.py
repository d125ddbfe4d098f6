"""Blend, follow, ramp and the safe state. A quarter of the way, the smoothstep is 5/32."""

import math

import numpy as np
import pytest
from safety_support import DAMP, NAN, PERIOD, POWERED, TETHERED, command_of, limits_of, state_of

from sim2real_ros.safety.saturation import Limit
from sim2real_ros.safety.shaping import Shaper, smoothstep

FAST = {"powered": {"slew": 1000}}


def begun(state, mode=POWERED, **settings):
    shaper = Shaper(limits_of(**{"envelopes": FAST, **settings}))
    shaper.begin(1.0, state, mode, holding=False)
    return shaper


def applies(shaper, *rows, **named):
    return shaper.applied == pytest.approx(command_of(*rows, **named), abs=1e-7)


def test_the_smoothstep_starts_and_ends_at_rest():
    assert [smoothstep(share) for share in (0, 0.25, 0.5, 1, 1.5)] == [0, 5 / 32, 0.5, 1, 1]


def test_a_run_begins_by_holding_the_robot_where_it_is():
    state = state_of(position=[0.5, -0.5])
    shaper = begun(state)
    assert applies(shaper, [0.5, -0.5], kp=8, kd=0.5)
    state.position[0] = -1  # dragged so far that 8·1.5 is over the hip's 10 N·m
    shaper.wait(2.0, state)
    assert applies(shaper, [0.25, -0.5], kp=8, kd=0.5) and shaper.flags.tolist() == [Limit.EFFORT, 0]


@pytest.mark.parametrize(
    ("holding", "effort", "safe_state", "start"),
    [
        (True, [2, 2], "hold", 0.5),
        (True, [2.499, 1.001], "hold", 0.5),
        (True, [2.5, 2], "hold", 0.25),  # 5% of the limit from what the hold asks: it may be on its brakes
        (True, [2, NAN], "hold", 0.25),
        (False, [2, 2], "hold", 0.25),
        (True, [0, 0], "damp", 0.25),
    ],
)
def test_an_arm_that_sags_in_our_hold_keeps_its_target(holding, effort, safe_state, start):
    shaper = Shaper(limits_of(safe_state=DAMP if safe_state == "damp" else {"kind": "hold", "kp": 8}))
    shaper.aim_for_safety(state_of(position=0.5), trusted=True)
    shaper.begin(1.0, state_of(position=0.25, effort=effort), POWERED, holding)
    assert shaper.applied[0].tolist() == [start, start]


def test_a_weak_hold_keeps_its_target_too():
    shaper = Shaper(limits_of(safe_state={"kind": "hold", "kp": 0.5}))
    shaper.aim_for_safety(state_of(position=0.5), trusted=True)
    shaper.begin(1.0, state_of(position=0.25, effort=0.125), POWERED, holding=True)
    assert shaper.applied[0].tolist() == [0.5, 0.5]


def test_the_blend_fades_every_row_in_from_the_hold():
    state = state_of(position=0.25)
    shaper = begun(state)
    for now in (2.0, 3.0):
        shaper.follow(now, state, command_of(0.75, 1, 2), blend=0.5, late=False)
        assert applies(shaper, 0.5, 0.5, 1, kp=9, kd=0.75)


def test_a_robot_that_damps_gets_its_full_gains_at_once():
    shaper = begun(state_of(), safe_state=DAMP)
    shaper.follow(2.0, state_of(), command_of(1, 1, 2), blend=0.25, late=False)
    assert applies(shaper, 5 / 32, 5 / 32, 10 / 32)


def test_the_blend_aims_inside_the_range_and_ignores_a_target_with_no_spring():
    shaper = begun(state_of())
    shaper.follow(2.0, state_of(), command_of(3, kp=[0.5, 0]), blend=0.5, late=False)
    assert applies(shaper, [1, 0], kp=[4.25, 4], kd=0.75)


def test_after_the_blend_a_target_past_the_range_is_flagged():
    shaper, request = begun(state_of()), command_of([3, 1], kp=1)
    shaper.follow(2.0, state_of(), request, blend=1.0, late=False)
    assert applies(shaper, [2, 1], kp=1) and shaper.flags.tolist() == [Limit.POSITION, 0]
    shaper.take(3.0, state_of(), command_of(0.5))
    assert applies(shaper, 0.5) and shaper.flags.tolist() == [0, 0]


@pytest.mark.parametrize(("blend", "effort", "kp", "kd"), [(1.0, 2, 10, 1), (0.5, 1, 9, 0.75)])
def test_a_late_policy_leaves_the_target_where_it_is_and_the_load_carried(blend, effort, kp, kd):
    shaper, request = begun(state_of()), command_of(0.5, 1, 2)
    shaper.take(2.0, state_of(), command_of(0.25))
    shaper.follow(3.0, state_of(), request, blend, late=True)
    assert applies(shaper, 0.25, 0, effort, kp, kd) and (request == command_of(0.5, 1, 2)).all()


def test_a_wheel_goes_the_short_way_round():
    shaper, request = begun(state_of(), joints=("hip", "wheel")), command_of([0, 2 * math.pi - 0.25], kp=1)
    assert not shaper.passes_untouched(2.0, state_of(), request)
    shaper.follow(2.0, state_of(), request, blend=1.0, late=False)
    assert applies(shaper, [0, -0.25], kp=1)


def test_a_target_may_spend_the_slew_of_the_time_it_stood_still_up_to_a_period():
    state, shaper = state_of(), begun(state_of(), envelopes={})

    def follow(now, target):
        shaper.follow(now, state, command_of([target, 0]), blend=1.0, late=False)
        return shaper.applied[0, 0]

    assert follow(1 + PERIOD / 2, 1) == 0.0625
    assert follow(1 + PERIOD, 0.0625) == 0.0625
    assert follow(1 + 1.25 * PERIOD, 1) == 0.0625 + 0.09375
    assert follow(60, 1) == 0.0625 + 0.09375 + 0.125


def test_the_mode_and_the_derating_narrow_the_effort_on_both_paths():
    state, shaper = state_of(), begun(state_of(), TETHERED)
    for scale, most in ((None, 5), (0.5, 2.5), (0.5, 2.5), (1.0, 5)):
        if scale:
            shaper.derate(np.array([scale, 1]))
        assert shaper.passes_untouched(9.0, state, command_of(effort=most - 0.01))
        assert not shaper.passes_untouched(9.0, state, command_of(effort=most + 0.01))
        shaper.follow(9.0, state, command_of(effort=8), blend=1.0, late=False)
        assert applies(shaper, effort=[most, 8])


def test_a_ramp_fades_from_the_last_command_to_a_hold_where_the_stop_began():
    state = state_of(position=0.25)
    shaper = begun(state)
    shaper.take(2.0, state, command_of(0.75, 1, 2, kp=0.5))
    shaper.aim_for_safety(state, trusted=True)
    shaper.ramp(3.0, state, 0.25)
    assert applies(shaper, 0.75 - 0.5 * 5 / 32, 27 / 32, 54 / 32, 0.5 + 7.5 * 5 / 32, 1 - 0.5 * 5 / 32)
    shaper.ramp(4.0, state, 1.0)
    assert applies(shaper, 0.25, kp=8, kd=0.5)


def test_a_ramp_slews_a_live_target_and_never_pulls_toward_an_idle_one():
    state = state_of(position=0.25)
    shaper = begun(state, envelopes={})
    shaper.take(2.0, state, command_of(1.25, kp=[0.5, 0]))
    shaper.aim_for_safety(state, trusted=True)
    shaper.ramp(3.0, state, 0.5)
    assert applies(shaper, [1.125, 0.25], kp=[4.25, 4], kd=0.75)


def test_without_a_state_to_trust_the_hold_is_at_the_last_target_or_the_last_sound_position():
    shaper, lost = begun(state_of(position=0.125)), state_of(position=NAN)
    shaper.take(2.0, state_of(position=0.25), command_of(0.75, kp=[0.5, 0]))
    shaper.aim_for_safety(lost, trusted=False)
    shaper.stay_safe(lost, trusted=False)
    assert applies(shaper, [0.75, 0.25], kp=8, kd=0.5)


def test_a_state_lost_before_the_first_command_is_held_where_the_run_began():
    shaper, lost = begun(state_of(position=0.125), safe_state=DAMP), state_of(position=NAN)
    shaper.aim_for_safety(lost, trusted=False)
    shaper.stay_safe(lost, trusted=False)
    assert applies(shaper, 0.125, kp=0, kd=0.5)


def test_the_safe_state_has_the_full_effort_limit_and_no_more():
    shaper = begun(state_of(), TETHERED)
    shaper.derate(np.array([0.5, 0.5]))
    shaper.aim_for_safety(state_of(), trusted=True)
    shaper.stay_safe(state_of(position=[1.25, 0]), trusted=True)
    assert applies(shaper, kp=8, kd=0.5)
    shaper.stay_safe(state_of(position=[2, 0]), trusted=True)  # 16 N·m
    assert applies(shaper, kp=[5, 8], kd=[0.3125, 0.5]) and shaper.flags.tolist() == [Limit.EFFORT, 0]
    shaper.stay_safe(state_of(position=[2, 0]), trusted=False)  # a wrong reading must not drop the arm
    assert applies(shaper, kp=8, kd=0.5) and shaper.flags.tolist() == [0, 0]


def test_one_held_joint_is_enough_for_the_gains_to_fade_in():
    shaper = begun(state_of(), joints=("hip", "wheel"), safe_state={"kind": "hold", "kp": [8, 0], "kd": 0.5})
    shaper.follow(2.0, state_of(), command_of(), blend=0.5, late=False)
    assert applies(shaper, kp=[9, 5], kd=0.75)
