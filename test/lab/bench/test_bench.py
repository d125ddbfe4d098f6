"""That the benchmark measures. How fast this machine is decides nothing here."""

import json

import pytest

pytest.importorskip("rclpy")

from support.command_line import sim2real


def test_each_ratio_is_a_time_over_its_baseline():
    code, text = sim2real("bench", "example:arm", "--seconds", 0.2, "--json")
    found = json.loads(text)
    assert code == 0
    assert found["ratios"].keys() == {
        "step",
        "joints",
        "collisions",
        "loop_median",
        "loop_p99",
        "estop_p99",
        "review",
        "report",
    }
    for name, figure in found["figures"].items():
        assert found["ratios"][name] == figure["seconds"] / figure["baseline_seconds"] > 0
