"""One of our own run logs as a recording. It is streamed, so that its length does not matter."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mcap.records import Channel, Message, Metadata
from mcap.stream_reader import StreamReader

from sim2real_ros.inputs.errors import Where
from sim2real_ros.logs.bag_storage import MAX_RECORD
from sim2real_ros.logs.bag_topics import SAME_CLOCK
from sim2real_ros.logs.column_map import ColumnMap
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.logs.smoothed_commands import SMOOTHED_NOTE, smoothed_commands
from sim2real_ros.logs.table import ColumnTable, Timeline
from sim2real_ros.record.container import CutShort, Damage, checked_records
from sim2real_ros.record.cycles import POLICY, SUPERVISOR
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.record.reader import read_header, read_run
from sim2real_ros.record.writer import HEADER, RECORD_TOPICS, values_offset
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import SOURCE_OF, SOURCES
from sim2real_ros.wire.plain import decode_array

_COMMANDS = {
    "position": "command",
    "velocity": "command_velocity",
    "effort": "command_effort",
    "kp": "kp",
    "kd": "kd",
}
_PER_JOINT = ("position", "velocity", "effort", "current", "temperature")
_AXES = {1: [""], 3: ["/x", "/y", "/z"], 4: ["/w", "/x", "/y", "/z"]}


def run_header(path: Path) -> dict[str, Any] | None:
    """Return a run log's header, or None for any other file."""
    try:
        with path.open("rb") as stream:
            reader = StreamReader(stream, emit_chunks=True, record_size_limit=MAX_RECORD)
            for record in itertools.islice(reader.records, 2):
                if isinstance(record, Metadata) and record.name == HEADER:
                    return dict(json.loads(record.metadata["json"]))
    except Exception:  # the bag reader will say what is wrong with it
        return None
    return None


class _Records:
    def __init__(self, first: bytes) -> None:
        self.layout = decode_array(first)[0]
        self._offset = values_offset(first)
        self.table = ColumnTable(self.layout.size)

    def add(self, data: bytes) -> None:
        self.table.append(np.frombuffer(data, "<f8", self.layout.size, self._offset))

    def column(self, field: str, index: int = 0) -> Array:
        return self.table.column(self.layout.slices[field].start + index)

    def signals(
        self, time: Array, rows: np.ndarray, fields: dict[str, Sequence[str]], notes: list[str]
    ) -> dict[str, Series]:
        names: list[str | None] = [None] * self.layout.size
        for field, labels in fields.items():
            indices = range(self.layout.size)[self.layout.slices[field]]
            for index, label in zip(indices, labels, strict=False):
                names[index] = label
        if not rows.any():
            return {}
        return Timeline(time, Where(), notes, rows).signals(self.table, names)


def read_run_log(path: Path, layout: ColumnMap) -> Recording:
    """Read a run log. The command is the supervisor's after any smoothing, and the header is the metadata."""
    header = read_header(path)
    notes: list[str] = []
    try:
        found = _read_records(path, notes)
        if SUPERVISOR not in found:
            raise Where(path).error(f"holds no step of the supervisor: {read_run(path).why_empty()}")
        columns = _commands(found[SUPERVISOR], header, notes)
        columns |= _state(found[SUPERVISOR], header, layout, notes)
        if POLICY in found:
            columns |= _observations(found[POLICY], header, notes)
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise Where(path).error(f"is a damaged run log: {type(error).__name__} {error}") from error
    return Recording(path, "run", columns, dict(header), tuple(dict.fromkeys(notes)))


def _read_records(path: Path, notes: list[str]) -> dict[str, _Records]:
    """Return the records by source. A log that is cut short is read as far as it goes; a damaged one is refused."""
    topics = {topic: source for source, topic in RECORD_TOPICS.items()}
    sources: dict[int, str] = {}  # by channel
    found: dict[str, _Records] = {}
    try:
        for record in checked_records(path):
            if isinstance(record, Channel) and record.topic in topics:
                sources[record.id] = topics[record.topic]
            elif isinstance(record, Message) and record.channel_id in sources:
                source = sources[record.channel_id]
                if source not in found:
                    found[source] = _Records(record.data)
                found[source].add(record.data)
    except CutShort as damage:
        notes.append(f"{path.name} {damage}; it was read as far as it goes")
    except Damage as damage:
        raise Where(path).error(str(damage)) from damage
    return found


def _commands(steps: _Records, header: RunHeader, notes: list[str]) -> dict[str, Series]:
    numbers = steps.column("step")
    sent = steps.column("sent") != 0
    lost = int(numbers.max()) + 1 - len(np.unique(numbers))
    if lost:
        notes.append(f"{lost} steps of the supervisor never reached the log")
    if not sent.any():
        notes.append(f"no command reached the motors in this {header['mode']} run")
    fields: dict[str, Sequence[str]] = {
        f"applied.{row}": [f"{joint}.{channel}" for joint in header["joints"]]
        for row, channel in _COMMANDS.items()
    }
    columns = steps.signals(steps.column("stamp_time"), sent, fields, notes)
    smoothing = header.get("smoothing")
    if smoothing and columns:
        columns |= smoothed_commands(columns, header["joints"], smoothing)
        notes.append(SMOOTHED_NOTE)
    return columns


def _state(steps: _Records, header: RunHeader, layout: ColumnMap, notes: list[str]) -> dict[str, Series]:
    """Return the robot's readings. One that several steps used is taken once, at its own stamp."""
    columns: dict[str, Series] = {}
    to_stamp_clock = steps.column("stamp_time") - steps.column("time")
    for index, source in enumerate(SOURCES):
        received = steps.column("state.received", index)
        fresh = np.isfinite(received) & np.append(True, received[1:] != received[:-1])
        if not fresh.any():
            continue
        time = received + to_stamp_clock
        stamp = steps.column("state.stamp", index)
        if layout.stamps == "header" and (stamp[fresh][1:] > 0).all() and np.ptp(stamp[fresh]) > 0:
            lag = float(np.median((time - stamp)[fresh]))
            time = stamp + (lag if abs(lag) > SAME_CLOCK else 0.0)
            if abs(lag) > SAME_CLOCK:
                notes.append(
                    f"the {source} data is stamped on another clock than the commands; moved {lag:+.3f} s"
                )
        fields = {
            f"state.{field}": _names(field, steps, header) for field, own in SOURCE_OF.items() if own == index
        }
        columns |= steps.signals(time, fresh, fields, notes)
    return columns


def _names(field: str, steps: _Records, header: RunHeader) -> Sequence[str]:
    if field in _PER_JOINT:
        return [f"{joint}.{field}" for joint in header["joints"]]
    stem = f"{SOURCES[SOURCE_OF[field]]}/{field.removeprefix('base_')}"
    if field == "voltage":
        stem = "battery.voltage"
    return [stem + axis for axis in _AXES[steps.layout.sizes[f"state.{field}"]]]


def _observations(cycles: _Records, header: RunHeader, notes: list[str]) -> dict[str, Series]:
    fields: dict[str, Sequence[str]] = {
        "observation": [f"observation/{name}" for name in header["observation_names"]],
        "goal": [f"goal[{index}]" for index in range(cycles.layout.sizes.get("goal", 0))],
    }
    fields = {field: names for field, names in fields.items() if names}
    return cycles.signals(cycles.column("stamp_time"), cycles.column("inferred") != 0, fields, notes)
