"""Little-endian CDR, the bytes of a ROS 2 message.

Converting a message object costs rclpy more than a whole policy step, so the control path and the
log work on the bytes. Tests hold every message here against rclpy and an independent reader.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

import numpy as np

from sim2real_ros.robot.quantities import Array

PREAMBLE = b"\x00\x01\x00\x00"  # alignment counts from its end
Span = tuple[int, int]  # the start and the end of a run of bytes
STAMP: Span = (4, 12)  # of a header
_DOUBLE = np.dtype("<f8")
_COUNT = struct.Struct("<I")
_TIME = struct.Struct("<iI")
_NOTHING = np.zeros(0)
MALFORMED = (ValueError, IndexError, struct.error)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def content(data: bytes) -> bytes:
    """Return a message without its preamble and trailing padding, which a transport may change."""
    return data[len(PREAMBLE) :].rstrip(b"\0")


class Malformed(ValueError):
    """A message cannot be used. It is the only error after which a process carries on as before."""


def decoder(read: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Mark a function whose errors are the message's fault, and raise them as `Malformed`.

    It may read, check and store a message. It must not step the policy, the supervisor or a driver.
    """

    @functools.wraps(read)
    def decode(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        try:
            return read(*args, **kwargs)
        except Malformed:
            raise
        except KeyError as error:
            raise Malformed(f"it lacks {error}") from error
        except (*MALFORMED, TypeError, OverflowError) as error:
            raise Malformed(str(error)) from error

    return decode


def split_time(seconds: float) -> tuple[int, int]:
    """Split a time into whole seconds and nanoseconds. A time that is not finite becomes zero."""
    if not math.isfinite(seconds):
        return 0, 0
    whole = math.floor(seconds)
    return whole, min(round((seconds - whole) * 1e9), 999_999_999)


class Template:
    """A message laid out once, whose numbers are then overwritten in place."""

    def __init__(self) -> None:
        self.data = bytearray(PREAMBLE)

    def _align(self, size: int) -> None:
        self.data += bytes(-(len(self.data) - len(PREAMBLE)) % size)

    def count(self, value: int) -> None:
        """Append a uint32, such as the length of a sequence."""
        self._align(4)
        self.data += _COUNT.pack(value)

    def string(self, text: str) -> int:
        """Append a string, and return the offset of its first character."""
        encoded = text.encode() + b"\0"
        self.count(len(encoded))
        self.data += encoded
        return len(self.data) - len(encoded)

    def strings(self, texts: Sequence[str]) -> None:
        """Append a sequence of strings."""
        self.count(len(texts))
        for text in texts:
            self.string(text)

    def header(self, frame_id: str) -> int:
        """Append a std_msgs/Header, which must come first, and return the offset of its `frame_id`."""
        self.data += bytes(_TIME.size)
        return self.string(frame_id)

    def doubles(self, size: int, counted: bool = True) -> tuple[int, int]:
        """Append `size` zeros as float64, and return their slot for `view`. A fixed-size array is not `counted`."""
        if counted:
            self.count(size)
        if size:
            self._align(8)
        self.data += bytes(8 * size)
        return len(self.data) - 8 * size, size

    def view(self, slot: tuple[int, int]) -> Array:
        """Return a writable array over a slot. Once a view exists, the message cannot grow."""
        offset, size = slot
        return np.frombuffer(self.data, "<f8", size, offset)

    def rows(self, slots: Sequence[tuple[int, int]]) -> Array:
        """Return one writable array with a row over each slot. They must be of one size, and evenly spaced."""
        (first, size), (last, _) = slots[0], slots[-1]
        spacing = (last - first) // max(len(slots) - 1, 1)
        assert all(slot == (first + row * spacing, size) for row, slot in enumerate(slots))
        return np.ndarray((len(slots), size), "<f8", self.data, first, (spacing, 8))

    def stamp(self, seconds: float) -> None:
        """Set the time at the message's start."""
        _TIME.pack_into(self.data, 4, *split_time(seconds))


class Cursor:
    """Reads a message front to back. Bytes that are no such message raise one of `MALFORMED`."""

    __slots__ = ("at", "data")

    def __init__(self, data: bytes) -> None:
        if data[:2] != PREAMBLE[:2]:
            raise ValueError("not little-endian CDR")
        self.data = data
        self.at = 4

    def count(self) -> int:
        """Read a uint32, such as the length of a sequence."""
        start = self.at + -self.at % 4  # aligned
        self.at = start + 4
        return int(_COUNT.unpack_from(self.data, start)[0])

    def byte(self) -> int:
        """Read a uint8."""
        self.at += 1
        return self.data[self.at - 1]

    def octets(self) -> memoryview:
        """Read a sequence of uint8, as a view of the message."""
        size = self.count()
        self.at += size
        if self.at > len(self.data):
            raise ValueError("its data runs past the message's end")
        return memoryview(self.data)[self.at - size : self.at]

    def time(self) -> float:
        """Read a time or a duration, in s."""
        start = self.at + -self.at % 4  # aligned
        self.at = start + 8
        whole, nanoseconds = _TIME.unpack_from(self.data, start)
        return float(whole + nanoseconds * 1e-9)

    def string(self) -> str:
        """Read a string."""
        size = self.count()
        self.at += size
        if self.at > len(self.data):
            raise ValueError("a string runs past the message's end")
        return self.data[self.at - size : self.at - 1].decode(errors="replace")

    def strings(self) -> tuple[str, ...]:
        """Read a sequence of strings."""
        return tuple(self.string() for _ in range(self.count()))

    def doubles(self, size: int | None = None) -> Array:
        """Read float64 values as a view of the message. Give `size` only for a fixed-size array."""
        start, end = self.skip_doubles(size)
        return np.frombuffer(self.data, _DOUBLE, (end - start) // 8, start) if end > start else _NOTHING

    def skip_doubles(self, size: int | None = None) -> Span:
        """Pass over what `doubles` would read, and return where the values lie."""
        if size is None:
            size = self.count()
        start = self.at
        if size:
            start += -(start - 4) % 8  # aligned, counting from the preamble's end
        self.at = start + 8 * size
        if self.at > len(self.data):
            raise ValueError("its numbers run past the message's end")
        return start, self.at


class Shape:
    """What a message has in common with the next ones from its sender: all but its stamp and its numbers.

    Where one `fits`, its numbers lie where this one's did, and it need not be parsed.
    """

    def __init__(self, data: bytes = b"", changing: Sequence[Span] = ()) -> None:
        """`changing` lists the bytes that may differ, in order. With no `data`, nothing fits."""
        layout = "<"
        at = 0
        for start, end in changing:
            layout += f"{start - at}s{end - start}x"
            at = end
        self._size = len(data) if data else -1
        self._read_fixed = struct.Struct(f"{layout}{len(data) - at}s").unpack
        self._fixed = self._read_fixed(data)

    def fits(self, data: bytes) -> bool:
        """Return whether `data` differs from the first message only where it may."""
        return len(data) == self._size and self._read_fixed(data) == self._fixed


def as_doubles(data: bytes | bytearray) -> Array:
    """Return a view of a whole message as float64. Only what `among_doubles` points to has a meaning."""
    return np.frombuffer(data, _DOUBLE, (len(data) - len(PREAMBLE)) // 8, len(PREAMBLE))


def among_doubles(span: Span) -> slice:
    """Return where the values of `Cursor.skip_doubles` lie in `as_doubles`."""
    start, end = span
    return slice((start - len(PREAMBLE)) // 8, (end - len(PREAMBLE)) // 8)


def read_stamp(data: bytes) -> float:
    """Return the time at a message's start, in s."""
    whole, nanoseconds = _TIME.unpack_from(data, len(PREAMBLE))
    return float(whole + nanoseconds * 1e-9)


class NameCache:
    """Reads joint names. They rarely change, so it parses them only when their bytes differ from the last."""

    def __init__(self) -> None:
        self._bytes = b"\0\0\0\0"
        self._names = tuple[str, ...]()

    def read(self, cursor: Cursor) -> tuple[str, ...]:
        """Read the sequence of strings at the cursor."""
        cursor.at += -cursor.at % 4  # aligned
        start = cursor.at
        if cursor.data.startswith(self._bytes, start):
            cursor.at += len(self._bytes)
        else:
            self._names = cursor.strings()
            self._bytes = cursor.data[start : cursor.at]
        return self._names
