"""That the wire is timed, with the real processes. How fast this machine is decides nothing here."""

import json
import os
from importlib.util import find_spec

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("cyclonedds")

from support.chunk_policies import ramp
from support.command_line import go1_arguments, sim2real

from sim2real_ros.examples import ARM
from sim2real_ros.lab.bench.figure import Unmeasurable
from sim2real_ros.lab.bench.wire.attempts import Attempts
from sim2real_ros.lab.bench.wire.contenders import RunningStack
from sim2real_ros.lab.bench.wire.ros_messages import message_environment
from sim2real_ros.lab.bench.wire.stage import Stage
from sim2real_ros.lab.bench.wire.tapes import breaches, simulate
from sim2real_ros.lab.bench.wire.variant import Wired
from sim2real_ros.nodes.bringup.sandbox import private_domain

GOAL = [0.3, 0.0, 0.3]
PROCESSES = {"driver", "backstop", "supervisor", "policy", "logger", "gates"}


def test_each_answer_has_a_cycle_of_the_policy_between_its_state_and_its_command(monkeypatch):
    """The attribution reads no time, so the log's times are a check on it."""
    logs = []
    monkeypatch.setattr(RunningStack, "_require_armed", _noting(RunningStack._require_armed, logs))
    with private_domain() as domain:
        wired = Wired(ARM, robot_domain=domain)
        deployment = wired.load()
        with (
            Stage.open(deployment, simulate(wired.simulated(), GOAL, 3.0), [""]) as stage,
            Attempts(lambda: RunningStack.open(stage, wired, GOAL), print) as attempts,
        ):
            turn = attempts.measure(RunningStack.turn, 500.0, 0.5)
            cycles = logs[-1].policy.column("time")
            trip = attempts.measure(RunningStack.trip, breaches(deployment)[0], 0.05)

    assert turn.window.cpu.keys() == PROCESSES
    for number, received in turn.answers.items():
        assert ((turn.sent[number] < cycles) & (cycles < received)).any()
    assert trip > 0
    assert "position" in [event["fault"] for event in logs[-1].events_of("fault")]


def _noting(check, logs):
    def note_and_check(stack, log, until):
        logs.append(log)
        check(stack, log, until)

    return note_and_check


@pytest.mark.skipif(find_spec("unitree_go") is not None, reason="the messages are installed")
def test_with_no_compiler_the_scripts_messages_are_said_to_be_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(Unmeasurable, match=r"there is no gcc or g\+\+\. Build and source unitree_ros2"):
        message_environment("unitree_go", print)
    assert not list(tmp_path.iterdir())


def test_a_wire_that_cannot_be_timed_is_explained(tmp_path):
    deployment = ramp(tmp_path)
    deployment.path.write_text(deployment.text)
    code, text = sim2real("bench", deployment.path, "--only", "wire", "--json")
    found = json.loads(text)
    assert (code, found["ratios"]) == (1, {})
    assert "chunks" in found["unmeasured"]["wire"]


@pytest.mark.long
def test_the_go1_is_timed_beside_every_baseline_at_both_rates(data, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    code, text = sim2real("bench", *go1_arguments(data), "--seconds", 0.4, "--json")
    found = json.loads(text)
    assert (code, found["unmeasured"]) == (0, {})
    assert {"step", "loop_median", "estop_p99", "review"} < found["ratios"].keys()
    wire = {(each["contender"], each["rate"]): each for each in found["wire"]}
    contenders = ("stack", "script", "tuned_script", "floor")
    assert wire.keys() == {(name, rate) for name in contenders for rate in (500, 1000)}
    ours = wire["stack", 500]
    assert ours["processes"].keys() == PROCESSES
    for ratio, figure in {"wire_median": "median", "wire_p99": "p99", "cpu": "cpu"}.items():
        assert found["ratios"][ratio] == ours[figure] / wire["script", 500][figure] > 0
    assert found["trips"].keys() == {"position", "overspeed", "peak_current"}
    worst = max(trips["worst"] for trips in found["trips"].values())
    assert found["ratios"]["trip_p99"] == worst / ours["p99"]
