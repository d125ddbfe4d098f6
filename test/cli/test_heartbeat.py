"""`estop --heartbeat` and `watch --heartbeat` beat only while their key works. On real terminals and pipes."""

import contextlib
import json
import os
import pty
import select
import shlex
import signal
import subprocess
import termios
import threading
from unittest import mock

import pytest

pytest.importorskip("rclpy")

from support.command_line import SIM2REAL, on_domain, sim2real
from support.protocol_robots import arm_settings, lenient
from support.short_course import arm_course

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import PATIENCE, sandbox
from sim2real_ros.nodes.process import names

pytestmark = pytest.mark.xdist_group("heartbeat")

MANNEQUIN = """
from sim2real_ros.drivers.interface import Driver, driver

@driver("mannequin")
class Mannequin(Driver):
    def poll(self):
        self.port.report_temperatures([30] * 6)
        self.port.report_joints([0, -0.4, 3.2, -0.6, 0, 0], [0] * 6, [0] * 6)
"""
QUESTION = b"\x1b[6n"


class Terminal:
    """The far end of a pty. It reads while `reads` is set, and tells its cursor's place while `answers` is."""

    def __init__(self, answers):
        self.master, self.device = pty.openpty()
        self.reads = True
        self.answers = answers
        self._shown = b""
        self._unanswered = 0
        self._news = threading.Condition()
        self._open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def type(self, keys):
        with self._news:
            self._shown = b""
        os.write(self.master, keys.encode())

    def wait_for(self, text):
        with self._news:
            assert self._news.wait_for(lambda: text.encode() in self._shown, PATIENCE), self._shown[-2000:]

    def hang_up(self):
        if self._open:
            self._open = False
            self._thread.join()
            os.close(self.master)
            os.close(self.device)

    def _serve(self):
        while self._open:
            if select.select([self.master] if self.reads else [], [], [], 0.01)[0]:
                with self._news:
                    before = self._shown.count(QUESTION)
                    self._shown += os.read(self.master, 65536)
                    self._unanswered += self._shown.count(QUESTION) - before
                    self._news.notify_all()
            if self.answers and self._unanswered:
                os.write(self.master, b"\x1b[12;1R" * self._unanswered)
                self._unanswered = 0


@pytest.fixture(scope="module")
def hardware_box(tmp_path_factory):
    """Its supervisor misses the heartbeat in every mode, so its faults show whether there is one."""
    folder = tmp_path_factory.mktemp("heartbeat")
    settings = lenient(arm_settings())
    settings["robot"]["driver"] = {"type": "mannequin", "period": 0.02}
    settings["safety"]["heartbeat_from"] = "shadow"
    settings["safety"]["timeouts"]["estop"] = 0.3
    (folder / "robot.yaml").write_text(json.dumps(settings))
    (folder / "mannequin.py").write_text(MANNEQUIN)
    bringup = Bringup(folder / "robot.yaml", "hardware", home=folder, plugins=(folder / "mannequin.py",))
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ):
            box = stack.enter_context(sandbox(bringup))
        yield box


@pytest.fixture
def box(hardware_box):
    until_fault(hardware_box, "estop_silent")
    until_fault(hardware_box, "estop", present=False)
    assert hardware_box.operator.call(names.RESET).ok
    return hardware_box


def until_fault(box, label, present=True):
    def holds(status):
        faults = status["supervisor"].get("faults")
        return faults is not None and any(fault[0] == label for fault in faults) == present

    return box.operator.wait_for(holds, label, PATIENCE)


def until_beating(box):
    until_fault(box, "estop_silent", present=False)


def until_latched(box):
    box.operator.wait_for(lambda s: "estop" in s["supervisor"].get("latched_faults", []), "a press", PATIENCE)


def heartbeat_words(command):
    return [*SIM2REAL, command, "--heartbeat", "--timeout", str(PATIENCE)]


@contextlib.contextmanager
def started(box, words, stdin, output, **variables):
    environment = {**on_domain(box.domain), "COLUMNS": "120", "LINES": "40", **variables}
    for name in ("TMUX", "STY"):
        environment.pop(name, None)
    with subprocess.Popen(words, env=environment, stdin=stdin, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.send_signal(signal.SIGHUP)  # a shell ignores the other


@contextlib.contextmanager
def on_a_terminal(box, words, answers=True, over_ssh=False):
    with contextlib.ExitStack() as stack:
        terminal = Terminal(answers)
        stack.callback(terminal.hang_up)
        variables = {"SSH_TTY": os.ttyname(terminal.device)} if over_ssh else {}
        yield (
            terminal,
            stack.enter_context(started(box, words, terminal.device, terminal.device, **variables)),
        )


def test_ctrl_d_ends_the_heartbeat_and_leaves_the_terminal_as_it_was(box):
    with on_a_terminal(box, heartbeat_words("estop")) as (terminal, process):
        before = termios.tcgetattr(terminal.device)
        until_beating(box)
        terminal.type("\x04")
        until_fault(box, "estop_silent")
        terminal.wait_for("NO HEARTBEAT: Ctrl-D ended the input.")
        assert process.wait(PATIENCE) == 1
        assert termios.tcgetattr(terminal.device) == before


@pytest.mark.parametrize(("command", "from_the_start"), [("estop", True), ("watch", False)])
def test_a_hung_link_that_swallows_output_has_no_heartbeat_until_it_is_back(box, command, from_the_start):
    words = heartbeat_words(command)
    with on_a_terminal(box, words, answers=not from_the_start, over_ssh=from_the_start) as (
        terminal,
        process,
    ):
        if not from_the_start:
            until_beating(box)
            terminal.answers = False
        until_fault(box, "estop_silent")
        terminal.wait_for("NO HEARTBEAT: the terminal does not answer.")
        terminal.answers = True
        until_beating(box)
        terminal.hang_up()
        until_fault(box, "estop_silent")
        process.wait(PATIENCE)  # it ends by itself


def test_a_terminal_that_is_not_read_ends_the_heartbeat_and_its_key_still_presses(box):
    with on_a_terminal(box, heartbeat_words("watch"), answers=False) as (terminal, _):
        until_beating(box)
        terminal.reads = False
        until_fault(box, "estop_silent")
        terminal.type(" ")
        until_latched(box)
        terminal.reads = True
        until_beating(box)


def test_a_stopped_or_background_job_has_no_heartbeat_and_its_key_works_again_in_the_foreground(box):
    with on_a_terminal(box, ["setsid", "--ctty", "bash", "--norc", "-i"]) as (terminal, _):
        terminal.type(f"{shlex.join(heartbeat_words('estop'))}\n")
        until_beating(box)
        terminal.type("\x1a")
        until_fault(box, "estop_silent")
        terminal.type("\x15bg\n")  # Ctrl-U first: the shell may have been sent an answer
        terminal.wait_for("NO HEARTBEAT: this command is in the background")
        until_fault(box, "estop_silent")
        terminal.type("\x15fg\n")
        until_beating(box)
        assert box.operator.status()["supervisor"]["latched"] == []
        terminal.type(" ")
        until_latched(box)


@pytest.mark.parametrize(("command", "key"), [("estop", b" "), ("watch", b"\n")])
def test_an_open_pipe_is_a_button_and_a_closed_one_is_not(box, tmp_path, command, key):
    with (
        (tmp_path / "output").open("w") as output,
        started(box, heartbeat_words(command), subprocess.PIPE, output) as process,
    ):
        until_beating(box)
        os.write(process.stdin.fileno(), key)
        until_latched(box)
        until_beating(box)
        process.stdin.close()
        until_fault(box, "estop_silent")


def test_hardware_gets_no_heartbeat_without_a_key(box):
    code, text = sim2real("estop", "--heartbeat", "--timeout", PATIENCE, domain=box.domain)
    assert (code, "NO HEARTBEAT: there is no key" in text) == (1, True)
    with started(box, heartbeat_words("watch"), subprocess.DEVNULL, subprocess.PIPE) as process:
        assert any(b"NO HEARTBEAT: there is no key" in line for line in process.stdout)
        assert any(b"has no heartbeat" in line for line in process.stdout)  # in its next frame


def test_a_press_that_is_not_answered_ends_the_heartbeat_until_it_is(box):
    supervisor = box.stack.children["supervisor"]
    with on_a_terminal(box, heartbeat_words("estop")) as (terminal, _):
        until_beating(box)
        supervisor.send_signal(signal.SIGSTOP)
        try:
            terminal.type("\n")
            terminal.wait_for("NO HEARTBEAT: a press cannot reach the supervisor.")
        finally:
            supervisor.send_signal(signal.SIGCONT)
        until_latched(box)
        terminal.wait_for("The e-stop is latched.")
        until_beating(box)


def test_a_script_with_no_key_may_beat_for_a_simulator_and_is_told_so(tmp_path):
    path = arm_course(tmp_path)
    settings = json.loads(path.read_text())
    settings["safety"]["heartbeat_from"] = "shadow"
    path.write_text(json.dumps(settings))
    with sandbox(Bringup(path, home=tmp_path, lockstep=True)) as box:
        for run, command in enumerate(("estop", "watch"), start=1):
            until_fault(box, "estop_silent")
            with started(box, heartbeat_words(command), subprocess.DEVNULL, subprocess.PIPE) as process:
                lines = process.stderr if command == "estop" else process.stdout
                assert any(b"Only a simulator gets it like this" in line for line in lines)
                until_beating(box)
                assert box.operator.start(seconds=1.0).ok
                assert box.operator.wait_for_verdict(run)["failures"] == []
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE) == 0
