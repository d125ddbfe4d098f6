"""An SO-101 whose six STS3215 servos answer on a pseudo-terminal. It shares no code with the driver.

The packets are those of FTServo_Python's `protocol_packet_handler.py`, and the memory is LeRobot's
`STS_SMS_SERIES_CONTROL_TABLE`, with the defaults of Feetech's memory table. Its rules:

- A packet with a wrong checksum, at another baud rate, or sent over a reply, is lost.
- A reading is the sensor's less Homing_Offset. Signed values are a sign bit and a magnitude.
- Torque is off at power-up, and the goal is 0. Writing a goal switches torque on, as Feetech's examples rely on.
- The goal is clamped to the position limits, and is approached no faster than Goal_Velocity.
- A load over Overload_Torque for Protection_Time leaves only Protective_Torque. Overheating cuts the torque.
"""

import contextlib
import json
import math
import os
import re
import select
import termios
import threading
import time
import tty

import mujoco
import numpy as np

from support.policies import linear

JOINTS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
PER_RADIAN = 4096 / math.tau
STALL = 1.62  # N·m: 16.5 kg·cm, from SO-ARM100's README
STIFFNESS = 17.8  # N·m/rad, from its joints_properties.xml
START = np.array([0.2, -0.3, 0.4, 0.5, -0.3, 0.4])
MOUNTED = [3690, 893, 3171, 3846, 2493, 3436]  # what each sensor reads with its joint at 0
HOMED_AT = [0.1, -0.08, 0.05, 0.12, 0.0, -0.15]  # the owner's idea of the middle, when LeRobot asked for it
PAST_THE_RANGE = [(0.04, 0.04), (0.1, 0.1), (0.01, 0.01), (0.13, 0.13), None, (0.0, 0.3)]  # the hard stops


def signed(value, bit):
    return abs(value) | (value < 0) << bit


class Servo:
    """One servo's memory and control loop."""

    def __init__(self, number, mounted):
        self.mounted = mounted
        self.memory = bytearray(87)
        self.celsius = 31
        self.connected = True
        defaults = {0: 3, 1: 10, 5: number, 8: 1, 13: 70, 14: 80, 15: 40, 18: 12, 19: 44, 21: 16, 22: 32}
        for address, value in {**defaults, 30: 1, 34: 20, 35: 200, 36: 80}.items():
            self.memory[address] = value
        for address, value in {3: 777, 11: 4095, 16: 1000, 28: 500}.items():
            self.put(address, value)
        self.power_up()

    def power_up(self):
        self.memory[40:] = bytes(47)
        self.put(48, self.word(16))
        self._setpoint = None
        self._overloaded_for = 0.0
        self._duty = 0.0

    def word(self, address):
        return self.memory[address] | self.memory[address + 1] << 8

    def put(self, address, value):
        self.memory[address : address + 2] = value & 0xFF, value >> 8

    def write(self, address, data):
        self.memory[address : address + len(data)] = data
        if address <= 42 < address + len(data):
            self.memory[40] = 1

    def ticks(self, angle):
        offset = self.word(31) & 0x7FF
        offset *= -1 if self.word(31) & 0x800 else 1
        return round(self.mounted + angle * PER_RADIAN - offset) % 4096

    @property
    def _speed_unit(self):
        return 1 if self.memory[18] & 4 else 50

    def sense(self, angle, speed):
        self.put(56, self.ticks(angle))
        self.put(58, signed(round(speed * PER_RADIAN / self._speed_unit), 15))
        self.put(60, signed(round(-1000 * self._duty), 10))
        self.memory[62] = 52
        self.memory[63] = self.celsius
        self.put(69, round(abs(self._duty) * 2.0 / 0.0065))

    def torque(self, angle, dt):
        memory = self.memory
        memory[65] &= ~4
        if self.celsius > memory[13]:
            memory[65] |= 4
            memory[40] = 0
        if memory[40] != 1:
            self._setpoint = None
            self._duty = 0.0
            return 0.0
        here = self.ticks(angle)
        goal = min(max(self.word(42), self.word(9)), self.word(11))
        step = (self.word(46) * self._speed_unit or 3400) * dt
        setpoint = here if self._setpoint is None else self._setpoint
        self._setpoint = setpoint + min(max(goal - setpoint, -step), step)
        most = memory[34] / 100 if memory[65] & 32 else self.word(48) / 1000
        self._duty = min(max((self._setpoint - here) / PER_RADIAN * STIFFNESS / STALL, -most), most)
        self._overloaded_for = self._overloaded_for + dt if abs(self._duty) > memory[36] / 100 else 0.0
        if self._overloaded_for > memory[35] / 100:
            memory[65] |= 32
        return self._duty * STALL


class So101:
    """The arm in MuJoCo, calibrated as `lerobot-calibrate` does it. It rests on a stand until torque comes on."""

    def __init__(self, folder, data):
        self.description = data / "robots/so101/so101_new_calib.xml"
        self._model = mujoco.MjModel.from_xml_string(
            re.sub(r"<geom [^>]*mesh=[^>]*>|<mesh [^>]*>", "", self.description.read_text())
        )
        self._model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
        self._data = mujoco.MjData(self._model)
        self.position = self._data.qpos
        self.velocity = self._data.qvel
        self.position[:] = START
        self.push = np.zeros(6)  # N·m from outside
        self.on_stand = True
        self.servos = [Servo(number, mounted) for number, mounted in enumerate(MOUNTED, 1)]
        self.writes = []  # the id, address and bytes of each
        self.collisions = 0
        self.damage = lambda number, reply: reply
        self.lock = threading.RLock()
        self.folder = folder
        self.port = folder / "ttyACM0"
        self.calibration = folder / "follower.json"
        self.calibration.write_text(json.dumps(self._calibrate(), indent=4))
        self._master = None
        self.plug()

    def _calibrate(self):
        entries = {}
        for index, servo in enumerate(self.servos):
            offset = servo.ticks(HOMED_AT[index]) - 2047
            servo.put(31, signed(offset, 11))
            if PAST_THE_RANGE[index]:
                self._model.jnt_range[index] += np.multiply(PAST_THE_RANGE[index], (-1, 1))
                servo.put(9, servo.ticks(self._model.jnt_range[index, 0]))
                servo.put(11, servo.ticks(self._model.jnt_range[index, 1]))
            ends = {"range_min": servo.word(9), "range_max": servo.word(11)}
            entries[JOINTS[index]] = {"id": index + 1, "drive_mode": 0, "homing_offset": offset, **ends}
        return entries

    def plug(self):
        with self.lock:
            self._master, self.terminal = os.openpty()
            tty.setraw(self.terminal)
            self._heard = b""
            self.port.symlink_to(os.ttyname(self.terminal))

    def unplug(self):
        with self.lock:
            if self._master is not None:
                self.port.unlink()
                os.close(self._master)
                os.close(self.terminal)
                self._master = None

    def advance(self, seconds):
        dt = self._model.opt.timestep
        self.serve()
        for _ in range(round(seconds / dt)):
            torques = [
                servo.torque(angle, dt)
                for servo, angle in zip(self.servos, self.position.tolist(), strict=True)
            ]
            self.on_stand &= not any(servo.memory[40] for servo in self.servos)
            if not self.on_stand:
                self._data.qfrc_applied[:] = self.push + torques
                mujoco.mj_step(self._model, self._data)

    def serve(self):
        """Obey every packet that has come."""
        while self._master is not None and select.select([self._master], [], [], 0)[0]:
            self._heard += os.read(self._master, 4096)
        while (start := self._heard.find(b"\xff\xff")) >= 0 and len(self._heard) > start + 3:
            end = start + 4 + self._heard[start + 3]
            if len(self._heard) < end:
                break
            packet = self._heard[start + 2 : end]
            self._heard = self._heard[end:]
            if sum(packet) % 256 != 255 or termios.tcgetattr(self.terminal)[5] != termios.B1000000:
                continue
            replies = self._obey(packet[0], packet[2], packet[3:-1])
            if replies and self._heard:
                self.collisions += 1
                self._heard = b""
            elif replies:
                os.write(self._master, replies)

    def _obey(self, number, instruction, values):
        if instruction == 0x01:
            return self._reply(number, 0, 0)
        if instruction == 0x02:
            return self._reply(number, *values)
        if instruction == 0x03:
            self._write(number, values[0], values[1:])
            return self._reply(number, 0, 0)
        if (number, instruction) == (0xFE, 0x82):
            return b"".join(self._reply(each, *values[:2]) for each in values[2:])
        if (number, instruction) == (0xFE, 0x83):
            for at in range(2, len(values), values[1] + 1):
                self._write(values[at], values[0], values[at + 1 : at + 1 + values[1]])
        return b""

    def _with_id(self, number):
        return [i for i, servo in enumerate(self.servos) if servo.connected and servo.memory[5] == number]

    def _write(self, number, address, data):
        self.writes.append((number, address, data))
        for index in self._with_id(number):
            self.servos[index].write(address, data)

    def _reply(self, number, address, length):
        found = self._with_id(number)
        if len(found) != 1:
            return b"\xff\x00\x55" * len(found)  # two talk at once
        servo = self.servos[found[0]]
        servo.sense(self.position[found[0]], self.velocity[found[0]])
        body = bytes([number, length + 2, servo.memory[65], *servo.memory[address : address + length]])
        return self.damage(number, b"\xff\xff" + body + bytes([~sum(body) & 0xFF]))

    @contextlib.contextmanager
    def in_real_time(self):
        """Serve on a thread. Yields a function that waits for a condition."""
        ended = threading.Event()
        stepped = threading.Condition(self.lock)

        def spin():
            clock = time.monotonic()
            while not ended.is_set():
                with contextlib.suppress(OSError):  # unplugged meanwhile
                    select.select([fd for fd in [self._master] if fd is not None], [], [], 0.01)
                with stepped:
                    seconds = (time.monotonic() - clock) // 0.002 * 0.002
                    clock += seconds
                    self.advance(seconds)
                    stepped.notify_all()

        def until(condition):
            with stepped:
                assert stepped.wait_for(condition, 60)

        thread = threading.Thread(target=spin, daemon=True)
        thread.start()
        try:
            yield until
        finally:
            ended.set()
            thread.join()

    def settings(self, pose=START):
        """A deployment whose policy asks for `pose`, whatever it observes."""
        model = linear(self.folder / "policy.onnx", np.zeros((6, 6)), np.subtract(pose, START))
        bus = {"port": str(self.port), "calibration": str(self.calibration)}
        return {
            "version": 2,
            "name": "so101",
            "robot": {
                "description": str(self.description),
                "driver": {"profile": "so101", "feetech": bus},
            },
            "policy": {
                "model": str(model),
                "period": 0.02,
                "joints": JOINTS,
                "default_pose": START.tolist(),
                "observations": ["joint_pos_rel"],
                "action": {"type": "position", "scale": 1},
            },
            "safety": {"safe_state": "hold", "blend_time": 0.3, "ramp_time": 0.2},
        }
