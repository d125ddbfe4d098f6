"""The real `ros2` command, with the service calls as docs/reference/ros-interface.md types them."""

import contextlib
import os
import pty
import re
import shutil
import signal
import subprocess
import sys

import pytest
from support.paths import ROOT

if shutil.which("ros2") is None:
    pytest.skip("the ros2 command comes with a ROS 2 installation", allow_module_level=True)

from support.command_line import on_domain
from support.short_course import arm_course, assert_stopped_in_order

from sim2real_ros.nodes.bringup.sandbox import PATIENCE, private_domain
from sim2real_ros.nodes.clients.operator import Operator

LAUNCH = ["ros2", "launch", str(ROOT / "launch/sim.launch.py"), f"python:={sys.executable}"]


def documented(service):
    page = (ROOT / "docs/reference/ros-interface.md").read_text()
    return re.search(rf"^ros2 service call /{service} .*(\n  .*)*", page, re.MULTILINE)[0]


@contextlib.contextmanager
def at_a_terminal(words, domain):
    """There `launch` passes on no signal: Ctrl-C reaches the whole process group by itself."""
    keyboard, stdin = pty.openpty()
    with subprocess.Popen(words, env=on_domain(domain), stdin=stdin, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()
            os.close(keyboard)
            os.close(stdin)


def test_an_approval_goes_through_as_documented_and_ctrl_c_leaves_a_whole_log_and_no_process(tmp_path):
    words = [*LAUNCH, f"deployment:={arm_course(tmp_path)}", f"home:={tmp_path}", "lockstep:=true"]
    with (
        private_domain() as domain,
        at_a_terminal(words, domain) as launch,
        Operator(timeout=PATIENCE, domain=domain) as operator,
    ):

        def typed(line):
            environment = {**on_domain(domain), "USER": "tester"}
            return subprocess.check_output(["sh", "-c", line], env=environment, text=True, timeout=PATIENCE)

        operator.wait_until_ready()
        assert "successful=True" in typed(documented("gates/start_with"))
        assert operator.wait_for_verdict(1)["passed"]
        review = typed(documented("gates/review"))
        assert "Ready for tethered" in review
        evidence = re.search(r"Evidence: (\w+)", review)[1]
        assert "successful=True" in typed(documented("gates/approve").replace("EVIDENCE", evidence))
        assert operator.start("tethered", support_confirmed=True).ok
        operator.wait_for(lambda status: status["supervisor"]["activity"] == "armed")
        os.killpg(launch.pid, signal.SIGINT)
        assert launch.wait() == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(launch.pid, 0)
    assert_stopped_in_order(tmp_path / "arm/mujoco/logs/run-000002-tethered.mcap")


@pytest.mark.parametrize(
    ("argument", "message"),
    [("policy:=gone.onnx", "gone.onnx does not exist"), ("python:=/gone", "python:=/gone cannot be run")],
)
def test_a_bad_argument_stops_the_launch_with_its_cause_before_any_process_starts(argument, message):
    with private_domain() as domain:
        words = [*LAUNCH, "deployment:=example:arm", argument]
        done = subprocess.run(words, env=on_domain(domain), capture_output=True, text=True, timeout=PATIENCE)
    said = done.stdout + done.stderr
    assert (done.returncode, message in said, "process started" in said) == (1, True, False), said


def test_ros2_run_starts_a_stack_and_a_run_in_the_namespace_that_its_arguments_name(tmp_path):
    if subprocess.run(["ros2", "pkg", "prefix", "sim2real_ros"], capture_output=True).returncode:
        pytest.skip("`ros2 run` needs the package to be built, and its workspace sourced")
    run = ["ros2", "run", "sim2real_ros", "sim2real"]
    in_cell = ["--ros-args", "-r", "__ns:=/cell"]
    words = [*run, "up", arm_course(tmp_path), "--home", tmp_path, "--lockstep", *in_cell, "-r", "goal:=/aim"]
    with (
        private_domain() as domain,
        at_a_terminal(words, domain) as stack,
        Operator("cell", PATIENCE, domain) as operator,
    ):
        try:
            assert operator.wait_until_ready()["goal"]["topic"] == "/aim"
            start = [
                *run,
                "start",
                "--seconds",
                "0.3",
                "--goal",
                "0.45,-0.15,0.3",
                "--timeout",
                "60",
                *in_cell,
            ]
            assert "Run 1 passed." in subprocess.check_output(start, env=on_domain(domain), text=True)
        finally:
            os.killpg(stack.pid, signal.SIGINT)
        assert stack.wait() == 0
