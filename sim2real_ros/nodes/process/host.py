"""The clock, timers and topics that a node's code sees, the same in real time and in lockstep."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

from sim2real_ros.nodes.process.graph import Graph, Receiver, best_effort, reliable
from sim2real_ros.wire.cdr import Malformed


class Host:
    """The clock, timers and topics in real time: callbacks run as messages arrive, on the steady clock."""

    lockstep = False

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.node = graph.node
        self.now: Callable[[], float] = time.monotonic  # s, for timeouts
        self.stamp_now: Callable[[], float] = time.time  # s, for the stamps of messages
        self.malformed: dict[str, str] = {}  # by topic, the last reason that a message was ignored

    def subscribe(self, topic: str, kind: str, receiver: Receiver, qos: Any = None, **options: Any) -> Any:
        """Pass each message of `topic` to `receiver` as bytes, reliably unless `qos` says otherwise.

        A message that cannot be decoded is ignored, so its source goes stale.
        """
        return self.graph.subscribe(topic, kind, self.guarded(topic, receiver), qos or reliable(), **options)

    def subscribe_sensor(self, topic: str, kind: str, receiver: Receiver, depth: int = 10) -> Any:
        """Subscribe with best effort, which matches a sensor's publisher of either reliability."""
        return self.subscribe(topic, kind, receiver, best_effort(depth))

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Return a function that publishes bytes on `topic`, and the publisher behind it."""
        publisher = self.graph.advertise(topic, kind, qos or reliable())
        return publisher.publish, publisher

    def every(self, period: float, callback: Callable[[], object]) -> None:
        """Call `callback` once per `period` seconds."""
        self.graph.repeat(period, callback)

    def problem(self) -> str:
        """Return why this process cannot take part in a run, or ''. In real time it always can."""
        return ""

    def leave(self) -> None:
        """Announce that the process is about to end. In real time, nobody needs to know."""

    def guarded(self, topic: str, receiver: Receiver) -> Receiver:
        """Wrap `receiver` so that it ignores a message that cannot be decoded, with one warning per topic.

        Any other error is still raised.
        """

        def receive(data: bytes) -> None:
            try:
                receiver(data)
            except Malformed as error:
                if topic not in self.malformed:
                    print(f"warning: ignoring a message on {topic}: {error}", file=sys.stderr, flush=True)
                self.malformed[topic] = str(error)

        return receive
