"""Topics inside one process, delivered at once, on a clock that the caller moves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any


class MemoryBus:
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
        self._declare(topic, kind)
        self._receivers[topic].append(receiver)

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        self._declare(topic, kind)

        def publish(data: bytes) -> None:
            for receiver in self._receivers[topic]:
                receiver(data)

        return publish, None

    def _declare(self, topic: str, kind: str) -> None:
        if self.kinds.setdefault(topic, kind) != kind:
            raise TypeError(f"{topic} is a {self.kinds[topic]}, not a {kind}")
