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
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json

EARLY, SUPERVISOR, ROBOT = 10, 20, 30  # the stages of a tick
# In s of real time: how long to wait for a listed message. A newcomer's links may not be up, and lose it.
MESSAGE_PATIENCE = 2.0
NEWCOMER_PATIENCE = 0.1
NEWCOMER_TIME = 5.0


def checksum(data: bytes) -> int:
    return zlib.crc32(data[4:].rstrip(b"\0"))  # transports pad


@decoder
def decode_sent(sent: Any) -> list[tuple[str, int, float]]:
    """The topic, checksum and patience of each message that a turn or its answer lists."""
    return [(str(topic), int(mark), float(patience)) for topic, mark, patience in sent]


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
    topic: str
    receiver: Receiver
    waiting: deque[bytes] = field(default_factory=lambda: deque(maxlen=10_000))
    seen: deque[int] = field(default_factory=lambda: deque(maxlen=256))

    def put(self, data: bytes) -> None:
        self.waiting.append(data)
        self.seen.append(checksum(data))


class LockstepHost(Host):
    lockstep = True

    def __init__(self, graph: Graph, stage: int) -> None:
        super().__init__(graph)
        self.stage = stage
        self.name = str(graph.node.get_name())
        self.time = 0.0
        self._stamp = 0.0
        self.now, self.stamp_now = lambda: self.time, lambda: self._stamp
        self._inboxes: list[_Inbox] = []
        self._timers: list[list[Any]] = []  # period, next time, callback
        self._sent: dict[str, int] = {}
        self._turn: dict[str, Any] | None = None
        self._turn_came = self._born = time.monotonic()
        self._awaited = self._left = False
        if stage != ROBOT:  # the robot's process leads, and gives itself its turn
            graph.subscribe(
                names.TURN, names.STRING, self.guarded(names.TURN, self._hear_turn), reliable(100)
            )
            publisher = graph.advertise(names.DONE, names.STRING, reliable(100))
            self.report: Callable[[dict[str, Any]], object] = lambda done: publisher.publish(
                encode_json(done)
            )
        graph.repeat(NEWCOMER_PATIENCE / 2, self._try_turn)

    def subscribe(self, topic: str, kind: str, receiver: Receiver, qos: Any = None, **options: Any) -> Any:
        inbox = _Inbox("", self.guarded(topic, receiver))

        def receive(data: bytes) -> None:
            inbox.put(data)
            self._try_turn()

        subscription = self.graph.subscribe(topic, kind, receive, qos or reliable(100), **options)
        inbox.topic = subscription.topic_name
        self._inboxes.append(inbox)
        return subscription

    def subscribe_sensor(self, topic: str, kind: str, receiver: Receiver, depth: int = 10) -> Any:
        return self.subscribe(topic, kind, receiver, reliable(max(depth, 100)))

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        publisher = self.graph.advertise(topic, kind, qos or reliable(100))
        resolved = publisher.topic_name
        if qos is not None and qos.reliability != reliable().reliability:  # no one can count on these
            return publisher.publish, publisher

        def publish(data: bytes) -> None:
            self._sent[resolved] = checksum(data)
            publisher.publish(data)

        return publish, publisher

    def every(self, period: float, callback: Callable[[], object]) -> None:
        self._timers.append([period, 0.0, callback])

    def problem(self) -> str:
        return "" if self._awaited else "It has not joined the lockstep yet."

    def leave(self) -> None:
        self._left = True
        if self.stage != ROBOT:
            self.report({"node": self.name, "left": True})

    def give_turn(self, turn: dict[str, Any]) -> None:
        self._turn, self._turn_came = turn, time.monotonic()
        self._try_turn()

    def _hear_turn(self, data: bytes) -> None:
        if data.startswith(b'{"stage":%d,' % self.stage, 8):
            self.give_turn(_decode_turn(data))
        elif data.startswith(b'{"stage":null,', 8):  # a roll call, so that an empty stage can be joined
            self._answer(-1)

    def _try_turn(self) -> None:
        turn = self._turn
        if turn is None or not self._holds(turn["sent"], time.monotonic() - self._turn_came):
            return
        self._turn, self._awaited = None, self.name in turn["nodes"]
        self.time = max(turn["time"], self.time)
        self._stamp = turn["stamp"]
        for inbox in self._inboxes:
            while inbox.waiting:
                inbox.receiver(inbox.waiting.popleft())
        for timer in self._timers:
            if self.time >= timer[1] - 1e-9:
                timer[1] = self.time + timer[0]
                timer[2]()
        self._answer(turn["tick"])

    def _holds(self, sent: list[tuple[str, int, float]], waited: float) -> bool:
        """A link that has never carried a message may not be up yet, so nothing is expected of it."""
        for topic, mark, patience in sent:
            proven = [inbox.seen for inbox in self._inboxes if inbox.topic == topic and inbox.seen]
            if proven and waited <= patience and not any(mark in seen for seen in proven):
                return False
        return True

    def _answer(self, tick: int) -> None:
        if not self._left:
            patience = (
                MESSAGE_PATIENCE if time.monotonic() - self._born > NEWCOMER_TIME else NEWCOMER_PATIENCE
            )
            sent = [(topic, mark, patience) for topic, mark in self._sent.items()]
            self._sent = {}
            self.report(
                {
                    "node": self.name,
                    "stage": self.stage,
                    "tick": tick,
                    "time": self.time,
                    "sent": sent,
                }
            )
