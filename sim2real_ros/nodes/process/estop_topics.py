"""The supervisor's end of the e-stop topics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from sim2real_ros.control.buttons import Buttons, Way
from sim2real_ros.control.standing_presses import StandingPresses
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.bool_reader import ID_SIZE, BoolReader, graph_lists_message_ids
from sim2real_ros.nodes.process.graph import best_effort, no_qos_warnings
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.safety.authority import EstopSources
from sim2real_ros.wire.plain import decode_bool

DEPTH = 1000  # messages. All publishers share a queue, and none may push another's press out of it.
_ANY = Way(reliable=False, stored=False)  # matches every publisher


class EstopTopics:
    """A press acts at once, through an ordinary subscription. `take` then learns whose it was."""

    def __init__(
        self,
        host: Host,
        topics: Sequence[str],
        estops: EstopSources,
        file: Path,
        on_press: Callable[[], None],
    ) -> None:
        self._host = host
        self._estops = estops
        self._on_press = on_press
        self._buttons = [
            Buttons(estops, source, topic, graph_lists_message_ids()) for source, topic in enumerate(topics)
        ]
        self._readers: dict[tuple[Buttons, Way], BoolReader] = {}
        self._file = StandingPresses(file)
        standing = self._file.load(topics)
        for buttons in self._buttons:
            buttons.restore(standing.get(buttons.topic, {}))
            self._listen(buttons, _ANY)
            host.subscribe(
                buttons.topic, names.BOOL, self._hear, best_effort(DEPTH), event_callbacks=no_qos_warnings()
            )

    def take(self) -> None:
        """Take the presses, releases and heartbeats that have come. Call it at least once per step."""
        pressed = False
        for (buttons, way), reader in self._readers.items():
            if messages := reader.take():
                pressed |= buttons.hear(way, messages, self._host.now())
        if pressed:
            self._on_press()

    def survey(self) -> None:
        """Note who publishes, and also take what each offers: sure delivery, or a press made earlier."""
        node = self._host.node
        for buttons in self._buttons:
            listed = {}
            for info in node.get_publishers_info_by_topic(node.resolve_topic_name(buttons.topic)):
                name = f"{info.node_namespace.rstrip('/')}/{info.node_name}"
                listed[bytes(info.endpoint_gid[:ID_SIZE])] = name
                reliable = info.qos_profile.reliability == ReliabilityPolicy.RELIABLE
                self._listen(buttons, Way(reliable, stored=False))
                if info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                    self._listen(buttons, Way(reliable, stored=True))
            buttons.see(listed, self._host.now())
        self._save()

    def describe_holders(self) -> list[str]:
        return [text for buttons in self._buttons for text in buttons.describe_holders(self._host.now())]

    def release_departed(self) -> None:
        self.take()
        self.survey()
        for buttons in self._buttons:
            buttons.release_departed(self._host.now())
        self._save()

    def close(self) -> None:
        self._save()
        self._file.close()
        for reader in self._readers.values():
            reader.close()

    def _save(self) -> None:
        self._file.save({buttons.topic: buttons.holders() for buttons in self._buttons})

    def _listen(self, buttons: Buttons, way: Way) -> None:
        if (buttons, way) not in self._readers:
            qos = QoSProfile(
                depth=DEPTH,
                reliability=ReliabilityPolicy.RELIABLE if way.reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if way.stored else DurabilityPolicy.VOLATILE,
            )
            self._readers[buttons, way] = BoolReader(self._host.node, buttons.topic, qos)

    def _hear(self, data: bytes) -> None:
        if decode_bool(data):
            self._estops.press(self._host.now())
            self._on_press()
