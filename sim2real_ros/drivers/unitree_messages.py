"""Unitree's LowCmd and LowState as bytes, after the definitions in unitreerobotics/unitree_ros2.

Both have a fixed size. CDR aligns each number by itself, as `struct`'s native mode does. The CRC runs over
the vendor's C struct, which also aligns each nested struct: `0I` in a format does that.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.unitree_models import GO, HG, MODELS, SERVO
from sim2real_ros.wire.cdr import decoder

_PREAMBLE = b"\x00\x01\x00\x00"
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_NO_POSITION, _NO_VELOCITY = 2.146e9, 16000.0  # unitree_go's words for no target


def crc(data: bytes) -> int:
    """Polynomial 0x04C11DB7 from all ones, over little-endian words, each from its top bit: zlib's, mirrored."""
    mirrored = np.frombuffer(data, "<u4").byteswap().tobytes().translate(_MIRRORED)
    return int(f"{zlib.crc32(mirrored) ^ 0xFFFFFFFF:032b}"[::-1], 2)


@dataclass(frozen=True)
class LowState:
    tick: int
    imu: Array  # quaternion (wxyz), gyroscope, accelerometer
    motors: Array  # rows of position, velocity, effort, temperature and voltage, for every slot
    remote: bytes
    machine: int = 0


@decoder
def _fields(layout: struct.Struct, data: bytes) -> tuple:
    if data[:2] != _PREAMBLE[:2]:
        raise ValueError("not little-endian CDR")
    return layout.unpack_from(data, 4)


class _Family:
    slots: int
    usual_slots: Mapping[str, int]  # of the family's commonest robot
    _head: str
    _motor: str
    _tail: str
    _unused: list[list[float]]  # what each slot gets when it is limp

    def __init__(self, modes: Sequence[int] | None = None) -> None:
        """`modes` has the motor mode of every slot."""
        self._modes = modes or [SERVO] * self.slots
        self._wire = struct.Struct(self._head + self._motor * self.slots + self._tail)
        self._memory = struct.Struct(self._head + f"0I{self._motor}" * self.slots + self._tail)

    def _encode(self, head: Sequence[int], slots: Sequence[int], command: Array) -> bytes:
        motors = list(self._unused)
        for slot, values in zip(slots, command.T.tolist(), strict=True):  # q, dq, tau, kp and kd
            motors[slot] = [self._modes[slot], *values]
        fields = [*head, *(value for motor in motors for value in motor)]
        return _PREAMBLE + self._wire.pack(*fields) + struct.pack("<I", crc(self._memory.pack(*fields)))


class Go(_Family):
    """unitree_go: the Go2, B2 and H1."""

    slots = 20
    usual_slots = MODELS["go2"].motors
    _head = "3B19x"
    _motor = "B5f12x"
    _tail = "64x"
    _state = struct.Struct("22x10f13x" + "B2f4xf12xb0I12x" * 20 + "44x16xI40s1x0f4x2x0ff")

    def __init__(self, modes: Sequence[int] | None = None) -> None:
        super().__init__(modes)
        self._unused = [[mode, _NO_POSITION, _NO_VELOCITY, 0, 0, 0] for mode in self._modes]

    def encode(self, slots: Sequence[int], command: Array, machine: int) -> bytes:
        return self._encode((0xFE, 0xEF, 0xFF), slots, command)

    def decode(self, data: bytes) -> LowState:
        fields = _fields(self._state, data)
        motors = np.array(fields[10:-3], dtype=float).reshape(self.slots, 5).T[1:]
        tick, remote, volts = fields[-3:]
        return LowState(tick, np.array(fields[:10]), np.vstack([motors, np.full(self.slots, volts)]), remote)


class Hg(_Family):
    """unitree_hg: the G1 and H1-2, with their ankles and waist in pitch and roll."""

    slots = 35
    usual_slots = MODELS["g1"].motors
    _head = "2B"
    _motor = "B5f4x"
    _tail = "16x"
    _state = struct.Struct("9xBI10f14x" + "x2f4xf2hf28x" * 35 + "40s")

    def __init__(self, modes: Sequence[int] | None = None) -> None:
        super().__init__(modes)
        self._unused = [[0, 0, 0, 0, 0, 0]] * self.slots

    def encode(self, slots: Sequence[int], command: Array, machine: int) -> bytes:
        """The robot ignores a command that does not echo its `machine`."""
        return self._encode((0, machine), slots, command)

    def decode(self, data: bytes) -> LowState:
        fields = _fields(self._state, data)
        q, dq, tau, case, winding, volts = np.array(fields[12:-1], dtype=float).reshape(self.slots, 6).T
        motors = np.array([q, dq, tau, np.maximum(case, winding), volts])
        return LowState(fields[1], np.array(fields[2:12]), motors, fields[-1], fields[0])


FAMILIES: dict[str, type[Go | Hg]] = {GO: Go, HG: Hg}


def handset(remote: bytes) -> tuple[list[float], list[int]]:
    """Axes as ROS has them (left stick's left and up, then the right's), and the sixteen buttons."""
    keys, left_x, right_x, right_y, _, left_y = struct.unpack_from("<2xH5f", remote)
    return [-left_x, left_y, -right_x, right_y], [keys >> bit & 1 for bit in range(16)]
