"""The edges of how reports are judged. `test_safe_state.py` has what a hold makes of them."""

import numpy as np
import pytest
from support.two_link_robot import past

from sim2real_ros.safety.effort_reports import EffortReports


def test_a_second_report_at_the_moment_that_the_robot_stops_replaces_the_first():
    reports = EffortReports(np.ones(2))
    reports.average_at_rest(0.0, 0.0, np.array([1.0, 2.0]))
    reports.average_at_rest(0.0, 0.0, np.array([3.0, 4.0]))
    assert reports.at_rest.tolist() == [3, 4]


@pytest.mark.parametrize(("limit", "trusted"), [(1.0, False), (past(1.0), True)])
def test_a_silent_motor_is_doubted_from_a_shortfall_of_a_thousandth_of_its_limit(limit, trusted):
    reports = EffortReports(np.full(2, limit))
    reports.judge_run(np.array([0.002, 1]), np.array([0.0, 1]))  # it should have reported half of 0.002
    assert np.isfinite(reports.trusted(np.zeros(2))).tolist() == [trusted, True]
