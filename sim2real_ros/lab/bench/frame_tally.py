"""Count a run's frames at the camera, at the policy and in the log."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.reader import RunLog
from sim2real_ros.wire.camera_info import CAMERA_INFO, info_topic
from sim2real_ros.wire.cdr import Cursor

_DEPTH = 1000  # messages
_ROUNDING = 1e-6  # s


@dataclass(frozen=True)
class FrameTally:
    """One camera's frames, from that of the run's first cycle to that of its last."""

    sent: int
    heard: int  # given to the policy
    exact: int  # in the log
    previews: int


class SentFrames:
    """Notes each frame that a simulated camera sends, by the small CameraInfo that goes with it."""

    def __init__(self, operator: Operator, cameras: Mapping[str, CameraSettings]) -> None:
        self._stamps: dict[str, list[float]] = {name: [] for name in cameras}
        for name, camera in cameras.items():
            hear = functools.partial(self._on_info, name)
            topic = info_topic(camera.topic)
            operator.in_thread(
                functools.partial(operator.graph.subscribe, topic, CAMERA_INFO, hear, reliable(_DEPTH))
            )

    def tally(self, log: RunLog) -> dict[str, FrameTally]:
        """Return each camera's counts in the run of `log`."""
        tallies = {}
        for name, stamps in self._stamps.items():
            first, last = log.policy.column(f"camera.{name}.number")[[0, -1]]
            start, end = log.policy.column(f"camera.{name}.stamp")[[0, -1]].tolist()
            exact = [
                frame.exact for frame in read_frames(log.path, name, True) if first <= frame.number <= last
            ]
            tallies[name] = FrameTally(
                sent=sum(start - _ROUNDING <= stamp <= end + _ROUNDING for stamp in stamps),
                heard=int(last - first) + 1,
                exact=exact.count(True),
                previews=exact.count(False),
            )
        return tallies

    def _on_info(self, name: str, data: bytes) -> None:
        cursor = Cursor(data)
        stamp = cursor.time()
        if cursor.string() == f"{name}_optical_frame":  # two cameras may share the topic
            self._stamps[name].append(stamp)
