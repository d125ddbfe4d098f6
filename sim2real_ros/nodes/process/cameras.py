"""The policy's subscriptions to its cameras. In real time, frames are decoded off the control loop's thread."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from sim2real_ros.camera.keeper import Inspection
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.control.policy_loops import PolicyLoops
from sim2real_ros.inputs.errors import require
from sim2real_ros.nodes.process.graph import best_effort, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.side_thread import SideThread
from sim2real_ros.wire.cameras import decode_frame, frame_type
from sim2real_ros.wire.cdr import Malformed

DEPTH = 5  # frames that can wait for the process, as in ROS's profile for sensor data
_LONGEST_WAIT = 1.5  # frame periods after which a frame that is not being decoded gives way to a newer one
_MATCH_PERIOD = 0.5  # s between two looks at a camera's publishers
_Inspected = tuple[float, dict[str, Inspection]]  # a frame's stamp, and what each policy makes of it


def matching_qos(node: Any, topic: str) -> Any:
    """Return the best quality of service that every present publisher of a camera's topic offers.

    Reliable delivery resends the lost parts of a large frame, but hears nothing from a best-effort publisher.
    """
    offered = {publisher.qos_profile.reliability for publisher in node.get_publishers_info_by_topic(topic)}
    return reliable(DEPTH) if offered == {reliable().reliability} else best_effort(DEPTH)


class CameraPort:
    """Receives the frames of one topic, and decodes and inspects them. `deliver` gives them to the policies."""

    def __init__(self, host: Host, camera: CameraSettings, loops: Callable[[], PolicyLoops]) -> None:
        """`loops` returns the policies' loops, which need not exist yet."""
        if camera.compressed:  # now, and not in a run
            require("PIL.Image", "camera").init()
        self._host = host
        self._camera = camera
        self._loops = loops
        self._thread = SideThread(host, f"camera {camera.topic}")
        self._frames: deque[tuple[float, Future[_Inspected]]] = deque()  # each with its arrival
        self._qos = best_effort(DEPTH)
        self._subscription = host.subscribe_sensor(camera.topic, frame_type(camera), self._on_message, DEPTH)
        if not host.lockstep:
            host.graph.repeat(_MATCH_PERIOD, self._match_publishers)

    def deliver(self) -> None:
        """Give the policies each frame that is ready, and tell them of each message that could not be used."""
        topic = self._camera.topic
        while self._frames and self._frames[0][1].done():
            arrival, work = self._frames.popleft()
            if work.cancelled():
                continue
            try:
                stamp, inspections = work.result()
            except Malformed as error:
                self._loops().refuse_frame(topic, str(error), arrival)
            else:
                self._loops().accept_frame(topic, inspections, stamp, arrival)

    def close(self) -> None:
        """End the thread."""
        self._thread.close()

    def _on_message(self, data: bytes) -> None:
        now = self._host.now()
        for arrival, work in self._frames:
            if (
                now - arrival > _LONGEST_WAIT / self._camera.rate
            ):  # a slow computer skips frames, and does not lag
                work.cancel()
        self._frames.append((now, self._thread.submit(self._inspect, data)))

    def _inspect(self, data: bytes) -> _Inspected:
        stamp, pixels = decode_frame(self._camera, data)
        return stamp, self._loops().inspect_frame(self._camera.topic, pixels)

    def _match_publishers(self) -> None:
        """Subscribe anew if the publishers now offer another reliability. Report one of the wrong type."""
        node = self._host.node
        topic = self._camera.topic
        kind = frame_type(self._camera)
        kinds = {publisher.topic_type for publisher in node.get_publishers_info_by_topic(topic)}
        if kinds and kind not in kinds:
            reason = f"they are {kinds.pop()}, and its setting `compressed` asks for {kind}"
            self._loops().refuse_frame(topic, reason, self._host.now())
        qos = matching_qos(node, topic)
        if qos.reliability != self._qos.reliability:
            self._qos = qos
            node.destroy_subscription(self._subscription)
            self._subscription = self._host.subscribe(topic, kind, self._on_message, qos)
