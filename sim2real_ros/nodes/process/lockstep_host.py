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
from sim2real_ros.nodes.process.mailbox import Mailbox, wait_for_mail
from sim2real_ros.wire.cdr import content, decoder
from sim2real_ros.wire.plain import decode_json, encode_json

# The stages of a tick, which take their turns in rising order.
EARLY = 10  # every process but the next three
RELAY = 15  # a drill's, between the policy and the supervisor
SUPERVISOR = 20
ROBOT = 30
# A topic for each stage, so that a turn wakes only its own processes. The robot's is given within its process.
TURN_TOPICS = {EARLY: names.TURN, RELAY: names.RELAY_TURN, SUPERVISOR: names.SUPERVISOR_TURN}

# In s of real time: how long to wait for a listed message. A newcomer's links may not be up, and lose it.
MESSAGE_TIMEOUT = 2.0
NEWCOMER_TIMEOUT = 0.1
NEWCOMER_TIME = 5.0  # for which a process counts as a newcomer

QUEUE_DEPTH = 100  # messages, by default: a process reads none between its turns
ROLL_CALL_TICK = -1  # in a roll call and in its answers
_POLL_PERIOD = 0.1  # s of real time between two looks at the mailboxes, when no turn comes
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
    if turn["tick"] == ROLL_CALL_TICK:
        return {"tick": ROLL_CALL_TICK}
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

    mailbox: Mailbox
    receiver: Receiver
    waiting: deque[bytes] = field(default_factory=lambda: deque(maxlen=10_000))
    checksums: deque[int] = field(default_factory=lambda: deque(maxlen=256))  # the newest first

    def collect(self) -> None:
        for data in self.mailbox.take():
            self.waiting.append(data)
            self.checksums.appendleft(checksum(data))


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
        self._by_topic: dict[str, list[_Inbox]] = {}  # the same, by the topic's full name
        self._timers: list[_Timer] = []
        self._sent: dict[str, int] = {}  # by topic, the checksum of the last message since the last answer
        self._turn: dict[str, Any] | None = None  # given, and not yet taken
        self._created_at = time.monotonic()
        self._turn_given_at = self._created_at
        self._joined = False  # the conductor waits for this process
        self._left = False
        self._had_turn = False  # since the last roll call
        self.hurries = False  # set it, and the ticks of an idle stack do not keep to real time

        self.report: Callable[[dict[str, Any]], object]  # sends an answer to the conductor
        self._turn_readers: list[Any] = []
        if stage != ROBOT:  # there the conductor is in the same process, and sets `report` itself
            topic = TURN_TOPICS[stage]
            on_turn = self.guarded(topic, self._on_turn)
            self._turn_readers.append(graph.subscribe(topic, names.STRING, on_turn, reliable(QUEUE_DEPTH)))
            answers = graph.advertise(names.DONE, names.STRING, reliable(QUEUE_DEPTH))
            self.report = lambda answer: answers.publish(encode_json(answer))
        graph.repeat(_POLL_PERIOD, self._take_turn_if_ready)

    def subscribe(self, topic: str, kind: str, receiver: Receiver, qos: Any = None, **options: Any) -> Any:
        """Subscribe to `topic`. Its messages reach `receiver` in this process's next turn."""
        qos = qos or reliable(QUEUE_DEPTH)
        mailbox = Mailbox(self.graph, topic, kind, qos, options.get("event_callbacks"))
        inbox = _Inbox(mailbox, self.guarded(topic, receiver))
        self._inboxes.append(inbox)
        self._by_topic.setdefault(mailbox.topic_name, []).append(inbox)
        return mailbox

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
        turn = _decode_turn(data)
        if turn["tick"] != ROLL_CALL_TICK:
            self.give_turn(turn)
            return
        if not self._had_turn:  # a stage with no member gets no turn, by whose answer one could join
            self._answer(ROLL_CALL_TICK)
        self._had_turn = False
        self._take_turn_if_ready()

    def _take_turn_if_ready(self) -> None:
        self._collect()
        turn = self._turn
        if turn is None or not self._await_messages(turn["sent"]):
            return
        self._turn = None
        self._had_turn = True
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

    def _collect(self) -> None:
        for inbox in self._inboxes:
            inbox.collect()

    def _await_messages(self, sent: list[SentMessage]) -> bool:
        """Wait for the listed messages, and return whether the wait is over.

        It gives way to a newer turn, and after a poll period to the node's services. The next poll waits on.
        """
        give_up_at = time.monotonic() + _POLL_PERIOD
        while lacking := self._lacking(sent):
            left = give_up_at - time.monotonic()
            if left <= 0:
                return False
            ready = wait_for_mail(self.graph, [*lacking, *self._turn_readers], left)
            if not any(mailbox in ready for mailbox in lacking):
                return False
            self._collect()
        return True

    def _lacking(self, sent: list[SentMessage]) -> list[Mailbox]:
        """Return the mailboxes of the first listed message that has neither arrived nor had its time to, or [].

        A subscription that has never had a message may not be connected yet, so nothing is expected of it.
        """
        waited = time.monotonic() - self._turn_given_at
        for topic, crc, timeout in sent:
            connected = [inbox for inbox in self._by_topic.get(topic, ()) if inbox.checksums]
            if connected and waited <= timeout and not any(crc in inbox.checksums for inbox in connected):
                return [inbox.mailbox for inbox in connected]
        return []

    def _answer(self, tick: int) -> None:
        """Tell the conductor that this process is done with `tick`, and what it has sent."""
        if self._left:
            return
        is_newcomer = time.monotonic() - self._created_at <= NEWCOMER_TIME
        timeout = NEWCOMER_TIMEOUT if is_newcomer else MESSAGE_TIMEOUT
        sent = [(topic, crc, timeout) for topic, crc in self._sent.items()]
        self._sent = {}
        answer = {"node": self.name, "stage": self.stage, "tick": tick, "time": self.time, "sent": sent}
        self.report({**answer, "hurry": self.hurries})
