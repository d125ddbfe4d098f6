"""A slow model in the foreground, as lockstep plays it: its request is late, and no cycle runs meanwhile."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.commands import Tag

_ROUNDING = 1e-9  # s


class PlayedInference:
    """Holds each request until its cycle's inference would have ended. Times are in s, on the steady clock."""

    def __init__(self, seconds: float, send: Callable[[float, Tag, Array], None]) -> None:
        self.seconds = seconds
        self._send = send
        self._held: deque[tuple[float, float, Tag, Array]] = deque()
        self._busy_until = -math.inf
        self._sent_at = -math.inf

    def clear(self) -> None:
        """Forget the run."""
        self._held.clear()
        self._busy_until = -math.inf

    def begin(self, now: float) -> None:
        """Start an inference."""
        self._busy_until = now + self.seconds

    def is_busy(self, now: float) -> bool:
        """Return whether an inference is still under way."""
        return now < self._busy_until - _ROUNDING

    def hold(self, now: float, stamp: float, tag: Tag, command: Array) -> None:
        """Take a request, and send it at once if nothing delays it."""
        self._held.append((max(now, self._busy_until), stamp, tag, command.copy()))
        self.release(now)

    def release(self, now: float) -> None:
        """Send the next request if its time has come.

        At most one goes in each tick, since the supervisor steps once in a tick and would see only the last.
        """
        if self._held and now >= self._held[0][0] - _ROUNDING and now != self._sent_at:
            _, stamp, tag, command = self._held.popleft()
            self._sent_at = now
            self._send(stamp, tag, command)
