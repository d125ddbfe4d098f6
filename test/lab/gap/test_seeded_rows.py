"""Small parts of the benchmark rows on the spatial arm, on other seeds."""

from support.injected_faults import lacking, mechanisms, three


def test_the_mechanisms_that_no_log_of_the_bundled_arm_has_come_first():
    result = mechanisms.mechanisms([11_002, 11_007, 11_008, 11_009])
    assert result["misses"] == []
    assert list(result["right"]) == ["gear_ratio, reading only", "cogging", "stribeck", "base_tilt"]


def test_quadratic_drag_and_lost_commands_get_no_false_cause():
    assert lacking.lacking([12_004, 12_006])["misses"] == []


def test_three_faults_at_once_are_named():
    assert three.three([13_000])["misses"] == []
