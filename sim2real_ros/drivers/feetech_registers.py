"""The memory of a Feetech STS servo: where its values are, and what they mean.

Addresses and error bits are those of FTServo_Python (`sms_sts.py`, `protocol_packet_handler.py`). The rest of the
addresses, the sign bits and the model numbers are LeRobot's (`motors/feetech/tables.py`). Units and the bits of
Phase are from published copies of Feetech's STS memory table.
"""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass

from sim2real_ros.drivers.feetech_calibration import Servo

SETUP = (0, 40)  # address and length of the EEPROM, which is never written
STATE = (40, 31)  # from Torque_Enable to Present_Current
TORQUE_ENABLE = 40
ACCELERATION = 41  # followed by Goal_Position, Goal_Time and Goal_Velocity
GOAL_POSITION = 42

MODELS = {777: "STS3215", 2825: "STS3250"}
OVERLOAD = 0x20
ERRORS = {
    0x01: "a supply voltage outside its limits",
    0x02: "a fault of its angle sensor",
    0x04: "overheating",
    0x08: "overcurrent",
    OVERLOAD: "overload",
}
_POSITION_MODE = 0
_FINE_SPEED = 0x04  # of Phase: speeds count single ticks per second, and otherwise fifties
_MANY_TURNS = 0x10  # of Phase
_AMPERES = 0.0065  # per unit of Present_Current
_LEROBOT_ACCELERATION = 254  # × 100 ticks/s², as its `configure_motors` sets
_FASTEST = 3400  # ticks/s that Goal_Velocity takes


@dataclass(frozen=True)
class Setup:
    """What a servo keeps in its EEPROM."""

    model: int
    firmware: str
    range_min: int
    range_max: int
    homing_offset: int
    mode: int
    phase: int
    resolution: int
    gains: tuple[int, int, int]  # P, I and D
    overload: float  # the share of full drive above which it protects itself, if that lasts

    @classmethod
    def decode(cls, data: bytes) -> Setup:
        """Read the block SETUP."""
        return cls(
            model=_word(data, 3),
            firmware=f"{data[0]}.{data[1]}",
            range_min=_word(data, 9),
            range_max=_word(data, 11),
            homing_offset=_signed(_word(data, 31), 11),
            mode=data[33],
            phase=data[18],
            resolution=data[30],
            gains=(data[21], data[23], data[22]),
            overload=data[36] / 100,
        )

    @property
    def speed_unit(self) -> int:
        """Return the ticks per second in one unit of a speed."""
        return 1 if self.phase & _FINE_SPEED else 50

    def refusal(self, servo: Servo) -> str:
        """Return why a servo with this setup cannot be driven as `servo`, or ''."""
        if self.model not in MODELS:
            return f"{servo} is of model {self.model}. Known: {', '.join(MODELS.values())}."
        if self.mode != _POSITION_MODE:
            return f"{servo} is in operating mode {self.mode}, not position mode. Run lerobot-calibrate."
        if self.resolution != 1:
            return f"{servo} has an Angular_Resolution of {self.resolution}. Set it to 1 with Feetech's tool."
        if self.phase & _MANY_TURNS:
            return f"{servo} counts whole turns (bit 4 of Phase). Run lerobot-calibrate, which clears that."
        for key in ("homing_offset", "range_min", "range_max"):
            held = getattr(self, key)
            in_file = getattr(servo.calibration, key)
            if held != in_file:
                return (
                    f"{servo} holds a {key} of {held}, and the calibration file has {in_file}. "
                    "The file is another arm's, or older than this arm's last calibration."
                )
        return ""


@dataclass(frozen=True)
class State:
    """One reading of a servo."""

    torque_on: bool
    goal: int  # ticks
    position: int  # ticks
    speed: int  # in the servo's `speed_unit`
    load: float  # the share of time for which the motor is driven. It is no torque.
    volts: float
    celsius: int
    amperes: float
    errors: int  # bits

    @classmethod
    def decode(cls, errors: int, data: bytes) -> State:
        """Read the block STATE, which came in a packet with these error bits."""
        memory = bytes(STATE[0]) + data
        return cls(
            torque_on=memory[TORQUE_ENABLE] == 1,
            goal=_signed(_word(memory, GOAL_POSITION), 15),
            position=_signed(_word(memory, 56), 15),
            speed=_signed(_word(memory, 58), 15),
            load=abs(_signed(_word(memory, 60), 10)) / 1000,
            volts=memory[62] / 10,
            celsius=memory[63],
            amperes=abs(_signed(_word(memory, 69), 15)) * _AMPERES,
            errors=errors | memory[65],
        )


def encode_goal(ticks: int) -> bytes:
    """Return what to write at GOAL_POSITION."""
    return struct.pack("<H", ticks)


def encode_motion(ticks: int, fastest: float, setup: Setup) -> bytes:
    """Return what to write at ACCELERATION: a goal, and the bounds on every later move. `fastest` is in ticks/s."""
    speed = math.ceil(min(fastest, _FASTEST) / setup.speed_unit)
    return struct.pack("<BHHH", _LEROBOT_ACCELERATION, ticks, 0, speed)


def describe_errors(errors: int) -> str:
    """Return the meaning of each bit that is set."""
    bits = [1 << place for place in range(8) if errors >> place & 1]
    return " and ".join(ERRORS.get(bit, f"the unknown error {bit:#x}") for bit in bits)


def _word(data: bytes, address: int) -> int:
    return int.from_bytes(data[address : address + 2], "little")


def _signed(value: int, sign_bit: int) -> int:
    """Decode a sign and a magnitude."""
    magnitude = value & ((1 << sign_bit) - 1)
    return -magnitude if value >> sign_bit & 1 else magnitude
