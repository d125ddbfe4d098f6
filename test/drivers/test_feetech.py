"""The Feetech driver, through the maker's library and a pseudo-terminal, judged by what the simulated arm did."""

import fcntl
import os
import select
import struct
import sys
import types

import numpy as np
import pytest

pytest.importorskip("scservo_sdk", reason="the extra `feetech` is not installed")

from support.feetech_servos import JOINTS, START, STIFFNESS, So101
from support.protocol_robots import hardware
from support.vendor_messages import decode

from sim2real_ros.drivers import feetech_bus
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.conformance import check_driver
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import KD, KP, POSITION, new_command
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.motion_checks import FreezeWatch

JOINT_STATE = "sensor_msgs/msg/JointState"
POSE = START + np.array([0.3, 0.2, -0.3, -0.2, 0.4, 0.3])
SAG = 0.05  # rad: the shoulder carries about 0.6 N·m, at 17.8 N·m/rad
TIOCGEXCL = 0x80045440


@pytest.fixture
def arm(tmp_path, data, monkeypatch):
    """The servos answer when the driver waits. A wait that nothing ends adds its length to `arm.waited`."""
    arm = So101(tmp_path, data)
    arm.waited = 0.0

    def wait(readers, writers, errors, timeout):
        arm.serve()
        if not select.select(readers, [], [], 0)[0]:
            arm.waited += timeout

    monkeypatch.setattr(feetech_bus, "select", types.SimpleNamespace(select=wait))
    monkeypatch.setattr(feetech_bus, "time", types.SimpleNamespace(monotonic=lambda: arm.waited))
    yield arm
    arm.unplug()


class Rig:
    def __init__(self, arm, settings=None):
        self.arm = arm
        self.bus = MemoryBus()
        self.heard = {}
        deployment = hardware(settings or arm.settings())
        for topic in ("joint_states", "currents", "temperatures", "battery"):
            kind = "sensor_msgs/msg/BatteryState" if topic == "battery" else JOINT_STATE
            self.heard[topic] = []
            self.bus.subscribe_sensor(
                getattr(deployment.settings.topics, topic), kind, self.heard[topic].append
            )
        self.bridge = Bridge(deployment, self.bus)
        self.port = self.bridge.port
        self.longest_wait = 0.0
        self.fastest = 0.0
        self.run(0.01)

    def run(self, seconds, run=None, target=None):
        """Pass the time, with a command in each period if `run` is given."""
        for _ in range(round(seconds / 0.01)):
            self.bus.time += 0.01
            if run is not None:
                command = new_command(6)
                command[POSITION] = target
                command[KP] = STIFFNESS
                command[KD] = 0.6
                self.bridge.command(run, command)
            before = self.arm.waited
            self.bridge.tick()
            self.longest_wait = max(self.longest_wait, self.arm.waited - before)
            self.arm.advance(0.01)
            self.fastest = max(self.fastest, np.abs(self.arm.velocity).max())

    def move(self, run, pose):
        for target in np.linspace(self.arm.position.copy(), pose, 50):
            self.run(0.01, run, target)
        self.run(0.5, run, pose)

    def last(self, topic):
        return decode(JOINT_STATE, self.heard[topic][-1])


def test_the_readings_are_the_arms_own_angles_and_nothing_is_written_before_a_command(arm):
    arm.position[:] = [-1.5, 1.2, -0.7, 0.1, 2.0, -0.17]
    arm.velocity[:] = [1.0, -1.0, 0.5, -0.5, 0.0, 2.0]
    arm.servos[1].memory[18] = 8  # this one counts its speed in fifties
    arm.servos[2].celsius = 48
    rig = Rig(arm)
    rig.run(1)
    state = rig.last("joint_states")
    assert list(state.name) == JOINTS
    assert state.position == pytest.approx(arm.position, abs=0.002)
    assert state.velocity == pytest.approx(arm.velocity, abs=0.004)
    assert np.isnan(state.effort).all()
    assert list(rig.last("temperatures").effort) == [31, 31, 48, 31, 31, 31]
    assert decode("sensor_msgs/msg/BatteryState", rig.heard["battery"][-1]).voltage == pytest.approx(5.2)
    rig.bridge.close()
    arm.serve()
    assert (rig.port.problem, arm.writes, arm.on_stand) == ("", [], True)


def test_a_joint_that_creeps_between_two_ticks_is_not_taken_for_a_frozen_sensor(arm):
    rig = Rig(arm)
    deployment = rig.port.deployment
    watch = FreezeWatch(deployment.limits)
    state = deployment.new_state()

    def is_ever_frozen(speed, moves):
        arm.velocity[0] = speed
        found = []
        for _ in range(60):
            arm.position[0] += speed * 0.01 * moves
            rig.run(0.01)
            state.position[:] = rig.last("joint_states").position
            state.velocity[:] = rig.last("joint_states").velocity
            found += watch.check(rig.bus.time, state, None, Mode.SHADOW)
        return bool(found)

    assert not any(is_ever_frozen(speed, moves=True) for speed in (0.003, 0.012, 0.025))
    assert is_ever_frozen(0.025, moves=False)


def test_the_arm_follows_holds_at_a_stop_and_still_holds_after_the_driver_has_closed(arm):
    rig = Rig(arm)
    rig.run(0.5, 1, START)
    assert arm.position == pytest.approx(START, abs=SAG)
    rig.move(1, POSE)
    assert arm.position == pytest.approx(POSE, abs=SAG)
    # The simulated servo draws 2 A at its 1.62 N·m.
    assert rig.last("currents").effort[1] == pytest.approx(
        abs(arm.position[1] - POSE[1]) * STIFFNESS / 1.62 * 2, abs=0.06
    )
    stood = arm.position.copy()
    rig.run(1)
    rig.bridge.close()
    arm.advance(1)
    assert arm.position == pytest.approx(stood, abs=0.02)
    assert min(address for _, address, _ in arm.writes) == 40  # the EEPROM lies below
    assert arm.collisions == 0


def test_torque_comes_on_only_after_the_goal_is_where_the_servo_stands(arm):
    rig = Rig(arm)
    rig.run(0.01, 1, START)
    first, second, *_ = [(address, data) for number, address, data in arm.writes if number == 1]
    # The profile's 4.4 rad/s is 2868.4 ticks/s.
    assert first == (41, struct.pack("<BHHH", 254, arm.servos[0].ticks(START[0]), 0, 2869))
    assert second == (40, b"\x01")


def test_a_first_target_far_from_the_arm_is_reached_without_a_leap(arm):
    rig = Rig(arm)
    command = new_command(6)
    command[POSITION] = START + np.array([1, 0, 0, 0, 0, 0])
    fastest = 0.0
    for _ in range(200):
        rig.bus.time += 0.01
        rig.bridge.driver.poll()
        rig.bridge.driver.write(command)
        arm.advance(0.01)
        fastest = max(fastest, arm.velocity[0])
    assert arm.position[0] == pytest.approx(START[0] + 1, abs=0.01)
    assert fastest < 1.5  # half the tethered 2.2 rad/s, and the loop's overshoot


def test_a_goal_never_leaves_the_calibrated_range(arm):
    rig = Rig(arm)
    command = new_command(6)
    command[POSITION] = START
    rig.bridge.driver.write(command)
    command[POSITION] = [-9, 9, -9, 9, -9, 9]
    rig.bridge.driver.write(command)
    arm.serve()
    ends = [servo.word(11 if index % 2 else 9) for index, servo in enumerate(arm.servos)]
    assert [servo.word(42) for servo in arm.servos] == ends


@pytest.mark.parametrize(
    ("address", "value", "words"),
    [
        (3, 4, "elbow_flex (servo 3) is of model 772"),
        (5, 9, "No sound reply comes from elbow_flex (servo 3)."),
        (5, 4, "from elbow_flex (servo 3), wrist_flex (servo 4). Check the cable to it, and that it alone"),
        (9, 0, "elbow_flex (servo 3) holds a range_min of 768"),
        (12, 15, "elbow_flex (servo 3) holds a range_max of"),
        (18, 28, "counts whole turns"),
        (30, 2, "Angular_Resolution of 2"),
        (32, 0x0C, "holds a homing_offset of -1157, and the calibration file has 1157"),
        (33, 1, "operating mode 1, not position mode"),
    ],
)
def test_a_servo_that_is_not_what_the_file_says_is_named_and_nothing_is_commanded(arm, address, value, words):
    arm.servos[2].memory[address] = value
    rig = Rig(arm)
    rig.run(0.2, 1, POSE)
    assert words in rig.port.problem
    assert (arm.writes, rig.heard["joint_states"]) == ([], [])


def test_servos_at_another_baud_rate_never_hold_the_process_for_more_than_one_timeout(arm):
    settings = arm.settings()
    settings["robot"]["driver"]["feetech"]["baud_rate"] = 500_000
    rig = Rig(arm, settings)
    rig.run(1)
    assert "No servo answers" in rig.port.problem
    assert rig.longest_wait == pytest.approx(0.02)


def test_a_device_that_never_stops_sending_does_not_hold_the_process(arm, monkeypatch):
    monkeypatch.setattr(arm, "serve", lambda: os.write(arm._master, b"\x55" * 6))
    rig = Rig(arm)
    rig.run(0.08)
    assert "No servo answers" in rig.port.problem


def test_the_port_is_ours_alone_until_the_driver_closes(arm):
    def is_exclusive():
        return struct.unpack("i", fcntl.ioctl(arm.terminal, TIOCGEXCL, bytes(4)))[0]

    first = Rig(arm)
    second = Rig(arm)
    assert is_exclusive()
    assert "Another program has it" in second.port.problem
    first.bridge.close()
    assert not is_exclusive()
    second.run(0.6)
    assert second.port.problem == ""


def test_damaged_replies_are_dropped_and_a_few_of_them_stop_nothing(arm):
    rig = Rig(arm)
    random = np.random.default_rng(0)
    damaged = []

    def damage(number, reply):
        if random.random() > 0.04:
            return reply
        damaged.append(number)
        at = random.integers(len(reply))
        flipped = bytes([reply[at] ^ 1 << random.integers(8)])
        return reply[:at] + [flipped, b"", b"\xff\xff\x07"][random.integers(3)] + reply[at + 1 :]

    arm.damage = damage
    for _ in range(300):
        rig.run(0.01)
        assert rig.port.problem == ""
        assert rig.port.readings[POSITION] == pytest.approx(START, abs=0.002)
    assert len(damaged) > 50
    assert rig.longest_wait <= 0.02 + 1e-9


def test_one_wild_temperature_is_not_reported_and_a_lasting_one_is(arm):
    rig = Rig(arm)
    for step in range(70):
        arm.servos[0].celsius = 69 if step % 7 == 3 else 31
        rig.run(0.01)
    assert {decode(JOINT_STATE, data).effort[0] for data in rig.heard["temperatures"]} == {31}
    arm.servos[0].celsius = 69
    rig.run(0.15)
    assert rig.last("temperatures").effort[0] == 69


def test_with_the_cable_pulled_the_arm_holds_and_only_a_later_run_moves_it(arm):
    rig = Rig(arm)
    rig.move(1, POSE)
    stood = arm.position.copy()
    arm.unplug()
    rig.run(0.05, 1, START)
    assert "Check the USB cable" in rig.port.problem
    rig.run(0.6, 1, START)
    assert "It does not exist" in rig.port.problem
    arm.plug()
    rig.run(1, 1, START)
    assert rig.port.problem == "The servos were lost during the run, and get no more goals in it."
    rig.run(1.5)
    assert rig.port.problem == ""
    assert arm.position == pytest.approx(stood, abs=0.005)
    rig.move(2, START)
    assert arm.position == pytest.approx(START, abs=SAG)


def test_another_arm_on_the_same_port_is_refused(arm):
    rig = Rig(arm)
    arm.unplug()
    rig.run(0.1)
    arm.servos[0].put(31, 12)
    arm.plug()
    rig.run(0.6)
    assert "The file is another arm's" in rig.port.problem


@pytest.mark.parametrize("seconds", [0.05, 0.8])
def test_after_a_power_cut_the_fallen_arm_does_not_leap_back_to_its_target(arm, seconds):
    rig = Rig(arm)
    rig.move(1, POSE)
    for servo in arm.servos:
        servo.power_up()
        servo.connected = False
    rig.run(seconds, 1, POSE)
    for servo in arm.servos:
        servo.connected = True
    rig.run(1, 1, POSE)
    assert ("has gone limp" if seconds < 0.1 else "were lost during the run") in rig.port.problem
    rig.run(4)
    assert not any(servo.memory[40] for servo in arm.servos)
    fallen = arm.position.copy()
    assert fallen[1] > POSE[1] + 0.5
    assert rig.port.problem == ""
    rig.fastest = 0.0
    rig.run(0.5, 2, fallen)
    assert all(servo.memory[40] for servo in arm.servos)
    assert rig.fastest < 0.3


def test_an_overheated_servo_is_named_and_left_off_while_the_others_hold(arm):
    rig = Rig(arm)
    rig.move(1, POSE)
    arm.servos[4].celsius = 71
    rig.run(0.05, 1, POSE)
    assert "wrist_roll (servo 5) reports overheating" in rig.port.problem
    arm.servos[4].celsius = 60
    rig.run(0.5, 1, POSE)
    assert "reports overheating" in rig.port.problem
    assert [servo.memory[40] for servo in arm.servos] == [1, 1, 1, 1, 0, 1]
    assert arm.position[:4] == pytest.approx(POSE[:4], abs=SAG)


def test_a_strained_servo_warns_before_its_own_protection_becomes_a_fault(arm):
    rig = Rig(arm)
    rig.run(0.2, 1, START)
    arm.push[0] = 1.45  # 90% of the stall torque
    rig.run(1, 1, START)
    assert (rig.port.problem, rig.port.warning) == (
        "",
        "shoulder_pan (servo 1) is driven above its overload level, 80%.",
    )
    rig.run(1.3, 1, START)
    assert "shoulder_pan (servo 1) reports overload" in rig.port.problem


def test_a_limp_servo_outside_its_calibrated_range_is_not_switched_on(arm):
    arm.position[0] = 2.2
    rig = Rig(arm)
    rig.run(0.1, 1, START)
    assert "shoulder_pan (servo 1) is outside its calibrated range" in rig.port.problem
    assert arm.writes == []


def test_an_unused_servo_is_left_alone_and_the_joints_may_come_in_any_order(arm):
    settings = arm.settings()
    settings["policy"].update(joints=JOINTS[4::-1], default_pose=START[4::-1].tolist())
    settings["robot"]["limits"] = {"velocity": 3, "effort": 1.5}
    settings["robot"]["driver"].update(type="feetech", profile=True)
    settings["robot"]["driver"]["feetech"]["unused"] = ["gripper"]
    arm.servos[5].connected = False
    rig = Rig(arm, settings)
    assert rig.port.readings[POSITION] == pytest.approx(START[4::-1], abs=0.002)
    rig.bridge.driver.write(np.tile(START[4::-1], (5, 1)))
    arm.serve()
    assert [servo.word(42) for servo in arm.servos[:5]] == pytest.approx(
        [servo.ticks(angle) for servo, angle in zip(arm.servos[:5], START[:5], strict=True)], abs=1
    )
    assert {number for number, _, _ in arm.writes} == {1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("section", "change", "words"),
    [
        ("safety", {"safe_state": "damp"}, "cannot damp"),
        ("policy", {"action": {"type": "effort", "scale": 1}}, "must give positions"),
        ("policy", {"observations": ["joint_effort"]}, "measures no effort"),
        ("robot", {"motors": {"current_from": "effort", "torque_constant": 1}}, "measures no effort"),
        ("driver", {"temperature": "diagnostics"}, "takes none of these"),
        ("driver", {"effort_is": "current"}, "takes none of these"),
        # 14 + 6 × 37 + 26 bytes take 2.62 ms, which may be 70% of a period.
        ("driver", {"period": 0.003}, "must be at least 0.0038 s for 6 servos"),
    ],
)
def test_a_deployment_that_asks_what_the_servos_cannot_do_is_refused(arm, section, change, words):
    settings = arm.settings()
    {**settings, "driver": settings["robot"]["driver"]}[section].update(change)
    with pytest.raises(InputError, match=words):
        Bridge(hardware(settings), MemoryBus())


def test_a_missing_library_names_its_extra(arm, monkeypatch):
    monkeypatch.setitem(sys.modules, "scservo_sdk", None)
    with pytest.raises(InputError, match=r"sim2real_ros\[feetech\]"):
        Rig(arm)


def test_the_driver_conforms(arm):
    class Device:
        sends_nan = False

        def measure(self, position, velocity, effort):
            arm.position[:] = position
            arm.velocity[:] = velocity
            self.measured = True

        def command(self):
            arm.serve()
            if not arm.writes:
                return {}
            return {"position": np.array([(s.word(42) - s.ticks(0)) * 2 * np.pi / 4096 for s in arm.servos])}

        def once(self, number, reply):
            """A servo always answers, so a silent period is one whose replies are lost."""
            if not self.measured:
                return b""
            self.measured = not (number == 6 and len(reply) == 37)
            return reply

    device = Device()
    arm.damage = device.once
    settings = arm.settings()
    settings["robot"]["driver"]["period"] = 0.02
    check_driver(hardware(settings), device)
