"""Read a run log, whole or as far as it is sound."""

from __future__ import annotations

import json
import math
import struct
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
from mcap import records

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import check_file
from sim2real_ros.record.container import MAGIC, Damage, checked_records, looks_like_run_log
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.events import Event
from sim2real_ros.record.frame_messages import FRAMES, frame_topic, read_tag
from sim2real_ros.record.header import VERSION
from sim2real_ros.record.header_checks import header_problem
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.record.writer import DEPLOYMENT, EVENTS_TOPIC, FOOTER, HEADER, RECORD_TOPICS, values_offset
from sim2real_ros.robot.command import ROWS
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.plain import decode_array, decode_json

_SOURCES = {topic: source for source, topic in RECORD_TOPICS.items()}
_PROCESSES = (POLICY, SUPERVISOR, GATES)
_NUMBER = 1  # the column of every record that holds its cycle or step


@dataclass(frozen=True)
class Table:
    """One row per record. `table["state.position"]` is (rows, joints); `column("time")` is (rows,)."""

    layout: Layout
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> Array:
        return self.values[:, self.layout.slices[name]] if self.layout.size else np.zeros((0, 1))

    def column(self, name: str) -> Array:
        """Return a field that has one value in each record, as (rows,)."""
        return self[name][:, 0]

    def command(self, name: str) -> Array:
        """Return the command `requested` or `applied`, as (5, rows, joints)."""
        return np.array([self[f"{name}.{row}"] for row in ROWS])

    def rows(self, chosen: Any) -> Table:
        """Return the rows that a mask, a slice or indices choose."""
        return Table(self.layout, self.values[chosen])


@dataclass
class HeldFrames:
    """How many of a camera's frames a log holds."""

    exact: int = 0
    previews: int = 0
    size: int = 0  # bytes of their messages


@dataclass(frozen=True)
class RunLog:
    """A run's log, as far as it could be read. Its frames stay in the file: see `frames.read_frames`."""

    path: Path
    header: RunHeader
    deployment_text: str
    policy: Table
    supervisor: Table
    events: list[Event]  # in order of time
    messages: dict[str, int]  # by topic
    losses: dict[str, int]  # only what was lost
    damage: str | None  # why the log is incomplete
    frames: dict[str, HeldFrames] = field(default_factory=dict)  # by camera

    @property
    def complete(self) -> bool:
        """Whether the log was closed, and is undamaged."""
        return self.damage is None

    @property
    def halt_time(self) -> float:
        """When the robot began to come to rest, which is no part of the run's work. Infinite if it never did."""
        return min((event["time"] for event in self.events_of("halt")), default=math.inf)

    @property
    def posture(self) -> str:
        """The posture that was the run's whole job, `standing` or `lying`, or '' for a run of a policy."""
        return next((event.get("posture", "") for event in self.events_of("start")), "")

    @property
    def has_work(self) -> bool:
        """Whether it holds the supervisor's steps, and the policy's cycles too unless its job was a posture."""
        return bool(len(self.supervisor) and (len(self.policy) or self.posture))

    def why_empty(self, sound_cause: str = "the run never began") -> str:
        """Return why records that a reader needs are missing: damage or losses, or else `sound_cause`."""
        if self.damage is not None:
            return f"the log is incomplete: {self.damage}"
        if self.losses:
            return "the log lost " + ", ".join(f"{count} {what}" for what, count in self.losses.items())
        return sound_cause

    def events_of(self, kind: str) -> list[Event]:
        """Return the events of one kind, in order of time."""
        return [event for event in self.events if event["kind"] == kind]


def read_run(path: Path) -> RunLog:
    """Read a run's log. Raises InputError only if not even its header can be read; other damage is in the result."""
    header = read_header(path)
    content = _Content(header)
    damage = _read_records(path, content)
    tables = {source: content.table(source) for source in RECORD_TOPICS}
    events = sorted(content.events.values(), key=lambda event: event["time"])
    losses = dict(content.footer["losses"]) if content.footer else {}
    for source in _PROCESSES:
        own = [event for event in events if event["source"] == source]
        losses[f"{source} events"] = _lost_events(own)
        if source in tables:
            losses[f"{source} records"] = _lost_records(tables[source], own)
    losses |= _lost_frames(content.frames, events)
    return RunLog(
        path=path,
        header=header,
        deployment_text=content.text or "",
        policy=tables[POLICY],
        supervisor=tables[SUPERVISOR],
        events=events,
        messages=dict(content.counts),
        losses={name: count for name, count in losses.items() if count},
        damage=damage or _event_damage(events, header["run"]),
        frames=content.frames,
    )


def _read_records(path: Path, content: _Content) -> str | None:
    """Add the file's sound records to `content`. Return why the file is incomplete, or None."""
    try:
        for record in checked_records(path):
            content.add(record)
    except Damage as found:
        return f"it {found}"
    except (KeyError, IndexError, TypeError, ValueError, struct.error):
        return "it is damaged: one of its records cannot be decoded"
    if content.footer is None:
        return "the logger never closed it"
    if content.text is None:
        return "it is damaged: its deployment file is missing"
    return None


def _event_damage(events: list[Event], run: int) -> str | None:
    """Return why the events do not tell of the whole of `run`, or None."""
    if events and all(event["run"] != run for event in events):
        return "it is damaged: its header and its events name different runs"
    refused = any(event["source"] == GATES and event["kind"] == "refused" for event in events)
    for source in _PROCESSES:
        kinds = {event["kind"] for event in events if event["source"] == source}
        took_no_part = refused and not kinds  # only the gate manager begins a run that it refuses
        if "end" not in kinds and not took_no_part:
            return f"the {source} process never reported the run's end"
    return None


def _lost_events(own: list[Event]) -> int:
    sent = max((event["number"] + 1 for event in own), default=0)
    return sent - len(own)


def _lost_records(table: Table, own: list[Event]) -> int:
    ends = [event for event in own if event["kind"] == "end"]
    if ends:
        return ends[0]["records"] - len(table)
    if not len(table):
        return 0
    return int(table.values[:, _NUMBER].max(initial=-1)) + 1 - len(table)


def _lost_frames(held: dict[str, HeldFrames], events: list[Event]) -> dict[str, int]:
    """Return how many frames that a replay needs are missing, for each camera."""
    sent = next((event["cameras"] for event in events if event["kind"] == FRAMES), {})
    return {f"{name} frames": sent[name]["exact"] - held[name].exact for name in sent if name in held}


def read_header(path: Path) -> RunHeader:
    """Return a log's header alone. Raises InputError if the file is no run log, or its header is damaged."""
    check_file(path)
    if not path.stat().st_size:
        raise Where(path).error("is empty")
    try:
        for record in checked_records(path):
            if isinstance(record, records.Metadata) and record.name == HEADER:
                return _header(record.metadata, path)
            if isinstance(record, records.Message):
                break
    except Damage as damage:
        with path.open("rb") as stream:
            is_mcap = stream.read(len(MAGIC)) == MAGIC
        if is_mcap or looks_like_run_log(path):
            raise Where(path).error(f"{damage}, and its header cannot be read") from damage
    if looks_like_run_log(path):
        raise Where(path).error("is damaged: its header cannot be found")
    raise Where(path).error("is not a sim2real run log: it has no header")


def _header(stored: dict[str, str], path: Path) -> RunHeader:
    try:
        header = dict(json.loads(stored["json"]))
        if header["version"] not in range(1, VERSION + 1):
            cause = f"is {header['version']}, and this release reads versions 1 to {VERSION}"
            raise Where(path, "version").error(f"{cause}. It is from another release, or it is damaged.")
        problem = header_problem(stored, header)
    except (KeyError, TypeError, ValueError, RecursionError):
        problem = "cannot be decoded"
    if problem:
        raise Where(path).error(f"is damaged: its header {problem}")
    return cast(RunHeader, header)


class _Content:
    """What has been read from a log's records so far."""

    def __init__(self, header: RunHeader) -> None:
        cameras = header.get("cameras", {})
        self.frames = {name: HeldFrames() for name in cameras}
        self._frame_topics = {frame_topic(name, camera["type"]) for name, camera in cameras.items()}
        self._last_frames = dict.fromkeys(cameras, -1)  # their numbers
        self.footer: dict[str, Any] | None = None
        self.text: str | None = None
        self.events: dict[tuple[str, int], Event] = {}  # by source and number
        self.counts: Counter[str] = Counter()
        self._topics: dict[int, str] = {}
        self._layouts: dict[str, tuple[Layout, slice]] = {}
        self._rows = {source: bytearray() for source in RECORD_TOPICS}

    def add(self, record: Any) -> None:
        if isinstance(record, records.Message):
            self._message(self._topics[record.channel_id], record.data)
        elif isinstance(record, records.Channel):
            self._topics[record.id] = record.topic
        elif isinstance(record, records.Attachment) and record.name == DEPLOYMENT:
            self.text = record.data.decode()
        elif isinstance(record, records.Metadata) and record.name == FOOTER:
            self.footer = {"losses": dict(json.loads(record.metadata["json"])["losses"])}

    def table(self, source: str) -> Table:
        """Return a source's records in order of their numbers, with any that the network repeated taken once."""
        if source not in self._layouts:
            return Table(Layout({}), np.zeros((0, 0)))
        layout = self._layouts[source][0]
        values = np.frombuffer(self._rows[source], "<f8").reshape(-1, layout.size)
        numbers = values[:, _NUMBER]
        if (np.diff(numbers) <= 0).any():
            _, firsts = np.unique(numbers, return_index=True)
            values = values[firsts]
        return Table(layout, values)

    def _message(self, topic: str, data: bytes) -> None:
        self.counts[topic] += 1
        if topic == EVENTS_TOPIC:
            event = cast(Event, decode_json(data))
            self.events[event["source"], event["number"]] = event
        elif topic in _SOURCES:
            source = _SOURCES[topic]
            if source not in self._layouts:
                layout = decode_array(data)[0]
                start = values_offset(data)
                self._layouts[source] = layout, slice(start, start + 8 * layout.size)
            part = self._layouts[source][1]
            if len(data) < part.stop:
                raise ValueError("a record is too short")
            self._rows[source] += data[part]
        elif topic in self._frame_topics:
            self._count_frame(data)

    def _count_frame(self, data: bytes) -> None:
        tag = read_tag(data)
        if tag.number <= self._last_frames[tag.camera]:  # the network repeated it
            return
        self._last_frames[tag.camera] = tag.number
        held = self.frames[tag.camera]
        held.size += len(data)
        if tag.exact:
            held.exact += 1
        else:
            held.previews += 1
