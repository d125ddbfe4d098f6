"""The supervisor's end of the e-stop topics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from sim2real_ros.control.buttons import Buttons, Delivery
from sim2real_ros.control.standing_presses import StandingPresses
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.bool_reader import ID_SIZE, BoolReader, graph_lists_message_ids
from sim2real_ros.nodes.process.graph import best_effort, full_node_name, no_qos_warnings
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.safety.authority import EstopSources
from sim2real_ros.wire.plain import decode_bool

DEPTH = 1000  # messages. All publishers share a queue, and none may push another's press out of it.
_ANY_PUBLISHER = Delivery(reliable=False, stored=False)  # a subscription like this matches them all


class EstopTopics:
    """Subscribes to every e-stop topic, and keeps `estops` and the file of held presses current.

    Each topic is read twice. An ordinary subscription makes a press act at once, but cannot tell whose it
    is. `take` then reads the same messages with their publishers' ids, which decide who may release it.
    """

    def __init__(
        self,
        host: Host,
        topics: Sequence[str],
        estops: EstopSources,
        file: Path,
        on_press: Callable[[], None],
    ) -> None:
        """Presses that `file` holds apply from the start. `on_press` is called after any new one."""
        self._host = host
        self._estops = estops
        self._on_press = on_press
        self._buttons = [
            Buttons(estops, source, topic, graph_lists_message_ids()) for source, topic in enumerate(topics)
        ]
        self._readers: dict[tuple[Buttons, Delivery], BoolReader] = {}
        self._file = StandingPresses(file)
        held = self._file.load(topics)
        for buttons in self._buttons:
            buttons.restore(held.get(buttons.topic, {}))
            self._ensure_reader(buttons, _ANY_PUBLISHER)
            host.subscribe(
                buttons.topic,
                names.BOOL,
                self._on_message,
                best_effort(DEPTH),
                event_callbacks=no_qos_warnings(),
            )

    def take(self) -> None:
        """Apply the presses, releases and heartbeats that have arrived. Call it at least once per step."""
        pressed = False
        for (buttons, delivery), reader in self._readers.items():
            messages = reader.take()
            if messages and buttons.receive(delivery, messages, self._host.now()):
                pressed = True
        if pressed:
            self._on_press()

    def survey(self) -> None:
        """Read each topic's publishers from the graph, and save the presses that are held.

        Where a publisher offers reliable delivery, or stores a press that it made earlier, subscribe to that too.
        """
        node = self._host.node
        for buttons in self._buttons:
            listed = {}
            for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(buttons.topic)):
                identity = bytes(publisher.endpoint_gid[:ID_SIZE])
                listed[identity] = full_node_name(publisher)
                reliable = publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
                self._ensure_reader(buttons, Delivery(reliable, stored=False))
                if publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                    self._ensure_reader(buttons, Delivery(reliable, stored=True))
            buttons.update_listing(listed, self._host.now())
        self._save()

    def describe_holders(self) -> list[str]:
        """Return a sentence for each held press, on any topic."""
        return [text for buttons in self._buttons for text in buttons.describe_holders(self._host.now())]

    def release_departed(self) -> None:
        """Release the press of each publisher that has left, judged on the newest messages and graph."""
        self.take()
        self.survey()
        for buttons in self._buttons:
            buttons.release_departed(self._host.now())
        self._save()

    def close(self) -> None:
        """Save the held presses, and end the subscriptions that the node does not know of."""
        self._save()
        self._file.close()
        for reader in self._readers.values():
            reader.close()

    def _save(self) -> None:
        self._file.save({buttons.topic: buttons.holders() for buttons in self._buttons})

    def _ensure_reader(self, buttons: Buttons, delivery: Delivery) -> None:
        if (buttons, delivery) in self._readers:
            return
        reliability = ReliabilityPolicy.RELIABLE if delivery.reliable else ReliabilityPolicy.BEST_EFFORT
        durability = DurabilityPolicy.TRANSIENT_LOCAL if delivery.stored else DurabilityPolicy.VOLATILE
        qos = QoSProfile(depth=DEPTH, reliability=reliability, durability=durability)
        self._readers[buttons, delivery] = BoolReader(self._host.node, buttons.topic, qos)

    def _on_message(self, data: bytes) -> None:
        pressed = decode_bool(data)
        if pressed:
            self._estops.press(self._host.now())
            self._on_press()
