"""The operator's commands, against `sim2real up`."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import termios
from pathlib import Path

import pytest
import yaml

pytest.importorskip("rclpy")

from command_line import SIM2REAL, on_domain, sim2real

from sim2real_ros.examples import ARM
from sim2real_ros.nodes.operator import Operator
from sim2real_ros.nodes.sandbox import PATIENCE, private_domain
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.arming import Activity


@contextlib.contextmanager
def up(folder):
    """The arm, with one run per gate and no drill."""
    settings = yaml.safe_load(ARM.read_text())
    settings["gates"].update(runs=1, checks={"tethered": []}, latency_margin=None)
    (folder / "arm.yaml").write_text(json.dumps(settings))
    words = ["up", folder / "arm.yaml", "--home", folder, "--lockstep"]
    words += ["--policy", ARM.with_name("policy.onnx"), "--robot", ARM.with_name("arm.urdf")]
    with (
        private_domain() as domain,
        subprocess.Popen(
            [*SIM2REAL, *words], env=on_domain(domain), stderr=subprocess.PIPE, text=True
        ) as stack,
    ):
        try:
            assert any("motors off" in line for line in stack.stderr)
            with Operator(timeout=PATIENCE, domain=domain) as operator:
                yield stack, operator, domain
        finally:
            stack.terminate()


def clear_for_tethered(operator):
    assert operator.start(seconds=2.1).ok
    assert operator.wait_for_verdict(1)["passed"]
    assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok


def test_an_operator_is_refused_with_reasons_then_promotes_stops_resets_and_demotes(tmp_path):
    with up(tmp_path) as (_, operator, domain):

        def said(*words):
            return sim2real(*words, "--timeout", PATIENCE, domain=domain)

        code, text = said("start", "--mode", "tethered")
        assert (code, "shadow" in text, "support" in text) == (1, True, True)
        assert said("start", "--goal", "1,2")[0] == 2
        assert said("start", "--seconds", 2.1, "--goal", "0.4,-0.2,0.3")[0] == 0
        code, text = said("review")
        evidence = re.search(r"Evidence: (\w+)", text)[1]
        assert (code, "Ready for tethered" in text) == (0, True)
        assert said("approve", "tethered", "--operator", "a tester", "--evidence", evidence)[0] == 0
        assert said("start", "--support-confirmed")[0] == 0
        assert said("estop")[0] == 0
        operator.wait_for(lambda status: status["phase"] == "idle" and not status["supervisor"]["faults"])
        code, text = said("status")
        assert (code, "The e-stop is pressed" in text) == (1, True)
        assert said("reset")[0] == 0
        assert operator.status()["supervisor"]["activity"] == "off"
        assert said("demote", "--reason", "a loose cable")[0] == 0
        assert operator.status()["clearance"] == "shadow"


def test_ctrl_c_ends_in_the_safe_state_with_a_whole_log_and_no_orphan_and_the_clearance_stays(tmp_path):
    with up(tmp_path) as (stack, operator, _):
        clear_for_tethered(operator)
        assert operator.start(support_confirmed=True).ok
        operator.wait_for(lambda status: status["supervisor"]["activity"] == "armed")
        children = Path(f"/proc/{stack.pid}/task/{stack.pid}/children").read_text().split()
        stack.send_signal(signal.SIGINT)
        assert stack.wait() == 0
    assert len(children) == 5
    assert [pid for pid in children if Path(f"/proc/{pid}").exists()] == []
    log = read_run(tmp_path / "arm/mujoco/logs/run-000002-tethered.mcap")
    assert (log.damage, log.losses) == (None, {})
    assert [event["text"] for event in log.events_of("activity")] == ["armed", "stopping", "off"]
    assert log.supervisor.column("activity")[-1] == Activity.OFF
    with up(tmp_path) as (_, operator, _):
        status = operator.status()
        assert (status["clearance"], status["supervisor"]["engaged"]) == ("tethered", False)


def test_watch_shows_each_joint_and_its_key_is_an_e_stop(tmp_path):
    screen, terminal = pty.openpty()
    before, shown = termios.tcgetattr(terminal), [""]

    def read_until(text):
        while text not in shown[0]:
            shown[0] += os.read(screen, 65536).decode(errors="ignore")

    with up(tmp_path) as (_, operator, domain):
        clear_for_tethered(operator)
        environment = {**on_domain(domain), "COLUMNS": "120", "LINES": "40"}
        words = [*SIM2REAL, "watch", "--timeout", str(PATIENCE)]
        with subprocess.Popen(words, env=environment, stdin=terminal, stdout=terminal) as watch:
            try:
                read_until("wrist_roll")
                assert operator.start(support_confirmed=True).ok
                read_until("ms from state to command")
                os.write(screen, b" ")
                read_until("LATCHED")
                os.write(screen, b"q")
                read_until("\x1b[?1049l")
                assert watch.wait() == 0
            finally:
                watch.kill()
        assert "e-stop is pressed" in operator.wait_for_verdict(2)["failures"][0]
    assert re.search(r"elbow +\d\.\d{3} +-?\d+\.\d A +\[\.{10}\] +0% +25 °C", shown[0])
    assert termios.tcgetattr(terminal) == before


def test_a_command_with_no_stack_says_what_to_check():
    with private_domain() as domain:
        code, text = sim2real("status", "--timeout", 0.2, domain=domain)
    assert (code, "ROS_DOMAIN_ID" in text) == (2, True)
