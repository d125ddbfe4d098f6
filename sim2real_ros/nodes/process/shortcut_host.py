"""A `Host` for real time, whose busiest topics take a shortcut between our processes on one computer.

Every publisher and subscription is on the ROS graph as ever. A message goes by the shortcut first, and then
on its topic too if anybody else subscribes. Whatever other nodes publish still arrives by the topic.
"""

from __future__ import annotations

import functools
import itertools
import math
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from sim2real_ros.nodes.process.control_thread import ControlThread
from sim2real_ros.nodes.process.graph import Graph, Receiver, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.routes import Routes
from sim2real_ros.nodes.process.shortcut import Inlet, Outlet, channel_of
from sim2real_ros.wire.cdr import content

CONNECT_PERIOD = 0.1  # s between tries to reach a publisher that is not there
_RECOUNT_PERIOD = 0.015  # s for which a count of a topic's subscribers is trusted
_ALARM = channel_of("alarm", "")  # of the empty messages that wake a subscriber for an urgent reading
_SPARE_MEMORY = 100  # messages that are remembered beyond those that a subscription's queue can hold


class _Subscription:
    """One subscription, which may get a message both ways and must pass it on once."""

    def __init__(self, receiver: Receiver, depth: int) -> None:
        self.receiver = receiver
        self.newest_only = depth == 1
        self.hashes: deque[int] = deque(maxlen=depth + _SPARE_MEMORY)  # of what came by the shortcut


class _Publication:
    """One publisher, and whether its messages are needed on the topic."""

    def __init__(self, channel: int) -> None:
        self.channel = channel
        self.publisher: Any = None  # until the topic is advertised
        self.has_other_subscribers = True
        self.counted_at = -math.inf


class ShortcutHost(Host):
    """Its timers and shortcuts run on a `ControlThread`, and never at the same time as another callback.

    Before any callback of a timer or of the graph, it delivers what waits in the shortcuts.
    """

    def __init__(self, graph: Graph, routes: Routes) -> None:
        super().__init__(graph)
        self._routes = routes
        self._thread = ControlThread()
        self._executor_thread = threading.current_thread()
        self._inlets = [Inlet(address) for address in routes.sources]
        self._sensors: Inlet | None = None
        if routes.sensors is not None:  # first, so that a request is judged on the newest state
            self._sensors = Inlet(routes.sensors)
            self._inlets.insert(0, self._sensors)
        self._alarm: Inlet | None = None  # a further connection to the driver, on which nobody dozes
        if routes.sensors is not None and routes.hears_alarms:
            self._alarm = Inlet(routes.sensors)
            self._inlets.append(self._alarm)
        self._urgency: dict[str, Callable[[], bool]] = {}  # by topic
        self._outlet = Outlet(routes.address)
        self._subscriptions: dict[int, list[_Subscription]] = {}  # by channel
        self._unpublished: list[tuple[_Publication, bytes]] = []  # until the shortcut has sent them
        self._arrival: float | None = None
        graph.wrap_callback = self._in_turn

    def arrival(self) -> float:
        """Return when the message that is being delivered was sent, if it came by the shortcut, or else now."""
        return time.monotonic() if self._arrival is None else self._arrival

    def subscribe(self, topic: str, kind: str, receiver: Receiver, qos: Any = None, **options: Any) -> Any:
        """Subscribe to `topic` on the graph, and to its shortcut if it has one."""
        if topic not in self._routes.topics:
            return super().subscribe(topic, kind, receiver, qos, **options)
        qos = qos or reliable()
        subscription = _Subscription(self.guarded(topic, receiver), qos.depth)
        self._subscriptions.setdefault(self._channel(topic, kind), []).append(subscription)

        def receive_unless_copy(data: bytes) -> None:
            if hash(content(data)) not in subscription.hashes:
                subscription.receiver(data)

        return self.graph.subscribe(topic, kind, receive_unless_copy, qos, **options)

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Return a function that publishes bytes, and the publisher behind it.

        A driver may ask from a thread that cannot change the node. It then gets no publisher.
        """
        can_advertise = threading.current_thread() is self._executor_thread
        if topic not in self._routes.topics and can_advertise:
            return super().publisher(topic, kind, qos)
        publication = _Publication(self._channel(topic, kind))
        waits = topic in self._routes.waiting_topics

        def advertise() -> None:
            publication.publisher = self.graph.advertise(topic, kind, qos or reliable())

        def publish(data: bytes) -> None:
            self._outlet.put(publication.channel, time.monotonic(), data)
            self._unpublished.append((publication, data))
            if topic in self._urgency:
                self._outlet.flush()
                self._raise_alarm_if(self._urgency[topic])
            if not waits:
                self._flush()

        if can_advertise:
            advertise()
        else:
            self.graph.submit(advertise)
        return publish, publication.publisher

    def every(self, period: float, callback: Callable[[], object]) -> None:
        """Call `callback` once per `period` seconds. It may not add a subscription or a timer to the node."""

        def call() -> None:
            self._deliver_all()
            callback()

        self._thread.every(period, call)

    def watch(self, wait: Callable[[], object], callback: Callable[[], object], period: float) -> None:
        """Call `callback` each time that `wait` returns."""
        self._thread.watch(wait, callback)

    def doze(self, until: float) -> None:
        """Let the driver's readings wait until that time, unless another callback comes first."""
        inlet = self._sensors
        if inlet is not None and inlet.is_open and inlet.connection is not None:
            self._thread.ignore_until(inlet.connection, until)

    def hurry_when(self, topic: str, is_urgent: Callable[[], bool]) -> None:
        """Wake the subscribers that hear alarms after a message of `topic`, if `is_urgent` says so then."""
        self._urgency[topic] = is_urgent

    def start(self) -> None:
        """Connect the shortcuts, and start the timers."""
        self._thread.add_reader(self._outlet.listener, self._outlet.admit)
        self._connect()
        self._thread.every(CONNECT_PERIOD, self._connect)
        self._thread.start()

    def stop(self) -> None:
        """End the threads, so that no callback runs again. Messages can still be published."""
        self._thread.close()

    def leave(self) -> None:
        """Send what still waits, and close the shortcuts."""
        self._flush()
        self._outlet.close()
        for inlet in self._inlets:
            inlet.close()

    def _channel(self, topic: str, kind: str) -> int:
        return channel_of(self.node.resolve_topic_name(topic), kind)

    def _in_turn(self, callback: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a callback of the graph. An error of the control thread is raised there, and ends the process."""

        @functools.wraps(callback)  # rclpy reads the signature
        def call(*arguments: Any) -> Any:
            with self._thread.lock:
                if self._thread.error is not None:
                    raise self._thread.error
                self._deliver_all()
                return callback(*arguments)

        return call

    def _connect(self) -> None:
        """Reach each publisher that is not connected, and serve the subscribers that are behind or new."""
        channels = [channel for channel, each in self._subscriptions.items() for _ in each]
        for inlet in self._inlets:
            if channels and not inlet.is_open:
                self._forget(inlet.connection)
                inlet.connect([_ALARM] if inlet is self._alarm else channels)
                if inlet.is_open and inlet.connection is not None and self._routes.wakes:
                    self._thread.add_reader(inlet.connection, self._deliver_all)
        self._outlet.admit()
        self._flush()

    def _forget(self, connection: socket.socket | None) -> None:
        if connection is not None:
            self._thread.remove_reader(connection)

    def _deliver_all(self) -> None:
        for inlet in self._inlets:
            if inlet.is_open:
                self._deliver(inlet)

    def _deliver(self, inlet: Inlet) -> None:
        frames = inlet.take()
        last = len(frames) - 1
        for place, (channel, sent_at, data) in enumerate(frames):
            self._arrival = sent_at
            self.is_behind = place < last
            for subscription in self._subscriptions.get(channel, ()):
                subscription.hashes.append(hash(content(data)))
                if subscription.newest_only and self.is_behind and frames[place + 1][0] == channel:
                    continue
                subscription.receiver(data)
        self._arrival = None
        self.is_behind = False
        if not inlet.is_open:
            self._forget(inlet.connection)
            # What the next publisher sends may be the same as this one's messages, and no copy of them.
            for subscription in itertools.chain(*self._subscriptions.values()):
                subscription.hashes.clear()

    def _raise_alarm_if(self, is_urgent: Callable[[], bool]) -> None:
        if is_urgent():
            self._outlet.put(_ALARM, time.monotonic(), b"")
            self._outlet.flush()

    def _flush(self) -> None:
        """Send by the shortcut, and only then on the topics, so that a subscriber knows a copy for one."""
        self._outlet.flush()
        now = time.monotonic()
        for publication, data in self._unpublished:
            if publication.publisher is None:
                continue
            if now - publication.counted_at > _RECOUNT_PERIOD:
                by_shortcut = self._outlet.subscriptions(publication.channel)
                on_graph = publication.publisher.get_subscription_count()
                publication.has_other_subscribers = not by_shortcut or on_graph != by_shortcut
                publication.counted_at = now
            if publication.has_other_subscribers:
                publication.publisher.publish(data)
        self._unpublished.clear()
