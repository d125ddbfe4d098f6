import struct

import numpy as np
import pytest
from support.protocol_robots import UnitreeRobot, arm_settings, hardware, vendor_crc
from support.vendor_messages import FIELDS, decode, encode

from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.drivers.unitree_messages import Go, Hg
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.loading import load_robot

SLOT = np.arange(12)
COMMAND = np.array([0.1 * SLOT, -0.5 * SLOT + 0.0, 0.25 * SLOT, 20 + SLOT, 0.5 + 0 * SLOT])
COMMAND[1, 0] = -0.0
# What the vendor's own get_crc, compiled, gives for COMMAND.
FAMILIES = [("unitree_go", Go, 0x571B00F1), ("unitree_hg", Hg, 0xF983C773)]


@pytest.mark.parametrize(("package", "family", "crc"), FAMILIES)
def test_a_command_has_the_crc_that_the_vendors_code_gives(package, family, crc):
    message = decode(f"{package}/msg/LowCmd", family().encode(SLOT, COMMAND, 5))
    assert message.crc == vendor_crc(package, message) == crc
    motor = message.motor_cmd[4]
    unused = message.motor_cmd[12]
    assert (motor.mode, motor.q, motor.dq, motor.tau, motor.kp, motor.kd) == pytest.approx(
        (1, 0.4, -2, 1, 24, 0.5)
    )
    assert (unused.kp, unused.kd, unused.tau) == (0, 0, 0)


@pytest.mark.parametrize("kind", FIELDS)
def test_the_tests_definitions_are_those_of_the_installed_packages(kind):
    package, _, name = kind.split("/")
    installed = getattr(pytest.importorskip(f"{package}.msg", reason=f"{package} is not built here"), name)
    from rclpy.serialization import deserialize_message, serialize_message

    assert [field.split()[1] for field in FIELDS[kind].split("; ")] == list(
        installed.get_fields_and_field_types()
    )
    data = encode(kind)
    assert 0 <= len(serialize_message(deserialize_message(data, installed))) - len(data) < 4


@pytest.mark.parametrize(("package", "family", "crc"), FAMILIES)
def test_the_installed_packages_read_our_commands_and_we_their_states(package, family, crc):
    messages = pytest.importorskip(f"{package}.msg", reason=f"{package} is not built here")
    from rclpy.serialization import deserialize_message, serialize_message

    command = deserialize_message(family().encode(SLOT, COMMAND, 5), messages.LowCmd)
    assert (command.crc, command.motor_cmd[11].kp) == (crc, 31)
    state = messages.LowState(tick=77)
    state.motor_state[19].tau_est = 2.5
    state.imu_state.accelerometer[2] = 9.5
    state.wireless_remote[39] = 7
    read = family().decode(serialize_message(state))
    assert (read.tick, read.motors[2, 19], read.imu[9], read.remote[39]) == (77, 2.5, 9.5, 7)


def test_the_usual_slots_are_the_joints_of_the_vendors_g1_in_order(data):
    robot = load_robot(data / "robots/unitree_rl_gym/g1_29dof_rev_1_0.urdf")
    assert Hg.usual_slots == {name: slot for slot, name in enumerate(robot.joints)}


def unitree_arm(**driver):
    settings = arm_settings()
    bus = MemoryBus()
    slots = dict(zip(settings["policy"]["joints"], range(6), strict=True))
    settings["robot"]["driver"] = {"type": "unitree_go", "slots": slots, **driver}
    return Bridge(hardware(settings), bus), UnitreeRobot(bus, "unitree_go", range(6)), bus


def test_a_state_whose_tick_stands_still_goes_stale():
    bridge, robot, bus = unitree_arm()
    for _ in range(3):
        robot.measure(*np.zeros((3, 6)))
        robot._tick -= 2
        bus.time += 0.04
    assert not bridge.port.fresh


def test_the_handset_is_published_as_a_joystick():
    _, robot, bus = unitree_arm(remote_topic="joy")
    heard = []
    bus.subscribe_sensor("joy", "sensor_msgs/msg/Joy", heard.append)
    robot.remote = struct.pack(
        "<2xH5f", 1 << 9, 0.5, -0.25, 0.125, 9, 1
    )  # B, and the left stick up and right
    robot.measure(*np.zeros((3, 6)))
    joy = decode("sensor_msgs/msg/Joy", heard[0])
    assert (joy.axes.tolist(), np.flatnonzero(joy.buttons).tolist()) == ([-0.5, 1, 0.25, 0.125], [9])


@pytest.mark.parametrize("slots", [{}, {"shoulder_pan": 25}, {"shoulder_pan": 1, "shoulder_lift": 1}])
def test_a_joint_without_a_motor_of_its_own_is_refused(slots):
    with pytest.raises(
        InputError, match=r"slots: shoulder_\w+ needs a motor number of its own, from 0 to 19"
    ):
        unitree_arm(slots=slots)
