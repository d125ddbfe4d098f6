"""The supervisor's inputs besides the robot's state: the lease, the policy's status and the e-stop."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum

from sim2real_ros.robot.command import Queue


class Mode(IntEnum):
    """How much a run may do: command nothing, move in the reduced envelope, or move in the full one."""

    SHADOW = 0
    TETHERED = 1
    POWERED = 2

    @property
    def label(self) -> str:
        """Return the name as files and messages spell it."""
        return self.name.lower()


class Phase(IntEnum):
    """Where the gate manager says that a run stands."""

    IDLE = 0
    PREPARE = 1
    RUN = 2
    STOP = 3
    CLOSE = 4


class Posture(IntEnum):
    """What the gate manager asks of a robot with `postures`."""

    NONE = 0  # in a run, follow the policy; outside one, rest
    STANDING = 1
    LYING = 2  # or limp on its gantry


class Estimate(IntEnum):
    """Who updates the estimate of the base's velocity for a step."""

    DUE = 0  # the step does
    SOUND = 1  # the host has, and it is in the state
    UNSOUND = 2  # the same, and it cannot be trusted


@dataclass(slots=True)
class Signals:
    """One step's inputs, as plain numbers so that they are logged whole. Times are in s, on the steady clock."""

    # From the gate manager's lease.
    run: int = 0
    mode: int = Mode.SHADOW
    phase: int = Phase.IDLE
    lease_time: float = -math.inf  # when the lease was last renewed

    # From the policy.
    policy_time: float = -math.inf  # of the last request, or of an idle policy's heartbeat
    request_run: int = 0  # the run that the last request was made for
    cycle: int = -1  # the policy's cycle that made the request
    outside: int = -1  # the index of an observation outside its reference range, or -1
    no_goal: int = 0  # 1 if the goal is missing or has expired

    # From the e-stop's sources.
    estop: int = 0  # 1 if some source holds it pressed
    heartbeat_time: float = -math.inf  # of the source that has been silent longest

    competitors: int = 0  # how many others publish on the motor topic

    posture: int = Posture.NONE  # from the lease
    # The run that may take over from this one, once the robot is in a state from which it may start.
    next_run: int = 0
    next_mode: int = Mode.SHADOW

    camera_fault: int = -1  # from the policy, as `camera_faults` numbers them, or -1
    queue: int = Queue.PLAYING  # from the policy's last request

    # Since when every state has shown an overspeed, counting the states between the steps.
    overspeed_time: float = math.inf
    estimate: int = Estimate.DUE


class EstopSources:
    """Combines every e-stop topic into one signal. A source is one topic, given by its index.

    Any publisher can press, and its press stands until that same publisher releases it.
    Every press also stands for `timeout` seconds, however soon it is released.
    """

    def __init__(self, count: int, timeout: float) -> None:
        self._timeout = timeout
        self._holders: list[set[bytes | None]] = [set() for _ in range(count)]
        self._heartbeat_times = [-math.inf] * count
        self._pressed_at = -math.inf
        self._press_unreported = False

    def hear(self, source: int, pressed: bool, now: float) -> None:
        """Take a message from a source that has only one publisher."""
        self.beat(source, now)
        self.hold(source, None, pressed)
        if pressed:
            self.press(now)

    def beat(self, source: int, now: float) -> None:
        """Record a source's heartbeat. It releases nothing."""
        self._heartbeat_times[source] = now

    def hold(self, source: int, publisher: bytes | None, pressed: bool) -> None:
        """Set whether one publisher holds the e-stop pressed. `publisher` is its id, if it has one."""
        if pressed:
            self._holders[source].add(publisher)
        else:
            self._holders[source].discard(publisher)

    def holders(self, source: int) -> list[bytes]:
        """Return the ids of the publishers that hold a source pressed."""
        return sorted(publisher for publisher in self._holders[source] if publisher is not None)

    def press(self, now: float) -> None:
        """Record a momentary press. It reaches the next step however late that comes."""
        self._pressed_at = now
        self._press_unreported = True

    def report(self, signals: Signals, now: float) -> None:
        """Write `estop` and `heartbeat_time` into `signals`. Call it once before each step."""
        pressed_recently = now - self._pressed_at < self._timeout
        signals.estop = self._press_unreported or pressed_recently or any(self._holders)
        signals.heartbeat_time = min(self._heartbeat_times)
        self._press_unreported = False
