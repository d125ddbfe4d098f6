"""Time and timers from an outside simulator's /clock."""

import contextlib

import pytest
from support.protocol_robots import arm_settings, hardware
from support.vendor_messages import encode

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.process.sim_clock import SimClock


class Simulator:
    def __init__(self):
        self.real = 0.0
        self.clock = SimClock(longest_step=0.02, real_clock=lambda: self.real)
        self.calls = []
        self.clock.every(0.01, lambda: self.calls.append(self.clock.time))

    def publish(self, milliseconds, speed=1.0):
        for stamp in milliseconds:
            self.real += 0.001 / speed
            time = {"sec": stamp // 1000, "nanosec": stamp % 1000 * 1_000_000}
            self.clock.hear(encode("rosgraph_msgs/msg/Clock", clock=time))
            self.clock.idle()


@pytest.mark.parametrize("speed", [0.2, 1, 50])
def test_a_timer_keeps_its_period_in_simulated_time_at_any_speed(speed):
    simulator = Simulator()
    simulator.publish(range(5000, 5051), speed)
    assert simulator.calls == pytest.approx([5, 5.01, 5.02, 5.03, 5.04, 5.05])
    assert simulator.clock.problem() == ""


def test_a_period_that_is_no_multiple_of_the_clocks_step_holds_on_average():
    simulator = Simulator()
    simulator.publish(range(0, 1000, 4))
    assert len(simulator.calls) == 100


def test_in_a_pause_timers_still_run_and_no_time_passes():
    simulator = Simulator()
    simulator.publish([1000])
    for _ in range(20):
        simulator.real += 0.05
        simulator.clock.idle()
    assert simulator.calls == [1.0] * 7  # at the message, and then at every third call of `idle`


@pytest.mark.parametrize(
    ("milliseconds", "problem"),
    [
        ([], "No time passes"),
        ([7, 7], "No time passes"),
        ([0, 100, 200], "steps by 0.1 s"),
        ([90, 91, 0, 1], "went back"),
    ],
)
def test_a_clock_that_is_absent_coarse_or_reset_bars_a_run(milliseconds, problem):
    simulator = Simulator()
    simulator.publish(milliseconds)
    assert problem in simulator.clock.problem()


def test_after_a_reset_time_runs_on_so_that_the_stop_can_end():
    simulator = Simulator()
    simulator.publish([9000, 0, 10])
    assert (simulator.clock.time, simulator.clock.stamp) == pytest.approx((9.01, 0.01))


def test_the_ros_parameter_alone_does_not_change_the_clock(capsys):
    pytest.importorskip("rclpy")
    from sim2real_ros.nodes.bringup.sandbox import private_domain
    from sim2real_ros.nodes.process.graph import Graph
    from sim2real_ros.nodes.process.host import Host

    arguments = ["--ros-args", "-p", "use_sim_time:=true"]
    with (
        private_domain() as domain,
        contextlib.closing(Graph("policy", "", arguments, domain, waits=True)) as graph,
    ):
        host = Host(graph)
        with pytest.raises(InputError, match=r"runtime\.use_sim_time: must be true"):
            host.keep_time_for(hardware(arm_settings()))
        host.keep_time_for(hardware({**arm_settings(), "version": 1}))
        assert "runtime.use_sim_time" in capsys.readouterr().err
        assert host.sim_clock is None
        host.keep_time_for(hardware({**arm_settings(), "runtime": {"use_sim_time": True}}))
        assert host.now() == 0
