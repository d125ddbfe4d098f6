"""The numbers that the supervisor derives."""

import numpy as np
import pytest
from safety_support import DAMP, POWERED, SHADOW, TETHERED, command_of, limits_of


def test_tethered_has_half_the_effort_and_shadow_is_judged_as_powered():
    limits = limits_of()
    efforts = [limits.envelope(mode).effort.tolist() for mode in (SHADOW, TETHERED, POWERED)]
    assert efforts == [[10, 20], [5, 10], [10, 20]]


@pytest.mark.parametrize(("timeout", "latency"), [(0.25, 2 / 32), (0.05, 0.05)])
def test_a_request_is_late_after_two_periods_or_the_command_timeout(timeout, latency):
    assert limits_of(timeouts={"command": timeout}).max_latency == latency


def test_the_safe_command_holds_inside_the_range_or_only_damps():
    outside = np.array([2.5, -2.5])
    assert (limits_of().safe_command(outside) == command_of([2, -2], kp=8, kd=0.5)).all()
    assert (limits_of(safe_state=DAMP).safe_command(outside) == command_of([2, -2], kp=0, kd=0.5)).all()
