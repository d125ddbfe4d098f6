"""Tell our own commands from anyone else's on the hardware's command topics."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from sim2real_ros.deployment.driver_settings import DriverSettings
from sim2real_ros.drivers.bridge import command_type
from sim2real_ros.drivers.bus import Bus
from sim2real_ros.wire.cdr import content

PAUSE = 1.0  # s without a command after which another controller counts as gone
_REMEMBERED = 2000  # of our own latest commands


class WatchedBus:
    """A bus that notices another controller's commands.

    It goes by traffic, not by publishers: a vendor's service that was released may keep its publisher.
    """

    def __init__(self, bus: Bus, settings: DriverSettings) -> None:
        self._bus = bus
        self.node = bus.node
        self.now = bus.now
        self.stamp_now = bus.stamp_now
        self.topics = [output.topic for output in settings.topic_outputs]
        self._own_hashes: deque[int] = deque(maxlen=_REMEMBERED)
        self.forget()
        for output in settings.topic_outputs:
            bus.subscribe_sensor(output.topic, command_type(settings, output), self._on_command)

    @property
    def contested(self) -> bool:
        """Return whether another controller has sent a command within the last PAUSE."""
        return self.now() - self._last_foreign < PAUSE

    @property
    def taken_over(self) -> bool:
        """Return whether another controller has been commanding for longer than PAUSE, and still is."""
        return self.contested and self._last_foreign - self._first_foreign > PAUSE

    def forget(self) -> None:
        """Forget the other controller's commands so far."""
        self._first_foreign = -math.inf  # the time of the first command since its last pause
        self._last_foreign = -math.inf

    def subscribe_sensor(
        self, topic: str, kind: str, receiver: Callable[[bytes], object], depth: int = 10
    ) -> Any:
        """Subscribe on the bus that this one wraps."""
        return self._bus.subscribe_sensor(topic, kind, receiver, depth)

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Advertise on the bus that this one wraps. What is sent on a command topic is remembered as ours."""
        publish, publisher = self._bus.publisher(topic, kind, qos)
        if topic not in self.topics:
            return publish, publisher

        def remember_and_publish(data: bytes) -> None:
            self._own_hashes.appendleft(hash(content(data)))
            publish(data)

        return remember_and_publish, publisher

    def _on_command(self, data: bytes) -> None:
        if hash(content(data)) in self._own_hashes:
            return
        if not self.contested:
            self._first_foreign = self.now()
        self._last_foreign = self.now()
