"""Unitree's LowCmd and LowState as bytes, after the definitions in unitreerobotics/unitree_ros2.

Both have a fixed size. CDR aligns each number by itself, as `struct`'s native mode does. The CRC runs over
the vendor's C struct, which also aligns each nested struct: `0I` in a format does that.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.unitree_models import GO, HG, MODELS, SERVO
from sim2real_ros.wire.cdr import PREAMBLE, Cursor, decoder

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_NO_POSITION = 2.146e9  # unitree_go's value for "no position target"
_NO_VELOCITY = 16000.0  # and for "no velocity target"
_GO_HEAD = (0xFE, 0xEF, 0xFF)  # `head` and `level_flag`, which selects low-level control
_PITCH_AND_ROLL = 0  # unitree_hg's `mode_pr`
_IMU_SIZE = 10  # numbers
_FEET = 4
_COMMAND_SIZE = 6  # fields of a motor: its mode, and a column of a command
TEMPERATURE = 3  # rows of `LowState.motors`
VOLTS = 4


def crc(data: bytes) -> int:
    """Return Unitree's checksum.

    It is polynomial 0x04C11DB7 from all ones, over little-endian words, each from its top bit.
    That is zlib's CRC with the bits of its input and of its result mirrored.
    """
    mirrored = np.frombuffer(data, "<u4").byteswap().tobytes().translate(_MIRRORED)
    result = (zlib.crc32(mirrored) ^ 0xFFFFFFFF).to_bytes(4, "little")
    return int.from_bytes(result.translate(_MIRRORED), "big")


@dataclass(frozen=True)
class LowState:
    """What the driver uses of a LowState message."""

    tick: int
    imu: Array  # quaternion (wxyz), gyroscope, accelerometer
    motors: Array  # rows of position, velocity, effort, temperature and voltage, for every slot
    remote: bytes  # the handset's
    machine: int = 0  # unitree_hg's `mode_machine`
    # The rest are for every slot too, but for the feet. None is what the family does not report.
    errors: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # words
    lost: Array | None = None  # counts of lost packets
    casing: Array | None = None  # °C
    winding: Array | None = None  # °C
    foot_forces: Array | None = None  # of the four feet, in the sensors' own counts


class _Family:
    """One of Unitree's message packages. `_head`, `_motor` and `_tail` are the `struct` formats of its LowCmd."""

    slots: int
    usual_slots: Mapping[str, int]  # of the family's commonest robot
    _state: struct.Struct  # of its LowState
    # Where these lie among the fields of `unpack`.
    tick_at: int
    machine_at: int | None
    imu_at: int  # the first of ten
    feet_at: int | None  # the first of four
    _first_motor_at: int  # of its position, which its velocity and its effort follow
    _motor_size: int  # fields
    _error_after: int  # fields from a motor's position to its error word
    _head: str
    _motor: str
    _tail: str
    _unused: list[float]  # the fields of every slot, when it is limp

    def __init__(self, modes: Sequence[int] | None = None) -> None:
        """`modes` has the motor mode of every slot."""
        self._modes = modes or [SERVO] * self.slots
        self._wire = struct.Struct(self._head + self._motor * self.slots + self._tail)
        self._memory = struct.Struct(self._head + f"0I{self._motor}" * self.slots + self._tail)

    @decoder
    def unpack(self, data: bytes) -> tuple:
        """Return the fields of a LowState that the driver uses, in the message's order."""
        return self._state.unpack_from(data, Cursor(data).at)

    def motor_at(self, slot: int) -> int:
        """Return where a motor's position lies among the fields. Its velocity and its effort follow."""
        return self._first_motor_at + slot * self._motor_size

    def error_at(self, slot: int) -> int:
        """Return where a motor's error word lies among the fields."""
        return self.motor_at(slot) + self._error_after

    def _encode(self, head: Sequence[int], slots: Sequence[int], command: Array) -> bytes:
        fields = [*head, *self._unused]
        for slot, values in zip(slots, command.T.tolist(), strict=True):  # q, dq, tau, kp and kd
            start = len(head) + slot * _COMMAND_SIZE
            fields[start : start + _COMMAND_SIZE] = self._modes[slot], *values
        checksum = crc(self._memory.pack(*fields))
        return PREAMBLE + self._wire.pack(*fields) + struct.pack("<I", checksum)


class Go(_Family):
    """unitree_go: the Go2, B2 and H1."""

    slots = 20
    usual_slots = MODELS["go2"].motors
    _head = "3B19x"
    _motor = "B5f12x"
    _tail = "64x"
    _state = struct.Struct("22x10f13x" + "B2f4xf12xb2I4x" * 20 + "44x4h8xI40s1x0f4x2x0ff")
    tick_at = -3
    machine_at = None
    imu_at = 0
    feet_at = -3 - _FEET
    _first_motor_at = _IMU_SIZE + 1
    _motor_size = 7
    _error_after = 5

    def __init__(self, modes: Sequence[int] | None = None) -> None:
        super().__init__(modes)
        self._unused = [
            value for mode in self._modes for value in (mode, _NO_POSITION, _NO_VELOCITY, 0, 0, 0)
        ]

    def encode(self, slots: Sequence[int], command: Array, machine: int) -> bytes:
        """Return a LowCmd with one column of `command` in each of `slots`. The other motors are limp."""
        return self._encode(_GO_HEAD, slots, command)

    def decode(self, data: bytes) -> LowState:
        """Decode a LowState. Every motor gets the battery's voltage.

        A motor's error word is its `reserve[0]`, according to Unitree's Go2 developer guide.
        """
        *numbers, tick, remote, volts = self.unpack(data)
        by_motor = np.array(numbers[_IMU_SIZE:-_FEET], dtype=float).reshape(self.slots, -1)
        _mode, position, velocity, effort, temperature, lost, errors = by_motor.T
        motors = np.array([position, velocity, effort, temperature, np.full(self.slots, volts)])
        imu = np.array(numbers[:_IMU_SIZE])
        feet = np.array(numbers[-_FEET:], dtype=float)
        return LowState(
            tick, imu, motors, remote, errors=errors.astype(np.int64), lost=lost, foot_forces=feet
        )


class Hg(_Family):
    """unitree_hg: the G1 and H1-2, with their ankles and waist in pitch and roll."""

    slots = 35
    usual_slots = MODELS["g1"].motors
    _head = "2B"
    _motor = "B5f4x"
    _tail = "16x"
    _state = struct.Struct("9xBI10f14x" + "x2f4xf2hf8xI16x" * 35 + "40s")
    tick_at = 1
    machine_at = 0
    imu_at = 2
    feet_at = None
    _first_motor_at = 2 + _IMU_SIZE
    _motor_size = 7
    _error_after = 6

    def __init__(self, modes: Sequence[int] | None = None) -> None:
        super().__init__(modes)
        self._unused = [0] * (_COMMAND_SIZE * self.slots)

    def encode(self, slots: Sequence[int], command: Array, machine: int) -> bytes:
        """Return a LowCmd with one column of `command` in each of `slots`. The other motors are limp.

        The robot ignores a command that does not echo its `machine`.
        """
        return self._encode((_PITCH_AND_ROLL, machine), slots, command)

    def decode(self, data: bytes) -> LowState:
        """Decode a LowState. The temperature in `motors` is the casing's or the winding's, whichever is higher.

        A motor's error word is its `motorstate`, which unitree_sdk2's examples take for an error unless it is 0.
        """
        machine, tick, *numbers, remote = self.unpack(data)
        by_motor = np.array(numbers[_IMU_SIZE:], dtype=float).reshape(self.slots, -1)
        position, velocity, effort, casing, winding, volts, errors = by_motor.T
        motors = np.array([position, velocity, effort, np.maximum(casing, winding), volts])
        imu = np.array(numbers[:_IMU_SIZE])
        words = errors.astype(np.int64)
        return LowState(tick, imu, motors, remote, machine, words, casing=casing, winding=winding)


FAMILIES: dict[str, type[Go | Hg]] = {GO: Go, HG: Hg}


def handset(remote: bytes) -> tuple[list[float], list[int]]:
    """Return the axes as ROS has them (left stick's left and up, then the right's), and the sixteen buttons."""
    keys, left_x, right_x, right_y, _, left_y = struct.unpack_from("<2xH5f", remote)
    axes = [-left_x, left_y, -right_x, right_y]
    buttons = [(keys >> bit) & 1 for bit in range(16)]
    return axes, buttons
