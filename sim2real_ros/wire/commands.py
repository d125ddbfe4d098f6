"""A command as one trajectory_msgs/JointTrajectory, so names, targets and gains cannot part.

Point 0 holds the position, velocity and effort targets. Point 1 holds kp as `positions` and kd as
`velocities`. Both have a time of zero, which a trajectory controller rejects: wired to one by mistake,
the gains are never driven to as positions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.command import new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import (
    STAMP,
    Cursor,
    Shape,
    Span,
    Template,
    among_doubles,
    as_doubles,
    decoder,
    read_stamp,
)

_TAG = b"run=%06d cycle=%010d outside=%06d no_goal=%d"
# Where each number lies in the text of `_TAG`.
_RUN = slice(4, 10)
_CYCLE = slice(17, 27)
_OUTSIDE = slice(36, 42)
_NO_GOAL = 51
# What follows it in the request of a policy with chunks or cameras.
_AGES = b" queue=%d age=%010.6f frame_age=%010.6f latency=%010.6f"
_AGES_START = " queue="
_TEXT_START = 16  # bytes before `header.frame_id`
_OLDEST = 999.0  # s that fit


class Tag(NamedTuple):
    """What `header.frame_id` says. An idle policy's sign of life has a cycle of −1."""

    run: int = 0
    cycle: int = -1
    outside: int = -1  # an observation that is out of range or, in a sign of life, a camera's fault
    no_goal: int = 0
    queue: int = 0  # a `Queue`: whether a policy with background chunks has an action to play
    age: float = 0.0  # s from the cycle whose observation made the action to this one
    frame_age: float = 0.0  # s from the exposure of that observation's oldest frame to its cycle
    latency: float = 0.0  # s that the action's chunk had taken to come, if that was before this cycle


def _without_ages(tag: Tag) -> bytes:
    return _TAG % tag[:4]


def _with_ages(tag: Tag) -> bytes:
    seconds = [min(max(value, 0.0), _OLDEST) for value in (tag.age, tag.frame_age, tag.latency)]
    return _without_ages(tag) + _AGES % (tag.queue, *seconds)


def _suffix(fingerprint: str) -> str:
    """Return what follows the tag in `header.frame_id`."""
    return f" for={fingerprint}" if fingerprint else ""


def _places(rows: Sequence[Span]) -> NDArray[np.intp]:
    """Return where each number of a command lies in `as_doubles`, with the shape (5, joints)."""
    parts = [among_doubles(row) for row in rows]
    return np.array([range(part.start, part.stop) for part in parts], dtype=np.intp)


class CommandEncoder:
    """Encodes commands for a fixed list of joints."""

    def __init__(self, joints: Sequence[str], mark: str = "", with_ages: bool = False) -> None:
        """Lay out the message. A motor command carries its deployment's fingerprint as `mark`.

        Only a request `with_ages` carries the tag's fields from `queue` on.
        """
        template = Template()
        self._template = template
        self._format = _with_ages if with_ages else _without_ages
        blank_tag = self._format(Tag())
        start = template.header(blank_tag.decode() + _suffix(mark))
        self._tag = slice(start, start + len(blank_tag))
        template.strings(joints)
        template.count(2)  # points
        size = len(joints)
        position = template.doubles(size)
        velocity = template.doubles(size)
        template.doubles(0)  # accelerations
        effort = template.doubles(size)
        template.count(0)  # time_from_start: seconds
        template.count(0)  # and nanoseconds
        kp = template.doubles(size)
        kd = template.doubles(size)
        template.doubles(0)  # accelerations
        template.doubles(0)  # effort
        template.count(0)  # time_from_start: seconds
        template.count(0)  # and nanoseconds
        self._values = as_doubles(template.data)
        self._places = _places(
            [(start, start + 8 * size) for start, _ in (position, velocity, effort, kp, kd)]
        )

    def encode(self, stamp: float, tag: Tag, command: Array) -> bytes:
        """Return the message for a command of the shape (5, joints). `stamp` is in s."""
        self._template.stamp(stamp)
        self._template.data[self._tag] = self._format(tag)
        self._values[self._places] = command
        return bytes(self._template.data)


class CommandDecoder:
    """Decodes commands into the order of its joints. A command must name every joint exactly once."""

    def __init__(self, joints: Sequence[str], mark: str = "") -> None:
        """Given a fingerprint as `mark`, refuse every command that lacks it."""
        self._ending = _suffix(mark)
        self._joints = tuple(joints)
        self._command = new_command(len(joints))
        # Of the last message that was parsed.
        self._shape = Shape()
        self._text = slice(0)  # its `header.frame_id`
        self._places = _places([])

    @decoder
    def decode(self, data: bytes) -> tuple[float, Tag, Array]:
        """Return the stamp, the tag and the command. The next call overwrites the command's array."""
        if not self._shape.fits(data):
            self._parse(data)
        stamp = read_stamp(data)
        text = data[self._text].decode(errors="replace")
        if not text.endswith(self._ending):
            raise ValueError("the command is for another deployment or back end")
        self._command[...] = as_doubles(data)[self._places]
        if not text.startswith("run="):
            return stamp, Tag(), self._command
        tag = Tag(int(text[_RUN]), int(text[_CYCLE]), int(text[_OUTSIDE]), int(text[_NO_GOAL]))
        if text.startswith(_AGES_START, _NO_GOAL + 1):
            queue, age, frame_age, latency = (word.partition("=")[2] for word in text.split()[4:8])
            tag = Tag(*tag[:4], int(queue), float(age), float(frame_age), float(latency))
        return stamp, tag, self._command

    def _parse(self, data: bytes) -> None:
        """Check a message of a new shape, and note where its parts lie."""
        cursor = Cursor(data)
        cursor.time()
        cursor.string()
        text = (_TEXT_START, max(cursor.at - 1, _TEXT_START))  # without its closing zero
        names = cursor.strings()
        if cursor.count() != 2:
            raise ValueError("a command has two points")
        position = cursor.skip_doubles()
        velocity = cursor.skip_doubles()
        cursor.skip_doubles()  # accelerations
        effort = cursor.skip_doubles()
        cursor.time()  # time_from_start
        kp = cursor.skip_doubles()
        kd = cursor.skip_doubles()
        rows = (position, velocity, effort, kp, kd)
        if any(end - start != 8 * len(names) for start, end in rows):
            raise ValueError("a command has one value per joint in each field")
        if sorted(names) != sorted(self._joints):
            raise ValueError(f"a command names the joints {', '.join(names)}")
        self._text = slice(*text)
        self._places = _places(rows)[:, [names.index(joint) for joint in self._joints]]
        self._shape = Shape(data, [STAMP, text, *rows])
