"""What a driver needs from the process that hosts it: topics that carry bytes, and the clocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol


class Bus(Protocol):
    """A node's `Host` is one, and so is a `MemoryBus`."""

    node: Any  # the rclpy node, or None without ROS
    now: Callable[[], float]  # s, on the steady clock
    stamp_now: Callable[[], float]  # s, on the clock of the messages' stamps

    def subscribe_sensor(
        self, topic: str, kind: str, receiver: Callable[[bytes], object], depth: int = 10
    ) -> Any:
        """Call `receiver` with each message on `topic`. `kind` is its type, and `depth` its queue's length."""

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Advertise `topic`. Return a function that publishes bytes, and the rclpy publisher if there is one."""
