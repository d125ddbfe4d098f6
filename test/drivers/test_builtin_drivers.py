"""The built-in drivers on a robot that speaks only its protocol: calibration, health and settings."""

import math

import numpy as np
import pytest
from support.protocol_robots import ARM_JOINTS, JOINT_STATE, JointRobot, arm_settings, hardware
from support.vendor_messages import decode, encode, header

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import EFFORT, KP, POSITION, new_command

ZERO = np.zeros(6)


def wired(interface="effort", settings=None):
    bus = MemoryBus()
    robot = JointRobot(bus, "forward_controller", interface)
    bridge = Bridge(hardware(settings or arm_settings(interface=interface)), bus)
    robot.measure(ZERO, ZERO, ZERO)
    return bridge, robot, bus


def listen(bus, topic):
    heard = []
    bus.subscribe_sensor(topic, JOINT_STATE, lambda data: heard.append(decode(JOINT_STATE, data)))
    return heard


def pushing(effort):
    command = new_command(6)
    command[EFFORT] = effort
    return command


def test_readings_are_calibrated_by_hand_worked_figures():
    _, robot, bus = wired()
    heard = listen(bus, "calibrated_joint_states")
    robot.measure(ZERO + 1, ZERO + 2, ZERO + 3)
    assert heard[0].name == ARM_JOINTS
    assert heard[0].position == pytest.approx([1.1, -1, 0.2, -0.8, 0.02, 1])
    assert heard[0].velocity == pytest.approx([2, -2, 1, -2, 0.04, 2])
    assert heard[0].effort == pytest.approx([3, -3, 6, -3, 150, 3])


def test_the_pd_law_stays_within_the_effort_limit_between_commands():
    bridge, robot, bus = wired()
    command = new_command(6)
    command[POSITION, 0] = 0.1
    command[KP, 0] = 200
    bridge.command(1, command)
    assert robot.told[0] == 0
    bus.time += 0.001
    robot.measure(ZERO + 1, ZERO, ZERO)
    assert robot.told[0] == -60


@pytest.mark.parametrize("fault", ["silent", "frozen", "nan"])
def test_a_loop_closed_here_sends_zero_without_a_state_to_trust(fault):
    bridge, robot, bus = wired()
    bus.stamp_now = (lambda: 1.0) if fault == "frozen" else bus.now
    for _ in range(6):
        bridge.command(1, pushing(1.0))
        bus.time += 0.02
        if fault != "silent":
            robot.measure(ZERO + (math.nan if fault == "nan" else 0), ZERO, ZERO)
        bridge.tick()
    assert not bridge.deadman.tripped
    assert robot.told.tolist() == [0] * 6


def test_a_wrapping_encoder_gets_no_full_turn(tmp_path):
    settings = arm_settings(interface="position")
    with open(settings["robot"]["description"]) as file:  # noqa: PTH123
        (tmp_path / "arm.urdf").write_text(
            file.read().replace('roll" type="revolute"', 'roll" type="continuous"')
        )
    settings["robot"]["description"] = str(tmp_path / "arm.urdf")
    bridge, robot, bus = wired("position", settings)
    command = new_command(6)
    command[POSITION, 5] = 3.2
    told = []
    for _ in range(20):
        bus.time += 0.005
        robot.measure(ZERO - 3.1, ZERO, ZERO)
        bridge.command(1, command)
        bridge.tick()
        told.append(robot.told[5])
    assert told[-1] == pytest.approx(3.2 - 2 * math.pi)
    assert told == sorted(told) and told[0] > -3.1


def test_states_that_need_no_change_are_not_relayed_and_renamed_ones_are():
    settings = arm_settings()
    del settings["robot"]["joint_calibration"], settings["topics"]
    _, robot, bus = wired(settings=settings)
    heard = listen(bus, "joint_states")
    robot.measure(ZERO, ZERO, ZERO)
    assert len(heard) == 1
    settings = arm_settings()
    settings["robot"]["driver"]["names"] = {"wrist_roll": "gripper"}
    _, robot, bus = wired(settings=settings)
    heard = listen(bus, "calibrated_joint_states")
    robot.measure(ZERO + 1, ZERO, ZERO)
    assert (heard[0].name[5], heard[0].position[5]) == ("wrist_roll", 0)


def health(quantity, source, topic, kind, **fields):
    settings = arm_settings()
    settings["robot"]["driver"][quantity] = source
    settings["robot"]["motors"]["current_from"] = "topic"
    _, _, bus = wired(settings=settings)
    heard = listen(bus, f"joint_{quantity}s")
    bus.publisher(topic, kind)[0](encode(kind, header=header(7.0), **fields))
    return {
        name: value for message in heard for name, value in zip(message.name, message.effort, strict=True)
    }


def test_current_comes_from_a_dynamic_joint_state_by_name():
    values = [
        {"interface_names": ["position", "current"], "values": [9.0, 1500.0]},
        {"interface_names": ["current"], "values": [1.0]},
        {"interface_names": ["position"], "values": [9.0]},
    ]
    source = {"source": "dynamic_joint_states", "scale": 0.001}
    kind = "control_msgs/msg/DynamicJointState"
    fields = {"joint_names": ["elbow", "gripper", "wrist_yaw"], "interface_values": values}
    assert health("current", source, "dynamic_joint_states", kind, **fields) == {"elbow": 1.5}


def test_temperature_comes_from_a_topic_for_each_joint():
    found = health(
        "temperature", "temperature", "elbow/temperature", "sensor_msgs/msg/Temperature", temperature=41.0
    )
    assert found == {"elbow": 41}


@pytest.mark.parametrize(
    ("text", "level", "value"),
    [
        ("41.5", 0, 41.5),
        (" 4.15e1 °C ", 1, 41.5),
        ("41,5", 0, math.nan),
        ("106 F", 0, math.nan),
        ("41", 3, None),
    ],
)
def test_a_diagnostic_is_read_only_if_it_is_fresh_and_plainly_celsius(text, level, value):
    source = {"source": "diagnostics", "name": "drives: {joint}", "key": "Winding"}
    values = [{"key": "Mode", "value": "on"}, {"key": "Winding", "value": text}]
    status = [{"name": "battery"}, {"name": "drives: elbow", "level": level, "values": values}]
    found = health(
        "temperature", source, "/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", status=status
    )
    assert found == ({} if value is None else {"elbow": pytest.approx(value, nan_ok=True)})


def changed(path, value):
    settings = place = arm_settings(interface="position")
    *parents, key = path.split(".")
    for parent in parents:
        place = place[parent]
    place[key] = value
    return settings


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("robot.joint_calibration.sign", 1),
        ("robot.joint_calibration.offset", 0.001),
        ("robot.joint_calibration.gear", 3),
        ("robot.imu", {"rpy": [0, 0, 1.57]}),
        ("robot.driver.commands.joints", ARM_JOINTS),
    ],
)
def test_wiring_is_part_of_the_fingerprint(path, value):
    before = fingerprint(hardware(arm_settings(interface="position")))
    assert fingerprint(hardware(changed(path, value))).differences(before.parts) == ["calibration"]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("robot.driver", None, "joint_calibration: is applied by the driver"),
        ("robot.joint_calibration.sign", 2, "sign: must be 1 or -1"),
        ("robot.joint_calibration.gear", 0, "gear: must be above 0"),
        ("robot.joint_calibration.offset", {"elbo": 1}, "Did you mean 'elbow'"),
        ("robot.driver.commands.joints", [], "order of the controller's own `joints`"),
        ("robot.driver.commands.joints", ARM_JOINTS[1:], "must name shoulder_pan once"),
        ("robot.driver.commands.joints", [*ARM_JOINTS, "gripper"], "'gripper' is not one of policy.joints"),
        ("robot.driver.commands", "controller/commands", "give a topic and its interface"),
        ("robot.driver.commands.topic", "joint_commands", "already topics.commands"),
        ("robot.driver.names", {"elbow": "wrist_yaw"}, "two joints the same name"),
        ("robot.driver.current", "dynamic_joint_states", "current_from is effort"),
        ("robot.driver.slots", {"elbow": 1}, "only Unitree's drivers"),
        ("robot.driver.type", "forward_controler", "Did you mean 'forward_controller'"),
        ("topics", {}, "topics.joint_states: the hardware publishes 'joint_states'"),
        ("safety.safe_state", "damp", "a position interface cannot damp"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_fix(path, value, message):
    with pytest.raises(InputError, match=message):
        Bridge(hardware(changed(path, value)), MemoryBus())
