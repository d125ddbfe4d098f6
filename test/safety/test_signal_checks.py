"""Interlocks on the e-stop, the lease, the policy and its request."""

import math

import numpy as np
import pytest
from support.two_link_robot import (
    INF,
    NAN,
    POWERED,
    SHADOW,
    TETHERED,
    command_of,
    faults,
    limits_of,
    past,
    said,
)

from sim2real_ros.safety.authority import Signals
from sim2real_ros.safety.signal_checks import SignalChecks, check_request


def check(now=8.0, mode=POWERED, armed_at=4.0, checks=None, **changes):
    fresh = dict.fromkeys(("lease_time", "policy_time", "heartbeat_time"), now)
    signals = Signals(**{"run": 1, "request_run": 1, **fresh, **changes})
    return (checks or SignalChecks(limits_of())).check(now, signals, mode, armed_at)


@pytest.mark.parametrize("mode", [SHADOW, TETHERED, POWERED])
def test_a_pressed_estop_counts_in_every_mode(mode):
    assert check(mode=mode) == []
    assert said(check(mode=mode, estop=True)) == ["The e-stop is pressed."]


@pytest.mark.parametrize(
    ("signal", "timeout", "sentence"),
    [
        ("heartbeat_time", 0.5, "The e-stop has no heartbeat: none within 0.5 s."),
        ("lease_time", 0.75, "The gate manager has been silent for over 0.75 s."),
        ("policy_time", 0.25, "The policy has sent no timely request for over 0.25 s."),
    ],
)
def test_each_watchdog_waits_its_timeout_and_no_longer(signal, timeout, sentence):
    assert check(8.0, armed_at=None, **{signal: 8.0 - timeout}) == []
    for heard in (8.0 - timeout, -INF, NAN):
        assert said(check(past(8.0), **{signal: heard})) == [sentence]


@pytest.mark.parametrize(
    ("first", "needed"), [("powered", [0, 0, 1]), ("tethered", [0, 1, 1]), ("shadow", [1, 1, 1])]
)
def test_the_heartbeat_is_needed_from_the_mode_that_is_set(first, needed):
    checks = SignalChecks(limits_of(heartbeat_from=first))
    assert [len(check(mode=mode, checks=checks, heartbeat_time=-INF)) for mode in range(3)] == needed


def test_another_publisher_is_a_fault_except_in_shadow():
    assert said(check(mode=TETHERED, competitors=2)) == [
        "The motor topic has 2 other publisher(s). Stop them first."
    ]
    assert check(mode=SHADOW, competitors=2) == []


def test_a_request_is_late_after_two_and_a_half_periods():
    assert check(8.0, policy_time=8.0 - 2.5 / 32) == []
    assert said(check(past(8.0), policy_time=8.0 - 2.5 / 32)) == [
        "The policy's last request is 0.078 s old. Holding its target."
    ]


def test_the_first_request_is_awaited_from_arming_whatever_the_policy_said_before():
    assert check(armed_at=7.75, request_run=0, policy_time=0.0) == []
    assert faults(check(armed_at=7.749, request_run=0)) == ["stale_command"]


def test_a_missing_goal_is_a_warning_for_this_runs_requests_only():
    assert faults(check(no_goal=1)) == ["no_goal"]
    assert check(no_goal=1, armed_at=None) == check(no_goal=1, armed_at=8.0, request_run=0) == []


@pytest.mark.parametrize(("outside", "name"), [(0, "first"), (1, "second"), (3, ""), (99, "")])
def test_an_observation_must_stay_outside_its_range_for_the_patience(outside, name):
    checks = SignalChecks(limits_of(observation_patience=0.25))
    for now, index in ((7.0, outside), (7.125, -1), (8.0, outside), (8.249, outside)):
        assert check(now, checks=checks, outside=index) == []
    assert said(check(8.25, checks=checks, outside=outside)) == [
        f"Observation {name} has been outside its reference range for 0.25 s."
    ]


def test_the_range_is_not_enforced_in_shadow_or_between_runs():
    checks = SignalChecks(limits_of(observation_patience=0))
    assert (
        check(mode=SHADOW, checks=checks, outside=1) == check(armed_at=None, checks=checks, outside=1) == []
    )


def judged(request, position=(0, 0), **settings):
    return said(check_request(request, np.array(position, dtype=float), limits_of(**settings)))


@pytest.mark.parametrize("bad", [NAN, INF, -INF])
@pytest.mark.parametrize("row", ["position", "velocity", "effort", "kp", "kd"])
def test_a_request_that_is_not_finite_is_a_fault_and_never_clamped(row, bad):
    assert judged(command_of(**{row: [0, bad]})) == [
        f"The policy asked the {row} of knee for {bad}, which is not a finite number."
    ]


@pytest.mark.parametrize(
    ("row", "edge", "limit"),
    [
        ("position", 4, 2),
        ("position", -4, -2),
        ("velocity", 40, 4),
        ("velocity", -40, 4),
        ("effort", 100, 10),
        ("effort", -100, 10),
    ],
)
def test_a_request_runs_away_two_radians_past_the_range_or_at_ten_times_a_limit(row, edge, limit):
    joint = int(edge == -4)
    alone = np.eye(2)[joint]
    assert judged(command_of(**{row: edge * alone}, kp=0.5)) == []
    assert judged(command_of(**{row: past(edge) * alone}, kp=0.5)) == [
        f"The policy asked the {row} of {('hip', 'knee')[joint]} for {edge}, far past its limit of {limit}."
    ]


def test_a_target_without_a_spring_cannot_run_away():
    assert judged(command_of(100, kp=0)) == []


@pytest.mark.parametrize("side", [1, -1])
def test_a_wheel_runs_away_a_turn_and_two_radians_from_where_it_is(side):
    def trips(distance):
        return len(judged(command_of([0, 50 + side * distance]), (0, 50), joints=("hip", "wheel")))

    assert [trips(2 * math.pi + 1.99), trips(2 * math.pi + 2.01)] == [0, 1]


def test_ten_times_a_limit_is_no_runaway_beside_a_target_past_the_range():
    assert judged(command_of(2.5, [40, 80], [100, 200])) == []
