"""Where each number of a LowState or a LowCmd lies in its bytes, worked out from the types' fields."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim2real_ros.drivers.unitree_types import FIELDS
from sim2real_ros.wire.cdr import PREAMBLE

Messages = NDArray[np.uint8]  # one in each row


def state_type(family: str) -> str:
    """Return the name of a family's LowState, such as `unitree_go/msg/LowState`."""
    return f"{family}/msg/LowState"


def command_type(family: str) -> str:
    """Return the name of a family's LowCmd."""
    return f"{family}/msg/LowCmd"


class Layout:
    """The numbers of one type by their paths, such as `motor_state[3].q`."""

    def __init__(self, kind: str) -> None:
        self._places: dict[str, tuple[int, np.dtype]] = {}
        offset = 0
        for path, number in _numbers(kind, ""):
            offset += -offset % number.itemsize  # CDR aligns each number by itself
            self._places[path] = (len(PREAMBLE) + offset, number)
            offset += number.itemsize
        self.size = len(PREAMBLE) + offset  # bytes

    def offset(self, path: str) -> int:
        """Return the place of a number's first byte."""
        return self._places[path][0]

    def blank(self, count: int) -> Messages:
        """Return `count` messages in which every number is zero."""
        messages = np.zeros((count, self.size), dtype=np.uint8)
        messages[:, : len(PREAMBLE)] = list(PREAMBLE)
        return messages

    def stack(self, messages: Iterable[bytes]) -> Messages:
        """Return received messages as rows, without any padding that DDS has added."""
        joined = b"".join(message[: self.size] for message in messages)
        return np.frombuffer(joined, dtype=np.uint8).reshape(-1, self.size)

    def write(self, messages: Messages, path: str, values: ArrayLike) -> None:
        """Set one number in every message."""
        offset, number = self._places[path]
        column = np.empty((len(messages), 1), dtype=number)
        column[:, 0] = values
        messages[:, offset : offset + number.itemsize] = column.view(np.uint8)

    def read(self, messages: Messages, paths: Iterable[str]) -> NDArray[np.float64]:
        """Return numbers of every message, with the shape (messages, paths)."""
        columns = []
        for path in paths:
            offset, number = self._places[path]
            columns.append(messages[:, offset : offset + number.itemsize].copy().view(number))
        return np.hstack(columns).astype(float)


layout_of = functools.cache(Layout)


def _numbers(kind: str, prefix: str) -> Iterator[tuple[str, np.dtype]]:
    """Yield the path and the type of each number in a message of a fixed size, in order."""
    package = kind.partition("/")[0]
    for field in FIELDS[kind].split(", "):
        field_type, name = field.split()
        element, is_array, size = field_type.removesuffix("]").partition("[")
        paths = [f"{name}[{index}]" for index in range(int(size))] if is_array else [name]
        for path in paths:
            if element[0].isupper():
                yield from _numbers(f"{package}/msg/{element}", f"{prefix}{path}.")
            else:
                yield prefix + path, np.dtype("uint8" if element == "byte" else element).newbyteorder("<")
