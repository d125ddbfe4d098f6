"""An error in a user's term or driver stops the run and is named. Only a malformed message is ignored."""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")

from support.protocol_robots import arm_settings, hardware, lenient
from support.short_course import arm_course

from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.guarded import GuardedDriver
from sim2real_ros.drivers.interface import Driver
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.drivers.unitree_messages import Go, Hg
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain, sandbox
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.record.reader import read_run
from sim2real_ros.robot.command import KP, new_command
from sim2real_ros.wire import plain, sensors
from sim2real_ros.wire.commands import CommandDecoder
from sim2real_ros.wire.joystick import decode_joy

TERM = """
from sim2real_ros.policy.terms import observation_term

@observation_term("fragile", needs=["position"])
def fragile(setup):
    def read(inputs):
        if inputs.tick == 60:
            return {}["gripper"]
        return inputs.state.position - setup.default_pose
    return read
"""

DRIVER = """
import json, pathlib
from sim2real_ros.drivers.interface import Driver, driver

@driver("fragile")
class Fragile(Driver):
    def __init__(self, port):
        super().__init__(port)
        self.folder = pathlib.Path(port.options["folder"])
        self.broken = False
        port.node.create_timer(0.01, self.check)

    def check(self):
        if (self.folder / "break the timer").exists():
            self.broken = True
            [][3]

    def poll(self):
        self.port.report_temperatures([30] * 6)
        self.port.report_joints(self.port.options["pose"], [0] * 6, [0] * 6)

    def write(self, command):
        if (self.folder / "break the writes").exists():
            raise OSError("the board is gone")
        if self.broken:
            (self.folder / "written after the error").touch()

    def close(self):
        (self.folder / "closed").touch()
"""


@contextlib.contextmanager
def stack_with_output(bringup):
    """A sandbox whose processes may end, and a function that gives all that they have printed."""
    with mock.patch.dict(os.environ), tempfile.TemporaryFile("a+") as output:

        def printed():
            output.seek(0)
            return output.read()

        with sandbox(bringup, start=False) as box:
            box.stack._output = output
            box.stack.start()
            box.operator.wait_until_ready()
            box.operator.join()
            box.operator.watchdog = lambda: None
            yield box, printed


def clear_for_tethered(operator):
    assert operator.start("shadow", 0.3).ok
    assert operator.wait_for_verdict(1)["failures"] == []
    assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok


@pytest.fixture(scope="module")
def host():
    with private_domain() as domain, contextlib.closing(Graph("host", domain=domain)) as graph:
        yield Host(graph)


@pytest.mark.parametrize("error", [KeyError, ValueError, TypeError, IndexError, ZeroDivisionError])
def test_an_error_after_the_decoding_is_not_taken_for_a_malformed_message(host, error):
    def receive(data):
        plain.decode_bool(data)
        raise error

    with pytest.raises(error):
        host.guarded(error.__name__, receive)(plain.encode_bool(True))
    assert error.__name__ not in host.malformed


@pytest.mark.parametrize(
    "decode",
    [
        plain.decode_bool,
        plain.decode_json,
        plain.decode_array,
        lambda data: plain.decode_goal("pose", data),
        sensors.JointStateDecoder().decode,
        sensors.decode_imu,
        sensors.decode_odometry,
        sensors.decode_battery,
        CommandDecoder(["elbow"]).decode,
        decode_joy,
        Go().decode,
        Hg().decode,
    ],
)
@given(body=st.binary(max_size=60))
def test_a_message_that_cannot_be_decoded_is_ignored(host, decode, body):
    host.guarded("noise", decode)(b"\0\1\0\0" + body)
    host.malformed.clear()
    host.guarded("empty", decode)(b"\0\1\0\0")
    assert list(host.malformed) == ["empty"]


def test_a_terms_error_is_printed_stops_the_run_and_bars_the_next_and_odd_messages_do_none_of_that(tmp_path):
    path = arm_course(tmp_path)
    settings = json.loads(path.read_text())
    settings["policy"]["observations"][0] = "fragile"
    path.write_text(json.dumps(settings))
    (tmp_path / "terms.py").write_text(TERM)
    bringup = Bringup(path, home=tmp_path, lockstep=True, plugins=(tmp_path / "terms.py",))
    with stack_with_output(bringup) as (box, printed):
        operator = box.operator
        operator.goal = (0.4, -0.2, 0.3)
        for topic in (names.STATUS, names.LEASE, names.DONE, names.TURN):
            odd = operator.in_thread(lambda t=topic: operator.graph.advertise(t, names.STRING, reliable()))
            operator.wait_for(
                lambda _, odd=odd, topic=topic: (
                    odd.publish(plain.encode_json({"stage": 20, "node": []}))
                    or f"ignoring a message on {topic}" in printed()
                ),
                limit=60,
            )
        clear_for_tethered(operator)
        assert "Traceback" not in printed()

        assert operator.start("tethered", 5, support_confirmed=True).ok
        verdict = operator.wait_for_verdict(2)
        cause = f"KeyError: 'gripper' ({tmp_path / 'terms.py'}, line 8)"
        assert cause in verdict["failures"][0]
        assert cause in operator.start("shadow").text
        assert operator.status()["supervisor"]["activity"] == "off"
        assert printed().count("Traceback") == 1
        assert 'return {}["gripper"]' in printed()
        assert "joint_states" not in printed()
    log = read_run(Path(verdict["log"]))
    assert (log.damage, log.losses) == (None, {})


def test_a_driver_that_fails_still_writes_the_stop_and_is_closed_once_it_cannot_write(tmp_path):
    settings = lenient(arm_settings())
    options = {"pose": [0, -0.4, 3.2, -0.6, 0, 0], "folder": str(tmp_path)}
    settings["robot"]["driver"] = {"type": "fragile", "options": options}
    (tmp_path / "robot.yaml").write_text(json.dumps(settings))
    (tmp_path / "board.py").write_text(DRIVER)
    bringup = Bringup(tmp_path / "robot.yaml", "hardware", home=tmp_path, plugins=(tmp_path / "board.py",))
    with stack_with_output(bringup) as (box, printed):
        operator = box.operator
        clear_for_tethered(operator)
        assert operator.start("tethered", support_confirmed=True).ok
        operator.wait_for(lambda status: status["supervisor"]["activity"] == "armed")
        (tmp_path / "break the timer").touch()
        failure = operator.wait_for_verdict(2)["failures"][0]
        assert f"IndexError: list index out of range ({tmp_path / 'board.py'}, line 16)" in failure
        assert operator.status()["supervisor"]["activity"] == "off"
        assert (tmp_path / "written after the error").exists()
        assert printed().count("Traceback") == 1
        assert not (tmp_path / "closed").exists()

        (tmp_path / "break the writes").touch()
        assert box.stack.children["driver"].wait(60) == 1
        assert (tmp_path / "closed").exists()
        assert "OSError: the board is gone" in printed()


class Board(Driver):
    def __init__(self, port):
        super().__init__(port)
        self.written = []
        self.can_write = True

    def poll(self):
        raise TypeError("no frame")

    def write(self, command):
        if not self.can_write:
            raise ValueError("no link")
        self.written.append(command.copy())


@pytest.fixture
def guarded():
    """A bridge whose driver fails at every poll, with a deadman of 0.5 s."""
    bus = MemoryBus()
    bridge = Bridge(hardware(lenient(arm_settings())), bus)
    board = Board(bridge.port)
    errors = []
    bridge.driver = GuardedDriver(board, errors.append)
    bridge.port.report_joints(np.zeros(6), np.zeros(6))
    return bus, bridge, board, errors


def test_the_deadman_reaches_the_motors_though_every_poll_fails(guarded):
    bus, bridge, board, errors = guarded
    bridge.command(1, new_command(6))
    assert not board.written[-1][KP].any()
    bus.time += 0.6
    bridge.port.report_joints(np.zeros(6), np.zeros(6))
    bridge.tick()
    assert board.written[-1][KP].all()  # it holds
    assert [str(error) for error in errors] == ["no frame"]


def test_a_driver_is_given_up_only_when_no_write_has_worked_for_the_deadmans_timeout(guarded):
    bus, bridge, board, _ = guarded
    for can_write in (False, True, False, False):  # the last two span exactly 0.5 s
        bus.time += 0.5
        board.can_write = can_write
        bridge.driver.write(new_command(6))
        bridge.driver.poll()
    bus.time += 0.001
    with pytest.raises(ValueError, match="no link"):
        bridge.driver.poll()
