"""Packets to and from Feetech servos, through their maker's library.

Two packages install `scservo_sdk`: Feetech's `ftservo-python-sdk`, and the older `feetech-servo-sdk` that LeRobot
uses. Either will do.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import select
import termios
import time
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from sim2real_ros.deployment.feetech_settings import FeetechSettings
from sim2real_ros.inputs.errors import require

LINK_ERRORS = (OSError, termios.error)  # pyserial's own are OSErrors
_LITTLE_ENDIAN = 0  # the library's `protocol_end` for STS servos
_FRAME = 6  # bytes of a packet besides its data: two of header, id, length, instruction or errors, checksum
_BITS_PER_BYTE = 10
_MOST_BYTES = 4096  # read after one request, so that a device that never stops sending cannot hold us
_OPEN_ADVICE = {
    errno.ENOENT: "It does not exist. Plug the arm in, and look in /dev/serial/by-id.",
    errno.EACCES: "Permission is denied. Join the group that owns it, which is usually dialout.",
    errno.EBUSY: "Another program has it.",
    errno.EAGAIN: "Another program has it.",
}


def load_library() -> tuple[ModuleType, ModuleType]:
    """Return `scservo_sdk` and `serial`, or raise InputError with the extra that brings them."""
    return require("scservo_sdk", "feetech"), require("serial", "feetech")


def cycle_time(servos: int, read: int, written: int, baud_rate: int) -> float:
    """Return the time on the wire, in s, to read and to write so many bytes of each servo."""
    request = _FRAME + 2 + servos
    replies = servos * (_FRAME + read)
    write = _FRAME + 2 + servos * (1 + written)
    return (request + replies + write) * _BITS_PER_BYTE / baud_rate


def why_not_opened(port: str, error: Exception) -> str:
    """Return a sentence on an error from opening the port."""
    advice = _OPEN_ADVICE.get(getattr(error, "errno", 0), f"{error}.")
    return f"The serial port {port} cannot be opened. {advice}"


class _Line:
    """Takes the place of the library's PortHandler, which shares the port, spins, and times by the time of day."""

    def __init__(self, serial: Any, timeout: float) -> None:
        self.is_using = False
        self._serial = serial
        self._timeout = timeout
        self._deadline = 0.0
        self._bytes_left = 0

    def clearPort(self) -> None:
        self._serial.reset_input_buffer()

    def writePort(self, packet: list[int]) -> int:
        written: int = self._serial.write(bytes(packet))
        self._deadline = time.monotonic() + self._timeout
        self._bytes_left = _MOST_BYTES
        return written

    def readPort(self, length: int) -> bytes:
        if length <= 0 or self._bytes_left <= 0:
            return b""
        select.select([self._serial], [], [], max(self._deadline - time.monotonic(), 0))
        data: bytes = self._serial.read(length)
        self._bytes_left -= len(data)
        return data

    def setPacketTimeout(self, length: int) -> None:
        """Do nothing: all the replies to a request share one deadline."""

    def isPacketTimeout(self) -> bool:
        if self._bytes_left <= 0:
            return True
        return time.monotonic() >= self._deadline and not self._serial.in_waiting


class FeetechBus:
    """An open serial port that no other program can open. Any method may raise one of LINK_ERRORS.

    The wire carries one direction at a time, so a request waits for its replies, for at most `reply_timeout`.
    """

    def __init__(self, settings: FeetechSettings) -> None:
        self._sdk, serial = load_library()
        self._serial = serial.Serial(
            settings.port, settings.baud_rate, timeout=0, write_timeout=settings.reply_timeout, exclusive=True
        )
        fcntl.ioctl(self._serial, termios.TIOCEXCL)  # pyserial's lock binds only those who ask for it
        self._line = _Line(self._serial, settings.reply_timeout)
        self._port_argument: tuple[_Line, ...] = ()
        if hasattr(self._sdk, "PacketHandler"):  # the older package, whose every method takes the port
            self._packets = self._sdk.PacketHandler(_LITTLE_ENDIAN)
            self._port_argument = (self._line,)
        else:
            self._packets = self._sdk.protocol_packet_handler(self._line, _LITTLE_ENDIAN)

    def ping(self, servo: int) -> bool:
        """Return whether a servo with this id answers."""
        self._call("txPacket", [0, 0, servo, 2, self._sdk.INST_PING, 0])
        return bool(self._replies([servo], 0))

    def read(self, servos: Sequence[int], address: int, length: int) -> dict[int, tuple[int, bytes]]:
        """Return the error bits and the data of each servo whose reply came whole and in time, by its id."""
        self._call("syncReadTx", address, length, list(servos), len(servos))
        return self._replies(servos, length)

    def write(self, address: int, data: Mapping[int, bytes]) -> None:
        """Write as many bytes to each of these servos, in one packet. No servo replies to it."""
        if not data:
            return
        values = [byte for servo, own in data.items() for byte in (servo, *own)]
        self._call("syncWriteTxOnly", address, len(values) // len(data) - 1, values, len(values))

    def close(self) -> None:
        """Close the port, even if its device is gone."""
        with contextlib.suppress(*LINK_ERRORS):
            fcntl.ioctl(self._serial, termios.TIOCNXCL)
        with contextlib.suppress(*LINK_ERRORS):
            self._serial.close()

    def _call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._packets, method)(*self._port_argument, *arguments)

    def _replies(self, servos: Sequence[int], length: int) -> dict[int, tuple[int, bytes]]:
        sdk = self._sdk
        replies = {}
        for _ in range(2 * len(servos)):  # each may come after a late reply to the request before
            packet, result = self._call("rxPacket")
            fits = result == sdk.COMM_SUCCESS and len(packet) == _FRAME + length
            if fits and packet[sdk.PKT_ID] in servos:
                replies[packet[sdk.PKT_ID]] = (packet[sdk.PKT_ERROR], bytes(packet[sdk.PKT_PARAMETER0 : -1]))
            if len(replies) == len(servos) or self._line.isPacketTimeout():
                break
        return replies
