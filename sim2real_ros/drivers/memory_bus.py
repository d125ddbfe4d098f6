"""Topics inside one process, delivered at once, on a clock that the caller moves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any


class MemoryBus:
    """A `Bus` that needs no ROS. Set `time`, in s, to move its clock."""

    def __init__(self, node: Any = None) -> None:
        self.node = node
        self.time = 1.0
        self.now: Callable[[], float] = lambda: self.time
        self.stamp_now = self.now
        self.kinds: dict[str, str] = {}
        self._receivers: dict[str, list[Callable[[bytes], object]]] = defaultdict(list)

    def subscribe_sensor(
        self, topic: str, kind: str, receiver: Callable[[bytes], object], depth: int = 10
    ) -> Any:
        """Call `receiver` with each message that is published on `topic` from now on."""
        self._declare(topic, kind)
        self._receivers[topic].append(receiver)

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Return a function that delivers a message to the topic's receivers at once, and None."""
        self._declare(topic, kind)

        def publish(data: bytes) -> None:
            for receiver in self._receivers[topic]:
                receiver(data)

        return publish, None

    def _declare(self, topic: str, kind: str) -> None:
        known = self.kinds.setdefault(topic, kind)
        if known != kind:
            raise TypeError(f"{topic} is a {known}, not a {kind}")
