"""Tell our own commands from anyone else's on the hardware's command topics."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from sim2real_ros.deployment.driver_settings import BUILT_IN, DriverSettings
from sim2real_ros.drivers.bridge import command_type
from sim2real_ros.drivers.interface import Bus

PAUSE = 1.0  # s without a command after which another controller counts as gone


class WatchedBus:
    """It goes by traffic, not by publishers: a vendor's service that was released may keep its publisher."""

    def __init__(self, bus: Bus, settings: DriverSettings) -> None:
        self._bus = bus
        self.node = bus.node
        self.now = bus.now
        self.stamp_now = bus.stamp_now
        self.topics = [output.topic for output in settings.outputs if settings.type in BUILT_IN]
        self._own: deque[int] = deque(maxlen=2000)
        self.forget()
        for topic in self.topics:
            bus.subscribe_sensor(topic, command_type(settings), self._hear)

    @property
    def contested(self) -> bool:
        return self.now() - self._last < PAUSE

    @property
    def taken_over(self) -> bool:
        """Someone else has been commanding for a while."""
        return self.contested and self._last - self._first > PAUSE

    def forget(self) -> None:
        self._first = self._last = -math.inf

    def subscribe_sensor(
        self, topic: str, kind: str, receiver: Callable[[bytes], object], depth: int = 10
    ) -> Any:
        return self._bus.subscribe_sensor(topic, kind, receiver, depth)

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        publish, publisher = self._bus.publisher(topic, kind, qos)

        def remember(data: bytes) -> None:
            self._own.appendleft(_mark(data))
            publish(data)

        return remember if topic in self.topics else publish, publisher

    def _hear(self, data: bytes) -> None:
        if _mark(data) not in self._own:
            self._first = self._first if self.contested else self.now()
            self._last = self.now()


def _mark(data: bytes) -> int:
    return hash(data[4:].rstrip(b"\0"))  # transports pad
