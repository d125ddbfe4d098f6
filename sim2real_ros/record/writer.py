"""Write one run's MCAP, in the ROS 2 profile and in standard message types only."""

from __future__ import annotations

import contextlib
import json
import os
import struct
from pathlib import Path

import numpy as np
from mcap.writer import Writer

from sim2real_ros import __version__
from sim2real_ros.inputs.files import sync_directory
from sim2real_ros.record.chunk_index import SpooledChunkIndex
from sim2real_ros.record.cycles import POLICY, SUPERVISOR
from sim2real_ros.record.events import Event
from sim2real_ros.record.frame_messages import FRAME_TYPES, frame_topic, read_tag
from sim2real_ros.record.header_checks import CHECKSUM, checksum
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.robot.layout import Layout
from sim2real_ros.wire.cdr import PREAMBLE
from sim2real_ros.wire.definitions import definition
from sim2real_ros.wire.plain import decode_array, encode_json
from sim2real_ros.wire.sensors import JointStateEncoder

HEADER = "sim2real"
FOOTER = "sim2real_end"
DEPLOYMENT = "deployment.yaml"
RECORD_TOPICS = {POLICY: "/policy/cycle", SUPERVISOR: "/supervisor/step"}
EVENTS_TOPIC = "/events"
_FIELDS = ("position", "velocity", "effort")
_VIEWS = {"/cycle/measured": "state", "/cycle/requested": "requested", "/cycle/applied": "applied"}
_VIEW_TAG = b"cycle=%010d step=%010d"


class RunWriter:
    """Writes one log. It takes times on the steady clock, and stores them plus the header's `clock_offset`."""

    def __init__(self, path: Path, header: RunHeader, deployment_text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._offset = header["clock_offset"]
        self._file = path.open("xb")  # never over another run's evidence
        self._writer = Writer(self._file, enable_data_crcs=True)
        self._chunk_index = SpooledChunkIndex(self._writer, path.parent)
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._layouts: dict[str, tuple[Layout, int]] = {}
        self._view = JointStateEncoder(header["joints"], _FIELDS, len(_VIEW_TAG % (0, 0)))
        self._writer.start("ros2", f"sim2real_ros {__version__}")
        text = json.dumps(header)
        self._writer.add_metadata(HEADER, {"json": text, CHECKSUM: checksum(text)})
        self._writer.add_attachment(0, 0, DEPLOYMENT, "application/yaml", deployment_text.encode())
        for topic in RECORD_TOPICS.values():
            self.add_topic(topic, "std_msgs/msg/Float64MultiArray")
        for topic in _VIEWS:
            self.add_topic(topic, "sensor_msgs/msg/JointState")
        self.add_topic(EVENTS_TOPIC, "std_msgs/msg/String")
        self._frame_topics: dict[str, str] = {}  # by camera
        for name, camera in header.get("cameras", {}).items():
            self._frame_topics[name] = frame_topic(name, camera["type"])
            self.add_topic(self._frame_topics[name], FRAME_TYPES[camera["type"]])
        self.flush()

    def add_topic(self, topic: str, kind: str, text: str | None = None) -> None:
        """Declare a topic of the message type `kind`. `text` is that type's definition, if it is not built in."""
        if kind not in self._schemas:
            self._schemas[kind] = self._writer.register_schema(
                kind, "ros2msg", (text or definition(kind)).encode()
            )
        if topic not in self._channels:
            profiles = {"offered_qos_profiles": ""}  # rosbag2 looks this key up
            self._channels[topic] = self._writer.register_channel(topic, "cdr", self._schemas[kind], profiles)

    def message(self, topic: str, data: bytes, now: float) -> None:
        """Write a CDR message on a topic that was declared."""
        time = max(round((now + self._offset) * 1e9), 0)
        self._writer.add_message(self._channels[topic], time, data, time)

    def event(self, event: Event) -> None:
        """Write an event."""
        self.message(EVENTS_TOPIC, encode_json(event), event["time"])

    def record(self, source: str, data: bytes) -> None:
        """Write a policy cycle or a supervisor step. A step is also written by joint name, for plotting tools."""
        if source not in self._layouts:
            self._layouts[source] = decode_array(data)[0], values_offset(data)
        layout, offset = self._layouts[source]
        values = np.frombuffer(data, "<f8", layout.size, offset)
        columns = layout.slices
        now = float(values[columns["time"].start])
        self.message(RECORD_TOPICS[source], data, now)
        if source == SUPERVISOR:
            tag = _VIEW_TAG % (values[columns["signal.cycle"].start], values[columns["step"].start])
            for topic, group in _VIEWS.items():
                rows = [values[columns[f"{group}.{field}"]] for field in _FIELDS]
                self.message(topic, self._view.encode(now + self._offset, rows, tag), now)

    def frame(self, data: bytes) -> None:
        """Write a camera's frame, as a `FrameEncoder` made it, at the time of its arrival."""
        tag = read_tag(data)
        self.message(self._frame_topics[tag.camera], data, tag.received)

    def flush(self) -> None:
        """Hand what has been written to the system, so that it survives the death of this process."""
        self._writer.flush()

    def sync(self) -> None:
        """Put what has been written on the disk, so that it survives a power cut."""
        self.flush()
        os.fsync(self._file.fileno())

    def close(self, losses: dict[str, int]) -> None:
        """Finish the file. `losses` are those that the records' own numbering cannot show."""
        try:
            self.flush()
            self._writer.add_metadata(FOOTER, {"json": json.dumps({"losses": losses})})
            self._writer.finish()
            self._file.flush()
            os.fsync(self._file.fileno())
            sync_directory(self.path.parent)
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Leave the file as far as it got."""
        for file in (self._file, self._chunk_index):
            with contextlib.suppress(OSError):  # a full disk fails the last flush too
                file.close()


def values_offset(data: bytes) -> int:
    """Return the byte at which a record's numbers start. It is the same in every record of a run."""
    # CDR aligns doubles to 8 bytes, counted from after its own header, and may pad the message's end.
    end = (len(data) - len(PREAMBLE)) // 8 * 8 + len(PREAMBLE)
    _, values = decode_array(data)
    return end - values.nbytes


_LAYOUTS: dict[int, bytes] = {}  # what came before the numbers, in the last record of each length


def record_run(data: bytes) -> int:
    """Return the run that a record belongs to, which is its first number."""
    layout = _LAYOUTS.get(len(data))
    if layout is None or not data.startswith(layout):  # two policies' records may be of one length
        layout = data[: values_offset(data)]
        _LAYOUTS[len(data)] = layout
    return int(struct.unpack_from("<d", data, len(layout))[0])
