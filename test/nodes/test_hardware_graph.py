"""The hardware back end on a real graph, in real time, with a robot that speaks only its protocol."""

import json
import os
import signal
from unittest import mock

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.hardware_bench import GOAL, bench
from support.protocol_robots import (
    ARM_JOINTS,
    ARRAY,
    CONTROLLER_ORDER,
    JointRobot,
    UnitreeRobot,
    arm_settings,
    lenient,
)
from support.vendor_messages import encode, header

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.nodes.process.graph import best_effort
from sim2real_ros.robot.command import KP, new_command
from sim2real_ros.wire.commands import CommandEncoder, Tag

STATUE = """
from sim2real_ros.drivers.interface import Driver, driver

@driver("statue")
class Statue(Driver):
    def poll(self):
        self.port.report_temperatures([30] * 6)
        self.port.report_joints(self.port.options["pose"], [0] * 6, [0] * 6)
"""


def clear_for_tethered(box, robot):
    operator = box.operator
    operator.goal = GOAL
    assert operator.start("shadow", 0.3).ok
    assert operator.wait_for_verdict(1)["failures"] == []
    assert robot.device.command() == {}
    assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok


def reach(box, robot):
    reply = box.operator.start("tethered", support_confirmed=True)
    assert reply.ok, reply.text
    robot.until(lambda: robot.tool_error() < 0.01)


def test_a_forward_controller_is_checked_driven_and_stopped_when_the_driver_dies(tmp_path):
    settings = arm_settings("forward_controller", "velocity")
    with bench(tmp_path, settings, lambda host: JointRobot(host, "forward_controller", "velocity")) as robot:
        with sandbox(robot.bringup, robot.domain) as box:
            clear_for_tethered(box, robot)
            robot.order = ARM_JOINTS
            assert "takes its joints in another order" in box.operator.start("tethered", 1, True).text
            robot.order = CONTROLLER_ORDER

            rival = robot.in_thread(robot.host.graph.advertise, "controller/commands", ARRAY, 1)
            robot.body.braked = True
            robot.also["rival"] = lambda: rival.publish(encode(ARRAY, data=np.full(6, 1e-9)))
            robot.until(robot.device.command)
            assert "Another controller sends commands" in box.operator.start("tethered", 1, True).text
            del robot.also["rival"]
            box.operator.wait_for(lambda status: status["phase"] == "idle")

            robot.device.told = None
            robot.body.braked = False
            reach(box, robot)
            box.operator.goal = (0.35, 0.3, 0.45)
            robot.until(lambda: robot.speed() > 0.3)
            box.stack.children["driver"].send_signal(signal.SIGKILL)
            box.operator.wait_for(lambda status: status["phase"] == "idle")
            robot.until(lambda: robot.speed() < 1e-3)
            assert np.abs(robot.body.physics.position - box.stack.deployment.setup.default_pose).max() < 1.2
        robot.until(lambda: not robot.device.told.any())


def test_a_tripped_deadman_ends_its_own_run_and_no_later_one(tmp_path):
    settings = arm_settings("joint_state", "position")
    with (
        bench(tmp_path, settings, lambda host: JointRobot(host, "joint_state", "position")) as robot,
        sandbox(robot.bringup, robot.domain) as box,
    ):
        operator = box.operator
        supervisor = box.stack.children["supervisor"]
        clear_for_tethered(box, robot)
        reach(box, robot)
        supervisor.send_signal(signal.SIGSTOP)
        assert "Its deadman has tripped" in " ".join(operator.wait_for_verdict(2)["failures"])
        supervisor.send_signal(signal.SIGCONT)
        operator.wait_for(lambda status: status["supervisor"].get("latched") and not status["problems"])
        operator.wait_for(lambda status: not status["supervisor"]["faults"])
        assert operator.call("gates/reset").ok

        robot.until(lambda: robot.speed() < 0.01)
        operator.goal = (0.4, 0.2, 0.4)
        for run in (3, 5):
            # A shadow run silences the supervisor too. That must not move the arm, or bar the next run.
            held = robot.device.told
            assert operator.start("shadow", 0.7).ok
            assert operator.wait_for_verdict(run)["failures"] == []
            assert robot.device.told == pytest.approx(held, abs=1e-9)
            if operator.status()["clearance"] == "shadow":
                assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok
            assert operator.start("tethered", 0.7, support_confirmed=True).ok
            assert operator.wait_for_verdict(run + 1)["failures"] == []
            assert np.abs(robot.device.told - held).max() > 0.05


def test_the_doctor_finds_nothing_on_a_healthy_graph_and_then_each_planted_fault(tmp_path):
    settings = arm_settings("forward_controller", "position")
    with bench(tmp_path, settings, lambda host: JointRobot(host, "forward_controller", "position")) as robot:
        assert robot.doctor() == []
        robot.order = ARM_JOINTS
        diagnostics = ("motor_diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
        robot.in_thread(robot.host.graph.advertise, "controller/commands", ARRAY, 1)
        robot.in_thread(robot.host.graph.advertise, *diagnostics, best_effort())
        robot.in_thread(robot.host.subscribe, *diagnostics, len)
        measure = robot.device.measure
        robot.device.measure = lambda q, dq, effort, body: measure(np.degrees(q), dq, effort)
        found = {finding["check"] for finding in robot.doctor()}
        assert found == {"joint order", "competing publisher", "QoS mismatch", "degrees"}
        assert robot.device.command() == {}


def test_joint_state_commands_obey_only_their_own_supervisor_and_the_joystick_stops_them(tmp_path):
    settings = arm_settings("joint_state", "position")
    settings["joystick"] = {"estop_button": 1}
    settings["safety"]["heartbeat_from"] = "tethered"
    with bench(tmp_path, settings, lambda host: JointRobot(host, "joint_state", "position")) as robot:
        buttons = [0, 0]
        send, _ = robot.in_thread(robot.host.publisher, "joy", "sensor_msgs/msg/Joy")
        beats = []
        robot.in_thread(robot.host.subscribe, "estop", "std_msgs/msg/Bool", beats.append, best_effort())
        robot.also["joy"] = lambda: send(
            encode("sensor_msgs/msg/Joy", header=header(robot.host.stamp_now()), buttons=buttons)
        )
        with sandbox(robot.bringup, robot.domain) as box, robot.command("joystick", robot.path) as joystick:
            try:
                command = new_command(6)
                sent = []
                command[KP] = 10
                simulated = CommandEncoder(ARM_JOINTS, fingerprint(load_deployment(robot.path)).value)
                stranger = robot.in_thread(
                    robot.host.graph.advertise, "joint_commands", "trajectory_msgs/msg/JointTrajectory", 1
                )
                robot.until(lambda: stranger.get_subscription_count())
                robot.also["stranger"] = lambda: sent.append(
                    stranger.publish(simulated.encode(0, Tag(1), command))
                )
                robot.until(lambda: len(sent) > 50)
                robot.in_thread(robot.also.pop, "stranger")
                robot.in_thread(robot.host.node.destroy_publisher, stranger)
                assert robot.device.command() == {}

                robot.until(lambda: beats)
                box.operator.wait_for(lambda status: not status["supervisor"]["obstacles"])
                clear_for_tethered(box, robot)
                reach(box, robot)
                buttons[1] = 1
                assert "The e-stop is pressed." in " ".join(box.operator.wait_for_verdict(2)["failures"])
            finally:
                joystick.send_signal(signal.SIGINT)
        assert joystick.returncode == 0


def test_a_driver_of_the_users_own_is_loaded_as_a_plugin_and_feeds_a_shadow_run(tmp_path):
    settings = lenient(arm_settings())
    settings["robot"]["driver"] = {"type": "statue", "options": {"pose": [0, -0.4, 3.2, -0.6, 0, 0]}}
    (tmp_path / "robot.yaml").write_text(json.dumps(settings))
    (tmp_path / "statue.py").write_text(STATUE)
    bringup = Bringup(tmp_path / "robot.yaml", "hardware", home=tmp_path, plugins=(tmp_path / "statue.py",))
    with mock.patch.dict(os.environ), sandbox(bringup) as box:
        assert box.operator.start("shadow", 0.3).ok
        assert box.operator.wait_for_verdict(1)["failures"] == []


@pytest.mark.parametrize("family", ["unitree_go", "unitree_hg"])
def test_unitrees_own_message_types_carry_the_loop(tmp_path, family):
    pytest.importorskip(f"{family}.msg", reason=f"{family} is not built here")
    settings = arm_settings()
    slots = [5, 0, 19, 7, 2, 11]
    settings["robot"]["driver"] = {
        "type": family,
        "slots": dict(zip(ARM_JOINTS, slots, strict=True)),
        "period": 0.02,
    }
    with bench(tmp_path, settings, lambda host: UnitreeRobot(host, family, slots)) as robot:
        assert robot.doctor() == []
        with sandbox(robot.bringup, robot.domain) as box:
            clear_for_tethered(box, robot)
            reach(box, robot)
