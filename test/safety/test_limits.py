"""The numbers that the supervisor derives."""

import numpy as np
import pytest
from support.two_link_robot import (
    DAMP,
    INF,
    NAN,
    ON_WHEELS,
    POWERED,
    SHADOW,
    TETHERED,
    command_of,
    limits_of,
    near,
    past,
)


def test_tethered_has_half_the_effort_and_shadow_is_judged_as_powered():
    limits = limits_of()
    efforts = [limits.envelope(mode).effort.tolist() for mode in (SHADOW, TETHERED, POWERED)]
    assert efforts == [[10, 20], [5, 10], [10, 20]]


@pytest.mark.parametrize(("timeout", "latency"), [(0.25, 2 / 32), (0.05, 0.05)])
def test_a_request_is_late_after_two_periods_or_the_command_timeout(timeout, latency):
    assert limits_of(timeouts={"command": timeout}).max_latency == latency


def test_only_a_powered_run_needs_what_judges_the_task():
    limits = limits_of(task={"type": "velocity", "tolerance": 1})
    assert limits.needs_in(SHADOW) == limits.needs_in(TETHERED) == {"position", "velocity"}
    assert limits.needs_in(POWERED) == {"position", "velocity", "linear_velocity", "angular_velocity"}


@pytest.mark.parametrize("edge", [2.125, -1.125])
def test_a_reading_is_plausible_up_to_the_tolerance_past_the_range(edge):
    assert limits_of().plausible(np.array([edge, 0]), np.zeros(2)).tolist() == [True, True]
    assert limits_of().plausible(np.array([past(edge), 0]), np.zeros(2)).tolist() == [False, True]


@pytest.mark.parametrize("bad", [NAN, INF, -INF])
def test_a_reading_that_is_not_finite_is_not_plausible_even_on_a_wheel(bad):
    limits = limits_of(**ON_WHEELS)
    assert limits.plausible(np.array([0, bad]), np.zeros(2)).tolist() == [True, False]
    assert limits.plausible(np.zeros(2), np.array([0, bad])).tolist() == [True, False]


def test_the_safe_commands_target_is_set_off_by_the_load_over_kp():
    here = np.array([0.5, -0.5])
    load = np.array([2.0, -4.0])
    assert limits_of().safe_command(here) == near([0.5, -0.5], kp=8, kd=0.5)
    assert limits_of().safe_command(here, load) == near([0.75, -1], kp=8, kd=0.5)
    assert limits_of(safe_state={"kind": "hold", "kp": 0.5}).safe_command(here, 0.25) == near([1, 0], kp=0.5)
    assert limits_of(safe_state=DAMP).safe_command(here, load) == near([0.5, -0.5], kp=0, kd=0.5)


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({}, [2, -2]),
        ({"envelopes": {"powered": {"position_margin": 0.5}}}, [2, -2]),
        ({"envelopes": {"powered": {"position_margin": -0.125}}}, [2.125, -2.125]),
        ({"version": 2}, [2.375, -2.375]),
    ],
    ids=["the range", "a margin", "a margin outside", "free targets"],
)
def test_a_holds_target_passes_the_range_only_where_the_policys_may(settings, target):
    command = limits_of(**settings).safe_command(np.array([1.875, -1.875]), np.array([4.0, -4.0]))
    assert command[0].tolist() == target


def test_a_joint_that_stands_past_its_range_is_held_there_and_no_further_out():
    outside = np.array([2.0625, -2.0625])
    assert limits_of().safe_command(outside, np.array([4.0, -4.0])) == near(outside, kp=8, kd=0.5)


@pytest.mark.parametrize(("row", "edge"), [(0, 2), (0, -1), (1, 40), (1, -40), (2, 100), (2, -100)])
def test_a_plain_request_lies_in_the_range_and_within_ten_times_the_other_limits(row, edge):
    plain = limits_of().plain_requests
    request = command_of()
    request[row, 0] = edge
    assert plain.holds(request)
    request[row, 0] = past(edge)
    assert not plain.holds(request)


def test_no_request_for_a_wheel_is_plain():
    assert not limits_of(**ON_WHEELS).plain_requests.holds(command_of())


def test_an_observation_may_be_as_old_as_its_chunk_lasts_and_a_request_is_late():
    chunk = {"length": 16, "background": True}
    assert limits_of(policy={"action": {"chunk": chunk}}).max_observation_age == (16 + 2) / 32
