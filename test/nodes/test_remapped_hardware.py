"""The doctor and the driver's guards look at the hardware's topics under the names that ROS's rules give."""

import dataclasses
import json

import pytest

pytest.importorskip("rclpy")

from support.hardware_bench import GOAL, bench
from support.protocol_robots import ARM_JOINTS, ARRAY, CONTROLLER_ORDER, JointRobot, arm_settings

from sim2real_ros.nodes.bringup.sandbox import sandbox

RULES = ("--ros-args", "-r", "arm/commands:=controller/commands", "-r", "arm/states:=joint_states")


@pytest.fixture
def robot(tmp_path):
    """Its deployment names two topics that only RULES connect to it."""
    settings = arm_settings("forward_controller", "position")
    settings["robot"]["driver"]["state_topic"] = "arm/states"
    settings["robot"]["driver"]["commands"]["topic"] = "arm/commands"
    with bench(tmp_path, settings, lambda host: JointRobot(host, "forward_controller", "position")) as made:
        yield made


def test_the_doctor_finds_the_remapped_controller_with_its_order_of_joints_and_a_rival(robot):
    robot.order = ARM_JOINTS
    robot.in_thread(robot.host.graph.advertise, "controller/commands", ARRAY, 1)
    with robot.command("doctor", robot.path, "--json", "--seconds", "1", *RULES) as doctor:
        problems = {finding["check"]: finding["problem"] for finding in json.load(doctor.stdout)["findings"]}
    assert problems.keys() - {"low rate", "stamp skew"} == {"competing publisher", "joint order"}
    assert "on /controller/commands" in problems["competing publisher"]


def test_the_driver_checks_the_remapped_controller_and_drives_it(robot):
    with sandbox(dataclasses.replace(robot.bringup, ros_args=RULES), robot.domain) as box:
        operator = box.operator
        operator.goal = GOAL
        assert operator.start("shadow", 0.3).ok
        assert operator.wait_for_verdict(1)["failures"] == []
        assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok
        robot.order = ARM_JOINTS
        assert "takes its joints in another order" in operator.start("tethered", 1, True).text
        robot.order = CONTROLLER_ORDER
        reply = operator.start("tethered", support_confirmed=True)
        assert reply.ok, reply.text
        robot.until(robot.device.command)
