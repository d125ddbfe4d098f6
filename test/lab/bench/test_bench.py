"""That the benchmark measures. How fast this machine is decides nothing here."""

import json
import signal

import pytest

pytest.importorskip("rclpy")

from support.command_line import sim2real

from sim2real_ros.examples import ARM
from sim2real_ros.lab.bench.loop import Bench
from sim2real_ros.nodes.bringup.processes import Bringup


def test_each_ratio_is_a_time_over_its_baseline():
    parts = ("--only", "step", "--only", "loop", "--only", "logs")
    code, text = sim2real("bench", "example:arm", "--seconds", 0.2, *parts, "--json")
    assert code == 0
    found = json.loads(text)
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


@pytest.mark.parametrize("role", ["policy", "supervisor"])
def test_a_process_that_stalls_past_the_last_state_gives_slow_samples(role, monkeypatch):
    """It is held from before the first timed state until 30 states have left, long after the third and last."""
    with Bench.open(Bringup(ARM), [0.3, 0.0, 0.3], with_baseline=False) as bench:
        probe = bench._probe
        process = bench._stack.children[role]
        tick = probe.tick

        def stalling_tick():
            if not probe.states:  # the timing begins
                process.send_signal(signal.SIGSTOP)
            if len(probe.states) == 30:
                process.send_signal(signal.SIGCONT)
            tick()

        monkeypatch.setattr(probe, "tick", stalling_tick)
        try:
            times = bench.cycles(3)
        finally:
            process.send_signal(signal.SIGCONT)

    sent = [left for left, _ in probe.states]
    assert len(times) == 3
    for left, seconds in zip(sent, times, strict=False):
        assert left + seconds > sent[29]
