"""Subscriptions that wake nobody. Their messages wait in DDS until the process asks for them.

An executor's wake-up costs more than most messages' own work, and in lockstep a process needs only one for each turn.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, event_callbacks, message_class, rclpy

_rclpy = rclpy.impl.implementation_singleton.rclpy_implementation


class Mailbox:
    """A subscription that no executor knows of. It lasts as long as this object and its node."""

    def __init__(self, graph: Graph, topic: str, kind: str, qos: Any, events: Any = None) -> None:
        """`events` are rclpy's event callbacks. By default they warn of a publisher that does not match `qos`."""
        node = graph.node
        self._class = message_class(kind)
        rclpy.type_support.check_is_valid_msg_type(self._class)  # loads its type support
        with node.handle:
            self.handle = _rclpy.Subscription(node.handle, self._class, topic, qos.get_c_qos_profile())
        self.topic_name: str = self.handle.get_topic_name()  # the full name, as its publishers report it
        events = events or event_callbacks("Subscription", warns=topic not in names.OWN_TOPICS)
        for handler in events.create_event_handlers(node.default_callback_group, self.handle, topic):
            node.add_waitable(handler)
        graph.on_close(self.handle.destroy_when_not_in_use)

    def take(self) -> Iterator[bytes]:
        """Yield the messages that have arrived since the last call, oldest first."""
        while taken := self.handle.take_message(self._class, True):
            data, _ = taken
            yield data


def wait_for_mail(graph: Graph, readers: Sequence[Any], seconds: float) -> list[Any]:
    """Block until one of `readers` has a message, for at most `seconds`, and return those that have one.

    Each is a mailbox or a subscription. Call it on the thread that spins the node.
    """
    wait_set = _rclpy.WaitSet(len(readers), 0, 0, 0, 0, 0, graph.context.handle)
    for reader in readers:
        wait_set.add_subscription(reader.handle)
    wait_set.wait(round(1e9 * seconds))
    ready = wait_set.get_ready_entities("subscription")
    return [reader for reader in readers if reader.handle.pointer in ready]
