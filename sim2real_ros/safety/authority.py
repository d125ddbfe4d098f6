"""What the supervisor hears besides the robot's state: the lease, the policy and the e-stop."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum


class Mode(IntEnum):
    SHADOW = 0
    TETHERED = 1
    POWERED = 2

    @property
    def label(self) -> str:
        return self.name.lower()


class Phase(IntEnum):
    """Where the gate manager says that a run stands."""

    IDLE = 0
    PREPARE = 1
    RUN = 2
    STOP = 3
    CLOSE = 4


@dataclass(slots=True)
class Signals:
    """Plain numbers, so that each step's inputs are logged whole. Times are on the steady clock."""

    run: int = 0
    mode: int = Mode.SHADOW
    phase: int = Phase.IDLE
    lease_time: float = -math.inf
    policy_time: float = -math.inf  # of the last request, or of an idle policy's sign of life
    request_run: int = 0
    cycle: int = -1  # the policy's cycle that made the request
    outside: int = -1  # the index of an observation outside its reference range
    no_goal: int = 0
    estop: int = 0  # some source holds it pressed
    heartbeat_time: float = -math.inf  # of the source that has been silent longest
    competitors: int = 0  # other publishers on the motor topic


class EstopSources:
    """Any publisher can press, and its press stands until that publisher releases it.

    A source is one topic. Every press also stands for `timeout`, however soon it is released.
    """

    def __init__(self, count: int, timeout: float) -> None:
        self._timeout = timeout
        self._holders: list[set[bytes | None]] = [set() for _ in range(count)]
        self._heard = [-math.inf] * count
        self._pressed_at = -math.inf
        self._unseen = False

    def hear(self, source: int, pressed: bool, now: float) -> None:
        """A message from a source that has only one publisher."""
        self.beat(source, now)
        self.hold(source, None, pressed)
        if pressed:
            self.press(now)

    def beat(self, source: int, now: float) -> None:
        """A sign of life. It releases nothing."""
        self._heard[source] = now

    def hold(self, source: int, publisher: bytes | None, pressed: bool) -> None:
        """Set whether one publisher holds the e-stop pressed."""
        if pressed:
            self._holders[source].add(publisher)
        else:
            self._holders[source].discard(publisher)

    def holders(self, source: int) -> list[bytes]:
        """The ids of the publishers that hold a source pressed."""
        return sorted(publisher for publisher in self._holders[source] if publisher is not None)

    def press(self, now: float) -> None:
        """A momentary press. It reaches the next step however late that comes."""
        self._pressed_at = now
        self._unseen = True

    def report(self, signals: Signals, now: float) -> None:
        recent = now - self._pressed_at < self._timeout
        signals.estop = self._unseen or recent or any(self._holders)
        signals.heartbeat_time = min(self._heard)
        self._unseen = False
