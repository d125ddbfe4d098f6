"""The clock, timers and topics that a node's code sees, the same in real time and in lockstep."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

from sim2real_ros.nodes.process.graph import Graph, Receiver, best_effort, reliable
from sim2real_ros.wire.cdr import Malformed


class Host:
    """Real time: callbacks run as messages arrive, on the steady clock."""

    lockstep = False

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.node = graph.node
        self.now: Callable[[], float] = time.monotonic
        self.stamp_now: Callable[[], float] = time.time
        self.malformed: dict[str, str] = {}  # by topic, the last reason that a message was ignored

    def subscribe(self, topic: str, kind: str, receiver: Receiver, qos: Any = None, **options: Any) -> Any:
        """A message that cannot be decoded is ignored, so its source goes stale."""
        return self.graph.subscribe(topic, kind, self.guarded(topic, receiver), qos or reliable(), **options)

    def subscribe_sensor(self, topic: str, kind: str, receiver: Receiver, depth: int = 10) -> Any:
        return self.subscribe(topic, kind, receiver, best_effort(depth))

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """A function that publishes, and the publisher behind it."""
        publisher = self.graph.advertise(topic, kind, qos or reliable())
        return publisher.publish, publisher

    def every(self, period: float, callback: Callable[[], object]) -> None:
        self.graph.repeat(period, callback)

    def problem(self) -> str:
        """Why this process cannot take part in a run."""
        return ""

    def leave(self) -> None:
        """The process is about to end."""

    def guarded(self, topic: str, receiver: Receiver) -> Receiver:
        """Ignore a message that cannot be decoded, with one warning per topic. Any other error passes."""

        def receive(data: bytes) -> None:
            try:
                receiver(data)
            except Malformed as error:
                if topic not in self.malformed:
                    print(f"warning: ignoring a message on {topic}: {error}", file=sys.stderr, flush=True)
                self.malformed[topic] = str(error)

        return receive
