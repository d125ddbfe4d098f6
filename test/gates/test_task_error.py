import numpy as np
import pytest

from sim2real_ros.gates.task_error import velocity_error


def test_sway_within_a_window_cancels_and_a_steady_error_does_not():
    linear = np.array([[0.9, 0.4, 7.0], [0.7, 0.4, 7.0], [0.3, 0.0, 7.0], [0.7, 0.0, 7.0]])
    angular = np.array([[5.0, 5.0, 0.3], [5.0, 5.0, 0.3], [5.0, 5.0, -0.1], [5.0, 5.0, -0.1]])
    # The first half second is off by (0.3, 0.4) m/s and the second by nothing. Each is off by 0.2 rad/s.
    error = velocity_error(linear, angular, np.array([0.5, 0.0, 0.1]), duration=1.0)
    assert error == pytest.approx((0.25, 0.2))


def test_a_run_shorter_than_a_window_is_one_window():
    linear = np.array([[0.2, 0.0, 0.0], [0.8, 0.0, 0.0]])
    error = velocity_error(linear, np.zeros((2, 3)), np.array([0.5, 0.0, 0.0]), duration=0.1)
    assert error == pytest.approx((0.0, 0.0))
