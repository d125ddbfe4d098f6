"""A command as one trajectory_msgs/JointTrajectory, so names, targets and gains cannot part.

Point 0 holds the position, velocity and effort targets. Point 1 holds kp as `positions` and kd as
`velocities`. Both have a time of zero, which a trajectory controller rejects: wired to one by mistake,
the gains are never driven to as positions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sim2real_ros.robot.command import new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Cursor, NameCache, Template, decoder

_TAG = b"run=%06d cycle=%010d outside=%06d no_goal=%d"


class Tag(NamedTuple):
    """What `header.frame_id` says. An idle policy's sign of life has a cycle of −1."""

    run: int = 0
    cycle: int = -1
    outside: int = -1
    no_goal: int = 0


class CommandEncoder:
    def __init__(self, joints: Sequence[str], mark: str = "") -> None:
        """A motor command carries its deployment's fingerprint as `mark`."""
        self._template = template = Template()
        start = template.header((_TAG % Tag()).decode() + (mark and f" for={mark}"))
        self._tag = slice(start, start + len(_TAG % Tag()))
        template.strings(joints)
        template.count(2)
        slots = []
        for point in ((1, 1, 0, 1), (1, 1, 0, 0)):  # positions, velocities, accelerations, effort
            slots += [template.doubles(len(joints) * used) for used in point]
            template.count(0)
            template.count(0)
        self._rows = [template.view(slot) for slot in slots if slot[1]]

    def encode(self, stamp: float, tag: Tag, command: Array) -> bytes:
        self._template.stamp(stamp)
        self._template.data[self._tag] = _TAG % tag
        for row, values in zip(self._rows, command, strict=True):
            row[:] = values
        return bytes(self._template.data)


class CommandDecoder:
    """Commands go by name, and must name every joint exactly once."""

    def __init__(self, joints: Sequence[str], mark: str = "") -> None:
        """Given a `mark`, it refuses a command that lacks it."""
        self._ending = mark and f" for={mark}"
        self._joints = tuple(joints)
        self._names = NameCache()
        self._command = new_command(len(joints))
        self._rows = list(self._command)

    @decoder
    def decode(self, data: bytes) -> tuple[float, Tag, Array]:
        """Stamp, tag and command. The next call overwrites the array."""
        cursor = Cursor(data)
        stamp = cursor.time()
        text = cursor.string()
        names = self._names.read(cursor)
        if not text.endswith(self._ending):
            raise ValueError("the command is for another deployment or back end")
        if cursor.count() != 2:
            raise ValueError("a command has two points")
        rows = [cursor.doubles(), cursor.doubles(), cursor.doubles(), cursor.doubles()]
        cursor.time()
        rows = [rows[0], rows[1], rows[3], cursor.doubles(), cursor.doubles()]
        for target, row in zip(self._rows, rows, strict=True):
            if len(row) != len(names):
                raise ValueError("a command has one value per joint in each field")
            target[:] = row
        if names != self._joints:
            if sorted(names) != sorted(self._joints):
                raise ValueError(f"a command names the joints {', '.join(names)}")
            self._command[:] = self._command[:, [names.index(joint) for joint in self._joints]]
        tagged = text.startswith("run=")
        tag = Tag(int(text[4:10]), int(text[17:27]), int(text[36:42]), int(text[51])) if tagged else Tag()
        return stamp, tag, self._command
