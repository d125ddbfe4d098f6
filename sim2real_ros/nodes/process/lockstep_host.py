"""Lockstep on the ROS graph: time moves only when every process has had its turn.

DDS keeps no order between topics. So each process reports a checksum of the last message that it sent
on each topic, a turn lists those, and the process whose turn it is waits until it holds them. Then it
gets its messages in the order of its subscriptions, and its timers run, all at the turn's time.
"""

from __future__ import annotations

import time
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, Receiver, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.wire.cdr import content, decoder
from sim2real_ros.wire.plain import decode_json, encode_json

# The stages of a tick, which take their turns in rising order. The gaps leave room for a drill's own.
EARLY = 10  # every process but the next two
SUPERVISOR = 20
ROBOT = 30

# In s of real time: how long to wait for a listed message. A newcomer's links may not be up, and lose it.
MESSAGE_TIMEOUT = 2.0
NEWCOMER_TIMEOUT = 0.1
NEWCOMER_TIME = 5.0  # for which a process counts as a newcomer

QUEUE_DEPTH = 100  # messages, by default: a process reads none between its turns
ROLL_CALL_TICK = -1  # in a roll call and in its answers
_STRING_START = 8  # bytes before the text of a std_msgs/String: the header, and the length
_ROUNDING = 1e-9  # s

SentMessage = tuple[str, int, float]  # its topic, its checksum, and how long to wait for it in s


def checksum(data: bytes) -> int:
    """Return a checksum of a serialized message that is the same for its sender and its receivers."""
    return zlib.crc32(content(data))


@decoder
def decode_sent(sent: Any) -> list[SentMessage]:
    """Return the messages that a turn, or the answer to one, lists under `sent`."""
    return [(str(topic), int(crc), float(timeout)) for topic, crc, timeout in sent]


@decoder
def _decode_turn(data: bytes) -> dict[str, Any]:
    turn = decode_json(data)
    return {
        "tick": int(turn["tick"]),
        "time": float(turn["time"]),
        "stamp": float(turn["stamp"]),
        "nodes": list(turn["nodes"]),
        "sent": decode_sent(turn["sent"]),
    }


@dataclass
class _Inbox:
    """One subscription's messages, which wait for the process's turn."""

    topic: str
    receiver: Receiver
    waiting: deque[bytes] = field(default_factory=lambda: deque(maxlen=10_000))
    checksums: deque[int] = field(default_factory=lambda: deque(maxlen=256))  # of the latest to arrive

    def put(self, data: bytes) -> None:
        self.waiting.append(data)
        self.checksums.append(checksum(data))


@dataclass
class _Timer:
    period: float  # s of simulated time
    callback: Callable[[], object]
    due_at: float = 0.0


class LockstepHost(Host):
    """A `Host` whose clock is the simulator's, and whose callbacks run only in its turn."""

    lockstep = True

    def __init__(self, graph: Graph, stage: int) -> None:
        """`stage` is its place in each tick. The host at `ROBOT` needs a `Conductor`, which gives the turns."""
        super().__init__(graph)
        self.stage = stage
        self.name = str(graph.node.get_name())
        self.time = 0.0  # s: it runs on even if the simulator restarts
        self._stamp = 0.0  # s: the simulator's own time
        self.now = lambda: self.time
        self.stamp_now = lambda: self._stamp
        self._inboxes: list[_Inbox] = []
        self._timers: list[_Timer] = []
        self._sent: dict[str, int] = {}  # by topic, the checksum of the last message since the last answer
        self._turn: dict[str, Any] | None = None  # given, and not yet taken
        self._created_at = time.monotonic()
        self._turn_given_at = self._created_at
        self._joined = False  # the conductor waits for this process
        self._left = False

        self.report: Callable[[dict[str, Any]], object]  # sends an answer to the conductor
        if stage != ROBOT:  # there the conductor is in the same process, and sets `report` itself
            on_turn = self.guarded(names.TURN, self._on_turn)
            graph.subscribe(names.TURN, names.STRING, on_turn, reliable(QUEUE_DEPTH))
            answers = graph.advertise(names.DONE, names.STRING, reliable(QUEUE_DEPTH))
            self.report = lambda answer: answers.publish(encode_json(answer))
        graph.repeat(NEWCOMER_TIMEOUT / 2, self._take_turn_if_ready)  # so that a wait can time out

    def subscribe(self, topic: str, kind: str, receiver: Receiver, qos: Any = None, **options: Any) -> Any:
        """Subscribe to `topic`. Its messages reach `receiver` in this process's next turn."""
        inbox = _Inbox("", self.guarded(topic, receiver))

        def receive(data: bytes) -> None:
            inbox.put(data)
            self._take_turn_if_ready()

        subscription = self.graph.subscribe(topic, kind, receive, qos or reliable(QUEUE_DEPTH), **options)
        inbox.topic = subscription.topic_name  # the full name, as its publishers report it
        self._inboxes.append(inbox)
        return subscription

    def subscribe_sensor(self, topic: str, kind: str, receiver: Receiver, depth: int = 10) -> Any:
        """Subscribe to a sensor reliably, since a turn waits for its message."""
        return self.subscribe(topic, kind, receiver, reliable(max(depth, QUEUE_DEPTH)))

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Return a function that publishes, and the publisher behind it. Later turns wait for what it sends."""
        publisher = self.graph.advertise(topic, kind, qos or reliable(QUEUE_DEPTH))
        full_name = publisher.topic_name
        if qos is not None and qos.reliability != reliable().reliability:  # no one can count on these
            return publisher.publish, publisher

        def publish(data: bytes) -> None:
            self._sent[full_name] = checksum(data)
            publisher.publish(data)

        return publish, publisher

    def every(self, period: float, callback: Callable[[], object]) -> None:
        """Call `callback` once per `period` seconds of simulated time. With 0, call it in every turn."""
        self._timers.append(_Timer(period, callback))

    def problem(self) -> str:
        """Return why this process cannot take part in a run, or '' once the conductor waits for it."""
        return "" if self._joined else "It has not joined the lockstep yet."

    def leave(self) -> None:
        """Tell the conductor not to wait for this process any more."""
        self._left = True
        if self.stage != ROBOT:
            self.report({"node": self.name, "left": True})

    def give_turn(self, turn: dict[str, Any]) -> None:
        """Take `turn` as soon as the messages that it lists have arrived."""
        self._turn = turn
        self._turn_given_at = time.monotonic()
        self._take_turn_if_ready()

    def _on_turn(self, data: bytes) -> None:
        # Every stage's turn comes here. The stage is the first key, so the others need no decoding.
        if data.startswith(b'{"stage":%d,' % self.stage, _STRING_START):
            self.give_turn(_decode_turn(data))
        elif data.startswith(b'{"stage":null,', _STRING_START):
            self._answer(ROLL_CALL_TICK)  # a roll call, so that an empty stage can be joined

    def _take_turn_if_ready(self) -> None:
        turn = self._turn
        if turn is None:
            return
        waited = time.monotonic() - self._turn_given_at
        if not self._has_received(turn["sent"], waited):
            return
        self._turn = None
        self._joined = self.name in turn["nodes"]
        self.time = max(turn["time"], self.time)
        self._stamp = turn["stamp"]
        for inbox in self._inboxes:
            while inbox.waiting:
                inbox.receiver(inbox.waiting.popleft())
        for timer in self._timers:
            if self.time >= timer.due_at - _ROUNDING:
                timer.due_at = self.time + timer.period
                timer.callback()
        self._answer(turn["tick"])

    def _has_received(self, sent: list[SentMessage], waited: float) -> bool:
        """Return whether each listed message on our topics has arrived, or has had its time to.

        A subscription that has never had a message may not be connected yet, so nothing is expected of it.
        """
        for topic, crc, timeout in sent:
            connected = [inbox for inbox in self._inboxes if inbox.topic == topic and inbox.checksums]
            if connected and waited <= timeout and not any(crc in inbox.checksums for inbox in connected):
                return False
        return True

    def _answer(self, tick: int) -> None:
        """Tell the conductor that this process is done with `tick`, and what it has sent."""
        if self._left:
            return
        is_newcomer = time.monotonic() - self._created_at <= NEWCOMER_TIME
        timeout = NEWCOMER_TIMEOUT if is_newcomer else MESSAGE_TIMEOUT
        sent = [(topic, crc, timeout) for topic, crc in self._sent.items()]
        self._sent = {}
        self.report({"node": self.name, "stage": self.stage, "tick": tick, "time": self.time, "sent": sent})
